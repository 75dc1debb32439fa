//! Chooses a job's vector axis, its register tile and what to pack, by estimating the cycles of each candidate.

use cranelift_entity::EntityRef;
use itertools::{Itertools, iproduct};

use super::job::{Access, by_distance, each_axis};
use super::operands::{Operand, Pack, operands};
use super::plan::RegisterTile;
use super::prefetch::BEYOND_CACHES;
use super::work::{Profile, Work, builtin};
use crate::base::Isa;
use crate::tc::{Combiner, ExprId, Node, Reduction, TensorId};

/// The cycles from one use of an accumulator to the next.
const LATENCY: f64 = 4.0;
/// The cycles to enter and leave a loop.
const LOOP_CYCLES: f64 = 4.0;
/// The cycles lost at the end of a loop whose length keeps changing.
const MISPREDICTION: f64 = 16.0;
/// The cycles of a scalar term that may be past the end of such a loop.
const MASKED_TERM: f64 = 16.0;
/// The most instructions in an unrolled loop body.
const BODY_BUDGET: f64 = 260.0;
/// An epilogue of more instructions than this, over the whole tile, gets a loop of its own.
const EPILOGUE_BUDGET: f64 = 170.0;
/// How likely a contraction's axis of unknown length is to be short, and how long it then is: a round number, unless windows
/// slide along it.
const CHANCE_OF_SHORT: f64 = 0.25;
const SHORT: f64 = 16.0;
const SHORT_SLIDE: f64 = 12.0;
/// Only this many axes of a stage, the innermost, are considered.
const MAX_CANDIDATES: usize = 7;

/// How a job's innermost loops go.
#[derive(Clone)]
pub struct Choice {
    /// The register tile.
    pub tile: RegisterTile,
    /// What is packed.
    pub packs: Vec<Pack>,
    /// The operands that are read where they are.
    pub direct: Vec<Operand>,
    /// Whether the outputs are computed in a second pass over the reductions' results.
    pub detached: bool,
    /// The cycles for the whole job with its data in the first-level cache, without packing.
    pub cycles: f64,
}

/// What the surroundings of a job ask of its tile.
#[derive(Clone, Copy)]
pub enum Wish {
    /// Nothing.
    Free,
    /// This vector axis, if the job can have it.
    Vector(usize),
    /// This vector axis, with these lanes or fewer, and a width that divides this one: the job fills panels.
    Panel(usize, usize, usize),
}

/// The best tile for a job. The tensors that are `local` will be laid out to suit whatever writes them.
pub fn choose(profile: &Profile, wish: Wish, local: &impl Fn(TensorId) -> bool) -> Choice {
    let job = profile.job;
    let mut free = by_distance(job.long_axes() & !profile.pinned, &profile.accesses);
    free.drain(..free.len().saturating_sub(MAX_CANDIDATES));
    let advised = free.iter().copied().find(|&axis| profile.advice.vector.as_ref() == Some(&job.stage.axes[axis].name));
    let vectors: Vec<Option<usize>> = match wish {
        Wish::Panel(axis, ..) => vec![Some(axis)],
        _ if advised.is_some() || profile.advice.vector.as_deref() == Some("") => vec![advised],
        Wish::Vector(axis) if free.contains(&axis) => vec![Some(axis)],
        _ => free.iter().rev().copied().map(Some).chain([None]).collect(),
    };
    let operands = operands(profile);
    let with_vector = |vector: Option<usize>| {
        let lanes = vector.map_or(1, |axis| match (wish, job.spans[axis].as_ref().and_then(|span| span.longest())) {
            (Wish::Panel(_, lanes, _), _) => profile.most_lanes(axis).min(lanes),
            (_, longest) => {
                profile.most_lanes(axis).min(longest.map_or(64, |n| n.clamp(2, 64) as usize).next_power_of_two())
            }
        });
        let (packs, direct): (Vec<_>, Vec<_>) = operands.iter().partition_map(|operand| {
            operand
                .worth_packing(profile, vector, lanes, local)
                .map_or_else(|| itertools::Either::Right(operand.clone()), itertools::Either::Left)
        });
        Search::new(profile, vector, lanes, &packs, &direct, local).best(&free, wish, packs.clone(), direct.clone())
    };
    let total = |choice: &Choice| choice.cycles + choice.packs.iter().map(|pack| pack.cycles).sum::<f64>();
    vectors.into_iter().map(with_vector).min_by(|a, b| total(a).total_cmp(&total(b))).expect("scalars always serve")
}

