//! The autotuner, and the files that hold what it finds.

mod file;
#[cfg(feature = "tune")]
mod search;
mod subject;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

#[cfg(feature = "tune")]
pub use search::{Progress, Tuner};
use subject::Subject;

use super::code::Def;
use super::error::{Error, ErrorKind, Result};
use super::{Kernel, Options};
use crate::pipeline::Specialisation;
use crate::schedule::Advice;

/// Reading stops here, so that an endless file is refused.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Advice for some stages, by their number in the order that they run.
type Choices = BTreeMap<usize, Advice>;

/// A schedule that a [`Tuner`] found for one def, one set of sizes and one CPU. It displays as its file's text.
///
/// [`Options::tuning`](crate::Options::tuning) and [`Kernel::tuned`] put it to use.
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
    subject: Subject,
    choices: Choices,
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
        let (path, staged) = (path.as_ref(), super::staged::Staged::new(path.as_ref(), |file| write!(file, "{self}")));
        let written = staged.and_then(|staged| staged.commit());
        written.map_err(|cause| Error::new(ErrorKind::Io, format_args!("cannot write {}: {cause}", path.display())))
    }

    /// Whether this changes nothing, because no schedule was measurably faster than the default.
    pub fn is_default(&self) -> bool {
        self.choices.is_empty()
    }

    /// Refuses a def of another program, or for another CPU.
    pub(super) fn check(&self, def: &Def) -> Result<()> {
        self.subject.check(def)
    }

    /// Why this does not apply to a compilation of its def, if it does not.
    pub(super) fn mismatch(&self, def: &Def, specialisation: &Specialisation) -> Option<String> {
        self.subject.mismatch(def, specialisation)
    }

    /// The advice for a compilation of its def: none, unless that is the one that was tuned.
    pub(super) fn advice(&self, def: &Def, specialisation: &Specialisation) -> Choices {
        if self.mismatch(def, specialisation).is_none() { self.choices.clone() } else { Choices::new() }
    }
}

impl Kernel {
    /// This kernel, with the same options and bound inputs, but compiled as `tuning` says in calls with its sizes.
    pub fn tuned(&self, tuning: Tuning) -> Result<Kernel> {
        self.with_tuning(Some(tuning))
    }

    fn with_tuning(&self, tuning: Option<Tuning>) -> Result<Kernel> {
        let def = self.def();
        let tuned = Def::new(def.program.clone(), def.number, &Options { tuning, ..def.options.clone() })?;
        Ok(Kernel::from_def(tuned.bound(def.binding.clone())))
    }
}
