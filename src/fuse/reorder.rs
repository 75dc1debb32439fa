//! Splits a sum over a product of several tensors into smaller contractions, in a good order.
//!
//! ```text
//! Y(i, l) +=! A(i, j) * B(j, k) * C(k, l)     becomes     T(i, k) +=! A(i, j) * B(j, k)
//!                                                         Y(i, l) +=! T(i, k) * C(k, l)
//! ```
//! Each application sums out one group of indices. The reads must be in bounds whatever the other ranges are.
//! A scaling that might fail runs only if no range is empty.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::graph::Graph;
use super::reuse::axes_of;
use crate::base::{AxisSet, Size, Symbol};
use crate::tc::splice::{Halves, identity, replace_results, splice_one, unless_empty, with_axes};
use crate::tc::{
    Axis, Binary, Body, Combiner, ExprId, Func, Load, MAX_RANK, Node, Output, Reduction, Stage, Subscript, Tensor,
    TensorId,
};

/// The split must do this many times less work.
const LEAST_GAIN: f64 = 4.0;
/// A partial sum may have this many times the elements of the largest factor or of the result.
const MAX_GROWTH: f64 = 4.0;
/// A term with more factors than this, or nested deeper, is left as it is.
const MAX_FACTORS: usize = 16;
/// With more reduction axes than this, only the cheapest step is followed.
const MAX_AXES_SEARCHED: usize = 5;

/// A factor, and the axes that it uses.
type Factor = (ExprId, AxisSet);

/// A term, taken apart.
struct Product<'a> {
    func: &'a Func,
    /// The stage, with a node for each factor.
    stage: Stage,
    /// The axes of each of the nodes that it first had.
    used: Vec<AxisSet>,
    factors: Vec<Factor>,
    /// Floats that are the same for all terms. They stay with the last sum.
    divisors: Vec<ExprId>,
}

/// The term of a stage's one sum, if each factor is a read that cannot fail, or is the same for all terms.
fn product<'a>(graph: Graph<'a>, stage: &Stage) -> Option<Product<'a>> {
    let [Reduction { combiner: Combiner::Add, term, .. }] = stage.reductions[..] else { return None };
    let is_fixed = |size: &Size| !size.any_symbol(|symbol| !matches!(symbol, Symbol::Size(_)));
    let is_plain = |axis: &Axis| axis.lo.exact() == Some(&0.into()) && axis.hi.exact().is_some_and(is_fixed);
    (stage.axes.len() > stage.parallel_rank() + 1 && stage.axes.iter().all(is_plain)).then_some(())?;
    let used = stage.body.axes_used(AxisSet::EMPTY);
    let mut found = Product { func: graph.func(), stage: stage.clone(), used, factors: vec![], divisors: vec![] };
    found.take(term, true, MAX_FACTORS)?;
    Some(found)
}

impl Product<'_> {
    /// Adds the factors of a node, which `is_whole` if it has all the tensors of the term.
    fn take(&mut self, id: ExprId, is_whole: bool, depth: usize) -> Option<()> {
        let depth = depth.checked_sub(1).filter(|_| self.factors.len() + self.divisors.len() < MAX_FACTORS)?;
        let body = &self.stage.body;
        if let Some((rest, (operator, by))) = self.stage.scaling(id, &self.used) {
            (operator == Binary::Mul || body[id].ty.is_float()).then_some(())?;
            let start = self.factors.len();
            self.take(rest, is_whole, depth)?;
            self.scale(if is_whole { self.factors.len() } else { start }, operator, by);
            return Some(());
        }
        let read = match body[id].node {
            Node::Binary(Binary::Mul, a, b) => {
                return [a, b].into_iter().try_for_each(|one| self.take(one, false, depth));
            }
            Node::Cast(read) => read,
            Node::Complex(..) => only_read(body, id)?,
            _ => id,
        };
        let load = body[read].node.as_load().filter(|load| self.is_inside(load))?;
        self.factors.push((id, axes_of(&load.subscripts)));
        Some(())
    }

    /// Whether a read is in bounds whatever the ranges of the axes that it does not use.
    fn is_inside(&self, load: &Load) -> bool {
        let fits = |(subscript, extent): (&Subscript, &Size)| {
            let Symbol::Axis(at) = subscript.exact()?.as_symbol()? else { return None };
            (extent - self.stage.axes[at as usize].hi.exact()?).is_nonnegative(&[]).then_some(())
        };
        load.subscripts.iter().zip(&self.func.tensors[load.tensor].shape).try_for_each(fits).is_some()
    }

    /// A scaling that is safe in a sum over only some of the axes.
    fn guarded(&mut self, by: ExprId) -> ExprId {
        let (parts, place) = (self.stage.body.reachable([by]), self.stage.body.place(by));
        let are_inside = self.stage.loads().all(|(id, load)| !parts[id.index()] || self.is_inside(load));
        if are_inside && !self.stage.body.fallible()[by.index()] {
            return by;
        }
        unless_empty(&mut self.stage.body, by, &doubtful_lengths(&self.stage.axes), place)
    }

    /// Applies a scaling to the last factor from `start` on that has its axes, or else to the last sum. A scaling is
    /// often there to keep what follows in range, so no partial sum may go without it.
    fn scale(&mut self, start: usize, operator: Binary, by: ExprId) {
        let (axes, by) = (self.used[by.index()], self.guarded(by));
        let (parallel, body) = (self.stage.parallel_axes(), &mut self.stage.body);
        match self.factors[start..].iter_mut().rfind(|(_, own)| axes.is_subset(*own) && !own.is_subset(parallel)) {
            Some((factor, _)) => *factor = body.add(Node::Binary(operator, *factor, by), body[by].ty, body.place(by)),
            None if operator == Binary::Div => self.divisors.push(by),
            None => self.factors.push((by, axes)),
        }
    }
}

