//! Stores at the points of a tile: consecutive, strided, transposed or scattered.

use itertools::Itertools;

use super::analysis::Touch;
use super::arithmetic::lane_of;
use super::code::Code;
use super::tile::Tile;
use crate::base::{self, Isa, ScalarType, Size};
use crate::loops::{Access, Lane, Op, Part, Value};
use crate::schedule::plan::View;
use crate::schedule::route::Route;
use crate::tc::{Node, Output};

impl Tile<'_> {
    /// Whether some output is written a square of points at a time.
    pub fn stores_across(&self) -> bool {
        let (nest, lanes) = (self.analysis.nest, self.output_lanes());
        let mut outputs = nest.stage.outputs.iter().enumerate();
        outputs.any(|(at, output)| {
            self.transposing_axis(&nest.views[&output.tensor], self.route(Touch::Write(at)), lanes).is_some()
        })
    }

    /// Writes every output at some points, which have been computed.
    pub fn store_all(&mut self, code: &mut Code, points: &[usize]) {
        let (stage, lanes) = (&self.analysis.nest.stage, self.output_lanes());
        let values = |output: &Output| {
            // A store narrows its value just as a cast does.
            let narrows = |from: ScalarType, to: ScalarType| {
                lane_of(from) == lane_of(to) && from.bytes() > to.bytes() && output.combiner().is_none()
            };
            let node = match stage.body[output.value].node {
                Node::Cast(from) if narrows(stage.body[from].ty, stage.body[output.value].ty) => from,
                _ => output.value,
            };
            points.iter().map(|&point| (point, self.operand(code, node, point, lanes))).collect_vec()
        };
        let mut all = stage.outputs.iter().map(values).collect_vec();
        for number in 0..all.len() {
            if let Some([real, imaginary]) =
                all[number..].first_chunk_mut().filter(|_| self.starts_complex_pair(number))
            {
                self.store_complex(code, number, real, imaginary);
            }
            if !self.unwritten.contains(&number) {
                self.store(code, number, &all[number]);
            }
        }
    }

    /// Whether an output and the next are the two parts of the same complex numbers.
    fn starts_complex_pair(&self, number: usize) -> bool {
        let nest = self.analysis.nest;
        let [first, second, ..] = &nest.stage.outputs[number..] else { return false };
        let [real, imaginary] = [first, second].map(|output| &nest.views[&output.tensor]);
        real.part == Some(base::Part::Real)
            && imaginary.base == real.bytes(&1.into()) + &real.base
            && first.subscripts == second.subscripts
    }

    /// Writes the whole vectors of an output and the next as complex numbers, and leaves the lists only the others.
    fn store_complex(
        &mut self,
        code: &mut Code,
        number: usize,
        real: &mut Vec<(usize, Value)>,
        imaginary: &mut Vec<(usize, Value)>,
    ) {
        let (nest, route) = (self.analysis.nest, self.route(Touch::Write(number)));
        let view = &nest.views[&nest.stage.outputs[number].tensor];
        for ((point, x), (_, y)) in std::mem::take(real).into_iter().zip(std::mem::take(imaginary)) {
            if self.output_lanes() > 1 && self.channels(code, view, route, point) == Some(2) {
                let address = code.address(&self.bytes(route, point));
                code.builder.store_channels(&[x, y], Access { address, element: view.element, part: Part::All });
            } else {
                real.push((point, x));
                imaginary.push((point, y));
            }
        }
    }

    /// Writes an output's values, one for each point.
    fn store(&mut self, code: &mut Code, number: usize, values: &[(usize, Value)]) {
        let stage = &self.analysis.nest.stage;
        let (output, route) = (&stage.outputs[number], self.route(Touch::Write(number)));
        let (view, lanes) = (&self.analysis.nest.views[&output.tensor], self.output_lanes());
        if let Some(across) = self.transposing_axis(view, route, lanes).filter(|_| output.scatter.is_none()) {
            return self.store_transposed(code, view, route, values, across);
        }
        for &(point, mut value) in values {
            let mut spot = self.spot(code, view, route, point, stage.place);
            for trouble in std::mem::take(&mut spot.troubles) {
                self.report(code, None, point, trouble);
            }
            let part = match lanes {
                1 => Part::All,
                // The rest of a wider vector would land in the next row, which another thread may have written.
                _ if lanes > view.padded_lanes => self.active_part(code, point),
                _ => self.part(code, view, route, point),
            };
            if view.element == ScalarType::Bool {
                value = code.count_of(value, Lane::I32);
            }
            if let Some(combiner) = output.combiner() {
                let old = self.read(code, view, route, &spot, (self.carrier(view, lanes), part), true);
                value = code.combine(combiner, view.element, old, value);
            }
            let access = Access { address: spot.address, element: view.element, part };
            let stride = self.lane_stride(route);
            let is_consecutive = lanes == 1 || stride.as_constant() == Some(view.element.bytes() as i64);
            let is_aligned = |axis: usize| self.cursors[axis].count > 1 && self.is_whole(axis);
            if number == 0 && self.analysis.streamed_axis().is_some_and(is_aligned) {
                code.builder.stream(value, access);
            } else if is_consecutive && matches!(part, Part::First(_)) && self.analysis.is_update_in_place() {
                code.builder.store_beside_loads(value, access);
            } else if is_consecutive {
                code.store_some(value, access, &self.active_lanes(point));
            } else {
                let stride = code.size(&stride);
                code.builder.store_strided(value, access, stride);
            }
        }
    }

    fn store_transposed(
        &mut self,
        code: &mut Code,
        view: &View,
        route: &Route,
        values: &[(usize, Value)],
        across: usize,
    ) {
        let (analysis, stride) = (self.analysis, self.lane_stride(route));
        let lanes = analysis.nest.tile.lanes;
        for &(corner, _) in values.iter().filter(|(point, _)| analysis.position(*point, across) % lanes == 0) {
            let (first, count) = (analysis.position(corner, across), self.square(corner, across).1);
            let value_at =
                |step| values.iter().find(|(point, _)| *point == analysis.moved(corner, across, first + step));
            let rows: Vec<Value> = (0..count).filter_map(value_at).map(|(_, value)| *value).collect();
            if self.channels(code, view, route, corner) == Some(count) {
                let address = code.address(&self.bytes(route, corner));
                code.builder.store_channels(&rows, Access { address, element: view.element, part: Part::All });
                continue;
            }
            let part = if count < lanes { Part::First(count as u8) } else { Part::All };
            let (mut bytes, active) = (self.bytes(route, corner), self.active_lanes(corner));
            for (row, column) in (0..).zip(code.builder.transpose(&rows)) {
                // Each address comes from the last. Those of all rows would be computed ahead, and fill the stack.
                if stride.as_constant().is_none() {
                    bytes = code.settled(&bytes);
                }
                code.when_positive(&[&active - row], |code| {
                    let address = code.address(&bytes);
                    code.builder.store(column, Access { address, element: view.element, part });
                });
                bytes = bytes + &stride;
            }
        }
    }
}

