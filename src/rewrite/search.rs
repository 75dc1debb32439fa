//! Walks the matcher tree to find every pattern that matches at an operation.

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::native::Test;
use super::pattern::Constant;
use super::predicate::{Answer, ConstantId, ConstraintId, NameId, Position, PositionId, PredicateId, Question};
use super::tree::{Action, NodeId};
use super::{Entity, Kind, Matcher};
use crate::ir::{self, Module, Name, OpId, Use};

/// One way in which a pattern matches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Match {
    /// The pattern's position in [`Matcher::patterns`].
    pub pattern: usize,
    /// What is bound to the handles that its rewrite reads, in the order of their definitions.
    pub captures: Vec<Entity>,
}

/// A matcher whose names and constants have been looked up in one module.
pub struct Search<'a, S> {
    pub(super) matcher: &'a Matcher<S>,
    names: PrimaryMap<NameId, Name>,
    name_ids: SecondaryMap<Name, Option<NameId>>,
    /// A constant is missing if it is nested too deep to be read again.
    constants: PrimaryMap<ConstantId, Option<Entity>>,
    constant_ids: FxHashMap<Entity, ConstantId>,
    root: OpId,
    /// What the predicates above the current node have bound.
    users: SecondaryMap<PositionId, Option<OpId>>,
    returned: SecondaryMap<ConstraintId, Vec<Entity>>,
    agenda: Vec<Task>,
}

enum Task {
    Visit(NodeId),
    /// Binds a [`Position::User`] to this operation.
    Bind(PositionId, OpId),
}

impl<S> Matcher<S> {
    /// Prepares to match in a module.
    pub fn search(&self, module: &mut Module) -> Search<'_, S> {
        let names: PrimaryMap<NameId, Name> = self.vocabulary.names.iter().map(|(_, name)| module.name(name)).collect();
        let constants: PrimaryMap<ConstantId, _> =
            self.vocabulary.constants.iter().map(|(_, constant)| import(module, constant)).collect();
        Search {
            matcher: self,
            name_ids: names.iter().map(|(id, &name)| (name, Some(id))).collect(),
            names,
            constant_ids: constants.iter().filter_map(|(id, entity)| Some((entity.clone()?, id))).collect(),
            constants,
            root: module.root(),
            users: SecondaryMap::new(),
            returned: SecondaryMap::new(),
            agenda: Vec::new(),
        }
    }
}

fn import(module: &mut Module, constant: &Constant) -> Option<Entity> {
    let attr = ir::parse_attribute(module, &constant.text).ok()?;
    match constant.kind {
        Kind::Type => module.as_type(attr).map(Entity::Type),
        Kind::Types => {
            module.as_array(attr)?.iter().map(|&item| module.as_type(item)).collect::<Option<_>>().map(Entity::Types)
        }
        _ => Some(Entity::Attr(attr)),
    }
}