/// The one read that a node is made of, as a conjugate is, if nothing else in it varies.
fn only_read(body: &Body, id: ExprId) -> Option<ExprId> {
    let inside = body.reachable([id]);
    let leaves =
        body.iter().filter(|(id, expr)| inside[id.index()] && matches!(expr.node, Node::Load(_) | Node::Exact(_)));
    Some(leaves.exactly_one().ok()?.0)
}

/// Sums, over the axes `summed`, the product of the factors that use them. The result has the axes `kept`.
#[derive(Clone, Copy)]
struct Step {
    summed: AxisSet,
    kept: AxisSet,
}

/// Looks for the order of sums that takes the least work.
struct Search {
    extents: Vec<f64>,
    parallel: AxisSet,
    /// The most that a partial sum may have.
    max_elements: f64,
}

impl Search {
    fn points(&self, axes: AxisSet) -> f64 {
        axes.iter().map(|at| self.extents[at]).product()
    }

    /// The least work that a sum over `reduced` takes, and its first step unless that is to do it whole.
    fn best(&self, factors: &[AxisSet], reduced: AxisSet) -> (f64, Option<Step>) {
        let step = |axis: usize| {
            let (inner, outer): (Vec<AxisSet>, Vec<AxisSet>) = factors.iter().partition(|axes| axes.contains(axis));
            let [inner, outer] = [inner, outer].map(AxisSet::from_iter);
            let summed = (inner & reduced) - outer;
            let step = Step { summed, kept: inner - summed };
            (!summed.is_empty() && summed != reduced && self.points(step.kept) <= self.max_elements).then_some(step)
        };
        let work = |step: &Step| self.points(step.summed | step.kept);
        let steps = reduced.iter().filter_map(step).sorted_by(|a, b| work(a).total_cmp(&work(b)));
        let mut best = (self.points(self.parallel | reduced), None);
        for step in steps.take(if reduced.len() > MAX_AXES_SEARCHED { 1 } else { usize::MAX }) {
            let rest =
                factors.iter().copied().filter(|axes| !axes.intersects(step.summed)).chain([step.kept]).collect_vec();
            let total = work(&step) + self.best(&rest, reduced - step.summed).0;
            if total < best.0 {
                best = (total, Some(step));
            }
        }
        best
    }
}

/// The factors and the first step, if a split pays.
fn plan<'a>(graph: Graph<'a>, stage: &Stage) -> Option<(Product<'a>, Step)> {
    let product = product(graph, stage)?;
    // With two tensors there is no order to choose: one would just move across the other's sum.
    let is_tensor = |factor: &&Factor| !factor.1.is_subset(stage.parallel_axes());
    (product.factors.iter().filter(is_tensor).count() >= 3).then_some(())?;
    let axes = product.factors.iter().map(|factor| factor.1).collect_vec();
    let parallel = stage.parallel_axes();
    let all = AxisSet::below(stage.axes.len());
    let mut search = Search { extents: graph.state.guess.extents(stage), parallel, max_elements: 0.0 };
    search.max_elements = MAX_GROWTH * axes.iter().chain([&parallel]).map(|&a| search.points(a)).fold(0.0, f64::max);
    let (work, step) = search.best(&axes, all - parallel);
    let step = step.filter(|step| step.kept.len() <= MAX_RANK)?;
    (work * LEAST_GAIN <= search.points(all)).then_some((product, step))
}

