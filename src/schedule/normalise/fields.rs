//! Takes a sum over packed integers apart where its subscripts do, so that every shift is by a constant.
//!
//! ```text
//! before:  Y +=! X(k) * (W(k / 2) >> 4 * (k % 2) & 15)
//! after:   Y +=! X(2 * k) * (W(k) & 15) + X(2 * k + 1) * (W(k) >> 4 & 15)
//! ```
//! Each element is then read once, in whole vectors, and a block's scale is the same for all their lanes.

use itertools::Itertools;

use super::replace_stages;
use crate::base::size::Atom;
use crate::base::{ScalarType, Size, Symbol};
use crate::schedule::job::digits;
use crate::tc::splice::splice_one;
use crate::tc::{Binary, Combiner, Expr, Func, Guess, Node, Stage};

/// A digit with up to so many values is written out: it counts the fields of an element, and would not fill a vector.
const MAX_FIELDS: i64 = 8;
/// No more nodes than this are made by that.
const MAX_NODES: usize = 512;

/// Rewrites every such sum.
pub fn split(func: &mut Func, _: &Guess) {
    replace_stages(func, |_, stage| {
        let Some(mut split) = in_digits(&stage) else { return vec![stage] };
        while let Some(fewer) = without_a_short_axis(&split) {
            split = fewer;
        }
        vec![split]
    });
}

/// A stage that sums over packed integers, with each reduction axis split by the constants that divide it.
pub fn in_digits(stage: &Stage) -> Option<Stage> {
    let sums = stage.reductions.iter().all(|reduction| reduction.combiner == Combiner::Add);
    let is_packed = |ty: ScalarType| !ty.is_float() && ty.bytes() <= 4;
    let has_packed = stage.loads().any(|(id, _)| is_packed(stage.body[id].ty));
    (sums && has_packed && digits::can_split(stage)).then_some(())?;
    let mut reduced = stage.parallel_rank()..stage.axes.len();
    let (axis, period) = reduced.find_map(|axis| Some((axis, longest_period(stage, axis)?)))?;
    let split = digits::split(stage, axis, &period.into())?;
    Some(in_digits(&split).unwrap_or(split))
}

/// The greatest constant that divides an axis in some expression, and leaves none of it over.
fn longest_period(stage: &Stage, axis: usize) -> Option<i64> {
    let length = stage.axes[axis].length().filter(|_| stage.axes[axis].lo.exact() == Some(&0.into()))?;
    let computed =
        stage.body.iter().filter_map(|(_, expr)| if let Node::Exact(size) = &expr.node { Some(size) } else { None });
    let mut periods = Vec::new();
    for size in stage.exact_reads().chain(computed) {
        size.any_atom(&mut |atom| {
            if let Atom::Div(pair) | Atom::Rem(pair) = atom {
                periods.extend(pair[1].as_constant().filter(|_| pair[0] == Size::axis(axis)));
            }
            false
        });
    }
    let divides = |period: &i64| *period > 1 && length.exact_quotient(&(*period).into()).is_some();
    periods.into_iter().filter(divides).filter(|period| length != (*period).into()).max()
}

/// A stage with the terms along its last short reduction axis written out, if it has another reduction axis.
fn without_a_short_axis(stage: &Stage) -> Option<Stage> {
    let rank = stage.parallel_rank();
    let short = |axis: usize| {
        let length = stage.axes[axis].length()?.as_constant().filter(|length| (1..=MAX_FIELDS).contains(length))?;
        let is_computed_from =
            |(_, expr): (_, &Expr)| matches!(&expr.node, Node::Exact(size) if size.axes().contains(axis));
        let picks_fields = stage.body.iter().any(is_computed_from) && stage.axes[axis].lo.exact() == Some(&0.into());
        (picks_fields && length as usize * stage.body.len() <= MAX_NODES).then_some((axis, length))
    };
    let (axis, length) = (rank..stage.axes.len()).rev().find_map(short).filter(|_| stage.axes.len() > rank + 1)?;

    let mut new = stage.clone();
    let body = &mut new.body;
    let place = stage.place;
    for reduction in &mut new.reductions {
        let term = |value: i64| {
            let own = |other: usize| if other == axis { value.into() } else { Size::axis(other) };
            splice_one(body, &stage.body, reduction.term, &(0..stage.axes.len()).map(own).collect_vec())
        };
        let terms = (0..length).map(term).collect_vec();
        let ty = stage.body[reduction.term].ty;
        reduction.term = terms.into_iter().reduce(|sum, term| match body[term].node {
            Node::Binary(Binary::Mul, a, b) if reduction.contract => body.add(Node::MulAdd(a, b, sum), ty, place),
            _ => body.add(Node::Binary(Binary::Add, sum, term), ty, place),
        })?;
        reduction.contract = false;
    }
    new.compact();
    new.axes.remove(axis);
    let renumbered = |symbol| match symbol {
        Symbol::Axis(later) if later as usize > axis => Some(Size::axis(later as usize - 1)),
        _ => None,
    };
    new.substitute(|size| size.substitute(&renumbered));
    Some(new)
}
