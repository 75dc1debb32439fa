//! Runs two axes as one where every access walks straight from the end of one row to the start of the next.
//!
//! ```text
//! before:  i in 0:1000, c in 0:3       after:  i in 0:1, c in 0:3000
//! ```
//! No subscript changes: the inner one runs past its dimension, to the right address. In the same way a reshape,
//! `A(p / N, p % N)`, becomes `A(0, p)`.

use cranelift_entity::EntityRef;

use super::Job;
use crate::base::size::Atom;
use crate::base::{AxisSet, Size};
use crate::schedule::plan::{Span, View, Views};
use crate::tc::{Load, Node, Stage, Subscript, TensorId};

/// Collapses what it can of the axes that are not shared. Tensors that are `local` have no layout yet.
pub fn collapse(job: &mut Job, views: &Views, local: impl Fn(TensorId) -> bool) {
    join_dimensions(&mut job.stage, views, &local);
    let stage = &job.stage;
    let mut fixed = job.shared;
    let used = stage.body.axes_used(stage.parallel_axes());

    let accesses: Vec<_> = stage.accesses().collect();
    for (tensor, subscripts, unproved) in &accesses {
        let rigid = |at: &usize| local(*tensor) || unproved & 1 << at != 0 || views[tensor].panel.is_some();
        fixed |= (0..subscripts.len()).filter(rigid).map(|at| subscripts[at].axes()).collect();
    }
    for (id, _) in stage.body.iter().filter(|(_, expr)| matches!(expr.node, Node::Exact(_))) {
        fixed |= used[id.index()];
    }
    fixed |= stage.axes.iter().fold(job.chunk_axes(), |all, axis| all | axis.lo.axes() | axis.hi.axes());
    fixed |= job.windows() | job.ordered_axes();
    if stage.folds_in_order() || stage.reductions.iter().any(|reduction| reduction.combiner.gives_index()) {
        fixed |= job.reduced_axes();
    }
    let strides = |axis: usize| -> Option<Vec<Size>> {
        accesses
            .iter()
            .map(|(tensor, all, _)| views[tensor].stride_along(all.iter().map(Subscript::exact), axis))
            .collect()
    };
    let free = (job.long_axes() - fixed).iter().filter(|&axis| job.spans[axis].is_some());
    let mut free: Vec<(usize, Vec<Size>)> = free.filter_map(|axis| Some((axis, strides(axis)?))).collect();
    let disjoint = stage.outputs.iter().fold(AxisSet::ALL, |all, output| all & job.disjoint_axes(output));
    let kind = |axis: usize| (stage.axes[axis].reduced, disjoint.contains(axis));
    loop {
        let joins = |&(outer, inner): &(usize, usize)| {
            let (a, across) = &free[outer];
            let (b, along) = &free[inner];
            let (Some(rows), Some(row)) = (&job.spans[*a], &job.spans[*b]) else { return false };
            // With one length that cannot be negative, the product is empty whenever either is.
            let signed = row.len.is_nonnegative(&[]) || rows.len.is_nonnegative(&[]);
            a != b
                && signed
                && !row.len.has_axes()
                && kind(*a) == kind(*b)
                && across.iter().zip(along).all(|(across, along)| *across == along * &row.len)
                && !(&rows.len * &row.len).overflows()
        };
        let Some((outer, inner)) = itertools::iproduct!(0..free.len(), (0..free.len()).rev()).find(joins) else {
            return;
        };
        let inner = free[inner].0;
        let outer = free.remove(outer).0;
        let (Some(rows), Some(row)) = (job.spans[outer].take(), job.spans[inner].take()) else { return };
        let lengths = rows
            .lengths
            .zip(row.len.as_constant())
            .map(|(all, row)| all.iter().map(|rows| rows.saturating_mul(row)).collect());
        job.spans[inner] = Some(Span { lo: row.lo, len: rows.len * &row.len, lengths, most: rows.most * row.len });
        job.spans[outer] = Some(Span::new(rows.lo, 1.into()));
        job.extents[inner] *= std::mem::replace(&mut job.extents[outer], 1.0);
    }
}

/// Rewrites each read whose subscripts take one index apart, only for its address to put that together again.
pub fn join_dimensions(stage: &mut Stage, views: &Views, local: &impl Fn(TensorId) -> bool) {
    let joined = |load: &Load| joined(load, &views[&load.tensor]).filter(|_| !local(load.tensor));
    if stage.loads().any(|(_, load)| joined(load).is_some()) {
        stage.rebuild(Size::clone, |body, _, expr, place| {
            let load = expr.node.as_load().and_then(joined);
            body.add(load.map_or(expr.node, Node::Load), expr.ty, place)
        });
    }
}

fn joined(load: &Load, view: &View) -> Option<Load> {
    let divides = |size: &Size| {
        size.any_atom(&mut |atom| matches!(atom, Atom::Div(pair) | Atom::Rem(pair) if pair[0].has_axes()))
    };
    let is_digit = |dimension: &usize| load.subscripts[*dimension].exact().is_some_and(divides);
    let digits: Vec<usize> = (0..load.subscripts.len()).filter(is_digit).collect();
    let (&[_, .., last], 0) = (&digits[..], load.unproved) else { return None };
    let mut load = load.clone();
    let mut whole = Size::constant(0);
    for dimension in digits {
        let weight: Size = view.shape[dimension + 1..=last].iter().cloned().product();
        (view.strides[dimension] == &view.strides[last] * &weight).then_some(())?;
        let digit = std::mem::replace(&mut load.subscripts[dimension], Subscript::Exact(0.into()));
        whole = whole + without_remainders(digit.exact()?) * weight;
    }
    load.subscripts[last] = Subscript::Exact(Some(whole).filter(|whole| !divides(whole) && whole.is_modest())?);
    Some(load)
}

/// The same wherever no divisor is zero, which a read that runs has been checked for.
fn without_remainders(size: &Size) -> Size {
    size.rewrite(&mut |atom| match atom {
        Atom::Rem(pair) => Some(without_remainders(&pair[0]) - quotient(pair) * &pair[1]),
        Atom::Div(pair) => Some(quotient(pair)),
        _ => Some(atom.clone().into()),
    })
}

/// A quotient, with `a / b / c` as `a / (b * c)`. Both are 0 if `c` is.
fn quotient([dividend, divisor]: &[Size; 2]) -> Size {
    match dividend.as_atom() {
        Some(Atom::Div(inner)) if divisor.is_nonnegative(&[]) => quotient(&[inner[0].clone(), &inner[1] * divisor]),
        _ => dividend.floor_div(divisor),
    }
}
