//! Gives a value of a stage a stage of its own.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::bounds::certain_depths;
use super::{Axis, Expr, ExprId, Func, Load, Node, Output, Stage, Subscript, Tensor};
use crate::base::{AxisSet, Size, Symbol};

/// Makes a stage read one of its values from a new tensor, and gives the map that computes that.
///
/// The value must not fail, and must read whole tensors at bare axes. Only a `ragged` axis may cover less.
pub fn as_map(func: &mut Func, stage: &mut Stage, operand: ExprId, ragged: Option<usize>) -> Option<Stage> {
    let (mut map, model) = map_and_model(func, stage, operand, ragged)?;
    let tensor = func.tensors.push(Tensor { element: stage.body[operand].ty, ..func.tensors[model.tensor].clone() });
    map.outputs[0].tensor = tensor;
    let read = Load { tensor, ..model };
    stage.rebuild(Size::clone, |body, old, expr, place| {
        body.add(if old == operand { Node::Load(read.clone()) } else { expr.node }, expr.ty, place)
    });
    stage.compact();
    Some(map)
}

/// Whether [`as_map`] can do that, with no ragged axis.
pub fn can_be_a_map(func: &Func, stage: &Stage, operand: ExprId) -> bool {
    map_and_model(func, stage, operand, None).is_some()
}

/// The map, but for its new tensor, and the read that one of that tensor will be like.
fn map_and_model(func: &Func, stage: &Stage, operand: ExprId, ragged: Option<usize>) -> Option<(Stage, Load)> {
    let used = stage.body.axes_used(AxisSet::EMPTY);
    let inside = stage.body.reachable([operand]);
    let certain = certain_depths(stage);
    let loads = || stage.loads().filter(|(id, _)| inside[id.index()]);

    // The new tensor has the shape of one that the operand reads, and is read with the same checks.
    let (_, model) =
        loads().find(|(id, _)| used[id.index()] == used[operand.index()] && certain[id.index()].is_some())?;
    let dimensions = model.bare_axes().filter(|axes| axes.iter().all_unique())?;
    let like = &func.tensors[model.tensor];
    let extent = |axis: usize| dimensions.iter().position(|own| *own == axis).map(|at| &like.shape[at]);
    let is_whole = |&axis: &usize| {
        Some(axis) == ragged
            || stage.axes[axis].lo == Subscript::Exact(0.into()) && stage.axes[axis].hi.exact() == extent(axis)
    };
    let is_in_bounds = |load: &Load| {
        let shape = func.tensors[load.tensor].shape.iter().map(Some);
        load.bare_axes().is_some_and(|axes| axes.into_iter().map(extent).eq(shape))
    };
    (dimensions.iter().all(is_whole) && loads().all(|(_, load)| is_in_bounds(load))).then_some(())?;

    let axes = dimensions.iter().zip(&like.shape).map(|(&axis, extent)| Axis::up_to(&stage.axes[axis].name, extent));
    let mut map = Stage { axes: axes.collect(), body: stage.body.clone(), place: stage.place, ..Stage::default() };
    map.outputs.push(Output::new(model.tensor, None, Vec::new(), operand));
    map.compact();
    let renumbered = |symbol| dimensions.iter().position(|axis| Symbol::Axis(*axis as u32) == symbol).map(Size::axis);
    map.rebuild(
        |size| size.substitute(&renumbered),
        |body, _, Expr { node, ty }, place| match node {
            Node::Load(load) => body.add(Node::Load(Load { unproved: 0, ..load }), ty, place),
            node => body.add(node, ty, place),
        },
    );
    map.outputs[0].subscripts = (0..dimensions.len()).map(Size::axis).map(Subscript::Exact).collect();
    (!map.body.fallible().contains(&true)).then(|| (map, model.clone()))
}
