//! Checks `sort=!` and `argsort=!`, and takes them apart.
//!
//! ```text
//! Y(q, k) argsort=! e where n in a:b        Keys(q, n - a) = e
//!                                           Sorted = the positions of the least in each row of Keys
//!                                           Y(q, k) = a + Sorted(q, k)
//! ```

use itertools::Itertools;

use super::checker::Checker;
use super::conditions::Condition;
use super::indices::Clauses;
use super::iterated::Iterated;
use super::resolve::Resolver;
use super::stored::{Stored, Target};
use super::{Assignment, Checked, ExprId, Node, Range, Sort, Statement, TensorId};
use crate::base::ScalarType::{I32, I64};
use crate::base::{Binary, Diagnostic, Size, read_type};
use crate::syntax::ast::{Assign, Name};

/// The index that counts the sorted elements.
pub struct Rank {
    /// Its number in the resolver.
    number: usize,
    /// Whether nothing gives its range, so that it counts them all.
    is_open: bool,
}

impl<'a> Resolver<'_, 'a> {
    /// Finds the rank, and gives it a range for the time being if nothing else will.
    pub fn rank(
        &mut self,
        assign: Assign,
        target: &Target,
        subscripts: &[ExprId],
        value: ExprId,
        clauses: &mut Clauses,
    ) -> Checked<Rank> {
        let last = subscripts.split_last().and_then(|(&last, others)| Some((self.as_index(last)?, others)));
        let Some((number, others)) = last else {
            let message = format!("`{assign}` needs an index as the last subscript of `{}`, for the rank", target.name);
            let help = format!("write it as `{}(k) {assign} X(n)`", target.name);
            return self.fail(Diagnostic::error(target.name.span, message).help(help));
        };
        let name = self.indices[number];
        if (self.indices_of(others) | self.indices_of(&[value])) >> number & 1 == 1 {
            let error = Diagnostic::error(name.span, format!("`{name}` is the rank, so it can stand nowhere else"));
            return self.fail(error.help(format!("sort along another index, as in `Y({name}) {assign} X(n)`")));
        }
        let is_open = target.shape.is_none() && !clauses.has_range(number);
        if is_open {
            clauses.add_range(number, [0, 1].map(|bound| self.add(Node::Integer(bound), I64, name.span)));
        }
        Ok(Rank { number, is_open })
    }

    /// Checks the indices of a sort, and settles the range of its rank.
    pub fn settle_rank(&mut self, rank: &Rank, assign: Assign, indices: &mut [Iterated], name: Name) -> Checked<()> {
        if let Some(index) = indices.iter().find(|index| matches!(index.range, Range::Dependent(..))) {
            let message = format!("the bounds of `{}` must be size expressions, in `{assign}`", index.name);
            let help = "to leave some elements out, sort `inf` in their place";
            return self.fail(Diagnostic::error(index.name.span, message).help(help));
        }
        let along = match indices.iter().filter(|index| index.reduced).exactly_one() {
            Ok(along) => along,
            Err(others) => {
                let message = format!("`{assign}` needs exactly one reduction index, but this has {}", others.count());
                return self.fail(Diagnostic::error(name.span, message));
            }
        };
        let (there_are, along) = (count(along).at_least(0), along.name);
        let rows = indices.iter().filter(|index| !index.reduced).map(count).collect();
        let own = indices.iter_mut().find(|index| index.number == rank.number).expect("a left index is iterated");
        if rank.is_open {
            own.range = Range::Fixed(0.into(), there_are);
            return Ok(());
        }
        let (lo, hi) = bounds(&own.range);
        let wanted = own.step.as_ref().map_or(hi.clone(), |step| step.reached(&(lo.clone(), hi.clone())).1);
        let message = format!("`{}` asks for the least {{0}}, but `{along}` has only {{1}} values", own.name);
        let condition = Condition::new(&there_are - &wanted, own.name.span, message).quoting([&wanted, &there_are]);
        self.checker.require(Condition { when: rows, ..condition });
        Ok(())
    }

    /// Emits the keys and their sort. It gives the `=` that writes the target, unless the sort can do that itself.
    pub fn sort(
        &mut self,
        assign: Assign,
        target: TensorId,
        indices: &[Iterated],
        subscripts: &[ExprId],
        stored: &Stored,
        name: Name,
    ) -> Checked<Option<Assignment>> {
        let (gives_positions, span) = (assign == Assign::ArgSort, name.span);
        // The rank is the last left index, and only the one that is sorted along follows it.
        let rank = indices.len() - 2;
        let (left, along) = (&indices[..=rank], &indices[rank + 1]);
        let unranked = [&indices[..rank], &[Iterated { reduced: false, ..along.clone() }]].concat();
        let mut keys = self.finish(target, &unranked, &[], stored.value, name).counting_steps(&unranked);
        keys.subscripts = from_zero(&mut keys, rank + 1);
        let mut shape = unranked.iter().map(|index| self.checker.room_for(&count(index))).collect_vec();
        let key_type = if gives_positions { self.body[stored.value].ty } else { stored.element };
        keys.target = self.checker.add_tensor(Name { text: &format!("{name}_keys"), span }, key_type, shape.clone())?;
        let (element, length) = (if gives_positions { I32 } else { key_type }, count(along));
        let mut sort = Sort { keys: keys.target, length, target, gives_positions, place: span.start };
        self.checker.emit(Statement::Assign(Assignment { defines: true, ..keys }));

        shape[rank] = self.checker.room_for(bounds(&left[rank].range).1);
        let known = &self.checker.def.tensors[target];
        let counts_from_zero = |index: &Iterated| index.step.is_none() && *bounds(&index.range).0 == 0.into();
        let is_whole = |((index, &subscript), extent): ((&Iterated, &ExprId), &Size)| {
            self.as_index(subscript) == Some(index.number)
                && counts_from_zero(index)
                && count(index).at_least(0) == *extent
        };
        let is_direct = (known.element, &known.shape) == (element, &shape)
            && left.iter().zip(subscripts).zip(&shape).all(is_whole)
            && (!gives_positions || counts_from_zero(along));
        if is_direct {
            self.checker.emit(Statement::Sort(sort));
            return Ok(None);
        }
        sort.target = self.checker.add_tensor(Name { text: &format!("{name}_sorted"), span }, element, shape)?;
        let mut write = self.finish(target, left, subscripts, subscripts[0], name).counting_steps(left);
        let at = [from_zero(&mut write, rank), vec![write.subscripts[subscripts.len() - 1]]].concat();
        write.value = write.body.read(sort.target, element, &at, span);
        if gives_positions {
            write.value = value_of_index(&mut write, along);
            if read_type(stored.element) != I32 {
                write.value = write.body.add(Node::Cast(write.value), read_type(stored.element), span);
            }
        }
        self.checker.emit(Statement::Sort(sort));
        Ok(Some(write))
    }
}

