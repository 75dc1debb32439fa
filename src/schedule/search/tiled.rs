//! Builds a unit and its tiles: one stage, or some stages of a group, inside one set of tile loops.
//!
//! Each stage is rewritten as a job, then gets its inner loops, and last the tiles that they all share are sized.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::registers::{Constraint, InnerLoops};
use super::unit::{Member, Unit};
use super::{Context, Finer, Partition, footprint, partition, tiles, workers};
use crate::schedule::chunks::Chunking;
use crate::schedule::cost::tiles::{Footprint, Tiling};
use crate::schedule::job::collapse::collapse;
use crate::schedule::job::narrow_locals::narrow_locals;
use crate::schedule::job::staging::Transposition;
use crate::schedule::job::{Job, Tensors, demand, digits, dots, masks, offset, pieces, regroup, skip, words};
use crate::schedule::{Advice, Decision, fitted};
use crate::tc::sharing::{Reach, shared_axes};
use crate::tc::{Stage, TensorId};

/// No more of a group's shared axes than this are tried as the vector axis of all its stages.
const MAX_SHARED_VECTORS: usize = 2;

/// A unit and the size of its tiles.
pub struct TiledUnit {
    /// The unit.
    pub unit: Unit,
    /// Its tiles.
    pub tiling: Tiling,
    /// What they were chosen by.
    footprint: Footprint,
}

impl TiledUnit {
    fn new(cx: &Context, unit: Unit) -> TiledUnit {
        let footprint = footprint::of(cx, &unit);
        let tiling = tiles::search(&footprint, &cx.target.machine);
        TiledUnit { unit, tiling, footprint }
    }

    /// How it is shared among more workers than its own tiles were chosen for.
    pub fn for_many_workers(&self, cx: &Context) -> (Vec<Finer>, Option<Partition>) {
        let partition = partition::choose(cx, &self.unit, &self.tiling);
        // Parts keep rows whole, so that no two workers write to one line.
        let whole = partition.and(self.unit.last().inner.tile.vector);
        let finer = workers::refine(cx, &self.unit, self.footprint.clone(), &self.tiling, whole);
        (finer, partition)
    }
}

/// One stage as a unit, or as two if it divides an axis by a period that may leave some of it over.
pub fn alone(cx: &Context, stage: &Stage) -> Vec<TiledUnit> {
    let has_own_axes = cx.is_threaded() && cx.chunks.of(stage).is_none() && cx.skip_of(stage).is_none();
    let views = || Tensors::of(&[stage], cx.func, cx.buffers).views;
    match has_own_axes.then(|| digits::in_whole_periods(stage, views, &cx.guess)).flatten() {
        Some(parts) => parts.iter().map(|part| of_stage(cx, part, true)).collect(),
        None => {
            let ranged = has_own_axes.then(|| masks::as_range(stage)).flatten();
            let units = [stage].into_iter().chain(&ranged).map(|stage| of_stage(cx, stage, has_own_axes));
            units.min_by(|a, b| a.tiling.score.total_cmp(&b.tiling.score)).into_iter().collect()
        }
    }
}

fn of_stage(cx: &Context, stage: &Stage, has_own_axes: bool) -> TiledUnit {
    let mut tensors = Tensors::of(&[stage], cx.func, cx.buffers);
    let split = has_own_axes.then(|| digits::without_divisions(stage, &tensors.views)).flatten();
    let mut job = new_job(cx, split.unwrap_or_else(|| stage.clone()), &mut tensors);
    collapse(&mut job, &tensors.views, |tensor| tensors.is_local(tensor));
    of_job(cx, job, tensors, Constraint::None)
}

