//! Turns a def into one that does the same for every point of some new leading dimensions.
//!
//! ```text
//! before:  def f(int32 n) -> (s)                    { s +=! k where k in 0:n }
//! after:   def f(int32(B) n, bool(B) On) -> (s)     { s(b) +=! On(b) ? k : 0 where k in 0:(On(b) ? n(b) : 1) }
//! ```
//! Where the mask is false nothing can fail, and the results mean nothing.

use cranelift_entity::{EntityRef, PrimaryMap};
use itertools::Itertools;

use crate::base::ScalarType::{Bool, I64};
use crate::base::{Combiner, Place, Size, Span, Symbol};
use crate::sema::{
    Assignment, Body, DefId, ExprId, For, Index, Node, Operands, Param, Program, Range, Statement, Tensor, TensorId,
    Update,
};

/// Adds a batched copy of a def, and of those that it calls as statements. The copy has `rank` more sizes, the new
/// extents, and a last parameter, the mask.
pub fn batched(program: &mut Program, def: DefId, rank: usize) -> DefId {
    let mut def = program.defs[def].clone();
    let extents = (0..rank).map(|at| Size::from(Symbol::Size((def.sizes.len() + at) as u32))).collect_vec();
    def.sizes.extend((0..rank).map(|at| format!("B{at}")));
    for tensor in def.tensors.values_mut() {
        tensor.shape.splice(..0, extents.iter().cloned());
        tensor.batch_rank += rank;
    }
    let mask = def.tensors.push(Tensor::new("needed".to_owned(), Bool, extents.clone()));
    def.params.push(Param::Input(mask));
    def.body = Batch { program, tensors: &mut def.tensors, place: def.place, extents, mask }.block(def.body);
    program.defs.push(def)
}

/// `value` where a condition holds, and elsewhere a small whole number.
pub fn guarded(body: &mut Body, condition: ExprId, value: ExprId, otherwise: i32) -> ExprId {
    let (ty, span) = (body[value].ty, body[value].span);
    let constant = if ty.is_float() { Node::Float(otherwise.into()) } else { Node::Integer(otherwise.into()) };
    let otherwise = body.add(constant, ty, span);
    body.add(Node::Select(condition, value, otherwise), ty, span)
}

struct Batch<'p> {
    program: &'p mut Program,
    tensors: &'p mut PrimaryMap<TensorId, Tensor>,
    place: Place,
    extents: Vec<Size>,
    mask: TensorId,
}

impl Batch<'_> {
    fn block(&mut self, body: Vec<Statement>) -> Vec<Statement> {
        let mut done = Vec::new();
        for mut statement in body {
            match &mut statement {
                Statement::Check(_) | Statement::Fill(_) | Statement::Sort(_) | Statement::Gradient(_) => {}
                Statement::Assign(assignment) => self.assignment(assignment),
                Statement::Call(call) => {
                    call.callee = batched(self.program, call.callee, self.extents.len());
                    call.sizes.extend_from_slice(&self.extents);
                    call.arguments.push(self.mask);
                }
                Statement::For(each) => match each.condition {
                    Some(flag) => done.extend(self.conditional(each, flag)),
                    None => each.body = self.block(std::mem::take(&mut each.body)),
                },
            }
            done.push(statement);
        }
        done
    }

    /// Makes a loop go on for as long as the flag of any point is true, while the others keep their values. It gives
    /// the statements to go before the loop.
    fn conditional(&mut self, each: &mut For, flag: TensorId) -> [Statement; 2] {
        let (outer, span, rank) = (self.mask, Span::from(self.place), self.extents.len());
        let active = self.tensors.push(Tensor { name: "active".to_owned(), ..self.tensors[outer].clone() });
        let any = self.tensors.push(Tensor::new("any".to_owned(), Bool, Vec::new()));
        let test = [
            Assignment::of_each(active, &self.extents, self.place, |body, point| {
                let [on, is_set] = [outer, flag].map(|tensor| body.read(tensor, Bool, point, span));
                guarded(body, on, is_set, 0)
            }),
            any_of(Assignment::of_each(any, &self.extents, self.place, |body, point| {
                body.read(active, Bool, point, span)
            })),
        ]
        .map(Statement::Assign);

        self.mask = active;
        let (mut saves, mut body) = (Vec::new(), self.block(std::mem::take(&mut each.body)));
        self.mask = outer;
        for &tensor in &each.updates {
            let Tensor { element, shape, .. } = self.tensors[tensor].clone();
            let saved = self.tensors.push(self.tensors[tensor].clone());
            let save = Assignment::of_each(saved, &shape, self.place, |body, at| body.read(tensor, element, at, span));
            saves.push(Statement::Assign(save));
            body.push(Statement::Assign(Assignment::of_each(tensor, &shape, self.place, |body, at| {
                let on = body.read(active, Bool, &at[..rank], span);
                let [new, old] = [tensor, saved].map(|tensor| body.read(tensor, element, at, span));
                body.add(Node::Select(on, new, old), body[new].ty, span)
            })));
        }
        each.body = [saves, body, test.to_vec()].concat();
        each.condition = Some(any);
        each.updates.splice(..0, [any, active]);
        test
    }

    fn assignment(&self, assignment: &mut Assignment) {
        let (rank, span, mut body) = (self.extents.len(), Span::from(assignment.place), Body::default());
        let point: Operands = (0..rank).map(|index| body.add(Node::Index(index), I64, span)).collect();
        let on = body.add(Node::Read { tensor: self.mask, subscripts: point.clone(), padding: None }, Bool, span);
        let moved = |id: ExprId| ExprId::new(on.index() + 1 + id.index());
        for (_, expr) in assignment.body.iter() {
            let mut node = expr.node.clone();
            node.renumber(moved);
            match &mut node {
                Node::Index(index) => *index += rank,
                Node::Read { subscripts, .. } => subscripts.insert_from_slice(0, &point),
                _ => {}
            }
            body.add(node, expr.ty, expr.span);
        }
        for index in &mut assignment.indices {
            if let Range::Dependent(lo, hi) = &mut index.range {
                let is_data = assignment.body.reads_tensor(*lo) || assignment.body.reads_tensor(*hi);
                // One value, since `argmin` needs one.
                for (bound, masked) in [(lo, 0), (hi, 1)] {
                    *bound = if is_data { guarded(&mut body, on, moved(*bound), masked) } else { moved(*bound) };
                }
            }
        }
        for subscript in &mut assignment.subscripts {
            let is_data = assignment.body.reads_tensor(*subscript);
            *subscript = if is_data { guarded(&mut body, on, moved(*subscript), 0) } else { moved(*subscript) };
        }
        assignment.value = guarded(&mut body, on, moved(assignment.value), 0);
        assignment.body = body;
        // With a mask, the copy that a slice means has to be made.
        assignment.slicing = None;
        assignment.subscripts.splice(..0, point);
        let index = |(at, extent): (usize, &Size)| Index {
            name: format!("b{at}"),
            reduced: false,
            range: Range::Fixed(0.into(), extent.clone()),
        };
        assignment.indices.splice(..0, self.extents.iter().enumerate().map(index));
    }
}

/// A definition of each element by a bool, as one of a scalar by whether any is true.
pub fn any_of(mut each: Assignment) -> Assignment {
    each.indices.iter_mut().for_each(|index| index.reduced = true);
    Assignment { subscripts: Vec::new(), update: Update::Reset(Combiner::Max), ..each }
}
