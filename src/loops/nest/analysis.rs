//! What is worked out once for a nest, before any of its tiles is built.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::base::{AxisSet, Isa, ScalarType, Size, Target};
use crate::schedule::plan::{Nest, Span, View};
use crate::schedule::route::{Route, runs_of_words};
use crate::tc::bounds::certain_depths;
use crate::tc::{Binary, Expr, ExprId, Load, Node, Scaled, Subscript};

/// A read or a write of a nest.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Touch {
    /// A load.
    Read(ExprId),
    /// An output.
    Write(usize),
}

/// A nest, and facts about its nodes and accesses.
pub struct Analysis<'a> {
    /// The nest.
    pub nest: &'a Nest,
    /// The machine.
    pub target: &'a Target,
    /// For each node, the axes that it uses.
    pub axes: Vec<AxisSet>,
    /// For each node, whether it is needed wherever it is computed.
    pub certain: Vec<bool>,
    /// For each node, whether it or a node that it uses can fail.
    pub fallible: Vec<bool>,
    /// The unrolled axes, each with the distance between its positions in a point's number: fastest first, and a
    /// reduction axis last.
    pub radix: Vec<(usize, usize)>,
    /// The number of points in a whole tile.
    pub points: usize,
    /// How each access goes at the border and in the interior.
    pub routes: FxHashMap<Touch, [Route; 2]>,
    /// A tile is in the interior if none of these is negative at any of its points.
    pub interior: Vec<Size>,
    /// Whether it reads a buffer that it writes, or is a scatter.
    pub reads_outputs: bool,
    /// Whether a point may be computed twice, in a vector that starts anywhere.
    pub repeatable: bool,
    /// How many loops are around the test of whether a tile is in the interior.
    pub testing_depth: usize,
    /// A sum or difference in terms that multiply nothing. Many processors have adders apart from their multipliers.
    pub spare_sum: Option<ExprId>,
    /// A division that the innermost loop would wait for, and that is quicker by a reciprocal.
    pub invariant_division: Option<ExprId>,
    /// The loads that a multiply-add could take from any lane of a register.
    pub lane_factors: Vec<ExprId>,
    /// Whether its terms hold chains of dot products.
    pub has_chains: bool,
    /// The loads of words that are made together: see [`runs_of_words`].
    pub runs: Vec<Vec<ExprId>>,
    /// For each load of words from narrower elements, a view whose elements are words. Its routes have the addresses.
    word_views: FxHashMap<ExprId, View>,
    /// Each reduction, as it usually runs.
    pub scaled: Vec<Scaled>,
}

impl<'a> Analysis<'a> {
    /// Numbers the points of a nest's tile, routes its accesses, and picks the nodes that get special code.
    pub fn new(nest: &'a Nest, target: &'a Target) -> Analysis<'a> {
        let (stage, tile) = (&nest.stage, &nest.tile);
        let (radix, points) = number_points(nest);
        let axes = stage.body.axes_used(stage.parallel_axes());
        let (routes, interior) = route_accesses(nest, target, &axes);

        let bordered: AxisSet = interior.iter().map(Size::axes).collect();
        let tested = |axis: &usize| bordered.contains(*axis) || nest.spans.contains(&None);
        let testing_depth = nest.order[..stage.parallel_rank()].iter().rposition(tested).map_or(0, |depth| depth + 1);

