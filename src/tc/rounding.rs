//! What may be done to float arithmetic without changing more than its rounding.

use cranelift_entity::EntityRef;

use super::{Binary, Combiner, ExprId, Node, Reduction, Stage};
use crate::base::AxisSet;

/// The most factors and divisors that leave one sum.
const MAX_SCALINGS: usize = 4;

/// A reduction as it usually runs. If the last thing done to every term of a float sum is the same, that is done once.
///
/// ```text
/// C(i, j) +=! X(n, i) * X(n, j) / N      runs as      C(i, j) = (sum over n of X(n, i) * X(n, j)) / N
/// ```
/// Every value that is added is then one that the program computes too, so nothing new underflows. The sum may overflow
/// where the program's does not, so a result that is not finite must be computed again as written.
#[derive(Clone)]
pub struct Scaled {
    /// The fold, without the scalings.
    pub reduction: Reduction,
    /// What its result is then multiplied or divided by, in order.
    pub scalings: Vec<(Binary, ExprId)>,
}

impl Stage {
    /// Lets the float products that are the terms of sums be fused with the additions.
    pub fn contract(&mut self) {
        for number in 0..self.reductions.len() {
            self.reductions[number].contract = self.may_contract(&self.reductions[number]);
        }
    }

    /// Whether the terms must be taken in the order written. In any other, a float product may overflow before it
    /// meets the zero or the small factor that keeps it in range.
    pub fn folds_in_order(&self) -> bool {
        self.reductions.iter().any(|one| one.combiner == Combiner::Mul && self.body[one.term].ty.is_float())
    }

    /// Whether a reduction is a sum of floats.
    pub fn is_float_sum(&self, reduction: &Reduction) -> bool {
        reduction.combiner == Combiner::Add && self.body[reduction.term].ty.is_float()
    }

    /// Whether a reduction is a sum of float products, each of which may be fused with its addition.
    ///
    /// A fused product is not rounded, so anywhere else it would no longer cancel its rounded twin: `x * s - top` would
    /// miss the zero that the program has.
    pub fn may_contract(&self, reduction: &Reduction) -> bool {
        self.is_float_sum(reduction) && matches!(self.body[reduction.term].node, Node::Binary(Binary::Mul, ..))
    }

    /// Each reduction, as it usually runs.
    pub fn scaled_reductions(&self) -> Vec<Scaled> {
        let may_scale = |reduction: &Reduction| {
            let is_scaled = matches!(self.body[reduction.term].node, Node::Binary(Binary::Mul | Binary::Div, ..));
            is_scaled && self.is_float_sum(reduction) && self.has_terms_by_point()
        };
        let mut used = None;
        let scaled = |&reduction: &Reduction| {
            let as_written = Scaled { reduction, scalings: Vec::new() };
            let found = may_scale(&reduction).then(|| {
                self.without_scalings(reduction, used.get_or_insert_with(|| self.body.axes_used(AxisSet::EMPTY)))
            });
            found.flatten().unwrap_or(as_written)
        };
        self.reductions.iter().map(scaled).collect()
    }

    /// Whether each point can tell if it has any terms before its reductions start.
    pub fn has_terms_by_point(&self) -> bool {
        let reduced = &self.axes[self.parallel_rank()..];
        reduced.len() == 1 || reduced.iter().all(|axis| axis.length().is_some())
    }

    /// If a node multiplies or divides something that differs between terms by something that does not: the first, and
    /// the operator with the second. `used` has the axes of each node.
    pub fn scaling(&self, id: ExprId, used: &[AxisSet]) -> Option<(ExprId, (Binary, ExprId))> {
        let Node::Binary(operator, a, b) = self.body[id].node else { return None };
        match (operator, [a, b].map(|operand| used[operand.index()].is_subset(self.parallel_axes()))) {
            (Binary::Mul | Binary::Div, [false, true]) => Some((a, (operator, b))),
            (Binary::Mul, [true, false]) => Some((b, (operator, a))),
            _ => None,
        }
    }

    /// A float sum without its scalings, if that saves work. `used` has the axes of each node.
    fn without_scalings(&self, sum: Reduction, used: &[AxisSet]) -> Option<Scaled> {
        let (mut term, mut scalings) = (sum.term, Vec::new());
        while let Some((rest, scaling)) = self.scaling(term, used).filter(|_| scalings.len() < MAX_SCALINGS) {
            term = rest;
            scalings.insert(0, scaling);
        }
        let contract = matches!(self.body[term].node, Node::Binary(Binary::Mul, ..));
        // One factor of a term that is no product costs nothing: it is fused with the addition.
        let saves = !scalings.is_empty() && (contract || !matches!(scalings[..], [(Binary::Mul, _)]));
        saves.then_some(Scaled { reduction: Reduction { term, contract, ..sum }, scalings })
    }
}
