//! Time tiling: takes several steps of a loop at once, so that they share tiles and read a large grid once for all.
//!
//! ```text
//! for t in 0:T { U = step(U) }     becomes     for t in 0:T / 4 { A = step(U)  B = step(A)  C = step(B)  U = step(C) }
//!                                              for t in 0:T % 4 { U = step(U) }
//! ```
//! Each stage is first made to write all of its tensor, as those that share tiles must. Legal when all steps are alike.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::graph::Graph;
use crate::base::{ScalarType, Size, Symbol, read_type};
use crate::ir::OpId;
use crate::tc::sharing::{shared_axes, whole_output};
use crate::tc::splice::{identity, with_axes};
use crate::tc::{Axis, Carried, Compare, For, Func, Load, Node, Op, Stage, TensorId, replace_uses};

/// The steps that are taken at once. More would save little traffic, and add to the halos and to the code.
const STEPS: i64 = 4;
/// The same for a grid of three dimensions or more, where a tile that fits in cache is mostly halo.
const STEPS_IN_SPACE: i64 = 2;
/// A loop with more stages than this is left alone, since each is compiled once for each step.
const MAX_STAGES: usize = 3;
/// Tensors of fewer bytes than this stay in a last-level cache from step to step, twice over.
const LEAST_BYTES: f64 = 12.0 * 1024.0 * 1024.0;

/// Whether a loop sweeps tensors that no cache holds, in steps that can share tiles.
pub fn sweeps_a_large_grid(graph: Graph, op: OpId) -> bool {
    let (func, guess) = (graph.func(), &graph.state.guess);
    let Some(Op::For(header)) = graph.view(op) else { return false };
    let bytes = |carried: &Carried| {
        let tensor = &func.tensors[carried.init];
        guess.elements(&tensor.shape) * tensor.element.bytes() as f64
    };
    let is_worthwhile = header.carried.iter().map(bytes).sum::<f64>() >= LEAST_BYTES
        && guess.value(&(&header.hi - &header.lo)) >= STEPS as f64;
    let whole = is_worthwhile.then(|| graph.state.draft.collect(graph.module, op)).flatten();
    matches!(whole.as_deref(), Some(Op::For(sweep)) if tiled(&mut func.clone(), sweep).is_some())
}

/// The loop that takes several steps at once, and the one for any that are left.
pub fn tiled(func: &mut Func, sweep: &For) -> Option<Vec<Op>> {
    (!sweep.is_conditional && sweep.body.len() <= MAX_STAGES).then_some(())?;
    let is_alike = |stage: &&Stage| !uses(stage, Symbol::Step(sweep.step));
    let whole = |op: &Op| over_all_elements(func, op.as_stage().filter(is_alike)?);
    let stages: Vec<Stage> = sweep.body.iter().map(whole).collect::<Option<_>>()?;
    let written = stages.iter().flat_map(|stage| &stage.outputs).map(|output| &func.tensors[output.tensor]);
    // A loop that writes a tensor twice takes several steps already.
    written.clone().map(|tensor| &tensor.name).all_unique().then_some(())?;
    let steps = if written.map(|tensor| tensor.shape.len()).max()? > 2 { STEPS_IN_SPACE } else { STEPS };

    let befores = sweep.carried.iter().map(|carried| func.twin(carried.before)).collect_vec();
    let (mut body, mut current) = (Vec::new(), befores.clone());
    for _ in 0..steps {
        let mut names: FxHashMap<_, _> = sweep.carried.iter().map(|carried| carried.before).zip(current).collect();
        body.extend(stages.iter().map(|stage| renamed(func, stage, &mut names)));
        current = sweep.carried.iter().map(|carried| *names.get(&carried.after).unwrap_or(&carried.after)).collect();
    }
    // What a later stage reads has a halo, so each tile's own part is copied out of it.
    for after in &mut current {
        if body.iter().any(|op| op.captures().contains(after)) {
            let kept = func.twin(*after);
            body.push(Op::Stage(func.copy(std::mem::replace(after, kept), kept)));
        }
    }
    (!shared_axes(func, &body.iter().filter_map(Op::as_stage).collect_vec()).is_empty()).then_some(())?;

    let count = (&sweep.hi - &sweep.lo).at_least(0).floor_div(steps);
    let mut rest = For { lo: &sweep.lo + &count * steps, ..sweep.clone() };
    let has_rest = rest.lo != rest.hi;
    let carry = |((carried, before), after): ((&mut Carried, TensorId), TensorId)| {
        let result = if has_rest { func.twin(carried.result) } else { carried.result };
        Carried { init: std::mem::replace(&mut carried.init, result), before, after, result }
    };
    let carried = rest.carried.iter_mut().zip(befores).zip(current).map(carry).collect();
    let several = Op::each(&sweep.name, func.new_step(), 0.into()..count, carried, body);
    Some([several].into_iter().chain(has_rest.then_some(Op::For(rest))).collect())
}

