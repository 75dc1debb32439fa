//! Some jobs that share tile loops, and the loops of each inside those.

use itertools::Itertools;

use super::blocking::{self, Blocking};
use super::registers::{self, Constraint, InnerLoops};
use super::{Context, order};
use crate::base::{AxisSet, Size, Symbol};
use crate::schedule::buffers::{blank_view, tile_layout};
use crate::schedule::job::{Job, Tensors, pieces};
use crate::schedule::plan::{Span, View};
use crate::schedule::stages::{add_load, bare, epilogue, reductions_into};
use crate::schedule::{Advice, fitted, variants};
use crate::tc::sharing::Reach;
use crate::tc::{MAX_RANK, Output, Subscript, Tensor};

/// A job in a unit, with how its loops go.
pub struct Member {
    /// The job.
    pub job: Job,
    /// What it computes for a tile, along each of the unit's cuts.
    pub reaches: Vec<Reach>,
    /// Its innermost loops.
    pub inner: InnerLoops,
    /// Its loops, outermost first.
    pub order: Vec<usize>,
    /// How its reduction is cut.
    pub blocking: Option<Blocking>,
}

/// Some jobs that run tile by tile. The axes that tiles may cut are its *cuts*.
pub struct Unit {
    /// In order: at least one.
    pub members: Vec<Member>,
    /// What they read and write.
    pub tensors: Tensors,
    /// The axes along which its tiles have a length that is not the search's to choose, each with that length.
    pub lengths: Vec<(usize, f64)>,
}

impl Unit {
    /// A unit with no members yet.
    pub(super) fn new(tensors: Tensors) -> Unit {
        Unit { members: Vec::new(), tensors, lengths: Vec::new() }
    }

    /// The last member, whose axes name the cuts and order their loops.
    pub fn last(&self) -> &Member {
        &self.members[self.members.len() - 1]
    }

    /// The user's name for a cut.
    pub fn cut_name(&self, cut: usize) -> &String {
        &self.last().job.stage.axes[self.last().reaches[cut].axis].name
    }

    /// The members that compute just a tile's own part of a cut, with no halo, each with its axis.
    pub fn exactly_on(&self, cut: usize) -> impl Iterator<Item = (&Member, usize)> + Clone {
        let exact = self.members.iter().filter(move |member| member.reaches[cut].is_identity());
        exact.map(move |member| (member, member.reaches[cut].axis))
    }

    /// The likely length of a cut.
    pub fn extent(&self, cut: usize) -> f64 {
        self.exactly_on(cut).map(|(member, axis)| member.job.extents[axis]).fold(1.0, f64::max)
    }

    /// Whether a cut counts chunks, so that a tile has just one value of it.
    pub fn counts_chunks(&self, cut: usize) -> bool {
        self.members[0].job.chunk_axes().contains(self.members[0].reaches[cut].axis)
    }

    /// Whether the range that a guard leaves some member depends on a tile's place along a cut.
    pub fn is_guarded(&self, cut: usize) -> bool {
        let uses = |member: &Member| {
            member
                .job
                .skip
                .as_ref()
                .is_some_and(|skip| skip.inside.iter().any(|size| size.axes().contains(member.reaches[cut].axis)))
        };
        self.members.iter().any(uses)
    }

    /// Adds a job: as one member, or as its reductions and then its epilogue.
    pub(super) fn add(&mut self, cx: &Context, mut job: Job, reaches: Vec<Reach>, constraint: Constraint) {
        if let Some((size, values)) = &cx.hints.short {
            variants::bound(&mut job, *size, values);
        }
        if let Some(excess) = job.excess.take() {
            let own_axes: AxisSet = excess.stage.outputs[0].subscripts.iter().map(Subscript::axes).collect();
            let reach =
                |reach: &Reach| if own_axes.contains(reach.axis) { reach.clone() } else { Reach::first(reach.axis) };
            self.add(cx, *excess, reaches.iter().map(reach).collect(), Constraint::None);
        }
        let member = Member::new(cx, &self.tensors, job, reaches, constraint);
        let needs_two = member.inner.detached || member.blocking.is_some() && !self.can_accumulate_in_outputs(&member);
        if !needs_two || member.job.stage.parallel_rank() >= MAX_RANK {
            return self.push(member);
        }
        let (reductions, epilogue) = self.detach_epilogue(&member.job);
        // The first half keeps its vector axis, but its nodes have new numbers.
        let same_vector = member.inner.tile.vector.map_or(Constraint::None, Constraint::Vector);
        self.push(Member::new(cx, &self.tensors, reductions, member.reaches.clone(), same_vector));
        let stays_in_tile = epilogue.stage.outputs.iter().any(|output| self.tensors.is_local(output.tensor));
        let constraint = if stays_in_tile { same_vector } else { Constraint::None };
        self.push(Member::new(cx, &self.tensors, epilogue, member.reaches, constraint));
    }

