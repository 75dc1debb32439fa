//! Small facts about nodes and stages that scheduling and loop building both go by.

use cranelift_entity::EntityRef;

use super::{Binary, Body, DotKind, Expr, ExprId, Load, Node, Stage, Subscript};
use crate::base::size::Atom;
use crate::base::{AxisSet, ScalarType, Size, Symbol};

impl Body {
    /// For each node, whether it or a node that it uses can fail.
    pub fn fallible(&self) -> Vec<bool> {
        let mut fallible: Vec<bool> = Vec::with_capacity(self.len());
        for (_, expr) in self.iter() {
            let own = match &expr.node {
                Node::Load(load) => load.unproved != 0 && load.padding.is_none(),
                Node::Binary(Binary::Div | Binary::Rem, _, divisor) => {
                    !expr.ty.is_float() && self.integer(*divisor).is_none_or(|divisor| divisor == 0)
                }
                node => matches!(node, Node::Narrow(..)),
            };
            fallible.push(own || expr.node.operands().iter().any(|operand| fallible[operand.index()]));
        }
        fallible
    }

    /// A number that a float node is never below: a sum of squares and constants is at least each of them.
    pub fn least(&self, id: ExprId) -> f64 {
        /// A longer sum is not searched, and gets no bound.
        const MOST_NODES: usize = 32;
        let (mut terms, mut least) = (vec![id], 0.0f64);
        for _ in 0..MOST_NODES {
            match terms.pop().map(|id| &self[id].node) {
                None => return least,
                Some(&Node::Const(bits)) if f64::from_bits(bits) >= 0.0 => least = least.max(f64::from_bits(bits)),
                Some(&Node::Binary(Binary::Add, a, b)) => terms.extend([a, b]),
                Some(&Node::MulAdd(a, b, sum)) if a == b => terms.push(sum),
                Some(&Node::Binary(Binary::Mul, a, b)) if a == b => {}
                Some(_) => break,
            }
        }
        f64::NEG_INFINITY
    }

    /// If a node adds a dot product to a sum: the sum, and the kind and operands of the dot product.
    pub fn chained_dot(&self, id: ExprId) -> Option<(ExprId, DotKind, [ExprId; 2])> {
        let Node::Binary(Binary::Add, sum, dot) = self[id].node else { return None };
        let Node::Dot(kind, a, b) = self[dot].node else { return None };
        Some((sum, kind, [a, b]))
    }

    /// The expression of an int64 node that is exact or constant.
    pub fn exact(&self, id: ExprId) -> Option<Size> {
        match &self[id].node {
            Node::Exact(size) => Some(size.clone()),
            &Node::Const(bits) if self[id].ty == ScalarType::I64 => Some(Size::constant(bits as i64)),
            _ => None,
        }
    }

    /// For a comparison of exact expressions, the right one less the left. For a cast of one to an integer of at most
    /// 32 bits, that one.
    pub fn index_form(&self, id: ExprId) -> Option<Size> {
        let ty = self[id].ty;
        match self[id].node {
            Node::Compare(_, left, right) => Some(self.exact(right)? - self.exact(left)?).filter(|d| !d.overflows()),
            Node::Cast(wide) if !ty.is_float() && ty != ScalarType::Bool && ty.bytes() <= 4 => self.exact(wide),
            _ => None,
        }
    }
}

impl Stage {
    /// The kind of its first dot product, if it has any.
    pub fn dot_kind(&self) -> Option<DotKind> {
        self.body.iter().find_map(|(_, expr)| if let Node::Dot(kind, ..) = expr.node { Some(kind) } else { None })
    }

    /// Whether each of its terms holds a chain of dot products, and not just one.
    pub fn has_chains(&self) -> bool {
        self.body.iter().any(|(id, _)| self.body.chained_dot(id).is_some())
    }

    /// How many products the dot products of a term add up, or 1 if it has none.
    pub fn products_per_term(&self) -> usize {
        let products = |(_, expr): (_, &Expr)| if let Node::Dot(kind, ..) = expr.node { kind.terms() } else { 0 };
        self.body.iter().map(products).sum::<usize>().max(1)
    }

    /// What the subscripts of its reads divide an axis by, with `/` or `%`.
    pub fn divisors(&self, axis: usize) -> Vec<Size> {
        let index = Size::axis(axis);
        let mut divisors = Vec::new();
        for subscript in self.exact_reads() {
            subscript.any_atom(&mut |atom| {
                if let Atom::Div(pair) | Atom::Rem(pair) = atom
                    && pair[0] == index
                {
                    divisors.push(pair[1].clone());
                }
                false
            });
        }
        divisors
    }

    /// The parallel axis whose neighbouring points have different ranges for the one reduction, but likely most terms in
    /// common. Either the range moves a few terms with each step, as that of a triangle does, or data gives a part of
    /// each row of a dense tensor.
    pub fn slope_axis(&self) -> Option<usize> {
        /// The most terms by which a bound may move with each step.
        const STEEPEST: u64 = 4;
        let rank = self.parallel_rank();
        let [range] = &self.axes[rank..] else { return None };
        let is_fold = self.reductions.iter().all(|reduction| !reduction.combiner.gives_index()) && !self.is_scatter();
        (is_fold && range.length().is_none()).then_some(())?;
        let Some((lo, hi)) = range.lo.exact().zip(range.hi.exact()) else {
            let used = self.body.axes_used(AxisSet::EMPTY);
            let axes_of = |bound: &Subscript| bound.data().map_or_else(|| bound.axes(), |id| used[id.index()]);
            let axis = (axes_of(&range.lo) | axes_of(&range.hi)).iter().last()?;
            let has = |load: &Load, axis: usize| load.subscripts.contains(&Subscript::Exact(Size::axis(axis)));
            let is_dense = self.loads().any(|(_, load)| has(load, axis) && has(load, rank));
            let shares_a_read = self.term_reads().any(|read| read.reused_along.contains(axis));
            return (is_dense && shares_a_read).then_some(axis);
        };
        let axis = (lo.axes() | hi.axes()).only()?;
        let is_gentle = |bound: &Size| {
            (bound.unclamped())
                .and_then(|(plain, _)| plain.linear(Symbol::Axis(axis as u32)))
                .and_then(|(step, _)| step.as_constant())
                .is_some_and(|step| step.unsigned_abs() <= STEEPEST)
        };
        (is_gentle(lo) && is_gentle(hi)).then_some(axis)
    }
}
