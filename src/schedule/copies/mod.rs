//! Copies what a stage reads, where the stage gains more by that than the copy costs.

pub mod thin;
pub mod turned;

use itertools::Itertools;

use super::stages::{all_of, bare, plain_output};
use crate::base::{Size, read_type};
use crate::tc::{ExprId, Func, Guess, Load, Node, Stage, Subscript, Tensor, every_dimension};

/// Makes a read that is known to be in bounds take its elements from a new tensor, and gives the stage that fills that.
///
/// The new tensor has the `kept` dimensions, whole and in that order. The subscripts of the others must use no axis.
fn read_from_copy(func: &mut Func, stage: &mut Stage, read: ExprId, kept: &[usize], suffix: &str) -> Option<Stage> {
    let old = stage.body[read].node.as_load()?.clone();
    let source = &func.tensors[old.tensor];
    let (name, element) = (format!("{} ({suffix})", source.name), read_type(source.element));
    let shape = kept.iter().map(|&dimension| source.shape[dimension].clone()).collect_vec();
    let tensor = func.tensors.push(Tensor { name, element, shape });

    let mut copy = Stage { axes: all_of(&func.tensors[tensor]), place: stage.place, ..Stage::default() };
    // The copy runs even if the stage has no points, and then the other subscripts may be out of bounds.
    let mut load = Load { padding: None, unproved: every_dimension(old.subscripts.len()), ..old.clone() };
    for (axis, &dimension) in kept.iter().enumerate() {
        load.subscripts[dimension] = Subscript::Exact(Size::axis(axis));
        load.unproved &= !(1 << dimension);
    }
    load.padding = (load.unproved != 0).then(|| copy.body.add(Node::Const(0), element, stage.place));
    let value = copy.body.add(Node::Load(load), element, stage.place);
    copy.outputs.push(plain_output(tensor, bare(0..kept.len()), value));

    stage.rebuild(Size::clone, |body, id, expr, place| match expr.node {
        Node::Load(load) if id == read => {
            let subscripts = kept.iter().map(|&dimension| load.subscripts[dimension].clone()).collect();
            body.add(Node::Load(Load { tensor, subscripts, ..load }), expr.ty, place)
        }
        node => body.add(node, expr.ty, place),
    });
    Some(copy)
}

/// The likely number of elements in some dimensions of a tensor.
fn elements(tensor: &Tensor, dimensions: impl IntoIterator<Item = usize>, guess: &Guess) -> f64 {
    dimensions.into_iter().map(|dimension| guess.value(&tensor.shape[dimension])).product()
}
