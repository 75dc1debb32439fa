//! The scalar expressions of a comprehension: a graph whose nodes come after their operands.
//!
//! Evaluation is on demand. A node that can fail does so only if a term, a bound or an output needs its value, and a
//! `Select` or the padding of a `Load` needs only the operand that is chosen.

use std::ops::Index;
use std::sync::Arc;

use cranelift_entity::{EntityRef, entity_impl};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::{SmallVec, smallvec};

use super::TensorId;
use crate::base::size::{Atom, MAX_SHIFT};
use crate::base::{AxisSet, Binary, Builtin, Compare, Part, Place, ScalarType, Size, Symbol, Unary};

/// The entries of the table of a [`Node::LookUp`]: as many as a shuffle of bytes chooses among.
pub const TABLE_BYTES: usize = 16;

/// A node of a [`Body`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExprId(u32);
entity_impl!(ExprId, "e");

/// A subscript or a bound.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subscript {
    /// Arithmetic on sizes, steps and axes.
    Exact(Size),
    /// A computed integer, of any integer type.
    Data(ExprId),
}

/// A read of one element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Load {
    /// What is read.
    pub tensor: TensorId,
    /// One for each dimension.
    pub subscripts: Vec<Subscript>,
    /// The value wherever a subscript is out of bounds. With none, that is an error.
    pub padding: Option<ExprId>,
    /// A bit for each dimension whose subscript is checked as it runs. Only the bounds pass clears bits, and they are
    /// no part of the IR's text, so that edited IR is as safe as any other.
    pub unproved: u32,
}

/// What a node computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A constant: an integer extended to 64 bits by its own signedness, or the `f64` bits of a float of any type.
    /// One of a complex type has no imaginary part.
    Const(u64),
    /// Arithmetic on sizes, steps and axes, as an int64.
    Exact(Size),
    /// A read. Its type is the tensor's element type, or float for a storage type. The scheduler may also read a *word*:
    /// the int32 that starts at an element of a narrower integer type.
    Load(Load),
    /// The result of the stage's reduction with this number.
    Reduced(u32),
    /// See [`Unary`].
    Unary(Unary, ExprId),
    /// See [`Binary`].
    Binary(Binary, ExprId, ExprId),
    /// See [`Compare`].
    Compare(Compare, ExprId, ExprId),
    /// `a * b + c` on floats, with one rounding where the target can. Fixed before fusion.
    MulAdd(ExprId, ExprId, ExprId),
    /// The sum of the products of the integers that are packed side by side in two int32 values. Only the scheduler
    /// makes it, so it is no part of the IR's text.
    Dot(DotKind, ExprId, ExprId),
    /// For each byte of the last int32, that entry of a table of [`TABLE_BYTES`], which the others hold in order. The
    /// table uses no axis. Only the scheduler makes this too.
    LookUp([ExprId; 4], ExprId),
    /// `condition ? a : b`, lazily. It also stands for `&&` and `||`.
    Select(ExprId, ExprId, ExprId),
    /// A conversion to the node's type. A value of a storage type may only be cast to float, or written.
    Cast(ExprId),
    /// The same bits as the node's type, which has the same width and is not bool.
    Bitcast(ExprId),
    /// An int64 as an int32. It fails if the value does not fit, and names the tensor if the value is an exact sum for one.
    Narrow(ExprId, Option<Arc<str>>),
    /// A complex number, from its two parts.
    Complex(ExprId, ExprId),
    /// A part of a complex number.
    Part(Part, ExprId),
    /// A built-in, with arguments of the node's type.
    Call(Builtin, SmallVec<[ExprId; 4]>),
}

/// What each operand of a [`Node::Dot`] holds, lowest bits first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DotKind {
    /// Two int16 values.
    Pairs,
    /// Four bytes: unsigned in the first operand, and signed in the second.
    Quads,
    /// The same, where those of the first operand are below 128, so that a sum of two products fits an int16.
    SmallQuads,
}

impl DotKind {
    /// The type of the integers in the first operand, and in the second.
    pub fn factors(self) -> [ScalarType; 2] {
        match self {
            DotKind::Pairs => [ScalarType::I16; 2],
            DotKind::Quads | DotKind::SmallQuads => [ScalarType::U8, ScalarType::I8],
        }
    }

    /// How many products it adds up.
    pub fn terms(self) -> usize {
        ScalarType::I32.bytes() / self.factors()[0].bytes()
    }
}

impl Node {
    /// The load, if this is one.
    pub fn as_load(&self) -> Option<&Load> {
        if let Node::Load(load) = self { Some(load) } else { None }
    }

    /// The nodes that this one uses.
    pub fn operands(&self) -> SmallVec<[ExprId; 4]> {
        match *self {
            Node::Const(_) | Node::Exact(_) | Node::Reduced(_) => smallvec![],
            Node::Load(ref load) => load.subscripts.iter().filter_map(Subscript::data).chain(load.padding).collect(),
            Node::Unary(_, a) | Node::Cast(a) | Node::Bitcast(a) | Node::Narrow(a, _) | Node::Part(_, a) => {
                smallvec![a]
            }
            Node::Binary(_, a, b) | Node::Compare(_, a, b) | Node::Dot(_, a, b) | Node::Complex(a, b) => {
                smallvec![a, b]
            }
            Node::MulAdd(a, b, c) | Node::Select(a, b, c) => smallvec![a, b, c],
            Node::LookUp(table, indices) => table.into_iter().chain([indices]).collect(),
            Node::Call(_, ref arguments) => arguments.clone(),
        }
    }

