//! Names, types and range inference: from source text to a checked [`Program`].
//!
//! Defs are checked callees first (`order`), each by a `checker::Checker` that walks its statements. A generic def is
//! checked when a call asks for an instance of it (`checker::Defs`).
//!
//! The expressions of one statement are resolved in a `resolve::Resolver` and typed by the rules in `typing`; then
//! `indices` and `infer` give each index a range, and `assign` puts the statement together.

mod arguments;
mod assign;
mod bits;
mod body;
mod branches;
mod call;
mod checker;
mod complex;
mod conditions;
mod constants;
mod display;
mod ends;
mod flexible;
mod function;
mod generic;
mod gradient;
mod ids;
mod indices;
mod infer;
mod integers;
mod iterated;
mod loops;
mod operators;
mod order;
mod origin;
mod pack_names;
mod packs;
mod plain;
mod program;
mod resolve;
mod scalar_call;
mod scope;
mod shifts;
mod signature;
mod slices;
mod sort;
mod spelling;
mod steps;
mod stored;
#[cfg(test)]
mod tests;
mod trace;
mod types;
mod typing;
mod value;
mod vjp;

pub use body::{Body, Expr, ExprId, Need, Node, OnBits, Operands};
pub use generic::{Generic, Instance, Pattern};
pub use ids::{DefId, TensorId};
pub use program::{
    Assignment, Call, Check, Cut, Def, Fill, For, Gradient, Index, Param, Program, Range, Slice, Slicing, Sort,
    Statement, Tensor, Update,
};
pub use trace::Trace;

use itertools::Itertools;

use crate::base::{Diagnostic, Source, Span};
use crate::syntax;

/// Checks a source that imports nothing. See [`check_all`].
pub fn check(source: &str) -> Result<Program, Vec<Diagnostic>> {
    Ok(check_all(&[Source::new("", source)], None)?.0)
}

/// Parses and checks every def that is not generic, and the instances that those call. It checks one more if it is
/// asked to, and says which that is. On failure it gives the warnings as well as the errors, in the order of the
/// source.
pub fn check_all(
    sources: &[Source],
    entry: Option<(DefId, &Instance)>,
) -> Result<(Program, Option<DefId>), Vec<Diagnostic>> {
    let file = syntax::parse(sources).map_err(|error| vec![error])?;
    let mut diagnostics = Vec::new();
    let defs = checker::Defs::new(&file, sources, &mut diagnostics);
    order::callees_first(&defs).into_iter().for_each(|id| defs.check(id, &mut diagnostics));
    let entry = entry
        .and_then(|(id, instance)| defs.instance(id, instance.clone(), (Span::default(), 0), &mut diagnostics).ok());
    let trace = defs.trace.take();
    // Each instance, and each use of a constant, may say the same again.
    let distinct = diagnostics.into_iter().unique_by(|diagnostic| (diagnostic.span, diagnostic.message.clone()));
    let diagnostics =
        distinct.sorted_by_key(|diagnostic| diagnostic.span.start).map(|one| trace.explain(one)).collect_vec();
    match defs.finish() {
        Some(defs) if !diagnostics.iter().any(Diagnostic::is_error) => {
            Ok((Program { defs, warnings: diagnostics, trace }, entry))
        }
        _ => Err(diagnostics),
    }
}

/// Each of some instances of a generic def, if it passes. The sources must have passed [`check_all`].
pub fn check_instances(sources: &[Source], id: DefId, instances: &[Instance]) -> Vec<Option<Def>> {
    let Ok(file) = syntax::parse(sources) else { return vec![None; instances.len()] };
    let defs = checker::Defs::new(&file, sources, &mut Vec::new());
    order::callees_first(&defs).into_iter().for_each(|id| defs.check(id, &mut Vec::new()));
    let check = |instance: &Instance| {
        let mut diagnostics = Vec::new();
        let id = defs.instance(id, instance.clone(), (Span::default(), 0), &mut diagnostics).ok()?;
        let callee = defs.checked(id)?.ok()?;
        (!diagnostics.iter().any(Diagnostic::is_error)).then(|| callee.def.clone())
    };
    instances.iter().map(check).collect()
}

/// Stands for an error that is already among the diagnostics, so that what follows from it is not reported too.
#[derive(Clone, Copy, Debug)]
struct Reported;

type Checked<T> = Result<T, Reported>;

/// A count and its noun: "1 subscript", "2 subscripts".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
