//! Loop order, tiles, packing, threads and buffers.

pub mod plan;

pub use plan::Schedule;

use crate::base::{Size, Target};
use crate::tc::Func;

/// Schedules a function whose accesses the bounds pass has seen.
/// `strides` are those of each tensor parameter and then of each result, in elements.
pub fn schedule(func: &Func, strides: &[Vec<Size>], target: &Target) -> Schedule {
    let _ = (func, strides, target);
    Schedule::default()
}

impl std::fmt::Display for Schedule {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Ok(())
    }
}
