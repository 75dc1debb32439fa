//! The `tc` dialect, and the typed view of it that lowering writes and that fusion and scheduling read.

pub mod bounds;
mod branch;
mod build;
pub mod constants;
mod contraction;
pub mod cuts;
pub mod detach;
pub mod dialect;
mod expr;
mod facts;
mod func;
mod guards;
mod guess;
pub mod independence;
pub mod invert;
mod placement;
mod planes;
mod rounding;
pub mod sharing;
mod sort;
mod specialise;
pub(crate) mod splice;
mod stage;
mod sums;
mod tensor;
mod verify;
mod walk;

pub use crate::base::{Binary, Combiner, Compare, Unary, read_type};
pub use branch::{Update, replace_uses};
pub use expr::{Body, DotKind, Expr, ExprId, Load, Node, Subscript, TABLE_BYTES};
pub use func::{
    Assert, Axis, Carried, FaultKind, For, Func, Group, Op, Output, Param, Reduction, Scatter, Site, Sort, Stage,
};
pub use guess::Guess;
pub use planes::Plane;
pub use rounding::Scaled;
pub use specialise::replace_sizes;
pub use stage::{all_exact, every_dimension};
pub use tensor::{Tensor, TensorId};
pub use verify::{MAX_AXES, MAX_RANK};