/// The costs that hold for every tile with one vector axis.
struct Search<'a> {
    profile: &'a Profile<'a>,
    vector: Option<usize>,
    lanes: usize,
    /// The work of the innermost loop, by the axes that it uses.
    terms: Vec<(u64, Work)>,
    /// The axes of each operand.
    operands: Vec<u64>,
    /// The arithmetic of the outputs, by the axes that it uses.
    epilogue: Vec<(u64, Work)>,
    /// The accesses of the outputs: positions in the profile's list, unless they are known to be consecutive.
    moves: Vec<Option<usize>>,
    /// The registers for each point's accumulators.
    accumulators: usize,
    calls: bool,
    /// Whether some load comes from beyond the caches, where a few streams at once fetch more than one.
    from_memory: bool,
    /// The loads that are not packed.
    in_place: Vec<&'a Access>,
    /// The broadcast loads that reach a new cache line at each step of the innermost loop.
    leaping: Vec<&'a Access>,
    /// The axes of each load that is checked or clamped at the borders, and the axes that have those borders.
    bordered: Vec<(u64, u64)>,
}

/// An unrolled axis and its count.
type Unroll = (Option<usize>, usize);

fn merged(all: impl Iterator<Item = (u64, Work)>) -> Vec<(u64, Work)> {
    let sorted = all.sorted_by_key(|(axes, _)| *axes);
    sorted.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) }).collect()
}

impl<'a> Search<'a> {
    fn new(
        profile: &'a Profile,
        vector: Option<usize>,
        lanes: usize,
        packs: &[Pack],
        direct: &[Operand],
        local: &impl Fn(TensorId) -> bool,
    ) -> Self {
        let (job, stage) = (profile.job, &profile.job.stage);
        let mut hot = vec![false; stage.body.len()];
        stage.reductions.iter().for_each(|reduction| hot[reduction.term.index()] = true);
        let mut terms = Vec::new();
        for (id, expr) in stage.body.iter().rev() {
            let axes = profile.used[id.index()];
            if hot[id.index()] && packs.iter().any(|pack| pack.operand.node == id) {
                terms.push((axes, Work::new(0.0, 1.0)));
            } else if hot[id.index()] && axes & job.reduced_axes() != 0 {
                terms.push((axes, profile.node(id, vector, lanes)));
                expr.node.operands().iter().for_each(|operand| hot[operand.index()] = true);
            }
        }
        let calls = stage.body.iter().any(|(id, expr)| {
            (hot[id.index()] || stage.reductions.is_empty()) && builtin(&expr.node, expr.ty).is_some()
        });
        let folding = stage.reductions.iter().map(|reduction| match reduction.combiner {
            Combiner::Add if reduction.contract => f64::from(!profile.target.fma),
            Combiner::Add if job.pairs => f64::from(!profile.target.vnni),
            Combiner::ArgMin | Combiner::ArgMax => 6.0,
            _ => 1.0,
        });
        terms.push((job.all_axes(), Work::new(folding.sum(), 0.0)));

        let written = vector.filter(|&axis| !stage.axes[axis].reduced);
        let outer = |id: ExprId| profile.in_epilogue[id.index()];
        let arithmetic = stage.body.iter().filter(|(id, expr)| outer(*id) && !matches!(expr.node, Node::Load(_)));
        let epilogue = merged(arithmetic.map(|(id, _)| (profile.used[id.index()], profile.node(id, written, lanes))));
        let moves = profile.accesses.iter().enumerate().filter(|(_, access)| access.node.is_none_or(outer));
        let in_place = profile.accesses.iter().filter(|access| {
            let packed = |node| packs.iter().any(|pack| pack.operand.node == node);
            access.node.is_some_and(|node| (hot[node.index()] || outer(node)) && !packed(node))
        });
        let innermost = super::order::reductions(profile, vector).pop();
        let leaps = |access: &&Access| {
            let broadcast = vector.is_some_and(|axis| access.axes & 1 << axis == 0) && !local(access.tensor);
            broadcast
                && innermost.is_some_and(|axis| access.distance(axis) >= 64.0)
                && job.volume(access.axes) * access.bytes > 32768.0
        };
        Search {
            from_memory: in_place.clone().any(|access| job.volume(access.axes) * access.bytes > 2.0 * BEYOND_CACHES),
            in_place: in_place.clone().collect(),
            leaping: in_place.clone().filter(leaps).collect(),
            bordered: in_place
                .filter(|access| access.borders != 0)
                .map(|access| (access.axes, access.borders))
                .collect(),
            moves: moves.map(|(at, access)| (access.node.is_some() || !local(access.tensor)).then_some(at)).collect(),
            operands: packs.iter().map(|pack| &pack.operand).chain(direct).map(|operand| operand.axes).collect(),
            accumulators: stage
                .reductions
                .iter()
                .map(|reduction| 1 + usize::from(reduction.combiner.gives_index()))
                .sum(),
            terms: merged(terms.into_iter()),
            profile,
            vector,
            lanes,
            epilogue,
            calls,
        }
    }

