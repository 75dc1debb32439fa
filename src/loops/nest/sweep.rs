//! The loops over a nest's parallel axes: whole tiles, then what is left over.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::analysis::Analysis;
use super::code::Code;
use super::leftovers::{Leftover, in_one_tile};
use super::tile::{Cursor, Edge, Tile};
use crate::base::size::Interval;
use crate::base::{AxisSet, Isa, Size, Symbol};
use crate::loops::{Inst, Value};
use crate::schedule::plan::Span;
use crate::tc::{ExprId, Node, Output};

/// The most evaluations of a built-in that are interleaved.
const CHAINS: usize = 4;

/// The code for one tile, given where it is and the values carried into it.
pub type Visit<'v> = dyn FnMut(&mut Code, Cursor, Vec<Value>) -> Vec<Value> + 'v;

impl Analysis<'_> {
    /// Builds the nest.
    pub fn emit(&self, code: &mut Code) {
        code.place = self.nest.stage.place;
        let parallel = self.nest.spans[..self.nest.stage.parallel_rank()].iter().flatten();
        let lengths: Vec<Size> = parallel.map(|span| span.len.clone()).chain(self.nest.when.clone()).collect();
        code.when_positive(&lengths, |code| {
            code.builder.fence();
            code.builder.anchor();
            self.parallel(code, Tile::new(self), 0);
            if self.streamed_axis().is_some() {
                code.builder.push(Inst::FinishStreams);
            }
            code.builder.fence();
        });
    }

    /// Builds a nest that is one whole tile, given the values of some of its loads at each point. It gives those of
    /// its outputs, and leaves some of them `unwritten`.
    pub fn emit_tile(&self, code: &mut Code, loads: &[(ExprId, Vec<Value>)], unwritten: Vec<usize>) -> Vec<Value> {
        let mut tile = Tile::new(self);
        tile.unwritten = unwritten;
        tile.given = Some(loads.iter().map(|(id, _)| *id).collect());
        for (id, values) in loads {
            values.iter().enumerate().for_each(|(point, value)| tile.remember(*id, point, *value));
        }
        let written = self.parallel(code, tile, 0);
        code.builder.fence();
        written
    }

    /// The loops from some depth inwards. It gives the values that are written, if the tile asks for them.
    fn parallel(&self, code: &mut Code, mut tile: Tile, depth: usize) -> Vec<Value> {
        if depth == self.testing_depth && !tile.tested {
            return self.interior_or_border(code, tile, depth);
        }
        let next = self.nest.order[..self.nest.stage.parallel_rank()].get(depth);
        let Some((axis, mut span)) = next.and_then(|&axis| Some((axis, self.nest.spans[axis].clone()?))) else {
            return self.finish(code, tile);
        };
        self.compute_calls_early(code, &mut tile);
        let mut visit = |code: &mut Code, cursor, _| self.parallel(code, tile.entering(axis, cursor), depth + 1);
        if let Some(part) = self.nest.part.as_ref().filter(|part| part.depth == depth + 1) {
            code.guarded(&[-&part.count + 1], Vec::new(), |code, none| self.sweep(code, axis, &span, none, &mut visit));
            code.when_positive(&[&part.count - 1], |code| self.sweep_part(code, &tile, axis, &span, part, &mut visit));
            return Vec::new();
        }
        if let Some(points) = self.points_to_alignment(code, &tile, axis, &span) {
            let first = Cursor { start: span.lo.clone(), count: 1, edge: Edge::Whole };
            code.when_positive(std::slice::from_ref(&points), |code| _ = visit(code, first, Vec::new()));
            span = Span::new(&span.lo + &points, &span.len - points);
        }
        self.sweep(code, axis, &span, Vec::new(), &mut visit)
    }

    /// Visits the tiles along an axis.
    pub fn sweep(
        &self,
        code: &mut Code,
        axis: usize,
        span: &Span,
        carried: Vec<Value>,
        visit: &mut Visit,
    ) -> Vec<Value> {
        let tile = &self.nest.tile;
        let (count, width) = (tile.unroll[axis], tile.width(axis) as i64);
        let lanes = width / count as i64;
        let is_narrow = self.nest.narrow.is_some();
        if width > 1 && (lanes == 1 || count == 1) && self.nest.spans[axis].is_none() {
            return sweep_ragged(code, (count, width), span, carried, &mut |code, cursor, carried| {
                self.heed_stop(code, axis);
                visit(code, cursor, carried)
            });
        }
        if let Some(vectors) = known_vectors(span, lanes).filter(|_| !is_narrow && self.interior.is_empty()) {
            return code.guarded(&[&span.len - 1], carried, |code, carried| {
                (0..vectors).step_by(count).fold(carried, |carried, first| {
                    let count = (vectors - first).min(count as i64);
                    let left = &span.len - (vectors - 1) * lanes;
                    let edge = if first + count == vectors { Edge::Ragged(left) } else { Edge::Whole };
                    visit(code, Cursor { start: &span.lo + first * lanes, count: count as usize, edge }, carried)
                })
            });
        }
        if self.masks_last_vector(axis, span) {
            return self.sweep_masked(code, axis, span, carried, visit);
        }
        let whole = if span.longest().is_some_and(|most| most < width) { 0.into() } else { span.len.floor_div(width) };
        let carried = code.repeat(&whole, carried, |code, done, carried| {
            self.heed_stop(code, axis);
            visit(code, Cursor { start: done * width + &span.lo, count, edge: Edge::Whole }, carried)
        });
        if width == 1 {
            return carried;
        }
        let (start, left) = (&whole * width + &span.lo, &span.len - whole * width);
        self.sweep_leftover(code, Leftover { axis, span, start, left, count, lanes }, carried, visit)
    }

    /// Visits tiles that each need only a part of their last vector, and then one tile of the vectors that are left.
    fn sweep_masked(
        &self,
        code: &mut Code,
        axis: usize,
        span: &Span,
        carried: Vec<Value>,
        visit: &mut Visit,
    ) -> Vec<Value> {
        let count = self.nest.tile.unroll[axis];
        let lanes = self.nest.tile.width(axis) as i64 / count as i64;
        let mut tile = |code: &mut Code, first: Size, count: usize, carried| {
            let edge = Edge::Ragged(&span.len - (&first + (count as i64 - 1)) * lanes);
            visit(code, Cursor { start: first * lanes + &span.lo, count, edge }, carried)
        };
        let vectors = span.len.ceil_div(lanes).at_least(0);
        let tiles = code.settled(&vectors.floor_div(count as i64));
        let carried = code.repeat(&tiles, carried, |code, done, carried| {
            self.heed_stop(code, axis);
            tile(code, done * count as i64, count, carried)
        });
        let first = tiles * count as i64;
        let left = code.settled(&(vectors - &first));
        in_one_tile(code, count, &left, carried, |code, count, carried| tile(code, first.clone(), count, carried))
    }

    /// Whether a contraction's tiles all mask their last vector, so that more of a dynamic length goes in whole tiles.
    /// Only AVX-512 does that for nothing.
    fn masks_last_vector(&self, axis: usize, span: &Span) -> bool {
        let nest = self.nest;
        self.target.isa == Isa::Avx512
            && nest.tile.vector == Some(axis)
            && nest.tile.unroll[axis] > 1
            && span.lengths.is_none()
            && !nest.stage.axes[axis].reduced
            && self.interior.iter().all(|condition| !condition.axes().contains(axis))
            && nest.narrow.is_none()
            && nest.stage.is_contraction()
    }

    /// Computes now the built-ins that the loops still to come would not change. The builder moves everything else out
    /// of loops by itself, but not code that branches.
    pub fn compute_calls_early(&self, code: &mut Code, tile: &mut Tile) {
        let stage = &self.nest.stage;
        let open = AxisSet::from_iter((0..stage.axes.len()).filter(|&axis| tile.cursors[axis].count > 0));
        let has_terms = |span: &Option<Span>| span.as_ref().is_some_and(|span| span.len.as_constant() > Some(0));
        let terms_run = self.nest.spans[stage.parallel_rank()..].iter().all(has_terms);
        let written = stage.body.reachable(stage.outputs.iter().flat_map(Output::roots));
        let mut late = vec![false; stage.body.len()];
        let mut calls = Vec::new();
        for (id, expr) in stage.body.iter() {
            let at = id.index();
            late[at] = matches!(expr.node, Node::Reduced(_)) || expr.node.operands().iter().any(|o| late[o.index()]);
            let ready = !late[at] && !self.fallible[at] && self.axes[at].is_subset(open) && (terms_run || written[at]);
            calls.extend((ready && matches!(expr.node, Node::Call(..))).then_some(id));
        }
        if !calls.is_empty() {
            tile.compute(code, &self.cone(&calls), &tile.points());
        }
    }

    /// Builds what is inside some loops twice: with no checks or clamps for the interior, and with them for the border.
    fn interior_or_border(&self, code: &mut Code, mut tile: Tile, depth: usize) -> Vec<Value> {
        tile.tested = true;
        let rank = self.nest.stage.parallel_rank();
        if self.nest.spans[rank..] == [None] {
            tile.range = Some(self.span(code, &mut tile, rank));
        }
        let range = |(axis, span): (usize, &Option<Span>)| {
            let (span, cursor) = (span.as_ref().or(tile.range.as_ref())?, &tile.cursors[axis]);
            let interval = match cursor.count {
                0 => span.interval(),
                count => {
                    let width = (self.nest.tile.width(axis) / self.nest.tile.unroll[axis] * count) as i64;
                    let back = if let Edge::Back(back) = cursor.edge { back.into() } else { 0 };
                    Interval::up_to(
                        &(&cursor.start - if count == 1 { back } else { 0 }),
                        &(&cursor.start + (width - back)),
                    )
                }
            };
            Some((Symbol::Axis(axis as u32), interval))
        };
        let ranges: Vec<_> = self.nest.spans.iter().enumerate().filter_map(range).collect();
        let mut conditions: Vec<Size> =
            self.interior.iter().map(|condition| condition.interval(&ranges).first).collect();
        // A range that data decides is usually short, and then its sum needs no blocks.
        if let Some((range, sums)) = tile.range.as_ref().zip(self.nest.sums.as_ref()).filter(|_| !conditions.is_empty())
        {
            conditions.push(-&range.len + sums.block * self.nest.tile.width(rank) as i64);
        }
        // A leftover tile along an axis that has a border is at that border.
        let bordered: AxisSet = self.interior.iter().map(Size::axes).collect();
        let full = |axis: usize| tile.is_whole(axis) && tile.cursors[axis].count == self.nest.tile.unroll[axis];
        let hopeless =
            conditions.iter().any(Size::overflows) || (0..rank).any(|axis| bordered.contains(axis) && !full(axis));
        match if hopeless { Ok(false) } else { code.all_nonnegative(&conditions) } {
            Ok(interior) => {
                tile.interior = interior;
                self.parallel(code, tile, depth)
            }
            Err(inside) => {
                let arms = [true, false].map(|interior| {
                    let mut tile = tile.clone();
                    tile.interior = interior;
                    // A map's tile is short, so it pays to keep its addresses outside the choice.
                    match interior && self.nest.stage.reductions.is_empty() {
                        true => code.builder.open_likely_arm(),
                        false => code.builder.open_arm(),
                    }
                    let written = self.parallel(code, tile, depth);
                    code.builder.close_arm(written)
                });
                code.builder.choose(inside, false, arms)
            }
        }
    }

    /// Runs the reductions of one tile, and computes and writes its outputs.
    fn finish(&self, code: &mut Code, mut tile: Tile) -> Vec<Value> {
        let stage = &self.nest.stage;
        tile.prefetch_next_tile(code);
        if stage.reductions.is_empty() {
            tile.prefetch(code)
        } else {
            self.reduce(code, &mut tile)
        }
        let roots: Vec<ExprId> = stage.outputs.iter().flat_map(Output::roots).collect();
        let (nodes, points) = (self.cone(&roots), tile.points());
        let crowded =
            stage.reductions.is_empty() && 2 * points.len() * stage.outputs.len() >= self.target.vector_registers();
        // Values that wait for the others hold registers, but none may be written while it can still be read.
        let at_once = crowded
            && self.repeatable
            && !roots.iter().any(|root| self.fallible[root.index()])
            && !tile.stores_across();
        for some in self.side_by_side(&tile, &nodes) {
            tile.compute(code, &nodes, &some);
            if at_once {
                tile.store_all(code, &some);
            }
        }
        if !at_once {
            tile.raise_needed(code, &roots, &points);
            tile.store_all(code, &points);
        }
        let wanted = itertools::iproduct!(&stage.outputs, points).filter(|_| tile.given.is_some()).collect_vec();
        wanted.into_iter().map(|(output, point)| tile.operand(code, output.value, point, tile.output_lanes())).collect()
    }

    /// A tile's points, in the batches to compute some nodes in. A built-in is a long chain of instructions, which
    /// keeps the processor busy only beside others; anything else is done point by point, in few registers.
    pub fn side_by_side(&self, tile: &Tile, nodes: &[ExprId]) -> Vec<Vec<usize>> {
        let is_call = |&&id: &&ExprId| {
            matches!(self.nest.stage.body[id].node, Node::Call(..)) && self.varies(id)
                || self.invariant_division == Some(id)
        };
        let mut points = tile.points();
        if self.has_chains {
            return vec![points];
        }
        let Some(&call) = nodes.iter().rfind(is_call) else {
            return points.into_iter().map(|point| vec![point]).collect();
        };
        points.sort_by_key(|&point| tile.slot(call, point));
        let chains: Vec<&[usize]> = points.chunk_by(|&a, &b| tile.slot(call, a) == tile.slot(call, b)).collect();
        chains.chunks(chains.len().div_ceil(chains.len().div_ceil(CHAINS))).map(|some| some.concat()).collect()
    }
}

