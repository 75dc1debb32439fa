//! The two functions that an object exports.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use cranelift_module::FuncId;
use tcomp_runtime::abi::WORKSPACE_ALIGN;

use super::glue::Glue;
use super::{Contents, Error, Frame, cpu};
use crate::base::Arch;

/// The functions of the loop IR, once they are in the module.
pub(super) struct Parts {
    pub check: FuncId,
    pub shapes: FuncId,
    pub report: FuncId,
    pub kernels: Vec<FuncId>,
}

/// The body of `DEF_shapes`.
pub(super) fn shapes(glue: &mut Glue<'_>, given: ir::Value, parts: &Parts) -> ir::Value {
    let (frame, none) = (glue.stack(size_of::<Frame>()), glue.word(0));
    let failure = glue.call(parts.shapes, &[given, frame, none, none])[0];
    status(glue, failure, frame, parts)
}

/// The body of `DEF`.
pub(super) fn run(
    glue: &mut Glue<'_>,
    given: ir::Value,
    contents: &Contents,
    parts: &Parts,
) -> Result<ir::Value, Error> {
    let (malloc, free) = (glue.import("malloc", true)?, glue.import("free", false)?);
    let version = match contents.versions[0].target.arch {
        Arch::X86_64 => cpu::choose(glue, &contents.versions)?,
        Arch::Aarch64 => glue.word(1),
    };
    let (frame, arguments) = (glue.stack(size_of::<Frame>()), glue.stack(8 * contents.argument_words));
    let failure = glue.call(parts.check, &[given, frame, arguments, version])[0];
    let passed = glue.builder.ins().icmp_imm_u(IntCC::Equal, failure, 0);
    let failure = glue.when(passed, failure, |glue| {
        let wanted = glue.load(frame, offset_of!(Frame, bytes_to_allocate));
        let null = glue.word(0);
        let block = glue.when(wanted, null, |glue| allocate(glue, malloc, wanted, frame));
        let is_allocated = glue.builder.ins().icmp_imm_u(IntCC::NotEqual, block, 0);
        let needs_none = glue.builder.ins().icmp_imm_u(IntCC::Equal, wanted, 0);
        let has_workspace = glue.builder.ins().bor(is_allocated, needs_none);
        let refused = glue.builder.ins().select(has_workspace, null, wanted);
        glue.store(refused, frame, offset_of!(Frame, fault.values));
        let no_memory = glue.builder.ins().iconst(types::I32, contents.no_memory);
        let failure =
            glue.when(has_workspace, no_memory, |glue| launch(glue, version, arguments, frame, contents, parts));
        glue.when(block, failure, |glue| {
            glue.call(free, &[block]);
            failure
        })
    });
    Ok(status(glue, failure, frame, parts))
}

/// Gives a block from `malloc`, and makes its aligned part the workspace.
fn allocate(glue: &mut Glue<'_>, malloc: FuncId, bytes: ir::Value, frame: ir::Value) -> ir::Value {
    let align = WORKSPACE_ALIGN as i64;
    let padded = glue.builder.ins().iadd_imm_s(bytes, align - 1);
    let block = glue.call(malloc, &[padded])[0];
    let (inside, mask) = (glue.builder.ins().iadd_imm_s(block, align - 1), glue.word(-align));
    let aligned = glue.builder.ins().band(inside, mask);
    glue.store(aligned, frame, offset_of!(Frame, workspace));
    block
}

/// Calls the chosen version, and gives the number of its failure, or 0.
fn launch(
    glue: &mut Glue<'_>,
    chosen: ir::Value,
    arguments: ir::Value,
    frame: ir::Value,
    contents: &Contents,
    parts: &Parts,
) -> ir::Value {
    let workspace = glue.load(frame, offset_of!(Frame, workspace));
    let threads = glue.builder.ins().iadd_imm_s(frame, offset_of!(Frame, threads) as i64);
    let fault = glue.builder.ins().iadd_imm_s(frame, offset_of!(Frame, fault) as i64);
    let mut failure = glue.builder.ins().iconst(types::I32, 0);
    for (number, (version, &kernel)) in (1..).zip(contents.versions.iter().zip(&parts.kernels)) {
        let is_chosen = glue.builder.ins().icmp_imm_u(IntCC::Equal, chosen, number);
        failure = glue.when(is_chosen, failure, |glue| {
            let site = glue.call(kernel, &[arguments, workspace, threads, fault])[0];
            glue.when(site, site, |glue| glue.builder.ins().iadd_imm_s(site, version.failures_before))
        });
    }
    failure
}

/// The status for the number of a failure, or for 0.
fn status(glue: &mut Glue<'_>, failure: ir::Value, frame: ir::Value, parts: &Parts) -> ir::Value {
    glue.when(failure, failure, |glue| {
        let (failure, none) = (glue.builder.ins().uextend(types::I64, failure), glue.word(0));
        glue.call(parts.report, &[failure, frame, none, none])[0]
    })
}
