//! Operands, and packing: computing part of a term once, into a layout that suits the register tile.
//!
//! An operand is a largest part of a term that some parallel axis does not change, so the points along that axis all
//! need the same values. In `C(m, n) +=! exp(A(m, k)) * B(n, k)` they are `exp(A(m, k))` and `B(n, k)`.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::{Access, Job, by_distance, reductions_by_distance};
use crate::base::{AxisSet, ScalarType, Size, Symbol, read_type};
use crate::schedule::fitted;
use crate::schedule::plan::{Span, Views};
use crate::schedule::route::small_step;
use crate::schedule::stages::{add_load, bare, plain_output};
use crate::tc::bounds::certain_depths;
use crate::tc::{Axis, Body, ExprId, Load, MAX_RANK, Node, Stage, Subscript, TensorId, all_exact};

/// Stands for a subscript as it is before its clamps.
const UNCLAMPED: Symbol = Symbol::Local(u32::MAX);
/// No more operands than this are looked for in one job, besides those of a chain of dot products.
const MAX_OPERANDS: usize = 16;

/// A part of a term that is used at several points.
#[derive(Clone)]
pub struct Operand {
    /// Its node.
    pub node: ExprId,
    /// The axes that it uses.
    pub axes: AxisSet,
    /// Its nodes.
    pub nodes: Vec<ExprId>,
    /// If it is one sliding window, perhaps cast: that load.
    pub window: Option<ExprId>,
    /// Whether it may be computed ahead.
    pub movable: bool,
}

/// An operand that is to be packed.
#[derive(Clone)]
pub struct Pack {
    /// The operand.
    pub operand: Operand,
    /// The subscripts of the packed tensor, outermost first, in terms of the consumer's axes.
    pub subscripts: Vec<Size>,
    /// Whether the vector axis runs along the last dimension.
    pub vectored: bool,
    /// The cycles to pack it once.
    pub cycles: f64,
    /// Whether it is constant, and so packed once for all calls.
    pub kept: bool,
    /// The loop for each of whose steps a copy is kept, if there is one.
    pub slices: Option<Slices>,
}

/// A loop whose variable picks a slice of a constant, as a layer's number picks its weights.
#[derive(Clone, PartialEq)]
pub struct Slices {
    /// The variable.
    pub step: Symbol,
    /// Its value for the first or the last slice, whichever is less.
    pub first: i64,
    /// How many slices there are.
    pub count: i64,
}

/// The operands of a job's terms, given the axes of its nodes and its accesses.
pub fn operands(job: &Job, used: &[AxisSet], accesses: &[Access]) -> Vec<Operand> {
    let body = &job.stage.body;
    let parallel = job.stage.parallel_axes() & job.long_axes();
    if job.stage.reductions.is_empty() {
        return Vec::new();
    }
    let fallible = body.fallible();
    let certain = certain_depths(&job.stage);
    let mut reached = vec![false; body.len()];
    job.stage.reductions.iter().for_each(|reduction| reached[reduction.term.index()] = true);
    let most = MAX_OPERANDS + 2 * body.iter().filter(|(id, _)| body.chained_dot(*id).is_some()).count();
    let mut found = Vec::new();
    for (node, expr) in body.iter().rev() {
        let axes = used[node.index()];
        if !reached[node.index()] || !axes.intersects(job.reduced_axes()) || matches!(expr.node, Node::Exact(_)) {
            continue;
        }

        let has_border = |access: &Access| access.node == Some(node) && !access.borders.is_empty();
        let bordered = expr.node.as_load().is_some() && accesses.iter().any(has_border) && window(body, node).is_some();
        let is_dot = matches!(expr.node, Node::Dot(..)) || body.chained_dot(node).is_some();
        if parallel.is_subset(axes) && !bordered || is_dot || found.len() == most {
            if expr.node.as_load().is_none() {
                expr.node.operands().iter().for_each(|operand| reached[operand.index()] = true);
            }
            continue;
        }
        let inside = body.reachable([node]);
        let nodes = (0..body.len()).filter(|&at| inside[at]).map(ExprId::new).collect();
        let movable = job.spans.iter().all(Option::is_some)
            && (!fallible[node.index()] || certain[node.index()].is_some())
            && read_type(expr.ty) == expr.ty
            && axes.len() < MAX_RANK;
        found.push(Operand { node, axes, nodes, window: window(body, node), movable });
    }
    found
}

