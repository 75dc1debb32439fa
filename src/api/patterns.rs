//! A user's own rewrite rules.

use std::fmt;
use std::sync::Arc;

use super::error::{Error, ErrorKind, Result};
use super::isolate::isolate;
use crate::base::Diagnostic;
use crate::rewrite::{self, Matcher, Natives, Pattern};
use crate::tc::dialect;

/// Rewrite rules in MLIR's PDL, for [`Options::patterns`](crate::Options::patterns). It is cheap to clone.
///
/// ```
/// use tcomp::{Options, Patterns, Program};
///
/// let patterns = Patterns::parse("merge_exp.mlir", &std::fs::read_to_string("examples/merge_exp.mlir")?)?;
/// let program = Program::parse("def f(float(N) A) -> (B) { B(i) = exp(A(i)) * exp(-A(i)) }")?;
/// let kernel = program.kernel_with("f", &Options::new().patterns(patterns))?;
///
/// let b: ndarray::Array1<f32> = kernel.run((&ndarray::array![200.0f32],))?;
/// assert_eq!(b[0], 1.0); // As written, it is infinity times zero.
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Patterns {
    /// The name and the text of each file.
    files: Arc<[(String, String)]>,
    matcher: Arc<Matcher<()>>,
}

impl Patterns {
    /// Reads the rules in a text. `file` is its name in messages.
    pub fn parse(file: &str, text: &str) -> Result<Patterns> {
        Patterns::parse_all(vec![(file.into(), text.into())])
    }

    /// Reads the rules in several texts, each after its name, and merges them.
    pub fn parse_all(files: Vec<(String, String)>) -> Result<Patterns> {
        let context = dialect::context();
        let merge = || {
            let mut patterns = Vec::new();
            for (file, text) in &files {
                patterns.extend(Pattern::parse_all(&context, file, text)?);
            }
            Matcher::new(patterns, &Natives::new())
        };
        let matcher = isolate(|| merge().map_err(|error| render(&files, error)))?;
        Ok(Patterns { files: files.into(), matcher: Arc::new(matcher) })
    }

    pub(crate) fn matcher(&self) -> &Matcher<()> {
        &self.matcher
    }

    /// An error that shows the rule at fault.
    pub(crate) fn error(&self, error: rewrite::Error) -> Error {
        render(&self.files, error)
    }
}

fn render(files: &[(String, String)], error: rewrite::Error) -> Error {
    match files.iter().find(|(file, _)| **file == *error.file) {
        Some((file, text)) => Error::rendered(ErrorKind::Program, Diagnostic::from(error).render(file, text)),
        None => Error::new(ErrorKind::Internal, error),
    }
}

impl fmt::Debug for Patterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.files.iter().map(|(file, _)| file)).finish()
    }
}
