//! Inlines a def that is called in an expression.
//!
//! Such a def has only scalar parameters, so all of its ranges and shapes are constants. Running it with nodes in place
//! of numbers unrolls its loops and reductions into one expression.

use cranelift_entity::{EntityRef, SecondaryMap};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::expr::{Builder, Leaves};
use super::{Lowered, MAX_WORK, Sizes};
use crate::base::ScalarType::{Bool, I32, I64};
use crate::base::size::{Interval, MAX_BOUND};
use crate::base::{Combiner, Compare, Diagnostic, Part, Place, Size, read_type};
use crate::sema::{self, Assignment, Def, DefId, Range, Statement, Update};
use crate::tc::{ExprId, Node, Subscript};

/// What each unrolled element or operation counts towards the limit on inlining.
const COST: usize = 16;

/// One unrolled call.
struct Unrolled<'p> {
    def: &'p Def,
    sizes: Sizes,
    /// The elements of each tensor in row-major order, as reading them gives them.
    tensors: SecondaryMap<sema::TensorId, Vec<ExprId>>,
    /// The value of each index of the current statement.
    point: Vec<i64>,
}

/// One term of a statement.
struct Term {
    value: ExprId,
    /// The value of the one reduction index, or the position among several.
    index: i64,
}

impl Builder<'_, '_> {
    pub(super) fn unrolled_call(&mut self, callee: DefId, arguments: &[ExprId]) -> Lowered<ExprId> {
        let def = &self.lowerer.program.defs[callee];
        let mut call = Unrolled::new(def, Vec::new(), arguments.iter().map(|&argument| vec![argument]));
        let first_node = self.body.len();
        call.block(self, &def.body).inspect_err(|_| self.lowerer.could_not_unroll = self.lowerer.work <= MAX_WORK)?;
        Ok(self.needing(arguments, call.tensors[def.results[0]][0], first_node))
    }

    /// A result, made to need each of its arguments: one that fails does so whether or not its value is used.
    fn needing(&mut self, arguments: &[ExprId], result: ExprId, first_node: usize) -> ExprId {
        let (mut needed, mut open) = (FxHashSet::default(), vec![result]);
        while let Some(id) = open.pop() {
            if needed.insert(id) && id.index() >= first_node {
                match &self.body[id].node {
                    Node::Select(condition, ..) => open.push(*condition),
                    Node::Load(load) => open.extend(load.subscripts.iter().filter_map(Subscript::data)),
                    node => open.extend(node.operands()),
                }
            }
        }
        arguments.iter().filter(|argument| !needed.contains(argument)).fold(result, |result, &argument| {
            match &self.body[argument].node {
                Node::Const(_) | Node::Exact(_) => result,
                Node::Load(load) if load.subscripts.is_empty() => result,
                _ => {
                    let parts = if self.body[argument].ty.is_complex() { &Part::BOTH[..] } else { &[Part::Real] };
                    parts.iter().fold(result, |result, &part| {
                        let part = self.part(part, argument);
                        let either = self.compare(Compare::Eq, part, part);
                        self.select(either, result, result)
                    })
                }
            }
        })
    }

    /// The index of the least or greatest term: the first among equals, and the first NaN before any number.
    fn extreme_index(&mut self, combiner: Combiner, terms: &[Term]) -> Option<ExprId> {
        let (first, rest) = terms.split_first()?;
        let (mut best, mut index) = (first.value, self.integer(first.index.into(), I32));
        if rest.is_empty() {
            return Some(self.needing(&[best], index, self.body.len()));
        }
        for term in rest {
            let [a, b] = if combiner == Combiner::ArgMin { [best, term.value] } else { [term.value, best] };
            let [is_nan, no_worse] =
                [(Compare::Ne, best, best), (Compare::Le, a, b)].map(|(op, a, b)| self.compare(op, a, b));
            let (stays, other) = (self.select(no_worse, no_worse, is_nan), self.integer(term.index.into(), I32));
            (best, index) = (self.select(stays, best, term.value), self.select(stays, index, other));
        }
        Some(index)
    }
}

