//! Turns tensor values into buffers that are updated in place.
//!
//! An update takes its base's buffer if nothing needs the base afterwards and the stage cannot see its own writes.
//! Otherwise copies are added, as stages. Afterwards no stage needs anything done for its base.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lifetimes::Lifetimes;
use crate::base::{Size, Symbol};
use crate::schedule::stages::{copy_part, ends_loop};
use crate::tc::sharing::whole_output;
use crate::tc::{Carried, For, Func, Group, Op, Output, Param, Stage, Subscript, TensorId};

/// A buffer.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SlotId(u32);
entity_impl!(SlotId, "slot");

/// What a buffer is.
#[derive(Clone, Debug)]
pub enum Slot {
    /// The kernel's argument at a position, and whether it may be written.
    Argument(usize, bool),
    /// Workspace, with the type of a tensor.
    Temporary(TensorId),
    /// Another buffer.
    Same(SlotId),
    /// The first of two buffers when a size is even, and the second when it is odd.
    Alternating([SlotId; 2], Size),
}

/// The buffer of each tensor value.
#[derive(Default)]
pub struct Storage {
    /// Every buffer.
    pub slots: PrimaryMap<SlotId, Slot>,
    homes: FxHashMap<TensorId, SlotId>,
}

impl Storage {
    /// The buffer of a tensor value.
    pub fn slot(&self, tensor: TensorId) -> SlotId {
        self.resolve(self.homes[&tensor])
    }

    /// The buffer that one stands for.
    fn resolve(&self, mut slot: SlotId) -> SlotId {
        while let Slot::Same(other) = self.slots[slot] {
            slot = other;
        }
        slot
    }
}

/// Assigns buffers. `dense` says that every argument that is written is row-major, as temporaries are.
pub fn assign(func: &mut Func, ops: Vec<Op>, dense: bool) -> (Vec<Op>, Storage) {
    let mut pass = Pass {
        uses: uses(func, &ops),
        func,
        storage: Storage::default(),
        occupants: FxHashMap::default(),
        destinations: FxHashMap::default(),
        stale: FxHashSet::default(),
        now: 0,
        dense,
    };
    let mut returned = Vec::new();
    let tensors: Vec<Param> = pass.func.params.iter().filter(|p| !matches!(p, Param::Size(_))).copied().collect();
    for (position, param) in tensors.iter().enumerate() {
        let (Param::Input(tensor) | Param::Inout { before: tensor, .. }) = *param else { continue };
        let slot = pass.storage.slots.push(Slot::Argument(position, matches!(param, Param::Inout { .. })));
        pass.put(tensor, slot);
        if let Param::Inout { after, .. } = *param {
            pass.destinations.insert(after, tensor);
            returned.push((after, slot));
        }
    }
    pass.find_destinations(&ops);
    let mut done = pass.ops(ops, None);
    for (position, (_, tensor)) in (tensors.len()..).zip(pass.func.results.clone()) {
        let slot = pass.storage.slot(tensor);
        match pass.storage.slots[slot] {
            Slot::Temporary(_) => pass.storage.slots[slot] = Slot::Argument(position, true),
            _ => returned.push((tensor, pass.storage.slots.push(Slot::Argument(position, true)))),
        }
    }
    pass.move_all(returned, &mut done);
    (done, pass.storage)
}

/// The lifetime of each value. The clock moves as that of [`Pass::ops`] does.
fn uses(func: &Func, ops: &[Op]) -> Lifetimes<TensorId> {
    fn touch_stage(times: &mut Lifetimes<TensorId>, stage: &Stage) {
        stage.inputs().chain(stage.outputs.iter().map(|output| output.tensor)).for_each(|tensor| times.touch(tensor));
    }
    fn walk(times: &mut Lifetimes<TensorId>, ops: &[Op]) {
        for op in ops {
            times.tick();
            match op {
                Op::Group(group) if matches!(group.body[..], [Op::For(_)]) => walk(times, &group.body),
                Op::For(sequence) => {
                    sequence.carried.iter().for_each(|carried| times.touch(carried.init));
                    times.enter();
                    sequence.carried.iter().for_each(|carried| times.touch(carried.before));
                    walk(times, &sequence.body);
                    times.tick();
                    sequence.carried.iter().for_each(|carried| times.touch(carried.after));
                    times.leave(false);
                    sequence.carried.iter().for_each(|carried| times.touch(carried.result));
                }
                Op::Sort(sort) => [sort.input].into_iter().chain(sort.results()).for_each(|tensor| times.touch(tensor)),
                _ => op.stages().into_iter().for_each(|stage| touch_stage(times, stage)),
            }
        }
    }
    let mut times = Lifetimes::new();
    for param in &func.params {
        if let Param::Input(tensor) | Param::Inout { before: tensor, .. } = *param {
            times.touch(tensor);
        }
    }
    walk(&mut times, ops);
    times.tick();
    func.returned().for_each(|tensor| times.touch(tensor));
    times
}

