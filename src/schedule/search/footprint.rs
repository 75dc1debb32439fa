//! Describes a unit to the search for its tiles: what each member computes, reads, keeps and packs.

use itertools::Itertools;
use num_integer::lcm;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::unit::{Member, Unit};
use crate::base::AxisSet;
use crate::schedule::cost::tiles::{Amount, Cut, Footprint, Packing, Traffic};
use crate::schedule::fitted;
use crate::schedule::job::Access;
use crate::schedule::job::operands::{Operand, loads_in};
use crate::tc::TensorId;
use crate::tc::sharing::Reach;

/// The footprint of a unit.
pub fn of(cx: &Context, unit: &Unit) -> Footprint {
    let cuts = (0..unit.last().reaches.len()).map(|at| cut(cx, unit, at)).collect();
    let mut footprint = Footprint { cuts, threaded: cx.is_threaded(), ..Footprint::default() };
    let mut passes = FxHashMap::default();
    for member in &unit.members {
        footprint.compute.push(amount(cx, member, member.job.all_axes(), member.inner.cycles));
        add_operands(cx, &mut footprint, unit, member);
        add_accesses(cx, &mut footprint, unit, member, &mut passes);
    }
    footprint
}

fn cut(cx: &Context, unit: &Unit, at: usize) -> Cut {
    let extent = unit.extent(at);
    let multiple = multiple(unit, at) as f64;
    let is_known =
        |member: &Member| member.job.spans[member.reaches[at].axis].as_ref().is_some_and(|span| span.lengths.is_some());
    let own = unit.lengths.iter().find(|(axis, _)| *axis == unit.last().reaches[at].axis).map(|(_, length)| *length);
    let advised = cx.advice.tiles.get(unit.cut_name(at)).map(|&length| f64::from(length)).or(own);
    let advised = advised.map(|length| ((length / multiple).round().max(1.0) * multiple).min(extent));
    let fixed = if unit.counts_chunks(at) { Some(1.0) } else { advised };
    // Only a worker's first panel is waited for, since each asks for the next.
    let fixed = fixed.or(packs_weights_along(cx, unit, at).then_some(multiple.min(extent)));
    let is_few = cx.guess.few_rows(&unit.last().job.stage).contains(unit.last().reaches[at].axis);
    let chance_of_one = if is_few { fitted::CHANCE_OF_ONE_ROW } else { fitted::CHANCE_OF_SHORT };
    Cut { extent, multiple, guessed: !unit.members.iter().any(is_known), chance_of_one, fixed, divides: None }
}

/// Whether a cut runs across the panels of constants that come from memory, and are packed in every call.
fn packs_weights_along(cx: &Context, unit: &Unit, cut: usize) -> bool {
    unit.exactly_on(cut).filter(|(member, axis)| member.inner.tile.vector == Some(*axis)).any(|(member, _)| {
        let packs = member.inner.packs.iter().filter(|pack| !pack.kept && pack.has_panels(&member.job));
        let mut loads = packs.flat_map(|pack| loads_in(&member.job.stage.body, &pack.operand.nodes));
        loads.any(|(_, load)| {
            unit.tensors.views.get(&load.tensor).is_some_and(|view| view.constant && cx.is_streamed(view))
        })
    })
}

/// What a tile's length along a cut is a multiple of: whole register tiles of the costliest members, as far as that
/// keeps tiles small, and whole vectors of all.
fn multiple(unit: &Unit, cut: usize) -> usize {
    let total: f64 = unit.members.iter().map(|member| member.inner.cycles).sum();
    let matters = |member: &Member| {
        let with_one_lane = member.inner.cycles * member.inner.tile.lanes as f64;
        !member.job.stage.reductions.is_empty() || with_one_lane > fitted::NEGLIGIBLE_SHARE * total
    };
    let longest = fitted::LONGEST_MULTIPLE.min(unit.extent(cut) as usize / fitted::FEWEST_MULTIPLES);
    let has_quotients = unit.members.iter().flat_map(|member| &member.reaches).any(|reach| reach.divisor > 1);
    let members = unit.exactly_on(cut).filter(|(member, _)| matters(member));
    members.sorted_by(|a, b| b.0.inner.cycles.total_cmp(&a.0.inner.cycles)).fold(1, |multiple, (member, axis)| {
        let tile = &member.inner.tile;
        let of_tiles = lcm(multiple, tile.width(axis));
        let of_vectors = lcm(multiple, tile.width(axis) / tile.unroll[axis]);
        // A short axis is better shared among threads than kept whole for a member that takes little time.
        let is_minor = member.inner.cycles < fitted::MINOR_SHARE * total;
        let leaves_few = unit.extent(cut) < (fitted::FEWEST_MULTIPLES * of_tiles) as f64;
        let decides = multiple == 1 && !(is_minor && leaves_few);
        // Rows that only hide latency are not worth the halos that would make up for their larger tiles.
        let gives_way = has_quotients && tile.vector != Some(axis) && !member.job.stage.is_contraction();
        if !gives_way && (decides || of_tiles <= longest) { of_tiles } else { of_vectors }
    })
}

