//! Finds the encoding of a mnemonic that suits some operands, in iced-x86's tables.

use std::cmp::Reverse;

use iced_x86::{Code, EncodingKind, Mnemonic, OpCodeOperandKind};
use rustc_hash::FxHashMap;

use super::virtuals::Class;
use crate::base::Isa;

/// As much of an operand as decides the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A register of some bytes.
    Register(Class, u8),
    /// Some bytes of memory, or 0 for any number.
    Memory(u8),
    /// Memory with a vector index of some bytes.
    Gathered(u8),
    /// A number that fits in some bits, as a signed integer.
    Immediate(u8),
}

impl Shape {
    /// The shape of a number.
    pub fn immediate(value: i64) -> Shape {
        Shape::Immediate(match value {
            -128..=127 => 8,
            128..=255 => 9,
            _ if i32::try_from(value).is_ok() => 32,
            _ => 64,
        })
    }

    fn key(self) -> u64 {
        let (kind, size) = match self {
            Shape::Register(class, bytes) => (class as u64 + 1, bytes),
            Shape::Memory(bytes) => (4, bytes),
            Shape::Gathered(bytes) => (5, bytes),
            Shape::Immediate(bits) => (6, bits),
        };
        kind << 8 | u64::from(size)
    }
}

/// An encoding.
#[derive(Clone, Copy)]
pub struct Form {
    /// iced-x86's name for it.
    pub code: Code,
    /// The operand that may be a register or memory.
    pub flexible: Option<u8>,
}

/// The encodings of one instruction set that have been asked for.
pub struct Forms {
    isa: Isa,
    known: FxHashMap<(Mnemonic, u64), Form>,
}

impl Forms {
    /// None yet.
    pub fn new(isa: Isa) -> Forms {
        Forms { isa, known: FxHashMap::default() }
    }

    /// The best encoding of an instruction, which must have one.
    pub fn find(&mut self, mnemonic: Mnemonic, shapes: &[Shape]) -> Form {
        let key = shapes.iter().fold(0, |key, shape| key << 12 | shape.key());
        *self.known.entry((mnemonic, key)).or_insert_with(|| search(self.isa, mnemonic, shapes))
    }
}

fn search(isa: Isa, mnemonic: Mnemonic, shapes: &[Shape]) -> Form {
    // Only EVEX reaches the upper sixteen registers, which any operand may be given.
    let needs_evex =
        isa == Isa::Avx512 && shapes.iter().any(|shape| matches!(shape, Shape::Register(Class::Vector, _)));
    let suits = |code: &Code| {
        let (info, kinds) = (code.op_code(), code.op_code().op_kinds());
        let is_available = match info.encoding() {
            EncodingKind::Legacy | EncodingKind::VEX => !needs_evex,
            encoding => encoding == EncodingKind::EVEX && needs_evex,
        };
        let fits = |(&kind, &shape)| accepts(kind, shape, info.memory_size().size());
        is_available && info.mode64() && kinds.len() == shapes.len() && kinds.iter().zip(shapes).all(fits)
    };
    let form = |code: Code| {
        let flexible = code.op_code().op_kinds().iter().position(|&kind| is_flexible(kind));
        Form { code, flexible: flexible.map(|position| position as u8) }
    };
    let immediate_size = |form: &Form| form.code.op_code().op_kinds().iter().find_map(|&kind| immediate_bits(kind));
    (Code::values().filter(|code| code.mnemonic() == mnemonic).filter(suits).map(form))
        .min_by_key(|form| (immediate_size(form), Reverse(form.flexible)))
        .unwrap_or_else(|| unreachable!("{isa} has no {mnemonic:?} of {shapes:?}"))
}

fn accepts(kind: OpCodeOperandKind, shape: Shape, memory_bytes: usize) -> bool {
    use OpCodeOperandKind::*;
    match shape {
        Shape::Register(Class::General, 1) => matches!(kind, r8_or_mem | r8_reg),
        Shape::Register(Class::General, 2) => matches!(kind, r16_or_mem | r16_reg),
        Shape::Register(Class::General, 4) => matches!(kind, r32_or_mem | r32_reg | r32_rm | r32_vvvv),
        Shape::Register(Class::General, _) => matches!(kind, r64_or_mem | r64_reg | r64_rm | r64_vvvv | r64_opcode),
        Shape::Register(Class::Vector, 16) => matches!(kind, xmm_or_mem | xmm_reg | xmm_rm | xmm_vvvv | xmm_is4),
        Shape::Register(Class::Vector, 32) => matches!(kind, ymm_or_mem | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4),
        Shape::Register(Class::Vector, _) => matches!(kind, zmm_or_mem | zmm_reg | zmm_rm | zmm_vvvv),
        Shape::Register(Class::Mask, _) => matches!(kind, k_or_mem | k_reg | k_rm | k_vvvv),
        Shape::Memory(bytes) => {
            (kind == mem || is_flexible(kind)) && (bytes == 0 || memory_bytes == usize::from(bytes))
        }
        Shape::Gathered(16) => matches!(kind, mem_vsib32x | mem_vsib64x),
        Shape::Gathered(32) => matches!(kind, mem_vsib32y | mem_vsib64y),
        Shape::Gathered(_) => matches!(kind, mem_vsib32z | mem_vsib64z),
        Shape::Immediate(bits) => immediate_bits(kind).is_some_and(|room| bits <= room),
    }
}

fn is_flexible(kind: OpCodeOperandKind) -> bool {
    use OpCodeOperandKind::*;
    matches!(kind, r8_or_mem | r16_or_mem | r32_or_mem | r64_or_mem | xmm_or_mem | ymm_or_mem | zmm_or_mem | k_or_mem)
}

/// The widest signed number that an operand holds.
fn immediate_bits(kind: OpCodeOperandKind) -> Option<u8> {
    use OpCodeOperandKind::*;
    match kind {
        imm8sex32 | imm8sex64 => Some(8),
        imm8 => Some(9),
        imm32 | imm32sex64 => Some(32),
        imm64 => Some(64),
        _ => Option::None,
    }
}
