//! Takes a long row's maximum, and the sums that are weighted by `exp(x - maximum)`, in one pass over its blocks.
//!
//! ```text
//! before:  Top(i) max=! S(i, j)                      after:  for each block of j {
//!          Z(i) +=! exp(S(i, j) - Top(i))                        S and Top for this block too
//!          O(i, d) +=! exp(..) / Z(i) * V(j, d)                  Z and O, once rescaled to the new Top }
//! ```
//! So the scores of a long attention stay in cache. Legal when the maximum and the sums cannot fail, and whatever else
//! reads them comes after the last. This file finds such stages, and `steps.rs` writes the loop.
//! The algebra is that of Milakov and Gimelshein, "Online normalizer calculation for softmax" (2018).

mod steps;

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::feeders::{Feeder, feeders};
use super::graph::{Graph, MAX_NODES};
use crate::base::{AxisSet, Builtin, Size, Symbol};
use crate::ir::OpId;
use crate::tc::sharing::whole_output;
use crate::tc::splice::{identity, splice_one};
use crate::tc::{Axis, Binary, Body, Combiner, ExprId, Load, MAX_RANK, Node, Stage, Subscript, TensorId};

/// The scores of a register tile's rows stay in the second-level cache if those are shorter than this.
const LEAST_LENGTH: i64 = 3072;
/// With fewer rows than this a block is too little work to share among threads.
const LEAST_ROWS: f64 = 64.0;

/// A maximum along rows, and all that reads its exponentials.
pub struct Online {
    /// The operations of those stages, in order.
    pub ops: Vec<OpId>,
    /// The stages that only they need, a block at a time.
    pub feeders: Vec<Feeder>,
    scores: Scores,
    sums: Vec<WeightedSum>,
}

/// What the maximum is taken of.
struct Scores {
    /// The maximum.
    top: TensorId,
    /// A stage with no outputs. It has an axis for each dimension of `top`, and then the reduced one along a row.
    stage: Stage,
    /// Its node for a score.
    node: ExprId,
    /// The length of a row.
    length: i64,
}

/// A sum along the rows, each of whose terms has a *weight*, `exp(score - top)`, as a factor.
struct WeightedSum {
    stage: Stage,
    /// Its axis for each dimension of the maximum.
    rows: Vec<usize>,
    weight: ExprId,
    /// The factors of a term that are known only after the loop, from the outermost.
    late: Vec<LateFactor>,
}

/// A node that multiplies or divides a term by something that the loop computes.
struct LateFactor {
    node: ExprId,
    operator: Binary,
    /// Which of its operands that is.
    side: usize,
}

