//! Sines, cosines and tangents. Each takes a whole number of half or quarter turns out of its argument.

use std::f64::consts::FRAC_2_PI;

use super::bundle::Bundle;
use super::coefficients::{HALF_PI, HALF_PI_SHORT, SIN, SINPI, TAN, TWO_OVER_PI};
use super::control::{iterate, rarely};
use super::exponential::reduce;
use super::format::{Format, two_to};
use super::pair::Pair;

/// An angle, as a whole number of steps and a rest of at most half a step.
struct Angle<'a> {
    /// The sign bit, if the number of steps is odd.
    odd: Bundle<'a>,
    rest: Bundle<'a>,
}

impl<'a> Angle<'a> {
    /// `x` plus `phase` steps, where a step is one or two quarter turns.
    fn new(x: Bundle<'a>, quarters: f64, phase: f64) -> Self {
        let (rounder, frequency) = (Format::of(x).rounder(), FRAC_2_PI / quarters);
        let sum = if phase == 0.0 { x.mul_add(frequency, rounder) } else { x.mul_add(frequency, phase) + rounder };
        let steps = if phase == 0.0 { sum - rounder } else { sum - rounder - phase };
        // Taking away the parts of pi / 2 is accurate up to `2^limit`. Beyond that it takes long multiplication.
        let (parts, limit) = match (x.target().fma, x.is_double()) {
            (true, false) => (HALF_PI, 15),
            (true, true) => (HALF_PI, 30),
            (false, false) => (HALF_PI_SHORT, 12),
            (false, true) => (HALF_PI_SHORT, 22),
        };
        let rest = reduce(x, steps, parts.beside(x).iter().map(|part| part * quarters));
        let [sum, rest] = rarely(x.abs().gt(two_to(limit)), [sum, rest], || {
            let (steps, fraction) = times_two_over_pi(x * quarters.recip(), phase);
            [steps + rounder, (fraction * Pair::constant(&HALF_PI, x)).value() * quarters]
        });
        Angle { odd: (sum.bits() << (8 * x.ty.lane.bytes() as u64 - 1)).floats(), rest }
    }
}

/// `x * 2 / pi + phase` for any `x`, as a small integer of the right parity and a fraction.
///
/// This is long multiplication. Half of `x` times one digit of `2 / pi` is exact, and so is dropping the even integer
/// nearest to that. So the sum loses only digits far below its leading one, however much cancels.
fn times_two_over_pi(x: Bundle, phase: f64) -> (Bundle, Pair) {
    let precision = Format::of(x).precision;
    let (halves, zero) = (Pair::halves(x), x.constant(0.0));
    let [_, _, steps, high, low] = iterate(
        [halves.high, halves.low, zero, x * 0.0 + phase, zero],
        |[upper, ..]| upper.abs().gt(two_to(-2 * precision - 14)) & upper.abs().lt(f64::INFINITY),
        |[upper, lower, steps, high, low], place| {
            let digit = TWO_OVER_PI.load(x, place);
            let sum = Pair { high, low } + modulo_two(upper * digit) + modulo_two(lower * digit);
            let whole = sum.high.rint();
            let fraction = Pair::sum(sum.high - whole, sum.low);
            let shift = two_to(-(precision / 2));
            [upper * shift, lower * shift, steps + whole, fraction.high, fraction.low]
        },
    );
    (steps, Pair { high, low })
}

/// The distance from the nearest even integer.
fn modulo_two(x: Bundle) -> Bundle {
    (x * 0.5).rint().mul_add(-2.0, x)
}

/// The sine of `x` plus `phase` half turns.
fn wave(x: Bundle, phase: f64) -> Bundle {
    let Angle { odd, rest } = Angle::new(x, 2.0, phase);
    ((rest ^ odd) * SIN.at(rest.squared())).within(1.0)
}

/// The sine.
pub fn sin(x: Bundle) -> Bundle {
    wave(x, 0.0)
}

/// The cosine.
pub fn cos(x: Bundle) -> Bundle {
    wave(x, 0.5)
}

/// The tangent.
pub fn tan(x: Bundle) -> Bundle {
    let Angle { odd, rest } = Angle::new(x, 1.0, 0.0);
    let tangent = TAN.odd_at(rest);
    tangent.except((odd | 1.0).lt(0.0), -1.0 / tangent)
}

/// `sin(pi * x)`, for `|x| <= 1 / 2`.
fn small_sinpi(x: Bundle) -> Bundle {
    (x * SINPI.at(x.squared())).within(1.0)
}

/// `sin(pi * x)`. At an integer it is a zero with the sign of `x`.
pub fn sinpi(x: Bundle) -> Bundle {
    let turn = modulo_two(x.abs());
    let folded = turn.abs().at_most(1.0 - turn.abs());
    (small_sinpi(folded | turn.sign()) + 0.0) ^ x.sign()
}

/// `cos(pi * x)`
pub fn cospi(x: Bundle) -> Bundle {
    small_sinpi(0.5 - modulo_two(x).abs())
}