/// The load that a node is, but for casts, if it reads a sliding window whose whole image may be packed.
fn window(body: &Body, mut node: ExprId) -> Option<ExprId> {
    while let Node::Cast(inner) = body[node].node {
        node = inner;
    }
    let load = body[node].node.as_load()?;
    let subscripts = window_subscripts(load)?;
    let affine = |size: &Size| size.axes().iter().all(|axis| small_step(size, axis).is_some());
    // What lies between the elements that a window reads is in bounds if they are, or is padded.
    let safe = load.padding.map_or(load.unproved == 0, |padding| matches!(body[padding].node, Node::Const(_)));
    let axes = subscripts.iter().map(Size::axes);
    let separate = axes.clone().map(AxisSet::len).sum::<usize>() == AxisSet::from_iter(axes.clone()).len();
    (safe && separate && subscripts.iter().all(affine) && axes.clone().any(|axes| axes.len() > 1)).then_some(node)
}

/// The subscripts of a load before any clamp, if each clamped one is a function of that alone.
fn window_subscripts(load: &Load) -> Option<Vec<Size>> {
    let plain = |size: Size| {
        size.unclamped().map(|(plain, _)| plain).filter(|plain| *plain == size || clamps(&size, plain).is_some())
    };
    all_exact(&load.subscripts)?.into_iter().map(plain).collect()
}

/// A clamped subscript, in terms of [`UNCLAMPED`] and no axis.
fn clamps(size: &Size, plain: &Size) -> Option<Size> {
    let axis = plain.axes().iter().find(|&axis| small_step(plain, axis) == Some(1))?;
    Some(size.replace(Symbol::Axis(axis as u32), &(Size::axis(axis) - plain + UNCLAMPED)))
        .filter(|rest| !rest.has_axes())
}

impl Slices {
    /// The values of the variable.
    pub fn span(&self) -> Span {
        Span::new(self.first.into(), self.count.into())
    }
}

impl Operand {
    /// The loop that picks a slice of a tensor for this, if one read has all of its axes and is worth a copy.
    pub fn slices(&self, job: &Job, views: &Views) -> Option<Slices> {
        (job.volume(self.axes) >= fitted::SMALLEST_KEPT_SLICE).then_some(())?;
        let has_all_axes = |load: &&Load| load.subscripts.iter().map(Subscript::axes).collect::<AxisSet>() == self.axes;
        let load = loads_in(&job.stage.body, &self.nodes).map(|(_, load)| load).find(has_all_axes)?;
        let slices = |(subscript, extent): (&Subscript, &Size)| {
            let subscript = subscript.exact()?;
            let count = extent.as_constant()?;
            let rising = subscript - subscript.offset();
            let falling = -subscript + subscript.offset();
            let (step, first) = match rising.as_symbol() {
                Some(step) => (step, -subscript.offset()),
                None => (falling.as_symbol()?, subscript.offset() - count + 1),
            };
            matches!(step, Symbol::Step(_)).then_some(Slices { step, first, count })
        };
        load.subscripts.iter().zip(&views[&load.tensor].shape).find_map(slices).filter(|_| load.unproved == 0)
    }

