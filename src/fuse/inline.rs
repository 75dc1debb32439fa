//! Computes a map inside the stages that read it, so that its tensor is never stored.
//!
//! ```text
//! T(i, k) = exp(X(i, k))      becomes     S(i) +=! exp(X(i, k))
//! S(i) +=! T(i, k)
//! ```
//! It is legal when the map writes all of its one tensor, and every read of that is exact and known to be in bounds.
//! Each copy then computes the very bits that would have been stored.

use itertools::Itertools;

use super::graph::{Graph, MAX_NODES};
use super::reuse::{Reuse, cost, reuse};
use crate::base::Size;
use crate::ir::OpId;
use crate::tc::sharing::whole_output;
use crate::tc::splice::{as_read, splice_one, with_axes};
use crate::tc::{Load, Node, Op, Stage, Subscript, TensorId, all_exact};

/// A map of at most this many operations and loads costs less than to store its result and load that.
const CHEAP_OPERATIONS: usize = 2;
const CHEAP_LOADS: usize = 3;

/// A map with one output, and the stages that use it.
struct Producer<'a> {
    stage: &'a Stage,
    tensor: TensorId,
    readers: Vec<(OpId, &'a Stage)>,
}

/// Why a tensor stays, in words for the user.
type Obstacle = &'static str;

fn producer<'a>(graph: Graph<'a>, op: OpId) -> Result<Producer<'a>, Obstacle> {
    let stage = graph.stage(op).ok_or("a loop computes it")?;
    let tensor = match &stage.outputs[..] {
        _ if stage.is_scatter() => return Err("a scatter writes it"),
        _ if !stage.reductions.is_empty() => return Err("a reduction computes it, and no map can finish it there"),
        [output] => output.tensor,
        _ => return Err("it is computed in one pass with other tensors"),
    };
    let users = graph.users(tensor).ok_or("it has too many readers")?;
    if users.iter().any(|&user| matches!(graph.view(user), Some(Op::Sort(_)))) {
        return Err("it is sorted");
    }
    let reader = |user: OpId| Some((user, graph.stage(user).filter(|_| graph.are_in_one_block(op, user))?));
    let readers = users.into_iter().map(reader).collect::<Option<_>>().ok_or("it passes into or out of a loop")?;
    Ok(Producer { stage, tensor, readers })
}

/// Whether it is legal to inline a map into all its readers.
fn check(graph: Graph, op: OpId) -> Result<(), Obstacle> {
    let Producer { stage, tensor, readers } = producer(graph, op)?;
    let dimensions =
        whole_output(graph.func(), stage, &stage.outputs[0]).ok_or("its statement writes only part of it")?;
    for (user, reader) in readers {
        let reads = reader.loads().filter(|(_, load)| load.tensor == tensor).map(|(_, load)| load).collect_vec();
        if reader.outputs.iter().any(|output| output.base == Some(tensor)) {
            return Err("a later statement updates part of it");
        } else if reads.iter().any(|load| load.subscripts.iter().any(|subscript| subscript.data().is_some())) {
            return Err("it is read at computed subscripts");
        } else if reads.iter().any(|load| load.unproved != 0) {
            return Err("it is read with padding, or at subscripts that are checked as they run");
        } else if reader.body.len() + reads.len() * stage.body.len() > MAX_NODES {
            return Err("the fused statement would be too large");
        } else if !reads.iter().all(|load| stays_modest(stage, &dimensions, load)) {
            return Err("the fused subscripts would be too large");
        } else if graph.is_updated_between(op, user) {
            return Err("a tensor that it is computed from is updated before it is read");
        }
    }
    Ok(())
}

/// What each axis of a map stands for at a read of it, if that is exact. `dimensions` has the axis of each dimension.
fn axes_at(dimensions: &[usize], read: &Load) -> Option<Vec<Size>> {
    let subscripts = dimensions.iter().zip(all_exact(&read.subscripts)?);
    Some(subscripts.sorted_by_key(|(axis, _)| **axis).map(|(_, at)| at).collect())
}

