//! The Bessel functions of orders 0 and 1, for doubles: a series near zero, and an expansion in `1 / x` beyond.

use std::f64::consts::FRAC_2_PI;

use super::bundle::Bundle;
use super::coefficients::{
    HANKEL0_IMAG, HANKEL0_REAL, HANKEL1_IMAG, HANKEL1_REAL, I0, I0_FAR, I1, I1_FAR, J0, J1, Y0, Y1,
};
use super::control::sometimes;
use super::exponential::Exponential;
use super::format::two_to;
use super::logarithm::log;
use super::numbers::Polynomial;
use super::trigonometric::{cos, sin};

/// `near`, but where `x` is large the real part of `(real + i imaginary) * wave / sqrt(x)`. The wave is a function of
/// the cosine and the sine of `x`.
fn oscillating<'a>(
    x: Bundle<'a>,
    near: Bundle<'a>,
    [real, imaginary]: [Polynomial; 2],
    wave: impl FnOnce(Bundle<'a>, Bundle<'a>) -> [Bundle<'a>; 2],
) -> Bundle<'a> {
    let [result] = sometimes(x.gt(8.0), [near], || {
        let (inverse, [along, across]) = (1.0 / x, wave(cos(x), sin(x)));
        let z = inverse.squared();
        let sum = real.at(z) * along - imaginary.at(z) * inverse * across;
        [(sum / x.sqrt()).except(x.is_infinite(), 0.0)]
    });
    result
}

/// The first kind, of order 0.
pub fn j0(x: Bundle) -> Bundle {
    let near = J0.at(x.squared()).except(x.abs().lt(two_to(-27)), 1.0);
    oscillating(x.abs(), near, [HANKEL0_REAL, HANKEL0_IMAG], |cos, sin| [cos + sin, sin - cos])
}

/// The first kind, of order 1.
pub fn j1(x: Bundle) -> Bundle {
    let near = x.abs() * J1.at(x.squared());
    oscillating(x.abs(), near, [HANKEL1_REAL, HANKEL1_IMAG], |cos, sin| [sin - cos, -(cos + sin)]) ^ x.sign()
}

/// The second kind, of order 0.
pub fn y0(x: Bundle) -> Bundle {
    let near = (log(x) * FRAC_2_PI).mul_add(J0.at(x.squared()), Y0.at(x.squared()));
    oscillating(x, near, [HANKEL0_REAL, HANKEL0_IMAG], |cos, sin| [sin - cos, -(cos + sin)])
}

/// The second kind, of order 1.
pub fn y1(x: Bundle) -> Bundle {
    let regular = (log(x) * FRAC_2_PI).mul_add(J1.at(x.squared()), Y1.at(x.squared()));
    let near = regular.mul_add(x, -FRAC_2_PI / x).except(x.equals(0.0), f64::NEG_INFINITY);
    oscillating(x, near, [HANKEL1_REAL, HANKEL1_IMAG], |cos, sin| [-(cos + sin), cos - sin])
}

/// `near`, but `exp(x) * far(1 / x) / sqrt(x)` where `x` is large.
fn growing<'a>(x: Bundle<'a>, near: Bundle<'a>, far: Polynomial) -> Bundle<'a> {
    let [result] = sometimes(x.gt(10.0), [near], || {
        let x = x.at_most(1000.0);
        [Exponential::of(x).times(far.at(1.0 / x) / x.sqrt())]
    });
    result
}

/// The modified first kind, of order 0.
pub fn i0(x: Bundle) -> Bundle {
    growing(x.abs(), I0.at(x.squared()), I0_FAR)
}

/// The modified first kind, of order 1.
pub fn i1(x: Bundle) -> Bundle {
    growing(x.abs(), x.abs() * I1.at(x.squared()), I1_FAR) | x.sign()
}
