//! Loops and choices.

use iced_x86::Mnemonic;

use super::{Selector, State, immediate};
use crate::codegen::float_state::{INEXACT, INVALID};
use crate::codegen::wide::flags::Flags;
use crate::codegen::wide::virtuals::{Carry, Choice, Kind, Loop, Memory, Node, Operand, View, Virtual};
use crate::loops::{self, Block, Inst, Type, Value};

impl<'a> Selector<'a> {
    /// Collects the instructions of a block apart from those around it.
    fn nested<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> (Vec<Node>, T) {
        let outer = std::mem::take(&mut self.selected.body);
        let outcome = fill(self);
        (std::mem::replace(&mut self.selected.body, outer), outcome)
    }

    /// Copies of values, for an edge to consume.
    fn copies(&mut self, values: impl IntoIterator<Item = Value>) -> Vec<Virtual> {
        let copy = |value| {
            let source = self.get(value);
            let copy = self.fresh_like(source).id;
            self.selected.body.push(Node::Copy(copy, source.id));
            copy
        };
        values.into_iter().map(copy).collect()
    }

    /// Gives a register to a value that an edge defines.
    fn hold(&mut self, value: Value) -> Virtual {
        let id = self.fresh(self.ty(value)).id;
        self.states[value] = State::Held(id);
        id
    }

    pub(super) fn repeat(&mut self, carried: &[loops::Carry], body: &'a Block, repeat: Value) {
        let inits = self.copies(carried.iter().map(|carry| carry.init));
        self.finish_loads();
        let currents: Vec<Virtual> = carried.iter().map(|carry| self.hold(carry.current)).collect();
        let (body, (nexts, repeat)) = self.nested(|this| {
            this.block(body);
            // The flags are set first, so that a copy is the last use of its source. Copies leave the flags alone.
            body.yields.iter().for_each(|&value| _ = this.get(value));
            let repeat = this.flags(repeat);
            (this.copies(body.yields.iter().copied()), repeat)
        });
        let carry = |(at, carry): (usize, &loops::Carry)| Carry {
            init: inits[at],
            current: currents[at],
            next: nexts[at],
            result: self.hold(carry.result),
        };
        let carried = carried.iter().enumerate().map(carry).collect();
        self.selected.body.push(Node::Loop(Loop { carried, body, repeat }));
    }

    pub(super) fn choose(&mut self, condition: Value, rare: bool, arms: &'a [Block; 2], results: &[Value]) {
        self.finish_loads();
        let holds = self.flags(condition);
        let returns = |arm: &Block| matches!(arm.insts.last(), Some(Inst::Return(_)));
        // The first arm settles where values are afterwards, so it is the one that matters more.
        let swapped = rare || returns(&arms[0]) || (arms[0].insts.is_empty() && !returns(&arms[1]));
        let (second_if, order) = if swapped { (holds, [1, 0]) } else { (holds.testers().opposite, [0, 1]) };
        let rare = rare || returns(&arms[order[1]]);
        let arms = order.map(|arm| {
            self.nested(|this| {
                this.block(&arms[arm]);
                this.copies(arms[arm].yields.iter().copied())
            })
        });
        let results = results.iter().map(|&result| self.hold(result)).collect();
        self.selected.body.push(Node::Choice(Choice { second_if, rare, arms, results }));
    }

    /// Gives 1 if MXCSR's [`INVALID`] is set, and then clears it. It also gives 1 if [`INEXACT`] is clear, since an
    /// emulator is then keeping no flags.
    pub(super) fn take_invalid(&mut self) -> View {
        let status = Operand::Memory(Memory { base: None, index: None, offset: 0, bytes: 4, broadcast: false }).into();
        self.emit(Mnemonic::Vstmxcsr, &[status]);
        let bits = self.define(Mnemonic::Mov, Type::BOOL, &[status]);
        let bits = self.update(Kind::Plain, Mnemonic::Xor, &[bits.into(), immediate(INEXACT)]);
        let doubts = self.update(Kind::Plain, Mnemonic::And, &[bits.into(), immediate(INVALID | INEXACT)]);
        // That is below 64, so this makes it 0 or 1.
        let doubts = self.update(Kind::Plain, Mnemonic::Add, &[doubts.into(), immediate(63)]);
        let doubts = self.update(Kind::Plain, Mnemonic::Shr, &[doubts.into(), immediate(6)]);
        let clear = self.nested(|this| {
            this.emit(Mnemonic::And, &[status, immediate(!i64::from(INVALID))]);
            this.emit(Mnemonic::Vldmxcsr, &[status]);
            Vec::new()
        });
        let choice =
            Choice { second_if: Flags::NotEqual, rare: true, arms: [Default::default(), clear], results: Vec::new() };
        self.selected.body.push(Node::Choice(choice));
        doubts
    }
}
