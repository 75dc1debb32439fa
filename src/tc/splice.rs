//! Copies expressions from one stage into another.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::{Body, Compare, Expr, ExprId, Node, Stage, Subscript, Tensor, read_type};
use crate::base::{Place, ScalarType, Size, Symbol};

/// An expression with `axes[k]` in the place of axis `k`.
pub fn with_axes(size: &Size, axes: &[Size]) -> Size {
    let moves = |symbol| matches!(symbol, Symbol::Axis(at) if axes[at as usize].as_symbol() != Some(symbol));
    if !size.any_symbol(moves) {
        return size.clone();
    }
    size.substitute(&|symbol| if let Symbol::Axis(at) = symbol { Some(axes[at as usize].clone()) } else { None })
}

/// Likewise for subscripts. Computed ones stay as they are.
pub fn subscripts_with_axes(subscripts: &[Subscript], axes: &[Size]) -> Vec<Subscript> {
    subscripts.iter().map(|subscript| subscript.map(|id| id, |size| with_axes(size, axes))).collect()
}

/// Some new tensors, the stage that computes them, and what is left of the stage that it came from.
pub type Halves = (Vec<Tensor>, [Stage; 2]);

/// The first `count` axes.
pub fn identity(count: usize) -> Vec<Size> {
    (0..count).map(Size::axis).collect()
}

/// Copies `roots`, and all that they use, into a body, with `axes[k]` for axis `k`. `instead` may give a node to stand
/// for a copy. The result maps each node that was copied to its new number.
pub fn splice(
    into: &mut Body,
    from: &Body,
    roots: impl IntoIterator<Item = ExprId>,
    axes: &[Size],
    mut instead: impl FnMut(&mut Body, &Node, Place) -> Option<ExprId>,
) -> Copies {
    let mut copies = Copies(vec![ExprId::new(0); from.len()]);
    for ((id, expr), _) in from.iter().zip(from.reachable(roots)).filter(|(_, needed)| *needed) {
        let (node, place) = (expr.node.map(|operand| copies.of(operand), |size| with_axes(size, axes)), from.place(id));
        copies.0[id.index()] =
            instead(into, &node, place).unwrap_or_else(|| into.add_folded(Expr { node, ty: expr.ty }, place));
    }
    copies
}

/// Copies one expression into a body, with `axes[k]` for axis `k`.
pub fn splice_one(into: &mut Body, from: &Body, root: ExprId, axes: &[Size]) -> ExprId {
    splice(into, from, [root], axes, |_, _, _| None).of(root)
}

/// Where [`splice`] put each node.
pub struct Copies(Vec<ExprId>);

impl Copies {
    /// The copy of a node.
    pub fn of(&self, id: ExprId) -> ExprId {
        self.0[id.index()]
    }
}

/// What a read gives of an element that was written as `value`.
pub fn as_read(body: &mut Body, value: ExprId, place: Place) -> ExprId {
    body.add_folded(Expr { node: Node::Cast(value), ty: read_type(body[value].ty) }, place)
}

/// Makes the outputs use `results[k]`, a node of the stage's own body, for the result of reduction `k`.
pub fn replace_results(stage: &mut Stage, results: &[ExprId]) {
    let (old, roots) = (stage.body.clone(), stage.outputs.iter().flat_map(|output| output.roots()).collect_vec());
    let axes = identity(stage.parallel_rank());
    let copies = splice(&mut stage.body, &old, roots, &axes, |_, node, _| match *node {
        Node::Reduced(number) => Some(results[number as usize]),
        _ => None,
    });
    for output in &mut stage.outputs {
        output.value = copies.of(output.value);
        output.subscripts.iter_mut().for_each(|subscript| *subscript = subscript.map(|id| copies.of(id), Size::clone));
    }
}

/// `value` where all of `lengths` are positive, and otherwise the empty sum.
pub fn unless_empty(body: &mut Body, value: ExprId, lengths: &[Size], place: Place) -> ExprId {
    let ty = body[value].ty;
    let mut add = |node, ty| body.add_folded(Expr { node, ty }, place);
    lengths.iter().fold(value, |value, length| {
        let none = add(Node::Const(0), ScalarType::I64);
        let length = add(Node::Exact(length.clone()), ScalarType::I64);
        let has_terms = add(Node::Compare(Compare::Lt, none, length), ScalarType::Bool);
        let zero = add(Node::Const(0), ty);
        add(Node::Select(has_terms, value, zero), ty)
    })
}

/// A stage at one value of an axis, which uses no axis itself.
pub fn without_axis(mut stage: Stage, axis: usize, value: &Size) -> Stage {
    let mut axes = identity(stage.axes.len() - 1);
    axes.insert(axis, value.clone());
    stage.axes.remove(axis);
    stage.substitute(|size| with_axes(size, &axes));
    stage
}

/// A stage with an axis that counts from 0, if its bounds are exact and use no other.
pub fn from_zero(stage: &Stage, axis: usize) -> Option<Stage> {
    let (start, length) = (stage.axes[axis].lo.exact()?, stage.axes[axis].length()?);
    let mut new = stage.clone();
    new.substitute(|size| size.replace(Symbol::Axis(axis as u32), &(Size::axis(axis) + start)));
    new.axes[axis].lo = Subscript::Exact(0.into());
    new.axes[axis].hi = Subscript::Exact(length);
    Some(new)
}
