//! The typed expressions of one statement: a graph whose nodes come after their operands.
//!
//! A `where` binding is one node with several users. Evaluation is on demand: a node can fail only if its value is
//! needed.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};

use super::{DefId, TensorId};
use crate::base::{Binary, Builtin, Compare, Part, ScalarType, Size, Span, Unary, read_type};

/// A node of a [`Body`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExprId(u32);
entity_impl!(ExprId, "expr");

/// A few nodes.
pub type Operands = SmallVec<[ExprId; 4]>;

/// What a node computes. Unless it says otherwise, its operands have its own type.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// An integer or a bool.
    Integer(i128),
    /// A float, a double, or a complex number whose imaginary part is zero.
    Float(f64),
    /// An expression in sizes and loop variables, as an int64.
    Size(Size),
    /// An index of the statement, as an int64.
    Index(usize),
    /// An element, at integer subscripts of any type. A storage type reads as float.
    Read {
        /// What is read.
        tensor: TensorId,
        /// One for each dimension.
        subscripts: Operands,
        /// The value wherever a subscript is out of bounds.
        padding: Option<ExprId>,
    },
    /// See [`Unary`].
    Unary(Unary, ExprId),
    /// See [`Binary`].
    Binary(Binary, ExprId, ExprId),
    /// A bool, from two operands of one type.
    Compare(Compare, ExprId, ExprId),
    /// `condition ? a : b`, lazily. It also stands for `&&` and `||`.
    Select(ExprId, ExprId, ExprId),
    /// A conversion from any type, but not from complex to real. A value of a storage type is only ever cast to float.
    Cast(ExprId),
    /// An int64 as an int32. It fails if the value does not fit.
    Narrow(ExprId),
    /// A complex number, from its two parts.
    Complex(ExprId, ExprId),
    /// A part of a complex number.
    Part(Part, ExprId),
    /// A built-in function.
    Builtin(Builtin, Operands),
    /// See [`OnBits`]. Its operands have any types that it takes.
    OnBits(OnBits, Operands),
    /// A call of an all-scalar def. Arguments and result have the types that reading them gives.
    Call(DefId, Operands),
}

/// A built-in function of bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnBits {
    /// The same bits, as a type of the same width.
    Bitcast,
    /// How many bits of an integer are set, as an int32.
    Popcount,
    /// A uint32, from a seed and up to four counters.
    RandomBits,
    /// Likewise a float or a double, in [0, 1).
    RandomUniform,
    /// Likewise from the standard normal distribution.
    RandomNormal,
}

impl Node {
    /// The operands that are always needed, and those that are needed only if they are chosen.
    pub fn operands(&self) -> (Operands, Operands) {
        match *self {
            Node::Integer(_) | Node::Float(_) | Node::Size(_) | Node::Index(_) => (smallvec![], smallvec![]),
            Node::Read { ref subscripts, padding, .. } => (subscripts.clone(), padding.into_iter().collect()),
            Node::Unary(_, a) | Node::Cast(a) | Node::Narrow(a) | Node::Part(_, a) => (smallvec![a], smallvec![]),
            Node::Binary(_, a, b) | Node::Compare(_, a, b) | Node::Complex(a, b) => (smallvec![a, b], smallvec![]),
            Node::Select(condition, a, b) => (smallvec![condition], smallvec![a, b]),
            Node::Builtin(_, ref arguments) | Node::OnBits(_, ref arguments) | Node::Call(_, ref arguments) => {
                (arguments.clone(), smallvec![])
            }
        }
    }

    /// Replaces each operand.
    pub fn renumber(&mut self, new: impl Fn(ExprId) -> ExprId) {
        let operands: SmallVec<[&mut ExprId; 4]> = match self {
            Node::Integer(_) | Node::Float(_) | Node::Size(_) | Node::Index(_) => smallvec![],
            Node::Read { subscripts, padding, .. } => subscripts.iter_mut().chain(padding).collect(),
            Node::Unary(_, a) | Node::Cast(a) | Node::Narrow(a) | Node::Part(_, a) => smallvec![a],
            Node::Binary(_, a, b) | Node::Compare(_, a, b) | Node::Complex(a, b) => smallvec![a, b],
            Node::Select(condition, a, b) => smallvec![condition, a, b],
            Node::Builtin(_, arguments) | Node::OnBits(_, arguments) | Node::Call(_, arguments) => {
                arguments.iter_mut().collect()
            }
        };
        operands.into_iter().for_each(|operand| *operand = new(*operand));
    }
}

/// A node, and what is known of it.
#[derive(Clone, Debug)]
pub struct Expr {
    /// What it computes.
    pub node: Node,
    /// The type of its value.
    pub ty: ScalarType,
    /// A bit for each index that it uses.
    pub indices: u64,
    /// Its text.
    pub span: Span,
}

/// Whether some roots need the value of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// They do not use it.
    Never,
    /// Only if a guard chooses it.
    Guarded,
    /// Whenever they are evaluated.
    Always,
}

/// The expressions of one statement.
#[derive(Clone, Debug, Default)]
pub struct Body {
    exprs: PrimaryMap<ExprId, Expr>,
}

