//! Writes to stdout and stderr without panicking when they are closed.

use std::fmt::Display;
use std::io::{self, Write};

use super::failure::{Failure, Outcome};

/// Prints text on stdout, ending with one line end.
pub fn print(text: impl Display) -> Outcome {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{}", text.to_string().trim_end()).and_then(|()| stdout.flush()).map_err(Failure::output)
}

/// Prints a warning or an error on stderr. If that fails there is nowhere left to say so.
pub fn report(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}
