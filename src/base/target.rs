//! What a kernel is compiled for: the instructions that it may use, and the core that it is planned for.

use std::fmt;

use super::Machine;

/// A processor architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    /// x86-64.
    X86_64,
    /// 64-bit Arm.
    Aarch64,
}

/// The vector instructions that a kernel uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// 128-bit vectors, from Cranelift alone.
    Portable,
    /// AVX2 with FMA, F16C and BMI2.
    Avx2,
    /// AVX-512 F, VL, BW and DQ.
    Avx512,
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Isa::Portable => "portable",
            Isa::Avx2 => "avx2",
            Isa::Avx512 => "avx512",
        })
    }
}

/// An instruction set that this CPU lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this CPU does not support the instruction set `{0}`")]
pub struct UnsupportedIsa(pub Isa);

/// What to compile for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The architecture.
    pub arch: Arch,
    /// The vector instructions.
    pub isa: Isa,
    /// Whether a fused multiply-add is one instruction.
    pub fma: bool,
    /// Whether a widening dot product and its addition are one instruction.
    pub vnni: bool,
    /// The core that schedules are made for.
    pub machine: Machine,
}

impl Target {
    /// A target with none of the optional instructions, planned for a core that is typical of it.
    pub fn new(arch: Arch, isa: Isa) -> Target {
        let fma = arch == Arch::Aarch64 || isa != Isa::Portable;
        let machine = match (arch, isa) {
            (Arch::Aarch64, _) => Machine::NEOVERSE_N1,
            (Arch::X86_64, Isa::Avx512) => Machine::ZEN5,
            (Arch::X86_64, _) => Machine::ZEN3,
        };
        Target { arch, isa, fma, vnni: false, machine }
    }

    /// This machine, with the given instruction set or else the widest that it has.
    pub fn host(isa: Option<Isa>) -> Result<Target, UnsupportedIsa> {
        match isa {
            Some(isa) => detect(isa).ok_or(UnsupportedIsa(isa)),
            None => [Isa::Avx512, Isa::Avx2, Isa::Portable]
                .into_iter()
                .find_map(detect)
                .ok_or(UnsupportedIsa(Isa::Portable)),
        }
    }

    /// The width of a vector register.
    pub fn vector_bytes(&self) -> usize {
        match self.isa {
            Isa::Portable => 16,
            Isa::Avx2 => 32,
            Isa::Avx512 => 64,
        }
    }

    /// How many vector registers there are.
    pub fn vector_registers(&self) -> usize {
        if self.isa == Isa::Avx512 || self.arch == Arch::Aarch64 { 32 } else { 16 }
    }

    /// Whether a multiply-add can take its factor from any lane of a register, so that one load serves several.
    pub fn multiplies_by_lane(&self) -> bool {
        self.arch == Arch::Aarch64
    }

    /// Whether a store of part of a vector is as cheap as one of all of it.
    pub fn has_masked_stores(&self) -> bool {
        self.isa == Isa::Avx512
    }

    /// How many arithmetic instructions on whole vectors can start in one cycle.
    pub fn arithmetic_rate(&self) -> f64 {
        self.machine.arithmetic_pipes / self.parts_of_a_vector()
    }

    /// How many loads of whole vectors can start in one cycle.
    pub fn load_rate(&self) -> f64 {
        self.machine.load_pipes / self.parts_of_a_vector()
    }

    fn parts_of_a_vector(&self) -> f64 {
        (self.vector_bytes() as f64 / self.machine.datapath_bytes).max(1.0)
    }
}

#[cfg(target_arch = "x86_64")]
fn detect(isa: Isa) -> Option<Target> {
    use std::arch::is_x86_feature_detected as has;
    let fma = has!("avx") && has!("fma");
    let avx2 = fma && has!("avx2") && has!("f16c") && has!("bmi2");
    let avx512 = avx2 && has!("avx512f") && has!("avx512vl") && has!("avx512bw") && has!("avx512dq");
    let (supported, vnni) = match isa {
        Isa::Portable => (true, false),
        Isa::Avx2 => (avx2, has!("avxvnni")),
        Isa::Avx512 => (avx512, has!("avx512vnni")),
    };
    supported.then_some(Target { arch: Arch::X86_64, isa, fma, vnni, machine: Machine::host() })
}

#[cfg(not(target_arch = "x86_64"))]
fn detect(isa: Isa) -> Option<Target> {
    let supported = cfg!(target_arch = "aarch64") && isa == Isa::Portable;
    supported.then_some(Target { machine: Machine::host(), ..Target::new(Arch::Aarch64, isa) })
}
