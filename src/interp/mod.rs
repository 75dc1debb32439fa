//! The reference interpreter.

use crate::base::{Diagnostic, Place, ScalarType};
use crate::sema::{DefId, Program};

/// A dense tensor in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The element type.
    pub element: ScalarType,
    /// The extents.
    pub shape: Vec<usize>,
    /// The elements, in the machine's byte order.
    pub bytes: Vec<u8>,
}

/// Runs a def. `sizes` has the value of each of its sizes, and `arguments` one array for each parameter that is not a
/// `size`; the caller has checked them against the signature. It gives the results, then the `inout` tensors.
pub fn run(_program: &Program, _def: DefId, _sizes: &[i64], _arguments: Vec<Array>) -> Result<Vec<Array>, Diagnostic> {
    Err(Diagnostic::error(Place::default(), "the interpreter is not available"))
}
