//! Computes only the elements of a tensor that its one reader picks.
//!
//! ```text
//! P(i, j) +=! A(i, k) * B(j, k)     becomes     P(n) +=! A(I(n), k) * B(J(n), k)
//! Y(n) = P(I(n), J(n))                          Y(n) = P(n)
//! ```
//! Legal when one stage writes all of `P`, and the one read of it has no padding and happens at every point.
//! A computed subscript first passes through a list of the indices that `P` had, which keeps its check and its error.
//! If the new stage may not use that index, the reader checks it too.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::graph::{Graph, MAX_NODES};
use crate::base::{Compare, Place, ScalarType, Size, Symbol};
use crate::ir::OpId;
use crate::tc::bounds::certain_depths;
use crate::tc::sharing::whole_output;
use crate::tc::splice::{identity, splice_one, with_axes};
use crate::tc::{
    Axis, Binary, Body, Expr, ExprId, Func, Load, MAX_RANK, Node, Output, Reduction, Stage, Subscript, Tensor,
    TensorId, every_dimension,
};

/// The picks must be this many times fewer than the elements, since each is computed without a register tile.
const LEAST_GAIN: f64 = 8.0;

/// A stage's one read of what another computes.
pub struct Picks {
    producer: Stage,
    /// The producer's axis for each dimension.
    axes: Vec<usize>,
    reader: Stage,
    read: ExprId,
    /// The lengths of the reader's leading axes, at every point of which the read happens.
    shape: Vec<Size>,
}

/// A tensor that holds the indices of one dimension.
struct List {
    tensor: TensorId,
    dimension: usize,
}

impl List {
    /// The value of a subscript, or the error that it is out of bounds.
    fn check(&self, body: &mut Body, subscript: Subscript, place: Place) -> ExprId {
        let subscripts = [vec![Subscript::Exact(0.into()); self.dimension], vec![subscript]].concat();
        let load = Load { tensor: self.tensor, subscripts, padding: None, unproved: 1 << self.dimension };
        body.add(Node::Load(load), ScalarType::I32, place)
    }
}

impl Picks {
    /// Those of a reader, if they are few.
    pub fn new(graph: Graph, reader_op: OpId, producer_op: OpId) -> Option<Picks> {
        let (producer, reader, guess) = (graph.stage(producer_op)?, graph.stage(reader_op)?, &graph.state.guess);
        let [output] = &producer.outputs[..] else { return None };
        let (read, load) = reader.loads().filter(|(_, load)| load.tensor == output.tensor).exactly_one().ok()?;
        let depth = certain_depths(reader)[read.index()].filter(|depth| *depth <= MAX_RANK)?;
        let length = |axis: &Axis| Some(axis.length().filter(|length| !length.has_steps())?.at_least(0));
        let shape: Vec<Size> = reader.axes[..depth].iter().map(length).collect::<Option<_>>()?;
        (guess.elements(&shape).max(1.0) * LEAST_GAIN <= guess.elements(&graph.func().tensors[output.tensor].shape))
            .then_some(())?;

        let is_checked = |at: usize| load.unproved & 1 << at != 0 && load.subscripts[at].exact().is_some();
        let is_legal = load.padding.is_none()
            && !(0..load.subscripts.len()).any(is_checked)
            && !reader.body.after_reductions()[read.index()]
            && reader.outputs.iter().all(|own| own.base != Some(output.tensor))
            && producer.loads().next().is_some()
            && producer.axes.iter().all(|axis| axis.length().is_some())
            && depth + producer.axes.len() <= MAX_RANK
            && producer.body.len() + reader.body.len() <= MAX_NODES
            && graph.are_in_one_block(producer_op, reader_op)
            && !graph.is_updated_between(producer_op, reader_op);
        let axes = whole_output(graph.func(), producer, output).filter(|_| is_legal)?;
        let picks = Picks { producer: producer.clone(), axes, reader: reader.clone(), read, shape };
        picks.picked(|_| output.tensor).map(|_| picks)
    }

    /// Any lists of indices, the stage that computes the picks, and the reader.
    pub fn stages(self, func: &mut Func) -> Option<Vec<Stage>> {
        let whole = func.tensors[self.producer.outputs[0].tensor].clone();
        let mut stages = Vec::new();
        let (mut picked, unsure) = self.picked(|dimension| {
            stages.push(indices(func, &whole, dimension, self.producer.place));
            stages[stages.len() - 1].outputs[0].tensor
        })?;
        let tensor = func.tensors.push(Tensor { shape: self.shape.clone(), ..whole });
        picked.outputs[0].tensor = tensor;
        let read = Load::in_bounds(tensor, picked.outputs[0].subscripts.clone());
        let mut reader = self.reader;
        reader.rebuild(Size::clone, |body, old, expr, place| {
            let Some(load) = expr.node.as_load().filter(|_| old == self.read) else {
                return body.add(expr.node, expr.ty, place);
            };
            unsure.iter().fold(body.add(Node::Load(read.clone()), expr.ty, place), |value, list| {
                let index = list.check(body, load.subscripts[list.dimension].clone(), place);
                let either = body.add(Node::Compare(Compare::Eq, index, index), ScalarType::Bool, place);
                body.add(Node::Select(either, value, value), expr.ty, place)
            })
        });
        reader.compact();
        stages.extend([picked, reader]);
        Some(stages)
    }

