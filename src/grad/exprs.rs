//! Adds nodes to the body of a stage.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use crate::base::ScalarType::{self, Bool, F32, F64, I64};
use crate::base::size::Ranges;
use crate::base::{Builtin, Formula, Operation, Part, Place, Size, Symbol, read_type};
use crate::tc::{Binary, Body, Compare, Expr, ExprId, Func, Load, Node, Subscript, TensorId, Unary, every_dimension};

/// A body that is being added to.
pub struct Exprs<'a> {
    pub func: &'a Func,
    pub body: &'a mut Body,
    pub place: Place,
}

impl Exprs<'_> {
    pub fn add(&mut self, node: Node, ty: ScalarType) -> ExprId {
        self.body.add_folded(Expr { node, ty }, self.place)
    }

    pub fn ty(&self, id: ExprId) -> ScalarType {
        self.body[id].ty
    }

    /// A constant of a float type, or a whole one of any type.
    pub fn number(&mut self, value: f64, ty: ScalarType) -> ExprId {
        let bits = match ty {
            _ if ty.part() == F32 => f64::from(value as f32).to_bits(),
            _ if ty.is_float() => value.to_bits(),
            _ => value as i64 as u64,
        };
        self.add(Node::Const(bits), ty)
    }

    pub fn double(&mut self, value: f64) -> ExprId {
        self.number(value, F64)
    }

    /// A constant of the type of a node.
    pub fn like(&mut self, value: f64, id: ExprId) -> ExprId {
        self.number(value, self.ty(id))
    }

    /// The value of a float constant.
    pub fn constant(&self, id: ExprId) -> Option<f64> {
        if let (&Node::Const(bits), true) = (&self.body[id].node, self.ty(id).is_float()) {
            Some(f64::from_bits(bits))
        } else {
            None
        }
    }

    pub fn exact(&mut self, size: impl Into<Size>) -> ExprId {
        self.add(Node::Exact(size.into()), I64)
    }

    /// A subscript or a bound, as an int64.
    pub fn integer(&mut self, subscript: &Subscript) -> ExprId {
        match subscript {
            Subscript::Exact(size) => self.exact(size),
            Subscript::Data(id) => self.cast(*id, I64),
        }
    }

    /// An exact expression, with a node in the place of one of its symbols.
    pub fn computed(&mut self, size: &Size, symbol: Symbol, value: ExprId) -> ExprId {
        let (varying, fixed): (Vec<_>, Vec<_>) =
            size.terms().iter().cloned().partition(|term| term.factors.iter().any(|atom| atom.uses(symbol)));
        let mut sum = self.exact(Size::from_terms(fixed, size.offset()));
        for term in varying {
            let mut product = self.exact(term.coefficient);
            for atom in &term.factors {
                let factor = match atom {
                    _ if !atom.uses(symbol) => self.exact(atom.clone()),
                    _ => {
                        let operands =
                            atom.operands().iter().map(|one| self.computed(one, symbol, value)).collect_vec();
                        self.body.add_atom(atom, &operands, self.place).unwrap_or(value)
                    }
                };
                product = self.binary(Binary::Mul, product, factor);
            }
            sum = self.binary(Binary::Add, sum, product);
        }
        sum
    }

    pub fn load(&mut self, tensor: TensorId, at: &[Subscript]) -> ExprId {
        self.padded(tensor, at, None)
    }

    pub fn scalar(&mut self, tensor: TensorId) -> ExprId {
        self.load(tensor, &[])
    }

    pub fn padded(&mut self, tensor: TensorId, at: &[Subscript], padding: Option<ExprId>) -> ExprId {
        let load = Load { tensor, subscripts: at.to_vec(), padding, unproved: every_dimension(at.len()) };
        self.add(Node::Load(load), read_type(self.func.tensors[tensor].element))
    }

    /// An element, or zero where there is none.
    pub fn load_or_zero(&mut self, tensor: TensorId, at: &[Subscript]) -> ExprId {
        let zero = self.number(0.0, read_type(self.func.tensors[tensor].element));
        self.padded(tensor, at, Some(zero))
    }

    /// The first element of a tensor, as a double.
    pub fn first_element(&mut self, tensor: TensorId) -> ExprId {
        let first = self.load(tensor, &vec![Subscript::Exact(0.into()); self.func.tensors[tensor].shape.len()]);
        self.cast(first, F64)
    }

    /// A conversion. One from complex to real drops the imaginary part.
    pub fn cast(&mut self, id: ExprId, to: ScalarType) -> ExprId {
        match self.constant(id) {
            Some(value) if matches!(to.part(), F32 | F64) => self.number(value, to),
            _ if self.ty(id) != to && (self.ty(id).is_complex() || to.is_complex()) => {
                let parts = self.parts(id).map(|part| self.cast(part, to.part()));
                if to.is_complex() { self.complex(parts) } else { parts[0] }
            }
            _ => self.add(Node::Cast(id), to),
        }
    }

    /// The real and the imaginary part of any number.
    pub fn parts(&mut self, id: ExprId) -> [ExprId; 2] {
        let ty = self.ty(id).part();
        match self.constant(id) {
            Some(value) => [value, 0.0].map(|part| self.number(part, ty)),
            None if ty == self.ty(id) => [id, self.number(0.0, ty)],
            None => Part::BOTH.map(|part| self.add(Node::Part(part, id), ty)),
        }
    }

    pub fn complex(&mut self, [real, imaginary]: [ExprId; 2]) -> ExprId {
        match (&self.body[real].node, &self.body[imaginary].node) {
            (&Node::Part(Part::Real, z), &Node::Part(Part::Imaginary, w)) if z == w => z,
            _ => self.add(Node::Complex(real, imaginary), self.ty(real).complex()),
        }
    }

    pub fn negated(&mut self, id: ExprId) -> ExprId {
        match self.body[id].node {
            Node::Unary(Unary::Neg, inner) => inner,
            _ => self.add(Node::Unary(Unary::Neg, id), self.ty(id)),
        }
    }

    pub fn binary(&mut self, op: Binary, a: ExprId, b: ExprId) -> ExprId {
        match (op, self.constant(a), self.constant(b)) {
            (Binary::Sub, Some(x), Some(y)) => self.like(x - y, a),
            (Binary::Mul, Some(1.0), _) => b,
            (Binary::Mul, Some(-1.0), _) => self.negated(b),
            (Binary::Mul, None, Some(1.0 | -1.0)) => self.binary(op, b, a),
            // What flows from the two parts of a number has a zero for the other part.
            (Binary::Add, ..) if [a, b].iter().all(|&id| matches!(self.body[id].node, Node::Complex(..))) => {
                let (a, b) = (self.parts(a), self.parts(b));
                let parts = [0, 1].map(|at| match (self.constant(a[at]), self.constant(b[at])) {
                    (Some(0.0), _) => b[at],
                    (_, Some(0.0)) => a[at],
                    _ => self.binary(op, a[at], b[at]),
                });
                self.complex(parts)
            }
            _ => self.add(Node::Binary(op, a, b), self.ty(a)),
        }
    }

    /// The sum of some nodes of one type, or a double zero.
    pub fn sum(&mut self, terms: Vec<ExprId>) -> ExprId {
        terms.into_iter().reduce(|a, b| self.binary(Binary::Add, a, b)).unwrap_or_else(|| self.double(0.0))
    }

    pub fn compare(&mut self, op: Compare, a: ExprId, b: ExprId) -> ExprId {
        if !self.ty(a).is_complex() {
            return self.add(Node::Compare(op, a, b), Bool);
        }
        let (a, b) = (self.parts(a), self.parts(b));
        let [real, imaginary] = [0, 1].map(|at| self.compare(op, a[at], b[at]));
        self.binary(if op == Compare::Eq { Binary::And } else { Binary::Or }, real, imaginary)
    }

    pub fn is_zero(&mut self, id: ExprId) -> ExprId {
        let zero = self.like(0.0, id);
        self.compare(Compare::Eq, id, zero)
    }

    pub fn is_nonnegative(&mut self, size: &Size) -> ExprId {
        let (zero, value) = (self.exact(0), self.exact(size));
        self.compare(Compare::Le, zero, value)
    }

    pub fn not(&mut self, condition: ExprId) -> ExprId {
        let is_exact = |id: ExprId| self.ty(id) == I64;
        match self.body[condition].node {
            Node::Unary(Unary::Not, inner) => inner,
            Node::Compare(Compare::Eq, a, b) => self.compare(Compare::Ne, a, b),
            Node::Compare(Compare::Ne, a, b) => self.compare(Compare::Eq, a, b),
            Node::Compare(Compare::Lt, a, b) if is_exact(a) => self.compare(Compare::Le, b, a),
            Node::Compare(Compare::Le, a, b) if is_exact(a) => self.compare(Compare::Lt, b, a),
            _ => self.add(Node::Unary(Unary::Not, condition), Bool),
        }
    }

    pub fn select(&mut self, condition: ExprId, a: ExprId, b: ExprId) -> ExprId {
        self.add(Node::Select(condition, a, b), self.ty(a))
    }

    /// Whether some conditions all hold. Each is evaluated only if those before it do.
    pub fn all(&mut self, conditions: &[ExprId]) -> ExprId {
        let (no, yes) = (self.number(0.0, Bool), self.number(1.0, Bool));
        conditions.iter().copied().reduce(|earlier, next| self.select(earlier, next, no)).unwrap_or(yes)
    }

    /// A value where some conditions hold, and elsewhere zero.
    pub fn only_if(&mut self, conditions: &[ExprId], value: ExprId) -> ExprId {
        let (holds, zero) = (self.all(conditions), self.like(0.0, value));
        self.select(holds, value, zero)
    }

    /// The conditions under which a subscript is in bounds, but for those that are proved.
    pub fn in_bounds(&mut self, subscript: &Subscript, extent: &Size, ranges: &Ranges) -> Vec<ExprId> {
        if let Subscript::Exact(at) = subscript {
            let open = [at.clone(), extent - at - 1].into_iter().filter(|room| !room.is_nonnegative(ranges));
            return open.map(|room| self.is_nonnegative(&room)).collect();
        }
        let (zero, at, end) = (self.exact(0), self.integer(subscript), self.exact(extent));
        vec![self.compare(Compare::Le, zero, at), self.compare(Compare::Lt, at, end)]
    }

    /// Whether each of some subscripts is in the bounds of a shape.
    pub fn is_inside(&mut self, subscripts: &[Subscript], shape: &[Size], ranges: &Ranges) -> ExprId {
        let dimensions = subscripts.iter().zip(shape);
        let tests = dimensions.flat_map(|(at, extent)| self.in_bounds(at, extent, ranges)).collect_vec();
        self.all(&tests)
    }

    /// A formula in the operands and the value of a node.
    pub fn formula(&mut self, formula: &Formula, id: ExprId, result: ExprId) -> ExprId {
        match formula {
            Formula::Argument(position) => self.body[id].node.operands()[*position],
            Formula::Result => result,
            Formula::Number(value) => self.like(*value, id),
            Formula::Choice(op, parts) => {
                let [a, b, then, otherwise] = parts.each_ref().map(|part| self.formula(part, id, result));
                let holds = self.compare(*op, a, b);
                self.select(holds, then, otherwise)
            }
            Formula::Apply(operation, parts) => {
                let parts = parts.iter().map(|part| self.formula(part, id, result)).collect_vec();
                match *operation {
                    Operation::Unary(op) => self.add(Node::Unary(op, parts[0]), self.ty(id)),
                    Operation::Binary(op) => self.binary(op, parts[0], parts[1]),
                    Operation::Call(Builtin::Pow) if self.constant(parts[1]) == Some(1.0) => parts[0],
                    Operation::Call(builtin) => self.add(Node::Call(builtin, parts.into()), self.ty(id)),
                }
            }
        }
    }

    /// For each node, whether it can be evaluated at every point of some ranges without failing.
    pub fn safe(&self, ranges: &Ranges) -> Vec<bool> {
        let mut safe: Vec<bool> = Vec::with_capacity(self.body.len());
        for (_, expr) in self.body.iter() {
            let is_inside = |(subscript, extent): (&Subscript, &Size)| {
                subscript
                    .exact()
                    .is_some_and(|at| at.is_nonnegative(ranges) && (extent - at - 1).is_nonnegative(ranges))
            };
            let own = match &expr.node {
                Node::Load(load) => {
                    load.padding.is_some()
                        || load.subscripts.iter().zip(&self.func.tensors[load.tensor].shape).all(is_inside)
                }
                Node::Binary(Binary::Div | Binary::Rem, ..) => expr.ty.is_float(),
                node => !matches!(node, Node::Narrow(..)),
            };
            safe.push(own && expr.node.operands().iter().all(|operand| safe[operand.index()]));
        }
        safe
    }
}
