//! The loops over a tile's reduction axes, with an accumulator in a register for each point.

use super::analysis::{Analysis, Touch};
use super::code::Code;
use super::fold::{Fold, width};
use super::tile::{Cursor, Edge, Tile};
use crate::base::{ScalarType, Size};
use crate::loops::{Block, Condition, Inst, Type, Value};
use crate::schedule::plan::{MAX_TAPS, Span};
use crate::schedule::route::small_step;
use crate::tc::{Combiner, ExprId, FaultKind, Node, Reduction, Site};

/// A group of terms is a whole number of 128-bit vectors of floats or of doubles.
const TERMS_IN_GROUP: i64 = 4;
/// Short loops are unrolled while that makes no more than this many instructions, roughly.
const UNROLL_BUDGET: i64 = 160;
/// Checks and clamps make a tile at the border about this many times as long.
const BORDER_GROWTH: i64 = 4;

/// For each reduction of a stage, its result at each point of a tile.
pub type Results = Vec<Vec<Value>>;

impl Analysis<'_> {
    /// The range of the reduction loop at some depth. If the tile's rows have different ones, it holds them all.
    pub fn span(&self, code: &mut Code, tile: &mut Tile, depth: usize) -> Span {
        let (stage, axis) = (&self.nest.stage, self.nest.order[depth]);
        self.nest.spans[axis].clone().or(tile.range.clone()).unwrap_or_else(|| {
            let [lo, hi] = match self.ranges_of_rows(code, tile) {
                Some((_, los, his)) => [Size::least(los), Size::greatest(his)],
                None => [&stage.axes[axis].lo, &stage.axes[axis].hi].map(|bound| tile.bound(code, bound, 0)),
            };
            Span::new(lo.clone(), hi - lo)
        })
    }

    /// If a tile has rows along which the range slopes: that axis, and where each row's range starts and ends.
    fn ranges_of_rows(&self, code: &mut Code, tile: &mut Tile) -> Option<(usize, Vec<Size>, Vec<Size>)> {
        let (stage, axis) = (&self.nest.stage, self.nest.stage.slope_axis()?);
        let (rows, range) = (Some(tile.cursors[axis].count).filter(|rows| *rows > 1)?, stage.axes.last()?);
        let mut each = |bound| (0..rows).map(|row| tile.bound(code, bound, self.moved(0, axis, row))).collect();
        Some((axis, each(&range.lo), each(&range.hi)))
    }

    /// Runs a tile's reductions, and gives their nodes the results.
    pub fn reduce(&self, code: &mut Code, tile: &mut Tile) {
        let stage = &self.nest.stage;
        self.compute_calls_early(code, tile);
        let results = match self.scaled.iter().all(|one| one.scalings.is_empty()) {
            true => self.results(code, tile, &stage.reductions),
            false => self.scaled_results(code, tile, &self.scaled),
        };
        for (id, expr) in stage.body.iter() {
            let Node::Reduced(number) = expr.node else { continue };
            for (point, &value) in tile.points().into_iter().zip(&results[number as usize]) {
                tile.remember(id, point, value);
            }
        }
    }

    /// Runs the loops of some reductions, which stand for the stage's own.
    pub(super) fn results(&self, code: &mut Code, tile: &Tile, reductions: &[Reduction]) -> Results {
        let stage = &self.nest.stage;
        let innermost = self.nest.order[stage.axes.len() - 1];
        let copies = Cursor { start: 0.into(), count: self.nest.tile.unroll[innermost], edge: Edge::Whole };
        let (mut accumulators, mut next) = (Vec::new(), 0);
        for (point, &reduction) in itertools::iproduct!(tile.entering(innermost, copies).points(), reductions) {
            accumulators.push((point, reduction, next));
            next += width(reduction);
        }
        let terms: Vec<ExprId> = reductions.iter().map(|reduction| reduction.term).collect();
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
            values = code.builder.choose(met_nan, true, [again, Block::yielding(values)]);
        }
        let finish = |(number, &reduction): (usize, &Reduction)| {
            let mut results: Vec<_> =
                tile.points().into_iter().map(|point| fold.copies(code, &values, point, number)).collect();
            if tile.output_lanes() == 1 {
                for result in results.iter_mut().filter(|_| self.nest.narrow.is_some()) {
                    result[0] = fold.words(code, reduction, result[0]);
                }
                results = code.across_lanes(results, |code, a, b| fold.merge(code, reduction, a, b));
            }
            let value = |result: Vec<Value>| match result[..] {
                [truth] if fold.ty(reduction) == ScalarType::Bool => code.is_nonzero(truth),
                _ => result[result.len() - 1],
            };
            results.into_iter().map(value).collect()
        };
        reductions.iter().enumerate().map(finish).collect()
    }
}

