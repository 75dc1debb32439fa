//! Works out, as an expression, at which points a statement evaluates one of its calls.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use crate::base::ScalarType::{Bool, I64};
use crate::base::{Compare, Size, Span};
use crate::sema::{Assignment, Body, Def, ExprId, Node, Range};

/// Builds the conditions under which nodes need a call. None of them needs the call itself.
pub struct Demand {
    /// The nodes of the statement, and then those of the conditions.
    pub body: Body,
    call: ExprId,
    span: Span,
    /// The constants `false` and `true`.
    constants: [ExprId; 2],
    /// For each node of the statement, its condition.
    conditions: Vec<ExprId>,
    /// For each node, a copy that has zero for the call, and so its value wherever it does not need that.
    copies: Vec<ExprId>,
}

impl Demand {
    pub fn new(def: &Def, statement: &Body, call: ExprId) -> Demand {
        let (mut body, span) = (statement.clone(), statement[call].span);
        let constants @ [never, always] = [0, 1].map(|value| body.add(Node::Integer(value), Bool, span));
        let mut demand = Demand { body, call, span, constants, conditions: Vec::new(), copies: Vec::new() };
        for (id, expr) in statement.iter() {
            let (strict, lazy) = expr.node.operands();
            let of = |operand: &ExprId| demand.conditions[operand.index()];
            let (mut parts, chosen) = (strict.iter().map(of).collect_vec(), lazy.iter().map(of).collect_vec());
            let mut node = expr.node.clone();
            node.renumber(|operand| demand.copies[operand.index()]);
            match node {
                _ if id == call => {
                    parts = vec![always];
                    node = if expr.ty.is_float() { Node::Float(0.0) } else { Node::Integer(0) };
                }
                Node::Select(condition, ..) => parts.push(demand.select(condition, chosen[0], chosen[1])),
                Node::Read { tensor, ref subscripts, padding: Some(_) } if chosen[0] != never => {
                    let inside = demand.in_bounds(subscripts, &def.tensors[tensor].shape);
                    parts.push(demand.select(inside, never, chosen[0]));
                }
                _ => {}
            }
            let condition = parts.into_iter().fold(never, |any, part| demand.select(any, always, part));
            let copy = demand.body.add(node, expr.ty, expr.span);
            demand.conditions.push(condition);
            demand.copies.push(copy);
        }
        demand
    }

    fn select(&mut self, condition: ExprId, a: ExprId, b: ExprId) -> ExprId {
        match self.constants {
            [_, always] if a == b || condition == always => a,
            [never, _] if condition == never => b,
            _ => self.body.add(Node::Select(condition, a, b), Bool, self.span),
        }
    }

    /// Whether `lo <= at < hi`, and then whether `rest` holds.
    fn within(&mut self, lo: ExprId, at: ExprId, hi: ExprId, rest: ExprId) -> ExprId {
        [Node::Compare(Compare::Le, lo, at), Node::Compare(Compare::Lt, at, hi)].into_iter().fold(rest, |rest, test| {
            let holds = self.body.add(test, Bool, self.span);
            self.select(holds, rest, self.constants[0])
        })
    }

    fn in_bounds(&mut self, subscripts: &[ExprId], shape: &[Size]) -> ExprId {
        subscripts.iter().zip(shape).fold(self.constants[1], |rest, (&subscript, extent)| {
            let nodes = [Node::Integer(0), Node::Cast(subscript), Node::Size(extent.clone())];
            let [lo, at, hi] = nodes.map(|node| self.body.add(node, I64, self.span));
            self.within(lo, at, hi, rest)
        })
    }

    /// The condition for a whole statement. A root is evaluated only within the ranges around it.
    pub fn of_statement(&mut self, assignment: &Assignment) -> ExprId {
        let [never, always] = self.constants;
        let any = |demand: &mut Demand, roots: &[ExprId], or: ExprId| {
            roots.iter().fold(or, |rest, root| demand.select(demand.conditions[root.index()], always, rest))
        };
        let left_depth =
            if assignment.update.accumulates() { assignment.indices.len() } else { assignment.left_count() };
        let mut needed = any(self, &[assignment.value], never);
        for depth in (0..=assignment.indices.len()).rev() {
            if depth == left_depth {
                needed = any(self, &assignment.subscripts, needed);
            }
            let Some(index) = depth.checked_sub(1).map(|number| &assignment.indices[number]) else { break };
            let is_used = (self.body[needed].indices | self.body[self.call].indices) >> (depth - 1) & 1 == 1;
            let mut add = |node| self.body.add(node, I64, self.span);
            let [lo, hi] = match &index.range {
                Range::Fixed(..) if is_used => continue,
                Range::Fixed(lo, hi) => [lo, hi].map(|bound| add(Node::Size(bound.clone()))),
                Range::Dependent(lo, hi) => [lo, hi].map(|bound| add(Node::Cast(self.copies[bound.index()]))),
            };
            let at = if is_used { add(Node::Index(depth - 1)) } else { lo };
            needed = self.within(lo, at, hi, needed);
            if let Range::Dependent(lo, hi) = index.range {
                needed = any(self, &[lo, hi], needed);
            }
        }
        needed
    }
}
