//! The hyperbolic functions and their inverses.

use std::f64::consts::{LN_2, LOG2_E};

use super::bundle::Bundle;
use super::coefficients::{SINH, TANH};
use super::exponential::Exponential;
use super::format::{Rounded, two_to};
use super::logarithm::log1p;

/// The hyperbolic tangent, by the addition formula: that of `n log(2) / 2` is `(2^n - 1) / (2^n + 1)`.
pub fn tanh(x: Bundle) -> Bundle {
    let x = x.within(20.0);
    let doublings = Rounded::product(x, 2.0 * LOG2_E, 0);
    // One part of the step is enough: the error grows with x, but the slope falls much faster.
    let rest = doublings.whole().mul_add(-LN_2 / 2.0, x);
    let square = rest.squared();
    let small = rest * TANH.at(square).mul_add(square, 1.0);
    // Negating a difference gives -0 for a small x, which keeps the sign of a zero.
    let (below, above) = (-(1.0 - doublings.power()), doublings.power() + 1.0);
    above.mul_add(small, below) / below.mul_add(small, above)
}

/// The hyperbolic sine.
pub fn sinh(x: Bundle) -> Bundle {
    let size = x.abs();
    let half = Exponential::of(size).doubled(-1.0);
    (half - 0.25 / half).except(size.lt(1.0), SINH.odd_at(size)) | x.sign()
}

/// The hyperbolic cosine.
pub fn cosh(x: Bundle) -> Bundle {
    let half = Exponential::of(x.abs()).doubled(-1.0);
    half + 0.25 / half
}

/// `log(1 + excess)`, or `log(2 x)` where `x` is so large that the two agree, and the excess may have overflowed.
fn log_of_growth<'a>(x: Bundle<'a>, excess: Bundle<'a>) -> Bundle<'a> {
    let huge = x.gt(two_to(60));
    log1p(excess.except(huge, x)) + x.constant(0.0).except(huge, LN_2)
}

/// The inverse of `sinh`.
pub fn asinh(x: Bundle) -> Bundle {
    let size = x.abs();
    let excess = size.mul_add(size / (size.mul_add(size, 1.0).sqrt() + 1.0), size);
    log_of_growth(size, excess) | x.sign()
}

/// The inverse of `cosh`.
pub fn acosh(x: Bundle) -> Bundle {
    let above = x - 1.0;
    log_of_growth(x, above + above.mul_add(above, above + above).sqrt()).except(x.lt(1.0), f64::NAN)
}

/// The inverse of `tanh`.
pub fn atanh(x: Bundle) -> Bundle {
    let size = x.abs();
    let odds = size.mul_add(size / (1.0 - size), size);
    (log1p(odds + odds) * 0.5).except(size.gt(1.0), f64::NAN) | x.sign()
}
