//! The cycles of a job for each shape of register tile, with its data in the first-level cache.

mod leftovers;
mod stalls;

use cranelift_entity::EntityRef;
use itertools::{Itertools, iproduct};

use self::stalls::Stalls;
use super::work::{self, Work};
use super::{Profile, RowForm, TileShape, builtin};
use crate::base::{AxisSet, Isa};
use crate::schedule::fitted;
use crate::schedule::job::Access;
use crate::schedule::job::operands::{Operand, Pack};
use crate::tc::{Combiner, ExprId, Node, Reduction};

/// The costs that hold for every register tile with one vector axis.
pub struct NestCost<'a> {
    /// The job.
    pub profile: &'a Profile<'a>,
    /// The vector axis.
    pub vector: Option<usize>,
    /// Its lanes.
    pub lanes: usize,
    /// The innermost reduction loop.
    pub innermost: Option<usize>,
    /// The axes of each operand.
    operands: Vec<AxisSet>,
    /// The loads that are not packed.
    in_place: Vec<&'a Access>,
    /// Of those, the broadcasts that reach a new cache line at each step of the innermost loop.
    strided_broadcasts: Vec<&'a Access>,
    /// Whether one of them comes from beyond the caches.
    from_memory: bool,
    /// The registers for each point's accumulators.
    accumulators: usize,
    /// The work of the innermost loop, by the axes that it uses. The last is done at every point.
    terms: Vec<(AxisSet, Work)>,
    /// The arithmetic of the outputs, by the axes that it uses.
    epilogue: Vec<(AxisSet, Work)>,
    /// The accesses of the outputs, or none for a store that will be made consecutive.
    moves: Vec<Option<&'a Access>>,
    /// Whether the innermost loop calls a built-in.
    calls: bool,
    /// How many vectors or points the job has.
    all_steps: f64,
}

/// Adds up the work that uses the same axes.
fn by_axes(all: impl IntoIterator<Item = (AxisSet, Work)>) -> Vec<(AxisSet, Work)> {
    let sorted = all.into_iter().sorted_by_key(|(axes, _)| *axes);
    sorted.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) }).collect()
}

/// The instructions to fold a term into its accumulator, beyond those of the term.
fn folding(profile: &Profile, reduction: &Reduction) -> f64 {
    match reduction.combiner {
        Combiner::Add if reduction.contract => f64::from(!profile.target.fma),
        Combiner::Add if matches!(profile.job.stage.body[reduction.term].node, Node::Dot(..)) => {
            f64::from(!profile.target.vnni)
        }
        Combiner::ArgMin | Combiner::ArgMax => fitted::INDEX_FOLD,
        _ => 1.0,
    }
}

/// The instructions to merge two accumulators.
fn merging(reduction: &Reduction) -> f64 {
    match reduction.combiner {
        Combiner::Add | Combiner::Mul => 1.0,
        Combiner::Min | Combiner::Max => fitted::EXTREME_MERGE,
        Combiner::ArgMin | Combiner::ArgMax => fitted::INDEX_MERGE,
    }
}

