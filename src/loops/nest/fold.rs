//! A tile's accumulators: how they start, take a term, and merge.

use super::analysis::Analysis;
use super::arithmetic::lane_of;
use super::code::Code;
use super::tile::{Edge, Tile};
use crate::base::{Isa, ScalarType, Size};
use crate::loops::{Condition, Lane, Op, Type, Value};
use crate::tc::{Binary, Combiner, Compare, ExprId, Node, Reduction};

/// Only this many steps of `min` or `max` repay the test for NaN after them.
const OPTIMISTIC_STEPS: i64 = 96;
/// They must also take this many passes, if the number is known,
const OPTIMISTIC_PASSES: i64 = 9;
/// and otherwise be spread over this many accumulators.
const OPTIMISTIC_ACCUMULATORS: usize = 8;

/// One run of a tile's reductions.
pub struct Fold<'a> {
    pub analysis: &'a Analysis<'a>,
    pub terms: Vec<ExprId>,
    pub nodes: Vec<ExprId>,
    /// Each accumulator's point and reduction, and where it starts among the carried values.
    pub accumulators: Vec<(usize, Reduction, usize)>,
    /// Whether `min` and `max` may lose NaN.
    pub optimistic: bool,
}

/// How many values an accumulator is: the extreme and its index, for `argmin` and `argmax`.
pub fn width(reduction: Reduction) -> usize {
    if matches!(reduction.combiner, Combiner::ArgMin | Combiner::ArgMax) { 2 } else { 1 }
}

