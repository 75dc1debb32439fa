//! Where an integer comes from. The rules that go by this are in [`super::integers`].

use crate::base::{ScalarType, Span};

/// What is known of the history of an integer.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Origin {
    /// A division that has rounded it down.
    pub quotient: Option<Span>,
    pub inputs: Inputs,
}

/// The widest of the things that an integer is computed from.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Eq, Ord)]
pub enum Inputs {
    /// Literals, sizes and indices.
    Untyped,
    /// Bytes and bools.
    Bytes,
    /// Values of 16 bits.
    Shorts,
    /// A value whose type of 32 bits or more the user gave, or a product of two of 16 bits, which is as wide.
    #[default]
    Wide,
}

impl Origin {
    /// That of a value that the user gave this type.
    pub fn of_type(ty: ScalarType) -> Origin {
        let inputs = match ty.bytes() {
            1 => Inputs::Bytes,
            2 if !ty.is_float() => Inputs::Shorts,
            _ => Inputs::Wide,
        };
        Origin { quotient: None, inputs }
    }

    pub fn join(self, other: Origin) -> Origin {
        Origin { quotient: self.quotient.or(other.quotient), inputs: self.inputs.max(other.inputs) }
    }
}
