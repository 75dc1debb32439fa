//! Logarithms. Each splits its argument into a power of two and a mantissa near 1.

use std::f64::consts::{self, FRAC_1_SQRT_2, LOG2_E, LOG10_E};

use super::bundle::Bundle;
use super::coefficients::{ATANH, LN_2, LOG_RATIO, LOG1P, LOG10_2, TWO_THIRDS};
use super::control::rarely;
use super::format::{decompose, decompose_any, is_unusual};
use super::pair::Pair;

/// `[e, f]` such that `x = (1 + f) * 2^e`, with `f` small. An infinite or undefined logarithm shows in `e` alone.
pub fn split(x: Bundle) -> [Bundle; 2] {
    let [exponent, mantissa] = rarely(is_unusual(x), decompose(x, FRAC_1_SQRT_2), || decompose_any(x, FRAC_1_SQRT_2));
    [exponent, mantissa - 1.0]
}

/// `log(1 + f)`, for an `f` from [`split`].
fn small_log1p(f: Bundle) -> Bundle {
    if !f.is_double() {
        return LOG1P.at(f).mul_add(f.squared(), f);
    }
    // This is 2 atanh(s), whose first term 2 s equals f - s f.
    let s = f / (f + 2.0);
    let square = s.squared();
    s.mul_add(ATANH.scaled_at(2.0, square).mul_add(square, -f), f)
}

/// The natural logarithm.
pub fn log(x: Bundle) -> Bundle {
    let [exponent, f] = split(x);
    exponent.mul_add(consts::LN_2, small_log1p(f))
}

/// The binary logarithm.
pub fn log2(x: Bundle) -> Bundle {
    let [exponent, f] = split(x);
    small_log1p(f).mul_add(LOG2_E, exponent)
}

/// The decimal logarithm.
pub fn log10(x: Bundle) -> Bundle {
    let ([exponent, f], step) = (split(x), LOG10_2.beside(x));
    exponent.mul_add(step[0], small_log1p(f).mul_add(LOG10_E, exponent * step[1]))
}

/// `log(1 + x)`
pub fn log1p(x: Bundle) -> Bundle {
    let sum = x + 1.0;
    let [exponent, f] = split(sum);
    // The first-order effect of the sum's rounding. It is NaN if the sum is zero or infinite, and is then dropped.
    let correction = x.constant(-1.0).at_least((x - (sum - 1.0)) / sum);
    exponent.mul_add(consts::LN_2, small_log1p(f) + correction) | x.sign()
}

/// The natural logarithm, with enough digits that its largest finite exponential is still accurate.
pub fn precise_log(x: Bundle) -> Pair {
    let [exponent, f] = split(x);
    // log(1 + f) = 2 atanh(s): a series at the high part of s, and its slope times the low part.
    let Pair { high: s, low } = Pair::from(f) / Pair::ordered_sum(x.constant(2.0), f);
    let (square, two_thirds) = (Pair::product(s, s), Pair::constant(&TWO_THIRDS, x));
    let z = square.high;
    let tail = square * s * Pair::ordered_sum(two_thirds.high, LOG_RATIO.at(z).mul_add(z, two_thirds.low));
    let slope = z.mul_add(2.0, 2.0).mul_add(z, 2.0);
    let series = Pair::ordered_sum(s + s, tail.high).nudged(low.mul_add(slope, tail.low));
    let step = LN_2.beside(x);
    Pair::ordered_sum(exponent * step[0], series.high).nudged(exponent.mul_add(step[1], series.low))
}
