//! A product of complex numbers as a loop, since its parts cannot be reduced one apart from the other.
//!
//! ```text
//! P(i) *=! Z(i, k)          becomes       P(i) = 1    for k in 0:K { P(i) = P(i) * Z(i, k) }
//! P(Id(i)) *= Z(i)          becomes       for i in 0:N { P(Id(i)) = P(Id(i)) * Z(i) }
//! ```
//! Where a range differs from point to point, step `s` takes the `s`-th factor of each point that has one.

use itertools::Itertools;

use super::Lowerer;
use crate::base::ScalarType::{self, Bool, I64};
use crate::base::size::{Interval, MAX_BOUND};
use crate::base::{Binary, Combiner, Part, Place, Size, Symbol};
use crate::tc::{
    Axis, Carried, Expr, ExprId, For, Load, Node, Op, Output, Reduction, Scatter, Stage, Subscript, Tensor, TensorId,
    every_dimension,
};

impl Lowerer<'_> {
    /// Emits a stage whose first reduction or whose scatter multiplies complex numbers, or else gives it back.
    pub(super) fn emit_complex_product(&mut self, stage: Stage) -> Option<Stage> {
        let multiplies = |combiner, id: ExprId| combiner == Some(Combiner::Mul) && stage.body[id].ty.is_complex();
        if stage.reductions.first().is_some_and(|first| multiplies(Some(first.combiner), first.term)) {
            self.reduce_by_steps(stage);
        } else if let [output] = &stage.outputs[..]
            && multiplies(output.combiner(), output.value)
        {
            let old = output.base.unwrap_or_else(|| {
                let zeros = self.func.twin(output.tensor);
                self.fill(zeros, Combiner::Add, stage.place)
            });
            let (result, last) = (output.tensor, self.scatter_by_steps(stage.clone(), old));
            self.define_as(result, last);
        } else {
            return Some(stage);
        }
        None
    }

    /// Makes the last operation define `tensor`, where it defines `value`.
    fn define_as(&mut self, tensor: TensorId, value: TensorId) {
        match self.func.body.last_mut() {
            Some(Op::For(each)) => {
                each.carried.iter_mut().filter(|one| one.result == value).for_each(|one| one.result = tensor)
            }
            Some(Op::Stage(stage)) => stage.outputs[0].tensor = tensor,
            _ => unreachable!("a scatter has just been emitted"),
        }
    }

    fn scatter_by_steps(&mut self, mut stage: Stage, old: TensorId) -> TensorId {
        if let Some(axis) = stage.axes.first().filter(|axis| !axis.reduced).cloned() {
            let values = axis.interval().expect("a parallel axis has exact bounds");
            return self.repeat(&axis.name, values, &[old], |this, step, carried| {
                vec![this.scatter_by_steps(without_axis(stage, 0, &step), carried[0])]
            })[0];
        }
        let (tensor, Output { subscripts, value, .. }) = (self.func.twin(old), stage.outputs[0].clone());
        let element = load(&mut stage, old, subscripts.clone(), self.func.tensors[old].element);
        let value = stage.body.add(Node::Binary(Binary::Mul, element, value), stage.body[value].ty, stage.place);
        stage.outputs[0] =
            Output { scatter: Some(Scatter::Replace), ..Output::new(tensor, Some(old), subscripts, value) };
        self.set_reads_aside(&mut stage);
        self.emit(stage);
        tensor
    }

    fn reduce_by_steps(&mut self, mut stage: Stage) {
        let ranges = stage.axes[..stage.parallel_rank()].iter().filter_map(Axis::interval).collect_vec();
        let shape = ranges.iter().map(|range| range.length().interval(&self.loops).last.at_least(0)).collect();
        let point = ranges.iter().enumerate().map(|(at, range)| Subscript::Exact(Size::axis(at) - &range.first));
        let point = point.collect_vec();
        let (name, element) =
            (format!("{}_product", self.func.tensors[stage.outputs[0].tensor].name), stage.reduced_type(0));
        let ones = self.func.tensors.push(Tensor::new(name, element, shape));
        self.fill(ones, Combiner::Mul, stage.place);
        let factors = Stage { outputs: Vec::new(), reductions: stage.reductions[..1].to_vec(), ..stage.clone() };
        let product = self.multiply_along(factors, ranges.len(), ones, &point);

        let read = Node::Load(Load {
            tensor: product,
            unproved: every_dimension(point.len()),
            subscripts: point,
            padding: None,
        });
        stage.rebuild(Size::clone, |body, _, Expr { node, ty }, place| {
            body.add(if node == Node::Reduced(0) { read.clone() } else { node }, ty, place)
        });
        stage.drop_unused_reductions();
        self.emit(stage);
    }

    /// Multiplies `product` by the terms of a stage, with a loop for each reduction axis from `at` on.
    fn multiply_along(&mut self, mut stage: Stage, at: usize, product: TensorId, point: &[Subscript]) -> TensorId {
        stage.compact();
        let Some(axis) = stage.axes.get(at).cloned() else { return self.multiply_once(stage, product, point) };
        if let Some(values) = axis.length().and(axis.interval()) {
            return self.repeat(&axis.name, values, &[product], |this, step, carried| {
                vec![this.multiply_along(without_axis(stage, at, &step), at, carried[0], point)]
            })[0];
        }
        let going = self.func.tensors.push(Tensor::new("going".to_owned(), Bool, Vec::new()));
        self.fill(going, Combiner::Min, stage.place);
        // The steps are counted in a scalar, as a `while` does it, so that `grad` can reverse them in little memory.
        let count = self.func.tensors.push(Tensor::new("count".to_owned(), I64, Vec::new()));
        self.fill(count, Combiner::Add, stage.place);
        let endless = Interval::up_to(&0.into(), &MAX_BOUND.into());
        self.repeat(&axis.name, endless, &[going, product, count], |this, _, carried| {
            narrow(&mut stage, at, carried[2]);
            let (going, count) = (this.has_points(&stage, at, going), this.counted(carried[2], stage.place));
            vec![going, this.multiply_along(stage, at + 1, carried[1], point), count]
        })[1]
    }

    /// One more than a scalar.
    fn counted(&mut self, count: TensorId, place: Place) -> TensorId {
        let tensor = self.func.twin(count);
        let mut stage = Stage { place, ..Stage::default() };
        let (old, one) = (load(&mut stage, count, Vec::new(), I64), stage.body.add(Node::Const(1), I64, place));
        let value = stage.body.add(Node::Binary(Binary::Add, old, one), I64, place);
        stage.outputs.push(Output::new(tensor, None, Vec::new(), value));
        self.emit(stage);
        tensor
    }

    /// A new value of a flag, which says whether the axes up to `last` have any point.
    fn has_points(&mut self, stage: &Stage, last: usize, flag: TensorId) -> TensorId {
        let tensor = self.func.twin(flag);
        let mut any = Stage { reductions: Vec::new(), ..stage.clone() };
        any.axes.truncate(last + 1);
        any.axes.iter_mut().for_each(|axis| axis.reduced = true);
        let value = has_term(&mut any);
        any.outputs.push(Output::new(tensor, None, Vec::new(), value));
        self.emit(any);
        tensor
    }

    /// Multiplies each element of `product` by the one term that its point has, if it has one.
    fn multiply_once(&mut self, mut stage: Stage, product: TensorId, point: &[Subscript]) -> TensorId {
        let (mut factor, ty, place) = (stage.reductions[0].term, stage.reduced_type(0), stage.place);
        stage.reductions.clear();
        let old = load(&mut stage, product, point.to_vec(), ty);
        let may_have_none = stage.axes.len() > point.len();
        if may_have_none {
            // The greatest of one number is that number, whatever it is.
            let [real, imaginary] = Part::BOTH.map(|part| {
                let term = stage.body.add(Node::Part(part, factor), ty.part(), place);
                greatest(&mut stage, term)
            });
            factor = stage.body.add(Node::Complex(real, imaginary), ty, place);
        }
        let mut value = stage.body.add(Node::Binary(Binary::Mul, old, factor), ty, place);
        if may_have_none {
            let has_term = has_term(&mut stage);
            value = stage.body.add(Node::Select(has_term, value, old), ty, place);
        }
        let tensor = self.func.twin(product);
        stage.outputs.push(Output::new(tensor, Some(product), point.to_vec(), value));
        self.emit(stage);
        tensor
    }

    /// A loop around what `body` emits, from its variable and the carried values. If the first is a bool, it ends the loop.
    fn repeat(
        &mut self,
        name: &str,
        values: Interval,
        inits: &[TensorId],
        body: impl FnOnce(&mut Self, Size, &[TensorId]) -> Vec<TensorId>,
    ) -> Vec<TensorId> {
        let step = self.func.new_step();
        let [befores, results] = [(); 2].map(|()| inits.iter().map(|&init| self.func.twin(init)).collect_vec());
        let outer = std::mem::take(&mut self.func.body);
        self.loops.push((Symbol::Step(step), values.clone()));
        let afters = body(self, Symbol::Step(step).into(), &befores);
        self.loops.pop();
        let body = std::mem::replace(&mut self.func.body, outer);
        let carried = itertools::izip!(inits, befores, afters, &results);
        let carried = carried.map(|(&init, before, after, &result)| Carried { init, before, after, result }).collect();
        let is_conditional = self.func.tensors[inits[0]].element == Bool;
        let (lo, hi) = (values.first, values.last + 1);
        self.func.body.push(Op::For(For { name: name.to_owned(), step, lo, hi, is_conditional, carried, body }));
        results
    }
}

