//! Skips the part of a range that a guard on indices makes pointless for a whole tile.
//!
//! ```text
//! S(i, j) = j <= i ? Dot(i, j) : -inf      Mx(i) max=! S(i, j)      Z(i) +=! exp(S(i, j) - Mx(i))
//! ```
//! Beyond the guard every term of `Mx` is the same, and every term of `Z` is the same zero or NaN. So a tile of rows
//! needs the columns inside the guard and one more, which stands for the rest; `S` and `Dot` need no others either.
//!
//! A step of a loop is treated like a tile if the guard moves with it, as in `j <= 64 * block + i`.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::Job;
use crate::base::size::Interval;
use crate::base::{AxisSet, Builtin, ScalarType, Size, Symbol};
use crate::schedule::fitted;
use crate::schedule::plan::Span;
use crate::schedule::route::small_step;
use crate::schedule::stages::dimension_along;
use crate::tc::sharing::Reach;
use crate::tc::{Binary, Body, Combiner, Compare, ExprId, Load, MAX_AXES, Node, Reduction, Stage, Subscript, TensorId};

/// A guard on a job: the points where some member of `inside` is negative need not all be visited.
#[derive(Clone, PartialEq)]
pub struct Skip {
    /// The axis whose range shrinks. Each member of `inside` steps by 1 or -1 along it.
    pub axis: usize,
    /// One for a triangle and two for a band, affine in that axis and in axes that tiles cut.
    pub inside: Vec<Size>,
    /// Whether a sum has terms beyond the guard that are equal but not zero, so that they must be counted.
    is_counted: bool,
}

/// What is known of a value outside the guard.
#[derive(Clone, Copy, PartialEq)]
enum Outside {
    /// Nothing.
    Varies,
    /// It is a zero, or NaN, times something.
    Vanishes,
    /// It is the same all along the axis.
    Level,
    /// And it is a zero or NaN.
    Zero,
    /// And it is minus infinity or NaN.
    Lowest,
}

impl Outside {
    fn is_level(self) -> bool {
        !matches!(self, Outside::Varies | Outside::Vanishes)
    }
}

impl Skip {
    /// The part of a span that a tile needs, given the spans of the tile.
    pub fn narrow(&self, span: &Span, tile: &[Option<Span>]) -> Span {
        let others = tile.iter().zip(0..).filter(|(_, axis)| *axis as usize != self.axis);
        let ranges: Vec<_> =
            others.filter_map(|(span, axis)| Some((Symbol::Axis(axis), span.as_ref()?.interval()))).collect();
        let mut lo = span.lo.clone();
        let mut end = &span.lo + &span.len;
        for inside in &self.inside {
            let reach = inside.replace(Symbol::Axis(self.axis as u32), &0.into()).interval(&ranges).last;
            match small_step(inside, self.axis) {
                Some(-1) => end = (reach + 2).at_least(&lo + 1).at_most(end),
                _ => lo = (-reach - 1).at_most(&end - 1).at_least(lo),
            }
        }
        span.part(lo, end)
    }

    /// Leaves a job the part of its range that a step needs.
    pub fn confine(&self, job: &mut Job) {
        let Some(whole) = job.spans[self.axis].take() else { return };
        let part = self.narrow(&whole, &[]);
        if self.is_counted {
            self.count_the_rest(&mut job.stage, &whole.interval(), &part.interval());
        }
        job.spans[self.axis] = Some(part);
    }

