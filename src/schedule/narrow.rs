//! Computes small integers in 16-bit lanes, twice as many to a vector, and keeps them in 16-bit buffers.
//!
//! ```text
//! V(y, x) = I(y, x) + 2 * I(y + 1, x) + I(y + 2, x)     with I of uint8, V is an int32 below 1024
//! ```

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Planner;
use super::integers::declare_axes;
use super::job::Job;
use super::plan::{self, Nest};
use super::stages::add_cast;
use crate::base::{ScalarType, Size};
use crate::tc::bounds::Span;
use crate::tc::{Binary, Expr, ExprId, Load, Node, Stage, Tensor, TensorId, Unary};

/// The values that the elements of some tensors may have.
pub type Contents = FxHashMap<TensorId, Span>;

fn holding(span: Span) -> Option<ScalarType> {
    [ScalarType::U16, ScalarType::I16].into_iter().find(|ty| span.within(Span::of(*ty)))
}

impl Planner<'_> {
    fn values(&mut self, stage: &Stage) -> Vec<Span> {
        declare_axes(stage, &mut self.spans);
        self.spans.of_nodes_reading(&stage.body, |tensor| self.contents.get(&tensor).copied())
    }

    /// Replaces each local int32 tensor whose values fit in 16 bits by one of 16 bits.
    pub(super) fn narrow_locals(&mut self, jobs: &mut [Job], locals: &mut FxHashSet<TensorId>) {
        let mut narrowed: FxHashMap<TensorId, TensorId> = FxHashMap::default();
        let loads = jobs.iter().flat_map(|job| job.stage.loads());
        let padded: FxHashSet<TensorId> =
            loads.filter(|(_, load)| load.padding.is_some()).map(|(_, load)| load.tensor).collect();
        for stage in jobs.iter_mut().map(|job| &mut job.stage) {
            if stage.loads().any(|(_, load)| narrowed.contains_key(&load.tensor)) {
                stage.rebuild(Size::clone, |body, _, expr, place| match expr.node {
                    Node::Load(load) if let Some(&tensor) = narrowed.get(&load.tensor) => {
                        let read =
                            body.add(Node::Load(Load { tensor, ..load }), self.func.tensors[tensor].element, place);
                        add_cast(body, read, expr.ty)
                    }
                    node => body.add(node, expr.ty, place),
                });
            }
            for at in 0..stage.outputs.len() {
                let (wide, value) = (stage.outputs[at].tensor, stage.outputs[at].value);
                if !locals.contains(&wide) || stage.body[value].ty != ScalarType::I32 || padded.contains(&wide) {
                    continue;
                }
                let span = self.values(stage)[value.index()];
                let Some(element) = holding(span) else { continue };
                let tensor = self.func.tensors.push(Tensor { element, ..self.func.tensors[wide].clone() });
                (stage.outputs[at].tensor, stage.outputs[at].value) =
                    (tensor, add_cast(&mut stage.body, value, element));
                self.contents.insert(tensor, span);
                narrowed.insert(wide, tensor);
                locals.insert(tensor);
            }
        }
    }

    /// A nest as one in 16-bit lanes and one for the leftover points, if every value that varies allows that.
    pub(super) fn in_16_bits(&mut self, nest: &Nest) -> Option<[Nest; 2]> {
        let (stage, axis) = (&nest.stage, nest.tile.vector?);
        let consecutive = |tensor: TensorId, subscripts: &[crate::tc::Subscript], unproved: u32| {
            let (view, exact) = (&nest.views[&tensor], subscripts.iter().map(|one| one.exact()));
            let small = view.element.bytes() <= 2 && !view.element.is_float() && view.element != ScalarType::Bool;
            small
                && unproved == 0
                && view.panel.is_none()
                && exact.clone().all(|one| one.is_some())
                && view.stride_along(exact, axis) == Some(1.into())
        };
        let writes =
            stage.outputs.iter().all(|o| o.scatter.is_none() && consecutive(o.tensor, &o.subscripts, o.unproved));
        (writes && stage.reductions.is_empty() && nest.tile.lanes * 4 == self.target.vector_bytes()).then_some(())?;

        let (values, used, body) = (self.values(stage), stage.body.axes_used(0), &stage.body);
        let varies = |id: ExprId| used[id.index()] & 1 << axis != 0;
        let hull = |a: ExprId, b: ExprId| {
            Span(values[a.index()].0.min(values[b.index()].0), values[a.index()].1.max(values[b.index()].1))
        };
        let shift = |by: ExprId| body.integer(by).filter(|count| (0..16).contains(count));
        // Sums, products and bit operations get their low bits right whatever the high ones are.
        let narrow = |(id, expr): (ExprId, &Expr)| match expr.node {
            _ if !varies(id) => Some(expr.ty),
            _ if expr.ty.is_float() || expr.ty == ScalarType::Bool || expr.ty.bytes() == 8 => None,
            Node::Load(ref load) => consecutive(load.tensor, &load.subscripts, load.unproved).then_some(expr.ty),
            Node::Cast(from) => (!matches!(body[from].node, Node::Exact(_))).then_some(expr.ty),
            Node::Unary(Unary::Neg, _)
            | Node::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::And | Binary::Or | Binary::Xor, ..) => {
                Some(expr.ty)
            }
            Node::Unary(Unary::Abs, a) => holding(values[a.index()]),
            Node::Binary(Binary::Shl, _, by) => shift(by).map(|_| expr.ty),
            Node::Binary(Binary::Shr, a, by) => shift(by).and(holding(values[a.index()])),
            Node::Binary(Binary::Div, a, by) => body
                .integer(by)
                .filter(|by| (1..1 << 15).contains(by) && by.count_ones() == 1)
                .and(holding(values[a.index()])),
            Node::Binary(Binary::Min | Binary::Max, a, b) => holding(hull(a, b)),
            _ => None,
        };
        let types: Vec<ScalarType> = body.iter().map(narrow).collect::<Option<_>>()?;

        let [mut main, mut rest] = [nest.clone(), nest.clone()];
        main.stage.rebuild(Size::clone, |body, old, expr, place| match expr.node {
            Node::Binary(Binary::Div, a, by) if varies(old) => {
                let count = body.add(Node::Const(body.integer(by).map_or(0, |by| by.ilog2().into())), expr.ty, place);
                body.add(Node::Binary(Binary::Shr, a, count), types[old.index()], place)
            }
            node => body.add(node, types[old.index()], place),
        });
        (main.narrow, main.tile.lanes) = (true, 2 * nest.tile.lanes);
        (main.tile.unroll[axis], rest.tile.unroll[axis]) = (nest.tile.unroll[axis].min(2), 1);
        let (span, lanes) = (nest.spans[axis].as_ref()?, main.tile.lanes as i64);
        let lengths = |part: fn(i64, i64) -> i64| {
            span.lengths.as_ref().map(|all| all.iter().map(|len| part(*len, lanes)).collect())
        };
        let whole = span.len.at_least(0).floor_div(lanes) * lanes;
        main.spans[axis] =
            Some(plan::Span { len: whole.clone(), lengths: lengths(|len, lanes| len - len % lanes), ..span.clone() });
        rest.spans[axis] = Some(plan::Span {
            lo: &span.lo + &whole,
            len: &span.len - whole,
            lengths: lengths(|len, lanes| len % lanes),
            most: lanes.into(),
        });
        Some([main, rest])
    }
}
