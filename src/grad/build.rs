//! Emits the operations of a backward pass.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::{self, Renaming};
use super::exprs::Exprs;
use crate::base::size::{Interval, MAX_BOUND};
use crate::base::{BRANCH, Place, ScalarType, Size, Symbol, read_type};
use crate::tc::sharing::whole_output;
use crate::tc::{
    Axis, Binary, Body, Carried, Combiner, ExprId, For, Func, Guess, Node, Op, Output, Reduction, Scatter, Stage,
    Subscript, Tensor, TensorId, every_dimension, replace_sizes, replace_uses,
};

/// A backward pass that is being built.
pub struct Builder<'f> {
    pub func: &'f mut Func,
    /// The block so far.
    pub ops: Vec<Op>,
    /// The loops around it.
    pub steps: Vec<(Symbol, Interval)>,
    /// The statement that is being differentiated.
    pub place: Place,
    pub guess: Guess,
    /// Expressions that every call asserts not to be negative.
    pub facts: Vec<Size>,
    /// The values that need adjoints.
    pub active: FxHashSet<TensorId>,
    /// The sum of what has flowed back to each value so far.
    pub adjoints: Renaming,
    /// The adjoints whose elements are known, and all the same.
    pub constants: FxHashMap<TensorId, f64>,
}

/// The first so many axes, as subscripts.
pub fn bare(rank: usize) -> Vec<Subscript> {
    (0..rank).map(|axis| Subscript::Exact(Size::axis(axis))).collect()
}

/// An empty stage with an axis for each dimension of a shape.
pub fn stage_over(shape: &[Size], place: Place) -> Stage {
    let axes = shape.iter().enumerate().map(|(at, extent)| Axis::up_to(format!("d{at}"), extent)).collect();
    Stage { axes, place, ..Stage::default() }
}

/// An output with no base.
pub fn output(tensor: TensorId, subscripts: Vec<Subscript>, value: ExprId) -> Output {
    Output { tensor, base: None, unproved: every_dimension(subscripts.len()), subscripts, value, scatter: None }
}

/// Defines every element of a tensor from its subscripts. The value is converted.
pub fn map_stage(
    func: &Func,
    tensor: TensorId,
    place: Place,
    element: impl FnOnce(&mut Exprs, &[Subscript]) -> ExprId,
) -> Stage {
    let Tensor { shape, element: ty, .. } = &func.tensors[tensor];
    let (mut stage, at) = (stage_over(shape, place), bare(shape.len()));
    let mut exprs = Exprs { func, body: &mut stage.body, place };
    let value = element(&mut exprs, &at);
    let value = exprs.cast(value, *ty);
    stage.outputs.push(output(tensor, at, value));
    stage.compact();
    stage
}

/// Makes a term that of a stage's one reduction, if it has reduction axes, and gives the result.
pub fn reduce(stage: &mut Stage, combiner: Combiner, term: ExprId) -> ExprId {
    stage.reductions.clear();
    if stage.parallel_rank() == stage.axes.len() {
        return term;
    }
    stage.reductions.push(Reduction { combiner, term, contract: false });
    stage.contract();
    stage.body.add(Node::Reduced(0), stage.reduced_type(0), stage.place)
}

/// The parallel axes of a stage, and its nodes.
pub fn parallel_part(stage: &Stage) -> Stage {
    let axes = stage.axes[..stage.parallel_rank()].to_vec();
    Stage { axes, body: stage.body.clone(), place: stage.place, ..Stage::default() }
}

impl<'f> Builder<'f> {
    pub fn new(func: &'f mut Func, place: Place) -> Self {
        let fact = |op: &Op| match op {
            Op::Assert(assert) if assert.when.is_empty() => Some(assert.holds.clone()),
            _ => None,
        };
        let facts = func.body.iter().filter_map(fact).collect();
        let guess = Guess::new(func);
        let (ops, steps, active, adjoints, constants) = Default::default();
        Builder { func, ops, steps, place, guess, facts, active, adjoints, constants }
    }

    pub fn exprs<'a>(&'a self, body: &'a mut Body) -> Exprs<'a> {
        Exprs { func: self.func, body, place: self.place }
    }

    /// The values of the loops' variables and of those axes that have exact bounds.
    pub fn ranges(&self, stage: &Stage) -> Vec<(Symbol, Interval)> {
        [&self.steps[..], &stage.ranges()].concat()
    }

    /// The most that a length is at any step, and at least 0.
    pub fn longest(&self, length: &Size) -> Size {
        match length.alternatives().filter(|_| self.steps.iter().any(|(step, _)| length.uses(*step))) {
            // In `min(end, first + n) - first`, the two `first` cancel only like this.
            Some((false, cases)) => Size::least(cases.iter().map(|case| case.interval(&self.steps).last)),
            _ => length.interval(&self.steps).last,
        }
        .at_least(0)
    }

    /// The likely number of elements of a shape.
    pub fn count(&self, shape: &[Size]) -> f64 {
        self.guess.elements(shape)
    }