struct Pass<'a> {
    func: &'a mut Func,
    storage: Storage,
    uses: Lifetimes<TensorId>,
    /// The latest value in each buffer.
    occupants: FxHashMap<SlotId, TensorId>,
    /// For a value that must end up where another was, that other.
    destinations: FxHashMap<TensorId, TensorId>,
    /// Values whose unwritten elements are right only because two buffers take turns.
    stale: FxHashSet<TensorId>,
    now: usize,
    dense: bool,
}

impl Pass<'_> {
    fn find_destinations(&mut self, ops: &[Op]) {
        for op in ops.iter().rev() {
            let mut inherit = |earlier: TensorId, later: TensorId| {
                let destination = self.destinations.get(&later).copied();
                self.destinations.extend(destination.map(|destination| (earlier, destination)));
            };
            match op {
                Op::Stage(stage) => {
                    stage.outputs.iter().for_each(|o| o.base.into_iter().for_each(|base| inherit(base, o.tensor)))
                }
                Op::For(sequence) => {
                    sequence.carried.iter().for_each(|carried| inherit(carried.init, carried.result));
                    self.destinations.extend(sequence.carried.iter().map(|carried| (carried.after, carried.before)));
                    self.find_destinations(&sequence.body);
                }
                Op::Group(group) => self.find_destinations(&group.body),
                Op::Sort(_) | Op::Assert(_) => {}
            }
        }
    }

    fn put(&mut self, tensor: TensorId, slot: SlotId) {
        self.storage.homes.insert(tensor, slot);
        self.occupants.insert(slot, tensor);
    }

    fn put_in_new(&mut self, tensor: TensorId) -> SlotId {
        let slot = self.storage.slots.push(Slot::Temporary(tensor));
        self.put(tensor, slot);
        slot
    }

    /// A new value of some value's type, in a buffer or in a new one.
    fn twin(&mut self, tensor: TensorId, slot: Option<SlotId>) -> TensorId {
        let twin = self.func.tensors.push(self.func.tensors[tensor].clone());
        match slot {
            Some(slot) => self.put(twin, slot),
            None => _ = self.put_in_new(twin),
        }
        twin
    }

    /// Whether a value's buffer may be overwritten by the current operation.
    fn is_spent(&self, tensor: TensorId) -> bool {
        let slot = self.storage.homes[&tensor];
        self.uses.of(tensor).is_some_and(|(_, last)| last <= self.now)
            && self.occupants[&slot] == tensor
            && !matches!(self.storage.slots[slot], Slot::Argument(_, false))
    }

    fn ops(&mut self, ops: Vec<Op>, around: Option<&For>) -> Vec<Op> {
        let mut done = Vec::new();
        for op in ops {
            self.now += 1;
            match op {
                Op::Group(mut group) if matches!(group.body[..], [Op::For(_)]) => {
                    for op in self.ops(std::mem::take(&mut group.body), around) {
                        done.push(if let Op::For(_) = op { Op::Group(Group { body: vec![op] }) } else { op });
                    }
                }
                Op::For(sequence) => self.sequence(sequence, &mut done),
                Op::Stage(stage) => self.stage(stage, around, &mut done),
                Op::Group(_) => self.group(op, &mut done),
                Op::Sort(ref sort) => {
                    sort.results().for_each(|result| _ = self.put_in_new(result));
                    done.push(op);
                }
                Op::Assert(_) => done.push(op),
            }
        }
        done
    }

    /// The buffer that a new value should end up in, if the stages that run now leave it free.
    fn free_destination(&self, stage: &Stage, output: &Output, all: &[&Stage], whole: bool) -> Option<SlotId> {
        let slot = *self.storage.homes.get(self.destinations.get(&output.tensor)?)?;
        let occupant = self.occupants[&slot];
        let unseen = |other: &&Stage| match std::ptr::eq(*other, stage) && whole {
            true => {
                !sees_own_writes(stage, output, occupant)
                    && stage.outputs.iter().all(|o| o.base != Some(occupant) || o == output)
            }
            false => other.inputs().all(|input| input != occupant),
        };
        let older = self.uses.of(occupant).is_some_and(|(first, _)| first < self.now);
        (older && self.is_spent(occupant) && all.iter().all(unseen)).then_some(slot)
    }

    fn group(&mut self, op: Op, done: &mut Vec<Op>) {
        let stages = op.stages();
        let whole =
            |stage: &&Stage| stage.outputs.iter().all(|output| whole_output(self.func, stage, output).is_some());
        if !stages.iter().all(whole) {
            // Its stages run one by one, but share one instant, so none may take another's buffer.
            self.now -= 1;
            stages.into_iter().for_each(|stage| self.stage(stage.clone(), None, done));
            self.now += 1;
            return;
        }
        for (stage, output) in stages.iter().flat_map(|stage| stage.outputs.iter().map(move |output| (stage, output))) {
            match self.free_destination(stage, output, &stages, true) {
                Some(slot) => self.put(output.tensor, slot),
                None => _ = self.put_in_new(output.tensor),
            }
        }
        done.push(op);
    }

    fn stage(&mut self, mut stage: Stage, around: Option<&For>, done: &mut Vec<Op>) {
        let mut afterwards = Vec::new();
        for at in 0..stage.outputs.len() {
            let output = stage.outputs[at].clone();
            let whole = whole_output(self.func, &stage, &output).is_some();
            let Some(base) = output.base.filter(|_| !whole) else {
                let slot = self
                    .free_destination(&stage, &output, &[&stage], whole)
                    .unwrap_or_else(|| self.put_in_new(output.tensor));
                if !whole {
                    let start = self.twin(output.tensor, Some(slot));
                    done.push(Op::Stage(self.func.fill(start, 0)));
                    stage.outputs[at].base = Some(start);
                }
                self.put(output.tensor, slot);
                continue;
            };
            let free =
                self.is_spent(base) && stage.outputs.iter().filter(|other| other.base == Some(base)).count() == 1;
            let slot = self.storage.homes[&base];
            if free && !sees_own_writes(&stage, &output, base) {
                self.put(output.tensor, slot);
            } else if free && self.dense && around.is_some_and(|sequence| takes_turns(sequence, &stage, &output)) {
                self.stale.insert(output.tensor);
                self.put_in_new(output.tensor);
            } else if free && output.scatter.is_none() {
                // Only what is written is copied, so that a small update in a loop stays small.
                let aside = self.twin(base, None);
                let axes = stage.axes[..stage.parallel_rank()].to_vec();
                let mut back = copy_part(self.func, aside, output.tensor, axes, output.subscripts);
                back.outputs[0].base = Some(base);
                afterwards.push(Op::Stage(back));
                stage.outputs[at].tensor = aside;
                self.put(output.tensor, slot);
            } else {
                let start = self.twin(base, None);
                done.push(Op::Stage(self.func.copy(base, start)));
                stage.outputs[at].base = Some(start);
                self.put(output.tensor, self.storage.homes[&start]);
            }
        }
        done.push(Op::Stage(stage));
        done.extend(afterwards);
    }

    fn sequence(&mut self, mut sequence: For, done: &mut Vec<Op>) {
        let mut mains = Vec::new();
        for carried in &mut sequence.carried {
            if !self.is_spent(carried.init) {
                let start = self.twin(carried.init, None);
                done.push(Op::Stage(self.func.copy(carried.init, start)));
                carried.init = start;
            }
            let main = self.storage.homes[&carried.init];
            self.put(carried.result, main);
            let during = self.storage.slots.push(Slot::Same(main));
            self.put(carried.before, during);
            mains.push((main, during));
        }
        let first_inner = self.storage.slots.next_key();
        // The clock of `uses` ticks once as a loop opens, and twice as it closes.
        self.now += 1;
        let body = std::mem::take(&mut sequence.body);
        let mut body = self.ops(body, Some(&sequence));
        self.now += 2;

        let mut moves = Vec::new();
        let mut endings = Vec::new();
        // Turns are counted from the last step, so that they finish in the main buffer, unless that may not be reached.
        let step = Symbol::Step(sequence.step);
        let turn = if sequence.is_conditional { -&sequence.lo + step } else { &sequence.hi - step };
        for (&Carried { init, after, .. }, &(main, during)) in sequence.carried.iter().zip(&mains) {
            let last = self.storage.homes[&after];
            let own = last >= first_inner && matches!(self.storage.slots[last], Slot::Temporary(_));
            let small = self.func.tensors[after].shape.is_empty() && !self.stale.contains(&after);
            if !own || !self.dense || small || !repays_turns(&sequence) {
                moves.push((after, during));
                continue;
            }
            // Both start alike, so either may have the first turn.
            let spare = self.twin(init, None);
            done.push(Op::Stage(self.func.copy(init, spare)));
            let pair = [main, self.storage.homes[&spare]];
            self.storage.slots[during] = Slot::Alternating(pair, turn.clone());
            self.storage.slots[last] = Slot::Alternating(pair, &turn + 1);
            endings.push((after, during));
        }
        self.move_all(moves, &mut body);
        if let Some(condition) = sequence.condition().filter(|_| !endings.is_empty()) {
            self.move_at_end(&sequence, condition.before, endings, &mut body);
        }
        sequence.body = body;
        done.push(Op::For(sequence));
    }

    /// If a conditional loop is about to end with some values in their spare buffers, copies them into the main ones.
    fn move_at_end(&mut self, sequence: &For, going: TensorId, moves: Vec<(TensorId, SlotId)>, body: &mut Vec<Op>) {
        let ending = self.twin(going, None);
        let step = Size::from(Symbol::Step(sequence.step));
        body.push(Op::Stage(ends_loop(going, &(&sequence.hi - &step - 1), ending)));
        let mut copies = Vec::new();
        self.move_all(moves, &mut copies);
        body.push(Op::For(For {
            name: "at_the_end".to_owned(),
            step: self.func.new_step(),
            lo: 0.into(),
            hi: (step - &sequence.lo + 1).floor_rem(2),
            is_conditional: true,
            carried: vec![Carried { init: ending, before: ending, after: ending, result: ending }],
            body: copies,
        }));
    }

    /// Copies values into buffers, as if all at once.
    fn move_all(&mut self, mut moves: Vec<(TensorId, SlotId)>, done: &mut Vec<Op>) {
        moves.retain(|(value, slot)| self.storage.homes[value] != *slot && self.storage.slot(*value) != *slot);
        let targets: FxHashSet<SlotId> = moves.iter().map(|(_, slot)| self.storage.resolve(*slot)).collect();
        for (value, _) in moves.iter_mut() {
            if targets.contains(&self.storage.slot(*value)) {
                let aside = self.twin(*value, None);
                done.push(Op::Stage(self.func.copy(*value, aside)));
                *value = aside;
            }
        }
        for (value, slot) in moves {
            let base = self.occupants.get(&slot).copied();
            let moved = self.twin(value, Some(slot));
            let mut stage = self.func.copy(value, moved);
            stage.outputs[0].base = base;
            done.push(Op::Stage(stage));
        }
    }
}

