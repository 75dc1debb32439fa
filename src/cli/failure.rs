//! Why a command failed, and its exit status.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// The result of a command, or of a part of one.
pub type Outcome<T = ()> = Result<T, Failure>;

/// The end of a command that did not finish its work.
#[derive(Debug)]
pub struct Failure {
    /// What to print on stderr, if anything.
    pub text: Option<String>,
    pub status: u8,
}

impl Failure {
    /// An error in the program or its data.
    pub fn data(message: impl Display) -> Failure {
        Failure { text: Some(format!("error: {message}")), status: 1 }
    }

    /// A wrong command line.
    pub fn usage(message: impl Display) -> Failure {
        Failure { status: 2, ..Failure::data(message) }
    }

    /// A file that could not be read or written.
    pub fn file(verb: &str, path: &Path, cause: impl Display) -> Failure {
        Failure::data(format_args!("cannot {verb} {}: {cause}", path.display()))
    }

    /// A failed write to stdout. A reader that has seen enough, such as `head`, is no error.
    pub fn output(cause: io::Error) -> Failure {
        match cause.kind() {
            io::ErrorKind::BrokenPipe => Failure { text: None, status: 0 },
            _ => Failure::data(format_args!("cannot write the output: {cause}")),
        }
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Failure {
        Failure { text: Some(error.to_string()), status: 1 }
    }
}
