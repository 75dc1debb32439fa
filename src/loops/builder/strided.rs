//! Loads and stores whose lanes are evenly spaced in memory.

use super::Builder;
use super::lanes::BLOCK_BYTES;
use super::memory::{Placement, lanes_in_use, stored_lane};
use crate::base::ScalarType;
use crate::loops::{Access, Address, Condition, Def, Lane, Op, Part, Type, Value};

/// Up to this stride, in elements, it is quicker to load everything and shuffle than to load lane by lane.
const LONGEST_DENSE_STRIDE: i64 = 4;
/// Up to this many lanes, to load each is quicker than a gather, which takes as long for few lanes as for all.
const MOST_SINGLE_LOADS: usize = 8;
/// Below this stride, in bytes, the offsets of 16 lanes fit in signed 32-bit integers.
const SHORT_STRIDE: u64 = 1 << 27;

/// For some consecutive elements from the `first`: which of `count` lanes, `step` elements apart, falls on each.
fn spreading(first: usize, elements: usize, step: usize, count: usize) -> impl Iterator<Item = Option<usize>> + Clone {
    (first..first + elements).map(move |at| Some(at / step).filter(|lane| at % step == 0 && *lane < count))
}

impl Builder<'_> {
    /// As [`Builder::load`], with the lanes a scalar number of bytes apart. Touches no byte outside the span from the
    /// first lane in use to the last.
    pub fn load_strided(&mut self, ty: Type, access: Access, stride: Value) -> Value {
        let access = self.tidy(ty, access);
        let (count, stored) = (lanes_in_use(ty, access.part), ty.with(stored_lane(access.element)));
        let is_masked = matches!(access.part, Part::Masked(_));
        let step = self.stride_in_elements(access, stride);
        let dense = step.filter(|step| matches!(step, -1 | 2..=LONGEST_DENSE_STRIDE) && !is_masked && count > 2);
        match step {
            _ if ty.lanes == 1 || count <= 1 || access.part == Part::Splat => self.load(ty, access),
            Some(1) => self.load(ty, access),
            Some(0) if access.part == Part::All => self.load(ty, Access { part: Part::Splat, ..access }),
            _ if let Some(step) = dense.filter(|_| stored.lane.bytes() < 4 && self.has_byte_picks()) => {
                let stored = self.load_by_bytes(stored, access.address, step, count, Placement::Shared);
                self.widen_from(access.element, ty, stored)
            }
            _ if let Some(step) = dense.filter(|_| ty.lane.bytes() >= 4) => self.load_dense(ty, access, step),
            Some(step @ 2..=LONGEST_DENSE_STRIDE)
                if let Part::Masked(mask) = access.part
                    && stored == ty
                    && ty.lane.bytes() >= 4
                    && ty.lanes > 4
                    && self.has_masked_access(ty) =>
            {
                self.load_dense_masked(ty, access, step as usize, mask)
            }
            _ if (is_masked || count > MOST_SINGLE_LOADS)
                && self.has_gather(stored)
                && let Some(offsets) = self.lane_offsets(ty, stride) =>
            {
                let address = Address { index: Some((offsets, 1)), ..self.without_index(access.address) };
                self.load(ty, Access { address, ..access })
            }
            _ => {
                let addresses = self.lane_addresses(access.address, stride, count);
                let stored = self.read_lanes(stored, access, &addresses, Placement::Shared);
                self.widen_from(access.element, ty, stored)
            }
        }
    }

    /// As [`Builder::store`], with the lanes a scalar number of bytes apart.
    pub fn store_strided(&mut self, value: Value, access: Access, stride: Value) {
        let ty = self.ty(value);
        let access = self.tidy(ty, access);
        let count = lanes_in_use(ty, access.part);
        match self.stride_in_elements(access, stride) {
            _ if count <= 1 => self.store(value, access),
            Some(1) => self.store(value, access),
            Some(-1) if !matches!(access.part, Part::Masked(_)) && ty.lane.bytes() >= 4 => {
                let reversed =
                    self.shuffle(value, value, (0..ty.lanes.into()).map(|lane| (count - 1).checked_sub(lane)));
                let address = self.advance(access.address, -(((count - 1) * access.element.bytes()) as i64));
                self.store(reversed, Access { address, ..access });
            }
            // Only AVX-512 has a quick masked store.
            Some(step @ 2..=LONGEST_DENSE_STRIDE) if self.is_avx512() && ty.lane.bytes() >= 4 && count > 4 => {
                self.store_dense(value, access, step as usize);
            }
            _ => {
                let stored = self.narrow_for(access.element, value);
                let addresses = self.lane_addresses(access.address, stride, count);
                self.write_lanes(stored, access, &addresses);
            }
        }
    }

    fn stride_in_elements(&self, access: Access, stride: Value) -> Option<i64> {
        let (bytes, size) = (self.as_constant(stride)? as i64, access.element.bytes() as i64);
        (bytes % size == 0).then_some(bytes / size)
    }

    /// Loads the whole span as vectors, the last of which overlaps the one before, and picks the lanes from them.
    fn load_dense(&mut self, ty: Type, access: Access, step: i64) -> Value {
        let (lanes, count) = (usize::from(ty.lanes), lanes_in_use(ty, access.part));
        let lowest = (step * (count as i64 - 1)).min(0);
        let span = step.unsigned_abs() as usize * (count - 1) + 1;
        let start = |number: usize| (number * lanes).min(span.saturating_sub(lanes));
        let load = |number: usize| {
            let address = self.advance(access.address, (lowest + start(number) as i64) * access.element.bytes() as i64);
            self.load(ty, Access { address, part: Part::First(span.min(lanes) as u8), ..access })
        };
        let mut vectors: Vec<Value> = (0..span.div_ceil(lanes)).map(load).collect();
        let zero = vectors.len();
        vectors.push(self.bits(ty, 0));
        self.pick_among(&vectors, |lane| {
            let position = (lane as i64 * step - lowest) as usize;
            if lane < count { (position / lanes, position - start(position / lanes)) } else { (zero, lane) }
        })
    }

    /// Likewise, but each load has the part of the mask that falls on it, and so reads just the elements in use.
    fn load_dense_masked(&mut self, ty: Type, access: Access, step: usize, mask: Value) -> Value {
        let lanes = usize::from(ty.lanes);
        let load = |first: usize| {
            let part = self.spread_mask(ty, mask, spreading(first, lanes, step, lanes));
            let address = self.advance(access.address, (first * access.element.bytes()) as i64);
            self.load(ty, Access { address, part, ..access })
        };
        let vectors: Vec<Value> = (0..step * lanes).step_by(lanes).map(load).collect();
        self.pick_among(&vectors, |lane| (lane * step / lanes, lane * step % lanes))
    }

    /// Puts a vector together from two or more, with a shuffle for each but the first. For each lane, `source` gives
    /// the number of a vector and a lane of that.
    fn pick_among(&mut self, vectors: &[Value], source: impl Fn(usize) -> (usize, usize)) -> Value {
        let lanes = usize::from(self.ty(vectors[0]).lanes);
        (1..vectors.len()).fold(vectors[0], |picked, next| {
            let pick = |lane: usize| match source(lane) {
                (number, at) if number == next => Some(lanes + at),
                (0, at) if next == 1 => Some(at),
                (number, _) => (number < next).then_some(lane),
            };
            self.shuffle(picked, vectors[next], (0..lanes).map(pick))
        })
    }

    /// The part of a vector on which the lanes of a mask fall, given which of them falls on each of its own.
    fn spread_mask(&mut self, ty: Type, mask: Value, picks: impl Iterator<Item = Option<usize>>) -> Part {
        let [zero, ones] = [0, u64::MAX].map(|bits| self.bits(ty.integer(), bits));
        let in_use = self.select(mask, ones, zero);
        let spread = self.shuffle(in_use, zero, picks.map(|pick| pick.or(Some(ty.lanes.into()))));
        Part::Masked(self.compare(Condition::Ne, spread, zero))
    }

    /// Spreads the lanes over the vectors of their whole span, and stores those with masks that leave the gaps alone.
    fn store_dense(&mut self, value: Value, access: Access, step: usize) {
        let ty = self.ty(value);
        let lanes = usize::from(ty.lanes);
        let count = lanes_in_use(ty, access.part);
        for first in (0..=step * (count - 1)).step_by(lanes) {
            let picks = spreading(first, lanes, step, count);
            let spread = self.shuffle(value, value, picks.clone());
            let part = if let Part::Masked(mask) = access.part {
                self.spread_mask(ty, mask, picks)
            } else {
                let used = self.define(ty.integer(), Def::Lanes(picks.map(|pick| pick.is_some().into()).collect()));
                let zero = self.bits(ty.integer(), 0);
                Part::Masked(self.compare(Condition::Ne, used, zero))
            };
            let address = self.advance(access.address, (first * access.element.bytes()) as i64);
            self.store(spread, Access { address, part, ..access });
        }
    }

    /// Whether the target has [`Op::PickBytes`]: only SSE2 lacks it.
    pub(super) fn has_byte_picks(&self) -> bool {
        self.target.fma
    }

    /// Loads the first lanes of a vector from elements as wide as they are, `step` elements apart. Each block is put
    /// together from loads of a power of two of bytes, the last of which overlaps the one before.
    pub(super) fn load_by_bytes(
        &mut self,
        ty: Type,
        first: Address,
        step: i64,
        count: usize,
        placement: Placement,
    ) -> Value {
        let size = ty.lane.bytes() as i64;
        if count == 0 {
            return self.bits(ty, 0);
        }
        if ty.bytes() > BLOCK_BYTES {
            let lanes = usize::from(ty.lanes) / 2;
            let [low, high] = [0, lanes].map(|skipped| {
                let first = self.advance(first, skipped as i64 * step * size);
                self.load_by_bytes(
                    Type::new(ty.lane, lanes),
                    first,
                    step,
                    count.saturating_sub(skipped).min(lanes),
                    placement,
                )
            });
            return self.join(low, high);
        }
        let last = (count as i64 - 1) * step * size;
        let (low, end) = (last.min(0), last.max(0) + size);
        let length = (1 << (end - low).ilog2()).min(BLOCK_BYTES as i64);
        let (block, mut result) = (Type::new(Lane::I8, BLOCK_BYTES), self.bits(ty, 0));
        for start in (low..end).step_by(length as usize).map(|start| start.min(end - length)) {
            let picks = self.byte_picks(block, |byte| {
                let position = byte as i64 / size * step * size + byte as i64 % size - start;
                (byte < count * size as usize && (0..length).contains(&position)).then_some(position as usize)
            });
            let (address, part) = (self.advance(first, start), Part::First(length as u8));
            let access = self.tidy(block, Access { address, element: ScalarType::U8, part });
            let bytes = self.native_load(block, access, placement);
            let picked = self.op(Op::PickBytes, ty, &[bytes, picks]);
            result = self.apply(Op::Or, &[result, picked]);
        }
        result
    }

    /// The distance of each lane from the first, if a register can hold them.
    fn lane_offsets(&mut self, ty: Type, stride: Value) -> Option<Value> {
        let short =
            self.as_constant(stride).map(|bits| bits as i64).filter(|bytes| bytes.unsigned_abs() < SHORT_STRIDE);
        if let Some(bytes) = short {
            return Some(self.ramp(ty.with(Lane::I32), bytes));
        }
        (ty.with(Lane::I64).bytes() <= self.target.vector_bytes()).then(|| {
            let factors = [self.ramp(ty.with(Lane::I64), 1), self.splat(stride, ty.lanes.into())];
            self.apply(Op::Mul, &factors)
        })
    }

    /// The address of each lane. An unknown stride takes two registers, however many lanes there are.
    fn lane_addresses(&mut self, first: Address, stride: Value, count: usize) -> Vec<Address> {
        if let Some(bytes) = self.as_constant(stride) {
            return (0..count as u64).map(|lane| self.advance(first, bytes.wrapping_mul(lane) as i64)).collect();
        }
        let (mut group, triple) = (self.without_index(first), self.apply_bits(Op::Mul, stride, 3));
        let address = |lane: usize| {
            if lane > 0 && lane.is_multiple_of(3) {
                group.base = self.apply(Op::Add, &[group.base, triple]);
            }
            Address { index: Some((stride, lane as u8 % 3)).filter(|&(_, scale)| scale > 0), ..group }
        };
        (0..count).map(address).collect()
    }
}