    /// Whether a member's outputs can hold its running results between blocks, and take them as whole vectors.
    fn can_accumulate_in_outputs(&self, member: &Member) -> bool {
        let views = &self.tensors.views;
        let stage = &member.job.stage;
        let is_consecutive = |output: &Output, vector: usize| {
            let subscripts = output.subscripts.iter().map(Subscript::exact);
            self.tensors.is_local(output.tensor)
                || views[&output.tensor].stride_along(subscripts, vector) == Some(1.into())
        };
        let overlaps = |read, written| !self.tensors.is_local(written) && views[&read].base == views[&written].base;
        member.inner.tile.vector.is_none_or(|vector| stage.outputs.iter().all(|output| is_consecutive(output, vector)))
            && blocking::writes_results_as_they_are(stage, overlaps)
    }

    /// A job as two: one that writes the results of its reductions to new local tensors, and one that reads them.
    fn detach_epilogue(&mut self, job: &Job) -> (Job, Job) {
        let stage = &job.stage;
        let rank = stage.parallel_rank();
        let name = format!("{} (sums)", self.tensors.views[&stage.outputs[0].tensor].name);
        let shape: Vec<Size> = job.spans[..rank].iter().flatten().map(|span| span.most.clone()).collect();
        let result = |number| Tensor::new(name.clone(), stage.reduced_type(number), shape.clone());
        let results = (0..stage.reductions.len()).map(|number| self.tensors.add_local(result(number))).collect_vec();
        let first = Job { stage: reductions_into(stage, &results, &bare(0..rank)), ..job.clone() };
        let mut second = Job {
            stage: epilogue(stage, |body, at| add_load(body, results[at], stage.reduced_type(at), bare(0..rank))),
            skip: job.skip.clone().filter(|skip| skip.axis < rank),
            ..job.clone()
        };
        second.spans.truncate(rank);
        second.extents.truncate(rank);
        (first, second)
    }

    /// Records a member, and the likely layout of its local outputs for the members after it.
    fn push(&mut self, member: Member) {
        for output in &member.job.stage.outputs {
            let Some(tensor) = self.tensors.locals.get(&output.tensor) else { continue };
            let axes = member.axes_of(output);
            let extents = axes.iter().map(|&axis| (member.job.extents[axis].min(fitted::LIKELY_TILE) as i64).into());
            let (strides, _) = tile_layout(&extents.collect_vec(), member.innermost(&axes), 1, tensor.element);
            // With no shape, a gather from it is planned as if its offsets were wide.
            let shape = vec![Symbol::Stride(0).into(); axes.len()];
            self.tensors.views.insert(output.tensor, View { strides, shape, ..blank_view(tensor) });
        }
        self.members.push(member);
    }
}

impl Member {
    /// Chooses a job's loops.
    pub fn new(cx: &Context, tensors: &Tensors, mut job: Job, reaches: Vec<Reach>, constraint: Constraint) -> Member {
        if let Some(largest) = job.pieces.first() {
            let typical = pieces::within(&job.stage, &tensors.views, largest);
            job.whole = Some(Box::new(std::mem::replace(&mut job.stage, typical)));
        }
        let profile = cx.profile(&job, tensors);
        let mut inner = registers::choose(cx, &profile, constraint, cx.advice);
        if let Some(slice) = &cx.slice {
            slice.cover(&job, &mut inner.tile);
        }
        let reductions = order::reductions(&profile, inner.tile.vector);
        let outermost = reductions.iter().find(|&&axis| profile.long.contains(axis));
        let blocking = outermost.and_then(|&axis| blocking::choose(&profile, &inner, axis, cx.advice));
        if let Some(blocking) = blocking.as_ref().filter(|_| inner.packs.is_empty()) {
            inner = for_one_block(cx, tensors, &job, &inner, blocking, &reductions).unwrap_or(inner);
        }
        let order = [order::parallel(&profile, &inner.tile), reductions].concat();
        Member { job, reaches, inner, order, blocking }
    }

    /// The axis of each dimension of a local output.
    pub fn axes_of(&self, output: &Output) -> Vec<usize> {
        output.subscripts.iter().filter_map(|one| one.axes().first()).collect()
    }

    /// The dimension of a local output that lies along the vectors that write it.
    pub fn innermost(&self, axes: &[usize]) -> Option<usize> {
        axes.iter().position(|&axis| Some(axis) == self.inner.tile.vector)
    }
}

/// Blocks make a reduction short, which may call for another register tile on the same loops.
fn for_one_block(
    cx: &Context,
    tensors: &Tensors,
    job: &Job,
    inner: &InnerLoops,
    blocking: &Blocking,
    reductions: &[usize],
) -> Option<InnerLoops> {
    let vector = inner.tile.vector?;
    let length = (job.extents[blocking.axis] * blocking.share).round();
    let mut block = job.clone();
    block.extents[blocking.axis] = length;
    block.spans[blocking.axis] = Some(Span::new(0.into(), (length as i64).into()));
    let advice = Advice { pack: Some(false), ..cx.advice.clone() };
    let again = registers::choose(cx, &cx.profile(&block, tensors), Constraint::Vector(vector), &advice);
    let reduces_alike = reductions.iter().rev().skip(1).all(|&axis| again.tile.unroll[axis] == 1);
    (again.tile.vector == Some(vector) && reduces_alike)
        .then(|| InnerLoops { cycles: again.cycles / blocking.share, ..again })
}
