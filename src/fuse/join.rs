//! Makes one stage of two that run over the same points.
//!
//! ```text
//! S(i) +=! X(i, k)            become one pass over X that stores only V
//! Q(i) +=! X(i, k) * X(i, k)
//! V(i) = Q(i) - S(i) * S(i)
//! ```
//! It is legal when the ranges agree in some order of the axes, and the second reads the first's outputs only at the
//! point that writes them, and only after its own reductions if the first has any.

use cranelift_entity::EntityRef;
use itertools::{Itertools, iproduct};

use super::graph::{Graph, MAX_NODES};
use super::reuse::{axes_of, in_reductions};
use crate::base::{AxisSet, Size};
use crate::ir::OpId;
use crate::tc::sharing::whole_output;
use crate::tc::splice::{as_read, splice, subscripts_with_axes, with_axes};
use crate::tc::{Axis, Func, Load, Node, Output, Reduction, Stage, Subscript, TensorId};

/// The most reductions, and the most outputs, that a joined stage may have.
const MAX_REDUCTIONS: usize = 4;
const MAX_OUTPUTS: usize = 4;
/// How many pairs of reads of one tensor are looked at to match the axes of two stages.
const MAX_COMMON_READS: usize = 4;
/// A temporary is much larger than a stage's output if it has more than this many times the elements.
const MUCH_LARGER: f64 = 2.0;
/// How far back a stage looks for a sibling.
const SIBLING_DISTANCE: usize = 16;

/// Two stages that can be one.
struct Pair<'a> {
    first: &'a Stage,
    second: &'a Stage,
    /// The first's axis for each of the second's.
    axes: Vec<Size>,
    /// The first's outputs that others use.
    kept: Vec<&'a Output>,
}

/// Whether a map can run at each point of a stage that it reads, before that stores anything.
pub fn can_continue(graph: Graph, map: OpId, producer: OpId) -> bool {
    let stages = graph.stage(producer).zip(graph.stage(map)).filter(|_| graph.are_in_one_block(producer, map));
    stages.is_some_and(|(first, second)| !costs_sharing(graph, first, second)) && pair(graph, producer, map).is_some()
}

/// Only a stage that writes its outputs whole shares loops. One that reads a much larger temporary should stay so.
fn costs_sharing(graph: Graph, first: &Stage, second: &Stage) -> bool {
    let (func, guess) = (graph.func(), &graph.state.guess);
    let elements = |tensor: TensorId| guess.elements(&func.tensors[tensor].shape);
    let is_large = |tensor| {
        graph.definition(tensor).is_some() && elements(tensor) > MUCH_LARGER * elements(first.outputs[0].tensor)
    };
    second.outputs.iter().any(|output| whole_output(func, second, output).is_none()) && first.inputs().any(is_large)
}

/// The nearest stage that it pays to run in one pass with this one.
pub fn sibling(graph: Graph, op: OpId) -> Option<OpId> {
    let stage = graph.stage(op)?;
    graph.preceding(op).take(SIBLING_DISTANCE).find(|&other| {
        let is_alike = graph.stage(other).is_some_and(|other| other.axes.len() == stage.axes.len());
        let shares = || graph.module.operands(op).iter().any(|value| graph.module.operands(other).contains(value));
        is_alike && stage.body.len() <= MAX_NODES && shares() && pair(graph, other, op).is_some_and(|pair| pair.pays())
    })
}