/// Adds the operands that a member sweeps, and those that it packs.
fn add_operands(cx: &Context, footprint: &mut Footprint, unit: &Unit, member: &Member) {
    let Member { job, inner, .. } = member;
    let body = &job.stage.body;
    let nest = footprint.compute.len() - 1;
    let bytes = |operand: &Operand, elements: f64| elements * body[operand.node].ty.bytes() as f64;
    // Operands with the same axes, such as the planes of a complex one, are swept together.
    let direct = inner.direct.iter().map(|operand| (operand, job.volume(job.spreading(operand.axes))));
    let operands = direct.chain(inner.packs.iter().map(|pack| (&pack.operand, pack.elements(job)))).collect_vec();
    for axes in operands.iter().map(|(operand, _)| operand.axes).unique() {
        let alike = operands.iter().filter(|(operand, _)| operand.axes == axes);
        let bytes = alike.map(|&(operand, elements)| bytes(operand, elements)).sum();
        footprint.swept.extend(swept(cx, member, axes, bytes).map(|bytes| (bytes, nest)));
    }
    let is_written = |tensor: TensorId| {
        unit.members.iter().flat_map(|one| &one.job.stage.outputs).any(|output| output.tensor == tensor)
    };
    for pack in &inner.packs {
        let operand = &pack.operand;
        let bytes = bytes(operand, pack.elements(job));
        let starts_on_panels = |(reach, cut): (&Reach, &Cut)| {
            let has_whole_panels = (cut.multiple as usize).is_multiple_of(inner.tile.width(reach.axis));
            !operand.axes.contains(reach.axis)
                || reach.is_identity() && (inner.tile.vector != Some(reach.axis) || has_whole_panels)
        };
        let shareable = (pack.kept || cx.is_threaded())
            && !job.chunked
            && job.skip.as_ref().is_none_or(|skip| Some(skip.axis) != inner.tile.vector)
            && !loads_in(body, &operand.nodes).any(|(_, load)| is_written(load.tensor))
            && member.reaches.iter().zip(&footprint.cuts).all(starts_on_panels);
        // A tile that has only some of a filter's taps still packs all of the image.
        let axes = if pack.is_by_axes() { operand.axes } else { job.spreading(operand.axes) };
        let block = member.blocking.as_ref().filter(|blocking| operand.axes.contains(blocking.axis));
        let windows = (operand.axes - axes) & job.windows();
        footprint.packings.push(Packing {
            cycles: with_windows(member, windows, amount(cx, member, axes, pack.cycles)),
            bytes: with_windows(member, windows, amount(cx, member, axes, bytes)),
            held: block.map_or(1.0, |blocking| blocking.share),
            shareable,
            kept: pack.kept && shareable,
        });
    }
}

/// An amount of an image, of which each tile also takes what some windows reach beyond it.
fn with_windows(member: &Member, windows: AxisSet, mut amount: Amount) -> Amount {
    let job = &member.job;
    for cut in amount.cuts.iter() {
        let axis = member.reaches[cut].axis;
        let sliding = windows.iter().filter(|&window| job.stage.slides_along(window).contains(axis));
        amount.halos.extend(sliding.map(|window| (cut, job.extents[window] - 1.0)));
    }
    amount
}

