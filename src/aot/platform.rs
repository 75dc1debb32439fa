//! The system that an object is for, and the versions of the kernel that it holds.

use std::str::FromStr;

use target_lexicon::{Aarch64Architecture, Architecture, BinaryFormat, PointerWidth, Triple};

use crate::api::{Result, bail};
use crate::base::{Arch, Isa, Target};
use crate::loops::{Block, Inst, Module, Op};

/// A system that objects can be built for.
pub struct Platform {
    pub triple: Triple,
    arch: Arch,
}

impl Platform {
    /// The system that a target triple names, or else this one.
    pub fn new(name: Option<&str>) -> Result<Platform> {
        let triple = match name.map(|name| (name, Triple::from_str(name))) {
            None => Triple::host(),
            Some((_, Ok(triple))) => triple,
            Some((name, Err(cause))) => bail!(Argument, "`{name}` is not a target triple: {cause}"),
        };
        use BinaryFormat::{Coff, Elf, Macho};
        let arch = match (triple.architecture, triple.binary_format, triple.pointer_width()) {
            (Architecture::X86_64, Elf | Macho | Coff, Ok(PointerWidth::U64)) => Arch::X86_64,
            (Architecture::Aarch64(Aarch64Architecture::Aarch64), Elf | Macho, Ok(PointerWidth::U64)) => Arch::Aarch64,
            _ => bail!(
                Unsupported,
                "cannot build for `{triple}`: objects are ELF, Mach-O or COFF for x86_64, as with \
                 `x86_64-unknown-linux-gnu`, and ELF or Mach-O for aarch64, as with `aarch64-apple-darwin`"
            ),
        };
        Ok(Platform { triple, arch })
    }

    /// What every CPU of the architecture can run.
    pub fn baseline(&self) -> Target {
        Target { arch: self.arch, isa: Isa::Portable, fma: self.arch == Arch::Aarch64, vnni: false }
    }

    /// Each target that the JIT may choose on such a system, given this option. The best comes first.
    pub fn targets(&self, only: Option<Isa>) -> Result<Vec<Target>> {
        let mut targets = Vec::new();
        if self.arch == Arch::X86_64 {
            let with_fma = |isa, vnni| Target { arch: self.arch, isa, fma: true, vnni };
            for isa in [Isa::Avx512, Isa::Avx2] {
                targets.extend([with_fma(isa, true), with_fma(isa, false)]);
            }
            targets.push(with_fma(Isa::Portable, false));
        }
        targets.push(self.baseline());
        if let Some(isa) = only {
            targets.retain(|target| target.isa == isa);
            if targets.is_empty() {
                bail!(Unsupported, "`{}` has no instruction set `{isa}`", self.triple)
            }
        }
        Ok(targets)
    }
}

/// Whether a kernel has anything that VNNI makes faster.
pub fn has_dot_products(kernel: &Module) -> bool {
    fn within(block: &Block) -> bool {
        block.insts.iter().any(|inst| match inst {
            Inst::Op(_, op, _) => *op == Op::DotPairs,
            Inst::Loop { body, .. } => within(body),
            Inst::If { arms, .. } => arms.iter().any(within),
            _ => false,
        })
    }
    kernel.leaves.values().any(|leaf| within(&leaf.body))
}
