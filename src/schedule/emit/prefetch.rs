//! Keeps memory busy while a tile computes.
//!
//! The first nest of a group waits for its input and the last for its output, while those between work in cache and
//! leave memory idle. So the busiest of those asks for the next tile's input and for this tile's output as it goes.

use itertools::Itertools;

use crate::base::{AxisSet, Machine, Size, Symbol};
use crate::schedule::cost::builtin;
use crate::schedule::fitted;
use crate::schedule::plan::{Nest, Step, View};
use crate::schedule::route::small_step;
use crate::schedule::search::Context;
use crate::tc::{Guess, Load, all_exact};

/// Adds prefetches to the nests of a tile. `counter` steps to the next tile.
pub fn add(body: &mut [Step], counter: Symbol, guess: &Guess, machine: &Machine) {
    let mut nests: Vec<&mut Nest> = body.iter_mut().filter_map(Step::as_nest_mut).collect();
    // From a cache, the processor's own prefetcher keeps up. But it rests while built-ins run, and a far cache with it.
    let is_idle = machine.has_far_cache && nests.iter().any(|nest| calls_in_each_lane(nest));
    let near_bytes = if is_idle { fitted::SURELY_UNCACHED * machine.l2_bytes } else { machine.cached_bytes };
    let is_large = |view: &View| !view.slack && view.likely_bytes(guess) > near_bytes;
    let weight = |at: &usize| {
        let body = &nests[*at].stage.body;
        body.iter()
            .map(|(_, expr)| if builtin(&expr.node, expr.ty).is_some() { fitted::BUILTIN_WEIGHT } else { 1 })
            .sum::<usize>()
    };
    let fed = |at: &usize| streams(nests[*at], true).all(|(view, _)| !is_large(view));
    let alike = |at: &usize| (1..nests.len()).contains(at) && correspondence(nests[*at], nests[0]).is_some();
    let Some(busiest) = (0..nests.len()).filter(alike).max_by_key(|at| (fed(at), weight(at))) else { return };

    let mut addresses = Vec::new();
    for (at, nest) in nests.iter().enumerate() {
        let Some(axes) = correspondence(nests[busiest], nest) else { continue };
        let reads = streams(nest, false).filter(|_| at == 0).map(|stream| (stream, true));
        let writes = streams(nest, true).filter(|_| at > busiest).map(|stream| (stream, false));
        for ((view, address), next) in reads.chain(writes).filter(|((view, _), _)| is_large(view)) {
            let axis = |symbol| {
                let Symbol::Axis(axis) = symbol else { return None };
                let start = &nest.spans[axis as usize].as_ref()?.lo;
                let ahead = if next { start.replace(counter, &(Size::from(counter) + 1)) - start } else { 0.into() };
                Some(axes[axis as usize].map_or_else(|| start.clone(), Size::axis) + ahead)
            };
            addresses.extend((view.panel.is_none()).then(|| address.substitute(&axis)));
        }
    }
    addresses.sort_unstable();
    addresses.dedup();
    nests[busiest].prefetches = addresses;
}

/// Whether a nest calls a built-in at each of its points.
fn calls_in_each_lane(nest: &Nest) -> bool {
    let body = &nest.stage.body;
    let used = body.axes_used(AxisSet::EMPTY);
    body.iter()
        .zip(used)
        .any(|((_, expr), axes)| builtin(&expr.node, expr.ty).is_some() && moving_axes(nest).is_subset(axes))
}

/// The writes or the reads of a nest that are consecutive along its vectors and use all its axes.
fn streams(nest: &Nest, writes: bool) -> impl Iterator<Item = (&View, Size)> {
    let reads = nest.stage.loads().filter(move |_| !writes).map(|(_, load)| (load.tensor, &load.subscripts));
    let outputs = nest.stage.outputs.iter().filter(move |_| writes).map(|output| (output.tensor, &output.subscripts));
    reads.chain(outputs).filter_map(|(tensor, subscripts)| {
        let view = &nest.views[&tensor];
        let address = view.address(all_exact(subscripts)?);
        let consecutive = small_step(&address, nest.tile.vector?) == Some(view.element.bytes() as i64);
        (consecutive && moving_axes(nest).is_subset(address.axes())).then_some((view, address))
    })
}

