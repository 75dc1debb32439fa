//! Computes before a loop the costly values that none of its steps changes.
//!
//! ```text
//! before:  for t { M(j) max=! D(i) + log(A(i, j)) .. }
//! after:   L(i, j) = log(A(i, j))      for t { M(j) max=! D(i) + L(i, j) .. }
//! ```
//! Legal when the value cannot fail, and reads whole tensors from outside the loop, so that no check is needed for it.

use cranelift_entity::EntityRef;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::base::{AxisSet, Symbol};
use crate::tc::detach::as_map;
use crate::tc::{Binary, ExprId, Func, Guess, Node, Op, Stage, TensorId, read_type};

/// A loop with fewer steps than this would not repay a pass over memory.
const FEWEST_STEPS: f64 = 3.0;
/// No more values than this are taken from one stage.
const MAX_VALUES: usize = 4;

/// Rewrites every loop.
pub fn hoist(func: &mut Func, guess: &Guess) {
    func.edit_body(|func, body| hoist_in(func, guess, body));
}

fn hoist_in(func: &mut Func, guess: &Guess, ops: &mut Vec<Op>) {
    for mut op in std::mem::take(ops) {
        if let Some(sequence) = op.as_loop_mut() {
            if guess.value(&(&sequence.hi - &sequence.lo)) >= FEWEST_STEPS {
                let changing = sequence.changing();
                for stage in sequence.body.iter_mut().flat_map(Op::own_stages_mut) {
                    ops.extend(std::iter::from_fn(|| take_one(func, &changing, stage)).take(MAX_VALUES).map(Op::Stage));
                }
            }
            hoist_in(func, guess, &mut sequence.body);
        }
        ops.push(op);
    }
}

/// Makes a stage read one of its unchanging values, and gives the stage that computes that.
fn take_one(func: &mut Func, changing: &FxHashSet<TensorId>, stage: &mut Stage) -> Option<Stage> {
    let used = stage.body.axes_used(AxisSet::EMPTY);
    let mut is_fixed: Vec<bool> = Vec::new();
    let mut is_costly: Vec<bool> = Vec::new();
    for (_, expr) in stage.body.iter() {
        let is_own_fixed = match &expr.node {
            Node::Load(load) => !changing.contains(&load.tensor),
            Node::Exact(size) => !size.any_symbol(|symbol| !matches!(symbol, Symbol::Size(_) | Symbol::Axis(_))),
            node => !matches!(node, Node::Reduced(_)),
        };
        let is_own_costly = match expr.node {
            Node::Call(builtin, _) => !builtin.is_plain_arithmetic(),
            Node::Binary(operator, ..) => matches!(operator, Binary::Div | Binary::Rem),
            _ => false,
        };
        let operands = expr.node.operands();
        is_fixed.push(is_own_fixed && operands.iter().all(|operand| is_fixed[operand.index()]));
        is_costly.push(is_own_costly || operands.iter().any(|operand| is_costly[operand.index()]));
    }
    let suits = |id: &ExprId| {
        let ty = stage.body[*id].ty;
        is_fixed[id.index()] && is_costly[id.index()] && !used[id.index()].is_empty() && read_type(ty) == ty
    };
    let values = stage.body.iter().rev().map(|(id, _)| id).filter(suits).take(MAX_VALUES).collect_vec();
    values.into_iter().find_map(|value| as_map(func, stage, value, None))
}
