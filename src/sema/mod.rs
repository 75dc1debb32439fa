//! Names, types and range inference: from source text to a checked [`Program`].

mod body;
mod display;
mod program;

pub use body::{Body, Expr, ExprId, Need, Node, Operands};
pub use program::{
    Assignment, Call, Check, Def, DefId, Fill, For, Index, Param, Program, Range, Statement, Tensor, TensorId, Update,
};

use crate::base::{Diagnostic, Place};

/// Parses and checks every def. On failure it gives the warnings as well as the errors, in the order of the source.
pub fn check(_source: &str) -> Result<Program, Vec<Diagnostic>> {
    Err(vec![Diagnostic::error(Place::default(), "checking is not available")])
}