    /// Makes the terms at the ends of a part count for those beyond them too, in each float sum.
    fn count_the_rest(&self, stage: &mut Stage, whole: &Interval, part: &Interval) {
        let ends = [(&part.first, &part.first - &whole.first), (&part.last, &whole.last - &part.last)];
        for number in 0..stage.reductions.len() {
            let sum = stage.reductions[number];
            if !stage.is_float_sum(&sum) {
                continue;
            }
            let ty = stage.body[sum.term].ty;
            let mut add = |node, ty| stage.body.add(node, ty, stage.place);
            let one = add(Node::Const(1f64.to_bits()), ty);
            let times = ends.iter().filter(|(_, beyond)| *beyond != 0.into()).fold(one, |times, (end, beyond)| {
                let [axis, end, beyond] =
                    [&Size::axis(self.axis), end, beyond].map(|size| add(Node::Exact(size.clone()), ScalarType::I64));
                let is_end = add(Node::Compare(Compare::Eq, axis, end), ScalarType::Bool);
                let beyond = add(Node::Cast(beyond), ty);
                let more = add(Node::Binary(Binary::Add, times, beyond), ty);
                add(Node::Select(is_end, more, times), ty)
            });
            stage.reductions[number].term = add(Node::Binary(Binary::Mul, sum.term, times), ty);
        }
    }
}

/// A guard in terms that all jobs share: axis `k` is the unit's cut `k`, and the axis after them is the one to shrink.
type Guard = Vec<Size>;

/// Gives a skip to each job that can have one. `reaches` holds each job's, and only `local` tensors may lose elements.
pub fn find(jobs: &mut [Job], reaches: &[Vec<Reach>], local: impl Fn(TensorId) -> bool) {
    let Some((guard, range)) = jobs.iter().zip(reaches).find_map(|(job, reaches)| best_guard(job, reaches)) else {
        return;
    };
    let alike = |cut: usize| {
        jobs.iter()
            .zip(reaches)
            .all(|(job, own)| own[cut].is_identity() && job.spans[own[cut].axis] == jobs[0].spans[reaches[0][cut].axis])
    };
    if !guard.iter().flat_map(|size| size.axes().iter()).filter(|cut| *cut < reaches[0].len()).all(alike) {
        return;
    }
    spread(jobs, reaches, (guard, range), local, None);
}

/// Likewise for the jobs of one step of a loop, which are whole and in order. `is_same` finds shared memory.
pub fn find_in_step(jobs: &mut [Job], local: impl Fn(TensorId) -> bool, is_same: IsSame) {
    if let Some(guard) = jobs.iter().find_map(moving_guard) {
        spread(jobs, &vec![Vec::new(); jobs.len()], guard, local, Some(is_same));
    }
}

/// Whether two tensors have the same memory.
type IsSame<'a> = &'a dyn Fn(TensorId, TensorId) -> bool;

/// Follows what is known beyond a guard forwards, and then what is not needed there backwards.
fn spread(
    jobs: &mut [Job],
    reaches: &[Vec<Reach>],
    (guard, range): (Guard, Span),
    local: impl Fn(TensorId) -> bool,
    in_step: Option<IsSame>,
) {
    skip_level_terms(jobs, reaches, &guard, &range, in_step);
    skip_unread_results(jobs, reaches, &guard, &range, local, in_step);
}

/// A guard in terms of the axes of a job that has these `reaches`, and shrinks along `axis`.
fn own_skip(guard: &[Size], reaches: &[Reach], axis: usize) -> Skip {
    let own = |cut: u32| reaches.get(cut as usize).map_or(axis, |reach| reach.axis);
    let own = |symbol| if let Symbol::Axis(cut) = symbol { Some(Size::axis(own(cut))) } else { None };
    Skip { axis, inside: guard.iter().map(|size| size.substitute(&own)).collect(), is_counted: false }
}

