//! Decides how a function runs: its buffers, loop order, tiles, packing and threads.
//!
//! [`schedule`] lists the passes, and each has a module of its name. The search prepares stages with `job` and prices
//! them with `cost`. Nothing here knows an operator by name: every choice comes from a stage's accesses, the
//! [`Machine`](crate::base::Machine), and the numbers in `fitted`.

mod advice;
mod bits;
mod buffers;
mod chunks;
mod copies;
mod cost;
mod display;
mod emit;
mod fitted;
mod inner_sums;
mod job;
pub mod normalise;
pub mod plan;
pub mod route;
mod search;
pub mod sort;
mod stages;
pub mod variants;

pub use self::advice::{Advice, Decision, Hints};
pub use self::cost::{Price, Prices};
pub use self::plan::Schedule;
use crate::base::{Size, Target};
use crate::tc::{Func, Guess};

/// Schedules a function whose accesses the bounds pass has seen.
/// `strides` are those of each tensor parameter and then of each result, in elements.
pub fn schedule(mut func: Func, strides: &[Vec<Size>], target: &Target, hints: &Hints, prices: Prices) -> Schedule {
    let planes = func.split_into_planes();
    let guess = match &hints.short {
        // Half the longest, so that the search sees how many lanes a row leaves idle.
        Some((size, values)) => {
            Guess::new(&func).with_short_rows(&func, *size, (*values.start()).max(values.end() / 2))
        }
        None => Guess::new(&func),
    };
    // First, since the other rewrites would take its sums apart.
    inner_sums::inline(&mut func);
    for pass in normalise::PASSES {
        (pass.run)(&mut func, &guess);
    }
    copies::thin::set_aside(&mut func, &guess, hints);
    copies::turned::turn_first(&mut func, &guess, strides, &planes);
    // Before buffers, because partial results need them too.
    let chunks = chunks::cut(&mut func, &guess);
    let buffers = buffers::assign(&mut func, strides, &planes, &hints.constant, &chunks);
    // From here on the function does not change.
    let context = search::Context::new(&func, &buffers, &chunks, guess, target, hints, prices);
    let outline = search::search(&context);
    emit::emit(&context, outline)
}
