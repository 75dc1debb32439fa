//! Lets a reduction follow an earlier stage chunk by chunk, and so find in its own cache what that has just touched.
//!
//! ```text
//! R(i) = B(i) - A(i)           each chunk of R is summed by the thread that wrote it
//! s +=! R(i) * R(i)
//!
//! Q(i) +=! A(i, j) * P(j)      each chunk of the rows of A comes from memory once
//! S(j) +=! A(i, j) * R(i)
//! ```

use cranelift_entity::EntityRef;
use itertools::{Itertools, iproduct};

use super::{Chunking, Splitter, fixed_lengths};
use crate::base::{AxisSet, Size, Symbol};
use crate::schedule::fitted;
use crate::tc::sharing::whole_output;
use crate::tc::{Group, MAX_AXES, MAX_RANK, Op, Output, Stage, Subscript, TensorId};

/// A reduction is moved up past no more stages than this, to follow another.
const MAX_PASSED: usize = 8;

/// A stage that a reduction can follow.
pub struct Leader {
    /// Its position in its block.
    position: usize,
    /// How it is cut.
    chunking: Chunking,
    /// The reduction with an axis for the chunks, their number, and how it is cut.
    chunks: (Stage, Size, Chunking),
}

/// The tensors that a stage reads along all of its axes, each with the axis of its first dimension.
fn passes(stage: &Stage) -> Vec<(TensorId, usize)> {
    let whole = stage.loads().map(|(_, load)| load).filter(|load| {
        load.subscripts.iter().map(Subscript::axes).collect::<AxisSet>() == AxisSet::below(stage.axes.len())
    });
    whole.filter_map(|load| Some((load.tensor, load.subscripts.first()?.axes().only()?))).collect()
}

