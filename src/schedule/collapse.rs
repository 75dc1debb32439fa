//! Runs two axes as one where every access walks straight from the end of one row to the start of the next.
//!
//! ```text
//! before:  i in 0:1000, c in 0:3       after:  i in 0:1, c in 0:3000
//! ```
//! No subscript changes: the inner one runs past its dimension, to the right address.

use cranelift_entity::EntityRef;

use super::job::{Job, each_axis};
use super::plan::{Span, Views};
use crate::base::Size;
use crate::tc::{Node, Subscript, TensorId};

/// Collapses what it can of the axes that are not shared. Tensors that are `local` have no layout yet.
pub fn collapse(job: &mut Job, views: &Views, local: impl Fn(TensorId) -> bool) {
    let (stage, mut fixed) = (&job.stage, job.shared);
    let used = stage.body.axes_used(stage.parallel_axes());
    let axes_of = |one: &Subscript| one.exact().map_or(0, Size::axes);
    let reads = stage.loads().map(|(_, load)| (load.tensor, &load.subscripts, load.unproved));
    let accesses: Vec<_> = reads.chain(stage.outputs.iter().map(|o| (o.tensor, &o.subscripts, o.unproved))).collect();
    for (tensor, subscripts, unproved) in &accesses {
        let rigid = |at: &usize| local(*tensor) || unproved & 1 << at != 0 || views[tensor].panel.is_some();
        fixed |= (0..subscripts.len()).filter(rigid).fold(0, |all, at| all | axes_of(&subscripts[at]));
    }
    for (id, _) in stage.body.iter().filter(|(_, expr)| matches!(expr.node, Node::Exact(_))) {
        fixed |= used[id.index()];
    }
    fixed |= stage.axes.iter().fold(u64::from(job.chunked), |all, axis| all | axes_of(&axis.lo) | axes_of(&axis.hi));
    fixed |= job.windows();
    if stage.reductions.iter().any(|reduction| reduction.combiner.gives_index()) {
        fixed |= job.reduced_axes();
    }
    let strides = |axis: usize| -> Option<Vec<Size>> {
        accesses
            .iter()
            .map(|(tensor, all, _)| views[tensor].stride_along(all.iter().map(Subscript::exact), axis))
            .collect()
    };
    let free = each_axis(job.long_axes() & !fixed).filter(|&axis| job.spans[axis].is_some());
    let mut free: Vec<(usize, Vec<Size>)> = free.filter_map(|axis| Some((axis, strides(axis)?))).collect();
    let disjoint = stage.outputs.iter().fold(u64::MAX, |all, output| all & job.disjoint_axes(output));
    let kind = |axis: usize| (stage.axes[axis].reduced, disjoint & 1 << axis != 0);
    loop {
        let joins = |&(outer, inner): &(usize, usize)| {
            let ((a, across), (b, along)) = (&free[outer], &free[inner]);
            let (Some(rows), Some(row)) = (&job.spans[*a], &job.spans[*b]) else { return false };
            // With one length that cannot be negative, the product is empty whenever either is.
            let signed = row.len.is_nonnegative(&[]) || rows.len.is_nonnegative(&[]);
            a != b
                && signed
                && row.len.axes() == 0
                && kind(*a) == kind(*b)
                && across.iter().zip(along).all(|(across, along)| *across == along * &row.len)
                && !(&rows.len * &row.len).overflows()
        };
        let Some((outer, inner)) = itertools::iproduct!(0..free.len(), (0..free.len()).rev()).find(joins) else {
            return;
        };
        let (inner, outer) = (free[inner].0, free.remove(outer).0);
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
