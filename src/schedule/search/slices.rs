//! Runs a sequential loop inside the loop over an axis along which its steps are independent, so that threads meet
//! once and not at every step.
//!
//! ```text
//! before:  for t { Y(b, t) = Y(b, t - 1) + X(b, t) }     after:  in parallel over slices of b { for t { .. } }
//! ```

use itertools::Itertools;

use super::{Context, Slice};
use crate::base::Size;
use crate::schedule::cost::builtin;
use crate::schedule::fitted;
use crate::schedule::plan::{Numbered, Span, WORKERS};
use crate::tc::independence::{Obstacle, Track, independent_axes};
use crate::tc::{For, Node, Op, Stage};

/// Why fusion did not offer a loop to be sliced, unless that is not worth saying.
pub fn obstacle(cx: &Context, sequence: &For) -> Option<String> {
    let is_branch = (&sequence.lo - &sequence.hi + 1).is_nonnegative(&[]);
    (cx.is_threaded() && !is_branch).then_some(())?;
    Some(independent_axes(sequence).err().map_or("fusion is off".to_owned(), |obstacle| describe(cx, obstacle)))
}

fn describe(cx: &Context, obstacle: Obstacle) -> String {
    match obstacle {
        Obstacle::Condition => "it has a condition or a sort".to_owned(),
        Obstacle::NoAxis(place) => format!("line {} has no index that steps leave apart", place.line),
        Obstacle::Mixed { place, index, tensor } => {
            format!("line {} mixes the elements of {} along {index}", place.line, cx.func.tensors[tensor].name)
        }
        Obstacle::Empty => "it has no statements".to_owned(),
    }
}

/// The slices of a loop, if it has independent axes and gains by them. Otherwise why not, if that is worth saying.
pub fn choose(cx: &Context, sequence: &For) -> Result<Slice, Option<String>> {
    cx.is_threaded().then_some(()).ok_or(None)?;
    let stages: Vec<&Stage> = sequence.body.iter().flat_map(Op::stages).collect();
    if stages.iter().any(|stage| cx.chunks.is_partial(stage.outputs[0].tensor)) {
        return Err(Some("threads share a long reduction at each step".to_owned()));
    }
    let candidates = independent_axes(sequence).map_err(|obstacle| describe(cx, obstacle))?;

    let first = stages[0];
    let extents = cx.guess.extents(first);
    let last_subscript = first.outputs[0].subscripts.last();
    let is_along_rows = |axis: usize| last_subscript.is_some_and(|subscript| subscript.axes().contains(axis));
    // Whole rows stay in cache from step to step, where a band of columns does not.
    let merit = |tracks: &Vec<Track>| {
        let axis = tracks[0].axis;
        let has_rows = !is_along_rows(axis) && extents[axis] >= 2.0 * fitted::SLICE_ROWS;
        (has_rows, has_rows && reuses_within_a_row(cx, &stages, tracks), extents[axis] as i64)
    };
    let tracks = candidates.into_iter().rev().max_by_key(merit).ok_or(None)?;
    let axis = tracks[0].axis;
    let name = first.axes[axis].name.clone();
    let whole = tracks.iter().fold(tracks[0].positions.clone(), |all, track| all.hull(&track.positions));
    let extent = cx.guess.value(&whole.length()).max(1.0);
    let points: f64 = stages.iter().map(|stage| cx.guess.points(stage) * stage.products_per_term() as f64).sum();
    if extent < fitted::SLICE_ROWS && points >= fitted::BUSY_STEP {
        return Err(Some(format!("{name} is short, and each step is work enough for all threads")));
    } else if points >= fitted::VAST_STEP && sequence.body.iter().any(|op| matches!(op, Op::Group(_))) {
        return Err(Some("each step is long, and its statements gain more by sharing tiles".to_owned()));
    }

    let (length, multiple) = match is_along_rows(axis) {
        true => (columns_in_a_slice(&stages, extent), fitted::SLICE_MULTIPLE),
        false if reuses_within_a_row(cx, &stages, &tracks) => (1.0, 1.0),
        false => (rows_in_a_slice(&stages, extent, points / extent), fitted::SLICE_ROWS),
    };
    let [counter, steps] = [0, 1].map(|at| Numbered::Slice.symbol(2 * sequence.step as usize + at));
    let all = Span::new(whole.first.clone(), whole.length());
    let work = (&sequence.hi - &sequence.lo) * &all.len * (points / extent).ceil() as i64;
    let may_be_few = all.len.as_constant().is_none() || extent / length < cx.most_workers();
    let may_shorten = length > multiple && may_be_few && !stages.iter().any(|stage| sums_follow_tiles(stage));
    let most_steps = if may_shorten { (length / multiple) as i64 } else { 1 };
    let step = length as i64 / most_steps;
    let chosen = may_shorten.then(|| {
        let for_each = all.len.ceil_div(Size::from(WORKERS).at_most(fitted::MOST_CHUNKS).at_least(1) * step);
        (steps, for_each.at_most(most_steps).at_least(1))
    });
    let width = if may_shorten { Size::from(steps) * step } else { step.into() };
    let widths = (1..=most_steps).rev().map(|steps| Size::constant(steps * step)).collect_vec();
    // With no slices there would be nothing to run the loop's checks on sizes.
    let count = all.len.ceil_div(&width).at_least(1);
    Ok(Slice {
        name,
        counter,
        parallel: if count == 1.into() { 0.into() } else { work - fitted::PARALLEL_CYCLES as i64 },
        count,
        chosen,
        tracks: stages.iter().map(|stage| stage.outputs[0].tensor).zip(tracks).collect(),
        span: all.tile_among(&counter.into(), &width, &widths),
        whole,
        length: length.min(extent),
    })
}