    /// The producer over the reader's points, and the lists that it may not read at each.
    /// `list` gives the list of indices for a dimension.
    fn picked(&self, mut list: impl FnMut(usize) -> TensorId) -> Option<(Stage, Vec<List>)> {
        let (producer, depth) = (&self.producer, self.shape.len());
        let (rank, place) = (producer.parallel_rank(), self.reader.body.place(self.read));
        let own_axes = self.reader.axes[..depth].iter().map(|axis| Axis { reduced: false, ..axis.clone() });
        let axes = own_axes.chain(producer.axes[rank..].iter().cloned()).collect_vec();
        let mut body = Body::default();
        // Until it is replaced, a computed subscript stands as a symbol of its own.
        let mut values: Vec<Size> = (0..rank).map(|_| 0.into()).chain((depth..axes.len()).map(Size::axis)).collect();
        let (mut computed, mut lists) = (Vec::new(), Vec::new());
        for (dimension, subscript) in self.reader.body[self.read].node.as_load()?.subscripts.iter().enumerate() {
            values[self.axes[dimension]] = match subscript {
                Subscript::Exact(size) => size.clone(),
                Subscript::Data(id) => {
                    let index = Subscript::Data(splice_one(&mut body, &self.reader.body, *id, &identity(depth)));
                    let list = List { tensor: list(dimension), dimension };
                    computed.push(list.check(&mut body, index, place));
                    lists.push(list);
                    Symbol::Local(computed.len() as u32 - 1).into()
                }
            };
        }
        let mut new: Vec<ExprId> = Vec::new();
        for (id, expr) in producer.body.iter() {
            let place = producer.body.place(id);
            let mut node = expr.node.map(|operand| new[operand.index()], |size| with_axes(size, &values));
            if let Node::Load(load) = &mut node {
                for subscript in &mut load.subscripts {
                    if let Subscript::Exact(size) = subscript {
                        *subscript = with_data(&mut body, size, &computed, place)?;
                    }
                }
                load.unproved |= if computed.is_empty() { 0 } else { every_dimension(load.subscripts.len()) };
            }
            new.push(match &node {
                Node::Exact(size) if let Subscript::Data(id) = with_data(&mut body, size, &computed, place)? => {
                    body.add_folded(Expr { node: Node::Cast(id), ty: expr.ty }, place)
                }
                _ => body.add(node, expr.ty, place),
            });
        }
        let reductions = producer.reductions.iter().map(|one| Reduction { term: new[one.term.index()], ..*one });
        let from_start = |(at, axis): (usize, &Axis)| axis.lo.map(|id| id, |lo| Size::axis(at) - lo);
        let subscripts = axes[..depth].iter().enumerate().map(from_start).collect();
        let output = &producer.outputs[0];
        let outputs = vec![Output { base: None, subscripts, value: new[output.value.index()], ..output.clone() }];
        let mut stage = Stage { axes, body, reductions: reductions.collect(), outputs, place: producer.place };
        let depths = certain_depths(&stage);
        let has_points = |axis: &Axis| axis.length().and_then(|length| length.as_constant()) > Some(0);
        let is_sure = |id: ExprId| depths[id.index()].is_some_and(|own| stage.axes[depth..own].iter().all(has_points));
        let unsure = lists.into_iter().zip(computed).filter(|(_, id)| !is_sure(*id)).map(|(list, _)| list).collect();
        stage.compact();
        let is_modest = stage.exact_reads().all(Size::is_modest);
        is_modest.then_some((stage, unsure))
    }
}

/// An expression with `Symbol::Local(k)` replaced by the node `computed[k]`, if it is linear in each.
fn with_data(body: &mut Body, size: &Size, computed: &[ExprId], place: Place) -> Option<Subscript> {
    let mut add = |node| body.add(node, ScalarType::I64, place);
    let (mut rest, mut terms) = (size.clone(), Vec::new());
    for (symbol, &index) in (0..).map(Symbol::Local).zip(computed).filter(|(symbol, _)| size.uses(*symbol)) {
        if size.as_symbol() == Some(symbol) {
            return Some(Subscript::Data(index));
        }
        let (step, others) = rest.linear(symbol).filter(|(step, _)| step.as_constant().is_some())?;
        let factors = [add(Node::Cast(index)), add(Node::Exact(step))];
        terms.push(add(Node::Binary(Binary::Mul, factors[0], factors[1])));
        rest = others;
    }
    if terms.is_empty() {
        return Some(Subscript::Exact(rest));
    }
    let start = add(Node::Exact(rest));
    Some(Subscript::Data(terms.into_iter().fold(start, |sum, term| add(Node::Binary(Binary::Add, sum, term)))))
}

/// A stage that lists the indices of one dimension of a tensor, in the same dimension of a tensor of the same name.
fn indices(func: &mut Func, of: &Tensor, dimension: usize, place: Place) -> Stage {
    let shape = [vec![1.into(); dimension], vec![of.shape[dimension].clone()]].concat();
    let list = func.tensors.push(Tensor { element: ScalarType::I32, shape, ..of.clone() });
    let mut stage = Stage { place, ..func.fill(list, 0) };
    let index = stage.body.add(Node::Exact(Size::axis(dimension)), ScalarType::I64, place);
    stage.outputs[0].value = stage.body.add(Node::Cast(index), ScalarType::I32, place);
    stage.compact();
    stage
}
