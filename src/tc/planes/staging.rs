//! Copies a complex argument that a loop updates to a temporary and back, so that the steps work on plain rows and may
//! take turns between two buffers.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::tc::{Func, Op, Param, TensorId};

pub fn keep_arguments_out_of_loops(func: &mut Func) {
    let carried = carried_variables(func);
    let needs_copy = |func: &Func, tensor| carried.contains(&tensor) && func.tensors[tensor].element.is_complex();
    for position in 0..func.params.len() {
        if let Param::Inout { before, after } = func.params[position]
            && (needs_copy(func, before) || needs_copy(func, after))
        {
            let (outer_before, outer_after) = (func.twin(before), func.twin(after));
            func.body.insert(0, Op::Stage(func.copy(outer_before, before)));
            func.body.push(Op::Stage(func.copy(after, outer_after)));
            func.params[position] = Param::Inout { before: outer_before, after: outer_after };
        }
    }
    for position in 0..func.results.len() {
        let last = func.results[position].1;
        if needs_copy(func, last) {
            func.results[position].1 = func.twin(last);
            func.body.push(Op::Stage(func.copy(last, func.results[position].1)));
        }
    }
}

/// The values that a loop of several steps carries, and all that updates and branches link them to.
fn carried_variables(func: &Func) -> FxHashSet<TensorId> {
    let (mut links, mut open) = (FxHashMap::<TensorId, Vec<TensorId>>::default(), Vec::new());
    let mut link = |a, b| [(a, b), (b, a)].into_iter().for_each(|(from, to)| links.entry(from).or_default().push(to));
    let mut visit = |op: &Op| match op {
        Op::Stage(stage) => {
            stage.outputs.iter().for_each(|one| one.base.into_iter().for_each(|base| link(base, one.tensor)))
        }
        Op::For(each) => {
            let is_branch = each.is_conditional && (&each.hi - &each.lo).as_constant() == Some(1);
            for carried in &each.carried {
                [carried.before, carried.after, carried.result].into_iter().for_each(|value| link(carried.init, value));
                open.extend((!is_branch).then_some(carried.init));
            }
        }
        Op::Group(_) | Op::Sort(_) | Op::Assert(_) => {}
    };
    func.body.iter().for_each(|op| op.walk(&mut visit));
    let mut reached = FxHashSet::default();
    while let Some(value) = open.pop() {
        reached.insert(value);
        open.extend(links.remove(&value).unwrap_or_default());
    }
    reached
}
