//! A function under construction: what its symbols stand for, and loops and choices over size expressions.

use std::mem::offset_of;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tcomp_runtime::abi::Threads;

use crate::base::{Place, ScalarType, Size, Symbol, Target};
use crate::loops::{Access, Address, Block, Builder, Condition, Op, Part, Type, Value};
use crate::schedule::plan::{FIRST_FREE_LOCAL, SCRATCH, SHARED, Schedule, Span, WORKERS, argument};
use crate::tc::Site;

/// The address of the call's `Fault`.
pub const FAULT: Symbol = Symbol::Local(FIRST_FREE_LOCAL);
/// The address of worker 0's scratch memory.
const FIRST_SCRATCH: Symbol = Symbol::Local(FIRST_FREE_LOCAL + 1);
/// The distance to the next worker's.
const SCRATCH_BYTES: Symbol = Symbol::Local(FIRST_FREE_LOCAL + 2);
/// The address of the flag that ends the call.
pub const STOP: Symbol = Symbol::Local(FIRST_FREE_LOCAL + 3);

/// A lone condition `x - c >= 0` is tested as `c <= x`, with no subtraction, for a positive `c` up to this.
const MAX_COMPARED: i64 = 64;

/// How often a condition holds.
#[derive(Clone, Copy, PartialEq)]
enum Odds {
    Usual,
    Even,
    Rare,
}

/// The entry or a leaf.
pub struct Code<'a> {
    /// Its instructions.
    pub builder: Builder<'a>,
    /// The errors of the whole kernel so far.
    pub sites: IndexSet<Site, FxBuildHasher>,
    /// In a leaf: the values that its caller supplies, in order.
    pub captured: IndexSet<Size, FxBuildHasher>,
    /// The counters of the open loops.
    pub(super) counters: Vec<Symbol>,
    /// Whether this is a leaf.
    pub(super) is_leaf: bool,
    /// Where the current nest was written.
    pub(super) place: Place,
    /// The first such place that needs the value of an expression which has none.
    pub(super) overflow: Option<Place>,
    /// For a mask that says where a number is not zero, that number.
    pub(super) nonzero: FxHashMap<Value, Value>,
    /// The schedule whose steps are being built.
    pub(super) schedule: &'a Schedule,
    /// What the choices around the current place have found not to be negative.
    facts: Vec<Size>,
    values: FxHashMap<Symbol, Value>,
    next_local: u32,
}

