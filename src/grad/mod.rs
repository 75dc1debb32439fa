//! Reverse-mode differentiation. It runs on a function whose calls are inlined, before fusion.
//!
//! ```text
//! before:  Y(b) +=! X(b, i) * W(i)        after:  ..
//!          L +=! sin(Y(b))                        dY(b) = cos(Y(b))
//!          G = grad(L, W)                         G(i) +=! dY(b) * X(b, i)
//! ```
//! The *adjoint* of a tensor value is the gradient with respect to it. What is added is ordinary operations, so it is
//! fused with the rest, and can be differentiated again. Sizes that are known decide what is kept and what recomputed.

mod activity;
mod blocks;
mod build;
mod chain;
mod edit;
mod exprs;
mod folds;
mod gather;
mod loops;
mod record;
mod revolve;
mod scatter;
mod stage;
mod term;

use cranelift_entity::EntityRef;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use self::activity::Graph;
use self::build::Builder;
use self::exprs::Exprs;
use crate::base::{Diagnostic, Place, Symbol};
use crate::tc::{For, Func, Op, Param, Stage, TensorId, all_exact};

/// Gradients of gradients grow exponentially. Each `grad` may add this many times the operations of the source,
const MAX_GROWTH: usize = 16;
/// and all together this many more, which compile in about a second.
const MAX_EXTRA_OPERATIONS: usize = 1 << 15;

/// A gradient that is still to be built.
#[derive(Clone, Debug)]
pub struct Request {
    /// What is differentiated: the sum of the elements of these, each times the same element of any weights.
    pub of: Vec<(TensorId, Option<TensorId>)>,
    /// Each value that it is differentiated by, and the value that is to hold the result.
    pub by: Vec<(TensorId, TensorId)>,
    /// The statement that asks for it.
    pub place: Place,
}

impl Request {
    /// Adds to the end of a function's body a stage for each result, which holds its place until [`expand`].
    pub fn stand_in(&self, func: &mut Func) {
        for &(_, result) in &self.by {
            let stage = build::map_stage(func, result, self.place, |exprs, _| {
                let reads = self.of.iter().map(|&(of, _)| exprs.first_element(of)).collect_vec();
                exprs.sum(reads)
            });
            func.body.push(Op::Stage(stage));
        }
    }
}

/// Builds the gradients, which are given in the order that they stand in the function, and drops what no result needs.
pub fn expand(func: &mut Func, requests: &[Request]) -> Result<(), Diagnostic> {
    let operations = |func: &Func| func.stages().iter().map(|stage| stage.body.len()).sum::<usize>();
    let most = MAX_GROWTH * operations(func) * requests.len() + MAX_EXTRA_OPERATIONS;
    for (at, request) in requests.iter().enumerate() {
        if operations(func) > most {
            let error = Diagnostic::error(request.place, "the gradients before this one make the program too large");
            return Err(error.help("each gradient of a gradient multiplies its size; nest fewer"));
        }
        expand_one(func, request, &requests[at..])?;
    }
    // A gather leaves out what is out of bounds, so the read that it reverses stays to give the error.
    let may_fail = |stage: &&Stage| {
        let (ranges, mut body) = (stage.ranges(), stage.body.clone());
        let safe = Exprs { func, body: &mut body, place: stage.place }.safe(&ranges);
        stage.loads().any(|(id, load)| !safe[id.index()] && all_exact(&load.subscripts).is_some())
    };
    let doubtful = func.body.iter().filter_map(Op::as_stage).filter(may_fail).map(|stage| stage.outputs[0].tensor);
    let wanted = func.returned().chain(doubtful).collect_vec();
    edit::prune(&mut func.body, wanted, true);
    debug_assert_eq!(func.verify(Place::default()), Ok(()));
    Ok(())
}

