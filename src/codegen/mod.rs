//! Translates the loop IR to machine code.
//!
//! [`define`] adds a kernel to any Cranelift module: [`jit`] gives it one in memory, and `object` one for a file.

mod cranelift;
mod float_state;
pub mod jit;
mod machine;
#[cfg(feature = "build")]
pub mod object;
#[cfg(test)]
mod tests;
mod text;
mod wide;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{AbiParam, Signature, types};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::PrimaryMap;
use cranelift_module::{FuncId, Linkage, Module};
pub use float_state::DEFAULT_CONTROLS;
pub use machine::machine;
pub use text::{asm_text, clif_text};

use crate::base::{Isa, Target};
use crate::loops;

/// A failure to make machine code: a lack of memory, or a bug.
#[derive(Debug, thiserror::Error)]
#[error("cannot generate code: {0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl std::fmt::Debug) -> Error {
        Error(format!("{cause:?}"))
    }
}

/// One function, as it was added to a module.
enum Defined<'a> {
    Cranelift(&'a Context),
    Wide(&'a [u8]),
}

/// At most what a function puts on the stack besides its slots: the return address, saved registers, and padding.
const CALL_BYTES: usize = 512;

/// A kernel in a module.
pub struct Definition {
    /// Its entry.
    pub entry: FuncId,
    /// The most stack that the entry and a leaf that it calls take.
    pub stack_bytes: usize,
}

/// The functions that an entry may call.
#[derive(Default)]
struct Leaves {
    functions: PrimaryMap<loops::FunctionId, FuncId>,
    /// What they are all called through: see [`float_state`].
    guard: Option<FuncId>,
}

/// Adds a kernel to a module whose ISA is the `machine` of its target. Its entry is called `name`.
pub fn define(
    module: &mut dyn Module,
    kernel: &loops::Module,
    target: &Target,
    name: &str,
    linkage: Linkage,
) -> Result<Definition, Error> {
    define_observed(module, kernel, target, (name, linkage), &mut |_, _| {})
}

fn define_observed(
    module: &mut dyn Module,
    kernel: &loops::Module,
    target: &Target,
    (name, linkage): (&str, Linkage),
    observe: &mut dyn FnMut(&str, Defined<'_>),
) -> Result<Definition, Error> {
    let mut translator = cranelift::Translator::new(target);
    let is_windows = module.isa().default_call_conv() == CallConv::WindowsFastcall;
    let convention = if is_windows { wide::Convention::Windows } else { wide::Convention::SystemV };
    let mut wide = wide::Translator::new(target, convention);
    let mut leaves = Leaves::default();
    let mut leaf_bytes = 0;
    for (id, leaf) in &kernel.leaves {
        let (name, signature) = (format!("{name}_{id}"), signature(module, false));
        let function = module.declare_function(&name, Linkage::Local, &signature).map_err(Error::new)?;
        if target.isa == Isa::Portable {
            let context = translator.define(module, function, leaf, &leaves)?;
            leaf_bytes = leaf_bytes.max(frame_bytes(context));
            observe(&name, Defined::Cranelift(context));
        } else {
            let wide::Leaf { bytes, frame_bytes } = wide.translate(leaf)?;
            leaf_bytes = leaf_bytes.max(frame_bytes);
            module.define_function_bytes(function, wide::ALIGNMENT as u64, &bytes, &[]).map_err(Error::new)?;
            observe(&name, Defined::Wide(&bytes));
        }
        leaves.functions.push(function);
    }
    if !kernel.leaves.is_empty() {
        let signature = signature(module, false);
        let guard =
            module.declare_function(&format!("{name}_guard"), Linkage::Local, &signature).map_err(Error::new)?;
        let bytes = float_state::guard(target.arch, signature.call_conv)?;
        module.define_function_bytes(guard, wide::ALIGNMENT as u64, &bytes, &[]).map_err(Error::new)?;
        leaves.guard = Some(guard);
    }
    let entry = module.declare_function(name, linkage, &signature(module, true)).map_err(Error::new)?;
    let context = translator.define(module, entry, &kernel.entry, &leaves)?;
    observe(name, Defined::Cranelift(context));
    // The entry calls the guard, which calls the leaf.
    Ok(Definition { entry, stack_bytes: frame_bytes(context) + leaf_bytes + 3 * CALL_BYTES })
}

/// The stack that a function's slots take, once Cranelift has compiled it.
fn frame_bytes(context: &Context) -> usize {
    let layout = context.compiled_code().and_then(|code| code.buffer.frame_layout());
    layout.map_or(0, |layout| layout.frame_to_fp_offset as usize)
}

/// Every function of the calling convention takes four 64-bit words, and only an entry returns anything.
fn signature(module: &dyn Module, returns_status: bool) -> Signature {
    let mut signature = module.make_signature();
    signature.params = vec![AbiParam::new(types::I64); 4];
    signature.returns.extend(returns_status.then(|| AbiParam::new(types::I32)));
    signature
}
