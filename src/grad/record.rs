//! What each step of a loop logs for its adjoint: the state that it starts from, and sums that are costly to repeat.
//!
//! Of a tensor that the steps fill part by part, only the *windows* that the adjoint reads are logged.

use itertools::Itertools;

use super::build::{Builder, bare, output, stage_over};
use super::edit::{self, Renaming};
use super::exprs::Exprs;
use crate::base::size::Interval;
use crate::base::{Size, Symbol};
use crate::tc::{
    Carried, Combiner, For, Load, Node, Op, Output, Scatter, Stage, Subscript, Tensor, TensorId, replace_uses,
};

/// A sum of at least this many terms takes longer than a write to the log and a read from it.
const COSTLY_TERMS: f64 = 16.0;
/// Windows are logged if they are at most this share of their tensor.
const SMALL_SHARE: f64 = 0.5;

/// The adjoint of one step, in terms of the loop's own variable and values.
pub struct Step {
    /// As much of the body as is needed again, and then its adjoint.
    pub ops: Vec<Op>,
    /// The adjoints that it starts from.
    pub takes: Vec<TensorId>,
    /// And those that it leaves for the step before.
    pub gives: Vec<TensorId>,
}

/// Something that is logged at each step.
pub struct Record {
    /// The value, in the loop's body.
    pub value: TensorId,
    /// What stands for the part that is logged, in the adjoint of a step.
    pub saved: TensorId,
    /// The subscripts of the first element of that part, unless it is the whole.
    origin: Option<Vec<Size>>,
}

/// The first subscript and the extent in each dimension.
type Window = Vec<(Size, Size)>;

/// Builds the subscript of a slot of a log.
pub type Slot<'a> = &'a dyn Fn(&mut Exprs) -> Subscript;

