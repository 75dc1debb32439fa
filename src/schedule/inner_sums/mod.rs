//! Computes a short sum of products of bytes inside the reduction that reads it, as a chain of dot products.
//!
//! ```text
//! before:  P(s, o, b) +=! X(s, b, j) * W(o, b, j) where j in 0:8
//!          Y(s, o) +=! P(s, o, b) * Scale(o, b)
//! after:   Y(s, o) +=! (dot(X(s, b, 0:4), W(o, b, 0:4)) + dot(X(s, b, 4:8), W(o, b, 4:8))) * Scale(o, b)
//! ```
//! That is how quantised weights are used: in blocks, each with a scale. Sums of int32 wrap, so the chain is exact.
//! This module finds such pairs of stages, `factor` makes a pair of one stage that has both sums, `chain` writes the
//! inner sum out, and `fields` unpacks its weights.

mod chain;
mod factor;
mod fields;

use itertools::Itertools;

use crate::base::{AxisSet, Size};
use crate::tc::bounds::Limits;
use crate::tc::sharing::whole_output;
use crate::tc::splice::{as_read, splice_one};
use crate::tc::{Func, Group, Op, Stage, TensorId, all_exact};

/// An operation, and the number of the group of stages that it is in.
type Member = (Option<usize>, Op);

/// Rewrites every such pair of stages.
pub fn inline(func: &mut Func) {
    if func.stages().into_iter().any(|stage| chain::may_suit(stage) || factor::may_suit(stage)) {
        let limits = Limits::new(func);
        let returned = func.returned().collect_vec();
        func.edit_body(|func, body| in_block(func, body, &limits, &returned));
    }
}

/// `seen` are the tensors that are used after the operations.
fn in_block(func: &mut Func, ops: &mut Vec<Op>, limits: &Limits, seen: &[TensorId]) {
    let mut members: Vec<Member> = Vec::new();
    for (number, mut op) in std::mem::take(ops).into_iter().enumerate() {
        in_loop(func, &mut op, limits);
        match op {
            Op::Group(Group { body }) if body.len() > 1 => {
                members.extend(body.into_iter().map(|op| (Some(number), op)))
            }
            op => members.push((None, op)),
        }
    }
    // From the last, so that a sum which continues another finds it.
    for producer in (0..members.len()).rev() {
        if let Some(stages) = factored(func, &members[producer].1, limits) {
            members.splice(producer..=producer, stages.into_iter().map(|stage| (None, Op::Stage(stage))));
            continue;
        }
        let Some((reader, stages)) = rewritten(func, &members, producer, limits, seen) else { continue };
        // The reader wants tiles of its own shape.
        members.splice(reader..=reader, stages.into_iter().map(|stage| (None, Op::Stage(stage))));
        members.remove(producer);
    }
    for (group, run) in &members.into_iter().chunk_by(|(group, _)| *group) {
        let body = run.map(|(_, op)| op).collect_vec();
        if group.is_some() && body.len() > 1 { ops.push(Op::Group(Group { body })) } else { ops.extend(body) }
    }
}

fn in_loop(func: &mut Func, op: &mut Op, limits: &Limits) {
    match op {
        Op::For(sequence) => {
            let carried = sequence.carried.iter().map(|carried| carried.after).collect_vec();
            let limits = limits.inside_loop(sequence);
            in_block(func, &mut sequence.body, &limits, &carried);
        }
        Op::Group(group) => group.body.iter_mut().for_each(|op| in_loop(func, op, limits)),
        Op::Stage(_) | Op::Sort(_) | Op::Assert(_) => {}
    }
}

/// The stages that take the place of one that has both sums.
fn factored(func: &mut Func, op: &Op, limits: &Limits) -> Option<Vec<Stage>> {
    let halves = factor::halves(func, op.as_stage()?, limits)?;
    let (_, stages) = rewritten(func, &halves.map(|stage| (None, Op::Stage(stage))), 0, limits, &[])?;
    Some(stages)
}

/// If a member is such a sum: the position of its reader, and the stages that take the reader's place.
fn rewritten(
    func: &mut Func,
    members: &[Member],
    position: usize,
    limits: &Limits,
    seen: &[TensorId],
) -> Option<(usize, Vec<Stage>)> {
    let sum = members[position].1.as_stage().filter(|stage| chain::may_suit(stage))?;
    let [output] = &sum.outputs[..] else { return None };
    let dimensions = whole_output(func, sum, output).filter(|_| !seen.contains(&output.tensor))?;
    let uses = |(at, (_, op)): (usize, &Member)| {
        op.captures().into_iter().filter(|tensor| *tensor == output.tensor).map(move |_| at)
    };
    let at = members.iter().enumerate().flat_map(uses).exactly_one().ok()?;
    let reader = members[at].1.as_stage().filter(|reader| !reader.reductions.is_empty())?;
    let (read, load) = reader.loads().find(|(_, load)| load.tensor == output.tensor && load.unproved == 0)?;

    // What each axis of the sum stands for in the reader.
    let subscripts = dimensions.into_iter().zip(all_exact(&load.subscripts)?);
    let axes = subscripts.sorted_by_key(|(axis, _)| *axis).map(|(_, subscript)| subscript).collect_vec();
    let is_plain = |subscript: &Size| !subscript.has_axes() || subscript.without_offset().as_symbol().is_some();
    let is_long = |axis: &usize| reader.axes[*axis].length() != Some(1.into());
    let used: AxisSet = axes.iter().map(Size::axes).collect();
    let is_read_once = AxisSet::below(reader.axes.len()).filter(is_long).is_subset(used);
    (axes.iter().all(is_plain) && is_read_once).then_some(())?;

    let blocks = (0..axes.len()).filter(|&axis| !axes[axis].axes().is_subset(reader.parallel_axes())).collect();
    let (mut stages, map) = chain::written_out(func, sum, blocks, limits)?;
    let mut reader = reader.clone();
    reader.rebuild(Size::clone, |body, old, expr, place| match old == read {
        true => {
            let value = splice_one(body, &map.body, map.outputs[0].value, &axes);
            as_read(body, value, place)
        }
        false => body.add(expr.node, expr.ty, place),
    });
    reader.compact();
    stages.push(reader);
    Some((at, stages))
}
