//! Chooses which float products are fused with an addition.
//!
//! ```text
//! before:  a * b + c      after:  muladd(a, b, c)
//! ```
//! This happens once per statement, before fusion, so that a tensor has the same bits wherever it is recomputed. A
//! product that has another user is left alone, as is a difference of two products: `p - p` and `a*b - b*a` stay zero.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::base::{Binary, Combiner, Size, Unary};
use crate::tc::{Expr, ExprId, Node, Stage};

/// Contracts a stage that has no dead nodes.
pub fn contract(stage: &mut Stage) {
    let is_product = |expr: &Expr| expr.ty.is_float() && matches!(expr.node, Node::Binary(Binary::Mul, ..));
    if !stage.body.iter().any(|(_, expr)| is_product(expr)) {
        return;
    }
    let mut users = vec![0u32; stage.body.len()];
    stage
        .body
        .iter()
        .flat_map(|(_, expr)| expr.node.operands())
        .chain(stage.roots())
        .for_each(|id| users[id.index()] += 1);

    let mut factors: FxHashMap<ExprId, (ExprId, ExprId)> = FxHashMap::default();
    stage.rebuild(Size::clone, |body, old, expr, place| {
        let node = match expr.node {
            Node::Binary(op @ (Binary::Add | Binary::Sub), x, y) => {
                let two_products = is_product(&body[x]) && is_product(&body[y]);
                let mut negated = |id| body.add(Node::Unary(Unary::Neg, id), expr.ty, place);
                match (op, factors.get(&x), factors.get(&y)) {
                    (Binary::Add, _, Some(&(a, b))) => Node::MulAdd(a, b, x),
                    (Binary::Add, Some(&(a, b)), _) => Node::MulAdd(a, b, y),
                    (_, _, Some(&(a, b))) if !two_products => Node::MulAdd(negated(a), b, x),
                    (_, Some(&(a, b)), _) if !two_products => Node::MulAdd(a, b, negated(y)),
                    _ => expr.node,
                }
            }
            node => node,
        };
        let id = body.add(node, expr.ty, place);
        if let (&Node::Binary(Binary::Mul, a, b), true, 1) = (&body[id].node, expr.ty.is_float(), users[old.index()]) {
            factors.insert(id, (a, b));
        }
        id
    });
    stage.compact();
    for reduction in &mut stage.reductions {
        reduction.contract = reduction.combiner == Combiner::Add && is_product(&stage.body[reduction.term]);
    }
}
