//! Computes a costly operand of a ragged reduction in a stage of its own, since it cannot be packed.
//!
//! ```text
//! before:  Y(i, e) +=! exp(S(i, j)) * V(j, e) where j in First(i):Last(i)
//! after:   P(i, j) = exp(S(i, j))      Y(i, e) +=! P(i, j) * V(j, e) where j in First(i):Last(i)
//! ```
//! It does so only in a group, whose tiles compute just the part of `P` that the ranges reach.

use cranelift_entity::EntityRef;

use crate::base::AxisSet;
use crate::schedule::fitted;
use crate::tc::detach::as_map;
use crate::tc::{Expr, ExprId, Func, Guess, Node, Op, Stage, read_type};

/// Rewrites every such reduction.
pub fn detach(func: &mut Func, guess: &Guess) {
    func.edit_body(|func, body| detach_in(func, guess, body, false));
}

fn detach_in(func: &mut Func, guess: &Guess, ops: &mut Vec<Op>, is_group: bool) {
    for mut op in std::mem::take(ops) {
        match &mut op {
            Op::Stage(stage) if is_group => ops.extend(detached(func, guess, stage).map(Op::Stage)),
            Op::For(sequence) => detach_in(func, guess, &mut sequence.body, false),
            Op::Group(group) => detach_in(func, guess, &mut group.body, true),
            _ => {}
        }
        ops.push(op);
    }
}

/// Makes a stage read its operand, and gives the stage that computes that.
fn detached(func: &mut Func, guess: &Guess, stage: &mut Stage) -> Option<Stage> {
    let range = stage.parallel_rank();
    (stage.axes.len() == range + 1 && stage.axes[range].length().is_none()).then_some(())?;
    let used = stage.body.axes_used(AxisSet::EMPTY);
    let operand = costly_operand(stage, &used, &guess.extents(stage))?;
    as_map(func, stage, operand, Some(range))
}

/// The last node that calls a built-in for each term, and serves many points.
fn costly_operand(stage: &Stage, used: &[AxisSet], extents: &[f64]) -> Option<ExprId> {
    let range = stage.parallel_rank();
    let mut calls: Vec<bool> = Vec::new();
    for (id, Expr { node, .. }) in stage.body.iter() {
        let is_call = matches!(node, Node::Call(..)) && used[id.index()].contains(range);
        calls.push(is_call || node.operands().iter().any(|operand| calls[operand.index()]));
    }
    let reuse =
        |id: ExprId| (stage.parallel_axes() - used[id.index()]).iter().map(|axis| extents[axis]).product::<f64>();
    let suits = |(id, expr): &(ExprId, &Expr)| {
        calls[id.index()] && reuse(*id) >= fitted::REREAD_POINTS && read_type(expr.ty) == expr.ty
    };
    stage.body.iter().rev().find(suits).map(|(id, _)| id)
}
