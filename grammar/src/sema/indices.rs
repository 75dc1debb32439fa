//! Which indices a statement iterates, and their ranges: from its `where` clauses, or else inferred from its reads.

use cranelift_entity::EntityRef;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::conditions::Condition;
use super::infer::{Bounds, Constraint, Ranges};
use super::iterated::{Iterated, Step};
use super::resolve::Resolver;
use super::{Checked, ExprId, Need, Node, Range, Reported, TensorId};
use crate::base::ScalarType::{I64, U64};
use crate::base::{Binary, Diagnostic, Place, Size};
use crate::syntax::ast::{Clause, Name};

/// The `where` clauses of a statement, apart from its bindings.
#[derive(Default)]
pub struct Clauses {
    /// Each range in order: its index and its bounds.
    ranges: Vec<(usize, [ExprId; 2])>,
    /// The step of each index that has one.
    steps: Vec<(usize, Size)>,
    exists: Vec<ExprId>,
}

impl Clauses {
    /// Whether an index is given a range.
    pub fn has_range(&self, index: usize) -> bool {
        self.ranges.iter().any(|(other, _)| *other == index)
    }

    /// Gives an index a range, as a last clause would.
    pub fn add_range(&mut self, index: usize, bounds: [ExprId; 2]) {
        self.ranges.push((index, bounds));
    }
}

/// The parts of a statement that decide its ranges.
pub struct Uses<'u> {
    pub clauses: &'u Clauses,
    pub subscripts: &'u [ExprId],
    pub value: ExprId,
    /// The target, if it is defined.
    pub target: Option<TensorId>,
    /// The target's shape, if it is known.
    pub shape: Option<&'u [Size]>,
    /// Whether this is `op=` on a defined tensor, which reads its left side.
    pub combines: bool,
}

/// The subscripts that may infer ranges.
#[derive(Default)]
struct Evidence {
    reads: Vec<Constraint>,
    /// The reads that no guard covers.
    unguarded: Vec<Constraint>,
    target: Vec<Constraint>,
    padded: Vec<Constraint>,
    /// The left subscripts, if the statement reads its own target.
    limits: Vec<Constraint>,
}

fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let least = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(least)
    })
}

