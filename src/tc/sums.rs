//! Computes int64 sums of small integers in int32, where they cannot wrap there.
//!
//! ```text
//! before:  s = narrow(sum(int64(A(k)) * int64(B(k))))      after:  s = sum(int32(A(k)) * int32(B(k)))
//! ```
//! Lowering makes every sum of bytes exact by doing it in int64 and checking the result. That costs nothing once this
//! has seen that there are too few terms to matter, which it does from the sizes and from the values of the terms.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::bounds::{Limits, Values};
use super::{Binary, Body, Combiner, Expr, ExprId, For, Func, Node, Op, Reduction, Stage, Subscript, TensorId, Unary};
use crate::base::ScalarType::{I32, I64};
use crate::base::{Size, Symbol};

const INT32: Values = Values(i32::MIN as i128, i32::MAX as i128);
/// A second copy of a stage is not worth having for sums of fewer terms than this.
const LEAST_DEPTH: i128 = 256;

/// The values that the elements of some tensors may have.
type Contents = FxHashMap<TensorId, Values>;

impl Func {
    /// Narrows each sum that cannot wrap, whatever values the sizes take.
    pub fn narrow_sums(&mut self) {
        if self.stages().into_iter().any(Stage::has_wide_sum) {
            Narrowing { limits: Limits::new(self), contents: Contents::default() }.ops(&mut self.body);
        }
    }
}

struct Narrowing {
    limits: Limits,
    contents: Contents,
}

impl Narrowing {
    fn ops(&mut self, ops: &mut [Op]) {
        for op in ops {
            match op {
                Op::Stage(stage) => self.stage(stage),
                Op::For(each) => {
                    self.bound_carried(each);
                    self.ops(&mut each.body);
                }
                Op::Group(group) => self.ops(&mut group.body),
                _ => {}
            }
        }
    }

    fn stage(&mut self, stage: &mut Stage) {
        let values = self.values(stage);
        for output in stage.outputs.iter().filter(|output| !stage.body[output.value].ty.is_float()) {
            let old = output.base.map_or(Some(Values(0, 0)), |base| self.contents.get(&base).copied());
            let new = values[output.value.index()];
            let all = old.and_then(|old| match output.combiner() {
                None => Some(old.hull(new)),
                Some(Combiner::Add) => Some(old.plus(new.summed(most_points(stage, 0, &self.limits)))),
                Some(_) => None,
            });
            let fits = |all: &Values| all.within(Values::of(stage.body[output.value].ty));
            self.contents.extend(all.filter(fits).map(|all| (output.tensor, all)));
        }
        stage.narrow_sums(&values);
    }

    fn values(&mut self, stage: &Stage) -> Vec<Values> {
        self.limits.declare_axes(stage);
        let terms = most_points(stage, stage.parallel_rank(), &self.limits);
        stage.values_with_sums(&self.limits, &self.contents, terms)
    }

    /// Finds the values of the tensors that a loop changes only by exact sums.
    fn bound_carried(&mut self, each: &For) {
        let [lo, hi] = [&each.lo, &each.hi].map(|bound| self.limits.of(bound).unwrap_or(Values::INT64));
        self.limits.declare(Symbol::Step(each.step), lo, hi);
        let stages = each.body.iter().filter_map(Op::as_stage);
        let writers: FxHashMap<TensorId, &Stage> = stages.map(|stage| (stage.outputs[0].tensor, stage)).collect();
        for carried in &each.carried {
            let Some(init) = self.contents.get(&carried.init).copied() else { continue };
            let (mut tensor, mut growth) = (carried.after, Values(0, 0));
            while let Some((stage, (base, addend))) = writers.get(&tensor).and_then(|one| Some((one, one.increment()?)))
            {
                growth = growth.plus(self.values(stage)[addend.index()].summed(1));
                tensor = base;
            }
            let all = init.plus(growth.summed(hi.1 - lo.0));
            if tensor == carried.before && all.within(INT32) {
                self.contents.extend([(carried.before, all), (carried.result, all)]);
            }
        }
    }
}

/// The most points that the axes of a stage can have, from one of them on.
fn most_points(stage: &Stage, first: usize, limits: &Limits) -> i128 {
    let longest = |axis: &super::Axis| Some(limits.of(&(axis.hi.exact()? - axis.lo.exact()?))?.1.max(0));
    stage.axes[first..].iter().map(|axis| longest(axis).unwrap_or(i128::MAX)).fold(1, i128::saturating_mul)
}

impl Stage {
    fn has_wide_sum(&self) -> bool {
        self.reductions.iter().any(|reduction| self.is_wide_sum(reduction))
            || self.body.iter().any(|(_, expr)| matches!(expr.node, Node::Narrow(_, Some(_))))
    }

    fn is_wide_sum(&self, reduction: &Reduction) -> bool {
        reduction.combiner == Combiner::Add && self.body[reduction.term].ty == I64
    }

    /// If all that this does is to add exactly to elements of a tensor: that tensor, and what is added.
    fn increment(&self) -> Option<(TensorId, ExprId)> {
        let [output] = &self.outputs[..] else { return None };
        let Node::Narrow(sum, Some(_)) = self.body[output.value].node else { return None };
        let Node::Binary(Binary::Add, old, addend) = self.body[sum].node else { return None };
        let Node::Cast(old) = self.body[old].node else { return None };
        let old = self.body[old].node.as_load().filter(|load| load.padding.is_none())?;
        (output.base == Some(old.tensor) && output.scatter.is_none()).then_some((old.tensor, addend))
    }

