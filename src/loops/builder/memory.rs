//! Loads and stores, reduced to those that the target has.
//!
//! A back end meets vectors whose lanes are as wide as their elements, and scalars that it extends or truncates. It
//! has `Part::First` for a power of two of lanes; all else that is partial depends on the instruction set.

use super::{Builder, Key};
use crate::base::{Arch, Isa, ScalarType};
use crate::loops::{Access, Address, Condition, Def, Inst, Lane, Op, Part, Type, Value};

/// Whether a load may be shared and hoisted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placement {
    Shared,
    Here,
}

/// The lanes that hold elements just as they are in memory.
pub(super) fn stored_lane(element: ScalarType) -> Lane {
    match element {
        ScalarType::F32 => Lane::F32,
        ScalarType::F64 => Lane::F64,
        _ => Lane::integer(element.bytes()),
    }
}

fn is_storage(element: ScalarType) -> bool {
    matches!(element, ScalarType::F16 | ScalarType::Bf16)
}

/// How many lanes may touch memory.
pub(super) fn lanes_in_use(ty: Type, part: Part) -> usize {
    if let Part::First(count) = part { count.into() } else { ty.lanes.into() }
}

impl Builder<'_> {
    /// Reads memory that has not changed since the last [`Builder::fence`]. The load may be shared and hoisted.
    pub fn load(&mut self, ty: Type, access: Access) -> Value {
        self.read(ty, access, Placement::Shared)
    }

    /// Reads memory that may be changing, here and in order.
    pub fn load_here(&mut self, ty: Type, access: Access) -> Value {
        self.read(ty, access, Placement::Here)
    }

    /// Reads each lane from an address of its own: if `in_order`, as [`Builder::load_here`] does.
    pub fn load_each(&mut self, ty: Type, element: ScalarType, addresses: &[Address], in_order: bool) -> Value {
        let access = Access { address: addresses[0], element, part: Part::All };
        let stored = self.read_lanes(
            ty.with(stored_lane(element)),
            access,
            addresses,
            if in_order { Placement::Here } else { Placement::Shared },
        );
        self.widen_from(element, ty, stored)
    }

    /// Writes memory.
    pub fn store(&mut self, value: Value, access: Access) {
        let access = self.tidy(self.ty(value), access);
        let stored = self.narrow_for(access.element, value);
        self.write(stored, access);
    }

    /// Writes memory that is next to what is read soon. A load waits for a masked store even to the lanes that it
    /// leaves out.
    pub fn store_beside_loads(&mut self, value: Value, access: Access) {
        let access = self.tidy(self.ty(value), access);
        let stored = self.narrow_for(access.element, value);
        match access.part {
            Part::First(count @ 1..) => self.write_in_pieces(stored, access, count),
            _ => self.write(stored, access),
        }
    }

    /// Writes a whole register past the caches: see [`Inst::Stream`].
    pub fn stream(&mut self, value: Value, access: Access) {
        let access = self.tidy(self.ty(value), access);
        let stored = self.narrow_for(access.element, value);
        self.push(Inst::Stream(stored, access));
    }

    /// An address as one value.
    pub fn pointer(&mut self, address: Address) -> Value {
        let indexed = self.without_index(address);
        self.apply_bits(Op::Add, indexed.base, i64::from(indexed.offset) as u64)
    }

    /// The same address, with its scalar index added to its base.
    pub(super) fn without_index(&mut self, address: Address) -> Address {
        let Some((index, scale)) = address.index else { return address };
        let distance = self.apply_bits(Op::Mul, index, scale.into());
        Address { base: self.apply(Op::Add, &[address.base, distance]), index: None, ..address }
    }

    /// The same access, with what is constant in its part and its index folded.
    pub(super) fn tidy(&mut self, ty: Type, mut access: Access) -> Access {
        access.part = match access.part {
            Part::First(count) if count >= ty.lanes => Part::All,
            Part::Splat if ty.lanes == 1 => Part::All,
            Part::Masked(mask) if let Some(bits) = self.as_constant(mask) => {
                if bits == 0 {
                    Part::First(0)
                } else {
                    Part::All
                }
            }
            part => part,
        };
        if let Some((index, scale)) = access.address.index.filter(|&(index, _)| self.ty(index).lanes == 1) {
            let index = self.convert(index, Lane::I64);
            access.address.index = Some((index, scale));
            if let Some(bits) = self.as_constant(index) {
                let address = Address { index: None, ..access.address };
                access.address = self.advance(address, (bits as i64).wrapping_mul(scale.into()));
            }
        }
        if self.target.arch == Arch::Aarch64 {
            access.address = self.for_aarch64(ty, access);
        }
        access
    }

    /// AArch64 adds an index to a base, or a small offset that is not negative, but not both. What it cannot add is
    /// added here, where neighbouring accesses share the sum.
    fn for_aarch64(&mut self, ty: Type, Access { address, element, part }: Access) -> Address {
        /// An offset has 12 bits, and counts elements or whole vectors.
        const REACH: i32 = 1 << 12;
        if address.index.is_some_and(|(index, _)| self.ty(index).lanes > 1) {
            return address;
        }
        let unit = element.bytes() as i32 * if part == Part::All { ty.lanes.into() } else { 1 };
        let offset = address.offset.rem_euclid(REACH * element.bytes() as i32) / unit * unit;
        let base = self.apply_bits(Op::Add, address.base, (i64::from(address.offset) - i64::from(offset)) as u64);
        let address = Address { base, offset, ..address };
        if offset == 0 { address } else { self.without_index(address) }
    }

    /// Elements as they are in memory, extended or decoded to a type.
    pub(super) fn widen_from(&mut self, element: ScalarType, ty: Type, stored: Value) -> Value {
        let value = if is_storage(element) { self.decode(element, stored) } else { stored };
        let op = match element {
            _ if element.is_float() != ty.lane.is_float() && self.ty(value).bytes() == ty.bytes() => Op::Bitcast,
            _ if element.is_signed() || element.is_float() => Op::Convert,
            _ => Op::UnsignedConvert,
        };
        self.op(op, ty, &[value])
    }

    /// A value as it will be in memory. A scalar integer is left for its store to truncate.
    pub(super) fn narrow_for(&mut self, element: ScalarType, value: Value) -> Value {
        let ty = self.ty(value);
        if is_storage(element) {
            self.encode(element, value)
        } else if ty.lane.bytes() == element.bytes()
            || (ty.lanes == 1 && ty.lane.bytes() > element.bytes() && !ty.lane.is_float())
        {
            value
        } else {
            self.convert(value, stored_lane(element))
        }
    }

    /// The bits that an element has in memory, in the low bits of integer lanes as wide as its own.
    pub fn bits_of(&mut self, element: ScalarType, value: Value) -> Value {
        let integer = self.ty(value).integer();
        match element {
            _ if is_storage(element) => {
                let stored = self.encode(element, value);
                self.widen_from(ScalarType::U16, integer, stored)
            }
            _ if element.is_float() => self.bitcast(value, integer.lane),
            _ => value,
        }
    }

    /// The inverse of that. An integer keeps its high bits.
    pub fn with_bits(&mut self, element: ScalarType, bits: Value) -> Value {
        match element {
            _ if is_storage(element) => {
                let stored = self.convert(bits, Lane::I16);
                self.decode(element, stored)
            }
            _ if element.is_float() => self.bitcast(bits, stored_lane(element)),
            _ => bits,
        }
    }

    /// Whether one instruction can load or store the lanes of a vector where a mask is true.
    pub(super) fn has_masked_access(&self, ty: Type) -> bool {
        match self.target.isa {
            Isa::Portable => false,
            Isa::Avx2 => ty.lane.bytes() >= 4 && ty.bytes() >= 16,
            Isa::Avx512 => ty.lanes > 1,
        }
    }

    /// Whether one instruction can gather a vector.
    pub(super) fn has_gather(&self, ty: Type) -> bool {
        !self.is_portable() && ty.lane.bytes() >= 4 && ty.lanes >= 4
    }

    /// The same access, with a mask that suits a type, if it has one.
    fn fit_mask(&mut self, ty: Type, access: Access) -> Access {
        let Part::Masked(mask) = access.part else { return access };
        Access { part: Part::Masked(self.convert(mask, ty.mask().lane)), ..access }
    }

    fn read(&mut self, ty: Type, access: Access, placement: Placement) -> Value {
        let access = self.tidy(ty, access);
        let converts_vectors = access.element == ScalarType::F16 && !self.is_portable();
        if access.part == Part::Splat
            && !converts_vectors
            && (access.element.bytes() != ty.lane.bytes() || is_storage(access.element))
        {
            let scalar = self.read(Type::new(ty.lane, 1), Access { part: Part::All, ..access }, placement);
            return self.splat(scalar, ty.lanes.into());
        }
        let extends = ty.lanes == 1 && !access.element.is_float() && !ty.lane.is_float();
        if access.element.bytes() == ty.lane.bytes() && !is_storage(access.element)
            || extends && access.element.bytes() < ty.lane.bytes()
        {
            return self.read_stored(ty, access, placement);
        }
        let stored = self.read_stored(ty.with(stored_lane(access.element)), access, placement);
        self.widen_from(access.element, ty, stored)
    }

    fn read_stored(&mut self, ty: Type, access: Access, placement: Placement) -> Value {
        let gathered = access.address.index.filter(|&(index, _)| self.ty(index).lanes > 1);
        let is_native = match access.part {
            Part::First(0) => return self.bits(ty, 0),
            _ if gathered.is_some() => self.has_gather(ty),
            Part::All | Part::Splat => true,
            Part::First(count) => count.is_power_of_two() || self.has_masked_access(ty),
            Part::Masked(_) => self.has_masked_access(ty),
        };
        if is_native {
            let access = self.fit_mask(ty, access);
            return self.native_load(ty, access, placement);
        }
        if let (Part::First(count), None, true) = (access.part, gathered, self.has_byte_picks()) {
            return self.load_by_bytes(ty, access.address, 1, count.into(), placement);
        }
        let address = |lane| match gathered {
            Some((indices, scale)) => {
                let index = self.extract(indices, lane);
                Address { index: Some((self.convert(index, Lane::I64), scale)), ..access.address }
            }
            None => self.advance(access.address, (lane * access.element.bytes()) as i64),
        };
        let addresses: Vec<Address> = (0..lanes_in_use(ty, access.part)).map(address).collect();
        self.read_lanes(ty, access, &addresses, placement)
    }

    /// Loads the first lanes one by one. A lane that is masked off reads zeros from a table.
    pub(super) fn read_lanes(
        &mut self,
        ty: Type,
        access: Access,
        addresses: &[Address],
        placement: Placement,
    ) -> Value {
        let one = |(lane, &address): (usize, &Address)| {
            let address = match access.part {
                Part::Masked(mask) => {
                    let (is_on, pointer) = (self.mask_lane(mask, lane), self.pointer(address));
                    let zeros = self.define(Type::INDEX, Def::Table([0; 8].into()));
                    self.select(is_on, pointer, zeros).into()
                }
                _ => address,
            };
            self.native_load(Type::new(ty.lane, 1), Access { address, part: Part::All, ..access }, placement)
        };
        let scalars: Vec<Value> = addresses.iter().enumerate().map(one).collect();
        self.assemble(ty, &scalars)
    }

    pub(super) fn native_load(&mut self, ty: Type, access: Access, placement: Placement) -> Value {
        if placement == Placement::Here {
            return self.effect(ty, |result| Inst::Load(result, access));
        }
        let depth = access.operands().map(|operand| self.depth(operand)).fold(self.top().load_floor, usize::max);
        self.place(depth, Key::Load(ty, access, self.scopes[depth].epoch), ty, |result| Inst::Load(result, access))
    }

    fn mask_lane(&mut self, mask: Value, lane: usize) -> Value {
        let ty = self.ty(mask).integer();
        if ty.lanes == 1 {
            return mask;
        }
        let [ones, zeros] = [u64::MAX, 0].map(|bits| self.bits(ty, bits));
        let numbers = self.select(mask, ones, zeros);
        let [number, zero] = [numbers, zeros].map(|vector| self.extract(vector, lane));
        self.compare(Condition::Ne, number, zero)
    }

    fn write(&mut self, stored: Value, access: Access) {
        let (ty, size) = (self.ty(stored), access.element.bytes());
        match access.part {
            Part::First(0) => {}
            // AVX2's masked stores are far slower than a few plain ones on AMD processors.
            Part::First(count) if !count.is_power_of_two() && !self.is_avx512() => {
                self.write_in_pieces(stored, access, count)
            }
            Part::Masked(_) if !self.has_masked_access(ty) => {
                let address = |lane| self.advance(access.address, (lane * size) as i64);
                let addresses: Vec<Address> = (0..ty.lanes.into()).map(address).collect();
                self.write_lanes(stored, access, &addresses);
            }
            _ => {
                let access = self.fit_mask(ty, access);
                self.push(Inst::Store(stored, access));
            }
        }
    }

    /// Stores the first lanes with no mask, a power of two of them at a time.
    fn write_in_pieces(&mut self, stored: Value, access: Access, count: u8) {
        let head = 1 << count.ilog2();
        let bytes = usize::from(head) * access.element.bytes();
        self.push(Inst::Store(stored, Access { part: Part::First(head), ..access }));
        let address = self.advance(access.address, bytes as i64);
        match count - head {
            0 => {}
            1 => {
                let last = self.extract(stored, head.into());
                self.write(last, Access { address, part: Part::All, ..access });
            }
            left => {
                let rest = self.words_from(self.ty(stored), stored, bytes / 4);
                self.write_in_pieces(rest, Access { address, ..access }, left);
            }
        }
    }

    /// Stores the first lanes one by one, in order.
    pub(super) fn write_lanes(&mut self, stored: Value, access: Access, addresses: &[Address]) {
        for (lane, &address) in addresses.iter().enumerate() {
            let store = Inst::Store(self.extract(stored, lane), Access { address, part: Part::All, ..access });
            if let Part::Masked(mask) = access.part {
                let is_on = self.mask_lane(mask, lane);
                self.when(is_on, false, &[], |builder| {
                    builder.push(store);
                    Vec::new()
                });
            } else {
                self.push(store);
            }
        }
    }
}
