//! Computes first a built-in that changes along the rows of a map, but is the same for many rows.
//!
//! ```text
//! Y(n, c) = X(n, c) * rsqrt(V(c))      becomes      R(c) = rsqrt(V(c))      Y(n, c) = X(n, c) * R(c)
//! ```
//! Legal when the call can be a map of its own, which [`detach::can_be_a_map`] decides.
//! One that is the same all along a row needs no rule, since it leaves the innermost loop by itself.

use cranelift_entity::EntityRef;

use super::graph::Graph;
use crate::base::AxisSet;
use crate::tc::{ExprId, Func, Guess, Node, Op, Stage, Subscript, detach, read_type};

/// With fewer rows than this, to store the values and read them again would save little.
const FEWEST_ROWS: f64 = 8.0;

/// The last such built-in that can have a stage of its own.
fn shared_call(func: &Func, guess: &Guess, stage: &Stage) -> Option<ExprId> {
    let along_rows = stage.outputs[0].subscripts.last().map(Subscript::axes)?;
    let is_costly = |node: &Node| matches!(node, Node::Call(builtin, _) if !builtin.is_plain_arithmetic());
    let mut calls =
        stage.body.iter().rev().filter(|(_, expr)| is_costly(&expr.node) && read_type(expr.ty) == expr.ty).peekable();
    (stage.reductions.is_empty() && calls.peek().is_some()).then_some(())?;
    let (used, extents) = (stage.body.axes_used(AxisSet::EMPTY), guess.extents(stage));
    let is_shared = |id: &ExprId| {
        let rows: f64 = (stage.parallel_axes() - used[id.index()]).iter().map(|axis| extents[axis]).product();
        used[id.index()].intersects(along_rows) && rows >= FEWEST_ROWS
    };
    calls.map(|(id, _)| id).filter(is_shared).find(|&id| detach::can_be_a_map(func, stage, id))
}

pub fn shares_a_call(graph: Graph, stage: &Stage) -> bool {
    shared_call(graph.func(), &graph.state.guess, stage).is_some()
}

/// The map that computes it, and the stage that reads that.
pub fn detach_call(func: &mut Func, guess: &Guess, stage: &Stage) -> Option<Vec<Op>> {
    let call = shared_call(func, guess, stage)?;
    let mut reader = stage.clone();
    let map = detach::as_map(func, &mut reader, call, None)?;
    Some(vec![Op::Stage(map), Op::Stage(reader)])
}
