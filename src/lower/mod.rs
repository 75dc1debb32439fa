//! From a checked def to the `tc` dialect.

use crate::base::{Diagnostic, Place};
use crate::sema::{DefId, Program};
use crate::tc::Func;

/// Lowers one def, with its calls inlined and its sizes symbolic. Sizes and parameters keep their order.
pub fn lower(_program: &Program, _def: DefId) -> Result<Func, Diagnostic> {
    Err(Diagnostic::error(Place::default(), "lowering is not available"))
}
