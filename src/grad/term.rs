//! What flows back to one node of a stage, kept as a product so that its factors can be placed apart.

use cranelift_entity::EntityRef;

use super::exprs::Exprs;
use crate::base::{ScalarType, Size, Symbol};
use crate::tc::{Axis, Binary, Body, Compare, Expr, ExprId, Load, Node, Stage, Subscript, Unary};

/// No product is taken apart into more factors than this.
const MAX_FACTORS: usize = 24;

/// A factor or a divisor.
#[derive(Clone, Copy, PartialEq)]
pub struct Factor {
    pub node: ExprId,
    pub divides: bool,
    /// See [`crate::base::Slope::is_singular`].
    pub is_singular: bool,
}

impl Factor {
    pub fn of(node: ExprId) -> Factor {
        Factor { node, divides: false, is_singular: false }
    }
}

/// A product where some guards hold, and elsewhere zero. Each guard may be evaluated only if those before it hold, and
/// the factors only if all do. The first factor is the *seed*: the adjoint of what the stage writes.
#[derive(Clone, Default)]
pub struct Flow {
    pub guards: Vec<ExprId>,
    pub factors: Vec<Factor>,
}

impl Flow {
    pub fn of(seed: ExprId) -> Flow {
        Flow { guards: Vec::new(), factors: vec![Factor::of(seed)] }
    }

    pub fn guarded(mut self, guard: ExprId) -> Flow {
        self.guards.extend((!self.guards.contains(&guard)).then_some(guard));
        self
    }

    pub fn nodes(&self) -> impl Iterator<Item = ExprId> {
        self.guards.iter().copied().chain(self.factors.iter().map(|factor| factor.node))
    }
}

impl Exprs<'_> {
    /// The product of some factors, in the widest of their types.
    pub fn product(&mut self, factors: &[Factor]) -> ExprId {
        let ty = self.widest(factors);
        let product = factors.iter().fold(self.number(1.0, ty.part()), |product, factor| {
            let is_real = !self.ty(factor.node).is_complex() || self.constant(factor.node).is_some();
            let node = self.cast(factor.node, if is_real { ty.part() } else { ty });
            self.times(if factor.divides { Binary::Div } else { Binary::Mul }, product, node)
        });
        self.cast(product, ty)
    }

    /// The type that holds each of some factors.
    fn widest(&self, factors: &[Factor]) -> ScalarType {
        let mut types = factors.iter().map(|factor| self.ty(factor.node));
        let real = types.clone().map(ScalarType::part).max_by_key(|ty| ty.bytes()).expect("a product has a factor");
        if types.any(ScalarType::is_complex) { real.complex() } else { real }
    }

    /// A product or a quotient of numbers of one precision, of which only one may be complex.
    fn times(&mut self, op: Binary, a: ExprId, b: ExprId) -> ExprId {
        match (self.ty(a).is_complex(), self.ty(b).is_complex()) {
            (true, false) => {
                let parts = self.parts(a).map(|part| self.binary(op, part, b));
                self.complex(parts)
            }
            (false, true) if op == Binary::Mul => self.times(op, b, a),
            _ => {
                let a = self.cast(a, self.ty(b));
                self.binary(op, a, b)
            }
        }
    }

    /// The product of some factors, but zero if the first is zero and a singular one would make that NaN.
    pub fn seeded_product(&mut self, factors: &[Factor]) -> ExprId {
        let product = self.product(factors);
        if !factors.iter().any(|factor| factor.is_singular) {
            return product;
        }
        // To ask about the seed alone would lose the slope along it, which a second derivative needs.
        let tests = [self.is_zero(factors[0].node), self.compare(Compare::Ne, product, product)];
        let (is_void, zero) = (self.all(&tests), self.like(0.0, product));
        self.select(is_void, zero, product)
    }

    pub fn value_of(&mut self, flow: &Flow) -> ExprId {
        let product = self.seeded_product(&flow.factors);
        self.only_if(&flow.guards, product)
    }

    /// The sum of two flows to one node. What they start with stays as it is.
    pub fn merge(&mut self, a: Flow, b: Flow) -> Flow {
        let guards = a.guards.iter().zip(&b.guards).take_while(|(a, b)| a == b).count();
        let factors = a.factors.iter().zip(&b.factors).take_while(|(a, b)| a == b).count();
        let mut merged = Flow { guards: a.guards[..guards].to_vec(), factors: a.factors[..factors].to_vec() };
        let one = self.number(1.0, self.widest(&[&a.factors[..], &b.factors].concat()));
        if (a.guards.len(), a.factors.len(), b.guards.len(), b.factors.len()) == (guards, factors, guards, factors) {
            let two = self.like(2.0, a.factors[0].node);
            merged.factors.push(Factor::of(two));
            return merged;
        }
        let rests = [&a, &b].map(|flow| {
            let product = match factors {
                0 => self.seeded_product(&[&flow.factors[..], &[Factor::of(one)]].concat()),
                _ => self.product(&[&[Factor::of(one)], &flow.factors[factors..]].concat()),
            };
            self.only_if(&flow.guards[guards..], product)
        });
        if a.guards.len() > guards && b.guards.len() > guards {
            let [first, second] = [&a, &b].map(|flow| self.all(&flow.guards[guards..]));
            merged.guards.push(self.select(first, first, second));
        }
        let is_singular = a.factors[factors..].iter().chain(&b.factors[factors..]).any(|factor| factor.is_singular);
        merged.factors.push(Factor { is_singular, ..Factor::of(self.sum(rests.into())) });
        merged
    }

    /// Some factors, with those that are products or quotients taken apart. The first stays first.
    pub fn flattened(&mut self, factors: &[Factor]) -> Vec<Factor> {
        let (mut done, mut open) = (vec![factors[0]], Vec::from_iter(factors[1..].iter().rev().copied()));
        while let Some(factor) = open.pop() {
            let part = |node| Factor { node, ..factor };
            match self.body[factor.node].node {
                _ if done.len() + open.len() >= MAX_FACTORS => done.push(factor),
                Node::Binary(Binary::Mul, a, b) => open.extend([part(b), part(a)]),
                Node::Binary(Binary::Div, a, b) => {
                    open.extend([Factor { divides: !factor.divides, ..part(b) }, part(a)])
                }
                Node::Unary(Unary::Neg, a) => open.extend([part(a), Factor::of(self.like(-1.0, a))]),
                _ => done.push(factor),
            }
        }
        done
    }

    /// Whether a node is plainly the same in every call with the same sizes.
    pub fn is_fixed(&self, id: ExprId) -> bool {
        match &self.body[id].node {
            Node::Const(_) => true,
            Node::Exact(size) => !size.any_symbol(|symbol| !matches!(symbol, Symbol::Size(_))),
            Node::Cast(a) => self.is_fixed(*a),
            Node::Call(_, arguments) => matches!(arguments[..], [a] if self.is_fixed(a)),
            _ => false,
        }
    }
}

