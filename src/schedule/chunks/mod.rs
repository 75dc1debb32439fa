//! Gives threads something to share in a stage whose parallel axes do not.
//!
//! ```text
//! before:  s +=! A(k)           after:  Part(c) +=! A(k) where k in chunk c       s +=! Part(c)
//!          H(A(k)) += 1                 Part(A(k), c) += 1 where k in chunk c     H(i) += Part(i, c)
//! ```
//! The chunks depend on sizes alone and are merged in order, so the number of threads changes no bit.

mod follow;
mod scatter;

use std::ops::Range;

use cranelift_entity::EntityRef;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::fitted;
use super::stages::{add_load, epilogue, reductions_into};
use crate::base::{AxisSet, ScalarType, Size, Symbol};
use crate::tc::{
    Axis, Combiner, Func, Group, Guess, Load, MAX_AXES, MAX_RANK, Node, Op, Reduction, Stage, Subscript, Tensor,
    TensorId,
};

/// In a stage whose axis 0 counts chunks: the axis that is cut, and a chunk's length.
#[derive(Clone)]
pub struct Chunking {
    /// The axis.
    pub axis: usize,
    /// The length.
    pub width: Size,
}

/// What has been cut into chunks.
#[derive(Default)]
pub struct Chunks {
    /// For each stage that runs in chunks, by its first output.
    stages: FxHashMap<TensorId, Chunking>,
    /// For each stage that may run in the chunks of the reduction after it, by its first output.
    followed: FxHashMap<TensorId, Chunking>,
    partials: FxHashSet<TensorId>,
}

impl Chunks {
    /// How a stage is cut, if it is.
    pub fn of(&self, stage: &Stage) -> Option<&Chunking> {
        self.stages.get(&stage.outputs[0].tensor)
    }

    /// A stage with an axis 0 for the chunks of a reduction that follows it, and how it is cut, if it may be.
    pub fn before(&self, stage: &Stage, reduction: &Stage) -> Option<(Stage, &Chunking)> {
        let chunking = self.of(reduction).and(self.followed.get(&stage.outputs[0].tensor))?;
        Some((inside_axis(stage, reduction.axes[0].clone()), chunking))
    }

    /// Whether a tensor holds partial results, with a last dimension that counts chunks.
    pub fn is_partial(&self, tensor: TensorId) -> bool {
        self.partials.contains(&tensor)
    }
}

/// Cuts each stage that is worth it into one that runs in chunks and one that merges them.
pub fn cut(func: &mut Func, guess: &Guess) -> Chunks {
    let ops = std::mem::take(&mut func.body);
    let mut splitter = Splitter { func, guess, chunks: Chunks::default() };
    splitter.func.body = splitter.ops(ops);
    splitter.chunks
}

/// A stage with a new axis 0.
fn inside_axis(stage: &Stage, axis: Axis) -> Stage {
    let mut stage = stage.clone();
    stage.substitute(|size| {
        size.substitute(&|s| if let Symbol::Axis(at) = s { Some(Size::axis(at as usize + 1)) } else { None })
    });
    stage.axes.insert(0, axis);
    stage
}

/// Some axes of a reduction, in the order of the dimensions of the read that uses most of them.
fn outermost_first(stage: &Stage, axes: Range<usize>) -> Vec<usize> {
    let dimension = |load: &Load, axis: usize| load.subscripts.iter().position(|one| one.axes().contains(axis));
    let uses = |load: &&Load| axes.clone().filter(|&axis| dimension(load, axis).is_some()).count();
    let widest = stage.loads().map(|(_, load)| load).max_by_key(uses).filter(|_| !stage.is_scatter());
    axes.sorted_by_key(|&axis| widest.and_then(|load| dimension(load, axis))).collect()
}

