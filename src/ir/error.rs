//! What is wrong with a piece of IR, and where.

use crate::base::{Diagnostic, Place};

/// An error from parsing, verifying or rewriting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}: {message}", place.line, place.column)]
pub struct Error {
    /// The cause.
    pub message: String,
    /// Where in the text it is.
    pub place: Place,
}

impl Error {
    /// An error at a place.
    pub fn new(place: Place, message: impl Into<String>) -> Self {
        Error { message: message.into(), place }
    }
}

/// A value or an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Diagnostic {
        Diagnostic::error(error.place, error.message)
    }
}