/// Gives a skip to each job whose terms beyond a guard vanish or are all the same.
fn skip_level_terms(jobs: &mut [Job], reaches: &[Vec<Reach>], guard: &[Size], range: &Span, in_step: Option<IsSame>) {
    // For each tensor with a level part: the dimension, and what is known there.
    let mut levels: FxHashMap<TensorId, (usize, Outside)> = FxHashMap::default();
    for (at, job) in jobs.iter_mut().enumerate() {
        let free = |axis: &usize| is_free(job, &reaches[at], *axis, range);
        for axis in job.all_axes().iter().filter(free).collect::<Vec<_>>() {
            let stage = &job.stage;
            let skip = own_skip(guard, &reaches[at], axis);
            let known = outside(job, &skip, &levels);
            let vanishes = |one: &Reduction| {
                one.combiner == Combiner::Add && matches!(known[one.term.index()], Outside::Zero | Outside::Vanishes)
            };
            let is_level = |one: &Reduction| known[one.term.index()].is_level() && !is_in_a_bound(stage, axis);
            let repeats = |one: &Reduction| {
                vanishes(one) || matches!(one.combiner, Combiner::Min | Combiner::Max) && is_level(one)
            };
            let can_count = |one: &Reduction| in_step.is_some() && stage.is_float_sum(one) && is_level(one);
            let can_skip = match stage.axes[axis].reduced {
                true => stage.reductions.iter().all(|one| repeats(one) || can_count(one)),
                false => {
                    in_step.is_some_and(|is_same| adds_in_place(stage, is_same))
                        && stage.reductions.iter().all(vanishes)
                }
            };
            if can_skip && !stage.body.fallible().contains(&true) {
                job.skip = Some(Skip { is_counted: !stage.reductions.iter().all(repeats), ..skip });
            }
            for output in stage.outputs.iter().filter(|output| known[output.value.index()].is_level()) {
                let dimension = dimension_along(output, axis);
                levels.extend(dimension.map(|dimension| (output.tensor, (dimension, known[output.value.index()]))));
            }
        }
    }
}

/// Whether the range of another axis depends on an axis, so that no value of that stands for the others.
fn is_in_a_bound(stage: &Stage, axis: usize) -> bool {
    stage.axes.iter().flat_map(|other| [&other.lo, &other.hi]).any(|bound| match bound {
        Subscript::Exact(size) => size.axes().contains(axis),
        Subscript::Data(id) => stage.body.axes_used(AxisSet::EMPTY)[id.index()].contains(axis),
    })
}

/// Gives a skip to each job whose results beyond a guard are `local`, and are skipped by all their readers.
fn skip_unread_results(
    jobs: &mut [Job],
    reaches: &[Vec<Reach>],
    guard: &[Size],
    range: &Span,
    local: impl Fn(TensorId) -> bool,
    in_step: Option<IsSame>,
) {
    for at in (0..jobs.len()).rev() {
        let job = &jobs[at];
        let later = &jobs[at + 1..];
        let unneeded = |axis: &usize| {
            job.stage.outputs.iter().all(|output| {
                let dimension = dimension_along(output, *axis);
                let skips = |reader: &Job, load: &Load| {
                    // An update in place passes on what it skips, so that is still needed.
                    let is_updated =
                        |is_same: IsSame| reader.stage.outputs.iter().any(|own| is_same(own.tensor, load.tensor));
                    let is_along =
                        |(skip, at): (&Skip, usize)| load.subscripts[at].exact() == Some(&Size::axis(skip.axis));
                    !in_step.is_some_and(is_updated) && reader.skip.as_ref().zip(dimension).is_some_and(is_along)
                };
                local(output.tensor)
                    && later.iter().all(|reader| {
                        reader.stage.loads().all(|(_, load)| load.tensor != output.tensor || skips(reader, load))
                    })
            })
        };
        let free = |axis: &usize| is_free(job, &reaches[at], *axis, range);
        if let Some(axis) = job.stage.parallel_axes().iter().filter(free).find(unneeded) {
            jobs[at].skip = Some(own_skip(guard, &reaches[at], axis));
        }
    }
}

