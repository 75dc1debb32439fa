//! Patterns merged into one tree, with the native functions that they call.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::flatten::{Flat, flatten};
use super::native::{Table, Test};
use super::pattern::{Handle, Shape, Step};
use super::predicate::{ConstraintId, PositionId, Vocabulary};
use super::tree::Tree;
use super::{Error, Natives, Pattern, Rewrite};

/// Any number of patterns, ready to run on any module, from any thread. `S` is the state that their natives get.
pub struct Matcher<S> {
    pub(super) patterns: Vec<Pattern>,
    /// For each pattern, the matched handles that its rewrite reads, in the order of their definitions.
    pub(super) captures: Vec<Vec<(Handle, PositionId)>>,
    pub(super) vocabulary: Vocabulary,
    pub(super) tree: Tree,
    pub(super) constraints: PrimaryMap<ConstraintId, Test<S>>,
    pub(super) rewrites: FxHashMap<String, Rewrite<S>>,
}

impl<S> Matcher<S> {
    /// Merges patterns, which may come from several texts.
    pub fn new(patterns: impl IntoIterator<Item = Pattern>, natives: &Natives<S>) -> Result<Self, Error> {
        let patterns: Vec<_> = patterns.into_iter().collect();
        let mut vocabulary = Vocabulary::default();
        let (mut tests, mut rewrites) = (FxHashMap::default(), FxHashMap::default());
        let (mut flats, mut captures) = (Vec::new(), Vec::new());
        for pattern in &patterns {
            link(pattern, &pattern.matching, &natives.constraints, &mut tests)?;
            link(pattern, &pattern.rewriting, &natives.rewrites, &mut rewrites)?;
            let flat = flatten(pattern, &mut vocabulary)?;
            captures.push(captured(pattern, &flat, &mut vocabulary)?);
            flats.push(flat);
        }
        let tree = Tree::build(&flats, &vocabulary);
        let constraints = vocabulary.constraints.iter().map(|(_, application)| tests[&application.name]).collect();
        Ok(Matcher { patterns, captures, vocabulary, tree, constraints, rewrites })
    }

    /// Its patterns, in the order in which they were given.
    pub fn patterns(&self) -> &[Pattern] {
        &self.patterns
    }
}

/// Finds the native functions that some steps call.
fn link<F: Copy>(
    pattern: &Pattern,
    steps: &[Step],
    table: &Table<F>,
    found: &mut FxHashMap<String, F>,
) -> Result<(), Error> {
    for step in steps {
        if let Step::Call(call) = step {
            let function =
                table.find(&call.name, &pattern.signature(call)).map_err(|problem| pattern.error(problem))?;
            found.insert(call.name.clone(), function);
        }
    }
    Ok(())
}

/// Checks that a rewrite only reads what is known, and gives what it needs from the match.
fn captured(pattern: &Pattern, flat: &Flat, vocabulary: &mut Vocabulary) -> Result<Vec<(Handle, PositionId)>, Error> {
    let mut captures = Vec::new();
    let mut is_made = SecondaryMap::<Handle, bool>::new();
    for step in &pattern.rewriting {
        let created = if let Step::Define(handle) = step { Some(pattern.shape(*handle)) } else { None };
        for input in pattern.inputs(step).into_iter().filter(|&input| !is_made[input]) {
            match flat.positions[input] {
                Some(position) => captures.push((input, position)),
                // A result's type can be left for the rewrite to work out.
                None if matches!(created, Some(Shape::Operation(operation)) if operation.types.contains(&input)) => {}
                None => {
                    return Err(pattern.error(format!("uses a `!{}` that nothing binds", pattern.kind(input).name())));
                }
            }
        }
        match step {
            Step::Define(handle) => is_made[*handle] = !matches!(pattern.shape(*handle), Shape::Any(_)),
            Step::Call(call) => call.results.iter().for_each(|&result| is_made[result] = true),
            Step::Replace(..) | Step::Erase(_) => {}
        }
        if let Some(Shape::Constant(constant)) = created {
            vocabulary.constants.intern(constant.clone());
        }
    }
    captures.sort_unstable();
    captures.dedup();
    Ok(captures)
}
