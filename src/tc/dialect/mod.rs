//! The `tc` dialect: a [`Func`](super::Func) as MLIR operations, both ways. `docs/ir.md` describes the operations.

mod draft;
mod read;
mod read_stage;
mod scalar;
mod sizes;
mod types;
mod write_stage;

pub use draft::{Draft, append_ir, to_ir};
pub use read::{from_ir, functions, read_function};

use crate::ir::{Context, Dialect, OpDef};

/// The version of the dialect's text, which each function states as `tc.version`.
pub const FORMAT_VERSION: i64 = 1;

/// The operations of the dialect.
pub static DIALECT: Dialect = Dialect {
    name: "tc",
    ops: &[
        OpDef::new("tc.comprehension").no_terminator(),
        OpDef::new("tc.for"),
        OpDef::new("tc.group"),
        OpDef::new("tc.yield").terminator(),
        OpDef::new("tc.assert"),
        OpDef::new("tc.bounds"),
        OpDef::new("tc.store"),
        OpDef::new("tc.reduce"),
        OpDef::new("tc.load").pure(),
        OpDef::new("tc.index").pure(),
        OpDef::new("tc.constant").pure(),
        OpDef::new("tc.apply").pure(),
    ],
    is_complete: true,
};

/// A context with the upstream dialects and `tc`.
pub fn context() -> Context {
    Context::new().with(&DIALECT)
}