    /// This node with its operands and its exact expressions replaced.
    pub fn map(&self, mut operand: impl FnMut(ExprId) -> ExprId, mut exact: impl FnMut(&Size) -> Size) -> Node {
        match *self {
            Node::Const(_) | Node::Reduced(_) => self.clone(),
            Node::Exact(ref size) => Node::Exact(exact(size)),
            Node::Load(ref load) => Node::Load(Load {
                subscripts: load.subscripts.iter().map(|s| s.map(&mut operand, &mut exact)).collect(),
                padding: load.padding.map(operand),
                ..*load
            }),
            Node::Unary(op, a) => Node::Unary(op, operand(a)),
            Node::Binary(op, a, b) => Node::Binary(op, operand(a), operand(b)),
            Node::Compare(op, a, b) => Node::Compare(op, operand(a), operand(b)),
            Node::MulAdd(a, b, c) => Node::MulAdd(operand(a), operand(b), operand(c)),
            Node::Dot(kind, a, b) => Node::Dot(kind, operand(a), operand(b)),
            Node::LookUp(table, indices) => Node::LookUp(table.map(&mut operand), operand(indices)),
            Node::Select(a, b, c) => Node::Select(operand(a), operand(b), operand(c)),
            Node::Complex(a, b) => Node::Complex(operand(a), operand(b)),
            Node::Part(part, a) => Node::Part(part, operand(a)),
            Node::Cast(a) => Node::Cast(operand(a)),
            Node::Bitcast(a) => Node::Bitcast(operand(a)),
            Node::Narrow(a, ref sum) => Node::Narrow(operand(a), sum.clone()),
            Node::Call(builtin, ref arguments) => Node::Call(builtin, arguments.iter().copied().map(operand).collect()),
        }
    }
}

impl Load {
    /// A read that is known to be in bounds, so that it has no check and no padding.
    pub fn in_bounds(tensor: TensorId, subscripts: Vec<Subscript>) -> Load {
        Load { tensor, subscripts, padding: None, unproved: 0 }
    }

    /// The axis of each subscript, if each is just an axis and there is no padding.
    pub fn bare_axes(&self) -> Option<Vec<usize>> {
        let axis = |subscript: &Subscript| match subscript.exact()?.as_symbol()? {
            Symbol::Axis(axis) => Some(axis as usize),
            _ => None,
        };
        self.subscripts.iter().map(axis).collect::<Option<_>>().filter(|_| self.padding.is_none())
    }
}

impl Subscript {
    /// The expression, if this is exact.
    pub fn exact(&self) -> Option<&Size> {
        if let Subscript::Exact(size) = self { Some(size) } else { None }
    }

    /// The axes that this uses, if it is exact. A computed one gives none.
    pub fn axes(&self) -> AxisSet {
        self.exact().map_or(AxisSet::EMPTY, Size::axes)
    }

    /// The node, if this is computed.
    pub fn data(&self) -> Option<ExprId> {
        if let Subscript::Data(id) = self { Some(*id) } else { None }
    }

    /// This subscript with its node or its exact expression replaced.
    pub fn map(&self, operand: impl FnOnce(ExprId) -> ExprId, exact: impl FnOnce(&Size) -> Size) -> Subscript {
        match self {
            Subscript::Exact(size) => Subscript::Exact(exact(size)),
            Subscript::Data(id) => Subscript::Data(operand(*id)),
        }
    }
}

/// A node and its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    /// What it computes.
    pub node: Node,
    /// The type of its value.
    pub ty: ScalarType,
}

/// The expressions of one stage. Equal expressions are one node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    exprs: IndexSet<Expr, FxBuildHasher>,
    places: Vec<Place>,
}

impl Body {
    /// Adds a node, or finds the equal one that is there.
    pub fn add(&mut self, node: Node, ty: ScalarType, place: Place) -> ExprId {
        let (index, new) = self.exprs.insert_full(Expr { node, ty });
        if new {
            self.places.push(place);
        }
        ExprId::new(index)
    }

    /// Adds the int64 operations of an atom, on a node for each of its operands. None if it has no operands.
    pub fn add_atom(&mut self, atom: &Atom, operands: &[ExprId], place: Place) -> Option<ExprId> {
        let (&first, rest) = operands.split_first()?;
        let apply = |body: &mut Body, op, a, b| body.add(Node::Binary(op, a, b), ScalarType::I64, place);
        let op = match atom {
            Atom::Div(_) => Binary::Div,
            Atom::Rem(_) => Binary::Rem,
            Atom::Max(_) => Binary::Max,
            Atom::Min(_) => Binary::Min,
            Atom::Power(_) => {
                let [zero, one, most] =
                    [0, 1, MAX_SHIFT].map(|value| self.add(Node::Const(value as u64), ScalarType::I64, place));
                let count = apply(self, Binary::Max, first, zero);
                let count = apply(self, Binary::Min, count, most);
                return Some(apply(self, Binary::Shl, one, count));
            }
            Atom::Sum(_) | Atom::Symbol(_) | Atom::Overflow => return Some(first),
        };
        Some(rest.iter().fold(first, |a, &b| apply(self, op, a, b)))
    }

    /// Where a node was first written.
    pub fn place(&self, id: ExprId) -> Place {
        self.places[id.index()]
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.exprs.len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.exprs.is_empty()
    }

    /// Every node, operands first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (ExprId, &Expr)> + ExactSizeIterator {
        self.exprs.iter().enumerate().map(|(index, expr)| (ExprId::new(index), expr))
    }
}

impl Index<ExprId> for Body {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id.index()]
    }
}
