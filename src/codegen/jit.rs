//! Machine code in this process's memory.

use std::mem::ManuallyDrop;

use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::{Linkage, default_libcall_names};
use region::Protection;
use target_lexicon::Triple;
use tcomp_runtime::abi::Entry;

use super::{Definition, Error, define, machine};
use crate::base::Target;
use crate::loops::{Def, Module};

/// A compiled kernel. Dropping it frees its code.
pub struct Code {
    entry: Entry,
    /// The most stack that it takes on a thread.
    pub stack_bytes: usize,
    _memory: Memory,
}

// SAFETY: a finished module is touched only by `drop`, which has it exclusively; `Code` never lends it out.
unsafe impl Sync for Code {}

impl Code {
    /// The kernel's entry. It may be called for as long as `self` lives, on a CPU that has the kernel's target.
    pub fn entry(&self) -> Entry {
        self.entry
    }
}

impl std::fmt::Debug for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Code").field("entry", &self.entry).finish_non_exhaustive()
    }
}

/// The system's refusal to make memory executable.
#[derive(Debug, thiserror::Error)]
#[error(
    "this process may not make memory executable ({0}): lift that rule (PR_SET_MDWE, systemd's \
     MemoryDenyWriteExecute, SELinux's execmem, or macOS's hardened runtime), or build the kernel ahead of time with \
     `tcomp build`"
)]
pub struct NotExecutable(region::Error);

/// Tries on one page what [`compile`] will do to its code, where Cranelift would panic at a refusal.
/// A process may give up the right at any time, so the answer is not kept.
pub fn check_executable() -> Result<(), NotExecutable> {
    // A lack of memory is for `compile` to report.
    let Ok(page) = region::alloc(1, Protection::READ_WRITE) else { return Ok(()) };
    // SAFETY: the page is ours, and nothing refers to it.
    unsafe { region::protect(page.as_ptr::<u8>(), page.len(), Protection::READ_EXECUTE) }.map_err(NotExecutable)
}

/// Compiles a kernel that was built for a target.
pub fn compile(kernel: &Module, target: &Target) -> Result<Code, Error> {
    let mut memory = Memory::new(kernel, target)?;
    let Definition { entry, stack_bytes } = define(&mut *memory.0, kernel, target, "kernel", Linkage::Local)?;
    memory.0.finalize_definitions().map_err(Error::new)?;
    // SAFETY: `define` gave the function the signature of an `Entry`, in the host's C convention.
    let entry = unsafe { std::mem::transmute::<*const u8, Entry>(memory.0.get_finalized_function(entry)) };
    Ok(Code { entry, stack_bytes, _memory: memory })
}

/// A module that frees its memory when dropped, which Cranelift's does not.
pub(super) struct Memory(pub(super) ManuallyDrop<JITModule>);

impl Memory {
    /// An empty module in one mapping, so that its functions are within reach of each other.
    pub(super) fn new(kernel: &Module, target: &Target) -> Result<Memory, Error> {
        let mut builder = JITBuilder::with_isa(machine(target, Triple::host(), false)?, default_libcall_names());
        builder.symbol("fmaf", fused_f32 as *const u8).symbol("fma", fused_f64 as *const u8);
        let arena = ArenaMemoryProvider::new_with_size(address_space(kernel)).map_err(Error::new)?;
        builder.memory_provider(Box::new(arena));
        Ok(Memory(ManuallyDrop::new(JITModule::new(builder))))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the module is not used again, and its code may be called only while its `Code` lives.
        unsafe { ManuallyDrop::take(&mut self.0).free_memory() }
    }
}

/// Far more bytes than a kernel's code and tables take. Only addresses are reserved, not memory.
fn address_space(kernel: &Module) -> usize {
    const PER_FUNCTION: usize = 256 << 10;
    const PER_INSTRUCTION: usize = 1 << 10;
    let function = |function: &crate::loops::Function| {
        let tables = function.values.values().map(|(_, def)| if let Def::Table(bytes) = def { bytes.len() } else { 0 });
        PER_FUNCTION + PER_INSTRUCTION * (function.values.len() + function.body.size()) + tables.sum::<usize>()
    };
    kernel.leaves.values().chain([&kernel.entry]).map(function).sum()
}

extern "C" fn fused_f32(a: f32, b: f32, c: f32) -> f32 {
    a.mul_add(b, c)
}

extern "C" fn fused_f64(a: f64, b: f64, c: f64) -> f64 {
    a.mul_add(b, c)
}
