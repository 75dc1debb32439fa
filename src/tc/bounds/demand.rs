//! Finds the nodes that a stage is sure to evaluate.

use cranelift_entity::EntityRef;

use crate::tc::{ExprId, Node, Stage, Subscript};

/// How many leading axes are around the outermost use of a node.
#[derive(Clone, Copy)]
struct Depths {
    of_any_use: usize,
    of_unguarded_use: usize,
}

/// For each node, the number `k` such that the node is evaluated at every point of the first `k` axes and nowhere
/// outside them. There is none for a node that may be skipped.
pub fn certain_depths(stage: &Stage) -> Vec<Option<usize>> {
    const NEVER: usize = usize::MAX;
    let mut depths = vec![Depths { of_any_use: NEVER, of_unguarded_use: NEVER }; stage.body.len()];
    let demand = |depths: &mut [Depths], id: ExprId, of_any_use: usize, of_unguarded_use: usize| {
        let known = &mut depths[id.index()];
        known.of_any_use = known.of_any_use.min(of_any_use);
        known.of_unguarded_use = known.of_unguarded_use.min(of_unguarded_use);
    };
    let bounds = stage.axes.iter().enumerate().flat_map(|(depth, axis)| {
        [&axis.lo, &axis.hi].into_iter().filter_map(Subscript::data).map(move |id| (id, depth))
    });
    let terms = stage.reductions.iter().map(|reduction| (reduction.term, stage.axes.len()));
    let written = stage.outputs.iter().flat_map(|output| output.roots()).map(|id| (id, stage.parallel_rank()));
    for (id, depth) in bounds.chain(terms).chain(written) {
        demand(&mut depths, id, depth, depth);
    }
    for (id, expr) in stage.body.iter().rev() {
        let here = depths[id.index()];
        let eager = match &expr.node {
            Node::Select(..) => 1,
            Node::Load(load) => load.subscripts.iter().filter_map(Subscript::data).count(),
            _ => usize::MAX,
        };
        for (position, operand) in expr.node.operands().into_iter().enumerate() {
            demand(&mut depths, operand, here.of_any_use, if position < eager { here.of_unguarded_use } else { NEVER });
        }
    }
    let certain =
        |node: &Depths| Some(node.of_any_use).filter(|&depth| depth != NEVER && depth == node.of_unguarded_use);
    depths.iter().map(certain).collect()
}