pub fn has_cheaper_order(graph: Graph, stage: &Stage) -> bool {
    plan(graph, stage).is_some()
}

/// The partial sum's tensor, which is to have the number `partial`, the stage that computes it, and what is left.
pub fn split(graph: Graph, stage: &Stage, partial: TensorId) -> Option<Halves> {
    let (Product { stage, factors, divisors, .. }, step) = plan(graph, stage)?;
    let stage = &stage;
    let (inner, outer): (Vec<Factor>, Vec<Factor>) =
        factors.into_iter().partition(|factor| factor.1.intersects(step.summed));
    let (element, place) = (stage.reduced_type(0), stage.place);
    let extent = |at: usize| Some(stage.axes[at].hi.exact()?.at_least(0));
    let name = format!("{}_partial", graph.func().tensors[stage.outputs[0].tensor].name);
    let tensor = Tensor::new(name, element, step.kept.iter().map(extent).collect::<Option<_>>()?);

    let mut first = Stage { place, ..Stage::default() };
    let order = step.kept.iter().chain(step.summed.iter()).collect_vec();
    first.axes = order.iter().map(|&at| Axis { reduced: step.summed.contains(at), ..stage.axes[at].clone() }).collect();
    let axes = renumbered(&order, stage.axes.len());
    let inner = inner.iter().map(|factor| splice_one(&mut first.body, &stage.body, factor.0, &axes)).collect();
    first.reductions.push(sum_of_product(&mut first.body, inner)?);
    first.outputs.push(Output {
        tensor: partial,
        base: None,
        subscripts: identity(tensor.shape.len()).into_iter().map(Subscript::Exact).collect(),
        unproved: 0,
        value: first.body.add(Node::Reduced(0), element, place),
        scatter: None,
    });

    let mut second = stage.clone();
    let subscripts = step.kept.iter().map(|at| Subscript::Exact(Size::axis(at))).collect();
    let read = Node::Load(Load::in_bounds(partial, subscripts));
    let outer = [second.body.add(read, element, place)].into_iter().chain(outer.iter().map(|f| f.0)).collect();
    second.reductions[0] = sum_of_product(&mut second.body, outer)?;
    for by in divisors {
        let term = second.body.add(Node::Binary(Binary::Div, second.reductions[0].term, by), element, place);
        second.reductions[0] = Reduction { combiner: Combiner::Add, term, contract: false };
    }
    if element.is_float() {
        let sum = second.body.add(Node::Reduced(0), element, place);
        let result =
            unless_empty(&mut second.body, sum, &doubtful_lengths(&stage.axes[stage.parallel_rank()..]), place);
        replace_results(&mut second, &[result]);
    }
    second.compact();
    let order = (0..stage.axes.len()).filter(|&at| !step.summed.contains(at)).collect_vec();
    second.axes = order.iter().map(|&at| stage.axes[at].clone()).collect();
    let axes = renumbered(&order, stage.axes.len());
    second.substitute(|size| with_axes(size, &axes));
    Some((vec![tensor], [first, second]))
}

/// The lengths of those ranges that may be empty.
fn doubtful_lengths(axes: &[Axis]) -> Vec<Size> {
    axes.iter().filter_map(Axis::length).filter(|length| !(length - 1).is_nonnegative(&[])).collect()
}

/// The new axis for each of `count` old ones, given the old ones in their new order.
fn renumbered(order: &[usize], count: usize) -> Vec<Size> {
    (0..count).map(|old| order.iter().position(|&at| at == old).map_or(0.into(), Size::axis)).collect()
}

fn sum_of_product(body: &mut Body, factors: Vec<ExprId>) -> Option<Reduction> {
    let is_product = factors.len() > 1;
    let multiply = |a: ExprId, b| body.add(Node::Binary(Binary::Mul, a, b), body[a].ty, body.place(a));
    let term = factors.into_iter().reduce(multiply)?;
    Some(Reduction { combiner: Combiner::Add, term, contract: is_product && body[term].ty.is_float() })
}
