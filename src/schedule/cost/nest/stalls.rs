//! What memory adds to one pass of a register tile: streams, lines that are split or read again, and borders.

use super::NestCost;
use crate::base::AxisSet;
use crate::schedule::cost::work::{self, Work};
use crate::schedule::cost::{TileShape, Unroll};
use crate::schedule::fitted;
use crate::schedule::job::Access;
use crate::schedule::plan::MAX_TAPS;

/// One shape of tile for a job.
#[derive(Clone, Copy)]
pub struct Stalls<'a> {
    /// The job, with its vector axis.
    pub nest: &'a NestCost<'a>,
    /// The tile.
    pub shape: TileShape,
}

impl<'a> Stalls<'a> {
    /// The wait for an operand that is too large for the first-level cache, if the tile has rows but none share it.
    pub fn rereading(self) -> f64 {
        let Stalls { nest, shape } = self;
        let profile = nest.profile;
        let tile: AxisSet = shape.parallel_axes().collect();
        let is_unshared = |axes: &AxisSet| {
            let is_reused = profile.job.volume(profile.parallel - *axes) >= fitted::REREAD_POINTS;
            let elements =
                profile.job.volume(*axes - (profile.job.shared - tile) - profile.windows - profile.taps_of(*axes));
            let is_large = elements * size_of::<f32>() as f64 > profile.target.machine.l1_bytes;
            is_reused && tile.is_subset(*axes) && nest.written().is_some() && is_large
        };
        fitted::L2_WAIT
            * nest.operands.iter().copied().filter(is_unshared).map(|axes| shape.distinct(axes)).sum::<f64>()
    }

    /// The wait for lines that are read once, if a tile takes only part of each and comes back for the rest.
    pub fn partial_lines(self) -> f64 {
        let Stalls { nest, shape } = self;
        let Some(vector) = nest.written().filter(|&axis| nest.steps(axis) > shape.columns.count as f64) else {
            return 0.0;
        };
        let is_partial = |access: &&Access| {
            access.is_consecutive(vector) && self.share_of_a_line(access) < 1.0 && nest.profile.sliding.is_empty()
        };
        fitted::L2_WAIT * self.read_once().filter(is_partial).map(|access| shape.distinct(access.axes)).sum::<f64>()
    }

    /// The wait for the lines that broadcasts reach anew at each term.
    pub fn strided_broadcasts(self) -> f64 {
        let half_a_line = self.nest.profile.target.machine.line_bytes / 2.0;
        let lines = |access: &&Access| {
            let apart = self.shape.parallel_axes().filter(|&axis| access.distance(axis) >= half_a_line);
            self.shape.distinct(apart.collect())
        };
        fitted::STRIDED_BROADCAST_WAIT * self.nest.strided_broadcasts.iter().map(lines).sum::<f64>()
    }

    /// Rows that are read at once are streams for the prefetcher to follow. From cache one is best, and from memory
    /// a few.
    pub fn stream_slowdown(self) -> f64 {
        let Stalls { nest, shape } = self;
        let mut axes = shape.parallel_axes().filter(|&axis| Some(axis) != nest.vector);
        let rows: usize = axes.clone().map(|axis| shape.along(axis)).product();
        let is_stream = |axis: usize| {
            nest.operands.iter().all(|axes| axes.contains(axis))
                || self.read_once().any(|access| access.distance(axis) >= fitted::STREAM_BYTES)
        };
        if !axes.any(is_stream) {
            1.0
        } else if nest.from_memory {
            fitted::BEST_STREAMING + fitted::PER_STREAM * (rows as f64 - fitted::BEST_STREAMS).abs()
        } else {
            1.0 + fitted::PER_STREAM * rows as f64 + if rows.is_power_of_two() { 0.0 } else { fitted::ODD_ROWS }
        }
    }

    /// Chains that read their weights where they lie take a row in each lane. Memory keeps up with one vector of rows.
    pub fn lane_slowdown(self) -> f64 {
        let Stalls { nest, shape } = self;
        let is_by_rows = |axis: usize| nest.in_place.iter().any(|access| access.is_strided(axis));
        match nest.profile.has_chains && nest.written().is_some_and(is_by_rows) {
            true => 1.0 + fitted::PER_VECTOR_OF_ROWS * (shape.columns.count - 1) as f64,
            false => 1.0,
        }
    }

    /// Many rows of an operand need as many address registers if their stride is unknown, and as many ways of the
    /// cache if it is a round number.
    pub fn conflict_slowdown(self) -> f64 {
        let Stalls { nest, shape } = self;
        let Some(axis) = shape.rows.axis.filter(|_| shape.rows.count > fitted::MANY_ROWS) else { return 1.0 };
        let is_unknown = nest.profile.job.spans.iter().flatten().any(|span| span.lengths.is_none());
        let conflicts = |distance: f64| {
            distance >= nest.profile.target.machine.line_bytes
                && (is_unknown || distance % fitted::ALIASING_BYTES as f64 == 0.0)
        };
        match nest.in_place.iter().any(|access| conflicts(access.distance(axis))) {
            true => fitted::CONFLICT_SLOWDOWN,
            false => fitted::MANY_ROWS_SLOWDOWN,
        }
    }

