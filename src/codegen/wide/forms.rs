//! Finds the encoding of a mnemonic that suits some operands, among iced-x86's codes.
//!
//! What a code takes is read from its name, such as `EVEX_Vaddps_ymm_k1z_ymm_ymmm256b32`. The crate's `OpCodeInfo` says
//! the same, as a test checks, but takes longer to set up than a kernel takes to compile.

use std::cmp::Reverse;
use std::sync::LazyLock;

use iced_x86::{Code, Mnemonic, OpKind};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::class::Class;
use crate::base::Isa;

/// Every code, in the order of their mnemonics.
static CODES: LazyLock<Vec<(Mnemonic, Code)>> =
    LazyLock::new(|| Code::values().map(|code| (code.mnemonic(), code)).sorted_unstable().collect());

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
    /// How many bytes of memory it accesses, if it is given memory.
    pub memory_bytes: u8,
    /// How many it reads to broadcast, or 0 if it cannot.
    pub broadcast_bytes: u8,
    /// Whether it has an EVEX prefix.
    pub evex: bool,
    /// The kind of its immediate, if it has one.
    pub immediate: OpKind,
}

/// The encodings of one instruction set that have been asked for.
pub struct Forms {
    isa: Isa,
    known: FxHashMap<(Mnemonic, u64), Form>,
    /// The codes of a mnemonic, with or without EVEX.
    candidates: FxHashMap<(Mnemonic, bool), Vec<Described>>,
}

impl Forms {
    /// An empty cache for an instruction set.
    pub fn new(isa: Isa) -> Forms {
        Forms { isa, known: FxHashMap::default(), candidates: FxHashMap::default() }
    }

    /// The best encoding of an instruction, which must have one.
    pub fn find(&mut self, mnemonic: Mnemonic, shapes: &[Shape]) -> Form {
        let key = shapes.iter().fold(0, |key, shape| key << 12 | shape.key());
        *self.known.entry((mnemonic, key)).or_insert_with(|| {
            // Only EVEX reaches the upper sixteen registers, which any operand may be given.
            let evex = self.isa == Isa::Avx512
                && shapes.iter().any(|shape| matches!(shape, Shape::Register(Class::Vector, _)));
            let first = CODES.partition_point(|&(other, _)| other < mnemonic);
            let codes = CODES[first..].iter().take_while(|&&(other, _)| other == mnemonic);
            let describe_all = || codes.filter_map(|&(_, code)| describe(code, evex)).collect();
            let candidates = self.candidates.entry((mnemonic, evex)).or_insert_with(describe_all);
            best(candidates, shapes).unwrap_or_else(|| unreachable!("{} has no {mnemonic:?} of {shapes:?}", self.isa))
        })
    }
}

/// A form, and what each of its operands may be.
type Described = (Form, Vec<Slot>);

/// What one operand of a code may be.
#[derive(Clone, Copy, Default)]
struct Slot {
    /// A register, a vector index, or the widest immediate.
    shape: Option<Shape>,
    memory_bytes: Option<u8>,
    broadcast_bytes: u8,
}

impl Slot {
    /// Reads a word of a name, such as `r32`, `rm64`, `xmmm128b32`, `vm32y` or `imm8`.
    fn parse(word: &str, extends_immediate: bool) -> Option<Slot> {
        let bytes =
            |bits: &str| if bits.is_empty() { Some(0) } else { u8::try_from(bits.parse::<u16>().ok()? / 8).ok() };
        let only = |shape| Some(Slot { shape: Some(shape), ..Slot::default() });
        let (word, broadcast) = word.split_once('b').unwrap_or((word, ""));
        let (register, memory) = match word {
            "imm8" => return only(Shape::Immediate(if extends_immediate { 8 } else { 9 })),
            "imm32" => return only(Shape::Immediate(32)),
            "imm64" => return only(Shape::Immediate(64)),
            "vm32x" | "vm64x" => return only(Shape::Gathered(16)),
            "vm32y" | "vm64y" => return only(Shape::Gathered(32)),
            "vm32z" | "vm64z" => return only(Shape::Gathered(64)),
            "xmm" | "ymm" | "zmm" => (word, None),
            _ => word.rsplit_once('m').map_or((word, None), |(register, memory)| (register, Some(memory))),
        };
        let shape = match register {
            "" => None,
            "xmm" => Some(Shape::Register(Class::Vector, 16)),
            "ymm" => Some(Shape::Register(Class::Vector, 32)),
            "zmm" => Some(Shape::Register(Class::Vector, 64)),
            "k" | "kr" => Some(Shape::Register(Class::Mask, 4)),
            "r" => Some(Shape::Register(Class::General, bytes(memory?)?)),
            _ => Some(Shape::Register(Class::General, bytes(register.strip_prefix('r')?)?)),
        };
        let memory_bytes = if let Some(bits) = memory { Some(bytes(bits)?) } else { None };
        Some(Slot { shape, memory_bytes, broadcast_bytes: bytes(broadcast)? })
    }

