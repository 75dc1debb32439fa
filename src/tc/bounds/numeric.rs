//! The least and greatest values of integer expressions, as plain numbers.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::base::size::{Atom, MAX_EXTENT};
use crate::base::{ScalarType, Size, Symbol};
use crate::tc::{Binary, Body, Expr, ExprId, Func, Node, TensorId, Unary};

/// The values from one number to another, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub i128, pub i128);

impl Span {
    /// Every int64.
    pub const INT64: Span = Span(i64::MIN as i128, i64::MAX as i128);

    /// Every value of an integer type.
    pub fn of(ty: ScalarType) -> Span {
        ty.int_range().map_or(Span(i128::MIN, i128::MAX), |(least, greatest)| Span(least, greatest))
    }

    /// Whether `other` holds all of this.
    pub fn within(self, other: Span) -> bool {
        other.0 <= self.0 && self.1 <= other.1
    }

    fn point(value: impl Into<i128> + Copy) -> Span {
        Span(value.into(), value.into())
    }

    /// The results of an operation that has its extremes where its operands have theirs.
    fn corners(self, other: Span, operation: impl Fn(i128, i128) -> i128) -> Span {
        let [a, b, c, d] = [(self.0, other.0), (self.0, other.1), (self.1, other.0), (self.1, other.1)]
            .map(|(left, right)| operation(left, right));
        Span(a.min(b).min(c).min(d), a.max(b).max(c).max(d))
    }

    /// The least span that holds both.
    pub fn hull(self, other: Span) -> Span {
        Span(self.0.min(other.0), self.1.max(other.1))
    }

    fn negated(self) -> Span {
        Span(self.1.saturating_neg(), self.0.saturating_neg())
    }

    fn quotient(self, divisor: Span) -> Span {
        match divisor.0 {
            1.. => self.corners(divisor, i128::div_euclid),
            0 => self.hull(Span::point(0)),
            _ => self.hull(self.negated()),
        }
    }

    fn remainder(divisor: Span) -> Span {
        Span((divisor.0 + 1).min(0), (divisor.1 - 1).max(0))
    }
}

/// What is known of each symbol.
pub struct Spans(FxHashMap<Symbol, Span>);

impl Spans {
    /// The spans of a function's sizes, given that the extents of its parameters are in range.
    pub fn new(func: &Func) -> Spans {
        let tensors = func.params.iter().filter_map(|param| param.tensor());
        let extents = tensors.flat_map(|tensor| &func.tensors[tensor].shape).filter_map(Size::as_symbol);
        Spans(extents.map(|symbol| (symbol, Span(0, MAX_EXTENT.into()))).collect())
    }

    /// Records that a step or an axis runs from a value of `lo` to before one of `hi`.
    pub fn declare(&mut self, symbol: Symbol, lo: Span, hi: Span) {
        self.0.insert(symbol, Span(lo.0, (hi.1 - 1).max(lo.0)));
    }

    /// The span of an expression, if wrapping arithmetic in 64 bits is sure to compute it.
    pub fn of(&self, size: &Size) -> Option<Span> {
        let mut sum = Span::point(size.offset());
        for term in size.terms() {
            let mut product = Span::point(term.coefficient);
            for atom in &term.factors {
                product = product.corners(self.of_atom(atom)?, i128::saturating_mul);
            }
            // Far enough inside 128 bits that neither the product nor the sum has saturated.
            product.within(Span(-1 << 100, 1 << 100)).then_some(())?;
            sum = Span(sum.0 + product.0, sum.1 + product.1);
        }
        sum.within(Span::INT64).then_some(sum)
    }

    /// Whether wrapping arithmetic gets the low 64 bits of an expression right. Sums and products may wrap freely.
    pub fn is_faithful(&self, size: &Size) -> bool {
        size.terms().iter().flat_map(|term| &term.factors).all(|atom| self.of_atom(atom).is_some())
    }

    fn of_atom(&self, atom: &Atom) -> Option<Span> {
        let fold = |all: &[Size], pick: fn(i128, i128) -> i128| {
            all.iter().map(|one| self.of(one)).reduce(|a, b| Some(a?.corners(b?, pick)))?
        };
        let span = match atom {
            Atom::Symbol(symbol) => {
                let unknown = if let Symbol::Size(_) = symbol { Span(0, i64::MAX.into()) } else { Span::INT64 };
                self.0.get(symbol).copied().unwrap_or(unknown)
            }
            Atom::Div(pair) => self.of(&pair[0])?.quotient(self.of(&pair[1])?),
            Atom::Rem(pair) => self.of(&pair[0]).and(self.of(&pair[1])).map(Span::remainder)?,
            Atom::Min(all) => fold(all, i128::min)?,
            Atom::Max(all) => fold(all, i128::max)?,
            Atom::Sum(sum) => self.of(sum)?,
            Atom::Overflow => return None,
        };
        span.within(Span::INT64).then_some(span)
    }

    /// The span of each node of a body. That of a float says nothing.
    pub fn of_nodes(&self, body: &Body) -> Vec<Span> {
        self.of_nodes_reading(body, |_| None)
    }

    /// Likewise, given the spans of the elements of some tensors. A read that is out of bounds may give anything.
    pub fn of_nodes_reading(&self, body: &Body, contents: impl Fn(TensorId) -> Option<Span>) -> Vec<Span> {
        let mut spans: Vec<Span> = Vec::with_capacity(body.len());
        for (id, expr) in body.iter() {
            let whole = Span::of(expr.ty);
            let found = match &expr.node {
                _ if expr.ty.is_float() => None,
                Node::Load(load) => contents(load.tensor).filter(|_| load.unproved == 0),
                _ => self.of_node(body, id, |id| spans[id.index()]),
            };
            spans.push(found.filter(|span| span.within(whole)).unwrap_or(whole));
        }
        spans
    }

    /// The span that an integer node has if it does not wrap.
    fn of_node(&self, body: &Body, id: ExprId, span: impl Fn(ExprId) -> Span) -> Option<Span> {
        let Expr { node, ty } = &body[id];
        Some(match *node {
            Node::Const(_) => Span::point(body.integer(id)?),
            Node::Exact(ref size) => self.of(size)?,
            Node::Cast(a) | Node::Narrow(a) => span(a),
            Node::Select(_, a, b) => span(a).hull(span(b)),
            Node::Unary(Unary::Neg, a) => span(a).negated(),
            Node::Unary(Unary::Abs, a) => Span(0, span(a).1.max(-span(a).0)),
            Node::Binary(op, a, b) => {
                let (a, b) = (span(a), span(b));
                let counts = b.within(Span(0, 8 * ty.bytes() as i128 - 1));
                match op {
                    Binary::Add => a.corners(b, i128::saturating_add),
                    Binary::Sub => a.corners(b, i128::saturating_sub),
                    Binary::Mul => a.corners(b, i128::saturating_mul),
                    Binary::Min => a.corners(b, i128::min),
                    Binary::Max => a.corners(b, i128::max),
                    Binary::Div if b.0 > 0 => a.quotient(b),
                    Binary::Rem if b.0 > 0 => Span::remainder(b),
                    Binary::And => Span(0, [a, b].iter().filter(|mask| mask.0 >= 0).map(|mask| mask.1).min()?),
                    Binary::Or | Binary::Xor if a.0 >= 0 && b.0 >= 0 => {
                        Span(0, (a.1.max(b.1) as u128 + 1).next_power_of_two() as i128 - 1)
                    }
                    Binary::Shr if counts => a.corners(b, |value, count| value >> count),
                    Binary::Shl if counts => a.corners(b, |value, count| value.saturating_mul(1 << count)),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}
