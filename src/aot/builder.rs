//! What to build, and the files that come of it.

use std::io::Write;
use std::path::Path;
use std::{fs, iter};

use tcomp_grammar::rust::Names;

use super::names::{check_symbol, is_identifier};
use super::platform::Platform;
use super::{Export, header, wrapper};
use crate::api::{Error, Result, Sizes, Staged, bail};
use crate::{Kernel, Options};

/// How kernels are built ahead of time.
///
/// ```
/// let program = tcomp::Program::parse("def rowsum(float(M, N) X) -> (S) { S(i) +=! X(i, j) }")?;
/// let build = tcomp::build::Build::new().size("N", 64).target("aarch64-unknown-linux-gnu");
/// let object = build.object(&program.kernel("rowsum")?)?;
/// assert!(object.header.contains("int rowsum(const DLTensor *, DLTensor *, const tcomp_context *);"));
/// # Ok::<(), tcomp::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Build {
    pub(super) sizes: Vec<(String, i64)>,
    pub(super) symbol: Option<String>,
    pub(super) target: Option<String>,
    pub(super) entry: Option<String>,
    pub(super) options: Options,
}

/// The three files of one kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Object {
    /// What the files are called, without their extensions.
    pub name: String,
    /// The object file.
    pub bytes: Vec<u8>,
    /// The C header.
    pub header: String,
    /// The Rust wrapper.
    pub wrapper: String,
}

impl Build {
    /// The defaults: this system, every instruction set that it may have, and every size dynamic.
    pub fn new() -> Build {
        Build::default()
    }

    /// Fixes a size. Calls with any other value of it fail.
    pub fn size(mut self, name: impl Into<String>, value: i64) -> Build {
        self.sizes.push((name.into(), value));
        self
    }

    /// Names the C function and the Rust module, which are otherwise named after the def.
    pub fn symbol(self, symbol: impl Into<String>) -> Build {
        Build { symbol: Some(symbol.into()), ..self }
    }

    /// Builds for the system of a target triple, such as `aarch64-unknown-linux-gnu`.
    pub fn target(self, triple: impl Into<String>) -> Build {
        Build { target: Some(triple.into()), ..self }
    }

    /// Compiles a kernel, with the instruction set, machine, fusion and patterns of its own options.
    pub fn object(&self, kernel: &Kernel) -> Result<Object> {
        let symbol = self.symbol.as_deref().unwrap_or(kernel.signature().name());
        check_symbol(symbol)?;
        self.object_named(kernel, symbol, &Names::default().take(symbol))
    }

    /// Compiles a kernel under a symbol and a module name that are known to be sound.
    pub(super) fn object_named(&self, kernel: &Kernel, symbol: &str, module: &str) -> Result<Object> {
        let kernel = kernel.instance([])?;
        let (def, signature) = (kernel.def(), kernel.signature());
        let platform = Platform::new(self.target.as_deref())?;
        if def.binding.is_some() {
            bail!(Argument, "a kernel with bound inputs cannot be built ahead of time: build it before binding")
        }
        let mut sizes = Sizes::new(signature);
        for (name, value) in &self.sizes {
            sizes.give(signature.size_number(name)?, (*value).into())?;
        }
        signature.operands.iter().try_for_each(|operand| sizes.check_known(operand))?;
        let export = Export { signature, symbol, specialisation: def.specialise(&sizes, iter::repeat(None)).0 };
        let (written, is_parallel) = export.compile(def, &platform)?;
        Ok(Object {
            name: if is_identifier(signature.name()) { signature.name() } else { symbol }.into(),
            bytes: written.bytes,
            header: header::write(&export, written.stack_bytes),
            wrapper: wrapper::write(&export, module, is_parallel),
        })
    }
}

impl Object {
    /// Writes `NAME.o`, `NAME.h` and `NAME.rs` in a folder, which it makes if need be. No earlier file is replaced
    /// until all three are written.
    pub fn write_to(&self, folder: impl AsRef<Path>) -> Result<()> {
        let files = [("o", &self.bytes[..]), ("h", self.header.as_bytes()), ("rs", self.wrapper.as_bytes())];
        write_all(folder.as_ref(), files.map(|(extension, contents)| (format!("{}.{extension}", self.name), contents)))
    }
}

/// Writes some files in a folder, and then puts them all in place.
pub(super) fn write_all<'a>(folder: &Path, files: impl IntoIterator<Item = (String, &'a [u8])>) -> Result<()> {
    fs::create_dir_all(folder).map_err(|cause| Error::file("create", folder, cause))?;
    let mut staged = Vec::new();
    for (name, contents) in files {
        let path = folder.join(name);
        let file = Staged::new(&path, |writer| writer.write_all(contents));
        staged.push((file.map_err(|cause| Error::file("write", &path, cause))?, path));
    }
    staged.into_iter().try_for_each(|(file, path)| file.commit().map_err(|cause| Error::file("write", &path, cause)))
}
