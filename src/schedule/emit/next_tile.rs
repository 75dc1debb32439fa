//! Fetches what the next tile will touch while this one's contractions run.
//!
//! A contraction goes through its operands and results in an order that the processor's own prefetcher cannot follow.
//! So each of its register tiles first asks for a *burst* of the next tile's lines, in the order that they lie.

use itertools::Itertools;

use crate::base::{Machine, Size, Symbol};
use crate::schedule::fitted;
use crate::schedule::plan::{Nest, NextTile, Step, View};
use crate::tc::{Guess, Subscript, all_exact};

/// No more regions than this are fetched for one tile.
const MAX_REGIONS: usize = 4;

/// Some runs of consecutive bytes, evenly spaced.
#[derive(PartialEq)]
struct Region {
    start: Size,
    run_bytes: Size,
    runs: Size,
    stride: Size,
}

/// Has the contractions among the steps of a tile fetch for the tile that `counter` steps to, unless they
/// already fetch their weights.
pub fn add(body: &mut [Step], counter: Symbol, guess: &Guess, machine: &Machine) {
    let nests = body.iter().filter_map(Step::as_nest);
    if nests.clone().any(|nest| !nest.next_panels.is_empty()) {
        return;
    }
    let mut regions: Vec<Region> = Vec::new();
    for region in nests.flat_map(|nest| regions_of(nest, guess, machine)).filter(|region| region.start.uses(counter)) {
        if !regions.iter().any(|other| other.start == region.start) {
            regions.push(region);
        }
    }
    let bytes = |region: &Region| guess.value(&region.run_bytes) * guess.value(&region.runs);
    let is_small = |region: &Region| bytes(region) <= fitted::NEXT_TILE_SHARE * machine.l2_bytes;
    // A lone nest goes through a run in order, so it can fetch a little ahead of itself, however long that is.
    let is_alone = body.len() == 1;
    regions.retain(|region| is_small(region) || is_alone && region.runs == 1.into());
    regions.sort_by(|a, b| bytes(b).total_cmp(&bytes(a)));
    regions.truncate(MAX_REGIONS);

    let hosts = body.iter_mut().filter_map(Step::as_nest_mut);
    let mut hosts = hosts.filter(|nest| nest.stage.is_contraction()).collect_vec();
    let bursts: f64 = hosts.iter().map(|nest| guess.value(&register_tiles(nest))).sum();
    let mut before = Size::constant(0);
    for nest in &mut hosts {
        for region in &regions {
            let run_lines = region.run_bytes.ceil_div(machine.line_bytes as i64);
            let in_run = (bursts / guess.value(&region.runs).max(1.0)).floor().max(1.0);
            let lines = (guess.value(&run_lines) / in_run).ceil().clamp(1.0, fitted::LONGEST_BURST) as i64;
            nest.next_tile.push(NextTile {
                start: match is_small(region) {
                    true => region.start.replace(counter, &(Size::from(counter) + 1)),
                    false => &region.start + machine.l1_bytes as i64 / 2,
                },
                runs: region.runs.clone(),
                stride: region.stride.clone(),
                bursts_in_run: run_lines.ceil_div(lines).at_least(1),
                lines,
                bursts_before: before.clone(),
            });
        }
        before = before + register_tiles(nest);
    }
}

/// How many register tiles a nest has at most.
fn register_tiles(nest: &Nest) -> Size {
    let spans = nest.spans[..nest.stage.parallel_rank()].iter().enumerate();
    spans.filter_map(|(axis, span)| Some(span.as_ref()?.most.ceil_div(nest.tile.width(axis) as i64))).product()
}

/// What a nest touches of the tensors that come from memory. From a cache, the processor keeps up by itself.
fn regions_of<'a>(nest: &'a Nest, guess: &'a Guess, machine: &'a Machine) -> impl Iterator<Item = Region> + 'a {
    nest.stage.accesses().filter_map(move |(tensor, subscripts, _)| {
        let view = &nest.views[&tensor];
        is_far(view, guess, machine).then(|| region(nest, view, subscripts, guess)).flatten()
    })
}

fn is_far(view: &View, guess: &Guess, machine: &Machine) -> bool {
    view.likely_bytes(guess) > machine.cached_bytes && !view.slack && view.panel.is_none()
}

/// The region of one access, if it is affine and has such a shape.
fn region(nest: &Nest, view: &View, subscripts: &[Subscript], guess: &Guess) -> Option<Region> {
    let mut start = view.address(all_exact(subscripts)?);
    let mut steps = Vec::new();
    for axis in start.axes().iter() {
        let span = nest.spans[axis].as_ref()?;
        let (step, rest) = start.linear(Symbol::Axis(axis as u32))?;
        (!step.has_axes() && !span.follows_chunk() && guess.value(&step) > 0.0).then_some(())?;
        start = rest + &step * &span.lo;
        steps.extend((guess.value(&span.most) > 1.0).then(|| (step, span.most.clone())));
    }
    steps.sort_by(|a, b| guess.value(&a.0).total_cmp(&guess.value(&b.0)));
    let mut region = Region { start, run_bytes: view.bytes(&1.into()), runs: 1.into(), stride: 0.into() };
    for (step, count) in steps {
        let is_within = |bytes: &Size| guess.value(&step) <= guess.value(bytes);
        if region.runs == 1.into() && is_within(&region.run_bytes) {
            region.run_bytes = region.run_bytes + step * (count - 1);
        } else if region.runs == 1.into() {
            (region.runs, region.stride) = (count, step);
        } else if step == &region.stride * &region.runs {
            region.runs = region.runs * count;
        } else {
            return None;
        }
    }
    let sizes = [&region.start, &region.run_bytes, &(&region.runs * &region.run_bytes)];
    (!sizes.iter().any(|size| size.overflows()) && guess.value(&region.run_bytes) >= fitted::SHORTEST_RUN)
        .then_some(region)
}
