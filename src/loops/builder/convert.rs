//! Conversions, in terms of the few that every back end has: between integers, from signed integers, between floats,
//! and the truncation of a float that is in range.

use super::Builder;
use crate::base::Arch;
use crate::loops::{Condition, Lane, Op, Type, Value};

impl Builder<'_> {
    /// The value of a conversion, or `None` if the target has it.
    pub(super) fn expand_conversion(&mut self, op: Op, ty: Type, a: Value) -> Option<Value> {
        let from = self.ty(a).lane;
        let has_64_bits = ty.lanes == 1 || self.is_avx512();
        Some(match (op, from.is_float(), ty.lane.is_float()) {
            (Op::UnsignedConvert, true, true) => self.convert(a, ty.lane),
            (Op::UnsignedConvert, false, false) if ty.lane.bytes() < from.bytes() => self.convert(a, ty.lane),
            (_, false, false) if from == Lane::I64 && ty.lanes > 1 && !self.is_avx512() => {
                let words = self.bitcast(a, Lane::I32);
                let low = self.shuffle(words, words, (0..ty.lanes.into()).map(|lane| Some(2 * lane)));
                self.convert(low, ty.lane)
            }
            (_, false, true) if from.bytes() < 4 => {
                let wide = self.op(op, ty.with(Lane::I32), &[a]);
                self.convert(wide, ty.lane)
            }
            (Op::UnsignedConvert, false, true) => self.unsigned_to_float(ty, a),
            (Op::Convert, false, true) if from == Lane::I64 && !has_64_bits => self.long_to_float(ty, a),
            (Op::ConvertInRange, ..) if ty.lane == Lane::I64 && !has_64_bits => self.lane_by_lane(op, ty, &[a]),
            (Op::ConvertInRange, ..) if from == Lane::F64 && ty.lanes > 1 && self.is_portable() => {
                self.lane_by_lane(op, ty, &[a])
            }
            (Op::Convert, true, false) => self.float_to_signed(ty, a),
            (Op::UnsignedConvert, true, false) => self.float_to_unsigned(ty, a),
            _ => return None,
        })
    }

    /// Each half goes into the fraction of a large double, exactly, so their sum is rounded once.
    fn long_to_float(&mut self, ty: Type, mut a: Value) -> Value {
        if self.is_portable() {
            return self.lane_by_lane(Op::Convert, ty, &[a]);
        }
        if ty.lane == Lane::F32 {
            // Bits that a double would round away only say whether they are all zero, so that a float rounds once too.
            let low = self.apply_bits(Op::And, a, 0x7ff);
            let carried = self.apply_bits(Op::Add, low, 0x7ff);
            let marked = self.apply(Op::Or, &[a, carried]);
            let (coarse, moved) = (self.apply_bits(Op::And, marked, !0x7ff), self.apply_bits(Op::Add, a, 1 << 53));
            let (top, zero) = (self.apply_bits(Op::UnsignedShr, moved, 54), self.bits(self.ty(a), 0));
            let is_exact = self.compare(Condition::Eq, top, zero);
            a = self.select(is_exact, a, coarse);
        }
        let (low_unit, high_unit) = (2f64.powi(52), 2f64.powi(84) + 2f64.powi(63));
        let (low, high) = (self.apply_bits(Op::And, a, u32::MAX.into()), self.apply_bits(Op::UnsignedShr, a, 32));
        let [low, high] = [(low, low_unit), (high, high_unit)].map(|(half, unit)| {
            let bits = self.apply_bits(Op::Xor, half, unit.to_bits());
            self.bitcast(bits, Lane::F64)
        });
        let units = self.float(self.ty(high), high_unit + low_unit);
        let high = self.apply(Op::Sub, &[high, units]);
        let sum = self.apply(Op::Add, &[high, low]);
        self.convert(sum, ty.lane)
    }

    fn unsigned_to_float(&mut self, ty: Type, a: Value) -> Value {
        let from = self.ty(a).lane;
        if from.bytes() < ty.lane.bytes() {
            let centred = self.apply_bits(Op::Xor, a, from.sign_bit());
            let terms = [self.convert(centred, ty.lane), self.float(ty, from.sign_bit() as f64)];
            return self.apply(Op::Add, &terms);
        }
        // Halving keeps the lowest bit, which may decide the rounding.
        let parts = [self.apply_bits(Op::UnsignedShr, a, 1), self.apply_bits(Op::And, a, 1)];
        let (half, is_large) = (self.apply(Op::Or, &parts), self.is_negative(a));
        let small = self.select(is_large, half, a);
        let converted = self.convert(small, ty.lane);
        let doubled = self.apply(Op::Add, &[converted, converted]);
        self.select(is_large, doubled, converted)
    }

    /// Every back end's truncation gives the least integer for what is below the range, and Arm's saturates fully.
    fn float_to_signed(&mut self, ty: Type, a: Value) -> Value {
        let truncated = self.op(Op::ConvertInRange, ty, &[a]);
        if self.target.arch == Arch::Aarch64 {
            return truncated;
        }
        let limit = self.float(self.ty(a), ty.lane.sign_bit() as f64);
        let (is_large, is_number) = (self.compare(Condition::Le, limit, a), self.compare(Condition::Eq, a, a));
        let [greatest, zero] = [ty.lane.sign_bit() - 1, 0].map(|bits| self.bits(ty, bits));
        let saturated = self.select(is_large, greatest, truncated);
        self.select(is_number, saturated, zero)
    }

    fn float_to_unsigned(&mut self, ty: Type, a: Value) -> Value {
        let [half_range, zero] = [ty.lane.sign_bit() as f64, 0.0].map(|value| self.float(self.ty(a), value));
        let is_large = self.compare(Condition::Le, half_range, a);
        let (lowered, positive) = (self.apply(Op::Sub, &[a, half_range]), self.apply(Op::PickGreater, &[a, zero]));
        let small = self.select(is_large, lowered, positive);
        let converted = self.convert(small, ty.lane);
        let raised = self.apply_bits(Op::Or, converted, ty.lane.sign_bit());
        self.select(is_large, raised, converted)
    }
}
