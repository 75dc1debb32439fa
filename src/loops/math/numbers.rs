//! Constants that differ between float and double: tables and polynomials.

use super::bundle::Bundle;
use crate::base::ScalarType;
use crate::loops::{Access, Address, Def, Part, Type, Value};

/// A list of numbers for each precision that needs one.
pub struct Numbers {
    /// For floats.
    pub float: &'static [f64],
    /// For doubles.
    pub double: &'static [f64],
}

impl Numbers {
    /// The list for a bundle's precision.
    pub fn beside(&self, x: Bundle) -> &'static [f64] {
        if x.is_double() { self.double } else { self.float }
    }

    /// One of them, chosen by a scalar index that is in range.
    pub fn load<'a>(&self, x: Bundle<'a>, index: Value) -> Bundle<'a> {
        let (element, bytes) = if x.is_double() {
            (ScalarType::F64, self.double.iter().flat_map(|number| number.to_le_bytes()).collect())
        } else {
            (ScalarType::F32, self.float.iter().flat_map(|&number| (number as f32).to_le_bytes()).collect())
        };
        x.everywhere(|builder| {
            let base = builder.define(Type::INDEX, Def::Table(bytes));
            let address = Address { base, index: Some((index, x.ty.lane.bytes() as u8)), offset: 0 };
            builder.load(x.ty, Access { address, element, part: Part::Splat })
        })
    }
}

/// A polynomial in `x - centre`.
pub struct Polynomial {
    /// Where it is expanded.
    pub centre: f64,
    /// The constant term first.
    pub coefficients: Numbers,
}

impl Polynomial {
    /// Its value.
    pub fn at<'a>(&self, x: Bundle<'a>) -> Bundle<'a> {
        self.scaled_at(1.0, x)
    }

    /// Its value times a power of two, at no extra cost.
    pub fn scaled_at<'a>(&self, scale: f64, x: Bundle<'a>) -> Bundle<'a> {
        let x = if self.centre == 0.0 { x } else { x - self.centre };
        let terms = self.coefficients.beside(x).iter().rev().map(|coefficient| x.constant(coefficient * scale));
        terms.reduce(|sum, term| sum.mul_add(x, term)).expect("the polynomial is fitted for this precision")
    }

    /// `x + x^3 P(x^2)`. The sign of a zero may be lost.
    pub fn odd_at<'a>(&self, x: Bundle<'a>) -> Bundle<'a> {
        let square = x.squared();
        (self.at(square) * square).mul_add(x, x)
    }
}