    fn accepts(self, shape: Shape) -> bool {
        match (shape, self.shape) {
            (Shape::Memory(bytes), _) => self.memory_bytes.is_some_and(|own| bytes == 0 || bytes == own),
            (Shape::Immediate(bits), Some(Shape::Immediate(room))) => bits <= room,
            _ => self.shape == Some(shape),
        }
    }
}

/// A code's form and operands, if it has the wanted kind of prefix and takes only what leaves use.
fn describe(code: Code, evex: bool) -> Option<Described> {
    use Mnemonic::{Add, And, Cmp, Imul, Or, Sub, Xor};
    let name = format!("{code:?}");
    let name = if evex { name.strip_prefix("EVEX_")? } else { name.trim_start_matches("VEX_") };
    let extends = matches!(code.mnemonic(), Add | And | Cmp | Imul | Or | Sub | Xor);
    let words = name.split('_').skip(1).filter(|word| !matches!(*word, "k1" | "k1z" | "er" | "sae"));
    let slots: Vec<Slot> = words.map(|word| Slot::parse(word, extends)).collect::<Option<_>>()?;
    let is_quadword = slots.first().and_then(|slot| slot.shape) == Some(Shape::Register(Class::General, 8));
    let immediate = match slots.last().and_then(|slot| slot.shape) {
        Some(Shape::Immediate(8)) if is_quadword => OpKind::Immediate8to64,
        Some(Shape::Immediate(8)) => OpKind::Immediate8to32,
        Some(Shape::Immediate(32)) if is_quadword => OpKind::Immediate32to64,
        Some(Shape::Immediate(32)) => OpKind::Immediate32,
        Some(Shape::Immediate(64)) => OpKind::Immediate64,
        _ => OpKind::Immediate8,
    };
    let flexible = slots.iter().position(|slot| slot.shape.is_some() && slot.memory_bytes.is_some()).map(|at| at as u8);
    let (memory_bytes, broadcast_bytes) =
        slots.iter().find_map(|slot| Some((slot.memory_bytes?, slot.broadcast_bytes))).unwrap_or_default();
    Some((Form { code, flexible, memory_bytes, broadcast_bytes, evex, immediate }, slots))
}

/// The encoding with the shortest immediate, and then with memory allowed latest.
fn best(candidates: &[Described], shapes: &[Shape]) -> Option<Form> {
    let suits = |slots: &[Slot]| {
        slots.len() == shapes.len() && slots.iter().zip(shapes).all(|(slot, &shape)| slot.accepts(shape))
    };
    let immediate_bits =
        |slots: &[Slot]| if let Some(Shape::Immediate(bits)) = slots.last()?.shape { Some(bits) } else { None };
    let suitable = candidates.iter().filter(|(_, slots)| suits(slots));
    suitable.min_by_key(|(form, slots)| (immediate_bits(slots), Reverse(form.flexible))).map(|&(form, _)| form)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_agree_with_the_tables_on_what_may_be_memory() {
        let forms = Code::values().flat_map(|code| [false, true].map(|evex| describe(code, evex))).flatten();
        let forms: Vec<_> = forms.filter_map(|(form, slots)| Some((form, slots.len(), form.flexible?))).collect();
        assert!(forms.len() > 2000);
        for (form, operands, flexible) in forms {
            let info = form.code.op_code();
            assert!(format!("{:?}", info.op_kind(flexible.into())).contains("_or_mem"), "{:?}", form.code);
            let sizes = [info.memory_size(), info.broadcast_memory_size()].map(|size| size.size() as u8);
            assert_eq!(
                (operands, [form.memory_bytes, form.broadcast_bytes]),
                (info.op_kinds().len(), sizes),
                "{:?}",
                form.code
            );
        }
    }
}
