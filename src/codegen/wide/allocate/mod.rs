//! Gives virtual registers real ones, in one pass from the first instruction to the last.
//!
//! When registers run out, the value that is needed furthest ahead goes to the stack, from where it is used as a
//! memory operand if it can be. Constants are never stored, but made again. A value from outside a loop is stored
//! before the loop, and an innermost loop starts by making room for its own values, so that it has no moves or spills
//! unless those alone are too many. Nothing that the allocator adds changes the flags.

mod edges;
mod lifetimes;
mod operands;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;
use iced_x86::{Instruction, Mnemonic};
use lifetimes::{Lifetimes, LoopSpan};

use super::assemble::{Allocated, Convention, FIRST_SLOT, Item, Label};
use super::class::Class;
use super::forms::Forms;
use super::instruction::{Argument, Real, lookup};
use super::virtuals::{Constant, Contents, Node, Selected, Virtual};
use crate::base::Target;

/// Further ahead than any position.
const FAR: u64 = 1 << 40;

/// Allocates a function's registers.
pub fn allocate(function: &Selected, target: &Target, convention: Convention, forms: &mut Forms) -> Allocated {
    let lifetimes = lifetimes::analyse(function);
    let mut allocator = Allocator {
        function,
        lifetimes: &lifetimes,
        forms,
        usable: Class::ALL.map(|class| Real::usable(class, target.vector_registers())),
        out: Allocated { labels: 1, frame_bytes: FIRST_SLOT, ..Allocated::default() },
        position: 0,
        choices_seen: 0,
        holders: [None; Real::COUNT],
        occupied: 0,
        pinned: 0,
        places: SecondaryMap::with_capacity(function.virtuals.len()),
        slots: Default::default(),
        stores: Vec::new(),
        loops: Vec::new(),
        skipped_arms: Vec::new(),
    };
    function.params.into_iter().zip(convention.arguments()).for_each(|(param, real)| allocator.assign(param, real));
    allocator.release_dead();
    allocator.nodes(&function.body);
    allocator.out
}

/// What each real register holds.
type Holders = [Option<Virtual>; Real::COUNT];

/// Where a value is.
#[derive(Clone, Copy, Default)]
struct Place {
    register: Option<Real>,
    slot: Option<u32>,
    /// Whether the slot has been written on every path to here.
    is_stored: bool,
    /// The register that the edges that define the value put it in.
    arrives_in: Option<Real>,
}

/// A loop around the current position.
struct OpenLoop<'a> {
    span: &'a LoopSpan,
    /// Its list of stores.
    number: usize,
    /// The registers at the start of a pass.
    head: Holders,
    /// The set of registers that carry its values.
    carrying: u64,
}

struct Allocator<'a> {
    function: &'a Selected,
    lifetimes: &'a Lifetimes,
    forms: &'a mut Forms,
    /// The set of registers of each class.
    usable: [u64; 3],
    /// Its hot path is the one being written, even in a rare arm.
    out: Allocated,
    position: u32,
    choices_seen: usize,
    holders: Holders,
    occupied: u64,
    /// The set of registers that the current instruction needs.
    pinned: u64,
    places: SecondaryMap<Virtual, Place>,
    /// The slots of each power of two of bytes, each with the position after which it is free.
    slots: [BinaryHeap<Reverse<(u32, u32)>>; 7],
    /// What has been stored, and at which position.
    stores: Vec<(Virtual, u32)>,
    loops: Vec<OpenLoop<'a>>,
    /// The positions that bound the second arm of each choice whose first arm is around the current position.
    skipped_arms: Vec<[u32; 2]>,
}

