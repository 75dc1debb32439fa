//! The processor cores that schedules are made for.

mod detect;
mod presets;

use std::fmt;
use std::hash::{Hash, Hasher};

/// One kind of processor core, as the scheduler's cost model sees it.
///
/// It decides how fast a kernel is and how its sums are ordered, but never which instructions it uses: a kernel that
/// was made for one machine runs on any other.
#[derive(Clone, Copy)]
pub struct Machine {
    name: &'static str,
    /// The first-level data cache.
    pub(crate) l1_bytes: f64,
    /// One core's share of the second-level cache.
    pub(crate) l2_bytes: f64,
    /// A tensor of more bytes than this comes from memory: about a third of a last-level cache, which is shared.
    pub(crate) cached_bytes: f64,
    /// Whether a core waits for its last-level cache much as it does for memory.
    pub(crate) has_far_cache: bool,
    /// A cache line.
    pub(crate) line_bytes: f64,
    /// The width of the vector units. A wider vector passes through them in parts.
    pub(crate) datapath_bytes: f64,
    /// The multiply-adds of that width that can start in one cycle.
    pub(crate) arithmetic_pipes: f64,
    /// The loads of that width that can start in one cycle.
    pub(crate) load_pipes: f64,
    /// The cycles from one multiply-add to the next that needs its result.
    pub(crate) fma_latency: f64,
    /// The cycles that a mispredicted branch loses.
    pub(crate) misprediction: f64,
    /// The bytes a cycle that one core sustains from the second-level cache.
    pub(crate) l2_bandwidth: f64,
    /// The same from beyond it.
    pub(crate) far_bandwidth: f64,
}

impl Machine {
    /// Its name on the command line, such as `neoverse-n1`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The preset with a name.
    pub fn named(name: &str) -> Option<Machine> {
        Machine::ALL.iter().copied().find(|machine| machine.name == name)
    }
}

impl PartialEq for Machine {
    fn eq(&self, other: &Machine) -> bool {
        self.name == other.name
    }
}

impl Eq for Machine {}

impl Hash for Machine {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