fn load(stage: &mut Stage, tensor: TensorId, subscripts: Vec<Subscript>, ty: ScalarType) -> ExprId {
    let unproved = every_dimension(subscripts.len());
    stage.body.add(Node::Load(Load { tensor, subscripts, padding: None, unproved }), ty, stage.place)
}

/// Adds a reduction, and gives its result.
fn greatest(stage: &mut Stage, term: ExprId) -> ExprId {
    stage.reductions.push(Reduction { combiner: Combiner::Max, term, contract: false });
    stage.body.add(Node::Reduced(stage.reductions.len() as u32 - 1), stage.body[term].ty, stage.place)
}

/// Whether the reduction axes have any point.
fn has_term(stage: &mut Stage) -> ExprId {
    let yes = stage.body.add(Node::Const(1), Bool, stage.place);
    greatest(stage, yes)
}

/// A stage at one value of an axis.
fn without_axis(mut stage: Stage, at: usize, value: &Size) -> Stage {
    stage.axes.remove(at);
    stage.substitute(|size| {
        size.substitute(&|symbol| match symbol {
            Symbol::Axis(axis) if axis as usize == at => Some(value.clone()),
            Symbol::Axis(axis) if axis as usize > at => Some(Size::axis(axis as usize - 1)),
            _ => None,
        })
    });
    stage
}