/// What each point of a stage adds to an element of an adjoint.
#[derive(Clone)]
pub struct Term {
    /// The axes and the nodes.
    pub stage: Stage,
    /// The element.
    pub at: Vec<Subscript>,
    /// Whether points at which that is out of bounds are to be left out.
    pub is_padded: bool,
    pub flow: Flow,
}

impl Term {
    /// The part of a stage that a flow to an element needs.
    pub fn new(stage: &Stage, at: &[Subscript], is_padded: bool, flow: &Flow) -> Term {
        copied(stage, at, is_padded, flow, Body::default(), |_, size| Subscript::Exact(size.clone()))
    }

    /// This term, with an exact expression or a node for each exact expression. `body` is added to.
    pub fn rewritten(&self, body: Body, new: impl Fn(&mut Body, &Size) -> Subscript) -> Term {
        copied(&self.stage, &self.at, self.is_padded, &self.flow, body, new)
    }

    /// This term, with `values[k]` in the place of axis `k`.
    pub fn with_axes(&self, values: &[Size]) -> Term {
        let value = |symbol| if let Symbol::Axis(at) = symbol { values.get(at as usize).cloned() } else { None };
        self.rewritten(Body::default(), |_, size| Subscript::Exact(size.substitute(&value)))
    }

    /// This term with another expression in the place of one axis.
    pub fn with_axis(&self, axis: usize, value: &Size) -> Term {
        self.rewritten(Body::default(), |_, size| Subscript::Exact(size.replace(Symbol::Axis(axis as u32), value)))
    }
}

/// A term with the nodes that it needs of a stage added to `body`, and what `exact` gives for each exact expression.
fn copied(
    old: &Stage,
    at: &[Subscript],
    is_padded: bool,
    flow: &Flow,
    mut body: Body,
    exact: impl Fn(&mut Body, &Size) -> Subscript,
) -> Term {
    let outer = old.axes.iter().flat_map(|axis| [&axis.lo, &axis.hi]).chain(at);
    let needed = old.body.reachable(outer.filter_map(Subscript::data).chain(flow.nodes()));
    let mut new = vec![ExprId::new(0); old.body.len()];
    let moved = |body: &mut Body, new: &[ExprId], subscript: &Subscript| match subscript {
        Subscript::Exact(size) => exact(body, size),
        Subscript::Data(id) => Subscript::Data(new[id.index()]),
    };
    for (id, expr) in old.body.iter().filter(|(id, _)| needed[id.index()]) {
        let node = match &expr.node {
            Node::Exact(size) => match exact(&mut body, size) {
                Subscript::Exact(size) => Node::Exact(size),
                Subscript::Data(id) => body[id].node.clone(),
            },
            Node::Load(load) => Node::Load(Load {
                subscripts: load.subscripts.iter().map(|one| moved(&mut body, &new, one)).collect(),
                padding: load.padding.map(|id| new[id.index()]),
                ..*load
            }),
            node => node.map(|id| new[id.index()], Size::clone),
        };
        new[id.index()] = body.add_folded(Expr { node, ty: expr.ty }, old.body.place(id));
    }
    let axis = |axis: &Axis| Axis {
        lo: moved(&mut body, &new, &axis.lo),
        hi: moved(&mut body, &new, &axis.hi),
        ..axis.clone()
    };
    let axes = old.axes.iter().map(axis).collect();
    let at = at.iter().map(|one| moved(&mut body, &new, one)).collect();
    let guards = flow.guards.iter().map(|id| new[id.index()]).collect();
    let factors = flow.factors.iter().map(|factor| Factor { node: new[factor.node.index()], ..*factor }).collect();
    Term {
        stage: Stage { axes, body, place: old.place, ..Stage::default() },
        at,
        is_padded,
        flow: Flow { guards, factors },
    }
}
