//! Translates Sema's expressions, keeping arithmetic on sizes and indices symbolic and folding constants.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{Lowered, Lowerer, Sizes};
use crate::base::ScalarType::{self, Bool, F32, F64, I32, I64};
use crate::base::size::{Interval, MAX_EXTENT};
use crate::base::{Binary, Builtin, Combiner, Compare, Part, Place, Size, Symbol, Unary, read_type};
use crate::sema;
use crate::tc::{Body, ExprId, Load, Node, Subscript, TensorId, every_dimension};

/// What the leaves of a statement's expressions stand for.
pub trait Leaves {
    fn sizes(&self) -> &Sizes;

    fn index(&self, number: usize) -> Size;

    /// The values of an index, if its bounds are size expressions.
    fn values(&self, number: usize) -> Option<Interval>;

    fn read(
        &mut self,
        builder: &mut Builder,
        tensor: sema::TensorId,
        at: Vec<Subscript>,
        padding: Option<ExprId>,
    ) -> Lowered<ExprId>;

    /// Makes sure, if it can, that a divisor is not zero wherever `node` is evaluated.
    fn rule_out_zero(&mut self, builder: &mut Builder, node: sema::ExprId, divisor: &Size) -> bool;
}

/// Builds the body of one stage. A translated value is a [`Subscript`]: exact, or a node.
pub struct Builder<'l, 'p> {
    pub lowerer: &'l mut Lowerer<'p>,
    pub body: Body,
    /// The place of new nodes.
    pub place: Place,
}

impl<'l, 'p> Builder<'l, 'p> {
    pub fn new(lowerer: &'l mut Lowerer<'p>, place: Place) -> Self {
        Builder { lowerer, body: Body::default(), place }
    }

    /// The value of each node of a statement.
    pub fn translate(&mut self, body: &sema::Body, leaves: &mut impl Leaves) -> Lowered<Vec<Subscript>> {
        self.lowerer.spend(body.iter().len(), self.place)?;
        let mut values = Vec::with_capacity(body.iter().len());
        for (id, expr) in body.iter() {
            self.place = expr.span.start;
            values.push(match self.exact(id, expr, &values, leaves) {
                Some(size) => Subscript::Exact(size),
                None => Subscript::Data(self.inexact(expr, &values, leaves)?),
            });
        }
        Ok(values)
    }

    fn exact(
        &mut self,
        id: sema::ExprId,
        expr: &sema::Expr,
        values: &[Subscript],
        leaves: &mut impl Leaves,
    ) -> Option<Size> {
        let of = |operand: sema::ExprId| values[operand.index()].exact();
        let size = match expr.node {
            _ if expr.ty != I64 => return None,
            sema::Node::Integer(value) => Size::constant(value as i64),
            sema::Node::Size(ref size) => return Some(leaves.sizes().of(size)),
            sema::Node::Index(number) => leaves.index(number),
            sema::Node::Unary(Unary::Neg, a) => of(a).map(|a| -a)?,
            sema::Node::Unary(Unary::Abs, a) => of(a)?.abs(),
            sema::Node::Unary(Unary::Not, a) => of(a).map(|a| -a - 1)?,
            sema::Node::Binary(op, a, b) => {
                let (a, b) = (of(a)?, of(b)?);
                let divides = matches!(op, Binary::Div | Binary::Rem);
                if divides && !(b.abs() - 1).is_nonnegative(&[]) && !leaves.rule_out_zero(self, id, b) {
                    return None;
                }
                a.apply(op, b).or_else(|| on_bits(op, a, b.as_constant()?))?
            }
            _ => return None,
        };
        // Algebra does not wrap, so a product that may well do so, such as a hash, is left to the machine.
        size.is_modest().then_some(size)
    }

    fn inexact(&mut self, expr: &sema::Expr, values: &[Subscript], leaves: &mut impl Leaves) -> Lowered<ExprId> {
        let (strict, lazy) = expr.node.operands();
        let as_nodes = strict.iter().filter(|_| !matches!(expr.node, sema::Node::Read { .. })).chain(&lazy);
        let ids: SmallVec<[ExprId; 4]> = as_nodes.map(|operand| self.node(&values[operand.index()])).collect();
        Ok(match expr.node {
            sema::Node::Integer(value) => self.add(Node::Const(value as u64), expr.ty),
            sema::Node::Float(value) => self.float(value, expr.ty),
            sema::Node::Size(_) | sema::Node::Index(_) => unreachable!("sizes and indices are exact"),
            sema::Node::Read { tensor, .. } => {
                let at = strict.iter().map(|subscript| self.subscript(&values[subscript.index()])).collect();
                leaves.read(self, tensor, at, ids.first().copied())?
            }
            sema::Node::Unary(op, _) => self.unary(op, ids[0]),
            sema::Node::Binary(op, ..) => self.binary(op, ids[0], ids[1]),
            sema::Node::Compare(op, ..) => self.compare(op, ids[0], ids[1]),
            sema::Node::Select(..) => self.select(ids[0], ids[1], ids[2]),
            sema::Node::Cast(_) => self.cast(ids[0], expr.ty),
            sema::Node::Complex(..) => self.add(Node::Complex(ids[0], ids[1]), expr.ty),
            sema::Node::Part(part, _) => self.part(part, ids[0]),
            sema::Node::Narrow(_) => self.narrow(ids[0], leaves),
            sema::Node::Builtin(builtin, _) => match self.as_float(ids[0]) {
                Some(value) if builtin == Builtin::Sqrt => self.float(value.sqrt(), expr.ty),
                _ => self.add(Node::Call(builtin, ids), expr.ty),
            },
            sema::Node::OnBits(function, _) => self.on_bits(function, &ids, expr.ty),
            sema::Node::Call(callee, _) => self.unrolled_call(callee, &ids)?,
        })
    }

