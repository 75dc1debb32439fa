//! What the rules ask of a function: who uses what, and what may move past what.

use std::cell::RefCell;
use std::iter::successors;
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Module, OpId};
use crate::tc::dialect::Draft;
use crate::tc::{Func, Guess, Op, Stage, TensorId};

/// No rule makes a body of more nodes than this. With the next two, it keeps the time of each rule bounded.
pub const MAX_NODES: usize = 256;
/// No rule follows the uses of a tensor that has more than this.
const MAX_USERS: usize = 32;
/// No rule brings together operations that are further apart than this.
const MAX_DISTANCE: usize = 64;

/// The tensors that an operation touches.
struct Effects {
    reads: FxHashSet<TensorId>,
    /// Those whose buffers it can take over, if nothing reads them later.
    updates: Vec<TensorId>,
    defines: Vec<TensorId>,
}

/// A function that is being rewritten.
pub struct State {
    pub draft: Draft,
    pub guess: Guess,
    /// For each rewrite, the tensors that it was about.
    pub changes: Vec<Vec<TensorId>>,
    /// Every tensor that something may update in place.
    updated: FxHashSet<TensorId>,
    effects: RefCell<FxHashMap<OpId, Rc<Effects>>>,
}

impl State {
    pub fn new(module: &mut Module, func: Func) -> State {
        let guess = Guess::new(&func);
        let updated = func.body.iter().flat_map(updates).collect();
        State { draft: Draft::new(module, func), guess, changes: Vec::new(), updated, effects: RefCell::default() }
    }

    /// Puts `new` where the last of `old` is, and erases them.
    pub fn replace(&mut self, module: &mut Module, old: &[OpId], new: impl IntoIterator<Item = Op>) {
        let Some(&anchor) = old.last() else { return };
        for op in new {
            self.updated.extend(updates(&op));
            self.draft.insert(module, anchor, op);
        }
        old.iter().for_each(|&op| self.draft.erase(module, op));
    }

    /// Notes that a rule is about to change these operations.
    pub fn record(&mut self, ops: impl IntoIterator<Item = OpId>) {
        self.changes.push(ops.into_iter().filter_map(|op| self.draft.view(op)).flat_map(Op::defines).collect());
    }

    pub fn graph<'a>(&'a self, module: &'a Module) -> Graph<'a> {
        Graph { module, state: self }
    }
}

/// The tensors that an operation, or one inside it, starts from.
fn updates(op: &Op) -> Vec<TensorId> {
    let mut found = Vec::new();
    op.walk(&mut |op| match op {
        Op::Stage(stage) => found.extend(stage.outputs.iter().filter_map(|output| output.base)),
        Op::For(each) => found.extend(each.carried.iter().map(|carried| carried.init)),
        Op::Sort(_) | Op::Group(_) | Op::Assert(_) => {}
    });
    found
}

/// A function that is being rewritten, with the module that holds it.
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    pub module: &'a Module,
    pub state: &'a State,
}

impl<'a> Graph<'a> {
    pub fn func(self) -> &'a Func {
        &self.state.draft.func
    }

    pub fn view(self, op: OpId) -> Option<&'a Op> {
        self.state.draft.view(op)
    }

    /// Whether an operation is inside a loop, a branch or a group.
    pub fn is_nested(self, op: OpId) -> bool {
        self.module.parent_op(op).is_some_and(|parent| self.view(parent).is_some())
    }

    pub fn stage(self, op: OpId) -> Option<&'a Stage> {
        self.view(op)?.as_stage()
    }

    /// The stage that defines a tensor.
    pub fn definition(self, tensor: TensorId) -> Option<&'a Stage> {
        self.stage(self.module.defining_op(self.state.draft.value(tensor))?)
    }

    pub fn is_used(self, tensor: TensorId) -> bool {
        !self.module.uses(self.state.draft.value(tensor)).is_empty()
    }

    /// The operations that use a tensor, terminators included, unless there are too many to look at.
    pub fn users(self, tensor: TensorId) -> Option<Vec<OpId>> {
        let uses = self.module.uses(self.state.draft.value(tensor));
        (uses.len() <= MAX_USERS).then(|| uses.iter().map(|one| one.op).sorted().dedup().collect())
    }

    pub fn are_in_one_block(self, a: OpId, b: OpId) -> bool {
        self.module.parent_block(a) == self.module.parent_block(b)
    }

    /// Whether one operation uses all that another defines, and nothing else does.
    pub fn has_one_user(self, op: OpId) -> bool {
        let uses = self.module.results(op).iter().flat_map(|&value| self.module.uses(value));
        uses.map(|one| one.op).all_equal_value().is_ok()
    }

    /// The operations before one in its block, the nearest first, as far as any rule looks.
    pub fn preceding(self, op: OpId) -> impl Iterator<Item = OpId> + 'a {
        successors(Some(op), move |&op| self.module.previous_op(op)).skip(1).take(MAX_DISTANCE)
    }

    /// Whether something that `from` reads is updated after it, by `to` or before that. To delay the read until `to`
    /// would then take a copy of the whole tensor.
    pub fn is_updated_between(self, from: OpId, to: OpId) -> bool {
        let between = |op: OpId| {
            self.are_in_one_block(op, to) && self.module.is_before(from, op) && !self.module.is_before(to, op)
        };
        let read = self.module.operands(from).iter().map(|&value| self.state.draft.tensor(value));
        read.filter(|tensor| self.state.updated.contains(tensor)).any(|tensor| {
            let updates = |op: OpId| between(op) && self.effects(op).updates.contains(&tensor);
            self.users(tensor).is_none_or(|users| users.into_iter().any(updates))
        })
    }

    /// The operations between two that must follow the first, unless the second must follow one of them. If they are
    /// moved to after the second, the first can be moved to just before it.
    pub fn in_the_way(self, first: OpId, second: OpId) -> Option<Vec<OpId>> {
        let distance = self.preceding(second).position(|op| op == first)?;
        let follows = |later: OpId, earlier: OpId| {
            let (later, earlier) = (self.effects(later), self.effects(earlier));
            earlier.defines.iter().any(|tensor| later.reads.contains(tensor))
                || later.updates.iter().any(|tensor| earlier.reads.contains(tensor))
        };
        let mut found: Vec<OpId> = Vec::new();
        for op in successors(Some(first), |&op| self.module.next_op(op)).skip(1).take(distance) {
            if follows(op, first) || found.iter().any(|&earlier| follows(op, earlier)) {
                if follows(second, op) {
                    return None;
                }
                found.push(op);
            }
        }
        Some(found)
    }

    /// The effects of an operation. Those of a loop are found once: rules that apply inside it never add to them.
    fn effects(self, op: OpId) -> Rc<Effects> {
        let find = || {
            let whole = self.state.draft.collect(self.module, op);
            let of = |list: fn(&Op) -> Vec<TensorId>| whole.as_deref().map(list).unwrap_or_default();
            let reads = of(Op::captures).into_iter().collect();
            Rc::new(Effects { reads, updates: of(updates), defines: of(Op::defines) })
        };
        self.state.effects.borrow_mut().entry(op).or_insert_with(find).clone()
    }
}
