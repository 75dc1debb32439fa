//! The error function, its complements and their inverses.

use std::f64::consts::SQRT_2;

use super::bundle::Bundle;
use super::coefficients::{
    ERF, ERF_ODDS_AGAINST, ERF_ODDS_FOR, ERFCX, ERFINV, ERFINV_FAR_TAIL, ERFINV_TAIL, SQRT_HALF,
};
use super::control::{rarely, sometimes};
use super::exponential::{Exponential, decay, fullest_decay};
use super::format::{Format, two_to};
use super::logarithm::log;
use super::pair::Pair;

/// Where the fit of a float's `erf` ends, as in `fit/generate.py`. From here on the result is 1.
const ERF_END: f64 = 3.92;

/// The error function.
pub fn erf(x: Bundle) -> Bundle {
    if x.is_double() {
        let near = x * ERF.at(x.squared());
        let [result] = sometimes(x.abs().gt(1.0), [near], || [(1.0 - upper_tail(x.abs())) | x.sign()]);
        return result;
    }
    // With the numerator a term of the denominator, their rounding errors cancel as the result nears 1.
    let size = x.abs().at_most(ERF_END);
    let odds = ERF_ODDS_FOR.at(size).mul_add(size.squared(), size);
    (odds | x.sign()) / (odds + ERF_ODDS_AGAINST.at(size))
}

/// `scale * ((1 + 2 x) erfcx(x) - 1)`, for a finite `x` that is not negative. The scale is a power of two.
fn surplus(x: Bundle, scale: f64) -> Bundle {
    let u = x / (x + 3.0);
    u * ERFCX.scaled_at(scale, u)
}

/// `scale * erfc(x)`, for an `x` that is not negative, given also `-x^2`, which must suit [`decay`].
fn tail<'a>(x: Pair<'a>, exponent: Pair<'a>, scale: f64) -> Bundle<'a> {
    let divisor = x.high + 0.5;
    let lost = x.high - (divisor - 0.5) + x.low;
    // What the divisor lost in rounding is made up in the exponent. For that, a reciprocal to within an eighth will do.
    let one = divisor.constant(1.0).bits();
    let [excess, power] = decay(exponent.nudged(-lost * (one + one - divisor.bits()).floats()));
    let half = scale * two_to(-1 - Format::of(divisor).precision);
    let surplus = surplus(x.high, half);
    ((surplus + half).mul_add(excess, surplus) + half) / divisor * power
}

/// `erfc(x)`, for an `x` that is not negative.
fn upper_tail(x: Bundle) -> Bundle {
    let x = x.at_most((-fullest_decay(Format::of(x))).sqrt());
    // Adding -0 changes nothing, so it costs nothing.
    tail(Pair { high: x, low: x.constant(-0.0) }, Pair::product(x, -x), 1.0)
}

/// `1 - erf(x)`
pub fn erfc(x: Bundle) -> Bundle {
    let tail = upper_tail(x.abs());
    tail.except(x.lt(0.0), 2.0 - tail)
}

/// `exp(x^2) * erfc(x)`
pub fn erfcx(x: Bundle) -> Bundle {
    let numerator = Pair::ordered_sum(x.constant(0.5), surplus(x.abs(), 0.5));
    let tail = (numerator / Pair::sum(x.abs(), 0.5)).value().except(x.is_infinite(), 0.0);
    let [result] = sometimes(x.lt(0.0), [tail], || [Exponential::of(Pair::product(x, x)).doubled(1.0) - tail]);
    result
}

/// The standard normal distribution function.
pub fn normcdf(x: Bundle) -> Bundle {
    let size = x.abs().at_most((-2.0 * fullest_decay(Format::of(x))).sqrt());
    let tail = tail(Pair::constant(&SQRT_HALF, x) * size, Pair::product(size, size * -0.5), 0.5);
    tail.except(x.gt(0.0), 1.0 - tail)
}

/// `erfinv(x)` of doubles, given also `1 - x^2` with its full precision.
fn inverse<'a>(x: Bundle<'a>, room: Bundle<'a>) -> Bundle<'a> {
    let w = -log(room);
    let [ratio] = rarely(w.gt(6.0), [ERFINV.at(w)], || {
        let v = log(w.at_most(745.0));
        [w.sqrt() * ERFINV_TAIL.at(v).except(v.gt(3.3), ERFINV_FAR_TAIL.at(v))]
    });
    x * ratio
}

/// The inverse of `erf`, for doubles.
pub fn erfinv(x: Bundle) -> Bundle {
    inverse(x, (1.0 - x) * (1.0 + x))
}

/// The inverse of `erfc`, for doubles.
pub fn erfcinv(y: Bundle) -> Bundle {
    inverse(1.0 - y, y * (2.0 - y))
}

/// The inverse of `normcdf`, for doubles.
pub fn normcdfinv(p: Bundle) -> Bundle {
    let y = p + p;
    inverse(y - 1.0, y * (2.0 - y)) * SQRT_2
}
