//! The functions whose results are exact.

use super::bundle::Bundle;
use super::control::iterate;
use super::format::{Format, decompose_any, two_to};
use crate::loops::Op;

/// The nearest integer, ties away from zero.
pub fn round(x: Bundle) -> Bundle {
    let almost_half = 0.5 - two_to(-Format::of(x).precision - 1);
    (x + (x.sign() | almost_half)).unary(Op::Trunc)
}

/// The greater of two, ignoring a NaN.
pub fn fmax<'a>(x: Bundle<'a>, y: Bundle<'a>) -> Bundle<'a> {
    extreme(x, y, Bundle::at_least)
}

/// The lesser of two, ignoring a NaN.
pub fn fmin<'a>(x: Bundle<'a>, y: Bundle<'a>) -> Bundle<'a> {
    extreme(x, y, Bundle::at_most)
}

/// `pick` gives its first operand if either is NaN.
fn extreme<'a>(x: Bundle<'a>, y: Bundle<'a>, pick: fn(Bundle<'a>, Bundle<'a>) -> Bundle<'a>) -> Bundle<'a> {
    let is_number = |operand: Bundle| operand.as_constant().is_some_and(|value| !value.is_nan());
    match (is_number(x), is_number(y)) {
        (true, _) => pick(x, y),
        (_, true) => pick(y, x),
        _ => pick(x, y).except(x.is_nan(), y),
    }
}

/// `x - y`, or zero if that is negative.
pub fn fdim<'a>(x: Bundle<'a>, y: Bundle<'a>) -> Bundle<'a> {
    (x - y).except(x.le(y), 0.0)
}

/// The exponent of `x`.
pub fn logb(x: Bundle) -> Bundle {
    decompose_any(x.abs(), 1.0)[0]
}

/// The neighbour of `x` that is towards `y`.
pub fn nextafter<'a>(x: Bundle<'a>, y: Bundle<'a>) -> Bundle<'a> {
    let inwards = x.lt(y) ^ x.gt(0.0);
    let next = (x.bits() + 1).except(inwards, x.bits() - 1).floats();
    next.except(x.equals(0.0), y.sign() | 1).except(x.equals(y), y).except(x.is_nan() | y.is_nan(), f64::NAN)
}

/// What is left of `x` after taking away as many whole `y` as fit. It has the sign of `x`.
pub fn fmod<'a>(x: Bundle<'a>, y: Bundle<'a>) -> Bundle<'a> {
    modulo(x.abs(), y.abs()) | x.sign()
}

/// `x - n * y`, where `n` is the integer nearest to `x / y`, ties to even.
pub fn remainder<'a>(x: Bundle<'a>, y: Bundle<'a>) -> Bundle<'a> {
    let divisor = y.abs();
    let rest = modulo(x.abs(), divisor + divisor);
    let once = rest - divisor;
    let folded = once.except((once + once).ge(divisor), once - divisor);
    rest.except((rest + rest).gt(divisor), folded) ^ x.sign()
}

/// `fmod` of magnitudes, by long division with digits that fill most of a mantissa.
fn modulo<'a>(dividend: Bundle<'a>, divisor: Bundle<'a>) -> Bundle<'a> {
    let format = Format::of(divisor);
    let normal = divisor.except(divisor.lt(format.least_normal()), divisor * two_to(format.precision));
    let mantissa = (normal & format.fraction_mask()) | 1.0;
    let defined = dividend.lt(f64::INFINITY) & divisor.gt(0.0);
    // Each pass leaves less than its multiple of the divisor, so the exponent falls until the loop ends.
    let [rest] = iterate(
        [dividend.constant(f64::NAN).except(defined, dividend)],
        |[rest]| rest.ge(divisor),
        |[rest], _| {
            let unit = (rest & f64::INFINITY) * two_to(3 - format.precision);
            let multiple = divisor.at_least(unit * mantissa);
            let rest = (rest / multiple).unary(Op::Trunc).fma(-multiple, rest);
            // The quotient may have been rounded up to the next integer.
            [rest.except(rest.lt(0.0), rest + multiple)]
        },
    );
    rest
}
