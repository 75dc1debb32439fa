//! Shifts that are size expressions, such as `1 << t`.
//!
//! As a value, a shift takes its count modulo the width. In a subscript or a bound it becomes a product with a power of
//! two, so that later passes see the arithmetic that range inference saw.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::resolve::Resolver;
use super::value::Operand;
use super::{Body, Checked, ExprId, Node};
use crate::base::{Binary, ScalarType};

impl Resolver<'_, '_> {
    pub fn is_size_shift(&self, id: ExprId) -> bool {
        matches!(self.body[id].node, Node::Binary(Binary::Shl | Binary::Shr, ..)) && self.form(id).is_some()
    }

    /// An operand that is a subscript.
    pub fn as_subscript(&mut self, operand: Operand) -> Checked<ExprId> {
        let root = self.as_integer(operand, "a subscript")?;
        Ok(self.without_shifts(root))
    }

    /// A bound. One that is a size expression keeps its shifts, whose counts are still to be checked.
    pub fn bound_without_shifts(&mut self, root: ExprId) -> ExprId {
        if self.as_size(root).is_some() { root } else { self.without_shifts(root) }
    }

    /// An integer expression, in which each shift that is a size expression is a [`Node::Size`].
    fn without_shifts(&mut self, root: ExprId) -> ExprId {
        if !self.has_size_shifts || self.body[root].ty != ScalarType::I64 {
            return root;
        }
        let mut new = FxHashMap::default();
        for id in self.body.cone(root) {
            let expr = self.body[id].clone();
            let mut node = expr.node.clone();
            match self.form(id) {
                Some(size) if self.is_size_shift(id) => node = Node::Size(size.clone()),
                _ => node.renumber(|operand| new[&operand]),
            }
            new.insert(id, if node == expr.node { id } else { self.add(node, expr.ty, expr.span) });
        }
        new[&root]
    }
}

impl Body {
    /// A node and those that it uses, operands first. It takes time for these alone, however large the body is.
    fn cone(&self, root: ExprId) -> BTreeSet<ExprId> {
        let mut found = BTreeSet::new();
        let mut open = vec![root];
        while let Some(id) = open.pop() {
            if found.insert(id) {
                let (strict, lazy) = self[id].node.operands();
                open.extend(strict.into_iter().chain(lazy));
            }
        }
        found
    }
}