impl Code<'_> {
    /// Stores the first `count` lanes. Only AVX-512 does that as quickly as all of them, so others avoid a mask.
    fn store_some(&mut self, value: Value, access: Access, count: &Size) {
        let lanes = i64::from(self.builder.ty(value).lanes);
        let slow = matches!(access.part, Part::Masked(_)) && self.builder.target().isa != Isa::Avx512;
        let Err(all) = (if slow { self.all_nonnegative(&[count - lanes]) } else { Ok(false) }) else {
            return self.builder.store(value, access);
        };
        let whole = self.arm(|code| {
            code.builder.store(value, Access { part: Part::All, ..access });
            Vec::new()
        });
        let part = self.arm(|code| code.store_in_pieces(value, access, count));
        self.builder.choose(all, false, [whole, part]);
    }

    /// Stores fewer lanes than a vector has: a piece for each bit of their count.
    fn store_in_pieces(&mut self, value: Value, access: Access, count: &Size) -> Vec<Value> {
        let (lanes, count) = (usize::from(self.builder.ty(value).lanes), self.size(count));
        let mut left = vec![value, self.builder.pointer(access.address)];
        for piece in (0..lanes.ilog2()).rev().map(|bit| 1usize << bit) {
            let bit = self.builder.apply_bits(Op::And, count, piece as u64);
            let is_set = self.is_nonzero(bit);
            left = self.builder.when(is_set, false, &left, |builder| {
                builder.store(left[0], Access { address: left[1].into(), part: Part::First(piece as u8), ..access });
                let picks = (0..lanes).map(|lane| (lane < piece).then_some(lane + piece));
                let bytes = (piece * access.element.bytes()) as u64;
                vec![builder.shuffle(left[0], left[0], picks), builder.apply_bits(Op::Add, left[1], bytes)]
            });
        }
        Vec::new()
    }
}
