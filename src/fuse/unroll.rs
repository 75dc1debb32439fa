//! Writes out a reduction of a few terms, which leaves a map that other rules can fuse.
//!
//! ```text
//! R(i) +=! P(i, c) where c in 0:3     becomes     R(i) = 0 + P(i, 0) + P(i, 1) + P(i, 2)
//! ```
//! Legal when the ranges are constant and not empty, and no reduction gives an index. The terms keep their order.

use std::ops::Range;

use itertools::Itertools;

use super::graph::{Graph, MAX_NODES};
use crate::base::Size;
use crate::tc::splice::{identity, replace_results, splice_one};
use crate::tc::{Axis, Binary, Body, ExprId, Node, Reduction, Stage};

/// The most terms that are written out.
const MAX_TERMS: i64 = 4;
/// The same where every read is of a byte: a map of small integers may get narrow lanes, which a sum does not.
const MAX_BYTE_TERMS: i64 = 7;

/// The range of each reduction axis, if together they have a few points, and at least one.
fn short_ranges(stage: &Stage) -> Option<Vec<Range<i64>>> {
    let bytes = stage.loads().all(|(id, _)| stage.body[id].ty.bytes() == 1);
    let most = if bytes { MAX_BYTE_TERMS } else { MAX_TERMS };
    let mut terms = 1i64;
    let range = |axis: &Axis| {
        let (lo, hi) = (axis.lo.exact()?.as_constant()?, axis.hi.exact()?.as_constant()?);
        terms = terms.checked_mul(hi.checked_sub(lo)?).filter(|terms| (1..=most).contains(terms))?;
        Some(lo..hi)
    };
    let ranges = stage.axes[stage.parallel_rank()..].iter().map(range).collect::<Option<_>>()?;
    (terms as usize * stage.body.len() <= MAX_NODES).then_some(ranges)
}

pub fn has_few_terms(_: Graph, stage: &Stage) -> bool {
    let folds = stage.reductions.iter().all(|reduction| !reduction.combiner.gives_index());
    !stage.reductions.is_empty() && folds && short_ranges(stage).is_some()
}

/// Whether a term is just a product of two reads that a register tile would reuse.
pub fn is_matrix_product(_: Graph, stage: &Stage) -> bool {
    let is_read = |id: ExprId| stage.body[id].node.as_load().is_some();
    let is_product =
        |term: ExprId| matches!(stage.body[term].node, Node::Binary(Binary::Mul, a, b) if is_read(a) && is_read(b));
    stage.reductions.iter().any(|reduction| is_product(reduction.term)) && stage.is_contraction()
}

pub fn unroll(_: Graph, old: &Stage) -> Option<Stage> {
    let mut stage = old.clone();
    let (rank, points) = (old.parallel_rank(), short_ranges(old)?.into_iter().multi_cartesian_product().collect_vec());
    let mut results = Vec::new();
    for reduction in &old.reductions {
        let term = |point: &Vec<i64>| {
            let axes = identity(rank).into_iter().chain(point.iter().map(|&at| Size::constant(at))).collect_vec();
            splice_one(&mut stage.body, &old.body, reduction.term, &axes)
        };
        let terms = points.iter().map(term).collect();
        results.push(fold(&mut stage.body, reduction, terms)?);
    }
    replace_results(&mut stage, &results);
    stage.reductions.clear();
    stage.axes.truncate(rank);
    stage.compact();
    Some(stage)
}

/// Combines terms in order, contracting those that the reduction would.
fn fold(body: &mut Body, reduction: &Reduction, mut terms: Vec<ExprId>) -> Option<ExprId> {
    let operator = Some(reduction.combiner).filter(|combiner| !combiner.gives_index())?.operator();
    let (ty, place) = (body[terms[0]].ty, body.place(terms[0]));
    if ty.is_float() && operator == Binary::Add {
        // A sum of negative zeros is positive.
        terms.insert(0, body.add(Node::Const(0), ty, place));
    }
    terms.into_iter().reduce(|total, term| match body[term].node {
        Node::Binary(Binary::Mul, a, b) if reduction.contract => body.add(Node::MulAdd(a, b, total), ty, place),
        _ => body.add(Node::Binary(operator, total, term), ty, place),
    })
}
