//! Loops and choices, where paths meet and must agree on where values are.

use super::lifetimes::LoopSpan;
use super::{Allocator, Holders, OpenLoop};
use crate::codegen::wide::assemble::{Item, Label};
use crate::codegen::wide::class::Class;
use crate::codegen::wide::instruction::Real;
use crate::codegen::wide::virtuals::{Choice, Loop, Node, Virtual};

/// Where an edge leaves a value.
#[derive(Clone, Copy)]
enum Destination {
    Register(Real),
    Slot(u32),
}

impl Allocator<'_> {
    fn new_label(&mut self) -> Label {
        self.out.labels += 1;
        Label(self.out.labels - 1)
    }

    fn restore(&mut self, holders: Holders) {
        self.held().for_each(|(_, id)| self.release(id));
        (0..).map(Real).zip(holders).for_each(|(real, id)| id.into_iter().for_each(|id| self.assign(id, real)));
    }

    /// Moves values to their destinations, all at once. Any other value in a register that is wanted is evicted.
    fn arrange(&mut self, moves: &[(Virtual, Destination)]) {
        let mut pending = Vec::new();
        for &(id, destination) in moves {
            match destination {
                Destination::Register(real) => pending.push((id, real)),
                Destination::Slot(slot) => {
                    self.pinned = 0;
                    let real = self.fetch(id);
                    let store = self.store(id, real, slot);
                    self.out.hot.push(Item::Instruction(store));
                    self.release(id);
                }
            }
        }
        self.pinned = pending.iter().fold(0, |set, (_, real)| set | real.bit());
        let strangers = self
            .held()
            .filter(|&(real, id)| self.pinned & real.bit() != 0 && pending.iter().all(|wanted| wanted.0 != id));
        strangers.collect::<Vec<_>>().into_iter().for_each(|(_, id)| self.evict(id));
        pending.retain(|&(id, real)| self.places[id].register != Some(real));
        while !pending.is_empty() {
            match pending.iter().position(|(_, real)| self.occupied & real.bit() == 0) {
                Some(ready) => {
                    let (id, real) = pending.swap_remove(ready);
                    self.relocate(id, real);
                }
                // What is left is cycles, one of which is broken by taking a value out of it.
                None => {
                    let (id, wanted) = pending[0];
                    match Real::each(self.free(wanted.class())).next() {
                        Some(spare) => self.relocate(id, spare),
                        None => self.evict(id),
                    }
                }
            }
        }
        self.pinned = 0;
    }

    fn relocate(&mut self, id: Virtual, real: Real) {
        self.copy_into(real, id);
        self.release(id);
        self.assign(id, real);
    }

    /// Where the first edge to define `value` leaves it: where `source` is. The value is needed between two positions.
    fn settle(&mut self, source: Virtual, value: Virtual, from: u32, to: u32) -> Destination {
        self.places[value].arrives_in = self.places[source].register;
        match self.places[source].register {
            Some(real) => Destination::Register(real),
            None => Destination::Slot(self.new_slot(value, from, to)),
        }
    }

    /// Says that what an edge has left somewhere is now `value`.
    fn arrive(&mut self, source: Virtual, value: Virtual, destination: Destination) {
        self.release(source);
        match destination {
            Destination::Register(real) => self.assign(value, real),
            Destination::Slot(slot) => (self.places[value].slot, self.places[value].is_stored) = (Some(slot), true),
        }
    }

    /// Keeps in registers, or loads, as many values from outside an innermost loop as leave room for its own.
    fn make_room(&mut self, span: &LoopSpan, inits: &[Virtual]) {
        self.pinned = self.registers_of(inits.iter().copied());
        let outsiders: Vec<_> = self.held().filter(|(real, _)| self.pinned & real.bit() == 0).collect();
        for class in Class::ALL {
            let mut kept: Vec<Virtual> =
                span.invariants.iter().copied().filter(|&id| self.contents(id).class == class).collect();
            let own = span.pressure[class as usize];
            let mut room = (self.usable[class as usize].count_ones() as usize).saturating_sub(own);
            if kept.len() > room {
                // One register is left for loading the others.
                room = room.saturating_sub(1);
                kept.truncate(room);
            }
            let mut idle: Vec<Virtual> = outsiders
                .iter()
                .filter(|(real, id)| real.class() == class && !kept.contains(id))
                .map(|held| held.1)
                .collect();
            idle.sort_by_key(|&id| (self.is_clean(id), self.distance(id)));
            // A spare register lets a carried value return to its own without a move.
            idle.into_iter().skip((room - kept.len()).saturating_sub(1)).for_each(|id| self.evict(id));
            self.pinned |= self.registers_of(kept.iter().copied());
            kept.into_iter().for_each(|id| _ = self.fetch(id));
        }
        self.pinned = 0;
    }

    pub(super) fn repeat(&mut self, repeated: &Loop) {
        let (number, carried) = (self.out.stores.len(), &repeated.carried);
        let (span, lives) = (&self.lifetimes.loops[number], &self.lifetimes.lives);
        let inits: Vec<Virtual> = carried.iter().map(|carry| carry.init).collect();
        if span.innermost {
            self.make_room(span, &inits);
        } else {
            for (_, id) in self.held() {
                if self.contents(id).constant.is_some() {
                    self.release(id);
                }
            }
        }
        let destinations: Vec<Destination> = carried
            .iter()
            .map(|carry| self.settle(carry.init, carry.current, span.start, lives[carry.result].end))
            .collect();
        self.arrange(&inits.iter().copied().zip(destinations.iter().copied()).collect::<Vec<_>>());
        carried.iter().zip(&destinations).for_each(|(carry, &to)| self.arrive(carry.init, carry.current, to));

        let head = self.new_label();
        self.out.stores.push(Vec::new());
        self.out.hot.push(Item::Stores(number));
        self.out.hot.extend(span.innermost.then_some(Item::Align));
        self.out.hot.push(Item::Label(head));
        let outsiders: Vec<_> = self.held().filter(|&(_, id)| lives[id].def <= span.start).collect();
        let carrying = outsiders.iter().fold(self.occupied, |set, (real, _)| set & !real.bit());
        self.loops.push(OpenLoop { span, number, head: self.holders, carrying });
        self.position += 1;
        self.release_dead();
        self.nodes(&repeated.body);
        self.position += 1;

        let mut moves: Vec<_> = carried.iter().map(|carry| carry.next).zip(destinations.iter().copied()).collect();
        for (real, id) in outsiders {
            // A value that the loop does not read need not come back once it has left.
            if lives[id].first_use_in(span).is_some() || self.places[id].register == Some(real) {
                moves.push((id, Destination::Register(real)));
            } else {
                self.evict(id);
            }
        }
        self.arrange(&moves);
        self.out.hot.push(Item::Jump(Some(repeated.repeat), head));
        self.loops.pop();
        self.position += 1;
        carried.iter().zip(&destinations).for_each(|(carry, &to)| self.arrive(carry.next, carry.result, to));
        self.release_dead();
    }

    /// Forgets the stores made after a position, which only one path has made, and gives what they stored.
    fn forget_stores(&mut self, first: usize, after: u32) -> Vec<Virtual> {
        let forgotten: Vec<Virtual> =
            self.stores.extract_if(first.., |store| store.1 > after).map(|store| store.0).collect();
        forgotten.iter().for_each(|&id| self.places[id].is_stored = false);
        forgotten
    }

    fn arm(&mut self, body: &[Node]) {
        self.release_dead();
        self.nodes(body);
        self.position += 1;
    }

    /// The first arm settles where values are afterwards, and the second follows it.
    pub(super) fn choose(&mut self, choice: &Choice) {
        let [(first_body, first_yields), (second_body, second_yields)] = &choice.arms;
        let lives = &self.lifetimes.lives;
        let (start, entry, first_store) = (self.position, self.holders, self.stores.len());
        let (second, join) = (self.new_label(), self.new_label());
        self.out.hot.push(Item::Jump(Some(choice.second_if), second));

        self.skipped_arms.push(self.lifetimes.choices[self.choices_seen]);
        self.choices_seen += 1;
        self.arm(first_body);
        let settle = |(&source, &result): (&Virtual, &Virtual)| self.settle(source, result, start, lives[result].end);
        let destinations: Vec<Destination> = first_yields.iter().zip(&choice.results).map(settle).collect();
        self.arrange(&first_yields.iter().copied().zip(destinations.iter().copied()).collect::<Vec<_>>());
        first_yields.iter().for_each(|&id| self.release(id));
        self.release_dead();
        self.skipped_arms.pop();
        let mut stored = self.forget_stores(first_store, start);
        // The second arm need not load what the first happened to.
        self.held().filter(|(_, id)| !entry.contains(&Some(*id))).for_each(|(_, id)| self.release(id));
        stored.retain(|&id| self.places[id].register.is_none());
        let (exit, survivors) = (self.holders, self.held());

        let first_code = std::mem::take(&mut self.out.hot);
        self.restore(entry);
        self.arm(second_body);
        let survivors = survivors.map(|(real, id)| (id, Destination::Register(real)));
        let moves: Vec<_> = second_yields.iter().copied().zip(destinations.iter().copied()).chain(survivors).collect();
        let others: Vec<_> = self.held().filter(|&(_, id)| moves.iter().all(|wanted| wanted.0 != id)).collect();
        others.into_iter().for_each(|(_, id)| if self.is_live(id) { self.evict(id) } else { self.release(id) });
        self.arrange(&moves);
        self.forget_stores(first_store, start);
        let second_code = std::mem::replace(&mut self.out.hot, first_code);
        self.lay_out(second_code, choice.rare, second, join);

        self.restore(exit);
        for id in stored {
            self.places[id].is_stored = true;
            self.stores.push((id, self.position));
        }
        (second_yields.iter().zip(&choice.results).zip(destinations))
            .for_each(|((&id, &result), to)| self.arrive(id, result, to));
        self.release_dead();
    }

    /// Puts the second arm of a choice after the first, or out of the way.
    fn lay_out(&mut self, code: Vec<Item>, rare: bool, start: Label, join: Label) {
        let leave = Item::Jump(None, join);
        if rare && !code.is_empty() {
            self.out.cold.push(Item::Label(start));
            self.out.cold.extend(code.into_iter().chain([leave]));
        } else {
            self.out.hot.extend((!code.is_empty()).then_some(leave));
            self.out.hot.push(Item::Label(start));
            self.out.hot.extend(code);
        }
        self.out.hot.push(Item::Label(join));
    }
}
