//! The chain rule within one expression: from its root back to each of its reads.
//!
//! The adjoint of `x + iy` is `dx - i dy`. It goes through a complex operation as a real one does: times the slope.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::activity::{operation, sources};
use super::build::{Builder, bare, stage_over};
use super::exprs::Exprs;
use super::term::{Factor, Flow, Term};
use crate::base::{AxisSet, Formula, Operation, Part, Size};
use crate::tc::{Axis, Binary, ExprId, Load, Node, Stage, Subscript, TensorId};

/// The adjoint of a part of a term is stored only if it has at most this many times the elements of a tensor in it.
const MAX_GROWTH: f64 = 2.0;

impl Builder<'_> {
    /// Adds to the adjoint of each active read of an expression, over all the axes of a stage, what flows back to it.
    /// `stored` is a read of the expression's value, if a tensor has it.
    pub fn pull(&mut self, mut stage: Stage, root: ExprId, flow: Flow, stored: Option<ExprId>) {
        let reads = self.active_reads(&stage, root);
        let used = stage.body.axes_used(AxisSet::EMPTY);
        let mut flows: Vec<Option<Flow>> = vec![None; root.index() + 1];
        flows[root.index()] = Some(flow);
        for id in (0..=root.index()).rev().map(ExprId::new) {
            let Some(flow) = flows[id.index()].take().filter(|_| reads[id.index()] != Reads::None) else { continue };
            if reads[id.index()] == Reads::Several && self.is_worth_storing(&mut stage, id, used[id.index()], &flow) {
                self.pull_through_tensor(&stage, id, used[id.index()], &flow);
                continue;
            }
            let node = stage.body[id].node.clone();
            if let Some(load) = node.as_load().filter(|load| self.active.contains(&load.tensor)) {
                let term = Term::new(&stage, &load.subscripts, load.padding.is_some(), &flow);
                let sum = self.add_term(term, load.tensor, self.adjoints.get(&load.tensor).copied());
                self.adjoints.extend(sum.map(|sum| (load.tensor, sum)));
            }
            let ranges = self.ranges(&stage);
            let mut exprs = self.exprs(&mut stage.body);
            let result = stored.filter(|_| id == root).unwrap_or(id);
            let flowing = sources(exprs.body, id);
            for (position, operand) in node.operands().into_iter().enumerate() {
                if !flowing.contains(&operand) || reads[operand.index()] == Reads::None {
                    continue;
                }
                let next = match &node {
                    Node::Select(condition, ..) if position == 1 => flow.clone().guarded(*condition),
                    Node::Select(condition, ..) => flow.clone().guarded(exprs.not(*condition)),
                    Node::Load(Load { tensor, subscripts, .. }) => {
                        let is_inside = exprs.is_inside(subscripts, &self.func.tensors[*tensor].shape, &ranges);
                        flow.clone().guarded(exprs.not(is_inside))
                    }
                    Node::Cast(_) => flow.clone(),
                    Node::Complex(..) => into_part(&mut exprs, &flow, Part::BOTH[position]),
                    Node::Part(part, _) => out_of_part(&mut exprs, &flow, *part),
                    _ => match times_slope(&mut exprs, flow.clone(), id, result, position) {
                        Some(next) => next,
                        None => continue,
                    },
                };
                let earlier = flows[operand.index()].take();
                flows[operand.index()] =
                    Some(earlier.into_iter().fold(next, |next, earlier| exprs.merge(earlier, next)));
            }
        }
    }

    /// Adds a term at every point to an adjoint, and gives the sum. With no points, that may be nothing.
    pub fn add_term(&mut self, term: Term, of: TensorId, so_far: Option<TensorId>) -> Option<TensorId> {
        match self.invert(&term, of) {
            Some(pieces) => pieces.iter().fold(so_far, |so_far, piece| Some(self.gather(&term, piece, of, so_far))),
            None => self.scatter(term, of, so_far),
        }
    }

    fn active_reads(&self, stage: &Stage, root: ExprId) -> Vec<Reads> {
        let mut reads: Vec<Reads> = Vec::new();
        for (id, expr) in stage.body.iter().take(root.index() + 1) {
            let is_active = expr.node.as_load().is_some_and(|load| self.active.contains(&load.tensor));
            let own = if is_active { Reads::One(id) } else { Reads::None };
            let operands = sources(&stage.body, id).into_iter().map(|operand| reads[operand.index()]);
            reads.push(operands.fold(own, |all, more| match (all, more) {
                (Reads::None, one) | (one, Reads::None) => one,
                _ if all == more => all,
                _ => Reads::Several,
            }));
        }
        reads
    }

    /// Whether a node is shared along some axes, over which its adjoint is better summed once than for each read.
    fn is_worth_storing(&self, stage: &mut Stage, id: ExprId, axes: AxisSet, flow: &Flow) -> bool {
        let is_box = stage.axes.iter().all(|axis| axis.length().is_some());
        if axes.len() == stage.axes.len() || !is_box || !flow.guards.is_empty() {
            return false;
        }
        let (extents, inside) = (self.guess.extents(stage), stage.body.reachable([id]));
        let read = stage.loads().filter(|(id, _)| inside[id.index()]).map(|(_, load)| self.elements(load.tensor));
        let is_modest = axes.iter().map(|axis| extents[axis]).product::<f64>() <= MAX_GROWTH * read.fold(0.0, f64::max);
        let ranges = self.ranges(stage);
        is_modest && self.exprs(&mut stage.body).safe(&ranges)[id.index()]
    }

    /// Sums the adjoint of a node into a tensor over its own axes, and goes on from that.
    fn pull_through_tensor(&mut self, stage: &Stage, id: ExprId, axes: AxisSet, flow: &Flow) {
        let position = |old: usize| axes.iter().position(|axis| axis == old).map_or(0.into(), Size::axis);
        let mut own =
            Term::new(stage, &[], false, &Flow::of(id)).with_axes(&(0..stage.axes.len()).map(position).collect_vec());
        own.stage.axes = axes.iter().map(|axis| Axis { reduced: false, ..stage.axes[axis].clone() }).collect();
        let (value, at) = self.tensor_of_points("Operand".to_owned(), stage.body[id].ty, &own.stage);
        let old = |axis: usize| stage.axes[axis].lo.map(|id| id, |lo| Size::axis(axis) - lo);
        let written: Vec<Subscript> = axes.iter().map(old).collect();
        if let Some(adjoint) = self.add_term(Term::new(stage, &written, false, flow), value, None) {
            let seed = self.exprs(&mut own.stage.body).load(adjoint, &at);
            self.pull(own.stage, own.flow.factors[0].node, Flow::of(seed), None);
        }
    }

    /// Pulls a flow back through a read of every element of a tensor.
    pub fn pull_each(&mut self, tensor: TensorId, flow: impl FnOnce(&mut Exprs, ExprId, &[Subscript]) -> Flow) {
        let shape = &self.func.tensors[tensor].shape;
        let (mut stage, at) = (stage_over(shape, self.place), bare(shape.len()));
        let mut exprs = self.exprs(&mut stage.body);
        let read = exprs.load(tensor, &at);
        let flow = flow(&mut exprs, read, &at);
        self.pull(stage, read, flow, None);
    }
}

