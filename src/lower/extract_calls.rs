//! Takes the calls that cannot well be unrolled out of their expressions, and makes them statements on whole tensors.
//!
//! ```text
//! before:  Y(i) = P(i) ? f(A(i)) : 0      after:  On(i) = P(i)
//!                                                 X(i)  = On(i) ? A(i) : 0
//!                                                 R     = batched f(X, On), if any is on
//!                                                 Y(i)  = P(i) ? R(i) : 0
//! ```
//! A call stays where it is if it depends on an index whose range is data, as no box is known to hold its points.

use std::borrow::Cow;

use cranelift_entity::EntityRef;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::{any_of, batched, guarded};
use super::demand::Demand;
use crate::base::ScalarType::{Bool, I64};
use crate::base::size::Interval;
use crate::base::{BRANCH, Binary, Combiner, Size, Span, Symbol};
use crate::sema::{
    Assignment, Body, Call, Def, DefId, ExprId, Fill, For, Index, Node, Operands, Program, Range, Statement, Tensor,
    TensorId,
};

/// A def that would have more copies than this of some expression is not unrolled.
const MAX_UNROLLED: f64 = 512.0;
/// Calls after this many stay where they are: each takes time in proportion to its whole statement.
const MAX_EXTRACTED: usize = 1024;

/// Which calls stay in their expressions.
#[derive(Clone, Copy)]
pub enum Unroll {
    /// Those of short defs.
    Short,
    /// Only those that cannot be taken out.
    Fewest,
}

/// The program, with the other calls taken out of the expressions of a def and of those that it calls.
pub fn extract_calls(program: &Program, def: DefId, unroll: Unroll) -> Cow<'_, Program> {
    let mut extractor = Extractor {
        most_copies: match unroll {
            Unroll::Short => MAX_UNROLLED,
            Unroll::Fewest => 0.0,
        },
        program: Cow::Borrowed(program),
        costs: FxHashMap::default(),
        visited: FxHashSet::default(),
        extracted: 0,
        takes_gradients: program.defs[def].takes_gradients,
        loops: Vec::new(),
    };
    if program.defs.values().any(|def| def.is_all_scalar()) && program.defs.len() > 1 {
        extractor.def(def);
    }
    extractor.program
}

struct Extractor<'p> {
    program: Cow<'p, Program>,
    /// A call of a def that costs more than this is taken out.
    most_copies: f64,
    /// The most copies of an expression that unrolling each def makes: infinitely many if data decides.
    costs: FxHashMap<DefId, f64>,
    visited: FxHashSet<DefId>,
    extracted: usize,
    takes_gradients: bool,
    /// The loops around the current statement, in its own def.
    loops: Vec<(Symbol, Interval)>,
}