    /// Whether this is the same in every call, and can be computed whole even in a call that does not need it: for each
    /// of some slices, if it has them.
    pub fn is_constant(&self, job: &Job, views: &Views, slices: Option<&Slices>) -> bool {
        let body = &job.stage.body;
        let step = slices.map(|slices| slices.step);
        let known = |size: &Size| !size.any_symbol(|symbol| !matches!(symbol, Symbol::Axis(_)) && Some(symbol) != step);
        let fixed = |axis: usize| {
            job.spans[axis].as_ref().filter(|span| span.lo.terms().is_empty() && span.len.terms().is_empty())
        };
        let range = |axis: usize| Some((Symbol::Axis(axis as u32), fixed(axis)?.interval()));
        let Some(mut ranges) = self.axes.iter().map(range).collect::<Option<Vec<_>>>() else { return false };
        ranges.extend(slices.map(|slices| (slices.step, slices.span().interval())));
        let safe = |load: &Load| {
            let view = &views[&load.tensor];
            let Some(subscripts) = all_exact(&load.subscripts).filter(|all| view.constant && all.iter().all(known))
            else {
                return false;
            };
            // Axes may have been joined, so it is the address that must lie within the tensor, which is dense.
            let offset = view.address(subscripts) - &view.base;
            let elements = view.shape.iter().cloned().product::<Size>() * if view.part.is_some() { 2 } else { 1 };
            let inside = offset.is_nonnegative(&ranges) && (view.bytes(&elements) - offset - 1).is_nonnegative(&ranges);
            load.padding.is_some() || inside
        };
        let unskipped = job.skip.is_none() && !body.fallible()[self.node.index()];
        unskipped
            && loads_in(body, &self.nodes).next().is_some()
            && self.nodes.iter().all(|&id| match &body[id].node {
                Node::Load(load) => safe(load),
                Node::Exact(size) => known(size),
                _ => true,
            })
    }

    /// The subscripts of a packed copy, given the axis that its vectors lie along.
    ///
    /// A window keeps its own subscripts. Otherwise each axis is a dimension, in the order of the consumer's loops.
    pub fn subscripts(&self, job: &Job, accesses: &[Access], along: Option<usize>) -> Vec<Size> {
        let stage = &job.stage;
        let window = self.window.and_then(|id| window_subscripts(stage.body[id].node.as_load()?));
        let steps_by_one = |size: &Size| along.is_none_or(|axis| matches!(small_step(size, axis), Some(0 | 1)));
        let mut subscripts = window.filter(|all| all.iter().all(steps_by_one)).unwrap_or_else(|| {
            let loops = [by_distance(stage.parallel_axes(), accesses), reductions_by_distance(job, accesses)];
            loops.concat().into_iter().filter(|&axis| self.axes.contains(axis)).map(Size::axis).collect()
        });
        subscripts.retain(|size| size.has_axes());
        // Vectors lie along the last dimension. Broadcasts go through it term by term.
        let last = along.map_or(job.reduced_axes(), AxisSet::of);
        subscripts.sort_by_key(|size| size.axes().intersects(last));
        subscripts
    }
}

/// How many values an affine subscript is likely to span.
fn likely_length(job: &Job, subscript: &Size) -> f64 {
    let reach = |axis: usize| small_step(subscript, axis).unwrap_or(1).abs() as f64 * (job.extents[axis] - 1.0);
    1.0 + subscript.axes().iter().map(reach).sum::<f64>()
}

impl Pack {
    /// The type of the packed elements.
    pub fn element(&self, consumer: &Stage) -> ScalarType {
        consumer.body[self.operand.node].ty
    }

    /// How many elements it is likely to have.
    pub fn elements(&self, consumer: &Job) -> f64 {
        // A window has no dimension for the chunks, but each of them packs its own.
        let dimensions: AxisSet = self.subscripts.iter().map(Size::axes).collect();
        let chunks = consumer.volume((self.operand.axes & consumer.chunk_axes()) - dimensions);
        chunks * self.subscripts.iter().map(|size| likely_length(consumer, size)).product::<f64>()
    }

    /// Whether its last dimension is the vector axis alone, in panels of one register tile's width.
    pub fn has_panels(&self, consumer: &Job) -> bool {
        let is_shared_by_rows = consumer.volume(consumer.stage.parallel_axes() - self.operand.axes) > 1.0;
        let is_one_axis = self.subscripts.last().is_some_and(|size| size.as_symbol().is_some());
        self.vectored && (self.is_by_axes() || is_one_axis && is_shared_by_rows)
    }

