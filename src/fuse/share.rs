//! Gathers stages that can share outer loops in a `tc.group`, so that the tensors between them stay in cache.
//!
//! ```text
//! M(i) max=! X(i, j)           becomes     group { M(i) max=! X(i, j)
//! Y(i, j) = X(i, j) - M(i)                         Y(i, j) = X(i, j) - M(i) }
//! ```
//! Legal when no stage is a scatter, and the producer can be moved next to its reader. A group says only that its
//! stages may share loops. A `for` whose steps do not mix the elements along some axis gets a group of its own.

use std::borrow::Cow;

use super::graph::Graph;
use crate::ir::OpId;
use crate::tc::independence::independent_axes;
use crate::tc::sharing::worth_sharing;
use crate::tc::{Group, Op, Stage};

/// The most stages in one group.
const MAX_STAGES: usize = 24;

/// The operations that would be in a group for this one: itself if it is a stage, or those of a group of stages.
fn members<'a>(graph: Graph<'a>, op: OpId) -> Option<&'a [Op]> {
    let members = match graph.view(op)? {
        Op::Group(group) => &group.body[..],
        other => std::slice::from_ref(other),
    };
    members.iter().all(|op| op.as_stage().is_some_and(|stage| !stage.is_scatter())).then_some(members)
}

/// Whether a producer can be put next to a stage or group, and it pays for them to share loops.
pub fn can_share_loops(graph: Graph, consumer: OpId, producer: OpId) -> bool {
    members(graph, producer).zip(members(graph, consumer)).is_some_and(|(earlier, later)| {
        let stages: Vec<&Stage> = earlier.iter().chain(later).filter_map(Op::as_stage).collect();
        stages.len() <= MAX_STAGES
            && graph.in_the_way(producer, consumer).is_some()
            && worth_sharing(graph.func(), &stages)
    })
}

pub fn group(graph: Graph, first: OpId, second: OpId) -> Option<Op> {
    Some(Op::Group(Group { body: [members(graph, first)?, members(graph, second)?].concat() }))
}

/// Whether a loop can run whole for one index of some axis after another.
pub fn has_independent_axes(graph: Graph, op: OpId) -> bool {
    let whole = graph.state.draft.collect(graph.module, op);
    matches!(whole.as_deref(), Some(Op::For(each)) if independent_axes(each).is_ok())
}

pub fn group_loop(graph: Graph, op: OpId) -> Option<Op> {
    Some(Op::Group(Group { body: vec![graph.state.draft.collect(graph.module, op).map(Cow::into_owned)?] }))
}
