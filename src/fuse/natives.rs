//! The constraints and rewrites that the rules call, under the names that they call them by.

use std::borrow::Cow;

use super::graph::{Graph, State};
use super::online::Online;
use super::picked::Picks;
use super::stream::{Cut, Selection};
use super::{
    gather, idle_steps, inline, join, patches, reorder, scan, separate, share, shared_calls, sides, simplify, taps,
    time, unroll,
};
use crate::ir::{Module, OpId};
use crate::rewrite::{Entity, Kind, Natives};
use crate::tc::splice::Halves;
use crate::tc::{For, Func, Guess, Op, Stage, TensorId};

const ONE: &[Kind] = &[Kind::Op];
const TWO: &[Kind] = &[Kind::Op, Kind::Op];

pub fn natives() -> Natives<State> {
    Natives::new()
        .constraint("has_unused_output", ONE, |s, m, of| test_stage(s, m, of, simplify::has_unused_output))
        .constraint("has_needless_base", ONE, |s, m, of| test_stage(s, m, of, simplify::has_needless_base))
        .constraint("has_shifted_range", ONE, |s, m, of| test_stage(s, m, of, simplify::has_shifted_range))
        .constraint("reads_constant_tensor", ONE, |s, m, of| test_stage(s, m, of, simplify::reads_constant_tensor))
        .constraint("has_few_terms", ONE, |s, m, of| test_stage(s, m, of, unroll::has_few_terms))
        .constraint("is_matrix_product", ONE, |s, m, of| test_stage(s, m, of, unroll::is_matrix_product))
        .constraint("has_cheaper_order", ONE, |s, m, of| test_stage(s, m, of, reorder::has_cheaper_order))
        .constraint("has_scattered_factors", ONE, |s, m, of| test_stage(s, m, of, sides::has_scattered_factors))
        .constraint("is_separable", ONE, |s, m, of| test_stage(s, m, of, separate::is_separable))
        .constraint("can_inline", ONE, |s, m, of| inline::can_inline(s.graph(m), of[0].op()))
        .constraint("is_cheap", ONE, |s, m, of| inline::is_cheap(s.graph(m), of[0].op()))
        .constraint("has_one_user", ONE, |s, m, of| s.graph(m).has_one_user(of[0].op()))
        .constraint("is_read_once_by", TWO, |s, m, of| test_stages(s, m, of, inline::is_read_once_by))
        .constraint("is_packed_by", TWO, |s, m, of| test_stages(s, m, of, inline::is_packed_by))
        .constraint("reduces", ONE, |s, m, of| test_stage(s, m, of, |_, stage| !stage.reductions.is_empty()))
        .constraint("can_continue", TWO, |s, m, of| join::can_continue(s.graph(m), of[0].op(), of[1].op()))
        .constraint("can_share_loops", TWO, |s, m, of| share::can_share_loops(s.graph(m), of[0].op(), of[1].op()))
        .constraint("picks_few", TWO, |s, m, of| Picks::new(s.graph(m), of[0].op(), of[1].op()).is_some())
        .constraint("weighs_long_rows", ONE, |s, m, of| Online::new(s.graph(m), of[0].op()).is_some())
        .constraint("sweeps_a_large_grid", ONE, |s, m, of| time::sweeps_a_large_grid(s.graph(m), of[0].op()))
        .constraint("has_idle_steps", ONE, |s, m, of| idle_steps::has_idle_steps(s.graph(m), of[0].op()))
        .constraint("is_running_fold", ONE, |s, m, of| test_stage(s, m, of, scan::is_running_fold))
        .constraint("is_a_convolution", ONE, |s, m, of| gather::is_a_convolution(s.graph(m), of[0].op()))
        .constraint("scatters_small_images", ONE, |s, m, of| patches::scatters_small_images(s.graph(m), of[0].op()))
        .constraint("shares_a_call", ONE, |s, m, of| test_stage(s, m, of, shared_calls::shares_a_call))
        .constraint("has_overlapping_windows", ONE, |s, m, of| test_stage(s, m, of, taps::has_overlapping_windows))
        .constraint("has_independent_axes", ONE, |s, m, of| share::has_independent_axes(s.graph(m), of[0].op()))
        .constraint("selects_from_many_rows", ONE, |s, m, of| {
            Selection::new(s.graph(m), of[0].op()).is_some_and(|selection| selection.row_blocks().is_some())
        })
        .constraint("selects_from_long_rows", ONE, |s, m, of| {
            Selection::new(s.graph(m), of[0].op()).is_some_and(|selection| selection.block_width().is_some())
        })
        .constraint_with_results("sibling", ONE, ONE, |s, m, of| {
            join::sibling(s.graph(m), of[0].op()).map(|op| vec![Entity::Op(op)])
        })
        .rewrite("drop_unused_outputs", ONE, &[], |s, r, of| drop_unused(s, r.module, of[0].op()))
        .rewrite("drop_needless_bases", ONE, &[], |s, r, of| change(s, r.module, of, simplify::drop_needless_bases))
        .rewrite("start_at_zero", ONE, &[], |s, r, of| change(s, r.module, of, simplify::start_at_zero))
        .rewrite("fold_constant_reads", ONE, &[], |s, r, of| change(s, r.module, of, simplify::fold_constant_reads))
        .rewrite("gather_factors", ONE, &[], |s, r, of| change(s, r.module, of, sides::gather_factors))
        .rewrite("unroll", ONE, &[], |s, r, of| change(s, r.module, of, unroll::unroll))
        .rewrite("inline", ONE, &[], |s, r, of| inline_into_readers(s, r.module, of[0].op()))
        .rewrite("split_contraction", ONE, &[], |s, r, of| split(s, r.module, of[0].op(), reorder::split))
        .rewrite("separate", ONE, &[], |s, r, of| split(s, r.module, of[0].op(), separate::split))
        .rewrite("cut_rows", ONE, &[], |s, r, of| in_blocks(s, r.module, of[0].op(), Cut::Rows))
        .rewrite("cut_columns", ONE, &[], |s, r, of| in_blocks(s, r.module, of[0].op(), Cut::Columns))
        .rewrite("as_scan", ONE, &[], |s, r, of| expand(s, r.module, of, |func, _, stage| scan::as_scan(func, stage)))
        .rewrite("as_gather", ONE, &[], |s, r, of| expand(s, r.module, of, gather::as_gather))
        .rewrite("by_patches", ONE, &[], |s, r, of| expand(s, r.module, of, patches::by_patches))
        .rewrite("detach_call", ONE, &[], |s, r, of| expand(s, r.module, of, shared_calls::detach_call))
        .rewrite("by_taps", ONE, &[], |s, r, of| expand(s, r.module, of, taps::by_taps))
        .rewrite("compute_picks", TWO, &[], |s, r, of| compute_picks(s, r.module, of[0].op(), of[1].op()))
        .rewrite("take_online", ONE, &[], |s, r, of| take_online(s, r.module, of[0].op()))
        .rewrite("tile_time", ONE, &[], |s, r, of| change_loop(s, r.module, of[0].op(), time::tiled))
        .rewrite("skip_idle_steps", ONE, &[], |s, r, of| change_loop(s, r.module, of[0].op(), idle_steps::by_blocks))
        .rewrite("group_loop", ONE, &[], |s, r, of| group_loop(s, r.module, of[0].op()))
        .rewrite("join", TWO, &[], |s, r, of| combine(s, r.module, of, |g, a, b| join::join(g, a, b).map(Op::Stage)))
        .rewrite("group", TWO, &[], |s, r, of| combine(s, r.module, of, share::group))
}