/// Whether any exact expression of a stage uses a symbol.
fn uses(stage: &Stage, symbol: Symbol) -> bool {
    let found = std::cell::Cell::new(false);
    stage.clone().substitute(|size| {
        found.set(found.get() || size.uses(symbol));
        size.clone()
    });
    found.get()
}

/// A stage that defines new tensors, and reads those that `names` gives. Its own are added to them.
fn renamed(func: &mut Func, stage: &Stage, names: &mut FxHashMap<TensorId, TensorId>) -> Op {
    let mut stage = stage.clone();
    let own = stage.outputs.iter().map(|output| (output.tensor, func.twin(output.tensor))).collect_vec();
    stage.outputs.iter_mut().zip(&own).for_each(|(output, (_, new))| output.tensor = *new);
    let mut op = Op::Stage(stage);
    replace_uses(std::slice::from_mut(&mut op), names);
    names.extend(own);
    op
}

/// A stage that writes all of its tensors. A map that wrote a box of one now copies what lies around that.
fn over_all_elements(func: &Func, stage: &Stage) -> Option<Stage> {
    if stage.outputs.iter().all(|output| whole_output(func, stage, output).is_some()) {
        return Some(stage.clone());
    }
    let ([output], []) = (&stage.outputs[..], &stage.reductions[..]) else { return None };
    let (tensor, place) = (&func.tensors[output.tensor], stage.place);
    let is_plain = output.scatter.is_none() && output.unproved == 0 && read_type(tensor.element) == tensor.element;
    let (mut whole, mut old_axes, mut limits) = (stage.clone(), identity(stage.axes.len()), Vec::new());
    for (subscript, extent) in output.subscripts.iter().zip(&tensor.shape) {
        let axis = subscript.axes().only().filter(|_| is_plain && output.subscripts.len() == stage.axes.len())?;
        let shift = Some(subscript.exact()? - Size::axis(axis)).filter(|shift| !shift.has_axes())?;
        let range = stage.axes[axis].interval()?;
        old_axes[axis] = Size::axis(axis) - shift;
        limits.extend([&old_axes[axis] - range.first, range.last - &old_axes[axis]]);
        whole.axes[axis] = Axis::up_to(&stage.axes[axis].name, extent);
    }
    whole.substitute(|size| with_axes(size, &old_axes));

    let (ranges, output, body) = (whole.ranges(), &mut whole.outputs[0], &mut whole.body);
    let around =
        output.base.take().map_or(Node::Const(0), |base| Node::Load(Load::in_bounds(base, output.subscripts.clone())));
    let around = body.add(around, tensor.element, place);
    let mut inside = None;
    for limit in limits.into_iter().filter(|limit| !limit.is_nonnegative(&ranges)) {
        let [zero, limit] = [0.into(), limit].map(|size| body.add(Node::Exact(size), ScalarType::I64, place));
        let mut add = |node| body.add(node, ScalarType::Bool, place);
        let (holds, never) = (add(Node::Compare(Compare::Le, zero, limit)), add(Node::Const(0)));
        inside = Some(inside.map_or(holds, |others| add(Node::Select(others, holds, never))));
    }
    output.value = body.add(Node::Select(inside?, output.value, around), tensor.element, place);
    whole_output(func, &whole, &whole.outputs[0]).map(|_| whole)
}
