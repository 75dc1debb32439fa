//! Runs one comprehension.
//!
//! Each node is computed whenever the innermost index that it uses changes, needed or not. A node that fails holds the
//! failure as its value, and that becomes an error only if it reaches a bound, a subscript on the left, or a term.
//! A call may never end, so it waits as a failure does, and is made only then.

use std::rc::Rc;

use cranelift_entity::EntityRef;
use itertools::Itertools;
use num_complex::Complex64;
use rustc_hash::{FxHashMap, FxHashSet};

use super::fold::Fold;
use super::scalar::Scalar;
use super::tape::Entry;
use super::trace::Trail;
use super::{Array, Cause, Fault, Frame, Ran, bits, complex, functions, heed_stop};
use crate::base::{Combiner, Part, Span, sum_overflow};
use crate::sema::{Assignment, Expr, ExprId, Node, Range, Update};

/// The innermost loop looks this seldom whether it is to stop.
const POINTS_PER_LOOK: i128 = 1024;

/// The value of a node, or the node at which computing it failed.
type Value = Result<Scalar, ExprId>;

impl Frame<'_> {
    pub(super) fn assignment(&mut self, assignment: &Assignment) -> Ran<()> {
        let target = assignment.target;
        if assignment.defines {
            self.fill(target, Combiner::Add, assignment.place)?;
        }
        let reads_target =
            assignment.body.iter().any(|(_, expr)| matches!(expr.node, Node::Read { tensor, .. } if tensor == target));
        let mut writes = Writes { array: self.take(target), held: None, terms: Vec::new() };
        if reads_target || matches!(assignment.update, Update::Scatter(_)) {
            self.tensors[target] = Some(writes.array.clone());
            writes.held = Some(FxHashMap::default());
        }
        Points::new(self, assignment)?.run(&mut writes)?;
        self.tensors[target] = None;
        for (offset, value) in writes.held.take().into_iter().flatten() {
            self.check_sum(assignment, value)?;
            Rc::make_mut(&mut writes.array).set(offset, value);
        }
        if let Some(trace) = &mut self.trace {
            trace.write(target, &writes.array, assignment.update, writes.terms);
        }
        self.tensors[target] = Some(writes.array);
        Ok(())
    }

    /// Fails if the final value of an exact sum does not fit its tensor.
    fn check_sum(&self, assignment: &Assignment, value: Scalar) -> Ran<()> {
        if !assignment.exact_sum || i32::try_from(value.integer()).is_ok() {
            return Ok(());
        }
        let message = sum_overflow(&self.def.tensors[assignment.target].name);
        Err(Cause::Arithmetic.at(assignment.place, message.replace("{0}", &value.integer().to_string())))
    }
}

/// Where a statement's values go.
struct Writes {
    array: Rc<Array>,
    /// New values that are held back to the end: so that reads see the old ones, and a scatter rounds once.
    held: Option<FxHashMap<usize, Scalar>>,
    /// If there is a tape, the element that each point wrote, and the entries of its terms.
    terms: Vec<(usize, Vec<Entry>)>,
}

impl Writes {
    fn get(&self, offset: usize) -> Scalar {
        self.held.as_ref().and_then(|held| held.get(&offset).copied()).unwrap_or_else(|| self.array.get(offset))
    }

    /// None if the memory cannot be had.
    fn set(&mut self, offset: usize, value: Scalar) -> Option<()> {
        match &mut self.held {
            Some(held) => held.try_reserve(1).ok().map(|()| _ = held.insert(offset, value)),
            None => {
                Rc::make_mut(&mut self.array).set(offset, value);
                Some(())
            }
        }
    }
}

/// Walks the points of a statement.
struct Points<'s> {
    frame: &'s Frame<'s>,
    assignment: &'s Assignment,
    /// The bounds of each index whose range is fixed.
    fixed: Vec<Option<(i128, i128)>>,
    /// The nodes that use no index, and then for each index those whose innermost it is.
    levels: Vec<Vec<(ExprId, &'s Expr)>>,
    point: Vec<i128>,
    values: Vec<Value>,
    /// Why a node failed, where that cannot be told from its operands.
    failures: FxHashMap<ExprId, Fault>,
    /// The calls that are not yet made at the current point.
    waiting: FxHashSet<ExprId>,
    trail: Option<Trail<'s>>,
}

