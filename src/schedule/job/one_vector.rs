//! Gives a convolution a second register tile, for when its dynamic number of channels fits in one vector.
//!
//! ```text
//! before:  8 rows x 3 vectors, of which F = 16 fills one      after:  if F <= 16, 8 rows x 1 vector x 2 taps
//! ```
//! With one vector, the few rows that are left over at the end of a small image wait for their accumulators. So even and
//! odd taps get one each. That changes rounding, so the whole length decides, and not a tile's part of it.

use super::Job;
use crate::base::{Size, Symbol, Target};
use crate::schedule::plan::{MAX_TAPS, Nest, RegisterTile};

/// How many accumulators each point gets. More were no quicker.
const COPIES: usize = 2;

/// The length of a job's vector axis, if it gains by such a tile.
pub fn deciding_length(job: &Job, tile: &RegisterTile, innermost: usize, target: &Target) -> Option<Size> {
    let stage = &job.stage;
    let vector = tile.vector.filter(|&axis| !stage.axes[axis].reduced && tile.unroll[axis] >= COPIES)?;
    let span = job.spans[vector].as_ref().filter(|span| span.longest().is_none())?;
    let taps = job.spans[innermost].as_ref()?.len.as_constant()?;
    let accumulators = tile.unroll.iter().product::<usize>() / tile.unroll[vector];
    let suits = stage.is_contraction()
        && stage.reductions.iter().all(|reduction| stage.is_float_sum(reduction))
        && stage.is_window(innermost)
        && !job.pinned_axes(&job.axes_used()).contains(innermost)
        && (COPIES as i64..=MAX_TAPS).contains(&taps)
        && tile.unroll[innermost] == 1
        && accumulators as f64 <= target.machine.arithmetic_pipes * target.machine.fma_latency
        && !span.len.any_symbol(|symbol| !matches!(symbol, Symbol::Size(_)));
    suits.then(|| span.len.clone())
}

impl Nest {
    /// If it has such a tile: itself for several vectors, and the nest for one.
    pub fn by_vectors(&self) -> Option<[Nest; 2]> {
        let (vector, lanes) = (self.tile.vector?, self.tile.lanes as i64);
        let excess = self.channels.as_ref()? - lanes;
        let [mut several, mut one] = [self.clone(), self.clone()];
        several.when.push(excess.clone());
        one.when.push(-excess + 1);
        one.tile.unroll[vector] = 1;
        one.tile.unroll[*self.order.last()?] = COPIES;
        let span = one.spans[vector].as_mut()?;
        span.len = span.len.at_most(lanes);
        span.most = lanes.into();
        Some([several, one])
    }
}
