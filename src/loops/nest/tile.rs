//! The points of one register tile, and the values of a stage's nodes at them.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::analysis::Analysis;
use super::arithmetic::lane_of;
use super::code::Code;
use super::trouble::{Culprit, Trouble};
use crate::base::{Builtin, Place, ScalarType, Size, Symbol};
use crate::loops::{Condition, Lane, Op, Part, Type, Value, math};
use crate::schedule::plan::Span;
use crate::schedule::route::small_step;
use crate::tc::{Binary, Compare, ExprId, FaultKind, Node, Site, Subscript};

/// Bounds from data are clamped to this either side of zero, so that the difference of two fits in 64 bits.
const MAX_DATA_BOUND: i64 = (1 << 62) - 1;

/// How a tile ends along an axis.
#[derive(Clone, Default)]
pub enum Edge {
    /// All its points are in range.
    #[default]
    Whole,
    /// Only this many lanes of its last vector are.
    First(u8),
    /// Its last vector is moved back by this many lanes, to end with the range. Some points are computed twice.
    Back(u8),
    /// Only this many of its points are, if that is fewer than it has. Vectors are masked, and otherwise the
    /// last term of a reduction is repeated.
    Ragged(Size),
}

/// Where a tile is along an axis.
#[derive(Clone, Default)]
pub struct Cursor {
    /// The first index.
    pub start: Size,
    /// How many points or vectors: 0 outside the axis's loop.
    pub count: usize,
    /// How it ends.
    pub edge: Edge,
}

/// A tile, with what has been computed for it. A node that is the same in all lanes is computed as a scalar.
#[derive(Clone)]
pub struct Tile<'a> {
    /// The nest.
    pub analysis: &'a Analysis<'a>,
    /// One for each axis.
    pub cursors: Vec<Cursor>,
    /// The range of the one reduction axis, if that varies and has been computed.
    pub range: Option<Span>,
    /// Set to visit only the points at one position along an axis.
    pub only: Option<(usize, usize)>,
    /// Set if the innermost loop takes its terms in groups of whole vectors: the position of this one in its group.
    pub term_in_group: Option<usize>,
    /// Whether the conditions of the interior have been tested.
    pub tested: bool,
    /// Whether they hold.
    pub interior: bool,
    /// Whether its reductions have run once already.
    pub is_rerun: bool,
    /// The errors of nodes that may not be needed, each with its point.
    pub troubles: Vec<(ExprId, usize, Trouble)>,
    /// By slot, where a padded load is in bounds.
    pub inside: FxHashMap<usize, Value>,
    /// By route, the address at the first point.
    pub corners: FxHashMap<usize, Size>,
    /// Set if the caller wants the values that are written: the loads whose values it has given.
    pub given: Option<Vec<ExprId>>,
    /// The outputs that it only gives to the caller.
    pub unwritten: Vec<usize>,
    values: Vec<Option<Value>>,
}

