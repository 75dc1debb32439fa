//! Shifts one factor of a product of bytes, so that one is unsigned and the other signed, as a dot of four needs.
//!
//! ```text
//! before:  C(m, n) +=! A(m, k) * B(k, n)       after:  Excess(m) +=! A(m, k)
//!                                                      C(m, n) = (sum of A(m, k) * (B(k, n) + 128)) - 128 * Excess(m)
//! ```
//! Sums of int32 wrap, so this is exact whatever their size.

use cranelift_entity::EntityRef;

use super::{Job, Tensors, dots};
use crate::base::ScalarType::{I8, I32, U8};
use crate::base::{AxisSet, Size};
use crate::schedule::fitted;
use crate::schedule::plan::Span;
use crate::schedule::stages::{add_load, bare, plain_output, with_outputs};
use crate::tc::bounds::{Limits, Values};
use crate::tc::{Binary, Expr, ExprId, MAX_RANK, Node, Tensor};

/// Rewrites a job if that lets it use dots of four bytes, and gives it the job that computes its excess.
pub fn shift_a_factor(job: &mut Job, tensors: &mut Tensors, limits: &Limits) -> Option<()> {
    let ([a, b], _) = dots::factors(job)?;
    let stage = &job.stage;
    let values = limits.inside_stage(stage).of_nodes(&stage.body);
    let used = stage.body.axes_used(AxisSet::EMPTY);
    let reuse = |factor: ExprId| job.volume(stage.parallel_axes() - used[factor.index()]);
    // The factor that is summed by itself is the one that serves more points.
    let (summed, shifted) = if reuse(a) >= reuse(b) { (a, b) } else { (b, a) };
    (reuse(summed) >= fitted::REUSE_FOR_SHIFT && stage.parallel_rank() <= MAX_RANK).then_some(())?;
    let [Values(least, greatest), other] = [shifted, summed].map(|factor| values[factor.index()]);
    let shifts = [(U8, I8), (I8, U8)].into_iter().filter(|(_, of_other)| other.within(Values::of(*of_other)));
    let shifts = shifts.map(|(own, _)| Values::of(own)).filter(|room| greatest - least <= room.1 - room.0);
    let shift = shifts.map(|room| 0.clamp(room.0 - least, room.1 - greatest)).min_by_key(|shift| shift.abs())?;
    let shift = i32::try_from(shift).ok().filter(|shift| *shift != 0)?;

    let own_axes = used[summed.index()] & stage.parallel_axes();
    let excess = excess(job, tensors, summed, own_axes);
    let tensor = excess.stage.outputs[0].tensor;
    let place = job.stage.place;
    let body = &mut job.stage.body;
    let shift = Node::Const(i64::from(shift) as u64);
    let by = body.add(shift.clone(), I32, place);
    let shifted = body.add(Node::Binary(Binary::Add, shifted, by), I32, place);
    job.stage.reductions[0].term = body.add(Node::Binary(Binary::Mul, summed, shifted), I32, place);
    job.stage.rebuild(Size::clone, |body, _, Expr { node, ty }, place| {
        let is_sum = matches!(node, Node::Reduced(_));
        let value = body.add(node, ty, place);
        if !is_sum {
            return value;
        }
        let factors = [add_load(body, tensor, I32, bare(own_axes.iter())), body.add(shift.clone(), I32, place)];
        let added = body.add(Node::Binary(Binary::Mul, factors[0], factors[1]), I32, place);
        body.add(Node::Binary(Binary::Sub, value, added), I32, place)
    });
    job.stage.compact();
    job.excess = Some(Box::new(excess));
    Some(())
}

/// The job that sums one factor. It has the same axes, but one value of each parallel axis that is not its own.
fn excess(job: &Job, tensors: &mut Tensors, factor: ExprId, own_axes: AxisSet) -> Job {
    let spans = own_axes.iter().filter_map(|axis| job.spans[axis].as_ref());
    let name = format!("{} (excess)", tensors.views[&job.stage.outputs[0].tensor].name);
    let tensor = tensors.add_local(Tensor::new(name, I32, spans.map(|span| span.most.clone()).collect()));
    let stage = with_outputs(&job.stage, |stage| {
        stage.reductions[0].term = factor;
        vec![plain_output(tensor, bare(own_axes.iter()), stage.body.add(Node::Reduced(0), I32, stage.place))]
    });
    let mut excess = Job { stage, ..job.clone() };
    for axis in (job.stage.parallel_axes() - own_axes).iter() {
        // A read that the product never runs may be out of bounds.
        excess.when.extend(excess.spans[axis].replace(Span::new(0.into(), 1.into())).map(|span| span.len));
        excess.extents[axis] = 1.0;
    }
    excess
}