    /// The vector axis, if it is parallel.
    fn written(&self) -> Option<usize> {
        self.vector.filter(|&axis| !self.profile.job.stage.axes[axis].reduced)
    }

    /// How many vectors or points lie along an axis.
    fn steps(&self, axis: usize) -> f64 {
        (self.profile.job.extents[axis] / if self.vector == Some(axis) { self.lanes as f64 } else { 1.0 }).ceil()
    }

    fn best(&self, free: &[usize], wish: Wish, packs: Vec<Pack>, direct: Vec<Operand>) -> Choice {
        let (job, stage) = (self.profile.job, &self.profile.job.stage);
        let parallel =
            free.iter().rev().copied().filter(|&axis| !stage.axes[axis].reduced && Some(axis) != self.vector);
        let seconds: Vec<Option<usize>> = parallel.filter(|&axis| self.gains_from_unrolling(axis)).map(Some).collect();
        let axes: Vec<[Option<usize>; 2]> = match self.written() {
            Some(axis) => [None].iter().chain(&seconds).map(|&second| [Some(axis), second]).collect(),
            None if stage.is_scatter() && stage.reductions.is_empty() => {
                let innermost = by_distance(job.long_axes() & !u64::from(job.chunked), &self.profile.accesses).pop();
                vec![[innermost, None]]
            }
            None => [None, None].iter().chain(&seconds).copied().array_combinations().collect(),
        };
        let innermost = self.vector.filter(|_| self.written().is_none()).or_else(|| self.innermost_reduction());
        let counts = |axis: Option<usize>, all: &[usize]| -> Vec<usize> {
            all.iter()
                .copied()
                .filter(|&count| count == 1 || axis.is_some_and(|axis| count as f64 <= self.steps(axis)))
                .collect()
        };
        let mut best = (f64::MAX, [(None, 1); 3]);
        let advised = self.profile.advice.registers.filter(|_| self.accumulators > 0);
        for [a, b] in axes {
            let (firsts, seconds) = match (stage.reductions.is_empty(), b) {
                (false, _) => (counts(a, &[1, 2, 3, 4, 5, 6, 8]), counts(b, &[1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14])),
                (true, Some(b)) if self.profile.shared_by_rows(b, 2) > 0.0 => {
                    (counts(a, &[1, 2]), counts(Some(b), &[2, 4]))
                }
                (true, Some(b)) => (counts(a, &[1, 2]), vec![self.lanes.min(self.steps(b) as usize)]),
                (true, None) => (counts(a, &[1, 2, 4]), vec![1]),
            };
            let copies = counts(innermost.filter(|axis| self.profile.pinned & 1 << axis == 0), &[1, 2, 4, 8]);
            for (first, second, &copies) in iproduct!(firsts, seconds, &copies) {
                let candidate = [(a, first), (b, second), (innermost, copies)];
                let divides = !matches!(wish, Wish::Panel(_, _, width) if width % (first * self.lanes) != 0);
                if divides && self.fits(candidate) {
                    let cycles = self.cycles(candidate) * if advised == Some([first, second]) { 1e-6 } else { 1.0 };
                    best = if cycles < best.0 * 0.995 { (cycles, candidate) } else { best };
                }
            }
        }
        let (cycles, unrolls) = (self.cycles(best.1), best.1);
        let mut tile = RegisterTile { vector: self.vector, lanes: self.lanes, unroll: vec![1; job.extents.len()] };
        unrolls
            .iter()
            .filter_map(|(axis, count)| Some(((*axis)?, *count)))
            .for_each(|(axis, count)| tile.unroll[axis] = count);
        Choice { tile, packs, direct, detached: self.detaches(unrolls), cycles }
    }