impl Extractor<'_> {
    fn def(&mut self, def: DefId) {
        if !self.visited.insert(def) {
            return;
        }
        let (outer, extracted) = (std::mem::take(&mut self.loops), self.extracted);
        let body = self.block(def, self.program.defs[def].body.clone());
        if self.extracted > extracted {
            self.program.to_mut().defs[def].body = body;
        }
        self.loops = outer;
    }

    fn block(&mut self, def: DefId, mut open: Vec<Statement>) -> Vec<Statement> {
        let mut done = Vec::new();
        open.reverse();
        while let Some(mut statement) = open.pop() {
            let mut before = Vec::new();
            match &mut statement {
                Statement::Check(_) | Statement::Fill(_) | Statement::Sort(_) | Statement::Gradient(_) => {}
                Statement::Assign(assignment) => before = self.extract_one(def, assignment).unwrap_or_default(),
                Statement::Call(call) => self.def(call.callee),
                Statement::For(each) => {
                    self.loops.push((Symbol::Step(each.step), Interval::up_to(&each.lo, &each.hi)));
                    each.body = self.block(def, std::mem::take(&mut each.body));
                    self.loops.pop();
                }
            }
            if before.is_empty() {
                done.push(statement);
            } else {
                // It may hold more calls, so it is looked at again after the new statements.
                open.push(statement);
                open.extend(before.into_iter().rev());
            }
        }
        done
    }

    fn cost(&mut self, def: DefId) -> f64 {
        if let Some(&known) = self.costs.get(&def) {
            return known;
        }
        let cost = self.cost_of_block(&self.program.defs[def].body.clone());
        self.costs.insert(def, cost);
        cost
    }

    fn cost_of_block(&mut self, body: &[Statement]) -> f64 {
        /// Taken as the length of a range that is not a constant.
        const TYPICAL: f64 = 16.0;
        let count = |length: Option<Size>| length.and_then(|n| n.as_constant()).map_or(TYPICAL, |n| n.max(1) as f64);
        let of_statement = |statement: &Statement| match statement {
            Statement::Check(_) | Statement::Fill(_) => 0.0,
            Statement::Sort(_) | Statement::Gradient(_) => f64::INFINITY,
            // Taken two at a time, tied terms would not share a gradient equally.
            Statement::Assign(fold) if self.takes_gradients && is_extreme(fold) => f64::INFINITY,
            Statement::Call(call) => self.cost(call.callee),
            Statement::For(each) => count(Some(&each.hi - &each.lo)) * self.cost_of_block(&each.body),
            Statement::Assign(assignment) => {
                let Assignment { body, subscripts, indices, .. } = assignment;
                if assignment.bounds().chain(subscripts.iter().copied()).any(|root| body.reads_tensor(root)) {
                    return f64::INFINITY;
                }
                let nodes =
                    body.iter().map(|(_, expr)| if let Node::Call(def, _) = expr.node { self.cost(def) } else { 1.0 });
                nodes.fold(1.0, f64::max) * indices.iter().map(|index| count(index.length())).product::<f64>()
            }
        };
        body.iter().map(of_statement).fold(1.0, f64::max)
    }

    /// Replaces the first call that should and can be extracted by a read, and gives the statements to go before.
    fn extract_one(&mut self, def: DefId, assignment: &mut Assignment) -> Option<Vec<Statement>> {
        let mut site = assignment.body.iter().find_map(|(id, expr)| match expr.node {
            Node::Call(callee, _) if self.extracted < MAX_EXTRACTED && self.cost(callee) > self.most_copies => {
                Site::new(&self.program.defs[def], assignment, id, &self.loops)
            }
            _ => None,
        })?;
        self.extracted += 1;
        let Node::Call(callee, operands) = site.body[site.call].node.clone() else { return None };
        let (program, sizes) = (self.program.to_mut(), site.extents.clone());
        let callee = batched(program, callee, sizes.len());
        let inner = &program.defs[callee];
        let tensors = inner.tensor_params().chain([inner.results[0]]).map(|tensor| &inner.tensors[tensor]);
        let tensors = tensors.map(|tensor| Tensor { shape: sizes.clone(), ..tensor.clone() }).collect_vec();
        let mut arguments = tensors.into_iter().map(|tensor| program.defs[def].tensors.push(tensor)).collect_vec();
        let (result, mask) = (arguments.pop()?, *arguments.last()?);

        let mut before = vec![site.define(mask, site.needed)];
        let read = Node::Read { tensor: mask, subscripts: site.point.clone(), padding: None };
        let on = site.body.add(read, Bool, site.span);
        for (&argument, operand) in arguments.iter().zip(operands) {
            let value = guarded(&mut site.body, on, operand, 0);
            before.push(site.define(argument, value));
        }
        let call = Call { callee, sizes, arguments, targets: vec![result], place: site.span.start };
        match site.body[site.needed].node {
            Node::Integer(1) => before.push(Statement::Call(call)),
            _ => before.extend(if_any(&mut program.defs[def], call, mask, self.loops.len())),
        }
        *assignment = site.reading(assignment.clone(), result);
        Some(before)
    }
}

/// A call that is made only if its mask is true somewhere, inside some number of loops. A mask does not keep a
/// statement from failing by its ranges alone.
fn if_any(def: &mut Def, call: Call, mask: TensorId, depth: usize) -> [Statement; 3] {
    let (result, place) = (call.targets[0], call.place);
    let any = def.tensors.push(Tensor::new("any".to_owned(), Bool, Vec::new()));
    let test = Assignment::of_each(any, &call.sizes, place, |body, point| body.read(mask, Bool, point, place.into()));
    let branch = For {
        name: BRANCH.to_owned(),
        step: depth as u32,
        lo: 0.into(),
        hi: 1.into(),
        condition: Some(any),
        updates: vec![any, result],
        body: vec![Statement::Call(call)],
    };
    let zeros = Fill { tensor: result, identity: Combiner::Add, place };
    [Statement::Assign(any_of(test)), Statement::Fill(zeros), Statement::For(branch)]
}