/// How many vectors cover a span of a dynamic length, if that is known, and few.
fn known_vectors(span: &Span, lanes: i64) -> Option<i64> {
    const MOST: i64 = 4;
    let vectors = span.most.ceil_div(lanes).as_constant().filter(|vectors| (1..=MOST).contains(vectors))?;
    let is_dynamic = span.lengths.is_none() && !span.len.any_symbol(|symbol| !matches!(symbol, Symbol::Size(_)));
    (lanes > 1 && is_dynamic && (&span.len - (vectors - 1) * lanes).is_nonnegative(&[])).then_some(vectors)
}

/// Visits a range that keeps changing, `count` terms or one vector at a time. A second loop for the odd terms would be
/// mispredicted, so those are masked instead, and come first.
fn sweep_ragged(
    code: &mut Code,
    (count, width): (usize, i64),
    span: &Span,
    carried: Vec<Value>,
    visit: &mut Visit,
) -> Vec<Value> {
    code.guarded(&[&span.len - 1], carried, |code, carried| {
        // A masked vector may as well be full.
        let least = i64::from(count == 1);
        let len = code.settled(&(&span.len - least));
        let odd = code.settled(&(len.floor_rem(width) + least));
        let head = Cursor { start: span.lo.clone(), count: (count - 1).max(1), edge: Edge::Ragged(odd.clone()) };
        let (carried, rest) = (visit(code, head, carried), code.settled(&(odd + &span.lo)));
        code.repeat(&len.floor_div(width), carried, |code, done, carried| {
            visit(code, Cursor { start: done * width + rest, count, edge: Edge::Whole }, carried)
        })
    })
}

impl Code<'_> {
    /// An expression, computed here once and named.
    pub fn settled(&mut self, size: &Size) -> Size {
        let value = self.size(size);
        self.name(value)
    }
}