impl Splitter<'_> {
    /// The stage among those `done` that a reduction to one value can follow chunk by chunk.
    pub fn producer(&self, reduction: &Stage, done: &[Op]) -> Option<Leader> {
        let points = self.guess.points(reduction);
        let is_long = points >= fitted::FEWEST_FOLLOWING_CHUNKS * fitted::FOLLOWING_POINTS as f64;
        (is_long && reduction.parallel_rank() == 0 && !reduction.folds_in_order()).then_some(())?;
        let terms = reduction.body.reachable(reduction.reductions.iter().map(|one| one.term));
        let reads_of = |output: &Output| {
            let tensor = output.tensor;
            let reads = reduction.loads().filter(|(id, load)| terms[id.index()] && load.tensor == tensor);
            reads.map(|(_, load)| load).collect_vec()
        };
        let recent = done.iter().map(Op::as_stage).enumerate().rev().take(MAX_PASSED);
        let mut recent = recent.map_while(|(position, stage)| Some((position, stage?)));
        let (position, stage) = recent.find(|(_, stage)| stage.outputs.iter().any(|one| !reads_of(one).is_empty()))?;

        // Each output is cut along its first dimension, which is where every read must have the same axis.
        let along = |output| whole_output(self.func, stage, output)?.first().copied();
        let written = stage.outputs.iter().map(along).all_equal_value().ok()??;
        let mut reads = stage.outputs.iter().flat_map(reads_of).map(|load| load.subscripts[0].exact()?.as_symbol());
        let Symbol::Axis(read) = reads.all_equal_value().ok()?? else { return None };
        let ours = &reduction.axes[read as usize];
        let theirs = &stage.axes[written];
        let is_light = stage.reductions.is_empty() || stage.parallel_rank() == 1;
        let suits = (&ours.lo, &ours.hi) == (&theirs.lo, &theirs.hi)
            && is_light
            && self.is_uncut(stage)
            && stage.axes.len() < MAX_AXES
            && (points / 2.0..=points * fitted::HEAVIEST_FOLLOWED).contains(&self.guess.points(stage))
            && self.guess.extents(reduction)[read as usize] >= fitted::FEWEST_FOLLOWING_CHUNKS;
        let mut others = fixed_lengths(reduction).filter(|_| suits)?;
        let length = others.remove(read as usize).at_least(0);
        let unit = if others.is_empty() { fitted::CHUNK_MULTIPLE } else { 1 };
        let least = Size::from(fitted::FOLLOWING_POINTS).ceil_div(others.into_iter().product::<Size>().at_least(1));
        // Workers share a power of two evenly, so each gets the rows that it has in other loops too.
        let fitting = length.floor_div(least.at_least(1)).at_most(fitted::MOST_FOLLOWING_CHUNKS);
        let count = fitting.as_constant().map_or(fitted::MOST_FOLLOWING_CHUNKS, |count| 1 << count.max(1).ilog2());
        let width = length.ceil_div(count).at_least(least).at_least(1).ceil_div(unit) * unit;
        let chunks = self.chunk_along(reduction, read as usize, width.clone())?;
        Some(Leader { position, chunking: Chunking { axis: written + 1, width }, chunks })
    }

    /// The stage among those `done` that goes row by row through a large tensor whose rows a reduction sums up.
    pub fn row_pass(&self, reduction: &Stage, done: &[Op]) -> Option<Leader> {
        let terms = reduction.body.reachable(reduction.reductions.iter().map(|one| one.term));
        let reads = || reduction.loads().filter(|(id, _)| terms[id.index()]).map(|(_, load)| load);
        for (position, op) in done.iter().enumerate().rev().take(MAX_PASSED) {
            let stage = op.as_stage()?;
            let Some((row, summed)) = self.common_rows(stage, reduction) else {
                reads().all(|load| !op.defines().contains(&load.tensor)).then_some(())?;
                continue;
            };
            // What the reduction needs of that stage must be in the same chunk.
            let is_in_step = |output: &Output| {
                let dimension =
                    whole_output(self.func, stage, output).and_then(|axes| axes.iter().position(|at| *at == row));
                let mut reads = reads().filter(|load| load.tensor == output.tensor);
                dimension
                    .is_some_and(|at| reads.all(|load| load.subscripts[at] == Subscript::Exact(Size::axis(summed))))
            };
            (self.is_uncut(stage) && stage.outputs.iter().all(is_in_step)).then_some(())?;
            let mut others = fixed_lengths(reduction)?;
            let length = others.remove(summed);
            let points = others.into_iter().product::<Size>().at_least(1);
            // Long rows go in blocks, so a chunk of them need not fit in the cache.
            let of_long_rows = length.at_most(&points).floor_div(fitted::ROW_PASS_CHUNKS);
            let rows = Size::from(fitted::ROW_PASS_POINTS).ceil_div(points).at_least(of_long_rows);
            let width = rows.at_least(1).ceil_div(fitted::ROW_PASS_ROWS) * fitted::ROW_PASS_ROWS;
            let chunks = self.chunk_along(reduction, summed, width.clone())?;
            (self.guess.value(&chunks.1) >= fitted::FEWEST_FOLLOWING_CHUNKS).then_some(())?;
            return Some(Leader { position, chunking: Chunking { axis: row + 1, width }, chunks });
        }
        None
    }

    /// Whether a stage neither runs in chunks nor writes partial results.
    fn is_uncut(&self, stage: &Stage) -> bool {
        self.chunks.of(stage).is_none() && !self.chunks.is_partial(stage.outputs[0].tensor)
    }

    /// Moves each pass along rows ahead of a neighbouring one down the same columns, so that the second can follow it.
    pub fn put_rows_first(&self, ops: &mut [Op]) {
        for at in 1..ops.len() {
            let Some((columns, rows)) = ops[at - 1].as_stage().zip(ops[at].as_stage()) else { continue };
            let is_independent = || rows.inputs().all(|tensor| !ops[at - 1].defines().contains(&tensor));
            if self.common_rows(rows, columns).is_some() && is_independent() {
                ops.swap(at - 1, at);
            }
        }
    }

    /// If two stages each read every element of one large tensor once, and only the second reduces its first dimension:
    /// their axes for that.
    fn common_rows(&self, rows: &Stage, columns: &Stage) -> Option<(usize, usize)> {
        let is_large =
            |stage: &Stage| self.guess.points(stage) >= fitted::LEAST_ROW_PASS && stage.axes.len() < MAX_RANK;
        let suits = !columns.reductions.is_empty() && !columns.folds_in_order() && !columns.is_scatter();
        (suits && is_large(rows) && is_large(columns)).then_some(())?;
        let mut pairs = iproduct!(passes(rows), passes(columns)).filter(|(a, b)| a.0 == b.0).map(|(a, b)| (a.1, b.1));
        pairs.find(|&(row, summed)| {
            let ours = &rows.axes[row];
            let theirs = &columns.axes[summed];
            !ours.reduced && theirs.reduced && (&ours.lo, &ours.hi) == (&theirs.lo, &theirs.hi)
        })
    }

    /// Puts the chunks of a reduction in a group with the stage that it follows, and then merges them.
    pub fn follow(&mut self, reduction: Stage, Leader { position, chunking, chunks }: Leader, done: &mut Vec<Op>) {
        let [first, second] = self.reduction(&reduction, chunks).map(Op::Stage);
        let leader = done.remove(position);
        self.chunks.followed.insert(leader.defines()[0], chunking);
        done.insert(position, Op::Group(Group { body: vec![leader, first] }));
        done.push(second);
    }
}
