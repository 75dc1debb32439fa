//! Operations that run only if a scalar is true.
//!
//! ```text
//! y2 = c ? f(y0) : y0        c2, y2 = while [0, 1] carrying(c1 = c, y1 = y0) { yield(c1, f(y1)) }
//! ```

use rustc_hash::FxHashMap;

use super::{Carried, Expr, For, Func, Node, Op, Param, TensorId};
use crate::base::size::Interval;
use crate::base::{BRANCH, Size, Symbol};

/// A tensor that a branch may give a new value. All three values have one type.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    /// Its value before the branch. If nothing needs that later, a branch that is not taken copies nothing.
    pub otherwise: TensorId,
    /// The value that the branch's operations define.
    pub then: TensorId,
    /// Its value after the branch, which this defines.
    pub result: TensorId,
}

impl For {
    /// Whether this stands for an `if`.
    pub fn is_branch(&self) -> bool {
        self.is_conditional && self.name == BRANCH && &self.hi - &self.lo == 1.into()
    }

    /// The variable, and its values.
    pub fn range(&self) -> (Symbol, Interval) {
        (Symbol::Step(self.step), Interval::up_to(&self.lo, &self.hi))
    }

    /// The scalar that is tested before each step, if there is one.
    pub fn condition(&self) -> Option<&Carried> {
        self.carried.first().filter(|_| self.is_conditional)
    }
}

impl Func {
    /// An operation that runs `body` if the bool scalar `condition` is true.
    pub fn only_if(&mut self, condition: TensorId, updates: &[Update], mut body: Vec<Op>) -> Op {
        let tested = self.twin(condition);
        let mut carried =
            vec![Carried { init: condition, before: tested, after: tested, result: self.twin(condition) }];
        let mut inside = FxHashMap::default();
        for &Update { otherwise, then, result } in updates {
            let before = self.twin(otherwise);
            inside.insert(otherwise, before);
            carried.push(Carried { init: otherwise, before, after: then, result });
        }
        replace_uses(&mut body, &inside);
        let step = self.new_step();
        Op::For(For { name: BRANCH.to_owned(), step, lo: 0.into(), hi: 1.into(), is_conditional: true, carried, body })
    }
}

/// For some values, those that take their places.
type Replacements = FxHashMap<TensorId, TensorId>;

impl Func {
    /// Removes the loops whose ranges are known to be empty, which would only stand in the way of fusion.
    pub(super) fn drop_empty_loops(&mut self) {
        let mut unchanged = Replacements::default();
        drop_empty_loops(&mut self.body, &mut unchanged);
        if unchanged.is_empty() {
            return;
        }
        replace_uses(&mut self.body, &unchanged);
        let updated = self.params.iter_mut().filter_map(|param| match param {
            Param::Inout { after, .. } => Some(after),
            _ => None,
        });
        for tensor in updated.chain(self.results.iter_mut().map(|(_, tensor)| tensor)) {
            *tensor = *unchanged.get(tensor).unwrap_or(tensor);
        }
    }
}

fn drop_empty_loops(ops: &mut Vec<Op>, unchanged: &mut Replacements) {
    ops.retain_mut(|op| {
        let Op::For(each) = op else { return true };
        if (&each.hi - &each.lo).as_constant().is_none_or(|steps| steps > 0) {
            drop_empty_loops(&mut each.body, unchanged);
            return true;
        }
        for Carried { init, result, .. } in &each.carried {
            unchanged.insert(*result, *unchanged.get(init).unwrap_or(init));
        }
        false
    });
}

/// Makes some operations use other values.
pub fn replace_uses(ops: &mut [Op], new: &Replacements) {
    let replace = |tensor: &mut TensorId| *tensor = *new.get(tensor).unwrap_or(tensor);
    for op in ops {
        match op {
            Op::Stage(stage) => {
                stage.outputs.iter_mut().flat_map(|output| &mut output.base).for_each(replace);
                stage.rebuild(Size::clone, |body, _, Expr { mut node, ty }, place| {
                    if let Node::Load(load) = &mut node {
                        replace(&mut load.tensor);
                    }
                    body.add(node, ty, place)
                });
            }
            Op::Sort(sort) => replace(&mut sort.input),
            Op::For(each) => {
                each.carried.iter_mut().flat_map(|carried| [&mut carried.init, &mut carried.after]).for_each(replace);
                replace_uses(&mut each.body, new);
            }
            Op::Group(group) => replace_uses(&mut group.body, new),
            Op::Assert(_) => {}
        }
    }
}