    pub fn add(&mut self, node: Node, ty: ScalarType) -> ExprId {
        self.body.add(node, ty, self.place)
    }

    /// A translated value as a node.
    pub fn node(&mut self, value: &Subscript) -> ExprId {
        match value {
            Subscript::Exact(size) => self.add(Node::Exact(size.clone()), I64),
            Subscript::Data(id) => *id,
        }
    }

    /// A translated integer as a subscript or a bound: exact if its node is, or is a constant.
    pub fn subscript(&self, value: &Subscript) -> Subscript {
        let Subscript::Data(id) = *value else { return value.clone() };
        match (&self.body[id].node, self.as_integer(id).and_then(|value| i64::try_from(value).ok())) {
            (Node::Exact(size), _) => Subscript::Exact(size.clone()),
            (_, Some(constant)) => Subscript::Exact(constant.into()),
            _ => value.clone(),
        }
    }

    pub fn load(&mut self, tensor: TensorId, subscripts: Vec<Subscript>, padding: Option<ExprId>) -> ExprId {
        let (ty, unproved) = (read_type(self.lowerer.func.tensors[tensor].element), every_dimension(subscripts.len()));
        self.add(Node::Load(Load { tensor, subscripts, padding, unproved }), ty)
    }

    pub fn as_integer(&self, id: ExprId) -> Option<i128> {
        match self.body[id].node {
            Node::Exact(ref size) => size.as_constant().map(i128::from),
            _ => self.body.integer(id),
        }
    }

    fn as_float(&self, id: ExprId) -> Option<f64> {
        let expr = &self.body[id];
        if let (Node::Const(bits), F32 | F64) = (&expr.node, expr.ty) { Some(f64::from_bits(*bits)) } else { None }
    }

    /// A real number, rounded to a float or complex type.
    pub fn float(&mut self, value: f64, ty: ScalarType) -> ExprId {
        self.add(Node::Const(if ty.part() == F32 { f64::from(value as f32) } else { value }.to_bits()), ty)
    }

    /// An integer, converted to any type but a storage type as a cast converts it.
    pub fn integer(&mut self, value: i128, ty: ScalarType) -> ExprId {
        match ty.int_range() {
            None if ty.part() == F32 => self.float((value as f32).into(), ty),
            None => self.float(value as f64, ty),
            Some(_) if ty == Bool => self.add(Node::Const((value != 0).into()), ty),
            Some((least, greatest)) => {
                self.add(Node::Const((least + (value - least).rem_euclid(greatest - least + 1)) as u64), ty)
            }
        }
    }

    pub fn identity(&mut self, combiner: Combiner, ty: ScalarType) -> ExprId {
        self.add(Node::Const(combiner.identity(ty)), ty)
    }

    pub fn unary(&mut self, op: Unary, a: ExprId) -> ExprId {
        let ty = self.body[a].ty;
        match (op, self.as_float(a)) {
            (Unary::Neg, Some(value)) => self.float(-value, ty),
            _ => self.add(Node::Unary(op, a), ty),
        }
    }

    pub fn binary(&mut self, op: Binary, a: ExprId, b: ExprId) -> ExprId {
        let ty = self.body[a].ty;
        // A double has enough digits that rounding its result to float is the same as computing in float.
        match (op, self.as_float(a).zip(self.as_float(b)), self.as_integer(a).zip(self.as_integer(b))) {
            (Binary::Add, Some((a, b)), _) => self.float(a + b, ty),
            (Binary::Sub, Some((a, b)), _) => self.float(a - b, ty),
            (Binary::Mul, Some((a, b)), _) => self.float(a * b, ty),
            (Binary::Div, Some((a, b)), _) => self.float(a / b, ty),
            (Binary::Add, _, Some((a, b))) => self.integer(a + b, ty),
            (Binary::Sub, _, Some((a, b))) => self.integer(a - b, ty),
            (Binary::Mul, _, Some((a, b))) => self.integer((a as u64).wrapping_mul(b as u64).into(), ty),
            (Binary::Min, _, Some((a, b))) => self.integer(a.min(b), ty),
            (Binary::Max, _, Some((a, b))) => self.integer(a.max(b), ty),
            _ => self.add(Node::Binary(op, a, b), ty),
        }
    }