impl<'s> Points<'s> {
    fn new(frame: &'s Frame<'s>, assignment: &'s Assignment) -> Ran<Self> {
        let (count, place) = (assignment.indices.len(), assignment.place);
        let mut levels = vec![Vec::new(); count + 1];
        for (id, expr) in assignment.body.iter() {
            levels[(u64::BITS - expr.indices.leading_zeros()) as usize].push((id, expr));
        }
        let fixed = assignment.indices.iter().map(|index| match &index.range {
            Range::Fixed(lo, hi) => Ok(Some((frame.size(lo, place)?.into(), frame.size(hi, place)?.into()))),
            Range::Dependent(..) => Ok(None),
        });
        let values = vec![Ok(Scalar::Integer(0)); assignment.body.iter().len()];
        let fixed = fixed.collect::<Ran<_>>()?;
        let (failures, waiting) = (FxHashMap::default(), FxHashSet::default());
        let trail = frame.trace.as_ref().map(|trace| Trail::new(trace, values.len()));
        Ok(Points { frame, assignment, fixed, levels, point: vec![0; count], values, failures, waiting, trail })
    }

    fn run(mut self, writes: &mut Writes) -> Ran<()> {
        let (left, all) = (self.assignment.left_count(), self.point.len());
        let is_empty = |ranges: &[Option<(i128, i128)>]| ranges.iter().flatten().any(|(lo, hi)| hi <= lo);
        if is_empty(&self.fixed[..left]) {
            return Ok(());
        }
        let has_terms = !is_empty(&self.fixed[left..]);
        self.compute(0);
        self.walk(0, left, &mut |points| {
            let Assignment { update, value, ref body, ref subscripts, .. } = *points.assignment;
            subscripts.iter().for_each(|&subscript| points.demand(subscript));
            let Some(combiner) = update.combiner() else {
                points.demand(value);
                return points.write(writes, |_| points.term(value));
            };
            let mut fold = Fold::new(combiner, body[value].ty);
            if has_terms {
                points.walk(left, all, &mut |points| {
                    let index = if let [index] = points.point[left..] { index } else { fold.count as i128 };
                    points.demand(value);
                    fold.add(points.term(value)?, index);
                    Ok(())
                })?;
            }
            points.finish(&fold, writes)
        })
    }

    /// Visits each combination of the values of the indices `first..end`.
    fn walk(&mut self, first: usize, end: usize, visit: &mut dyn FnMut(&mut Self) -> Ran<()>) -> Ran<()> {
        if first == end {
            return visit(self);
        }
        let (lo, hi) = match (self.fixed[first], &self.assignment.indices[first].range) {
            (_, &Range::Dependent(lo, hi)) => {
                self.demand(lo);
                self.demand(hi);
                (self.get(lo)?.integer(), self.get(hi)?.integer())
            }
            (bounds, _) => bounds.unwrap_or_default(),
        };
        self.point[first] = lo;
        while self.point[first] < hi {
            if first + 1 < self.point.len() || self.point[first] % POINTS_PER_LOOK == 0 {
                heed_stop()?;
            }
            self.compute(first + 1);
            self.walk(first + 1, end, visit)?;
            self.point[first] += 1;
        }
        Ok(())
    }

    fn finish(&self, fold: &Fold, writes: &mut Writes) -> Ran<()> {
        let fail = |message: String| Err(Cause::Arithmetic.at(self.assignment.place, message));
        match self.assignment.update {
            update if update.accumulates() && fold.count == 0 => Ok(()),
            update if update.accumulates() => self.write(writes, |old| Ok(fold.combine(old, fold.result()))),
            _ if fold.combiner.gives_index() && fold.count == 0 => {
                let names = self.assignment.indices.iter().filter(|index| index.reduced).map(|index| &index.name);
                fail(format!("there is nothing to choose from: the range of `{}` is empty", names.format("_")))
            }
            _ if i32::try_from(fold.index).is_err() => fail(format!("the index {} does not fit in int32", fold.index)),
            _ => self.write(writes, |_| Ok(fold.result())),
        }
    }

