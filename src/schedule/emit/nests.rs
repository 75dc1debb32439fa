//! The nests of one job in one tile.

use super::{Workspace, prefetch};
use crate::base::Target;
use crate::schedule::fitted;
use crate::schedule::job::narrow_lanes::in_narrow_lanes;
use crate::schedule::job::peel::peeled;
use crate::schedule::job::{Job, Tensors, one_vector, pieces};
use crate::schedule::plan::{Nest, Step, Sums, View};
use crate::schedule::search::Context;
use crate::schedule::search::unit::Member;

/// The nests that do `job`, which is a member's part of a tile.
pub fn of(cx: &Context, workspace: &mut Workspace, tensors: &Tensors, member: &Member, mut job: Job) -> Vec<Step> {
    job.stage = job.whole.take().map_or(job.stage, |whole| *whole);
    let views = tensors.views_of(&job.stage);
    let windows = job.windows();
    let plain = Nest::plain(views, job.stage, job.spans, member.order.clone(), member.inner.tile.clone());
    let mut nest = Nest { windows, when: job.when, is_regrouped: job.is_regrouped, ..plain };
    nest.views.values().for_each(|view| workspace.uses(view));
    nest.sums = room_for_sums(workspace, &nest, cx.target);
    nest.streams = outgrows_caches(&nest.views[&nest.stage.outputs[0].tensor], cx.target);
    let deciding = |&innermost: &usize| one_vector::deciding_length(&member.job, &nest.tile, innermost, cx.target);
    nest.channels = nest.order.last().and_then(deciding).filter(|_| job.pieces.is_empty());
    prefetch::next_panel(&mut nest, cx);
    prefetch::next_rows(&mut nest, cx);

    let parts: Vec<Nest> = job.pieces.iter().map(|piece| pieces::part(&nest, piece)).collect();
    let nests = if parts.is_empty() { vec![nest] } else { parts };
    let form = member.inner.form;
    let peel = |nest: Nest| {
        let parts = form.peeled.then(|| peeled(&nest, &cx.guess)).flatten();
        parts.map_or_else(|| vec![nest], Vec::from)
    };
    let narrow = |nest: Nest| {
        let parts = form.narrow.and_then(|_| in_narrow_lanes(&nest, tensors, &cx.limits, cx.target));
        parts.map_or_else(|| vec![nest], Vec::from)
    };
    nests.into_iter().flat_map(peel).flat_map(narrow).map(|nest| Step::Nest(Box::new(nest))).collect()
}

/// See [`Nest::streams`].
fn outgrows_caches(view: &View, target: &Target) -> bool {
    let bytes = view.bytes(&view.shape.iter().cloned().product()).as_constant().filter(|_| !view.slack);
    bytes.is_some_and(|bytes| bytes as f64 > fitted::SURELY_UNCACHED * target.machine.cached_bytes)
}

/// See [`Nest::sums`].
fn room_for_sums(workspace: &mut Workspace, nest: &Nest, target: &Target) -> Option<Sums> {
    let stage = &nest.stage;
    let rank = stage.parallel_rank();
    let count = stage.reductions.iter().filter(|one| stage.is_float_sum(one)).count();
    let block = nest.terms_per_block();
    (count > 0 && nest.passes(rank).is_none_or(|passes| passes > block)).then_some(())?;
    let bytes = (count * nest.tile.unroll.iter().product::<usize>() * target.vector_bytes()) as i64;
    let totals = workspace.scratch_bytes(&((stage.axes.len() - rank) as i64 * bytes).into());
    Some(Sums { block, totals, bytes })
}
