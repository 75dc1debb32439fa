//! Questions about one stage, and the ways to rebuild its body.

use cranelift_entity::EntityRef;

use super::verify::{MAX_AXES, MAX_RANK};
use super::{Axis, Body, Combiner, Expr, ExprId, Load, Node, Output, Reduction, Scatter, Stage, Subscript, TensorId};
use crate::base::size::Interval;
use crate::base::{AxisSet, Place, ScalarType, Size, Symbol};

/// The mask of a tensor's dimensions: the value of `unproved` before anything is proved.
pub fn every_dimension(rank: usize) -> u32 {
    ((1u64 << rank.min(MAX_RANK)) - 1) as u32
}

impl Axis {
    /// A parallel axis from 0.
    pub fn up_to(name: impl Into<String>, extent: &Size) -> Axis {
        Axis { name: name.into(), reduced: false, lo: Subscript::Exact(0.into()), hi: Subscript::Exact(extent.clone()) }
    }

    /// The values, if both bounds are exact.
    pub fn interval(&self) -> Option<Interval> {
        Some(Interval::up_to(self.lo.exact()?, self.hi.exact()?))
    }

    /// `hi - lo`, if both are exact and use no axis. It is negative for a reversed range.
    pub fn length(&self) -> Option<Size> {
        let (lo, hi) = (self.lo.exact()?, self.hi.exact()?);
        (!lo.has_axes() && !hi.has_axes()).then(|| hi - lo)
    }
}

/// Some subscripts, if all are exact.
pub fn all_exact(subscripts: &[Subscript]) -> Option<Vec<Size>> {
    subscripts.iter().map(|subscript| subscript.exact().cloned()).collect()
}

impl Stage {
    /// 1 if the parallel axes have any point, and otherwise 0.
    pub fn has_points(&self) -> Option<Size> {
        let lengths = self.axes[..self.parallel_rank()].iter().map(Axis::length).collect::<Option<Vec<_>>>()?;
        Some(Size::least(lengths.into_iter().chain([1.into()])).at_least(0))
    }

    /// The number of parallel axes.
    pub fn parallel_rank(&self) -> usize {
        self.axes.iter().take_while(|axis| !axis.reduced).count()
    }

    /// The parallel axes.
    pub fn parallel_axes(&self) -> AxisSet {
        AxisSet::below(self.axes.len()).filter(|&at| !self.axes[at].reduced)
    }

    /// Whether the output is a scatter.
    pub fn is_scatter(&self) -> bool {
        self.outputs.iter().any(|output| output.scatter.is_some())
    }

    /// Whether it is a scatter whose points, where they collide, must keep their order: the last one wins, or they are
    /// the factors of a float product.
    pub fn writes_in_order(&self) -> bool {
        self.outputs.iter().any(|output| match output.scatter {
            Some(Scatter::Combine(Combiner::Mul)) => self.body[output.value].ty.is_float(),
            scatter => scatter == Some(Scatter::Replace),
        })
    }

    /// The type of the result of the reduction with this number.
    pub fn reduced_type(&self, number: usize) -> ScalarType {
        match self.reductions[number] {
            Reduction { combiner: Combiner::ArgMin | Combiner::ArgMax, .. } => ScalarType::I32,
            Reduction { term, .. } => self.body[term].ty,
        }
    }

    /// The nodes that are used from outside the body: data bounds, terms, and outputs' data subscripts and values.
    pub fn roots(&self) -> impl Iterator<Item = ExprId> {
        let bounds = self.axes.iter().flat_map(|axis| [&axis.lo, &axis.hi]).filter_map(Subscript::data);
        let terms = self.reductions.iter().map(|reduction| reduction.term);
        bounds.chain(terms).chain(self.outputs.iter().flat_map(Output::roots))
    }

    /// The exact subscripts of every read.
    pub fn exact_reads(&self) -> impl Iterator<Item = &Size> {
        self.loads().flat_map(|(_, load)| load.subscripts.iter().filter_map(Subscript::exact))
    }

