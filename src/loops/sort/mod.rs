//! The code of a sort. It is built here, and not called in a library, so that an object needs nothing but libc.
//!
//! Elements become integer *items* that order as they do. Sorting networks make short runs of those in registers, and
//! the runs are merged, also by networks. The time does not depend on the data.

mod items;
mod least;
mod merge;
mod network;

use self::network::Items;
use super::{Access, Block, Code, Lane, Op, Part, Type, Value};
use crate::base::{Size, Target};
use crate::schedule::sort::{Chunk, Sorting, Work};

/// The vectors in half a network. With two, a merge has enough independent work to hide the latency of its steps.
const UNIT_VECTORS: usize = 2;
/// The bytes of the narrowest vector that is worth using.
const NARROWEST: usize = 16;

/// Builds one piece of work on a row.
pub fn emit(code: &mut Code, plan: &Sorting) {
    let sorter = Sorter::new(plan, code.builder.target());
    let (length, count) = (&plan.length, plan.length.at_most(&plan.wanted));
    let part_of = |chunk: &Chunk, all: &Size| {
        let start = &chunk.number * chunk.width;
        ((all - &start).at_most(chunk.width), start)
    };
    code.builder.fence();
    match &plan.work {
        Work::Whole => {
            sorter.read(code, &0.into(), length, &plan.buffers[0]);
            let [sorted, _] = sorter.sort(code, &plan.buffers, length, length);
            sorter.write(code, &sorted, &0.into(), &count);
            sorter.finish(code, &sorted);
        }
        Work::Least(room) => {
            code.when_positive(std::slice::from_ref(&count), |code| {
                let sorted = sorter.least(code, &count, room);
                sorter.write(code, &sorted, &0.into(), &count);
            });
            sorter.finish(code, &plan.buffers[0]);
        }
        Work::Chunk(chunk) => {
            let (count, start) = part_of(chunk, length);
            let mut buffers = plan.buffers.each_ref().map(|buffer| sorter.advance(buffer, &start));
            // Every chunk takes the same rounds of merges, and must end in the first buffer.
            buffers.rotate_left((chunk.width / sorter.run()).ilog2() as usize % 2);
            sorter.read(code, &start, &count, &buffers[0]);
            sorter.sort(code, &buffers, &count, &chunk.width.into());
        }
        Work::Merge { chunk, level } => sorter.merge_chunk(code, chunk, level),
        Work::Write(chunk) => {
            let (count, start) = part_of(chunk, &count);
            sorter.write(code, &plan.buffers[0], &start, &count);
        }
        Work::Finish => sorter.finish(code, &plan.buffers[0]),
    }
    code.builder.fence();
}

/// A sort, and the shape of its networks.
struct Sorter<'a> {
    plan: &'a Sorting,
    /// The items of a vector.
    lanes: usize,
    /// The vectors in half a network.
    vectors: usize,
}

impl<'a> Sorter<'a> {
    /// A row that is known to be short gets the smallest network that holds it.
    fn new(plan: &'a Sorting, target: &Target) -> Self {
        let bytes = plan.item.word().bytes();
        let length = plan.length.as_constant().and_then(|length| usize::try_from(length).ok());
        let unit = length.map_or(usize::MAX, |length| length.next_power_of_two() / 2);
        let lanes = unit.clamp(NARROWEST / bytes, target.vector_bytes() / bytes);
        Sorter { plan, lanes, vectors: (unit / lanes).clamp(1, UNIT_VECTORS) }
    }

    /// The type of one word of some items.
    fn word(&self, lanes: usize) -> Type {
        Type::new(Lane::integer(self.plan.item.word().bytes()), lanes)
    }

    /// The address so many items further on.
    fn advance(&self, address: &Size, items: &Size) -> Size {
        items * self.plan.item.word().bytes() as i64 + address
    }

    fn access(&self, code: &mut Code, address: &Size, word: usize) -> Access {
        let address = code.address(&(&self.plan.plane * word as i64 + address));
        Access { address, element: self.plan.item.word(), part: Part::All }
    }

    fn load(&self, code: &mut Code, address: &Size, lanes: usize) -> Items {
        let load = |word| {
            let access = self.access(code, address, word);
            code.builder.load_here(self.word(lanes), access)
        };
        (0..self.plan.item.words()).map(load).collect()
    }

    fn store(&self, code: &mut Code, address: &Size, items: &[Value]) {
        for (word, &value) in items.iter().enumerate() {
            let access = self.access(code, address, word);
            code.builder.store(value, access);
        }
    }
}

/// The first number in `lo..hi` of which `holds` is false, or else `hi`. It must be true of just those before.
fn partition_point(code: &mut Code, lo: &Size, hi: &Size, holds: impl FnOnce(&mut Code, &Size) -> Value) -> Size {
    let ends = vec![code.size(lo), code.size(hi)];
    let is_open = |code: &mut Code, ends: &[Value]| vec![code.name(ends[1]) - code.name(ends[0]) - 1];
    let ends = code.repeat_while(ends, is_open, |code, ends| {
        let sum = code.builder.apply(Op::Add, &ends);
        let middle = code.builder.apply_bits(Op::Shr, sum, 1);
        let (named, after) = (code.name(middle), code.builder.apply_bits(Op::Add, middle, 1));
        let is_before = holds(code, &named);
        vec![code.builder.select(is_before, after, ends[0]), code.builder.select(is_before, ends[1], middle)]
    });
    code.name(ends[0])
}

/// Passes `values` through `body` if a condition holds, which it seldom does.
fn seldom(
    code: &mut Code,
    condition: Value,
    values: Vec<Value>,
    body: impl FnOnce(&mut Code, Vec<Value>) -> Vec<Value>,
) -> Vec<Value> {
    let taken = code.arm(|code| body(code, values.clone()));
    code.builder.choose(condition, true, [taken, Block::yielding(values)])
}