impl Online {
    /// The stages around a maximum, if it is legal and worth it to take them online.
    pub fn new(graph: Graph, op: OpId) -> Option<Online> {
        let scores = Scores::new(graph, graph.stage(op)?)?;
        // Each operation, with its axis along a row.
        let mut inside = vec![(op, graph.stage(op)?.parallel_rank())];
        let mut found: Vec<(OpId, Vec<usize>, ExprId)> = Vec::new();
        for user in graph.users(scores.top)? {
            let Some((stage, (weight, rows, column))) =
                graph.stage(user).and_then(|one| Some((one, scores.weight_in(one)?)))
            else {
                continue;
            };
            inside.push((user, column));
            if !stage.reductions.is_empty() {
                found.push((user, rows, weight));
                continue;
            }
            let output = stage.outputs.iter().exactly_one().ok().filter(|output| output.value == weight)?;
            let dimensions = whole_output(graph.func(), stage, output)?;
            for reader in graph.users(output.tensor)? {
                let sum = graph.stage(reader)?;
                let (read, load) = sum.loads().filter(|(_, load)| load.tensor == output.tensor).exactly_one().ok()?;
                let axes = bare_axes(load)?;
                let own = |axis: usize| Some(axes[dimensions.iter().position(|other| *other == axis)?]);
                (dimensions.len() == rows.len() + 1 && own(column)? == sum.parallel_rank()).then_some(())?;
                inside.push((reader, sum.parallel_rank()));
                found.push((reader, rows.iter().map(|&axis| own(axis)).collect::<Option<_>>()?, read));
            }
        }
        let mut ops = inside.iter().map(|(op, _)| *op).collect_vec();
        (ops.iter().all_unique() && ops.iter().all(|&other| graph.are_in_one_block(op, other))).then_some(())?;
        ops.sort_by_key(|&one| inside.iter().filter(|(other, _)| graph.module.is_before(*other, one)).count());
        found.sort_by_key(|(op, ..)| ops.iter().position(|other| other == op));
        let last = *ops.last()?;

        let outputs = ops.iter().filter_map(|&op| graph.stage(op)).flat_map(|stage| &stage.outputs);
        let defined = outputs.map(|output| output.tensor).collect_vec();
        let is_later = |user: OpId| graph.are_in_one_block(last, user) && graph.module.is_before(last, user);
        for &tensor in &defined {
            graph.users(tensor)?.into_iter().all(|user| ops.contains(&user) || is_later(user)).then_some(())?;
        }
        (!ops.iter().any(|&op| op != last && graph.is_updated_between(op, last))).then_some(())?;
        let sum = |(op, rows, weight)| WeightedSum::new(graph.stage(op)?, rows, weight, &scores, &defined);
        let sums: Vec<WeightedSum> = found.into_iter().map(sum).collect::<Option<_>>()?;
        // Without a product there is nothing to keep in cache but the row itself.
        sums.iter().any(|sum| sum.stage.is_contraction()).then_some(())?;
        Some(Online { feeders: feeders(graph, last, last, inside), ops, scores, sums })
    }
}

/// The axis of each subscript of a load, if they are different axes and nothing more.
fn bare_axes(load: &Load) -> Option<Vec<usize>> {
    load.bare_axes().filter(|axes| load.unproved == 0 && axes.iter().all_unique())
}

/// Whether an axis runs from 0 to an extent.
fn covers(axis: &Axis, extent: &Size) -> bool {
    axis.lo == Subscript::Exact(0.into()) && axis.hi.exact() == Some(extent)
}

/// Whether a stage has one reduction of some kind along one axis, and cannot fail.
fn is_plain_fold(stage: &Stage, combiner: Combiner) -> bool {
    matches!(stage.reductions[..], [only] if only.combiner == combiner && stage.body[only.term].ty.is_float())
        && stage.axes.len() == stage.parallel_rank() + 1
        && stage.axes.len() < MAX_RANK
        && stage.body.len() <= MAX_NODES / 2
        && !stage.is_scatter()
        && !stage.body.fallible().contains(&true)
}

impl Scores {
    fn new(graph: Graph, stage: &Stage) -> Option<Scores> {
        let range = stage.axes.last().filter(|_| is_plain_fold(stage, Combiner::Max))?;
        let length = range.hi.exact()?.as_constant().filter(|length| *length >= LEAST_LENGTH)?;
        let output = stage.outputs.iter().exactly_one().ok()?;
        let shape = &graph.func().tensors[output.tensor].shape;
        let rows = graph.state.guess.elements(shape);
        let is_maximum = stage.body[output.value].node == Node::Reduced(0);
        (covers(range, &length.into()) && rows >= LEAST_ROWS && is_maximum).then_some(())?;
        let dimensions = whole_output(graph.func(), stage, output)?;
        let axes = dimensions.iter().zip(shape).map(|(&axis, extent)| Axis::up_to(&stage.axes[axis].name, extent));
        let mut own = Stage { axes: axes.chain([range.clone()]).collect(), place: stage.place, ..Stage::default() };
        let axes = renumbering(stage, &dimensions, stage.parallel_rank());
        let node = splice_one(&mut own.body, &stage.body, stage.reductions[0].term, &axes);
        Some(Scores { top: output.tensor, stage: own, node, length })
    }