/// One job as a unit, whose tiles may cut any axis along which its points write different elements.
pub fn of_job(cx: &Context, mut job: Job, tensors: Tensors, constraint: Constraint) -> TiledUnit {
    let disjoint = job.stage.outputs.iter().fold(job.long_axes(), |all, output| all & job.disjoint_axes(output));
    // The axis that was divided into chunks has no span until a chunk is chosen.
    let is_whole = |axis: &usize| job.spans[*axis].as_ref().is_none_or(|span| !span.follows_chunk());
    let reaches = (disjoint | job.chunk_axes()).iter().filter(is_whole).map(Reach::identity).collect_vec();
    skip::find(std::slice::from_mut(&mut job), std::slice::from_ref(&reaches), |_| false);
    let is_free = matches!(constraint, Constraint::None);
    let transposition = is_free.then(|| Transposition::find(&job, &tensors, &cx.guess, &cx.target.machine)).flatten();
    let as_it_is = |job, tensors| {
        let mut unit = Unit::new(tensors);
        unit.add(cx, job, reaches.clone(), constraint);
        unit
    };
    let unit = match transposition {
        None => as_it_is(job, tensors),
        Some(transposition) if transposition.aliases => through_buffers(cx, &transposition, &job, tensors, &reaches),
        Some(transposition) => {
            let direct = as_it_is(job.clone(), tensors.clone());
            let turns = |inner: &InnerLoops| transposition.axes.iter().all(|&axis| inner.tile.width(axis) > 1);
            // Buffers that are filled lane by lane gain only by keeping large reads in cache.
            // The cycles know nothing of that, so they only rule out a fill that costs as much as the whole map.
            let gains = |staged: &Unit| {
                let fill = &staged.members[0].inner;
                (turns(fill) || transposition.is_large)
                    && fill.cycles < fitted::STAGED_FILL_SHARE * direct.last().inner.cycles
            };
            let staged =
                (!turns(&direct.last().inner)).then(|| through_buffers(cx, &transposition, &job, tensors, &reaches));
            staged.filter(gains).unwrap_or(direct)
        }
    };
    TiledUnit::new(cx, unit)
}

/// A map as a unit that transposes its reads through buffers.
fn through_buffers(
    cx: &Context,
    transposition: &Transposition,
    job: &Job,
    tensors: Tensors,
    reaches: &[Reach],
) -> Unit {
    let mut unit = Unit::new(tensors);
    for job in transposition.staged(job, &mut unit.tensors) {
        unit.add(cx, job, reaches.to_vec(), Constraint::Vector(transposition.axes[0]));
    }
    unit.lengths = transposition.axes.into_iter().zip(transposition.lengths).collect();
    unit
}

/// Some stages as one unit, if they can share loops. Nothing else reads the `locals`.
///
/// It is tried with each stage choosing its own vector axis, and with all of them on one shared axis.
pub fn together(cx: &Context, stages: &[&Stage], locals: &FxHashSet<TensorId>) -> Option<TiledUnit> {
    if let [producer, reduction] = stages
        && let Some((producer, chunking)) = cx.chunks.before(producer, reduction)
    {
        return Some(chunk_by_chunk(cx, [(producer, Some(chunking)), ((*reduction).clone(), cx.chunks.of(reduction))]));
    }
    let mut cuts = shared_axes(cx.func, stages);
    // What others read is written once.
    let is_kept = |stage: &Stage| stage.outputs.iter().any(|output| !locals.contains(&output.tensor));
    cuts.retain(|cut| stages.iter().zip(&cut.stages).all(|(stage, reach)| reach.is_identity() || !is_kept(stage)));
    // Tiles of a range that moves with a loop must be the same for all the stages.
    cuts.retain(|cut| {
        let moves = |(stage, reach): (&&Stage, &Reach)| cx.skip_of(stage).is_some_and(|skip| skip.axis == reach.axis);
        let mut each = stages.iter().zip(&cut.stages);
        !each.clone().any(moves) || each.all(|one| moves(one) && one.1.is_identity())
    });
    (!cuts.is_empty()).then_some(())?;
    let reaches = (0..stages.len()).map(|at| cuts.iter().map(|cut| cut.stages[at].clone()).collect_vec()).collect_vec();

    let mut tensors = Tensors::of(stages, cx.func, cx.buffers);
    locals.iter().for_each(|&tensor| tensors.make_local(tensor, cx.func.tensors[tensor].clone()));
    let mut jobs = stages.iter().map(|&stage| new_job(cx, stage.clone(), &mut tensors)).collect_vec();
    narrow_locals(&mut jobs, &mut tensors, &cx.limits);
    for (job, reaches) in jobs.iter_mut().zip(&reaches) {
        job.shared = reaches.iter().map(|reach| reach.axis).collect();
        collapse(job, &tensors.views, |tensor| tensors.is_local(tensor));
    }
    skip::find(&mut jobs, &reaches, |tensor| tensors.is_local(tensor));
    demand::find(&mut jobs, &reaches, &tensors);

    let reduces = stages.iter().any(|stage| !stage.reductions.is_empty());
    let is_long = |cut: &usize| reduces && jobs[0].extents[reaches[0][*cut].axis] >= fitted::SHORTEST_SHARED_VECTOR;
    // Lanes that read at a quotient would not be consecutive.
    let is_undivided = |cut: &usize| cuts[*cut].stages.iter().all(|reach| reach.divisor == 1);
    let shared_vectors = (0..cuts.len()).rev().filter(is_long).filter(is_undivided).take(MAX_SHARED_VECTORS);
    let candidate = |along: Option<usize>| {
        let mut unit = Unit::new(tensors.clone());
        for (job, reaches) in jobs.iter().zip(&reaches) {
            // Readers whose ranges vary cannot lay vectors across their rows.
            let vector = job.demand.as_ref().map(|demand| demand.axis).or(along.map(|cut| reaches[cut].axis));
            let constraint = vector.map_or(Constraint::None, Constraint::Vector);
            unit.add(cx, job.clone(), reaches.clone(), constraint);
        }
        TiledUnit::new(cx, unit)
    };
    let candidates = [None].into_iter().chain(shared_vectors.map(Some)).map(candidate);
    candidates.min_by(|a, b| a.tiling.score.total_cmp(&b.tiling.score))
}

