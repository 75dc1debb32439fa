//! The buffer of a packed operand, and the job that fills it.

use itertools::Itertools;

use super::Workspace;
use crate::base::Size;
use crate::schedule::buffers::{blank_view, tile_layout};
use crate::schedule::job::operands::{Pack, loads_in};
use crate::schedule::job::{Job, Tensors};
use crate::schedule::plan::{Panel, View};
use crate::schedule::search::Constraint;
use crate::schedule::search::unit::Member;
use crate::tc::{Tensor, TensorId};

/// How long a packed operand serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lasting {
    /// It is in a worker's own memory.
    OneTile,
    /// It is in the shared workspace.
    AllTiles,
    /// It is kept with the kernel.
    AllCalls,
}

/// What fills some packed operands.
pub struct Filler {
    /// The packed tensor of each.
    pub packed: Vec<TensorId>,
    /// The job.
    pub job: Job,
    /// What the job reads and writes, all of which is laid out by now.
    pub tensors: Tensors,
    /// What the layout asks of its register tile.
    pub constraint: Constraint,
}

/// Some packs of a member, in the batches that are filled together. The links of a chain of dot products take
/// neighbouring words of one tensor, so they share their loads and are used as one stream.
pub fn batches<'a>(member: &Member, packs: impl Iterator<Item = &'a Pack>) -> Vec<Vec<&'a Pack>> {
    let stage = &member.job.stage;
    let sources =
        |pack: &Pack| loads_in(&stage.body, &pack.operand.nodes).map(|(_, load)| load.tensor).unique().collect_vec();
    let are_alike = |a: &Pack, b: &Pack| {
        let layout = |pack: &Pack| (pack.subscripts.clone(), pack.element(stage), pack.kept, pack.slices.clone());
        a.is_by_axes() && layout(a) == layout(b) && sources(a) == sources(b)
    };
    let has_chains = stage.has_chains();
    let mut batches: Vec<Vec<&Pack>> = Vec::new();
    for pack in packs.sorted_by_key(|pack| has_chains.then_some(pack.operand.node)) {
        match batches.iter_mut().find(|batch| has_chains && are_alike(batch[0], pack)) {
            Some(batch) => batch.push(pack),
            None => batches.push(vec![pack]),
        }
    }
    batches
}

/// Adds a tensor for each operand of a batch, over the box of `consumer`. They take turns in one buffer.
pub fn add(
    workspace: &mut Workspace,
    tensors: &mut Tensors,
    member: &Member,
    batch: &[&Pack],
    consumer: &Job,
    lasting: Lasting,
) -> Filler {
    let pack = batch[0];
    let sources = loads_in(&consumer.stage.body, &pack.operand.nodes);
    let name = format!("{} (packed)", sources.map(|(_, load)| &tensors.views[&load.tensor].name).unique().join(", "));
    let packed = batch.iter().map(|_| tensors.new_id()).collect_vec();
    let outputs = batch.iter().zip(&packed).map(|(pack, &tensor)| (pack.operand.node, tensor)).collect_vec();
    let job = pack.job(consumer, &outputs);
    let spans = job.spans.iter().flatten();
    let (origin, mut extents): (Vec<Size>, Vec<Size>) = spans.map(|span| (span.lo.clone(), span.most.clone())).unzip();
    let blank = blank_view(&Tensor::new(name, pack.element(&consumer.stage), extents.clone()));
    let tile = &member.inner.tile;
    let padded_lanes = if pack.vectored { tile.lanes } else { 1 };
    let mut view = View { origin, slack: pack.vectored, padded_lanes, constant: lasting == Lasting::AllCalls, ..blank };

    let last = extents.len() - 1;
    let width = tile.vector.filter(|_| pack.has_panels(&member.job)).map(|axis| tile.width(axis));
    if let Some(width) = width {
        extents[last] = (width as i64).into();
    }
    // The operands are one more dimension, the innermost but for that of the vectors.
    extents.extend((batch.len() > 1).then(|| Size::constant(batch.len() as i64)));
    let (mut strides, mut elements) = tile_layout(&extents, pack.vectored.then_some(last), tile.lanes, view.element);
    let turn = view.bytes(&strides.drain(last + 1..).sum());
    if let Some(width) = width.map(|width| width as i64) {
        view.panel = Some(Panel { dimension: last, width, stride: elements.clone() });
        elements = elements * view.shape[last].at_least(0).ceil_div(width);
    }
    let base = match lasting {
        Lasting::OneTile => workspace.scratch_buffer(&view, &view.shape, &elements),
        Lasting::AllTiles => workspace.shared_buffer(&view, &elements),
        Lasting::AllCalls => workspace.kept_buffer(&view, &elements, pack.slices.as_ref()),
    };
    for (&tensor, number) in packed.iter().zip(0i64..) {
        tensors.views.insert(tensor, View { base: &base + &turn * number, strides: strides.clone(), ..view.clone() });
    }
    let constraint = width.map_or(Constraint::None, |width| Constraint::Panel { axis: last, lanes: tile.lanes, width });
    Filler { packed, tensors: tensors.laid_out(&job.stage), job, constraint }
}