/// A function that takes the arguments of another and then some weights, and gives some gradients.
///
/// There are weights for each position in `of`, which counts the results and then the `inout` parameters, and a
/// gradient for each parameter in `by`. Both come with their names.
pub fn vjp(func: &Func, of: &[(usize, String)], by: &[(usize, String)]) -> Result<Func, Diagnostic> {
    let returned = func.returned().collect_vec();
    let mut func = func.clone();
    func.name.push_str("_vjp");
    edit::ungroup(&mut func.body);
    let mut named = |like: TensorId, name: &String| {
        let tensor = func.twin(like);
        func.tensors[tensor].name.clone_from(name);
        tensor
    };
    let of = of.iter().map(|(at, name)| (returned[*at], Some(named(returned[*at], name)))).collect_vec();
    let inputs = by.iter().filter_map(|(at, name)| Some((func.params[*at].tensor()?, name))).collect_vec();
    let mut request = Request { of, by: Vec::new(), place: Place::default() };
    func.results.clear();
    for (input, name) in inputs {
        let result = func.twin(input);
        func.tensors[result].name.clone_from(name);
        func.results.push((name.clone(), result));
        request.by.push((input, result));
    }
    for param in &mut func.params {
        *param = param.tensor().map_or(*param, Param::Input);
    }
    func.params.extend(request.of.iter().filter_map(|&(_, weights)| weights).map(Param::Input));
    request.stand_in(&mut func);
    expand(&mut func, &[request])?;
    Ok(func)
}

/// A block around a gradient, taken apart at the loop or the stand-ins that lead to it.
struct Level {
    /// The loop whose body this is, without that.
    around: Option<For>,
    earlier: Vec<Op>,
    later: Vec<Op>,
    /// A copy of that loop that runs the steps before this one.
    past: Vec<Op>,
    /// For each value at the start of this step, the value that it comes from, and then itself.
    links: Vec<(TensorId, TensorId)>,
}

/// The blocks around the first stand-in, outermost first, and what other stand-ins define in the copies of loops.
fn take_apart(func: &mut Func, request: &Request, pending: &[Request]) -> (Vec<Level>, FxHashSet<TensorId>) {
    let holds = |op: &Op| op.stages().iter().any(|stage| stage.outputs[0].tensor == request.by[0].1);
    let (mut levels, mut unknown) = (Vec::new(), FxHashSet::default());
    let earlier = std::mem::take(&mut func.body);
    let mut level = Level { around: None, earlier, later: Vec::new(), past: Vec::new(), links: Vec::new() };
    loop {
        let at = level.earlier.iter().position(holds).expect("a request has its stand-ins");
        level.later = level.earlier.split_off(at);
        let Op::For(mut each) = level.later.remove(0) else {
            level.later.drain(..request.by.len() - 1);
            levels.push(level);
            return (levels, unknown);
        };
        let (mut past, mut links) = (Vec::new(), each.carried.iter().map(|one| (one.init, one.before)).collect_vec());
        if !each.is_branch() {
            past.push(Op::For(each.clone()));
            let copies = edit::refresh(func, &mut past);
            if let [Op::For(copy)] = &mut past[..] {
                copy.hi = Symbol::Step(each.step).into();
            }
            links = each.carried.iter().map(|one| (copies[&one.result], one.before)).collect();
            unknown.extend(pending.iter().flat_map(|other| &other.by).filter_map(|(_, result)| copies.get(result)));
        }
        let earlier = std::mem::take(&mut each.body);
        levels
            .push(std::mem::replace(&mut level, Level { around: Some(each), earlier, later: Vec::new(), past, links }));
    }
}

/// Undoes [`take_apart`], with `inner` in the place of the stand-ins.
fn put_together(levels: Vec<Level>, mut inner: Vec<Op>) -> Vec<Op> {
    for Level { around, mut earlier, later, .. } in levels.into_iter().rev() {
        earlier.extend(inner.into_iter().chain(later));
        inner = match around {
            Some(each) => vec![Op::For(For { body: earlier, ..each })],
            None => earlier,
        };
    }
    inner
}

