//! Shows how a def compiles.

use super::code::Def;
use super::error::Result;
use crate::pipeline::Specialisation;

/// A stage of compilation whose output can be printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The `tc` dialect before fusion, as MLIR text.
    Ir {
        /// Whether to print MLIR's generic form.
        generic: bool,
    },
    /// The same after fusion.
    Fused {
        /// Whether to print MLIR's generic form.
        generic: bool,
    },
    /// The loop IR.
    Loops,
    /// Cranelift's IR.
    Clif,
    /// The machine code, disassembled.
    Asm,
}

pub fn emit(def: &Def, specialisation: &Specialisation, stage: Stage) -> Result<String> {
    def.with_pipeline(specialisation, |pipeline| match stage {
        Stage::Ir { .. } | Stage::Fused { .. } => Ok(format!("{:#?}", pipeline.func)),
        _ => Ok(format!("{:#?}", pipeline.loops()?.0)),
    })
}

pub fn explain(def: &Def, specialisation: &Specialisation) -> Result<String> {
    def.with_pipeline(specialisation, |pipeline| Ok(pipeline.schedule()?.to_string()))
}
