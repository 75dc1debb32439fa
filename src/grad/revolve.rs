//! The adjoint of a loop whose steps have no useful bound, such as a `while`, in memory that does not grow with them.
//!
//! ```text
//! while steps are left {
//!     from the top checkpoint, run on to the start of the last step that is left, pushing checkpoints on the way
//!     reverse that step, and pop its checkpoint
//! }
//! ```
//! While the stack has room for every step, each is run once more. Beyond that the checkpoints thin out, as in
//! Griewank's binomial scheme ("Achieving logarithmic growth of temporal and spatial complexity in reverse automatic
//! differentiation", 1992): a stack of `s` serves about `s * s / 2` steps with two more runs of each.

use itertools::Itertools;

use super::activity::Graph;
use super::build::Builder;
use super::edit;
use super::exprs::Exprs;
use super::loops::state_for;
use super::record::Step;
use crate::base::ScalarType::I64;
use crate::tc::{Binary, Compare, ExprId, For, Subscript, TensorId};

/// The stack takes about this many bytes, which each call clears,
const STACK_BYTES: f64 = (256 << 10) as f64;
/// but it has at least this many slots: with four more runs of each step, enough for 50,000,
const LEAST_SLOTS: f64 = 32.0;
/// and at most this many.
const MOST_SLOTS: f64 = 512.0;

/// The checkpoints, as both loops carry them among their other values.
struct Checkpoints {
    /// The slot of the latest.
    top: TensorId,
    /// One for each value of a checkpoint.
    stacks: Vec<TensorId>,
}

impl Checkpoints {
    /// A loop's values: these, between some others.
    fn between(&self, before: &[TensorId], after: &[TensorId]) -> Vec<TensorId> {
        [before, &[self.top], &self.stacks, after].concat()
    }

    /// Undoes [`Self::between`] for later values of the loop, given how many come before the checkpoints.
    fn split<'a>(&self, values: &'a [TensorId], before: usize) -> (&'a [TensorId], Checkpoints, &'a [TensorId]) {
        let (before, rest) = values.split_at(before);
        let (stacks, after) = rest[1..].split_at(self.stacks.len());
        (before, Checkpoints { top: rest[0], stacks: stacks.to_vec() }, after)
    }
}