/// The active reads that a gradient can flow back to from a node.
#[derive(Clone, Copy, PartialEq)]
enum Reads {
    None,
    One(ExprId),
    Several,
}

/// What flows from a complex number to one of the parts that it was made of.
fn into_part(exprs: &mut Exprs, flow: &Flow, part: Part) -> Flow {
    let whole = exprs.seeded_product(&flow.factors);
    let [real, imaginary] = exprs.parts(whole);
    let seed = if part == Part::Real { real } else { exprs.negated(imaginary) };
    Flow { guards: flow.guards.clone(), ..Flow::of(seed) }
}

/// What flows from a part to the complex number that it was taken from.
fn out_of_part(exprs: &mut Exprs, flow: &Flow, part: Part) -> Flow {
    let value = exprs.seeded_product(&flow.factors);
    let zero = exprs.like(0.0, value);
    let parts = if part == Part::Real { [value, zero] } else { [zero, exprs.negated(value)] };
    Flow { guards: flow.guards.clone(), ..Flow::of(exprs.complex(parts)) }
}

/// What flows on from a node to its operand at a position.
fn times_slope(exprs: &mut Exprs, mut flow: Flow, id: ExprId, result: ExprId, position: usize) -> Option<Flow> {
    let operation = operation(&exprs.body[id].node)?;
    let slope = if exprs.ty(id).is_complex() { operation.complex_slope(position) } else { operation.slope(position) }?;
    if let Some((compare, a, b)) = &slope.unless {
        let [a, b] = [a, b].map(|side| exprs.formula(side, id, result));
        let is_cut = exprs.compare(*compare, a, b);
        flow = flow.guarded(exprs.not(is_cut));
    }
    let mut open = vec![(&slope.value, false)];
    while let Some((formula, divides)) = open.pop() {
        match formula {
            Formula::Number(1.0) => {}
            Formula::Apply(Operation::Binary(op @ (Binary::Mul | Binary::Div)), parts) if !divides => {
                open.extend([(&parts[1], *op == Binary::Div), (&parts[0], false)]);
            }
            _ => {
                let node = exprs.formula(formula, id, result);
                // The dividend is no more a source of trouble than the factors of a product are.
                let is_plain = exprs.is_fixed(node) || (!divides && matches!(formula, Formula::Argument(_)));
                flow.factors.push(Factor { node, divides, is_singular: slope.is_singular && !is_plain });
            }
        }
    }
    Some(flow)
}
