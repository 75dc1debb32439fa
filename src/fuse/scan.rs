//! Computes a running sum, product or extreme one term at a time, where its formula would start afresh at each point.
//!
//! ```text
//! Y(i) +=! X(j) where j in 0:i + 1     becomes     for i in 0:N { S += X(i)    Y(i) = S }
//! ```
//! Legal when the terms do not use `i`, and each point has those of the one before and at most one more. The range may
//! as well be written as a mask. A sum of floats is kept in double, and one of doubles beside its rounding errors.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::graph::Graph;
use crate::base::{AxisSet, Part, ScalarType, Size, Symbol};
use crate::tc::splice::{identity, replace_results, with_axes, without_axis};
use crate::tc::{Axis, Binary, Body, Compare, Expr, ExprId, Func, Load, MAX_RANK, Node, Op, Output, Stage, Tensor};

/// With fewer points than this, to compute the whole triangle in vectors is as quick.
const LEAST_POINTS: f64 = 64.0;

/// How the terms of a reduction grow from point to point.
struct Running {
    /// The parallel axis that they grow along.
    axis: usize,
    /// Whether they grow as it does.
    is_forward: bool,
    /// The term, without any mask.
    term: ExprId,
    /// The value of the reduction's index that a point adds.
    newest: Size,
    /// It adds none if one of these is negative.
    limits: Vec<Size>,
}

/// A stage's one term without its mask, and sizes that are not negative just where there is a term.
fn unmasked(stage: &Stage) -> Option<(ExprId, Vec<Size>)> {
    let ([reduction], [range]) = (&stage.reductions[..], &stage.axes[stage.parallel_rank()..]) else { return None };
    let (index, range) = (Size::axis(stage.parallel_rank()), range.interval()?);
    let limits = vec![&index - range.first, range.last - index];
    let Expr { node: Node::Select(condition, a, b), ty } = stage.body[reduction.term] else {
        return Some((reduction.term, limits));
    };
    let masks = |(term, other, truth): (ExprId, ExprId, bool)| {
        (stage.body[other].node == Node::Const(reduction.combiner.identity(ty))).then_some(())?;
        Some((term, [limits.clone(), stage.body.guards(condition, truth, &stage.ranges())?].concat()))
    };
    masks((a, b, true)).or_else(|| masks((b, a, false))).or(Some((reduction.term, limits)))
}

fn running(stage: &Stage) -> Option<Running> {
    let (rank, parallel) = (stage.parallel_rank(), stage.parallel_axes());
    let (term, limits) = unmasked(stage)?;
    let (moving, fixed): (Vec<Size>, Vec<Size>) = limits.into_iter().partition(|one| one.axes().intersects(parallel));
    let [moving] = &moving[..] else { return None };
    let axis = (moving.axes() & parallel).only()?;
    let step = |size: &Size, axis: usize| size.linear(Symbol::Axis(axis as u32))?.0.as_constant();
    let [growth, along_terms] = [axis, rank].map(|axis| step(moving, axis).filter(|step| step.abs() == 1));
    let (is_forward, along_terms) = (growth? > 0, along_terms?);
    let at = |size: &Size, axis: usize, value: &Size| size.replace(Symbol::Axis(axis as u32), value);
    let newest = at(moving, rank, &0.into()) * -along_terms;

    let range = stage.axes[axis].interval()?;
    let older = at(&newest, axis, if is_forward { &range.first } else { &range.last }) + along_terms;
    let excludes_older =
        |limit: &Size| step(limit, rank) == Some(-along_terms) && (-at(limit, rank, &older) - 1).is_nonnegative(&[]);
    let is_fixed = |axis: &Axis| axis.length().is_some_and(|length| !length.has_steps());
    let is_legal = fixed.iter().any(excludes_older)
        && !stage.body.axes_used(AxisSet::EMPTY)[term.index()].contains(axis)
        && !stage.reductions[0].combiner.gives_index()
        && (along_terms < 0 || !stage.folds_in_order())
        && !stage.is_scatter()
        && rank <= MAX_RANK
        && stage.axes[..rank].iter().all(is_fixed);
    let limits = fixed.iter().map(|limit| at(limit, rank, &newest));
    let limits = limits.filter(|limit| !limit.is_nonnegative(&stage.ranges())).collect();
    is_legal.then_some(Running { axis, is_forward, term, newest, limits })
}

pub fn is_running_fold(graph: Graph, stage: &Stage) -> bool {
    running(stage).is_some_and(|running| graph.state.guess.extents(stage)[running.axis] >= LEAST_POINTS)
}

