//! What the scheduler and the back ends know of a machine.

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

/// A machine to compile for.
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
}

impl Target {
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

    /// The first-level data cache to plan for. It follows the ISA and not the host, so that the bits of a result do.
    pub fn l1_bytes(&self) -> usize {
        32 << 10
    }

    /// The second-level cache to plan for.
    pub fn l2_bytes(&self) -> usize {
        if self.isa == Isa::Avx512 { 1 << 20 } else { 512 << 10 }
    }
}
