//! Starts the long rows of a map again where its output starts a vector, so that no store straddles two lines of the
//! cache, and few loads do. Only such stores can be streamed past the caches.

use super::analysis::{Analysis, Touch};
use super::code::Code;
use super::tile::Tile;
use crate::base::{Isa, Size, Symbol};
use crate::schedule::plan::Span;

/// A shorter row would not repay the one more vector.
const LEAST_VECTORS: i64 = 6;
/// Nor would a shorter one repay the lines at its ends, which are streamed only in part.
const LEAST_STREAMED_VECTORS: i64 = 32;

impl Analysis<'_> {
    /// The vector axis, if this is a map that may compute a point twice and whose first output is consecutive along it.
    fn alignable_axis(&self) -> Option<usize> {
        let nest = self.nest;
        let is_map = self.repeatable && self.interior.is_empty() && nest.stage.reductions.is_empty();
        let axis = nest.tile.vector.filter(|_| is_map && nest.narrow.is_none())?;
        (self.routes[&Touch::Write(0)][0].stride(axis)? == self.element_bytes().into()).then_some(axis)
    }

    fn element_bytes(&self) -> i64 {
        self.nest.views[&self.nest.stage.outputs[0].tensor].element.bytes() as i64
    }

    /// The vector axis, if the first output is streamed. Then every tile of several vectors along it is aligned.
    pub fn streamed_axis(&self) -> Option<usize> {
        let nest = self.nest;
        let axis = (nest.streams && self.target.isa != Isa::Portable).then(|| self.alignable_axis()).flatten()?;
        let register = self.target.vector_bytes() as i64;
        let keeps_alignment = |other: usize| {
            let stride = || self.routes[&Touch::Write(0)][0].stride(other)?.as_constant();
            other == axis || nest.tile.unroll[other] == 1 || stride().is_some_and(|bytes| bytes % register == 0)
        };
        let longest = nest.spans[axis].as_ref()?.most.as_constant()?;
        let suits = nest.order.last() == Some(&axis)
            && nest.tile.unroll[axis] > 1
            && nest.tile.lanes as i64 * self.element_bytes() == register
            && longest >= LEAST_STREAMED_VECTORS * nest.tile.lanes as i64
            && (0..nest.spans.len()).all(keeps_alignment)
            && !self.fallible.contains(&true);
        suits.then_some(axis)
    }

    /// The points of a row that lie before the start of a vector of the output, if the row is to start again there.
    pub fn points_to_alignment(&self, code: &mut Code, tile: &Tile, axis: usize, span: &Span) -> Option<Size> {
        let nest = self.nest;
        (self.alignable_axis()? == axis).then_some(())?;
        let (lanes, bytes) = (nest.tile.lanes as i64, self.element_bytes());
        let view = &nest.views[&nest.stage.outputs[0].tensor];
        let start = self.routes[&Touch::Write(0)][0].address.replace(Symbol::Axis(axis as u32), &span.lo);
        let points_from = |address: &Size| (-address).floor_rem(lanes * bytes).floor_div(bytes);
        let least = match span.len.as_constant() {
            _ if self.streamed_axis().is_some() => lanes,
            // The code for a known length has known leftovers, so it takes the tensor itself to be aligned.
            Some(len) => {
                let points = points_from(&(start - &view.base)).as_constant()?;
                return (points > 0 && len >= LEAST_VECTORS * lanes).then(|| points.into());
            }
            None if nest.order.last() == Some(&axis) && span.lengths.is_none() && !view.slack => LEAST_VECTORS * lanes,
            None => return None,
        };
        let is_long = (&span.len - (least - 1)).at_least(0).at_most(1);
        Some(code.settled(&(points_from(&tile.at(&start, 0)) * is_long)))
    }
}
