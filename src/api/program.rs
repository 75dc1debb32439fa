//! A checked source file.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use cranelift_entity::EntityRef;

use super::error::{Error, ErrorKind, Result, bail, choices};
use super::isolate::isolate;
use super::signature::{Operand, Role, Signature};
use super::{Kernel, Options};
use crate::base::{Diagnostic, ScalarType, Size};
use crate::{ir, lower, sema, syntax, tc};

/// What messages call a source that has no name.
const UNNAMED: &str = "<source>";

/// The checked defs of one source. It is cheap to clone.
///
/// ```
/// let program = tcomp::Program::parse("def total(float(N) X) -> (s) { s +=! X(i) }")?;
/// assert_eq!(program.signatures()[0].to_string(), "def total(float(N) X) -> (float s)");
/// # Ok::<(), tcomp::Error>(())
/// ```
#[derive(Clone)]
pub struct Program(Arc<Checked>);

struct Checked {
    file: String,
    source: String,
    warnings: Vec<String>,
    signatures: Vec<Signature>,
    defs: Defs,
}

enum Defs {
    Tc(sema::Program),
    Ir(Vec<tc::Func>),
}

impl Program {
    /// Parses and checks TC source. The error shows every mistake found, after any warnings.
    pub fn parse(source: &str) -> Result<Program> {
        Program::parse_named(UNNAMED, source)
    }

    /// Like [`Program::parse`], with the name of the file for messages.
    pub fn parse_named(file: &str, source: &str) -> Result<Program> {
        isolate(|| {
            let refuse = |all: Vec<_>| Error::rendered(ErrorKind::Program, Diagnostic::render_all(&all, file, source));
            let program = sema::check(source).map_err(refuse)?;
            let warnings = Diagnostic::render_all(&program.warnings, file, source);
            Ok(Program(Arc::new(Checked {
                file: file.into(),
                source: source.into(),
                warnings: warnings.split_terminator("\n\n").map(str::to_owned).collect(),
                signatures: program.defs.values().map(signature_of_def).collect(),
                defs: Defs::Tc(program),
            })))
        })
    }

    /// Parses and verifies MLIR text, as [`Stage::Ir`](crate::Stage::Ir) and [`Stage::Fused`](crate::Stage::Fused)
    /// print it. Edited text is as safe to run as any other. `file` is its name in messages.
    pub fn parse_ir(file: &str, text: &str) -> Result<Program> {
        isolate(|| {
            let funcs = ir::parse(&tc::dialect::context(), text).and_then(|module| tc::dialect::from_ir(&module));
            let refuse = |error| Error::rendered(ErrorKind::Program, Diagnostic::from(error).render(file, text));
            let mut funcs = funcs.map_err(refuse)?;
            funcs.iter_mut().for_each(tc::Func::drop_fixed_sizes);
            Ok(Program(Arc::new(Checked {
                file: file.into(),
                source: text.into(),
                warnings: Vec::new(),
                signatures: funcs.iter().map(signature_of_func).collect(),
                defs: Defs::Ir(funcs),
            })))
        })
    }

    /// [`Program::parse_ir`] if the file's name ends in `.mlir`, and otherwise [`Program::parse_named`].
    #[cfg(feature = "build")]
    pub(crate) fn parse_file(file: &str, text: &str) -> Result<Program> {
        if file.to_ascii_lowercase().ends_with(".mlir") {
            Program::parse_ir(file, text)
        } else {
            Program::parse_named(file, text)
        }
    }

    /// The file's name without its folder, which would tie what is built from it to one place.
    #[cfg(feature = "build")]
    pub(crate) fn file_name(&self) -> &str {
        self.0.file.rsplit(std::path::is_separator).next().unwrap_or_default()
    }

    /// The text of each warning, with its place and its source line.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The signature of each def, in the order of the source.
    pub fn signatures(&self) -> &[Signature] {
        &self.0.signatures
    }

