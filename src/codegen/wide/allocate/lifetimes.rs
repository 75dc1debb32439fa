//! Numbers the steps of a function, and finds where each register is needed.
//!
//! An instruction or a copy takes one position. A loop takes one before its body, where it reads its initial values,
//! and one after. A choice takes one before its arms and one after each, where it reads what the arm yields.

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use itertools::Itertools;
use smallvec::SmallVec;

use crate::codegen::wide::virtuals::{Choice, Contents, Loop, Node, Operand, Selected, Virtual};

/// The weight of a use that can read memory in the place of a register.
const FLEXIBLE_USE: u32 = 1;
/// The weight of a use that needs a register, and so a load if the value has none.
const REGISTER_USE: u32 = 2;

/// When one register is needed.
#[derive(Clone, Default)]
pub struct Life {
    /// Where it is defined: 0 for constants and parameters.
    pub def: u32,
    /// Its last use, or the end of the outermost loop that uses it and does not define it.
    pub end: u32,
    uses: SmallVec<[u32; 4]>,
    /// The value that an edge will turn it into, perhaps after updates in place.
    pub becomes: Option<Virtual>,
}

impl Life {
    /// Its uses after a position.
    pub fn uses_after(&self, position: u32) -> impl Iterator<Item = u32> {
        self.uses[self.uses.partition_point(|&used| used <= position)..].iter().copied()
    }

    /// Its first use in a loop.
    pub fn first_use_in(&self, span: &LoopSpan) -> Option<u32> {
        self.uses_after(span.start).next().filter(|&used| used <= span.end)
    }
}

/// What is known of a loop.
#[derive(Clone, Default)]
pub struct LoopSpan {
    /// The position before its body.
    pub start: u32,
    /// The position after its body.
    pub end: u32,
    /// Whether its usual path has no other loop. The rest is known only then.
    pub innermost: bool,
    /// The most registers of each class that its own values need at once.
    pub pressure: [usize; 3],
    /// What its usual path reads from outside it: first what gains most from a register.
    pub invariants: Vec<Virtual>,
}

/// What is known of a function.
#[derive(Default)]
pub struct Lifetimes {
    /// Of each register.
    pub lives: SecondaryMap<Virtual, Life>,
    /// Of each loop, in the order of their starts.
    pub loops: Vec<LoopSpan>,
    /// The positions after the two arms of each choice, in the order of their starts.
    pub choices: Vec<[u32; 2]>,
    /// How many rare arms are around each position.
    pub rarity: Vec<u16>,
}

/// Analyses a function.
pub fn analyse(function: &Selected) -> Lifetimes {
    let lives = SecondaryMap::with_capacity(function.virtuals.len());
    let found = Lifetimes { lives, rarity: vec![0], ..Lifetimes::default() };
    let mut walk = Walk { virtuals: &function.virtuals, found, open: Vec::new(), defined: Vec::new(), rarity: 0 };
    walk.nodes(&function.body);
    follow_edges(&function.body, &mut walk.found.lives);
    walk.found
}

/// Notes, from the last step to the first, what each value will become.
fn follow_edges(nodes: &[Node], lives: &mut SecondaryMap<Virtual, Life>) {
    let inherit = |lives: &mut SecondaryMap<Virtual, Life>, source: Virtual, def: Virtual| {
        lives[source].becomes = lives[source].becomes.or(lives[def].becomes);
    };
    for node in nodes.iter().rev() {
        match node {
            Node::Copy(def, source) => inherit(lives, *source, *def),
            Node::Inst(inst) => {
                if let Some(&Operand::Tied(def, source)) = inst.operands.first() {
                    inherit(lives, source, def.id);
                }
            }
            Node::Loop(Loop { carried, body, .. }) => {
                for carry in carried {
                    inherit(lives, carry.init, carry.result);
                    lives[carry.next].becomes = Some(carry.current);
                }
                follow_edges(body, lives);
            }
            Node::Choice(Choice { arms, results, .. }) => {
                for (body, yields) in arms {
                    yields.iter().zip(results).for_each(|(&value, &result)| lives[value].becomes = Some(result));
                    follow_edges(body, lives);
                }
            }
            Node::Return => {}
        }
    }
}

/// A loop whose end has not been reached.
struct Open {
    span: LoopSpan,
    rarity: u16,
    /// What its usual path reads from outside it, with the weight of each use.
    reads: Vec<(Virtual, u32)>,
    /// What it reads that is defined just outside it.
    outlived_by: Vec<Virtual>,
}

struct Walk<'a> {
    virtuals: &'a PrimaryMap<Virtual, Contents>,
    found: Lifetimes,
    open: Vec<Open>,
    /// Every register so far, in the order of definition.
    defined: Vec<Virtual>,
    rarity: u16,
}

