//! Skips the steps of a loop that do nothing, by testing a block of them at once. A search is such a loop.
//!
//! ```text
//! before:  for t in 0:N { if A(t) > 0 { .. } }
//! after:   for each block of 0:N { any max=! A(t) > 0 where t in block    if any { for t in block { as before } } }
//! ```
//! Legal when the test reads nothing that the loop writes, and cannot fail: it also runs for steps after a `break`.

use super::graph::Graph;
use crate::base::{Combiner, ScalarType, Size, Symbol};
use crate::ir::OpId;
use crate::tc::bounds::{Limits, Values};
use crate::tc::{Axis, Carried, For, Func, Node, Op, Reduction, Stage, Subscript, Update};

/// The steps in a block. They repay the merging of a vector's lanes, and take well under a microsecond one by one.
const BLOCK: i64 = 256;
/// A loop with fewer blocks than this has too little to skip.
const LEAST_BLOCKS: f64 = 4.0;
/// Room for a few hundred times any extent.
const SMALL: Values = Values(-1 << 40, 1 << 40);

/// Whether a loop is long, and does nothing in a step unless a test that is known beforehand holds.
pub fn has_idle_steps(graph: Graph, op: OpId) -> bool {
    let Some(Op::For(header)) = graph.view(op) else { return false };
    let is_long = graph.state.guess.value(&(&header.hi - &header.lo)) >= LEAST_BLOCKS * BLOCK as f64;
    let whole = is_long.then(|| graph.state.draft.collect(graph.module, op)).flatten();
    let Some(Op::For(search)) = whole.as_deref() else { return false };
    test_of(search).is_some_and(|test| {
        let limits = limits_inside(graph, op);
        let values = test.body.iter().filter_map(|(id, _)| test.body.exact(id));
        let on_steps = values.chain(test.exact_reads().cloned()).filter(|size| size.uses(Symbol::Step(search.step)));
        on_steps.chain([search.lo.clone(), search.hi.clone()]).all(|size| is_small(&limits, &size))
    })
}

/// The values of the sizes, and of the steps of a loop and of those around it.
fn limits_inside(graph: Graph, op: OpId) -> Limits {
    let around: Vec<OpId> = graph.module.ancestors(op).collect();
    around.into_iter().rev().fold(Limits::new(graph.func()), |limits, op| match graph.view(op) {
        Some(Op::For(sequence)) => limits.inside_loop(sequence),
        _ => limits,
    })
}

/// Whether an expression and all its parts are far from overflowing. Arithmetic on a step wraps, but once that is an
/// axis the bounds pass would refuse it.
fn is_small(limits: &Limits, size: &Size) -> bool {
    let has_room = |size: &Size| limits.of(size).is_some_and(|values| values.within(SMALL));
    has_room(size) && !size.any_atom(&mut |atom| !atom.operands().iter().all(has_room))
}

/// The stage that says whether a step does anything.
fn test_of(search: &For) -> Option<&Stage> {
    let [Op::Stage(test), Op::For(branch)] = &search.body[..] else { return None };
    let ([output], []) = (&test.outputs[..], &test.axes[..]) else { return None };
    let decides = branch.condition()?.init == output.tensor && output.scatter.is_none();
    let is_known = test.inputs().all(|tensor| search.carried.iter().all(|carried| carried.before != tensor));
    let passes_through = |outer: &Carried| {
        let is_same = |inner: &Carried| inner.init == outer.before && inner.result == outer.after;
        outer.before == outer.after || branch.carried.iter().any(is_same)
    };
    let can_fail = test.body.fallible().contains(&true);
    (decides && is_known && !can_fail && search.carried.iter().all(passes_through)).then_some(test)
}

/// The loop over blocks.
pub fn by_blocks(func: &mut Func, search: &For) -> Option<Vec<Op>> {
    let step = func.new_step();
    let lo = &search.lo + Size::from(Symbol::Step(step)) * BLOCK;
    let hi = &lo + (&search.hi - &lo).at_most(BLOCK);
    let any = for_any_step(func, test_of(search)?, search.step, [&lo, &hi]);

    let mut inner = For { lo, hi, ..search.clone() };
    let (mut carried, mut updates) = (Vec::new(), Vec::new());
    for own in &mut inner.carried {
        let [before, then, after] = [(); 3].map(|()| func.twin(own.result));
        carried.push(Carried { before, after, ..*own });
        updates.push(Update { otherwise: before, then, result: after });
        (own.init, own.result) = (before, then);
    }
    let branch = func.only_if(any.outputs[0].tensor, &updates, vec![Op::For(inner)]);
    Some(vec![Op::For(For {
        name: format!("{}_block", search.name),
        step,
        lo: 0.into(),
        hi: (&search.hi - &search.lo).ceil_div(BLOCK),
        is_conditional: search.is_conditional,
        carried,
        body: vec![Op::Stage(any), branch],
    })])
}

/// A stage that says whether a test holds at any step in a range.
fn for_any_step(func: &mut Func, test: &Stage, step: u32, range: [&Size; 2]) -> Stage {
    let mut any = test.clone();
    any.substitute(|size| size.replace(Symbol::Step(step), &Size::axis(0)));
    let [lo, hi] = range.map(|end| Subscript::Exact(end.clone()));
    any.axes.push(Axis { name: "step".to_owned(), reduced: true, lo, hi });
    let output = &mut any.outputs[0];
    any.reductions.push(Reduction { combiner: Combiner::Max, term: output.value, contract: false });
    output.value = any.body.add(Node::Reduced(0), ScalarType::Bool, any.place);
    (output.tensor, output.base) = (func.twin(output.tensor), None);
    any
}
