//! The defs of a program: their names, which files see them, and what checking each one gave.

use std::cell::{OnceCell, RefCell};

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::check_def;
use crate::base::{Diagnostic, Source, Span};
use crate::sema::constants::Constants;
use crate::sema::function::Function;
use crate::sema::origin::Origin;
use crate::sema::pack_names::PackNames;
use crate::sema::trace::Trace;
use crate::sema::{Checked, Def, DefId, Generic, Instance, Reported, TensorId};
use crate::syntax::{File, ast};

/// How many instances the generic defs of a program may have in all.
const MAX_INSTANCES: usize = 4096;
/// And how many expressions those may have in all, since each instance is checked afresh.
const MAX_INSTANCE_EXPRS: usize = 1 << 22;
/// How deeply calls of generic defs may nest, with the loops around them. Each level takes stack.
const MAX_GENERIC_DEPTH: usize = 256;

/// A checked def, and what its callers need to know of it.
#[derive(Default)]
pub struct Callee {
    pub def: Def,
    /// How many statements it has after inlining.
    pub statements: usize,
    /// The sizes that the shape of some result or temporary in it depends on.
    pub shaping: FxHashSet<u32>,
    /// See [`super::Checker::origins`].
    pub origins: FxHashMap<TensorId, Origin>,
}

/// The instances of generic defs.
#[derive(Default)]
struct Instances {
    ids: FxHashMap<(DefId, Instance), DefId>,
    /// The generic defs that are being checked, each with the levels of calls and loops that lead into it.
    open: Vec<(DefId, usize)>,
    exprs: usize,
}

pub struct Defs<'a> {
    pub file: &'a File<'a>,
    pub constants: Constants<'a>,
    pub pack_names: PackNames<'a>,
    /// For each file, those whose defs and constants it sees.
    sees: Vec<FxHashSet<u32>>,
    names: FxHashMap<&'a str, DefId>,
    /// One for each def that is written, and then room for instances. That of a generic def has only its signature.
    checked: Vec<OnceCell<Checked<Box<Callee>>>>,
    instances: RefCell<Instances>,
    looks_scalar: PrimaryMap<DefId, bool>,
    pub trace: RefCell<Trace>,
}

