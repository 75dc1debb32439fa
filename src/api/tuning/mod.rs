//! A tuned schedule as plain data, and the files that hold one.

mod file;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::error::{Error, ErrorKind, Result};
use crate::schedule::Advice;

/// Reading stops here, so that an endless file is refused.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Advice for some stages, by their number in the order that they run.
pub type Choices = BTreeMap<usize, Advice>;

/// A program, a machine and a setting, in the words of the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    /// The def's name.
    pub def: String,
    pub fingerprint: u64,
    /// The CPU's model. With none, any will do.
    pub cpu: Option<String>,
    pub isa: String,
    /// All else that decides which stages there are and how large: `M=64`, `N=dynamic`, `bind:W`, `no-fuse`.
    pub setting: Vec<String>,
}

/// A schedule that a [`Tuner`](crate::Tuner) found for one def, one set of sizes and one CPU.
/// It displays as its file's text.
///
/// [`Options::tuning`](crate::Options::tuning) and [`Kernel::tuned`](crate::Kernel::tuned) put it to use.
///
/// ```no_run
/// let tuning = tcomp::Tuning::load("matmul.schedule")?;
/// let source = "def matmul(float(M, K) A, float(K, N) B) -> (C) { C(m, n) +=! A(m, k) * B(k, n) }";
/// let program = tcomp::Program::parse(source)?;
/// let matmul = program.kernel_with("matmul", &tcomp::Options::new().tuning(tuning))?;
/// # Ok::<(), tcomp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tuning {
    pub(super) subject: Subject,
    pub(super) choices: Choices,
}

impl Tuning {
    /// Reads the text of a schedule file. `file` is its name in messages.
    pub fn parse(file: &str, text: &str) -> Result<Tuning> {
        file::parse(text)
            .map_err(|(line, cause)| Error::new(ErrorKind::Schedule, format_args!("{file}:{line}: {cause}")))
    }

    /// Reads a schedule file.
    pub fn load(path: impl AsRef<Path>) -> Result<Tuning> {
        let (path, mut text) = (path.as_ref(), String::new());
        let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_string(&mut text));
        let name = path.display().to_string();
        read.map_err(|cause| Error::new(ErrorKind::Io, format_args!("cannot read the schedule {name}: {cause}")))?;
        Tuning::parse(&name, &text)
    }

    /// Writes a schedule file, whole or not at all.
    #[cfg(feature = "tune")]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        use std::io::Write;
        let path = path.as_ref();
        let staged = super::staged::Staged::new(path, |file| write!(file, "{self}"));
        staged.and_then(|staged| staged.commit()).map_err(|cause| Error::file("write", path, cause))
    }

    /// Whether this changes nothing, because no schedule was measurably faster than the default.
    pub fn is_default(&self) -> bool {
        self.choices.is_empty()
    }
}