/// Which of some axes to cut: at best into the `wanted` number of chunks, and otherwise into the `first` number.
fn axis_to_cut(stage: &Stage, axes: Range<usize>, extents: &[f64], first: i64, wanted: f64) -> Option<usize> {
    let axes = outermost_first(stage, axes);
    let find = |test: &dyn Fn(usize) -> bool| axes.iter().copied().find(|&axis| test(axis));
    let from = |axis: usize| axes.iter().skip_while(|other| **other != axis).map(|&one| extents[one]).product::<f64>();
    let for_all = find(&|axis| extents[axis] >= wanted && from(axis) / wanted >= fitted::SHORTEST_CHUNK_RUN);
    let for_first = find(&|axis| extents[axis] >= first as f64);
    let axis = for_first.filter(|&axis| extents[axis] >= wanted).or(for_all).or(for_first);
    let axis = axis.or(axes.iter().copied().max_by_key(|&axis| extents[axis] as i64))?;
    // The chunks of an axis that slides would each read their neighbours' edges, but that beats parting short rows.
    let slides = |axis: usize| !stage.slides_along(axis).is_empty();
    let apart = find(&|axis| !slides(axis) && extents[axis] >= fitted::FEWEST_CHUNKS_APART);
    let is_row = |load: &Load| load.subscripts.last().is_some_and(|last| last.axes().contains(axis));
    let parts_rows = stage.loads().all(|(_, load)| is_row(load)) && extents[axis] / wanted < fitted::SHORTEST_CHUNK_ROW;
    let apart = apart.filter(|&other| slides(axis) && Some(&other) != axes.last());
    let apart = apart.or(find(&|axis| parts_rows && extents[axis] >= fitted::FEWEST_CHUNKS_APART));
    Some(apart.unwrap_or(axis))
}

/// The length of each axis, unless one depends on another, on data or on a loop.
fn fixed_lengths(stage: &Stage) -> Option<Vec<Size>> {
    let fixed = |axis: &Axis| axis.length().filter(|length| !length.has_steps());
    stage.axes.iter().map(fixed).collect()
}

/// The length along an axis at which a chunk's partial results are few beside its points, if their number is dynamic.
/// It keeps their memory in proportion to the work, however wrong the guesses are.
fn long_for_any_size(stage: &Stage, axis: usize, partials: &Size) -> Size {
    let others = stage.axes.iter().enumerate().filter(|(at, _)| *at != axis).filter_map(|(_, other)| other.length());
    let is_fixed = |length: &Size| !length.any_symbol(|symbol| !matches!(symbol, Symbol::Size(_)));
    let across: Size = others.filter(is_fixed).product();
    match partials.exact_quotient(&across) {
        _ if partials.as_constant().is_some() => 0.into(),
        Some(each) => each * fitted::POINTS_PER_PARTIAL as i64,
        None => (partials * fitted::POINTS_PER_PARTIAL as i64).floor_div(across),
    }
}

struct Splitter<'a> {
    func: &'a mut Func,
    guess: &'a Guess,
    chunks: Chunks,
}

