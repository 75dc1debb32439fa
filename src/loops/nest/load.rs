//! Loads at the points of a tile: consecutive, broadcast, strided, transposed or gathered.

use itertools::Itertools;

use super::address::Spot;
use super::analysis::Touch;
use super::code::Code;
use super::tile::Tile;
use crate::base::{Isa, ScalarType, Size};
use crate::loops::{Access, Address, Condition, Lane, Op, Part, Type, Value};
use crate::schedule::plan::View;
use crate::schedule::route::{Route, table_length};
use crate::tc::{ExprId, Load, all_exact};

impl Tile<'_> {
    /// A load that is the same in every lane, read straight into them all, if it needs no check.
    pub fn broadcast(&mut self, code: &mut Code, id: ExprId, load: &Load, point: usize, lanes: usize) -> Option<Value> {
        let (view, route) = (self.analysis.view(id, load), self.route(Touch::Read(id)));
        let fits = self.analysis.nest.narrow.is_none_or(|bytes| view.element.bytes() <= bytes);
        (route.unproved == 0 && view.element != ScalarType::Bool && fits && !self.given.iter().flatten().contains(&id))
            .then(|| {
                if let Some(lane) = self.lane_among_neighbours(id, view, route, point) {
                    let first = self.bytes(route, point) - (lane * view.element.bytes()) as i64;
                    let access = Access { address: code.address(&first), element: view.element, part: Part::All };
                    let neighbours = code.builder.load(self.carrier(view, lanes), access);
                    return code.builder.shuffle(neighbours, neighbours, vec![Some(lane); lanes]);
                }
                let address = self.spot(code, view, route, point, self.place(id)).address;
                code.builder
                    .load(self.carrier(view, lanes), Access { address, element: view.element, part: Part::Splat })
            })
    }

    /// If the target multiplies by any lane of a register for free, and this tile needs a whole vector of consecutive
    /// elements of a factor: the lane of that vector which a point needs.
    fn lane_among_neighbours(&self, id: ExprId, view: &View, route: &Route, point: usize) -> Option<usize> {
        let lanes = self.analysis.nest.tile.lanes;
        (self.analysis.lane_factors.contains(&id) && route.is_plain()).then_some(())?;
        let is_consecutive = |axis: usize| route.stride(axis) == Some((view.element.bytes() as i64).into());
        let along_rows = self.analysis.radix.iter().find_map(|&(axis, _)| {
            let position = self.analysis.position(point, axis);
            let is_full = (position / lanes + 1) * lanes <= self.cursors[axis].count;
            (is_full && self.is_whole(axis) && self.only.is_none() && is_consecutive(axis)).then_some(position)
        });
        let along_terms =
            self.term_in_group.filter(|_| self.analysis.nest.order.last().is_some_and(|&at| is_consecutive(at)));
        along_rows.or(along_terms).map(|position| position % lanes)
    }

    /// A computed scalar integer in 64 bits: read straight into them, if it is a load that needs no check.
    pub fn index(&mut self, code: &mut Code, id: ExprId, point: usize) -> Value {
        let expr = &self.analysis.nest.stage.body[id];
        let Some(load) = expr.node.as_load().filter(|_| self.route(Touch::Read(id)).is_plain()) else {
            return code.widen_index(self.value(id, point), expr.ty.is_signed());
        };
        let view = &self.analysis.nest.views[&load.tensor];
        let address = self.spot(code, view, self.route(Touch::Read(id)), point, self.place(id)).address;
        code.builder.load(Type::INDEX, Access { address, element: view.element, part: Part::All })
    }

    /// The value of a load at a point.
    pub fn load(&mut self, code: &mut Code, id: ExprId, load: &Load, point: usize) -> Value {
        let (view, route) = (self.analysis.view(id, load), self.route(Touch::Read(id)));
        let lanes = self.analysis.lanes(id);
        if let Some(value) = self.load_with_neighbours(code, id, route, point) {
            return value;
        }
        let has_channels = lanes > 1 && view.element == self.analysis.nest.views[&load.tensor].element;
        if let Some((channel, channels)) = self.channel(code, view, route, point).filter(|_| has_channels) {
            let address = code.address(&(self.bytes(route, point) - (channel * view.element.bytes()) as i64));
            let first = Access { address, element: view.element, part: Part::All };
            return code.builder.load_channel(self.carrier(view, lanes), first, channel, channels);
        }
        if let Some(across) = self.transposing_axis(view, route, lanes).filter(|&axis| self.is_whole(axis)) {
            return self.load_transposed(code, id, view, route, (point, across));
        }
        if route.gathered != 0
            && route.unproved == 0
            && view.element != ScalarType::Bool
            && let Some(exact) = all_exact(&route.subscripts)
        {
            return self.load_lanes(code, view, &view.address(exact), point);
        }
        let mut spot = self.spot(code, view, route, point, self.place(id));
        let mut inside = None;
        for trouble in std::mem::take(&mut spot.troubles) {
            let good = code.builder.apply(Op::Not, &[trouble.bad]);
            if load.padding.is_some() || !self.report(code, Some(id), point, trouble) {
                inside = Some(inside.map_or(good, |others| code.logic(Op::And, others, good)));
            }
        }
        if let Some(entries) = self.look_up_in_registers(code, view, load, &spot) {
            return entries;
        }
        let part = match inside {
            Some(inside) => {
                let inside = code.spread(inside, lanes);
                Part::Masked(self.only_active(code, inside, point))
            }
            None if lanes == 1 => Part::All,
            None => self.part(code, view, route, point),
        };
        let listed = (part == Part::All).then(|| self.look_up(code, view, route, point)).flatten();
        // A load that follows its own check may not move ahead of it.
        let ty = self.carrier(view, lanes);
        let mut value = listed.unwrap_or_else(|| self.read(code, view, route, &spot, (ty, part), route.unproved != 0));
        if view.element == ScalarType::Bool {
            value = code.is_nonzero(value);
        }
        if let (Some(padding), Some(inside)) = (load.padding, inside) {
            self.inside.insert(self.slot(id, point), inside);
            let padding = self.operand(code, padding, point, lanes);
            if code.builder.as_constant(padding) != Some(0) {
                let inside = code.spread(inside, lanes);
                value = code.choose_lanes(inside, value, padding);
            }
        }
        value
    }

    /// Which channel a read takes and of how many, if a dimension of the tensor or a complex number holds just those.
    fn channel(&self, code: &Code, view: &View, route: &Route, point: usize) -> Option<(usize, usize)> {
        let channels = self.channels(code, view, route, point).filter(|_| !view.slack)?;
        if let Some(part) = view.part {
            return (channels == 2).then_some((part as usize, 2));
        }
        let holds_them = |at: &usize| view.strides[*at] == 1.into() && view.shape[*at] == (channels as i64).into();
        let subscript = route.subscripts[(0..view.shape.len()).find(holds_them)?].exact()?;
        let along = self.analysis.nest.tile.vector.is_some_and(|axis| subscript.axes().contains(axis));
        let channel = usize::try_from(self.at(subscript, point).as_constant()?).ok()?;
        (!along && channel < channels).then_some((channel, channels))
    }

    /// Gathers from a short row by a shuffle of it. A lane whose index is out of bounds gets any entry.
    fn look_up_in_registers(&self, code: &mut Code, view: &View, load: &Load, spot: &Spot) -> Option<Value> {
        let (tile, target) = (&self.analysis.nest.tile, self.analysis.target);
        let length = table_length(view, load, tile.vector?, &self.analysis.axes, target)?;
        let ty = self.carrier(view, tile.lanes);
        let indices = spot.offsets.filter(|&indices| code.builder.ty(indices).lane == Lane::I32)?;
        (ty.lane.bytes() == 4 && ty.bytes() == target.vector_bytes()).then_some(())?;
        let register = |first: usize| {
            let address = code.builder.advance(spot.address, (first * view.element.bytes()) as i64);
            let part = Part::First((length - first).min(tile.lanes) as u8);
            let entries = code.builder.load(ty, Access { address, element: view.element, part });
            code.builder.op(Op::PickLanes, ty, &[entries, indices])
        };
        let picked = (0..length).step_by(tile.lanes).map(register).collect_vec();
        let [low, high] = picked[..] else { return picked.first().copied() };
        let lanes = code.builder.bits(ty.integer(), tile.lanes as u64);
        let is_low = code.builder.compare(Condition::Lt, indices, lanes);
        Some(code.builder.select(is_low, low, high))
    }

    /// Gathers by reading each lane's index from memory again, if a list there holds them. Before AVX-512 that is
    /// quicker than the instruction, or than taking the indices out of their vector.
    fn look_up(&mut self, code: &mut Code, view: &View, route: &Route, point: usize) -> Option<Value> {
        let (nest, dimension) = (self.analysis.nest, route.gathered.checked_ilog2()? as usize);
        let is_only = route.gathered.is_power_of_two() && self.lane_stride(route) == 0.into();
        let mut others = route.subscripts.iter().enumerate().filter(|(at, _)| *at != dimension);
        (is_only && others.all(|(_, one)| one.exact().is_some()) && self.analysis.target.isa != Isa::Avx512)
            .then_some(())?;
        let id = route.subscripts[dimension].data()?;
        let list = &nest.views[&nest.stage.body[id].node.as_load()?.tensor];
        let along = Some(self.route(Touch::Read(id))).filter(|route| route.is_plain() && !list.slack)?;
        let (first, step, start) = (self.bytes(along, point), self.lane_stride(along), self.bytes(route, point));
        let (ty, stride) = (self.carrier(view, nest.tile.lanes), view.bytes(&view.strides[dimension]));
        let address = |lane: i64| {
            let address = code.address(&(&first + &step * lane));
            let index = code.builder.load(Type::INDEX, Access { address, element: list.element, part: Part::All });
            let element = &start + (code.name(index) - &view.origin[dimension]) * &stride;
            code.address(&element)
        };
        let addresses: Vec<Address> = (0..ty.lanes.into()).map(address).collect();
        Some(code.builder.load_each(ty, view.element, &addresses, true))
    }

    /// Reads a vector from an address that is not linear along it: at once if its lanes are known to lie close, as
    /// those of `A(i / 2)` do, and otherwise one by one.
    fn load_lanes(&self, code: &mut Code, view: &View, address: &Size, point: usize) -> Value {
        let (ty, last) = (self.carrier(view, self.analysis.nest.tile.lanes), self.active_lanes(point) - 1);
        let lanes =
            (0..ty.lanes.into()).map(|lane: i64| self.at_lane(address, point, &last.at_most(lane))).collect_vec();
        let lowest = lanes.iter().min_by_key(|lane| lane.offset()).unwrap_or(address);
        let position = |lane: &Size| {
            usize::try_from((lane - lowest).as_constant()?).ok().map(|bytes| bytes / view.element.bytes())
        };
        let positions: Option<Vec<usize>> = lanes.iter().map(position).collect();
        let is_run = |all: &Vec<usize>| all.iter().all(|at| *at == 0 || all.contains(&(at - 1)));
        let Some(positions) = positions.filter(is_run) else {
            let addresses = lanes.iter().map(|lane| code.address(lane)).collect_vec();
            return code.builder.load_each(ty, view.element, &addresses, false);
        };
        let part = Part::First(positions.iter().unique().count() as u8);
        let address = code.address(lowest);
        let run = code.builder.load(ty, Access { address, element: view.element, part });
        code.builder.shuffle(run, run, positions.into_iter().map(Some))
    }

    /// Reads the vector at a spot, in order if it is `pinned`.
    pub fn read(
        &self,
        code: &mut Code,
        view: &View,
        route: &Route,
        spot: &Spot,
        (ty, part): (Type, Part),
        pinned: bool,
    ) -> Value {
        let mut access = Access { address: spot.address, element: view.element, part };
        let (stride, size) = (self.lane_stride(route), view.element.bytes() as i64);
        if let Some(mut offsets) = spot.offsets {
            if stride.as_constant() != Some(0) {
                let steps = (0..ty.lanes).map(|lane| stride.floor_div(size) * i64::from(lane));
                let lane = if route.wide { Lane::I64 } else { Lane::I32 };
                let steps = code.each_lane(steps, ty.with(lane));
                offsets = code.sum_of_indices(offsets, steps);
            }
            let Address { base, index, offset } = access.address;
            let base = index.map_or(base, |(index, scale)| {
                let moved = code.name(index) * i64::from(scale) + code.name(base);
                code.size(&moved)
            });
            access.address = Address { base, index: Some((offsets, size as u8)), offset };
        } else if ty.lanes > 1 && stride.as_constant() != Some(size) {
            let stride = code.size(&stride);
            if pinned {
                code.builder.fence();
            }
            return code.builder.load_strided(ty, access, stride);
        }
        if pinned { code.builder.load_here(ty, access) } else { code.builder.load(ty, access) }
    }

    fn load_transposed(
        &mut self,
        code: &mut Code,
        id: ExprId,
        view: &View,
        route: &Route,
        at: (usize, usize),
    ) -> Value {
        let ((point, across), lanes) = (at, self.analysis.nest.tile.lanes);
        let (corner, count) = self.square(point, across);
        let (start, stride, active) = (self.bytes(route, corner), self.lane_stride(route), self.active_lanes(point));
        let part = if count < lanes { Part::First(count as u8) } else { Part::All };
        let row = |row: i64| {
            let address = code.address(&(&start + (&active - 1).at_most(row) * &stride));
            code.builder.load(self.carrier(view, lanes), Access { address, element: view.element, part })
        };
        let rows: Vec<Value> = (0..active.as_constant().unwrap_or(lanes as i64)).map(row).collect();
        let first = self.analysis.position(corner, across);
        for (step, column) in code.builder.transpose(&rows).into_iter().take(count).enumerate() {
            self.remember(id, self.analysis.moved(point, across, first + step), column);
        }
        self.value(id, point)
    }
}
