//! Leaves out of a fill or a copy what a later statement or loop will replace unread.
//!
//! ```text
//! before:  Y(i) = 0 where i in 0:N       after:  Y(i) = 0 where i in 0:1
//!          Y(i) = A(i) where i in 1:N            Y(i) = A(i) where i in 1:N
//! ```
//! Legal when the first stage cannot fail, and nothing reads those elements before they are replaced.

use super::{Pass, is_plain};
use crate::base::size::Interval;
use crate::base::{AxisSet, Size, Symbol};
use crate::schedule::buffers::storage::SlotId;
use crate::schedule::route::small_step;
use crate::tc::sharing::whole_output;
use crate::tc::{For, Op, Stage, Subscript};

impl Pass<'_> {
    /// Shortens a stage that writes a whole tensor by what later operations replace before anything reads it.
    pub fn trim(&self, stage: &mut Stage, later: &mut [Op]) -> Option<()> {
        let axes = whole_output(self.func, stage, &stage.outputs[0]).filter(|_| is_plain(stage))?;
        let slot = (!stage.body.fallible().contains(&true)).then(|| self.slot(stage))?;
        for op in later.iter().take_while(|op| op.is_all_stages()) {
            let is_read =
                op.stages().iter().any(|stage| self.reads(stage, slot).next().is_some() || stage.is_scatter());
            let replaced = match op {
                Op::For(sequence) => self.replaced_by_loop(sequence, slot),
                Op::Group(group) if let [Op::For(sequence)] = &group.body[..] => self.replaced_by_loop(sequence, slot),
                Op::Stage(later) if !is_read => self.replaced(later, slot),
                _ => None,
            };
            if let Some((dimension, part)) = replaced {
                let axis = &mut stage.axes[axes[dimension]];
                let left = axis.interval()?;
                if (&left.first - &part.first).is_nonnegative(&[]) {
                    axis.lo = Subscript::Exact(left.first.at_least(part.last + 1));
                } else if (&part.last - &left.last).is_nonnegative(&[]) {
                    axis.hi = Subscript::Exact((left.last + 1).at_most(part.first));
                }
            }
            (!is_read).then_some(())?;
        }
        Some(())
    }

    /// A dimension and a part of it, if a stage writes all the elements of a buffer that lie in that part.
    fn replaced(&self, stage: &Stage, slot: SlotId) -> Option<(usize, Interval)> {
        let output =
            stage.outputs.iter().find(|output| self.storage.slot(output.tensor) == slot && output.scatter.is_none())?;
        let ranges = stage.ranges();
        let mut used = AxisSet::EMPTY;
        let mut parts = Vec::new();
        for (dimension, extent) in self.func.tensors[output.tensor].shape.iter().enumerate() {
            let subscript = output.subscripts[dimension].exact()?;
            (!used.intersects(subscript.axes()) && leaves_no_gaps(stage, subscript)).then_some(())?;
            used |= subscript.axes();
            let part = subscript.interval(&ranges);
            parts.push((part == Interval::up_to(&0.into(), extent), dimension, part));
        }
        parts.sort_by_key(|(is_whole, ..)| *is_whole);
        let ((_, dimension, part), others) = parts.split_first()?;
        (used == stage.parallel_axes() && others.iter().all(|(is_whole, ..)| *is_whole))
            .then(|| (*dimension, part.clone()))
    }

    /// Likewise for a loop that writes one slice at each step, and reads only those that it has passed.
    fn replaced_by_loop(&self, sequence: &For, slot: SlotId) -> Option<(usize, Interval)> {
        let step = Size::from(Symbol::Step(sequence.step));
        let (writer, (dimension, part)) = sequence.body.iter().enumerate().find_map(|(at, op)| match op {
            Op::Stage(stage) => Some((at, self.replaced(stage, slot)?)),
            _ => None,
        })?;
        let offset = (&part.first - &step).as_constant().filter(|_| part.first == part.last)?;
        let stays_behind = |(at, op): (usize, &Op)| {
            op.stages().into_iter().all(|stage| {
                let passed =
                    |size: &Size| (&part.first - size - i64::from(at <= writer)).is_nonnegative(&stage.ranges());
                !stage.is_scatter() && self.reads(stage, slot).all(|read| read[dimension].exact().is_some_and(passed))
            })
        };
        let all = Interval::up_to(&(&sequence.lo + offset), &(&sequence.hi + offset));
        sequence.body.iter().enumerate().all(stays_behind).then_some((dimension, all))
    }
}

/// Whether a subscript takes every value from its least to its greatest: `t + 1`, `N + j`, or `3 * j + c`.
fn leaves_no_gaps(stage: &Stage, subscript: &Size) -> bool {
    let step = |axis: usize| small_step(subscript, axis);
    match subscript.axes().iter().collect::<Vec<_>>()[..] {
        [] => true,
        [axis] => step(axis) == Some(1),
        [outer, inner] => {
            step(inner) == Some(1)
                && step(outer)
                    .map(Size::constant)
                    .is_some_and(|step| step.offset() > 0 && Some(step) == stage.axes[inner].length())
        }
        _ => false,
    }
}
