//! Takes arithmetic on indices out of size expressions, where algebra on it might overflow.
//!
//! Algebra does not wrap, and unrolling and addressing multiply what they are given. Plain int64 operations do wrap.

use cranelift_entity::PrimaryMap;

use crate::base::size::Atom;
use crate::base::{Place, ScalarType, Size};
use crate::tc::{Binary, Body, Expr, ExprId, Node, Stage, Subscript, Tensor, TensorId, every_dimension};

/// Whether an expression takes huge steps along some axis, as a hash does.
fn is_steep(size: &Size) -> bool {
    size.axes() != 0 && !size.is_modest()
}

/// Whether a subscript is exact, and algebra might overflow on its way to an offset in bytes.
pub fn is_vast(tensor: &Tensor, subscript: &Subscript) -> bool {
    const ROOM: i64 = 1 << 10;
    subscript.exact().filter(|at| at.as_symbol().is_none()).is_some_and(|at| {
        let inner = tensor.shape[1..].iter().filter_map(Size::as_constant);
        inner.fold(at * ROOM, |offset, extent| offset * extent).overflows()
    })
}

/// Computes a stage's steep values, and the vast or steep subscripts of its reads and scatters.
pub fn leave_to_the_machine(stage: &mut Stage, tensors: &PrimaryMap<TensorId, Tensor>) {
    let is_left = |tensor: TensorId, at: &Subscript| is_vast(&tensors[tensor], at) || at.exact().is_some_and(is_steep);
    let compute = |body: &mut Body, tensor: TensorId, subscripts: &mut [Subscript], unproved: &mut u32, place| {
        for subscript in subscripts.iter_mut().filter(|at| is_left(tensor, at)) {
            *subscript = Subscript::Data(computed(body, &subscript.exact().cloned().unwrap_or_default(), place));
            *unproved = every_dimension(tensors[tensor].shape.len());
        }
    };
    let changes = |(_, expr): (ExprId, &Expr)| match &expr.node {
        Node::Load(load) => load.subscripts.iter().any(|at| is_left(load.tensor, at)),
        Node::Exact(size) => is_steep(size),
        _ => false,
    };
    if stage.body.iter().any(changes) {
        stage.rebuild(Size::clone, |body, _, Expr { mut node, ty }, place| {
            match &mut node {
                Node::Load(load) => compute(body, load.tensor, &mut load.subscripts, &mut load.unproved, place),
                Node::Exact(size) => return computed(body, size, place),
                _ => {}
            }
            body.add(node, ty, place)
        });
    }
    for output in stage.outputs.iter_mut().filter(|output| output.scatter.is_some()) {
        compute(&mut stage.body, output.tensor, &mut output.subscripts, &mut output.unproved, stage.place);
    }
}

/// An expression as operations on parts that are not steep.
fn computed(body: &mut Body, size: &Size, place: Place) -> ExprId {
    if !is_steep(size) {
        return body.add(Node::Exact(size.clone()), ScalarType::I64, place);
    }
    let constant = |body: &mut Body, value: i64| body.add(Node::Const(value as u64), ScalarType::I64, place);
    let apply = |body: &mut Body, op: Binary, a, b| body.add(Node::Binary(op, a, b), ScalarType::I64, place);
    let mut sum = constant(body, size.offset());
    for term in size.terms() {
        let mut product = constant(body, term.coefficient);
        for atom in &term.factors {
            let op = match atom {
                Atom::Div(_) => Binary::Div,
                Atom::Rem(_) => Binary::Rem,
                Atom::Max(_) => Binary::Max,
                _ => Binary::Min,
            };
            let operands: Vec<ExprId> = atom.operands().iter().map(|one| computed(body, one, place)).collect();
            let factor = operands.into_iter().reduce(|a, b| apply(body, op, a, b));
            let factor = factor.unwrap_or_else(|| computed(body, &atom.clone().into(), place));
            product = apply(body, Binary::Mul, product, factor);
        }
        sum = apply(body, Binary::Add, sum, product);
    }
    sum
}
