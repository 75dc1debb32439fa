//! A checked source file.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use cranelift_entity::EntityRef;
use itertools::Itertools;
use tcomp_grammar::imports;

use super::error::{Error, ErrorKind, Result, bail};
use super::isolate::isolate;
use super::signature::{Operand, Role, Signature};
use crate::base::{Diagnostic, ScalarType, Size, Source};
use crate::{grad, ir, lower, sema, syntax, tc};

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
    /// The file, and then those that it imports.
    sources: Arc<[Source]>,
    trace: sema::Trace,
    warnings: Vec<String>,
    signatures: Vec<Signature>,
    defs: Defs,
}

enum Defs {
    /// Sema's output, and the def that has the first signature. The others follow it in order.
    Tc(sema::Program, sema::DefId),
    Ir(Vec<tc::Func>),
}

impl Program {
    /// Parses and checks TC source. The error shows every mistake found, after any warnings.
    /// It opens no file, so an `import` is an error.
    pub fn parse(source: &str) -> Result<Program> {
        Program::parse_named(UNNAMED, source)
    }

    /// Like [`Program::parse`], with the name of the file for messages.
    pub fn parse_named(file: &str, source: &str) -> Result<Program> {
        Program::of_sources(load(file, source, false)?)
    }

    /// Like [`Program::parse_named`], but the source may import any file that this process can read, relative to `file`.
    pub fn parse_with_imports(file: &str, source: &str) -> Result<Program> {
        Program::of_sources(load(file, source, true)?)
    }

    /// Reads and checks a file of TC source, and those that it imports.
    pub fn open(path: impl AsRef<Path>) -> Result<Program> {
        let path = path.as_ref();
        let text = imports::read(path, syntax::MAX_SOURCE_BYTES).map_err(|cause| Error::file("read", path, cause))?;
        Program::parse_with_imports(&path.display().to_string(), &text)
    }

    /// Checks a source, which those that it imports follow.
    pub(super) fn of_sources(sources: Vec<Source>) -> Result<Program> {
        isolate(|| Program::check(sources.into(), None))
    }

    /// A program whose one signature is that of an instance of a generic def.
    pub(super) fn instance(&self, def: usize, instance: &sema::Instance) -> Result<Program> {
        isolate(|| Program::check(self.0.sources.clone(), Some((sema::DefId::new(def), instance))))
    }

