//! Removes what a stage does not need: unused outputs, needless bases, reads of a constant tensor, and shifted ranges.

use super::graph::Graph;
use crate::base::Size;
use crate::tc::sharing::whole_output;
use crate::tc::splice::from_zero;
use crate::tc::{Expr, Load, Node, Output, Stage, Subscript, TensorId};

pub fn has_unused_output(graph: Graph, stage: &Stage) -> bool {
    stage.outputs.iter().any(|output| !graph.is_used(output.tensor))
}

/// The unused outputs, and the stage without them if it has others.
pub fn drop_unused_outputs(graph: Graph, stage: &Stage) -> (Vec<TensorId>, Option<Stage>) {
    let mut stage = stage.clone();
    let unused = stage.outputs.extract_if(.., |output| !graph.is_used(output.tensor)).map(|o| o.tensor).collect();
    stage.drop_unused_reductions();
    (unused, (!stage.outputs.is_empty()).then_some(stage))
}

/// The value of every element of a tensor, if they are all one constant.
fn constant<'a>(graph: Graph<'a>, tensor: TensorId) -> Option<&'a Expr> {
    let stage = graph.definition(tensor)?;
    let output = stage.outputs.iter().find(|output| output.tensor == tensor)?;
    let value = &stage.body[output.value];
    let Node::Const(bits) = value.node else { return None };
    let is_all_zero = bits == 0 && output.base.is_none() && output.scatter.is_none() && output.unproved == 0;
    (is_all_zero || whole_output(graph.func(), stage, output).is_some()).then_some(value)
}

/// Whether an output has a base that it overwrites whole, or that is all zeros.
fn is_needless(graph: Graph, stage: &Stage, output: &Output) -> bool {
    output.base.is_some_and(|base| {
        constant(graph, base).is_some_and(|value| value.node == Node::Const(0))
            || whole_output(graph.func(), stage, output).is_some()
    })
}

pub fn has_needless_base(graph: Graph, stage: &Stage) -> bool {
    stage.outputs.iter().any(|output| is_needless(graph, stage, output))
}

pub fn drop_needless_bases(graph: Graph, stage: &Stage) -> Option<Stage> {
    let mut new = stage.clone();
    new.outputs.iter_mut().filter(|output| is_needless(graph, stage, output)).for_each(|output| output.base = None);
    Some(new)
}

/// The constant that a read gives, if it cannot fail.
fn constant_read(graph: Graph, load: &Load) -> Option<Node> {
    let is_plain = load.unproved == 0 && load.subscripts.iter().all(|subscript| subscript.exact().is_some());
    Some(constant(graph, load.tensor).filter(|_| is_plain)?.node.clone())
}

pub fn reads_constant_tensor(graph: Graph, stage: &Stage) -> bool {
    stage.loads().any(|(_, load)| constant_read(graph, load).is_some())
}

pub fn fold_constant_reads(graph: Graph, stage: &Stage) -> Option<Stage> {
    let mut stage = stage.clone();
    stage.rebuild(Size::clone, |body, _, Expr { node, ty }, place| {
        body.add(node.as_load().and_then(|load| constant_read(graph, load)).unwrap_or(node), ty, place)
    });
    Some(stage)
}

/// An axis whose start every subscript takes away again. Such an axis may as well start at 0.
fn shifted_axis(stage: &Stage) -> Option<usize> {
    let gives_index = stage.reductions.iter().any(|reduction| reduction.combiner.gives_index());
    let writes = stage.outputs.iter().flat_map(|output| &output.subscripts).filter_map(Subscript::exact);
    let subscripts: Vec<&Size> = stage.exact_reads().chain(writes).collect();
    stage.axes.iter().enumerate().find_map(|(axis, range)| {
        let start = range.lo.exact().filter(|start| **start != 0.into() && !start.has_axes())?;
        let from_start = Size::axis(axis) - start;
        let mut uses = subscripts.iter().filter(|size| size.axes().contains(axis)).peekable();
        let is_undone = uses.peek().is_some() && uses.all(|size| **size == from_start);
        (is_undone && range.length().is_some() && !(range.reduced && gives_index)).then_some(axis)
    })
}

pub fn has_shifted_range(_: Graph, stage: &Stage) -> bool {
    shifted_axis(stage).is_some()
}

pub fn start_at_zero(_: Graph, stage: &Stage) -> Option<Stage> {
    from_zero(stage, shifted_axis(stage)?)
}
