//! Builds and links kernels from a Cargo build script.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rustc_hash::FxBuildHasher;
use tcomp_grammar::rust::Names;

use super::builder::{Build, write_all};
use super::names::{check_symbol, identifier};
use crate::api::{Error, ErrorKind, Result, bail};
use crate::{Kernel, Options, Program};

/// From a build script: compiles every def of a file, and links them into the crate. See [`Build::link`].
///
/// ```no_run
/// fn main() -> tcomp::Result<()> {
///     tcomp::build::link("src/kernels.tc")
/// }
/// ```
pub fn link(path: impl AsRef<Path>) -> Result<()> {
    Build::new().link(path)
}

impl Build {
    /// For [`Build::link`]: builds only this def.
    pub fn entry(self, def: impl Into<String>) -> Build {
        Build { entry: Some(def.into()), ..self }
    }

    /// For [`Build::link`]: the instruction set, machine, fusion and patterns.
    pub fn options(self, options: Options) -> Build {
        Build { options, ..self }
    }

    /// From a build script: compiles the defs of a file for Cargo's target, and links them into the crate.
    ///
    /// The wrappers, a module for each def, go in one file of `OUT_DIR`. It is named after the symbol, or else the entry,
    /// or else the source: `include!(concat!(env!("OUT_DIR"), "/kernels.rs"));`. A fixed size applies to each def that
    /// has it. A generic def is built only if it is the entry, with its types and ranks in the options.
    pub fn link(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, folder) = (path.as_ref(), PathBuf::from(variable("OUT_DIR")?));
        instruct("rerun-if-changed", &path.display().to_string());
        let source = fs::read_to_string(path).map_err(|cause| Error::file("read", path, cause))?;
        let program = Program::parse_file(&path.display().to_string(), &source)?;
        program.files().skip(1).for_each(|file| instruct("rerun-if-changed", file));
        program.warnings().iter().for_each(|warning| instruct("warning", warning));

        let given = self.symbol.clone().or_else(|| self.entry.as_deref().map(identifier));
        let stem = given.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
        // The symbols of two crates, or of two versions of one, must not meet in a program.
        let origin = (variable("CARGO_PKG_NAME")?, variable("CARGO_PKG_VERSION")?, &stem);
        let library = format!("tcomp_{:016x}", FxBuildHasher.hash_one(origin));
        let target = Some(self.target.clone().map_or_else(|| variable("TARGET"), Ok)?);

        let (mut modules, mut files, mut wrappers) = (Names::default(), Vec::new(), Vec::new());
        for (number, kernel) in self.kernels(&program, path)?.iter().enumerate() {
            let module = modules.take(self.symbol.as_deref().unwrap_or(kernel.signature().name()));
            let private = format!("{library}_{number}_{}", identifier(kernel.signature().name()));
            let mut build = Build { target: target.clone(), ..self.clone() };
            build.sizes.retain(|(name, _)| kernel.signature().sizes().contains(name));
            let object = build.object_named(kernel, self.symbol.as_deref().unwrap_or(&private), &module)?;
            files.push((format!("{library}_{number}.o"), object.bytes));
            wrappers.push(object.wrapper);
        }
        // Cargo tells only a package's library to link the archive, so the wrappers ask for it themselves.
        wrappers.push(format!("#[link(name = \"{library}\", kind = \"static\")]\nunsafe extern \"C\" {{}}\n"));
        let mut archive = cc::Build::new();
        archive.objects(files.iter().map(|(name, _)| folder.join(name)));
        files.push((format!("{stem}.rs"), wrappers.join("\n").into_bytes()));
        write_all(&folder, files.iter().map(|(name, contents)| (name.clone(), &contents[..])))?;
        archive
            .try_compile(&library)
            .map_err(|cause| Error::new(ErrorKind::Io, format_args!("cannot archive: {cause}")))
    }

    /// The defs to build, once they are known to suit the options.
    fn kernels(&self, program: &Program, path: &Path) -> Result<Vec<Kernel>> {
        let names = match &self.entry {
            Some(name) => vec![name.as_str()],
            None => {
                program.signatures().iter().filter(|one| !one.is_generic()).map(|signature| signature.name()).collect()
            }
        };
        let kernels: Vec<Kernel> =
            names.iter().map(|name| program.kernel_with(name, &self.options)).collect::<Result<_>>()?;
        let file = path.display();
        let is_known = |size| kernels.iter().any(|kernel| kernel.signature().sizes().contains(size));
        if kernels.is_empty() {
            bail!(Argument, "{file} has no def")
        }
        if let Some((size, _)) = self.sizes.iter().find(|(size, _)| !is_known(size)) {
            bail!(Argument, "no def that is built from {file} has the size `{size}`")
        }
        if let Some(symbol) = &self.symbol {
            check_symbol(symbol)?;
            if kernels.len() > 1 {
                bail!(Argument, "{file} has several defs: choose the one to call `{symbol}` with `entry`")
            }
        }
        Ok(kernels)
    }
}

fn variable(name: &str) -> Result<String> {
    let Ok(value) = env::var(name) else {
        bail!(Argument, "`link` is for build scripts, but Cargo has not set {name}")
    };
    Ok(value)
}

/// Tells Cargo something about each line of a text, so that no line can be an instruction of its own.
fn instruct(instruction: &str, text: &str) {
    text.lines().for_each(|line| println!("cargo::{instruction}={line}"));
}
