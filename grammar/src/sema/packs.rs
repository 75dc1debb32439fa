//! Packs: `B...` stands for the sizes `B.0`, `B.1` and so on, and `b...` for as many indices.
//!
//! A call decides how many sizes a pack has. A statement decides that for its indices, by the rank of a tensor.

use super::checker::Checker;
use super::resolve::Resolver;
use super::scope::Entity;
use super::value::{Operand, Value};
use super::{Checked, Node, Reported};
use crate::base::{Diagnostic, ScalarType, Size};
use crate::syntax::ast::{self, Kind, Name};

impl Checker<'_> {
    /// The sizes that one member of a list of extents stands for.
    pub fn extents(&mut self, written: ast::ExprId) -> Checked<Vec<Size>> {
        let Some(pack) = self.defs.file.pack(written) else { return Ok(vec![self.size(written)?]) };
        match self.lookup(pack.text) {
            Some(Entity::Pack(sizes)) => Ok(sizes.clone()),
            Some(Entity::Broken) => Err(Reported),
            _ => {
                let error = Diagnostic::error(pack.span, format!("`{pack}...` is not a pack of dimensions"));
                Err(self.error(error.help(format!("a parameter gives one, as in `float({pack}..., D) X`"))))
            }
        }
    }
}

impl<'a> Resolver<'_, 'a> {
    /// Finds how many indices each pack of a statement has. `rank` is that of its target, if it is known.
    pub fn measure_packs(&mut self, written: &ast::Assignment<'a>, rank: Option<usize>) {
        let (file, checker) = (self.checker.defs.file, &*self.checker);
        let reads = written.exprs().flat_map(|root| file.subtree(root)).filter_map(|expr| {
            let Kind::Apply(name, subscripts) = &expr.kind else { return None };
            Some((subscripts, checker.def.tensors[checker.tensor_named(name.text)?].shape.len()))
        });
        for (subscripts, rank) in reads.chain(written.subscripts.as_ref().zip(rank)) {
            if let Some(pack) = subscripts.iter().find_map(|&subscript| file.pack(subscript)) {
                self.packs.entry(pack.text).or_insert((rank + 1).saturating_sub(subscripts.len()));
            }
        }
    }

    /// The values that a pack stands for.
    pub fn pack(&mut self, pack: Name<'a>) -> Checked<Vec<Operand>> {
        let operand = |value| Operand { value, span: pack.span };
        match (self.checker.lookup(pack.text).cloned(), self.packs.get(pack.text)) {
            (Some(Entity::Pack(sizes)), _) => {
                let mut value = |size| Value::Exact(self.add(Node::Size(size), ScalarType::I64, pack.span));
                Ok(sizes.into_iter().map(|size| operand(value(size))).collect())
            }
            (Some(_), _) => self.checker.expect_free(pack).map(|()| Vec::new()),
            (None, Some(&count)) => {
                let members = self.checker.defs.pack_names.members(pack, count);
                members.map(|member| self.index_value(member).map(operand)).collect()
            }
            (None, None) => {
                let error =
                    Diagnostic::error(pack.span, format!("cannot tell how many indices `{pack}...` stands for"));
                self.fail(error.help("use it in the subscripts of a tensor that is defined"))
            }
        }
    }

    /// The values of a list, in which a pack may stand. `operand` gives that of anything else.
    pub fn list(
        &mut self,
        written: &[ast::ExprId],
        mut operand: impl FnMut(&mut Self, ast::ExprId) -> Checked<Operand>,
    ) -> Checked<Vec<Operand>> {
        let members = written.iter().map(|&member| match self.checker.defs.file.pack(member) {
            Some(pack) => self.pack(pack),
            None => Ok(vec![operand(self, member)?]),
        });
        let all: Checked<Vec<Vec<Operand>>> = members.collect::<Vec<_>>().into_iter().collect();
        Ok(all?.concat())
    }
}