/// The axes of a nest whose length is not just 1.
fn moving_axes(nest: &Nest) -> AxisSet {
    let long = |axis: &usize| nest.spans[*axis].as_ref().is_none_or(|span| span.len != 1.into());
    AxisSet::below(nest.spans.len()).filter(long)
}

/// For each long axis of `other`, the axis of `nest` with the same span, if the two cover one box the same way.
fn correspondence(nest: &Nest, other: &Nest) -> Option<Vec<Option<usize>>> {
    let mut free = moving_axes(nest);
    let mut axes = vec![None; other.spans.len()];
    for axis in moving_axes(other).iter() {
        let vectors = |own: usize| (nest.tile.vector == Some(own)) == (other.tile.vector == Some(axis));
        let own = free
            .iter()
            .find(|&own| nest.spans[own].is_some() && nest.spans[own] == other.spans[axis] && vectors(own))?;
        free = free - AxisSet::of(own);
        axes[axis] = Some(own);
    }
    free.is_empty().then_some(axes)
}

/// Packed constants, as a model's weights are, come from memory once in each call, and that is slower than a tile uses
/// them. So a nest takes all its rows through one panel, and meanwhile asks for the next at an even pace.
pub fn next_panel(nest: &mut Nest, cx: &Context) -> Option<()> {
    (cx.constant_bytes > fitted::L2_SHARE * cx.target.machine.l2_bytes).then_some(())?;
    let rank = nest.stage.parallel_rank();
    let vector = nest.tile.vector?;
    let rows = (0..rank).find(|&axis| axis != vector && nest.tile.unroll[axis] > 1)?;
    let term = (moving_axes(nest) - AxisSet::below(rank)).only()?;
    let (view, load, panel) = nest.stage.loads().find_map(|(_, load)| {
        let view = Some(&nest.views[&load.tensor]).filter(|view| view.constant)?;
        Some((view, load, view.panel.as_ref()?))
    })?;
    // Many rows make up for the wait.
    let most_rows = nest.spans[rows].as_ref()?.longest().unwrap_or(0);
    let extent = &view.shape[panel.dimension];
    let has_panels = extent.as_constant().is_none_or(|extent| extent > panel.width);
    (has_panels && most_rows <= fitted::PREFETCHED_PANEL_ROWS).then_some(())?;
    let terms = nest.spans[term].as_ref()?;
    let first_row = &nest.spans[rows].as_ref()?.lo;

    // Nothing past the last panel is asked for: each such request might search the page tables in vain.
    let mut subscripts = all_exact(&load.subscripts)?;
    let last = &view.origin[panel.dimension] + (extent - 1).floor_div(panel.width) * panel.width;
    subscripts[panel.dimension] = (&subscripts[panel.dimension] + panel.width).at_most(last);
    let start = view.address(subscripts).replace(Symbol::Axis(term as u32), &terms.lo);
    let passes = fitted::PANEL_PREFETCH_PASSES;
    let pace = (view.bytes(&panel.width.into()).as_constant()? + passes - 1) / passes;
    let pass = (Size::axis(rows) - first_row).floor_div(nest.tile.unroll[rows] as i64).at_most(passes - 1);
    let done = pass * &terms.most + Size::axis(term) - &terms.lo;
    nest.next_panels.push((start + done * pace, pace));
    nest.order[..rank].sort_by_key(|&axis| axis == rows);
    Some(())
}

