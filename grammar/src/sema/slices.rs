//! Slices as arguments. One means a copy of part of a tensor, which for `inout` is copied back after the call.
//!
//! ```text
//! add(X(m), W(:, m))      S(i) = X(m, i)    T(i) = W(i, m)    add(S, T)    X(m, i) = S(i)
//! ```
//! The copies are marked with a [`Slicing`], so that lowering can make none.

use super::checker::Checker;
use super::conditions::Condition;
use super::resolve::{Resolver, wrong_rank};
use super::{
    Assignment, Body, Checked, Cut, Index, Node, Operands, Range, Slice, Slicing, Statement, Tensor, TensorId,
};
use crate::base::ScalarType::I64;
use crate::base::{Binary, Size, Span};
use crate::syntax::ast::{self, Kind, Name};

impl<'a> Checker<'a> {
    /// What some subscripts take of each dimension of a tensor.
    pub fn cuts(&mut self, tensor: TensorId, name: Name<'a>, written: &[ast::ExprId], span: Span) -> Checked<Vec<Cut>> {
        let shape = self.def.tensors[tensor].shape.clone();
        if written.len() > shape.len() {
            return Err(self.error(wrong_rank(name.text, shape.len(), written.len(), span)));
        }
        let cuts = shape.into_iter().enumerate().map(|(dimension, extent)| match written.get(dimension) {
            Some(&subscript) => self.cut(subscript, &extent, &format!("dimension {dimension} of `{name}`")),
            None => Ok(Cut::Range { first: 0.into(), length: extent }),
        });
        cuts.collect()
    }

    fn cut(&mut self, written: ast::ExprId, extent: &Size, dimension: &str) -> Checked<Cut> {
        let ast::Expr { kind, span, .. } = &self.defs.file.exprs[written];
        if let Kind::Slice(lo, hi) = *kind {
            let first = lo.map_or(Ok(0.into()), |lo| self.size(lo))?;
            let end = hi.map_or_else(|| Ok(extent.clone()), |hi| self.size(hi))?;
            let message = format!("the slice {{0}}:{{1}} is out of bounds for {dimension}, of extent {{2}}");
            let reversed = format!("the slice {{0}}:{{1}} of {dimension} is reversed");
            for (holds, message) in [(first.clone(), &message), (extent - &end, &message), (&end - &first, &reversed)] {
                self.require(Condition::new(holds, *span, message).quoting([&first, &end, extent]));
            }
            return Ok(Cut::Range { length: end - &first, first });
        }
        let mut resolver = Resolver::new(self, None);
        let root = resolver.integer(written, "a subscript")?;
        let Some(at) = resolver.as_size(root) else {
            let (name, ty) = (Name { text: "at", span: *span }, resolver.body[root].ty);
            let scalar = resolver.checker.add_tensor(name, ty, Vec::new())?;
            let assignment = resolver.finish(scalar, &[], &[], root, name);
            self.emit(Statement::Assign(Assignment { defines: true, ..assignment }));
            return Ok(Cut::Computed(scalar));
        };
        resolver.require_divisors([root]);
        let message = format!("index {{0}} is out of bounds for {dimension}, of extent {{1}}");
        for holds in [at.clone(), extent - &at - 1] {
            self.require(Condition::new(holds, *span, &message).quoting([&at, extent]));
        }
        Ok(Cut::At(at))
    }

    /// Defines a tensor that stands for a slice. Unlike any other, its shape may depend on a loop's variable.
    pub fn enter_slice(&mut self, slice: &Slice, span: Span) -> TensorId {
        let shape = slice.cuts.iter().filter_map(Cut::length).cloned().collect();
        let part = self.def.tensors.push(Tensor { shape, ..self.def.tensors[slice.of].clone() });
        let copy = self.copy_of_slice(slice, part, span, true);
        self.emit(Statement::Assign(Assignment {
            defines: true,
            slicing: Some(Slicing::Enter(slice.clone())),
            ..copy
        }));
        part
    }

    /// Writes back the tensor that stands for a slice.
    pub fn leave_slice(&mut self, slice: &Slice, part: TensorId, span: Span) {
        let copy = self.copy_of_slice(slice, part, span, false);
        self.emit(Statement::Assign(Assignment { slicing: Some(Slicing::Leave(part)), ..copy }));
    }

    fn copy_of_slice(&self, slice: &Slice, part: TensorId, span: Span, to_part: bool) -> Assignment {
        let (mut body, mut indices, mut in_part) = (Body::default(), Vec::new(), Operands::new());
        let subscript = |cut: &Cut| match cut {
            Cut::At(at) => body.add(Node::Size(at.clone()), I64, span),
            &Cut::Computed(tensor) => body.read(tensor, self.def.tensors[tensor].element, &[], span),
            Cut::Range { first, length } => {
                let [index, first] =
                    [Node::Index(indices.len()), Node::Size(first.clone())].map(|node| body.add(node, I64, span));
                let range = Range::Fixed(0.into(), length.clone());
                indices.push(Index { name: format!("d{}", indices.len()), reduced: false, range });
                in_part.push(index);
                body.add(Node::Binary(Binary::Add, first, index), I64, span)
            }
        };
        let in_whole: Operands = slice.cuts.iter().map(subscript).collect();
        let (whole, part) = ((slice.of, in_whole), (part, in_part));
        let ((target, at), (tensor, subscripts)) = if to_part { (part, whole) } else { (whole, part) };
        let value = body.read(tensor, self.def.tensors[tensor].element, &subscripts, span);
        Assignment { body, ..Assignment::new(target, indices, at.to_vec(), value, span.start) }
    }
}
