//! Loads and stores.

use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder, types};

use super::{Translation, VALID, machine_type, vector_of};
use crate::loops::{Access, Address, Lane, Part, Type, Value};

/// The scalar type that moves the lanes in use of a vector, unless they fill a register.
fn piece(ty: Type, part: Part) -> Option<ir::Type> {
    let lanes = if let Part::First(count) = part { count } else { ty.lanes };
    match usize::from(lanes) * ty.lane.bytes() {
        1 => Some(types::I8),
        2 => Some(types::I16),
        4 => Some(types::F32),
        8 => Some(types::F64),
        _ => None,
    }
}

impl Translation<'_> {
    /// An address, without its offset.
    fn pointer(&mut self, address: Address) -> ir::Value {
        let base = self.get(address.base);
        let Some((index, scale)) = address.index else { return base };
        let mut distance = self.get(index);
        if scale > 1 {
            distance = self.builder.ins().ishl_imm_u(distance, i64::from(scale.ilog2()));
        }
        self.builder.ins().iadd(base, distance)
    }

    pub(super) fn load(&mut self, ty: Type, access: Access) -> ir::Value {
        let (pointer, offset, result) = (self.pointer(access.address), access.address.offset, machine_type(ty));
        let mut load = |ty| self.builder.ins().load(ty, VALID, pointer, offset);
        if access.element.bytes() < ty.lane.bytes() {
            let narrow = load(machine_type(Type::new(Lane::integer(access.element.bytes()), 1)));
            return self.extend(result, narrow, access.element.is_signed());
        }
        match piece(ty, access.part) {
            _ if access.part == Part::Splat => {
                let scalar = load(result.lane_type());
                self.builder.ins().splat(result, scalar)
            }
            Some(piece) if ty.lanes > 1 => {
                let scalar = load(piece);
                let scalar = if piece.is_int() { self.extend(types::I32, scalar, false) } else { scalar };
                let vector = vector_of(self.builder.func.dfg.value_type(scalar));
                let vector = self.builder.ins().scalar_to_vector(vector, scalar);
                self.cast(result, vector)
            }
            _ => load(result),
        }
    }

    pub(super) fn store(&mut self, value: Value, access: Access) {
        let (ty, mut stored) = (self.ty(value), self.get(value));
        if access.element.bytes() < ty.lane.bytes() {
            let narrow = machine_type(Type::new(Lane::integer(access.element.bytes()), 1));
            stored = self.builder.ins().ireduce(narrow, stored);
        } else if let Some(piece) = piece(ty, access.part).filter(|_| ty.lanes > 1) {
            let pieces = self.cast(vector_of(piece), stored);
            stored = self.builder.ins().extractlane(pieces, 0);
        }
        let pointer = self.pointer(access.address);
        self.builder.ins().store(VALID, stored, pointer, access.address.offset);
    }

    pub(super) fn claim(&mut self, address: Address) -> ir::Value {
        let pointer = self.pointer(address);
        let pointer = self.builder.ins().iadd_imm_s(pointer, i64::from(address.offset));
        let one = self.builder.ins().iconst(types::I64, 1);
        self.builder.ins().atomic_rmw(types::I64, VALID, AtomicRmwOp::Xchg, pointer, one)
    }
}
