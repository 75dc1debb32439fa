//! TC's scalar types and operators, in the lanes of the loop IR.
//!
//! An integer narrower than its lanes is kept extended by its own sign. A bool is a mask.

use super::code::Code;
use crate::base::{Isa, ScalarType};
use crate::loops::{Condition, Lane, Op, Type, Value};
use crate::tc::{Binary, Compare, DotKind, Unary};

/// The lanes that hold a type.
pub fn lane_of(ty: ScalarType) -> Lane {
    match ty {
        ScalarType::Bool => Lane::Mask32,
        ScalarType::F64 => Lane::F64,
        ScalarType::I64 | ScalarType::U64 => Lane::I64,
        _ if ty.is_float() => Lane::F32,
        _ => Lane::I32,
    }
}

/// Whether a type needs the unsigned operations.
fn fills_lanes_unsigned(ty: ScalarType) -> bool {
    matches!(ty, ScalarType::U32 | ScalarType::U64)
}

impl Code<'_> {
    /// A value in some number of lanes, which it has already or is a scalar.
    pub fn spread(&mut self, value: Value, lanes: usize) -> Value {
        let ty = self.builder.ty(value);
        if usize::from(ty.lanes) == lanes {
            return value;
        }
        if !ty.lane.is_mask() {
            return self.builder.splat(value, lanes);
        }
        if let Some(truth) = self.builder.as_constant(value) {
            return self.builder.bits(Type::new(Lane::Mask32, lanes), truth);
        }
        let number = self.count_of(value, Lane::I32);
        let number = self.builder.splat(number, lanes);
        self.is_nonzero(number)
    }

    /// An operation on two truth values, scalars or masks of either width.
    pub fn logic(&mut self, op: Op, a: Value, b: Value) -> Value {
        let lanes = self.builder.ty(a).lanes.max(self.builder.ty(b).lanes).into();
        let (a, b) = (self.spread(a, lanes), self.spread(b, lanes));
        let b = self.builder.convert(b, self.builder.ty(a).lane);
        self.builder.apply(op, &[a, b])
    }

    /// 1 where a mask is true, and 0 elsewhere.
    pub fn count_of(&mut self, mask: Value, lane: Lane) -> Value {
        let ty = self.builder.ty(mask).with(lane);
        let one = if lane.is_float() { self.builder.float(ty, 1.0) } else { self.builder.bits(ty, 1) };
        match self.nonzero.get(&mask) {
            Some(&number) if lane == Lane::I32 && ty.lanes > 1 && self.builder.ty(number) == ty => {
                self.builder.apply(Op::UnsignedMin, &[number, one])
            }
            _ => {
                let zero = self.builder.bits(ty, 0);
                self.builder.select(mask, one, zero)
            }
        }
    }

    /// Where a number is not zero.
    pub fn is_nonzero(&mut self, number: Value) -> Value {
        let zero = self.builder.bits(self.builder.ty(number), 0);
        let mask = self.builder.compare(Condition::Ne, number, zero);
        if self.builder.as_constant(mask).is_none() {
            self.nonzero.insert(mask, number);
        }
        mask
    }

    /// An integer in 64-bit lanes.
    pub fn widen_index(&mut self, value: Value, signed: bool) -> Value {
        let ty = self.builder.ty(value);
        let op = if signed { Op::Convert } else { Op::UnsignedConvert };
        if ty.lane == Lane::I64 { value } else { self.builder.op(op, ty.with(Lane::I64), &[value]) }
    }

    /// `mask ? a : b`, also of truth values.
    pub fn choose_lanes(&mut self, mask: Value, a: Value, b: Value) -> Value {
        if !self.builder.ty(a).lane.is_mask() {
            return self.builder.select(mask, a, b);
        }
        let (a, b) = (self.logic(Op::And, mask, a), self.logic(Op::AndNot, mask, b));
        self.logic(Op::Or, a, b)
    }

    /// A unary operator.
    pub fn unary(&mut self, op: Unary, ty: ScalarType, a: Value) -> Value {
        match op {
            Unary::Abs if !ty.is_float() && !ty.is_signed() => a,
            Unary::Abs => self.builder.apply(Op::Abs, &[a]),
            Unary::Neg => self.builder.apply(Op::Neg, &[a]),
            Unary::Not => {
                let inverse = self.builder.apply(Op::Not, &[a]);
                if ty.is_signed() { inverse } else { self.wrap(inverse, ty) }
            }
        }
    }

    /// A binary operator, other than the remainder of floats. An integer divisor is not zero.
    pub fn binary(&mut self, op: Binary, ty: ScalarType, a: Value, b: Value) -> Value {
        let lanes = self.builder.ty(a);
        let unsigned = fills_lanes_unsigned(ty) || lanes.lane.bytes() < 4 && !ty.is_signed();
        let either = |signed_op, unsigned_op| if unsigned { unsigned_op } else { signed_op };
        let op = match op {
            Binary::And | Binary::Min if ty == ScalarType::Bool => return self.logic(Op::And, a, b),
            Binary::Or | Binary::Max if ty == ScalarType::Bool => return self.logic(Op::Or, a, b),
            Binary::Xor if ty == ScalarType::Bool => return self.logic(Op::Xor, a, b),
            Binary::Add => Op::Add,
            Binary::Sub => Op::Sub,
            Binary::Mul => Op::Mul,
            Binary::Div => either(Op::Div, Op::UnsignedDiv),
            Binary::Rem => either(Op::Rem, Op::UnsignedRem),
            Binary::Min => either(Op::Min, Op::UnsignedMin),
            Binary::Max => either(Op::Max, Op::UnsignedMax),
            Binary::And => Op::And,
            Binary::Or => Op::Or,
            Binary::Xor => Op::Xor,
            Binary::Shl | Binary::Shr => {
                let most = 8 * lanes.lane.bytes() as u64 - 1;
                let count = match (self.builder.as_constant(b), self.builder.bits(lanes, most)) {
                    (Some(count), _) => self.builder.bits(lanes, count & most),
                    (None, most) => self.builder.apply(Op::And, &[b, most]),
                };
                let op = if op == Binary::Shl { Op::Shl } else { either(Op::Shr, Op::UnsignedShr) };
                return self.builder.apply(op, &[a, count]);
            }
        };
        self.builder.apply(op, &[a, b])
    }

    /// A dot product, added to a sum.
    pub fn add_dot(&mut self, kind: DotKind, a: Value, b: Value, sum: Value) -> Value {
        let op = match kind {
            DotKind::Pairs => Op::DotPairs,
            DotKind::Quads => Op::DotQuads,
            DotKind::SmallQuads => return self.builder.dot_small_quads(a, b, sum),
        };
        self.builder.apply(op, &[a, b, sum])
    }

    /// The remainder of floats with the divisor's sign, given that with the dividend's.
    pub fn floored_remainder(&mut self, truncated: Value, divisor: Value) -> Value {
        let ty = self.builder.ty(divisor);
        let (zero, sign) = (self.builder.float(ty, 0.0), self.builder.float(ty, -0.0));
        let [below, divisor_below] = [truncated, divisor].map(|x| self.builder.compare(Condition::Lt, x, zero));
        let differ = self.builder.apply(Op::Xor, &[below, divisor_below]);
        let moved = self.builder.apply(Op::Add, &[truncated, divisor]);
        let moved = self.builder.select(differ, moved, truncated);
        let exact = self.builder.apply(Op::And, &[divisor, sign]);
        let inexact = self.is_nonzero(truncated);
        self.builder.select(inexact, moved, exact)
    }

    /// A comparison of two values of a type.
    pub fn compare(&mut self, op: Compare, ty: ScalarType, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|x| if ty == ScalarType::Bool { self.count_of(x, Lane::I32) } else { x });
        let condition = match (op, fills_lanes_unsigned(ty)) {
            (Compare::Eq, _) => Condition::Eq,
            (Compare::Ne, _) => Condition::Ne,
            (Compare::Lt, false) => Condition::Lt,
            (Compare::Le, false) => Condition::Le,
            (Compare::Lt, true) => Condition::Below,
            (Compare::Le, true) => Condition::BelowOrEq,
        };
        self.builder.compare(condition, a, b)
    }

    /// A cast.
    pub fn cast(&mut self, value: Value, from: ScalarType, to: ScalarType) -> Value {
        let (source, lane) = (self.builder.ty(value), lane_of(to));
        let convert = |code: &mut Self, unsigned: bool| match (source.lane == lane, unsigned) {
            (true, _) => value,
            (false, true) => code.builder.op(Op::UnsignedConvert, source.with(lane), &[value]),
            (false, false) => code.builder.convert(value, lane),
        };
        match (from, to) {
            _ if from == to => value,
            (_, ScalarType::Bool) => self.is_nonzero(value),
            (ScalarType::Bool, _) => self.count_of(value, lane),
            (_, ScalarType::F16 | ScalarType::Bf16) => {
                let float = if from.is_float() { value } else { convert(self, fills_lanes_unsigned(from)) };
                self.builder.op(Op::RoundTo(to), source.with(lane), &[float])
            }
            _ if to.is_float() => convert(self, fills_lanes_unsigned(from)),
            _ if from.is_float() => {
                let saturated = convert(self, fills_lanes_unsigned(to));
                let Some((least, greatest)) = to.int_range().filter(|_| to.bytes() < 4) else { return saturated };
                let [least, greatest] = [least, greatest].map(|end| self.builder.bits(source.with(lane), end as u64));
                let floored = self.builder.apply(Op::Max, &[saturated, least]);
                self.builder.apply(Op::Min, &[floored, greatest])
            }
            _ => {
                let resized = convert(self, fills_lanes_unsigned(from));
                let holds = from.int_range().zip(to.int_range()).is_some_and(|(a, b)| b.0 <= a.0 && a.1 <= b.1);
                if holds { resized } else { self.wrap(resized, to) }
            }
        }
    }

    /// The same bits as another type of the same width.
    pub fn reinterpret(&mut self, value: Value, from: ScalarType, to: ScalarType) -> Value {
        let bits = self.builder.bits_of(from, value);
        let value = self.builder.with_bits(to, bits);
        if to.is_float() { value } else { self.wrap(value, to) }
    }

    /// The low bits of an integer, extended as a type's are.
    pub fn wrap(&mut self, value: Value, to: ScalarType) -> Value {
        let ty = self.builder.ty(value);
        if ty.lane.is_mask() || to.bytes() >= ty.lane.bytes() {
            return value;
        }
        if to.is_signed() {
            let spare = self.builder.bits(ty, 8 * (ty.lane.bytes() - to.bytes()) as u64);
            let high = self.builder.apply(Op::Shl, &[value, spare]);
            return self.builder.apply(Op::Shr, &[high, spare]);
        }
        self.builder.apply_bits(Op::And, value, (1 << (8 * to.bytes())) - 1)
    }

    /// Folds the lanes of each group of vectors, which go together, down to scalars. As the groups shrink they come to
    /// share registers, but each folds its lanes in the same order.
    pub fn across_lanes(
        &mut self,
        mut groups: Vec<Vec<Value>>,
        mut fold: impl FnMut(&mut Self, &[Value], &[Value]) -> Vec<Value>,
    ) -> Vec<Vec<Value>> {
        let lanes = usize::from(self.builder.ty(groups[0][0]).lanes);
        let together = if self.builder.target().isa == Isa::Portable { 1 } else { 2 };
        // For each group, the registers that hold it and its first lane.
        let mut places: Vec<(usize, usize)> = (0..groups.len()).map(|group| (group, 0)).collect();
        for distance in (0..lanes.ilog2()).rev().map(|level| 1 << level) {
            let merge = |pair: &[Vec<Value>]| {
                let [own, other] = [0, distance].map(|flip| {
                    let pick = |lane: usize| Some((lane ^ flip) + if lane & distance == 0 { 0 } else { lanes });
                    let both = pair[0].iter().zip(&pair[pair.len() - 1]);
                    both.map(|(&a, &b)| self.builder.shuffle(a, b, (0..lanes).map(pick))).collect::<Vec<_>>()
                });
                fold(self, &own, &other)
            };
            groups = groups.chunks(together).map(merge).collect();
            places.iter_mut().for_each(|(at, lane)| (*at, *lane) = (*at / together, *lane + *at % together * distance));
        }
        let extract =
            |(at, lane): (usize, usize)| groups[at].iter().map(|&value| self.builder.extract(value, lane)).collect();
        places.into_iter().map(extract).collect()
    }
}
