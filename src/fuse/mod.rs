//! Fusion. The rules are the PDL patterns in `rules/`, and the other modules hold the functions that they call.
//!
//! No rule changes which errors a kernel can end with, but for those in elements that no result needs, and every copy
//! of an expression computes the same bits. Each takes a bounded time, so fusion is linear in the number of statements.

mod feeders;
mod gather;
mod graph;
mod idle_steps;
mod inline;
mod join;
mod natives;
mod online;
mod patches;
mod picked;
mod reorder;
mod report;
mod reuse;
mod scan;
mod separate;
mod share;
mod shared_calls;
mod sides;
mod simplify;
mod stream;
mod taps;
mod time;
mod unroll;

use std::sync::LazyLock;

use itertools::Itertools;

use self::graph::State;
pub use self::report::{Fired, Kept, Report};
use crate::base::Place;
use crate::ir::{self, Module};
use crate::rewrite::{self, Firing, Matcher, Pattern};
use crate::tc::bounds::prove;
use crate::tc::{Func, dialect};

/// Why a function could not be rewritten.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A rule failed. The place is in the text of the rules.
    #[error(transparent)]
    Rule(#[from] rewrite::Error),
    /// The IR is not a well-formed function. The place is in the function's source.
    #[error(transparent)]
    Function(#[from] ir::Error),
}

/// A file of rules.
struct Round {
    name: &'static str,
    rules: &'static str,
    /// Whether it is one of the rounds whose rules go on applying in each later one of them. None does once stages are
    /// grouped.
    is_cumulative: bool,
}

/// Each round runs until no rule matches, so that a weaker rule never takes a stage that a better one is about to.
const ROUNDS: [Round; 8] = [
    // First and only here, while each stage is one statement: the user has fixed the order between statements.
    Round { name: "reorder", rules: include_str!("rules/reorder.mlir"), is_cumulative: false },
    Round { name: "simplify", rules: include_str!("rules/simplify.mlir"), is_cumulative: true },
    Round { name: "inline", rules: include_str!("rules/inline.mlir"), is_cumulative: true },
    Round { name: "sequence", rules: include_str!("rules/sequence.mlir"), is_cumulative: false },
    Round { name: "merge", rules: include_str!("rules/merge.mlir"), is_cumulative: true },
    Round { name: "stream", rules: include_str!("rules/stream.mlir"), is_cumulative: false },
    Round { name: "share", rules: include_str!("rules/share.mlir"), is_cumulative: false },
    Round { name: "hoist", rules: include_str!("rules/hoist.mlir"), is_cumulative: false },
];

/// Before this round, every tensor that can be removed has been.
const FIRST_TO_GROUP: &str = "share";

/// The matcher of each round.
static MATCHERS: LazyLock<Result<Vec<Matcher<State>>, rewrite::Error>> = LazyLock::new(|| {
    let (context, natives, mut patterns) = (ir::Context::new(), natives::natives(), Vec::new());
    let matcher = |round: &Round| {
        let own = Pattern::parse_all(&context, round.name, round.rules)?.into_iter().map(Pattern::trusted);
        if !round.is_cumulative {
            return Matcher::new(own.collect::<Vec<_>>(), &natives);
        }
        patterns.extend(own);
        Matcher::new(patterns.clone(), &natives)
    };
    ROUNDS.iter().map(matcher).collect()
});

/// Fuses a function. A user's `patterns` apply before fusion and again after it.
///
/// The bounds pass runs first, so that no access loses its error, and last, so that the result is ready to schedule.
pub fn fuse(mut func: Func, patterns: Option<&Matcher<()>>) -> Result<(Func, Report), Error> {
    let mut report = Report::default();
    func = apply_patterns(func, patterns, &mut report)?;
    func = run_rounds(func, |_| true, &mut report)?;
    func = apply_patterns(func, patterns, &mut report)?;
    Ok((func, report))
}

/// Applies a user's patterns, if there are any, and then the bounds pass.
pub fn apply_patterns(mut func: Func, patterns: Option<&Matcher<()>>, report: &mut Report) -> Result<Func, Error> {
    if let Some(patterns) = patterns {
        let mut module = dialect::to_ir(&func);
        let firings = patterns.rewrite(&mut module, &mut ())?;
        let read = |module: &Module| {
            let all = dialect::from_ir(module)?;
            all.into_iter().exactly_one().map_err(|_| ir::Error::new(Default::default(), "the kernel is gone"))
        };
        func = read(&module).map_err(|error| {
            blame(patterns, &dialect::to_ir(&func), &firings, error, |module| read(module).map(drop))
        })?;
        report.fired.extend(firings.into_iter().map(|firing| fired(firing, Vec::new())));
    }
    func.assert_distinct_writes();
    prove(&mut func);
    Ok(func)
}

/// Names the firing that turned `original` from a module that passes `check` into one that does not.
///
/// `error` is what `check` says after all of them. The one at fault is found by bisection, rewriting afresh each time.
pub fn blame(
    patterns: &Matcher<()>,
    original: &Module,
    firings: &[Firing],
    mut error: ir::Error,
    check: impl Fn(&Module) -> ir::Result<()>,
) -> ir::Error {
    let (mut good, mut bad) = (0, firings.len());
    while bad - good > 1 {
        let (mut module, middle) = (original.clone(), good.midpoint(bad));
        match patterns.rewrite_at_most(&mut module, &mut (), middle).map(|_| check(&module)) {
            Ok(Err(earlier)) => (bad, error) = (middle, earlier),
            _ => good = middle,
        }
    }
    match firings.get(good) {
        Some(firing) => ir::Error::new(error.place, format!("after `{}` fired: {}", firing.rule, error.message)),
        None => error,
    }
}

fn fired(firing: Firing, tensors: Vec<String>) -> Fired {
    Fired { rule: firing.rule, tensors, place: firing.place }
}

/// Runs the chosen rounds on a function that the bounds pass has seen.
fn run_rounds(func: Func, is_chosen: impl Fn(&Round) -> bool, report: &mut Report) -> Result<Func, Error> {
    let mut module = Module::new(&dialect::context());
    let mut state = State::new(&mut module, func);
    for (round, matcher) in ROUNDS.iter().zip(MATCHERS.as_ref().map_err(Clone::clone)?) {
        if round.name == FIRST_TO_GROUP {
            report.kept = report::kept(state.graph(&module));
        }
        if is_chosen(round) {
            let firings = matcher.rewrite(&mut module, &mut state)?;
            for (firing, tensors) in firings.into_iter().zip(std::mem::take(&mut state.changes)) {
                let names = tensors.into_iter().map(|tensor| &state.draft.func.tensors[tensor].name);
                report.fired.push(fired(firing, names.dedup().cloned().collect()));
            }
        }
    }
    let func = state.draft.into_func(&module);
    func.verify(Place::default())?;
    Ok(func)
}

/// The names that [`run_pass`] takes: the bounds pass, each round of rules, and all of them.
pub fn passes() -> impl Iterator<Item = &'static str> {
    ["bounds"].into_iter().chain(ROUNDS.iter().map(|round| round.name)).chain(["fuse"])
}

/// The name and the matcher of each round.
pub fn matchers() -> Result<impl Iterator<Item = (&'static str, &'static Matcher<impl Sized>)>, Error> {
    Ok(ROUNDS.iter().map(|round| round.name).zip(MATCHERS.as_ref().map_err(Clone::clone)?))
}

/// Runs one of [`passes`] on each kernel of a module.
pub fn run_pass(name: &str, module: &mut Module) -> Result<(), Error> {
    let is_chosen = |round: &Round| name == round.name || name == "fuse";
    rewrite_kernels(module, |func| run_rounds(func, is_chosen, &mut Report::default()))
}

/// Replaces each kernel of a module by what `rewrite` makes of it, once the bounds pass has seen it.
pub fn rewrite_kernels(module: &mut Module, rewrite: impl Fn(Func) -> Result<Func, Error>) -> Result<(), Error> {
    for old in dialect::functions(module) {
        let mut func = dialect::read_function(module, old)?;
        prove(&mut func);
        let new = dialect::append_ir(module, &rewrite(func)?);
        module.move_before(new, old);
        module.erase(old);
    }
    Ok(())
}
