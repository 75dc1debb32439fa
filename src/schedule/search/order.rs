//! Chooses the order of a nest's loops.

use crate::schedule::cost::Profile;
use crate::schedule::job::{Access, by_distance, reductions_by_distance};
use crate::schedule::plan::{MAX_TAPS, RegisterTile, Span};

/// The reduction axes, outermost first. A vector axis is innermost, and ranges that depend on others keep their order.
pub fn reductions(profile: &Profile, vector: Option<usize>) -> Vec<usize> {
    let job = profile.job;
    let keeps_order = job.spans.contains(&None) || job.stage.folds_in_order();
    let mut order = match keeps_order {
        true => job.reduced_axes().iter().collect(),
        false => reductions_by_distance(job, &profile.accesses),
    };
    let movable = |axis: usize| job.spans[axis].is_some() && !job.long_axes().contains(axis);
    // In a plain filter the rows of a tile can share the loads of the innermost window, unless it slides along the
    // vector.
    let across = |axis: usize| {
        let along = |access: &Access| {
            vector.is_some_and(|vector| access.distance(axis) > 0.0 && access.strides[axis] == access.strides[vector])
        };
        profile.is_filter()
            && job.spans[axis].as_ref().and_then(Span::longest).is_some_and(|taps| taps <= MAX_TAPS)
            && !profile.accesses.iter().any(along)
    };
    order.sort_by_key(|&axis| (Some(axis) == vector, !movable(axis), !keeps_order && across(axis)));
    order
}

/// The parallel axes, outermost first.
pub fn parallel(profile: &Profile, tile: &RegisterTile) -> Vec<usize> {
    let job = profile.job;
    let mut order = by_distance(job.stage.parallel_axes(), &profile.accesses);
    if !job.stage.reductions.is_empty() {
        // Inside the loops that its operands do not share, a tile finds them in cache.
        order.sort_by_key(|&axis| (Some(axis) == tile.vector, tile.unroll[axis] > 1));
    } else if let Some(vector) = tile.vector {
        let reads = profile.accesses.iter().filter(|access| access.is_read());
        let read_across = reads.clone().count() > 0 && reads.clone().all(|access| !access.is_consecutive(vector));
        order.sort_by_key(|&axis| match read_across {
            true => (tile.unroll[axis] > 1 && axis != vector, axis == vector),
            false => (axis == vector, tile.unroll[axis] > 1),
        });
    } else {
        order.sort_by_key(|&axis| tile.unroll[axis] > 1);
    }
    let ordered = job.ordered_axes();
    order
        .iter_mut()
        .filter(|axis| ordered.contains(**axis))
        .zip(ordered.iter())
        .for_each(|(place, axis)| *place = axis);
    order
}