impl<'p> Unrolled<'p> {
    fn new(def: &'p Def, signature: Vec<Size>, arguments: impl Iterator<Item = Vec<ExprId>>) -> Self {
        let mut tensors = SecondaryMap::new();
        def.tensor_params().zip(arguments).for_each(|(param, argument)| tensors[param] = argument);
        Unrolled { def, sizes: Sizes { signature, steps: Vec::new() }, tensors, point: Vec::new() }
    }

    fn number(&self, size: &Size, place: Place) -> Lowered<i64> {
        self.sizes.of(size).as_constant().ok_or_else(|| Diagnostic::error(place, sema::Check::OVERFLOW))
    }

    fn shape(&self, tensor: sema::TensorId) -> Lowered<Vec<i64>> {
        self.def.tensors[tensor].shape.iter().map(|extent| self.number(extent, self.def.place)).collect()
    }

    fn block(&mut self, builder: &mut Builder<'_, 'p>, body: &'p [Statement]) -> Lowered<()> {
        builder.lowerer.spend(COST, builder.place)?;
        body.iter().try_for_each(|statement| match statement {
            Statement::Check(check) => self.check(check),
            Statement::Fill(fill) => self.fill(builder, fill.tensor, fill.identity),
            Statement::Assign(assignment) => self.assignment(builder, assignment),
            Statement::Call(call) => self.call(builder, call),
            Statement::Gradient(gradient) => Err(self.needs_whole_tensors("takes a gradient", gradient.place)),
            Statement::Sort(sort) => Err(self.needs_whole_tensors("sorts", sort.place)),
            Statement::For(each) if each.hi == MAX_BOUND.into() => {
                Err(self.needs_whole_tensors("has a `while`", self.def.place))
            }
            Statement::For(each) => (self.number(&each.lo, builder.place)?..self.number(&each.hi, builder.place)?)
                .try_for_each(|step| self.step(builder, each, step)),
        })
    }

    /// One step of a loop. If a condition may skip it, each element that it updates is chosen from before and after.
    fn step(&mut self, builder: &mut Builder<'_, 'p>, each: &'p sema::For, step: i64) -> Lowered<()> {
        let runs = each.condition.map(|flag| self.tensors[flag][0]);
        if runs.and_then(|runs| builder.as_integer(runs)) == Some(0) {
            return Ok(());
        }
        let before =
            runs.map(|runs| (runs, each.updates.iter().map(|&tensor| self.tensors[tensor].clone()).collect_vec()));
        self.sizes.steps.push(step.into());
        self.block(builder, &each.body)?;
        self.sizes.steps.pop();
        let Some((runs, before)) = before else { return Ok(()) };
        for (&tensor, before) in each.updates.iter().zip(before) {
            for (new, old) in self.tensors[tensor].iter_mut().zip(before).filter(|(new, old)| *new != old) {
                *new = builder.select(runs, *new, old);
            }
        }
        Ok(())
    }

    fn needs_whole_tensors(&self, reason: &str, place: Place) -> Diagnostic {
        let message = format!("`{}` {reason}, so its arguments cannot use an index whose range is data", self.def.name);
        Diagnostic::error(place, message).help("compute the calls into a temporary first")
    }

    fn check(&self, check: &sema::Check) -> Lowered<()> {
        let lengths: Vec<i64> = check.when.iter().map(|length| self.number(length, check.place)).try_collect()?;
        if lengths.iter().all(|&length| length > 0) && self.number(&check.holds, check.place)? < 0 {
            return Err(Diagnostic::error(
                check.place,
                check.describe(|value| self.def.show_size(&self.sizes.of(value))),
            ));
        }
        Ok(())
    }

    fn fill(&mut self, builder: &mut Builder, tensor: sema::TensorId, identity: Combiner) -> Lowered<()> {
        let count = self.shape(tensor)?.iter().fold(1usize, |count, &extent| count.saturating_mul(extent as usize));
        builder.lowerer.spend(count.saturating_mul(COST), builder.place)?;
        self.tensors[tensor] = vec![builder.identity(identity, read_type(self.def.tensors[tensor].element)); count];
        Ok(())
    }