/// The loop, after the stages that start what it carries.
pub fn as_scan(func: &mut Func, stage: &Stage) -> Option<Vec<Op>> {
    let Running { axis, is_forward, term, newest, limits } = running(stage)?;
    let (rank, reduction, place) = (stage.parallel_rank(), stage.reductions[0], stage.place);
    let ty = stage.body[term].ty;
    let wide = match ty {
        ScalarType::F32 if stage.is_float_sum(&reduction) => ScalarType::F64,
        ScalarType::C64 if stage.is_float_sum(&reduction) => ScalarType::C128,
        _ => ty,
    };
    let others = || stage.axes[..rank].iter().enumerate().filter(|(at, _)| *at != axis);
    let shape: Vec<Size> = others().map(|(_, other)| Some(other.length()?.at_least(0))).collect::<Option<_>>()?;
    let subscripts = others().map(|(at, other)| other.lo.map(|id| id, |lo| Size::axis(at) - lo)).collect_vec();
    let name = format!("{}_so_far", func.tensors[stage.outputs[0].tensor].name);
    let read = |tensor| Node::Load(Load::in_bounds(tensor, subscripts.clone()));
    let (mut update, mut ops, mut carried) = (stage.clone(), Vec::new(), Vec::new());
    let mut term = converted(&mut update.body, term, wide);
    let nothing = Node::Const(reduction.combiner.identity(wide));
    for limit in limits {
        let mut add = |node, ty| update.body.add_folded(Expr { node, ty }, place);
        let [zero, limit] = [0.into(), limit].map(|size| add(Node::Exact(size), ScalarType::I64));
        let has_term = add(Node::Compare(Compare::Le, zero, limit), ScalarType::Bool);
        let nothing = add(nothing.clone(), wide);
        term = add(Node::Select(has_term, term, nothing), wide);
    }
    update.outputs.clear();
    // Makes the loop fold a term into a new tensor, and gives the old and the new value.
    let mut accumulate = |update: &mut Stage, term: ExprId| {
        let start = func.tensors.push(Tensor::new(name.clone(), wide, shape.clone()));
        ops.push(Op::Stage(func.fill(start, reduction.combiner.identity(wide))));
        let (tensor, base, subscripts) = (func.twin(start), Some(start), subscripts.clone());
        let mut total = Output { tensor, base, subscripts, unproved: 0, value: term, scatter: None };
        carried.push(func.carry(&mut total, &mut ops));
        let old = update.body.add(read(carried[carried.len() - 1].before), wide, place);
        total.value = update.body.add(Node::Binary(reduction.combiner.operator(), old, term), wide, place);
        update.outputs.push(total.clone());
        [old, total.value]
    };
    let [old, new] = accumulate(&mut update, term);
    if wide == ty && stage.is_float_sum(&reduction) {
        let error = rounding_error(&mut update.body, old, term, new);
        accumulate(&mut update, error);
    }

    let mut finish = stage.clone();
    let parts = carried.iter().map(|part| finish.body.add(read(part.after), wide, place)).collect_vec();
    let total = parts.into_iter().reduce(|a, b| finish.body.add(Node::Binary(Binary::Add, a, b), wide, place))?;
    let total = converted(&mut finish.body, total, ty);
    replace_results(&mut finish, &[total]);
    carried.extend(finish.outputs.iter_mut().map(|output| func.carry(output, &mut ops)));

    let step = func.new_step();
    let range = stage.axes[axis].interval()?;
    let point = if is_forward { Symbol::Step(step).into() } else { &range.first + &range.last - Symbol::Step(step) };
    let axes = [identity(rank), vec![newest]].concat();
    let at_point = |mut stage: Stage| {
        stage.reductions.clear();
        stage.axes.truncate(rank);
        stage.substitute(|size| with_axes(size, &axes));
        Op::Stage(without_axis(stage, axis, &point))
    };
    let body = [update, finish].map(at_point).into();
    ops.push(Op::each(&stage.axes[axis].name, step, range.first.clone()..range.last + 1, carried, body));
    Some(ops)
}

/// What `sum = a + b` has rounded away, by Knuth's two-sum. It is zero where the sum is not finite.
fn rounding_error(body: &mut Body, a: ExprId, b: ExprId, sum: ExprId) -> ExprId {
    let (ty, place) = (body[sum].ty, body.place(sum));
    let mut apply = |operator, a, b| body.add(Node::Binary(operator, a, b), ty, place);
    let of_b = apply(Binary::Sub, sum, a);
    let of_a = apply(Binary::Sub, sum, of_b);
    let lost = [(a, of_a), (b, of_b)].map(|(whole, kept)| apply(Binary::Sub, whole, kept));
    let error = apply(Binary::Add, lost[0], lost[1]);
    by_parts(body, error, ty, |body, error| {
        let is_number = body.add(Node::Compare(Compare::Eq, error, error), ScalarType::Bool, place);
        Node::Select(is_number, error, body.add(Node::Const(0), ty.part(), place))
    })
}

/// A number in another precision.
fn converted(body: &mut Body, number: ExprId, ty: ScalarType) -> ExprId {
    if body[number].ty == ty { number } else { by_parts(body, number, ty, |_, part| Node::Cast(part)) }
}

/// A function of a real number, or of each part of a complex one, whose result has the type `ty`.
fn by_parts(body: &mut Body, number: ExprId, ty: ScalarType, function: impl Fn(&mut Body, ExprId) -> Node) -> ExprId {
    let (from, place) = (body[number].ty, body.place(number));
    let of_part = |body: &mut Body, part: ExprId| {
        let node = function(body, part);
        body.add_folded(Expr { node, ty: ty.part() }, place)
    };
    if !ty.is_complex() {
        return of_part(body, number);
    }
    let parts = Part::BOTH.map(|part| body.add(Node::Part(part, number), from.part(), place));
    let [real, imaginary] = parts.map(|part| of_part(body, part));
    body.add(Node::Complex(real, imaginary), ty, place)
}
