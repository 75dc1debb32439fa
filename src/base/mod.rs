//! The vocabulary that every stage shares: scalars, built-ins, size expressions, places and targets.

mod builtin;
mod place;
pub mod size;
mod target;

pub use builtin::Builtin;
pub use place::Place;
pub use size::{Size, Symbol};
pub use target::{Arch, Isa, Target};
pub use tcomp_runtime::ScalarType;
