//! Numeric literals, and their meaning in a type that is only known afterwards.

use num_bigint::BigUint;

use super::Parser;
use crate::ir::{Attr, AttrKind, Float, FloatKind, Result, Signedness, Type, TypeKind, type_to_string};

/// Converting an integer takes time quadratic in its length, so that is bounded.
const MAX_DIGITS: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Notation {
    Decimal,
    Hexadecimal,
    Fraction,
}

#[derive(Clone, Copy)]
pub(super) struct Number<'a> {
    pub notation: Notation,
    is_negative: bool,
    /// Without the sign and `0x`.
    digits: &'a str,
    offset: usize,
}

impl Number<'_> {
    fn radix(self) -> u32 {
        if self.notation == Notation::Hexadecimal { 16 } else { 10 }
    }

    fn to_i128(self) -> Option<i128> {
        let magnitude = i128::from_str_radix(self.digits, self.radix()).ok()?;
        Some(if self.is_negative { -magnitude } else { magnitude })
    }
}

impl<'a> Parser<'a> {
    /// Whether a number is next.
    pub fn at_number(&self) -> bool {
        matches!(self.byte(0), b'0'..=b'9' | b'-')
    }

    pub(super) fn number(&mut self) -> Result<Number<'a>> {
        let (offset, is_negative) = (self.offset, self.eat("-"));
        let is_digit = |byte: u8| byte.is_ascii_digit();
        if self.at("0x") && self.byte(2).is_ascii_hexdigit() {
            let digits = &self.advance(self.run(2, |byte| byte.is_ascii_hexdigit()))[2..];
            return Ok(Number { notation: Notation::Hexadecimal, is_negative, digits, offset });
        }
        let (mut notation, mut length) = (Notation::Decimal, self.run(0, is_digit));
        if length == 0 {
            return Err(self.expected("a number"));
        }
        if self.byte(length) == b'.' {
            (notation, length) = (Notation::Fraction, self.run(length + 1, is_digit));
            let exponent = length + 1 + usize::from(matches!(self.byte(length + 1), b'+' | b'-'));
            if matches!(self.byte(length), b'e' | b'E') && is_digit(self.byte(exponent)) {
                length = self.run(exponent, is_digit);
            }
        }
        Ok(Number { notation, is_negative, digits: self.advance(length), offset })
    }

    /// Takes an integer that fits in `T`.
    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let number = self.number()?;
        let problem =
            if number.notation == Notation::Fraction { "expected an integer" } else { "this integer is out of range" };
        number.to_i128().and_then(|value| value.try_into().ok()).ok_or_else(|| self.error_at(number.offset, problem))
    }

    /// A number as an attribute of this type.
    pub(super) fn number_attr(&mut self, number: Number<'a>, ty: Type) -> Result<Attr> {
        let attr = match self.module[ty] {
            TypeKind::Float(kind) => {
                float(number, kind).map(|value| self.module.intern_attr(AttrKind::Float(ty, value)))
            }
            TypeKind::Integer(signedness, width) => self.integer_attr(number, ty, signedness, width.into()),
            TypeKind::Index => self.integer_attr(number, ty, Signedness::Signed, 64),
            _ => Err("it is not a type of numbers"),
        };
        attr.map_err(|reason| {
            let ty = type_to_string(self.module, ty);
            self.error_at(number.offset, format!("this number cannot have type `{ty}`: {reason}"))
        })
    }

    fn integer_attr(
        &mut self,
        number: Number,
        ty: Type,
        signedness: Signedness,
        width: u64,
    ) -> Result<Attr, &'static str> {
        let check_range = |bits: u64, is_power_of_two: bool| {
            let fits = match (number.is_negative, signedness) {
                (true, Signedness::Unsigned) => false,
                (true, _) => (1..width).contains(&bits) || bits == width && is_power_of_two,
                (false, Signedness::Signed) => bits < width || bits == 0,
                (false, _) => bits <= width,
            };
            if fits { Ok(()) } else { Err("it is out of range") }
        };
        if number.notation == Notation::Fraction {
            return Err("it is not an integer");
        }
        if let Some(value) = number.to_i128() {
            let magnitude = value.unsigned_abs();
            check_range((128 - magnitude.leading_zeros()).into(), magnitude.is_power_of_two())?;
            return Ok(self.module.integer_attr(ty, value));
        }
        let digits = Some(number.digits).filter(|digits| digits.len() <= MAX_DIGITS);
        let magnitude = digits.and_then(|digits| BigUint::parse_bytes(digits.as_bytes(), number.radix()));
        let magnitude = magnitude.ok_or("it has too many digits")?;
        check_range(magnitude.bits(), magnitude.count_ones() == 1)?;
        let sign = if number.is_negative { "-" } else { "" };
        Ok(self.module.intern_attr(AttrKind::WideInteger(ty, format!("{sign}{magnitude}"))))
    }
}

fn float(number: Number, kind: FloatKind) -> Result<Float, &'static str> {
    match number.notation {
        Notation::Decimal => Err("a float needs a decimal point"),
        Notation::Hexadecimal if number.is_negative => Err("a bit pattern has no sign"),
        Notation::Hexadecimal => {
            let bits = u128::from_str_radix(number.digits, 16).ok();
            let bits = bits.filter(|bits| 128 - bits.leading_zeros() <= kind.width()).ok_or("it has too many bits")?;
            Ok(Float::from_bits(kind, bits))
        }
        Notation::Fraction => {
            let magnitude: f64 = number.digits.parse().expect("MLIR's floats are also Rust's");
            Ok(Float::from_f64(kind, if number.is_negative { -magnitude } else { magnitude }))
        }
    }
}
