//! Transposes a tensor first if its rows lie across those that a stage writes, and the stage is a poor place to turn them:
//! it runs at every step of a loop, or it is a scatter, whose rows are written one at a time.
//!
//! ```text
//! before:  for t { Y(i, j) = f(Y(i, j), A(j, i)) }       after:  T(i, j) = A(j, i)    for t { Y(i, j) = f(Y(i, j), T(i, j)) }
//! ```

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{elements, read_from_copy};
use crate::base::Size;
use crate::schedule::buffers::writes_row_major;
use crate::schedule::fitted;
use crate::tc::{Func, Guess, Load, Op, Plane, Stage, TensorId};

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
    let mut body = std::mem::take(&mut func.body);
    Pass { func, guess, params }.ops(&mut body);
    func.body = body;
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
                let passes = self.guess.value(&(&sequence.hi - &sequence.lo)) / fitted::READS_THAT_REPAY_TURNING;
                let changing = sequence.changing();
                for stage in sequence.body.iter_mut().flat_map(Op::own_stages_mut) {
                    ops.extend(self.turn(stage, passes, &changing));
                }
                self.ops(&mut sequence.body);
            } else if let Op::Stage(stage) = &mut op
                && stage.is_scatter()
            {
                ops.extend(self.turn(stage, 1.0, &FxHashSet::default()));
            }
            ops.push(op);
        }
    }

    /// The copies for a stage. A tensor is turned if it is not `changing`, and so many passes read as many elements as it has.
    fn turn(&mut self, stage: &mut Stage, passes: f64, changing: &FxHashSet<TensorId>) -> Vec<Op> {
        let read = passes * self.guess.points(stage);
        let is_worthwhile = |load: &Load| {
            let tensor = &self.func.tensors[load.tensor];
            !changing.contains(&load.tensor) && read >= elements(tensor, 0..tensor.shape.len(), self.guess)
        };
        let loads = stage.loads().filter(|(_, load)| is_worthwhile(load));
        let crossing = loads.filter_map(|(id, load)| Some((id, self.order_for(stage, load)?))).collect_vec();
        // A read of a new tensor equals no other node, so every node keeps its number.
        let copy = |(read, order): (_, Vec<usize>)| read_from_copy(self.func, stage, read, &order, "turned");
        crossing.into_iter().filter_map(copy).map(Op::Stage).collect()
    }

    /// If a read crosses the rows that a map writes, an order of its dimensions in which it would follow them.
    fn order_for(&self, stage: &Stage, load: &Load) -> Option<Vec<usize>> {
        (stage.reductions.is_empty() && load.unproved == 0).then_some(())?;
        let axes = load.bare_axes().filter(|axes| axes.iter().all_unique())?;
        let along = stage.outputs[0].subscripts.last()?.axes().only()?;
        let last = axes.iter().position(|axis| *axis == along)?;
        let consecutive = self.params.get(&load.tensor).copied().unwrap_or(Some(axes.len() - 1))?;
        let extents = self.guess.extents(stage);
        let is_long = |dimension: usize| extents[axes[dimension]] >= fitted::SHORTEST_TURNED;
        (consecutive != last && is_long(consecutive) && is_long(last))
            .then(|| (0..axes.len()).sorted_by_key(|dimension| *dimension == last).collect())
    }
}
