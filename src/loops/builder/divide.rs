//! Integer division. Back ends have only the unsigned quotient of scalars; a constant divisor needs not even that.

use super::Builder;
use crate::loops::{Condition, Lane, Op, Type, Value};

impl Builder<'_> {
    /// Any of the four divisions.
    pub(super) fn divide(&mut self, op: Op, a: Value, b: Value) -> Value {
        let is_signed = matches!(op, Op::Div | Op::Rem);
        let lane = self.ty(a).lane;
        let positive = self.as_constant(b).filter(|&bits| bits != 0 && (!is_signed || lane.signed(bits) > 0));
        match (op, positive) {
            (Op::Rem | Op::UnsignedRem, Some(bits)) if bits.is_power_of_two() => self.apply_bits(Op::And, a, bits - 1),
            (Op::Rem | Op::UnsignedRem, _) => {
                let quotient = self.apply(if is_signed { Op::Div } else { Op::UnsignedDiv }, &[a, b]);
                let multiple = self.apply(Op::Mul, &[quotient, b]);
                self.apply(Op::Sub, &[a, multiple])
            }
            (_, Some(bits)) if bits.is_power_of_two() => {
                self.apply_bits(if is_signed { Op::Shr } else { Op::UnsignedShr }, a, bits.ilog2().into())
            }
            (Op::Div, Some(bits)) => {
                // For a negative `a`, the quotient rounded down is `!(!a / b)`.
                let sign = self.apply_bits(Op::Shr, a, 8 * lane.bytes() as u64 - 1);
                let size = self.apply(Op::Xor, &[a, sign]);
                let quotient = self.divide_by_constant(size, bits, 1);
                self.apply(Op::Xor, &[quotient, sign])
            }
            (_, Some(bits)) => self.divide_by_constant(a, bits, 0),
            (Op::Div, None) if lane == Lane::I32 && self.ty(a).lanes > 1 && !self.is_portable() => {
                self.divide_as_doubles(a, b)
            }
            (Op::Div, None) => self.divide_signed(a, b),
            _ if self.ty(a).lanes > 1 => self.lane_by_lane(op, self.ty(a), &[a, b]),
            _ => {
                // A division may be hoisted above the check of its divisor, and must not trap there.
                let divisor = self.apply_bits(Op::UnsignedMax, b, 1);
                self.native(op, self.ty(a), &[a, divisor])
            }
        }
    }

    /// A double's rounding cannot carry the quotient of 32-bit integers as far as the next whole number. The one
    /// quotient that is out of range converts, on x86, to what it wraps to.
    fn divide_as_doubles(&mut self, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        if 2 * ty.bytes() > self.target.vector_bytes() {
            let half = Type::new(ty.lane, usize::from(ty.lanes) / 2);
            let [low, high] = [0, half.lanes.into()].map(|start| {
                let [a, b] = [a, b].map(|operand| self.words_from(half, operand, start));
                self.divide_as_doubles(a, b)
            });
            return self.join(low, high);
        }
        let operands = [a, b].map(|operand| self.convert(operand, Lane::F64));
        let quotient = self.apply(Op::Div, &operands);
        let whole = self.apply(Op::Floor, &[quotient]);
        self.op(Op::ConvertInRange, ty, &[whole])
    }

    fn divide_signed(&mut self, a: Value, b: Value) -> Value {
        let [dividend, divisor] = [a, b].map(|operand| self.apply(Op::Abs, &[operand]));
        let quotient = self.apply(Op::UnsignedDiv, &[dividend, divisor]);
        let multiple = self.apply(Op::Mul, &[quotient, divisor]);
        let is_exact = self.compare(Condition::Eq, multiple, dividend);
        let [negated, one_less] = [Op::Neg, Op::Not].map(|op| self.apply(op, &[quotient]));
        let negative = self.select(is_exact, negated, one_less);
        let signs = self.apply(Op::Xor, &[a, b]);
        let signs_differ = self.is_negative(signs);
        self.select(signs_differ, negative, quotient)
    }

    /// Multiplies by a reciprocal, as Granlund and Montgomery do. The top `spare` bits of `a` are zero, and the divisor
    /// is no power of two.
    fn divide_by_constant(&mut self, a: Value, divisor: u64, spare: u32) -> Value {
        let (width, shift) = (8 * self.ty(a).lane.bytes() as u32, divisor.ilog2());
        let (power, divisor) = (1u128 << (width + shift), u128::from(divisor));
        let reciprocal = power.div_ceil(divisor);
        let quotient = if reciprocal * divisor - power <= 1 << (shift + spare) {
            self.multiply_high(a, reciprocal as u64)
        } else {
            // The reciprocal needs one more bit than a lane has: its top bit adds `a` itself.
            let longer = 2 * (power / divisor) + (2 * (power % divisor)).div_ceil(divisor);
            let product = self.multiply_high(a, longer as u64);
            let rest = self.apply(Op::Sub, &[a, product]);
            let half = self.apply_bits(Op::UnsignedShr, rest, 1);
            self.apply(Op::Add, &[half, product])
        };
        self.apply_bits(Op::UnsignedShr, quotient, shift.into())
    }

    /// The high half of an unsigned product.
    fn multiply_high(&mut self, a: Value, factor: u64) -> Value {
        let ty = self.ty(a);
        let factor = self.bits(ty, factor);
        match (ty.lane, ty.lanes) {
            (Lane::I64, 1) | (Lane::I16, 2..) => self.apply(Op::MulHigh, &[a, factor]),
            (Lane::I64, _) => self.lane_by_lane(Op::MulHigh, ty, &[a, factor]),
            (_, 1) => {
                let wide = [a, factor].map(|side| self.op(Op::UnsignedConvert, ty.with(Lane::I64), &[side]));
                let product = self.apply(Op::Mul, &wide);
                let high = self.apply_bits(Op::UnsignedShr, product, 8 * ty.lane.bytes() as u64);
                self.convert(high, ty.lane)
            }
            _ => {
                let [pairs, factor] = [a, factor].map(|side| self.bitcast(side, Lane::I64));
                let odd = self.apply_bits(Op::UnsignedShr, pairs, 32);
                let [even, odd] = [pairs, odd].map(|half| {
                    let product = self.apply(Op::MulHalves, &[half, factor]);
                    self.bitcast(product, Lane::I32)
                });
                let lanes = usize::from(ty.lanes);
                self.shuffle(even, odd, (0..lanes).map(|lane| Some((lane | 1) + lane % 2 * lanes)))
            }
        }
    }
}
