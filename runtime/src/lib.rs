//! Runs tcomp kernels: the calling convention, ndarray adapters, workspace and threads.

pub mod abi;
mod scalar;

pub use scalar::ScalarType;
