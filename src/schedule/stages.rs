//! The stages that the scheduler makes for itself: fills, copies, and the halves of a reduction.

use cranelift_entity::EntityRef;

use crate::base::{Place, ScalarType, Size, read_type};
use crate::tc::{Axis, Body, Compare, ExprId, Func, Load, Node, Output, Stage, Subscript, Tensor, TensorId};

/// Some axes as subscripts.
pub fn bare(axes: impl IntoIterator<Item = usize>) -> Vec<Subscript> {
    axes.into_iter().map(|axis| Subscript::Exact(Size::axis(axis))).collect()
}

/// The dimension of an output whose subscript is just an axis.
pub fn dimension_along(output: &Output, axis: usize) -> Option<usize> {
    output.subscripts.iter().position(|one| one.exact() == Some(&Size::axis(axis)))
}

/// An output that is known to be in bounds.
pub fn plain_output(tensor: TensorId, subscripts: Vec<Subscript>, value: ExprId) -> Output {
    Output { tensor, base: None, subscripts, unproved: 0, value, scatter: None }
}

/// Adds a load that is known to be in bounds.
pub fn add_load(body: &mut Body, tensor: TensorId, element: ScalarType, subscripts: Vec<Subscript>) -> ExprId {
    let ty = read_type(element);
    body.add(Node::Load(Load::in_bounds(tensor, subscripts)), ty, Place::default())
}

/// Adds a cast, unless the node has the type already.
pub fn add_cast(body: &mut Body, value: ExprId, ty: ScalarType) -> ExprId {
    if body[value].ty == ty { value } else { body.add(Node::Cast(value), ty, Place::default()) }
}

/// The axes of every element of a tensor.
pub fn all_of(tensor: &Tensor) -> Vec<Axis> {
    tensor.shape.iter().enumerate().map(|(at, extent)| Axis::up_to(format!("d{at}"), extent)).collect()
}

/// Copies the elements that some subscripts reach.
pub fn copy_part(func: &Func, from: TensorId, to: TensorId, axes: Vec<Axis>, subscripts: Vec<Subscript>) -> Stage {
    let mut stage = Stage { axes, ..Stage::default() };
    let read = add_load(&mut stage.body, from, func.tensors[from].element, subscripts.clone());
    let value = add_cast(&mut stage.body, read, func.tensors[to].element);
    stage.outputs.push(plain_output(to, subscripts, value));
    stage
}

/// Sets a bool scalar to whether a loop ends: its condition, `going`, is false, or it has no steps left.
pub fn ends_loop(going: TensorId, steps_left: &Size, ending: TensorId) -> Stage {
    let mut stage = Stage::default();
    let body = &mut stage.body;
    let place = stage.place;
    let going = add_load(body, going, ScalarType::Bool, Vec::new());
    let [zero, left] = [0.into(), steps_left.clone()].map(|size| body.add(Node::Exact(size), ScalarType::I64, place));
    let is_last = body.add(Node::Compare(Compare::Eq, left, zero), ScalarType::Bool, place);
    let yes = body.add(Node::Const(1), ScalarType::Bool, place);
    let value = body.add(Node::Select(going, is_last, yes), ScalarType::Bool, place);
    stage.outputs.push(plain_output(ending, Vec::new(), value));
    stage
}

/// A stage with other outputs and reductions, and without the nodes that they do not use.
pub fn with_outputs(stage: &Stage, outputs: impl FnOnce(&mut Stage) -> Vec<Output>) -> Stage {
    let mut stage = stage.clone();
    stage.outputs = outputs(&mut stage);
    stage.compact();
    stage
}

/// The first half of a stage: its reductions alone, each written to a tensor.
pub fn reductions_into(stage: &Stage, tensors: &[TensorId], subscripts: &[Subscript]) -> Stage {
    with_outputs(stage, |stage| {
        let output = |(number, &tensor): (usize, &TensorId)| {
            let value = stage.body.add(Node::Reduced(number as u32), stage.reduced_type(number), stage.place);
            plain_output(tensor, subscripts.to_vec(), value)
        };
        tensors.iter().enumerate().map(output).collect()
    })
}

/// The second half: its outputs alone, with `result` making a node for each reduction's result. The caller may give
/// it reductions of its own afterwards.
pub fn epilogue(stage: &Stage, mut result: impl FnMut(&mut Body, usize) -> ExprId) -> Stage {
    let mut stage = stage.clone();
    stage.axes.truncate(stage.parallel_rank());
    stage.reductions.clear();
    let live = stage.body.reachable(stage.roots());
    stage.rebuild(Size::clone, |body, old, expr, place| match expr.node {
        _ if !live[old.index()] => ExprId::new(0),
        Node::Reduced(number) => result(body, number as usize),
        node => body.add(node, expr.ty, place),
    });
    stage
}

/// Makes a stage whose outputs are the results of its reductions add to what earlier blocks left, if there were any.
pub fn accumulate(stage: &Stage, block: &Size) -> Stage {
    with_outputs(stage, |stage| {
        let place = stage.place;
        let body = &mut stage.body;
        let [zero, block] = [0.into(), block.clone()].map(|size| body.add(Node::Exact(size), ScalarType::I64, place));
        let is_later = body.add(Node::Compare(Compare::Lt, zero, block), ScalarType::Bool, place);
        let output = |output: &Output| {
            let Node::Reduced(number) = body[output.value].node else { return output.clone() };
            let ty = body[output.value].ty;
            let combiner = stage.reductions[number as usize].combiner;
            let kept = add_load(body, output.tensor, ty, output.subscripts.clone());
            let identity = body.add(Node::Const(combiner.identity(ty)), ty, place);
            let earlier = body.add(Node::Select(is_later, kept, identity), ty, place);
            let value = body.add(Node::Binary(combiner.operator(), earlier, output.value), ty, place);
            Output { value, ..output.clone() }
        };
        stage.outputs.iter().map(output).collect()
    })
}
