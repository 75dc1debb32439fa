//! Rewrites of a function that keep its meaning, and need no layouts and no machine.
//!
//! Each takes a [`Func`] to a `Func`, so `tcomp opt --pass NAME` can run it alone on text.

mod borders;
pub(super) mod fields;
mod indices;
mod invariants;
mod ragged_operands;
mod scattered_sums;
mod scatters;

use crate::tc::{Func, Guess, Op, Stage};

/// One rewrite.
pub struct Pass {
    /// Its name for `tcomp opt`.
    pub name: &'static str,
    /// Rewrites a function that the bounds pass has seen, given its likely sizes.
    pub run: fn(&mut Func, &Guess),
}

/// The rewrites, in the order that they run.
pub const PASSES: &[Pass] = &[
    Pass { name: "widen-scatters", run: scatters::widen },
    Pass { name: "detach-sums", run: scattered_sums::detach },
    Pass { name: "detach-operands", run: ragged_operands::detach },
    Pass { name: "hoist-invariants", run: invariants::hoist },
    Pass { name: "split-fields", run: fields::split },
    Pass { name: "narrow-indices", run: indices::narrow },
    Pass { name: "clamp-borders", run: borders::as_clamps },
];

/// Replaces each stage, at any depth, by the stages that `rewrite` makes of it.
fn replace_stages(func: &mut Func, mut rewrite: impl FnMut(&mut Func, Stage) -> Vec<Stage>) {
    fn replace(ops: &mut Vec<Op>, rewrite: &mut impl FnMut(Stage) -> Vec<Stage>) {
        for mut op in std::mem::take(ops) {
            match op {
                Op::Stage(stage) => {
                    ops.extend(rewrite(stage).into_iter().map(Op::Stage));
                    continue;
                }
                Op::For(ref mut sequence) => replace(&mut sequence.body, rewrite),
                Op::Group(ref mut group) => replace(&mut group.body, rewrite),
                _ => {}
            }
            ops.push(op);
        }
    }
    func.edit_body(|func, body| replace(body, &mut |stage| rewrite(func, stage)));
}
