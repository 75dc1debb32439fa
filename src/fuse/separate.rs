//! Reduces a window one direction at a time, so that neighbouring windows share their partial results.
//!
//! ```text
//! Y(y, x) +=! X(y + u, x + v)     becomes     T(y, x) +=! X(y + u, x)
//!                                             Y(y, x) +=! T(y, x + v)
//! ```
//! Legal when the terms use `x` and `v` only through their sum: the same terms are then computed, in another order.

use super::graph::Graph;
use crate::base::{Size, Symbol};
use crate::tc::splice::{Halves, identity, splice, with_axes};
use crate::tc::{Axis, Load, MAX_RANK, Node, Output, Reduction, Stage, Subscript, Tensor, TensorId};

/// The terms of a window that each direction must have.
const LEAST_SIDE: i64 = 3;
/// A side that is not known is taken to have this many, since a long one has the most to gain.
const LIKELY_SIDE: i64 = 5;
/// Where each term is only a read, the window must have this many to repay a second pass.
const LEAST_PLAIN_TERMS: i64 = 16;

/// The parallel axis and the reduction axis to take last, if that is legal and pays.
fn directions(stage: &Stage) -> Option<(usize, usize)> {
    let rank = stage.parallel_rank();
    let fixed =
        |bound: &Subscript| bound.exact().is_some_and(|size| !size.any_symbol(|s| !matches!(s, Symbol::Size(_))));
    let suits = stage.axes.len() > rank + 1
        && rank <= MAX_RANK
        && !stage.folds_in_order()
        && stage.axes.iter().all(|axis| fixed(&axis.lo) && fixed(&axis.hi));
    let side = |axis: &Axis| Some(axis.length()?.as_constant().unwrap_or(LIKELY_SIDE)).filter(|side| *side > 0);
    let sides: Vec<i64> = stage.axes[rank..].iter().map(side).collect::<Option<_>>()?;
    let terms = sides.iter().try_fold(1i64, |all, side| all.checked_mul(*side)).filter(|_| suits)?;
    let plain = stage.reductions.iter().all(|reduction| stage.body[reduction.term].node.as_load().is_some());
    (!plain || terms >= LEAST_PLAIN_TERMS).then_some(())?;

    let in_terms = stage.body.reachable(stage.reductions.iter().map(|reduction| reduction.term));
    let mut sizes = Vec::new();
    for ((_, expr), _) in stage.body.iter().zip(in_terms).filter(|(_, used)| *used) {
        expr.node.map(
            |operand| operand,
            |size| {
                sizes.push(size.clone());
                size.clone()
            },
        );
    }
    let slides = |&(along, window): &(usize, usize)| {
        let (side, mut moved) = (sides[window - rank], identity(stage.axes.len()));
        (moved[along], moved[window]) = (Size::axis(along) + Size::axis(window), 0.into());
        side >= LEAST_SIDE
            && terms / side >= LEAST_SIDE
            && sizes.iter().any(|size| size.axes().contains(window))
            && sizes.iter().all(|size| with_axes(size, &moved) == *size)
    };
    itertools::iproduct!((0..rank).rev(), rank..stage.axes.len()).find(slides)
}

pub fn is_separable(_: Graph, stage: &Stage) -> bool {
    directions(stage).is_some()
}

/// The tensors of partial results, to be numbered from `next`, the stage that computes them, and what is left.
pub fn split(graph: Graph, stage: &Stage, next: TensorId) -> Option<Halves> {
    let (along, window) = directions(stage)?;
    let (rank, place) = (stage.parallel_rank(), stage.place);
    let starts: Vec<&Size> = stage.axes.iter().map(|axis| axis.lo.exact()).collect::<Option<_>>()?;
    let mut lengths: Vec<Size> = stage.axes.iter().map(Axis::length).collect::<Option<_>>()?;
    // With no windows, there is nothing to compute for them.
    lengths[along] =
        (&lengths[along] + &lengths[window] - 1).at_most(stage.has_points()? * &lengths[along] * &lengths[window]);

    let mut first = Stage { place, ..Stage::default() };
    let from_zero = |(axis, length): (&Axis, &Size)| Axis {
        lo: Subscript::Exact(0.into()),
        hi: Subscript::Exact(length.clone()),
        ..axis.clone()
    };
    first.axes = stage.axes.iter().zip(&lengths).map(from_zero).collect();
    first.axes.remove(window);
    let old_axis =
        |at: usize| if at == window { 0.into() } else { Size::axis(at - usize::from(at > window)) } + starts[at];
    let axes: Vec<Size> = (0..stage.axes.len()).map(old_axis).collect();
    let terms =
        splice(&mut first.body, &stage.body, stage.reductions.iter().map(|one| one.term), &axes, |_, _, _| None);

    let mut second = stage.clone();
    second.axes = [&stage.axes[..rank], &stage.axes[window..=window]].concat();
    let mut subscripts: Vec<Size> = (0..rank).map(|at| Size::axis(at) - starts[at]).collect();
    subscripts[along] = &subscripts[along] + Size::axis(rank) - starts[window];

    let name = format!("{}_partial", graph.func().tensors[stage.outputs[0].tensor].name);
    let shape: Vec<Size> = lengths[..rank].iter().map(|length| length.at_least(0)).collect();
    let mut tensors = Vec::new();
    for (number, reduction) in (0..).zip(&stage.reductions) {
        let (tensor, element) = (TensorId::from_u32(next.as_u32() + number), stage.body[reduction.term].ty);
        tensors.push(Tensor::new(name.clone(), element, shape.clone()));
        first.reductions.push(Reduction { term: terms.of(reduction.term), ..*reduction });
        let value = first.body.add(Node::Reduced(number), element, place);
        let written = identity(rank).into_iter().map(Subscript::Exact).collect();
        first.outputs.push(Output { tensor, base: None, subscripts: written, unproved: 0, value, scatter: None });
        let read = Load::in_bounds(tensor, subscripts.iter().cloned().map(Subscript::Exact).collect());
        let term = second.body.add(Node::Load(read), element, place);
        second.reductions[number as usize] = Reduction { term, contract: false, ..*reduction };
    }
    second.compact();
    Some((tensors, [first, second]))
}