/// The first guard of the most parts that chooses a constant along an axis that no tile cuts, and that axis's range.
fn best_guard(job: &Job, reaches: &[Reach]) -> Option<(Guard, Span)> {
    let body = &job.stage.body;
    let cut = AxisSet::from_iter(reaches.iter().map(|reach| reach.axis));
    let guards = body.iter().filter(|_| !job.chunked && reaches.len() < MAX_AXES - 1).filter_map(|(_, expr)| {
        let inside = guards_of(body, &expr.node)?;
        let axis = (inside.iter().map(Size::axes).collect::<AxisSet>() - cut).only()?;
        let suits = |size: &Size| {
            let is_affine = size.axes().iter().all(|axis| small_step(size, axis).is_some());
            is_affine && size.axes().intersects(cut) && small_step(size, axis).is_some_and(|step| step.abs() == 1)
        };
        // Beyond any one part of a guard, the whole is false.
        let inside: Vec<&Size> = inside.iter().filter(|size| suits(size)).collect();
        inside.first()?;
        let shared = |own: u32| reaches.iter().position(|reach| reach.axis == own as usize).unwrap_or(reaches.len());
        let shared = |symbol| if let Symbol::Axis(own) = symbol { Some(Size::axis(shared(own))) } else { None };
        let guard: Guard = inside.into_iter().map(|size| size.substitute(&shared)).collect();
        Some((guard, job.spans[axis].clone()?))
    });
    guards.rev().max_by_key(|(guard, _)| guard.len())
}

/// The first guard that chooses a constant along a long axis and moves with a loop, and that axis's range.
fn moving_guard(job: &Job) -> Option<(Guard, Span)> {
    let body = &job.stage.body;
    body.iter().find_map(|(_, expr)| {
        let inside = guards_of(body, &expr.node)?;
        let axes: AxisSet = inside.iter().map(Size::axes).collect();
        let axis = axes.iter().max_by(|a, b| job.extents[*a].total_cmp(&job.extents[*b]))?;
        let moves = |size: &Size| size.has_steps() && small_step(size, axis).is_some_and(|step| step.abs() == 1);
        let inside = inside.iter().filter_map(|size| widest(job, size, axis)).filter(moves);
        let guard: Guard = inside.map(|size| size.replace(Symbol::Axis(axis as u32), &Size::axis(0))).collect();
        (!guard.is_empty() && job.extents[axis] >= fitted::SHORTEST_MOVING_GUARD).then_some(())?;
        Some((guard, job.spans[axis].clone()?))
    })
}

/// If a node chooses between a value and a constant: the sizes of which none is negative where it takes the value.
fn guards_of(body: &Body, node: &Node) -> Option<Vec<Size>> {
    let Node::Select(condition, a, b) = *node else { return None };
    let truth = [(b, true), (a, false)].into_iter().find(|(other, _)| matches!(body[*other].node, Node::Const(_)))?.1;
    body.guards(condition, truth, &[])
}

/// The greatest value of an affine size over all of a job's axes but one.
fn widest(job: &Job, size: &Size, axis: usize) -> Option<Size> {
    let range = |other: usize| {
        small_step(size, other)?;
        Some((Symbol::Axis(other as u32), job.spans[other].as_ref()?.interval()))
    };
    let ranges: Vec<_> = (size.axes() - AxisSet::of(axis)).iter().map(range).collect::<Option<_>>()?;
    Some(size.interval(&ranges).last).filter(|most| !most.overflows() && most.axes() == AxisSet::of(axis))
}

/// Whether all that a stage does is to add a sum to each element of a buffer.
fn adds_in_place(stage: &Stage, is_same: IsSame) -> bool {
    let [output] = &stage.outputs[..] else { return false };
    let Node::Binary(Binary::Add, old, sum) = stage.body[output.value].node else { return false };
    let is_own = |load: &Load| load.subscripts == output.subscripts && is_same(load.tensor, output.tensor);
    matches!(stage.body[sum].node, Node::Reduced(_)) && stage.body[old].node.as_load().is_some_and(is_own)
}

