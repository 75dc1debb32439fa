//! Computes the two ends of long rows apart from their middle, which then needs no clamps.
//!
//! ```text
//! before:  Y(i) = A(max(i - 1, 0)) where i in 0:N       after:  Y(i) = A(max(i - 1, 0)) where i in 0:1
//!                                                               Y(i) = A(i - 1) where i in 1:N
//! ```
//! Legal along a parallel axis of a stage that is no scatter, since its points may then run in any order.

use super::pieces::{Piece, confine, within};
use crate::base::size::{Atom, Interval};
use crate::base::{Size, Symbol};
use crate::schedule::fitted;
use crate::schedule::plan::{Nest, Span};
use crate::schedule::route::small_step;
use crate::tc::{Guess, Stage};

/// No more clamps than this are looked at.
const MAX_CLAMPS: usize = 64;

/// The part of a row that reaches no clamp.
pub struct Middle {
    /// Its values.
    pub values: Interval,
    /// Those, and the ranges of the reduction axes.
    pub ranges: Piece,
}

/// A nest with long rows, as the middle of the rows and their two ends, if only the ends reach a clamp. That would
/// make whole tiles there read lane by lane.
pub fn peeled(nest: &Nest, guess: &Guess) -> Option<[Nest; 3]> {
    let axis = nest.tile.vector.filter(|_| nest.views.values().all(|view| view.panel.is_none()))?;
    let Middle { values, ranges } = middle(&nest.stage, &nest.spans, axis, nest.tile.lanes, guess)?;
    let whole = nest.spans[axis].as_ref()?.interval();
    let mut end = nest.clone();
    end.tile.unroll[..nest.stage.parallel_rank()].fill(1);
    let mut parts = [end.clone(), Nest { stage: within(&nest.stage, &nest.views, &ranges), ..nest.clone() }, end];
    let before = Interval::up_to(&whole.first, &values.first);
    let after = Interval { first: (&values.last + 1).at_least(&values.first), last: whole.last };
    parts.iter_mut().zip([before, values, after]).for_each(|(part, range)| confine(part, axis, &range));
    Some(parts)
}

/// The middle of the rows along an axis, if they have clamps and it is most of them.
pub fn middle(stage: &Stage, spans: &[Option<Span>], axis: usize, lanes: usize, guess: &Guess) -> Option<Middle> {
    let rank = stage.parallel_rank();
    let span = spans[axis].as_ref().filter(|span| guess.value(&span.most) >= fitted::SHORTEST_PEELED * lanes as f64)?;
    let is_clamped = |size: &Size| size.any_atom(&mut |atom| matches!(atom, Atom::Min(_) | Atom::Max(_)));
    (axis < rank && !stage.is_scatter() && stage.exact_reads().any(is_clamped)).then_some(())?;
    let reduced = (rank..spans.len()).map(|at| Some((Symbol::Axis(at as u32), spans[at].as_ref()?.interval())));
    let mut ranges = reduced.collect::<Option<Piece>>()?;

    let mut firsts = Vec::new();
    let mut lasts = Vec::new();
    let clamps = stage.exact_reads().filter_map(Size::unclamped).flat_map(|(_, conditions)| conditions);
    for condition in clamps.filter(|condition| condition.axes().contains(axis)).take(MAX_CLAMPS) {
        let worst = condition.interval(&ranges).first;
        let step = small_step(&worst, axis)?;
        let rest = worst.replace(Symbol::Axis(axis as u32), &0.into());
        match step {
            _ if rest.has_axes() => return None,
            1.. => firsts.push((-rest).ceil_div(step)),
            _ => lasts.push(rest.floor_div(-step)),
        }
    }
    (firsts.len() + lasts.len() > 0).then_some(())?;
    let whole = span.interval();
    let [first, last] = [(firsts, &whole.first), (lasts, &whole.last)]
        .map(|(all, own)| if all.is_empty() { vec![own.clone()] } else { all });
    let values = Interval { first: Size::greatest(first), last: Size::least(last) };
    let is_wide = guess.value(&values.length()) >= fitted::LEAST_MIDDLE * guess.value(&span.most);
    ranges.push((Symbol::Axis(axis as u32), values.clone()));
    is_wide.then_some(Middle { values, ranges })
}
