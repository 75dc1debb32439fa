//! Computes only the part of a local tensor that the ranges of its readers reach in a tile.
//!
//! ```text
//! S(i, j) +=! Q(i, e) * K(j, e)      Top(i) max=! S(i, j) where j in First(i):Last(i)
//! ```
//! A tile of rows first finds the least `First` and the greatest `Last` among them, and computes `S` between those.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::{Job, Tensors};
use crate::base::{AxisSet, ScalarType, Size};
use crate::schedule::stages::{add_cast, dimension_along, plain_output};
use crate::tc::sharing::Reach;
use crate::tc::{Axis, Binary, Combiner, Compare, Node, Reduction, Stage, Subscript, TensorId};

/// A job with more ranges than this to look at computes everything.
const MAX_RANGES: usize = 8;

/// The part of one of a job's parallel axes that is needed: the hull of some ranges.
#[derive(Clone)]
pub struct Demand {
    /// The axis.
    pub axis: usize,
    /// The ranges.
    pub ranges: Vec<ReadRange>,
}

/// The range of a reader's reduction axis, which varies from point to point.
#[derive(Clone)]
pub struct ReadRange {
    /// The reader.
    pub reader: Job,
    /// What it computes for a tile.
    pub reaches: Vec<Reach>,
}

/// Gives a demand to each job that can have one. `reaches` holds each job's.
pub fn find(jobs: &mut [Job], reaches: &[Vec<Reach>], tensors: &Tensors) {
    if !jobs.iter().any(has_a_varying_range) {
        return;
    }
    let writers: FxHashMap<TensorId, usize> = (jobs.iter().enumerate())
        .flat_map(|(at, job)| job.stage.outputs.iter().map(move |output| (output.tensor, at)))
        .collect();
    // For each job that has a demand: the axis, and the jobs whose ranges decide it.
    let mut found: Vec<Option<(usize, Vec<usize>)>> = vec![None; jobs.len()];
    for (at, job) in jobs.iter().enumerate().rev() {
        let cut: AxisSet = reaches[at].iter().map(|reach| reach.axis).collect();
        let is_local = job.stage.outputs.iter().all(|output| tensors.is_local(output.tensor));
        let is_known_by_now = |reader: &usize| {
            bound_reads(&jobs[*reader].stage).all(|tensor| writers.get(&tensor).is_none_or(|writer| *writer < at))
        };
        let along = |axis: usize| {
            let readers = deciding_readers(jobs, at, axis, &found)?;
            (readers.len() <= MAX_RANGES && readers.iter().all(is_known_by_now)).then_some((axis, readers))
        };
        if is_local && job.skip.is_none() && !job.chunked {
            found[at] = (job.stage.parallel_axes() - cut).iter().find_map(along);
        }
    }
    for (at, found) in found.into_iter().enumerate().filter_map(|(at, found)| Some((at, found?))) {
        let range = |&reader: &usize| ReadRange { reader: jobs[reader].clone(), reaches: reaches[reader].clone() };
        jobs[at].demand = Some(Demand { axis: found.0, ranges: found.1.iter().map(range).collect() });
    }
}

/// The jobs whose ranges hold all that is read along an axis of one job, if there are such.
fn deciding_readers(jobs: &[Job], at: usize, axis: usize, found: &[Option<(usize, Vec<usize>)>]) -> Option<Vec<usize>> {
    let mut readers = Vec::new();
    for output in &jobs[at].stage.outputs {
        let dimension = dimension_along(output, axis)?;
        for (later, job) in jobs.iter().enumerate().skip(at + 1) {
            for (_, load) in job.stage.loads().filter(|(_, load)| load.tensor == output.tensor) {
                let is_along = |own: usize| load.subscripts[dimension].exact() == Some(&Size::axis(own));
                match &found[later] {
                    // A reduction rounds its own part up to whole panels, and so would read more than the hull.
                    Some((own, deciding)) if is_along(*own) && job.stage.reductions.is_empty() => {
                        readers.extend(deciding)
                    }
                    _ if has_a_varying_range(job) && is_along(job.stage.parallel_rank()) => readers.push(later),
                    _ => return None,
                }
            }
        }
    }
    readers.sort_unstable();
    readers.dedup();
    Some(readers).filter(|readers| !readers.is_empty())
}

/// Whether the range of a job's first reduction axis varies, between bounds that an int64 holds.
fn has_a_varying_range(job: &Job) -> bool {
    let rank = job.stage.parallel_rank();
    let fits = |bound: &Subscript| bound.data().is_none_or(|id| job.stage.body[id].ty != ScalarType::U64);
    rank > 0
        && job.spans.get(rank) == Some(&None)
        && [&job.stage.axes[rank].lo, &job.stage.axes[rank].hi].into_iter().all(fits)
}

/// The tensors that the bounds of a stage's first reduction axis are computed from.
fn bound_reads(stage: &Stage) -> impl Iterator<Item = TensorId> {
    let range = &stage.axes[stage.parallel_rank()];
    let in_bounds = stage.body.reachable([&range.lo, &range.hi].into_iter().filter_map(Subscript::data));
    stage.loads().filter(move |(id, _)| in_bounds[id.index()]).map(|(_, load)| load.tensor)
}

/// A stage that reduces over the parallel axes of `reader`. It writes the first value that any of its ranges has in
/// `0..len`, and one past the last, to two int64 scalars. With no such value those are `len` and 0.
pub fn hull(reader: &Stage, len: &Size, scalars: [TensorId; 2]) -> Stage {
    let rank = reader.parallel_rank();
    let place = reader.place;
    let mut body = reader.body.clone();
    let mut exact = |size: &Size| body.add(Node::Exact(size.clone()), ScalarType::I64, place);
    let [zero, len] = [exact(&0.into()), exact(len)];
    let [lo, hi] = [&reader.axes[rank].lo, &reader.axes[rank].hi].map(|bound| {
        let value = match bound {
            Subscript::Exact(size) => body.add(Node::Exact(size.clone()), ScalarType::I64, place),
            Subscript::Data(id) => add_cast(&mut body, *id, ScalarType::I64),
        };
        let value = body.add(Node::Binary(Binary::Max, value, zero), ScalarType::I64, place);
        body.add(Node::Binary(Binary::Min, value, len), ScalarType::I64, place)
    });
    let has_terms = body.add(Node::Compare(Compare::Lt, lo, hi), ScalarType::Bool, place);
    let mut stage = Stage { body, place, ..Stage::default() };
    stage.axes = reader.axes[..rank].iter().map(|axis| Axis { reduced: true, ..axis.clone() }).collect();
    for (number, (combiner, bound, none)) in
        [(Combiner::Min, lo, len), (Combiner::Max, hi, zero)].into_iter().enumerate()
    {
        let mut add = |node| stage.body.add(node, ScalarType::I64, place);
        let term = add(Node::Select(has_terms, bound, none));
        let result = add(Node::Reduced(number as u32));
        let value = add(Node::Binary(combiner.operator(), result, none));
        stage.reductions.push(Reduction { combiner, term, contract: false });
        stage.outputs.push(plain_output(scalars[number], Vec::new(), value));
    }
    stage.compact();
    stage
}