impl Fold<'_> {
    fn run(&self, code: &mut Code, tile: &Tile) -> Vec<Value> {
        let stage = &self.analysis.nest.stage;
        let mut tile = tile.clone();
        let first = self.analysis.span(code, &mut tile, stage.parallel_rank());
        self.require_a_choice(code, &first);
        let start = self.identities(code, &first.lo);
        match self.analysis.ranges_of_rows(code, &mut tile) {
            Some((axis, los, his)) => self.sloping(code, &tile, axis, [los, his], start),
            None => self.axis(code, &tile, stage.parallel_rank(), &first, start),
        }
    }

    /// Fails if an `argmin` or `argmax` has a range that varies, and that is empty here.
    fn require_a_choice(&self, code: &mut Code, range: &Span) {
        let (nest, stage) = (self.analysis.nest, &self.analysis.nest.stage);
        let varies = nest.spans[stage.axes.len() - 1].is_none();
        let Some(reduction) = stage.reductions.iter().find(|r| varies && width(**r) == 2) else { return };
        let name = if reduction.combiner == Combiner::ArgMin { "argmin" } else { "argmax" };
        let message = format!("`{name}` has nothing to choose from: its range is empty");
        let (len, one) = (code.size(&range.len), code.builder.index(1));
        let empty = code.builder.compare(Condition::Lt, len, one);
        code.fail_if(empty, &Site { kind: FaultKind::Arithmetic, message, place: stage.place }, |_| Vec::new());
    }

    /// Takes the rows together through the terms that they all have, and one by one through those before and after.
    fn sloping(
        &self,
        code: &mut Code,
        tile: &Tile,
        axis: usize,
        [los, his]: [Vec<Size>; 2],
        mut values: Vec<Value>,
    ) -> Vec<Value> {
        let (depth, start) = (self.analysis.nest.stage.parallel_rank(), Size::greatest(los.clone()));
        let end = Size::least(his.clone()).at_least(&start);
        let between = |lo: Size, hi: Size| Span::new(lo.clone(), hi - lo);
        // What a row has by itself is short, unless data gives the ranges.
        let is_short = self.analysis.nest.stage.axes[depth].interval().is_some();
        let alone = if is_short { Fold::terms_along } else { Fold::axis };
        for (row, (lo, hi)) in los.iter().zip(&his).enumerate() {
            values = alone(self, code, &tile.row(axis, row), depth, &between(lo.clone(), hi.at_most(&start)), values);
        }
        values = self.axis(code, tile, depth, &between(start, end.clone()), values);
        for (row, (lo, hi)) in los.iter().zip(his).enumerate() {
            values = alone(self, code, &tile.row(axis, row), depth, &between(lo.at_least(&end), hi), values);
        }
        values
    }

    /// Folds in the terms of a span of one reduction axis, with no blocks: in a loop, or unrolled if they are few.
    pub(super) fn terms_along(
        &self,
        code: &mut Code,
        tile: &Tile,
        depth: usize,
        span: &Span,
        mut values: Vec<Value>,
    ) -> Vec<Value> {
        let (nest, axis) = (self.analysis.nest, self.analysis.nest.order[depth]);
        let visit = |code: &mut Code, tile: &Tile, cursor: Cursor, values: Vec<Value>| {
            let mut tile = tile.entering(axis, cursor);
            if depth + 1 == nest.order.len() {
                return self.step(code, &mut tile, values);
            }
            let inner = self.analysis.span(code, &mut tile, depth + 1);
            self.axis(code, &tile, depth + 1, &inner, values)
        };
        let size = (self.accumulators.len() + self.nodes.len()) as i64 * if tile.interior { 1 } else { BORDER_GROWTH };
        let calls = self.nodes.iter().any(|&id| matches!(nest.stage.body[id].node, Node::Call(..)));
        // Outside a loop, a `min` that loses NaN might be moved away from the test for that.
        let short = !calls
            && !self.optimistic
            && nest.passes(depth).is_some_and(|passes| passes.saturating_mul(size) <= UNROLL_BUDGET);
        let rest;
        let mut span = span;
        if depth + 1 == nest.order.len() && !short && self.groups_terms(tile, span) {
            let groups = span.len.floor_div(TERMS_IN_GROUP).at_least(0);
            values = code.repeat(&groups, values, |code, done, values| {
                (0..TERMS_IN_GROUP).fold(values, |values, term| {
                    let start = &done * TERMS_IN_GROUP + term + &span.lo;
                    let mut tile = tile.clone();
                    tile.term_in_group = Some(term as usize);
                    visit(code, &tile, Cursor { start, count: 1, edge: Edge::Whole }, values)
                })
            });
            rest = Span::new(&groups * TERMS_IN_GROUP + &span.lo, &span.len - groups * TERMS_IN_GROUP);
            span = &rest;
        }
        let in_a_loop = |code: &mut Code, values: Vec<Value>| {
            self.analysis.sweep(code, axis, span, values, &mut |code, cursor, values| visit(code, tile, cursor, values))
        };
        let Some(len) = span.len.as_constant().filter(|_| nest.tile.width(axis) == 1) else {
            return in_a_loop(code, values);
        };
        let term = |step: i64| Cursor { start: &span.lo + step, count: 1, edge: Edge::Whole };
        match self.sliding_rows(tile, depth).filter(|_| !calls && !self.optimistic && len <= MAX_TAPS) {
            // Each element is read once, for all the rows that need it. Each row still takes its terms in order.
            Some(across) => {
                let rows = tile.cursors[across].count as i64;
                for (element, row) in itertools::iproduct!(0..rows + len - 1, 0..rows) {
                    if (0..len).contains(&(element - row)) {
                        values = visit(code, &tile.row(across, row as usize), term(element - row), values);
                    }
                }
                values
            }
            None if short => (0..len).fold(values, |values, step| {
                let values = visit(code, tile, term(step), values);
                // Windows overlap, and share loads if there are registers to spare for them.
                if 2 * values.len() > self.analysis.target.vector_registers() || depth + 1 < nest.order.len() {
                    code.builder.forget_loads();
                }
                values
            }),
            None => in_a_loop(code, values),
        }
    }

    /// Whether the innermost loop should take its terms in groups, so that each row loads a factor once for several.
    fn groups_terms(&self, tile: &Tile, span: &Span) -> bool {
        let nest = self.analysis.nest;
        let axis = nest.order[nest.order.len() - 1];
        let is_consecutive = |&id: &ExprId| {
            tile.route(Touch::Read(id)).stride(axis) == Some((nest.stage.body[id].ty.bytes() as i64).into())
        };
        nest.tile.width(axis) == 1
            && span.longest().is_none_or(|most| most >= TERMS_IN_GROUP)
            && nest.tile.has_room_for_rows(self.analysis.target)
            && self.analysis.lane_factors.iter().any(is_consecutive)
    }

    /// The axis of a tile's rows, if the innermost loop is a window that slides along it in a plain filter.
    fn sliding_rows(&self, tile: &Tile, depth: usize) -> Option<usize> {
        let (nest, window) = (self.analysis.nest, self.analysis.nest.order[depth]);
        let slides = |&axis: &usize| {
            let is_step = |size: &Size| {
                small_step(size, window).is_some_and(|step| step != 0 && Some(step) == small_step(size, axis))
            };
            tile.cursors[axis].count > 1
                && nest.tile.vector != Some(axis)
                && nest.stage.exact_reads().any(|size| size.unclamped().is_some_and(|(plain, _)| is_step(&plain)))
        };
        let is_filter = nest.order[nest.stage.parallel_rank()..].iter().all(|&axis| {
            nest.windows.contains(axis) || nest.spans[axis].as_ref().is_some_and(|span| span.len == 1.into())
        });
        (0..nest.stage.parallel_rank())
            .find(slides)
            .filter(|_| is_filter && depth + 1 == nest.order.len() && tile.only.is_none())
    }
}
