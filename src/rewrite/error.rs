//! What is wrong with a pattern, or with what it did.

use std::sync::Arc;

use crate::base::{Diagnostic, Place};

/// An error from reading patterns, building a matcher or rewriting. It points at the pattern.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{}:{}: {message}", place.line, place.column)]
pub struct Error {
    /// The cause, with the name of the rule.
    pub message: String,
    /// The name that the patterns' text was given.
    pub file: Arc<str>,
    /// Where in that text the pattern is.
    pub place: Place,
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Diagnostic {
        Diagnostic::error(error.place, error.message)
    }
}
