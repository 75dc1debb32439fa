//! Places the operands of one instruction.

use iced_x86::{MemoryOperand, Mnemonic, Register};
use smallvec::SmallVec;

use super::Allocator;
use crate::codegen::wide::assemble::{Item, SCRATCH_WORD};
use crate::codegen::wide::instruction::{Argument, Real, build};
use crate::codegen::wide::virtuals::{Inst, Kind, Memory, Operand, View, Virtual};

/// A value that is needed again within this many steps is worth loading into a spare register.
const SOON: u64 = 8;

/// What it takes to get a register to overwrite, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Merit {
    Copy,
    Load,
    Nothing,
    /// Nothing, and the result is wanted in that very register.
    InPlace,
}

/// Exchanges what two operands read.
fn exchange(operands: &mut [Operand], first: usize, second: usize) {
    let sources = [operands[second].source(), operands[first].source()];
    for (at, source) in [first, second].into_iter().zip(sources) {
        if let (Operand::Use(View { id, .. }) | Operand::Tied(_, id), Some(source)) = (&mut operands[at], source) {
            *id = source;
        }
    }
}

impl Allocator<'_> {
    pub(super) fn inst(&mut self, inst: &Inst) {
        let mut inst = inst.clone();
        match inst.kind {
            Kind::Commutative => self.order_pair(&mut inst.operands),
            Kind::Fused(..) => self.order_fused(&mut inst),
            Kind::DoubleWidth { high } => return self.double_width(&inst, high),
            _ => {}
        }
        let uses: SmallVec<[Virtual; 8]> = inst.operands.iter().flat_map(|operand| operand.uses()).collect();
        self.pinned = self.registers_of(uses.iter().copied());
        let place = |(at, &operand): (u8, &Operand)| self.read(operand, inst.form.flexible == Some(at));
        let mut arguments: SmallVec<[Argument; 4]> = (0..).zip(&inst.operands).map(place).collect();
        // A gather is the one instruction that updates two registers, and it faults if any of its three are the same.
        let is_gather = matches!(inst.operands[..], [Operand::Tied(..), _, Operand::Tied(..)]);
        for (operand, argument) in inst.operands.iter().zip(&mut arguments) {
            if let Operand::Tied(def, source) = *operand {
                let may_reuse = !is_gather || uses.iter().filter(|&&id| id == source).count() == 1;
                let real = self.duplicate(source, def.id, may_reuse);
                self.assign(def.id, real);
                *argument = Argument::Register(real, def.bytes);
            }
        }
        uses.iter().for_each(|&id| self.release_if_dead(id));
        if let Some(&Operand::Def(def)) = inst.operands.first() {
            // The sources are read before the result is written, so it may take any of their registers.
            self.pinned = 0;
            let real = self.take(def.id);
            self.assign(def.id, real);
            arguments[0] = Argument::Register(real, def.bytes);
        }
        let mask = if matches!(inst.kind, Kind::Masked | Kind::Zeroing) { arguments.pop() } else { None };
        let mut instruction = build(inst.form, &arguments);
        if let Some(Argument::Register(mask, bytes)) = mask {
            instruction.set_op_mask(mask.name(bytes));
            instruction.set_zeroing_masking(inst.kind == Kind::Zeroing);
        }
        self.out.hot.push(Item::Instruction(instruction));
        inst.operands.iter().filter_map(|operand| operand.def()).for_each(|id| self.release_if_dead(id));
    }

    /// An operand that is only read. One that is written gets a stand-in.
    fn read(&mut self, operand: Operand, is_flexible: bool) -> Argument {
        match operand {
            Operand::Use(View { id, class, bytes }) => {
                let stays_in_memory = is_flexible
                    && self.places[id].register.is_none()
                    && (self.free(class).count_ones() < 2 || self.distance(id) > SOON);
                let memory = if stays_in_memory { self.in_memory(id) } else { None };
                memory.unwrap_or_else(|| Argument::Register(self.fetch(id), bytes))
            }
            Operand::Memory(memory) => self.address(memory),
            Operand::Immediate(value) => Argument::Immediate(value),
            Operand::Def(_) | Operand::Tied(..) => Argument::Immediate(0),
        }
    }

    fn address(&mut self, memory: Memory) -> Argument {
        let Some(base) = memory.base else { return Argument::stack(SCRATCH_WORD) };
        let base = self.fetch(base).name(8);
        let (index, scale) =
            memory.index.map_or((Register::None, 1), |(index, scale)| (self.fetch(index.id).name(index.bytes), scale));
        let (offset, size) = (memory.offset.into(), u32::from(memory.offset != 0));
        Argument::Memory(MemoryOperand::new(base, index, scale.into(), offset, size, memory.broadcast, Register::None))
    }

    fn is_in_register(&self, operand: Operand) -> bool {
        operand.source().is_some_and(|id| self.places[id].register.is_some())
    }

    /// What overwriting an operand with the result would take.
    fn merit(&self, operand: Operand, result: Operand) -> Merit {
        let Some(id) = operand.source() else { return Merit::Copy };
        match self.places[id].register {
            None => Merit::Load,
            Some(_) if self.is_live(id) => Merit::Copy,
            real if real == result.def().and_then(|id| self.preferred(id)) => Merit::InPlace,
            Some(_) => Merit::Nothing,
        }
    }

    /// Orders two operands that commute: first one that can be overwritten, and last one that is in memory.
    fn order_pair(&self, operands: &mut [Operand]) {
        let is_tied = matches!(operands[0], Operand::Tied(..));
        let at = usize::from(!is_tied);
        let (first, second) = (operands[at], operands[at + 1]);
        let is_better = match is_tied {
            true => self.merit(second, first) > self.merit(first, first),
            false => self.is_in_register(second) && !self.is_in_register(first),
        };
        if is_better {
            exchange(operands, at, at + 1);
        }
    }

    /// Chooses the form of a fused multiply-add that overwrites a value which is not needed again.
    fn order_fused(&self, inst: &mut Inst) {
        let Kind::Fused(form132, form213) = inst.kind else { return };
        let operands = &mut inst.operands[..];
        let merits = [0, 1, 2].map(|at| self.merit(operands[at], operands[0]));
        if merits[0] >= merits[1].max(merits[2]) {
            if self.is_in_register(operands[2]) && !self.is_in_register(operands[1]) {
                exchange(operands, 1, 2);
            }
            return;
        }
        if merits[2] > merits[1] {
            exchange(operands, 1, 2);
        }
        exchange(operands, 0, 1);
        inst.form.code = form132;
        if self.is_in_register(operands[2]) {
            exchange(operands, 1, 2);
            inst.form.code = form213;
        }
    }

    fn double_width(&mut self, inst: &Inst, high: bool) {
        let [Operand::Def(result), Operand::Use(source), encoded] = inst.operands[..] else {
            unreachable!("the instruction has a result and two sources")
        };
        let [rax, rdx] = [Register::RAX, Register::RDX].map(Real::of);
        self.held().filter(|&(real, _)| real == rax || real == rdx).for_each(|(_, id)| self.evict(id));
        self.pinned = rax.bit() | rdx.bit();
        self.copy_into(rax, source.id);
        self.emit(Mnemonic::Mov, &[Argument::Register(rdx, 4), Argument::Immediate(0)]);
        self.pinned |= self.registers_of(encoded.uses());
        let argument = self.read(encoded, true);
        self.out.hot.push(Item::Instruction(build(inst.form, &[argument])));
        encoded.uses().chain([source.id]).for_each(|id| self.release_if_dead(id));
        self.assign(result.id, if high { rdx } else { rax });
        self.release_if_dead(result.id);
    }
}
