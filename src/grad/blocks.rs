//! Recomputes a tensor that dwarfs those around it, a block of rows at a time, in place of keeping it and its adjoint.
//!
//! ```text
//! before:  P(i, j) = ..  (kept)              after:  for each block of i {
//!          dP(i, j) +=! dY(i, e) * V(j, e)               P(i, j) = ..    dP(i, j) +=! dY(i, e) * V(j, e)
//!          dV(j, e) +=! P(i, j) * dY(i, e)               dV(j, e) += P(i, j) * dY(i, e)  }
//! ```
//! It is legal when each stage has an axis for the rows, along which it reads the others' results only at its own row,
//! and a stage that sums over the rows is read by none of the others. Where a block of one head of attention is work
//! enough, the heads get a loop of their own around that, and so does any other dimension that no stage sums over.

use cranelift_entity::EntityRef;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::build::{Builder, bare, output, stage_over};
use super::edit::{self, Renaming};
use crate::base::{AxisSet, Size, Symbol};
use crate::tc::{Binary, Combiner, ExprId, Node, Op, Output, Stage, Subscript, TensorId};

/// A tensor is recomputed if it has more than this many times the elements of each of those around it,
const DWARFS: f64 = 4.0;
/// and more than this many bytes, which a second-level cache would hold,
const LEAST_BYTES: f64 = (256 << 10) as f64;
/// and no element is a sum of more terms than this.
const MOST_TERMS: i64 = 256;
/// A block has at least this many rows, so that contractions repay their packing,
const LEAST_ROWS: i64 = 64;
/// and about this many elements if the rows are short, so that threads have something to share.
const BLOCK_ELEMENTS: f64 = (1 << 18) as f64;
/// A last dimension up to this long, such as the coordinates of a point, would leave lanes idle.
const SHORT: i64 = 4;

/// The tensor that a stage with one output writes.
fn result(stage: &Stage) -> TensorId {
    stage.outputs[0].tensor
}

/// The stages that run block by block, and the operations of the backward pass that go before and after them.
struct Parts {
    before: Vec<Op>,
    /// Those of the forward pass.
    again: Vec<Stage>,
    backward: Vec<Stage>,
    after: Vec<Op>,
}

/// Where the rows are.
#[derive(Default)]
struct Rows {
    /// How many there are.
    extent: Size,
    /// How many a block has at most.
    most: i64,
    /// The axis of each stage, by its result.
    axes: FxHashMap<TensorId, usize>,
    /// The dimension of each result that has them.
    dimensions: FxHashMap<TensorId, usize>,
}

impl Rows {
    fn are_summed(&self) -> bool {
        self.axes.len() > self.dimensions.len()
    }

    /// The same rows, in copies of the stages.
    fn in_copies(&self, copies: &Renaming) -> Rows {
        let renamed = |all: &FxHashMap<TensorId, usize>| all.iter().map(|(old, &at)| (copies[old], at)).collect();
        Rows {
            extent: self.extent.clone(),
            most: self.most,
            axes: renamed(&self.axes),
            dimensions: renamed(&self.dimensions),
        }
    }
}