impl<'a> Defs<'a> {
    pub fn new(file: &'a File<'a>, sources: &[Source], diagnostics: &mut Vec<Diagnostic>) -> Defs<'a> {
        let mut first_places = FxHashMap::default();
        let all = file.defs.iter().map(|def| def.name).chain(file.constants.iter().map(|constant| constant.name));
        for name in all {
            if let Some(first) = first_places.insert(name.text, name.span) {
                let error = Diagnostic::error(name.span, format!("`{name}` is defined twice"));
                diagnostics.push(error.label(first, "the other definition"));
            }
        }
        let names =
            file.defs.iter().enumerate().rev().map(|(number, def)| (def.name.text, DefId::new(number))).collect();
        let signature_only = |def: &ast::Def| {
            let generic = Some(Generic::of(file, def)?);
            let def = Def { name: def.name.to_string(), place: def.name.span.start, generic, ..Def::default() };
            Some(OnceCell::from(Ok(Box::new(Callee { def, ..Callee::default() }))))
        };
        let mut checked: Vec<_> = file.defs.iter().map(|def| signature_only(def).unwrap_or_default()).collect();
        if checked.iter().any(|slot| slot.get().is_some()) {
            checked.resize_with(file.defs.len() + MAX_INSTANCES, OnceCell::new);
        }
        let sees: Vec<_> = (0..sources.len() as u32).map(|number| imported_by(sources, number)).collect();
        Defs {
            file,
            constants: Constants::new(file, &sees, diagnostics),
            pack_names: PackNames::new(file),
            sees,
            names,
            checked,
            instances: RefCell::default(),
            looks_scalar: file.defs.iter().map(looks_scalar).collect(),
            trace: RefCell::default(),
        }
    }

    /// The defs that are written, in order.
    pub fn written(&self) -> impl DoubleEndedIterator<Item = DefId> + use<> {
        (0..self.file.defs.len()).map(DefId::new)
    }

    pub fn syntax(&self, id: DefId) -> &'a ast::Def<'a> {
        &self.file.defs[id.index()]
    }

    /// The def with this name, if the file of `caller` sees it.
    pub fn named(&self, name: &str, caller: DefId) -> Option<DefId> {
        let file_of = |id| self.syntax(id).name.span.start.file;
        self.names.get(name).copied().filter(|&id| self.sees[file_of(caller) as usize].contains(&file_of(id)))
    }

    /// The constant with this name, if a file sees it.
    pub fn constant(&self, name: &str, file: u32) -> Option<Checked<ast::ExprId>> {
        self.constants.named(name, &self.sees[file as usize])
    }

    /// The name of every def and constant.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.file.defs.iter().map(|def| def.name.text).chain(self.file.constants.iter().map(|one| one.name.text))
    }

    /// Whether a def's text shows only scalar inputs and one scalar result.
    pub fn looks_scalar(&self, id: DefId) -> bool {
        self.looks_scalar[id]
    }

    /// The def that a name means in an expression of `caller`. Only an all-scalar def hides a built-in, and not from
    /// itself.
    pub fn visible(&self, name: &str, caller: DefId) -> Option<DefId> {
        self.named(name, caller)
            .filter(|&id| Function::named(name).is_none() || (self.looks_scalar[id] && id != caller))
    }

    /// A def or an instance, if it has been checked.
    pub fn checked(&self, id: DefId) -> Option<Checked<&Callee>> {
        self.checked[id.index()].get().map(|checked| checked.as_deref().map_err(|reported| *reported))
    }

    pub fn generic(&self, id: DefId) -> Option<&Generic> {
        self.checked(id)?.ok()?.def.generic.as_ref()
    }

    pub fn recursion(&self, id: DefId, call: Span) -> Diagnostic {
        Diagnostic::error(call, format!("this call makes `{}` recursive", self.syntax(id).name))
            .help("calls are inlined, so none may lead back to itself; `for` repeats statements")
    }

    /// Checks a def that is written, unless it is generic.
    pub fn check(&'a self, id: DefId, diagnostics: &mut Vec<Diagnostic>) {
        if self.checked(id).is_none() {
            _ = self.checked[id.index()].set(check_def(self, id, &Instance::default(), diagnostics).map(Box::new));
        }
    }

    /// An instance of a generic def, which is checked if it is new. The call is inside this many loops of its own def.
    pub fn instance(
        &'a self,
        id: DefId,
        instance: Instance,
        (call, loops): (Span, usize),
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Checked<DefId> {
        let (syntax, mut all) = (self.syntax(id), self.instances.borrow_mut());
        let depth = all.open.last().map_or(0, |(_, depth)| depth + loops) + 1;
        let key = (id, instance);
        let refusal = match all.ids.get(&key) {
            _ if all.open.iter().any(|(other, _)| *other == id) => Some(self.recursion(id, call)),
            Some(&known) => return Ok(known),
            None if depth > MAX_GENERIC_DEPTH => {
                Some(Diagnostic::error(call, format!("calls of generic defs nest more than {MAX_GENERIC_DEPTH} deep")))
            }
            None if all.ids.len() == MAX_INSTANCES || all.exprs > MAX_INSTANCE_EXPRS => {
                Some(Diagnostic::error(call, "generic defs are called with too many combinations of types and ranks"))
            }
            None => None,
        };
        if let Some(refusal) = refusal {
            diagnostics.push(refusal);
            return Err(Reported);
        }
        let new = DefId::new(self.file.defs.len() + all.ids.len());
        all.ids.insert(key.clone(), new);
        all.open.push((id, depth));
        all.exprs += syntax.exprs;
        drop(all);

        let earlier = diagnostics.len();
        _ = self.checked[new.index()].set(check_def(self, id, &key.1, diagnostics).map(Box::new));
        self.instances.borrow_mut().open.pop();
        let described = self.generic(id).map(|generic| generic.describe(&key.1)).unwrap_or_default();
        for diagnostic in &mut diagnostics[earlier..] {
            Trace::note_instance(diagnostic, call, &described);
        }
        Ok(new)
    }

    /// Every def and instance, if none has an error.
    pub fn finish(self) -> Option<PrimaryMap<DefId, Def>> {
        self.checked.into_iter().map_while(OnceCell::into_inner).map(|checked| Some(checked.ok()?.def)).collect()
    }
}

/// A file, and all that it imports, directly or not.
fn imported_by(sources: &[Source], file: u32) -> FxHashSet<u32> {
    let (mut seen, mut open) = (FxHashSet::default(), vec![file]);
    while let Some(file) = open.pop() {
        if seen.insert(file) {
            open.extend(&sources[file as usize].imports);
        }
    }
    seen
}

/// Whether a def's text shows only scalar inputs and one scalar result.
fn looks_scalar(def: &ast::Def) -> bool {
    let [result] = &def.results[..] else { return false };
    let gives_rank = |statement: &ast::Statement| match statement {
        ast::Statement::Assign(assignment) => {
            assignment.target.text == result.name.text && assignment.subscripts.iter().flatten().next().is_some()
        }
        ast::Statement::Declare(ty, name) => name.text == result.name.text && !ty.shape.is_empty(),
        _ => false,
    };
    def.params.iter().all(|param| matches!(param, ast::Param::Input(ty, _) if ty.shape.is_empty()))
        && result.ty.as_ref().is_none_or(|ty| ty.shape.is_empty())
        && !def.body.iter().any(gives_rank)
}
