//! Shorthand for loop IR that works on the fields of C structures.

use crate::base::ScalarType;
use crate::loops::{Access, Address, Builder, Condition, Part, Type, Value};

/// Reads, writes and comparisons of I64 scalars.
pub trait Scalar {
    /// The integer at an offset from an address, extended.
    fn read_as(&mut self, element: ScalarType, base: Value, offset: usize) -> Value;

    /// Writes an integer at an offset from an address, truncated.
    fn write_as(&mut self, element: ScalarType, value: Value, base: Value, offset: usize);

    /// Compares a value with a constant.
    fn test(&mut self, condition: Condition, value: Value, constant: i64) -> Value;

    fn read_word(&mut self, base: Value, offset: usize) -> Value {
        self.read_as(ScalarType::I64, base, offset)
    }

    fn write_word(&mut self, value: Value, base: Value, offset: usize) {
        self.write_as(ScalarType::I64, value, base, offset);
    }
}

fn field(element: ScalarType, base: Value, offset: usize) -> Access {
    Access { address: Address { offset: offset as i32, ..base.into() }, element, part: Part::All }
}

impl Scalar for Builder<'_> {
    fn read_as(&mut self, element: ScalarType, base: Value, offset: usize) -> Value {
        self.load_here(Type::INDEX, field(element, base, offset))
    }

    fn write_as(&mut self, element: ScalarType, value: Value, base: Value, offset: usize) {
        self.store(value, field(element, base, offset));
    }

    fn test(&mut self, condition: Condition, value: Value, constant: i64) -> Value {
        let constant = self.index(constant);
        self.compare(condition, value, constant)
    }
}
