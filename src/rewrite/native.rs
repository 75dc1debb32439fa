//! The constraints and rewrites, written in Rust, that patterns call by name.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Entity, Kind, Rewriter};
use crate::ir::Module;

/// Says whether its arguments are acceptable. It may be asked before the rest of its pattern is known to match.
pub type Constraint<S> = fn(&mut S, &Module, &[Entity]) -> bool;

/// A [`Constraint`] that gives results when it holds. It may create types and attributes, but must not change the IR.
pub type ConstraintWithResults<S> = fn(&mut S, &mut Module, &[Entity]) -> Option<Vec<Entity>>;

/// Changes the IR in any way and gives its results. An error ends the whole run.
pub type Rewrite<S> = fn(&mut S, &mut Rewriter, &[Entity]) -> Result<Vec<Entity>, String>;

pub(super) enum Test<S> {
    Plain(Constraint<S>),
    WithResults(ConstraintWithResults<S>),
}

impl<S> Clone for Test<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Test<S> {}

/// Native functions by name. Each gets the state `S` that the caller of a run supplies.
///
/// Each declares the kinds that it takes and gives, and a pattern that calls it with others is refused.
pub struct Natives<S> {
    pub(super) constraints: Table<Test<S>>,
    pub(super) rewrites: Table<Rewrite<S>>,
}

impl<S> Natives<S> {
    /// No functions.
    pub fn new() -> Self {
        Natives { constraints: Table(FxHashMap::default()), rewrites: Table(FxHashMap::default()) }
    }

    /// Adds a constraint for `pdl.apply_native_constraint`.
    pub fn constraint(mut self, name: &str, takes: &[Kind], function: Constraint<S>) -> Self {
        self.constraints.add(name, takes, &[], Test::Plain(function));
        self
    }

    /// Adds a constraint that gives results.
    pub fn constraint_with_results(
        mut self,
        name: &str,
        takes: &[Kind],
        gives: &[Kind],
        function: ConstraintWithResults<S>,
    ) -> Self {
        self.constraints.add(name, takes, gives, Test::WithResults(function));
        self
    }

    /// Adds a rewrite for `pdl.apply_native_rewrite`, or for `pdl.rewrite %root with`, which passes the root first.
    pub fn rewrite(mut self, name: &str, takes: &[Kind], gives: &[Kind], function: Rewrite<S>) -> Self {
        self.rewrites.add(name, takes, gives, function);
        self
    }
}

impl<S> Default for Natives<S> {
    fn default() -> Self {
        Natives::new()
    }
}

/// The kinds that a native function takes and gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Signature {
    pub takes: Vec<Kind>,
    pub gives: Vec<Kind>,
}

impl std::fmt::Display for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let list = |kinds: &[Kind]| kinds.iter().map(|kind| format!("!{}", kind.name())).join(", ");
        write!(f, "({}) -> ({})", list(&self.takes), list(&self.gives))
    }
}

#[derive(Clone)]
pub(super) struct Table<F>(FxHashMap<String, (Signature, F)>);

impl<F: Copy> Table<F> {
    fn add(&mut self, name: &str, takes: &[Kind], gives: &[Kind], function: F) {
        self.0.insert(name.into(), (Signature { takes: takes.into(), gives: gives.into() }, function));
    }

    /// The function with this name, which must have this signature.
    pub fn find(&self, name: &str, wanted: &Signature) -> Result<F, String> {
        match self.0.get(name) {
            Some((signature, function)) if signature == wanted => Ok(*function),
            Some((signature, _)) => Err(format!("calls `{name}` as `{wanted}`, but it is `{signature}`")),
            None if self.0.is_empty() => Err(format!("calls `{name}`, which is not registered")),
            None => Err(format!("calls `{name}`, which is not one of `{}`", self.0.keys().sorted().join("`, `"))),
        }
    }
}
