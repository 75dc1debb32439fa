//! What loads and stores have in common: how the lanes and the points of a tile lie in memory.

use super::analysis::Touch;
use super::arithmetic::lane_of;
use super::code::Code;
use super::tile::Tile;
use crate::base::{ScalarType, Size};
use crate::loops::{Lane, Part, Type};
use crate::schedule::plan::View;
use crate::schedule::route::Route;
use crate::tc::ExprId;

impl<'a> Tile<'a> {
    /// How an access goes in this tile.
    pub fn route(&self, touch: Touch) -> &'a Route {
        &self.analysis.routes[&touch][usize::from(self.interior)]
    }

    /// The type that holds a view's elements on their way to and from memory.
    pub fn carrier(&self, view: &View, lanes: usize) -> Type {
        let lane = if view.element == ScalarType::Bool { Lane::I32 } else { lane_of(view.element) };
        Type::new(self.analysis.nest.narrow.filter(|_| lanes > 1).map_or(lane, Lane::integer), lanes)
    }

    /// The bytes between the lanes of an access.
    pub fn lane_stride(&self, route: &Route) -> Size {
        self.analysis.nest.tile.vector.and_then(|axis| route.stride(axis)).unwrap_or_default()
    }

    /// How many elements apart the lanes of an access are, if they can be moved as the channels of whole pixels.
    pub fn channels(&self, code: &Code, view: &View, route: &Route, point: usize) -> Option<usize> {
        let lanes = self.analysis.nest.tile.lanes;
        let channels = usize::try_from(self.lane_stride(route).as_constant()?).ok()? / view.element.bytes();
        let is_whole = route.is_plain() && self.active_lanes(point) == (lanes as i64).into();
        (is_whole && code.builder.has_channels(self.carrier(view, lanes), view.element, channels)).then_some(channels)
    }

    /// The lanes of an unchecked access that touch memory.
    pub fn part(&mut self, code: &mut Code, view: &View, route: &Route, point: usize) -> Part {
        let consecutive = route.gathered == 0 && self.lane_stride(route) == (view.element.bytes() as i64).into();
        if view.slack && consecutive { Part::All } else { self.active_part(code, point) }
    }

    /// Whether a node is a load of consecutive floats that gives zero in the lanes that are out of range.
    pub fn is_masked_load(&self, id: ExprId) -> bool {
        self.analysis.nest.stage.body[id].node.as_load().is_some_and(|load| {
            let (view, route) = (self.analysis.view(id, load), self.route(Touch::Read(id)));
            let is_consecutive = self.lane_stride(route) == (view.element.bytes() as i64).into();
            is_consecutive && route.is_plain() && view.element.is_float() && !view.slack
        })
    }

    /// An unrolled axis along which an access is consecutive, when its vectors are not.
    pub fn transposing_axis(&self, view: &View, route: &Route, lanes: usize) -> Option<usize> {
        let (nest, size) = (self.analysis.nest, Size::constant(view.element.bytes() as i64));
        let across = |&axis: &usize| route.stride(axis).as_ref() == Some(&size) && self.cursors[axis].count > 1;
        let suits = lanes > 1 && route.is_plain() && nest.narrow.is_none() && view.element != ScalarType::Bool;
        let axis = self.analysis.radix.iter().map(|(axis, _)| *axis).find(across)?;
        (suits && self.lane_stride(route) != size && !nest.stage.axes[axis].reduced).then_some(axis)
    }

    /// The square of points that holds a point: the first of them, and how many there are along `across`.
    pub fn square(&self, point: usize, across: usize) -> (usize, usize) {
        let lanes = self.analysis.nest.tile.lanes;
        let first = self.analysis.position(point, across) / lanes * lanes;
        (self.analysis.moved(point, across, first), lanes.min(self.cursors[across].count - first))
    }
}