    /// Gives the element at the current point a new value, from its old one.
    fn write(&self, writes: &mut Writes, new: impl FnOnce(Scalar) -> Ran<Scalar>) -> Ran<()> {
        let Assignment { target, ref subscripts, place, .. } = *self.assignment;
        let name = &self.frame.def.tensors[target].name;
        let offset = self.offset(&writes.array, subscripts).map_err(|cause| self.explain(cause))?;
        let offset = offset.ok_or_else(|| self.out_of_bounds(name, &writes.array, subscripts, place.into()))?;
        let no_room = || Cause::Memory.at(place, format!("there is not enough memory to update `{name}`"));
        let value = new(writes.get(offset))?;
        writes.terms.extend(self.trail.as_ref().map(|trail| (offset, trail.terms.take())));
        if writes.held.is_none() {
            self.frame.check_sum(self.assignment, value)?;
        }
        writes.set(offset, value).ok_or_else(no_room)
    }

    /// The value of a node that is needed.
    fn get(&self, id: ExprId) -> Ran<Scalar> {
        self.values[id.index()].map_err(|cause| self.explain(cause))
    }

    /// The value of the right side, which goes to the current element.
    fn term(&self, id: ExprId) -> Ran<Scalar> {
        self.trail.iter().for_each(|trail| trail.terms.borrow_mut().push(trail.nodes[id.index()]));
        self.get(id)
    }

    /// Puts a node that has just been computed on the tape, if it is a float.
    fn record(&mut self, id: ExprId, expr: &Expr) {
        let Ok(value @ (Scalar::Float(_) | Scalar::Complex(_))) = self.values[id.index()] else { return };
        let offset = match &expr.node {
            Node::Read { tensor, subscripts, .. } => self.offset(self.frame.array(*tensor), subscripts).unwrap_or(None),
            _ => None,
        };
        let of = |operand: ExprId| self.values[operand.index()].ok();
        self.trail.iter_mut().for_each(|trail| trail.record(id, expr, value, offset, of));
    }

    fn compute(&mut self, level: usize) {
        for position in 0..self.levels[level].len() {
            let (id, expr) = self.levels[level][position];
            self.renew(id, expr);
        }
    }

    fn renew(&mut self, id: ExprId, expr: &Expr) {
        if let Node::Call(..) = expr.node {
            self.waiting.insert(id);
            self.values[id.index()] = Err(id);
        } else {
            self.settle(id, expr);
        }
    }

    fn settle(&mut self, id: ExprId, expr: &Expr) {
        self.values[id.index()] = self.evaluate(id, expr);
        if self.trail.is_some() {
            self.record(id, expr);
        }
    }

    /// Makes the calls that a node waits for.
    fn demand(&mut self, id: ExprId) {
        let body = &self.assignment.body;
        while let Err(call) = self.values[id.index()]
            && let Node::Call(_, operands) = &body[call].node
            && self.waiting.remove(&call)
        {
            operands.iter().for_each(|&operand| self.demand(operand));
            self.settle(call, &body[call]);
            for (later, expr) in body.iter().skip(call.index() + 1) {
                if self.values[later.index()].err() == Some(call) {
                    self.renew(later, expr);
                }
            }
        }
    }

