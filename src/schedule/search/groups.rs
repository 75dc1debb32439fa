//! Chooses which stages of a group share tile loops. It prices them all together, and in parts; the cheaper wins.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::tiled::{self, TiledUnit};
use crate::schedule::fitted;
use crate::tc::{Stage, TensorId};

/// The units that some stages run as, in order.
pub fn partition(cx: &Context, stages: &[&Stage]) -> Vec<TiledUnit> {
    if stages.len() == 1 || !cx.is_threaded() {
        return stages.iter().flat_map(|stage| tiled::alone(cx, stage)).collect();
    }
    let locals = locals(cx, stages);
    let together = tiled::together(cx, stages, &locals);
    // The model cannot tell memory from the last cache, which is all that a second pass over long rows gains.
    if let [rows, columns] = stages
        && cx.chunks.before(rows, columns).is_some()
        && columns.parallel_rank() > 1
        && cx.advice.together != Some(false)
    {
        return together.into_iter().collect();
    }
    let (ends, outgrows) = places_to_part(cx, stages, &locals);
    let parts = [0].into_iter().chain(ends).chain([stages.len()]).tuple_windows();
    let apart = parts.flat_map(|(start, end)| partition(cx, &stages[start..end])).collect_vec();
    let penalty = if outgrows { fitted::APART_AND_OUTGROWING } else { fitted::APART };
    let price_apart = apart.iter().map(score).sum::<f64>() * penalty + spilling(cx, &locals);
    match together {
        Some(unit) if cx.advice.together.unwrap_or_else(|| score(&unit) <= price_apart) => vec![unit],
        _ => apart,
    }
}

/// The positions at which some stages may be parted, and whether each stores a temporary that outgrows those around it.
fn places_to_part(cx: &Context, stages: &[&Stage], locals: &FxHashSet<TensorId>) -> (Vec<usize>, bool) {
    // A contraction wants tiles of its own shape. What lies between two of them may still share loops.
    let contracts = |at: usize| {
        let extents = cx.guess.extents(stages[at]);
        let mut reuse =
            stages[at].term_reads().map(|read| read.reused_along.iter().map(|axis| extents[axis]).product());
        reuse.any(|points: f64| points >= fitted::MUCH_REUSE)
    };
    let mut ends = (1..stages.len()).filter(|&at| contracts(at - 1) || contracts(at)).collect_vec();
    if ends.is_empty() {
        ends.extend(1..stages.len());
    }
    // Sooner than store a temporary that outgrows the tensors around it, cut only where none is alive.
    let large = outgrowing(cx, stages, locals);
    let stores_large = |&end: &usize| large.iter().any(|life| life.contains(&(end - 1)));
    let outgrows = ends.iter().all(stores_large);
    ends.retain(|end| outgrows || !stores_large(end));
    // Nor cut where far more is alive than at most other places. Each part is priced in parts again.
    let alive = |end: &usize| {
        let is_alive = |&&tensor: &&TensorId| life(stages, tensor).is_some_and(|life| life.contains(&(end - 1)));
        locals.iter().filter(is_alive).map(|&tensor| cx.elements(tensor)).sum::<f64>()
    };
    let usual = ends.iter().map(alive).sorted_by(f64::total_cmp).nth((ends.len() - 1) / 2).unwrap_or_default();
    ends.retain(|end| alive(end) <= fitted::OUTGROWING * usual.max(fitted::SMALL_TEMPORARY));
    (ends, outgrows)
}

/// What a unit costs as a loop of its own.
fn score(unit: &TiledUnit) -> f64 {
    unit.tiling.score + fitted::HAND_OFF_CYCLES.min(fitted::SMALL_LOOP_SHARE * unit.tiling.score)
}

/// The outputs of some stages that nothing else reads.
pub fn locals(cx: &Context, stages: &[&Stage]) -> FxHashSet<TensorId> {
    let mut reads: FxHashMap<TensorId, usize> = FxHashMap::default();
    stages.iter().flat_map(|stage| stage.inputs()).for_each(|tensor| *reads.entry(tensor).or_default() += 1);
    let outputs = stages.iter().flat_map(|stage| &stage.outputs).map(|output| output.tensor);
    outputs.filter(|tensor| reads.contains_key(tensor) && reads.get(tensor) == cx.readers.get(tensor)).collect()
}

/// The life of each temporary that is far larger than the tensors around some stages, or may be.
fn outgrowing(cx: &Context, stages: &[&Stage], locals: &FxHashSet<TensorId>) -> Vec<Range<usize>> {
    let touched =
        stages.iter().flat_map(|stage| stage.inputs().chain(stage.outputs.iter().map(|output| output.tensor)));
    let around = touched.filter(|tensor| !locals.contains(tensor)).collect_vec();
    let largest = around.iter().map(|&tensor| cx.elements(tensor)).fold(0.0, f64::max);
    let unknown = |tensor: TensorId| {
        cx.func.tensors[tensor].shape.iter().filter(|extent| extent.as_constant().is_none()).counts()
    };
    let holds = |outer: TensorId, inner: TensorId| {
        unknown(inner).iter().all(|(extent, times)| unknown(outer).get(extent) >= Some(times))
    };
    let outgrows = |&tensor: &TensorId| {
        let may = || unknown(tensor).values().sum::<usize>() > 1 && !around.iter().any(|&outer| holds(outer, tensor));
        cx.elements(tensor) > fitted::OUTGROWING * largest || may()
    };
    locals.iter().copied().filter(outgrows).filter_map(|tensor| life(stages, tensor)).collect()
}

/// From the position of the stage that writes a tensor to that of the last that reads it.
fn life(stages: &[&Stage], tensor: TensorId) -> Option<Range<usize>> {
    let written = stages.iter().position(|stage| stage.outputs.iter().any(|output| output.tensor == tensor))?;
    Some(written..stages.iter().rposition(|stage| stage.inputs().any(|input| input == tensor))?)
}

/// The cycles to fetch, before they are written, the temporaries that are far beyond the second-level cache.
fn spilling(cx: &Context, locals: &FxHashSet<TensorId>) -> f64 {
    let machine = &cx.target.machine;
    let bytes = locals.iter().map(|&tensor| cx.elements(tensor) * cx.func.tensors[tensor].element.bytes() as f64);
    bytes.filter(|bytes| *bytes > fitted::SPILLING * machine.l2_bytes).sum::<f64>() / machine.far_bandwidth
}
