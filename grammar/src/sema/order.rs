//! The order in which to check defs: callees first.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::DefId;
use super::checker::Defs;
use crate::syntax::ast::{self, Kind, Statement};

/// Every def that is written, each after those that it calls unless they call it too.
pub fn callees_first(defs: &Defs) -> Vec<DefId> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let mut stack: Vec<(DefId, bool)> = defs.written().rev().map(|id| (id, false)).collect();
    while let Some((id, expanded)) = stack.pop() {
        if expanded {
            order.push(id);
        } else if seen.insert(id) {
            stack.push((id, true));
            stack.extend(called_by(defs, id).into_iter().map(|callee| (callee, false)));
        }
    }
    order
}

fn called_by(defs: &Defs, caller: DefId) -> Vec<DefId> {
    let def = defs.syntax(caller);
    let tensors = def.params.iter().map(|param| param.name().text).collect();
    let mut search = CallSearch { defs, caller, tensors, found: Vec::new() };
    def.params.iter().filter_map(ast::Param::ty).for_each(|ty| search.shape(ty));
    search.block(&def.body);
    search.found
}

/// Finds the defs that a body names, leaving out those that a tensor hides.
struct CallSearch<'d, 'a> {
    defs: &'d Defs<'a>,
    caller: DefId,
    tensors: IndexSet<&'a str, FxBuildHasher>,
    found: Vec<DefId>,
}

impl<'a> CallSearch<'_, 'a> {
    fn block(&mut self, body: &[Statement<'a>]) {
        let outer = self.tensors.len();
        for statement in body {
            match statement {
                Statement::Assign(assignment) => {
                    assignment.exprs().for_each(|expr| self.expr(expr));
                    if let Some(call) = assignment.as_call(self.defs.file) {
                        self.call(&call);
                    }
                    self.tensors.insert(assignment.target.text);
                }
                Statement::Declare(ty, name) => {
                    self.shape(ty);
                    self.tensors.insert(name.text);
                }
                Statement::Size(_, value) => self.expr(*value),
                Statement::Break(_) => {}
                Statement::Call(call) => {
                    call.arguments.iter().for_each(|&argument| self.expr(argument));
                    self.call(call);
                }
                Statement::For(each) => {
                    each.range.parts().for_each(|part| self.expr(part));
                    self.block(&each.body);
                }
                Statement::If(branches, otherwise) => {
                    branches.iter().for_each(|branch| self.guarded(branch));
                    self.block(otherwise);
                }
                Statement::While(each) => self.guarded(each),
            }
        }
        self.tensors.truncate(outer);
    }

    fn shape(&mut self, ty: &ast::Type<'a>) {
        ty.shape.iter().for_each(|&extent| self.expr(extent));
    }

    fn guarded(&mut self, guarded: &ast::Guarded<'a>) {
        self.expr(guarded.condition);
        self.block(&guarded.body);
    }

    fn call(&mut self, call: &ast::Call<'a>) {
        self.callee(call.callee, &call.arguments);
        self.tensors.extend(call.targets.iter().map(|target| target.text));
    }

    /// A call that is a statement, or an argument of one, may mean a def that a built-in otherwise hides.
    fn callee(&mut self, name: ast::Name, arguments: &[ast::ExprId]) {
        if !self.tensors.contains(name.text) {
            self.found.extend(self.defs.named(name.text, self.caller));
        }
        for &argument in arguments {
            if let Kind::Apply(name, arguments) = &self.defs.file.exprs[argument].kind {
                self.callee(*name, arguments);
            }
        }
    }

    fn expr(&mut self, root: ast::ExprId) {
        for expr in self.defs.file.subtree(root) {
            if let Kind::Apply(name, _) = expr.kind
                && !self.tensors.contains(name.text)
            {
                self.found.extend(self.defs.visible(name.text, self.caller));
            }
        }
    }
}
