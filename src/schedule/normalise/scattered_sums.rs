//! Computes the contraction inside a scatter first, where it can have a whole register tile.
//!
//! ```text
//! before:  Y(At(i), j) += X(i, k) * W(k, j)       after:  S(i, j) +=! X(i, k) * W(k, j)    Y(At(i), j) += S(i, j)
//! ```

use itertools::Itertools;

use super::replace_stages;
use crate::base::Size;
use crate::schedule::fitted;
use crate::schedule::stages::{add_load, epilogue, reductions_into};
use crate::tc::{Func, Guess, MAX_RANK, Stage, Subscript, Tensor, TensorId};

/// Rewrites every such scatter whose sums do not outgrow its tensors.
pub fn detach(func: &mut Func, guess: &Guess) {
    replace_stages(func, |func, stage| detached(func, guess, &stage).map_or_else(|| vec![stage], Vec::from));
}

fn detached(func: &mut Func, guess: &Guess, stage: &Stage) -> Option<[Stage; 2]> {
    let rank = stage.parallel_rank();
    (stage.is_scatter() && stage.is_contraction() && rank <= MAX_RANK).then_some(())?;

    let length = |axis: usize| Some(stage.axes[axis].length().filter(|length| !length.has_steps())?.at_least(0));
    let shape: Vec<Size> = (0..rank).map(length).collect::<Option<_>>()?;
    let touched = stage.inputs().chain([stage.outputs[0].tensor]);
    let largest = touched.map(|tensor| guess.elements(&func.tensors[tensor].shape)).fold(0.0, f64::max);
    (guess.elements(&shape) <= fitted::OUTGROWING * largest).then_some(())?;

    let name = format!("{}_sums", func.tensors[stage.outputs[0].tensor].name);
    let tensor = |number| Tensor::new(name.clone(), stage.reduced_type(number), shape.clone());
    let sums: Vec<TensorId> = (0..stage.reductions.len()).map(|number| func.tensors.push(tensor(number))).collect();
    let from_start = |axis: usize| stage.axes[axis].lo.map(|id| id, |lo| Size::axis(axis) - lo);
    let subscripts: Vec<Subscript> = (0..rank).map(from_start).collect_vec();
    let scatter = epilogue(stage, |body, at| add_load(body, sums[at], stage.reduced_type(at), subscripts.clone()));
    Some([reductions_into(stage, &sums, &subscripts), scatter])
}
