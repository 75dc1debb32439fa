//! Choices and loops over bundles. Results are merged lane by lane, so no lane sees what its neighbours needed.

use std::array;

use super::bundle::Bundle;
use crate::loops::{Block, Op, Type, Value};

/// `usual`, but what `other` gives where the mask holds. That is seldom, and its code is kept out of the way.
pub fn rarely<'a, const N: usize>(
    mask: Bundle<'a>,
    usual: [Bundle<'a>; N],
    other: impl FnOnce() -> [Bundle<'a>; N],
) -> [Bundle<'a>; N] {
    replace(mask, true, usual, other)
}

/// `usual`, but what `other` gives where the mask holds. Its code is skipped if that is nowhere.
pub fn sometimes<'a, const N: usize>(
    mask: Bundle<'a>,
    usual: [Bundle<'a>; N],
    other: impl FnOnce() -> [Bundle<'a>; N],
) -> [Bundle<'a>; N] {
    replace(mask, false, usual, other)
}

fn replace<'a, const N: usize>(
    mask: Bundle<'a>,
    rare: bool,
    usual: [Bundle<'a>; N],
    other: impl FnOnce() -> [Bundle<'a>; N],
) -> [Bundle<'a>; N] {
    let (site, condition) = (mask.site, any(mask));
    site.build(|builder| builder.open_arm());
    let merged = merge(usual, mask, other());
    let results = site.build(|builder| {
        let arms = [builder.close_arm(flatten(merged)), Block::yielding(flatten(usual))];
        builder.choose(condition, rare, arms)
    });
    unflatten(mask, &results)
}

/// Steps each lane's state for as long as it is `unfinished`, which must end for any state. `step` is also given the
/// number of passes so far, as a scalar.
pub fn iterate<'a, const N: usize>(
    start: [Bundle<'a>; N],
    unfinished: impl Fn([Bundle<'a>; N]) -> Bundle<'a>,
    step: impl FnOnce([Bundle<'a>; N], Value) -> [Bundle<'a>; N],
) -> [Bundle<'a>; N] {
    let (site, start_values) = (start[0].site, flatten(start));
    let carried = site.build(|builder| {
        let zero = builder.index(0);
        builder.open_loop(&[&[zero], &start_values[..]].concat())
    });
    let current: Vec<Value> = carried.iter().map(|carry| carry.current).collect();
    let (passes, state) = (current[0], unflatten(start[0], &current[1..]));
    let next = merge(state, unfinished(state), step(state, passes));
    let repeat = any(unfinished(next));
    let results = site.build(|builder| {
        let passes = builder.apply_bits(Op::Add, passes, 1);
        builder.close_loop(carried, [vec![passes], flatten(next)].concat(), repeat)
    });
    unflatten(start[0], &results[1..])
}

/// Whether a mask holds in any lane of any point.
fn any(mask: Bundle) -> Value {
    let values = mask.values();
    mask.site.build(|builder| {
        let either = values[1..].iter().fold(values[0], |either, &value| builder.apply(Op::Or, &[either, value]));
        if mask.ty == Type::BOOL { either } else { builder.op(Op::Any, Type::BOOL, &[either]) }
    })
}

fn merge<'a, const N: usize>(usual: [Bundle<'a>; N], mask: Bundle<'a>, other: [Bundle<'a>; N]) -> [Bundle<'a>; N] {
    array::from_fn(|at| usual[at].except(mask, other[at]))
}

fn flatten<const N: usize>(bundles: [Bundle; N]) -> Vec<Value> {
    bundles.into_iter().flat_map(Bundle::values).collect()
}

fn unflatten<'a, const N: usize>(beside: Bundle<'a>, values: &[Value]) -> [Bundle<'a>; N] {
    let points = values.len() / N;
    array::from_fn(|at| beside.site.bundle(&values[at * points..][..points]))
}
