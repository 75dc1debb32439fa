//! How accurate each built-in must be, and where to try it. The unit tests of the built-ins use this too.

use super::Builtin;

/// What the measurements need to know of float or double.
#[derive(Clone, Copy)]
pub struct Precision {
    /// Rounds to it.
    pub round: fn(f64) -> f64,
    /// The distance from 1 to the next number.
    pub epsilon: f64,
    /// The least normal number.
    pub least: f64,
}

/// Single precision.
pub const FLOAT: Precision =
    Precision { round: |x| x as f32 as f64, epsilon: f32::EPSILON as f64, least: f32::MIN_POSITIVE as f64 };
/// Double precision.
pub const DOUBLE: Precision = Precision { round: |x| x, epsilon: f64::EPSILON, least: f64::MIN_POSITIVE };

impl Precision {
    /// A number of any magnitude, or near 1, or from one of the ranges where functions are lively.
    pub fn sample(self, random: &mut fastrand::Rng) -> f64 {
        let (fraction, digits, range) = (random.f64(), -self.epsilon.log2(), -self.least.log2());
        let size = match random.u8(..8) {
            0 => (fraction * (2.0 * range + digits + 1.9) - range - digits).exp2(),
            1 => (48.0 * fraction - 24.0).exp2(),
            2 => 1.0 + (-digits * fraction).exp2() * (random.f64() - 0.5),
            3 => 0.9 * range * fraction,
            4 => 30.0 * fraction,
            5 => 4.0 * fraction,
            _ => fraction,
        };
        (self.round)(if random.bool() { size } else { -size })
    }
}

/// The error that the language allows a built-in.
#[derive(Clone, Copy)]
pub struct Accuracy {
    /// In units in the last place of the result: none if it is exact.
    pub ulps: f64,
    /// A smaller result has the units of this.
    pub floor: f64,
}

impl Accuracy {
    /// That of a built-in.
    pub fn of(builtin: Builtin) -> Accuracy {
        use Builtin::*;
        let (ulps, floor) = match builtin {
            Ceil | Copysign | Fabs | Fdim | Fdivide | Floor | Fma | Fmax | Fmin | Fmod | Logb | Nextafter => (0.0, 0.0),
            Remainder | Rint | Round | Sqrt | Trunc => (0.0, 0.0),
            CylBesselI0 | CylBesselI1 | Erfcinv | Erfinv | J0 | J1 | Lgamma | Normcdfinv | Y0 | Y1 => (16.0, 1.0),
            Tgamma => (16.0, 0.0),
            _ => (4.0, 0.0),
        };
        Accuracy { ulps, floor }
    }

    /// The error of a result, in those units. It is infinite unless infinities and NaNs match.
    pub fn error(self, got: f64, wanted: f64, precision: Precision) -> f64 {
        let nearest = (precision.round)(wanted);
        if !got.is_finite() || !nearest.is_finite() {
            return if got == nearest || (got.is_nan() && wanted.is_nan()) { 0.0 } else { f64::INFINITY };
        }
        let size = wanted.abs().max(self.floor).max(precision.least);
        let power_of_two = f64::from_bits(size.to_bits() & f64::INFINITY.to_bits());
        (got - wanted).abs() / power_of_two / precision.epsilon
    }
}
