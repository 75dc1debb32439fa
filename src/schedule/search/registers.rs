//! Chooses a job's vector axis and its register tile: the candidate with the fewest cycles.

use itertools::{Either, Itertools, iproduct};

use super::{Context, order, packing, rows};
use crate::schedule::cost::{NestCost, Profile, RowForm, TileShape, Unroll};
use crate::schedule::job::operands::{Operand, Pack, operands};
use crate::schedule::job::{Access, by_distance};
use crate::schedule::plan::RegisterTile;
use crate::schedule::{Advice, fitted};

/// Only this many axes of a stage, the innermost, are considered.
const MAX_CANDIDATES: usize = 7;
/// The numbers of vectors that are tried for a reduction.
const COLUMNS: &[usize] = &[1, 2, 3, 4, 5, 6, 8];
/// The numbers of rows of them.
const ROWS: &[usize] = &[1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16];
/// The numbers of copies of its accumulators.
const COPIES: &[usize] = &[1, 2, 4, 8];

/// How a job's innermost loops go.
#[derive(Clone)]
pub struct InnerLoops {
    /// The register tile.
    pub tile: RegisterTile,
    /// How it goes along its vector axis.
    pub form: RowForm,
    /// What is packed.
    pub packs: Vec<Pack>,
    /// The operands that are read where they are.
    pub direct: Vec<Operand>,
    /// Whether the outputs are computed in a second pass over the reductions' results.
    pub detached: bool,
    /// The cycles for the whole job with its data in the first-level cache, without packing.
    pub cycles: f64,
}

impl InnerLoops {
    fn cycles_with_packing(&self) -> f64 {
        self.cycles + self.packs.iter().map(|pack| pack.cycles).sum::<f64>()
    }
}

/// What the surroundings of a job ask of its tile.
#[derive(Clone, Copy)]
pub enum Constraint {
    /// Nothing.
    None,
    /// This vector axis, if the job can have it.
    Vector(usize),
    /// The job fills panels.
    Panel {
        /// The axis that they cut.
        axis: usize,
        /// The most lanes along it.
        lanes: usize,
        /// The width of a panel, which that of the tile must divide.
        width: usize,
    },
}

impl Constraint {
    /// Whether a tile may have so many points along an axis.
    fn allows_width(self, along: Option<usize>, points: usize) -> bool {
        !matches!(self, Constraint::Panel { axis, width, .. } if Some(axis) == along && width % points != 0)
    }
}

/// The best inner loops for a job.
pub fn choose(cx: &Context, profile: &Profile, constraint: Constraint, advice: &Advice) -> InnerLoops {
    let job = profile.job;
    let free = by_distance(profile.long - profile.pinned, &profile.accesses);
    let free = free.into_iter().rev().take(MAX_CANDIDATES).collect_vec();
    let has_long_ranges = job.volume(job.reduced_axes()) >= fitted::SHORTEST_SLOPE && !job.chunked;
    let sloped = job.stage.slope_axis().filter(|&axis| profile.long.contains(axis) && has_long_ranges);
    let search = Search {
        cx,
        profile,
        constraint,
        advice,
        operands: operands(job, &profile.used, &profile.accesses),
        unrollable: free.iter().copied().chain(sloped).collect(),
    };
    let best = search.vector_axes(&free).into_iter().fold(None, |best: Option<InnerLoops>, vector| {
        let candidate = search.along(vector, best.as_ref().map(InnerLoops::cycles_with_packing));
        best.into_iter().chain(candidate).min_by(|a, b| a.cycles_with_packing().total_cmp(&b.cycles_with_packing()))
    });
    best.expect("the first always serves")
}

/// The search for one job.
struct Search<'a> {
    cx: &'a Context<'a>,
    profile: &'a Profile<'a>,
    constraint: Constraint,
    advice: &'a Advice,
    operands: Vec<Operand>,
    /// The axes that may be unrolled, innermost first.
    unrollable: Vec<usize>,
}