impl Splitter<'_> {
    fn ops(&mut self, mut ops: Vec<Op>) -> Vec<Op> {
        self.put_rows_first(&mut ops);
        let mut done = Vec::new();
        for op in ops {
            match op {
                Op::Stage(stage) if stage.is_scatter() => done.extend(self.scatter(stage)),
                Op::Stage(stage) => match self.producer(&stage, &done).or_else(|| self.row_pass(&stage, &done)) {
                    Some(leader) => self.follow(stage, leader, &mut done),
                    None => done.extend(self.narrow_reduction(stage).into_iter().map(Op::Stage)),
                },
                Op::Group(group) if self.has_few_tiles(&group) => done.extend(self.ops(group.body)),
                Op::For(mut sequence) => {
                    sequence.body = self.ops(std::mem::take(&mut sequence.body));
                    done.push(Op::For(sequence));
                }
                other => done.push(other),
            }
        }
        done
    }

    /// Whether a group is better as stages that are split: one is narrow, and rows do not stay in cache between them.
    fn has_few_tiles(&self, group: &Group) -> bool {
        let apart = |stage: &Stage| {
            let rank = stage.parallel_rank();
            let extents = self.guess.extents(stage);
            let sums_rows = stage.loads().all(|(_, load)| {
                load.subscripts
                    .last()
                    .and_then(Subscript::exact)
                    .is_none_or(|last| !last.axes().intersects(stage.parallel_axes()) || load.subscripts.len() <= rank)
            });
            self.is_narrow(stage) && (!sums_rows || extents[..rank].iter().product::<f64>() < fitted::FEW_GROUP_ROWS)
        };
        group.body.iter().any(|op| matches!(op, Op::Stage(stage) if apart(stage)))
    }

    /// Cuts the first long enough of some axes, and gives the number of chunks. The stage gains an axis 0 for them.
    ///
    /// Each chunk leaves some `partials`. Up to `first` chunks may be short, and any more are long.
    fn chunk(&self, stage: &Stage, axes: Range<usize>, first: i64, partials: &Size) -> Option<(Stage, Size, Chunking)> {
        let extents = self.guess.extents(stage);
        let points: f64 = extents.iter().product();
        let long = fitted::LONG_CHUNK_POINTS.max(fitted::POINTS_PER_PARTIAL * self.guess.value(partials));
        let wanted = (points / long).clamp(first as f64, fitted::MOST_CHUNKS as f64);
        let axis = axis_to_cut(stage, axes, &extents, first, wanted)?;

        let length = stage.axes[axis].length()?.at_least(0);
        let across = points / extents[axis];
        let least = (fitted::CHUNK_POINTS / across).ceil() as i64;
        let unit = if least >= fitted::CHUNK_MULTIPLE { fitted::CHUNK_MULTIPLE } else { 1 };
        let long = Size::constant((long / across).ceil() as i64).at_least(long_for_any_size(stage, axis, partials));
        let width = length.ceil_div(first).at_most(long).at_least(length.ceil_div(fitted::MOST_CHUNKS));
        let width = width.at_least(least).ceil_div(unit) * unit;
        self.chunk_along(stage, axis, width)
    }

    /// Likewise, given the axis and the length of a chunk.
    fn chunk_along(&self, stage: &Stage, axis: usize, width: Size) -> Option<(Stage, Size, Chunking)> {
        let length = stage.axes[axis].length()?.at_least(0);
        let count = length.ceil_div(&width).at_least(1);
        (!length.has_steps() && self.guess.value(&count) > 1.0 && stage.axes.len() < MAX_AXES).then_some(())?;
        Some((inside_axis(stage, Axis::up_to("chunk", &count)), count, Chunking { axis: axis + 1, width }))
    }

    fn partial(&mut self, name: &str, element: ScalarType, mut shape: Vec<Size>, count: &Size) -> TensorId {
        shape.push(count.clone());
        let tensor = self.func.tensors.push(Tensor::new(name.to_owned(), element, shape));
        self.chunks.partials.insert(tensor);
        tensor
    }

    /// Whether a reduction is long, and its results too few to share among threads.
    fn is_narrow(&self, stage: &Stage) -> bool {
        let rank = stage.parallel_rank();
        let extents = self.guess.extents(stage);
        let results: f64 = extents[..rank].iter().product();
        let terms: f64 = extents[rank..].iter().product();
        let used = stage.body.axes_used(AxisSet::EMPTY);
        let mut whole = stage.loads().filter(|(id, _)| used[id.index()].len() == stage.axes.len()).peekable();
        let is_parallel =
            |one: &Subscript| one.exact().is_some_and(|size| size.axes().intersects(stage.parallel_axes()));
        let few = match whole.peek().is_some() {
            // A contraction takes its results many at a time.
            false => {
                results < fitted::FEW_RESULTS
                    || results < fitted::FEW_COLUMNS && terms > fitted::TERMS_PER_RESULT * results
            }
            true if whole.any(|(_, load)| load.subscripts.last().is_some_and(is_parallel)) => {
                results < fitted::FEW_COLUMNS
            }
            true => results < fitted::FEW_RESULTS,
        };
        // Chunks would keep an axis that subscripts take apart from running as two.
        let is_divided = || (0..rank).any(|axis| !stage.divisors(axis).is_empty());
        few && (results < fitted::FEW_RESULTS || !is_divided())
            && terms >= fitted::TERMS_PER_RESULT * results.min(fitted::FEW_RESULTS)
            && results * terms > 2.0 * fitted::CHUNK_POINTS
            && rank < MAX_RANK
            && !stage.folds_in_order()
    }

    /// Whether a contraction slides over images that dwarf its results, as a filter's gradient does. Each chunk then
    /// packs its own images, where tiles of the results would all share a packed copy of every one.
    fn is_deep(&self, stage: &Stage) -> bool {
        let results: f64 = self.guess.extents(stage)[..stage.parallel_rank()].iter().product();
        let elements = |tensor: TensorId| self.guess.elements(&self.func.tensors[tensor].shape);
        let reads: f64 = stage.term_reads().map(|read| read.tensor).unique().map(elements).sum();
        stage.is_contraction()
            && (0..stage.axes.len()).any(|axis| !stage.slides_along(axis).is_empty() && !stage.is_window(axis))
            && reads >= fitted::LEAST_ROW_PASS.max(fitted::READS_PER_RESULT * results)
            && stage.parallel_axes().iter().all(|axis| stage.divisors(axis).is_empty())
            && stage.parallel_rank() < MAX_RANK
            && !stage.folds_in_order()
    }

    fn narrow_reduction(&mut self, stage: Stage) -> Vec<Stage> {
        let axes = stage.parallel_rank()..stage.axes.len();
        let results = fixed_lengths(&stage).map(|lengths| lengths.into_iter().take(axes.start).product::<Size>());
        let chunks = match results {
            Some(results) if self.is_narrow(&stage) => self.chunk(&stage, axes, fitted::FIRST_CHUNKS, &results),
            Some(results) if self.is_deep(&stage) => {
                self.chunk(&stage, axes, 1, &(results * fitted::CONTRACTION_TERMS))
            }
            _ => None,
        };
        match chunks {
            Some(chunks) => self.reduction(&stage, chunks).into(),
            None => vec![stage],
        }
    }

    /// The stage that reduces each chunk, and the one that merges them.
    fn reduction(&mut self, stage: &Stage, (mut cut, count, chunking): (Stage, Size, Chunking)) -> [Stage; 2] {
        let rank = stage.parallel_rank();
        // The chunk to take an index from is the one with the extreme value.
        let mut merged_from: Vec<usize> = (0..cut.reductions.len()).collect();
        for (number, source) in
            merged_from.iter_mut().enumerate().filter(|(at, _)| stage.reductions[*at].combiner.gives_index())
        {
            let combiner =
                if cut.reductions[number].combiner == Combiner::ArgMin { Combiner::Min } else { Combiner::Max };
            *source = cut.reductions.len();
            cut.reductions.push(Reduction { combiner, ..cut.reductions[number] });
        }
        let name = self.func.tensors[stage.outputs[0].tensor].name.clone();
        let shape: Vec<Size> =
            stage.axes[..rank].iter().filter_map(Axis::length).map(|length| length.at_least(0)).collect();
        let parts: Vec<TensorId> = (0..cut.reductions.len())
            .map(|number| self.partial(&name, cut.reduced_type(number), shape.clone(), &count))
            .collect();
        self.chunks.stages.insert(parts[0], chunking);
        let at = |first_axis: usize, chunk: Subscript| -> Vec<Subscript> {
            let from_start = |(at, axis): (usize, &Axis)| axis.lo.map(|id| id, |lo| Size::axis(first_axis + at) - lo);
            stage.axes[..rank].iter().enumerate().map(from_start).chain([chunk]).collect()
        };
        let first = reductions_into(&cut, &parts, &at(1, Subscript::Exact(Size::axis(0))));
        let mut second = epilogue(stage, |body, number| {
            let merged = body.add(Node::Reduced(number as u32), stage.reduced_type(number), stage.place);
            match stage.reductions[number].combiner.gives_index() {
                true => add_load(body, parts[number], ScalarType::I32, at(0, Subscript::Data(merged))),
                false => merged,
            }
        });
        second.axes.push(Axis { reduced: true, ..Axis::up_to("chunk", &count) });
        for (reduction, source) in stage.reductions.iter().zip(merged_from) {
            let term = add_load(
                &mut second.body,
                parts[source],
                cut.reduced_type(source),
                at(0, Subscript::Exact(Size::axis(rank))),
            );
            second.reductions.push(Reduction { term, contract: false, ..*reduction });
        }
        [first, second]
    }
}
