//! Which indices a statement iterates, and their ranges: from its `where` clauses, or else inferred from its reads.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::conditions::Condition;
use super::infer::{Bounds, Constraint, Ranges};
use super::resolve::Resolver;
use super::{Checked, ExprId, Need, Node, Range, Reported};
use crate::base::ScalarType::{I64, U64};
use crate::base::{Binary, Diagnostic, Size};
use crate::syntax::ast::{Clause, Name};

/// The `where` clauses of a statement, apart from its bindings.
#[derive(Default)]
pub struct Clauses {
    /// Each range in order: its index and its bounds.
    ranges: Vec<(usize, [ExprId; 2])>,
    exists: Vec<ExprId>,
}

/// The parts of a statement that decide its ranges.
pub struct Uses<'u> {
    pub clauses: &'u Clauses,
    pub subscripts: &'u [ExprId],
    pub value: ExprId,
    /// The target's shape, if it is known.
    pub shape: Option<&'u [Size]>,
    /// Whether this is `op=` on a defined tensor, which reads its left side.
    pub combines: bool,
}

/// An index that is iterated.
pub struct Iterated<'a> {
    /// Its number in the resolver.
    pub number: usize,
    pub name: Name<'a>,
    pub reduced: bool,
    /// Whether a `where` clause gives its range.
    pub explicit: bool,
    pub range: Range,
}

/// The subscripts that may infer ranges.
#[derive(Default)]
struct Evidence {
    reads: Vec<Constraint>,
    /// The reads that no guard covers.
    unguarded: Vec<Constraint>,
    target: Vec<Constraint>,
    padded: Vec<Constraint>,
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
            Clause::Range(name, lo, hi) => {
                let (index, lo, hi) = (self.index(name), self.integer(lo, "a bound"), self.integer(hi, "a bound"));
                clauses.ranges.push((index?, [lo?, hi?]));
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
        let mut iterated = left | self.body[uses.value].indices;
        for _ in 0..self.indices.len() {
            let of_iterated = clauses.ranges.iter().filter(|(index, _)| iterated >> index & 1 == 1);
            iterated |= of_iterated.fold(0, |all, (_, bounds)| all | self.indices_of(bounds));
        }
        let needed = iterated | self.indices_of(&clauses.exists);
        for (_, name) in self.indices.values().enumerate().filter(|(number, _)| needed >> number & 1 == 0) {
            let warning =
                Diagnostic::warning(name.span, format!("`{name}` appears only after `where`, so it is not iterated"));
            self.checker.warn(warning.help("use it on the right side to reduce over it, or remove its clause"));
        }

        let (given, dependent) = self.given_ranges(clauses, left)?;
        let evidence = self.evidence(uses, dependent);
        let ranges = Ranges::infer(given.clone(), left, [&evidence.reads, &evidence.target, &evidence.padded]);
        let unresolved = members(needed & !dependent).filter(|&index| ranges.bounds[index].is_none()).collect_vec();
        if !unresolved.is_empty() {
            return Err(self.unresolved(&unresolved));
        }
        self.require_assumptions(&ranges);
        self.warn_of_narrowing(&evidence, &given, &ranges, left);

        let in_subscripts = uses.subscripts.iter().flat_map(|&subscript| members(self.body[subscript].indices));
        let last_clauses = clauses.ranges.iter().rev().map(|(index, _)| *index).unique().collect_vec();
        let late = last_clauses.into_iter().rev().filter(|index| (dependent & iterated) >> index & 1 == 1);
        let order = in_subscripts.chain(members(iterated & !dependent)).chain(late).unique().collect_vec();
        let describe = |number: usize| {
            let name = self.indices[number];
            let range = match ranges.bounds[number].clone() {
                Some((lo, hi)) => {
                    self.checker.require_range(name, &lo, &hi);
                    Range::Fixed(lo, hi)
                }
                None => self.dependent_range(clauses, number),
            };
            Iterated { number, name, reduced: left >> number & 1 == 0, explicit: given[number].is_some(), range }
        };
        Ok(order.into_iter().map(describe).collect())
    }

