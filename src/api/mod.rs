//! What users call: programs, kernels and einsum.
//!
//! A call goes through two caches. A [`plan::Plan`] holds the outcome of checking one set of shapes and strides, and
//! points to [`code::Compiled`], which many plans share when sizes are dynamic.

mod bind;
mod binding;
mod cache;
mod call;
mod code;
mod constant;
mod cuts;
mod einsum;
mod error;
mod instances;
mod interpret;
pub(crate) mod isolate;
mod kernel;
mod layout;
mod options;
mod packed;
mod patterns;
mod plan;
mod program;
mod report;
mod results;
mod signature;
mod sizes;
#[cfg(any(feature = "build", feature = "tune"))]
mod staged;
mod tune;
mod tuning;
pub mod typed;
mod vjp;

pub use call::Call;
pub use constant::Constant;
pub use cuts::{Blocks, Cut};
pub use einsum::{einsum, einsum_into, einsum_kernel, einsum_source, einsum_template};
#[cfg(feature = "cli")]
pub(crate) use error::choices;
pub use error::{Error, ErrorKind, Result};
pub use kernel::Kernel;
pub use options::Options;
pub use patterns::Patterns;
pub use plan::Footprint;
pub use program::Program;
pub use report::Stage;
pub use results::Results;
pub use signature::{Operand, Role, Signature};
#[cfg(feature = "tune")]
pub use tune::{Progress, Tuner};
pub use tuning::Tuning;
#[cfg(feature = "build")]
pub(crate) use {code::Def, error::bail, sizes::Sizes, staged::Staged};

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;

#[cfg(all(doctest, feature = "tune"))]
#[doc = include_str!("../../docs/tuning.md")]
struct TuningManual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/tutorial.md")]
struct Tutorial;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
