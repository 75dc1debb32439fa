//! The figures of each kind of core. Where a core comes with several sizes of cache, they are those of a common chip.
//!
//! The bandwidths and `cached_bytes` are estimates. Only Zen 3, Zen 5 and Ice Lake have been timed.

use super::Machine;

const KIB: f64 = 1024.0;
const MIB: f64 = 1024.0 * KIB;

impl Machine {
    /// Every preset.
    pub const ALL: &[Machine] = &[
        Machine::ZEN3,
        Machine::ZEN4,
        Machine::ZEN5,
        Machine::SKYLAKE,
        Machine::ALDER_LAKE,
        Machine::SKYLAKE_AVX512,
        Machine::SAPPHIRE_RAPIDS,
        Machine::NEOVERSE_N1,
        Machine::NEOVERSE_V2,
        Machine::APPLE_M1,
    ];

    /// AMD Zen 3, and earlier ones.
    pub const ZEN3: Machine = Machine {
        name: "zen3",
        l1_bytes: 32.0 * KIB,
        l2_bytes: 512.0 * KIB,
        cached_bytes: 12.0 * MIB,
        has_far_cache: false,
        line_bytes: 64.0,
        datapath_bytes: 32.0,
        arithmetic_pipes: 2.0,
        load_pipes: 2.0,
        fma_latency: 4.0,
        misprediction: 16.0,
        l2_bandwidth: 48.0,
        far_bandwidth: 12.0,
    };
    /// AMD Zen 4, which runs AVX-512 in two halves.
    pub const ZEN4: Machine = Machine { name: "zen4", l2_bytes: MIB, ..Machine::ZEN3 };
    /// AMD Zen 5.
    pub const ZEN5: Machine = Machine { name: "zen5", l1_bytes: 48.0 * KIB, datapath_bytes: 64.0, ..Machine::ZEN4 };

    /// Intel's cores with AVX2, from Haswell to Comet Lake.
    pub const SKYLAKE: Machine = Machine {
        name: "skylake",
        l1_bytes: 32.0 * KIB,
        l2_bytes: 256.0 * KIB,
        cached_bytes: 4.0 * MIB,
        has_far_cache: false,
        line_bytes: 64.0,
        datapath_bytes: 32.0,
        arithmetic_pipes: 2.0,
        load_pipes: 2.0,
        fma_latency: 4.0,
        misprediction: 16.0,
        l2_bandwidth: 29.0,
        far_bandwidth: 10.0,
    };
    /// Intel's performance cores with AVX2, from Alder Lake on.
    pub const ALDER_LAKE: Machine = Machine {
        name: "alderlake",
        l1_bytes: 48.0 * KIB,
        l2_bytes: 1.25 * MIB,
        cached_bytes: 8.0 * MIB,
        load_pipes: 3.0,
        l2_bandwidth: 48.0,
        ..Machine::SKYLAKE
    };
    /// Intel's cores with AVX-512, from Skylake to Ice Lake.
    pub const SKYLAKE_AVX512: Machine = Machine {
        name: "skylake-avx512",
        l2_bytes: MIB,
        cached_bytes: 12.0 * MIB,
        has_far_cache: true,
        datapath_bytes: 64.0,
        l2_bandwidth: 48.0,
        far_bandwidth: 8.0,
        ..Machine::SKYLAKE
    };
    /// Intel's cores with AVX-512, from Sapphire Rapids on.
    pub const SAPPHIRE_RAPIDS: Machine = Machine {
        name: "sapphirerapids",
        l1_bytes: 48.0 * KIB,
        l2_bytes: 2.0 * MIB,
        cached_bytes: 24.0 * MIB,
        ..Machine::SKYLAKE_AVX512
    };

    /// Arm's cores with two vector pipes, such as Neoverse N1 and N2.
    pub const NEOVERSE_N1: Machine = Machine {
        name: "neoverse-n1",
        l1_bytes: 64.0 * KIB,
        l2_bytes: MIB,
        cached_bytes: 12.0 * MIB,
        has_far_cache: false,
        line_bytes: 64.0,
        datapath_bytes: 16.0,
        arithmetic_pipes: 2.0,
        load_pipes: 2.0,
        fma_latency: 4.0,
        misprediction: 11.0,
        l2_bandwidth: 24.0,
        far_bandwidth: 8.0,
    };
    /// Arm's cores with four, such as Neoverse V1, V2 and V3.
    pub const NEOVERSE_V2: Machine = Machine {
        name: "neoverse-v2",
        arithmetic_pipes: 4.0,
        load_pipes: 3.0,
        l2_bandwidth: 32.0,
        far_bandwidth: 10.0,
        ..Machine::NEOVERSE_N1
    };
    /// Apple's performance cores, from the M1 on. Four of them share a second-level cache.
    pub const APPLE_M1: Machine = Machine {
        name: "apple-m1",
        l1_bytes: 128.0 * KIB,
        l2_bytes: 3.0 * MIB,
        cached_bytes: 8.0 * MIB,
        has_far_cache: false,
        line_bytes: 128.0,
        datapath_bytes: 16.0,
        arithmetic_pipes: 4.0,
        load_pipes: 3.0,
        fma_latency: 4.0,
        misprediction: 14.0,
        l2_bandwidth: 28.0,
        far_bandwidth: 16.0,
    };
}
