//! Walks the matcher tree to find every pattern that matches at an operation.

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::entity::{Selection, Side};
use super::native::Test;
use super::pattern::Constant;
use super::predicate::{Answer, ConstantId, ConstraintId, NameId, Position, PositionId, PredicateId, Question};
use super::tree::{Action, NodeId};
use super::{Entity, Error, Kind, Matcher};
use crate::ir::{self, Module, Name, OpId};

/// The most steps of one walk: well under a second. A pattern with several roots tries every choice of them.
const MAX_STEPS: usize = 1 << 22;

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
    operands: SecondaryMap<PositionId, Option<usize>>,
    returned: SecondaryMap<ConstraintId, Vec<Entity>>,
    agenda: Vec<Task>,
}

enum Task {
    Visit(NodeId),
    /// Binds a [`Position::User`] to this operation.
    BindUser(PositionId, OpId),
    /// Binds a [`Position::Among`] to the operand with this number, or with none to a declared group.
    BindOperand(PositionId, Option<usize>),
}

/// The three handles of `(%before, %middle, %after)`, numbered as groups of operands are.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Before,
    Middle,
    After,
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
            operands: SecondaryMap::new(),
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
    pub fn matches(&mut self, module: &mut Module, root: OpId, state: &mut S) -> Result<Vec<Match>, Error> {
        let mut found = self.walk(module, root, state, false)?;
        found.sort_by_key(|found| Reverse(self.matcher.patterns[found.pattern].benefit));
        Ok(found)
    }

    /// The first of [`Search::matches`]. Once it has a match, it asks nothing that could not lead to a better one.
    pub fn best_match(&mut self, module: &mut Module, root: OpId, state: &mut S) -> Result<Option<Match>, Error> {
        Ok(self.walk(module, root, state, true)?.pop())
    }

    /// The matches in the order of the walk: all of them, or each that is better than the one before.
    fn walk(&mut self, module: &mut Module, root: OpId, state: &mut S, only_better: bool) -> Result<Vec<Match>, Error> {
        let matcher = self.matcher;
        let mut found: Vec<Match> = Vec::new();
        let mut steps = 0;
        self.root = root;
        self.agenda.clear();
        self.agenda.push(Task::Visit(matcher.tree.root));
        while let Some(task) = self.agenda.pop() {
            let node = match task {
                Task::Visit(node) => &matcher.tree.nodes[node],
                Task::BindUser(position, user) => {
                    self.users[position] = Some(user);
                    continue;
                }
                Task::BindOperand(position, operand) => {
                    self.operands[position] = operand;
                    continue;
                }
            };
            steps += 1;
            if steps > MAX_STEPS
                && let Some(pattern) = matcher.tree.pattern_under(node)
            {
                let problem = format!("takes more than {MAX_STEPS} steps to match at one `{}`", module.op_name(root));
                return Err(matcher.patterns[pattern].error(problem));
            }
            self.agenda.extend(node.failure.map(Task::Visit));
            if only_better && found.last().is_some_and(|best| matcher.patterns[best.pattern].benefit >= node.benefit) {
                continue;
            }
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
        Ok(found)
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
                self.agenda.push(Task::BindUser(position, user));
            }
        } else if let (Question::Exists, Position::Among { op, is_range }) = (question, vocabulary.positions[position])
        {
            let op = self.entity(module, op).map(|op| op.op());
            for operand in op.into_iter().flat_map(|op| candidates(module, op, is_range)).rev() {
                self.agenda.extend(child_for(Answer::True).map(Task::Visit));
                self.agenda.push(Task::BindOperand(position, operand));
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
            Position::Among { .. } => self.operands_around(module, position, Part::Middle),
            Position::Before(among) => self.operands_around(module, among, Part::Before),
            Position::After(among) => self.operands_around(module, among, Part::After),
        }
    }

    /// One of the parts that a [`Position::Among`] cuts its operation's operands into.
    fn operands_around(&self, module: &Module, among: PositionId, part: Part) -> Option<Entity> {
        let Position::Among { op, is_range } = self.matcher.vocabulary.positions[among] else { return None };
        let op = self.entity(module, op)?.op();
        let Some(at) = self.operands[among] else {
            let group = Selection::Group { index: part as u32, is_range: is_range || part != Part::Middle };
            return Side::Operands.select(module, op, group);
        };
        let operands = module.operands(op);
        Some(match part {
            Part::Before => Entity::Values(operands[..at].to_vec()),
            Part::Middle if is_range => Entity::Values(module.results(module.defining_op(operands[at])?).to_vec()),
            Part::Middle => Entity::Value(operands[at]),
            Part::After => Entity::Values(operands[at + 1..].to_vec()),
        })
    }

    /// The distinct users of a value, or of the first value of a range, oldest first.
    fn users_of(&self, module: &Module, value: PositionId) -> Vec<OpId> {
        let value = self.entity(module, value).and_then(|entity| entity.values().first().copied());
        value.iter().flat_map(|&value| module.uses(value)).map(|one| one.op).sorted_unstable().dedup().collect()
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

/// What to bind a [`Position::Among`] to, in turn: first the operands that the operation's own block defines, from the
/// nearest back. For a range, one operand stands for each producer.
fn candidates(module: &Module, op: OpId, is_range: bool) -> Vec<Option<usize>> {
    if module.operand_group(op, 0).is_some() {
        let is_there = Side::Operands.select(module, op, Selection::Group { index: Part::Middle as u32, is_range });
        return is_there.into_iter().map(|_| None).collect();
    }
    let producers = module.operands(op).iter().map(|&value| module.defining_op(value)).enumerate();
    let mut found = producers.filter(|(_, producer)| producer.is_some() || !is_range).collect_vec();
    let is_near = |&producer: &OpId| module.parent_block(producer) == module.parent_block(op);
    found.sort_by(|(_, a), (_, b)| match (a.filter(is_near), b.filter(is_near)) {
        (Some(a), Some(b)) => module.is_before(a, b).cmp(&module.is_before(b, a)),
        (near_a, near_b) => (near_a.is_none(), a).cmp(&(near_b.is_none(), b)),
    });
    if is_range {
        found.dedup_by_key(|(_, producer)| *producer);
    }
    found.into_iter().map(|(at, _)| Some(at)).collect()
}