impl Allocator<'_> {
    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            self.position += 1;
            match node {
                Node::Inst(inst) => self.inst(inst),
                Node::Copy(def, source) => {
                    let real = self.duplicate(*source, *def, true);
                    self.release_if_dead(*source);
                    self.assign(*def, real);
                }
                Node::Loop(repeated) => self.repeat(repeated),
                Node::Choice(choice) => self.choose(choice),
                Node::Return => self.out.hot.push(Item::Jump(None, Label::EXIT)),
            }
            self.pinned = 0;
        }
    }

    fn contents(&self, id: Virtual) -> Contents {
        self.function.virtuals[id]
    }

    fn held(&self) -> impl Iterator<Item = (Real, Virtual)> + use<> {
        let holders = self.holders;
        Real::each(self.occupied).filter_map(move |real| Some((real, holders[usize::from(real.0)]?)))
    }

    /// The set of registers that some values are in.
    fn registers_of(&self, ids: impl IntoIterator<Item = Virtual>) -> u64 {
        ids.into_iter().filter_map(|id| self.places[id].register).fold(0, |set, real| set | real.bit())
    }

    fn assign(&mut self, id: Virtual, real: Real) {
        self.holders[usize::from(real.0)] = Some(id);
        self.places[id].register = Some(real);
        self.occupied |= real.bit();
        self.out.written |= real.bit();
    }

    fn release(&mut self, id: Virtual) {
        if let Some(real) = self.places[id].register.take() {
            self.holders[usize::from(real.0)] = None;
            self.occupied &= !real.bit();
        }
    }

    /// Whether some path from just after the current position reads a value.
    fn is_live(&self, id: Virtual) -> bool {
        let life = &self.lifetimes.lives[id];
        if life.end <= self.position || self.skipped_arms.is_empty() {
            return life.end > self.position;
        }
        let next = self.skipped_arms.iter().rev().fold(life.uses_after(self.position).next(), |next, &[start, end]| {
            if next.is_some_and(|used| start < used && used <= end) { life.uses_after(end).next() } else { next }
        });
        next.is_some() || self.outermost_loop_after(id).is_some_and(|open| life.first_use_in(open.span).is_some())
    }

    /// The outermost open loop that starts after a value's definition.
    fn outermost_loop_after(&self, id: Virtual) -> Option<&OpenLoop<'_>> {
        self.loops.iter().find(|open| self.lifetimes.lives[id].def <= open.span.start)
    }

    fn release_if_dead(&mut self, id: Virtual) {
        if !self.is_live(id) {
            self.release(id);
        }
    }

    fn release_dead(&mut self) {
        self.held().for_each(|(_, id)| self.release_if_dead(id));
    }

    /// Whether a value could leave its register at no cost now.
    fn is_clean(&self, id: Virtual) -> bool {
        self.places[id].is_stored || self.contents(id).constant.is_some()
    }

    /// How far ahead the usual path next needs a value in the register that it has.
    fn distance(&self, id: Virtual) -> u64 {
        /// How many uses are searched for one on the usual path, which bounds the time for a value with many.
        const LOOK_AHEAD: usize = 16;
        let (life, rarity) = (&self.lifetimes.lives[id], &self.lifetimes.rarity);
        let is_usual = |&used: &u32| rarity[used as usize] <= rarity[self.position as usize];
        let next = life.uses_after(self.position).take(LOOK_AHEAD).find(is_usual);
        let ahead = |position: u32| u64::from(position.saturating_sub(self.position));
        match self.loops.last() {
            Some(open) if next.is_none_or(|used| used > open.span.end) => match life.first_use_in(open.span) {
                Some(used) if open.head.contains(&Some(id)) => ahead(open.span.end) + u64::from(used - open.span.start),
                _ => FAR + ahead(next.unwrap_or(life.end)),
            },
            _ => next.map_or(FAR, ahead),
        }
    }

    fn free(&self, class: Class) -> u64 {
        self.usable[class as usize] & !self.occupied & !self.pinned
    }

    /// The register in which a value will be wanted at the end of its loop or choice.
    fn preferred(&self, id: Virtual) -> Option<Real> {
        /// How many loops and choices ahead a value is followed.
        const MOST_EDGES: usize = 4;
        let successors = std::iter::successors(Some(id), |&id| self.lifetimes.lives[id].becomes);
        successors.skip(1).take(MOST_EDGES).find_map(|id| self.places[id].arrives_in)
    }

    /// Finds a register for a value, making room if it must, and pins it.
    fn take(&mut self, id: Virtual) -> Real {
        let class = self.contents(id).class;
        if self.free(class) == 0 {
            /// A value that needs no store counts as this many times further ahead.
            const CLEAN_BIAS: u64 = 4;
            let candidates = self.held().filter(|(real, _)| real.class() == class && self.pinned & real.bit() == 0);
            let victim =
                candidates.max_by_key(|&(_, id)| self.distance(id) * if self.is_clean(id) { CLEAN_BIAS } else { 1 });
            self.evict(victim.expect("an instruction has fewer operands than there are registers").1);
        }
        let (free, carrying) = (self.free(class), self.loops.last().map_or(0, |open| open.carrying));
        let sets = [self.preferred(id).map_or(0, Real::bit) & free, free & !carrying, free];
        let real = sets.into_iter().flat_map(Real::each).next().expect("room has been made");
        self.pinned |= real.bit();
        real
    }

    /// A slot of a value's size that nothing else needs between two positions.
    fn new_slot(&mut self, id: Virtual, from: u32, to: u32) -> u32 {
        let bytes = u32::from(self.contents(id).bytes);
        let slots = &mut self.slots[bytes.ilog2() as usize];
        let offset = match slots.peek() {
            Some(&Reverse((free_after, offset))) if free_after < from => {
                slots.pop();
                offset
            }
            _ => {
                self.out.frame_bytes = self.out.frame_bytes.next_multiple_of(bytes) + bytes;
                self.out.frame_bytes - bytes
            }
        };
        slots.push(Reverse((to, offset)));
        offset
    }

    /// Takes a value out of its register, storing it if need be: before the loops that it does not change in.
    fn evict(&mut self, id: Virtual) {
        if let Some(real) = self.places[id].register.filter(|_| !self.is_clean(id)) {
            let life = &self.lifetimes.lives[id];
            let slot = self.places[id].slot.unwrap_or_else(|| self.new_slot(id, life.def, life.end));
            (self.places[id].slot, self.places[id].is_stored) = (Some(slot), true);
            match self.outermost_loop_after(id) {
                Some(open) => {
                    let (number, start) = (open.number, open.span.start);
                    let at_head = open.head.iter().position(|&holder| holder == Some(id));
                    let store = self.store(id, Real(at_head.expect("what is not stored is in a register") as u8), slot);
                    self.out.stores[number].push(store);
                    self.stores.push((id, start));
                }
                None => {
                    let store = self.store(id, real, slot);
                    self.out.hot.push(Item::Instruction(store));
                    self.stores.push((id, self.position));
                }
            }
        }
        self.release(id);
    }

    fn store(&mut self, id: Virtual, real: Real, slot: u32) -> Instruction {
        let arguments = [Argument::stack(slot), Argument::Register(real, self.contents(id).bytes)];
        lookup(self.forms, move_mnemonic(real.class()), &arguments)
    }

    fn emit(&mut self, mnemonic: Mnemonic, arguments: &[Argument]) {
        self.out.hot.push(Item::Instruction(lookup(self.forms, mnemonic, arguments)));
    }

    /// Where in memory a value is that has no register, if it is anywhere.
    fn in_memory(&self, id: Virtual) -> Option<Argument> {
        match self.contents(id).constant {
            Some(Constant::Pooled(offset)) => Some(Argument::pool(offset)),
            Some(_) => None,
            None => self.places[id].slot.map(Argument::stack),
        }
    }

    /// Writes a value to a register, from wherever it is.
    fn copy_into(&mut self, real: Real, id: Virtual) {
        let Contents { class, bytes, constant } = self.contents(id);
        let destination = Argument::Register(real, bytes);
        match (constant, self.places[id].register) {
            (Some(Constant::Zero), _) => self.emit(Mnemonic::Vxorps, &[Argument::Register(real, 16); 3]),
            (Some(Constant::Integer(value)), _) => self.emit(Mnemonic::Mov, &[destination, Argument::Immediate(value)]),
            (Some(Constant::Address(offset)), _) => self.emit(Mnemonic::Lea, &[destination, Argument::pool(offset)]),
            (_, Some(source)) => self.emit(move_mnemonic(class), &[destination, Argument::Register(source, bytes)]),
            (_, None) => {
                debug_assert!(self.is_clean(id), "{id} is in no register, and was never stored");
                let source = self.in_memory(id).expect("what is in no register is in memory");
                self.emit(move_mnemonic(class), &[destination, source]);
            }
        }
    }

    /// Puts a value in a register, if it has none, and pins that.
    fn fetch(&mut self, id: Virtual) -> Real {
        let real = self.places[id].register.unwrap_or_else(|| {
            let real = self.take(id);
            self.copy_into(real, id);
            self.assign(id, real);
            real
        });
        self.pinned |= real.bit();
        real
    }

    /// A pinned register that holds a value and that `def` may overwrite: the value's own, if that can be spared.
    fn duplicate(&mut self, source: Virtual, def: Virtual, may_reuse: bool) -> Real {
        let own = self.places[source].register;
        self.pinned |= own.map_or(0, Real::bit);
        if let Some(real) = own.filter(|_| may_reuse && !self.is_live(source)) {
            self.release(source);
            return real;
        }
        let real = self.take(def);
        self.copy_into(real, source);
        real
    }
}

fn move_mnemonic(class: Class) -> Mnemonic {
    match class {
        Class::General => Mnemonic::Mov,
        Class::Vector => Mnemonic::Vmovups,
        Class::Mask => Mnemonic::Kmovd,
    }
}
