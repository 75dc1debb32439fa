//! Runs a scatter of overlapping windows as a loop over their taps.
//!
//! ```text
//! Y(2 * i + r) += G(o, i) * K(o, r)     becomes     for r in 0:R { Y(2 * i + r) += G(o, i) * K(o, r) }
//! ```
//! No two points of one step write one element, so a step is vectorised and threaded like any other stage. Legal when
//! the subscripts are affine and in bounds, and the order of the points that collide does not matter.

use std::cmp::Reverse;

use itertools::Itertools;

use super::graph::Graph;
use crate::base::{AxisSet, Size, Symbol};
use crate::tc::splice::without_axis;
use crate::tc::{Func, Guess, Load, Node, Op, Stage, Subscript};

/// A step takes all the taps that fit between two windows' starts, if they fill a vector. Otherwise it takes one.
const LEAST_WIDTH: i64 = 8;

/// An axis to loop over.
struct Taps {
    axis: usize,
    /// How many of its values a step takes.
    width: i64,
}

/// The axes to loop over, in order, so that no two points collide.
fn taps(func: &Func, guess: &Guess, stage: &Stage) -> Option<Vec<Taps>> {
    let output = &stage.outputs[0];
    let rounds_each_step = stage.body[output.value].ty != func.tensors[output.tensor].element;
    (output.combiner().is_some() && !stage.writes_in_order() && !rounds_each_step && output.unproved == 0)
        .then_some(())?;
    let extents = guess.extents(stage);
    let is_unknown = |axis: usize| stage.axes[axis].length().is_none_or(|length| length.as_constant().is_none());
    let (mut found, mut seen) = (Vec::new(), AxisSet::EMPTY);
    for subscript in &output.subscripts {
        let (size, axes) = (subscript.exact()?, subscript.axes());
        let step = |axis: usize| Some((axis, size.linear(Symbol::Axis(axis as u32))?.0.as_constant()?.checked_abs()?));
        let steps: Vec<(usize, i64)> = axes.iter().map(step).collect::<Option<_>>()?;
        (!axes.intersects(seen)).then_some(())?;
        seen |= axes;
        if stage.is_injective(std::slice::from_ref(subscript), axes) == Some(true) {
            continue;
        }
        let [a, b] = steps[..] else { return None };
        let candidates = [(a, b.1), (b, a.1)].map(|((axis, step), stride)| {
            let width = Some(stride / step).filter(|width| *width >= LEAST_WIDTH).unwrap_or(1);
            // Of two unknown lengths, that of the taps is likely to have the shorter step, and to come later.
            let count =
                if is_unknown(a.0) && is_unknown(b.0) { 0 } else { (extents[axis] / width as f64).ceil() as i64 };
            ((count, step, Reverse(axis)), Taps { axis, width })
        });
        found.push(candidates.into_iter().min_by_key(|(cost, _)| *cost)?.1);
    }
    (seen == stage.parallel_axes() && !found.is_empty())
        .then(|| found.into_iter().sorted_by_key(|one| one.axis).collect())
}

pub fn has_overlapping_windows(graph: Graph, stage: &Stage) -> bool {
    taps(graph.func(), &graph.state.guess, stage).is_some()
}

/// The loops, after any stage that starts what they carry.
pub fn by_taps(func: &mut Func, guess: &Guess, stage: &Stage) -> Option<Vec<Op>> {
    let (all, combiner) = (taps(func, guess, stage)?, stage.outputs[0].combiner()?);
    let has_points = stage.has_points()?;
    let (mut stage, mut ops, mut loops) = (stage.clone(), Vec::new(), Vec::new());
    for Taps { axis, width } in all.into_iter().rev() {
        let (step, range) = (func.new_step(), stage.axes[axis].clone());
        let (length, done) = (range.length()?, Size::from(Symbol::Step(step)) * width);
        let start = range.lo.exact()? + &done;
        if width == 1 {
            stage = without_axis(stage, axis, &start);
        } else {
            stage.substitute(|size| size.replace(Symbol::Axis(axis as u32), &(Size::axis(axis) + &start)));
            let is_even = length.floor_rem(width) == 0.into();
            let end = if is_even { width.into() } else { (&length - done).at_most(width) };
            (stage.axes[axis].lo, stage.axes[axis].hi) = (Subscript::Exact(0.into()), Subscript::Exact(end));
        }
        loops.push((range.name, step, length.ceil_div(width)));
    }
    // With no points, the outermost loop takes no steps.
    let (.., count) = loops.last_mut()?;
    *count = count.at_most(has_points * &*count);
    let carried = loops.iter().map(|_| func.carry(&mut stage.outputs[0], &mut ops)).collect_vec();

    let (output, place) = (&mut stage.outputs[0], stage.place);
    let ty = stage.body[output.value].ty;
    let old = Load::in_bounds(output.base?, output.subscripts.clone());
    let old = stage.body.add(Node::Load(old), ty, place);
    output.value = stage.body.add(Node::Binary(combiner.operator(), old, output.value), ty, place);
    output.scatter = None;
    let around = |inner: Op, ((name, step, count), carried): ((String, u32, Size), _)| {
        Op::each(&name, step, 0.into()..count, vec![carried], vec![inner])
    };
    ops.push(loops.into_iter().zip(carried.into_iter().rev()).fold(Op::Stage(stage), around));
    Some(ops)
}