    fn call(&mut self, builder: &mut Builder<'_, 'p>, call: &sema::Call) -> Lowered<()> {
        let def = &builder.lowerer.program.defs[call.callee];
        let arguments = call.arguments.iter().map(|&argument| self.tensors[argument].clone());
        let mut callee = Unrolled::new(def, self.sizes.of_all(&call.sizes), arguments);
        callee.block(builder, &def.body)?;
        let returned = def.tensor_params().zip(&call.arguments).chain(def.results.iter().copied().zip(&call.targets));
        returned.for_each(|(inner, &outer)| self.tensors[outer] = std::mem::take(&mut callee.tensors[inner]));
        Ok(())
    }

    fn assignment(&mut self, builder: &mut Builder, assignment: &Assignment) -> Lowered<()> {
        let (target, left) = (assignment.target, assignment.left_count());
        if assignment.defines {
            self.fill(builder, target, Combiner::Add)?;
        }
        let (element, shape) = (self.def.tensors[target].element, self.shape(target)?);
        let mut written = self.tensors[target].clone();
        self.point = vec![0; assignment.indices.len()];
        self.for_points(builder, assignment, 0..left, &mut |this, builder| {
            let mut terms = Vec::new();
            this.for_points(builder, assignment, left..assignment.indices.len(), &mut |this, builder| {
                let [value] = &this.evaluate(builder, assignment, &[assignment.value])?[..] else {
                    unreachable!("one root")
                };
                let index = if let [index] = this.point[left..] { index } else { terms.len() as i64 };
                terms.push(Term { value: builder.node(value), index });
                Ok(())
            })?;
            if terms.is_empty() && assignment.update.accumulates() {
                return Ok(());
            }
            let at = this.constants(builder, assignment, &assignment.subscripts)?;
            let offset = offset(&at, &shape).ok_or_else(|| {
                let name = &this.def.tensors[target].name;
                Diagnostic::error(
                    assignment.place,
                    format!("index {at:?} is out of bounds for `{name}`, of shape {shape:?}"),
                )
            })?;
            written[offset] = fold(builder, assignment, written[offset], &terms)?;
            Ok(())
        })?;
        builder.lowerer.spend(written.len(), assignment.place)?;
        for value in &mut written {
            if assignment.exact_sum && builder.body[*value].ty == I64 {
                *value = builder.checked_sum(*value, &self.def.tensors[target].name);
            }
            let stored = builder.cast(*value, element);
            *value = builder.cast(stored, read_type(element));
        }
        self.tensors[target] = written;
        Ok(())
    }

    fn for_points(
        &mut self,
        builder: &mut Builder,
        assignment: &Assignment,
        mut indices: std::ops::Range<usize>,
        visit: &mut dyn FnMut(&mut Self, &mut Builder) -> Lowered<()>,
    ) -> Lowered<()> {
        let Some(index) = indices.next() else { return visit(self, builder) };
        let bounds = match &assignment.indices[index].range {
            Range::Fixed(lo, hi) => vec![self.number(lo, assignment.place)?, self.number(hi, assignment.place)?],
            Range::Dependent(lo, hi) => self.constants(builder, assignment, &[*lo, *hi])?,
        };
        (bounds[0]..bounds[1]).try_for_each(|value| {
            builder.lowerer.spend(COST, assignment.place)?;
            self.point[index] = value;
            self.for_points(builder, assignment, indices.clone(), visit)
        })
    }

    /// Some of a statement's nodes at the current point.
    fn evaluate(
        &mut self,
        builder: &mut Builder,
        assignment: &Assignment,
        roots: &[sema::ExprId],
    ) -> Lowered<Vec<Subscript>> {
        if roots.is_empty() {
            return Ok(Vec::new());
        }
        let values = builder.translate(&assignment.body, self)?;
        Ok(roots.iter().map(|root| values[root.index()].clone()).collect())
    }

