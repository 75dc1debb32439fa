//! Operations in general registers, and conditions as flags.

use iced_x86::Mnemonic::{self, *};

use super::{Input, Selector, State, immediate};
use crate::codegen::wide::flags::Flags;
use crate::codegen::wide::virtuals::{Kind, Memory, Operand, View};
use crate::loops::{Condition, Lane, Op, Type, Value};

impl Selector<'_> {
    fn small_constant(&self, value: Value) -> Option<i32> {
        self.as_constant(value)?.try_into().ok()
    }

    /// A value as an immediate if it can be one.
    pub(super) fn input_or_immediate(&self, value: Value) -> Input {
        self.small_constant(value).map_or_else(|| self.input(value), immediate)
    }

    pub(super) fn scalar_op(&mut self, op: Op, ty: Type, operands: &[Value]) -> View {
        match (op, operands) {
            (Op::Add, &[a, b]) if !self.is_waiting_load(a) && !self.is_waiting_load(b) => {
                let offset = self.small_constant(b);
                let index = offset.is_none().then(|| (self.get(b).sized(8), 1));
                self.load_address(ty, a, index, offset.unwrap_or(0))
            }
            (Op::Mul, &[a, b]) if let Some(factor @ (3 | 5 | 9)) = self.small_constant(b) => {
                let index = (self.get(a).sized(8), factor as u8 - 1);
                self.load_address(ty, a, Some(index), 0)
            }
            (Op::Mul, &[a, b]) if let Some(factor) = self.small_constant(b) => {
                self.define(Imul, ty, &[self.input(a), immediate(factor)])
            }
            (Op::Add, &[a, b]) => self.combine(Add, a, b),
            (Op::Mul, &[a, b]) => self.combine(Imul, a, b),
            (Op::And, &[a, b]) => self.combine(And, a, b),
            (Op::Or, &[a, b]) => self.combine(Or, a, b),
            (Op::Xor, &[a, b]) => self.combine(Xor, a, b),
            (Op::Sub, &[a, b]) if self.as_constant(a) == Some(0) => self.update(Kind::Plain, Neg, &[self.input(b)]),
            (Op::Sub, &[a, b]) => self.update(Kind::Plain, Sub, &[self.input(a), self.input(b)]),
            (Op::AndNot, &[a, b]) => {
                let inverse = self.update(Kind::Plain, Not, &[self.input(a)]);
                self.update(Kind::Commutative, And, &[inverse.into(), self.input(b)])
            }
            (Op::Shl, &[a, count]) => self.shift([Shl, Shlx], a, count),
            (Op::Shr, &[a, count]) => self.shift([Sar, Sarx], a, count),
            (Op::UnsignedShr, &[a, count]) => self.shift([Shr, Shrx], a, count),
            (Op::UnsignedDiv | Op::MulHigh, &[a, b]) => {
                let (result, high) = (self.fresh(ty), op == Op::MulHigh);
                self.define_as(
                    Kind::DoubleWidth { high },
                    if high { Mul } else { Div },
                    result,
                    &[self.input(a), self.input(b)],
                )
            }
            (Op::MulOverflows, &[a, b]) => {
                self.update(Kind::Commutative, Imul, &[self.input(a), self.input(b)]);
                self.set(Seto)
            }
            (Op::Select, &[condition, a, b]) => {
                let [a, b] = [a, b].map(|choice| self.get(choice));
                let holds = self.flags(condition);
                self.update(Kind::Plain, holds.testers().conditional_move, &[b.into(), a.into()])
            }
            _ => {
                let holds = self.flags_of(op, operands);
                self.set(holds.testers().set)
            }
        }
    }

    fn load_address(&mut self, ty: Type, base: Value, index: Option<(View, u8)>, offset: i32) -> View {
        let memory = Memory { base: Some(self.get(base).id), index, offset, bytes: 0, broadcast: false };
        self.define(Lea, ty, &[Operand::Memory(memory).into()])
    }

    fn combine(&mut self, mnemonic: Mnemonic, a: Value, b: Value) -> View {
        let inputs = self.small_constant(b).map_or_else(|| self.load_last(a, b), |b| [self.input(a), immediate(b)]);
        self.update(Kind::Commutative, mnemonic, &inputs)
    }

    fn shift(&mut self, [by_constant, by_register]: [Mnemonic; 2], a: Value, count: Value) -> View {
        match self.as_constant(count) {
            Some(count) => self.update(Kind::Plain, by_constant, &[self.input(a), immediate(count as u8)]),
            None => self.define(by_register, self.ty(a), &[self.input(a), self.input(count)]),
        }
    }

    fn set(&mut self, mnemonic: Mnemonic) -> View {
        let result = self.fresh(Type::BOOL).sized(1);
        self.define_as(Kind::Plain, mnemonic, result, &[])
    }

    /// Sets the flags, and gives the condition on them that holds if a scalar truth value does.
    pub(super) fn flags(&mut self, truth: Value) -> Flags {
        if let State::WaitingOp(op, operands) = self.states[truth] {
            return self.flags_of(op, operands);
        }
        let truth = self.get(truth);
        self.test(truth.sized(1), 1)
    }

    fn test(&mut self, register: View, bits: u32) -> Flags {
        self.emit(Test, &[register.into(), immediate(bits as i32)]);
        Flags::NotEqual
    }

    fn flags_of(&mut self, op: Op, operands: &[Value]) -> Flags {
        match (op, operands) {
            (Op::Not, &[a]) => self.flags(a).testers().opposite,
            (Op::Any, &[mask]) => self.any(mask),
            (Op::Compare(condition), &[a, b]) if self.ty(a).lane.is_float() => self.compare_floats(condition, a, b),
            (Op::Compare(condition), &[a, b]) => {
                let (direct, mirrored) = match condition {
                    Condition::Eq => (Flags::Equal, Flags::Equal),
                    Condition::Ne => (Flags::NotEqual, Flags::NotEqual),
                    Condition::Lt => (Flags::Less, Flags::Greater),
                    Condition::Le => (Flags::LessOrEq, Flags::GreaterOrEq),
                    Condition::Below => (Flags::Below, Flags::Above),
                    Condition::BelowOrEq => (Flags::BelowOrEq, Flags::AboveOrEq),
                };
                let (a, b, holds) = if self.as_constant(a).is_some() { (b, a, mirrored) } else { (a, b, direct) };
                self.emit(Cmp, &[self.input(a), self.input_or_immediate(b)]);
                holds
            }
            _ => unreachable!("the builder expands {op:?} of scalars"),
        }
    }

    fn compare_floats(&mut self, condition: Condition, a: Value, b: Value) -> Flags {
        // Equality would need two flags.
        if matches!(condition, Condition::Eq | Condition::Ne) {
            let mask = self.compare(condition, a, b);
            let bits = self.define(if self.is_avx512() { Kmovd } else { Vmovd }, Type::BOOL, &[mask.into()]);
            return self.test(bits.sized(1), 1);
        }
        self.emit(if self.ty(a).lane == Lane::F32 { Vucomiss } else { Vucomisd }, &[self.input(b), self.input(a)]);
        if matches!(condition, Condition::Lt | Condition::Below) { Flags::Above } else { Flags::AboveOrEq }
    }

    fn any(&mut self, mask: Value) -> Flags {
        let (ty, register) = (self.ty(mask), self.get(mask));
        let whole = match ty.lanes {
            _ if !self.is_avx512() => (ty.bytes() >= 16).then_some(Vtestps),
            8 => Some(Kortestb),
            16 => Some(Kortestw),
            _ => None,
        };
        if let Some(mnemonic) = whole {
            self.emit(mnemonic, &[register.into(), register.into()]);
            return Flags::NotEqual;
        }
        let bits = self.define(if self.is_avx512() { Kmovd } else { Vmovmskps }, Type::BOOL, &[register.into()]);
        self.test(bits, u32::MAX >> (32 - ty.lanes))
    }
}
