//! From a schedule to loops.

use super::Module;
use crate::base::Target;
use crate::schedule::Schedule;
use crate::tc::Site;

/// Builds the code of a kernel, and lists the errors that it may end with.
pub fn build(schedule: &Schedule, target: &Target) -> (Module, Vec<Site>) {
    let _ = (schedule, target);
    Default::default()
}
