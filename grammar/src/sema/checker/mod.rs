//! Checks the statements of one def, and keeps what they share: the scope and the tensors.
//!
//! A call may ask `defs` for an instance, which another checker then checks.

mod defs;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

pub use self::defs::{Callee, Defs};
use super::origin::Origin;
use super::program::MAX_RANK;
use super::scope::{Annotation, Entity, Loop};
use super::{Checked, Def, DefId, Fill, Instance, Reported, Statement, Tensor, TensorId, counted, spelling};
use crate::base::{Combiner, Diagnostic, ScalarType, Size, Span, Symbol, type_named};
use crate::syntax::ast::{self, Name};

/// How many statements a def may have once its calls are inlined.
const MAX_STATEMENTS: usize = 100_000;

pub struct Checker<'a> {
    pub defs: &'a Defs<'a>,
    pub id: DefId,
    /// Its `body` is the block that is being checked.
    pub def: Def,
    /// Each name, and where it was defined.
    pub scope: IndexMap<&'a str, (Entity, Span), FxBuildHasher>,
    /// The results that are not defined yet.
    pub pending: FxHashMap<&'a str, Annotation<'a>>,
    /// See [`Callee::shaping`].
    pub shaping: FxHashSet<u32>,
    /// Where the values of each integer tensor come from, if the user has not named its type.
    pub origins: FxHashMap<TensorId, Origin>,
    /// The quotients that have been reported for becoming floats.
    pub reported_quotients: FxHashSet<Span>,
    /// The double twin of each flexible tensor: see [`super::flexible`].
    pub twins: FxHashMap<TensorId, TensorId>,
    /// Every tensor that has been such a twin.
    pub all_twins: FxHashSet<TensorId>,
    statements: usize,
    pub loops: Vec<Loop<'a>>,
    /// The flag that a `break` here would clear.
    pub going: Option<TensorId>,
    /// The `holds` and `when` of the conditions that are settled by the current statement.
    pub required: IndexSet<(Size, Vec<Size>), FxBuildHasher>,
    diagnostics: &'a mut Vec<Diagnostic>,
    failed: bool,
}

fn check_def<'a>(
    defs: &'a Defs<'a>,
    id: DefId,
    instance: &Instance,
    diagnostics: &'a mut Vec<Diagnostic>,
) -> Checked<Callee> {
    let syntax = defs.syntax(id);
    let mut checker = Checker {
        defs,
        id,
        def: Def { name: syntax.name.text.to_owned(), place: syntax.name.span.start, ..Def::default() },
        scope: IndexMap::default(),
        pending: FxHashMap::default(),
        shaping: FxHashSet::default(),
        origins: FxHashMap::default(),
        reported_quotients: FxHashSet::default(),
        twins: FxHashMap::default(),
        all_twins: FxHashSet::default(),
        statements: 0,
        loops: Vec::new(),
        going: None,
        required: IndexSet::default(),
        diagnostics,
        failed: false,
    };
    checker.enter(syntax, instance);
    checker.block(&syntax.body);
    checker.leave(syntax);
    checker.drop_unread_twins();
    if checker.statements > MAX_STATEMENTS {
        let message = format!("`{}` has more than {MAX_STATEMENTS} statements once its calls are inlined", syntax.name);
        checker
            .error(Diagnostic::error(syntax.name.span, message).help("`for` repeats statements without copying them"));
    }
    let Checker { def, statements, shaping, origins, failed, .. } = checker;
    if failed { Err(Reported) } else { Ok(Callee { def, statements, shaping, origins }) }
}

impl<'a> Checker<'a> {
    pub fn error(&mut self, error: Diagnostic) -> Reported {
        self.diagnostics.push(error);
        self.failed = true;
        Reported
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        self.diagnostics.push(warning);
    }

    pub fn lookup(&self, name: &str) -> Option<&Entity> {
        self.scope.get(name).map(|(entity, _)| entity)
    }

