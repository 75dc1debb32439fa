//! Tokens, the parser and the syntax tree.

use crate::base::{Diagnostic, Place};

/// The longest source, in bytes.
pub const MAX_SOURCE_BYTES: usize = 16 << 20;

/// A parsed file. `Display` prints the tree.
pub type File = String;

/// Parses a source file.
pub fn parse(_source: &str) -> Result<File, Diagnostic> {
    Err(Diagnostic::error(Place::default(), "parsing is not available"))
}
