//! What is left of an axis after its whole tiles: it is masked, moved back over points that are done, or visited in
//! smaller tiles.

use itertools::Itertools;

use super::analysis::Analysis;
use super::code::Code;
use super::sweep::Visit;
use super::tile::{Cursor, Edge};
use crate::base::Size;
use crate::loops::Value;
use crate::schedule::plan::{Span, halves, spare_rows};

/// With more sizes of leftover than this, one piece of code serves them all.
const MAX_LEFTOVERS: usize = 2;

/// The end of a span, which is too short for a whole tile.
pub struct Leftover<'a> {
    /// The axis that is swept.
    pub axis: usize,
    /// All that is swept, whole tiles included.
    pub span: &'a Span,
    /// The first point after the whole tiles.
    pub start: Size,
    /// How many points are left.
    pub left: Size,
    /// The vectors, or rows, of a whole tile.
    pub count: usize,
    /// The points of each of those.
    pub lanes: i64,
}

impl Leftover<'_> {
    /// The points of a whole tile.
    fn width(&self) -> i64 {
        self.count as i64 * self.lanes
    }

    /// Each positive number of points that may be left, if those are known, and few.
    fn known_lengths(&self) -> Option<Vec<i64>> {
        let left = self.span.lengths.as_ref()?.iter().map(|len| len % self.width());
        Some(left.filter(|points| *points > 0).unique().collect_vec()).filter(|all| all.len() <= MAX_LEFTOVERS)
    }
}

impl Analysis<'_> {
    /// Visits what is left after the whole tiles.
    pub fn sweep_leftover(
        &self,
        code: &mut Code,
        leftover: Leftover,
        carried: Vec<Value>,
        visit: &mut Visit,
    ) -> Vec<Value> {
        if let Some(lengths) = leftover.known_lengths() {
            return lengths
                .into_iter()
                .fold(carried, |carried, points| self.known_leftover(code, &leftover, points, carried, visit));
        }
        let stage = &self.nest.stage;
        code.guarded(&[&leftover.left - 1, &leftover.span.len - 1], carried, |code, carried| {
            let [start, left] = [&leftover.start, &leftover.left].map(|size| code.settled(size));
            let leftover = Leftover { start, left, ..leftover };
            if leftover.lanes == 1 && !stage.reductions.is_empty() && !stage.axes[leftover.axis].reduced {
                self.leftover_rows(code, leftover, carried, visit)
            } else {
                self.leftover_vectors(code, leftover, carried, visit)
            }
        })
    }

    /// Visits a leftover as one tile, if it has so many points.
    fn known_leftover(
        &self,
        code: &mut Code,
        leftover: &Leftover,
        points: i64,
        carried: Vec<Value>,
        visit: &mut Visit,
    ) -> Vec<Value> {
        let Leftover { span, ref start, ref left, lanes, .. } = *leftover;
        let long = span.lengths.iter().flatten().all(|len| len % leftover.width() != points || *len >= lanes);
        let edge = match (points % lanes) as u8 {
            0 => Edge::Whole,
            some if self.overlaps(leftover) && long => Edge::Back(lanes as u8 - some),
            some => Edge::First(some),
        };
        let cursor = Cursor { start: start.clone(), count: ((points + lanes - 1) / lanes) as usize, edge };
        let conditions = [left - points, -left + points, &span.len - 1];
        code.guarded(&conditions, carried, |code, carried| visit(code, cursor, carried))
    }

    /// Visits an unknown number of a reduction's rows, several at a time.
    fn leftover_rows(&self, code: &mut Code, leftover: Leftover, carried: Vec<Value>, visit: &mut Visit) -> Vec<Value> {
        let Leftover { axis, span, start, left, count, .. } = leftover;
        let mut rows = |code: &mut Code, start: Size, count, carried| {
            visit(code, Cursor { start, count, edge: Edge::Whole }, carried)
        };
        // A companion starts its sums afresh in the first block, so a block must be one tile.
        if self.nest.companion.is_some() {
            return in_one_tile(code, count, &left, carried, |code, count, carried| {
                rows(code, start.clone(), count, carried)
            });
        }
        let room = self.repeats_rows(axis).then_some(&span.len);
        in_halves(code, count, &Span::new(start, left), room, carried, rows)
    }

    /// Visits an unknown number of points, one vector at a time.
    fn leftover_vectors(
        &self,
        code: &mut Code,
        leftover: Leftover,
        carried: Vec<Value>,
        visit: &mut Visit,
    ) -> Vec<Value> {
        let Leftover { span, ref start, ref left, count, lanes, .. } = leftover;
        let passes = if count == 1 { 1.into() } else { left.ceil_div(lanes) };
        let (exact, last) = (span.len.floor_rem(lanes) == 0.into(), &span.lo + &span.len - lanes);
        let mut pass = |code: &mut Code, moved_back: bool, passes: &Size, carried| {
            code.repeat(passes, carried, |code, done, carried| {
                let (start, left) = (start + &done * lanes, left - done * lanes);
                let (start, edge) = match moved_back {
                    true => (code.settled(&start.at_most(&last)), Edge::Whole),
                    false => (start, if exact { Edge::Whole } else { Edge::Ragged(left) }),
                };
                visit(code, Cursor { start, count: 1, edge }, carried)
            })
        };
        if exact || !self.overlaps(&leftover) {
            return pass(code, false, &passes, carried);
        }
        if self.nest.narrow.is_some() {
            return pass(code, true, &passes, carried);
        }
        let carried = code.guarded(&[&span.len - lanes], carried, |code, carried| pass(code, true, &passes, carried));
        code.rarely(&[-&span.len + (lanes - 1)], carried, |code, carried| pass(code, false, &1.into(), carried))
    }

    /// Whether the last vector may be moved back over points that are done.
    fn overlaps(&self, leftover: &Leftover) -> bool {
        let is_reduced = self.nest.stage.axes[leftover.axis].reduced;
        leftover.lanes > 1 && if is_reduced { self.nest.narrow.is_some() } else { self.repeatable }
    }

    /// Whether rows along an axis may be computed twice. Those of a sloping range take their terms by their neighbours.
    fn repeats_rows(&self, axis: usize) -> bool {
        !self.reads_outputs && self.nest.stage.slope_axis() != Some(axis)
    }
}

