//! Takes the sum of integers out of a sum of floats, where all else in a term is a factor of its whole block.
//!
//! ```text
//! before:  Y(o) +=! float(X(k) * W(o, k)) * Scale(o, k / 32)
//! after:   P(o, b) +=! X(32 * b + j) * W(o, 32 * b + j)
//!          Y(o) +=! float(P(o, b)) * Scale(o, b)
//! ```

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::chain::MAX_TERMS;
use crate::base::ScalarType::I32;
use crate::base::{AxisSet, Size};
use crate::schedule::normalise::fields::in_digits;
use crate::schedule::stages::{add_load, bare, plain_output};
use crate::tc::bounds::{Limits, Values};
use crate::tc::splice::{splice_one, with_axes};
use crate::tc::{Axis, Binary, Body, Combiner, ExprId, Func, MAX_RANK, Node, Reduction, Stage, Tensor};

/// No more factors than this are looked through.
const MAX_FACTORS: usize = 8;

/// A quick test: its one reduction is a sum of floats, and converts an integer among its factors.
pub fn may_suit(stage: &Stage) -> bool {
    let [sum] = stage.reductions[..] else { return false };
    stage.is_float_sum(&sum) && factors(&stage.body, sum.term).iter().any(|&id| converted(&stage.body, id).is_some())
}

/// The integer sum, which writes a new tensor, and the stage that reads it.
pub fn halves(func: &mut Func, stage: &Stage, limits: &Limits) -> Option<[Stage; 2]> {
    let is_plain = |axis: &Axis| axis.lo.exact() == Some(&0.into()) && axis.length().is_some();
    (may_suit(stage) && stage.axes.iter().all(is_plain)).then_some(())?;
    let stage = in_digits(stage).unwrap_or_else(|| stage.clone());
    let body = &stage.body;
    let place = stage.place;
    let used = body.axes_used(AxisSet::EMPTY);
    let all = AxisSet::below(stage.axes.len());
    let factors = factors(body, stage.reductions[0].term);
    let own_axes = |at: usize| {
        let others = factors.iter().enumerate().filter(|(other, _)| *other != at);
        let shared: AxisSet = others.map(|(_, factor)| used[factor.index()]).collect();
        (used[factors[at].index()] - stage.parallel_axes()) - shared
    };
    let (at, integer) = (0..factors.len()).find_map(|at| Some((at, converted(body, factors[at])?)))?;
    let summed = own_axes(at);
    let kept = all - own_axes(at);
    (!summed.is_empty() && kept != stage.parallel_axes() && kept.len() <= MAX_RANK).then_some(())?;
    let sums = limits.inside_stage(&stage).of_nodes(body)[integer.index()].summed(MAX_TERMS.into());
    sums.within(Values::of(I32)).then_some(())?;

    let order = kept.iter().chain(summed.iter()).collect_vec();
    let renumbered =
        all.iter().filter_map(|axis| order.iter().position(|&old| old == axis)).map(Size::axis).collect_vec();
    let shape = kept.iter().filter_map(|axis| Some(stage.axes[axis].length()?.at_least(0))).collect_vec();
    (!shape.iter().any(Size::has_steps)).then_some(())?;
    let name = format!("{}_blocks", func.tensors[stage.outputs[0].tensor].name);
    let tensor = func.tensors.push(Tensor::new(name, I32, shape));

    let mut inner = Stage { place, ..Stage::default() };
    inner.axes =
        order.iter().map(|&axis| Axis { reduced: summed.contains(axis), ..stage.axes[axis].clone() }).collect();
    let term = splice_one(&mut inner.body, body, integer, &renumbered);
    inner.reductions.push(Reduction { combiner: Combiner::Add, term, contract: false });
    inner.outputs.push(plain_output(tensor, bare(0..kept.len()), inner.body.add(Node::Reduced(0), I32, place)));

    let mut outer = stage.clone();
    outer.rebuild(Size::clone, |body, old, expr, place| {
        let node =
            if old == factors[at] { Node::Cast(add_load(body, tensor, I32, bare(kept.iter()))) } else { expr.node };
        body.add(node, expr.ty, place)
    });
    outer.compact();
    outer.axes = kept.iter().map(|axis| stage.axes[axis].clone()).collect();
    outer.substitute(|size| with_axes(size, &renumbered));
    Some([inner, outer])
}

/// The factors of a product of floats, with repeats.
fn factors(body: &Body, product: ExprId) -> Vec<ExprId> {
    let mut found = Vec::new();
    let mut waiting = vec![product];
    while let Some(id) = waiting.pop() {
        match body[id].node {
            Node::Binary(Binary::Mul, a, b) if found.len() + waiting.len() < MAX_FACTORS => waiting.extend([b, a]),
            _ => found.push(id),
        }
    }
    found
}

/// The int32 that a node converts, if that is a product or a sum.
fn converted(body: &Body, id: ExprId) -> Option<ExprId> {
    let Node::Cast(integer) = body[id].node else { return None };
    let is_product = matches!(body[integer].node, Node::Binary(Binary::Mul | Binary::Add, ..));
    (body[integer].ty == I32 && is_product).then_some(integer)
}