impl Builder<'_> {
    /// Rewrites the operations from `first` on, which are the adjoints of `forward`.
    pub fn recompute_in_blocks(&mut self, forward: &[Op], first: usize) {
        let stages = forward.iter().filter_map(Op::as_stage).filter(|stage| self.is_simple(stage)).collect_vec();
        let mut seen = FxHashSet::default();
        for seed in &stages {
            let is_large = |tensor| self.is_as_large(tensor, result(seed));
            if seen.contains(&result(seed)) || !is_large(result(seed)) || seed.inputs().any(is_large) {
                continue;
            }
            let large = self.connected(result(seed), forward.iter().chain(&self.ops[first..]));
            if let Some(parts) = self.parts(&stages, first, &large)
                && let Some(levels) = self.levels(&parts, result(seed))
            {
                self.ops.truncate(first);
                self.place = seed.place;
                self.emit_blocks(parts, &levels, &large);
            }
            seen.extend(large);
        }
    }

    /// The rows of each loop over blocks, outermost first.
    fn levels(&self, parts: &Parts, seed: TensorId) -> Option<Vec<Rows>> {
        let rank = self.func.tensors[seed].shape.len();
        let mut found = (0..rank).filter_map(|dimension| self.rows(parts, seed, dimension)).collect_vec();
        // To cut what is summed over shrinks the tensor most: fusion shares the loops over the rest by itself.
        let merit = |at: &usize| (found[*at].are_summed(), self.guess.value(&found[*at].extent) as i64);
        let mut rows = found.remove((0..found.len()).rev().max_by_key(merit)?);
        let mut row = self.elements(seed) / self.guess.value(&rows.extent);
        rows.most = match rows.extent.as_constant() {
            Some(_) => LEAST_ROWS.max((BLOCK_ELEMENTS / row) as i64),
            None => LEAST_ROWS,
        };
        found.retain(|other| !other.are_summed() && self.guess.value(&other.extent) > 1.0);
        row /= found.iter().map(|other| self.guess.value(&other.extent)).product::<f64>();
        // A smaller block fits in a tile, so each thread can have its own.
        if row * (rows.most as f64) < BLOCK_ELEMENTS {
            found.clear();
        }
        Some(found.into_iter().chain([rows]).collect())
    }

    /// Whether a stage has one output, and writes all of it.
    fn is_simple(&self, stage: &Stage) -> bool {
        matches!(&stage.outputs[..], [one] if self.is_whole(stage, one))
    }

    /// Whether a tensor is not dwarfed by another. If that has an unknown extent twice, that decides.
    fn is_as_large(&self, tensor: TensorId, other: TensorId) -> bool {
        let unknown = self.func.tensors[other].shape.iter().filter(|extent| extent.as_constant().is_none());
        match unknown.duplicates().next() {
            Some(extent) => self.func.tensors[tensor].shape.iter().filter(|own| *own == extent).count() > 1,
            None => self.bytes(other) > LEAST_BYTES && DWARFS * self.elements(tensor) >= self.elements(other),
        }
    }

    /// The tensors as large as one that operations connect it with.
    fn connected<'a>(&self, seed: TensorId, ops: impl Iterator<Item = &'a Op>) -> FxHashSet<TensorId> {
        let touched = |op: &Op| {
            [op.captures(), op.defines()].concat().into_iter().filter(|&one| self.is_as_large(one, seed)).collect_vec()
        };
        let (mut groups, mut large) = (ops.map(touched).collect_vec(), FxHashSet::from_iter([seed]));
        while let Some(at) = groups.iter().position(|group| group.iter().any(|tensor| large.contains(tensor))) {
            large.extend(groups.swap_remove(at));
        }
        large
    }

    /// Takes the backward pass apart, if all that touches some tensors can be run again or in blocks.
    fn parts(&mut self, forward: &[&Stage], first: usize, large: &FxHashSet<TensorId>) -> Option<Parts> {
        let touches = |op: &Op| op.captures().iter().chain(&op.defines()).any(|tensor| large.contains(tensor));
        let mut ops = Vec::new();
        for op in Vec::from(&self.ops[first..]) {
            match &op {
                // What is done with a sum over the rows must wait for all blocks.
                Op::Stage(stage) if touches(&op) && !stage.reductions.is_empty() && !large.contains(&result(stage)) => {
                    let is_bare =
                        self.is_simple(stage) && matches!(stage.body[stage.outputs[0].value].node, Node::Reduced(_));
                    ops.extend(
                        if is_bare { vec![stage.clone()] } else { self.split(stage, None) }.into_iter().map(Op::Stage),
                    );
                }
                _ => ops.push(op),
            }
        }
        let follows = spread(ops.iter(), &touches, Op::captures, Op::defines);
        let leads = spread(ops.iter().rev(), &touches, Op::defines, Op::captures).into_iter().rev();
        let mut parts = Parts { before: Vec::new(), again: Vec::new(), backward: Vec::new(), after: Vec::new() };
        for (op, follows, leads) in itertools::izip!(ops, follows, leads) {
            match (follows, leads) {
                (true, true) => parts.backward.push(op.as_stage().filter(|stage| self.is_simple(stage))?.clone()),
                (true, false) => parts.after.push(op),
                (false, _) => parts.before.push(op),
            }
        }

        let mut again = to_recompute(forward, large);
        let defined: FxHashSet<_> =
            again.iter().flat_map(Op::defines).chain(parts.backward.iter().map(result)).collect();
        edit::prune(&mut again, parts.backward.iter().flat_map(Stage::inputs), false);
        parts.again = again.iter().filter_map(Op::as_stage).cloned().collect();
        let is_cheap = |stage: &Stage| {
            let lengths = stage.axes[stage.parallel_rank()..].iter().filter_map(|axis| axis.length()?.as_constant());
            !large.contains(&result(stage)) || lengths.fold(1, i64::saturating_mul) <= MOST_TERMS
        };
        (large.is_subset(&defined) && !parts.backward.is_empty() && parts.again.iter().all(is_cheap)).then_some(parts)
    }

    /// Follows one dimension of a tensor to an axis of every stage.
    fn rows(&self, parts: &Parts, seed: TensorId, dimension: usize) -> Option<Rows> {
        let stages = parts.again.iter().chain(&parts.backward).collect_vec();
        let own: FxHashSet<TensorId> = stages.iter().map(|stage| result(stage)).collect();
        let extent = &self.func.tensors[seed].shape[dimension];
        let mut rows = Rows { extent: extent.clone(), most: 1, ..Rows::default() };
        let first = stages.iter().find(|stage| result(stage) == seed).or(stages.first())?;
        (self.func.tensors[result(first)].shape.get(dimension) == Some(extent)).then_some(())?;
        rows.dimensions.insert(result(first), dimension);
        while rows.axes.len() < stages.len() {
            let known = rows.axes.len();
            for stage in &stages {
                let reads = stage
                    .loads()
                    .filter(|(_, load)| own.contains(&load.tensor))
                    .map(|(_, load)| (load.tensor, &load.subscripts));
                let (reads, written) = (reads.collect_vec(), (result(stage), &stage.outputs[0].subscripts));
                let mut placed =
                    reads.iter().chain([&written]).filter_map(|(tensor, at)| Some(&at[*rows.dimensions.get(tensor)?]));
                let Some(subscript) = placed.next().cloned() else { continue };
                let Symbol::Axis(axis) = subscript.exact()?.as_symbol()? else { return None };
                let range = &stage.axes[axis as usize];
                let (lo, hi) = (range.lo.exact()?, range.hi.exact()?);
                (*lo == 0.into() && (hi == extent || hi.at_least(0) == *extent)).then_some(())?;
                for (tensor, at) in reads.iter().copied().chain((!range.reduced).then_some(written)) {
                    let position = at.iter().positions(|one| *one == subscript).exactly_one().ok()?;
                    (*rows.dimensions.entry(tensor).or_insert(position) == position).then_some(())?;
                }
                rows.axes.insert(result(stage), axis as usize);
            }
            (rows.axes.len() > known).then_some(())?;
        }
        let is_legal = |stage: &&Stage| {
            let is_sum = matches!(stage.body[stage.outputs[0].value].node, Node::Reduced(0))
                && stage.reductions[0].combiner == Combiner::Add;
            let is_unread = || stages.iter().all(|other| !other.inputs().contains(&result(stage)));
            let reads_rows = stage.loads().filter(|(_, load)| own.contains(&load.tensor)).all(|(_, load)| {
                let row = Subscript::Exact(Size::axis(rows.axes[&result(stage)]));
                rows.dimensions.get(&load.tensor).is_some_and(|&at| load.subscripts[at] == row)
            });
            reads_rows && (!stage.axes[rows.axes[&result(stage)]].reduced || (is_sum && is_unread()))
        };
        stages.iter().all(is_legal).then_some(rows)
    }

    /// Emits the backward pass again. The last block overlaps the one before, so that all have one shape.
    fn emit_blocks(&mut self, parts: Parts, levels: &[Rows], large: &FxHashSet<TensorId>) {
        let (rows @ Rows { extent, most, .. }, inner) = levels.split_first().expect("there is a loop");
        let count = extent.ceil_div(*most);
        let length = match extent.as_constant() {
            Some(_) => extent.ceil_div(&count),
            None if *most == 1 => 1.into(),
            None => extent.at_most(*most),
        };
        let moves = inner.is_empty();
        self.ops.extend(parts.before);
        let (dropped, kept): (Vec<&Stage>, Vec<&Stage>) =
            parts.backward.iter().partition(|stage| large.contains(&result(stage)));
        let zeros = |stage: &&Stage| {
            let start = self.func.twin(result(stage));
            self.zeros(start)
        };
        let inits = kept.iter().map(zeros).collect_vec();
        let (mut ops, results) = self.aside(|this| {
            this.repeat(("block", count.clone(), false), &inits, |this, block, wholes| {
                let own = block * &length;
                let start = if &count * &length == *extent { own.clone() } else { own.at_most(extent - &length) };
                let (first, mut parts_of) = (this.ops.len(), Renaming::default());
                for stage in parts.again.iter().chain(&parts.backward) {
                    let so_far = kept.iter().position(|other| result(other) == result(stage)).map(|at| wholes[at]);
                    let part =
                        this.emit_part(stage, rows, &parts_of, [&start, &(&own - &start), &length], so_far, moves);
                    parts_of.insert(result(stage), part);
                }
                if !inner.is_empty() {
                    let mut again = this.ops[first..].iter().filter_map(Op::as_stage).cloned().collect_vec();
                    let backward = again.split_off(parts.again.len());
                    this.ops.truncate(first + again.len());
                    let inner = inner.iter().map(|rows| rows.in_copies(&parts_of)).collect_vec();
                    let large = large.iter().filter_map(|tensor| parts_of.get(tensor)).copied().collect();
                    this.emit_blocks(Parts { before: Vec::new(), again, backward, after: Vec::new() }, &inner, &large);
                }
                let joined = |(stage, &whole): (&&Stage, &TensorId)| match rows.dimensions.get(&result(stage)) {
                    Some(&dimension) => this.place_part(parts_of[&result(stage)], whole, dimension, &start, moves),
                    None => parts_of[&result(stage)],
                };
                kept.iter().zip(wholes).map(joined).collect()
            })
        });
        edit::rename(&mut ops, &results.into_iter().zip(kept.iter().map(|stage| result(stage))).collect());
        // The large adjoints stay too, in case one is asked for itself. Otherwise they are pruned.
        self.ops.extend(ops.into_iter().chain(dropped.into_iter().cloned().map(Op::Stage)).chain(parts.after));
    }

    /// Emits a stage for the rows of one block, of which the first `repeated` have been summed over already.
    fn emit_part(
        &mut self,
        stage: &Stage,
        rows: &Rows,
        parts: &Renaming,
        [start, repeated, length]: [&Size; 3],
        so_far: Option<TensorId>,
        moves: bool,
    ) -> TensorId {
        let axis = rows.axes[&result(stage)];
        let (mut written, mut stage) = (stage.outputs[0].clone(), stage.clone());
        let moved = |size: &Size| size.replace(Symbol::Axis(axis as u32), &(Size::axis(axis) + start));
        stage.rebuild(moved, |body, _, mut expr, place| {
            if let Node::Load(load) = &mut expr.node
                && let Some(&part) = parts.get(&load.tensor)
            {
                load.subscripts[rows.dimensions[&load.tensor]] = Subscript::Exact(Size::axis(axis));
                load.subscripts.rotate_right(self.moved_forward(load.tensor, moves));
                load.tensor = part;
            }
            body.add(expr.node, expr.ty, place)
        });
        stage.axes[axis].hi = Subscript::Exact(length.clone());
        let part = self.func.twin(written.tensor);
        written.value = stage.outputs[0].value;
        match (rows.dimensions.get(&written.tensor), so_far) {
            (Some(&dimension), _) => self.func.tensors[part].shape[dimension] = length.clone(),
            (None, so_far) => {
                if *repeated != 0.into() {
                    self.skip_rows(&mut stage, axis, repeated);
                }
                let mut exprs = self.exprs(&mut stage.body);
                let old = exprs.load(so_far.expect("a sum over the rows is small"), &written.subscripts);
                written.value = exprs.binary(Binary::Add, old, written.value);
            }
        }
        let moved = self.moved_forward(written.tensor, moves && !stage.axes[axis].reduced);
        self.func.tensors[part].shape.rotate_right(moved);
        written.subscripts.rotate_right(moved);
        self.store(stage, Output { tensor: part, base: None, ..written })
    }

    /// Makes the terms of the first so many rows zero. Of a product only the smaller factor changes, so it stays one.
    fn skip_rows(&self, stage: &mut Stage, axis: usize, count: &Size) {
        let (term, extents) = (stage.reductions[0].term, self.guess.extents(stage));
        let used = stage.body.axes_used(AxisSet::EMPTY);
        let points = |id: ExprId| (used[id.index()] | AxisSet::of(axis)).iter().map(|at| extents[at]).product::<f64>();
        let mut exprs = self.exprs(&mut stage.body);
        let is_new = exprs.is_nonnegative(&(Size::axis(axis) - count));
        stage.reductions[0].term = match exprs.body[term].node {
            Node::Binary(Binary::Mul, a, b) => {
                let (smaller, larger) = if points(a) <= points(b) { (a, b) } else { (b, a) };
                let guarded = exprs.only_if(&[is_new], smaller);
                exprs.binary(Binary::Mul, larger, guarded)
            }
            _ => exprs.only_if(&[is_new], term),
        };
        stage.contract();
    }

    /// How many of a tensor's last dimensions come first in a block of it: one, if it is too short for a vector.
    /// Only the innermost loop `moves` any.
    fn moved_forward(&self, tensor: TensorId, moves: bool) -> usize {
        let [_, _, .., last] = &self.func.tensors[tensor].shape[..] else { return 0 };
        usize::from(moves && last.as_constant().is_some_and(|extent| extent <= SHORT))
    }

    /// Emits a copy of a block into its place.
    fn place_part(&mut self, part: TensorId, whole: TensorId, dimension: usize, start: &Size, moves: bool) -> TensorId {
        let (mut shape, moved) = (self.func.tensors[part].shape.clone(), self.moved_forward(whole, moves));
        shape.rotate_left(moved);
        let mut stage = stage_over(&shape, self.place);
        let (mut from, mut to) = (bare(shape.len()), bare(shape.len()));
        from.rotate_right(moved);
        to[dimension] = Subscript::Exact(Size::axis(dimension) + start);
        let (value, tensor) = (self.exprs(&mut stage.body).load(part, &from), self.func.twin(whole));
        self.store(stage, Output { base: Some(whole), ..output(tensor, to, value) })
    }
}