    /// Fails if a name is in scope.
    pub fn expect_free(&mut self, name: Name) -> Checked<()> {
        let Some((entity, first)) = self.scope.get(name.text) else { return Ok(()) };
        let what = match entity {
            Entity::Size(_) => "a size",
            Entity::Pack(_) => "a pack of dimensions",
            Entity::Type(_) => "a type",
            Entity::Input(_) | Entity::Tensor(_) => "a tensor",
            Entity::Broken => return Err(Reported),
        };
        let error = Diagnostic::error(name.span, format!("`{name}` already names {what}"));
        Err(self.error(error.label(*first, "defined here").help("choose another name")))
    }

    /// Fails if a name is in scope or is a result's, and so cannot be given to a size, an index or a binding.
    pub fn expect_unused(&mut self, name: Name) -> Checked<()> {
        if self.pending.contains_key(name.text) {
            let error = Diagnostic::error(name.span, format!("`{name}` already names a result"));
            return Err(self.error(error.help("choose another name")));
        }
        self.expect_free(name)
    }

    /// A checked def that is called here, counted as inlined. For a generic def it is an instance.
    pub fn inline(&mut self, written: DefId, instance: Option<Instance>, call: Span) -> Checked<(DefId, &'a Callee)> {
        let (defs, syntax) = (self.defs, self.defs.syntax(written));
        if instance.is_some() || syntax.name.span.start.file != 0 {
            defs.trace.borrow_mut().note_call(syntax, call);
        }
        let id = match instance {
            None => Ok(written),
            Some(instance) if instance.is_complete() => {
                defs.instance(written, instance, (call, self.loops.len()), self.diagnostics)
            }
            Some(_) => {
                let error = Diagnostic::error(call, format!("no argument gives a type parameter of `{}`", syntax.name));
                Err(self.error(error.help("each must be the type of some parameter")))
            }
        };
        let found =
            id.and_then(|id| Ok((id, defs.checked(id).unwrap_or_else(|| Err(self.error(defs.recursion(id, call))))?)));
        self.failed |= found.is_err();
        let (id, callee) = found?;
        self.statements = self.statements.saturating_add(callee.statements);
        self.def.takes_gradients |= callee.def.takes_gradients;
        self.def.depth = self.def.depth.max(self.loops.len() + 1 + callee.def.depth);
        Ok((id, callee))
    }

    pub fn emit(&mut self, statement: Statement) {
        let written = match &statement {
            Statement::Check(_) | Statement::For(_) | Statement::Call(_) | Statement::Gradient(_) => None,
            Statement::Fill(fill) => Some(fill.tensor),
            Statement::Sort(sort) => Some(sort.target),
            Statement::Assign(assignment) => Some(assignment.target),
        };
        written.into_iter().for_each(|tensor| self.note_write(tensor));
        self.def.body.push(statement);
    }