impl Checker<'_> {
    /// An extent that holds so many elements at every step of the open loops.
    fn room_for(&self, count: &Size) -> Size {
        count.interval(&self.steps()).last.at_least(0)
    }
}

fn bounds(range: &Range) -> (&Size, &Size) {
    let Range::Fixed(lo, hi) = range else { unreachable!("the ranges of a sort are size expressions") };
    (lo, hi)
}

/// How many values an index has, or a number that is not positive.
fn count(index: &Iterated) -> Size {
    let (lo, hi) = bounds(&index.range);
    index.step.as_ref().map_or(hi - lo, |step| step.count(lo, hi))
}

/// Adds nodes for the first few indices of a statement, each less its first value.
fn from_zero(statement: &mut Assignment, count: usize) -> Vec<ExprId> {
    let Assignment { body, indices, place, .. } = statement;
    let shifted = |number: usize| {
        let mut add = |node| body.add(node, I64, (*place).into());
        let (index, first) = (add(Node::Index(number)), add(Node::Size(bounds(&indices[number].range).0.clone())));
        add(Node::Binary(Binary::Sub, index, first))
    };
    (0..count).map(shifted).collect()
}

/// Adds the int32 value that an index has at the position which is a statement's value.
fn value_of_index(statement: &mut Assignment, index: &Iterated) -> ExprId {
    let (span, by) = (statement.place.into(), index.step.as_ref().map_or(1.into(), |step| step.by.clone()));
    let mut add = |node| statement.body.add(node, I64, span);
    let (position, by) = (add(Node::Cast(statement.value)), add(Node::Size(by)));
    let (offset, first) =
        (add(Node::Binary(Binary::Mul, position, by)), add(Node::Size(bounds(&index.range).0.clone())));
    let value = add(Node::Binary(Binary::Add, first, offset));
    statement.body.add(Node::Narrow(value), I32, span)
}