    /// Whether several points along an axis may do better together than apart. A map has no accumulators to keep
    /// busy, so it gains only by transposing.
    fn gains_from_unrolling(&self, axis: usize) -> bool {
        let turns = |access: &Access| {
            access.strides[axis] == Some(1.0)
                && self.vector.is_some_and(|v| !matches!(access.strides[v], Some(0.0 | 1.0)))
        };
        let job = self.profile.job;
        let short = self.vector.is_none() && by_distance(job.long_axes(), &self.profile.accesses).pop() == Some(axis);
        !job.stage.is_scatter()
            && (self.accumulators > 0
                || short
                || self.profile.shared_by_rows(axis, 2) > 0.0
                || self.profile.accesses.iter().any(turns))
    }

    /// The reduction axis whose loop is innermost, when the vector axis is not one.
    fn innermost_reduction(&self) -> Option<usize> {
        super::order::reductions(self.profile, None).pop()
    }

    /// The sum of some work over a tile.
    fn over(work: &[(u64, Work)], unrolls: [Unroll; 3]) -> Work {
        let copies = |axes: u64| {
            unrolls
                .iter()
                .filter(|(axis, _)| axis.is_some_and(|at| axes & 1 << at != 0))
                .map(|u| u.1)
                .product::<usize>()
        };
        work.iter().map(|(axes, work)| *work * copies(*axes) as f64).sum()
    }

    fn detaches(&self, unrolls: [Unroll; 3]) -> bool {
        let stage = &self.profile.job.stage;
        let size = Self::over(&self.epilogue, [unrolls[0], unrolls[1], (None, 1)]).compute;
        let scalar =
            self.written().is_none() && self.vector.is_some() && self.profile.job.volume(stage.parallel_axes()) >= 8.0;
        let points = unrolls[0].1 * unrolls[1].1;
        !stage.reductions.is_empty()
            && !stage.is_scatter()
            && (points > 1 && size > EPILOGUE_BUDGET || scalar && size > 20.0 * points as f64)
    }

