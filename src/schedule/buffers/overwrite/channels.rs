//! Joins statements that each write one channel, so that whole pixels are stored.
//!
//! ```text
//! before:  float(N, 2) Y    Y(i, 0) = a    Y(i, 1) = b       after:  Y(i, c) = c == 0 ? a : b
//! ```

use cranelift_entity::EntityRef;

use super::{Pass, is_plain};
use crate::base::{ScalarType, Size};
use crate::schedule::plan::MAX_CHANNELS;
use crate::tc::{Axis, Compare, ExprId, MAX_AXES, Node, Op, Stage, Subscript};

impl Pass<'_> {
    /// Gives a stage the work of those after it that write the next elements along the last dimension.
    pub fn join_channels(&self, first: &mut Stage, later: &mut [Op]) -> Option<()> {
        let slot = self.slot(first);
        let suits =
            |stage: &Stage| is_plain(stage) && self.slot(stage) == slot && self.reads(stage, slot).next().is_none();
        let (last, others) = first.outputs[0].subscripts.split_last().filter(|_| suits(first))?;
        let last = last.exact()?.clone();
        let extent = self.func.tensors[first.outputs[0].tensor].shape.last()?;
        let pitch = match last.terms() {
            [] => extent.as_constant()?,
            [term] => term.coefficient,
            _ => return None,
        };
        let channels = usize::try_from(pitch).ok().filter(|channels| (2..=MAX_CHANNELS).contains(channels))?;
        let stages = later.iter_mut().filter(|op| !matches!(op, Op::Assert(_))).map_while(|op| match op {
            Op::Stage(stage) => Some(stage),
            _ => None,
        });
        let rest: Vec<&mut Stage> = stages.take(channels - 1).collect();
        let bounds =
            |stage: &Stage| stage.axes.iter().map(|axis| (axis.lo.clone(), axis.hi.clone())).collect::<Vec<_>>();
        let follows = |(stage, channel): (&&mut Stage, i64)| {
            let own = stage.outputs[0].subscripts.split_last();
            suits(stage) && bounds(stage) == bounds(first) && own == Some((&Subscript::Exact(&last + channel), others))
        };
        (rest.len() == channels - 1 && rest.iter().zip(1..).all(follows) && (1..MAX_AXES).contains(&first.axes.len()))
            .then_some(())?;

        // The last stage does the work, since the checks on sizes for all of them come before it.
        let mut joined = first.clone();
        let channel = Size::axis(first.axes.len());
        joined.axes.push(Axis::up_to("channel", &pitch.into()));
        joined.outputs[0].subscripts[others.len()] = Subscript::Exact(last + &channel);
        for (stage, number) in rest.iter().zip(1..) {
            let body = &mut joined.body;
            let place = stage.place;
            let mut new = Vec::<ExprId>::new();
            for (id, expr) in stage.body.iter() {
                new.push(body.add(
                    expr.node.map(|operand| new[operand.index()], Size::clone),
                    expr.ty,
                    stage.body.place(id),
                ));
            }
            let [channel, number] =
                [channel.clone(), number.into()].map(|size| body.add(Node::Exact(size), ScalarType::I64, place));
            let is_own = body.add(Node::Compare(Compare::Eq, channel, number), ScalarType::Bool, place);
            let own = new[stage.outputs[0].value.index()];
            let others = joined.outputs[0].value;
            joined.outputs[0].value = body.add(Node::Select(is_own, own, others), body[own].ty, place);
        }
        let mut all: Vec<&mut Stage> = [first].into_iter().chain(rest).collect();
        all.iter_mut().for_each(|stage| stage.axes[0].hi = stage.axes[0].lo.clone());
        *all[channels - 1] = joined;
        Some(())
    }
}
