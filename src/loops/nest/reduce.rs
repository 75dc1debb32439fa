//! The loops over a tile's reduction axes, with an accumulator in a register for each point.

use super::analysis::Analysis;
use super::arithmetic::lane_of;
use super::code::Code;
use super::tile::{Cursor, Edge, Tile};
use crate::base::{Isa, ScalarType, Size};
use crate::loops::{Access, Block, Condition, Inst, Lane, Op, Part, Type, Value};
use crate::schedule::plan::{Span, TERMS_PER_BLOCK};
use crate::tc::{Binary, Combiner, Compare, ExprId, FaultKind, Node, Reduction, Site, Subscript};

/// An accumulator of the second level takes this many blocks before it is added to one of the third.
const BLOCKS_PER_GROUP: i64 = 256;
/// Short loops are unrolled while that makes no more than this many instructions, roughly.
const UNROLL_BUDGET: i64 = 160;
/// Only this many steps of `min` or `max` repay the test for NaN after them.
const OPTIMISTIC_STEPS: i64 = 96;

/// One run of a tile's reductions.
struct Fold<'a> {
    analysis: &'a Analysis<'a>,
    terms: Vec<ExprId>,
    nodes: Vec<ExprId>,
    /// Each accumulator's point and reduction, and where it starts among the carried values.
    accumulators: Vec<(usize, Reduction, usize)>,
    /// Whether `min` and `max` may lose NaN.
    optimistic: bool,
}

impl Analysis<'_> {
    /// The range of the reduction loop at some depth.
    pub fn span(&self, code: &mut Code, tile: &mut Tile, depth: usize) -> Span {
        let (stage, axis) = (&self.nest.stage, self.nest.order[depth]);
        self.nest.spans[axis].clone().or(tile.range.clone()).unwrap_or_else(|| {
            let [lo, hi] = [&stage.axes[axis].lo, &stage.axes[axis].hi].map(|bound| match bound {
                Subscript::Exact(size) => tile.at(size, 0),
                Subscript::Data(id) => tile.data_bound(code, *id),
            });
            Span::new(lo.clone(), hi - lo)
        })
    }

    /// Runs a tile's reductions, and gives their nodes the results.
    pub fn reduce(&self, code: &mut Code, tile: &mut Tile) {
        let stage = &self.nest.stage;
        self.compute_calls_early(code, tile);
        let innermost = self.nest.order[stage.axes.len() - 1];
        let copies = Cursor { start: 0.into(), count: self.nest.tile.unroll[innermost], edge: Edge::Whole };
        let (mut accumulators, mut next) = (Vec::new(), 0);
        for (point, &reduction) in itertools::iproduct!(tile.entering(innermost, copies).points(), &stage.reductions) {
            accumulators.push((point, reduction, next));
            next += width(reduction);
        }
        let terms: Vec<ExprId> = stage.reductions.iter().map(|reduction| reduction.term).collect();
        let mut fold = Fold { analysis: self, nodes: self.cone(&terms), terms, accumulators, optimistic: false };
        fold.optimistic = fold.can_check_afterwards();
        let mut values = fold.run(code, tile);
        if fold.optimistic {
            fold.optimistic = false;
            let met_nan = code.builder.effect(Type::BOOL, Inst::TakeInvalid);
            let again = code.arm(|code| {
                let exact = fold.run(code, tile);
                code.builder.effect(Type::BOOL, Inst::TakeInvalid);
                exact
            });
            values = code.builder.choose(met_nan, true, [again, Block { insts: Vec::new(), yields: values }]);
        }
        for (id, expr) in stage.body.iter() {
            let Node::Reduced(number) = expr.node else { continue };
            let (points, reduction) = (tile.points(), stage.reductions[number as usize]);
            let mut results: Vec<_> =
                points.iter().map(|&point| fold.copies(code, &values, point, number as usize)).collect();
            if tile.output_lanes() == 1 {
                results = code.across_lanes(results, |code, a, b| fold.merge(code, reduction, a, b));
            }
            for (point, result) in points.into_iter().zip(results) {
                let value = match result[..] {
                    [truth] if fold.ty(reduction) == ScalarType::Bool => code.is_nonzero(truth),
                    _ => result[result.len() - 1],
                };
                tile.remember(id, point, value);
            }
        }
    }
}

