//! The steps of a unit: the packing that all its tiles share, and then the tiles.

use itertools::Itertools;

use super::packs::{self, Lasting};
use super::row_blocks::RowBlocks;
use super::tiles::TileLoops;
use super::workers::{self, Work};
use super::{Workspace, demand, nests, next_tile, prefetch};
use crate::base::{Size, Symbol};
use crate::schedule::buffers::{blank_view, tile_layout};
use crate::schedule::job::operands::{Pack, loads_in, read_packed};
use crate::schedule::job::{Job, Tensors};
use crate::schedule::plan::{Span, Step, View};
use crate::schedule::search::tiled::{TiledUnit, of_job};
use crate::schedule::search::unit::{Member, Unit};
use crate::schedule::search::{Blocking, Context};
use crate::schedule::stages::accumulate;
use crate::tc::TensorId;

/// The steps of a unit.
pub fn steps(cx: &Context, workspace: &mut Workspace, tiled: TiledUnit) -> Vec<Step> {
    if tiled.unit.members.iter().all(|member| has_no_points(&member.job)) {
        return Vec::new();
    }
    let work = Work::of(&tiled.unit, tiled.tiling.cycles, &cx.guess);
    let is_worth_threads = cx.is_threaded() && work.excess() != 0.into();
    let (finer, partition) = if is_worth_threads { tiled.for_many_workers(cx) } else { (Vec::new(), None) };
    let TiledUnit { unit, tiling, .. } = tiled;
    let loops = TileLoops::new(workspace, &unit, &tiling, &finer, &work);
    let mut counters = loops.counters(&unit);
    let tiles: Size = counters.iter().map(|(_, count)| count.clone()).product();
    let part = partition.map(|partition| workers::part(workspace, partition, &work, &tiles));
    counters.extend(part.iter().map(|(part, counter)| (*counter, part.count.clone())));
    let parallel = if is_worth_threads && !counters.is_empty() { work.excess() } else { 0.into() };

    let cx = &cx.with_guess(loops.likely(&cx.guess));
    let Unit { members, tensors, .. } = unit;
    let mut emitter = Emitter { cx, workspace, tensors };
    let mut steps = Vec::new();
    let mut shared = tiling.shared.iter().copied();
    let ready = members.iter().map(|member| emitter.shared_packs(member, &mut shared, &mut steps)).collect_vec();
    emitter.workspace.next_step();
    let mut body = emitter.tile(&members, ready, &loops);
    workspace.release_scratch();
    if let Some((part, _)) = &part {
        body.iter_mut().filter_map(Step::as_nest_mut).for_each(|nest| nest.part = Some(part.clone()));
    }
    if let Some((innermost, _)) = counters.last() {
        prefetch::add(&mut body, *innermost, &cx.guess, &cx.target.machine);
        next_tile::add(&mut body, *innermost, &cx.guess, &cx.target.machine);
    }
    steps.push(Step::Tiles { counters, parallel, body });
    steps
}

/// Leaves a job the block that a counter gives, and gives the values of that.
fn confine_to_block(job: &mut Job, blocking: &Blocking, counter: Symbol) -> Span {
    let whole = job.spans[blocking.axis].take().expect("only a box has blocks");
    job.spans[blocking.axis] = Some(whole.tile(&counter.into(), &blocking.width));
    job.extents[blocking.axis] *= blocking.share;
    Span::new(0.into(), whole.len.ceil_div(&blocking.width).at_least(1))
}

fn has_no_points(job: &Job) -> bool {
    job.spans[..job.stage.parallel_rank()].iter().flatten().any(|span| span.longest() == Some(0))
}

/// One unit, whose tensors get their real views as its members are emitted.
struct Emitter<'a, 'w> {
    cx: &'a Context<'a>,
    workspace: &'a mut Workspace<'w>,
    tensors: Tensors,
}