impl<'a> NestCost<'a> {
    /// Sums up a job, given its innermost reduction loop and which of its operands are packed.
    pub fn new(
        profile: &'a Profile,
        vector: Option<usize>,
        lanes: usize,
        innermost: Option<usize>,
        packs: &[Pack],
        direct: &[Operand],
    ) -> Self {
        let job = profile.job;
        let stage = &job.stage;
        let machine = &profile.target.machine;
        let is_packed = |id: ExprId| packs.iter().any(|pack| pack.operand.node == id);
        let mut in_terms = vec![false; stage.body.len()];
        let mut terms = Vec::new();
        let reductions = stage.scaled_reductions().into_iter().map(|scaled| scaled.reduction).collect_vec();
        reductions.iter().for_each(|reduction| in_terms[reduction.term.index()] = true);
        for (id, expr) in stage.body.iter().rev() {
            let axes = profile.used[id.index()];
            if in_terms[id.index()] && is_packed(id) {
                terms.push((axes, Work::memory(1.0)));
            } else if in_terms[id.index()] && axes.intersects(job.reduced_axes()) {
                terms.push((axes, work::of_node(profile, id, vector, lanes)));
                expr.node.operands().iter().for_each(|operand| in_terms[operand.index()] = true);
            }
        }
        terms.push((job.all_axes(), Work::compute(reductions.iter().map(|one| folding(profile, one)).sum())));

        let written = vector.filter(|&axis| !stage.axes[axis].reduced);
        let in_epilogue = |id: ExprId| profile.in_epilogue[id.index()];
        let arithmetic = stage.body.iter().filter(|(id, expr)| in_epilogue(*id) && !matches!(expr.node, Node::Load(_)));
        let epilogue = arithmetic.map(|(id, _)| (profile.used[id.index()], work::of_node(profile, id, written, lanes)));
        let moves = profile.accesses.iter().filter(|access| access.node.is_none_or(in_epilogue));

        let is_read = |id: ExprId| in_terms[id.index()] && !is_packed(id) || in_epilogue(id);
        let in_place = profile.accesses.iter().filter(|access| access.node.is_some_and(is_read)).collect_vec();
        let bytes = |access: &Access| job.volume(access.axes) * access.bytes;
        let is_strided_broadcast = |access: &&Access| {
            vector.is_some_and(|axis| !access.axes.contains(axis))
                && !profile.is_local(access)
                && innermost.is_some_and(|axis| access.distance(axis) >= machine.line_bytes)
                && bytes(access) > machine.l1_bytes
        };
        let mut inner_nodes = stage.body.iter().filter(|(id, _)| in_terms[id.index()] || stage.reductions.is_empty());
        NestCost {
            profile,
            vector,
            lanes,
            innermost,
            operands: packs.iter().map(|pack| &pack.operand).chain(direct).map(|operand| operand.axes).collect(),
            strided_broadcasts: in_place.iter().copied().filter(is_strided_broadcast).collect(),
            from_memory: in_place.iter().any(|access| bytes(access) > fitted::SURELY_UNCACHED * machine.cached_bytes),
            in_place,
            accumulators: stage.reductions.iter().map(|one| 1 + usize::from(one.combiner.gives_index())).sum(),
            terms: by_axes(terms),
            epilogue: by_axes(epilogue),
            moves: moves.map(|access| (access.is_read() || !profile.is_local(access)).then_some(access)).collect(),
            calls: inner_nodes.any(|(_, expr)| builtin(&expr.node, expr.ty).is_some()),
            all_steps: job.volume(job.all_axes()) / vector.map_or(1.0, |axis| job.extents[axis].min(lanes as f64)),
        }
    }

    /// The vector axis, if it is parallel.
    pub fn written(&self) -> Option<usize> {
        self.vector.filter(|&axis| self.profile.parallel.contains(axis))
    }

    /// How many vectors or points lie along an axis.
    pub fn steps(&self, axis: usize) -> f64 {
        (self.profile.job.extents[axis] / if self.vector == Some(axis) { self.lanes as f64 } else { 1.0 }).ceil()
    }

    /// How many a tile may take. A contraction whose length is guessed may well have more than it is likely to.
    pub fn most_steps(&self, axis: usize) -> f64 {
        let is_open = self.profile.job.spans[axis].as_ref().is_some_and(|span| span.longest().is_none());
        match is_open && self.written() == Some(axis) && self.profile.is_contraction {
            true => (self.steps(axis) * fitted::MORE_THAN_GUESSED).min(fitted::MOST_OPEN_VECTORS),
            false => self.steps(axis),
        }
    }

    /// Whether the outputs are better computed in a loop of their own: they are much code, or would be scalar code.
    pub fn detaches(&self, shape: TileShape) -> bool {
        let job = self.profile.job;
        let results = shape.results();
        let size = results.total(&self.epilogue).compute;
        let is_large = results.points() > 1.0 && size > fitted::EPILOGUE_BUDGET;
        let is_scalar = self.written() != self.vector
            && job.volume(self.profile.parallel) >= fitted::LEAST_EPILOGUE_POINTS
            && size > fitted::SCALAR_EPILOGUE_BUDGET * results.points();
        (is_large || is_scalar) && self.accumulators > 0 && !job.stage.is_scatter()
    }

