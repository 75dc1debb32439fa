//! Ranges with a step. Once the ranges are inferred, such an index is replaced by one that counts its values.
//!
//! ```text
//! A(i) = 0 where i in 1:N:3        becomes        A(1 + 3 * i) = 0 where i in 0:(N + 1) / 3
//! ```

use cranelift_entity::EntityRef;

use super::checker::Checker;
use super::conditions::Condition;
use super::iterated::{Iterated, Step};
use super::{Assignment, Body, Checked, ExprId, Node, Range, Tensor};
use crate::base::ScalarType::{I32, I64};
use crate::base::{Binary, Size, Span, read_type};
use crate::syntax::ast::{self, Assign, Name};

impl Checker<'_> {
    /// The step of a `where` range.
    pub fn index_step(&mut self, name: Name, step: ast::ExprId) -> Checked<Size> {
        let (by, span) = (self.size(step)?, self.defs.file.exprs[step].span);
        let message = format!("the step of `{name}` is {{0}}, but must be positive");
        let help = "the points of a statement have no order; only `for` counts down";
        self.require(Condition::new(&by - 1, span, message).quoting([&by]).help(help));
        // A step that has just been refused must cause no further error.
        Ok(if by.as_constant().is_some() { by.at_least(1) } else { by })
    }

    /// For `argmin=!` or `argmax=!` over one index with a step: the statement that turns the count that it gives into
    /// the value of that index. A float might round the count, so then the first statement writes a new tensor.
    pub fn value_of_index(
        &mut self,
        statement: &mut Assignment,
        assign: Assign,
        indices: &[Iterated],
    ) -> Option<Assignment> {
        let [Iterated { step: Some(step), .. }] = &indices[statement.left_count()..] else { return None };
        matches!(assign, Assign::Reset(combiner) if combiner.gives_index()).then_some(())?;
        let span = statement.place.into();
        let target = self.def.tensors[statement.target].clone();
        let element = read_type(target.element);
        let mut after = Assignment { defines: statement.defines && element.is_float(), ..statement.clone() };
        if element.is_float() {
            statement.target = self.def.tensors.push(Tensor { element: I32, ..target });
            statement.defines = true;
        }
        let first = first_value(&mut after.body, &after.indices.pop()?.range, span);
        let count =
            after.body.read(statement.target, self.def.tensors[statement.target].element, &after.subscripts, span);
        let count = after.body.add(Node::Cast(count), I64, span);
        let value = step.value(&mut after.body, first, count);
        let value = after.body.add(Node::Narrow(value), I32, span);
        after.value = after.body.add(Node::Cast(value), element, span);
        Some(after.pruned().counting_steps(indices))
    }
}

/// The first value of a range, as a node. Bounds that are nodes are int64.
fn first_value(body: &mut Body, range: &Range, span: Span) -> ExprId {
    match range {
        Range::Fixed(lo, _) => body.add(Node::Size(lo.clone()), I64, span),
        Range::Dependent(lo, _) => *lo,
    }
}

impl Assignment {
    /// This statement, with each index that has a step made to count its values.
    pub(super) fn counting_steps(mut self, indices: &[Iterated]) -> Assignment {
        for (number, index) in indices.iter().enumerate().take(self.indices.len()) {
            index.step.iter().for_each(|step| self.count_steps(number, step));
        }
        self
    }

    fn count_steps(&mut self, number: usize, step: &Step) {
        let (span, mut body) = (self.place.into(), std::mem::take(&mut self.body));
        let first = first_value(&mut body, &self.indices[number].range, span);
        self.indices[number].range = match self.indices[number].range {
            Range::Fixed(ref lo, ref hi) => Range::Fixed(0.into(), step.count(lo, hi)),
            Range::Dependent(lo, hi) => {
                let mut add = |node| body.add(node, I64, span);
                let (zero, by) = (add(Node::Integer(0)), add(Node::Size(step.by.clone())));
                let back = add(Node::Binary(Binary::Sub, lo, hi));
                let steps_back = add(Node::Binary(Binary::Div, back, by));
                Range::Dependent(zero, add(Node::Binary(Binary::Sub, zero, steps_back)))
            }
        };
        let value = |body: &mut Body, count, new: &[ExprId]| step.value(body, new[first.index()], count);
        self.body = body.replacing_index(number, &mut self.roots_mut(), value);
    }
}
