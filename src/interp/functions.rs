//! The built-in float functions. A float is computed as a double and rounded, unless that would round twice.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, SQRT_2, TAU};

use crate::base::{Builtin, ScalarType};

/// What `FRAC_1_SQRT_2` lacks of the true value.
const FRAC_1_SQRT_2_REST: f64 = -4.833_646_656_726_457e-17;
/// The steps of Newton's method that the inverses of `erf` and `erfc` take.
const NEWTON_STEPS: usize = 10;

/// The value of a function, not yet rounded to `ty`. It uses as many arguments as it takes.
pub fn evaluate(builtin: Builtin, ty: ScalarType, [x, y, z, w]: [f64; 4]) -> f64 {
    let single = ty == ScalarType::F32;
    match builtin {
        Builtin::Popcount | Builtin::Philox0 | Builtin::Philox1 | Builtin::Philox2 | Builtin::Philox3 => {
            unreachable!("this takes integers")
        }
        Builtin::Acos => libm::acos(x),
        Builtin::Acosh if x < 1.0 => f64::NAN,
        Builtin::Acosh => libm::acosh(x),
        Builtin::Asin => libm::asin(x),
        Builtin::Asinh => libm::asinh(x),
        Builtin::Atan => libm::atan(x),
        Builtin::Atanh => libm::atanh(x),
        Builtin::Cbrt => libm::cbrt(x),
        Builtin::Ceil => x.ceil(),
        Builtin::Cos => libm::cos(x),
        Builtin::Cosh => libm::cosh(x),
        Builtin::Cospi => libm::sin(PI * (0.5 - libm::remainder(x, 2.0).abs())),
        Builtin::CylBesselI0 => bessel_i(0.0, x.abs()),
        Builtin::CylBesselI1 => bessel_i(1.0, x.abs()).copysign(x),
        Builtin::Erf => libm::erf(x),
        Builtin::Erfc => libm::erfc(x),
        Builtin::Erfcinv => erfcinv(x),
        Builtin::Erfcx => erfcx(x),
        Builtin::Erfinv => erfinv(x),
        Builtin::Exp => libm::exp(x),
        Builtin::Exp10 => libm::pow(10.0, x),
        Builtin::Exp2 => libm::exp2(x),
        Builtin::Expm1 => libm::expm1(x),
        Builtin::Fabs => x.abs(),
        Builtin::Floor => x.floor(),
        Builtin::J0 => libm::j0(x),
        Builtin::J1 => libm::j1(x),
        Builtin::Lgamma => libm::lgamma(x),
        Builtin::Log => libm::log(x),
        Builtin::Log10 => libm::log10(x),
        Builtin::Log1p => libm::log1p(x),
        Builtin::Log2 => libm::log2(x),
        Builtin::Logb if x == 0.0 || !x.is_finite() => libm::log2(x.abs()),
        Builtin::Logb => libm::ilogb(x).into(),
        Builtin::Normcdf => normcdf(x),
        Builtin::Normcdfinv => -SQRT_2 * erfcinv(2.0 * x),
        Builtin::Rcbrt => 1.0 / libm::cbrt(x),
        Builtin::Rint => x.round_ties_even(),
        Builtin::Round => x.round(),
        Builtin::Rsqrt => 1.0 / x.sqrt(),
        Builtin::Sigmoid if x < 0.0 => libm::exp(x) / (1.0 + libm::exp(x)),
        Builtin::Sigmoid => 1.0 / (1.0 + libm::exp(-x)),
        Builtin::Sin => libm::sin(x),
        Builtin::Sinh => libm::sinh(x),
        Builtin::Sinpi => sinpi(x),
        Builtin::Sqrt => x.sqrt(),
        Builtin::Tan => libm::tan(x),
        Builtin::Tanh => libm::tanh(x),
        Builtin::Tgamma => libm::tgamma(x),
        Builtin::Trunc => x.trunc(),
        Builtin::Y0 if x == 0.0 => f64::NEG_INFINITY,
        Builtin::Y0 => libm::y0(x),
        Builtin::Y1 => libm::y1(x),
        Builtin::Atan2 => libm::atan2(x, y),
        Builtin::Copysign => x.copysign(y),
        Builtin::Fdim => libm::fdim(x, y),
        Builtin::Fdivide => x / y,
        Builtin::Fmax => x.max(y),
        Builtin::Fmin => x.min(y),
        Builtin::Fmod => x % y,
        Builtin::Hypot => libm::hypot(x, y),
        Builtin::Nextafter if single => libm::nextafterf(x as f32, y as f32).into(),
        Builtin::Nextafter => libm::nextafter(x, y),
        Builtin::Pow => libm::pow(x, y),
        Builtin::Remainder => libm::remainder(x, y),
        Builtin::Rhypot => norm(&[x, y], true),
        Builtin::Fma if single => (x as f32).mul_add(y as f32, z as f32).into(),
        Builtin::Fma => x.mul_add(y, z),
        Builtin::Norm3d | Builtin::Rnorm3d => norm(&[x, y, z], builtin == Builtin::Rnorm3d),
        Builtin::Norm4d | Builtin::Rnorm4d => norm(&[x, y, z, w], builtin == Builtin::Rnorm4d),
    }
}