/// The stages of the forward pass that write some large tensors, and those that must be run again with them.
fn to_recompute(forward: &[&Stage], large: &FxHashSet<TensorId>) -> Vec<Op> {
    // A sum may round differently this time, so whatever could be compared with it is computed again too.
    let (mut again, mut changed) = (Vec::new(), large.clone());
    for stage in forward {
        let is_sum = stage.reductions.iter().any(|reduction| reduction.combiner == Combiner::Add);
        if large.contains(&result(stage)) || (!is_sum && stage.inputs().any(|input| changed.contains(&input))) {
            changed.insert(result(stage));
            again.push(Op::Stage((*stage).clone()));
        }
    }
    again
}

/// For each operation, whether it is a start, or `takes` what an earlier one that is marked `gives`.
fn spread<'a>(
    ops: impl Iterator<Item = &'a Op>,
    is_start: &impl Fn(&Op) -> bool,
    takes: fn(&Op) -> Vec<TensorId>,
    gives: fn(&Op) -> Vec<TensorId>,
) -> Vec<bool> {
    let mut reached = FxHashSet::default();
    let mark = |op: &Op| {
        let is_marked = is_start(op) || takes(op).iter().any(|tensor| reached.contains(tensor));
        reached.extend(gives(op).into_iter().filter(|_| is_marked));
        is_marked
    };
    ops.map(mark).collect()
}
