//! Merges the predicates of all patterns into one decision tree, asking first what most of them ask.

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::flatten::Flat;
use super::predicate::{Answer, PredicateId, Vocabulary};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct NodeId(u32);
entity_impl!(NodeId, "n");

pub(super) enum Action {
    Bool(PredicateId, Answer, NodeId),
    /// The cases are sorted by answer.
    Switch(PredicateId, IndexMap<Answer, NodeId, FxBuildHasher>),
    /// The pattern with this number matches.
    Success(usize),
    Exit,
}

pub(super) struct Node {
    pub action: Action,
    /// What to try next: after a wrong answer, and also once the subtree under a right one is used up. With none, the
    /// search goes on at the nearest ancestor's.
    pub failure: Option<NodeId>,
    /// The highest benefit of a pattern here or in the subtree under a right answer.
    pub benefit: u16,
}

pub(super) struct Tree {
    pub nodes: PrimaryMap<NodeId, Node>,
    pub root: NodeId,
}

/// A place where a node can hang.
#[derive(Clone, Copy)]
enum Slot {
    Root,
    Case(NodeId, Answer),
    Failure(NodeId),
}

impl Tree {
    /// The number of some pattern that a node leads to.
    pub fn pattern_under<'t>(&'t self, mut node: &'t Node) -> Option<usize> {
        loop {
            node = match &node.action {
                Action::Bool(.., child) => &self.nodes[*child],
                Action::Switch(_, cases) => &self.nodes[*cases.first()?.1],
                Action::Success(pattern) => return Some(*pattern),
                Action::Exit => return None,
            };
        }
    }

    pub fn build(patterns: &[Flat], vocabulary: &Vocabulary) -> Tree {
        let mut rank = SecondaryMap::<PredicateId, usize>::new();
        let order = after_prerequisites(by_score(patterns, vocabulary), vocabulary);
        for (number, predicate) in order.into_iter().enumerate() {
            rank[predicate] = number;
        }
        let mut builder = Builder::default();
        for (number, pattern) in patterns.iter().enumerate() {
            let predicates =
                pattern.predicates.iter().copied().sorted_by_key(|&(id, _)| rank[id]).dedup().collect_vec();
            // A pattern that wants two answers to one question matches nothing.
            if predicates.iter().tuple_windows().all(|(a, b)| a.0 != b.0) {
                builder.thread(number, pattern.benefit, &predicates);
            }
        }
        builder.finish()
    }
}

/// Every predicate, the most shared first.
///
/// Its `primary` score is how often it is asked. Ties go to the one whose patterns ask the more shared predicates: its
/// `secondary` score sums the squares of their primary ones.
fn by_score(patterns: &[Flat], vocabulary: &Vocabulary) -> Vec<PredicateId> {
    let mut primary = SecondaryMap::<PredicateId, u64>::new();
    let mut secondary = SecondaryMap::<PredicateId, u64>::new();
    for &(id, _) in patterns.iter().flat_map(|pattern| &pattern.predicates) {
        primary[id] += 1;
    }
    for pattern in patterns {
        let asked = pattern.predicates.iter().map(|&(id, _)| id).sorted_unstable().dedup().collect_vec();
        let total: u64 = asked.iter().map(|&id| primary[id].pow(2)).sum();
        for id in asked {
            secondary[id] = secondary[id].saturating_add(total);
        }
    }
    let keyed = vocabulary.predicates.iter().map(|(id, &(position, question))| {
        let place = (vocabulary.depth(position), vocabulary.positions[position].rank(), question.rank());
        (Reverse((primary[id], secondary[id])), place, id)
    });
    keyed.sorted_unstable().map(|(.., id)| id).collect()
}

/// The same order, except that a predicate waits for those that bind what it reads.
fn after_prerequisites(mut pending: Vec<PredicateId>, vocabulary: &Vocabulary) -> Vec<PredicateId> {
    let mut is_placed = SecondaryMap::<PredicateId, bool>::new();
    let mut waiting = SecondaryMap::<PredicateId, Vec<PredicateId>>::new();
    let mut order = Vec::new();
    pending.reverse();
    while let Some(predicate) = pending.pop() {
        let missing = vocabulary.prerequisites(predicate).find(|&other| !is_placed[other]);
        if let Some(missing) = missing {
            waiting[missing].push(predicate);
        } else {
            is_placed[predicate] = true;
            order.push(predicate);
            pending.extend(waiting[predicate].drain(..).rev());
        }
    }
    order
}

#[derive(Default)]
struct Builder {
    nodes: PrimaryMap<NodeId, Node>,
    root: Option<NodeId>,
}

impl Builder {
    /// Adds a path through these predicates, in order, to a pattern's success. It shares the nodes that exist.
    fn thread(&mut self, pattern: usize, benefit: u16, predicates: &[(PredicateId, Answer)]) {
        let mut slot = Slot::Root;
        for &(predicate, answer) in predicates {
            let (end, found) =
                self.along_failures(slot, |action| matches!(action, Action::Switch(asked, _) if *asked == predicate));
            let switch = found.unwrap_or_else(|| self.insert(end, Action::Switch(predicate, IndexMap::default())));
            self.nodes[switch].benefit = benefit.max(self.nodes[switch].benefit);
            slot = Slot::Case(switch, answer);
        }
        let success = self.insert(slot, Action::Success(pattern));
        self.nodes[success].benefit = benefit;
    }

    /// Follows failure edges to the first node that is wanted, or else to the empty slot at their end.
    fn along_failures(&self, mut slot: Slot, is_wanted: impl Fn(&Action) -> bool) -> (Slot, Option<NodeId>) {
        loop {
            match self.content(slot) {
                Some(node) if !is_wanted(&self.nodes[node].action) => slot = Slot::Failure(node),
                found => return (slot, found),
            }
        }
    }

    fn content(&self, slot: Slot) -> Option<NodeId> {
        match slot {
            Slot::Root => self.root,
            Slot::Failure(node) => self.nodes[node].failure,
            Slot::Case(node, answer) => match &self.nodes[node].action {
                Action::Switch(_, cases) => cases.get(&answer).copied(),
                _ => None,
            },
        }
    }

    /// Puts a new node in a slot. What was there becomes its failure edge.
    fn insert(&mut self, slot: Slot, action: Action) -> NodeId {
        let new = self.nodes.push(Node { action, failure: self.content(slot), benefit: 0 });
        match slot {
            Slot::Root => self.root = Some(new),
            Slot::Failure(node) => self.nodes[node].failure = Some(new),
            Slot::Case(node, answer) => {
                if let Action::Switch(_, cases) = &mut self.nodes[node].action {
                    cases.insert(answer, new);
                }
            }
        }
        new
    }

    fn finish(mut self) -> Tree {
        let exit = self.insert(self.along_failures(Slot::Root, |_| false).0, Action::Exit);
        for node in self.nodes.values_mut() {
            if let Action::Switch(predicate, cases) = &mut node.action {
                cases.sort_unstable_keys();
                if let Ok((&answer, &child)) = cases.iter().exactly_one() {
                    node.action = Action::Bool(*predicate, answer, child);
                }
            }
        }
        Tree { root: self.root.unwrap_or(exit), nodes: self.nodes }
    }
}