/// Whether a statement takes the least or the greatest of some floats.
fn is_extreme(assignment: &Assignment) -> bool {
    let is_fold = matches!(assignment.update.combiner(), Some(Combiner::Min | Combiner::Max));
    is_fold && !assignment.indices.is_empty() && assignment.body[assignment.value].ty.is_float()
}

/// A call in a statement, and the box of points at which it may be made.
struct Site {
    /// The statement's nodes, and more.
    body: Body,
    call: ExprId,
    span: Span,
    /// Whether the statement needs the call at a point.
    needed: ExprId,
    /// The indices that the call and its guards use: their numbers, themselves, their least values and their extents.
    order: Vec<usize>,
    indices: Vec<Index>,
    origin: Vec<Size>,
    extents: Vec<Size>,
    /// The subscripts of a point in the box.
    point: Operands,
}

impl Site {
    fn new(def: &Def, assignment: &Assignment, call: ExprId, loops: &[(Symbol, Interval)]) -> Option<Site> {
        let span = assignment.body[call].span;
        let mut demand = Demand::new(def, &assignment.body, call);
        let needed = demand.of_statement(assignment);
        let body = demand.body;
        let used = body[needed].indices | body[call].indices;
        let order = (0..assignment.indices.len()).filter(|index| used >> index & 1 == 1).collect_vec();
        let (indices, origin, extents, point) = Default::default();
        let mut site = Site { body, call, span, needed, order: order.clone(), indices, origin, extents, point };
        let hulls = hulls(assignment);
        for number in order {
            let (_, values) = hulls.iter().find(|(axis, _)| *axis == Symbol::Axis(number as u32))?;
            let (name, range) =
                (assignment.indices[number].name.clone(), Range::Fixed(values.first.clone(), &values.last + 1));
            site.origin.push(values.first.clone());
            site.extents.push(values.length().interval(loops).last.at_least(0));
            site.indices.push(Index { name, reduced: false, range });
        }
        site.point = point_in(&mut site.body, &site.order, &site.origin, span);
        Some(site)
    }

    /// The statement that gives a tensor a node's value at each point of the box.
    fn define(&self, tensor: TensorId, value: ExprId) -> Statement {
        let assignment = Assignment::new(tensor, self.indices.clone(), self.point.to_vec(), value, self.span.start);
        Statement::Assign(Assignment { defines: true, ..assignment.with_body(&self.body, &self.order) })
    }

    /// The statement, with a read of the results in the place of the call.
    fn reading(&self, mut assignment: Assignment, results: TensorId) -> Assignment {
        let mut body = Body::default();
        let subscripts = point_in(&mut body, &self.order, &self.origin, self.span);
        let first = body.iter().len();
        let moved = |id: ExprId| ExprId::new(first + id.index());
        for (id, expr) in assignment.body.iter() {
            let mut node = expr.node.clone();
            node.renumber(moved);
            if id == self.call {
                node = Node::Read { tensor: results, subscripts: subscripts.clone(), padding: None };
            }
            body.add(node, expr.ty, expr.span);
        }
        assignment.roots_mut().into_iter().for_each(|root| *root = moved(*root));
        Assignment { body, ..assignment }.pruned()
    }
}

/// An interval around the values of each index whose bounds are arithmetic on sizes and on other such indices.
pub fn hulls(assignment: &Assignment) -> Vec<(Symbol, Interval)> {
    let forms = assignment.body.forms();
    let mut hulls = Vec::new();
    for (index, number) in assignment.indices.iter().zip(0..) {
        let bounds = match &index.range {
            Range::Fixed(lo, hi) => Some((lo, hi)),
            Range::Dependent(lo, hi) => forms[lo.index()].as_ref().zip(forms[hi.index()].as_ref()),
        };
        let hull = bounds.map(|(lo, hi)| Interval::up_to(&lo.interval(&hulls).first, &hi.interval(&hulls).last));
        let hull = hull.filter(|hull| !hull.first.has_axes() && !hull.last.has_axes());
        hulls.extend(hull.map(|hull| (Symbol::Axis(number), hull)));
    }
    hulls
}

/// Some indices, each less its least value.
fn point_in(body: &mut Body, indices: &[usize], origin: &[Size], span: Span) -> Operands {
    let subscript = |(&index, least): (&usize, &Size)| {
        let [index, least] = [Node::Index(index), Node::Size(least.clone())].map(|node| body.add(node, I64, span));
        body.add(Node::Binary(Binary::Sub, index, least), I64, span)
    };
    indices.iter().zip(origin).map(subscript).collect()
}
