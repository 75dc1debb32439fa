//! Moving data between lanes, and between lanes and memory that is not consecutive.

use super::Builder;
use crate::loops::{Access, Def, Op, Part, Type, Value};

impl Builder<'_> {
    /// A scalar in each of some lanes.
    pub fn splat(&mut self, scalar: Value, lanes: usize) -> Value {
        let ty = Type::new(self.ty(scalar).lane, lanes);
        match self.as_constant(scalar) {
            _ if lanes == 1 => scalar,
            Some(bits) => self.bits(ty, bits),
            None => self.op(Op::Splat, ty, &[scalar]),
        }
    }

    /// One lane of a value.
    pub fn extract(&mut self, value: Value, lane: usize) -> Value {
        let ty = self.ty(value);
        if ty.lanes == 1 { value } else { self.op(Op::Extract(lane as u8), Type::new(ty.lane, 1), &[value]) }
    }

    /// The integers `0, step, 2 * step, ..`.
    pub fn ramp(&mut self, ty: Type, step: i64) -> Value {
        let mask = u64::MAX >> (64 - 8 * ty.lane.bytes());
        match ty.lanes {
            1 => self.bits(ty, 0),
            lanes => {
                self.define(ty, Def::Lanes((0..lanes).map(|i| step.wrapping_mul(i.into()) as u64 & mask).collect()))
            }
        }
    }

    /// Transposes a matrix whose rows are vectors of one type, of 32-bit or 64-bit lanes: lane `j` of result `i` is
    /// lane `i` of row `j`. With fewer rows than lanes, the other lanes of the results hold anything.
    pub fn transpose(&mut self, rows: &[Value]) -> Vec<Value> {
        let ty = self.ty(rows[0]);
        let column = |at| {
            rows.iter().enumerate().fold(rows[0], |column, (lane, &row)| {
                let element = self.extract(row, at);
                self.op(Op::Insert(lane as u8), ty, &[column, element])
            })
        };
        (0..ty.lanes.into()).map(column).collect()
    }

    /// As [`Builder::load`], with the lanes a scalar number of bytes apart. Touches no byte outside the span from the
    /// first lane in use to the last.
    pub fn load_strided(&mut self, ty: Type, access: Access, stride: Value) -> Value {
        let _ = (ty, access, stride, Part::All);
        todo!()
    }

    /// As [`Builder::store`], with the lanes a scalar number of bytes apart.
    pub fn store_strided(&mut self, value: Value, access: Access, stride: Value) {
        let _ = (value, access, stride);
        todo!()
    }
}
