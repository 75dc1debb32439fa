//! Adds a frame to allocated code, and encodes it with its pool after it.

use iced_x86::{Code, Encoder, IcedError, Instruction, Mnemonic, Register};

use super::class::Class;
use super::flags::Flags;
use super::forms::Forms;
use super::instruction::{Argument, Real, lookup};

/// The alignment of a function, of its pool and of its frame.
pub const ALIGNMENT: usize = 64;
/// Where in the frame the caller's stack pointer is kept.
const SAVED_STACK_POINTER: u32 = 0;
/// Where in the frame an instruction that needs a word of memory finds one.
pub const SCRATCH_WORD: u32 = 8;
/// Where in the frame the slots start.
pub const FIRST_SLOT: u32 = 16;
const LOOP_ALIGNMENT: usize = 32;
const PAGE: u32 = 4096;

/// The no-ops of each length that Intel and AMD recommend.
const NO_OPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

/// A C calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// That of Linux and macOS.
    SystemV,
    /// That of Windows.
    Windows,
}

impl Convention {
    /// Where the first four arguments are.
    pub(super) fn arguments(self) -> [Real; 4] {
        use Register::*;
        if self == Convention::SystemV { [RDI, RSI, RDX, RCX] } else { [RCX, RDX, R8, R9] }.map(Real::of)
    }

    /// The set of registers that a function must leave as they were: of a vector, the low 16 bytes.
    fn preserved(self) -> u64 {
        use Register::*;
        let windows = [RSI, RDI, XMM6, XMM7, XMM8, XMM9, XMM10, XMM11, XMM12, XMM13, XMM14, XMM15];
        let more = windows.into_iter().filter(|_| self == Convention::Windows);
        [RBX, RBP, R12, R13, R14, R15].into_iter().chain(more).map(|register| Real::of(register).bit()).sum()
    }
}

/// A place in the code.
#[derive(Clone, Copy)]
pub struct Label(pub usize);

impl Label {
    /// The epilogue.
    pub const EXIT: Label = Label(0);
}

/// A piece of code.
pub enum Item {
    /// An instruction.
    Instruction(Instruction),
    /// A place to jump to.
    Label(Label),
    /// A jump on a condition, or always.
    Jump(Option<Flags>, Label),
    /// The start of an innermost loop.
    Align,
    /// One of the lists of stores that go before loops.
    Stores(usize),
}

/// A function with real registers.
#[derive(Default)]
pub struct Allocated {
    /// The usual path.
    pub hot: Vec<Item>,
    /// The rare arms, which go after the epilogue.
    pub cold: Vec<Item>,
    /// For each loop, the stores of the values whose registers it takes.
    pub stores: Vec<Vec<Instruction>>,
    /// How many labels there are.
    pub labels: usize,
    /// The set of registers that are written.
    pub written: u64,
    /// Where the slots end.
    pub frame_bytes: u32,
}

/// The bytes of a function.
pub fn assemble(
    code: &Allocated,
    pool: &[u8],
    convention: Convention,
    forms: &mut Forms,
) -> Result<Vec<u8>, IcedError> {
    let [prologue, epilogue] = frame(code, convention, forms);
    let mut assembler = Assembler {
        encoder: Encoder::try_with_capacity(64, 8 * (code.hot.len() + code.cold.len()) + pool.len())?,
        length: 0,
        labels: vec![None; code.labels],
        jumps: Vec::new(),
        pool_references: Vec::new(),
    };
    for item in [&prologue, &code.hot, &epilogue, &code.cold].into_iter().flatten() {
        match *item {
            Item::Instruction(ref instruction) => assembler.encode(instruction)?,
            Item::Label(label) => assembler.labels[label.0] = Some(assembler.length),
            Item::Jump(condition, label) => assembler.jump(condition, label)?,
            Item::Align => assembler.align(),
            Item::Stores(list) => code.stores[list].iter().try_for_each(|store| assembler.encode(store))?,
        }
    }
    Ok(assembler.finish(pool))
}