    pub fn elements(&self, tensor: TensorId) -> f64 {
        self.count(&self.func.tensors[tensor].shape)
    }

    pub fn bytes(&self, tensor: TensorId) -> f64 {
        self.elements(tensor) * self.func.tensors[tensor].element.bytes() as f64
    }

    pub fn is_whole(&self, stage: &Stage, output: &Output) -> bool {
        whole_output(self.func, stage, output).is_some()
    }

    pub fn tensor(&mut self, name: impl Into<String>, element: ScalarType, shape: Vec<Size>) -> TensorId {
        self.func.tensors.push(Tensor::new(name.into(), element, shape))
    }

    /// The name of a tensor, and then a word.
    pub fn name(&self, tensor: TensorId, suffix: &str) -> String {
        format!("{}_{suffix}", self.func.tensors[tensor].name)
    }

    /// A new value of the name and type of a value's adjoint. That of a storage type is a float.
    pub fn new_adjoint(&mut self, of: TensorId) -> TensorId {
        let Tensor { name, element, shape, .. } = self.func.tensors[of].clone();
        self.tensor(format!("d{name}"), read_type(element), shape)
    }

    /// A new tensor with an element for each point of a stage's parallel axes, and the subscripts of that element.
    pub fn tensor_of_points(&mut self, name: String, element: ScalarType, stage: &Stage) -> (TensorId, Vec<Subscript>) {
        let ranges = stage.axes[..stage.parallel_rank()].iter().filter_map(Axis::interval).collect_vec();
        let shape = ranges.iter().map(|range| self.longest(&range.length())).collect();
        let at = ranges.iter().enumerate().map(|(axis, range)| Subscript::Exact(Size::axis(axis) - &range.first));
        (self.tensor(name, element, shape), at.collect())
    }

    /// Emits a stage with one output, and gives its tensor.
    pub fn store(&mut self, mut stage: Stage, mut output: Output) -> TensorId {
        let tensor = output.tensor;
        output.base = output.base.filter(|_| !self.is_whole(&stage, &output));
        stage.outputs = vec![output];
        stage.compact();
        self.ops.push(Op::Stage(stage));
        tensor
    }

    /// Emits a stage that adds a value to some elements of the adjoint of a tensor, and gives the new adjoint.
    pub fn accumulate(
        &mut self,
        mut stage: Stage,
        of: TensorId,
        so_far: Option<TensorId>,
        mut new: Output,
    ) -> TensorId {
        (new.tensor, new.base) = (self.new_adjoint(of), so_far);
        let mut exprs = self.exprs(&mut stage.body);
        new.value = exprs.cast(new.value, self.func.tensors[new.tensor].element);
        if let Some(so_far) = so_far.filter(|_| new.scatter != Some(Scatter::Combine(Combiner::Add))) {
            let old = exprs.load(so_far, &new.subscripts);
            new.value = exprs.binary(Binary::Add, old, new.value);
        }
        if self.is_whole(&stage, &new) {
            let like = |tensor: TensorId| (self.func.tensors[tensor].element, &self.func.tensors[tensor].shape);
            match &stage.body[new.value].node {
                Node::Const(bits) => _ = self.constants.insert(new.tensor, f64::from_bits(*bits)),
                // Fusion could not remove a copy that is read with padding, or in a loop.
                Node::Load(load) if load.subscripts == new.subscripts && like(load.tensor) == like(new.tensor) => {
                    return load.tensor;
                }
                _ => {}
            }
        }
        self.store(stage, new)
    }

    pub fn map(&mut self, tensor: TensorId, element: impl FnOnce(&mut Exprs, &[Subscript]) -> ExprId) -> TensorId {
        self.ops.push(Op::Stage(map_stage(self.func, tensor, self.place, element)));
        tensor
    }

    pub fn zeros(&mut self, tensor: TensorId) -> TensorId {
        let ty = read_type(self.func.tensors[tensor].element);
        self.map(tensor, |exprs, _| exprs.number(0.0, ty))
    }

    pub fn scalar(&mut self, name: &str, ty: ScalarType, value: impl FnOnce(&mut Exprs) -> ExprId) -> TensorId {
        let tensor = self.tensor(name, ty, Vec::new());
        self.map(tensor, |exprs, _| value(exprs))
    }

    /// An int64 scalar plus a constant.
    pub fn shifted(&mut self, scalar: TensorId, by: i64) -> TensorId {
        let next = self.func.twin(scalar);
        self.map(next, |exprs, _| {
            let (old, by) = (exprs.scalar(scalar), exprs.exact(by));
            exprs.binary(Binary::Add, old, by)
        })
    }

    /// The adjoint of a value, made of zeros if nothing has flowed back to it.
    pub fn adjoint_or_zeros(&mut self, of: TensorId) -> TensorId {
        self.adjoints.get(&of).copied().unwrap_or_else(|| self.zero_adjoint(of))
    }

    /// Emits an adjoint of a value that is all zeros.
    pub fn zero_adjoint(&mut self, of: TensorId) -> TensorId {
        let zeros = self.new_adjoint(of);
        self.zeros(zeros)
    }