    fn constants(
        &mut self,
        builder: &mut Builder,
        assignment: &Assignment,
        roots: &[sema::ExprId],
    ) -> Lowered<Vec<i64>> {
        let values = self.evaluate(builder, assignment, roots)?;
        values.iter().map(|value| builder.subscript(value).exact()?.as_constant()).collect::<Option<_>>().ok_or_else(
            || {
                let message = format!(
                    "the ranges or left sides of `{}` depend on its arguments, so those cannot use an index whose range is data",
                    self.def.name
                );
                Diagnostic::error(assignment.place, message).help("compute the calls into a temporary first")
            },
        )
    }
}

/// The new value of an element.
fn fold(builder: &mut Builder, assignment: &Assignment, old: ExprId, terms: &[Term]) -> Lowered<ExprId> {
    let old = if assignment.exact_sum { builder.cast(old, I64) } else { old };
    let ty = builder.body[old].ty;
    let (combiner, start) = match assignment.update {
        Update::Set | Update::Replace => return Ok(terms[0].value),
        Update::Reset(combiner) if combiner.gives_index() => {
            let empty = || Diagnostic::error(assignment.place, "there is nothing to choose from: the range is empty");
            let index = builder.extreme_index(combiner, terms).ok_or_else(empty)?;
            return Ok(builder.cast(index, ty));
        }
        Update::Reset(combiner) => (combiner, builder.identity(combiner, ty)),
        Update::Combine(combiner) | Update::Scatter(combiner) => (combiner, old),
    };
    Ok(terms.iter().fold(start, |all, term| builder.binary(combiner.operator(), all, term.value)))
}

/// The row-major position of an element, if it is in bounds.
fn offset(at: &[i64], shape: &[i64]) -> Option<usize> {
    let step = |offset: usize, (&at, &extent): (&i64, &i64)| {
        (0..extent).contains(&at).then(|| offset * extent as usize + at as usize)
    };
    at.iter().zip(shape).try_fold(0, step)
}

impl Leaves for Unrolled<'_> {
    fn sizes(&self) -> &Sizes {
        &self.sizes
    }

    fn index(&self, number: usize) -> Size {
        self.point[number].into()
    }

    fn values(&self, _: usize) -> Option<Interval> {
        None
    }

    fn read(
        &mut self,
        builder: &mut Builder,
        tensor: sema::TensorId,
        at: Vec<Subscript>,
        padding: Option<ExprId>,
    ) -> Lowered<ExprId> {
        let (shape, elements) = (self.shape(tensor)?, &self.tensors[tensor]);
        let known: Option<Vec<i64>> = at.iter().map(|subscript| subscript.exact()?.as_constant()).collect();
        if let Some(offset) = known.as_ref().and_then(|known| offset(known, &shape)) {
            return Ok(elements[offset]);
        }
        // Out of bounds, a read of a real tensor with the same name and shape gives the error.
        let mut value = padding.unwrap_or_else(|| {
            let stand_in = builder.lowerer.func.tensors.push(self.sizes.tensor(&self.def.tensors[tensor]));
            builder.lowerer.fill(stand_in, Combiner::Add, builder.place);
            builder.load(stand_in, at.clone(), None)
        });
        if known.is_none() {
            builder.lowerer.spend(elements.len() * COST, builder.place)?;
            let first_node = builder.body.len();
            for (point, &element) in shape.iter().map(|&extent| 0..extent).multi_cartesian_product().zip(elements) {
                let here = at.iter().zip(point).fold(builder.integer(1, Bool), |all, (subscript, position)| {
                    let subscript = builder.node(subscript);
                    let [a, b] = [builder.cast(subscript, I64), builder.integer(position.into(), I64)];
                    let equal = builder.compare(Compare::Eq, a, b);
                    builder.both(all, equal)
                });
                value = builder.select(here, element, value);
            }
            if padding.is_some() {
                value = builder.needing(&at.iter().filter_map(Subscript::data).collect_vec(), value, first_node);
            }
        }
        Ok(value)
    }

    fn rule_out_zero(&mut self, _: &mut Builder, _: sema::ExprId, _: &Size) -> bool {
        false
    }
}