    /// Whether a tile's live values fit in registers, and its code in the budget.
    pub fn fits(&self, shape: TileShape) -> bool {
        let target = self.profile.target;
        let points = shape.points();
        if points == 1.0 {
            return true;
        }
        let is_within =
            |size: f64, budget: f64| size <= budget || self.calls && points == 2.0 && size <= fitted::PAIR_BUDGET;
        if self.accumulators == 0 {
            let size = shape.total(&self.epilogue).compute + self.moves.len() as f64 * points;
            return is_within(size, if shape.rows.count > 1 { fitted::ROWS_BUDGET } else { fitted::ROW_BUDGET });
        }
        if self.profile.has_chains {
            return self.registers_for_chains(shape) <= target.vector_registers();
        }
        let work = shape.total(&self.terms);
        let spare = if target.vector_registers() >= 32 { fitted::SPARE_COPIES } else { 1.0 };
        let in_flight = target.machine.arithmetic_pipes * target.machine.fma_latency * spare;
        self.registers(shape) <= target.vector_registers()
            && is_within(work.compute + work.memory, fitted::BODY_BUDGET)
            && (shape.copies.count == 1 || points <= in_flight && !self.takes_factors_by_lane(shape))
    }

    /// Whether some sum fuses the product that is its term with the addition.
    fn fuses_a_product(&self) -> bool {
        self.profile.job.stage.reductions.iter().any(|reduction| reduction.contract)
    }

    /// Whether a tile's rows load several terms' factors at once. Its loop is then unrolled, and needs no copies.
    fn takes_factors_by_lane(&self, shape: TileShape) -> bool {
        self.profile.target.multiplies_by_lane()
            && self.fuses_a_product()
            && shape.columns.count.min(shape.rows.count) > 1
    }

    /// The vector registers that the innermost loop of a reduction needs.
    fn registers(&self, shape: TileShape) -> usize {
        // The operands that the longer side does not change stay in registers while it moves.
        let TileShape { columns, rows, .. } = shape;
        let (long, short) = if columns.count <= rows.count { (rows, columns) } else { (columns, rows) };
        let is_unchanged = |axes: &&AxisSet| long.count > 1 && long.axis.is_some_and(|axis| !axes.contains(axis));
        let held = self.operands.iter().filter(is_unchanged).count() * short.count;
        // A factor that comes from a lane stays too, for the terms in its other lanes.
        let held = held + if self.takes_factors_by_lane(shape) { long.count - 1 } else { 0 };
        let at_each_point = self.terms.last().map_or(0.0, |(_, work)| work.compute);
        let most = fitted::MOST_TEMPORARIES;
        let mut temporaries = if self.calls { most } else { at_each_point.ceil().clamp(1.0, most) };
        // Sums that each fuse a product of operands need room only for those that move, as a complex product's four do.
        if at_each_point == self.accumulators as f64
            && self.accumulators >= self.operands.len()
            && self.fuses_a_product()
            && held > 0
        {
            temporaries = temporaries.min(self.operands.iter().filter(|axes| !is_unchanged(axes)).count() as f64);
        }
        // Cranelift's allocator spills unless it has one to spare.
        let spare = usize::from(self.profile.target.isa == Isa::Portable);
        self.accumulators * shape.points() as usize + held + temporaries as usize + spare
    }

    /// The same if its terms hold chains of dot products, each of which has a sum of its own.
    fn registers_for_chains(&self, shape: TileShape) -> usize {
        let is_in_a_run = |access: &&Access| {
            access.node.zip(self.vector).is_some_and(|(id, axis)| self.profile.is_in_a_run(id, axis))
        };
        let for_each_column = if self.in_place.iter().any(is_in_a_run) { fitted::RUN_REGISTERS } else { 1 };
        let temporaries = if self.profile.target.vnni { 1 } else { fitted::MOST_TEMPORARIES as usize };
        (self.accumulators + 1) * shape.points() as usize + for_each_column * shape.columns.count + temporaries
    }

    /// A quick bound below [`NestCost::cycles`]: the innermost loop alone, with no leftovers and no waits.
    pub fn fewest_cycles(&self, shape: TileShape) -> f64 {
        if self.accumulators == 0 || self.profile.is_filter() {
            return 0.0;
        }
        let target = self.profile.target;
        let pass =
            shape.total(&self.terms).cycles(target) * if self.from_memory { fitted::BEST_STREAMING } else { 1.0 };
        self.all_steps / shape.points() * pass.max(target.machine.fma_latency)
    }

