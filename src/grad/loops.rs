//! The adjoint of a loop or a branch: the adjoint of its body, for each step from the last to the first.
//!
//! ```text
//! for t { H = f(H) }        for t { Log(t) = H    H = f(H) }        for t, backwards { dH = f'(Log(t)) * dH }
//! ```
//! A log that would be large holds one segment of about sqrt(T) steps. The state at the start of each segment is kept
//! as a *checkpoint*, and the segment is run again from there when its turn comes.

use itertools::Itertools;

use super::activity::Graph;
use super::build::Builder;
use super::edit::{self, Renaming};
use super::record::{Record, Step};
use crate::base::ScalarType::{Bool, I64};
use crate::base::{Size, Symbol};
use crate::tc::{Carried, Compare, For, Op, Subscript, TensorId};

/// A log of up to this many bytes stays in cache, and is kept whole.
const SMALL_LOG: f64 = (4 << 20) as f64;
/// Checkpoints cost a second run of the loop, so they must make it this many times smaller.
const LEAST_SAVING: f64 = 2.0;
/// A count of steps with more atoms than this is that of a segment already. Its root would have eight times as many.
const MAX_COUNT_WEIGHT: usize = 12;
/// The root of an unknown count is taken from the tangents at this many roots: 1, 4, 16 and so on.
const TANGENTS: u32 = 8;

impl Builder<'_> {
    /// Emits the adjoint of a loop, and gives what is to stand in the place of the loop.
    pub fn reverse_loop(&mut self, mut each: For) -> Vec<Op> {
        let has = |value: TensorId| self.active.contains(&value);
        let is_active = |one: &&Carried| has(one.before) || (has(one.result) && (has(one.init) || has(one.after)));
        let carried = each.carried.iter().filter(is_active).copied().collect_vec();
        if !carried.iter().any(|carried| self.adjoints.contains_key(&carried.result)) {
            return vec![Op::For(each)];
        }
        let place = self.place;
        self.steps.push(each.range());
        let (mut step, read) = self.reverse_step(&each, &carried);
        let is_counted = each.is_conditional && !each.is_branch();
        let is_open_ended = is_counted && !edit::uses(&each.body, Symbol::Step(each.step));
        let records =
            if each.is_branch() || is_open_ended { Vec::new() } else { self.choose_records(&each, &mut step) };
        self.steps.pop();
        self.place = place;

        let starts = carried.iter().map(|carried| carried.result).chain(read.iter().copied());
        let starts = starts.map(|value| self.adjoint_or_zeros(value)).collect_vec();
        let (mut forward, count) = self.aside(|this| is_counted.then(|| this.count_steps(&mut each)));
        let inits = each.carried.iter().map(|carried| (carried.before, carried.init)).collect();
        let original = each.clone();
        let ends = match count {
            _ if each.is_branch() => {
                forward.push(Op::For(each));
                self.only_if(original.carried[0].init, &starts, |this, values| {
                    this.run_step(&original, &step, inits, &0.into(), values)
                })
            }
            Some(count) if is_open_ended => {
                forward.push(Op::For(each));
                self.revolve(&original, &step, count, &starts)
            }
            _ => Backward { each: &original, step: &step, records: &records, count }.emit(self, &mut forward, &starts),
        };
        self.adjoints.extend(read.into_iter().zip(ends[carried.len()..].iter().copied()));
        carried.iter().zip(ends).for_each(|(carried, end)| self.add_adjoint(carried.init, end));
        forward
    }

    /// The adjoint of a step, and the values from outside that it adds to. Their adjoints follow the carried ones'.
    fn reverse_step(&mut self, each: &For, carried: &[Carried]) -> (Step, Vec<TensorId>) {
        let outside = Op::For(each.clone()).captures().into_iter().unique().filter(|value| self.active.contains(value));
        let mut read = outside.collect_vec().into_iter().map(|value| (value, self.new_adjoint(value))).collect_vec();
        let outer = std::mem::replace(&mut self.adjoints, read.iter().copied().collect());
        let mut takes = carried.iter().map(|carried| self.new_adjoint(carried.after)).collect_vec();
        let mut ops = each.body.clone();
        let (backward, mut gives) = self.aside(|this| {
            carried.iter().zip(&takes).for_each(|(carried, &taken)| this.add_adjoint(carried.after, taken));
            this.reverse(&mut ops);
            carried.iter().map(|carried| this.adjoint_or_zeros(carried.before)).collect_vec()
        });
        let inner = std::mem::replace(&mut self.adjoints, outer);
        read.retain(|(value, taken)| inner[value] != *taken);
        takes.extend(read.iter().map(|(_, taken)| taken));
        gives.extend(read.iter().map(|(value, _)| inner[value]));
        // An adjoint may be a forward value itself, which a log is about to stand in for.
        let outer = std::mem::replace(&mut self.ops, backward);
        gives.iter_mut().filter(|given| !takes.contains(given)).for_each(|given| *given = self.own(*given));
        ops.extend(std::mem::replace(&mut self.ops, outer));
        edit::prune(&mut ops, gives.iter().copied(), false);
        (Step { ops, takes, gives }, read.into_iter().map(|(value, _)| value).collect())
    }

    /// Emits the adjoint of the step with some number. `inputs` has the forward values that it needs.
    pub fn run_step(
        &mut self,
        each: &For,
        step: &Step,
        mut inputs: Renaming,
        at: &Size,
        adjoints: &[TensorId],
    ) -> Vec<TensorId> {
        inputs.extend(step.takes.iter().copied().zip(adjoints.iter().copied()));
        self.paste(&step.ops, &inputs, (each.step, at), &step.gives)
    }

    /// Makes a loop count its steps, and gives the total.
    fn count_steps(&mut self, each: &mut For) -> TensorId {
        let init = self.scalar("steps", I64, |exprs| exprs.exact(0));
        let [before, result] = [(); 2].map(|()| self.func.twin(init));
        let (ops, after) = self.aside(|this| this.shifted(before, 1));
        each.body.extend(ops);
        each.carried.push(Carried { init, before, after, result });
        result
    }
}