    /// Every read.
    pub fn loads(&self) -> impl Iterator<Item = (ExprId, &Load)> {
        self.body.iter().filter_map(|(id, expr)| Some((id, expr.node.as_load()?)))
    }

    /// The tensor, subscripts and unproved dimensions of every read, and then of every output.
    pub fn accesses(&self) -> impl Iterator<Item = (TensorId, &[Subscript], u32)> {
        let reads = self.loads().map(|(_, load)| (load.tensor, &load.subscripts[..], load.unproved));
        reads.chain(self.outputs.iter().map(|output| (output.tensor, &output.subscripts[..], output.unproved)))
    }

    /// The tensors that are read or serve as a base, with repeats.
    pub fn inputs(&self) -> impl Iterator<Item = TensorId> {
        self.loads().map(|(_, load)| load.tensor).chain(self.outputs.iter().filter_map(|output| output.base))
    }

    /// The intervals of the axes that have exact bounds.
    pub fn ranges(&self) -> Vec<(Symbol, Interval)> {
        let axes = self.axes.iter().zip(0..);
        axes.filter_map(|(axis, number)| Some((Symbol::Axis(number), axis.interval()?))).collect()
    }

    /// Empties the parallel axes whenever one of some lengths is not positive, so that the left side cannot fail then.
    pub fn skip_if_any_empty(&mut self, lengths: impl IntoIterator<Item = Size>) {
        let runs = Size::least(lengths.into_iter().chain([1.into()])).at_least(0);
        if runs == 1.into() {
            return;
        }
        if let Some(Axis { reduced: false, lo: Subscript::Exact(lo), hi: Subscript::Exact(hi), .. }) =
            self.axes.first_mut()
        {
            *hi = &*lo + (&*hi - &*lo) * runs;
        } else if self.axes.len() < MAX_AXES {
            self.compact();
            let shift =
                |symbol| if let Symbol::Axis(axis) = symbol { Some(Size::axis(axis as usize + 1)) } else { None };
            self.rebuild(|size| size.substitute(&shift), |body, _, expr, place| body.add(expr.node, expr.ty, place));
            self.axes.insert(0, Axis::up_to("runs", &runs));
        }
    }

    /// Drops the nodes that no root uses.
    pub fn compact(&mut self) {
        let live = self.body.reachable(self.roots());
        if live.contains(&false) {
            self.rebuild(Size::clone, |body, old, expr, place| match live[old.index()] {
                true => body.add(expr.node, expr.ty, place),
                false => ExprId::new(0),
            });
        }
    }

    /// Drops the reductions and the nodes that no output needs.
    pub fn drop_unused_reductions(&mut self) {
        let needed = self.body.reachable(self.outputs.iter().flat_map(Output::roots));
        let mut kept = Vec::new();
        let old = std::mem::take(&mut self.reductions);
        let mut numbers = vec![0; old.len()];
        for (id, expr) in self.body.iter() {
            if let (Node::Reduced(number), true) = (&expr.node, needed[id.index()]) {
                numbers[*number as usize] = kept.len() as u32;
                kept.push(old[*number as usize]);
            }
        }
        self.reductions = kept;
        if self.reductions.is_empty() {
            self.axes.truncate(self.parallel_rank());
        }
        self.compact();
        if (0..).zip(&numbers).any(|(old, new)| old != *new) {
            self.rebuild(Size::clone, |body, _, Expr { node, ty }, place| match node {
                Node::Reduced(number) => body.add(Node::Reduced(numbers[number as usize]), ty, place),
                node => body.add(node, ty, place),
            });
        }
    }

    /// Makes a new body from the old, node by node, and passes every exact expression of the stage through `exact`.
    ///
    /// `visit` gets the new body, a node's old number, the node with new operands, and its place. It says which new
    /// node stands for it.
    pub fn rebuild(
        &mut self,
        exact: impl Fn(&Size) -> Size,
        mut visit: impl FnMut(&mut Body, ExprId, Expr, Place) -> ExprId,
    ) {
        let old = std::mem::take(&mut self.body);
        let mut new: Vec<ExprId> = Vec::with_capacity(old.len());
        for (id, expr) in old.iter() {
            let node = expr.node.map(|operand| new[operand.index()], &exact);
            new.push(visit(&mut self.body, id, Expr { node, ty: expr.ty }, old.place(id)));
        }
        self.map_roots(|id| new[id.index()], exact);
    }

