//! Generated code as text, for people to read.

use cranelift_codegen::Context;
use cranelift_module::Linkage;
use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, Mnemonic};

use super::jit::Memory;
use super::{Defined, Error, define_observed, machine};
use crate::base::{Arch, Target};
use crate::loops::Module;

/// The Cranelift IR of the functions that go through Cranelift.
pub fn clif_text(kernel: &Module, target: &Target) -> Result<String, Error> {
    listing(kernel, target, |defined| match defined {
        Defined::Cranelift(context) => Ok(context.func.display().to_string()),
        Defined::Wide(_) => Ok(format!("; {} code, which does not go through Cranelift\n", target.isa)),
    })
}

/// The machine code of every function.
pub fn asm_text(kernel: &Module, target: &Target) -> Result<String, Error> {
    listing(kernel, target, |defined| match defined {
        Defined::Wide(bytes) => Ok(disassemble(bytes)),
        Defined::Cranelift(context) => match context.compiled_code().filter(|_| target.arch == Arch::X86_64) {
            Some(code) => Ok(disassemble(code.code_buffer())),
            None => cranelift_listing(context, target),
        },
    })
}

fn listing(
    kernel: &Module,
    target: &Target,
    show: impl Fn(Defined<'_>) -> Result<String, Error>,
) -> Result<String, Error> {
    let (mut memory, mut functions) = (Memory::new(kernel, target)?, Vec::new());
    let mut observe =
        |name: &str, defined: Defined<'_>| functions.push(show(defined).map(|text| format!("; {name}\n{text}")));
    define_observed(&mut *memory.0, kernel, target, ("kernel", Linkage::Local), &mut observe)?;
    Ok(functions.into_iter().collect::<Result<Vec<_>, _>>()?.join("\n"))
}

/// Cranelift's own listing, for an architecture that we have no disassembler for.
fn cranelift_listing(compiled: &Context, target: &Target) -> Result<String, Error> {
    let mut context = Context::for_function(compiled.func.clone());
    context.set_disasm(true);
    let machine = machine(target, target_lexicon::Triple::host(), false)?;
    let code = context.compile(&*machine, &mut Default::default()).map_err(|error| Error::new(error.inner))?;
    Ok(code.vcode.clone().unwrap_or_default())
}

/// The x86 instructions of a function, up to the last that can be reached: its constants follow them.
pub(super) fn decode(bytes: &[u8]) -> Vec<Instruction> {
    let (mut instructions, mut furthest_target) = (Vec::new(), 0);
    for instruction in Decoder::new(64, bytes, DecoderOptions::NONE) {
        instructions.push(instruction);
        furthest_target = furthest_target.max(instruction.near_branch_target());
        let falls_through = !matches!(instruction.mnemonic(), Mnemonic::Ret | Mnemonic::Jmp);
        if !falls_through && furthest_target < instruction.next_ip() {
            break;
        }
    }
    instructions
}

fn disassemble(bytes: &[u8]) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_space_after_operand_separator(true);
    let mut text = String::new();
    for instruction in decode(bytes) {
        text += &format!("{:6x}:  ", instruction.ip());
        formatter.format(&instruction, &mut text);
        text.push('\n');
    }
    text
}