    /// If a stage computes the weights of whole rows: that node, its axis for each dimension of the maximum, and its
    /// axis along a row.
    fn weight_in(&self, stage: &Stage) -> Option<(ExprId, Vec<usize>, usize)> {
        let used = stage.body.axes_used(stage.parallel_axes());
        stage.body.iter().find_map(|(id, expr)| {
            let Node::Call(Builtin::Exp, arguments) = &expr.node else { return None };
            let Node::Binary(Binary::Sub, score, top) = stage.body[arguments[0]].node else { return None };
            let rows = bare_axes(stage.body[top].node.as_load().filter(|load| load.tensor == self.top)?)?;
            let column = (used[score.index()] - rows.iter().copied().collect::<AxisSet>()).only()?;
            let is_along_row = stage.reductions.is_empty() || column == stage.parallel_rank();
            let is_early = !stage.body.after_reductions()[score.index()];
            (is_along_row && is_early && covers(&stage.axes[column], &self.length.into())).then_some(())?;
            let mut body = Body::default();
            let ours = splice_one(&mut body, &self.stage.body, self.node, &identity(self.stage.axes.len()));
            let theirs = splice_one(&mut body, &stage.body, score, &renumbering(stage, &rows, column));
            (ours == theirs).then_some((id, rows, column))
        })
    }
}

/// What each axis of a stage is among those of the scores, given its own for the rows and along them.
fn renumbering(stage: &Stage, rows: &[usize], column: usize) -> Vec<Size> {
    let number = |axis: usize| rows.iter().chain([&column]).position(|other| *other == axis);
    (0..stage.axes.len()).map(|axis| number(axis).map_or(0.into(), Size::axis)).collect()
}

impl WeightedSum {
    /// `defined` holds the tensors that are known only after the loop.
    fn new(stage: &Stage, rows: Vec<usize>, weight: ExprId, scores: &Scores, defined: &[TensorId]) -> Option<Self> {
        let column = stage.parallel_rank();
        let has_own_extent = |axis: &Axis| {
            axis.hi.exact().is_some_and(|hi| covers(axis, hi) && !hi.any_symbol(|one| !matches!(one, Symbol::Size(_))))
        };
        let has_all_rows = rows.iter().zip(&scores.stage.axes).all(|(&own, row)| stage.axes[own].hi == row.hi);
        let suits = is_plain_fold(stage, Combiner::Add)
            && stage.axes.iter().all(has_own_extent)
            && covers(&stage.axes[column], &scores.length.into())
            && has_all_rows;
        suits.then_some(())?;

        let body = &stage.body;
        let used = body.axes_used(AxisSet::EMPTY);
        let is_late = |root: ExprId| {
            let inside = body.reachable([root]);
            stage.loads().any(|(id, load)| inside[id.index()] && defined.contains(&load.tensor))
        };
        let mut late = Vec::new();
        let mut early = Vec::new();
        let mut node = stage.reductions[0].term;
        while node != weight {
            let Node::Binary(operator @ (Binary::Mul | Binary::Div), a, b) = body[node].node else { return None };
            let is_first = body.reachable([a])[weight.index()];
            let (inner, other) = if is_first { (a, b) } else { (b, a) };
            (is_first || operator == Binary::Mul).then_some(())?;
            if is_late(other) {
                (!used[other.index()].contains(column)).then_some(())?;
                late.push(LateFactor { node, operator, side: usize::from(is_first) });
            } else {
                early.push(operator);
            }
            node = inner;
        }
        // Until the maximum is found a weight may be far greater than as written, so it takes only one finite factor.
        matches!(early[..], [] | [Binary::Mul]).then_some(())?;
        Some(WeightedSum { stage: stage.clone(), rows, weight, late })
    }
}
