//! Applies patterns until none matches.
//!
//! A sweep visits operations in the order of the text. Whatever a rewrite touches is visited again at once, so a change
//! runs along a chain within one sweep. Sweeps repeat until one changes nothing.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;

use super::{Error, Match, Matcher, Search};
use crate::base::Place;
use crate::ir::{self, Module, OpId, Verifier};

/// Rules are taken not to settle after this many rewrites, and this many more for each operation at the start.
const BASE_BUDGET: usize = 10_000;
const BUDGET_PER_OP: usize = 32;
/// Or after this many sweeps.
const MAX_SWEEPS: usize = 1_000;

/// The rules that fired among this many last rewrites are the ones that do not settle.
const SUSPECT_FIRINGS: usize = 500;

/// One application of a pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Firing {
    /// The pattern's position in [`Matcher::patterns`].
    pub pattern: usize,
    /// The pattern's name.
    pub rule: Arc<str>,
    /// The root of the match, which the rewrite may have erased.
    pub root: OpId,
    /// The root's place.
    pub place: Place,
}

impl<S> Matcher<S> {
    /// Rewrites a module until no pattern matches, and tells which fired where. Unused pure operations are erased.
    ///
    /// After an error the module may be invalid.
    pub fn rewrite(&self, module: &mut Module, state: &mut S) -> Result<Vec<Firing>, Error> {
        self.rewrite_at_most(module, state, usize::MAX)
    }

    /// Like [`Matcher::rewrite`], but it stops after `limit` firings.
    pub fn rewrite_at_most(&self, module: &mut Module, state: &mut S, limit: usize) -> Result<Vec<Firing>, Error> {
        let mut ops = module.walk(module.root());
        let mut driver = Driver {
            search: self.search(module),
            budget: BASE_BUDGET + BUDGET_PER_OP * ops.len(),
            limit,
            module,
            state,
            worklist: Vec::new(),
            is_listed: SecondaryMap::new(),
            verifier: Verifier::default(),
            firings: Vec::new(),
        };
        for sweep in 1.. {
            if !driver.sweep(&ops[1..])? {
                break;
            }
            if sweep >= MAX_SWEEPS && !driver.firings.is_empty() {
                return Err(driver.unsettled());
            }
            ops = driver.module.walk(driver.module.root());
        }
        driver.finish()
    }
}

struct Driver<'a, S> {
    search: Search<'a, S>,
    module: &'a mut Module,
    state: &'a mut S,
    budget: usize,
    limit: usize,
    /// The last is visited first.
    worklist: Vec<OpId>,
    is_listed: SecondaryMap<OpId, bool>,
    verifier: Verifier,
    firings: Vec<Firing>,
}

impl<S> Driver<'_, S> {
    /// Says whether anything changed.
    fn sweep(&mut self, ops: &[OpId]) -> Result<bool, Error> {
        let mut has_changed = false;
        self.enlist(ops);
        while self.firings.len() < self.limit
            && let Some(op) = self.worklist.pop()
        {
            self.is_listed[op] = false;
            if self.module.is_erased(op) || self.module.parent_block(op).is_none() {
                continue;
            }
            let touched = if self.module.def(op).is_some_and(|def| def.is_pure) && self.module.is_unused(op) {
                self.module.watch(|module| module.erase(op)).1
            } else if let Some(best) = self.search.best_match(self.module, op, self.state)? {
                self.fire(op, best)?
            } else {
                continue;
            };
            self.enlist(&touched);
            has_changed = true;
        }
        Ok(has_changed)
    }

    fn enlist(&mut self, ops: &[OpId]) {
        self.worklist.extend(ops.iter().rev().filter(|&&op| !std::mem::replace(&mut self.is_listed[op], true)));
    }

    /// Applies a match, and gives the operations that it touched.
    fn fire(&mut self, root: OpId, found: Match) -> Result<Vec<OpId>, Error> {
        if self.firings.len() >= self.budget {
            return Err(self.unsettled());
        }
        let pattern = &self.search.matcher.patterns[found.pattern];
        let place = self.module.place_near(root);
        self.firings.push(Firing { pattern: found.pattern, rule: pattern.name.clone(), root, place });
        let (outcome, mut touched) = self.module.watch(|module| self.search.apply(module, root, found, self.state));
        let name = self.module.op_name(root);
        let site = || {
            if place == Place::default() {
                format!("`{name}`")
            } else {
                format!("`{name}` at {}:{}", place.line, place.column)
            }
        };
        outcome.map_err(|problem| pattern.error(format!("{problem}, when applied to {}", site())))?;
        if pattern.is_checked {
            let verdict = self.verifier.verify_edit(self.module, &touched);
            verdict.map_err(|error| {
                pattern.error(format!("left invalid IR when applied to {}: {}", site(), error.message))
            })?;
        }
        // If the root is still there, it may match again.
        touched.push(root);
        Ok(touched)
    }

    fn unsettled(&self) -> Error {
        let suspects = self.firings.iter().rev().take(SUSPECT_FIRINGS);
        self.accuse(suspects, |rules| {
            format!("rewriting does not settle: {rules} still fired after {} rewrites", self.firings.len())
        })
    }

    /// What checking each edit cannot see, such as a missing symbol, shows when the whole module is verified.
    fn finish(self) -> Result<Vec<Firing>, Error> {
        let checked = || self.firings.iter().filter(|firing| self.search.matcher.patterns[firing.pattern].is_checked);
        if checked().next().is_some()
            && let Err(error) = ir::verify(self.module)
        {
            return Err(self.accuse(checked(), |rules| format!("{rules} left invalid IR: {}", error.message)));
        }
        Ok(self.firings)
    }

    /// An error about the rules of some firings, of which there is at least one.
    fn accuse<'f>(&self, firings: impl Iterator<Item = &'f Firing>, message: impl Fn(String) -> String) -> Error {
        let suspects = firings.map(|firing| firing.pattern).sorted_unstable().dedup();
        let suspects = suspects.map(|pattern| &self.search.matcher.patterns[pattern]).collect_vec();
        let noun = if suspects.len() == 1 { "rule" } else { "rules" };
        suspects[0]
            .error_here(message(format!("{noun} `{}`", suspects.iter().map(|pattern| &pattern.name).join("`, `"))))
    }
}