impl<'a> Resolver<'_, 'a> {
    pub fn clauses(&mut self, written: &[Clause<'a>]) -> Checked<Clauses> {
        let mut clauses = Clauses::default();
        let outcomes = written.iter().map(|clause| match *clause {
            Clause::Binding(name, value) => self.bind(name, value),
            Clause::Range(name, range) => {
                let index = self.index(name);
                let [lo, hi] = [range.lo, range.hi].map(|bound| self.integer(bound, "a bound"));
                let (index, step) = (index?, range.step.map(|step| self.checker.index_step(name, step)).transpose()?);
                clauses.ranges.push((index, [lo?, hi?].map(|bound| self.bound_without_shifts(bound))));
                clauses.steps.extend(step.filter(|step| *step != 1.into()).map(|step| (index, step)));
                let is_repeated = clauses.ranges.iter().filter(|(other, _)| *other == index).count() > 1;
                if is_repeated && clauses.steps.iter().any(|(other, _)| *other == index) {
                    let error = Diagnostic::error(name.span, format!("`{name}` has a step, so it takes one range"));
                    return self.fail(error.help("intersect the bounds with `min` and `max`"));
                }
                Ok(())
            }
            Clause::Exists(value) => {
                let operand = self.expr(value)?;
                clauses.exists.push(self.settled(operand));
                Ok(())
            }
        });
        outcomes.fold(Ok(()), Result::and).map(|()| clauses)
    }

    /// The indices to iterate, in the order of their loops, with their ranges.
    pub fn iterated(&mut self, uses: &Uses) -> Checked<Vec<Iterated<'a>>> {
        let clauses = uses.clauses;
        let left = self.indices_of(uses.subscripts);
        let iterated = self.with_indices_of_bounds(left | self.body[uses.value].indices, clauses);
        let needed = iterated | self.indices_of(&clauses.exists);
        self.warn_of_unused(needed);

        let (given, dependent) = self.given_ranges(uses, left)?;
        let evidence = self.evidence(uses, dependent);
        let step_of = |number: usize| {
            let (_, by) = clauses.steps.iter().find(|(index, _)| *index == number)?;
            Some(Step { by: by.clone() })
        };
        let reached = given.iter().enumerate().map(|(number, bounds)| match (bounds, step_of(number)) {
            (Some(bounds), Some(step)) => Some(step.reached(bounds)),
            _ => bounds.clone(),
        });
        let reached = reached.collect_vec();
        let groups = [&evidence.reads[..], &evidence.target, &evidence.padded];
        let ranges = Ranges::infer(reached.clone(), left, groups, &evidence.limits);
        let unresolved = members(needed & !dependent).filter(|&index| ranges.bounds[index].is_none()).collect_vec();
        if !unresolved.is_empty() {
            return Err(self.unresolved(&unresolved, left));
        }
        self.require_assumptions(&ranges);
        self.warn_of_narrowing(&evidence, &reached, &ranges, left);

        let order = self.loop_order(uses, iterated, left, dependent);
        let describe = |number: usize| {
            let name = self.indices[number];
            let range = match given[number].clone().or_else(|| ranges.bounds[number].clone()) {
                Some((lo, hi)) => {
                    self.checker.require_range(name, &lo, &hi);
                    Range::Fixed(lo, hi)
                }
                None => self.dependent_range(clauses, number),
            };
            let (reduced, explicit) = (left >> number & 1 == 0, given[number].is_some());
            Iterated { number, name, reduced, explicit, range, step: step_of(number) }
        };
        Ok(order.into_iter().map(describe).collect())
    }

    /// Some indices, and all that their bounds use, directly or not.
    fn with_indices_of_bounds(&self, mut set: u64, clauses: &Clauses) -> u64 {
        for _ in 0..self.indices.len() {
            let of_members = clauses.ranges.iter().filter(|(index, _)| set >> index & 1 == 1);
            set |= of_members.fold(0, |all, (_, bounds)| all | self.indices_of(bounds));
        }
        set
    }

    fn warn_of_unused(&mut self, needed: u64) {
        for (_, name) in self.indices.values().enumerate().filter(|(number, _)| needed >> number & 1 == 0) {
            let warning =
                Diagnostic::warning(name.span, format!("`{name}` appears only after `where`, so it is not iterated"));
            self.checker.warn(warning.help("use it on the right side to reduce over it, or remove its clause"));
        }
    }

    /// Left indices come first. On each side, those with dependent ranges come last, in the order of their clauses.
    fn loop_order(&self, uses: &Uses, iterated: u64, left: u64, dependent: u64) -> Vec<usize> {
        let in_subscripts = uses.subscripts.iter().flat_map(|&subscript| members(self.body[subscript].indices));
        let last_clauses = uses.clauses.ranges.iter().rev().map(|(index, _)| *index).unique().collect_vec();
        let late = last_clauses.into_iter().rev().filter(|index| (dependent & iterated) >> index & 1 == 1);
        let fixed = in_subscripts.chain(members(iterated)).filter(|index| dependent >> index & 1 == 0);
        fixed.chain(late).unique().sorted_by_key(|index| left >> index & 1 == 0).collect_vec()
    }

    /// A bit for each index that some nodes use.
    pub fn indices_of(&self, roots: &[ExprId]) -> u64 {
        roots.iter().fold(0, |all, &root| all | self.body[root].indices)
    }

    /// The bounds that `where` gives as size expressions, and a bit for each index whose bounds are anything else.
    fn given_ranges(&mut self, uses: &Uses, left: u64) -> Checked<(Vec<Option<Bounds>>, u64)> {
        let (mut given, mut dependent, mut later) = (vec![None::<Bounds>; self.indices.len()], 0u64, 0u64);
        let mut fixed = Vec::new();
        for &(index, bounds) in uses.clauses.ranges.iter().rev() {
            later |= 1 << index;
            let name = self.indices[index];
            if let [Some(lo), Some(hi)] = bounds.map(|bound| self.as_size(bound)) {
                let both =
                    given[index].take().map(|(other_lo, other_hi)| (lo.at_least(other_lo), hi.at_most(other_hi)));
                given[index] = Some(both.unwrap_or((lo, hi)));
                fixed.extend(bounds);
            } else if left >> index & 1 == 1 {
                // The clauses that have been seen are those that come later.
                self.check_triangle(name, bounds, uses, left & !(dependent | 1 << index))?;
                dependent |= 1 << index;
            } else if let Some(other) = members(self.indices_of(&bounds) & later & !left).next() {
                let (other, span) = (self.indices[other], self.body[bounds[0]].span.to(self.body[bounds[1]].span));
                let error = Diagnostic::error(
                    span,
                    format!("the bounds of `{name}` use `{other}`, which is not an earlier index"),
                );
                return self.fail(error.help(format!("give the range of `{other}` before this clause")));
            } else {
                dependent |= 1 << index;
            }
        }
        self.require_divisors(fixed);
        members(dependent).for_each(|index| given[index] = None);
        Ok((given, dependent))
    }

    /// Checks bounds of a left index that are not size expressions. They may use the indices in `allowed`.
    fn check_triangle(&mut self, name: Name, bounds: [ExprId; 2], uses: &Uses, allowed: u64) -> Checked<()> {
        let forms = self.body.forms();
        let divides_by_an_index = self.body.used_by(bounds).any(|(expr, _)| {
            matches!(expr.node, Node::Binary(Binary::Div | Binary::Rem, _, divisor) if self.as_size(divisor).is_none())
        });
        if divides_by_an_index || bounds.iter().any(|bound| forms[bound.index()].is_none()) {
            return Err(self.not_a_size(bounds, &format!("`{name}` is on the left, so its bound")));
        }
        self.require_divisors(bounds);
        let span = self.body[bounds[0]].span.to(self.body[bounds[1]].span);
        if let Some(other) = members(self.indices_of(&bounds) & !allowed).next() {
            let message =
                format!("the bounds of `{name}` use `{}`, which is not an earlier left index", self.indices[other]);
            return self.fail(Diagnostic::error(span, message));
        }
        if uses.shape.is_none() {
            let message = format!("the bounds of `{name}` use another index, so they give the left side no shape");
            return self.fail(Diagnostic::error(span, message).help("declare the tensor first, as in `float(N, N) T`"));
        }
        Ok(())
    }

    /// Where an index first stands in the text of its statement.
    pub fn first_mention(&self, number: usize) -> Place {
        let uses = self.body.iter().filter(|(_, expr)| expr.node == Node::Index(number));
        uses.map(|(_, expr)| expr.span.start).fold(self.indices[number].span.start, Place::min)
    }

    /// The intersection of the ranges of an index.
    fn dependent_range(&mut self, clauses: &Clauses, index: usize) -> Range {
        let all = clauses.ranges.iter().filter(|(other, _)| *other == index).map(|(_, bounds)| *bounds);
        let both = |a: [ExprId; 2], b: [ExprId; 2]| {
            [(Binary::Max, a[0], b[0]), (Binary::Min, a[1], b[1])].map(|(op, a, b)| {
                let node = Node::Binary(op, self.saturated(a), self.saturated(b));
                self.add(node, I64, self.body[a].span)
            })
        };
        let mut bounds = all.reduce(both).expect("an index that is not inferred has a clause");
        if clauses.steps.iter().any(|(other, _)| *other == index) {
            bounds = bounds.map(|bound| self.saturated(bound));
        }
        let [lo, hi] = bounds;
        Range::Dependent(lo, hi)
    }

    /// The int64 nearest to an integer.
    fn saturated(&mut self, mut id: ExprId) -> ExprId {
        if self.body[id].ty == U64 {
            let span = self.body[id].span;
            let greatest = self.add(Node::Integer(i64::MAX.into()), U64, span);
            id = self.add(Node::Binary(Binary::Min, id, greatest), U64, span);
        }
        self.convert_node(id, I64)
    }

    fn evidence(&self, uses: &Uses, dependent: u64) -> Evidence {
        let constraint = |(&subscript, extent): (&ExprId, &Size)| {
            let (indices, span) = (self.body[subscript].indices, self.body[subscript].span);
            let form = self.form(subscript).filter(|_| indices != 0 && indices & dependent == 0)?;
            Some((
                Constraint { subscript: form.clone(), indices, extent: extent.clone(), span },
                self.as_index(subscript).is_some(),
            ))
        };
        let mut evidence = Evidence::default();
        let mut reads: IndexMap<_, (Constraint, Need), FxBuildHasher> = IndexMap::default();
        let mut count = |read: Constraint, need: Need| {
            let known =
                reads.entry((read.subscript.clone(), read.indices, read.extent.clone())).or_insert((read, need));
            known.1 = known.1.max(need);
        };
        for (written, bare) in uses.subscripts.iter().zip(uses.shape.unwrap_or_default()).filter_map(constraint) {
            if bare && uses.combines {
                count(written.clone(), Need::Always);
            }
            evidence.target.push(written);
        }
        let roots = uses.subscripts.iter().chain(&uses.clauses.exists).copied().chain([uses.value]);
        for (expr, need) in self.body.used_by(roots) {
            let Node::Read { tensor, subscripts, padding } = &expr.node else { continue };
            if uses.target == Some(*tensor) && evidence.limits.is_empty() {
                evidence.limits = evidence.target.clone();
            }
            for (read, bare) in subscripts.iter().zip(&self.checker.def.tensors[*tensor].shape).filter_map(constraint) {
                match padding {
                    None => count(read, need),
                    Some(_) => evidence.padded.extend(bare.then_some(read)),
                }
            }
        }
        for (read, need) in reads.into_values() {
            evidence.unguarded.extend((need == Need::Always).then(|| read.clone()));
            evidence.reads.push(read);
        }
        evidence
    }

    /// The error for an index that has no range because its name is mistyped, if it seems to be.
    fn mistyped(&self, index: usize, subscripts: u64) -> Option<Diagnostic> {
        let name = self.indices[index];
        // A subscript such as `n` is an index, however like `N` it is.
        let help = self.suggest_value(name.text).filter(|_| name.text.len() > 1 || subscripts >> index & 1 == 0)?;
        Some(Diagnostic::error(name.span, format!("`{name}` is not defined")).help(help))
    }

    fn unresolved(&mut self, indices: &[usize], left: u64) -> Reported {
        let names = indices.iter().map(|&index| self.indices[index]).collect_vec();
        let message =
            format!("cannot infer the range of {}", names.iter().map(|name| format!("`{name}`")).join(" or "));
        let subscripts = self.body.iter().flat_map(|(_, expr)| match &expr.node {
            Node::Read { subscripts, .. } => &subscripts[..],
            _ => &[],
        });
        let subscripts = subscripts.copied().collect_vec();
        let in_subscripts = self.indices_of(&subscripts);
        let mut on_the_right = indices.iter().filter(|&index| left >> index & 1 == 0);
        if let Some(error) = on_the_right.find_map(|&index| self.mistyped(index, in_subscripts)) {
            return self.checker.error(error);
        }
        let at_fault =
            subscripts.into_iter().filter(|&id| indices.iter().any(|index| self.body[id].indices >> index & 1 == 1));
        let mut help = format!("give one with `where {} in 0:N`", names[names.len() - 1]);
        help.extend(self.suggest_size(at_fault).map(|advice| format!("; {advice}")));
        self.checker.error(Diagnostic::error(names[0].span, message).help(help))
    }

    fn require_assumptions(&mut self, ranges: &Ranges) {
        for assumed in &ranges.assumptions {
            let name = self.indices[assumed.index];
            let fault = if assumed.is_divisor { "a divisor here is {0}" } else { "its coefficient here is {0}" };
            let message = format!("cannot infer the range of `{name}`, because {fault}");
            let condition = Condition::new(&assumed.positive - 1, assumed.span, message).quoting([&assumed.positive]);
            self.checker.require(condition.help(format!("give one with `where {name} in 0:N`")));
        }
    }

    /// Warns of each inferred range that may be shorter than its author expects.
    fn warn_of_narrowing(&mut self, evidence: &Evidence, given: &[Option<Bounds>], ranges: &Ranges, left: u64) {
        let guards = evidence.unguarded.len() < evidence.reads.len();
        let unguarded = guards.then(|| {
            Ranges::infer(given.to_vec(), left, [&evidence.unguarded, &evidence.target, &[]], &evidence.limits)
        });
        let checker = &mut *self.checker;
        for (index, name) in self.indices.values().enumerate().filter(|(index, _)| given[*index].is_none()) {
            let Some((lo, hi)) = &ranges.bounds[index] else { continue };
            let same = |a: &Size, b: &Size| {
                let difference = a.at_least(0) - b.at_least(0);
                checker.proves(&difference) && checker.proves(&-difference)
            };
            let mut bare =
                evidence.reads.iter().chain(&evidence.limits).filter(|read| read.subscript == Size::axis(index));
            let unequal =
                bare.next().and_then(|first| Some([first, bare.find(|other| !same(&first.extent, &other.extent))?]));
            let wider = unguarded.as_ref().and_then(|ranges| ranges.bounds[index].as_ref());
            if let Some(pair) = unequal {
                let warning = Diagnostic::warning(
                    name.span,
                    format!("`{name}` has extents that may differ, and runs over the least"),
                );
                let range = format!("{}:{}", checker.show(lo), checker.show(hi));
                let help = format!("give both dimensions one size, or say so with `where {name} in {range}`");
                let warning =
                    pair.iter().fold(warning, |warning, read| warning.label(read.span, checker.show(&read.extent)));
                checker.warn(warning.help(help));
            } else if let Some((wide_lo, wide_hi)) = wider
                && !(checker.proves(&(wide_lo - lo)) && checker.proves(&(hi - wide_hi)))
            {
                let range = |lo, hi| format!("{}:{}", checker.show(lo), checker.show(hi));
                let message = format!("a guarded read narrows `{name}` to {}", range(lo, hi));
                let help = format!(
                    "guards do not affect inference; for the whole range, add `where {name} in {}`",
                    range(wide_lo, wide_hi)
                );
                checker.warn(Diagnostic::warning(name.span, message).help(help));
            }
        }
    }
}