/// Leaves a reduction axis only the value that comes so many after its first.
fn narrow(stage: &mut Stage, at: usize, skipped: TensorId) {
    let skipped = load(stage, skipped, Vec::new(), I64);
    let (Axis { lo, hi, .. }, place) = (stage.axes[at].clone(), stage.place);
    let [lo, hi, one] = [lo, hi, Subscript::Exact(1.into())].map(|bound| as_int64(stage, bound));
    let mut add = |node| stage.body.add_folded(Expr { node, ty: I64 }, place);
    let first = add(Node::Binary(Binary::Add, lo, skipped));
    let next = add(Node::Binary(Binary::Add, first, one));
    let end = add(Node::Binary(Binary::Min, next, hi));
    (stage.axes[at].lo, stage.axes[at].hi) = (Subscript::Data(first), Subscript::Data(end));
}

/// A bound as an int64. One that is too great for that becomes the greatest.
fn as_int64(stage: &mut Stage, bound: Subscript) -> ExprId {
    let is_uint64 = bound.data().is_some_and(|id| stage.body[id].ty == ScalarType::U64);
    let mut add = |node, ty| stage.body.add_folded(Expr { node, ty }, stage.place);
    match bound {
        Subscript::Exact(size) => add(Node::Exact(size), I64),
        Subscript::Data(id) if is_uint64 => {
            let greatest = add(Node::Const(i64::MAX as u64), ScalarType::U64);
            let fitting = add(Node::Binary(Binary::Min, id, greatest), ScalarType::U64);
            add(Node::Cast(fitting), I64)
        }
        Subscript::Data(id) => add(Node::Cast(id), I64),
    }
}
