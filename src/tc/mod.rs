//! The `tc` dialect, and the typed view of it that lowering writes and that fusion and scheduling read.

pub mod bounds;
mod expr;
mod func;
mod specialise;
mod stage;
mod guess;
pub mod sharing;

pub use expr::{Binary, Body, Compare, Expr, ExprId, Load, Node, Subscript, Unary};
pub use func::{
    Assert, Axis, Carried, Combiner, FaultKind, For, Func, Group, Op, Output, Param, Reduction, Site, Stage, Tensor,
    TensorId,
};
pub use stage::every_dimension;
pub use guess::Guess;
