//! Sets aside the few rows or columns that a step of a loop reads of the tensor that it updates. The update then runs
//! in place, where it would otherwise need a second buffer.
//!
//! ```text
//! before:  for k { D(i, j) = min(D(i, j), D(i, k) + D(k, j)) }
//! after:   for k { C(i) = D(i, k)    R(j) = D(k, j)    D(i, j) = min(D(i, j), C(i) + R(j)) }
//! ```

use itertools::Itertools;

use super::{copy_of, read_copy};
use crate::base::Size;
use crate::schedule::buffers::sees_own_writes;
use crate::schedule::{Hints, fitted};
use crate::tc::{Carried, Func, Guess, Op, Stage, all_exact};

/// Rewrites every loop.
pub fn set_aside(func: &mut Func, guess: &Guess, hints: &Hints) {
    let least_points = match hints.most_workers {
        Some(1) => fitted::LEAST_POINTS_IN_PLACE,
        _ => fitted::LEAST_SHARED_POINTS_IN_PLACE,
    };
    func.edit_body(|func, body| in_ops(func, guess, least_points, &[], body));
}

/// `carried` are the tensors that the loop around the operations updates.
fn in_ops(func: &mut Func, guess: &Guess, least_points: f64, carried: &[Carried], ops: &mut Vec<Op>) {
    for mut op in std::mem::take(ops) {
        match &mut op {
            Op::Stage(stage) if !carried.is_empty() && guess.points(stage) >= least_points => {
                for updated in carried {
                    ops.extend(of_update(func, guess, stage, updated).into_iter().flatten().map(Op::Stage));
                }
            }
            Op::For(sequence) => in_ops(func, guess, least_points, &sequence.carried, &mut sequence.body),
            Op::Group(group) => in_ops(func, guess, least_points, &[], &mut group.body),
            _ => {}
        }
        ops.push(op);
    }
}

/// The copies that let a stage update a tensor in place, if it cannot without them.
fn of_update(func: &mut Func, guess: &Guess, stage: &mut Stage, updated: &Carried) -> Option<Vec<Stage>> {
    let output = stage.outputs.iter().find(|output| output.tensor == updated.after && output.scatter.is_none())?;
    sees_own_writes(stage, output, updated.before).then_some(())?;
    let mut reads = Vec::new();
    for (id, load) in
        stage.loads().filter(|(_, load)| load.tensor == updated.before && load.subscripts != output.subscripts)
    {
        let subscripts = all_exact(&load.subscripts).filter(|_| load.unproved == 0)?;
        reads.push((id, load.clone(), subscripts.iter().positions(Size::has_axes).collect_vec()));
    }
    let shape = &func.tensors[updated.before].shape;
    let elements = |kept: &[usize]| kept.iter().map(|&dimension| guess.value(&shape[dimension])).product::<f64>();
    let copied: f64 = reads.iter().map(|(.., kept)| elements(kept)).sum();
    let written: f64 = guess.extents(stage)[..stage.parallel_rank()].iter().product();
    let is_thin = reads.iter().all(|(.., kept)| kept.len() < shape.len());
    (is_thin && copied <= fitted::LARGEST_SHARE_ASIDE * written).then_some(())?;

    let set_aside = |(read, load, kept): (_, _, Vec<usize>)| {
        let copy = copy_of(func, &load, &kept, "aside");
        read_copy(stage, read, copy.outputs[0].tensor, &kept);
        copy
    };
    Some(reads.into_iter().map(set_aside).collect())
}
