//! The types that each kind of node takes and gives.

use itertools::Itertools;

use super::{Check, Verifier, ensure};
use crate::base::{Builtin, ScalarType, read_type};
use crate::tc::{Binary, Expr, ExprId, Node, Stage, Unary};

/// Whether values of this type can only be stored and converted.
pub fn is_storage(ty: ScalarType) -> bool {
    matches!(ty, ScalarType::F16 | ScalarType::Bf16)
}

/// Whether values of this type can be added and multiplied. Narrower ones are widened first.
pub fn is_arithmetic(ty: ScalarType) -> bool {
    ty.bytes() >= 4
}

fn takes_complex(node: &Node) -> bool {
    match node {
        Node::Const(_) | Node::Load(_) | Node::Reduced(_) | Node::Select(..) | Node::MulAdd(..) => true,
        Node::Complex(..) | Node::Part(..) => true,
        Node::Unary(op, _) => *op == Unary::Neg,
        Node::Binary(op, ..) => matches!(op, Binary::Add | Binary::Sub | Binary::Mul | Binary::Div),
        Node::Call(builtin, _) => Builtin::ON_COMPLEX.contains(builtin),
        _ => false,
    }
}

impl Verifier<'_> {
    pub(super) fn node(&self, stage: &Stage, id: ExprId) -> Check {
        let Expr { ref node, ty } = stage.body[id];
        let of = |id: ExprId| stage.body[id].ty;
        let uniform = node.operands().into_iter().all(|operand| of(operand) == ty) && !is_storage(ty);
        let meets_complex = ty.is_complex() || node.operands().into_iter().any(|operand| of(operand).is_complex());
        let well_typed = match *node {
            _ if meets_complex && !takes_complex(node) => false,
            Node::Complex(a, b) => ty.is_complex() && [of(a), of(b)] == [ty.part(); 2],
            Node::Part(_, z) => of(z).is_complex() && ty == of(z).part(),
            Node::Const(_) => true,
            Node::Exact(ref size) => self.size(size, stage.axes.len()).map(|()| ty == ScalarType::I64)?,
            Node::Load(ref load) => {
                self.tensor(load.tensor)?;
                self.subscripts(stage, load.tensor, &load.subscripts, stage.axes.len())?;
                ty == read_type(self.func.tensors[load.tensor].element) && load.padding.is_none_or(|id| of(id) == ty)
            }
            Node::Reduced(number) => {
                (number as usize) < stage.reductions.len() && ty == stage.reduced_type(number as usize)
            }
            Node::Unary(Unary::Not, _) | Node::Binary(Binary::And | Binary::Or | Binary::Xor, ..) => {
                uniform && !ty.is_float()
            }
            Node::Binary(Binary::Min | Binary::Max, ..) => uniform,
            Node::Binary(Binary::Shl | Binary::Shr, ..) => uniform && is_arithmetic(ty) && !ty.is_float(),
            Node::Unary(..) | Node::Binary(..) => uniform && is_arithmetic(ty),
            Node::Compare(_, a, b) => ty == ScalarType::Bool && of(a) == of(b) && !is_storage(of(a)),
            Node::Dot(..) | Node::LookUp(..) => uniform && ty == ScalarType::I32,
            Node::MulAdd(..) => uniform && ty.is_float(),
            Node::Call(builtin, ref arguments) => {
                let suits = match builtin {
                    Builtin::Popcount => matches!(ty, ScalarType::U32 | ScalarType::U64),
                    _ if Builtin::PHILOX.contains(&builtin) => ty == ScalarType::U32,
                    _ => ty.is_float(),
                };
                uniform && suits && arguments.len() == builtin.arity()
            }
            Node::Bitcast(a) => of(a).bytes() == ty.bytes() && ![of(a), ty].contains(&ScalarType::Bool),
            Node::Select(test, a, b) => [of(test), of(a), of(b)] == [ScalarType::Bool, ty, ty] && !is_storage(ty),
            Node::Cast(a) => !is_storage(of(a)) || ty == ScalarType::F32,
            Node::Narrow(a, _) => (of(a), ty) == (ScalarType::I64, ScalarType::I32),
        };
        ensure!(
            well_typed,
            "this operation cannot give {ty} from ({})",
            node.operands().into_iter().map(of).join(", ")
        );
        Ok(())
    }
}