impl Builder<'_> {
    /// Chooses what to log, and makes the adjoint of a step use that. The loop's variable must be in `steps`.
    pub fn choose_records(&mut self, each: &For, step: &mut Step) -> Vec<Record> {
        let mut needed = edit::prune(&mut step.ops, step.gives.iter().copied(), false);
        let computed =
            each.body.iter().rev().flat_map(|op| op.defines().into_iter().map(move |value| (value, Some(op))));
        let mut records = Vec::new();
        for (value, op) in computed.chain(each.carried.iter().map(|carried| (carried.before, None))) {
            if !needed.contains(&value) {
                continue;
            }
            let stage = op.and_then(Op::as_stage);
            let is_update = stage
                .is_none_or(|stage| stage.outputs.iter().all(|one| one.base.is_some() && !self.is_whole(stage, one)));
            if is_update && let Some(windows) = self.read_windows(&mut step.ops, value) {
                records.extend(windows);
            } else if op.is_none() || stage.is_some_and(|stage| !is_update && self.is_costly(stage)) {
                let saved = self.func.twin(value);
                replace_uses(&mut step.ops, &Renaming::from_iter([(value, saved)]));
                records.push(Record { value, saved, origin: None });
            } else {
                continue;
            }
            needed = edit::prune(&mut step.ops, step.gives.iter().copied(), false);
        }
        records
    }

    /// A minimum or a maximum is never logged: its adjoint compares it with terms, which must be computed alike.
    fn is_costly(&self, stage: &Stage) -> bool {
        let terms: f64 = self.guess.extents(stage)[stage.parallel_rank()..].iter().product();
        terms >= COSTLY_TERMS && stage.reductions.iter().all(|reduction| reduction.combiner == Combiner::Add)
    }

    /// If some operations read only small windows of a value, makes them read copies of those, and gives their records.
    fn read_windows(&mut self, ops: &mut [Op], value: TensorId) -> Option<Vec<Record>> {
        let mut windows: Vec<Window> = Vec::new();
        let mut is_only_read = true;
        visit(ops, &mut Vec::new(), &mut |op, inner| match op {
            Op::Stage(stage) => {
                is_only_read &= stage.outputs.iter().all(|output| output.base != Some(value));
                let reads = stage.loads().filter(|(_, load)| load.tensor == value);
                windows.extend(reads.map(|(_, load)| self.window(load, &[inner, &stage.ranges()].concat())));
            }
            Op::For(each) => is_only_read &= each.carried.iter().all(|one| one.init != value && one.after != value),
            _ => is_only_read &= !op.captures().contains(&value),
        });
        let extents = |window: &Window| window.iter().map(|(_, extent)| extent.clone()).collect_vec();
        let windows = windows.into_iter().unique().collect_vec();
        let elements: f64 = windows.iter().map(|window| self.count(&extents(window))).sum();
        (is_only_read && elements <= SMALL_SHARE * self.elements(value)).then_some(())?;

        let Tensor { element, shape, .. } = self.func.tensors[value].clone();
        let saved = windows
            .iter()
            .map(|window| self.tensor(self.name(value, "window"), element, extents(window)))
            .collect_vec();
        visit(ops, &mut Vec::new(), &mut |op, inner| {
            let Op::Stage(stage) = op else { return };
            let ranges = [inner, &stage.ranges()].concat();
            stage.rebuild(Size::clone, |body, _, expr, place| match expr.node {
                Node::Load(load) if load.tensor == value => {
                    let window = self.window(&load, &ranges);
                    let copy = saved[windows.iter().position(|other| *other == window).expect("it was found above")];
                    let shifted =
                        load.subscripts.iter().zip(&window).map(|(at, (first, _))| at.map(|id| id, |at| at - first));
                    let mut exprs = self.exprs(body);
                    let read = exprs.padded(copy, &shifted.collect_vec(), load.padding);
                    load.padding.map_or(read, |padding| {
                        let known = [&self.steps[..], &ranges].concat();
                        let is_inside = exprs.is_inside(&load.subscripts, &shape, &known);
                        exprs.select(is_inside, read, padding)
                    })
                }
                node => body.add(node, expr.ty, place),
            });
        });
        let record = |(window, saved): (Window, TensorId)| {
            let origin = window.into_iter().map(|(first, _)| first).collect();
            Record { value, saved, origin: Some(origin) }
        };
        Some(windows.into_iter().zip(saved).map(record).collect())
    }

    /// The box around what a read takes in one step, as the symbols in `ranges` vary.
    fn window(&self, load: &Load, ranges: &[(Symbol, Interval)]) -> Window {
        let part = |(subscript, extent): (&Subscript, &Size)| {
            let values = subscript.exact().map(|at| at.interval(ranges));
            let values = values
                .filter(|values| [&values.first, &values.last].iter().all(|end| end.is_modest() && !end.has_axes()));
            let part = values.map(|values| (values.first.clone(), self.longest(&values.length())));
            let is_short =
                |(_, length): &(Size, Size)| self.guess.value(length) <= SMALL_SHARE * self.guess.value(extent);
            part.filter(is_short).unwrap_or((0.into(), extent.clone()))
        };
        load.subscripts.iter().zip(&self.func.tensors[load.tensor].shape).map(part).collect()
    }

    /// Emits a loop that also fills a log of so many slots for each record, and gives the logs.
    pub fn run_logged(&mut self, mut each: For, records: &[Record], slots: &Size) -> Vec<TensorId> {
        let slot = Size::from(Symbol::Step(each.step)) - &each.lo;
        let mut logs = Vec::new();
        for record in records {
            let init = self.new_log(record.saved, "log", slots);
            let [before, result] = [(); 2].map(|()| self.func.twin(init));
            let at: Slot = &|_| Subscript::Exact(slot.clone());
            let (ops, after) = self.aside(|this| this.write_slot(before, at, record.value, record.origin.as_deref()));
            let position = each.body.iter().position(|op| op.defines().contains(&record.value)).map_or(0, |at| at + 1);
            each.body.splice(position..position, ops);
            each.carried.push(Carried { init, before, after, result });
            logs.push(result);
        }
        self.ops.push(Op::For(each));
        logs
    }

    /// Emits a tensor with so many slots, each like some value.
    pub fn new_log(&mut self, like: TensorId, suffix: &str, slots: &Size) -> TensorId {
        let Tensor { element, shape, .. } = self.func.tensors[like].clone();
        let log = self.tensor(self.name(like, suffix), element, [vec![slots.clone()], shape].concat());
        self.zeros(log)
    }

    /// Emits a copy to a slot of a log: of a value, or of the window of it that starts at `origin`.
    pub fn write_slot(&mut self, log: TensorId, slot: Slot, value: TensorId, origin: Option<&[Size]>) -> TensorId {
        let Tensor { element, shape, .. } = self.func.tensors[log].clone();
        let tensor = self.func.twin(log);
        let (mut stage, at) = (stage_over(&shape[1..], self.place), bare(shape.len() - 1));
        let mut exprs = self.exprs(&mut stage.body);
        let read = match origin {
            Some(origin) => {
                let shifted = origin.iter().enumerate().map(|(axis, first)| Subscript::Exact(first + Size::axis(axis)));
                exprs.load_or_zero(value, &shifted.collect_vec())
            }
            None => exprs.load(value, &at),
        };
        let (slot, value) = (slot(&mut exprs), exprs.cast(read, element));
        let scatter = slot.data().map(|_| Scatter::Replace);
        self.store(stage, Output { base: Some(log), scatter, ..output(tensor, [vec![slot], at].concat(), value) })
    }

    /// Emits a copy of a slot of a log, as a new value like some other.
    pub fn read_slot(&mut self, log: TensorId, slot: Slot, like: TensorId) -> TensorId {
        let copy = self.func.twin(like);
        self.map(copy, |exprs, at| {
            let at = [&[slot(exprs)], at].concat();
            exprs.load(log, &at)
        })
    }
}

/// Calls `each` for every operation, with the variables of the loops that are around it among these.
fn visit(ops: &mut [Op], inner: &mut Vec<(Symbol, Interval)>, each: &mut impl FnMut(&mut Op, &[(Symbol, Interval)])) {
    for op in ops {
        each(op, inner);
        if let Op::For(nested) = op {
            inner.push(nested.range());
            visit(&mut nested.body, inner, each);
            inner.pop();
        }
    }
}
