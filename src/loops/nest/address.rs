//! Where an access goes at one point of a tile, and whether that is in bounds.

use super::code::Code;
use super::tile::Tile;
use super::trouble::{Culprit, Trouble};
use crate::base::size::MAX_EXTENT;
use crate::base::{Place, Size};
use crate::loops::{Address, Condition, Lane, Op, Type, Value};
use crate::schedule::plan::View;
use crate::schedule::route::{Route, small_step};
use crate::tc::{Site, Subscript};

/// The place of an access at one point.
pub struct Spot {
    /// The address of lane 0.
    pub address: Address,
    /// In a gather, each lane's distance from it, in elements.
    pub offsets: Option<Value>,
    /// For each checked dimension, the error where it is out of bounds.
    pub troubles: Vec<Trouble>,
}

impl Tile<'_> {
    /// The address of lane 0 at a point, with computed subscripts left out.
    pub fn bytes(&mut self, route: &Route, point: usize) -> Size {
        let key = std::ptr::from_ref(route) as usize;
        if !self.corners.contains_key(&key) {
            self.corners.insert(key, self.at(&route.address, 0));
        }
        let mut bytes = self.corners[&key].clone();
        for &(axis, _) in self.analysis.radix.iter().filter(|(axis, _)| self.analysis.position(point, *axis) > 0) {
            match route.stride(axis) {
                Some(stride) => bytes = bytes + (self.offset(axis, point) - self.offset(axis, 0)) * stride,
                None => return self.at(&route.address, point),
            }
        }
        bytes
    }

    /// Computes the subscripts of an access, and their checks.
    pub fn spot(&mut self, code: &mut Code, view: &View, route: &Route, point: usize, place: Place) -> Spot {
        let mut bytes = self.bytes(route, point);
        let (mut offsets, mut troubles) = (None, Vec::new());
        for (dimension, subscript) in route.subscripts.iter().enumerate() {
            let (checked, gathered) = (route.unproved & 1 << dimension != 0, route.gathered & 1 << dimension != 0);
            let index = match subscript {
                Subscript::Exact(_) if !checked && !gathered => continue,
                Subscript::Exact(size) if !gathered => Culprit::Linear(self.at(size, point), self.lane_step(size)),
                Subscript::Exact(size) => Culprit::Value(self.exact_lanes(code, size, point, Lane::I32, checked), true),
                Subscript::Data(id) => {
                    let value = if gathered {
                        self.operand(code, *id, point, self.analysis.lanes(*id))
                    } else {
                        self.index(code, *id, point)
                    };
                    Culprit::Value(value, self.analysis.nest.stage.body[*id].ty.is_signed())
                }
            };
            match index {
                Culprit::Value(index, _) if gathered => {
                    let index = if route.wide { code.widen_index(index, true) } else { index };
                    let part = scaled(code, view, dimension, index);
                    offsets = Some(offsets.map_or(part, |others| code.sum_of_indices(others, part)));
                }
                Culprit::Value(index, _) => {
                    let stride = &view.strides[dimension] * view.element.bytes() as i64;
                    bytes = bytes + (code.name(index) - &view.origin[dimension]) * stride;
                }
                _ => {}
            }
            if checked {
                let extent = view.shape[dimension].clone();
                let site = Site::out_of_bounds(&view.name, view.batch_rank, dimension, place);
                let site = if matches!(index, Culprit::Value(_, false)) { site.unsigned() } else { site };
                let bad = self.outside(code, &index, &extent);
                let stride = &view.strides[dimension] * view.element.bytes() as i64;
                if let Culprit::Linear(first, 0) = &index
                    && is_far(&stride)
                    && self.analysis.nest.tile.vector.is_some_and(|axis| route.address.axes().contains(axis))
                {
                    // A masked load from a page that is not mapped takes hundreds of cycles, so stay within the tensor.
                    let operands = [bad, code.size(&view.origin[dimension]), code.size(first)];
                    let kept = code.builder.apply(Op::Select, &operands);
                    bytes = bytes + (code.name(kept) - first) * stride;
                }
                troubles.push(Trouble { bad, site, culprit: index, extent });
            }
        }
        Spot { address: code.address(&bytes), offsets, troubles }
    }

    fn lane_step(&self, size: &Size) -> i64 {
        self.analysis.nest.tile.vector.and_then(|axis| small_step(size, axis)).unwrap_or(0)
    }

    fn outside(&self, code: &mut Code, index: &Culprit, extent: &Size) -> Value {
        let lanes = self.analysis.nest.tile.lanes;
        let index = match *index {
            Culprit::Linear(ref first, step) if step != 0 => {
                let below = code.lanes_nonnegative(&(-first - 1), -step, lanes);
                let above = code.lanes_nonnegative(&(first - extent), step, lanes);
                return code.builder.apply(Op::Or, &[below, above]);
            }
            Culprit::Linear(ref first, _) => code.size(first),
            Culprit::Value(index, _) => index,
            Culprit::None => return code.builder.bits(Type::BOOL, 0),
        };
        let extent = code.linear_lanes(extent, 0, code.builder.ty(index));
        code.builder.compare(Condition::BelowOrEq, extent, index)
    }

    /// An exact expression across the lanes at a point: its low bits, or with `saturate` the nearest int32.
    pub fn exact_lanes(&self, code: &mut Code, size: &Size, point: usize, lane: Lane, saturate: bool) -> Value {
        let tile = &self.analysis.nest.tile;
        let (Some(axis), ty) = (tile.vector, Type::new(lane, tile.lanes)) else { unreachable!("it varies along one") };
        match small_step(size, axis).filter(|_| !saturate) {
            Some(step) => code.linear_lanes(&self.at(size, point), step, ty),
            None => {
                let at_lane = |lane: usize| {
                    let exact = self.at_lane(size, point, &(lane as i64).into());
                    if saturate { exact.at_most(MAX_EXTENT).at_least(-MAX_EXTENT) } else { exact }
                };
                code.each_lane((0..tile.lanes).map(at_lane), ty)
            }
        }
    }
}

/// Whether a stride in bytes may be so long that a few steps past a tensor's end reach another page.
fn is_far(stride: &Size) -> bool {
    const FAR_BYTES: u64 = 1024;
    stride.as_constant().is_none_or(|bytes| bytes.unsigned_abs() >= FAR_BYTES)
}

/// `(index - origin) * stride`, in the lanes of the index.
fn scaled(code: &mut Code, view: &View, dimension: usize, index: Value) -> Value {
    let ty = code.builder.ty(index);
    let [origin, stride] = [&view.origin, &view.strides].map(|all| code.linear_lanes(&all[dimension], 0, ty));
    let along = code.builder.apply(Op::Sub, &[index, origin]);
    code.builder.apply(Op::Mul, &[along, stride])
}

impl Code<'_> {
    /// The sum of two vectors of signed offsets, in the wider of their lanes.
    pub fn sum_of_indices(&mut self, a: Value, b: Value) -> Value {
        let same = self.builder.ty(a) == self.builder.ty(b);
        let operands = [a, b].map(|one| if same { one } else { self.widen_index(one, true) });
        self.builder.apply(Op::Add, &operands)
    }
}
