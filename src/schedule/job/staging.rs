//! Transposes through a small buffer, so that each tensor is walked along its own rows.
//!
//! ```text
//! before:  Y(j, i) = X(i, j)       after, in each tile:  T(j, i) = X(i, j)    Y(j, i) = T(j, i)
//! ```
//! That pays where the rows of both tensors are a round number of bytes apart, and so meet in a few sets of each cache.
//! It also pays where a map is too long to be unrolled into a tile that transposes in registers.

use itertools::Itertools;

use super::{Access, Job, Tensors};
use crate::base::{Machine, Size};
use crate::schedule::fitted;
use crate::schedule::stages::{add_load, bare, plain_output, with_outputs};
use crate::tc::{Guess, MAX_RANK, Tensor};

/// The reads of a map whose rows lie across those of its results.
pub struct Transposition {
    reads: Vec<Access>,
    /// The axis along which the results are consecutive, and that along which the reads are.
    pub axes: [usize; 2],
    /// The length of a staged tile along each.
    pub lengths: [f64; 2],
    /// Whether their rows meet in a few sets of each cache.
    pub aliases: bool,
    /// Whether a read is too large for the second-level cache.
    pub is_large: bool,
}

impl Transposition {
    /// That of a job, if it is a map that has one.
    pub fn find(job: &Job, tensors: &Tensors, guess: &Guess, machine: &Machine) -> Option<Transposition> {
        let stage = &job.stage;
        let is_plain = stage.reductions.is_empty() && !stage.is_scatter() && job.pieces.is_empty();
        (is_plain && stage.axes.len() <= MAX_RANK && job.long_axes().len() > 1).then_some(())?;
        let accesses = Access::all(job, &tensors.views, guess, &job.axes_used());
        let output = accesses.last()?;
        let consecutive = |access: &Access| {
            // The parts of complex numbers alternate.
            let step = if tensors.views[&access.tensor].part.is_some() { 2.0 } else { 1.0 };
            job.long_axes().iter().find(|&axis| access.strides[axis] == Some(step))
        };
        let has_rows_along = |access: &Access, axis: usize| {
            access.is_strided(axis) && !access.irregular && job.extents[axis] >= fitted::FEWEST_STAGED_ROWS
        };
        let along = consecutive(output)?;
        let is_transposed = |access: &&Access| {
            let crosses = |down: usize| down != along && has_rows_along(output, down);
            access.is_read() && has_rows_along(access, along) && consecutive(access).is_some_and(crosses)
        };
        let reads = accesses.iter().filter(is_transposed).cloned().collect_vec();
        let down = consecutive(reads.first()?)?;

        let outgrows_cache =
            |access: &Access| job.volume(access.axes) * access.bytes > fitted::L2_SHARE * machine.l2_bytes;
        let has_round_rows = |access: &Access, axis: usize| {
            let is_known = tensors.views[&access.tensor].strides.iter().all(|stride| stride.as_constant().is_some());
            let is_round = access.distance(axis) % fitted::ALIASING_BYTES as f64 == 0.0;
            outgrows_cache(access) && is_known && is_round && job.extents[axis] >= fitted::STAGED_ROWS
        };
        let aliases = has_round_rows(output, down) && reads.iter().any(|read| has_round_rows(read, along));
        let widest = reads.iter().map(|access| access.bytes).fold(output.bytes, f64::max);
        let lengths = [fitted::STAGED_BYTES / widest, fitted::STAGED_ROWS];
        Some(Transposition { is_large: reads.iter().any(outgrows_cache), reads, axes: [along, down], lengths, aliases })
    }

    /// The map as two: one that fills a buffer for each read, and one that reads those.
    pub fn staged(&self, job: &Job, tensors: &mut Tensors) -> [Job; 2] {
        let stage = &job.stage;
        let rank = stage.axes.len();
        let shape: Vec<Size> = job.spans.iter().flatten().map(|span| span.most.clone()).collect();
        let buffer = |access: &Access| {
            let name = format!("{} (transposed)", tensors.views[&access.tensor].name);
            let node = access.node?;
            Some((node, tensors.add_local(Tensor::new(name, stage.body[node].ty, shape.clone()))))
        };
        let buffers = self.reads.iter().filter_map(buffer).collect_vec();
        let fill =
            with_outputs(stage, |_| buffers.iter().map(|&(node, to)| plain_output(to, bare(0..rank), node)).collect());
        let mut rest = stage.clone();
        rest.rebuild(Size::clone, |body, old, expr, place| match buffers.iter().find(|(node, _)| *node == old) {
            Some(&(_, buffer)) => add_load(body, buffer, expr.ty, bare(0..rank)),
            None => body.add(expr.node, expr.ty, place),
        });
        [fill, rest].map(|stage| Job { stage, ..job.clone() })
    }
}
