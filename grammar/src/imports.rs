//! Reads the files that a program imports.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::base::{Diagnostic, Source, Span};
use crate::syntax::{self, MAX_SOURCE_BYTES, SOURCE_TOO_LARGE};

/// How many files a program may have.
const MAX_FILES: usize = 1024;

/// An import that could not be read.
pub struct Failure {
    /// Why not.
    pub error: Diagnostic,
    /// What had been read, and the error points into.
    pub sources: Vec<Source>,
}

/// A source, and then all that it imports. Unless `may_read`, an import is an error.
pub fn load(file: &str, text: &str, may_read: bool) -> Result<Vec<Source>, Box<Failure>> {
    let identity = may_read.then(|| fs::canonicalize(file).ok()).flatten();
    let mut loader =
        Loader { sources: vec![Source::new(file, text)], identities: vec![identity], may_read, open: Vec::new() };
    match loader.imports_of(0) {
        Ok(()) => Ok(loader.sources),
        Err(error) => Err(Box::new(Failure { error, sources: loader.sources })),
    }
}

struct Loader {
    sources: Vec<Source>,
    /// The canonical path of each source, so that a file that is reached in two ways is read once.
    identities: Vec<Option<PathBuf>>,
    may_read: bool,
    /// The files whose imports are being read.
    open: Vec<usize>,
}

impl Loader {
    fn imports_of(&mut self, importer: usize) -> Result<(), Diagnostic> {
        self.open.push(importer);
        let imports = syntax::imports(&self.sources[importer].text, importer as u32);
        for (span, written) in imports.into_iter().map(|(span, path)| (span, path.to_owned())).collect_vec() {
            let number = self.import(importer, span, &written)?;
            self.sources[importer].imports.push(number as u32);
        }
        self.open.pop();
        Ok(())
    }

    /// The number of the file that one import names.
    fn import(&mut self, importer: usize, span: Span, written: &str) -> Result<usize, Diagnostic> {
        if !self.may_read {
            let error = Diagnostic::error(span, "source that is given as a string opens no file");
            return Err(error.help("use `Program::open`, or `Program::parse_with_imports` if you trust the source"));
        }
        let path = Path::new(&self.sources[importer].name).with_file_name("").join(written);
        let unreadable = |cause: io::Error| Diagnostic::error(span, format!("cannot read {}: {cause}", path.display()));
        let identity = Some(fs::canonicalize(&path).map_err(unreadable)?);
        if let Some(known) = self.identities.iter().position(|other| *other == identity) {
            let cycle = self.open.iter().skip_while(|&&file| file != known).collect_vec();
            let names = cycle.iter().copied().chain([&known]).map(|&file| &self.sources[file].name).join(" imports ");
            return if cycle.is_empty() {
                Ok(known)
            } else {
                Err(Diagnostic::error(span, format!("imports form a cycle: {names}")))
            };
        }
        if self.sources.len() == MAX_FILES {
            return Err(Diagnostic::error(span, format!("a program may have {MAX_FILES} files")));
        }
        let room = MAX_SOURCE_BYTES.saturating_sub(self.sources.iter().map(|source| source.text.len()).sum());
        self.sources.push(Source::new(&path.display().to_string(), &read(&path, room).map_err(unreadable)?));
        self.identities.push(identity);
        let number = self.sources.len() - 1;
        self.imports_of(number).map(|()| number)
    }
}

/// The text of a file of at most some length.
pub fn read(path: &Path, most: usize) -> io::Result<String> {
    // To open a pipe could wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut text = String::new();
    if File::open(path)?.take(most as u64 + 1).read_to_string(&mut text)? > most {
        return Err(io::Error::other(SOURCE_TOO_LARGE));
    }
    Ok(text)
}