    pub fn block(&mut self, body: &'a [ast::Statement<'a>]) {
        for (at, statement) in body.iter().enumerate() {
            let (outcome, defined) = match statement {
                ast::Statement::Assign(assignment) => match self.as_call(assignment) {
                    Some(call) => (self.call(&call), call.targets),
                    None => {
                        self.statements += 1;
                        (self.assignment(assignment), vec![assignment.target])
                    }
                },
                ast::Statement::Declare(ty, name) => (self.declaration(ty, *name), vec![*name]),
                ast::Statement::Size(name, value) => (self.named_size(*name, *value), vec![*name]),
                ast::Statement::Call(call) => (self.call(call), call.targets.clone()),
                ast::Statement::For(each) => (self.repeat(each), vec![]),
                ast::Statement::If(branches, otherwise) => (self.branch(branches, otherwise), vec![]),
                ast::Statement::While(each) => (self.repeat_while(each), vec![]),
                ast::Statement::Break(span) => (self.leave_loop(*span), vec![]),
            };
            if outcome.is_err() {
                defined.into_iter().for_each(|name| self.give_up_on(name));
            }
            if self.guards_rest(statement, &body[at + 1..]) {
                return;
            }
        }
    }

    /// Keeps a name whose definition failed from causing more errors.
    pub fn give_up_on(&mut self, name: Name<'a>) {
        self.failed = true;
        self.pending.remove(name.text);
        self.scope.entry(name.text).or_insert((Entity::Broken, name.span));
    }

    fn declaration(&mut self, ty: &ast::Type<'a>, name: Name<'a>) -> Checked<()> {
        self.statements += 1;
        self.expect_free(name)?;
        let (element, shape) = (self.element(ty), self.shape(ty, name));
        let tensor = self.define(name, element?, shape?)?;
        self.emit(Statement::Fill(Fill { tensor, identity: Combiner::Add, place: ty.scalar.span.start }));
        Ok(())
    }

    fn named_size(&mut self, name: Name<'a>, value: ast::ExprId) -> Checked<()> {
        self.expect_unused(name)?;
        let size = self.size(value)?;
        self.scope.insert(name.text, (Entity::Size(size), name.span));
        Ok(())
    }

    pub fn element(&mut self, ty: &ast::Type) -> Checked<ScalarType> {
        if let Some(Entity::Type(element)) = self.lookup(ty.scalar.text) {
            return Ok(*element);
        }
        type_named(ty.scalar.text).ok_or_else(|| {
            let error = Diagnostic::error(ty.scalar.span, format!("`{}` is not a type", ty.scalar));
            let names = ScalarType::ALL.map(ScalarType::name);
            let all = || format!("the types are {}", names.join(", "));
            self.error(error.help(spelling::suggestion(ty.scalar.text, names).unwrap_or_else(all)))
        })
    }

    /// The extents that a type gives a tensor, each checked to be a possible one.
    pub fn shape(&mut self, ty: &ast::Type, name: Name) -> Checked<Vec<Size>> {
        let mut shape = Vec::new();
        for &written in &ty.shape {
            for extent in self.extents(written)? {
                let what = format!("dimension {} of `{name}`", shape.len());
                self.require_extent(&extent, &what, self.defs.file.exprs[written].span);
                shape.push(extent);
            }
        }
        Ok(shape)
    }

    /// Adds a tensor that is not in scope yet.
    pub fn add_tensor(&mut self, name: Name, element: ScalarType, shape: Vec<Size>) -> Checked<TensorId> {
        if shape.len() > MAX_RANK {
            let message = format!("`{name}` has {}, and the limit is {MAX_RANK}", counted(shape.len(), "dimension"));
            return Err(self.error(Diagnostic::error(name.span, message)));
        }
        for extent in &shape {
            self.note_shaping(extent, &format!("the shape of `{name}`"), name.span)?;
        }
        Ok(self.def.tensors.push(Tensor::new(name.text.to_owned(), element, shape)))
    }

    /// Records that some shape depends on a size expression, which therefore may use no loop variable.
    pub fn note_shaping(&mut self, size: &Size, what: &str, span: Span) -> Checked<()> {
        let mut step = None;
        size.for_each_symbol(|symbol| match symbol {
            Symbol::Size(number) => _ = self.shaping.insert(number),
            _ => step = Some(symbol),
        });
        let Some(step) = step else { return Ok(()) };
        let error =
            Diagnostic::error(span, format!("{what} depends on the loop variable `{}`", self.show(&step.into())));
        Err(self.error(error.help("declare the tensor with its greatest shape, and write part of it")))
    }

    /// Adds a result or a temporary, and puts it in scope.
    pub fn define(&mut self, name: Name<'a>, element: ScalarType, shape: Vec<Size>) -> Checked<TensorId> {
        let tensor = self.add_tensor(name, element, shape)?;
        if let Some(annotation) = self.pending.remove(name.text) {
            if !self.loops.is_empty() {
                let error = Diagnostic::error(
                    name.span,
                    format!("the result `{name}` is first defined inside a loop or a branch"),
                );
                return Err(self.error(error.help("it would end with the braces: declare or define it before them")));
            }
            self.apply_annotation(&annotation, tensor, name)?;
        }
        self.scope.insert(name.text, (Entity::Tensor(tensor), name.span));
        Ok(tensor)
    }

    /// The tensor that a statement writes, if it is defined.
    pub fn writable(&mut self, name: Name) -> Checked<Option<TensorId>> {
        match self.scope.get(name.text) {
            Some((Entity::Tensor(tensor), _)) => Ok(Some(*tensor)),
            Some((Entity::Input(_), declared)) => {
                let error = Diagnostic::error(name.span, format!("`{name}` is an input, and inputs are read-only"));
                Err(self
                    .error(error.label(*declared, "declared here").help("mark it `inout`, or write to another tensor")))
            }
            _ => self.expect_free(name).map(|()| None),
        }
    }
}
