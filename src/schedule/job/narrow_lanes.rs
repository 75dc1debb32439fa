//! Rewrites a map, a minimum or a maximum of small integers and bools so that it is right in lanes of 8 or 16 bits.
//!
//! Sums, products and bit operations get their low bits right whatever the high ones are. Other operations need
//! operands that fit the lanes. There are no masks: a bool is 0 or 1, and comparisons and choices are arithmetic.
//!
//! ```text
//! before:  a == b ? x : y       after:  (-(min(a ^ b, 1) ^ 1) & (x ^ y)) ^ y
//! ```

use cranelift_entity::EntityRef;

use super::Tensors;
use crate::base::{Place, ScalarType, Size, Target};
use crate::schedule::plan::{Nest, Span, Views};
use crate::tc::bounds::{Limits, Values};
use crate::tc::{Binary, Body, Combiner, Compare, Expr, ExprId, Node, Stage, Subscript, Unary};

/// The integer type of some bytes that holds some values, if one does.
pub fn holding(span: Values, bytes: usize) -> Option<ScalarType> {
    let types = [ScalarType::U8, ScalarType::I8, ScalarType::U16, ScalarType::I16];
    types.into_iter().find(|ty| ty.bytes() == bytes && span.within(Values::of(*ty)))
}

/// A quick test of a stage that has so many ordinary lanes: it only maps or picks, and has small integers or bools.
pub fn may_suit(stage: &Stage, lanes: usize, target: &Target) -> bool {
    let picks = stage.reductions.iter().all(|one| matches!(one.combiner, Combiner::Min | Combiner::Max));
    let has_small_values = stage.body.iter().any(|(_, expr)| expr.ty.bytes() < 4 && !expr.ty.is_float());
    picks && has_small_values && !stage.is_scatter() && lanes * 4 == target.vector_bytes()
}

/// The fewest bytes of a lane along an axis that are right for a stage, and the stage for such lanes.
pub fn narrowed(stage: &Stage, views: &Views, axis: usize, values: &[Values]) -> Option<(usize, Stage)> {
    let widest = widest_access(stage, views, axis).filter(|_| !stage.body.fallible().contains(&true))?;
    (widest..=2).find_map(|bytes| Some((bytes, rewritten(stage, axis, values, bytes)?)))
}

/// A nest as one in narrow lanes and one for what that leaves, if every value that varies allows that.
pub fn in_narrow_lanes(nest: &Nest, tensors: &Tensors, limits: &Limits, target: &Target) -> Option<[Nest; 2]> {
    let stage = &nest.stage;
    let axis = nest.tile.vector?;
    (may_suit(stage, nest.tile.lanes, target) && !nest.spans.contains(&None)).then_some(())?;
    let (bytes, narrowed) = narrowed(stage, &nest.views, axis, &tensors.values(stage, limits))?;

    let mut main = Nest { stage: narrowed, narrow: Some(bytes), ..nest.clone() };
    let mut rest = nest.clone();
    let is_reduced = stage.axes[axis].reduced;
    for (tensor, view) in main.views.iter_mut().filter(|(_, view)| view.element == ScalarType::Bool) {
        if !is_reduced || stage.loads().any(|(_, load)| load.tensor == *tensor) {
            view.element = ScalarType::U8;
        }
    }
    main.tile.lanes = target.vector_bytes() / bytes;
    main.tile.unroll[axis] = nest.tile.unroll[axis].min(2);
    rest.tile.unroll[axis] = 1;
    let span = nest.spans[axis].as_ref()?;
    let lanes = main.tile.lanes as i64;
    let lengths = |part: &dyn Fn(i64) -> Option<i64>| {
        span.lengths.as_ref().map(|all| all.iter().copied().filter_map(part).collect())
    };
    if is_reduced {
        // Taking a term twice does no harm, so vectors overlap, and only a short range is left.
        main.spans[axis] = Some(Span { lengths: lengths(&|len| (len >= lanes).then_some(len)), ..span.clone() });
        main.when.push(&span.len - (lanes - 1));
        rest.when.push(-&span.len + lanes);
    } else {
        let whole = span.len.at_least(0).floor_div(lanes) * lanes;
        main.spans[axis] =
            Some(Span { len: whole.clone(), lengths: lengths(&|len| Some(len - len % lanes)), ..span.clone() });
        rest.spans[axis] = Some(Span {
            lo: &span.lo + &whole,
            len: &span.len - whole,
            lengths: lengths(&|len| Some(len % lanes)),
            most: lanes.into(),
        });
    }
    Some([main, rest])
}

/// The bytes of the widest element that is read or written along an axis, if all are consecutive integers or bools.
fn widest_access(stage: &Stage, views: &Views, axis: usize) -> Option<usize> {
    let reads = stage.loads().map(|(_, load)| (load.tensor, &load.subscripts, load.unproved));
    let reads =
        reads.filter(|(_, all, _)| all.iter().any(|one| one.exact().is_none_or(|size| size.axes().contains(axis))));
    let writes = stage.outputs.iter().filter(|_| !stage.axes[axis].reduced);
    let mut accesses = reads.chain(writes.map(|output| (output.tensor, &output.subscripts, output.unproved)));
    accesses.try_fold(1, |widest, (tensor, subscripts, unproved)| {
        let view = &views[&tensor];
        let exact = subscripts.iter().map(Subscript::exact);
        let is_plain = unproved == 0 && view.panel.is_none() && exact.clone().all(|one| one.is_some());
        (is_plain && !view.element.is_float() && view.stride_along(exact, axis) == Some(1.into()))
            .then(|| view.element.bytes().max(widest))
    })
}

