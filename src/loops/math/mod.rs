//! The float built-ins, written once in the loop IR for every target and vector width.

use super::{Builder, Lane, Value};
use crate::base::{Builtin, Target};

/// Evaluates a built-in at several points, whose instructions are interleaved. `arguments[k][p]` is argument `k` at
/// point `p`; all have one type, of F32 or F64 lanes. A lane's result depends on that lane's arguments alone.
pub fn emit(builder: &mut Builder, builtin: Builtin, arguments: &[Vec<Value>]) -> Vec<Value> {
    let _ = (builder, builtin, arguments);
    todo!()
}

/// The widest lanes that [`emit`] uses for arguments with these lanes. The caller chooses a vector length to suit.
pub fn widest_lane(builtin: Builtin, lane: Lane) -> Lane {
    let _ = builtin;
    lane
}

/// About how many vector instructions one point takes on its usual path.
pub fn cost(builtin: Builtin, lane: Lane, target: &Target) -> u32 {
    let _ = (builtin, lane, target);
    20
}