    pub fn compare(&mut self, op: Compare, a: ExprId, b: ExprId) -> ExprId {
        match self.as_integer(a).zip(self.as_integer(b)) {
            Some((a, b)) => self.integer(op.holds(a, b).into(), Bool),
            None => self.add(Node::Compare(op, a, b), Bool),
        }
    }

    pub fn select(&mut self, condition: ExprId, a: ExprId, b: ExprId) -> ExprId {
        match self.as_integer(condition) {
            Some(0) => b,
            Some(_) => a,
            None => self.add(Node::Select(condition, a, b), self.body[a].ty),
        }
    }

    /// `a && b`
    pub fn both(&mut self, a: ExprId, b: ExprId) -> ExprId {
        let no = self.integer(0, Bool);
        self.select(a, b, no)
    }

    /// A conversion. One to a storage type must be from float or double.
    pub fn cast(&mut self, a: ExprId, to: ScalarType) -> ExprId {
        let (from, stores) = (self.body[a].ty, read_type(to) != to);
        match (self.as_integer(a), self.as_float(a), &self.body[a].node) {
            _ if from == to => a,
            (Some(value), ..) => self.integer(value, to),
            _ if to.is_complex() => {
                let [real, imaginary] = Part::BOTH.map(|part| {
                    let part = self.part(part, a);
                    self.cast(part, to.part())
                });
                self.add(Node::Complex(real, imaginary), to)
            }
            (_, Some(value), _) if to.is_float() && !stores => self.float(value, to),
            (.., &Node::Cast(inner)) if stores && self.body[inner].ty == to => inner,
            _ => self.add(Node::Cast(a), to),
        }
    }

    /// A part of a number of any type.
    pub fn part(&mut self, part: Part, number: ExprId) -> ExprId {
        let ty = self.body[number].ty;
        match (&self.body[number].node, part) {
            (&Node::Complex(real, imaginary), _) => [real, imaginary][part as usize],
            _ if ty.is_complex() => self.add(Node::Part(part, number), ty.part()),
            (_, Part::Real) => number,
            (_, Part::Imaginary) => self.integer(0, ty),
        }
    }

    /// Whether some values are proved to fit int32, at every step of the open loops.
    fn fit_int32(&self, values: &Interval) -> bool {
        [&values.first + MAX_EXTENT, -&values.last + MAX_EXTENT].iter().all(|room| {
            let least = room.interval(&self.lowerer.loops).first;
            let mut limits = least.size_limits();
            limits.retain(|(symbol, _)| !self.lowerer.unbounded.contains(symbol));
            least.is_modest() && least.is_nonnegative(&limits)
        })
    }

    fn narrow(&mut self, a: ExprId, leaves: &impl Leaves) -> ExprId {
        let fits = match &self.body[a].node {
            Node::Exact(size) => match size.as_symbol() {
                Some(Symbol::Axis(axis)) => leaves.values(axis as usize).is_some_and(|all| self.fit_int32(&all)),
                Some(_) => self.fit_int32(&Interval::point(size.clone())),
                None => size.as_constant().is_some_and(|value| i32::try_from(value).is_ok()),
            },
            _ => false,
        };
        if fits { self.cast(a, I32) } else { self.add(Node::Narrow(a, None), I32) }
    }

    /// The int64 value of an exact sum, as an element of its tensor.
    pub fn checked_sum(&mut self, sum: ExprId, tensor: &str) -> ExprId {
        self.add(Node::Narrow(sum, Some(tensor.into())), I32)
    }
}

/// An operation on bits as arithmetic, where its constant operand allows that.
fn on_bits(op: Binary, a: &Size, b: i64) -> Option<Size> {
    match (op, a.as_constant()) {
        (Binary::And, Some(a)) => Some((a & b).into()),
        (Binary::Or, Some(a)) => Some((a | b).into()),
        (Binary::Xor, Some(a)) => Some((a ^ b).into()),
        (Binary::Shl, _) if (0..63).contains(&b) => Some(a * (1i64 << b)),
        (Binary::Shr, _) if (0..63).contains(&b) => Some(a.floor_div(1i64 << b)),
        (Binary::And, _) if (0..i64::MAX).contains(&b) && b & (b + 1) == 0 => Some(a.floor_rem(b + 1)),
        _ => None,
    }
}