/// Whether a stage may read an element of `old` that another of its points has overwritten through `output`.
pub fn sees_own_writes(stage: &Stage, output: &Output, old: TensorId) -> bool {
    let ranges = stage.ranges();
    let apart = |(read, written): (&Subscript, &Subscript)| {
        let (Some(read), Some(written)) = (read.exact(), written.exact()) else { return false };
        let read = read.interval(&ranges);
        let written = written.interval(&ranges);
        [&read.first - &written.last, written.first - read.last]
            .iter()
            .any(|gap| !gap.has_axes() && (gap - 1).is_nonnegative(&[]))
    };
    stage.loads().filter(|(_, load)| load.tensor == old).any(|(_, load)| {
        let same = output.scatter.is_none() && load.subscripts == output.subscripts;
        !same && !load.subscripts.iter().zip(&output.subscripts).any(apart)
    })
}

/// A conditional loop may copy its buffers at both ends, which is no gain in a branch or in two steps.
fn repays_turns(sequence: &For) -> bool {
    !sequence.is_conditional || (&sequence.hi - &sequence.lo).as_constant().is_none_or(|steps| steps > 2)
}

/// Whether an output is a loop's only update of a tensor, and writes the same elements at every step.
fn takes_turns(sequence: &For, stage: &Stage, output: &Output) -> bool {
    let fixed = |one: &Subscript| one.exact().is_some_and(|size| !size.uses(Symbol::Step(sequence.step)));
    let bounds = stage.axes[..stage.parallel_rank()].iter().flat_map(|axis| [&axis.lo, &axis.hi]);
    let mut ending = sequence.carried.iter().filter(|carried| carried.after == output.tensor);
    output.scatter.is_none()
        && repays_turns(sequence)
        && bounds.chain(&output.subscripts).all(fixed)
        && ending.next().is_some_and(|carried| Some(carried.before) == output.base)
        && ending.next().is_none()
}
