//! The gamma function and its logarithm, for doubles.

use std::f64::consts::PI;

use super::bundle::Bundle;
use super::coefficients::{LGAMMA, STIRLING};
use super::control::sometimes;
use super::exponential::Exponential;
use super::logarithm::precise_log;
use super::pair::Pair;
use super::trigonometric::sinpi;

/// Stirling's formula serves above this.
const LARGE: u8 = 8;
/// `(log(2 pi) - 1) / 2`
const STIRLING_CONSTANT: f64 = 0.418_938_533_204_672_7;

/// `gamma(x) = exp(exponent) * above / below`. At a pole, `below` is zero.
struct Gamma<'a> {
    exponent: Pair<'a>,
    above: Bundle<'a>,
    below: Bundle<'a>,
}

impl<'a> Gamma<'a> {
    fn of(x: Bundle<'a>) -> Self {
        // Even the logarithm has overflowed by here.
        let x = x.within(1e307);
        let (exponent, factor) = factorial(x.abs());
        // gamma(x) = x! / x, and gamma(-x) = -pi / (x! sin(pi x)).
        let [high, low, above, below] = sometimes(x.lt(0.0), [exponent.high, exponent.low, factor, x], || {
            [-exponent.high, -exponent.low, x.constant(1.0), sinpi(x) / PI * factor]
        });
        Gamma { exponent: Pair { high, low }, above, below }
    }
}

/// `x!` as `exp(exponent) * factor`, for an `x` that is not negative.
fn factorial(x: Bundle) -> (Pair, Bundle) {
    // A small x steps to the nearest 1 + t by exact factors, so small integers have exact results.
    let (whole, one) = (x.rint(), x.constant(1.0));
    let t = x - whole;
    let first = one.except(whole.equals(0.0), 1.0 / (x + 1.0));
    let steps = (2..=LARGE).map(f64::from);
    let factor = steps.fold(first, |factor, step| factor * one.except(whole.ge(step), t + step));
    let [high, low, factor] = sometimes(x.gt(f64::from(LARGE)), [t * LGAMMA.at(t), x.constant(0.0), factor], || {
        let inverse = 1.0 / x;
        let correction = STIRLING.at(inverse.squared()).mul_add(inverse, STIRLING_CONSTANT);
        let exponent = (precise_log(x) + -1.0) * (x - 0.5) + correction;
        [exponent.high, exponent.low, x]
    });
    (Pair { high, low }, factor)
}

/// The gamma function.
pub fn tgamma(x: Bundle) -> Bundle {
    let Gamma { exponent, above, below } = Gamma::of(x);
    let factor = above / below;
    let result = Exponential::of(exponent).times(factor).except(factor.is_infinite(), factor);
    result.except(x.lt(0.0) & below.equals(0.0), f64::NAN)
}

/// `log(|gamma(x)|)`
pub fn lgamma(x: Bundle) -> Bundle {
    let Gamma { exponent, above, below } = Gamma::of(x);
    let divisor = precise_log((below / above).abs());
    let sum = (exponent + -divisor.high).nudged(-divisor.low);
    sum.value().except(sum.high.is_infinite() | below.equals(0.0), f64::INFINITY)
}