/// Replaces the stand-ins of one request by its backward pass. `pending` is that request and all that follow it.
fn expand_one(func: &mut Func, request: &Request, pending: &[Request]) -> Result<(), Diagnostic> {
    let mut builder = Builder::new(func, request.place);
    let whole = Graph::of_slopes(&builder.func.body);
    let (mut levels, unknown) = take_apart(builder.func, request, pending);
    let around = levels.iter().filter_map(|level| level.around.as_ref()).collect_vec();
    let of = request.of.iter().map(|(of, _)| *of).collect_vec();
    let by = request.by.iter().map(|&(by, _)| activity::on_entering(&around, by)).collect_vec();
    if let Some(&value) = by.iter().find(|&&value| whole.is_ambiguous(&around, value, &of)) {
        let name = &builder.func.tensors[value].name;
        let message = format!("this depends on what a loop or a branch computed after it last wrote `{name}`");
        let help = "compute what is differentiated in the block that has the `grad`, or use `stop_gradient`";
        return Err(Diagnostic::error(request.place, message).help(help));
    }
    builder.steps = around.iter().map(|each| each.range()).collect();

    let mut history = Graph::default();
    for level in &levels {
        history.add_slopes(level.past.iter().chain(&level.earlier), &level.links);
    }
    builder.active = history.between(&by, &of);
    for level in &mut levels {
        let needed = level.links.iter().map(|(from, _)| *from).filter(|from| builder.active.contains(from));
        edit::prune(&mut level.past, needed, false);
        if level.past.iter().flat_map(Op::stages).any(|stage| unknown.contains(&stage.outputs[0].tensor)) {
            let message = "this gradient would pass through itself, by way of earlier steps of the loop";
            let help = "take it after the loop, or by a copy that is made in the loop";
            return Err(Diagnostic::error(request.place, message).help(help));
        }
    }

    for &(of, weights) in &request.of {
        builder.seed(of, weights);
    }
    for level in levels.iter_mut().rev() {
        builder.reverse(&mut level.earlier);
        for (from, before) in &level.links {
            if let Some(&adjoint) = builder.adjoints.get(before) {
                builder.add_adjoint(*from, adjoint);
            }
        }
        builder.reverse(&mut level.past);
        builder.ops.splice(..0, std::mem::take(&mut level.past));
    }
    builder.place = request.place;
    let results = request.by.iter().map(|(_, result)| *result).collect_vec();
    let backward = builder.deliver(&by, &results);
    func.body = put_together(levels, backward);
    Ok(())
}

impl Builder<'_> {
    /// Starts the adjoint of what is differentiated.
    fn seed(&mut self, of: TensorId, weights: Option<TensorId>) {
        let adjoint = self.new_adjoint(of);
        self.map(adjoint, |exprs, at| match weights {
            Some(weights) => exprs.load(weights, at),
            None => exprs.double(1.0),
        });
        self.constants.extend(weights.is_none().then_some((adjoint, 1.0)));
        self.add_adjoint(of, adjoint);
    }

    /// Emits the adjoints of some operations, last first. It may change them, to keep what those need.
    fn reverse(&mut self, forward: &mut Vec<Op>) {
        let (mut done, first) = (Vec::new(), self.ops.len());
        for op in std::mem::take(forward).into_iter().rev() {
            match op {
                _ if !op.defines().iter().any(|tensor| self.adjoints.contains_key(tensor)) => done.push(op),
                Op::Stage(ref stage) => {
                    self.reverse_stage(stage);
                    done.push(op);
                }
                Op::Sort(sort) => done.push(Op::Sort(self.reverse_sort(sort))),
                Op::For(each) => done.extend(self.reverse_loop(each).into_iter().rev()),
                Op::Assert(_) | Op::Group(_) => unreachable!("no assertion has a result, and nothing is grouped yet"),
            }
        }
        forward.extend(done.into_iter().rev());
        self.recompute_in_blocks(forward, first);
    }

    /// The operations so far, made to leave the adjoints of some values in others, and with nothing else.
    fn deliver(mut self, by: &[TensorId], results: &[TensorId]) -> Vec<Op> {
        let mut renamed = FxHashMap::default();
        for (value, &result) in by.iter().zip(results) {
            let adjoint = self.adjoints.get(value).copied().map(|adjoint| self.own(adjoint));
            let is_alike = |adjoint: TensorId| {
                let [own, wanted] = [adjoint, result].map(|tensor| &self.func.tensors[tensor]);
                (own.element, &own.shape) == (wanted.element, &wanted.shape)
            };
            match adjoint {
                Some(adjoint) if is_alike(adjoint) && !renamed.contains_key(&adjoint) => {
                    renamed.insert(adjoint, result);
                }
                Some(adjoint) => _ = self.map(result, |exprs, at| exprs.load(adjoint, at)),
                None => _ = self.map(result, |exprs, _| exprs.double(0.0)),
            }
        }
        edit::rename(&mut self.ops, &renamed);
        edit::prune(&mut self.ops, results.iter().copied(), false);
        self.ops
    }
}