impl Pair<'_> {
    /// Whether an access by the second is to the element that the first writes at the same point.
    fn is_same_element(&self, subscripts: &[Subscript], output: &Output) -> bool {
        subscripts_with_axes(subscripts, &self.axes) == output.subscripts
    }

    /// Whether each of the second's reads of the first's outputs can take the value that would have been stored.
    fn can_forward(&self) -> bool {
        let (inside, late) = (in_reductions(self.second), self.first.body.after_reductions());
        forwarded_reads(self.first, self.second).all(|(id, load, output)| {
            let is_ready = !(inside[id] && late[output.value.index()]);
            is_ready && output.unproved == 0 && load.padding.is_none() && self.is_same_element(&load.subscripts, output)
        })
    }

    /// Whether each tensor that the second updates can still be updated in place.
    fn can_update(&self) -> bool {
        let first = self.first;
        self.second.outputs.iter().all(|output| {
            let Some(base) = output.base else { return true };
            if let Some(earlier) = output_of(first, base) {
                let is_kept = self.kept.iter().any(|kept| kept.tensor == base);
                return !is_kept && self.is_same_element(&output.subscripts, earlier);
            }
            // An update in place would need a copy of the whole tensor if one point read what another writes.
            let written = subscripts_with_axes(&output.subscripts, &self.axes);
            let mut reads = first.loads().filter(|(_, load)| load.tensor == base).map(|(_, load)| &load.subscripts);
            first.outputs.iter().all(|earlier| earlier.base != Some(base))
                && reads.all(|read| *read == written || are_in_different_slices(read, &written))
        })
    }

    /// Whether one stage can have all the outputs. If there are several, it must write each whole.
    fn can_store(&self, func: &Func) -> bool {
        match self.kept.len() + self.second.outputs.len() {
            1 => true,
            2..=MAX_OUTPUTS => {
                self.kept.iter().all(|output| whole_output(func, self.first, output).is_some())
                    && self.second.outputs.iter().all(|output| whole_output(func, self.second, output).is_some())
            }
            _ => false,
        }
    }

    /// Siblings must both stream through one input. Two contractions would share a register tile, so they need an
    /// epilogue that uses both as well.
    fn pays(&self) -> bool {
        let (first, second) = (self.first, self.second);
        let pattern = |subscripts: &[Subscript]| subscripts.iter().map(|s| s.exact().map(Size::axes)).collect_vec();
        let mut shared = common_reads(first, second)
            .filter(|(a, b)| pattern(&a.subscripts) == pattern(&subscripts_with_axes(&b.subscripts, &self.axes)))
            .map(|(a, _)| axes_of(&a.subscripts));
        if first.is_contraction() || second.is_contraction() {
            let is_finished_together = forwarded_reads(first, second).next().is_some();
            let is_small = first.reductions.len() + second.reductions.len() <= 2;
            is_finished_together && is_small && shared.any(|axes| !axes.is_subset(first.parallel_axes()))
        } else {
            shared.any(|axes| axes.len() == first.axes.len())
        }
    }
}

/// The pairs of reads of one tensor.
fn common_reads<'a>(first: &'a Stage, second: &'a Stage) -> impl Iterator<Item = (&'a Load, &'a Load)> {
    let reads = |stage: &'a Stage| stage.loads().map(|(_, load)| load).collect_vec();
    iproduct!(reads(first), reads(second)).filter(|(a, b)| a.tensor == b.tensor)
}

/// The second's reads of the first's outputs.
fn forwarded_reads<'a>(first: &'a Stage, second: &'a Stage) -> impl Iterator<Item = (usize, &'a Load, &'a Output)> {
    second.loads().filter_map(|(id, load)| Some((id.index(), load, output_of(first, load.tensor)?)))
}

fn output_of(stage: &Stage, tensor: TensorId) -> Option<&Output> {
    stage.outputs.iter().find(|output| output.tensor == tensor)
}

/// The two stages as a pair, if it is legal to join them.
fn pair<'a>(graph: Graph<'a>, first_op: OpId, second_op: OpId) -> Option<Pair<'a>> {
    let (first, second) = (graph.stage(first_op)?, graph.stage(second_op)?);
    let fits = first.body.len() + second.body.len() <= MAX_NODES
        && first.reductions.len() + second.reductions.len() <= MAX_REDUCTIONS
        && first.parallel_rank() == second.parallel_rank()
        && (second.reductions.is_empty() || first.axes.len() == second.axes.len());
    // A product that must keep its order could lose it, and would hold back the other reduction.
    let mixes_orders = !second.reductions.is_empty() && (first.folds_in_order() || second.folds_in_order());
    if !fits || mixes_orders || first.is_scatter() || second.is_scatter() {
        return None;
    }
    let axes = match_axes(first, second)?;
    let is_kept = |output: &&Output| output.unproved != 0 || graph.users(output.tensor) != Some(vec![second_op]);
    let pair = Pair { first, second, axes, kept: first.outputs.iter().filter(is_kept).collect() };
    let is_legal = pair.can_forward()
        && pair.can_update()
        && pair.can_store(graph.func())
        && graph.in_the_way(first_op, second_op).is_some();
    is_legal.then_some(pair)
}

