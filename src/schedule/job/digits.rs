//! Runs an axis as two where its subscripts take it apart, so that nothing is divided.
//!
//! ```text
//! before:  Y(d) = A(d / E, d % E) where d in 0:H * E       after:  Y(E * d + r) = A(d, r) where d in 0:H, r in 0:E
//! ```
//! If the period may not divide the length, what follows the last whole period becomes a stage of its own.

use super::collapse::join_dimensions;
use super::pieces::within;
use crate::base::size::Atom;
use crate::base::{Size, Symbol};
use crate::schedule::fitted;
use crate::schedule::plan::Views;
use crate::tc::{Axis, Guess, Node, Stage, Subscript};

/// A stage with so many axes gets no more.
const MAX_AXES: usize = 12;

/// Whether a stage covers a box, is no scatter, and has room for one more axis.
pub fn can_split(stage: &Stage) -> bool {
    stage.axes.iter().all(|axis| axis.length().is_some()) && !stage.is_scatter() && stage.axes.len() < MAX_AXES
}

/// A stage with each such axis split, if it has any. A read that only reshapes needs no split.
pub fn without_divisions(stage: &Stage, views: &Views) -> Option<Stage> {
    (0..stage.parallel_rank()).find_map(|axis| longest_period(stage, axis))?;
    let mut joined = stage.clone();
    join_dimensions(&mut joined, views, &|_| false);
    split_axes(&joined).map(|split| within(&split, views, &split.ranges()))
}

fn split_axes(stage: &Stage) -> Option<Stage> {
    can_split(stage).then_some(())?;
    let (axis, period) = (0..stage.parallel_rank()).find_map(|axis| Some((axis, longest_period(stage, axis)?)))?;
    let split = split(stage, axis, &period)?;
    Some(split_axes(&split).unwrap_or(split))
}

/// A stage as its whole periods and the rest, if it divides an axis by a period that may not divide its length.
pub fn in_whole_periods(stage: &Stage, views: impl FnOnce() -> Views, guess: &Guess) -> Option<[Stage; 2]> {
    let rank = stage.parallel_rank();
    (0..rank).find(|&axis| !periods(stage, axis).is_empty())?;
    can_split(stage).then_some(())?;
    let mut stage = stage.clone();
    join_dimensions(&mut stage, &views(), &|_| false);

    // A divisor of 0 has been refused by now, unless a choice may keep it from being needed.
    let has_choice = stage.body.iter().any(|(_, expr)| matches!(expr.node, Node::Select(..)));
    let of_axis = |axis: usize| {
        let length = stage.axes[axis].length()?.at_least(0);
        let suits = |period: &Size| {
            let is_positive = period.as_constant().is_some() || !has_choice && period.multiples_of(period).is_some();
            is_positive && guess.value(&length) >= fitted::FEWEST_PERIODS * guess.value(period)
        };
        let period = periods(&stage, axis).into_iter().find(suits);
        Some((axis, period.filter(|_| longest_period(&stage, axis).is_none())?, length))
    };
    let (axis, period, length) = (0..rank).find_map(of_axis)?;
    let count = length.floor_div(&period);
    let end = &count * &period;

    let mut rest = stage.clone();
    let index = Size::axis(axis);
    rest.substitute(|size| {
        size.rewrite(&mut |atom| match atom {
            Atom::Div(pair) if pair[0] == index && pair[1] == period => Some(count.clone()),
            Atom::Rem(pair) if pair[0] == index && pair[1] == period => Some(index.clone()),
            _ => (Size::from(atom.clone()) == index).then(|| &index + &end),
        })
    });
    rest.axes[axis].hi = Subscript::Exact(length - &end);
    stage.axes[axis].hi = Subscript::Exact(end);
    let is_modest = rest.exact_reads().all(Size::is_modest);
    is_modest.then_some([stage, rest])
}

/// What subscripts divide an axis by, if it starts at 0 and is worth splitting there.
fn periods(stage: &Stage, axis: usize) -> Vec<Size> {
    let mut periods = stage.divisors(axis);
    periods.retain(|_| stage.axes[axis].lo == Subscript::Exact(0.into()));
    // The factors of a product are shared between points only once the axis is split.
    let shortest = || if stage.term_reads().count() > 1 { 2 } else { fitted::SHORTEST_DIGIT };
    periods.retain(|period| period.as_constant().is_none_or(|period| period >= shortest()));
    periods
}

/// Such a period, if it also divides the axis's length and so is positive wherever a point runs.
/// Of two, a multiple of the other is preferred.
fn longest_period(stage: &Stage, axis: usize) -> Option<Size> {
    let length = stage.axes[axis].length()?;
    let dividing = periods(stage, axis).into_iter().filter(|period| length.exact_quotient(period).is_some());
    dividing.reduce(|longest, other| if other.exact_quotient(&longest).is_some() { other } else { longest })
}

/// A stage with an axis, which starts at 0, as the number of a period and the place within that.
pub fn split(stage: &Stage, axis: usize, period: &Size) -> Option<Stage> {
    let length = stage.axes[axis].length()?;
    let mut stage = stage.clone();
    let lengths = [length.exact_quotient(period)?, period.clone()];
    let moved = |symbol| match symbol {
        Symbol::Axis(own) if own as usize == axis => Some(Size::axis(axis) * period + Size::axis(axis + 1)),
        Symbol::Axis(later) if later as usize > axis => Some(Size::axis(later as usize + 1)),
        _ => None,
    };
    let digits = Digits { axis, length, lengths };
    stage.substitute(|size| digits.simplified(&size.substitute(&moved)));
    let name = &stage.axes[axis].name;
    let both = [Axis::up_to(name, &digits.lengths[0]), Axis::up_to(format!("{name}_within"), &digits.lengths[1])];
    let reduced = stage.axes[axis].reduced;
    stage.axes.splice(axis..=axis, both.map(|digit| Axis { reduced, ..digit }));
    let is_modest = stage.exact_reads().all(Size::is_modest);
    is_modest.then_some(stage)
}

/// An axis and the next, which were one.
struct Digits {
    axis: usize,
    /// The length of that one.
    length: Size,
    lengths: [Size; 2],
}

impl Digits {
    fn simplified(&self, size: &Size) -> Size {
        size.rewrite(&mut |atom| {
            let (Atom::Div(pair) | Atom::Rem(pair)) = atom else { return None };
            let by = Some(&pair[1]).filter(|by| self.length.exact_quotient(by).is_some())?;
            let (whole, rest) = self.simplified(&pair[0]).multiples_of(by)?;
            let is_less = (0..2).any(|digit| rest == Size::axis(self.axis + digit) && self.lengths[digit] == *by);
            Some(match (atom, is_less) {
                (Atom::Div(_), true) => whole,
                (Atom::Div(_), false) => whole + rest.floor_div(by),
                (_, true) => rest,
                (_, false) => rest.floor_rem(by),
            })
        })
    }
}