    fn evaluate(&mut self, id: ExprId, expr: &Expr) -> Value {
        let (values, ty) = (&self.values[..], expr.ty);
        let of = |operand: ExprId| values[operand.index()];
        match expr.node {
            Node::Integer(value) => Ok(Scalar::Integer(value)),
            Node::Float(value) => Ok(Scalar::Float(value).cast(ty)),
            Node::Complex(re, im) => Ok(Scalar::Complex(Complex64::new(of(re)?.float(), of(im)?.float()))),
            Node::Part(Part::Real, z) => Ok(Scalar::Float(of(z)?.complex().re)),
            Node::Part(Part::Imaginary, z) => Ok(Scalar::Float(of(z)?.complex().im)),
            Node::Index(number) => Ok(Scalar::Integer(self.point[number])),
            Node::Read { tensor, ref subscripts, padding } => {
                let array = self.frame.array(tensor);
                match self.offset(array, subscripts)? {
                    Some(offset) => Ok(array.get(offset)),
                    None => of(padding.ok_or(id)?),
                }
            }
            Node::Unary(op, a) => Ok(of(a)?.unary(op, ty)),
            Node::Binary(op, a, b) => of(a)?.binary(op, of(b)?, ty).ok_or(id),
            Node::Compare(op, a, b) => Ok(Scalar::Integer(of(a)?.compare(op, of(b)?).into())),
            Node::Select(condition, a, b) => of(if of(condition)?.integer() != 0 { a } else { b }),
            Node::Cast(a) => Ok(of(a)?.cast(ty)),
            Node::Narrow(a) => {
                if i32::try_from(of(a)?.integer()).is_ok() {
                    of(a)
                } else {
                    Err(id)
                }
            }
            Node::Builtin(builtin, ref operands) if ty.is_complex() => {
                let arguments = [of(operands[0])?.complex(), of(operands[operands.len() - 1])?.complex()];
                Ok(Scalar::Complex(complex::evaluate(builtin, arguments)).cast(ty))
            }
            Node::Builtin(builtin, ref operands) => {
                let mut arguments = [0.0; 4];
                for (position, &operand) in operands.iter().enumerate() {
                    arguments[position] = of(operand)?.float();
                }
                Ok(Scalar::Float(functions::evaluate(builtin, ty, arguments)).cast(ty))
            }
            Node::OnBits(function, ref operands) => {
                let arguments: Vec<Scalar> = operands.iter().copied().map(of).collect::<Result<_, _>>()?;
                Ok(bits::evaluate(function, &arguments, self.assignment.body[operands[0]].ty, ty))
            }
            Node::Size(ref size) => {
                self.hold(id, self.frame.size(size, expr.span.start).map(|value| Scalar::Integer(value.into())))
            }
            Node::Call(callee, ref operands) => {
                let arguments: Vec<Scalar> = operands.iter().copied().map(of).collect::<Result<_, _>>()?;
                let entries = self.trail.iter().flat_map(|trail| operands.iter().map(|one| trail.nodes[one.index()]));
                let called = self.frame.scalar_call(callee, arguments.into_iter(), &entries.collect_vec());
                if let (Some(trail), Ok((_, Some(entry)))) = (&mut self.trail, &called) {
                    trail.nodes[id.index()] = *entry;
                }
                self.hold(id, called.map(|(value, _)| value))
            }
        }
    }

    /// Keeps the error of a node until it is known whether the node is needed.
    fn hold(&mut self, id: ExprId, outcome: Ran<Scalar>) -> Value {
        outcome.map_err(|failure| {
            self.failures.insert(id, failure);
            id
        })
    }

    /// The position of an element, if it is in bounds.
    fn offset(&self, array: &Array, subscripts: &[ExprId]) -> Result<Option<usize>, ExprId> {
        let (mut offset, mut inside) = (0usize, true);
        for (dimension, subscript) in subscripts.iter().enumerate() {
            let (index, extent) = (self.values[subscript.index()]?.integer(), array.shape[dimension]);
            inside &= 0 <= index && index < extent as i128;
            offset = offset.wrapping_mul(extent).wrapping_add(index as usize);
        }
        Ok(if inside { Some(offset) } else { None })
    }

    /// The error of a node whose operands did not fail.
    fn explain(&self, cause: ExprId) -> Fault {
        let Expr { node, span, .. } = &self.assignment.body[cause];
        match *node {
            Node::Read { tensor, ref subscripts, .. } => {
                let name = &self.frame.def.tensors[tensor].name;
                self.out_of_bounds(name, self.frame.array(tensor), subscripts, *span)
            }
            Node::Binary(..) => Cause::Arithmetic.at(*span, "integer division by zero"),
            Node::Narrow(wide) => {
                let value = self.values[wide.index()].map_or(0, Scalar::integer);
                Cause::Arithmetic.at(*span, format!("the index or size {value} does not fit in int32"))
            }
            _ => self.failures[&cause].clone(),
        }
    }

    fn out_of_bounds(&self, name: &str, array: &Array, subscripts: &[ExprId], span: Span) -> Fault {
        let indices = subscripts.iter().map(|subscript| self.values[subscript.index()].map_or(0, Scalar::integer));
        let outside = |(_, (index, extent)): &(usize, (i128, &usize))| !(0..**extent as i128).contains(index);
        let (dimension, (index, extent)) =
            indices.zip(&array.shape).enumerate().find(outside).expect("one is out of bounds");
        let message =
            format!("index {index} is out of bounds for dimension {dimension} of `{name}`, of extent {extent}");
        Cause::Index.at(span, message)
    }
}
