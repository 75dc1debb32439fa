//! Follows where integers come from, for two rules that keep a type that the user never chose from spoiling an answer.
//!
//! ```text
//! Y(i) = A(i) * (i / N)      an error: the quotient was rounded down, and then became a float with no cast
//! s +=! Bytes(i)             summed in int64, and an error if that does not fit the int32 that `s` is
//! ```
//! An origin passes through arithmetic, bindings, and tensors whose type is inferred. A cast or a declared type ends
//! it.

use cranelift_entity::EntityRef;

use super::checker::Checker;
use super::origin::{Inputs, Origin};
use super::resolve::Resolver;
use super::{ExprId, Node, TensorId};
use crate::base::ScalarType::{self, I32, I64};
use crate::base::{Binary, Diagnostic, Unary};

impl Checker<'_> {
    /// Records a write to a tensor. `infers_type` says that the tensor is new, and takes its type from the value.
    pub fn note_origin(&mut self, tensor: TensorId, origin: Origin, infers_type: bool) {
        if infers_type && !self.def.tensors[tensor].element.is_float() {
            self.origins.insert(tensor, origin);
        } else if let Some(known) = self.origins.get_mut(&tensor) {
            *known = known.join(origin);
        }
    }
}

impl Resolver<'_, '_> {
    pub fn derive_origin(&self, id: ExprId) -> Origin {
        let (expr, of) = (&self.body[id], |operand: ExprId| self.origins[operand]);
        let (given, untyped) = (Origin::of_type(expr.ty), Origin { quotient: None, inputs: Inputs::Untyped });
        let origin = match expr.node {
            _ if expr.ty.is_float() => given,
            Node::Integer(_) | Node::Size(_) | Node::Index(_) => untyped,
            Node::Read { tensor, .. } => self.checker.origins.get(&tensor).copied().unwrap_or(given),
            Node::Cast(a) | Node::Narrow(a) | Node::Unary(Unary::Neg | Unary::Abs, a) => of(a),
            Node::Binary(Binary::Div, a, b) if !self.divides_exactly(a, b) => {
                of(a).join(of(b)).join(Origin { quotient: Some(expr.span), ..untyped })
            }
            // Whoever takes a remainder or bits of a quotient knows that it is an integer.
            Node::Binary(Binary::Rem | Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr, a, b) => {
                Origin { quotient: None, ..of(a).join(of(b)) }
            }
            Node::Binary(Binary::Mul, a, b) if [a, b].iter().all(|&factor| of(factor).inputs == Inputs::Shorts) => {
                of(a).join(of(b)).join(given)
            }
            Node::Unary(Unary::Not, a) => Origin { quotient: None, ..of(a) },
            Node::Binary(_, a, b) | Node::Select(_, a, b) => of(a).join(of(b)),
            _ => given,
        };
        match origin.inputs {
            Inputs::Untyped | Inputs::Wide if given.inputs < Inputs::Wide => Origin { inputs: given.inputs, ..origin },
            _ => origin,
        }
    }

    fn divides_exactly(&self, dividend: ExprId, divisor: ExprId) -> bool {
        let forms = self.form(dividend).zip(self.form(divisor));
        forms.is_some_and(|(dividend, divisor)| dividend.floor_rem(divisor) == 0.into())
    }

    /// Reports an integer that is about to become a float with no cast, if a division has rounded it down.
    pub fn refuse_quotient(&mut self, id: ExprId, to: ScalarType) {
        let Some(division) = self.origins[id].quotient else { return };
        if self.checker.reported_quotients.insert(division) {
            let mut error =
                Diagnostic::error(division, "this divides integers, so it rounds down before it becomes a float");
            let used = self.body[id].span;
            if !(used.start..=used.end).contains(&division.start) {
                error = error.label(used, "it becomes a float here");
            }
            let ty = if to == ScalarType::F64 { "double" } else { "float" };
            let help = format!("write `{ty}(a) / b` to keep the fraction, or `{ty}(a / b)` to round down");
            self.checker.error(error.help(help));
        }
    }

    /// An int32 as an int64, with the arithmetic that leads straight to it done in 64 bits, so that it does not wrap.
    pub fn widened(&mut self, root: ExprId) -> ExprId {
        let widened_operands = |node: &Node| match *node {
            Node::Unary(Unary::Neg | Unary::Abs, a) => vec![a],
            Node::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Min | Binary::Max, a, b) => vec![a, b],
            Node::Select(_, a, b) => vec![a, b],
            _ => vec![],
        };
        let ids = || (0..=root.index()).map(ExprId::new);
        let mut is_wanted: Vec<bool> = ids().map(|id| id == root).collect();
        for id in ids().rev() {
            if is_wanted[id.index()] {
                widened_operands(&self.body[id].node).into_iter().for_each(|operand| is_wanted[operand.index()] = true);
            }
        }
        let mut wide: Vec<ExprId> = ids().collect();
        for id in ids().filter(|id| is_wanted[id.index()]) {
            let (mut node, span) = (self.body[id].node.clone(), self.body[id].span);
            if widened_operands(&node).is_empty() {
                node = Node::Cast(id);
            } else {
                node.renumber(|operand| if self.body[operand].ty == I32 { wide[operand.index()] } else { operand });
            }
            wide[id.index()] = self.add(node, I64, span);
        }
        wide[root.index()]
    }
}
