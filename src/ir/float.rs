//! The float types, and float constants held without loss.

use half::{bf16, f16};

macro_rules! float_kinds {
    ($($variant:ident $name:literal $width:literal,)*) => {
        /// A floating-point format.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum FloatKind {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl FloatKind {
            /// The name of its type.
            pub fn name(self) -> &'static str {
                match self { $(FloatKind::$variant => $name,)* }
            }

            /// Its number of bits.
            pub fn width(self) -> u32 {
                match self { $(FloatKind::$variant => $width,)* }
            }

            /// The format of the type with this name.
            pub fn from_name(name: &str) -> Option<FloatKind> {
                match name { $($name => Some(FloatKind::$variant),)* _ => None }
            }
        }
    };
}

float_kinds! {
    F16 "f16" 16, BF16 "bf16" 16, TF32 "tf32" 19, F32 "f32" 32, F64 "f64" 64, F80 "f80" 80, F128 "f128" 128,
    F8E5M2 "f8E5M2" 8, F8E4M3 "f8E4M3" 8, F8E4M3FN "f8E4M3FN" 8, F8E5M2FNUZ "f8E5M2FNUZ" 8,
    F8E4M3FNUZ "f8E4M3FNUZ" 8, F8E4M3B11FNUZ "f8E4M3B11FNUZ" 8, F8E3M4 "f8E3M4" 8, F8E8M0FNU "f8E8M0FNU" 8,
    F6E2M3FN "f6E2M3FN" 6, F6E3M2FN "f6E3M2FN" 6, F4E2M1FN "f4E2M1FN" 4,
}

/// A float constant. In `f16`, `bf16`, `f32` and `f64`, each value has one representation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    /// A finite number, as the bits of an `f64`.
    Number(u64),
    /// A bit pattern of the constant's own format: an infinity, a NaN, or any pattern of a rare format.
    Pattern(u128),
}

impl Float {
    /// The constant of this format that is nearest to `value`. Rare formats keep `value` unrounded.
    pub fn from_f64(kind: FloatKind, value: f64) -> Float {
        let bits = match kind {
            FloatKind::F16 => f16::from_f64(round_to_precision(value, 11, -24)).to_bits().into(),
            FloatKind::BF16 => bf16::from_f64(round_to_precision(value, 8, -133)).to_bits().into(),
            FloatKind::F32 => (value as f32).to_bits().into(),
            FloatKind::F64 => value.to_bits().into(),
            _ => return Float::Number(value.to_bits()),
        };
        Float::from_bits(kind, bits)
    }

    /// The constant with this bit pattern.
    pub fn from_bits(kind: FloatKind, bits: u128) -> Float {
        match Float::Pattern(bits).to_f64(kind) {
            Some(value) if value.is_finite() => Float::Number(value.to_bits()),
            _ => Float::Pattern(bits),
        }
    }

    /// The value, unless it is a bit pattern of a rare format.
    pub fn to_f64(self, kind: FloatKind) -> Option<f64> {
        match (self, kind) {
            (Float::Number(bits), _) => Some(f64::from_bits(bits)),
            (Float::Pattern(bits), FloatKind::F16) => Some(f16::from_bits(bits as u16).to_f64()),
            (Float::Pattern(bits), FloatKind::BF16) => Some(bf16::from_bits(bits as u16).to_f64()),
            (Float::Pattern(bits), FloatKind::F32) => Some(f32::from_bits(bits as u32).into()),
            (Float::Pattern(bits), FloatKind::F64) => Some(f64::from_bits(bits as u64)),
            _ => None,
        }
    }
}

/// Rounds to `digits` significant bits, the last worth at least `2^least_exponent`, ties to even.
///
/// `half` drops an `f64`'s low bits before it rounds, which turns some near-ties the wrong way.
fn round_to_precision(value: f64, digits: i32, least_exponent: i32) -> f64 {
    let last_digit = (libm::frexp(value).1 - digits).max(least_exponent);
    libm::scalbn(libm::scalbn(value, -last_digit).round_ties_even(), last_digit)
}