/// Of the bytes of operands, those that a member goes through again for each row, if its vectors come from them.
fn swept(cx: &Context, member: &Member, axes: AxisSet, bytes: f64) -> Option<Amount> {
    let Member { job, inner, blocking, .. } = member;
    axes.contains(inner.tile.vector?).then_some(())?;
    let block = blocking.as_ref().filter(|blocking| axes.contains(blocking.axis));
    // The loops over the axes that are neither in the tile nor reused lie outside the sweep.
    let axes = job.spreading(axes);
    let outside = (axes & job.stage.parallel_axes()).filter(|&axis| inner.tile.width(axis) == 1);
    let bytes = bytes * block.map_or(1.0, |blocking| blocking.share) / job.volume(outside);
    Some(amount(cx, member, axes - outside, bytes))
}

/// Adds what a member reads and writes, but for its packs.
/// `passes` counts the members that touch each part of a tensor.
fn add_accesses(
    cx: &Context,
    footprint: &mut Footprint,
    unit: &Unit,
    member: &Member,
    passes: &mut FxHashMap<(TensorId, AxisSet), usize>,
) {
    let job = &member.job;
    let accesses = Access::all(job, &unit.tensors.views, &cx.guess, &job.axes_used());
    let is_packed = |node| member.inner.packs.iter().any(|pack| pack.operand.nodes.contains(&node));
    let mut seen = FxHashSet::default();
    for access in accesses.iter().filter(|one| !one.node.is_some_and(is_packed) && seen.insert((one.tensor, one.axes)))
    {
        let axes = job.spreading(access.axes);
        let bytes = amount(cx, member, axes, job.volume(axes) * access.bytes);
        let pass = passes.entry((access.tensor, bytes.cuts)).or_default();
        *pass += 1;
        if unit.tensors.is_local(access.tensor) {
            footprint.held.extend((!access.is_read()).then_some(bytes));
        } else if *pass == 1 {
            if !access.is_read() && member.blocking.is_some() {
                footprint.held.push(Amount { whole: fitted::STREAMED_SHARE * bytes.whole, ..bytes.clone() });
            }
            footprint.traffic.push(traffic(member, access, bytes));
        } else if *pass == 2 {
            footprint.held.push(bytes);
        }
    }
}

/// The first pass of a tile over some bytes.
fn traffic(member: &Member, access: &Access, bytes: Amount) -> Traffic {
    let job = &member.job;
    let moving = job.spreading(access.axes) & job.long_axes();
    let mut run = Vec::new();
    let mut covered = access.bytes;
    for axis in moving.iter().sorted_by(|&a, &b| access.distance(a).total_cmp(&access.distance(b))) {
        // A gap that is no longer than what came before does not end a run.
        if access.distance(axis) > 2.0 * covered {
            break;
        }
        covered *= job.extents[axis];
        run.push((job.extents[axis], member.reaches.iter().position(|reach| reach.axis == axis)));
    }
    let reduces = !job.stage.reductions.is_empty();
    let is_across = member.inner.tile.vector.is_some_and(|vector| access.distance(vector) >= fitted::FAR_BYTES);
    let element = access.bytes * if is_across && access.is_read() && !reduces { fitted::TRANSPOSED_RUNS } else { 1.0 };
    let exposed = match reduces && job.volume(job.all_axes() - access.axes) >= fitted::MUCH_REUSE {
        true if access.is_read() => fitted::EXPOSED_READ,
        true => fitted::EXPOSED_WRITE,
        false => 1.0,
    };
    Traffic { bytes, element, run, exposed }
}

/// An amount that is spread over some axes of a member.
fn amount(cx: &Context, member: &Member, axes: AxisSet, whole: f64) -> Amount {
    let mut amount = Amount { whole, ..Amount::default() };
    if let Some(skip) = member.job.skip.as_ref().filter(|_| axes == member.job.all_axes()) {
        amount.diagonal = member.reaches.iter().position(|reach| skip.inside[0].axes().contains(reach.axis));
    }
    for (cut, reach) in
        member.reaches.iter().enumerate().filter(|(_, reach)| axes.contains(reach.axis) && reach.scale > 0)
    {
        amount.cuts |= AxisSet::of(cut);
        if !reach.is_identity() {
            // On average half a register tile is computed twice as well.
            let overlap = (member.inner.tile.width(reach.axis) as f64 - 1.0) / 2.0;
            let divisor = reach.divisor as f64;
            let halo = cx.guess.value(&(&reach.after - &reach.before)) + overlap * divisor + (divisor - 1.0);
            amount.halos.push((cut, halo / reach.scale as f64));
        }
    }
    amount
}
