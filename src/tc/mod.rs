//! The `tc` dialect, and the typed view of it that lowering writes and that fusion and scheduling read.

pub mod bounds;
mod expr;
mod func;
mod specialise;
mod stage;
mod guess;
pub mod sharing;

pub use crate::base::{Binary, Combiner, Compare, Unary};
pub use expr::{Body, Expr, ExprId, Load, Node, Subscript};
pub use func::{
    Assert, Axis, Carried, FaultKind, For, Func, Group, Op, Output, Param, Reduction, Site, Stage, Tensor, TensorId,
};
pub use stage::every_dimension;
pub use guess::Guess;