impl<'a> Code<'a> {
    /// Starts the entry.
    pub fn entry(schedule: &'a Schedule, target: &'a Target) -> Code<'a> {
        let (sites, captured, counters, nonzero, values) = Default::default();
        let (builder, next_local) = (Builder::new(target), FIRST_FREE_LOCAL + 4);
        Code {
            builder,
            sites,
            captured,
            counters,
            nonzero,
            schedule,
            is_leaf: false,
            place: Place::default(),
            overflow: None,
            facts: Vec::new(),
            values,
            next_local,
        }
    }

    /// Starts a leaf, and lends it the list of sites.
    pub fn leaf(&mut self) -> Code<'a> {
        Code {
            sites: std::mem::take(&mut self.sites),
            is_leaf: true,
            ..Code::entry(self.schedule, self.builder.target())
        }
    }

    /// The value of a symbol.
    pub fn symbol(&mut self, symbol: Symbol) -> Value {
        if let Some(&value) = self.values.get(&symbol) {
            return value;
        }
        let schedule = self.schedule;
        let slot = match symbol {
            SCRATCH => {
                let worker = self.builder.param(3);
                let worker = self.name(worker);
                return self.size(&(worker * SCRATCH_BYTES + FIRST_SCRATCH));
            }
            _ if self.is_leaf => return self.capture(symbol.into()),
            SHARED => return self.builder.param(1),
            FAULT => return self.builder.param(3),
            WORKERS => {
                let address = Address { offset: offset_of!(Threads, workers) as i32, ..self.builder.param(2).into() };
                return self.builder.load_fixed(word(address));
            }
            STOP => return self.stop_flag(),
            FIRST_SCRATCH => return self.size(&(&schedule.shared_bytes + SHARED)),
            SCRATCH_BYTES => return self.size(&schedule.worker_bytes),
            _ => match (schedule.definitions.get(&symbol), schedule.symbols.binary_search(&symbol)) {
                (Some(definition), _) => return self.size(definition),
                (None, Ok(position)) => schedule.addresses + position,
                (None, Err(_)) => (0..schedule.addresses).find(|&at| argument(at) == symbol).expect("a known symbol"),
            },
        };
        self.supplied(slot)
    }

    /// In a leaf, the value of an expression that the entry computes.
    pub fn capture(&mut self, size: Size) -> Value {
        let slot = self.captured.insert_full(size).0;
        self.supplied(slot)
    }

    fn supplied(&mut self, slot: usize) -> Value {
        let address = Address { offset: 8 * slot as i32, ..self.builder.param(0).into() };
        self.builder.load_fixed(word(address))
    }

    /// Gives a symbol its value.
    pub fn bind(&mut self, symbol: Symbol, value: Value) {
        self.values.insert(symbol, value);
    }

    /// A scalar index as a size expression.
    pub fn name(&mut self, value: Value) -> Size {
        match self.builder.as_constant(value) {
            Some(bits) => Size::constant(bits as i64),
            None => self.local(value).into(),
        }
    }

    fn local(&mut self, value: Value) -> Symbol {
        self.next_local += 1;
        self.bind(Symbol::Local(self.next_local), value);
        Symbol::Local(self.next_local)
    }

    /// Runs `body` `count` times, if that is positive, with the number of passes so far and the carried values.
    pub fn repeat(
        &mut self,
        count: &Size,
        init: Vec<Value>,
        body: impl FnOnce(&mut Self, Size, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        self.guarded(&[count - 1], init, |code, init| code.repeat_at_least_once(count, init, body))
    }

    /// Likewise, but once if `count` is not positive.
    pub fn repeat_at_least_once(
        &mut self,
        count: &Size,
        init: Vec<Value>,
        body: impl FnOnce(&mut Self, Size, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        if count.as_constant().is_some_and(|count| count <= 1) {
            return body(self, 0.into(), init);
        }
        let count = self.size(count);
        let (counter, carried) = self.builder.open_counted(count, &init);
        let symbol = self.local(counter.value);
        self.counters.push(symbol);
        let next = body(self, symbol.into(), carried.iter().map(|carry| carry.current).collect());
        self.counters.pop();
        self.builder.close_counted(counter, carried, next)
    }

    /// Passes `values` through `body` for as long as none of their `conditions` is negative.
    pub fn repeat_while(
        &mut self,
        values: Vec<Value>,
        conditions: impl Fn(&mut Self, &[Value]) -> Vec<Size>,
        body: impl FnOnce(&mut Self, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let at_first = conditions(self, &values);
        self.guarded(&at_first, values, |code, values| {
            let carried = code.builder.open_loop(&values);
            let next = body(code, carried.iter().map(|carry| carry.current).collect());
            let afterwards = conditions(code, &next);
            let repeat = match code.all_nonnegative(&afterwards) {
                Ok(known) => code.builder.bits(Type::BOOL, known.into()),
                Err(holds) => holds,
            };
            code.builder.close_loop(carried, next, repeat)
        })
    }

    /// Runs `body` once for each value of a span, with `symbol` standing for it.
    pub fn sequence(&mut self, symbol: Symbol, span: &Span, body: impl FnOnce(&mut Self)) {
        self.repeat(&span.len, Vec::new(), |code, done, _| {
            if done != 0.into() {
                code.heed_stop();
            }
            code.at_step(symbol, &(done + &span.lo), body);
            Vec::new()
        });
    }

    /// Likewise, but only for as long as the bool at the address `condition` is true before each step.
    pub fn sequence_while(&mut self, symbol: Symbol, span: &Span, condition: &Size, body: impl FnOnce(&mut Self)) {
        self.when_positive(std::slice::from_ref(&span.len), |code| {
            let is_true = code.truth_at(condition);
            let steps = code.arm(|code| {
                if span.len == 1.into() {
                    code.at_step(symbol, &span.lo, body);
                    return Vec::new();
                }
                let (first, end) = (code.size(&span.lo), code.size(&(&span.lo + &span.len)));
                let carried = code.builder.open_loop(&[first]);
                let step = code.name(carried[0].current);
                code.heed_stop();
                code.at_step(symbol, &step, body);
                let next = code.size(&(step + 1));
                let has_more = code.builder.compare(Condition::Lt, next, end);
                let is_true = code.truth_at(condition);
                let repeat = code.builder.apply(Op::And, &[has_more, is_true]);
                code.builder.close_loop(carried, vec![next], repeat);
                Vec::new()
            });
            code.builder.choose(is_true, false, [steps, Block::default()]);
        });
    }

    /// The bool that is now at an address.
    fn truth_at(&mut self, address: &Size) -> Value {
        let access = Access { address: self.size(address).into(), element: ScalarType::Bool, part: Part::All };
        let (byte, zero) = (self.builder.load_here(Type::INDEX, access), self.builder.index(0));
        self.builder.compare(Condition::Ne, byte, zero)
    }

    /// Runs `body` as one step of a sequence, in which `symbol` has some value.
    pub fn at_step<T>(&mut self, symbol: Symbol, value: &Size, body: impl FnOnce(&mut Self) -> T) -> T {
        let value = self.size(value);
        self.bind(symbol, value);
        self.builder.fence();
        let result = body(self);
        self.values.remove(&symbol);
        result
    }

    /// Runs `body` if every size is positive.
    pub fn when_positive(&mut self, sizes: &[Size], body: impl FnOnce(&mut Self)) {
        let conditions: Vec<Size> = sizes.iter().map(|size| size - 1).collect();
        self.guarded(&conditions, Vec::new(), |code, none| {
            body(code);
            none
        });
    }

    /// Passes `values` through `body` if no condition is negative.
    pub fn guarded(
        &mut self,
        conditions: &[Size],
        values: Vec<Value>,
        body: impl FnOnce(&mut Self, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        self.branch(conditions, Odds::Usual, values, body)
    }

    /// Likewise, for conditions that seldom hold.
    pub fn rarely(
        &mut self,
        conditions: &[Size],
        values: Vec<Value>,
        body: impl FnOnce(&mut Self, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        self.branch(conditions, Odds::Rare, values, body)
    }

    /// Likewise, for one of several cases. Nothing is computed for it before it is known to be needed.
    pub fn sometimes(
        &mut self,
        conditions: &[Size],
        values: Vec<Value>,
        body: impl FnOnce(&mut Self, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        self.branch(conditions, Odds::Even, values, body)
    }

    fn branch(
        &mut self,
        conditions: &[Size],
        odds: Odds,
        values: Vec<Value>,
        body: impl FnOnce(&mut Self, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        match self.all_nonnegative(conditions) {
            Ok(true) => body(self, values),
            Ok(false) => values,
            Err(holds) => {
                let known = self.facts.len();
                self.facts.extend_from_slice(conditions);
                match odds {
                    Odds::Usual => self.builder.open_likely_arm(),
                    Odds::Even | Odds::Rare => self.builder.open_arm(),
                }
                let yields = body(self, values.clone());
                let taken = self.builder.close_arm(yields);
                self.facts.truncate(known);
                self.builder.choose(holds, odds == Odds::Rare, [taken, Block::yielding(values)])
            }
        }
    }

    /// One arm of a choice.
    pub fn arm(&mut self, body: impl FnOnce(&mut Self) -> Vec<Value>) -> Block {
        self.builder.open_arm();
        let yields = body(self);
        self.builder.close_arm(yields)
    }

    /// Whether no condition is negative: known now, or else as a value.
    pub fn all_nonnegative(&mut self, conditions: &[Size]) -> Result<bool, Value> {
        if conditions.iter().any(|condition| condition.as_constant().is_some_and(|value| value < 0)) {
            return Ok(false);
        }
        let mut signs = None;
        let follows =
            |condition: &Size, fact: &Size| condition.terms() == fact.terms() && condition.offset() >= fact.offset();
        let open = |condition: &&Size| {
            !self.facts.iter().any(|fact| follows(condition, fact)) && !condition.is_nonnegative(&[])
        };
        let open: Vec<&Size> = conditions.iter().filter(open).collect();
        if let [only] = open[..]
            && (-MAX_COMPARED..0).contains(&only.offset())
        {
            let (least, rest) = (self.builder.index(-only.offset()), self.size(&only.without_offset()));
            return self.is_at_most(least, rest);
        }
        for condition in open {
            let value = self.size(condition);
            if self.builder.as_constant(value).is_some_and(|bits| (bits as i64) < 0) {
                return Ok(false);
            }
            signs = Some(signs.map_or(value, |others| self.builder.apply(Op::Or, &[others, value])));
        }
        let zero = self.builder.index(0);
        signs.map_or(Ok(true), |signs| self.is_at_most(zero, signs))
    }

    /// A value may be constant though its size is not, as the step of a loop that runs once is.
    fn is_at_most(&mut self, a: Value, b: Value) -> Result<bool, Value> {
        match [a, b].map(|value| self.builder.as_constant(value)) {
            [Some(a), Some(b)] => Ok(a as i64 <= b as i64),
            _ => Err(self.builder.compare(Condition::Le, a, b)),
        }
    }
}

/// The 64 bits at an address.
pub fn word(address: Address) -> Access {
    Access { address, element: ScalarType::I64, part: Part::All }
}