impl Fold<'_> {
    pub fn ty(&self, reduction: Reduction) -> ScalarType {
        self.analysis.nest.stage.body[reduction.term].ty
    }

    /// Whether to use the one-instruction `min` and `max`, and run again in the rare case that they meet a NaN.
    pub fn can_check_afterwards(&self) -> bool {
        let nest = self.analysis.nest;
        let picks = |r: &Reduction| matches!(r.combiner, Combiner::Min | Combiner::Max) && self.ty(*r).is_float();
        let ragged = nest.spans.contains(&None);
        let passes = nest.passes(nest.stage.parallel_rank());
        let steps = passes.unwrap_or(i64::MAX).saturating_mul(self.accumulators.len() as i64);
        self.analysis.target.isa != Isa::Portable
            && nest.stage.reductions.iter().all(picks)
            && !ragged
            && nest.companion.is_none()
            && steps >= OPTIMISTIC_STEPS
            && passes.map_or(self.accumulators.len() >= OPTIMISTIC_ACCUMULATORS, |passes| passes >= OPTIMISTIC_PASSES)
            && self.nodes.iter().all(|&id| !matches!(nest.stage.body[id].node, Node::Call(..)))
    }

    /// What the accumulators hold before any term. `argmin` and `argmax` start at `first_index`.
    pub fn identities(&self, code: &mut Code, first_index: &Size) -> Vec<Value> {
        let (nest, mut values) = (self.analysis.nest, Vec::new());
        for &(_, reduction, _) in &self.accumulators {
            let ty = self.ty(reduction);
            let lane = if ty == ScalarType::Bool { Lane::I32 } else { lane_of(ty) };
            let lanes = Type::new(nest.narrow.map_or(lane, Lane::integer), nest.tile.lanes);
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

    /// Folds in one term at each point.
    pub fn step(&self, code: &mut Code, tile: &mut Tile, mut values: Vec<Value>) -> Vec<Value> {
        tile.prefetch(code);

        for some in self.analysis.side_by_side(tile, &self.nodes) {
            tile.compute(code, &self.nodes, &some);
            for &(point, reduction, at) in self.accumulators.iter().filter(|(point, ..)| some.contains(point)) {
                let old = &mut values[at..at + width(reduction)];
                if let Some([a, b]) = self.factors_in_range(code, tile, point, reduction) {
                    old[0] = code.builder.mul_add(a, b, old[0]);
                    continue;
                }
                let new = self.fold_in(code, tile, point, reduction, old);
                let active = self.in_range(code, tile, point);
                for (old, new) in old.iter_mut().zip(new) {
                    *old = active.map_or(new, |active| code.builder.select(active, new, *old));
                }
            }
        }
        tile.raise_needed(code, &self.terms, &tile.points());
        tile.run_companion(code);
        values
    }

    /// If a vector of products reaches past the range: its factors, with zeros there. The sums then need no mask, and a
    /// tile has fewer factors than sums.
    fn factors_in_range(&self, code: &mut Code, tile: &mut Tile, point: usize, sum: Reduction) -> Option<[Value; 2]> {
        let nest = self.analysis.nest;
        let Node::Binary(Binary::Mul, a, b) = nest.stage.body[sum.term].node else { return None };
        let is_along_terms = nest.tile.vector == nest.order.last().copied();
        (is_along_terms && sum.contract && self.analysis.as_written(sum).is_none()).then_some(())?;
        let active = tile.active_mask(code, point)?;
        Some([a, b].map(|factor| {
            let value = tile.operand(code, factor, point, nest.tile.lanes);
            let zero = code.builder.bits(code.builder.ty(value), 0);
            if tile.is_masked_load(factor) { value } else { code.builder.select(active, value, zero) }
        }))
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
        match nest.stage.body[reduction.term].node {
            _ if let Some((a, (operator, by), b)) = self.analysis.as_written(reduction) => {
                let [a, by, b] = [a, by, b].map(|factor| tile.operand(code, factor, point, lanes));
                let scaled = code.binary(operator, ty, a, by);
                return vec![code.builder.mul_add(scaled, b, old[0])];
            }
            Node::Binary(Binary::Mul, a, b) if reduction.contract => {
                let [a, b] = [a, b].map(|factor| tile.operand(code, factor, point, lanes));
                return vec![code.builder.mul_add(a, b, old[0])];
            }
            Node::Dot(kind, a, b) => {
                let [a, b] = [a, b].map(|factor| tile.operand(code, factor, point, lanes));
                return vec![code.add_dot(kind, a, b, old[0])];
            }
            _ => {}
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
    pub fn merge(&self, code: &mut Code, reduction: Reduction, a: &[Value], b: &[Value]) -> Vec<Value> {
        match reduction.combiner {
            // In the order of `Op::Min` and `Op::Max`, so that the same zero comes out if the tile is run again.
            Combiner::Min if self.optimistic => vec![code.builder.apply(Op::PickLess, &[b[0], a[0]])],
            Combiner::Max if self.optimistic => vec![code.builder.apply(Op::PickGreater, &[b[0], a[0]])],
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

    /// An accumulator in narrow lanes, with those in each word of 32 bits merged.
    pub fn words(&self, code: &mut Code, reduction: Reduction, mut value: Value) -> Value {
        let lane = code.builder.ty(value).lane;
        for bits in [16, 8].into_iter().filter(|bits| *bits >= 8 * lane.bytes() as u64) {
            let words = code.builder.bitcast(value, Lane::I32);
            let high = code.builder.apply_bits(Op::UnsignedShr, words, bits);
            let high = code.builder.bitcast(high, lane);
            value = code.combine(reduction.combiner, self.ty(reduction), value, high);
        }
        let words = code.builder.bitcast(value, Lane::I32);
        code.wrap(words, self.ty(reduction))
    }

    /// A reduction's accumulators at a point, merged.
    pub fn copies(&self, code: &mut Code, values: &[Value], point: usize, number: usize) -> Vec<Value> {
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
    /// One step of a sum, product, minimum or maximum. Bools are 0 and 1 here.
    pub fn combine(&mut self, combiner: Combiner, ty: ScalarType, old: Value, new: Value) -> Value {
        let ty = if ty == ScalarType::Bool { ScalarType::I32 } else { ty };
        self.binary(combiner.operator(), ty, old, new)
    }
}
