//! Operations that run only if a scalar is true.
//!
//! ```text
//! y2 = c ? f(y0) : y0        c2, y2 = while [0, 1] carrying(c1 = c, y1 = y0) { yield(c1, f(y1)) }
//! ```

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Axis, Carried, Expr, For, Func, Load, Node, Op, Output, Param, Stage, Subscript, Tensor, TensorId};
use crate::base::size::Interval;
use crate::base::{BRANCH, Size, Symbol, read_type};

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

impl Op {
    /// A loop with no condition.
    pub fn each(name: &str, step: u32, range: Range<Size>, carried: Vec<Carried>, body: Vec<Op>) -> Op {
        Op::For(For {
            name: name.to_owned(),
            step,
            lo: range.start,
            hi: range.end,
            is_conditional: false,
            carried,
            body,
        })
    }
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
    /// The number of a new `Symbol::Step`.
    pub fn new_step(&mut self) -> u32 {
        self.steps += 1;
        self.steps - 1
    }

    /// A new value with the name and type of another.
    pub fn twin(&mut self, tensor: TensorId) -> TensorId {
        self.tensors.push(self.tensors[tensor].clone())
    }

    /// A stage that sets every element of a tensor to a constant.
    pub fn fill(&self, tensor: TensorId, bits: u64) -> Stage {
        let Tensor { element, ref shape, .. } = self.tensors[tensor];
        let axes = shape.iter().enumerate().map(|(at, extent)| Axis::up_to(format!("d{at}"), extent)).collect();
        let mut stage = Stage { axes, ..Stage::default() };
        let value = stage.body.add(Node::Const(bits), element, stage.place);
        let subscripts = (0..shape.len()).map(|axis| Subscript::Exact(Size::axis(axis))).collect();
        stage.outputs.push(Output { tensor, base: None, subscripts, unproved: 0, value, scatter: None });
        stage
    }

    /// A stage that copies a whole tensor to one of its shape.
    pub fn copy(&self, from: TensorId, to: TensorId) -> Stage {
        let mut stage = self.fill(to, 0);
        let load = Load { tensor: from, subscripts: stage.outputs[0].subscripts.clone(), padding: None, unproved: 0 };
        let read = stage.body.add(Node::Load(load), read_type(self.tensors[from].element), stage.place);
        let value = Expr { node: Node::Cast(read), ty: self.tensors[to].element };
        stage.outputs[0].value = stage.body.add_folded(value, stage.place);
        stage.compact();
        stage
    }

    /// Makes an output update a tensor that a loop carries, which starts as its base and ends as the tensor that it
    /// defined. If it has no base, a stage that makes zeros is added to `ops`.
    pub fn carry(&mut self, output: &mut Output, ops: &mut Vec<Op>) -> Carried {
        let result = output.tensor;
        let init = output.base.unwrap_or_else(|| {
            let zeros = self.twin(result);
            ops.push(Op::Stage(self.fill(zeros, 0)));
            zeros
        });
        let [before, after] = [(); 2].map(|()| self.twin(result));
        (output.base, output.tensor) = (Some(before), after);
        Carried { init, before, after, result }
    }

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