/// Whether the order of a stage's terms may depend on where tiles start: it has a guard on indices, or a sloping range.
fn sums_follow_tiles(stage: &Stage) -> bool {
    let has_guard = stage.body.iter().any(|(_, expr)| matches!(expr.node, Node::Exact(_)));
    !stage.reductions.is_empty() && (has_guard || stage.slope_axis().is_some())
}

/// Whether a loop has reductions, and one position along its tracks has all the reuse of their operands that matters.
fn reuses_within_a_row(cx: &Context, stages: &[&Stage], tracks: &[Track]) -> bool {
    let has_enough = |(stage, track): (&&Stage, &Track)| {
        let extents = cx.guess.extents(stage);
        let mut shared = stage.term_reads().filter(|read| read.reused_along.contains(track.axis));
        shared.all(|read| {
            let others = read.reused_along.iter().filter(|axis| *axis != track.axis);
            others.map(|axis| extents[axis]).product::<f64>() >= fitted::REUSE_WITHIN_A_ROW
        })
    };
    let reuses =
        stages.iter().flat_map(|stage| stage.term_reads()).any(|read| read.reused_along.contains(tracks[0].axis));
    reuses && stages.iter().zip(tracks).all(has_enough)
}

fn reduces(stages: &[&Stage]) -> bool {
    stages.iter().any(|stage| !stage.reductions.is_empty())
}

fn rounded_up(length: f64, multiple: f64) -> f64 {
    (length / multiple).ceil() * multiple
}

/// The length of a slice that is a part of every row.
fn columns_in_a_slice(stages: &[&Stage], extent: f64) -> f64 {
    let least = if reduces(stages) || extent < fitted::STREAMED_ROW { 0.0 } else { fitted::STREAMED_SLICE };
    rounded_up((extent / fitted::SLICES).max(least), fitted::SLICE_MULTIPLE).min(fitted::LONGEST_SLICE)
}

/// The length of a slice of whole rows, each of which has some points at every step.
fn rows_in_a_slice(stages: &[&Stage], extent: f64, points: f64) -> f64 {
    let calls = |stage: &&Stage| stage.body.iter().any(|(_, expr)| builtin(&expr.node, expr.ty).is_some());
    if reduces(stages) {
        rounded_up(extent / fitted::SLICES_WITH_REUSE, fitted::SLICE_ROWS).min(fitted::MOST_SLICE_ROWS)
    } else if points > fitted::BUSY_ROW {
        1.0
    } else if stages.iter().any(calls) {
        // A built-in wants whole vectors of rows.
        fitted::SLICE_ROWS
    } else {
        // A few rows hide each other's waits.
        fitted::SLICE_ROWS / 2.0
    }
}
