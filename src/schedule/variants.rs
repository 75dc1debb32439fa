//! Finds the dynamic sizes whose small values get schedules of their own, and those values.
//!
//! Code for a dynamic size lays its vectors along rows, and takes them to be long. Rows of three would fill few lanes,
//! and pay for a whole row's loops, so they need vectors that go across rows. And the loops over a filter's taps are
//! too short to run well unless they are unrolled.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::job::Job;
use super::plan::{MAX_CHANNELS, Nest, Schedule};
use crate::base::{Arch, AxisSet, Isa, Size, Symbol, Target};
use crate::tc::Stage;

/// A kernel with more nests than this gets no such schedules, since each is one more compilation.
const MAX_NESTS: usize = 24;

/// The commonest sides of a filter. A contraction has channels to loop over, so it gets a schedule only for the first.
const USUAL_TAPS: [i64; 2] = [3, 5];

/// The numbers of some sizes, and the ranges that get a schedule if all of those sizes lie in one.
pub fn choose(schedule: &Schedule, target: &Target) -> Option<(Vec<u32>, Vec<RangeInclusive<i64>>)> {
    // That code is only for old processors, and an object has two versions of it.
    let is_fallback = target.arch == Arch::X86_64 && target.isa == Isa::Portable;
    let nests = schedule.nests();
    (nests.len() <= MAX_NESTS && !is_fallback && schedule.kept_bytes == 0).then_some(())?;

    let filters = nests.iter().map(|nest| &nest.stage).filter(|stage| !taps_of(stage).is_empty()).collect_vec();
    if !filters.is_empty() {
        let sides =
            &USUAL_TAPS[..if filters.iter().all(|stage| stage.is_contraction()) { 1 } else { USUAL_TAPS.len() }];
        let taps = filters.into_iter().flat_map(taps_of).unique().collect();
        return Some((taps, sides.iter().map(|&side| side..=side).collect()));
    }
    // A contraction chooses among its axes, and has a second schedule for few rows.
    (!nests.iter().any(|nest| nest.stage.is_contraction())).then_some(())?;
    let counts = nests.into_iter().filter_map(rows_of).counts();
    let (size, _) = counts.into_iter().max_by_key(|&(size, count)| (count, size))?;
    Some((vec![size], row_lengths(target).collect()))
}

/// The numbers of the sizes that count the taps of a filter, or of its gradient. A dense gradient needs none unrolled.
fn taps_of(stage: &Stage) -> Vec<u32> {
    let taps = |axis: usize| match stage.is_window(axis) {
        true => AxisSet::of(axis),
        false if stage.is_contraction() => AxisSet::EMPTY,
        false => stage.slides_along(axis),
    };
    let number = |axis: usize| match stage.axes[axis].length()?.as_symbol()? {
        Symbol::Size(number) => Some(number),
        _ => None,
    };
    (0..stage.axes.len()).map(taps).collect::<AxisSet>().iter().filter_map(number).collect()
}

/// The ranges of lengths of rows that have schedules of their own: a few channels, one vector and two.
fn row_lengths(target: &Target) -> impl Iterator<Item = RangeInclusive<i64>> {
    let channels = MAX_CHANNELS as i64;
    let lanes = ((target.vector_bytes() / size_of::<f32>()) as i64).max(2 * channels);
    (1..=channels).map(|length| length..=length).chain([channels + 1..=lanes, lanes + 1..=2 * lanes])
}

/// Tells a job's spans what values the size may have, so that its rows need no loops.
pub(super) fn bound(job: &mut Job, size: Symbol, values: &RangeInclusive<i64>) {
    for span in job.spans.iter_mut().flatten().filter(|span| span.len == size.into()) {
        span.len = span.len.at_least(*values.start());
        span.most = (*values.end()).into();
    }
}

/// The size along a nest's vectors, if it takes many such rows, each by itself.
fn rows_of(nest: &Nest) -> Option<u32> {
    let axis = nest.tile.vector?;
    let length = nest.stage.axes[axis].length()?.as_symbol()?;
    let Symbol::Size(number) = length else { return None };
    let span = nest.spans[axis].as_ref()?;
    let is_chunk = nest.stage.axes[axis].reduced && span.lo.as_constant().is_none();
    let is_one_row = !span.most.any_symbol(|symbol| symbol != length) && !is_chunk;
    let is_long = |other: usize| nest.stage.axes[other].length().is_none_or(|length| length.as_constant() != Some(1));
    let is_joined =
        |other: usize| nest.spans[other].as_ref().is_some_and(|span| span.len == 1.into() && span.lo == 0.into());
    let has_rows = (0..nest.spans.len()).any(|other| other != axis && is_long(other) && !is_joined(other));
    let slides = |subscript: &Size| subscript.axes().contains(axis) && *subscript != Size::axis(axis);
    (is_one_row && has_rows && !nest.stage.exact_reads().any(slides)).then_some(number)
}
