//! Compiles Tensor Comprehensions to fused, vectorised, parallel CPU kernels over ndarray.

#[doc(hidden)]
pub mod base;

#[doc(hidden)]
pub mod syntax;

#[doc(hidden)]
pub mod sema;

#[doc(hidden)]
pub mod interp;

#[doc(hidden)]
pub mod ir;

#[doc(hidden)]
pub mod rewrite;

#[doc(hidden)]
pub mod tc;

#[doc(hidden)]
pub mod lower;

#[doc(hidden)]
pub mod fuse;

#[doc(hidden)]
pub mod schedule;

#[doc(hidden)]
pub mod loops;

#[doc(hidden)]
pub mod codegen;

mod api;
