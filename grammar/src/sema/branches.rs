//! Checks `if`, `while` and `break`. Each becomes loops that test a hidden bool scalar, a *flag*, before each step.
//!
//! ```text
//! if c { A } else { B }        taken = c    at most once, if taken { A }    open = !taken    likewise, if open { B }
//! while c { A }                going = c    for as long as going { A    going = c }
//! break    Rest                going = false    at most once, if going { Rest }
//! ```

use super::checker::Checker;
use super::resolve::Resolver;
use super::{Assignment, Body, Checked, ExprId, For, Node, Statement, Tensor, TensorId};
use crate::base::ScalarType::Bool;
use crate::base::size::MAX_BOUND;
use crate::base::{BRANCH, Diagnostic, Place, Size, Span, Symbol, Unary};
use crate::syntax::MAX_LOOPS;
use crate::syntax::ast::{self, Guarded, Name};

/// Where a statement has a `break` that leaves the loop around it, if it has one.
pub fn find_break(statement: &ast::Statement) -> Option<Span> {
    match statement {
        ast::Statement::Break(span) => Some(*span),
        ast::Statement::If(branches, otherwise) => {
            branches.iter().flat_map(|branch| &branch.body).chain(otherwise).find_map(find_break)
        }
        _ => None,
    }
}

impl<'a> Checker<'a> {
    pub fn branch(&mut self, branches: &'a [Guarded<'a>], otherwise: &'a [ast::Statement<'a>]) -> Checked<()> {
        // Whether no branch has been taken yet.
        let mut open = None;
        let mut outcome = Ok(());
        for (number, branch) in branches.iter().enumerate() {
            let (taken, place) = (self.new_flag("if"), self.defs.file.exprs[branch.condition].span.start);
            let test = self.test(taken, branch.condition);
            outcome = outcome.and(test.map(|test| self.emit(Statement::Assign(only_while(open, test)))));
            if number + 1 < branches.len() || !otherwise.is_empty() {
                let still_open = self.new_flag("else");
                let test = set_flag(still_open, place, |body| {
                    let taken = body.read(taken, Bool, &[], place.into());
                    body.add(Node::Unary(Unary::Not, taken), Bool, place.into())
                });
                self.emit(Statement::Assign(only_while(open.replace(still_open), test)));
            }
            self.only_if(taken, &branch.body);
        }
        open.filter(|_| !otherwise.is_empty()).into_iter().for_each(|open| self.only_if(open, otherwise));
        outcome
    }

    pub fn repeat_while(&mut self, each: &'a Guarded<'a>) -> Checked<()> {
        let going = self.new_flag("while");
        let test = self.test(going, each.condition);
        test.iter().for_each(|test| self.emit(Statement::Assign(test.clone())));
        let may_break = each.body.iter().find_map(find_break).is_some();
        let names = self.scope.len();
        let repeated = self.within_conditional("while", 0.into(), MAX_BOUND.into(), Some(going), |checker, _| {
            checker.loop_body(Some(going), &each.body);
            checker.refresh_twins();
            for test in test.iter().cloned() {
                let test = only_while(may_break.then_some(going), Assignment { defines: false, ..test });
                checker.emit(Statement::Assign(test));
            }
        });
        self.scope.truncate(names);
        self.emit(repeated);
        test.map(drop)
    }

    /// The flag for a `for` with this body, set, if it has a `break`.
    pub fn flag_for_break(&mut self, body: &[ast::Statement]) -> Option<TensorId> {
        let (span, going) = (body.iter().find_map(find_break)?, self.new_flag("going"));
        self.emit(Statement::Assign(set_flag(going, span.start, |body| body.add(Node::Integer(1), Bool, span))));
        Some(going)
    }

    /// Checks the body of a `for` or a `while`, in which `break` clears a flag.
    pub fn loop_body(&mut self, going: Option<TensorId>, body: &'a [ast::Statement<'a>]) {
        let outer = std::mem::replace(&mut self.going, going);
        self.block(body);
        self.going = outer;
    }

    pub fn leave_loop(&mut self, span: Span) -> Checked<()> {
        let going = self.going.ok_or_else(|| self.error(Diagnostic::error(span, "`break` is not inside a loop")))?;
        let cleared = set_flag(going, span.start, |body| body.add(Node::Integer(0), Bool, span));
        self.emit(Statement::Assign(Assignment { defines: false, ..cleared }));
        Ok(())
    }

    /// If a statement may `break`, checks the rest of its block, to run only if it has not, and says so.
    pub fn guards_rest(&mut self, statement: &ast::Statement, rest: &'a [ast::Statement<'a>]) -> bool {
        let Some(going) = self.going.filter(|_| !rest.is_empty()) else { return false };
        let Some(span) = find_break(statement) else { return false };
        if self.loops.len() < MAX_LOOPS {
            self.only_if(going, rest);
        } else {
            self.error(Diagnostic::error(span, format!("what follows this `break` nests more than {MAX_LOOPS} deep")));
        }
        true
    }

    fn only_if(&mut self, flag: TensorId, body: &'a [ast::Statement<'a>]) {
        let names = self.scope.len();
        let guarded = self.within_conditional(BRANCH, 0.into(), 1.into(), Some(flag), |checker, _| checker.block(body));
        self.scope.truncate(names);
        self.emit(guarded);
    }

    /// A loop around the statements that `body` emits, which any `condition` can end.
    pub fn within_conditional(
        &mut self,
        name: &'a str,
        lo: Size,
        hi: Size,
        condition: Option<TensorId>,
        body: impl FnOnce(&mut Self, Symbol),
    ) -> Statement {
        let repeated = self.within_loop(name, lo, hi, |checker, step| {
            condition.into_iter().for_each(|flag| checker.note_write(flag));
            body(checker, step);
        });
        match repeated {
            Statement::For(each) => Statement::For(For { condition, ..each }),
            other => other,
        }
    }

    fn new_flag(&mut self, name: &str) -> TensorId {
        self.def.tensors.push(Tensor::new(name.to_owned(), Bool, Vec::new()))
    }

    /// The statement that gives a flag the value of a condition.
    fn test(&mut self, flag: TensorId, condition: ast::ExprId) -> Checked<Assignment> {
        let name = Name { text: "", span: self.defs.file.exprs[condition].span };
        let mut resolver = Resolver::new(self, Some(name.text));
        let value = resolver.expr(condition)?;
        if let Some(&index) = resolver.indices.values().next() {
            let error =
                Diagnostic::error(index.span, format!("`{index}` is not defined, and a condition has no index"));
            let reduce = "reduce into a scalar first, as in `any max=! X(i) > 0`; `?:` chooses for each element";
            let help = resolver.suggest_value(index.text).filter(|_| index.text.len() > 1);
            return resolver.fail(error.help(help.unwrap_or_else(|| reduce.to_owned())));
        }
        let value = resolver.as_condition(value, "a condition")?;
        Ok(Assignment { defines: true, ..resolver.finish(flag, &[], &[], value, name) })
    }
}

fn set_flag(flag: TensorId, place: Place, value: impl FnOnce(&mut Body) -> ExprId) -> Assignment {
    Assignment::of_each(flag, &[], place, |body, _| value(body))
}

/// A test that is false, and is not evaluated, unless any `flag` is true.
fn only_while(flag: Option<TensorId>, mut test: Assignment) -> Assignment {
    if let Some(flag) = flag {
        let span = test.place.into();
        let (is_set, no) = (test.body.read(flag, Bool, &[], span), test.body.add(Node::Integer(0), Bool, span));
        test.value = test.body.add(Node::Select(is_set, test.value, no), Bool, span);
    }
    test
}