    /// Whether a tile's live values fit in registers, and its code in the budget.
    fn fits(&self, unrolls: [Unroll; 3]) -> bool {
        let [(a, first), (b, second), (_, copies)] = unrolls;
        let (target, points) = (self.profile.target, first * second * copies);
        if self.accumulators == 0 {
            let size = Self::over(&self.epilogue, unrolls).compute + (self.moves.len() * points) as f64;
            return points == 1 || size <= if second > 1 { 4.0 * BODY_BUDGET } else { BODY_BUDGET / 2.0 };
        }
        // The operands that the slower axis does not change stay in registers while it moves.
        let (slow, kept) = if first <= second { (b, first) } else { (a, second) };
        let shared = self.operands.iter().filter(|axes| slow.is_some_and(|axis| **axes & 1 << axis == 0)).count();
        let held = if first.max(second) > 1 { shared * kept } else { 0 };
        let each = self.terms.last().map_or(0.0, |(_, work)| work.compute);
        let temporaries = if self.calls {
            3
        } else if each > 4.0 {
            3
        } else {
            usize::from(each > 1.0)
        };
        let needed = self.accumulators * points + held + 1 + temporaries + usize::from(target.isa == Isa::Portable);
        let work = Self::over(&self.terms, unrolls);
        points == 1
            || needed <= target.vector_registers()
                && work.compute + work.memory <= BODY_BUDGET
                && (copies == 1 || points <= 8)
    }

    /// The cycles of the whole job.
    fn cycles(&self, unrolls: [Unroll; 3]) -> f64 {
        let job = self.profile.job;
        // The whole tiles along an axis and the leftover one, each as how many there are and their count of steps.
        let pieces = |(axis, count): Unroll| -> [(f64, usize); 2] {
            let Some(axis) = axis else { return [(1.0, 1), (0.0, 0)] };
            let (steps, known) =
                (self.steps(axis), job.spans[axis].as_ref().is_some_and(|span| span.lengths.is_some()));
            let left = steps as usize % count;
            if known {
                return [((steps / count as f64).floor(), count), (f64::from(left > 0), left)];
            }
            // A length that is not known may be short. Leftover vectors go one by one, and leftover rows as a whole tile.
            let short = if self.profile.sliding & 1 << axis != 0 { SHORT_SLIDE } else { SHORT }.min(job.extents[axis]);
            let reused = self.operands.iter().any(|axes| axes & 1 << axis == 0) && !job.stage.axes[axis].reduced;
            let chance = if reused && job.extents[axis] <= 8.0 * SHORT { CHANCE_OF_SHORT } else { 0.0 };
            let (few, share) = ((short * steps / job.extents[axis]).ceil(), chance * job.extents[axis] / short);
            let (count, long) = (count as f64, (1.0 - chance) * steps / count as f64);
            match self.vector == Some(axis) || job.stage.axes[axis].reduced {
                true => [
                    (long + share * (few / count).floor(), count as usize),
                    (0.25 * (count - 1.0) + share * (few % count), 1),
                ],
                false => [(long + share * (few / count).ceil() + 0.2 * (1.0 - 1.0 / count), count as usize), (0.0, 0)],
            }
        };
        let unrolled = unrolls.iter().filter_map(|(axis, _)| *axis).fold(0u64, |all, axis| all | 1 << axis);
        let rest = |axes: u64| each_axis(axes & !unrolled).map(|axis| self.steps(axis)).product::<f64>();
        let (tiles, runs) = (rest(job.stage.parallel_axes()), rest(job.reduced_axes()));
        // A reduction of unknown length may well be short, and then what follows it counts for more.
        let unknown = |axis: usize| job.spans[axis].as_ref().is_some_and(|span| span.lengths.is_none());
        let caution = if each_axis(job.reduced_axes()).any(unknown) {
            (job.volume(job.reduced_axes()) / 128.0).clamp(1.0, 8.0)
        } else {
            1.0
        };
        let mut total = 0.0;
        for ((many_a, first), (many_b, second)) in
            iproduct!(pieces(unrolls[0]), pieces(unrolls[1])).filter(|(a, b)| a.0 * b.0 > 0.0)
        {
            let tile = |copies| [(unrolls[0].0, first), (unrolls[1].0, second), (unrolls[2].0, copies)];
            let mut cycles = self.finishing(tile(unrolls[2].1), self.detaches(unrolls)) * caution;
            if self.accumulators > 0 {
                let pass = |(many, copies): (f64, usize)| many * self.pass(tile(copies.max(1)));
                let short = unrolls[2].0.is_some_and(|axis| self.steps(axis) <= 4.0);
                let ragged = unrolls[2].0.is_some_and(|axis| job.spans[axis].is_none());
                let leftover = if self.vector == unrolls[2].0 {
                    MISPREDICTION * unrolls[2].1.min(2) as f64
                } else {
                    MASKED_TERM * (unrolls[2].1 - 1) as f64
                };
                cycles += if ragged { runs * (MISPREDICTION + leftover) } else { 0.0 };
                cycles += runs
                    * (pieces(unrolls[2]).into_iter().map(pass).sum::<f64>() + if short { 0.5 } else { LOOP_CYCLES });
            }
            total += many_a * many_b * cycles;
        }
        let row = unrolls[0].0.map_or(1.0, |axis| self.steps(axis) / unrolls[0].1 as f64);
        tiles * total * (1.0 + 0.002 * unrolls[2].1 as f64)
            + tiles * pieces(unrolls[1])[0].0 * LOOP_CYCLES * f64::from(row > 1.0)
    }

