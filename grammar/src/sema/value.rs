//! The value of an expression, whose type may depend on what it meets.

use super::ExprId;
use crate::base::{ScalarType, Span};

/// The value of an expression.
#[derive(Clone, Copy)]
pub enum Value {
    /// An integer literal.
    Literal(i128),
    /// Arithmetic among sizes, indices and integer literals: an int64 node.
    Exact(ExprId),
    /// A float expression with no float operand of its own. It is built in both precisions, and one is dropped later.
    Flexible { single: ExprId, double: ExprId },
    /// A node whose type is final.
    Typed(ExprId),
}

/// A value, and where it is used.
#[derive(Clone, Copy)]
pub struct Operand {
    pub value: Value,
    pub span: Span,
}

/// Where operands meet: the kind of [`Value`] that an operation on them gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Common {
    Exact,
    Flexible,
    Typed(ScalarType),
}