    /// The cycles of the whole job.
    pub fn cycles(&self, shape: TileShape) -> f64 {
        let unrolled: AxisSet = shape.parallel_axes().chain(shape.copies.axis).collect();
        let passes = |axes: AxisSet| (axes - unrolled).iter().map(|axis| self.steps(axis)).product::<f64>();
        let planes = passes(self.profile.parallel);
        let runs = passes(self.profile.job.reduced_axes());
        let epilogue_weight = self.epilogue_weight();
        let detached = self.detaches(shape);
        let tiles =
            iproduct!(self.tiles(shape.columns), self.tiles(shape.rows)).map(|((across, columns), (down, rows))| {
                let tile = TileShape { columns, rows, ..shape };
                across * down * (epilogue_weight * self.finishing(tile, detached) + runs * self.innermost_loop(tile))
            });
        let tiles = tiles.sum::<f64>() * (1.0 + fitted::PER_COPY * shape.copies.count as f64);
        let loops_along_rows = shape.columns.axis.is_some_and(|axis| self.steps(axis) > shape.columns.count as f64);
        let rows: f64 = self.tiles(shape.rows).map(|(many, _)| many).sum();
        let looping = if loops_along_rows { rows * fitted::LOOP_CYCLES } else { 0.0 };
        planes * self.shared_rows_penalty(shape) * (tiles + looping)
    }

    /// The same with its rows in another form.
    pub fn cycles_in(&self, shape: TileShape, form: RowForm) -> f64 {
        let mut cycles = self.cycles(shape);
        let Some(axis) = self.vector else { return cycles };
        let job = self.profile.job;
        let steps = self.steps(axis);
        let rows = job.volume(self.profile.parallel - AxisSet::of(axis)) / shape.rows.count as f64;
        if form.peeled {
            // One vector at each end goes lane by lane, where a whole tile did, and no tile is tested.
            let tiles = steps / shape.columns.count as f64;
            let spared = 2.0 * (shape.columns.count - 1) as f64 * fitted::CHECKED_GATHER * self.lanes as f64;
            let saved = Work::compute(spared).cycles(self.profile.target) + tiles * fitted::INTERIOR_TEST_CYCLES;
            cycles = (cycles - rows * (saved - 2.0 * fitted::LOOP_CYCLES)).max(fitted::LEAST_AFTER_PEELING * cycles);
        }
        if let Some(bytes) = form.narrow {
            // What does not fill a narrow vector is left to ordinary lanes.
            let width = (self.profile.target.vector_bytes() / bytes) as f64;
            let share = (job.extents[axis] / width).floor() * width / job.extents[axis];
            cycles *= 1.0 - share * (1.0 - self.lanes as f64 / width);
        }
        cycles
    }

    /// A reduction of unknown length may well be short, and then what follows it counts for more. A chunk is not.
    fn epilogue_weight(&self) -> f64 {
        let job = self.profile.job;
        match job.reduced_axes().iter().any(|axis| job.has_unknown_length(axis)) && !job.chunked {
            true => (job.volume(job.reduced_axes()) / fitted::SHORT_REDUCTION).clamp(1.0, fitted::MOST_EPILOGUE_WEIGHT),
            false => 1.0,
        }
    }

    /// Rows along a shared axis multiply the temporaries that a tile holds, so a job with axes of its own uses those.
    fn shared_rows_penalty(&self, shape: TileShape) -> f64 {
        let job = self.profile.job;
        let own = (self.profile.parallel & self.profile.long) - job.shared;
        let has_shared_rows = shape.rows.count > 1 && shape.rows.axis.is_some_and(|axis| job.shared.contains(axis));
        let has_others = own.len() >= 2 && job.volume(own) >= fitted::ENOUGH_OWN_POINTS;
        if has_shared_rows && has_others { fitted::SHARED_ROWS } else { 1.0 }
    }

    /// One run of a tile's innermost reduction loop.
    fn innermost_loop(&self, shape: TileShape) -> f64 {
        let Some(axis) = shape.copies.axis else { return 0.0 };
        let passes = self.tiles(shape.copies).map(|(many, copies)| many * self.pass(TileShape { copies, ..shape }));
        // A length that keeps changing is mispredicted at the end of each loop, and at each scalar term past it.
        let mispredictions = match &self.profile.job.spans[axis] {
            Some(_) => 0,
            None if self.vector == Some(axis) && shape.copies.count > 1 => 3,
            None => shape.copies.count,
        };
        let is_unrolled = self.steps(axis) <= fitted::UNROLLED_PASSES;
        passes.sum::<f64>()
            + self.starting_a_short_loop(axis, shape)
            + mispredictions as f64 * self.profile.target.machine.misprediction
            + if is_unrolled { fitted::UNROLLED_LOOP_CYCLES } else { fitted::LOOP_CYCLES }
    }

