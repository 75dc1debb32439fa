//! Loops and choices. Each is opened, filled and closed, so that whoever fills it may keep its own state.

use super::{Builder, Key, Scope};
use crate::loops::{Block, Carry, Condition, Inst, Op, Type, Value};

/// An induction counts a loop's passes only if its step is this small, so that the count times the step is in range.
const LONGEST_COUNTING_STEP: u64 = 1 << 16;

/// An open loop that runs a known number of times.
pub struct Counter {
    /// The number of passes so far.
    pub value: Value,
    count: Value,
}

impl Builder<'_> {
    /// Opens a loop that carries values. Their `current` is for use in the body.
    pub fn open_loop(&mut self, init: &[Value]) -> Vec<Carry> {
        let Scope { floor, load_floor, index_floor, .. } = *self.top();
        self.scopes.push(Scope { floor, load_floor, index_floor, ..Scope::default() });
        self.forget_loads();
        init.iter().map(|&init| self.carry(init, self.current_depth())).collect()
    }

    /// Closes a loop that goes round again, with `next`, while `repeat` is true. Gives the last `next`.
    pub fn close_loop(&mut self, mut carried: Vec<Carry>, mut next: Vec<Value>, repeat: Value) -> Vec<Value> {
        let results = carried.iter().map(|carry| carry.result).collect();
        let depth = self.current_depth();
        for (carry, step) in std::mem::take(&mut self.scopes[depth].inductions) {
            next.push(self.apply(Op::Add, &[carry.current, step]));
            carried.push(carry);
        }
        let body = self.close(next);
        self.push(Inst::Loop { carried, body, repeat });
        results
    }

    /// Opens a loop that runs `count` times, which must be at least 1.
    pub fn open_counted(&mut self, count: Value, init: &[Value]) -> (Counter, Vec<Carry>) {
        let carried = self.open_loop(init);
        let depth = self.current_depth();
        let (zero, one) = (self.index(0), self.index(1));
        let counter = self.carry(zero, depth);
        self.scopes[depth].inductions.push((counter, one));
        (Counter { value: counter.current, count }, carried)
    }

    /// Closes a counted loop, and gives the last `next`.
    pub fn close_counted(&mut self, counter: Counter, carried: Vec<Carry>, next: Vec<Value>) -> Vec<Value> {
        let inductions = self.top().inductions.clone();
        for (carry, step) in inductions.iter().rev() {
            self.apply(Op::Add, &[carry.current, *step]);
        }
        // The last one with a small positive step counts the passes. The plain counter, the first, may then be unused.
        let counts = |(_, step): &&(Carry, Value)| {
            self.as_constant(*step).is_some_and(|step| (1..=LONGEST_COUNTING_STEP).contains(&step))
        };
        let &(carry, step) = inductions.iter().rfind(counts).expect("the counter steps by 1");
        let (done, end) = (self.apply(Op::Add, &[carry.current, step]), self.apply(Op::Mul, &[counter.count, step]));
        let repeat = self.compare(Condition::Lt, done, end);
        self.close_loop(carried, next, repeat)
    }

    /// `counter * step`, kept up by addition. The counter's loop is open, and `step` is defined outside it.
    pub fn induction(&mut self, counter: Value, step: Value) -> Value {
        let (key, depth) = (Key::Induction(counter, step), self.depth(counter));
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        let zero = self.index(0);
        let carry = self.carry(zero, depth);
        self.scopes[depth].inductions.push((carry, step));
        self.scopes[depth].keys.push(key.clone());
        self.known.insert(key, carry.current);
        carry.current
    }

    /// Opens one arm of a choice.
    pub fn open_arm(&mut self) {
        let depth = self.scopes.len();
        self.scopes.push(Scope { floor: depth, load_floor: depth, index_floor: depth, ..Scope::default() });
        self.forget_loads();
    }

    /// Opens an arm that usually runs, so that arithmetic on indices may as well be done before it.
    pub fn open_likely_arm(&mut self) {
        let (index_floor, depth) = (self.top().index_floor, self.scopes.len());
        self.open_arm();
        self.scopes[depth].index_floor = index_floor;
    }

    /// Closes an arm.
    pub fn close_arm(&mut self, yields: Vec<Value>) -> Block {
        self.close(yields)
    }

    /// Runs one of two closed arms, and gives what it yields.
    pub fn choose(&mut self, condition: Value, rare: bool, mut arms: [Block; 2]) -> Vec<Value> {
        let yielding = usize::from(arms[1].yields.len() >= arms[0].yields.len());
        let types: Vec<Type> = arms[yielding].yields.iter().map(|&value| self.ty(value)).collect();
        // An arm that returns need not say what it yields.
        if arms[1 - yielding].yields.is_empty() {
            arms[1 - yielding].yields = types.iter().map(|&ty| self.bits(ty, 0)).collect();
        }
        let results: Vec<Value> = types.into_iter().map(|ty| self.fresh(ty, self.current_depth())).collect();
        self.push(Inst::If { condition, rare, arms, results: results.clone() });
        results
    }

    /// Gives what `then` yields if the condition holds, and `otherwise` if not.
    pub fn when(
        &mut self,
        condition: Value,
        rare: bool,
        otherwise: &[Value],
        then: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        self.open_arm();
        let yields = then(self);
        let arm = self.close_arm(yields);
        self.choose(condition, rare, [arm, Block::yielding(otherwise.to_vec())])
    }

    /// Builds code that has no effect and reads only `inputs`, outside the loops that they do not vary in. Operations
    /// move there by themselves, but choices and loops do not.
    pub fn hoisted<T>(&mut self, inputs: &[Value], build: impl FnOnce(&mut Self) -> T) -> T {
        let depth = inputs.iter().map(|&input| self.depth(input)).fold(self.top().floor, usize::max);
        let inner = self.scopes.split_off(depth + 1);
        let built = build(self);
        self.scopes.extend(inner);
        built
    }

    fn carry(&mut self, init: Value, depth: usize) -> Carry {
        let ty = self.ty(init);
        Carry { init, current: self.fresh(ty, depth), result: self.fresh(ty, depth - 1) }
    }
}