impl<S> Search<'_, S> {
    /// Every match whose root is this operation, the highest benefit first. Ties are in the order of the walk.
    pub fn matches(&mut self, module: &mut Module, root: OpId, state: &mut S) -> Vec<Match> {
        let matcher = self.matcher;
        let mut found = Vec::new();
        self.root = root;
        self.agenda.push(Task::Visit(matcher.tree.root));
        while let Some(task) = self.agenda.pop() {
            let node = match task {
                Task::Visit(node) => &matcher.tree.nodes[node],
                Task::Bind(position, user) => {
                    self.users[position] = Some(user);
                    continue;
                }
            };
            self.agenda.extend(node.failure.map(Task::Visit));
            match &node.action {
                Action::Bool(predicate, wanted, child) => self.branch(
                    module,
                    state,
                    *predicate,
                    |answer| (answer == *wanted).then_some(*child),
                    [(wanted, child)],
                ),
                Action::Switch(predicate, cases) => {
                    self.branch(module, state, *predicate, |answer| cases.get(&answer).copied(), cases)
                }
                Action::Success(pattern) => found.extend(self.capture(module, *pattern)),
                Action::Exit => {}
            }
        }
        found.sort_by_key(|found| Reverse(matcher.patterns[found.pattern].benefit));
        found
    }

    /// Asks a predicate, and schedules the children under the right answers.
    fn branch<'t>(
        &mut self,
        module: &mut Module,
        state: &mut S,
        predicate: PredicateId,
        child_for: impl Fn(Answer) -> Option<NodeId>,
        cases: impl IntoIterator<Item = (&'t Answer, &'t NodeId)>,
    ) {
        let vocabulary = &self.matcher.vocabulary;
        let (position, question) = vocabulary.predicates[predicate];
        if let (Question::Exists, Position::User(value, _)) = (question, vocabulary.positions[position]) {
            for user in self.users_of(module, value).into_iter().rev() {
                self.agenda.extend(child_for(Answer::True).map(Task::Visit));
                self.agenda.push(Task::Bind(position, user));
            }
        } else if let Some(answer) = self.ask(module, state, position, question) {
            if let Question::AtLeast(_) = question {
                let met = cases.into_iter().take_while(|&(&least, _)| least <= answer);
                self.agenda.extend(met.map(|(_, &child)| Task::Visit(child)));
            } else {
                self.agenda.extend(child_for(answer).map(Task::Visit));
            }
        }
    }

    fn ask(&mut self, module: &mut Module, state: &mut S, position: PositionId, question: Question) -> Option<Answer> {
        let entity = self.entity(module, position)?;
        match question {
            Question::Exists => Some(Answer::True),
            Question::Name => self.name_ids[module.name_of(entity.op())].map(Answer::Name),
            Question::Constant => self.constant_ids.get(&entity).copied().map(Answer::Constant),
            Question::AtLeast(side) | Question::Count(side) => {
                Some(Answer::Count(side.of(module, entity.op()).len() as u32))
            }
            Question::Equals(other) => (self.entity(module, other)? == entity).then_some(Answer::True),
            Question::Constraint(constraint) => self.constraint(module, state, constraint)?.then_some(Answer::True),
        }
    }

    fn constraint(&mut self, module: &mut Module, state: &mut S, constraint: ConstraintId) -> Option<bool> {
        let application = &self.matcher.vocabulary.constraints[constraint];
        let arguments: Vec<_> =
            application.arguments.iter().map(|&argument| self.entity(module, argument)).collect::<Option<_>>()?;
        let holds = match self.matcher.constraints[constraint] {
            Test::Plain(function) => function(state, module, &arguments),
            Test::WithResults(function) => {
                function(state, module, &arguments).map(|results| self.returned[constraint] = results).is_some()
            }
        };
        Some(holds != application.is_negated)
    }

    fn entity(&self, module: &Module, position: PositionId) -> Option<Entity> {
        match self.matcher.vocabulary.positions[position] {
            Position::Root => Some(Entity::Op(self.root)),
            Position::Producer(value) => {
                module.defining_op(*self.entity(module, value)?.values().first()?).map(Entity::Op)
            }
            Position::Values(op, side, selection) => side.select(module, self.entity(module, op)?.op(), selection),
            Position::Attribute(op, key) => {
                module.attr_named(self.entity(module, op)?.op(), self.names[key]).map(Entity::Attr)
            }
            Position::Returned(constraint, index) => self.returned[constraint].get(index as usize).cloned(),
            Position::TypeOf(owner) => match self.entity(module, owner)? {
                Entity::Value(value) => Some(Entity::Type(module.type_of(value))),
                Entity::Attr(attr) => module.attr_type(attr).map(Entity::Type),
                range => Some(Entity::Types(module.types_of(range.values()).collect())),
            },
            Position::Literal(constant) => self.constants[constant].clone(),
            Position::User(..) => self.users[position].map(Entity::Op),
        }
    }

    /// The distinct users of a value, or of the first value of a range, oldest first.
    fn users_of(&self, module: &Module, value: PositionId) -> Vec<OpId> {
        let value = self.entity(module, value).and_then(|entity| entity.values().first().copied());
        let mut users: Vec<_> = value.iter().flat_map(|&value| module.uses(value)).map(|&Use { op, .. }| op).collect();
        users.sort_unstable();
        users.dedup();
        users
    }

    fn capture(&self, module: &Module, pattern: usize) -> Option<Match> {
        let captures = self.matcher.captures[pattern].iter().map(|&(_, position)| self.entity(module, position));
        Some(Match { pattern, captures: captures.collect::<Option<_>>()? })
    }

    /// What a constant of one of the patterns is in this module.
    pub(super) fn constant(&self, constant: &Constant) -> Option<Entity> {
        self.constants[self.matcher.vocabulary.constants.find(constant)?].clone()
    }
}
