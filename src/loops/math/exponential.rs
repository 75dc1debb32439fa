//! Exponentials. Each takes a whole number of doublings out of its argument, and puts them in the result's exponent.

use std::f64::consts::{LOG2_10, LOG2_E};

use super::bundle::Bundle;
use super::coefficients::{EXP, EXP2, EXP10, EXPM1, LN_2, LOG10_2};
use super::control::rarely;
use super::format::{Format, Rounded, scale, two_to};
use super::numbers::{Numbers, Polynomial};
use super::pair::Pair;
use crate::loops::Op;

/// What is raised to a power.
pub struct Base {
    /// Its binary logarithm.
    doublings: f64,
    /// The parts of the reciprocal of that.
    step: Numbers,
    polynomial: Polynomial,
}

/// For `exp`.
pub const E: Base = Base { doublings: LOG2_E, step: LN_2, polynomial: EXP };
/// For `exp2`.
pub const TWO: Base = Base { doublings: 1.0, step: Numbers { float: &[1.0], double: &[1.0] }, polynomial: EXP2 };
/// For `exp10`.
pub const TEN: Base = Base { doublings: LOG2_10, step: LOG10_2, polynomial: EXP10 };

/// `x - count * step`, taking away one part of the step at a time.
pub fn reduce<'a>(x: Bundle<'a>, count: Bundle<'a>, step: impl IntoIterator<Item = f64>) -> Bundle<'a> {
    step.into_iter().fold(x, |rest, part| if part == 1.0 { rest - count } else { count.mul_add(-part, rest) })
}

impl Base {
    /// `base^x`
    pub fn raised<'a>(&self, x: Bundle<'a>) -> Bundle<'a> {
        let Format { precision, bias } = Format::of(x);
        let (mantissa, doublings) = self.factors(x);
        let highest = doublings.rounder + f64::from(bias - precision);
        let too_high = |sum: Bundle<'a>| sum.gt(x.constant(highest).bits());
        let greatest = if x.is_double() { doublings.sum.bits() } else { doublings.sum.bits().across(Op::Max) };
        let [mantissa, sum] = rarely(too_high(greatest), [mantissa, doublings.sum], || {
            let overflows = doublings.sum.gt(doublings.rounder + f64::from(bias + 1));
            let larger = (mantissa * two_to(2 * precision)).except(overflows, f64::INFINITY);
            let (here, lower) =
                (too_high(doublings.sum.bits()), (doublings.sum - f64::from(2 * precision)).at_most(highest));
            [mantissa.except(here, larger), doublings.sum.except(here, lower)]
        });
        mantissa * Rounded { sum, ..doublings }.power()
    }

    /// `base^x` as a product, for results up to `2^(bias - precision)`.
    ///
    /// The power of two is too large by `2^precision`, and the mantissa too small. So one multiplication gives the
    /// subnormal results too, and below them the power is zero and no slow subnormal arithmetic takes place.
    fn factors<'a>(&self, x: Bundle<'a>) -> (Bundle<'a>, Rounded<'a>) {
        let Format { precision, bias } = Format::of(x);
        let x = x.at_least(-f64::from(bias + precision) / self.doublings);
        let doublings = Rounded::product(x, self.doublings, precision);
        let rest = reduce(x, doublings.whole(), self.step.beside(x).iter().copied());
        let one = two_to(-precision);
        (self.polynomial.scaled_at(one, rest).mul_add(rest, one), doublings)
    }
}

/// `1 / (1 + exp(-x))`
pub fn sigmoid(x: Bundle) -> Bundle {
    let (mantissa, doublings) = E.factors(x.at_most(40.0));
    let odds = mantissa * doublings.power();
    odds / (odds + 1.0)
}

/// `exp(x) - 1`
pub fn expm1(x: Bundle) -> Bundle {
    let Format { precision, bias } = Format::of(x);
    let bounded = x.at_least(-40.0).at_most((f64::from(bias) + 1.25) / LOG2_E);
    let doublings = Rounded::product(bounded, LOG2_E, -1);
    let excess = small_expm1(reduce(bounded, doublings.whole(), LN_2.beside(x).iter().copied()));
    // Half the power of two is finite whenever the result is.
    let half = doublings.power();
    let result = half.mul_add(excess, half - 0.5);
    (result + result).except(x.abs().lt(two_to(-precision)), x)
}

fn small_expm1(x: Bundle) -> Bundle {
    EXPM1.at(x).mul_add(x.squared(), x)
}

/// The least `x` that [`decay`] takes. There its power of two is zero.
pub fn fullest_decay(format: Format) -> f64 {
    -f64::from(format.bias + format.precision) / LOG2_E
}

/// `exp(x)` as `(1 + excess) * power`, for an `x` that is not positive. As in [`Base::factors`], the power of two is
/// too large by `2^precision`.
pub fn decay(x: Pair) -> [Bundle; 2] {
    let doublings = Rounded::product(x.high, LOG2_E, Format::of(x.high).precision);
    [small_expm1(rest_of(x, doublings.whole())), doublings.power()]
}

/// `x - doublings * log(2)`, rounded once.
fn rest_of<'a>(x: Pair<'a>, doublings: Bundle<'a>) -> Bundle<'a> {
    let step = LN_2.beside(doublings);
    doublings.mul_add(-step[0], x.high) + doublings.mul_add(-step[1], x.low)
}

/// A precise exponential, `(1 + excess) * 2^doublings`, which may lie far outside the range of floats.
#[derive(Clone, Copy)]
pub struct Exponential<'a> {
    excess: Bundle<'a>,
    doublings: Bundle<'a>,
}

impl<'a> Exponential<'a> {
    /// `exp(x)`
    pub fn of(x: impl Into<Pair<'a>>) -> Self {
        let Pair { high, low } = x.into();
        let limit = 1.35 * f64::from(Format::of(high).bias);
        let (high, low) = (high.within(limit), high.constant(0.0).except(high.abs().lt(limit), low));
        let doublings = Rounded::product(high, LOG2_E, 0).whole();
        Exponential { excess: small_expm1(rest_of(Pair { high, low }, doublings)), doublings }
    }

    /// Its value times `2^extra`.
    pub fn doubled(self, extra: f64) -> Bundle<'a> {
        scale(self.excess + 1.0, if extra == 0.0 { self.doublings } else { self.doublings + extra })
    }

    /// Its value times a finite factor.
    pub fn times(self, factor: impl Into<Pair<'a>>) -> Bundle<'a> {
        let Pair { high, low } = factor.into();
        scale(high + high.mul_add(self.excess, low.mul_add(self.excess, low)), self.doublings)
    }
}
