//! One slice of a loop that runs whole on each thread. `slices` chooses them.

use rustc_hash::FxHashMap;

use crate::base::size::Interval;
use crate::base::{Size, Symbol};
use crate::schedule::fitted;
use crate::schedule::job::Job;
use crate::schedule::plan::{RegisterTile, Span};
use crate::tc::independence::Track;
use crate::tc::{Guess, TensorId};

/// The part of an axis that the stages of a loop are confined to.
pub struct Slice {
    /// The user's name for the axis.
    pub name: String,
    /// The number of the slice.
    pub counter: Symbol,
    /// How many slices there are: at least 1.
    pub count: Size,
    /// Threads share them if this is positive.
    pub parallel: Size,
    /// If its length follows the workers: a symbol that it is a multiple of, and the value of that.
    pub chosen: Option<(Symbol, Size)>,
    /// The axis of each stage, by its first output.
    pub(super) tracks: FxHashMap<TensorId, Track>,
    /// The positions that all slices cover.
    pub(super) whole: Interval,
    /// Those of this one.
    pub(super) span: Span,
    /// Its likely length.
    pub(super) length: f64,
}

impl Slice {
    /// Confines a stage of the loop.
    pub fn confine(&self, job: &mut Job) {
        let track = &self.tracks[&job.stage.outputs[0].tensor];
        let part = if track.positions == self.whole { self.span.clone() } else { self.span.within(&track.positions) };
        job.spans[track.axis] = Some(Span { lo: part.lo - &track.shift, ..part });
        job.extents[track.axis] = self.length;
    }

    /// Widens the tile of a map to the whole of a short slice, so that its values can stay in registers between steps.
    pub fn cover(&self, job: &Job, tile: &mut RegisterTile) {
        let is_short_map =
            self.length <= fitted::SLICE_ROWS && job.stage.reductions.is_empty() && !job.stage.is_scatter();
        let is_sliced = |&axis: &usize| job.spans[axis].as_ref().is_some_and(|span| span.len == self.span.len);
        if let Some(axis) = job.long_axes().only().filter(is_sliced).filter(|_| is_short_map) {
            tile.unroll[axis] = (self.length as usize).div_ceil(tile.lanes);
        }
    }

    /// Some guesses, and that the call has one worker.
    pub fn likely(&self, guess: &Guess) -> Guess {
        match &self.chosen {
            Some((symbol, value)) => guess.assuming(&[*symbol], guess.value(value) as i64),
            None => guess.clone(),
        }
    }
}