    fn indices_of(&self, roots: &[ExprId]) -> u64 {
        roots.iter().fold(0, |all, &root| all | self.body[root].indices)
    }

    /// The bounds that `where` gives as size expressions, and a bit for each index whose bounds are anything else.
    fn given_ranges(&mut self, clauses: &Clauses, left: u64) -> Checked<(Vec<Option<Bounds>>, u64)> {
        let (mut given, mut dependent, mut later) = (vec![None::<Bounds>; self.indices.len()], 0u64, 0u64);
        let mut fixed = Vec::new();
        for &(index, bounds) in clauses.ranges.iter().rev() {
            later |= 1 << index;
            let name = self.indices[index];
            if let [Some(lo), Some(hi)] = bounds.map(|bound| self.as_size(bound)) {
                let both =
                    given[index].take().map(|(other_lo, other_hi)| (lo.at_least(other_lo), hi.at_most(other_hi)));
                given[index] = Some(both.unwrap_or((lo, hi)));
                fixed.extend(bounds);
            } else if left >> index & 1 == 1 {
                return Err(self.not_a_size(bounds, &format!("`{name}` is on the left, so its bound")));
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

    /// The intersection of the ranges of an index.
    fn dependent_range(&mut self, clauses: &Clauses, index: usize) -> Range {
        let all = clauses.ranges.iter().filter(|(other, _)| *other == index).map(|(_, bounds)| *bounds);
        let both = |a: [ExprId; 2], b: [ExprId; 2]| {
            [(Binary::Max, a[0], b[0]), (Binary::Min, a[1], b[1])].map(|(op, a, b)| {
                let node = Node::Binary(op, self.saturated(a), self.saturated(b));
                self.add(node, I64, self.body[a].span)
            })
        };
        let [lo, hi] = all.reduce(both).expect("an index that is not inferred has a clause");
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

    fn unresolved(&mut self, indices: &[usize]) -> Reported {
        let names = indices.iter().map(|&index| self.indices[index]).collect_vec();
        let message =
            format!("cannot infer the range of {}", names.iter().map(|name| format!("`{name}`")).join(" or "));
        let subscripts = self.body.iter().flat_map(|(_, expr)| match &expr.node {
            Node::Read { subscripts, .. } => &subscripts[..],
            _ => &[],
        });
        let at_fault =
            subscripts.copied().filter(|&id| indices.iter().any(|index| self.body[id].indices >> index & 1 == 1));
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
        let unguarded =
            guards.then(|| Ranges::infer(given.to_vec(), left, [&evidence.unguarded, &evidence.target, &[]]));
        let checker = &mut *self.checker;
        for (index, name) in self.indices.values().enumerate().filter(|(index, _)| given[*index].is_none()) {
            let Some((lo, hi)) = &ranges.bounds[index] else { continue };
            let same = |a: &Size, b: &Size| {
                let difference = a.at_least(0) - b.at_least(0);
                checker.proves(&difference) && checker.proves(&-difference)
            };
            let mut bare = evidence.reads.iter().filter(|read| read.subscript == Size::axis(index));
            let unequal =
                bare.next().and_then(|first| Some([first, bare.find(|other| !same(&first.extent, &other.extent))?]));
            let wider = unguarded.as_ref().and_then(|ranges| ranges.bounds[index].as_ref());
            if let Some(pair) = unequal {
                let warning = Diagnostic::warning(
                    name.span,
                    format!("`{name}` has extents that may differ, and runs over the least"),
                );
                let warning =
                    pair.iter().fold(warning, |warning, read| warning.label(read.span, checker.show(&read.extent)));
                checker
                    .warn(warning.help(format!("give both dimensions one size, or choose with `where {name} in 0:N`")));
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
