//! Folds constants and applies identities. No rule changes a result, for any operand.

use std::cmp::Ordering;

use super::Builder;
use crate::loops::{Condition, Def, Lane, Op, Type, Value};

/// Whether the first two operands may be exchanged.
pub(super) fn commutes(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Mul | Min | Max | UnsignedMin | UnsignedMax | And | Or | Xor | Fma)
        || matches!(op, Compare(Condition::Eq | Condition::Ne))
}

/// The number that the bits of a float or a double stand for.
pub(super) fn float_value(lane: Lane, bits: u64) -> f64 {
    if lane == Lane::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

fn holds(condition: Condition, lane: Lane, a: u64, b: u64) -> bool {
    let order = match condition {
        _ if lane.is_float() => float_value(lane, a).partial_cmp(&float_value(lane, b)),
        Condition::Lt | Condition::Le => Some(lane.signed(a).cmp(&lane.signed(b))),
        _ => Some(a.cmp(&b)),
    };
    match condition {
        Condition::Eq => order == Some(Ordering::Equal),
        Condition::Ne => order != Some(Ordering::Equal),
        Condition::Lt | Condition::Below => order == Some(Ordering::Less),
        Condition::Le | Condition::BelowOrEq => order.is_some_and(Ordering::is_le),
    }
}

/// The bits of an operation on two constants. What is expanded into these operations folds by itself.
fn fold_binary(op: Op, lane: Lane, a: u64, b: u64) -> Option<u64> {
    Some(match op {
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::AndNot => !a & b,
        Op::Compare(condition) => holds(condition, lane, a, b).into(),
        _ if lane.is_float() => return None,
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UnsignedDiv => a.checked_div(b)?,
        Op::Shl => a.wrapping_shl(b as u32),
        Op::Shr => lane.signed(a).wrapping_shr(b as u32) as u64,
        Op::UnsignedShr => a.wrapping_shr(b as u32),
        Op::MulOverflows => (a as i64).checked_mul(b as i64).is_none().into(),
        _ => return None,
    })
}

impl Builder<'_> {
    /// Something cheaper than an operation, if there is anything. A constant operand comes second where it may.
    pub(super) fn simplify(&mut self, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        match (op, operands) {
            (Op::Select, &[mask, a, b]) => self.simplify_select(mask, a, b),
            (Op::Fma, &[a, b, c]) if a == b && self.as_constant(c) == Some(0) => Some(self.apply(Op::Mul, &[a, a])),
            (_, &[a]) => self.simplify_unary(op, ty, a),
            (_, &[a, b]) => match (self.as_constant(a), self.as_constant(b)) {
                (Some(x), Some(y)) if let Some(bits) = fold_binary(op, self.ty(a).lane, x, y) => {
                    Some(self.bits(ty, bits))
                }
                (_, Some(bits)) => self.simplify_by_constant(op, ty, a, bits),
                _ => self.simplify_binary(op, a, b),
            },
            _ => None,
        }
    }

    fn simplify_unary(&mut self, op: Op, ty: Type, a: Value) -> Option<Value> {
        let from = self.ty(a);
        match (op, self.origins[a]) {
            (Op::Bitcast | Op::Convert | Op::UnsignedConvert | Op::Splat | Op::Any, _) if from == ty => return Some(a),
            (Op::Extract(_), _) if from == ty => return Some(a),
            (Op::Not, Some((Op::Not, inner))) | (Op::Neg, Some((Op::Neg, inner))) => return Some(inner),
            (Op::Extract(_), Some((Op::Splat, scalar))) => return Some(scalar),
            (Op::Bitcast, Some((Op::Bitcast, inner))) => return Some(self.op(op, ty, &[inner])),
            (Op::Convert, Some((Op::Convert, inner))) if self.ty(inner) == ty && ty.lane.is_mask() => {
                return Some(inner);
            }
            _ => {}
        }
        if let (Op::Extract(lane), Def::Lanes(lanes)) = (op, &self.function.values[a].1) {
            return Some(self.bits(ty, lanes[usize::from(lane)]));
        }
        let bits = self.as_constant(a)?;
        let bits = match op {
            Op::Splat | Op::Extract(_) | Op::Any => bits,
            Op::Bitcast if from.lane.is_mask() => bits.wrapping_neg(),
            Op::Bitcast if from.lanes == ty.lanes || bits == 0 => bits,
            Op::Not => !bits,
            Op::Neg if ty.lane.is_float() => bits ^ ty.lane.sign_bit(),
            Op::Convert => match (from.lane.is_float(), ty.lane) {
                (true, Lane::F32 | Lane::F64) => return Some(self.float(ty, float_value(from.lane, bits))),
                (true, _) => return None,
                (false, Lane::F32) => (from.lane.signed(bits) as f32).to_bits().into(),
                (false, Lane::F64) => (from.lane.signed(bits) as f64).to_bits(),
                (false, _) => from.lane.signed(bits) as u64,
            },
            Op::UnsignedConvert if !from.lane.is_float() && !ty.lane.is_float() => bits,
            _ => return None,
        };
        Some(self.bits(ty, bits))
    }

    fn simplify_by_constant(&mut self, op: Op, ty: Type, a: Value, bits: u64) -> Option<Value> {
        let ones = ty.lane.ones();
        match op {
            Op::Or | Op::Xor if bits == 0 => Some(a),
            Op::And if bits == ones => Some(a),
            Op::And | Op::AndNot if bits == 0 => Some(self.bits(ty, 0)),
            Op::Or if bits == ones => Some(self.bits(ty, ones)),
            Op::Xor | Op::AndNot if ty.lane.is_mask() => Some(self.apply(Op::Not, &[a])),
            Op::Add | Op::Mul | Op::Div if ty.lane.is_float() => self.simplify_float(op, a, float_value(ty.lane, bits)),
            _ if ty.lane.is_float() => None,
            Op::Add | Op::Shl | Op::Shr | Op::UnsignedShr if bits == 0 => Some(a),
            Op::Sub => Some(self.apply_bits(Op::Add, a, bits.wrapping_neg())),
            Op::Mul if bits == 0 => Some(self.bits(ty, 0)),
            Op::Mul if bits == ones => Some(self.apply(Op::Neg, &[a])),
            Op::Mul if bits.is_power_of_two() => Some(self.apply_bits(Op::Shl, a, bits.ilog2().into())),
            _ => None,
        }
    }

    fn simplify_float(&mut self, op: Op, a: Value, constant: f64) -> Option<Value> {
        // The shift drops the sign and the exponent, and leaves the fraction.
        let is_power_of_two = (constant as f32).is_normal() && constant.to_bits() << 12 == 0;
        match op {
            Op::Add if constant == 0.0 && constant.is_sign_negative() => Some(a),
            Op::Mul if constant == 1.0 => Some(a),
            Op::Div if is_power_of_two => {
                let reciprocal = self.float(self.ty(a), constant.recip());
                Some(self.apply(Op::Mul, &[a, reciprocal]))
            }
            _ => None,
        }
    }

    fn simplify_binary(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        match (op, self.origins[a], self.origins[b]) {
            (Op::And | Op::Or | Op::Min | Op::Max, ..) if a == b => Some(a),
            (Op::And, Some((Op::Not, inner)), _) => Some(self.apply(Op::AndNot, &[inner, b])),
            (Op::And, _, Some((Op::Not, inner))) => Some(self.apply(Op::AndNot, &[inner, a])),
            (Op::AndNot, ..) if let Some(bits) = self.as_constant(a) => Some(self.apply_bits(Op::And, b, !bits)),
            _ => None,
        }
    }

    fn simplify_select(&mut self, mask: Value, a: Value, b: Value) -> Option<Value> {
        match (self.as_constant(mask), self.origins[mask]) {
            (Some(bits), _) => Some(if bits != 0 { a } else { b }),
            _ if a == b => Some(a),
            (_, Some((Op::Not, inner))) => Some(self.apply(Op::Select, &[inner, b, a])),
            _ => None,
        }
    }
}