/// What is known of each node outside a guard.
fn outside(job: &Job, skip: &Skip, levels: &FxHashMap<TensorId, (usize, Outside)>) -> Vec<Outside> {
    use Outside::{Level, Lowest, Vanishes, Varies, Zero};
    let body = &job.stage.body;
    let used = body.axes_used(job.stage.parallel_axes());
    let mut known = Vec::<Outside>::new();
    let not_negative = |id: ExprId| match &body[id].node {
        Node::Const(bits) => f64::from_bits(*bits) > 0.0,
        Node::Call(Builtin::Sqrt | Builtin::Rsqrt, of) => {
            matches!(body[of[0]].node, Node::Cast(size) if !body[size].ty.is_float())
        }
        _ => false,
    };
    for (id, expr) in body.iter() {
        let of = |operand: ExprId| known[operand.index()];
        let is_inside = |condition, truth| {
            let implies =
                |guard: &Size, size: &Size| guard == size || widest(job, guard, skip.axis).as_ref() == Some(size);
            body.guards(condition, truth, &[])
                .is_some_and(|guards| skip.inside.iter().all(|size| guards.iter().any(|guard| implies(guard, size))))
        };
        // Only a constant that the guard chooses is a mask.
        let chosen = |operand: ExprId| match body[operand].node {
            Node::Const(0) => Zero,
            Node::Const(bits) if expr.ty.is_float() && f64::from_bits(bits) == f64::NEG_INFINITY => Lowest,
            _ => of(operand),
        };
        known.push(match expr.node {
            _ if !used[id.index()].contains(skip.axis) => Level,
            Node::Select(condition, _, b) if is_inside(condition, true) => chosen(b),
            Node::Select(condition, a, _) if is_inside(condition, false) => chosen(a),
            Node::Load(ref load) => {
                let along = |at: usize| load.subscripts[at].exact() == Some(&Size::axis(skip.axis));
                let elsewhere =
                    |at: usize| load.subscripts[at].exact().is_some_and(|size| !size.axes().contains(skip.axis));
                let level = levels.get(&load.tensor).filter(|_| load.unproved == 0);
                let level = level.filter(|(dimension, _)| {
                    (0..load.subscripts.len()).all(|at| if at == *dimension { along(at) } else { elsewhere(at) })
                });
                level.map_or(Varies, |(_, known)| *known)
            }
            Node::Binary(Binary::Add | Binary::Sub, a, b) if of(a) == Lowest && of(b).is_level() => Lowest,
            Node::Binary(Binary::Mul | Binary::Div, a, b) if of(a) == Lowest && of(b).is_level() && not_negative(b) => {
                Lowest
            }
            Node::Call(Builtin::Exp | Builtin::Exp2, ref of_one) if of(of_one[0]) == Lowest => Zero,
            Node::Binary(Binary::Div, a, b) if expr.ty.is_float() && of(a) == Zero && of(b).is_level() => Zero,
            Node::Binary(Binary::Mul, a, b) if of(a) == Zero || of(b) == Zero => {
                if of(a).is_level() && of(b).is_level() { Zero } else { Vanishes }
            }
            Node::Binary(Binary::Mul | Binary::Div, a, b)
                if expr.ty.is_float() && of(a) == Vanishes && of(b).is_level() =>
            {
                Vanishes
            }
            Node::Binary(Binary::Mul, a, b) if of(a).is_level() && of(b) == Vanishes => Vanishes,
            Node::Exact(_) | Node::Reduced(_) => Varies,
            ref node => {
                if node.operands().iter().all(|&operand| of(operand).is_level()) {
                    Level
                } else {
                    Varies
                }
            }
        });
    }
    known
}

/// Whether an axis of a job has a range, and no tile cuts it.
fn is_free(job: &Job, reaches: &[Reach], axis: usize, range: &Span) -> bool {
    job.spans[axis].as_ref() == Some(range) && reaches.iter().all(|reach| reach.axis != axis)
}