/// What a rewrite gives: no results, or why it does not apply.
type Outcome = Result<Vec<Entity>, String>;

const MISAPPLIED: &str = "lacks a constraint that its rewrite needs";

fn test_stage(state: &State, module: &Module, arguments: &[Entity], test: fn(Graph, &Stage) -> bool) -> bool {
    let graph = state.graph(module);
    graph.stage(arguments[0].op()).is_some_and(|stage| test(graph, stage))
}

fn test_stages(state: &State, module: &Module, arguments: &[Entity], test: fn(&Stage, &Stage) -> bool) -> bool {
    let [first, second] = [0, 1].map(|at| state.graph(module).stage(arguments[at].op()));
    first.zip(second).is_some_and(|(first, second)| test(first, second))
}

/// Replaces a stage by another.
fn change(
    state: &mut State,
    module: &mut Module,
    arguments: &[Entity],
    new: fn(Graph, &Stage) -> Option<Stage>,
) -> Outcome {
    let (graph, op) = (state.graph(module), arguments[0].op());
    let stage = graph.stage(op).and_then(|stage| new(graph, stage)).ok_or(MISAPPLIED)?;
    state.record([op]);
    state.replace(module, &[op], [Op::Stage(stage)]);
    Ok(Vec::new())
}

/// Makes one operation of the root and an earlier one.
fn combine(
    state: &mut State,
    module: &mut Module,
    arguments: &[Entity],
    new: fn(Graph, OpId, OpId) -> Option<Op>,
) -> Outcome {
    let (graph, first, second) = (state.graph(module), arguments[1].op(), arguments[0].op());
    let (both, in_the_way) = new(graph, first, second).zip(graph.in_the_way(first, second)).ok_or(MISAPPLIED)?;
    state.record([first, second]);
    in_the_way.into_iter().rev().for_each(|op| module.move_after(op, second));
    state.replace(module, &[first, second], [both]);
    Ok(Vec::new())
}