    /// What that run loses if its length is not known, and may well be short.
    fn starting_a_short_loop(&self, axis: usize, shape: TileShape) -> f64 {
        let job = self.profile.job;
        let is_image = self.profile.images.contains(axis);
        let is_doubted = is_image || job.extents[axis] <= fitted::LONGEST_DOUBTED && self.profile.is_contraction;
        if !is_doubted || !job.has_unknown_length(axis) {
            return 0.0;
        }
        let empty_lanes = if self.vector == Some(axis) { fitted::SHORT_ROW_CYCLES * shape.points() } else { 0.0 };
        empty_lanes + if is_image { fitted::IMAGE_ROW_CYCLES * shape.copies.count as f64 } else { 0.0 }
    }

    /// One pass of it.
    fn pass(&self, shape: TileShape) -> f64 {
        let target = self.profile.target;
        let stalls = Stalls { nest: self, shape };
        let shared = stalls.loads_shared_by_rows();
        let work = shape.total(&self.terms)
            + stalls.border_checks()
            + Work::memory(stalls.split_loads(shared) + stalls.unaligned_loads() - shared);
        let vectors = self.terms.iter().filter(|(axes, _)| self.vector.is_some_and(|axis| axes.contains(axis)));
        let waiting = fitted::VECTOR_WAIT * shape.total(vectors).memory
            + stalls.rereading()
            + stalls.partial_lines()
            + stalls.strided_broadcasts();
        let issuing = work.cycles(target) * self.dependency_slowdown(shape, work) + waiting + fitted::PASS_CYCLES;
        let busy = issuing * stalls.stream_slowdown() * stalls.lane_slowdown() * stalls.conflict_slowdown();
        let parallel = self.profile.parallel & self.profile.long;
        let is_plain_window = self.operands.iter().all(|axes| parallel.is_subset(*axes));
        let saved = if is_plain_window { fitted::SHARED_LOAD_SAVING * shared } else { 0.0 };
        let latency = target.machine.fma_latency;
        busy.max(latency) + fitted::UNHIDDEN_LATENCY * busy.min(latency) - saved
    }

    /// A long chain of instructions keeps the pipes busy only beside others.
    fn dependency_slowdown(&self, shape: TileShape, work: Work) -> f64 {
        let is_chain = self.calls || !self.profile.has_chains && work.compute > fitted::LONG_CHAIN * shape.points();
        if is_chain { 1.0 + fitted::CHAIN_STALL / shape.points().min(fitted::CHAINS_IN_FLIGHT) } else { 1.0 }
    }

    /// What a tile does outside its reduction loops.
    fn finishing(&self, shape: TileShape, detached: bool) -> f64 {
        let target = self.profile.target;
        let results = shape.results();
        let stalls = Stalls { nest: self, shape: results };
        let moves = self.moves.iter().map(|access| stalls.output_access(*access, detached));
        let mut work = results.total(&self.epilogue) + moves.sum();
        if self.accumulators == 0 {
            let shared = shape.rows.axis.map_or(0.0, |axis| self.profile.shared_by_rows(axis, shape.rows.count));
            let widens = self.in_place.iter().any(|access| access.bytes < 4.0);
            let saved = Work::new(f64::from(widens), 1.0) * (shared * shape.columns.count as f64);
            work = work + stalls.border_checks() + saved * -1.0;
            return work.cycles(target) * self.dependency_slowdown(shape, work) + fitted::MAP_TILE_CYCLES;
        }
        let is_horizontal = self.written() != self.vector;
        if detached {
            let share = if is_horizontal { fitted::DETACHED_LANE_WASTE / self.lanes as f64 } else { 1.0 };
            work = work * share + Work::memory((fitted::STORE + 1.0) * results.points());
        }
        let merges = shape.copies.count as f64 - 1.0 + if is_horizontal { (self.lanes as f64).log2() } else { 0.0 };
        let each =
            merges * self.profile.job.stage.reductions.iter().map(merging).sum::<f64>() + self.accumulators as f64;
        (work + Work::compute(each * results.points())).cycles(target) + fitted::REDUCTION_TILE_CYCLES
    }
}