    /// A value that the operations of the current block define: that one, or else a copy of it.
    pub fn own(&mut self, value: TensorId) -> TensorId {
        if self.ops.iter().any(|op| op.defines().contains(&value)) {
            return value;
        }
        let copy = self.func.twin(value);
        self.map(copy, |exprs, at| exprs.load(value, at))
    }

    /// Adds a whole tensor to the adjoint of a value, if that is active.
    pub fn add_adjoint(&mut self, of: TensorId, more: TensorId) {
        if !self.active.contains(&of) {
            return;
        }
        let sum = self.adjoints.get(&of).copied().map_or(more, |so_far| {
            let sum = self.new_adjoint(of);
            self.map(sum, |exprs, at| {
                let terms = vec![exprs.load(so_far, at), exprs.load(more, at)];
                exprs.sum(terms)
            })
        });
        self.adjoints.insert(of, sum);
    }

    /// What `build` emits, apart from the current block.
    pub fn aside<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> (Vec<Op>, T) {
        let outer = std::mem::take(&mut self.ops);
        let built = build(self);
        (std::mem::replace(&mut self.ops, outer), built)
    }

    /// Emits a copy of some operations, with other inputs and perhaps another step, and gives its `wanted` values.
    pub fn paste(&mut self, ops: &[Op], inputs: &Renaming, step: (u32, &Size), wanted: &[TensorId]) -> Vec<TensorId> {
        let mut ops = ops.to_vec();
        let copies = edit::refresh(self.func, &mut ops);
        replace_uses(&mut ops, inputs);
        replace_sizes(&mut ops, &|size| size.replace(Symbol::Step(step.0), step.1));
        self.ops.extend(ops);
        wanted.iter().map(|value| *copies.get(value).or(inputs.get(value)).unwrap_or(value)).collect()
    }

    /// Emits a loop of `count` steps, and gives the last values of what it carries. `body` gets the variable and the
    /// values at the start of a step, and gives those at its end. If it `is_conditional`, the first is the condition.
    pub fn repeat(
        &mut self,
        (name, count, is_conditional): (&str, Size, bool),
        inits: &[TensorId],
        body: impl FnOnce(&mut Self, &Size, &[TensorId]) -> Vec<TensorId>,
    ) -> Vec<TensorId> {
        let step = self.func.new_step();
        let befores = inits.iter().map(|&init| self.func.twin(init)).collect_vec();
        let mut each = For {
            name: name.to_owned(),
            step,
            lo: 0.into(),
            hi: count,
            is_conditional,
            carried: Vec::new(),
            body: Vec::new(),
        };
        self.steps.push(each.range());
        let (mut unchanged, mut results) = (Renaming::default(), Vec::new());
        (each.body, ()) = self.aside(|this| {
            let afters = body(this, &Symbol::Step(step).into(), &befores);
            let mut own: FxHashSet<TensorId> = this.ops.iter().flat_map(Op::defines).collect();
            for (&init, &before, mut after) in itertools::izip!(inits, &befores, afters) {
                if after == before && !(is_conditional && results.is_empty()) {
                    unchanged.insert(before, init);
                    results.push(init);
                    continue;
                } else if after != before && !own.remove(&after) {
                    let copy = this.func.twin(before);
                    after = this.map(copy, |exprs, at| exprs.load(after, at));
                }
                let result = this.func.twin(after);
                results.push(result);
                each.carried.push(Carried { init, before, after, result });
            }
        });
        self.steps.pop();
        replace_uses(&mut each.body, &unchanged);
        self.ops.push(Op::For(each));
        results
    }

    /// Emits a branch on a bool scalar.
    pub fn only_if(
        &mut self,
        condition: TensorId,
        inits: &[TensorId],
        body: impl FnOnce(&mut Self, &[TensorId]) -> Vec<TensorId>,
    ) -> Vec<TensorId> {
        let inits = [&[condition], inits].concat();
        self.repeat((BRANCH, 1.into(), true), &inits, |this, _, values| {
            [vec![values[0]], body(this, &values[1..])].concat()
        })
        .split_off(1)
    }

    /// Emits a loop that goes on for as long as a test of its values holds.
    pub fn repeat_while(
        &mut self,
        inits: &[TensorId],
        test: impl Fn(&mut Exprs, &[TensorId]) -> ExprId,
        body: impl FnOnce(&mut Self, &[TensorId]) -> Vec<TensorId>,
    ) -> Vec<TensorId> {
        let tested = |this: &mut Self, values: &[TensorId]| {
            [&[this.scalar("going", ScalarType::Bool, |exprs| test(exprs, values))], values].concat()
        };
        let inits = tested(self, inits);
        let step = |this: &mut Self, _: &Size, values: &[TensorId]| {
            let afters = body(this, &values[1..]);
            tested(this, &afters)
        };
        self.repeat(("while", MAX_BOUND.into(), true), &inits, step).split_off(1)
    }
}
