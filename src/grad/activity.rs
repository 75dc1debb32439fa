//! Which values need adjoints: for `grad(L, W)`, those on a path from `W` to `L` along which a gradient flows.

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::base::{Builtin, Operation};
use crate::tc::{Body, Carried, ExprId, For, Node, Op, Output, Stage, TensorId};

/// The operation on floats that a node is, if it is one.
pub fn operation(node: &Node) -> Option<Operation> {
    match *node {
        Node::Unary(op, _) => Some(Operation::Unary(op)),
        Node::Binary(op, ..) => Some(Operation::Binary(op)),
        Node::MulAdd(..) => Some(Operation::Call(Builtin::Fma)),
        Node::Call(builtin, _) => Some(Operation::Call(builtin)),
        _ => None,
    }
}

/// The operands that a gradient flows back to from a node.
pub fn sources(body: &Body, id: ExprId) -> SmallVec<[ExprId; 4]> {
    let node = &body[id].node;
    let flows = |(position, operand): &(usize, ExprId)| {
        let has_slope = || operation(node).is_none_or(|operation| operation.slope(*position).is_some());
        body[id].ty.is_float() && body[*operand].ty.is_float() && !matches!(node, Node::Bitcast(_)) && has_slope()
    };
    node.operands().into_iter().enumerate().filter(flows).map(|(_, operand)| operand).collect()
}

/// The tensors that a gradient flows back to from an output.
fn slopes_of(stage: &Stage, output: &Output) -> Vec<TensorId> {
    if !stage.body[output.value].ty.is_float() {
        return Vec::new();
    }
    let mut found = Vec::from_iter(output.base);
    let (mut seen, mut open) = (vec![false; stage.body.len()], vec![output.value]);
    while let Some(id) = open.pop() {
        if std::mem::replace(&mut seen[id.index()], true) {
            continue;
        }
        match &stage.body[id].node {
            Node::Load(load) => found.push(load.tensor),
            Node::Reduced(number) => open.push(stage.reductions[*number as usize].term),
            _ => {}
        }
        open.extend(sources(&stage.body, id));
    }
    found
}

/// What each tensor value is computed from.
#[derive(Default)]
pub struct Graph {
    /// Each value, and one that is computed from it.
    edges: Vec<(TensorId, TensorId)>,
    /// What each loop carries, by its result, and whether the loop is a branch.
    loops: FxHashMap<TensorId, (Carried, bool)>,
}

impl Graph {
    /// Only where gradients flow.
    pub fn of_slopes(ops: &[Op]) -> Graph {
        let mut graph = Graph::default();
        graph.add_slopes(ops, &[]);
        graph
    }

    /// Wherever a value is used.
    pub fn of_uses(ops: &[Op]) -> Graph {
        let mut graph = Graph::default();
        ops.iter().for_each(|op| op.walk(&mut |op| graph.add(op, false)));
        graph
    }

    /// Adds the flows in some operations, and from the first of each pair to the second.
    pub fn add_slopes<'a>(&mut self, ops: impl IntoIterator<Item = &'a Op>, links: &[(TensorId, TensorId)]) {
        self.edges.extend(links);
        ops.into_iter().for_each(|op| op.walk(&mut |op| self.add(op, true)));
    }

    fn add(&mut self, op: &Op, only_slopes: bool) {
        match op {
            Op::Stage(stage) => {
                for output in &stage.outputs {
                    let inputs = if only_slopes { slopes_of(stage, output) } else { stage.inputs().collect() };
                    self.edges.extend(inputs.into_iter().map(|input| (input, output.tensor)));
                }
            }
            Op::Sort(sort) => {
                let results = sort.results().filter(|&result| !only_slopes || Some(result) == sort.values);
                self.edges.extend(results.map(|result| (sort.input, result)));
            }
            Op::For(each) => {
                for &carried @ Carried { init, before, after, result } in &each.carried {
                    self.edges.extend([(init, before), (init, result), (after, result)]);
                    self.edges.extend((!only_slopes || !each.is_branch()).then_some((after, before)));
                    self.edges.extend(each.condition().filter(|_| !only_slopes).map(|test| (test.before, result)));
                    self.loops.insert(result, (carried, each.is_branch()));
                }
            }
            Op::Assert(_) | Op::Group(_) => {}
        }
    }

    /// Some values, and all that they are computed from.
    pub fn needed_by(&self, values: impl IntoIterator<Item = TensorId>) -> FxHashSet<TensorId> {
        reach(self.edges.iter().map(|&(from, to)| (to, from)), values)
    }

    /// The values on a path from one of `first` to one of `last`.
    pub fn between(&self, first: &[TensorId], last: &[TensorId]) -> FxHashSet<TensorId> {
        &reach(self.edges.iter().copied(), first.iter().copied()) & &self.needed_by(last.iter().copied())
    }

    /// Whether one of `of` depends on `present` under the name that it had inside a loop or a branch, where it was
    /// written. The gradient would then be due only for the last step. `around` has the loops that are still open.
    pub fn is_ambiguous(&self, around: &[&For], present: TensorId, of: &[TensorId]) -> bool {
        let starts = |each: &&For| each.carried.iter().find(|carried| carried.before == present).copied();
        let own = around.iter().find_map(starts);
        let (mut names, mut open) = (FxHashSet::default(), vec![own.map_or(present, |carried| carried.after)]);
        let mut passed = FxHashSet::from_iter(own.map(|carried| carried.result));
        while let Some(value) = open.pop() {
            if names.insert(value)
                && let Some(&(carried, is_branch)) = self.loops.get(&value)
            {
                open.extend([carried.after].into_iter().chain(is_branch.then_some(carried.init)));
                passed.insert(carried.before);
            }
        }
        names.remove(&present);
        passed.insert(present);
        let others = around.iter().filter(|each| starts(each).is_none()).flat_map(|each| &each.carried);
        let next_step: FxHashSet<_> = others.map(|carried| (carried.after, carried.before)).collect();
        let edges = self.edges.iter().filter(|edge| !passed.contains(&edge.1) && !next_step.contains(edge));
        let reached = reach(edges.copied(), names);
        of.iter().any(|value| reached.contains(value))
    }
}

fn reach(
    edges: impl Iterator<Item = (TensorId, TensorId)>,
    starts: impl IntoIterator<Item = TensorId>,
) -> FxHashSet<TensorId> {
    let mut next: FxHashMap<TensorId, Vec<TensorId>> = FxHashMap::default();
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    let (mut reached, mut open) = (FxHashSet::default(), Vec::from_iter(starts));
    while let Some(value) = open.pop() {
        reached.insert(value);
        open.extend(next.remove(&value).into_iter().flatten());
    }
    reached
}

/// A value under the name that it had before the open branches that have not written it yet.
pub fn on_entering(around: &[&For], value: TensorId) -> TensorId {
    let carried = around.iter().rev().filter(|each| each.is_branch()).flat_map(|each| &each.carried);
    carried.fold(value, |value, carried| if carried.before == value { carried.init } else { value })
}