    /// The loads that one step of a short window finds left in registers by the step before.
    fn shared_by_windows(&self, unrolls: [Unroll; 3]) -> f64 {
        let [(_, first), (across, rows), (window, copies)] = unrolls;
        let room = 2 * self.accumulators * first * rows <= self.profile.target.vector_registers() && copies == 1;
        let (Some(across), Some(window), true) = (across, window, room) else { return 0.0 };
        let taps = self.steps(window);
        let slides = |access: &&&Access| {
            taps <= 5.0 && access.distance(window) > 0.0 && access.strides[across] == access.strides[window]
        };
        let saved = |access: &&Access| {
            Self::over(&[(access.axes, Work::new(0.0, 1.0))], unrolls).memory
                * (1.0 - (rows as f64 + taps - 1.0) / (rows as f64 * taps))
        };
        self.in_place.iter().filter(slides).map(saved).sum()
    }

    /// The checks of the tiles that touch a border, spread over all tiles.
    fn at_borders(&self, unrolls: [Unroll; 3]) -> Work {
        let job = self.profile.job;
        let each = |&(axes, borders): &(u64, u64)| {
            let count =
                |axis: usize| unrolls.iter().find(|(other, _)| *other == Some(axis)).map_or(1, |(_, count)| *count);
            let inside = |axis: usize| (1.0 - 2.0 * count(axis) as f64 / self.steps(axis)).max(0.0);
            let share = 1.0 - each_axis(borders & job.stage.parallel_axes()).map(inside).product::<f64>();
            Self::over(&[(axes, Work::new(2.0, 2.0) * share)], unrolls)
        };
        self.bordered.iter().map(each).sum()
    }

