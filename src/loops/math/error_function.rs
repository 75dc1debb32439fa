//! The error function, its complements and their inverses.

use std::f64::consts::SQRT_2;

use super::bundle::Bundle;
use super::coefficients::{
    ERF, ERF_ODDS_AGAINST, ERF_ODDS_FOR, ERFCX, ERFINV, ERFINV_FAR_TAIL, ERFINV_TAIL, SQRT_HALF,
};
use super::control::{rarely, sometimes};
use super::exponential::Exponential;
use super::logarithm::log;
use super::pair::Pair;

/// Beyond this, a tail of the normal distribution is zero in any precision.
const FAR: f64 = 40.0;

/// The error function.
pub fn erf(x: Bundle) -> Bundle {
    if x.is_double() {
        let near = x * ERF.at(x.squared());
        let [result] = sometimes(x.abs().gt(1.0), [near], || [(1.0 - upper_tail(x.abs())) | x.sign()]);
        return result;
    }
    // With the numerator a term of the denominator, their rounding errors cancel as the result nears 1.
    let size = x.abs().at_most(3.92);
    let odds = ERF_ODDS_FOR.at(size).mul_add(size.squared(), size);
    (odds | x.sign()) / (odds + ERF_ODDS_AGAINST.at(size))
}

/// `erfcx(x)`, for a finite `x` that is not negative.
fn scaled_tail(x: Pair) -> Pair {
    let u = x.high / (x.high + 3.0);
    Pair::ordered_sum(u.constant(0.5), u * ERFCX.scaled_at(0.5, u)) / (x + 0.5)
}

/// `erfc(x)`, for an `x` that is not negative.
fn upper_tail(x: Bundle) -> Bundle {
    let x = x.at_most(FAR);
    Exponential::of(Pair::product(x, -x)).times(scaled_tail(x.into()))
}

/// `1 - erf(x)`
pub fn erfc(x: Bundle) -> Bundle {
    let tail = upper_tail(x.abs());
    tail.except(x.lt(0.0), 2.0 - tail)
}

/// `exp(x^2) * erfc(x)`
pub fn erfcx(x: Bundle) -> Bundle {
    let tail = scaled_tail(x.abs().into()).value().except(x.is_infinite(), 0.0);
    let [result] = sometimes(x.lt(0.0), [tail], || [Exponential::of(Pair::product(x, x)).doubled(1.0) - tail]);
    result
}

/// The standard normal distribution function.
pub fn normcdf(x: Bundle) -> Bundle {
    let size = x.abs().at_most(FAR);
    let factor = scaled_tail(Pair::constant(&SQRT_HALF, x) * size).map(|part| part * 0.5);
    let tail = Exponential::of(Pair::product(size, size * -0.5)).times(factor);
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
