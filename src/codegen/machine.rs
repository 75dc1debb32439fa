//! Cranelift's settings for a target.

use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use target_lexicon::{Aarch64Architecture, Architecture, Triple};

use super::Error;
use crate::base::{Arch, Target};

/// What every x86 processor with FMA has.
const WITH_FMA: [&str; 6] = ["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_avx", "has_fma"];

/// Cranelift's description of a target, on the operating system of a triple.
pub fn machine(target: &Target, mut triple: Triple, position_independent: bool) -> Result<OwnedTargetIsa, Error> {
    let mut flags = settings::builder();
    // The builder has already shared and hoisted. Cranelift's optimiser would take time, and undo the order.
    flags.set("opt_level", "none").map_err(Error::new)?;
    flags.set("probestack_strategy", "inline").map_err(Error::new)?;
    let switches = [
        ("enable_probestack", true),
        ("enable_verifier", cfg!(test)),
        ("is_pic", position_independent),
        ("unwind_info", false),
    ];
    for (name, on) in switches {
        flags.set(name, &on.to_string()).map_err(Error::new)?;
    }
    triple.architecture = match target.arch {
        Arch::X86_64 => Architecture::X86_64,
        Arch::Aarch64 => Architecture::Aarch64(Aarch64Architecture::Aarch64),
    };
    let mut machine = isa::lookup(triple).map_err(Error::new)?;
    if target.arch == Arch::X86_64 && target.fma {
        WITH_FMA.iter().try_for_each(|feature| machine.enable(feature)).map_err(Error::new)?;
    }
    machine.finish(settings::Flags::new(flags)).map_err(Error::new)
}
