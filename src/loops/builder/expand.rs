//! Rewrites arithmetic that the target lacks in terms of what it has.
//!
//! The entry always goes through Cranelift, so a scalar operation stays only if both back ends have it.

use super::Builder;
use super::simplify::float_value;
use crate::base::{Arch, Isa};
use crate::loops::{Condition, Lane, Op, Type, Value};

impl Builder<'_> {
    /// The value of an operation, or `None` if the target has it.
    pub(super) fn expand(&mut self, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        let a = operands[0];
        match op {
            Op::Convert | Op::UnsignedConvert | Op::ConvertInRange => self.expand_conversion(op, ty, a),
            Op::RoundTo(storage) => Some(self.round_to(storage, a)),
            Op::FromHalf | Op::ToHalf => self.expand_half(op, ty, a),
            Op::Extract(_) | Op::Insert(_) => self.expand_lane_move(op, operands),
            Op::Compare(condition) => self.expand_comparison(condition, a, operands[1]),
            Op::AddOverflows => Some(self.add_overflows(a, operands[1])),
            Op::SubOverflows => {
                let difference = self.apply(Op::Sub, operands);
                Some(self.add_overflows(difference, operands[1]))
            }
            _ if ty.lane.is_mask() => self.expand_mask(op, ty, operands),
            Op::Not => Some(self.apply_bits(Op::Xor, a, u64::MAX)),
            Op::Select => self.expand_select(ty, a, operands[1], operands[2]),
            _ if ty.lane.is_float() => self.expand_float(op, ty, operands),
            _ => self.expand_integer(op, ty, operands),
        }
    }

    /// Applies an operation to each lane as a scalar.
    pub(super) fn lane_by_lane(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let one = |lane| {
            let scalars: Vec<Value> = operands.iter().map(|&operand| self.extract(operand, lane)).collect();
            self.op(op, Type::new(ty.lane, 1), &scalars)
        };
        let scalars: Vec<Value> = (0..ty.lanes.into()).map(one).collect();
        self.assemble(ty, &scalars)
    }

    /// Whether a value is less than zero.
    pub(super) fn is_negative(&mut self, value: Value) -> Value {
        let zero = self.bits(self.ty(value), 0);
        self.compare(Condition::Lt, value, zero)
    }

    /// A vector mask as lanes of all ones or all zeros, where masks have no registers of their own.
    fn mask_bits(&mut self, mask: Value, ty: Type) -> Option<Value> {
        (ty.lanes > 1 && !self.is_avx512()).then(|| self.op(Op::Bitcast, ty, &[mask]))
    }

    fn add_overflows(&mut self, a: Value, b: Value) -> Value {
        let sum = self.apply(Op::Add, &[a, b]);
        let changes = [a, b].map(|term| self.apply(Op::Xor, &[term, sum]));
        let both = self.apply(Op::And, &changes);
        self.is_negative(both)
    }

    fn expand_mask(&mut self, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        match (op, operands) {
            (Op::Select, &[mask, a, b]) => {
                let mask = self.convert(mask, ty.lane);
                let parts = [self.apply(Op::And, &[mask, a]), self.apply(Op::AndNot, &[mask, b])];
                Some(self.apply(Op::Or, &parts))
            }
            (Op::Splat, &[truth]) => {
                let [zero, one] = [0, 1].map(|bits| self.bits(Type::new(ty.integer().lane, 1), bits));
                let number = self.select(truth, one, zero);
                let [numbers, ones] = [number, one].map(|scalar| self.splat(scalar, ty.lanes.into()));
                Some(self.compare(Condition::Eq, numbers, ones))
            }
            _ => None,
        }
    }

    fn expand_select(&mut self, ty: Type, mask: Value, a: Value, b: Value) -> Option<Value> {
        let (op, kept) = match (self.as_constant(a), self.as_constant(b)) {
            (_, Some(0)) => (Op::And, a),
            (Some(0), _) => (Op::AndNot, b),
            _ => return None,
        };
        let bits = self.mask_bits(mask, ty)?;
        Some(self.apply(op, &[bits, kept]))
    }

    /// AVX2 compares integers only by `==` and signed `<`.
    fn expand_comparison(&mut self, condition: Condition, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        let opposite = match condition {
            Condition::Ne if ty.lane.is_mask() => return Some(self.apply(Op::Xor, &[a, b])),
            Condition::Lt | Condition::Below if ty.lane.is_mask() => return Some(self.apply(Op::AndNot, &[a, b])),
            Condition::Eq if ty.lane.is_mask() => Condition::Ne,
            _ if ty.lane.is_mask() => Condition::Lt,
            _ if ty.lanes == 1 || ty.lane.is_float() || self.target.isa != Isa::Avx2 => return None,
            Condition::Eq | Condition::Lt => return None,
            Condition::Ne => Condition::Eq,
            Condition::Le => Condition::Lt,
            Condition::BelowOrEq if ty.lane == Lane::I32 => {
                let greater = self.apply(Op::UnsignedMax, &[a, b]);
                return Some(self.compare(Condition::Eq, greater, b));
            }
            Condition::BelowOrEq => Condition::Below,
            Condition::Below => {
                let [a, b] = [a, b].map(|side| self.apply_bits(Op::Xor, side, ty.lane.sign_bit()));
                return Some(self.compare(Condition::Lt, a, b));
            }
        };
        let fails = self.compare(opposite, b, a);
        Some(self.apply(Op::Not, &[fails]))
    }

    fn expand_float(&mut self, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        let is_x86 = self.target.arch == Arch::X86_64;
        match (op, operands) {
            (Op::Abs, &[a]) => Some(self.apply_bits(Op::And, a, !ty.lane.sign_bit())),
            (Op::Min, &[a, b]) if is_x86 => Some(self.pick_or_nan(Op::PickLess, a, b)),
            (Op::Max, &[a, b]) if is_x86 => Some(self.pick_or_nan(Op::PickGreater, a, b)),
            (Op::Floor | Op::Ceil | Op::Trunc | Op::Rint, &[a]) if is_x86 && !self.target.fma => {
                Some(self.round_by_addition(op, a))
            }
            _ => None,
        }
    }

    /// A pick gives its second operand if either is a NaN, so only `b` needs a test, off the chain through `a`.
    fn pick_or_nan(&mut self, pick: Op, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let picked = self.apply(pick, &[b, a]);
        if self.as_constant(b).is_some_and(|bits| !float_value(ty.lane, bits).is_nan()) {
            return picked;
        }
        let is_nan = self.compare(Condition::Ne, b, b);
        match self.mask_bits(is_nan, ty) {
            Some(nan) => self.apply(Op::Or, &[picked, nan]),
            None => self.select(is_nan, b, picked),
        }
    }

    /// SSE2 cannot round, but adding a large power of two drops the fraction.
    fn round_by_addition(&mut self, op: Op, a: Value) -> Value {
        let ty = self.ty(a);
        let large = self.float(ty, 2f64.powi(if ty.lane == Lane::F32 { 23 } else { 52 }));
        let (one, size) = (self.float(ty, 1.0), self.apply(Op::Abs, &[a]));
        let sign = self.apply_bits(Op::And, a, ty.lane.sign_bit());
        let sum = self.apply(Op::Add, &[size, large]);
        let nearest_size = self.apply(Op::Sub, &[sum, large]);
        let nearest = self.apply(Op::Or, &[nearest_size, sign]);
        let mut step_if = |less, greater, step, from| {
            let (overshot, stepped) = (self.compare(Condition::Lt, less, greater), self.apply(step, &[from, one]));
            self.select(overshot, stepped, from)
        };
        let rounded = match op {
            Op::Floor => step_if(a, nearest, Op::Sub, nearest),
            Op::Ceil => step_if(nearest, a, Op::Add, nearest),
            Op::Trunc => step_if(size, nearest_size, Op::Sub, nearest_size),
            _ => nearest,
        };
        let (signed, has_fraction) = (self.apply(Op::Or, &[rounded, sign]), self.compare(Condition::Lt, size, large));
        self.select(has_fraction, signed, a)
    }

    fn expand_integer(&mut self, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        let is_scalar = ty.lanes == 1;
        let lacks_64_bits = !is_scalar && ty.lane == Lane::I64 && self.target.isa == Isa::Avx2;
        let is_short_scalar = is_scalar && ty.lane == Lane::I16;
        Some(match (op, operands) {
            (Op::Neg, &[a]) => {
                let zero = self.bits(ty, 0);
                self.apply(Op::Sub, &[zero, a])
            }
            (Op::Abs, &[a]) if is_scalar || lacks_64_bits => {
                let negated = self.apply(Op::Neg, &[a]);
                self.apply(Op::Max, &[a, negated])
            }
            (Op::Div | Op::Rem | Op::UnsignedDiv | Op::UnsignedRem, &[a, b]) => self.divide(op, a, b),
            (Op::Min | Op::Max | Op::Shr, _) if is_short_scalar => self.in_32_bits(op, Op::Convert, operands),
            (Op::UnsignedMin | Op::UnsignedMax | Op::UnsignedShr, _) if is_short_scalar => {
                self.in_32_bits(op, Op::UnsignedConvert, operands)
            }
            (Op::Min | Op::Max | Op::UnsignedMin | Op::UnsignedMax, &[a, b]) if is_scalar || lacks_64_bits => {
                let condition = if matches!(op, Op::Min | Op::Max) { Condition::Lt } else { Condition::Below };
                let less = self.compare(condition, a, b);
                if matches!(op, Op::Min | Op::UnsignedMin) { self.select(less, a, b) } else { self.select(less, b, a) }
            }
            (Op::AndNot, &[a, b]) if is_scalar => {
                let inverse = self.apply(Op::Not, &[a]);
                self.apply(Op::And, &[inverse, b])
            }
            (Op::Mul, &[a, b]) if lacks_64_bits => self.multiply_by_halves(a, b),
            (Op::MulHalves, &[a, b]) if is_scalar || self.is_portable() => {
                let halves = [a, b].map(|factor| self.apply_bits(Op::And, factor, u32::MAX.into()));
                self.apply(Op::Mul, &halves)
            }
            (Op::Shr, &[a, count]) if lacks_64_bits => {
                let negative = self.is_negative(a);
                let sign = self.mask_bits(negative, ty)?;
                let positive = self.apply(Op::Xor, &[a, sign]);
                let shifted = self.apply(Op::UnsignedShr, &[positive, count]);
                self.apply(Op::Xor, &[shifted, sign])
            }
            (Op::Shl | Op::Shr | Op::UnsignedShr, &[_, count])
                if !is_scalar && self.is_portable() && self.as_constant(count).is_none() =>
            {
                self.lane_by_lane(op, ty, operands)
            }
            (Op::DotPairs, &[a, b, sum]) if is_scalar => self.dot_by_shifts(16, [(a, Op::Shr), (b, Op::Shr)], sum),
            (Op::DotQuads, &[a, b, sum]) if is_scalar => {
                self.dot_by_shifts(8, [(a, Op::UnsignedShr), (b, Op::Shr)], sum)
            }
            (Op::DotQuads, &[a, b, sum]) if !self.target.vnni || self.is_portable() => self.dot_by_pairs(a, b, sum),
            _ => return None,
        })
    }

    /// Adds the products of fields of some width. Each factor comes with the shift that extends its fields.
    fn dot_by_shifts(&mut self, bits: u64, factors: [(Value, Op); 2], sum: Value) -> Value {
        (0..32).step_by(bits as usize).fold(sum, |sum, above| {
            let fields = factors.map(|(packed, extend)| {
                let at_top = self.apply_bits(Op::Shl, packed, above);
                self.apply_bits(extend, at_top, 32 - bits)
            });
            let product = self.apply(Op::Mul, &fields);
            self.apply(Op::Add, &[sum, product])
        })
    }

    fn in_32_bits(&mut self, op: Op, widen: Op, operands: &[Value]) -> Value {
        let ty = self.ty(operands[0]);
        let wide: Vec<Value> = operands.iter().map(|&operand| self.op(widen, ty.with(Lane::I32), &[operand])).collect();
        let result = self.apply(op, &wide);
        self.convert(result, ty.lane)
    }

    fn multiply_by_halves(&mut self, a: Value, b: Value) -> Value {
        let crossed = [(a, b), (b, a)].map(|(high, low)| {
            let high = self.apply_bits(Op::UnsignedShr, high, 32);
            if self.as_constant(high) == Some(0) { high } else { self.apply(Op::MulHalves, &[high, low]) }
        });
        let middle = self.apply(Op::Add, &crossed);
        let parts = [self.apply(Op::MulHalves, &[a, b]), self.apply_bits(Op::Shl, middle, 32)];
        self.apply(Op::Add, &parts)
    }
}
