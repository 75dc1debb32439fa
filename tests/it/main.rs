//! The integration tests, as one binary so that they link once.

mod allocations;
mod api;
#[cfg(feature = "cli")]
mod cli;
mod corpus;
mod dialect;
mod einsum;
mod fusion;
mod language;
mod manual;
mod mlir;
mod random;