/// What a loop carries that is needed to compute some of its values.
pub fn state_for(each: &For, values: impl IntoIterator<Item = TensorId>) -> Vec<Carried> {
    let needed = Graph::of_uses(&[Op::For(each.clone())]).needed_by(values);
    each.carried.iter().filter(|carried| needed.contains(&carried.before)).copied().collect()
}

/// About the square root of a count: for one that is not known, the least of some tangents to the root.
fn about_sqrt(count: &Size) -> Size {
    match count.as_constant() {
        Some(count) => count.max(1).isqrt().into(),
        None => {
            let roots = (0..TANGENTS).map(|power| 4i64.pow(power));
            Size::least(roots.map(|root| count.floor_div(2 * root) + (root + 1) / 2))
        }
    }
}

/// The backward pass of a loop whose steps have a bound that is not vast.
struct Backward<'a> {
    each: &'a For,
    step: &'a Step,
    records: &'a [Record],
    /// How many steps ran, if data decides that.
    count: Option<TensorId>,
}

impl Backward<'_> {
    /// Adds the loop itself to `forward`, emits its adjoint, and gives the adjoints that that ends with.
    fn emit(&self, builder: &mut Builder, forward: &mut Vec<Op>, adjoints: &[TensorId]) -> Vec<TensorId> {
        let For { lo, hi, is_conditional, .. } = self.each;
        let steps = builder.longest(&(hi - lo));
        let needed =
            self.records.iter().map(|record| record.value).chain(self.each.condition().map(|test| test.before));
        let state = state_for(self.each, needed);
        let Some(length) = self.segment_length(builder, &steps, &state) else {
            let (ops, logs) = builder.aside(|builder| builder.run_logged(self.each.clone(), self.records, &steps));
            forward.extend(ops);
            return self.unwind(builder, &logs, [lo, hi], adjoints);
        };
        let segments = (hi - lo).ceil_div(&length);
        let part = |segment: &Size| {
            let first = lo + segment * &length;
            For { hi: hi.at_most(&first + &length), lo: first, ..self.each.clone() }
        };

        let (ops, checkpoints) = builder.aside(|builder| {
            let room = steps.ceil_div(&length);
            let empty = state.iter().map(|carried| builder.new_log(carried.before, "checkpoints", &room)).collect_vec();
            let inits = self.each.carried.iter().map(|carried| carried.init).chain(empty).collect_vec();
            let mut results =
                builder.repeat(("segment", segments.clone(), *is_conditional), &inits, |builder, segment, values| {
                    let (mut part, (values, logs)) = (part(segment), values.split_at(self.each.carried.len()));
                    let mut kept = Vec::new();
                    for (carried, &value) in part.carried.iter_mut().zip(values) {
                        if state.contains(carried) {
                            let log = logs[kept.len()];
                            kept.push(builder.write_slot(log, &|_| Subscript::Exact(segment.clone()), value, None));
                        }
                        (carried.init, carried.result) = (value, builder.func.twin(value));
                    }
                    let afters = part.carried.iter().map(|carried| carried.result).chain(kept).collect();
                    builder.ops.push(Op::For(part));
                    afters
                });
            let checkpoints = results.split_off(self.each.carried.len());
            let renamed = results.into_iter().zip(self.each.carried.iter().map(|carried| carried.result));
            edit::rename(&mut builder.ops, &renamed.collect());
            checkpoints
        });
        forward.extend(ops);

        builder.repeat(("segment", segments.clone(), false), adjoints, |builder, back, adjoints| {
            let segment = &segments - back - 1;
            let mut part = part(&segment);
            let (first, end) = (part.lo.clone(), part.hi.clone());
            self.if_it_ran(builder, &first, adjoints, |builder, adjoints| {
                let mut restored = checkpoints.iter();
                for carried in part.carried.iter_mut().filter(|carried| state.contains(carried)) {
                    let log = *restored.next().expect("each part of the state has checkpoints");
                    carried.init = builder.read_slot(log, &|_| Subscript::Exact(segment.clone()), carried.before);
                }
                let (mut ops, logs) = builder.aside(|builder| builder.run_logged(part, self.records, &length));
                edit::prune(&mut ops, logs.iter().copied(), false);
                let copies = edit::refresh(builder.func, &mut ops);
                builder.ops.extend(ops);
                self.unwind(builder, &logs.iter().map(|log| copies[log]).collect_vec(), [&first, &end], adjoints)
            })
        })
    }

    /// The steps of a segment, unless it is better to log all steps at once.
    fn segment_length(&self, builder: &Builder, steps: &Size, state: &[Carried]) -> Option<Size> {
        let logged: f64 = self.records.iter().map(|record| builder.bytes(record.saved)).sum();
        let kept: f64 = state.iter().map(|carried| builder.bytes(carried.before)).sum();
        (logged > 0.0 && steps.weight() <= MAX_COUNT_WEIGHT).then_some(())?;
        // The least memory is taken when the checkpoints and the log are of one size.
        let length = about_sqrt(steps) * (kept / logged).sqrt().max(1.0) as i64;
        let count = builder.guess.value(steps);
        let segmented = |length: f64| length * logged + count / length * kept;
        match steps.as_constant() {
            Some(_) if count * logged <= SMALL_LOG => None,
            Some(_) => (LEAST_SAVING * segmented(builder.guess.value(&length)) <= count * logged).then_some(length),
            // A state that has a part for each step grows as fast as the log.
            None => (LEAST_SAVING * kept < count * logged).then_some(length),
        }
    }

    /// Reverses some steps, whose logs start at the first.
    fn unwind(
        &self,
        builder: &mut Builder,
        logs: &[TensorId],
        [first, end]: [&Size; 2],
        adjoints: &[TensorId],
    ) -> Vec<TensorId> {
        let name = format!("{}_back", self.each.name);
        builder.repeat((&name, end - first, false), adjoints, |builder, back, adjoints| {
            let at = end - back - 1;
            self.if_it_ran(builder, &at, adjoints, |builder, adjoints| {
                let read = |(record, &log): (&Record, &TensorId)| {
                    (record.saved, builder.read_slot(log, &|_| Subscript::Exact(&at - first), record.saved))
                };
                let inputs = self.records.iter().zip(logs).map(read).collect();
                builder.run_step(self.each, self.step, inputs, &at, adjoints)
            })
        })
    }

    /// Emits what is to be done only if the loop got to some step.
    fn if_it_ran(
        &self,
        builder: &mut Builder,
        at: &Size,
        adjoints: &[TensorId],
        body: impl FnOnce(&mut Builder, &[TensorId]) -> Vec<TensorId>,
    ) -> Vec<TensorId> {
        let Some(count) = self.count else { return body(builder, adjoints) };
        let ran = builder.scalar("ran", Bool, |exprs| {
            let (earlier, count) = (exprs.exact(at - &self.each.lo), exprs.scalar(count));
            exprs.compare(Compare::Lt, earlier, count)
        });
        builder.only_if(ran, adjoints, body)
    }
}
