//! Shares a scatter among threads by its destination.
//!
//! ```text
//! before:  Y(At(n), d) += X(n, d)       after:  in parallel over parts, for every n whose At(n) is in this part { .. }
//! ```
//! Each element belongs to one part and takes its terms in the order that they come, so the number of parts changes no
//! bit, and may follow the workers. Every part reads all the indices, which pays only if each stands for a row.

use cranelift_entity::EntityRef;

use super::Context;
use super::unit::{Member, Unit};
use crate::schedule::cost::tiles::Tiling;
use crate::schedule::fitted;

/// How a scatter's destination is parted.
#[derive(Clone, Copy)]
pub struct Partition {
    /// The dimension whose subscript decides the part.
    pub dimension: usize,
    /// How many loops, from the outermost, that subscript needs.
    pub depth: usize,
    /// So many neighbouring values of it go to one part, so that two parts seldom write to one page.
    pub run: i64,
    /// With fewer parts than this, one is quicker.
    pub fewest_parts: i64,
}

/// The best partition of a unit that is one scatter, if any pays.
pub fn choose(cx: &Context, unit: &Unit, tiling: &Tiling) -> Option<Partition> {
    let [member] = &unit.members[..] else { return None };
    let stage = &member.job.stage;
    let [output] = &stage.outputs[..] else { return None };
    let is_box = !member.job.spans[..stage.parallel_rank()].contains(&None);
    (stage.is_scatter() && is_box && tiling.shared.is_empty()).then_some(())?;
    let partitions = (0..output.subscripts.len()).filter_map(|dimension| along(cx, member, dimension));
    let best = partitions.min_by_key(|partition| partition.fewest_parts)?;
    (best.fewest_parts as f64 <= cx.most_workers()).then_some(best)
}

fn along(cx: &Context, member: &Member, dimension: usize) -> Option<Partition> {
    let Member { job, inner, order, .. } = member;
    let body = &job.stage.body;
    let output = &job.stage.outputs[0];
    let subscript = &output.subscripts[dimension];
    let axes = match subscript.data() {
        Some(id) if body.fallible()[id.index()] || body.after_reductions()[id.index()] => return None,
        Some(id) => body.axes_used(job.stage.parallel_axes())[id.index()],
        None => subscript.axes(),
    };
    let collides = !axes.is_subset(job.disjoint_axes(output));
    let depth = order.iter().rposition(|&axis| axes.contains(axis))? + 1;
    let is_long = job.extents[order[depth - 1]] >= fitted::SHORTEST_PARTED_LOOP;
    (collides && is_long && axes.iter().all(|axis| inner.tile.width(axis) == 1)).then_some(())?;

    // A part tests every index, and does its share of the rows.
    let tensor = &cx.func.tensors[output.tensor];
    let indices = job.volume(order[..depth].iter().copied().collect());
    let bytes = job.volume(job.stage.parallel_axes()) * tensor.element.bytes() as f64;
    let work = (inner.cycles + bytes / cx.target.machine.far_bandwidth) / indices;
    let spare = Some(fitted::PARTED_MARGIN * work - fitted::OWNER_TEST_CYCLES).filter(|spare| *spare >= 1.0)?;
    let fewest_parts = (fitted::PARTED_SLOWDOWN * work / spare).ceil() as i64;

    let row = cx.guess.elements(&tensor.shape[dimension + 1..]);
    let rows = fitted::OWNED_BYTES / (row.max(1.0) * tensor.element.bytes() as f64);
    Some(Partition { dimension, depth, run: (rows.ceil() as u64).next_power_of_two() as i64, fewest_parts })
}
