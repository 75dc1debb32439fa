//! The adjoint of a read that cannot be inverted: each point adds to the element that it read.
//!
//! ```text
//! Y(n, e) = T(Id(n), e)        dT(Id(n), e) += dY(n, e)
//! ```
//! The axes that choose the element must form a box. A range that data gives is walked a few values at a time.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::build::{Builder, output, parallel_part};
use super::exprs::Exprs;
use super::term::Term;
use crate::base::ScalarType::I64;
use crate::base::{AxisSet, Size, Symbol};
use crate::tc::{Axis, Binary, Body, Combiner, Compare, ExprId, Output, Scatter, Subscript, TensorId};

/// How many values of a range that data gives are taken in one step.
const VALUES_PER_STEP: i64 = 16;

impl Builder<'_> {
    pub fn scatter(&mut self, original: Term, of: TensorId, so_far: Option<TensorId>) -> Option<TensorId> {
        let (mut term, shape) = (original.clone(), self.func.tensors[of].shape.clone());
        let ranges = self.ranges(&term.stage);
        let mut exprs = self.exprs(&mut term.stage.body);
        let tests = term.at.iter().zip(&shape).map(|(at, extent)| exprs.in_bounds(at, extent, &ranges)).collect_vec();
        if term.is_padded {
            term.flow.guards.extend(tests.concat());
        }
        // A point that does not count adds zero to the first element.
        let counts = exprs.all(&term.flow.guards);
        for (at, _) in
            term.at.iter_mut().zip(&tests).filter(|(_, tests)| !tests.is_empty() && !term.flow.guards.is_empty())
        {
            let index = at.data().unwrap_or_else(|| exprs.integer(at));
            *at = Subscript::Data(exprs.only_if(&[counts], index));
        }
        let used = term.stage.body.axes_used(AxisSet::EMPTY);
        let needed: AxisSet = term.at.iter().map(|at| at.data().map_or(at.axes(), |id| used[id.index()])).collect();
        let axes = &term.stage.axes;
        if needed.iter().any(|axis| axes[axis].length().is_none()) {
            return self.straightened(original, of, so_far);
        }

        let order = needed.iter().chain((AxisSet::below(axes.len()) - needed).iter()).collect_vec();
        let new = |old: usize| order.iter().position(|&axis| axis == old).map_or(0.into(), Size::axis);
        let Term { mut stage, at, flow, .. } = term.with_axes(&(0..axes.len()).map(new).collect_vec());
        stage.axes =
            order.iter().map(|&axis| Axis { reduced: !needed.contains(axis), ..stage.axes[axis].clone() }).collect();
        let ranges = self.ranges(&stage);
        let value = match needed.len() == order.len() {
            true => self.exprs(&mut stage.body).value_of(&flow),
            false => self.summed(&mut stage, flow, &ranges),
        };
        let is_plain =
            at.iter().all(|at| at.exact().is_some()) && stage.is_injective(&at, stage.parallel_axes()) == Some(true);
        let scatter = (!is_plain).then_some(Scatter::Combine(Combiner::Add));
        stage.outputs = vec![Output { scatter, ..output(of, at, value) }];
        if tests.iter().any(|tests| !tests.is_empty()) {
            let lengths = stage.axes[needed.len()..].iter().filter_map(Axis::length);
            stage.skip_if_any_empty(lengths.chain(shape).collect_vec());
        }
        let new = stage.outputs.remove(0);
        Some(self.accumulate(stage, of, so_far, new))
    }

    /// Adds a term once the first axis whose bounds use others, or data, has been given fixed ones.
    fn straightened(&mut self, term: Term, of: TensorId, so_far: Option<TensorId>) -> Option<TensorId> {
        let axis = term.stage.axes.iter().position(|axis| axis.length().is_none())?;
        let Axis { lo, hi, .. } = term.stage.axes[axis].clone();
        if let (Subscript::Exact(lo), Subscript::Exact(hi)) = (&lo, &hi) {
            let widest = (hi - lo).interval(&term.stage.ranges()[..axis]).last;
            let mut term = term.with_axis(axis, &(lo + Size::axis(axis)));
            let counts = self.exprs(&mut term.stage.body).is_nonnegative(&(hi - lo - Size::axis(axis) - 1));
            return self.add_term(self.confined(term, axis, widest, counts), of, so_far);
        }
        let so_far = so_far.unwrap_or_else(|| self.zero_adjoint(of));
        let used = term.stage.body.axes_used(AxisSet::EMPTY);
        let outer: AxisSet =
            [&lo, &hi].iter().map(|end| end.data().map_or(end.axes(), |id| used[id.index()])).collect();
        let Some(outer) = outer.first() else { return Some(self.walk_range(&term, axis, of, so_far)) };
        let (name, range) = (term.stage.axes[outer].name.clone(), term.stage.axes[outer].interval()?);
        let sums = self.repeat((&name, range.length(), false), &[so_far], |this, step, sums| {
            let mut term = term.with_axis(outer, &(step + &range.first));
            term.stage.axes[outer] = Axis { reduced: term.stage.axes[outer].reduced, ..Axis::up_to(&name, &1.into()) };
            this.straightened(term, of, Some(sums[0])).into_iter().collect()
        });
        Some(sums[0])
    }

    /// Adds a term over a range whose bounds are data, and use no axis.
    fn walk_range(&mut self, term: &Term, axis: usize, of: TensorId, so_far: TensorId) -> TensorId {
        let Axis { name, lo, hi, .. } = &term.stage.axes[axis];
        let [first, end] = [(lo, "next"), (hi, "end")].map(|(bound, word)| {
            let scalar = self.tensor(format!("{name}_{word}"), I64, Vec::new());
            let mut stage = parallel_part(&term.stage);
            stage.axes.clear();
            let value = self.exprs(&mut stage.body).integer(bound);
            self.store(stage, output(scalar, Vec::new(), value))
        });
        let is_before_end = |exprs: &mut Exprs, at: ExprId| {
            let end = exprs.scalar(end);
            exprs.compare(Compare::Lt, at, end)
        };
        let test = |exprs: &mut Exprs, values: &[TensorId]| {
            let next = exprs.scalar(values[0]);
            is_before_end(exprs, next)
        };
        let step = |this: &mut Self, values: &[TensorId]| {
            let (mut body, symbol) = (Body::default(), Symbol::Axis(axis as u32));
            let mut exprs = this.exprs(&mut body);
            let (next, within) = (exprs.scalar(values[0]), exprs.exact(symbol));
            let index = exprs.binary(Binary::Add, next, within);
            let counts = is_before_end(&mut exprs, index);
            let term = term.rewritten(body, |body, size| match size.uses(symbol) {
                true => Subscript::Data(this.exprs(body).computed(size, symbol, index)),
                false => Subscript::Exact(size.clone()),
            });
            let sum = this.add_term(this.confined(term, axis, VALUES_PER_STEP.into(), counts), of, Some(values[1]));
            vec![this.shifted(values[0], VALUES_PER_STEP), sum.unwrap_or(values[1])]
        };
        self.repeat_while(&[first, so_far], test, step)[1]
    }

    /// Makes an axis count from 0 to a length, and leaves out the points at which a condition fails.
    fn confined(&self, mut term: Term, axis: usize, length: Size, counts: ExprId) -> Term {
        (term.stage.axes[axis].lo, term.stage.axes[axis].hi) = (Subscript::Exact(0.into()), Subscript::Exact(length));
        let mut exprs = self.exprs(&mut term.stage.body);
        for later in term.stage.axes[axis + 1..].iter_mut().filter(|later| later.interval().is_none()) {
            for bound in [&mut later.lo, &mut later.hi] {
                let value = exprs.integer(bound);
                *bound = Subscript::Data(exprs.only_if(&[counts], value));
            }
        }
        term.flow.guards.insert(0, counts);
        term
    }
}