/// A stage for lanes of some bytes along an axis, given the values of its nodes. Its bools must be held in bytes.
fn rewritten(stage: &Stage, axis: usize, values: &[Values], bytes: usize) -> Option<Stage> {
    let used = stage.body.axes_used(stage.parallel_axes());
    let mut new = stage.clone();
    let mut suits = true;
    new.rebuild(Size::clone, |body, old, expr, place| {
        let mut lanes =
            Lanes { body, place, bytes, unsigned: if bytes == 1 { ScalarType::U8 } else { ScalarType::U16 } };
        let operands: Vec<Values> =
            stage.body[old].node.operands().iter().map(|operand| values[operand.index()]).collect();
        let varies = used[old.index()].contains(axis);
        let id = match &expr.node {
            _ if !suits => None,
            Node::Load(_) | Node::Reduced(_) if expr.ty == ScalarType::Bool => {
                Some(lanes.bool_from_byte(expr.node, varies))
            }
            _ if !varies => Some(lanes.add(expr.node, expr.ty)),
            _ => lanes.node(expr, &operands),
        };
        suits &= id.is_some();
        id.unwrap_or(ExprId::new(0))
    });
    let varies = |id: ExprId| used[id.index()].contains(axis);
    suits.then_some(())?;
    // An accumulator starts from the extreme of its type, which must fit too.
    let folds = stage.reductions.iter().zip(&new.reductions).all(|(old, now)| {
        let ty = stage.body[old.term].ty;
        varies(old.term) && ty.bytes() <= bytes && (ty == ScalarType::Bool || ty == new.body[now.term].ty)
    });
    let writes = stage.axes[axis].reduced || stage.outputs.iter().all(|output| varies(output.value));
    (folds && writes).then_some(new)
}

/// Adds nodes to a body.
struct Lanes<'a> {
    body: &'a mut Body,
    place: Place,
    bytes: usize,
    unsigned: ScalarType,
}

impl Lanes<'_> {
    fn add(&mut self, node: Node, ty: ScalarType) -> ExprId {
        self.body.add(node, ty, self.place)
    }

    /// A bool that is the same in all lanes as 0 or 1, and anything else as it is.
    fn number(&mut self, id: ExprId) -> ExprId {
        if self.body[id].ty == ScalarType::Bool { self.add(Node::Cast(id), ScalarType::I32) } else { id }
    }

    fn binary(&mut self, op: Binary, a: ExprId, b: ExprId, ty: ScalarType) -> ExprId {
        let node = Node::Binary(op, self.number(a), self.number(b));
        self.add(node, ty)
    }

    fn with_one(&mut self, op: Binary, a: ExprId) -> ExprId {
        let one = self.add(Node::Const(1), ScalarType::I32);
        self.binary(op, a, one, self.unsigned)
    }

    fn bool_from_byte(&mut self, node: Node, varies: bool) -> ExprId {
        let byte = self.add(node, ScalarType::U8);
        if varies { self.with_one(Binary::Min, byte) } else { self.add(Node::Cast(byte), ScalarType::Bool) }
    }

    /// What stands for a node that varies, whose operands have these values.
    fn node(&mut self, Expr { node, ty }: Expr, operands: &[Values]) -> Option<ExprId> {
        (!ty.is_float() && ty.bytes() < 8).then_some(())?;
        let is_bool = ty == ScalarType::Bool;
        let has_products = self.bytes == 2;
        let ty = if is_bool { self.unsigned } else { ty };
        let first = operands.first().and_then(|span| holding(*span, self.bytes));
        let all = operands.iter().copied().reduce(Values::hull).and_then(|span| holding(span, self.bytes));
        let constant = |by: ExprId, limits: std::ops::Range<i128>| {
            self.body.integer(by).filter(|by| has_products && limits.contains(by))
        };
        Some(match node {
            Node::Load(_) | Node::Reduced(_) | Node::Unary(Unary::Neg, _) => self.add(node, ty),
            Node::Cast(from) if is_bool => first.map(|_| self.with_one(Binary::Min, from))?,
            Node::Cast(_) => self.add(node, ty),
            Node::Unary(Unary::Not, a) if is_bool => self.with_one(Binary::Xor, a),
            Node::Unary(Unary::Not, _) => self.add(node, ty),
            Node::Unary(Unary::Abs, _) => self.add(node, first?),
            Node::Binary(op, a, b) => {
                let ty = match op {
                    Binary::Add | Binary::Sub | Binary::And | Binary::Or | Binary::Xor => ty,
                    Binary::Mul => has_products.then_some(ty)?,
                    Binary::Shl => constant(b, 0..16).map(|_| ty)?,
                    Binary::Shr => constant(b, 0..16).and(first)?,
                    Binary::Div | Binary::Rem => constant(b, 1..1 << 15).and(first)?,
                    Binary::Min | Binary::Max => all?,
                };
                self.binary(op, a, b, ty)
            }
            Node::Compare(op, a, b) => {
                let ty = all?;
                let (a, b) = if op == Compare::Le { (b, a) } else { (a, b) };
                // `b` differs from the lesser of the two just where `a < b`.
                let other =
                    if matches!(op, Compare::Lt | Compare::Le) { self.binary(Binary::Min, a, b, ty) } else { a };
                let difference = self.binary(Binary::Xor, other, b, ty);
                let differs = self.with_one(Binary::Min, difference);
                if matches!(op, Compare::Le | Compare::Eq) { self.with_one(Binary::Xor, differs) } else { differs }
            }
            Node::Select(condition, a, b) => {
                let condition = self.number(condition);
                let mask = self.add(Node::Unary(Unary::Neg, condition), ScalarType::I32);
                let change = self.binary(Binary::Xor, a, b, ScalarType::I32);
                let change = self.binary(Binary::And, mask, change, ScalarType::I32);
                self.binary(Binary::Xor, change, b, ty)
            }
            _ => return None,
        })
    }
}