/// Two stages that have the same chunks, as a unit whose tiles are those.
fn chunk_by_chunk(cx: &Context, stages: [(Stage, Option<&Chunking>); 2]) -> TiledUnit {
    let tensors = Tensors::of(&[&stages[0].0, &stages[1].0], cx.func, cx.buffers);
    let mut unit = Unit::new(tensors);
    for (stage, chunking) in stages {
        let mut job = job_in_chunks(cx, stage, chunking, &mut unit.tensors);
        collapse(&mut job, &unit.tensors.views, |tensor| unit.tensors.is_local(tensor));
        unit.add(cx, job, vec![Reach::identity(0)], Constraint::None);
    }
    TiledUnit::new(cx, unit)
}

/// A stage as a job, with the rewrites that do not depend on the other members of its unit.
fn new_job(cx: &Context, stage: Stage, tensors: &mut Tensors) -> Job {
    let chunking = cx.chunks.of(&stage);
    job_in_chunks(cx, stage, chunking, tensors)
}

fn job_in_chunks(cx: &Context, stage: Stage, chunking: Option<&Chunking>, tensors: &mut Tensors) -> Job {
    let mut job = Job::new(stage, &cx.guess, chunking);
    if let Some(slice) = &cx.slice {
        slice.confine(&mut job);
    }
    if let Some(skip) = cx.skip_of(&job.stage) {
        skip.confine(&mut job);
    }
    if cx.target.vnni {
        offset::shift_a_factor(&mut job, tensors, &cx.limits);
    }
    dots::use_dot_products(&mut job, cx.target, &cx.limits);
    words::read_words(&mut job, tensors, &cx.limits);
    regroup::scale_last(&mut job);
    job.pieces = pieces::find(&job.stage, &tensors.views, &cx.guess);
    job
}

/// What some units decide for a number of stages, going by the costliest member of the costliest unit.
pub fn decision(units: &[TiledUnit], stages: usize) -> Decision {
    let Some(TiledUnit { unit, tiling, .. }) = units.iter().max_by(|a, b| a.tiling.cycles.total_cmp(&b.tiling.cycles))
    else {
        return Decision::default();
    };
    let costliest = unit.members.iter().max_by(|a, b| a.inner.cycles.total_cmp(&b.inner.cycles));
    let Member { job, inner, blocking, .. } = costliest.unwrap_or(unit.last());
    let tile = &inner.tile;
    let name = |axis: usize| job.stage.axes[axis].name.clone();
    let unrolled =
        (0..job.stage.parallel_rank()).sorted_by_key(|&axis| (Some(axis) != tile.vector, tile.unroll[axis] == 1));
    let mut counts = unrolled.map(|axis| tile.unroll[axis]);
    let lengths = tiling.lengths.iter().enumerate();
    let taken = Advice {
        together: (stages > 1).then_some(units.len() == 1),
        vector: tile.vector.map(name),
        registers: (!job.stage.reductions.is_empty()).then(|| [(); 2].map(|()| counts.next().unwrap_or(1))),
        pack: (inner.packs.len() + inner.direct.len() > 0).then_some(!inner.packs.is_empty()),
        tiles: lengths.map(|(cut, length)| (unit.cut_name(cut).clone(), *length as u32)).collect(),
        block: blocking.as_ref().map(|blocking| (job.extents[blocking.axis] * blocking.share) as u32),
    };
    let indices = job.long_axes().iter().map(|axis| (name(axis), job.extents[axis] as u32)).collect();
    Decision { taken, indices, cycles: units.iter().map(|unit| unit.tiling.cycles).sum() }
}