        let read = |view: &View| stage.loads().any(|(_, load)| nest.views[&load.tensor].base == view.base);
        let reads_outputs =
            stage.outputs.iter().any(|output| output.scatter.is_some() || read(&nest.views[&output.tensor]));
        let repeatable = nest.views.values().all(|view| view.panel.is_none()) && !reads_outputs;
        let certain = certain_depths(stage).iter().map(Option::is_some).collect();
        let scaled = stage.scaled_reductions();
        let invariant_division = invariant_division(nest, &axes).filter(|_| target.fma);
        let word_view = |(id, load): (ExprId, &Load)| {
            let view = Some(&nest.views[&load.tensor]).filter(|view| view.is_read_in_words(stage.body[id].ty))?;
            Some((id, View { element: ScalarType::I32, ..view.clone() }))
        };
        Analysis {
            has_chains: stage.has_chains(),
            runs: tile.vector.map(|axis| runs_of_words(stage, &nest.views, axis)).unwrap_or_default(),
            word_views: stage.loads().filter_map(word_view).collect(),
            invariant_division,
            lane_factors: lane_factors(nest, target, &scaled, &axes),
            scaled,
            nest,
            target,
            axes,
            certain,
            fallible: stage.body.fallible(),
            radix,
            points,
            routes,
            interior,
            reads_outputs,
            repeatable,
            testing_depth,
            spare_sum: spare_sum(nest).filter(|_| target.isa != Isa::Portable),
        }
    }

    /// Whether it is a map that updates a tensor in place, so that a load of the next row follows each store at once.
    pub fn is_update_in_place(&self) -> bool {
        self.reads_outputs && self.nest.stage.reductions.is_empty()
    }

    /// What a load reads from.
    pub fn view(&self, id: ExprId, load: &Load) -> &View {
        self.word_views.get(&id).unwrap_or_else(|| &self.nest.views[&load.tensor])
    }

    /// Whether a node differs between the lanes of a vector.
    pub fn varies(&self, id: ExprId) -> bool {
        self.nest.tile.vector.is_some_and(|axis| self.axes[id.index()].contains(axis))
    }

    /// The lanes of a node's value.
    pub fn lanes(&self, id: ExprId) -> usize {
        if self.varies(id) { self.nest.tile.lanes } else { 1 }
    }

    /// Some nodes and all that they use, operands first.
    pub fn cone(&self, roots: &[ExprId]) -> Vec<ExprId> {
        let reached = self.nest.stage.body.reachable(roots.iter().copied());
        (0..reached.len()).filter(|&at| reached[at]).map(ExprId::new).collect()
    }

    /// The position of a point along an axis.
    pub fn position(&self, point: usize, axis: usize) -> usize {
        let place = self.radix.iter().find(|(other, _)| *other == axis);
        place.map_or(0, |(_, distance)| point / distance % self.nest.tile.unroll[axis])
    }

    /// A point, moved to a position along an axis.
    pub fn moved(&self, point: usize, axis: usize, position: usize) -> usize {
        let distance = self.radix.iter().find(|(other, _)| *other == axis).map_or(0, |(_, distance)| *distance);
        point - self.position(point, axis) * distance + position * distance
    }
}

/// [`Analysis::radix`] and [`Analysis::points`].
fn number_points(nest: &Nest) -> (Vec<(usize, usize)>, usize) {
    let (stage, tile) = (&nest.stage, &nest.tile);
    let mut unrolled: Vec<usize> = (0..stage.axes.len()).filter(|&axis| tile.unroll[axis] > 1).collect();
    // What varies along the fastest axis stays in registers while the slower axis moves.
    unrolled.sort_by_key(|&axis| (stage.axes[axis].reduced, tile.unroll[axis], Some(axis) != tile.vector));
    let mut radix = Vec::new();
    let mut points = 1;
    for axis in unrolled {
        radix.push((axis, points));
        points *= tile.unroll[axis];
    }
    (radix, points)
}

/// [`Analysis::routes`] and [`Analysis::interior`]. In the interior, subscripts lose their clamps and their checks.
fn route_accesses(nest: &Nest, target: &Target, axes: &[AxisSet]) -> (FxHashMap<Touch, [Route; 2]>, Vec<Size>) {
    let (stage, tile) = (&nest.stage, &nest.tile);
    let (mut routes, mut interior) = (FxHashMap::default(), Vec::new());
    let reads = stage.loads().map(|(id, load)| (Touch::Read(id), load.tensor, &load.subscripts, load.unproved));
    let writes =
        stage.outputs.iter().enumerate().map(|(at, o)| (Touch::Write(at), o.tensor, &o.subscripts, o.unproved));
    let unrolled = (0..stage.axes.len()).filter(|&axis| tile.width(axis) > 1);
    let grouped = nest.order.last().copied().filter(|_| target.multiplies_by_lane());
    let moving: AxisSet = unrolled.chain(grouped).collect();
    let one_range = stage.axes.len() == stage.parallel_rank() + 1;
    let boxed = AxisSet::from_iter((0..stage.axes.len()).filter(|&at| one_range || nest.spans[at].is_some()));
    let bounds =
        stage.body.reachable(stage.axes.iter().flat_map(|axis| [&axis.lo, &axis.hi]).filter_map(Subscript::data));
    for (touch, tensor, subscripts, mut unproved) in reads.chain(writes) {
        let view = &nest.views[&tensor];
        let border = Route::new(view, subscripts.clone(), unproved, tile.vector, axes, moving);
        let mut simpler = subscripts.clone();
        for (dimension, subscript) in simpler.iter_mut().enumerate() {
            let Subscript::Exact(size) = subscript else { continue };
            let gives_range = matches!(touch, Touch::Read(id) if bounds[id.index()]);
            let Some((plain, conditions)) = size.unclamped().filter(|_| size.axes().is_subset(boxed) && !gives_range)
            else {
                continue;
            };
            interior.extend(conditions);
            if unproved & 1 << dimension != 0 {
                unproved &= !(1 << dimension);
                interior.extend([plain.clone(), &view.shape[dimension] - &plain - 1]);
            }
            *size = plain;
        }
        let same = (&simpler, unproved) == (subscripts, border.unproved);
        let inner = if same { border.clone() } else { Route::new(view, simpler, unproved, tile.vector, axes, moving) };
        routes.insert(touch, [border, inner]);
    }
    interior.sort_unstable();
    interior.dedup_by(|weaker, kept| weaker.terms() == kept.terms());
    (routes, interior)
}

