//! Copies what a stage reads, where the stage gains more by that than the copy costs.

pub mod thin;
pub mod turned;

use super::stages::{all_of, bare, plain_output};
use crate::base::{Size, read_type};
use crate::tc::{ExprId, Func, Load, Node, Stage, Subscript, Tensor, TensorId};

/// A stage that fills a new tensor with the `kept` dimensions of what a load reads, whole and in that order.
/// The subscripts of its other dimensions must use no axis.
fn copy_of(func: &mut Func, load: &Load, kept: &[usize], suffix: &str) -> Stage {
    let source = &func.tensors[load.tensor];
    let name = format!("{} ({suffix})", source.name);
    let element = read_type(source.element);
    let shape = kept.iter().map(|&dimension| source.shape[dimension].clone()).collect();
    let tensor = func.tensors.push(Tensor::new(name, element, shape));
    let mut copy = Stage { axes: all_of(&func.tensors[tensor]), ..Stage::default() };

    let mut load = load.clone();
    for (axis, &dimension) in kept.iter().enumerate() {
        load.subscripts[dimension] = Subscript::Exact(Size::axis(axis));
    }
    // The copy runs even if the reader has no points, and the other subscripts may then be out of bounds.
    // So those are checked, and give zeros that nothing reads.
    let others = (0..load.subscripts.len()).filter(|dimension| !kept.contains(dimension));
    load.unproved = others.map(|dimension| 1 << dimension).sum();
    load.padding = (load.unproved != 0).then(|| copy.body.add(Node::Const(0), element, copy.place));
    let value = copy.body.add(Node::Load(load), element, copy.place);
    copy.outputs.push(plain_output(tensor, bare(0..kept.len()), value));
    copy
}

/// Makes a load that is known to be in bounds read such a copy. It equals no other node, so all keep their numbers.
fn read_copy(stage: &mut Stage, read: ExprId, copy: TensorId, kept: &[usize]) {
    stage.rebuild(Size::clone, |body, id, expr, place| match expr.node {
        Node::Load(load) if id == read => {
            let subscripts = kept.iter().map(|&dimension| load.subscripts[dimension].clone()).collect();
            body.add(Node::Load(Load { tensor: copy, subscripts, ..load }), expr.ty, place)
        }
        node => body.add(node, expr.ty, place),
    });
}
