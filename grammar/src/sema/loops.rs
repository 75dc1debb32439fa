//! Checks `for`, and keeps track of the loops around a statement.

use indexmap::IndexSet;

use super::checker::Checker;
use super::conditions::Condition;
use super::iterated::Step;
use super::scope::{Entity, Loop};
use super::{Checked, For, Statement, TensorId};
use crate::base::size::Interval;
use crate::base::{Diagnostic, Size, Symbol};
use crate::syntax::ast;

impl<'a> Checker<'a> {
    /// The variable of each open loop, and its values.
    pub fn steps(&self) -> Vec<(Symbol, Interval)> {
        self.loops.iter().zip(0..).map(|(each, depth)| (Symbol::Step(depth), each.values.clone())).collect()
    }

    /// Records a write with each loop that the tensor outlives.
    pub fn note_write(&mut self, tensor: TensorId) {
        for each in self.loops.iter_mut().filter(|each| tensor < each.first_tensor) {
            each.updates.insert(tensor);
        }
    }

    pub fn repeat(&mut self, each: &'a ast::For<'a>) -> Checked<()> {
        let (lo, hi, named) = (self.size(each.range.lo), self.size(each.range.hi), self.expect_unused(each.name));
        let by = each.range.step.map_or(Ok(1.into()), |step| self.loop_step(each.name, step));
        named?;
        let (lo, hi, by) = (lo?, hi?, by?);
        self.warn_if_reversed(each, &lo, &hi, &by);
        let (first, count) = match by.as_constant() {
            Some(1) => (lo.clone(), hi),
            _ => (0.into(), Step { by: by.clone() }.count(&lo, &hi)),
        };
        self.require_range(each.name, &first, &count);
        let start = lo - &first;
        let names = self.scope.len();
        let going = self.flag_for_break(&each.body);
        let repeated = self.within_conditional(each.name.text, first, count, going, |checker, step| {
            checker.scope.insert(each.name.text, (Entity::Size(start + by * Size::from(step)), each.name.span));
            checker.loop_body(going, &each.body);
        });
        self.scope.truncate(names);
        self.emit(repeated);
        Ok(())
    }

    fn loop_step(&mut self, name: ast::Name, step: ast::ExprId) -> Checked<Size> {
        let (by, span) = (self.size(step)?, self.defs.file.exprs[step].span);
        self.require(Condition::new(by.abs() - 1, span, format!("the step of `{name}` is zero")));
        Ok(by)
    }

    /// Warns of a loop that is written to count down with no negative step, or the other way round.
    fn warn_if_reversed(&mut self, each: &ast::For, lo: &Size, hi: &Size, by: &Size) {
        let (bottom, top, help) = match by.as_constant() {
            Some(1..) => {
                // An end of -1 is Python's way to stop at 0.
                let last = if *hi == (-1).into() { 0.into() } else { hi.clone() };
                let range = format!("{}:{}:-1", self.show(lo), self.show(&(&last - 1)));
                (hi, lo, format!("to count down to {0}, and include {0}, write `{range}`", self.show(&last)))
            }
            Some(..=-1) => (lo, hi, "a negative step counts down, so the greater bound comes first".to_owned()),
            _ => return,
        };
        // `N - 2:0` does run if `N` is below 2, but nobody means that. `N:8` may well fill a tensor up to 8.
        let gap = top - bottom;
        let descends_from_a_size = bottom.as_constant().is_some_and(|bottom| bottom <= 1)
            && gap.as_constant().is_none()
            && self.proves(&gap.without_offset());
        if gap != 0.into() && (descends_from_a_size || self.proves(&gap)) {
            let span = self.defs.file.exprs[each.range.lo].span.to(self.defs.file.exprs[each.range.hi].span);
            let message = format!("the range of `{}` is reversed, so this loop does not run", each.name);
            self.warn(Diagnostic::warning(span, message).help(help));
        }
    }

    /// A loop around the statements that `body` emits.
    pub fn within_loop(
        &mut self,
        name: &'a str,
        lo: Size,
        hi: Size,
        body: impl FnOnce(&mut Self, Symbol),
    ) -> Statement {
        let (step, required) = (self.loops.len() as u32, self.required.len());
        let outer = std::mem::take(&mut self.def.body);
        let (values, first_tensor) = (Interval::up_to(&lo, &hi), self.def.tensors.next_key());
        self.loops.push(Loop { name, values, first_tensor, updates: IndexSet::default(), fixed: Vec::new() });
        self.def.depth = self.def.depth.max(self.loops.len());
        body(self, Symbol::Step(step));
        self.refresh_twins();
        self.required.truncate(required);
        let updates = self.loops.pop().into_iter().flat_map(|each| each.updates).collect();
        let body = std::mem::replace(&mut self.def.body, outer);
        Statement::For(For { name: name.to_owned(), step, lo, hi, condition: None, updates, body })
    }
}
