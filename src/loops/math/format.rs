//! The layout of floats, and the arithmetic that works on it: rounding by addition, and exponents by shifts.

use super::bundle::Bundle;

/// The layout of a float or a double.
#[derive(Clone, Copy)]
pub struct Format {
    /// The significant bits, with the hidden one.
    pub precision: i32,
    /// The largest exponent, which is also what the exponent field adds.
    pub bias: i32,
}

impl Format {
    /// That of a bundle's lanes.
    pub fn of(x: Bundle) -> Format {
        if x.is_double() { Format { precision: 53, bias: 1023 } } else { Format { precision: 24, bias: 127 } }
    }

    /// The bits below the exponent field.
    pub fn fraction_bits(self) -> u64 {
        self.precision as u64 - 1
    }

    /// The bits of the fraction, set.
    pub fn fraction_mask(self) -> u64 {
        (1 << self.fraction_bits()) - 1
    }

    /// The least normal number.
    pub fn least_normal(self) -> f64 {
        two_to(1 - self.bias)
    }

    /// A number whose neighbours are 1 apart, far to each side.
    pub fn rounder(self) -> f64 {
        1.5 * two_to(self.precision - 1)
    }
}

/// `2^exponent`, for the exponent of a normal double.
pub fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A small integer, found by adding a number so large that the fraction is rounded away.
#[derive(Clone, Copy)]
pub struct Rounded<'a> {
    /// The sum. Its lowest bits hold the integer plus an offset.
    pub sum: Bundle<'a>,
    /// What was added.
    pub rounder: f64,
}

impl<'a> Rounded<'a> {
    /// Rounds `x * factor`, so that [`Rounded::power`] has this much added to its exponent.
    pub fn product(x: Bundle<'a>, factor: f64, extra: i32) -> Self {
        let format = Format::of(x);
        let rounder = format.rounder() + f64::from(format.bias + extra);
        Rounded { sum: if factor == 1.0 { x + rounder } else { x.mul_add(factor, rounder) }, rounder }
    }

    /// The integer.
    pub fn whole(self) -> Bundle<'a> {
        self.sum - self.rounder
    }

    /// Two to the power of the integer. That must be a normal number, or just below them, which gives zero.
    pub fn power(self) -> Bundle<'a> {
        (self.sum.bits() << Format::of(self.sum).fraction_bits()).floats()
    }
}

/// `x * 2^exponent`, for an integer of up to twice the normal range. Overflows and underflows as it should.
pub fn scale<'a>(x: Bundle<'a>, exponent: Bundle<'a>) -> Bundle<'a> {
    let half = Rounded::product(exponent, 0.5, 0);
    x * half.power() * Rounded::product(exponent - half.whole(), 1.0, 0).power()
}

/// Where `x` is anything but a positive normal number.
pub fn is_unusual(x: Bundle) -> Bundle {
    // Adding this moves those numbers to the bottom of the signed integers, up to -2 least normals.
    let format = Format::of(x);
    let least = 1 << format.fraction_bits();
    let infinity = (2 * format.bias as u64 + 1) * least;
    (x.bits() + infinity).gt(!(2 * least))
}

/// The exponent and the mantissa of a positive normal number, with the mantissa in `lowest..2 * lowest`.
pub fn decompose(x: Bundle, lowest: f64) -> [Bundle; 2] {
    let format = Format::of(x);
    let lowest = if x.is_double() { lowest.to_bits() } else { (lowest as f32).to_bits().into() };
    let offset = x.bits() - lowest;
    let exponent = if x.is_double() {
        // Few targets shift or convert signed 64-bit lanes, so the field is read as the low bits of a large double.
        let large = two_to(52);
        ((offset >> format.fraction_bits()) ^ (large + 2048.0).to_bits()).floats() - (large + 2048.0)
    } else {
        offset.signed_shr(format.fraction_bits()).convert(x.ty.lane)
    };
    [exponent, ((offset & format.fraction_mask()) + lowest).floats()]
}

/// As [`decompose`], for any `x`. The mantissa is always in range, and the exponent is what `log2(x)` is for a zero,
/// an infinity, a negative number or NaN.
pub fn decompose_any(x: Bundle, lowest: f64) -> [Bundle; 2] {
    let format = Format::of(x);
    let subnormal = x.lt(format.least_normal());
    let [exponent, mantissa] = decompose(x.except(subnormal, x * two_to(format.precision)), lowest);
    let exponent = exponent.except(subnormal, exponent - f64::from(format.precision));
    let special = x.except(x.lt(0.0), f64::NAN).except(x.equals(0.0), f64::NEG_INFINITY);
    [special.except(x.gt(0.0) & x.lt(f64::INFINITY), exponent), mantissa]
}