/// Visits what is `left` after whole tiles of some count as one tile, with code for each number that may be.
pub fn in_one_tile(
    code: &mut Code,
    count: usize,
    left: &Size,
    carried: Vec<Value>,
    mut visit: impl FnMut(&mut Code, usize, Vec<Value>) -> Vec<Value>,
) -> Vec<Value> {
    (1..count).fold(carried, |carried, count| {
        let excess = left - count as i64;
        code.sometimes(&[-&excess, excess], carried, |code, carried| visit(code, count, carried))
    })
}

/// Visits what is `left` after whole tiles of some count in ever smaller ones. `visit` gets each start and count.
///
/// A small tile waits for its few accumulators, so two of them take longer than one that is too large. Such a tile is
/// moved back over rows that are done, if it has the `room`: the length that ends with what is left.
fn in_halves(
    code: &mut Code,
    count: usize,
    left: &Span,
    room: Option<&Size>,
    mut carried: Vec<Value>,
    mut visit: impl FnMut(&mut Code, Size, usize, Vec<Value>) -> Vec<Value>,
) -> Vec<Value> {
    let end = &left.lo + &left.len;
    let mut len = left.len.clone();
    for (larger, count) in [count].into_iter().chain(halves(count)).tuple_windows() {
        let width = count as i64;
        let start = code.settled(&(&end - &len));
        let spare = room.map_or(0, |_| spare_rows(count) as i64);
        let taken = match room.filter(|_| spare > 0) {
            Some(room) => code.settled(&(&len + (room - (width - 1)).at_least(0).at_most(1) * spare)),
            None => len.clone(),
        };
        carried = code.sometimes(&[&taken - width], carried, |code, carried| {
            let tiles = if larger + spare as usize == 2 * count { 1.into() } else { taken.floor_div(width) };
            code.repeat_at_least_once(&tiles, carried, |code, done, carried| {
                let start = done * width + &start;
                let start = if spare > 0 { code.settled(&start.at_most(&end - width)) } else { start };
                visit(code, start, count, carried)
            })
        });
        len = code.settled(&(len - taken.floor_div(width) * width).at_least(0));
    }
    carried
}