    /// The loads of a plain filter's windows that the tile's rows share.
    pub fn loads_shared_by_rows(self) -> f64 {
        let Stalls { nest, shape } = self;
        let (Some(across), Some(window), 1) = (shape.rows.axis, shape.copies.axis, shape.copies.count) else {
            return 0.0;
        };
        let rows = shape.rows.count as f64;
        let taps = nest.steps(window);
        // An element goes to all the rows at once, each with another weight.
        let weights = nest.operands.iter().filter(|axes| !axes.contains(across));
        let weights: f64 = weights.map(|axes| shape.distinct(*axes) * taps.min(rows)).sum();
        let registers = nest.accumulators as f64 * shape.points() + weights + shape.columns.count as f64;
        let fits = registers <= nest.profile.target.vector_registers() as f64 && taps <= MAX_TAPS as f64;
        let slides = |access: &&Access| {
            fits && access.distance(window) > 0.0 && access.strides[across] == access.strides[window]
        };
        let loads: f64 = self.windows().filter(slides).map(|access| shape.distinct(access.axes)).sum();
        loads * (1.0 - (rows + taps - 1.0) / (rows * taps))
    }

    /// The second loads of the vectors that lie in two lines, as those of a window that slides along them do.
    pub fn split_loads(self, shared: f64) -> f64 {
        let profile = self.nest.profile;
        if !self.nest.written().is_some_and(|axis| profile.sliding.contains(axis)) {
            return 0.0;
        }
        let loads: f64 = self.windows().map(|access| self.shape.distinct(access.axes)).sum();
        (loads - shared) * profile.target.vector_bytes() as f64 / profile.target.machine.line_bytes
    }

    /// The same for the vectors of a contraction's operand whose rows do not start at lines.
    pub fn unaligned_loads(self) -> f64 {
        let Stalls { nest, shape } = self;
        let target = nest.profile.target;
        let Some((vector, term)) = nest.written().zip(nest.innermost).filter(|_| nest.profile.is_contraction) else {
            return 0.0;
        };
        let is_unaligned = |access: &&&Access| {
            let is_odd = access.distance(term) % target.vector_bytes() as f64 != 0.0;
            is_odd
                && access.is_consecutive(vector)
                && access.distance(term) > target.machine.line_bytes
                && !nest.profile.is_local(access)
        };
        let loads: f64 = nest.in_place.iter().filter(is_unaligned).map(|access| shape.distinct(access.axes)).sum();
        loads * target.vector_bytes() as f64 / target.machine.line_bytes
    }

    /// The checks of the tiles that touch a border, spread over all tiles.
    pub fn border_checks(self) -> Work {
        let Stalls { nest, shape } = self;
        let inside = |axis: usize| (1.0 - 2.0 * shape.along(axis) as f64 / nest.steps(axis)).max(0.0);
        let checks = |access: &&Access| {
            let share = 1.0 - (access.borders & nest.profile.parallel).iter().map(inside).product::<f64>();
            Work::new(fitted::BORDER_CHECK, fitted::BORDER_CHECK) * (share * shape.distinct(access.axes))
        };
        nest.in_place.iter().filter(|access| !access.borders.is_empty()).map(checks).sum()
    }

    /// One access of the outputs over the tile, or with none, a consecutive store.
    pub fn output_access(self, access: Option<&Access>, detached: bool) -> Work {
        let Stalls { nest, shape } = self;
        let Some(access) = access else { return Work::memory(fitted::STORE * shape.points()) };
        let rows = Unroll { count: if detached { nest.lanes } else { shape.rows.count }, ..shape.rows };
        let moving = work::of_access_in_rows(nest.profile, access, nest.written(), nest.lanes, rows);
        (moving + Work::memory(self.miss(access))) * shape.distinct(access.axes)
    }

    /// The wait for each vector of such an access, if the tile's rows lie far apart in a large tensor.
    fn miss(self, access: &Access) -> f64 {
        let Stalls { nest, shape: TileShape { rows, .. } } = self;
        let is_followed = rows.count <= fitted::PREFETCHED_ROWS;
        let has_many_rows = if nest.accumulators > 0 { rows.count > 1 } else { !is_followed && !access.is_read() };
        let mut axes = rows.axis.into_iter().chain(nest.written());
        let is_apart = axes.any(|axis| access.distance(axis) >= fitted::STREAM_BYTES);
        if !has_many_rows || !is_apart || !nest.profile.is_large(access) {
            return 0.0;
        }
        let has_whole_lines = self.share_of_a_line(access) >= fitted::PREFETCHED_LINE_SHARE
            && nest.written().is_some_and(|axis| access.is_consecutive(axis));
        let sliding = nest.profile.sliding;
        let slides = |axis: Option<usize>| axis.is_some_and(|axis| sliding.contains(axis));
        let is_in_order = sliding.is_empty() || slides(rows.axis) && slides(nest.written());
        if is_followed && has_whole_lines && is_in_order { fitted::PREFETCHED_WAIT } else { fitted::MISSED_WAIT }
    }

    /// How much of a cache line one row of the tile covers in a consecutive access.
    fn share_of_a_line(self, access: &Access) -> f64 {
        (self.shape.columns.count * self.nest.lanes) as f64 * access.bytes / self.nest.profile.target.machine.line_bytes
    }

    /// The loads that are not packed, and use every axis.
    fn read_once(self) -> impl Iterator<Item = &'a Access> {
        self.nest.in_place.iter().copied().filter(move |access| self.nest.profile.long.is_subset(access.axes))
    }

    /// The loads of a plain filter's windows.
    fn windows(self) -> impl Iterator<Item = &'a Access> {
        let profile = self.nest.profile;
        profile.accesses.iter().filter(move |access| {
            profile.is_filter()
                && access.axes.intersects(profile.windows)
                && access.axes.intersects(profile.parallel & profile.sliding)
        })
    }
}
