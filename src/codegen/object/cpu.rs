//! Chooses among a kernel's x86-64 versions at run time, by `cpuid` and `xgetbv`.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use cranelift_codegen::isa::CallConv;
use cranelift_module::{DataDescription, FuncId, Linkage, Module};
use iced_x86::{
    BlockEncoder, BlockEncoderOptions, Code, IcedError, Instruction, InstructionBlock, MemoryOperand, Register,
};

use super::glue::{Glue, VALID};
use super::{Error, Version};
use crate::base::{Isa, Target};

// The 32-bit words that the probe stores, each zero on a CPU that cannot tell it.
const LEAF_1_ECX: usize = 0;
const XCR0: usize = 1;
const LEAF_7_EBX: usize = 2;
const LEAF_7_ECX: usize = 3;
const LEAF_7_1_EAX: usize = 4;
const WORDS: usize = 5;

/// The bit of `LEAF_1_ECX` that allows `xgetbv`.
const OSXSAVE: u32 = 27;

/// The bits of each word that a target needs.
fn needs(target: &Target) -> [u32; WORDS] {
    let (avx2, avx512) = (target.isa != Isa::Portable, target.isa == Isa::Avx512);
    let features: [(bool, usize, &[u32]); 8] = [
        (target.fma, LEAF_1_ECX, &[0, 9, 12, 19, 20, 28]), // SSE3, SSSE3, FMA, SSE4.1, SSE4.2, AVX
        (target.fma, XCR0, &[1, 2]),                       // the system saves 256-bit registers
        (avx2, LEAF_1_ECX, &[29]),                         // F16C
        (avx2, LEAF_7_EBX, &[5, 8]),                       // AVX2, BMI2
        (avx512, LEAF_7_EBX, &[16, 17, 30, 31]),           // AVX-512 F, DQ, BW, VL
        (avx512, XCR0, &[5, 6, 7]),                        // the system saves masks and 512-bit registers
        (target.vnni && avx512, LEAF_7_ECX, &[11]),        // AVX-512 VNNI
        (target.vnni && !avx512, LEAF_7_1_EAX, &[4]),      // AVX-VNNI
    ];
    let mut words = [0; WORDS];
    for (_, word, bits) in features.into_iter().filter(|(needed, ..)| *needed) {
        words[word] |= bits.iter().map(|bit| 1 << bit).sum::<u32>();
    }
    words
}

/// Adds code that gives the number, from 1, of the first version that the CPU can run, or else -1.
///
/// A virtual machine takes tens of microseconds over each `cpuid`, so the answer is kept.
pub(super) fn choose(glue: &mut Glue<'_>, versions: &[Version]) -> Result<ir::Value, Error> {
    let kept = glue.module.declare_anonymous_data(true, false).map_err(Error::new)?;
    let mut zeros = DataDescription::new();
    zeros.define_zeroinit(8);
    zeros.set_align(8);
    glue.module.define_data(kept, &zeros).map_err(Error::new)?;
    let probe = define_probe(glue.module)?;
    let kept = glue.module.declare_data_in_func(kept, glue.builder.func);
    let kept = glue.builder.ins().symbol_value(types::I64, kept);

    let earlier = glue.builder.ins().atomic_load(types::I64, VALID, kept);
    let is_new = glue.builder.ins().icmp_imm_u(IntCC::Equal, earlier, 0);
    Ok(glue.when(is_new, earlier, |glue| {
        let words = glue.stack(4 * WORDS);
        glue.call(probe, &[words]);
        let mut chosen = glue.word(-1);
        for (position, version) in versions.iter().enumerate().rev() {
            let mut missing = glue.builder.ins().iconst(types::I32, 0);
            for (word, bits) in needs(&version.target).into_iter().enumerate() {
                let present = glue.builder.ins().load(types::I32, VALID, words, 4 * word as i32);
                let needed = glue.builder.ins().iconst(types::I32, i64::from(bits));
                let absent = glue.builder.ins().band_not(needed, present);
                missing = glue.builder.ins().bor(missing, absent);
            }
            let number = glue.word(position as i64 + 1);
            chosen = glue.builder.ins().select(missing, chosen, number);
        }
        glue.builder.ins().atomic_store(VALID, chosen, kept);
        chosen
    }))
}

fn define_probe(module: &mut dyn Module) -> Result<FuncId, Error> {
    let mut signature = ir::Signature::new(CallConv::SystemV);
    signature.params.push(ir::AbiParam::new(types::I64));
    let id = module.declare_function("tcomp.cpuid", Linkage::Local, &signature).map_err(Error::new)?;
    module.define_function_bytes(id, 16, &probe().map_err(Error::new)?, &[]).map_err(Error::new)?;
    Ok(id)
}

/// A System V function, on any system, that stores the words at the address that it is given.
fn probe() -> Result<Vec<u8>, IcedError> {
    use Register::{EAX, EBX, ECX, R8, RBX, RDI};
    /// The label of the epilogue.
    const DONE: u64 = 1;
    let store = |word: usize, register| {
        Instruction::with2(Code::Mov_rm32_r32, MemoryOperand::with_base_displ(RDI, 4 * word as i64), register)
    };
    let set = |register, value: u32| Instruction::with2(Code::Mov_r32_imm32, register, value);
    let cpuid = |leaf, subleaf| [set(EAX, leaf), set(ECX, subleaf), Ok(Instruction::with(Code::Cpuid))];

    let mut code = vec![Instruction::with2(Code::Mov_r64_rm64, R8, RBX), set(EAX, 0)];
    code.extend((0..WORDS).map(|word| store(word, EAX)));
    code.extend(cpuid(1, 0));
    code.extend([
        store(LEAF_1_ECX, ECX),
        Instruction::with2(Code::Test_rm32_imm32, ECX, 1u32 << OSXSAVE),
        Instruction::with_branch(Code::Je_rel32_64, DONE),
        set(ECX, 0),
        Ok(Instruction::with(Code::Xgetbv)),
        store(XCR0, EAX),
    ]);
    code.extend(cpuid(0, 0));
    code.extend([Instruction::with2(Code::Cmp_rm32_imm8, EAX, 7), Instruction::with_branch(Code::Jb_rel32_64, DONE)]);
    code.extend(cpuid(7, 0));
    code.extend([store(LEAF_7_EBX, EBX), store(LEAF_7_ECX, ECX)]);
    code.extend(cpuid(7, 1));
    code.push(store(LEAF_7_1_EAX, EAX));
    let mut done = Instruction::with2(Code::Mov_r64_rm64, RBX, R8)?;
    done.set_ip(DONE);
    code.extend([Ok(done), Ok(Instruction::with(Code::Retnq))]);

    let code: Vec<Instruction> = code.into_iter().collect::<Result<_, _>>()?;
    Ok(BlockEncoder::encode(64, InstructionBlock::new(&code, 0), BlockEncoderOptions::NONE)?.code_buffer)
}