impl Search<'_> {
    /// The vector axes to try, of some that are free. With none, the code is scalar.
    fn vector_axes(&self, free: &[usize]) -> Vec<Option<usize>> {
        let named = |name: &String| match name.is_empty() {
            true => Some(None),
            false => free.iter().copied().find(|&axis| self.profile.job.stage.axes[axis].name == *name).map(Some),
        };
        match (self.constraint, self.advice.vector.as_ref().and_then(named)) {
            (Constraint::Panel { axis, .. }, _) => {
                // A read with borders cannot be transposed, so the writes may have to be.
                let reads = self.profile.accesses.iter().filter(|access| access.irregular && access.is_strided(axis));
                let others = free.iter().copied().filter(|&other| reads.clone().any(|read| read.is_consecutive(other)));
                [axis].into_iter().chain(others).map(Some).collect()
            }
            (_, Some(advised)) => vec![advised],
            (Constraint::Vector(axis), _) if free.contains(&axis) => vec![Some(axis)],
            _ => free.iter().copied().map(Some).chain([None]).collect(),
        }
    }

    /// The best with one vector axis, unless it cannot have fewer cycles than `to_beat`.
    fn along(&self, vector: Option<usize>, to_beat: Option<f64>) -> Option<InnerLoops> {
        let profile = self.profile;
        let lanes = vector.map_or(1, |axis| self.lanes(axis));
        let (packs, direct): (Vec<Pack>, Vec<Operand>) = self.operands.iter().partition_map(|operand| {
            let pack = packing::choose(self.cx, profile, operand, vector, lanes, self.advice);
            pack.map_or_else(|| Either::Right(operand.clone()), Either::Left)
        });
        let innermost = order::reductions(profile, vector).pop();
        let cost = NestCost::new(profile, vector, lanes, innermost, &packs, &direct);
        let shape =
            self.best_shape(&cost, to_beat.unwrap_or(f64::MAX)).or(to_beat.is_none().then(TileShape::default))?;
        let unroll = (0..profile.job.extents.len()).map(|axis| shape.along(axis)).collect();
        let tile = RegisterTile { vector, lanes, unroll };
        let (form, cycles) = rows::choose(&cost, shape, &packs, &self.cx.guess, &self.cx.limits);
        Some(InnerLoops { tile, form, packs, direct, detached: cost.detaches(shape), cycles })
    }

    /// A register's worth of lanes, or fewer if the axis is short.
    fn lanes(&self, axis: usize) -> usize {
        let most = self.profile.most_lanes(axis);
        match (self.constraint, self.profile.job.spans[axis].as_ref().and_then(|span| span.longest())) {
            (Constraint::Panel { axis: cut, lanes, .. }, _) if cut == axis => most.min(lanes),
            (_, Some(length)) => (length.clamp(2, most as i64) as usize).next_power_of_two(),
            (_, None) => most,
        }
    }

    /// The shape with the fewest cycles, unless none can have fewer than `to_beat`.
    fn best_shape(&self, cost: &NestCost, to_beat: f64) -> Option<TileShape> {
        let advised = self.advice.registers.filter(|_| !self.profile.job.stage.reductions.is_empty());
        let mut best = None;
        let mut fewest = f64::MAX;
        let mut is_best_advised = false;
        for shape in self.shapes(cost) {
            let is_advised = advised == Some([shape.columns.count, shape.rows.count]);
            let may_win = is_advised || !is_best_advised && cost.fewest_cycles(shape) < fewest.min(to_beat);
            let is_allowed = self.constraint.allows_width(cost.vector, shape.columns.count * cost.lanes)
                && self.constraint.allows_width(shape.rows.axis, shape.rows.count);
            if may_win && is_allowed && cost.fits(shape) {
                let cycles = cost.cycles(shape);
                if is_advised && !is_best_advised || cycles < fewest * fitted::MARGIN {
                    best = Some(shape);
                    fewest = cycles;
                    is_best_advised = is_advised;
                }
            }
        }
        best
    }

    /// The shapes to try, smaller ones first.
    fn shapes(&self, cost: &NestCost) -> Vec<TileShape> {
        let profile = self.profile;
        let unrolls = |axis: Option<usize>, counts: &[usize]| {
            let fits = |count: &usize| *count == 1 || axis.is_some_and(|axis| *count as f64 <= cost.most_steps(axis));
            counts.iter().copied().filter(fits).map(|count| Unroll { axis, count }).collect_vec()
        };
        let has_copies = cost.innermost.is_some_and(|axis| !profile.pinned.contains(axis));
        let copies = unrolls(cost.innermost, if has_copies { COPIES } else { &[1] });
        let mut shapes = Vec::new();
        for [columns, rows] in self.axis_pairs(cost) {
            let (across, down): (&[usize], &[usize]) = match rows {
                _ if !profile.job.stage.reductions.is_empty() => (COLUMNS, ROWS),
                Some(axis) if profile.shared_by_rows(axis, 2) > 0.0 => (&[1, 2], &[2, 4]),
                Some(axis) => {
                    let (across, down) = self.transposed_tile(cost, axis);
                    (across, &[down])
                }
                None if matches!(self.constraint, Constraint::Panel { .. }) => (&[1, 2, 3, 4, 5], &[1]),
                None => (&[1, 2, 4], &[1]),
            };
            let all = iproduct!(unrolls(columns, across), unrolls(rows, down), &copies);
            shapes.extend(all.map(|(columns, rows, &copies)| TileShape { columns, rows, copies }));
        }
        shapes
    }

    /// The columns to try, and the rows, for a map's tile that is transposed. It uses whole lines of a large tensor
    /// wherever the loops do not come back to them at once.
    fn transposed_tile(&self, cost: &NestCost, axis: usize) -> (&'static [usize], usize) {
        let profile = self.profile;
        let steps = cost.steps(axis) as usize;
        let is_far = |access: &&Access| {
            let is_apart = cost.vector.is_some_and(|vector| access.distance(vector) >= fitted::FAR_BYTES);
            is_apart && access.is_consecutive(axis) && profile.is_large(access)
        };
        let line = |access: &Access| {
            ((profile.target.machine.line_bytes / access.bytes) as usize).min(fitted::MOST_TRANSPOSED_ROWS)
        };
        let lines = profile.accesses.iter().filter(is_far).map(line);
        let rows = lines.filter(|rows| *rows <= steps).fold(cost.lanes.min(steps), usize::max);
        let mut reads = profile.accesses.iter().filter(|access| access.is_read());
        let writes_down =
            reads.all(|access| is_far(&access)) && cost.vector.is_some_and(|axis| cost.steps(axis) >= 2.0);
        let needs_two = writes_down && rows > cost.lanes && self.constraint.allows_width(cost.vector, 2 * cost.lanes);
        // Twice the rows would only crowd the same sets.
        let aliases = |access: &Access| {
            cost.vector.is_some_and(|vector| access.distance(vector) % fitted::ALIASING_BYTES as f64 == 0.0)
        };
        match profile.accesses.iter().filter(is_far).any(aliases) {
            _ if needs_two => (&[2], rows),
            true => (&[1], rows),
            false => (&[1, 2], rows),
        }
    }

    /// The parallel axes that a tile's columns and rows may lie along.
    fn axis_pairs(&self, cost: &NestCost) -> Vec<[Option<usize>; 2]> {
        let profile = self.profile;
        let stage = &profile.job.stage;
        let innermost = by_distance(profile.long - profile.job.chunk_axes(), &profile.accesses).pop();
        // A map has no accumulators to keep busy, so its rows gain only by sharing loads or by being transposed.
        let gains = |&axis: &usize| {
            let is_transposed = |access: &Access| {
                access.is_consecutive(axis) && cost.vector.is_some_and(|vector| access.is_strided(vector))
            };
            !stage.reductions.is_empty()
                || cost.vector.is_none() && innermost == Some(axis)
                || profile.shared_by_rows(axis, 2) > 0.0
                || profile.accesses.iter().any(is_transposed)
        };
        let is_other =
            |&axis: &usize| profile.parallel.contains(axis) && Some(axis) != cost.vector && !stage.is_scatter();
        let others = self.unrollable.iter().copied().filter(is_other).filter(gains).map(Some);
        match cost.written() {
            Some(axis) => [None].into_iter().chain(others).map(|rows| [Some(axis), rows]).collect(),
            // Its points may collide, but unrolled they are still written one after another.
            None if stage.is_scatter() && stage.reductions.is_empty() => {
                // Of the axes that keep their order, only the last has consecutive points.
                let ordered = profile.job.ordered_axes() & profile.long;
                let keeps_order = innermost.is_some_and(|axis| ordered.contains(axis));
                vec![[if keeps_order { ordered.iter().last() } else { innermost }, None]]
            }
            None => [None, None].into_iter().chain(others).collect_vec().into_iter().array_combinations().collect(),
        }
    }
}