    /// The values of each node, if no sum has more than this many terms.
    fn values_with_sums(&self, limits: &Limits, contents: &Contents, terms: i128) -> Vec<Values> {
        let with = |sums: &[Option<Values>]| {
            limits.of_nodes_given(&self.body, |node| match node {
                Node::Load(load) if load.padding.is_none() => contents.get(&load.tensor).copied(),
                Node::Reduced(number) => *sums.get(*number as usize)?,
                _ => None,
            })
        };
        let early = with(&[]);
        let sum = |one: &Reduction| (one.combiner == Combiner::Add).then(|| early[one.term.index()].summed(terms));
        with(&self.reductions.iter().map(sum).collect::<Vec<_>>())
    }

    /// Narrows what the values of the nodes allow: whole sums, or else their terms.
    fn narrow_sums(&mut self, values: &[Values]) {
        if !self.has_wide_sum() {
            return;
        }
        let old = self.clone();
        let fits = |id: ExprId| values[id.index()].within(INT32);
        let mut low: Vec<Option<ExprId>> = Vec::with_capacity(old.body.len());
        let mut narrowed: Vec<(usize, ExprId)> = Vec::new();
        self.rebuild(Size::clone, |body, id, expr, place| {
            // A rewrite may have put a term after its sum's result. That sum stays wide.
            let of = |operand: ExprId| *low.get(operand.index())?;
            let (new, low_half) = match old.body[id].node {
                Node::Narrow(sum, Some(_)) if let Some(sum) = of(sum).filter(|_| fits(sum)) => (sum, None),
                Node::Reduced(number)
                    if let reduction = &old.reductions[number as usize]
                        && let Some(term) = of(reduction.term).filter(|_| old.is_wide_sum(reduction) && fits(id)) =>
                {
                    narrowed.push((number as usize, term));
                    let sum = body.add(expr.node, I32, place);
                    (body.add(Node::Cast(sum), I64, place), Some(sum))
                }
                ref node => {
                    let low_half = (expr.ty == I64).then(|| low_half(body, node, &expr, of, fits)).flatten();
                    let low_half = low_half.map(|node| body.add_folded(Expr { node, ty: I32 }, place));
                    let is_term = old.reductions.iter().any(|one| one.term == id && old.is_wide_sum(one));
                    let node = low_half.filter(|_| is_term && fits(id)).map_or(expr.node, Node::Cast);
                    (body.add(node, expr.ty, place), low_half)
                }
            };
            low.push(low_half);
            new
        });
        narrowed.into_iter().for_each(|(number, term)| self.reductions[number].term = term);
        self.compact();
    }

    /// A copy whose sums are narrowed for a limited number of terms, and a size that is positive if they have no more.
    /// `chunk` gives an axis that each sum covers only a part of, and the length of that.
    pub fn for_short_sums(&self, limits: &mut Limits, chunk: Option<(usize, &Size)>) -> Option<(Stage, Size)> {
        let sums: Vec<&Reduction> = self.reductions.iter().filter(|reduction| self.is_wide_sum(reduction)).collect();
        sums.first()?;
        limits.declare_axes(self);
        let (values, contents) = (limits.of_nodes(&self.body), Contents::default());
        let magnitudes = sums.iter().map(|sum| values[sum.term.index()]).map(|term| term.1.max(-term.0).max(1));
        let depth = Some(INT32.1 / magnitudes.max()?).filter(|depth| *depth >= LEAST_DEPTH)?;

        // Each factor is cut off just above the limit, so that no product overflows.
        let (too_many, ranges) = (Size::constant(depth as i64 + 1), self.ranges());
        let mut terms = Size::constant(1);
        for (number, axis) in self.axes.iter().enumerate().skip(self.parallel_rank()) {
            let (Subscript::Exact(lo), Subscript::Exact(hi)) = (&axis.lo, &axis.hi) else { return None };
            let whole = (hi - lo).interval(&ranges).last;
            let length = chunk.filter(|(cut, _)| *cut == number).map_or(whole, |(_, width)| width.clone());
            limits.of(&length).filter(|_| !length.has_axes())?;
            terms = (terms * length.at_least(0).at_most(&too_many)).at_most(&too_many);
        }
        let mut short = self.clone();
        short.narrow_sums(&self.values_with_sums(limits, &contents, depth));
        let room = too_many - terms;
        (!short.reductions.iter().any(|sum| short.is_wide_sum(sum)) && room != 0.into()).then_some((short, room))
    }
}

/// The low 32 bits of an int64 node, computed in int32, if it is arithmetic on narrower values.
/// `old` is the node with the operands that `low` and `fits` know, and `new` with those of `body`.
fn low_half(
    body: &Body,
    old: &Node,
    new: &Expr,
    low: impl Fn(ExprId) -> Option<ExprId>,
    fits: impl Fn(ExprId) -> bool,
) -> Option<Node> {
    Some(match (old, &new.node) {
        (&Node::Const(bits), _) => Node::Const(i64::from(bits as i32) as u64),
        (_, &Node::Cast(a)) if !body[a].ty.is_float() && body[a].ty.bytes() <= I32.bytes() => Node::Cast(a),
        (&Node::Unary(op @ Unary::Neg, a), _) => Node::Unary(op, low(a)?),
        (&Node::Unary(op @ Unary::Abs, a), _) if fits(a) => Node::Unary(op, low(a)?),
        (&Node::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul), a, b), _) => Node::Binary(op, low(a)?, low(b)?),
        (&Node::Binary(op @ (Binary::Min | Binary::Max), a, b), _) if fits(a) && fits(b) => {
            Node::Binary(op, low(a)?, low(b)?)
        }
        (&Node::Select(_, a, b), &Node::Select(condition, ..)) => Node::Select(condition, low(a)?, low(b)?),
        _ => return None,
    })
}