impl Walk<'_> {
    fn position(&self) -> u32 {
        self.found.rarity.len() as u32 - 1
    }

    fn advance(&mut self) -> u32 {
        self.found.rarity.push(self.rarity);
        self.position()
    }

    fn define(&mut self, id: Virtual, position: u32) {
        (self.found.lives[id].def, self.found.lives[id].end) = (position, position);
        self.defined.push(id);
    }

    /// Notes a use at the current position.
    fn read(&mut self, id: Virtual, weight: u32) {
        let position = self.position();
        let life = &mut self.found.lives[id];
        life.uses.push(position);
        life.end = position;
        if let Some(outermost) = self.open.iter_mut().find(|open| life.def <= open.span.start) {
            outermost.outlived_by.push(id);
        }
        if let Some(inner) =
            self.open.last_mut().filter(|open| life.def <= open.span.start && open.rarity == self.rarity)
        {
            inner.reads.push((id, weight));
        }
    }

    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            let position = self.advance();
            match node {
                Node::Inst(inst) => {
                    for (at, operand) in (0..).zip(&inst.operands) {
                        let is_flexible = inst.form.flexible == Some(at) && operand.source().is_some();
                        let weight = if is_flexible { FLEXIBLE_USE } else { REGISTER_USE };
                        operand.uses().for_each(|id| self.read(id, weight));
                        operand.def().into_iter().for_each(|id| self.define(id, position));
                    }
                }
                Node::Copy(def, source) => {
                    self.read(*source, FLEXIBLE_USE);
                    self.define(*def, position);
                }
                Node::Loop(repeated) => self.repeat(repeated, position),
                Node::Choice(choice) => self.choose(choice),
                Node::Return => {}
            }
        }
    }

    fn choose(&mut self, choice: &Choice) {
        let number = self.found.choices.len();
        self.found.choices.push([0; 2]);
        for (arm, (body, yields)) in choice.arms.iter().enumerate() {
            let rarity = u16::from(choice.rare && arm == 1);
            self.rarity += rarity;
            self.nodes(body);
            self.found.choices[number][arm] = self.advance();
            yields.iter().for_each(|&value| self.read(value, FLEXIBLE_USE));
            self.rarity -= rarity;
        }
        choice.results.iter().for_each(|&result| self.define(result, self.position()));
    }

    fn repeat(&mut self, repeated: &Loop, start: u32) {
        repeated.carried.iter().for_each(|carry| self.read(carry.init, FLEXIBLE_USE));
        if let Some(outer) = self.open.last_mut().filter(|outer| outer.rarity == self.rarity) {
            outer.span.innermost = false;
        }
        let (number, first_defined) = (self.found.loops.len(), self.defined.len());
        self.found.loops.push(LoopSpan::default());
        let span = LoopSpan { start, innermost: true, ..LoopSpan::default() };
        self.open.push(Open { span, rarity: self.rarity, reads: Vec::new(), outlived_by: Vec::new() });
        // One more position lies inside the loop and before its body, for what it carries to be defined at.
        let head = self.advance();
        repeated.carried.iter().for_each(|carry| self.define(carry.current, head));
        self.nodes(&repeated.body);
        let end = self.advance();
        repeated.carried.iter().for_each(|carry| self.read(carry.next, FLEXIBLE_USE));
        let Open { mut span, mut reads, outlived_by, .. } = self.open.pop().expect("the loop is open");
        span.end = end;
        // The next pass needs them, even after the last position of this one.
        outlived_by.into_iter().for_each(|id| self.found.lives[id].end = end + 1);
        if span.innermost {
            span.pressure = self.pressure(&span, &self.defined[first_defined..]);
            reads.sort_unstable();
            let gains =
                reads.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|read| read.1).sum::<u32>()));
            span.invariants = gains.sorted_by_key(|&(_, gain)| Reverse(gain)).map(|(id, _)| id).collect();
        }
        self.found.loops[number] = span;
        let after = self.advance();
        repeated.carried.iter().for_each(|carry| self.define(carry.result, after));
    }

    fn pressure(&self, span: &LoopSpan, own: &[Virtual]) -> [usize; 3] {
        let mut changes = vec![[0isize; 3]; (span.end - span.start) as usize + 1];
        for &id in own {
            let (life, class) = (&self.found.lives[id], self.virtuals[id].class as usize);
            if self.found.rarity[life.def as usize] == self.rarity {
                changes[(life.def - span.start) as usize][class] += 1;
                changes[(life.end.max(life.def + 1).min(span.end) - span.start) as usize][class] -= 1;
            }
        }
        std::array::from_fn(|class| {
            let counts = changes.iter().scan(0, |live, change| {
                *live += change[class];
                Some(*live)
            });
            counts.max().unwrap_or(0) as usize
        })
    }
}