fn drop_unused(state: &mut State, module: &mut Module, op: OpId) -> Outcome {
    let graph = state.graph(module);
    let (unused, rest) = simplify::drop_unused_outputs(graph, graph.stage(op).ok_or(MISAPPLIED)?);
    state.changes.push(unused);
    state.replace(module, &[op], rest.map(Op::Stage));
    Ok(Vec::new())
}

fn inline_into_readers(state: &mut State, module: &mut Module, map: OpId) -> Outcome {
    let readers = inline::inline(state.graph(module), map).ok_or(MISAPPLIED)?;
    state.record([map].into_iter().chain(readers.iter().map(|(op, _)| *op)));
    for (op, stage) in readers {
        state.replace(module, &[op], [Op::Stage(stage)]);
    }
    state.replace(module, &[map], []);
    Ok(Vec::new())
}

/// Makes two stages of one, with new tensors between them.
fn split(
    state: &mut State,
    module: &mut Module,
    op: OpId,
    halves: fn(Graph, &Stage, TensorId) -> Option<Halves>,
) -> Outcome {
    let graph = state.graph(module);
    let split = graph.stage(op).and_then(|stage| halves(graph, stage, graph.func().tensors.next_key()));
    let (partials, stages) = split.ok_or(MISAPPLIED)?;
    partials.into_iter().for_each(|partial| _ = state.draft.func.tensors.push(partial));
    state.record([op]);
    state.replace(module, &[op], stages.map(Op::Stage));
    Ok(Vec::new())
}

/// Replaces a sort, and the stages that compute its input, by a loop over blocks.
fn in_blocks(state: &mut State, module: &mut Module, op: OpId, cut: Cut) -> Outcome {
    let selection = Selection::new(state.graph(module), op).ok_or(MISAPPLIED)?;
    let feeders = selection.feeders(state.graph(module), op, cut);
    let stages: Vec<OpId> = [selection.producer].into_iter().chain(feeders.iter().map(|feeder| feeder.op)).collect();
    let new = selection.in_blocks(&mut state.draft.func, cut, feeders).ok_or(MISAPPLIED)?;
    state.record(stages.iter().rev().copied().chain([op]));
    state.replace(module, &[op], new);
    state.replace(module, &stages, []);
    Ok(Vec::new())
}

/// Replaces a maximum, the sums that it weights and the stages that compute their inputs by a loop over blocks.
fn take_online(state: &mut State, module: &mut Module, op: OpId) -> Outcome {
    let online = Online::new(state.graph(module), op).ok_or(MISAPPLIED)?;
    let old: Vec<OpId> = online.feeders.iter().rev().map(|feeder| feeder.op).chain(online.ops.clone()).collect();
    let new = online.in_blocks(&mut state.draft.func);
    state.record(old.clone());
    state.replace(module, &old, new);
    Ok(Vec::new())
}

/// Replaces a stage by several operations, which may define new tensors.
fn expand(
    state: &mut State,
    module: &mut Module,
    arguments: &[Entity],
    new: fn(&mut Func, &Guess, &Stage) -> Option<Vec<Op>>,
) -> Outcome {
    let op = arguments[0].op();
    let stage = state.graph(module).stage(op).ok_or(MISAPPLIED)?.clone();
    let ops = new(&mut state.draft.func, &state.guess, &stage).ok_or(MISAPPLIED)?;
    state.record([op]);
    state.replace(module, &[op], ops);
    Ok(Vec::new())
}

fn compute_picks(state: &mut State, module: &mut Module, producer: OpId, reader: OpId) -> Outcome {
    let picks = Picks::new(state.graph(module), reader, producer).ok_or(MISAPPLIED)?;
    let stages = picks.stages(&mut state.draft.func).ok_or(MISAPPLIED)?;
    state.record([producer, reader]);
    state.replace(module, &[reader], stages.into_iter().map(Op::Stage));
    state.replace(module, &[producer], []);
    Ok(Vec::new())
}

/// Replaces a loop by others.
fn change_loop(
    state: &mut State,
    module: &mut Module,
    op: OpId,
    new: fn(&mut Func, &For) -> Option<Vec<Op>>,
) -> Outcome {
    let Some(Op::For(old)) = state.draft.collect(module, op).map(Cow::into_owned) else {
        return Err(MISAPPLIED.into());
    };
    let loops = new(&mut state.draft.func, &old).ok_or(MISAPPLIED)?;
    state.record([op]);
    state.replace(module, &[op], loops);
    Ok(Vec::new())
}

fn group_loop(state: &mut State, module: &mut Module, op: OpId) -> Outcome {
    let group = share::group_loop(state.graph(module), op).ok_or(MISAPPLIED)?;
    state.record([op]);
    state.replace(module, &[op], [group]);
    Ok(Vec::new())
}