/// Whether the exact expressions of a map are still modest at a read of it.
fn stays_modest(map: &Stage, dimensions: &[usize], read: &Load) -> bool {
    let is_bare = |subscript: &Subscript| subscript.exact().is_some_and(|at| at.as_symbol().is_some());
    read.subscripts.iter().all(is_bare)
        || axes_at(dimensions, read).is_some_and(|axes| {
            let fits = |size: &Size| with_axes(size, &axes).is_modest();
            map.body.iter().all(|(_, expr)| match &expr.node {
                Node::Exact(size) => fits(size),
                Node::Load(load) => load.subscripts.iter().filter_map(Subscript::exact).all(fits),
                _ => true,
            })
        })
}

pub fn can_inline(graph: Graph, op: OpId) -> bool {
    check(graph, op).is_ok()
}

/// Why the outputs of an operation are still stored, once no rule applies.
pub fn obstacle(graph: Graph, op: OpId) -> Obstacle {
    match check(graph, op).and_then(|()| producer(graph, op)) {
        Err(obstacle) => obstacle,
        Ok(map) if map.most_reuse() == Reuse::Overlapping => "each element is read at several offsets",
        Ok(map) if map.readers.len() > 1 => "it is costly to recompute, and has several readers",
        Ok(_) => "it is costly to recompute, and each element is read many times",
    }
}

impl Producer<'_> {
    fn most_reuse(&self) -> Reuse {
        self.readers.iter().map(|(_, reader)| reuse(reader, self.tensor)).max().unwrap_or(Reuse::Once)
    }
}

/// Whether a map only copies, or does an operation or two and is read by no stencil.
pub fn is_cheap(graph: Graph, op: OpId) -> bool {
    producer(graph, op).is_ok_and(|map| match cost(map.stage) {
        cost if cost.operations == 0 && cost.loads <= 1 => true,
        cost => {
            cost.operations <= CHEAP_OPERATIONS && cost.loads <= CHEAP_LOADS && map.most_reuse() != Reuse::Overlapping
        }
    })
}

/// Whether a stage reads each element of a map at most once.
pub fn is_read_once_by(map: &Stage, reader: &Stage) -> bool {
    reuse(reader, map.outputs[0].tensor) == Reuse::Once
}

/// Whether a stage is a contraction that will pack a map's values, and so compute each about once.
pub fn is_packed_by(map: &Stage, reader: &Stage) -> bool {
    let operand = map.outputs[0].tensor;
    reuse(reader, operand) == Reuse::Broadcast && reader.is_contraction_of(|tensor| tensor == operand)
}

/// Each reader of a map, with the map's expression in the place of its reads.
pub fn inline(graph: Graph, op: OpId) -> Option<Vec<(OpId, Stage)>> {
    let Producer { stage: map, tensor, readers } = producer(graph, op).ok()?;
    let dimensions = whole_output(graph.func(), map, &map.outputs[0])?;
    let rewrite = |(user, reader): (OpId, &Stage)| {
        let mut reader = reader.clone();
        let was_read = reader.reductions.iter().map(|one| reader.body[one.term].node.as_load().is_some()).collect_vec();
        reader.rebuild(Size::clone, |body, _, expr, place| {
            let read = expr.node.as_load().filter(|load| load.tensor == tensor);
            let Some(axes) = read.and_then(|load| axes_at(&dimensions, load)) else {
                return body.add(expr.node, expr.ty, place);
            };
            let value = splice_one(body, &map.body, map.outputs[0].value, &axes);
            as_read(body, value, place)
        });
        reader.compact();
        for number in was_read.into_iter().positions(|was_read| was_read) {
            reader.reductions[number].contract = reader.may_contract(&reader.reductions[number]);
        }
        (user, reader)
    };
    Some(readers.into_iter().map(rewrite).collect())
}