    /// Replaces some nodes by others over the same, old, operands.
    pub fn replace_nodes(&mut self, mut changed: Vec<Option<Node>>) {
        let mut new: Vec<ExprId> = Vec::with_capacity(changed.len());
        self.rebuild(Size::clone, |body, old, Expr { node, ty }, place| {
            let node = changed[old.index()].take().map_or(node, |node| node.map(|id| new[id.index()], Size::clone));
            new.push(body.add(node, ty, place));
            new[old.index()]
        });
        self.compact();
    }

    /// Replaces the roots, and the exact expressions that lie outside the body.
    pub fn map_roots(&mut self, root: impl Fn(ExprId) -> ExprId, exact: impl Fn(&Size) -> Size) {
        for subscript in self.outer_subscripts() {
            *subscript = subscript.map(&root, &exact);
        }
        self.reductions.iter_mut().for_each(|reduction| reduction.term = root(reduction.term));
        self.outputs.iter_mut().for_each(|output| output.value = root(output.value));
    }

    /// The bounds, and the outputs' subscripts.
    pub(super) fn outer_subscripts(&mut self) -> impl Iterator<Item = &mut Subscript> {
        let bounds = self.axes.iter_mut().flat_map(|axis| [&mut axis.lo, &mut axis.hi]);
        bounds.chain(self.outputs.iter_mut().flat_map(|output| &mut output.subscripts))
    }
}

impl Output {
    /// A plain store, none of whose subscripts is proved to be in bounds yet.
    pub fn new(tensor: TensorId, base: Option<TensorId>, subscripts: Vec<Subscript>, value: ExprId) -> Output {
        Output { tensor, base, unproved: every_dimension(subscripts.len()), subscripts, value, scatter: None }
    }

    /// How the value is folded into the element that is there, if it is.
    pub fn combiner(&self) -> Option<Combiner> {
        if let Some(Scatter::Combine(combiner)) = self.scatter { Some(combiner) } else { None }
    }

    /// The data subscripts and the value.
    pub fn roots(&self) -> impl Iterator<Item = ExprId> {
        self.subscripts.iter().filter_map(Subscript::data).chain([self.value])
    }
}

impl Body {
    /// For each node, whether it is one of `roots` or is used by one.
    pub fn reachable(&self, roots: impl IntoIterator<Item = ExprId>) -> Vec<bool> {
        let mut reached = vec![false; self.len()];
        roots.into_iter().for_each(|root| reached[root.index()] = true);
        for (id, expr) in self.iter().rev() {
            if reached[id.index()] {
                expr.node.operands().iter().for_each(|operand| reached[operand.index()] = true);
            }
        }
        reached
    }

    /// For each node, whether it is or uses the result of a reduction.
    pub fn after_reductions(&self) -> Vec<bool> {
        let mut late: Vec<bool> = Vec::with_capacity(self.len());
        for (_, Expr { node, .. }) in self.iter() {
            late.push(matches!(node, Node::Reduced(_)) || node.operands().iter().any(|operand| late[operand.index()]));
        }
        late
    }

    /// For each node, the axes that it uses. The result of a reduction counts as using those of `reduced`.
    pub fn axes_used(&self, reduced: AxisSet) -> Vec<AxisSet> {
        let mut used: Vec<AxisSet> = Vec::with_capacity(self.len());
        for (_, expr) in self.iter() {
            let own = match &expr.node {
                Node::Exact(size) => size.axes(),
                Node::Load(load) => load.subscripts.iter().map(Subscript::axes).collect(),
                Node::Reduced(_) => reduced,
                _ => AxisSet::EMPTY,
            };
            used.push(expr.node.operands().iter().fold(own, |all, operand| all | used[operand.index()]));
        }
        used
    }
}