/// How many values an accumulator is: the extreme and its index, for `argmin` and `argmax`.
fn width(reduction: Reduction) -> usize {
    if matches!(reduction.combiner, Combiner::ArgMin | Combiner::ArgMax) { 2 } else { 1 }
}

impl Fold<'_> {
    fn ty(&self, reduction: Reduction) -> ScalarType {
        self.analysis.nest.stage.body[reduction.term].ty
    }

    /// Whether to use the one-instruction `min` and `max`, and run again in the rare case that they meet a NaN.
    fn can_check_afterwards(&self) -> bool {
        let nest = self.analysis.nest;
        let picks = |r: &Reduction| matches!(r.combiner, Combiner::Min | Combiner::Max) && self.ty(*r).is_float();
        let ragged = nest.spans.contains(&None);
        let steps =
            nest.passes(nest.stage.parallel_rank()).unwrap_or(i64::MAX).saturating_mul(self.accumulators.len() as i64);
        self.analysis.target.isa != Isa::Portable
            && nest.stage.reductions.iter().all(picks)
            && !ragged
            && steps >= OPTIMISTIC_STEPS
            && nest.passes(nest.stage.parallel_rank()).map_or(self.accumulators.len() >= 8, |passes| passes > 8)
            && self.nodes.iter().all(|&id| !matches!(nest.stage.body[id].node, Node::Call(..)))
    }

    fn run(&self, code: &mut Code, tile: &Tile) -> Vec<Value> {
        let stage = &self.analysis.nest.stage;
        let mut tile = tile.clone();
        let first = self.analysis.span(code, &mut tile, stage.parallel_rank());
        if let (Some(reduction), None) =
            (stage.reductions.iter().find(|r| width(**r) == 2), &self.analysis.nest.spans[stage.axes.len() - 1])
        {
            let name = if reduction.combiner == Combiner::ArgMin { "argmin" } else { "argmax" };
            let message = format!("`{name}` has nothing to choose from: its range is empty");
            let (len, one) = (code.size(&first.len), code.builder.index(1));
            let empty = code.builder.compare(Condition::Lt, len, one);
            code.fail_if(empty, &Site { kind: FaultKind::Arithmetic, message, place: stage.place }, |_| Vec::new());
        }
        let start = self.identities(code, &first.lo);
        self.axis(code, &tile, stage.parallel_rank(), &first, start)
    }

    fn identities(&self, code: &mut Code, first_index: &Size) -> Vec<Value> {
        let (nest, mut values) = (self.analysis.nest, Vec::new());
        for &(_, reduction, _) in &self.accumulators {
            let ty = self.ty(reduction);
            let lanes = Type::new(if ty == ScalarType::Bool { Lane::I32 } else { lane_of(ty) }, nest.tile.lanes);
            let bits = reduction.combiner.identity(ty);
            values.push(if ty.is_float() {
                code.builder.float(lanes, f64::from_bits(bits))
            } else {
                code.builder.bits(lanes, bits)
            });
            if width(reduction) == 2 {
                values.push(code.linear_lanes(first_index, 0, lanes.with(Lane::I32)));
            }
        }
        values
    }

    /// One loop. A long sum of floats stops after each block to move its accumulators into those of a higher level.
    /// Those are kept in memory, where a sum that turns out short never touches them.
    fn axis(&self, code: &mut Code, tile: &Tile, depth: usize, span: &Span, values: Vec<Value>) -> Vec<Value> {
        let (nest, short) =
            (self.analysis.nest, tile.interior && tile.range.is_some() && !self.analysis.interior.is_empty());
        let (Some(block), Some((sums, level_bytes)), false) = (self.block(depth, span), &nest.sums, short) else {
            return self.terms_along(code, tile, depth, span, values);
        };
        let grouped =
            span.longest().zip(block.as_constant()).is_none_or(|(most, block)| most / block > BLOCKS_PER_GROUP);
        let level = |number: usize| sums + (2 * (depth - nest.stage.parallel_rank()) + number) as i64 * level_bytes;
        let levels: Vec<Size> = (0..=usize::from(grouped)).map(level).collect();
        let (empty, several) = (self.identities(code, &span.lo), [&span.len - &block - 1]);
        code.rarely(&several, Vec::new(), |code, none| {
            levels.iter().for_each(|level| code.keep(level, &empty));
            none
        });
        let values = code.repeat_at_least_once(&span.len.ceil_div(&block), values, |code, done, values| {
            let mut part = span.tile(&done, &block);
            part.len = code.settled(&part.len);
            let values = self.terms_along(code, tile, depth, &part, values);
            code.rarely(&[&span.len - (&done + 1) * &block - 1], values, |code, values| {
                let mut sums = self.merge_kept(code, &levels[0], &values);
                if let Some(higher) = levels.get(1) {
                    sums = code.rarely(&[-(done + 1).floor_rem(BLOCKS_PER_GROUP)], sums, |code, sums| {
                        let sums = self.merge_kept(code, higher, &sums);
                        code.keep(higher, &sums);
                        empty.clone()
                    });
                }
                code.keep(&levels[0], &sums);
                empty.clone()
            })
        });
        code.rarely(&several, values, |code, values| {
            levels.iter().fold(values, |values, level| self.merge_kept(code, level, &values))
        })
    }

    /// How many values of a loop's axis make a block, unless it needs none.
    fn block(&self, depth: usize, span: &Span) -> Option<Size> {
        let (nest, axis) = (self.analysis.nest, self.analysis.nest.order[depth]);

        let outermost = nest.order[nest.stage.parallel_rank()..depth]
            .iter()
            .all(|&outer| nest.spans[outer].as_ref().is_some_and(|s| s.len == 1.into()));
        let inner_window = !outermost && span.longest().is_none() && nest.windows & 1 << axis != 0;
        let short = span.len == 1.into() || nest.passes(depth).is_some_and(|passes| passes <= TERMS_PER_BLOCK);
        (!inner_window && !short).then_some(())?;
        let passes = |&inner: &usize| match &nest.spans[inner] {
            Some(span) => span.most.ceil_div(nest.tile.width(inner) as i64).at_most(TERMS_PER_BLOCK).at_least(1),
            None => TERMS_PER_BLOCK.into(),
        };
        let inner = nest.order[depth + 1..]
            .iter()
            .map(passes)
            .fold(Size::constant(1), |all, one| (all * one).at_most(TERMS_PER_BLOCK));
        Some(Size::constant(TERMS_PER_BLOCK).floor_div(inner) * nest.tile.width(axis) as i64)
    }

    /// Some accumulators, merged with those kept at an address.
    fn merge_kept(&self, code: &mut Code, address: &Size, values: &[Value]) -> Vec<Value> {
        let merged = |&(_, reduction, first): &(usize, Reduction, usize)| {
            let own = first..first + width(reduction);
            let read = |at: usize| {
                let (ty, access) = (code.builder.ty(values[at]), code.kept(address, at, values[at]));
                code.builder.load_here(ty, access)
            };
            let kept: Vec<Value> = own.clone().map(read).collect();
            self.merge(code, reduction, &kept, &values[own])
        };
        self.accumulators.iter().flat_map(merged).collect()
    }

    fn terms_along(
        &self,
        code: &mut Code,
        tile: &Tile,
        depth: usize,
        span: &Span,
        mut values: Vec<Value>,
    ) -> Vec<Value> {
        let (nest, axis) = (self.analysis.nest, self.analysis.nest.order[depth]);
        let mut visit = |code: &mut Code, cursor: Cursor, values: Vec<Value>| {
            let mut tile = tile.entering(axis, cursor);
            if depth + 1 == nest.order.len() {
                return self.step(code, &mut tile, values);
            }
            let inner = self.analysis.span(code, &mut tile, depth + 1);
            self.axis(code, &tile, depth + 1, &inner, values)
        };
        let size = (self.accumulators.len() + self.nodes.len()) as i64 * if tile.interior { 1 } else { 4 };
        let calls = self.nodes.iter().any(|&id| matches!(nest.stage.body[id].node, Node::Call(..)));
        // Outside a loop, a `min` that loses NaN might be moved away from the test for that.
        let short = !calls
            && !self.optimistic
            && nest.passes(depth).is_some_and(|passes| passes.saturating_mul(size) <= UNROLL_BUDGET);
        match span.len.as_constant().filter(|_| short && nest.tile.width(axis) == 1) {
            Some(len) => {
                for step in 0..len {
                    values = visit(code, Cursor { start: &span.lo + step, count: 1, edge: Edge::Whole }, values);
                    // Windows overlap, and share loads if there are registers to spare for them.
                    if 2 * values.len() > self.analysis.target.vector_registers() || depth + 1 < nest.order.len() {
                        code.builder.forget_loads();
                    }
                }
                values
            }
            None => self.analysis.sweep(code, axis, span, values, &mut visit),
        }
    }

    /// Folds in one term at each point.
    fn step(&self, code: &mut Code, tile: &mut Tile, mut values: Vec<Value>) -> Vec<Value> {
        tile.prefetch(code);

        for some in self.analysis.side_by_side(tile, &self.nodes) {
            tile.compute(code, &self.nodes, &some);
            for &(point, reduction, at) in self.accumulators.iter().filter(|(point, ..)| some.contains(point)) {
                let old = &mut values[at..at + width(reduction)];
                let new = self.fold_in(code, tile, point, reduction, old);
                let active = self.in_range(code, tile, point);
                for (old, new) in old.iter_mut().zip(new) {
                    *old = active.map_or(new, |active| code.builder.select(active, new, *old));
                }
            }
        }
        tile.raise_needed(code, &self.terms);
        values
    }

    /// Where a point's terms are within the innermost range, unless they all are.
    fn in_range(&self, code: &mut Code, tile: &Tile, point: usize) -> Option<Value> {
        let (nest, axis) = (self.analysis.nest, *self.analysis.nest.order.last()?);
        if nest.tile.vector == Some(axis) {
            return tile.active_mask(code, point);
        }
        let Edge::Ragged(left) = &tile.cursors[axis].edge else { return None };
        let (position, left) = (code.builder.index(self.analysis.position(point, axis) as i64), code.size(left));
        let within = code.builder.compare(Condition::Lt, position, left);
        Some(code.spread(within, nest.tile.lanes))
    }

    fn fold_in(
        &self,
        code: &mut Code,
        tile: &mut Tile,
        point: usize,
        reduction: Reduction,
        old: &[Value],
    ) -> Vec<Value> {
        let (nest, ty) = (self.analysis.nest, self.ty(reduction));
        let lanes = nest.tile.lanes;
        let product = reduction.contract || nest.pairs;
        if let (&Node::Binary(Binary::Mul, a, b), true) = (&nest.stage.body[reduction.term].node, product) {
            let [a, b] = [a, b].map(|factor| tile.operand(code, factor, point, lanes));
            let sum = if nest.pairs {
                code.builder.apply(Op::DotPairs, &[a, b, old[0]])
            } else {
                code.builder.mul_add(a, b, old[0])
            };
            return vec![sum];
        }
        let mut term = tile.operand(code, reduction.term, point, lanes);
        if ty == ScalarType::Bool {
            term = code.count_of(term, Lane::I32);
        }
        if width(reduction) == 1 {
            return self.merge(code, reduction, old, &[term]);
        }
        let axis = nest.stage.axes.len() - 1;
        let step = i64::from(nest.tile.vector == Some(axis));
        let index = code.linear_lanes(&tile.at(&Size::axis(axis), point), step, Type::new(Lane::I32, lanes));
        let wins = self.beats(code, reduction, term, old[0]);
        vec![code.builder.select(wins, term, old[0]), code.builder.select(wins, index, old[1])]
    }

    /// Where `new` is strictly nearer the extreme than `old`. NaN is the nearest.
    fn beats(&self, code: &mut Code, reduction: Reduction, new: Value, old: Value) -> Value {
        let ty = Some(self.ty(reduction)).filter(|ty| *ty != ScalarType::Bool).unwrap_or(ScalarType::I32);
        let (low, high) = if reduction.combiner == Combiner::ArgMin { (new, old) } else { (old, new) };
        if !ty.is_float() {
            return code.compare(Compare::Lt, ty, low, high);
        }
        let (loses, is_number) = (code.compare(Compare::Le, ty, high, low), code.compare(Compare::Eq, ty, old, old));
        code.builder.apply(Op::AndNot, &[loses, is_number])
    }

    /// Two accumulators as one.
    fn merge(&self, code: &mut Code, reduction: Reduction, a: &[Value], b: &[Value]) -> Vec<Value> {
        match reduction.combiner {
            Combiner::Min if self.optimistic => vec![code.builder.apply(Op::PickLess, &[a[0], b[0]])],
            Combiner::Max if self.optimistic => vec![code.builder.apply(Op::PickGreater, &[a[0], b[0]])],
            Combiner::ArgMin | Combiner::ArgMax => {
                let (wins, loses) = (self.beats(code, reduction, b[0], a[0]), self.beats(code, reduction, a[0], b[0]));
                let earlier = code.builder.compare(Condition::Lt, b[1], a[1]);
                let wins_tie = code.logic(Op::AndNot, loses, earlier);
                let chosen = code.logic(Op::Or, wins, wins_tie);
                vec![code.builder.select(chosen, b[0], a[0]), code.builder.select(chosen, b[1], a[1])]
            }
            combiner => vec![code.combine(combiner, self.ty(reduction), a[0], b[0])],
        }
    }

    /// A reduction's accumulators at a point, merged.
    fn copies(&self, code: &mut Code, values: &[Value], point: usize, number: usize) -> Vec<Value> {
        let nest = self.analysis.nest;
        let (reduction, innermost) = (nest.stage.reductions[number], nest.order[nest.order.len() - 1]);
        let own = self.accumulators.iter().skip(number).step_by(nest.stage.reductions.len());
        let own = own.filter(|(other, ..)| self.analysis.moved(*other, innermost, 0) == point);
        let mut copies: Vec<Vec<Value>> = own.map(|&(_, _, at)| values[at..at + width(reduction)].to_vec()).collect();
        while copies.len() > 1 {
            let pair = |pair: &[Vec<Value>]| {
                pair.get(1).map_or_else(|| pair[0].clone(), |b| self.merge(code, reduction, &pair[0], b))
            };
            copies = copies.chunks(2).map(pair).collect();
        }
        copies.swap_remove(0)
    }
}

impl Code<'_> {
    /// The place of a value, among some that are kept at an address.
    fn kept(&mut self, address: &Size, position: usize, value: Value) -> Access {
        let element = match self.builder.ty(value).lane {
            Lane::F32 => ScalarType::F32,
            Lane::F64 => ScalarType::F64,
            Lane::I64 => ScalarType::I64,
            _ => ScalarType::I32,
        };
        let address = self.address(&(address + (position * self.builder.target().vector_bytes()) as i64));
        Access { address, element, part: Part::All }
    }

    fn keep(&mut self, address: &Size, values: &[Value]) {
        for (position, &value) in values.iter().enumerate() {
            let access = self.kept(address, position, value);
            self.builder.store(value, access);
        }
    }

    /// One step of a sum, product, minimum or maximum. Bools are 0 and 1 here.
    pub fn combine(&mut self, combiner: Combiner, ty: ScalarType, old: Value, new: Value) -> Value {
        let ty = if ty == ScalarType::Bool { ScalarType::I32 } else { ty };
        self.binary(combiner.operator(), ty, old, new)
    }
}
