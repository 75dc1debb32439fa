//! Computes small integers in lanes of 8 or 16 bits, more of them to a vector, and keeps them in 16-bit buffers.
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
use super::small_lanes::{self, holding};
use super::stages::add_cast;
use crate::base::{ScalarType, Size};
use crate::tc::bounds::Span;
use crate::tc::{Load, Node, Stage, Subscript, Tensor, TensorId};

/// The values that the elements of some tensors may have.
pub type Contents = FxHashMap<TensorId, Span>;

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
                let Some(element) = holding(span, 2) else { continue };
                let tensor = self.func.tensors.push(Tensor { element, ..self.func.tensors[wide].clone() });
                (stage.outputs[at].tensor, stage.outputs[at].value) =
                    (tensor, add_cast(&mut stage.body, value, element));
                self.contents.insert(tensor, span);
                narrowed.insert(wide, tensor);
                locals.insert(tensor);
            }
        }
    }

    /// A map as one nest in narrow lanes and one for the leftover points, if every value that varies allows that.
    pub(super) fn in_narrow_lanes(&mut self, nest: &Nest) -> Option<[Nest; 2]> {
        let (stage, axis) = (&nest.stage, nest.tile.vector?);
        let reads = stage.loads().map(|(_, load)| (load.tensor, &load.subscripts, load.unproved));
        let reads = reads
            .filter(|(_, all, _)| all.iter().any(|one| one.exact().is_none_or(|size| size.axes() & 1 << axis != 0)));
        let mut accesses =
            reads.chain(stage.outputs.iter().map(|output| (output.tensor, &output.subscripts, output.unproved)));
        let widest = accesses.try_fold(1, |widest, (tensor, subscripts, unproved)| {
            let (view, exact) = (&nest.views[&tensor], subscripts.iter().map(Subscript::exact));
            let is_plain = unproved == 0 && view.panel.is_none() && exact.clone().all(|one| one.is_some());
            (is_plain && !view.element.is_float() && view.stride_along(exact, axis) == Some(1.into()))
                .then(|| view.element.bytes().max(widest))
        })?;
        let is_map = stage.reductions.is_empty() && !stage.is_scatter() && !stage.body.fallible().contains(&true);
        (is_map && widest <= 2 && nest.tile.lanes * 4 == self.target.vector_bytes()).then_some(())?;

        let values = self.values(stage);
        let (bytes, narrowed) =
            (widest..=2).find_map(|bytes| Some((bytes, small_lanes::rewritten(stage, axis, &values, bytes)?)))?;
        let [mut main, mut rest] = [Nest { stage: narrowed, narrow: Some(bytes), ..nest.clone() }, nest.clone()];
        main.views
            .values_mut()
            .filter(|view| view.element == ScalarType::Bool)
            .for_each(|view| view.element = ScalarType::U8);
        main.tile.lanes = self.target.vector_bytes() / bytes;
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