impl Emitter<'_, '_> {
    /// Fills the packs of a member that `shared` says all tiles share. Gives those, each with its tensor.
    fn shared_packs<'m>(
        &mut self,
        member: &'m Member,
        shared: &mut impl Iterator<Item = bool>,
        before: &mut Vec<Step>,
    ) -> Vec<(&'m Pack, TensorId)> {
        let chosen = member.inner.packs.iter().zip(shared).filter_map(|(pack, is_shared)| is_shared.then_some(pack));
        let mut ready = Vec::new();
        for batch in packs::batches(member, chosen) {
            let lasting = if batch[0].kept { Lasting::AllCalls } else { Lasting::AllTiles };
            let filler = packs::add(self.workspace, &mut self.tensors, member, &batch, &member.job, lasting);
            let unit = of_job(self.cx, filler.job, filler.tensors, filler.constraint);
            let filling = steps(self.cx, self.workspace, unit);
            if batch[0].kept {
                self.workspace.only_at_first(filling, batch[0].slices.as_ref())
            } else {
                before.extend(filling)
            }
            ready.extend(batch.into_iter().zip(filler.packed));
        }
        ready
    }

    /// The steps of one tile. `ready` holds, for each member, the packs that are filled already.
    fn tile(&mut self, members: &[Member], ready: Vec<Vec<(&Pack, TensorId)>>, loops: &TileLoops) -> Vec<Step> {
        let cx = self.cx;
        let mut body = Vec::new();
        let shared_blocks = RowBlocks::of(cx, members);
        // The counter and the steps of a loop over blocks that the next member will join.
        let mut common = None;
        for (member, ready) in members.iter().zip(ready) {
            let mut job = loops.part_of(&member.job, &member.reaches, &cx.guess);
            let finding = demand::narrow(self.workspace, &mut self.tensors, loops, &cx.guess, member, &mut job);
            body.extend(finding.into_iter().flatten());
            self.lay_out_locals(member, &job);
            let blocking = shared_blocks.as_ref().map(|all| &all.blockings[usize::from(common.is_some())]);
            let Some(blocking) = blocking.or(member.blocking.as_ref()) else {
                body.extend(self.member(member, job, &ready, None));
                continue;
            };
            let name = format!("{}_block", job.stage.axes[blocking.axis].name);
            let (symbol, mut steps) = common.take().unwrap_or_else(|| (self.workspace.local(name), Vec::new()));
            let span = confine_to_block(&mut job, blocking, symbol);
            steps.extend(self.member(member, job, &ready, member.blocking.as_ref().map(|_| symbol)));
            shared_blocks.iter().filter(|_| member.blocking.is_some()).for_each(|blocks| blocks.join(&mut steps));
            match member.blocking {
                Some(_) => body.push(Step::Repeat { symbol, span, condition: None, body: steps }),
                None => common = Some((symbol, steps)),
            }
        }
        body
    }

    /// Gives a member's local outputs room for the part that a tile computes.
    fn lay_out_locals(&mut self, member: &Member, job: &Job) {
        for output in &job.stage.outputs {
            let Some(view) = self.tensors.locals.get(&output.tensor).map(blank_view) else { continue };
            let axes = member.axes_of(output);
            let spans = axes.iter().filter_map(|&axis| job.spans[axis].as_ref());
            let (origin, extents): (Vec<Size>, Vec<Size>) =
                spans.map(|span| (span.lo.clone(), span.most.clone())).unzip();
            let padded_lanes = member.inner.tile.lanes;
            let (strides, elements) = tile_layout(&extents, member.innermost(&axes), padded_lanes, view.element);
            let base = self.workspace.scratch_buffer(&view, &extents, &elements);
            self.tensors.views.insert(output.tensor, View { base, origin, strides, slack: true, padded_lanes, ..view });
        }
    }

    /// A member's packing and its nests, for one tile. `ready` holds the packs that are filled already.
    /// `block` counts the blocks of its reduction, if it has them.
    fn member(
        &mut self,
        member: &Member,
        mut job: Job,
        ready: &[(&Pack, TensorId)],
        block: Option<Symbol>,
    ) -> Vec<Step> {
        let mut body = Vec::new();
        let mut packed = ready.to_vec();
        let is_left = |pack: &&Pack| ready.iter().all(|(done, _)| done.operand.node != pack.operand.node);
        for batch in packs::batches(member, member.inner.packs.iter().filter(is_left)) {
            let filler = packs::add(self.workspace, &mut self.tensors, member, &batch, &job, Lasting::OneTile);
            let filling = Member::new(self.cx, &filler.tensors, filler.job, Vec::new(), filler.constraint);
            body.extend(nests::of(self.cx, self.workspace, &self.tensors, &filling, filling.job.clone()));
            packed.extend(batch.into_iter().zip(filler.packed));
        }
        let sources = member.inner.packs.iter().filter(is_left);
        let sources = sources.flat_map(|pack| loads_in(&job.stage.body, &pack.operand.nodes));
        let sources = sources.map(|(_, load)| load.clone()).unique_by(|load| load.tensor).collect_vec();
        read_packed(&mut job.stage, &packed);
        if let Some(block) = block {
            job.stage = accumulate(&job.stage, &block.into());
        }
        let mut nests = nests::of(self.cx, self.workspace, &self.tensors, member, job);
        if let [Step::Nest(nest)] = &mut nests[..] {
            for load in &sources {
                prefetch::next_source(nest, &self.tensors.views[&load.tensor], load, self.cx);
            }
        }
        body.extend(nests);
        body
    }
}
