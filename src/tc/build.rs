//! Builds what many passes add to a function: loops, new values, and stages that fill or copy a tensor.

use std::ops::Range;

use super::{Axis, Carried, Expr, For, Func, Load, Node, Op, Output, Stage, Subscript, Tensor, TensorId};
use crate::base::{Size, read_type};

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

impl Func {
    /// Lends out the operations apart from the function, so that `edit` can add tensors while it changes them.
    pub fn edit_body(&mut self, edit: impl FnOnce(&mut Func, &mut Vec<Op>)) {
        let mut body = std::mem::take(&mut self.body);
        edit(self, &mut body);
        self.body = body;
    }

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
        let load = Load::in_bounds(from, stage.outputs[0].subscripts.clone());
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
}