/// The prologue and the epilogue.
fn frame(code: &Allocated, convention: Convention, forms: &mut Forms) -> [Vec<Item>; 2] {
    let mut item = |mnemonic, arguments: &[Argument]| Item::Instruction(lookup(forms, mnemonic, arguments));
    let [rsp, rax] = [Register::RSP, Register::RAX].map(Argument::general);
    let (mut prologue, mut epilogue) = (Vec::new(), vec![Item::Label(Label::EXIT)]);
    let mut size = code.frame_bytes;
    for real in Real::each(code.written & convention.preserved()) {
        let (mnemonic, bytes) =
            if real.class() == Class::Vector { (Mnemonic::Vmovups, 16) } else { (Mnemonic::Mov, 8) };
        let (register, slot) = (Argument::Register(real, bytes), Argument::stack(size));
        prologue.push(item(mnemonic, &[slot, register]));
        epilogue.push(item(mnemonic, &[register, slot]));
        size += u32::from(bytes);
    }
    // A slot may be read as a whole register, of which only the slot's own bytes matter.
    size += ALIGNMENT as u32;
    let (link, boundary) = (Argument::stack(SAVED_STACK_POINTER), Argument::Immediate(-(ALIGNMENT as i64)));
    let mut opening = vec![item(Mnemonic::Mov, &[rax, rsp])];
    // Each step writes to the stack, so that none jumps over a guard page.
    while size > 0 {
        let step = size.min(PAGE - ALIGNMENT as u32);
        opening.push(item(Mnemonic::Sub, &[rsp, Argument::Immediate(step.into())]));
        opening.extend([item(Mnemonic::And, &[rsp, boundary]), item(Mnemonic::Mov, &[link, rax])]);
        size -= step;
    }
    opening.append(&mut prologue);
    epilogue.push(item(Mnemonic::Mov, &[rsp, link]));
    epilogue.extend([Code::VEX_Vzeroupper, Code::Retnq].map(|code| Item::Instruction(Instruction::with(code))));
    [opening, epilogue]
}

struct Assembler {
    encoder: Encoder,
    length: usize,
    labels: Vec<Option<usize>>,
    /// Forward jumps: where each one's displacement is, and its target.
    jumps: Vec<(usize, Label)>,
    /// Where the displacements are that reach into the pool.
    pool_references: Vec<usize>,
}

impl Assembler {
    fn encode(&mut self, instruction: &Instruction) -> Result<(), IcedError> {
        let length = self.encoder.encode(instruction, self.length as u64)?;
        if instruction.memory_base() == Register::RIP {
            self.pool_references.push(self.length + self.encoder.get_constant_offsets().displacement_offset());
        }
        self.length += length;
        Ok(())
    }

    fn jump(&mut self, condition: Option<Flags>, label: Label) -> Result<(), IcedError> {
        /// The length of a short jump, and how far back it reaches from its end.
        const SHORT_BYTES: usize = 2;
        const SHORT_REACH: usize = 128;
        let [short, near] = condition.map_or([Code::Jmp_rel8_64, Code::Jmp_rel32_64], |flags| flags.testers().jumps);
        let behind = self.labels[label.0];
        let is_short = behind.is_some_and(|target| self.length + SHORT_BYTES - target <= SHORT_REACH);
        let code = if is_short { short } else { near };
        // A forward jump aims at 0 until its target is known.
        self.encode(&Instruction::with_branch(code, behind.unwrap_or(0) as u64)?)?;
        if behind.is_none() {
            self.jumps.push((self.length - 4, label));
        }
        Ok(())
    }

    fn align(&mut self) {
        let end = self.length.next_multiple_of(LOOP_ALIGNMENT);
        while self.length < end {
            let no_op = NO_OPS[(end - self.length).min(NO_OPS.len()) - 1];
            no_op.iter().for_each(|&byte| self.encoder.write_u8(byte));
            self.length += no_op.len();
        }
    }

    fn finish(mut self, pool: &[u8]) -> Vec<u8> {
        const TRAP: u8 = 0xcc;
        let (mut bytes, pool_start) = (self.encoder.take_buffer(), self.length.next_multiple_of(ALIGNMENT));
        let jumps = self.jumps.iter().map(|&(at, label)| (at, self.labels[label.0].expect("every label is placed")));
        for (at, distance) in jumps.chain(self.pool_references.iter().map(|&at| (at, pool_start))) {
            let displacement = i32::from_le_bytes(std::array::from_fn(|byte| bytes[at + byte])) + distance as i32;
            bytes[at..at + 4].copy_from_slice(&displacement.to_le_bytes());
        }
        bytes.resize(pool_start, TRAP);
        bytes.extend_from_slice(pool);
        // The last constant may be read as a whole register too.
        bytes.resize(bytes.len() + ALIGNMENT, 0);
        bytes
    }
}
