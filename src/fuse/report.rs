//! What fusion did and did not do, for `tcomp explain`.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::graph::Graph;
use super::inline::obstacle;
use crate::base::Place;

/// One application of a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fired {
    /// The rule's name.
    pub rule: Arc<str>,
    /// The tensors of the statements that it changed, producers first. None are known for a user's rule.
    pub tensors: Vec<String>,
    /// Where it matched.
    pub place: Place,
}

/// A temporary that still has a stage of its own, though that stage may share loops with its readers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kept {
    /// Its name.
    pub tensor: String,
    /// Why it is not computed where it is read.
    pub reason: &'static str,
    /// The statement that defines it.
    pub place: Place,
}

/// What fusion did and did not do. It is displayed as one line for each entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The rules that fired, in order.
    pub fired: Vec<Fired>,
    /// The temporaries that remain.
    pub kept: Vec<Kept>,
}

/// The temporaries of a function that has no groups yet.
pub(super) fn kept(graph: Graph) -> Vec<Kept> {
    let name = |tensor| &graph.func().tensors[tensor].name;
    let results: FxHashSet<&String> = graph.func().returned().map(name).collect();
    let mut kept = Vec::new();
    for op in graph.module.walk(graph.state.draft.root()) {
        let Some(stage) = graph.stage(op) else { continue };
        for tensor in stage.outputs.iter().map(|output| name(output.tensor)).filter(|name| !results.contains(name)) {
            kept.push(Kept { tensor: tensor.clone(), reason: obstacle(graph, op), place: stage.place });
        }
    }
    kept.dedup_by(|a, b| (&a.tensor, &a.reason) == (&b.tensor, &b.reason));
    kept
}

impl fmt::Display for Fired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tensors[..] {
            [] => write!(f, "{}: at {}:{}", self.rule, self.place.line, self.place.column),
            _ => write!(f, "{}: {}", self.rule, self.tensors.iter().format(", ")),
        }
    }
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is not inlined: {}", self.tensor, self.reason)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fired.iter().try_for_each(|fired| writeln!(f, "{fired}"))?;
        self.kept.iter().try_for_each(|kept| writeln!(f, "{kept}"))
    }
}