impl<'a> Tile<'a> {
    /// A tile outside all loops.
    pub fn new(analysis: &'a Analysis<'a>) -> Tile<'a> {
        let stage = &analysis.nest.stage;
        let cursors = vec![Cursor::default(); stage.axes.len()];
        let values = vec![None; stage.body.len() * analysis.points];
        let (troubles, inside, corners, given) = Default::default();
        Tile {
            analysis,
            cursors,
            range: None,
            only: None,
            term_in_group: None,
            tested: false,
            interior: false,
            is_rerun: false,
            troubles,
            inside,
            corners,
            given,
            unwritten: Vec::new(),
            values,
        }
    }

    /// This tile inside one more loop.
    pub fn entering(&self, axis: usize, cursor: Cursor) -> Tile<'a> {
        let mut inner = Tile { corners: FxHashMap::default(), ..self.clone() };
        inner.cursors[axis] = cursor;
        inner
    }

    /// This tile with only its points at one position along an axis.
    pub fn row(&self, axis: usize, position: usize) -> Tile<'a> {
        Tile { only: Some((axis, position)), ..self.clone() }
    }

    /// The numbers of its points.
    pub fn points(&self) -> Vec<usize> {
        let within = |point, axis: usize| self.analysis.position(point, axis) < self.cursors[axis].count.max(1);
        (0..self.analysis.points)
            .filter(|&point| self.analysis.radix.iter().all(|(axis, _)| within(point, *axis)))
            .filter(|&point| self.only.is_none_or(|(axis, position)| self.analysis.position(point, axis) == position))
            .collect()
    }

    /// The lanes of what is written.
    pub fn output_lanes(&self) -> usize {
        let nest = self.analysis.nest;
        if nest.tile.vector.is_some_and(|axis| !nest.stage.axes[axis].reduced) { nest.tile.lanes } else { 1 }
    }

    /// Whether every point is in range along an axis.
    pub fn is_whole(&self, axis: usize) -> bool {
        matches!(self.cursors[axis].edge, Edge::Whole | Edge::Back(_))
    }

    /// How far a point is from the first, along an axis.
    pub fn offset(&self, axis: usize, point: usize) -> Size {
        let (tile, position) = (&self.analysis.nest.tile, self.analysis.position(point, axis) as i64);
        match &self.cursors[axis].edge {
            Edge::Back(back) if position as usize + 1 == self.cursors[axis].count => {
                (position * tile.lanes as i64 - i64::from(*back)).into()
            }
            _ if tile.vector == Some(axis) => (position * tile.lanes as i64).into(),
            Edge::Ragged(left) if position > 0 => (left - 1).at_least(0).at_most(position),
            _ => position.into(),
        }
    }

    /// An expression at lane 0 of a point.
    pub fn at(&self, size: &Size, point: usize) -> Size {
        self.at_lane(size, point, &0.into())
    }

    /// An expression at one lane of a point.
    pub fn at_lane(&self, size: &Size, point: usize, lane: &Size) -> Size {
        size.substitute(&|symbol| {
            let Symbol::Axis(axis) = symbol else { return None };
            let first = &self.cursors[axis as usize].start + self.offset(axis as usize, point);
            Some(if self.analysis.nest.tile.vector == Some(axis as usize) { first + lane } else { first })
        })
    }

    /// How the tile ends along the vector axis, if the vector at a point may reach past the range.
    fn partial(&self, point: usize) -> Option<&Edge> {
        let axis = self.analysis.nest.tile.vector?;
        let cursor = &self.cursors[axis];
        (!self.is_whole(axis) && self.analysis.position(point, axis) + 1 == cursor.count).then_some(&cursor.edge)
    }

    /// How many lanes at a point are in range.
    pub fn active_lanes(&self, point: usize) -> Size {
        let lanes = self.analysis.nest.tile.lanes as i64;
        match self.partial(point) {
            Some(Edge::First(count)) => i64::from(*count).into(),
            Some(Edge::Ragged(left)) => left.at_most(lanes),
            _ => lanes.into(),
        }
    }

    /// The lanes at a point that are in range, unless all are.
    pub fn active_mask(&self, code: &mut Code, point: usize) -> Option<Value> {
        let ty = Type::new(Lane::I32, self.analysis.nest.tile.lanes);
        self.partial(point)?;
        let (lanes, active) = (code.builder.ramp(ty, 1), code.linear_lanes(&self.active_lanes(point), 0, ty));
        Some(code.builder.compare(Condition::Lt, lanes, active))
    }

    /// The lanes at a point that are in range, for an access.
    pub fn active_part(&self, code: &mut Code, point: usize) -> Part {
        match self.partial(point) {
            Some(Edge::First(count)) => Part::First(*count),
            _ => self.active_mask(code, point).map_or(Part::All, Part::Masked),
        }
    }

    /// A truth value, made false in the lanes that are out of range.
    pub fn only_active(&self, code: &mut Code, mask: Value, point: usize) -> Value {
        let active = (code.builder.ty(mask).lanes > 1).then(|| self.active_mask(code, point)).flatten();
        active.map_or(mask, |active| code.logic(Op::And, mask, active))
    }

    /// Where a node's value at a point is kept: one place for all the points that it cannot tell apart.
    pub fn slot(&self, id: ExprId, point: usize) -> usize {
        let (analysis, used) = (self.analysis, self.analysis.axes[id.index()]);
        let unused = analysis.radix.iter().filter(|(axis, _)| !used.contains(*axis));
        id.index() * analysis.points + unused.fold(point, |point, (axis, _)| analysis.moved(point, *axis, 0))
    }

    /// Where a node was written.
    pub fn place(&self, id: ExprId) -> Place {
        self.analysis.nest.stage.body.place(id)
    }

    /// The value of a node that has been computed.
    pub fn value(&self, id: ExprId, point: usize) -> Value {
        self.values[self.slot(id, point)].expect("operands are computed first")
    }

    /// Records the value of a node.
    pub fn remember(&mut self, id: ExprId, point: usize, value: Value) {
        let slot = self.slot(id, point);
        self.values[slot] = Some(value);
    }

    /// The value of a computed node in some number of lanes.
    pub fn operand(&mut self, code: &mut Code, id: ExprId, point: usize, lanes: usize) -> Value {
        let expr = &self.analysis.nest.stage.body[id];
        match &expr.node {
            Node::Exact(size) if self.analysis.varies(id) => self.exact_lanes(code, size, point, Lane::I64, false),
            _ if self.analysis.lanes(id) == lanes => self.value(id, point),
            node => node.as_load().and_then(|load| self.broadcast(code, id, load, point, lanes)).unwrap_or_else(|| {
                let scalar = self.value(id, point);
                let scalar = self
                    .analysis
                    .nest
                    .narrow
                    .map_or(scalar, |bytes| code.builder.convert(scalar, Lane::integer(bytes)));
                code.spread(scalar, lanes)
            }),
        }
    }

    /// Computes some nodes, given operands first, at some points: each node at all of them before the next node.
    pub fn compute(&mut self, code: &mut Code, nodes: &[ExprId], points: &[usize]) {
        for &id in nodes {
            let expr = &self.analysis.nest.stage.body[id];
            let mut wanted: Vec<usize> =
                points.iter().copied().filter(|&p| self.values[self.slot(id, p)].is_none()).collect();
            wanted.sort_by_key(|&point| self.slot(id, point));
            wanted.dedup_by_key(|point| self.slot(id, *point));
            match &expr.node {
                // Its users make what they need of it, which is seldom 64-bit lanes.
                Node::Exact(_) if self.analysis.varies(id) => {}
                _ if wanted.is_empty() => {}
                Node::Call(builtin, arguments) => self.call(code, id, *builtin, arguments, &wanted),
                &Node::Binary(Binary::Div, a, b) if self.analysis.invariant_division == Some(id) => {
                    let lanes = self.analysis.lanes(id);
                    let [dividends, divisors]: [Vec<Value>; 2] =
                        [a, b].map(|of| wanted.iter().map(|&point| self.operand(code, of, point, lanes)).collect());
                    let quotients = math::divide_by_invariant(&mut code.builder, &dividends, &divisors);
                    wanted.into_iter().zip(quotients).for_each(|(point, value)| self.remember(id, point, value));
                }
                &Node::Binary(Binary::Rem, a, b) if expr.ty.is_float() => {
                    self.call(code, id, Builtin::Fmod, &[a, b], &wanted);
                    for point in wanted {
                        let divisor = self.operand(code, b, point, self.analysis.lanes(id));
                        let value = code.floored_remainder(self.value(id, point), divisor);
                        self.remember(id, point, value);
                    }
                }
                _ => {
                    for point in wanted {
                        if self.values[self.slot(id, point)].is_none() {
                            let value = self.node(code, id, point);
                            self.remember(id, point, value);
                        }
                    }
                }
            }
        }
    }

    fn call(&mut self, code: &mut Code, id: ExprId, builtin: Builtin, arguments: &[ExprId], points: &[usize]) {
        let (lanes, least) = (self.analysis.lanes(id), self.analysis.nest.stage.body.least(arguments[0]));
        let at_points = |&argument| points.iter().map(|&point| self.operand(code, argument, point, lanes)).collect();
        let arguments: Vec<Vec<Value>> = arguments.iter().map(at_points).collect();
        for (&point, value) in points.iter().zip(math::emit(&mut code.builder, builtin, &arguments, least)) {
            self.remember(id, point, value);
        }
    }

    fn node(&mut self, code: &mut Code, id: ExprId, point: usize) -> Value {
        let (body, lanes) = (&self.analysis.nest.stage.body, self.analysis.lanes(id));
        let ty = body[id].ty;
        if let Some(value) = self.in_32_bits(code, id, point) {
            return value;
        }
        if let Some((sum, kind, [a, b])) = body.chained_dot(id) {
            let [a, b, sum] = [a, b, sum].map(|operand| self.operand(code, operand, point, lanes));
            return code.add_dot(kind, a, b, sum);
        }
        let operands: Vec<Value> = match &body[id].node {
            &Node::LookUp(table, indices) => {
                let table = table.map(|word| self.value(word, point));
                return code.builder.look_up_bytes(table, self.value(indices, point));
            }
            Node::Load(load) => return self.load(code, id, load, point),
            node => node.operands().into_iter().map(|operand| self.operand(code, operand, point, lanes)).collect(),
        };
        let narrow = self.analysis.nest.narrow.is_some() && lanes > 1;
        match (&body[id].node, &operands[..]) {
            (&Node::Const(bits), _) if ty.is_float() => {
                code.builder.float(Type::new(lane_of(ty), 1), f64::from_bits(bits))
            }
            (&Node::Const(bits), _) => code.builder.bits(Type::new(lane_of(ty), 1), bits),
            (Node::Exact(size), _) => code.size(&self.at(size, point)),
            (&Node::Unary(op, _), &[a]) => code.unary(op, ty, a),
            (&Node::Binary(op @ (Binary::Div | Binary::Rem), ..), &[a, b]) if !ty.is_float() => {
                let b = self.nonzero(code, id, point, b);
                code.binary(op, ty, a, b)
            }
            (&Node::Binary(op, ..), &[a, b]) if self.adds_by_multiplying(id, point) => {
                let one = code.builder.float(code.builder.ty(a), 1.0);
                let b = if op == Binary::Sub { code.builder.apply(Op::Neg, &[b]) } else { b };
                code.builder.mul_add(a, one, b)
            }
            (&Node::Binary(op, ..), &[a, b]) => code.binary(op, ty, a, b),
            (&Node::Compare(op, left, _), &[a, b]) => code.compare(op, body[left].ty, a, b),
            (Node::MulAdd(..), &[a, b, c]) => code.builder.mul_add(a, b, c),
            (&Node::Dot(kind, ..), &[a, b]) => {
                let zero = code.builder.bits(code.builder.ty(a), 0);
                code.add_dot(kind, a, b, zero)
            }
            (Node::Select(..), &[condition, a, b]) => code.choose_lanes(condition, a, b),
            (Node::Cast(_), &[a]) if narrow => code.wrap(a, ty),
            (&Node::Cast(from), &[a]) => code.cast(a, body[from].ty, ty),
            (&Node::Bitcast(from), &[a]) => code.reinterpret(a, body[from].ty, ty),
            (Node::Narrow(_, sum), &[wide]) => {
                let value = code.builder.convert(wide, Lane::I32);
                let back = code.builder.convert(value, Lane::I64);
                let message = sum.as_deref().map(crate::base::sum_overflow);
                let site = self
                    .arithmetic_site(id, message.as_deref().unwrap_or("the index or size {0} does not fit in int32"));
                let (bad, culprit) = (code.builder.compare(Condition::Ne, wide, back), Culprit::Value(wide, true));
                self.report(code, Some(id), point, Trouble { bad, site, culprit, extent: 0.into() });
                value
            }
            (node, _) => unreachable!("{node:?} is computed elsewhere"),
        }
    }

    /// Whether to leave a sum to the multipliers, as [`Analysis::spare_sum`] is in every other vector.
    fn adds_by_multiplying(&self, id: ExprId, point: usize) -> bool {
        let axis = self.analysis.nest.tile.vector.filter(|_| self.analysis.spare_sum == Some(id));
        axis.is_some_and(|axis| {
            self.cursors[axis].count > 1 && (self.cursors[axis].count - self.analysis.position(point, axis)) % 2 == 1
        })
    }

    /// A comparison or cast of exact expressions that vary along the vector, without 64-bit lanes.
    fn in_32_bits(&mut self, code: &mut Code, id: ExprId, point: usize) -> Option<Value> {
        let (body, tile) = (&self.analysis.nest.stage.body, &self.analysis.nest.tile);
        let (size, axis) = (body.index_form(id).filter(|_| self.analysis.varies(id))?, tile.vector?);
        let Node::Compare(op, ..) = body[id].node else {
            let low = self.exact_lanes(code, &size, point, Lane::I32, false);
            return Some(code.wrap(low, body[id].ty));
        };
        let nonnegative = |code: &mut Code, size: Size| match small_step(&size, axis) {
            Some(step) => code.lanes_nonnegative(&self.at(&size, point), step, tile.lanes),
            None => {
                let lanes = self.exact_lanes(code, &size, point, Lane::I32, true);
                let zero = code.builder.bits(code.builder.ty(lanes), 0);
                code.builder.compare(Condition::Le, zero, lanes)
            }
        };
        let (first, second, joint) = match op {
            Compare::Le => return Some(nonnegative(code, size)),
            Compare::Lt => return Some(nonnegative(code, size - 1)),
            Compare::Eq => (-&size, size, Op::And),
            Compare::Ne => (-&size - 1, size - 1, Op::Or),
        };
        let sides = [nonnegative(code, first), nonnegative(code, second)];
        Some(code.builder.apply(joint, &sides))
    }

    /// A divisor that is not zero in any lane. Where the real one is, that is an error.
    fn nonzero(&mut self, code: &mut Code, id: ExprId, point: usize, divisor: Value) -> Value {
        if code.builder.as_constant(divisor).is_some_and(|bits| bits != 0) {
            return divisor;
        }
        let [zero, one] = [0, 1].map(|bits| code.builder.bits(code.builder.ty(divisor), bits));
        let bad = code.builder.compare(Condition::Eq, divisor, zero);
        let site = self.arithmetic_site(id, "integer division by zero");
        self.report(code, Some(id), point, Trouble { bad, site, culprit: Culprit::None, extent: 0.into() });
        code.builder.select(bad, one, divisor)
    }

    fn arithmetic_site(&self, id: ExprId, message: &str) -> Site {
        Site { kind: FaultKind::Arithmetic, message: message.to_owned(), place: self.place(id) }
    }

    /// A bound of a range at a point. Lengths between bounds that are computed from data do not overflow.
    pub fn bound(&mut self, code: &mut Code, bound: &Subscript, point: usize) -> Size {
        let id = match bound {
            Subscript::Exact(size) => return self.at(size, point),
            Subscript::Data(id) => *id,
        };
        self.compute(code, &self.analysis.cone(&[id]), &self.points());
        // The nodes keep their values, so they keep their errors too, for other uses.
        let troubles = self.troubles.clone();
        self.raise_needed(code, &[id], &self.points());
        self.troubles = troubles;
        let ty = self.analysis.nest.stage.body[id].ty;
        let mut value = code.widen_index(self.value(id, point), ty.is_signed());
        if ty.bytes() == 8 {
            let [least, most] = [-1, 1].map(|sign| code.builder.index(sign * MAX_DATA_BOUND));
            value = code.binary(Binary::Min, ty, value, most);
            value = code.binary(Binary::Max, ScalarType::I64, value, least);
        }
        code.name(value)
    }
}