impl Builder<'_> {
    /// Emits the adjoint of a loop that ran `count` steps and does not use its variable. It gives the last adjoints.
    pub fn revolve(&mut self, each: &For, step: &Step, count: TensorId, adjoints: &[TensorId]) -> Vec<TensorId> {
        let needed = Graph::of_uses(&step.ops).needed_by(step.gives.iter().copied());
        let state =
            state_for(each, each.carried.iter().map(|carried| carried.before).filter(|value| needed.contains(value)));
        let (befores, afters): (Vec<_>, Vec<_>) = state.iter().map(|carried| (carried.before, carried.after)).unzip();
        let mut forward = each.body.clone();
        edit::prune(&mut forward, afters.iter().copied(), false);
        let bytes: f64 = befores.iter().map(|&value| self.bytes(value)).sum();
        let slots = (STACK_BYTES / bytes).clamp(LEAST_SLOTS, MOST_SLOTS) as i64;

        // A checkpoint is the number of a step, and then the state at its start.
        let [top, start] = ["top", "step"].map(|name| self.scalar(name, I64, |exprs| exprs.exact(0)));
        let first = [start].into_iter().chain(state.iter().map(|carried| carried.init)).collect_vec();
        let stacks = first.iter().map(|&value| self.new_log(value, "checkpoints", &slots.into())).collect_vec();
        let initial = self.push(&stacks, top, &first);
        let last = self.shifted(count, -1);
        let any_left = |exprs: &mut Exprs, values: &[TensorId]| {
            let (zero, last) = (exprs.exact(0), exprs.scalar(values[0]));
            exprs.compare(Compare::Le, zero, last)
        };
        let reverse_last = |this: &mut Self, values: &[TensorId]| {
            let (last, saved, adjoints) = initial.split(values, 1);
            let last = last[0];
            let at = |exprs: &mut Exprs| Subscript::Data(exprs.scalar(saved.top));
            let point =
                saved.stacks.iter().zip(&first).map(|(&stack, &like)| this.read_slot(stack, &at, like)).collect_vec();
            let advance = |this: &mut Self, values: &[TensorId]| {
                let (point, Checkpoints { top, stacks }, _) = saved.split(values, first.len());
                let stop = this.scalar("stop", I64, |exprs| next_checkpoint(exprs, point[0], last, top, slots));
                let point = this.repeat_while(point, is_before(stop), |this, point| {
                    let inputs = befores.iter().copied().zip(point[1..].iter().copied()).collect();
                    [vec![this.shifted(point[0], 1)], this.paste(&forward, &inputs, (each.step, &0.into()), &afters)]
                        .concat()
                });
                let top = this.shifted(top, 1);
                this.push(&stacks, top, &point).between(&point, &[])
            };
            let reached = this.repeat_while(&saved.between(&point, &[]), is_before(last), advance);
            let (point, saved, _) = saved.split(&reached, first.len());
            let inputs = befores.iter().copied().zip(point[1..].iter().copied()).collect();
            let adjoints = this.run_step(each, step, inputs, &0.into(), adjoints);
            let [last, top] = [last, saved.top].map(|scalar| this.shifted(scalar, -1));
            Checkpoints { top, ..saved }.between(&[last], &adjoints)
        };
        let values = self.repeat_while(&initial.between(&[last], adjoints), any_left, reverse_last);
        let (_, _, adjoints) = initial.split(&values, 1);
        adjoints.to_vec()
    }

    /// Writes each value to slot `top` of its stack.
    fn push(&mut self, stacks: &[TensorId], top: TensorId, values: &[TensorId]) -> Checkpoints {
        let at = |exprs: &mut Exprs| Subscript::Data(exprs.scalar(top));
        let stacks = stacks.iter().zip(values).map(|(&stack, &value)| self.write_slot(stack, &at, value, None));
        Checkpoints { top, stacks: stacks.collect() }
    }
}

/// The test that the first of some values is less than a scalar.
fn is_before(end: TensorId) -> impl Fn(&mut Exprs, &[TensorId]) -> ExprId {
    move |exprs, values| {
        let (at, end) = (exprs.scalar(values[0]), exprs.scalar(end));
        exprs.compare(Compare::Lt, at, end)
    }
}

/// The step at which to push a checkpoint, on the way from `at` to `last`.
///
/// With `free` slots and `runs` of each step, the best share of the way is `runs / (free + runs - 1)`. So the last
/// slot only ever holds the step that is wanted, and any number of steps can be reversed.
fn next_checkpoint(exprs: &mut Exprs, at: TensorId, last: TensorId, top: TensorId, slots: i64) -> ExprId {
    let [at, last, top] = [at, last, top].map(|scalar| exprs.scalar(scalar));
    let [one, two, four, highest] = [1, 2, 4, slots - 1].map(|value| exprs.exact(value));
    let (way, free) = (exprs.binary(Binary::Sub, last, at), exprs.binary(Binary::Sub, highest, top));
    let square = exprs.binary(Binary::Mul, free, free);
    let served_by_two = exprs.binary(Binary::Div, square, two);
    let [once, twice] = [free, served_by_two].map(|served| exprs.compare(Compare::Le, way, served));
    let runs = exprs.select(twice, two, four);
    let runs = exprs.select(once, one, runs);
    let (scaled, parts) = (exprs.binary(Binary::Mul, way, runs), exprs.binary(Binary::Add, free, runs));
    let (scaled, parts) = (exprs.binary(Binary::Sub, scaled, one), exprs.binary(Binary::Sub, parts, one));
    let less_one = exprs.binary(Binary::Div, scaled, parts);
    exprs.sum(vec![at, less_one, one])
}
