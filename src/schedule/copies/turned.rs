//! Transposes a tensor first if its rows lie across those that a stage writes, and the stage is a poor place to turn
//! them: it runs at every step of a loop, or it is a scatter, whose rows are written one at a time.
//!
//! ```text
//! before:  for t { Y(i, j) = f(Y(i, j), A(j, i)) }
//! after:   T(i, j) = A(j, i)    for t { Y(i, j) = f(Y(i, j), T(i, j)) }
//! ```
//! Legal when the loop does not change the tensor, and the read is known to be in bounds.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{copy_of, read_copy};
use crate::base::Size;
use crate::schedule::buffers::writes_row_major;
use crate::schedule::fitted;
use crate::tc::{Axis, Func, Guess, Load, Op, Plane, Stage, TensorId};

/// Rewrites every loop and scatter.
pub fn turn_first(func: &mut Func, guess: &Guess, strides: &[Vec<Size>], planes: &[Plane]) {
    if !writes_row_major(func, strides, planes) {
        return;
    }
    let consecutive = |plane: &Plane| {
        let strides = &strides[plane.argument];
        strides.iter().rposition(|stride| *stride == 1.into()).filter(|_| plane.part.is_none())
    };
    let params = func.params.iter().filter_map(|param| param.tensor()).zip(planes.iter().map(consecutive)).collect();
    func.edit_body(|func, body| Pass { func, guess, params }.ops(body));
}

struct Pass<'a> {
    func: &'a mut Func,
    guess: &'a Guess,
    /// The dimension along which each parameter is known to be consecutive. Other tensors are row-major.
    params: FxHashMap<TensorId, Option<usize>>,
}

impl Pass<'_> {
    fn ops(&mut self, ops: &mut Vec<Op>) {
        for mut op in std::mem::take(ops) {
            if let Some(sequence) = op.as_loop_mut() {
                if self.guess.value(&(&sequence.hi - &sequence.lo)) >= fitted::STEPS_THAT_REPAY_TURNING {
                    let changing = sequence.changing();
                    self.turn(sequence.body.iter_mut().flat_map(Op::own_stages_mut).collect(), &changing, ops);
                }
                self.ops(&mut sequence.body);
            } else if let Op::Stage(stage) = &mut op
                && stage.is_scatter()
            {
                self.turn(vec![stage], &FxHashSet::default(), ops);
            }
            ops.push(op);
        }
    }

    /// Makes some stages read turned copies of the tensors that are not `changing`, and adds those copies to `before`.
    fn turn(&mut self, stages: Vec<&mut Stage>, changing: &FxHashSet<TensorId>, before: &mut Vec<Op>) {
        let mut copies = FxHashMap::default();
        for stage in stages {
            let fixed = stage.loads().filter(|(_, load)| !changing.contains(&load.tensor));
            let crossing = fixed.filter_map(|(id, load)| Some((id, load.clone(), self.order_for(stage, load)?)));
            for (read, load, order) in crossing.collect_vec() {
                let copy = copies.entry((load.tensor, order.clone())).or_insert_with(|| {
                    let copy = copy_of(self.func, &load, &order, "turned");
                    let tensor = copy.outputs[0].tensor;
                    before.push(Op::Stage(copy));
                    tensor
                });
                read_copy(stage, read, *copy, &order);
            }
        }
    }

    /// Whether an axis goes over all of an extent, but perhaps for a border.
    fn covers(&self, axis: &Axis, extent: &Size) -> bool {
        let border = axis.length().and_then(|length| (extent - length).as_constant());
        border.is_some_and(|border| border as f64 <= fitted::WIDEST_TURNED_BORDER * self.guess.value(extent))
    }

    /// If a map reads a whole tensor across the rows that it writes, an order of its dimensions that follows them.
    fn order_for(&self, stage: &Stage, load: &Load) -> Option<Vec<usize>> {
        (stage.reductions.is_empty() && load.unproved == 0).then_some(())?;
        let axes = load.bare_axes().filter(|axes| axes.iter().all_unique())?;
        let shape = &self.func.tensors[load.tensor].shape;
        axes.iter().zip(shape).all(|(&axis, extent)| self.covers(&stage.axes[axis], extent)).then_some(())?;
        let along = stage.outputs[0].subscripts.last()?.axes().only()?;
        let last = axes.iter().position(|axis| *axis == along)?;
        let consecutive = self.params.get(&load.tensor).copied().unwrap_or(Some(axes.len() - 1))?;
        let extents = self.guess.extents(stage);
        let is_long = |dimension: usize| extents[axes[dimension]] >= fitted::SHORTEST_TURNED;
        (consecutive != last && is_long(consecutive) && is_long(last))
            .then(|| (0..axes.len()).filter(|&dimension| dimension != last).chain([last]).collect())
    }
}