    /// The def with this name, with the default options. Nothing is compiled until it is called.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.kernel_with(name, &Options::new())
    }

    /// The def with this name. Each `Kernel` made here has a cache of its own, which its clones share.
    pub fn kernel_with(&self, name: &str, options: &Options) -> Result<Kernel> {
        let names = || self.signatures().iter().map(Signature::name);
        let Some(def) = names().position(|other| other == name) else {
            bail!(Argument, "{} has no def `{name}`; {}", self.0.file, choices(names()))
        };
        Kernel::new(self.clone(), def, options)
    }

    /// The syntax tree, as text.
    pub fn ast(&self) -> Result<String> {
        self.checked("a syntax tree")?;
        isolate(|| {
            Ok(syntax::parse(&self.0.source).map_err(|error| self.error(ErrorKind::Program, &error))?.to_string())
        })
    }

    /// Sema's output, for something that only TC source has.
    pub(super) fn checked(&self, purpose: &str) -> Result<&sema::Program> {
        match &self.0.defs {
            Defs::Tc(program) => Ok(program),
            Defs::Ir(_) => bail!(Argument, "{purpose} needs TC source, but {} is IR", self.0.file),
        }
    }

    /// A def in the `tc` dialect.
    pub(super) fn lower(&self, def: usize) -> Result<Cow<'_, tc::Func>> {
        match &self.0.defs {
            Defs::Tc(program) => {
                let func = lower::lower(program, sema::DefId::new(def));
                func.map(Cow::Owned).map_err(|error| self.error(ErrorKind::Program, &error))
            }
            Defs::Ir(funcs) => Ok(Cow::Borrowed(&funcs[def])),
        }
    }

    /// A hash of a def that comments and spacing do not change.
    pub(super) fn fingerprint(&self, def: usize) -> u64 {
        let (source, name) = (&self.0.source, self.signatures()[def].name());
        match self.0.defs {
            Defs::Tc(_) => syntax::fingerprint::of_def(source, name),
            Defs::Ir(_) => syntax::fingerprint::of_ir(source, name),
        }
    }

    /// A program of one function, whose errors point into this source.
    pub(super) fn with_only(&self, func: tc::Func) -> Program {
        let (file, source, signatures) = (self.0.file.clone(), self.0.source.clone(), vec![signature_of_func(&func)]);
        Program(Arc::new(Checked { file, source, warnings: Vec::new(), signatures, defs: Defs::Ir(vec![func]) }))
    }

    /// An error that shows its line of the source.
    pub(super) fn error(&self, kind: ErrorKind, diagnostic: &Diagnostic) -> Error {
        Error::rendered(kind, diagnostic.render(&self.0.file, &self.0.source))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.signatures().iter().map(Signature::to_string)).finish()
    }
}

fn operand(name: &str, role: Role, element: ScalarType, shape: &[Size]) -> Operand {
    Operand { name: name.into(), role, element, shape: shape.into() }
}

fn size_operand(sizes: &[String], number: u32) -> Operand {
    operand(&sizes[number as usize], Role::Size(number as usize), ScalarType::I64, &[])
}

fn signature_of_def(def: &sema::Def) -> Signature {
    let tensor = |id, role| {
        let sema::Tensor { name, element, shape } = &def.tensors[id];
        operand(name, role, *element, shape)
    };
    let params = def.params.iter().map(|param| match *param {
        sema::Param::Input(id) => tensor(id, Role::Input),
        sema::Param::Inout(id) => tensor(id, Role::Inout),
        sema::Param::Size(number) => size_operand(&def.sizes, number),
    });
    let results = def.results.iter().map(|&id| tensor(id, Role::Result));
    Signature::new(&def.name, &def.sizes, params.chain(results).collect())
}

fn signature_of_func(func: &tc::Func) -> Signature {
    let tensor = |name, id, role| operand(name, role, func.tensors[id].element, &func.tensors[id].shape);
    let params = func.params.iter().map(|param| match *param {
        tc::Param::Input(id) => tensor(&func.tensors[id].name, id, Role::Input),
        tc::Param::Inout { before, .. } => tensor(&func.tensors[before].name, before, Role::Inout),
        tc::Param::Size(number) => size_operand(&func.sizes, number),
    });
    let results = func.results.iter().map(|(name, id)| tensor(name, *id, Role::Result));
    Signature::new(&func.name, &func.sizes, params.chain(results).collect())
}