/// A tile that takes many short rows of a matrix side by side reads one run of memory, but in an order that the
/// processor cannot follow. So it asks for the rows of a later tile in the order that they lie.
pub fn next_rows(nest: &mut Nest, cx: &Context) -> Option<()> {
    let vector = nest.tile.vector?;
    let term = *nest.order.iter().rfind(|&&axis| nest.stage.axes[axis].reduced && moving_axes(nest).contains(axis))?;
    let terms = nest.spans[term].as_ref()?;
    let has_chains = nest.stage.has_chains();
    (has_chains || vector == term).then_some(())?;
    let stream = |(_, load): (_, &Load)| {
        let view =
            Some(&nest.views[&load.tensor]).filter(|view| !view.slack && (has_chains || cx.is_streamed(view)))?;
        let address = view.address(all_exact(&load.subscripts)?);
        let across = (address.axes() & nest.stage.parallel_axes()).filter(|&axis| nest.tile.width(axis) > 1).only()?;
        let rows = nest.tile.width(across) as i64;
        let row = small_step(&address, across)?;
        let step = small_step(&address, term)?;
        (step > 0 && nest.stage.axes[term].length()? * step == row.into()).then_some(())?;
        (has_chains || (rows * row) as f64 <= cx.target.machine.l1_bytes).then_some(())?;
        let ahead = (fitted::PREFETCH_BYTES / (rows * row) + 1) * rows * row;
        let start = address.replace(Symbol::Axis(term as u32), &terms.lo) + ahead;
        let pace = rows * step;
        Some((load.tensor, (start + (Size::axis(term) - &terms.lo) * pace, pace * nest.tile.width(term) as i64)))
    };
    let streams = nest.stage.loads().filter_map(stream).unique_by(|(tensor, _)| *tensor);
    nest.next_panels.extend(streams.map(|(_, stream)| stream).collect_vec());
    Some(())
}

/// A tile that packs rows of a large matrix would first wait for them. So as it takes its own rows through each panel,
/// it asks for the rows that the next tile will pack there. `load` is what the packing reads.
pub fn next_source(nest: &mut Nest, view: &View, load: &Load, cx: &Context) -> Option<()> {
    let rank = nest.stage.parallel_rank();
    let vector = nest.tile.vector.filter(|&axis| axis < rank)?;
    let rows = (0..rank).find(|&axis| axis != vector && nest.tile.unroll[axis] > 1)?;
    let term = (moving_axes(nest) - AxisSet::below(rank)).only()?;
    let address = view.address(all_exact(&load.subscripts)?);
    let row = small_step(&address, vector)?;
    let step = small_step(&address, term)?;
    let is_dense = step > 0 && nest.stage.axes[term].length()? * step == row.into();
    (is_dense && !address.axes().contains(rows) && cx.is_streamed(view)).then_some(())?;

    let terms = nest.spans[term].as_ref()?;
    let tile = nest.spans[vector].as_ref()?;
    let passes = fitted::PREFETCH_PASSES;
    let pace = (nest.tile.width(vector) as i64 * step + passes - 1) / passes;
    let first_term = nest.stage.axes[term].lo.exact()?;
    let start = address.replace(Symbol::Axis(term as u32), first_term) + &tile.most * row;
    let pass = (Size::axis(rows) - &nest.spans[rows].as_ref()?.lo).floor_div(nest.tile.unroll[rows] as i64);
    let done = (&terms.lo - first_term) * passes + pass.at_most(passes - 1) * &terms.len + Size::axis(term) - &terms.lo;
    nest.next_panels.push((start + done * pace, pace * nest.tile.width(term) as i64));
    nest.order[..rank].sort_by_key(|&axis| axis == rows);
    Some(())
}

/// A long loop body leaves the processor too few loads in flight. So a nest asks for its own rows a little ahead.
pub fn own_rows(nest: &mut Nest) {
    nest.prefetches = streams(nest, false).map(|(_, address)| address + fitted::ROW_PREFETCH_BYTES).unique().collect();
}