/// Whether two accesses differ in a subscript that is the same at all points.
fn are_in_different_slices(a: &[Subscript], b: &[Subscript]) -> bool {
    let mut pairs = a.iter().zip(b).filter_map(|(a, b)| a.exact().zip(b.exact()));
    pairs.any(|(a, b)| !a.has_axes() && (a - b).as_constant().is_some_and(|gap| gap != 0))
}

/// Pairs each axis of the second with one of the first that has the same range: as subscripts suggest, then in order.
fn match_axes(first: &Stage, second: &Stage) -> Option<Vec<Size>> {
    let mut matched: Vec<Option<usize>> = vec![None; second.axes.len()];
    let forwarded = forwarded_reads(first, second).map(|(_, load, output)| (&output.subscripts, &load.subscripts));
    let common = common_reads(first, second).map(|(a, b)| (&a.subscripts, &b.subscripts)).take(MAX_COMMON_READS);
    let parallel = first.parallel_axes();
    for (ours, theirs) in forwarded.chain(common).flat_map(|(a, b)| a.iter().zip(b)) {
        for kind in [parallel, AxisSet::ALL - parallel] {
            let only_axis = |subscript: &Subscript| (subscript.exact()?.axes() & kind).only();
            if let (Some(ours), Some(theirs)) = (only_axis(ours), only_axis(theirs))
                && !matched.contains(&Some(ours))
            {
                matched[theirs].get_or_insert(ours);
            }
        }
    }
    let mut axes: Vec<Size> = Vec::new();
    for (at, theirs) in second.axes.iter().enumerate() {
        let suits = |ours: &usize| same_range(&first.axes[*ours], theirs, &axes);
        let ours = match matched[at] {
            Some(ours) => Some(ours).filter(suits)?,
            None => (0..first.axes.len()).filter(|ours| !matched.contains(&Some(*ours))).find(suits)?,
        };
        matched[at] = Some(ours);
        axes.push(Size::axis(ours));
    }
    Some(axes)
}

/// Whether two axes run over the same values, given the first's axis for each earlier one of the second's.
fn same_range(ours: &Axis, theirs: &Axis, axes: &[Size]) -> bool {
    let (Some(a), Some(b)) = (ours.lo.exact().zip(ours.hi.exact()), theirs.lo.exact().zip(theirs.hi.exact())) else {
        return false;
    };
    let (lo, hi) = (with_axes(b.0, axes), with_axes(b.1, axes));
    let is_within = |a: &Size, b: &Size| (b.at_least(&lo) - a).is_nonnegative(&[]);
    ours.reduced == theirs.reduced && *a.0 == lo && (*a.1 == hi || (is_within(a.1, &hi) && is_within(&hi, a.1)))
}

/// The stage that does the work of both.
pub fn join(graph: Graph, first: OpId, second: OpId) -> Option<Stage> {
    let Pair { first, second, axes, kept } = pair(graph, first, second)?;
    let mut stage = Stage { outputs: kept.into_iter().cloned().collect(), ..first.clone() };
    let copies = splice(&mut stage.body, &second.body, second.roots(), &axes, |body, node, place| match node {
        Node::Load(load) => Some(as_read(body, output_of(first, load.tensor)?.value, place)),
        Node::Reduced(number) => {
            let ty = second.reduced_type(*number as usize);
            Some(body.add(Node::Reduced(first.reductions.len() as u32 + number), ty, place))
        }
        _ => None,
    });
    stage.reductions.extend(second.reductions.iter().map(|old| Reduction { term: copies.of(old.term), ..*old }));
    stage.outputs.extend(second.outputs.iter().map(|old| Output {
        base: old.base.and_then(|base| output_of(first, base).map_or(Some(base), |earlier| earlier.base)),
        subscripts: subscripts_with_axes(&old.subscripts, &axes),
        value: copies.of(old.value),
        ..*old
    }));
    stage.drop_unused_reductions();
    Some(stage)
}
