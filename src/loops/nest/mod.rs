//! From a schedule to loops. The entry checks sizes and calls one leaf for each piece of work that threads share, or
//! that one thread does alone.

mod access;
mod address;
mod align;
mod analysis;
mod arithmetic;
mod carry;
mod code;
mod companion;
mod faults;
mod fold;
mod leftovers;
mod load;
mod owner;
mod prefetch;
mod reduce;
mod scaled;
mod sizes;
mod stop;
mod store;
mod sums;
mod sweep;
mod tile;
mod trouble;
mod words;

use std::mem::offset_of;

use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use tcomp_runtime::abi::Fault;

use self::analysis::Analysis;
pub use self::arithmetic::lane_of;
use self::carry::Carrying;
pub use self::code::Code;
use super::{Condition, Function, FunctionId, Inst, Module, Op, Type};
use crate::base::{Size, Symbol, Target};
use crate::schedule::plan::{Schedule, Span, Step};
use crate::tc::Site;

/// Only this many steps of the entry share values. Many values that live long take quadratic time to allocate.
const SHARING_STEPS: usize = 32;

/// Builds the code of a kernel, and lists the errors that it may end with.
pub fn build(schedule: &Schedule, target: &Target) -> (Module, Vec<Site>) {
    let mut entry = Code::entry(schedule, target);
    let mut leaves = Leaves::default();
    entry.heed_stop();
    let variants = schedule.variants.iter().map(|variant| (variant.condition(), &variant.schedule));
    for (condition, schedule) in [(schedule.own_condition(), schedule)].into_iter().chain(variants) {
        entry.schedule = schedule;
        entry.guarded(&[condition], Vec::new(), |entry, none| {
            leaves.drive(entry, &schedule.steps);
            none
        });
    }
    let sites = std::mem::take(&mut entry.sites).into_iter().collect();
    (Module { entry: entry.builder.finish(), leaves: leaves.0.into_iter().collect() }, sites)
}

/// The leaves so far. Equal ones, as of layers with one shape, are one.
#[derive(Default)]
struct Leaves(IndexSet<Function, FxBuildHasher>);

impl Leaves {
    /// Builds the entry's part of some steps.
    fn drive(&mut self, entry: &mut Code, steps: &[Step]) {
        for (step, number) in steps.iter().zip(1..) {
            if number % SHARING_STEPS == 0 {
                entry.builder.forget_values();
            }
            match step {
                Step::Assert(assert) => entry.assert(assert),
                Step::Repeat { symbol, span, condition: Some(condition), body } if step.is_parallel() => {
                    entry.sequence_while(*symbol, span, condition, |entry| self.drive(entry, body));
                }
                Step::Repeat { symbol, span, condition: None, body } if step.is_parallel() => {
                    entry.sequence(*symbol, span, |entry| self.drive(entry, body));
                }
                Step::Tiles { counters, parallel, body } if step.is_parallel() => {
                    let count = counters.iter().map(|(_, count)| count.clone()).product();
                    self.call(entry, &count, Some(parallel), |leaf| tasks(leaf, counters, body));
                }
                _ => self.call(entry, &1.into(), None, |leaf| run(leaf, std::slice::from_ref(step))),
            }
        }
    }

    /// Builds a leaf, and a call of its tasks: on several threads if `parallel` is given and positive.
    fn call(&mut self, entry: &mut Code, count: &Size, parallel: Option<&Size>, fill: impl FnOnce(&mut Code)) {
        let mut leaf = entry.leaf();
        fill(&mut leaf);
        entry.sites = std::mem::take(&mut leaf.sites);
        if let Some(place) = leaf.overflow {
            return entry.when_positive(std::slice::from_ref(count), |entry| {
                let always = entry.builder.bits(Type::BOOL, 1);
                entry.fail_if(always, &Site::overflow(place), |_| Vec::new());
            });
        }
        let captured = std::mem::take(&mut leaf.captured);
        let may_fail = captured.contains(&Size::from(code::FAULT));
        let leaf = FunctionId::new(self.0.insert_full(leaf.builder.finish()).0);
        entry.when_positive(std::slice::from_ref(count), |entry| {
            entry.builder.anchor();
            let environment = captured.iter().map(|size| entry.size(size)).collect();
            let threads = parallel.map(|parallel| {
                let (threads, none, excess) = (entry.builder.param(2), entry.builder.index(0), entry.size(parallel));
                let worth_it = entry.builder.compare(Condition::Lt, none, excess);
                entry.builder.select(worth_it, threads, none)
            });
            let count = entry.size(count);
            entry.builder.push(Inst::Call { leaf, environment, count, threads });
            if may_fail {
                entry.return_if_nonzero(offset_of!(Fault, site));
            }
        });
    }
}

/// The body of a leaf whose tasks are tiles.
fn tasks(code: &mut Code, counters: &[(Symbol, Size)], body: &[Step]) {
    let (begin, end) = (code.builder.param(1), code.builder.param(2));
    let count = code.builder.apply(Op::Sub, &[end, begin]);
    let (begin, count) = (code.name(begin), code.name(count));
    code.repeat(&count, Vec::new(), |code, done, _| {
        code.heed_stop();
        let mut task = code.size(&(done + begin));
        for (at, (symbol, count)) in counters.iter().enumerate().rev() {
            let mut value = task;
            if at > 0 {
                let count = code.size(count);
                task = code.builder.apply(Op::UnsignedDiv, &[task, count]);
                let whole = code.builder.apply(Op::Mul, &[task, count]);
                value = code.builder.apply(Op::Sub, &[value, whole]);
            }
            code.bind(*symbol, value);
        }
        run(code, body);
        Vec::new()
    });
}

/// Steps that one thread runs in order.
fn run(code: &mut Code, steps: &[Step]) {
    for step in steps {
        match step {
            Step::Assert(assert) => code.assert(assert),
            Step::Repeat { symbol, span, condition: Some(condition), body } => {
                code.sequence_while(*symbol, span, condition, |code| run(code, body));
            }
            Step::Repeat { symbol, span, condition: None, body } => {
                let plainly = |code: &mut Code| code.sequence(*symbol, span, |code| run(code, body));
                match Carrying::new(*symbol, body) {
                    Some(carrying) => carrying.emit(code, *symbol, span, plainly),
                    None => plainly(code),
                }
            }
            Step::Tiles { counters, body, .. } => tiles(code, counters, body),
            Step::Read { symbol, address } => {
                let access = code::word(code.size(address).into());
                let value = code.builder.load_here(Type::INDEX, access);
                code.bind(*symbol, value);
            }
            Step::Sort(sorting) => super::sort::emit(code, sorting),
            Step::Nest(nest) => match nest.by_vectors() {
                Some(nests) => nests.iter().for_each(|nest| Analysis::new(nest, code.builder.target()).emit(code)),
                None => Analysis::new(nest, code.builder.target()).emit(code),
            },
        }
    }
}

fn tiles(code: &mut Code, counters: &[(Symbol, Size)], body: &[Step]) {
    let Some(((symbol, count), inner)) = counters.split_first() else { return run(code, body) };
    let span = Span::new(0.into(), count.clone());
    code.sequence(*symbol, &span, |code| tiles(code, inner, body));
}
