//! Gathers the factors of a contraction into its sides, so that each side can be computed once for many points.
//!
//! ```text
//! S(i, j) +=! X(t, i) * A(i, j) * Y(t, j) / C(t)     becomes     S(i, j) +=! X(t, i) * (Y(t, j) / C(t)) * A(i, j)
//! ```
//! It is legal because three or more tensors of one statement may be contracted in any order.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::graph::Graph;
use crate::base::AxisSet;
use crate::tc::{Binary, ExprId, Node, Stage};

/// Each side must serve this many points.
const LEAST_REUSE: f64 = 4.0;
/// A term with more factors than this is left as it is.
const MAX_FACTORS: usize = 16;

/// A node, and whether the term is multiplied or divided by it.
type Factor = (Binary, ExprId);

/// The factors of a term, sorted.
struct Sides {
    /// Each starts with one that multiplies.
    sides: [Vec<Factor>; 2],
    /// Those that are the same for all of a point's terms.
    scalings: Vec<Factor>,
}

/// The factors of a stage's one sum, if they are not yet in two sides and could be.
fn sides(graph: Graph, stage: &Stage) -> Option<Sides> {
    let [sum] = stage.reductions[..] else { return None };
    (stage.is_float_sum(&sum) && !stage.body.fallible()[sum.term.index()]).then_some(())?;
    let used = stage.body.axes_used(AxisSet::EMPTY);
    let points_of = |id: ExprId| used[id.index()] & stage.parallel_axes();
    let varies = |id: ExprId| !used[id.index()].is_subset(stage.parallel_axes());

    // A product that some points share is a side already, or a part of one.
    let mut factors = Vec::new();
    let mut waiting = vec![(Binary::Mul, sum.term)];
    while let Some((operator, id)) = waiting.pop() {
        let is_whole = operator == Binary::Mul && varies(id) && points_of(id) == points_of(sum.term);
        match stage.body[id].node {
            Node::Binary(inner @ (Binary::Mul | Binary::Div), a, b) if is_whole => {
                waiting.extend([(inner, b), (Binary::Mul, a)]);
            }
            _ => factors.push((operator, id)),
        }
        (factors.len() + waiting.len() <= MAX_FACTORS).then_some(())?;
    }
    let (varying, scalings): (Vec<Factor>, Vec<Factor>) = factors.into_iter().partition(|&(_, id)| varies(id));
    let is_read = |&&(_, id): &&Factor| {
        let inside = stage.body.reachable([id]);
        stage.loads().any(|(load, _)| inside[load.index()])
    };
    (varying.iter().filter(is_read).count() > 2).then_some(())?;

    let all = varying.iter().map(|&(_, id)| points_of(id)).unique().collect_vec();
    let is_widest = |axes: &&AxisSet| all.iter().all(|other| other == *axes || !axes.is_subset(*other));
    let widest: [AxisSet; 2] = all.iter().filter(is_widest).copied().collect_array()?;
    let extents = graph.state.guess.extents(stage);
    let reuse = |axes: &AxisSet| (points_of(sum.term) - *axes).iter().map(|axis| extents[axis]).product::<f64>();
    widest.iter().all(|axes| reuse(axes) >= LEAST_REUSE).then_some(())?;

    let mut sides = [Vec::new(), Vec::new()];
    for factor in varying {
        sides[usize::from(points_of(factor.1).is_subset(widest[1]))].push(factor);
    }
    for side in &mut sides {
        let first = side.iter().position(|(operator, _)| *operator == Binary::Mul)?;
        side[..=first].rotate_right(1);
    }
    Some(Sides { sides, scalings })
}

pub fn has_scattered_factors(graph: Graph, stage: &Stage) -> bool {
    sides(graph, stage).is_some()
}

pub fn gather_factors(graph: Graph, stage: &Stage) -> Option<Stage> {
    let Sides { sides, scalings } = sides(graph, stage)?;
    let mut stage = stage.clone();
    let ty = stage.body[stage.reductions[0].term].ty;
    let mut apply = |first: ExprId, others: &[Factor]| {
        others
            .iter()
            .fold(first, |all, &(operator, by)| stage.body.add(Node::Binary(operator, all, by), ty, stage.place))
    };
    let [left, right] = sides.map(|side| apply(side[0].1, &side[1..]));
    let product = apply(left, &[(Binary::Mul, right)]);
    stage.reductions[0].term = apply(product, &scalings);
    stage.contract();
    stage.compact();
    Some(stage)
}