    /// Whether each dimension is one axis.
    pub fn is_by_axes(&self) -> bool {
        self.subscripts.iter().all(|size| size.as_symbol().is_some())
    }

    /// The job that fills tensors with what a consumer needs over its box of some nodes, each laid out as this is.
    pub fn job(&self, consumer: &Job, outputs: &[(ExprId, TensorId)]) -> Job {
        let spans: Vec<&Span> = consumer.spans.iter().flatten().collect();
        let ranges = |of: &dyn Fn(&Span) -> Span| -> Vec<_> {
            spans.iter().zip(0..).map(|(span, axis)| (Symbol::Axis(axis), of(span).interval())).collect()
        };
        let actual = ranges(&Span::clone);
        let longest = ranges(&|span| Span::new(0.into(), span.most.clone()));
        let span = |size: &Size| match size.as_symbol() {
            Some(Symbol::Axis(axis)) => spans[axis as usize].clone(),
            _ => {
                let reached = size.interval(&actual);
                Span { most: size.interval(&longest).length(), ..Span::new(reached.first.clone(), reached.length()) }
            }
        };
        let own_spans: Vec<Span> = self.subscripts.iter().map(span).collect();

        let mut stage = Stage { body: consumer.stage.body.clone(), place: consumer.stage.place, ..Stage::default() };
        stage.outputs.extend(outputs.iter().map(|&(node, tensor)| plain_output(tensor, Vec::new(), node)));
        stage.compact();
        let dimension = |size: &Size| self.subscripts.iter().position(|own| own == size).map(Size::axis);
        let by_axes = self.is_by_axes();
        stage.rebuild(
            |size| match by_axes {
                true => size.substitute(&|symbol| dimension(&symbol.into())),
                false => dimension(size).unwrap_or_else(|| {
                    // Clamps stay, around the new axis.
                    let clamped = |(plain, _)| Some(clamps(size, &plain)?.replace(UNCLAMPED, &dimension(&plain)?));
                    size.unclamped().and_then(clamped).unwrap_or_else(|| size.clone())
                }),
            },
            |body, _, expr, place| body.add(expr.node, expr.ty, place),
        );
        stage.outputs.iter_mut().for_each(|output| output.subscripts = bare(0..own_spans.len()));
        let name = |size: &Size| size.axes().iter().map(|axis| &consumer.stage.axes[axis].name).join("+");
        stage.axes =
            self.subscripts.iter().zip(&own_spans).map(|(size, span)| Axis::up_to(name(size), &span.most)).collect();
        // An access that the consumer never runs may be out of bounds.
        let when =
            spans.iter().map(|span| span.len.clone()).chain(consumer.when.clone()).filter(|_| !self.kept).collect();
        Job::map(stage, own_spans, self.subscripts.iter().map(|size| likely_length(consumer, size)).collect(), when)
    }
}

/// Makes a stage's terms read packed tensors in the place of operands. Its outputs go on computing theirs.
pub fn read_packed(stage: &mut Stage, packs: &[(&Pack, TensorId)]) {
    let old = stage.body.clone();
    let mut new = Vec::new();
    for (id, expr) in old.iter() {
        new.push(match packs.iter().find(|(pack, _)| pack.operand.node == id) {
            Some((pack, tensor)) => add_load(
                &mut stage.body,
                *tensor,
                expr.ty,
                pack.subscripts.iter().cloned().map(Subscript::Exact).collect(),
            ),
            None => stage.body.add(
                expr.node.map(|operand: ExprId| new[operand.index()], Size::clone),
                expr.ty,
                old.place(id),
            ),
        });
    }
    stage.reductions.iter_mut().for_each(|reduction| reduction.term = new[reduction.term.index()]);
    stage.compact();
}

/// The loads among some nodes.
pub fn loads_in<'a>(body: &'a Body, nodes: &'a [ExprId]) -> impl Iterator<Item = (ExprId, &'a Load)> {
    nodes.iter().filter_map(|&id| Some((id, body[id].node.as_load()?)))
}
