//! The steps that find how much of a member a tile needs. `job/demand.rs` says when that is less than all.

use super::Workspace;
use super::tiles::TileLoops;
use crate::base::{AxisSet, ScalarType, Size};
use crate::schedule::buffers::blank_view;
use crate::schedule::job::demand::hull;
use crate::schedule::job::{Job, Tensors};
use crate::schedule::plan::{Nest, RegisterTile, Span, Step, View};
use crate::schedule::search::unit::Member;
use crate::tc::{Guess, Tensor};

/// Leaves `job`, which is a member's part of a tile, only what its readers need. Gives the steps that must run first.
pub fn narrow(
    workspace: &mut Workspace,
    tensors: &mut Tensors,
    loops: &TileLoops,
    guess: &Guess,
    member: &Member,
    job: &mut Job,
) -> Option<Vec<Step>> {
    let demand = member.job.demand.as_ref()?;
    let whole = job.spans[demand.axis].clone()?;
    let mut steps = Vec::new();
    let mut bounds: [Vec<Size>; 2] = Default::default();
    for range in &demand.ranges {
        let mut reads = Vec::new();
        let scalars = [0, 1].map(|side| {
            let name = format!("{}_{}", job.stage.axes[demand.axis].name, ["first", "end"][side]);
            let base = workspace.scratch_bytes(&(size_of::<i64>() as i64).into());
            let symbol = workspace.local(name.clone());
            reads.push(Step::Read { symbol, address: base.clone() });
            bounds[side].push(symbol.into());
            let tensor = tensors.new_id();
            let blank = blank_view(&Tensor::new(name, ScalarType::I64, Vec::new()));
            tensors.views.insert(tensor, View { base, ..blank });
            tensor
        });
        let reader = loops.part_of(&range.reader, &range.reaches, guess);
        let stage = hull(&reader.stage, &whole.len, scalars);
        let used: AxisSet = stage.body.axes_used(AxisSet::EMPTY).into_iter().collect();
        // Along the other axes, all points have the same range.
        let span = |(axis, span): (usize, &Option<Span>)| {
            let span = span.as_ref()?;
            Some(if used.contains(axis) { span.clone() } else { Span::new(span.lo.clone(), span.len.at_most(1)) })
        };
        let rank = stage.axes.len();
        let spans = reader.spans[..rank].iter().enumerate().map(span).collect();
        let tile = RegisterTile { vector: None, lanes: 1, unroll: vec![1; rank] };
        let nest = Nest::plain(tensors.views_of(&stage), stage, spans, (0..rank).collect(), tile);
        nest.views.values().for_each(|view| workspace.uses(view));
        steps.push(Step::Nest(Box::new(nest)));
        steps.extend(reads);
    }
    // Whole register tiles start on the panels of packed operands.
    let width = if job.stage.reductions.is_empty() { 1 } else { member.inner.tile.width(demand.axis) as i64 };
    let [firsts, ends] = bounds;
    let lo = Size::least(firsts).floor_div(width) * width;
    let end = (Size::greatest(ends).ceil_div(width) * width).at_most(&whole.len);
    job.spans[demand.axis] = Some(whole.part(lo, end));
    Some(steps)
}