    /// One pass of the innermost loop.
    fn pass(&self, unrolls: [Unroll; 3]) -> f64 {
        let mut work = Self::over(&self.terms, unrolls) + self.at_borders(unrolls);
        work.memory -= self.shared_by_windows(unrolls);
        let points = (unrolls[0].1 * unrolls[1].1 * unrolls[2].1) as f64;
        let lines = |access: &&Access| {
            let apart = unrolls[..2].iter().filter(|(axis, _)| axis.is_some_and(|axis| access.distance(axis) >= 32.0));
            apart.map(|(_, count)| *count as f64).product::<f64>()
        };
        let waiting = 0.4 * self.leaping.iter().map(lines).sum::<f64>();
        // A long chain of instructions keeps the units busy only beside others.
        let stalls = if self.calls || work.compute > 8.0 * points { 1.0 + 0.3 / points } else { 1.0 };
        // Vectors come from further away than broadcast elements do.
        let streamed = self.vector.map_or(0.0, |axis| {
            let vectors: Vec<_> = self.terms.iter().filter(|(axes, _)| axes & 1 << axis != 0).copied().collect();
            Self::over(&vectors, unrolls).memory
        });
        // Each row that is read at once is one more stream for the prefetcher to follow.
        let rows =
            unrolls[..2].iter().filter(|(axis, _)| *axis != self.vector).map(|(_, count)| *count).product::<usize>();
        let is_stream = |axis: usize| {
            let apart =
                |access: &&Access| access.distance(axis) >= 2048.0 && self.profile.job.long_axes() & !access.axes == 0;
            self.operands.iter().all(|axes| axes & 1 << axis != 0) || self.in_place.iter().any(apart)
        };
        let lonely = unrolls[..2].iter().any(|(axis, _)| *axis != self.vector && axis.is_some_and(is_stream));
        let busy = (work.cycles() * stalls + 0.04 * streamed + waiting + 0.15)
            * (1.0
                + if !lonely {
                    0.0
                } else if self.from_memory {
                    0.06 * rows.abs_diff(4) as f64 - 0.3
                } else {
                    0.03 * rows as f64
                });
        busy.max(LATENCY) + 0.15 * busy.min(LATENCY)
    }

    /// What a tile does outside its reduction loops.
    fn finishing(&self, unrolls: [Unroll; 3], detached: bool) -> f64 {
        let (profile, written) = (self.profile, self.written());
        let (outer, points) = ([unrolls[0], unrolls[1], (None, 1)], (unrolls[0].1 * unrolls[1].1) as f64);
        let moved = |at: &Option<usize>| {
            let Some(access) = at.map(|at| &profile.accesses[at]) else { return Work::new(0.0, 2.0 * points) };
            let across = if detached { self.lanes } else { unrolls[1].1 };
            // Rows far apart in a large tensor are streams of their own, and meet in the same sets of the cache.
            let far = unrolls[1].1 > 1
                && (self.accumulators > 0 || access.node.is_none() && unrolls[1].1 > 4)
                && [unrolls[1].0, written].into_iter().flatten().any(|axis| access.distance(axis) >= 2048.0)
                && profile.is_large(access);
            let each = profile.moving_across(access, written, self.lanes, unrolls[1].0, across)
                + Work::new(0.0, if far { 6.0 } else { 0.0 });
            Self::over(&[(access.axes, each)], outer)
        };
        let mut work = Self::over(&self.epilogue, outer) + self.moves.iter().map(moved).sum();
        if self.accumulators == 0 {
            work = work + self.at_borders(outer);
            if let (Some(axis), rows @ 2..) = unrolls[1] {
                let saved = profile.shared_by_rows(axis, rows) * unrolls[0].1 as f64;
                let widening = profile.accesses.iter().any(|access| access.node.is_some() && access.bytes < 4.0);
                work = work + Work::new(f64::from(widening), 1.0) * -saved;
            }
        }
        let merging = |reduction: &Reduction| match reduction.combiner {
            Combiner::Add | Combiner::Mul => 1.0,
            Combiner::Min | Combiner::Max => 3.0,
            Combiner::ArgMin | Combiner::ArgMax => 12.0,
        };
        let merge: f64 = profile.job.stage.reductions.iter().map(merging).sum();
        let folded = if written.is_none() { (self.lanes as f64).log2() } else { 0.0 };
        if detached {
            work = work * if written.is_none() { 2.0 / self.lanes as f64 } else { 1.0 } + Work::new(0.0, 3.0 * points);
        }
        work.compute += points * (merge * (folded + unrolls[2].1 as f64 - 1.0) + self.accumulators as f64);
        let stalls = if self.accumulators == 0 && (self.calls || work.compute > 8.0 * points) {
            1.0 + 0.3 / points
        } else {
            1.0
        };
        work.cycles() * stalls + if self.accumulators == 0 { 0.4 } else { 2.0 }
    }
}