impl Body {
    /// Adds a node.
    pub fn add(&mut self, node: Node, ty: ScalarType, span: Span) -> ExprId {
        let (strict, lazy) = node.operands();
        let own = if let Node::Index(number) = node { 1 << number } else { 0 };
        let indices = strict.iter().chain(&lazy).fold(own, |all, &operand| all | self[operand].indices);
        self.exprs.push(Expr { node, ty, indices, span })
    }

    /// Adds a read with no padding, of a tensor with some element type.
    pub fn read(&mut self, tensor: TensorId, element: ScalarType, subscripts: &[ExprId], span: Span) -> ExprId {
        self.add(Node::Read { tensor, subscripts: subscripts.into(), padding: None }, read_type(element), span)
    }

    /// Every node, operands first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (ExprId, &Expr)> + ExactSizeIterator {
        self.exprs.iter()
    }

    /// For each node in order, whether the roots need it.
    pub fn needs(&self, roots: impl IntoIterator<Item = ExprId>) -> Vec<Need> {
        let mut needs = vec![Need::Never; self.exprs.len()];
        roots.into_iter().for_each(|root| needs[root.index()] = Need::Always);
        for (id, expr) in self.iter().rev() {
            let need = needs[id.index()];
            let (strict, lazy) = expr.node.operands();
            for (operands, need) in [(strict, need), (lazy, need.min(Need::Guarded))] {
                operands.into_iter().for_each(|operand| needs[operand.index()] = needs[operand.index()].max(need));
            }
        }
        needs
    }

    /// The nodes that the roots use, operands first, each with whether it is always needed.
    pub fn used_by(&self, roots: impl IntoIterator<Item = ExprId>) -> impl Iterator<Item = (&Expr, Need)> {
        self.exprs.values().zip(self.needs(roots)).filter(|(_, need)| *need != Need::Never)
    }

    /// The tensors that are read, with repeats.
    pub fn tensors(&self) -> impl Iterator<Item = TensorId> {
        self.exprs
            .values()
            .filter_map(|expr| if let Node::Read { tensor, .. } = expr.node { Some(tensor) } else { None })
    }

    /// For each node, its value if that is arithmetic on sizes and indices, in which index `k` is `Symbol::Axis(k)`.
    pub fn forms(&self) -> Vec<Option<Size>> {
        let mut forms: Vec<Option<Size>> = Vec::new();
        for expr in self.exprs.values() {
            let of = |operand: ExprId| forms[operand.index()].as_ref();
            let form = match expr.node {
                _ if expr.ty != ScalarType::I64 => None,
                Node::Integer(value) => Some(Size::constant(value as i64)),
                Node::Size(ref size) => Some(size.clone()),
                Node::Index(number) => Some(Size::axis(number)),
                Node::Unary(Unary::Neg, a) => of(a).map(|a| -a),
                Node::Binary(op, a, b) => of(a).and_then(|a| a.apply(op, of(b)?)),
                _ => None,
            };
            forms.push(form.filter(Size::is_modest));
        }
        forms
    }

    /// Whether a node is or uses a read.
    pub fn reads_tensor(&self, root: ExprId) -> bool {
        self.used_by([root]).any(|(expr, _)| matches!(expr.node, Node::Read { .. }))
    }

    /// Puts something else in the place of an index, and updates the roots. `value` builds it from the index, and from
    /// the new number of each node that does not use the index.
    pub fn replacing_index(
        self,
        number: usize,
        roots: &mut [&mut ExprId],
        value: impl FnOnce(&mut Body, ExprId, &[ExprId]) -> ExprId,
    ) -> Body {
        let (mut body, mut new) = (Body::default(), vec![ExprId::new(0); self.exprs.len()]);
        let (late, early): (Vec<_>, Vec<_>) =
            self.exprs.into_iter().partition(|(_, expr)| expr.indices >> number & 1 == 1);
        let copy = |body: &mut Body, mut expr: Expr, new: &[ExprId]| {
            expr.node.renumber(|operand| new[operand.index()]);
            body.add(expr.node, expr.ty, expr.span)
        };
        for (id, expr) in early {
            new[id.index()] = copy(&mut body, expr, &new);
        }
        let span = late.first().map_or_else(Span::default, |(_, expr)| expr.span);
        let index = body.add(Node::Index(number), ScalarType::I64, span);
        let value = value(&mut body, index, &new);
        for (id, expr) in late {
            new[id.index()] = if expr.node == Node::Index(number) { value } else { copy(&mut body, expr, &new) };
        }
        roots.iter_mut().for_each(|root| **root = new[root.index()]);
        body
    }

    /// Keeps only what the roots use, and updates them. Index `order[k]` becomes index `k`.
    pub fn pruned(&self, roots: &mut [&mut ExprId], order: &[usize]) -> Body {
        let needs = self.needs(roots.iter().map(|root| **root));
        let (mut kept, mut new) = (Body::default(), vec![ExprId::new(0); needs.len()]);
        for (id, expr) in self.iter().filter(|(id, _)| needs[id.index()] != Need::Never) {
            let mut expr = expr.clone();
            expr.node.renumber(|operand| new[operand.index()]);
            if let Node::Index(number) = &mut expr.node {
                *number = order.iter().position(|old| old == number).expect("an index that is used is iterated");
            }
            new[id.index()] = kept.add(expr.node, expr.ty, expr.span);
        }
        roots.iter_mut().for_each(|root| **root = new[root.index()]);
        kept
    }
}

impl std::ops::Index<ExprId> for Body {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id]
    }
}