fn lane_factors(nest: &Nest, target: &Target, sums: &[Scaled], used: &[AxisSet]) -> Vec<ExprId> {
    let body = &nest.stage.body;
    let Some(vector) = nest.tile.vector.filter(|_| target.multiplies_by_lane()) else { return Vec::new() };
    let fills_register =
        |load: &Load| nest.views[&load.tensor].element.bytes() * nest.tile.lanes == target.vector_bytes();
    let is_broadcast =
        |id: &ExprId| !used[id.index()].contains(vector) && body[*id].node.as_load().is_some_and(fills_register);
    let products = sums.iter().filter(|sum| sum.reduction.contract);
    products.flat_map(|sum| body[sum.reduction.term].node.operands()).filter(is_broadcast).collect()
}

fn spare_sum(nest: &Nest) -> Option<ExprId> {
    let body = &nest.stage.body;
    let in_terms = body.reachable(nest.stage.reductions.iter().map(|reduction| reduction.term));
    let nodes = || body.iter().rev().filter(|(id, expr)| in_terms[id.index()] && expr.ty.is_float());
    let multiplies = |node: &Node| matches!(node, Node::Binary(Binary::Mul, ..) | Node::MulAdd(..) | Node::Call(..));
    let (id, _) = nodes().find(|(_, expr)| matches!(expr.node, Node::Binary(Binary::Add | Binary::Sub, ..)))?;
    (!nodes().any(|(_, expr)| multiplies(&expr.node))).then_some(id)
}

/// The first float division in the innermost loop whose divisor that loop does not change, if it does little else.
/// The divider works beside the other units, so it is left any further divisions. `used` has the axes of each node.
fn invariant_division(nest: &Nest, used: &[AxisSet]) -> Option<ExprId> {
    /// A vector takes the divider about as long as 22 other instructions, of which the reciprocal's method needs 7.
    const MOST_NODES: usize = 12;
    /// With fewer passes of the loop than this, the reciprocal does not repay its own division.
    const LEAST_PASSES: i64 = 2;
    let (body, vector) = (&nest.stage.body, nest.tile.vector?);
    let is_long = |&&axis: &&usize| nest.spans[axis].as_ref().and_then(Span::longest).is_none_or(|most| most > 1);
    let innermost = *nest.order.iter().rfind(is_long)?;
    let longest = nest.spans[innermost].as_ref().and_then(Span::longest);
    let is_inside = |id: ExprId| used[id.index()].contains(innermost);
    let inside: Vec<(ExprId, &Expr)> = body.iter().filter(|(id, _)| is_inside(*id)).collect();
    let repays = longest.is_none_or(|most| most >= LEAST_PASSES * nest.tile.width(innermost) as i64)
        && inside.len() <= MOST_NODES
        && inside.iter().all(|(_, expr)| !matches!(expr.node, Node::Call(..)));
    // The builder multiplies in place of a division by a power of two.
    let is_power_of_two = |id: ExprId| matches!(body[id].node, Node::Const(bits) if bits << 12 == 0);
    let suits = |(id, expr): &(ExprId, &Expr)| match expr.node {
        Node::Binary(Binary::Div, _, by) => {
            expr.ty.is_float() && used[id.index()].contains(vector) && !is_inside(by) && !is_power_of_two(by)
        }
        _ => false,
    };
    inside.into_iter().filter(|_| repays).find(suits).map(|(id, _)| id)
}
