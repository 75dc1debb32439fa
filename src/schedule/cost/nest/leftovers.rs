//! How many whole register tiles and smaller ones cover an axis, whose length may only be guessed.

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::NestCost;
use crate::base::Isa;
use crate::schedule::cost::Unroll;
use crate::schedule::fitted;
use crate::schedule::plan::{halves, spare_rows};

impl NestCost<'_> {
    /// The whole register tiles along an axis and the leftover ones: how many there are of each.
    pub(super) fn tiles(&self, whole: Unroll) -> impl Iterator<Item = (f64, Unroll)> + Clone + use<> {
        let is_known = |axis: usize| self.profile.job.spans[axis].as_ref().is_some_and(|span| span.lengths.is_some());
        let tiles: SmallVec<[(f64, usize); 5]> = match whole.axis {
            None => smallvec![(1.0, 1)],
            Some(axis) if is_known(axis) => {
                let steps = self.steps(axis);
                let left = steps % whole.count as f64;
                smallvec![((steps / whole.count as f64).floor(), whole.count), (left.min(1.0), left as usize)]
            }
            Some(axis) => self.tiles_of_unknown_length(axis, whole.count),
        };
        tiles.into_iter().filter(|(many, _)| *many > 0.0).map(move |(many, count)| (many, Unroll { count, ..whole }))
    }

    /// How many tiles of each count to expect along an axis that may be short.
    fn tiles_of_unknown_length(&self, axis: usize, count: usize) -> SmallVec<[(f64, usize); 5]> {
        let profile = self.profile;
        let extent = profile.job.extents[axis];
        // Windows leave lengths that are not round.
        let is_uneven = self.vector == Some(axis) && profile.sliding.contains(axis);
        let steps = self.steps(axis) + if is_uneven { fitted::EMPTY_LANES } else { 0.0 };
        let is_reduced = !profile.parallel.contains(axis);
        let is_image = profile.images.contains(axis);
        let is_doubted = is_image || !is_reduced && self.operands.iter().any(|axes| !axes.contains(axis));
        let chance = if is_doubted && extent <= fitted::LONGEST_DOUBTED { fitted::CHANCE_OF_SHORT } else { 0.0 };
        let short = if is_image || profile.sliding.contains(axis) { fitted::SHORT_SLIDE } else { fitted::SHORT };
        let short = short.min(extent);
        let short_runs = chance * extent / short;
        let mut short_steps = (short * self.steps(axis) / extent).ceil() as usize;

        let is_masked = profile.target.isa == Isa::Avx512 && profile.is_contraction;
        let smaller = (1..count).rev().filter(|&width| match self.vector == Some(axis) {
            _ if is_reduced => width == 1,
            true => is_masked || width == 1,
            false => halves(count).contains(&width),
        });
        let uneven = if count.is_power_of_two() { fitted::CHANCE_OF_LEFTOVERS } else { 1.0 };
        let takes_more = self.vector != Some(axis) && !is_reduced;
        let short_length = short_steps;
        let mut left: SmallVec<[usize; 16]> = (0..count).collect();
        let mut tiles = SmallVec::new();
        for width in [count].into_iter().chain(smaller) {
            let take = |left: &mut usize, has_room: bool| {
                let spare = if takes_more && has_room && width < count { spare_rows(width) } else { 0 };
                let tiles = (*left + spare) / width;
                *left = left.saturating_sub(tiles * width);
                tiles as f64
            };
            let leftovers = left.iter_mut().map(|left| take(left, true)).sum::<f64>() / count as f64;
            let long = if width == count { (1.0 - chance) * steps / count as f64 } else { 0.0 };
            let short = short_runs * take(&mut short_steps, short_length >= width);
            tiles.push((long + short + uneven * leftovers, width));
        }
        // The leftovers are a part of the length, and not more of it.
        let extra = uneven * (count - 1) as f64 / 2.0;
        tiles.iter_mut().for_each(|(many, _)| *many *= steps / (steps + extra));
        tiles
    }
}
