//! Scales the result of a sum in place of each of its terms, and sums as written where that is out of range.
//!
//! ```text
//! before:  s += a(k) * c      after:  s = (sum of a(k)) * c, and the sum as written if that is not finite
//! ```
//! `tc/rounding.rs` decides which factors may move.

use itertools::{Itertools, izip};

use super::analysis::Analysis;
use super::code::Code;
use super::reduce::Results;
use super::tile::Tile;
use crate::base::Size;
use crate::loops::{Block, Condition, Lane, Op, Type, Value};
use crate::tc::{Axis, Binary, ExprId, Node, Reduction, Scaled};

impl Analysis<'_> {
    /// The results of a tile's reductions, some of which have scalings.
    pub(super) fn scaled_results(&self, code: &mut Code, tile: &Tile, scaled: &[Scaled]) -> Results {
        let reductions = scaled.iter().map(|one| one.reduction).collect_vec();
        let mut results = self.results(code, tile, &reductions);
        let numbers = scaled.iter().positions(|one| !one.scalings.is_empty()).collect_vec();
        let points = tile.points();
        let mut doubts = Vec::new();
        for &number in &numbers {
            let sums = std::mem::take(&mut results[number]);
            results[number] = self.scale(code, tile, &scaled[number], &sums);
            let lost = self.nest.is_regrouped.then(|| self.may_have_underflowed(code, tile, &scaled[number], &sums));
            for (at, &point) in points.iter().enumerate() {
                let overflowed = code.is_not_finite(results[number][at]);
                let doubt = lost.as_ref().map_or(overflowed, |lost| code.logic(Op::Or, overflowed, lost[at]));
                doubts.push(tile.only_active(code, doubt, point));
            }
        }
        let any = doubts[1..].iter().fold(doubts[0], |any, &doubt| code.logic(Op::Or, any, doubt));
        let any = code.builder.op(Op::Any, Type::BOOL, &[any]);

        // A result that is not in doubt stays, so that no point's bits depend on which others share its tile.
        let usual = numbers.iter().flat_map(|&number| results[number].clone()).collect_vec();
        let again = code.arm(|code| {
            let mut tile = tile.clone();
            tile.is_rerun = true;
            let as_written = self.results(code, &tile, &self.nest.stage.reductions);
            let as_written = numbers.iter().flat_map(|&number| &as_written[number]);
            izip!(&doubts, as_written, &usual)
                .map(|(&doubt, &new, &old)| code.builder.select(doubt, new, old))
                .collect()
        });
        let chosen = code.builder.choose(any, true, [again, Block::yielding(usual)]);
        for (&number, values) in numbers.iter().zip(chosen.chunks(points.len())) {
            results[number] = values.to_vec();
        }
        results
    }

    /// For the whole term `a * b * by` of a regrouped sum, which the program has as `a * by * b`: those parts.
    pub(super) fn as_written(&self, reduction: Reduction) -> Option<(ExprId, (Binary, ExprId), ExprId)> {
        let stage = &self.nest.stage;
        (self.nest.is_regrouped && stage.reductions == [reduction]).then_some(())?;
        let Node::Binary(operator, product, by) = stage.body[reduction.term].node else { return None };
        let Node::Binary(Binary::Mul, a, b) = stage.body[product].node else { return None };
        Some((a, (operator, by), b))
    }

    /// Where a regrouped sum is tiny and its scaling enlarges it. Its products may then have lost what those of the
    /// program keep.
    fn may_have_underflowed(&self, code: &mut Code, tile: &Tile, scaled: &Scaled, sums: &[Value]) -> Vec<Value> {
        /// Each term loses less than the least subnormal, so a sum so many times the least normal number has lost
        /// less than its last bit, even with 2^24 terms.
        const MARGIN: f64 = (1 << 24) as f64;
        let ty = code.builder.ty(sums[0]);
        let least_normal = if ty.lane == Lane::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        let [one, tiny] = [1.0, MARGIN * least_normal].map(|value| code.builder.float(ty, value));
        let gains = self.scale(code, tile, scaled, &vec![one; sums.len()]);
        let is_lost = |(&sum, gain): (&Value, Value)| {
            let [sum, gain] = [sum, gain].map(|value| code.builder.apply(Op::Abs, &[value]));
            let tests = [(sum, tiny), (one, gain)].map(|(less, more)| code.builder.compare(Condition::Lt, less, more));
            code.builder.apply(Op::And, &tests)
        };
        sums.iter().zip(gains).map(is_lost).collect()
    }

    /// The sums at each point, scaled. A point with no terms keeps its zero, and may not be able to read its factors.
    fn scale(&self, code: &mut Code, tile: &Tile, scaled: &Scaled, sums: &[Value]) -> Vec<Value> {
        let factors: Vec<ExprId> = scaled.scalings.iter().map(|(_, by)| *by).collect();
        let points = tile.points();
        let has_terms = points.iter().map(|&point| self.has_terms(code, tile, point)).collect_vec();
        let mut sums = sums.to_vec();
        for conditions in has_terms.iter().unique() {
            let alike = has_terms.iter().positions(|other| other == conditions).collect_vec();
            let unscaled = alike.iter().map(|&at| sums[at]).collect();
            let scaled = code.guarded(conditions, unscaled, |code, unscaled| {
                let mut tile = tile.clone();
                let points = alike.iter().map(|&at| points[at]).collect_vec();
                tile.compute(code, &self.cone(&factors), &points);
                tile.raise_needed(code, &factors, &points);
                let scale = |(point, mut sum): (usize, Value)| {
                    for &(operator, by) in &scaled.scalings {
                        let factor = tile.operand(code, by, point, tile.output_lanes());
                        sum = code.binary(operator, self.nest.stage.body[by].ty, sum, factor);
                    }
                    // As written, a sum is never a negative zero.
                    code.builder.apply_bits(Op::Add, sum, 0)
                };
                points.into_iter().zip(unscaled).map(scale).collect()
            });
            alike.into_iter().zip(scaled).for_each(|(at, value)| sums[at] = value);
        }
        sums
    }

    /// Sizes that are all at least 0 if a point has terms.
    fn has_terms(&self, code: &mut Code, tile: &Tile, point: usize) -> Vec<Size> {
        let stage = &self.nest.stage;
        let length = |depth: usize| {
            let axis = self.nest.order[depth];
            let Axis { lo, hi, .. } = &stage.axes[axis];
            let mut tile = tile.clone();
            match &self.nest.spans[axis] {
                Some(span) => span.len.clone(),
                None => tile.bound(code, hi, point) - tile.bound(code, lo, point),
            }
        };
        (stage.parallel_rank()..stage.axes.len()).map(length).map(|length| length - 1).collect()
    }
}

impl Code<'_> {
    /// Where a float is infinite or NaN.
    fn is_not_finite(&mut self, value: Value) -> Value {
        let zero_or_nan = self.builder.apply(Op::Sub, &[value, value]);
        self.builder.compare(Condition::Ne, zero_or_nan, zero_or_nan)
    }
}