    fn check(sources: Arc<[Source]>, entry: Option<(sema::DefId, &sema::Instance)>) -> Result<Program> {
        let refuse = |all: Vec<_>| Error::rendered(ErrorKind::Program, Diagnostic::render_all(&all, &sources));
        let (mut program, entry) = sema::check_all(&sources, entry).map_err(refuse)?;
        let warnings = Diagnostic::render_all(&program.warnings, &sources);
        let signatures = match entry {
            Some(entry) => vec![signature_of_def(&program.defs[entry])],
            None => program.own_defs().map(|(_, def)| signature_of_def(def)).collect(),
        };
        Ok(Program(Arc::new(Checked {
            sources,
            trace: std::mem::take(&mut program.trace),
            warnings: warnings.split_terminator("\n\n").map(str::to_owned).collect(),
            signatures,
            defs: Defs::Tc(program, entry.unwrap_or(sema::DefId::new(0))),
        })))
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
                sources: Arc::new([Source::new(file, text)]),
                trace: sema::Trace::default(),
                warnings: Vec::new(),
                signatures: funcs.iter().map(signature_of_func).collect(),
                defs: Defs::Ir(funcs),
            })))
        })
    }

    /// [`Program::parse_ir`] if the file's name ends in `.mlir`, and otherwise [`Program::parse_with_imports`].
    #[cfg(feature = "build")]
    pub(crate) fn parse_file(file: &str, text: &str) -> Result<Program> {
        if file.to_ascii_lowercase().ends_with(".mlir") {
            Program::parse_ir(file, text)
        } else {
            Program::parse_with_imports(file, text)
        }
    }

    /// The name of each file without its folder, which would tie what is built from it to one place.
    #[cfg(feature = "build")]
    pub(crate) fn file_names(&self) -> Vec<&str> {
        self.files().map(|file| file.rsplit(std::path::is_separator).next().unwrap_or_default()).collect()
    }

    /// The name of the source, and then the path of each file that it imports, directly or not.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.0.sources.iter().map(|source| source.name.as_str())
    }

    pub(super) fn file(&self) -> &str {
        &self.0.sources[0].name
    }

    /// The text of each warning, with its place and its source line.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The signature of each def that is not imported, in the order of the source.
    pub fn signatures(&self) -> &[Signature] {
        &self.0.signatures
    }

    /// The syntax tree, as text.
    pub fn ast(&self) -> Result<String> {
        self.checked(0, "a syntax tree")?;
        isolate(|| {
            Ok(syntax::parse(&self.0.sources).map_err(|error| self.error(ErrorKind::Program, &error))?.to_string())
        })
    }

    /// Sema's output and a def in it, for something that only TC source has.
    pub(super) fn checked(&self, def: usize, purpose: &str) -> Result<(&sema::Program, sema::DefId)> {
        match &self.0.defs {
            Defs::Tc(program, first) => Ok((program, sema::DefId::new(first.index() + def))),
            Defs::Ir(_) => bail!(Argument, "{purpose} needs TC source, but {} is IR", self.file()),
        }
    }

    /// A def in the `tc` dialect, for calls with the sizes that have a value.
    pub(super) fn lower(&self, def: usize, sizes: &[Option<i64>]) -> Result<Cow<'_, tc::Func>> {
        match &self.0.defs {
            Defs::Tc(program, first) => {
                let func = lower::lower_for(program, sema::DefId::new(first.index() + def), sizes);
                func.map(Cow::Owned).map_err(|error| self.error(ErrorKind::Program, &error))
            }
            Defs::Ir(funcs) => Ok(Cow::Borrowed(&funcs[def])),
        }
    }

    /// A hash of a def that comments and spacing do not change.
    pub(super) fn fingerprint(&self, def: usize) -> u64 {
        let source = &self.0.sources.iter().map(|source| &source.text).join("\n");
        let name = self.signatures()[def].name();
        match self.0.defs {
            Defs::Tc(..) => syntax::fingerprint::of_def(source, name),
            Defs::Ir(_) => syntax::fingerprint::of_ir(source, name),
        }
    }

    /// A program of one function, whose errors point into this source.
    pub(super) fn with_only(&self, func: tc::Func) -> Program {
        self.derived(signature_of_func(&func), Defs::Ir(vec![func]))
    }

    /// A program with one signature and no warnings, whose errors point into this source.
    fn derived(&self, signature: Signature, defs: Defs) -> Program {
        let (sources, trace) = (self.0.sources.clone(), self.0.trace.clone());
        Program(Arc::new(Checked { sources, trace, warnings: Vec::new(), signatures: vec![signature], defs }))
    }

    /// A program whose one signature is that of the vector-Jacobian product of a def. See [`sema::Program::add_vjp`].
    pub(super) fn vjp(&self, def: usize, of: &[(usize, String)], by: &[(usize, String)]) -> Result<Program> {
        isolate(|| match &self.0.defs {
            Defs::Tc(program, first) => {
                let mut program = program.clone();
                let entry = program.add_vjp(sema::DefId::new(first.index() + def), of, by);
                Ok(self.derived(signature_of_def(&program.defs[entry]), Defs::Tc(program, entry)))
            }
            Defs::Ir(funcs) => {
                let func = grad::vjp(&funcs[def], of, by).map_err(|error| self.error(ErrorKind::Program, &error))?;
                Ok(self.with_only(func))
            }
        })
    }

    /// An error that shows its line of the source.
    pub(super) fn error(&self, kind: ErrorKind, diagnostic: &Diagnostic) -> Error {
        Error::rendered(kind, self.0.trace.explain(diagnostic.clone()).render_among(&self.0.sources))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.signatures().iter().map(Signature::to_string)).finish()
    }
}

/// A source, and then all that it imports. Unless `may_read`, an import is an error.
fn load(file: &str, source: &str, may_read: bool) -> Result<Vec<Source>> {
    let loaded = imports::load(file, source, may_read);
    loaded.map_err(|failure| Error::rendered(ErrorKind::Program, failure.error.render_among(&failure.sources)))
}

fn operand(name: &str, role: Role, element: ScalarType, shape: &[Size]) -> Operand {
    Operand { name: name.into(), role, element, shape: shape.into() }
}

fn size_operand(sizes: &[String], number: u32) -> Operand {
    operand(&sizes[number as usize], Role::Size(number as usize), ScalarType::I64, &[])
}

fn signature_of_generic(name: &str, generic: &sema::Generic) -> Signature {
    let params = generic.params.iter().map(|param| match param {
        sema::Pattern { is_size: true, .. } => (&param.name, Role::Size(0)),
        sema::Pattern { is_inout: true, .. } => (&param.name, Role::Inout),
        _ => (&param.name, Role::Input),
    });
    let operands = params.chain(generic.results.iter().map(|name| (name, Role::Result)));
    let mut signature =
        Signature::new(name, &[], operands.map(|(name, role)| operand(name, role, ScalarType::F32, &[])).collect());
    signature.generic = Some(generic.clone());
    signature
}

fn signature_of_def(def: &sema::Def) -> Signature {
    if let Some(generic) = &def.generic {
        return signature_of_generic(&def.name, generic);
    }
    let tensor = |id, role| {
        let sema::Tensor { name, element, shape, .. } = &def.tensors[id];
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