fn sinpi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0);
    match turn.abs().min(1.0 - turn.abs()) {
        0.0 => 0f64.copysign(x),
        folded => libm::sin(PI * folded).copysign(turn),
    }
}

/// The length of a vector or its reciprocal, scaled so that nothing overflows or underflows on the way.
fn norm(parts: &[f64], reciprocal: bool) -> f64 {
    let largest = parts.iter().fold(0.0, |largest, part| part.abs().max(largest));
    let exponent = if largest.is_finite() { libm::frexp(largest).1 } else { 0 };
    let length = parts.iter().fold(0.0, |length, &part| libm::hypot(length, libm::scalbn(part, -exponent)));
    if reciprocal { libm::scalbn(1.0 / length, -exponent) } else { libm::scalbn(length, exponent) }
}

/// `exp(x * x) * erfc(x)`: Laplace's continued fraction from 1 up, and that product below.
fn erfcx(x: f64) -> f64 {
    if x >= 1.0 {
        let depth = 12 + (250.0 / (x * x)) as u32;
        return 0.5 * FRAC_2_SQRT_PI / (1..depth).rev().fold(x, |tail, k| x + f64::from(k) / 2.0 / tail);
    }
    let square = x * x;
    let product = libm::exp(square) * libm::erfc(x);
    if product.is_finite() { product.mul_add(x.mul_add(x, -square), product) } else { product }
}

/// `erfc(-x / sqrt(2)) / 2`, corrected to first order for the rounding of the argument.
fn normcdf(x: f64) -> f64 {
    let z = -x * FRAC_1_SQRT_2;
    let lost = if x.is_finite() { (-x).mul_add(FRAC_1_SQRT_2, -z) - x * FRAC_1_SQRT_2_REST } else { 0.0 };
    0.5 * (libm::erfc(z) - lost * FRAC_2_SQRT_PI * libm::exp(-z * z))
}

/// Newton's method on the logarithm of `erfc`.
fn erfcinv(y: f64) -> f64 {
    match y {
        0.0 => f64::INFINITY,
        1.0 => 0.0,
        _ if y > 1.0 => -erfcinv(2.0 - y),
        _ => (0..NEWTON_STEPS).fold((-libm::log(y)).sqrt(), |x, _| {
            let scaled = erfcx(x);
            x + (libm::log(scaled) - x.mul_add(x, libm::log(y))) * scaled / FRAC_2_SQRT_PI
        }),
    }
}

/// Newton's method on `erf` near 0, where `1 - y` would lose digits.
fn erfinv(y: f64) -> f64 {
    let magnitude = match y.abs() {
        y if y < 0.5 => (0..NEWTON_STEPS).fold(y, |x, _| x - (libm::erf(x) - y) * libm::exp(x * x) / FRAC_2_SQRT_PI),
        y => erfcinv(1.0 - y),
    };
    magnitude.copysign(y)
}

/// The modified Bessel function of order 0 or 1 at `x >= 0`: its power series, or for large `x` its asymptotic one.
fn bessel_i(order: f64, x: f64) -> f64 {
    /// Where the asymptotic series takes over.
    const LARGE: f64 = 20.0;
    const POWER_TERMS: u32 = 50;
    const ASYMPTOTIC_TERMS: u32 = 35;
    let sum =
        |terms: u32, ratio: &dyn Fn(f64, f64) -> f64| (1..terms).rev().fold(1.0, |tail, k| 1.0 + ratio(tail, k.into()));
    if x < LARGE {
        let half = x / 2.0;
        return libm::pow(half, order) * sum(POWER_TERMS, &|tail, k| tail * half * half / (k * (k + order)));
    }
    let series = sum(ASYMPTOTIC_TERMS, &|tail, k| tail * ((2.0 * k - 1.0).powi(2) - 4.0 * order) / (8.0 * k * x));
    let root = libm::exp(x / 2.0);
    if root.is_finite() { root * series / (TAU * x).sqrt() * root } else { root }
}
