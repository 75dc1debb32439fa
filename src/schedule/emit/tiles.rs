//! The tile loops of a unit, and the part of each member that a tile computes.

use itertools::Itertools;
use num_integer::gcd;

use super::Workspace;
use super::workers::{self, Work};
use crate::base::{Size, Symbol};
use crate::schedule::cost::tiles::Tiling;
use crate::schedule::job::Job;
use crate::schedule::plan::Span;
use crate::schedule::search::unit::Unit;
use crate::schedule::search::{Finer, When};
use crate::tc::Guess;
use crate::tc::sharing::Reach;

/// The loop over each cut of a unit, unless one tile has all of that cut.
pub struct TileLoops(Vec<Option<TileLoop>>);

struct TileLoop {
    counter: Symbol,
    whole: Span,
    /// A tile's length is a number of steps, each of so many values.
    step: i64,
    /// That number in this call: a constant or a symbol.
    steps: Size,
    /// What it may be. The first is for the unit's own tiles, and is the greatest.
    choices: Vec<Size>,
    count: Size,
    /// Whether the unit's own tiles have all of the cut.
    is_whole_at_first: bool,
}

impl TileLoops {
    /// The loops of a unit's own tiling, which a call may exchange for `finer` ones.
    pub fn new(workspace: &mut Workspace, unit: &Unit, own: &Tiling, finer: &[Finer], work: &Work) -> TileLoops {
        let tilings = [&own.lengths].into_iter().chain(finer.iter().map(|tiling| &tiling.lengths)).collect_vec();
        let wholes = (0..own.lengths.len()).map(|cut| whole_range(unit, cut)).collect_vec();
        let length = |tiling: usize, cut: usize| {
            let length = tilings[tiling][cut];
            (length < unit.extent(cut) || unit.counts_chunks(cut)).then_some(length as i64)
        };
        let count = |tiling: usize| {
            let along = |(cut, whole): (usize, &Option<Span>)| Some(whole.as_ref()?.len.ceil_div(length(tiling, cut)?));
            wholes.iter().enumerate().filter_map(along).product()
        };
        let choices = workers::choices(workspace, finer, work, count);
        let along = |(cut, whole): (usize, &Option<Span>)| {
            let lengths = (0..tilings.len()).map(|tiling| length(tiling, cut)).collect_vec();
            TileLoop::new(workspace, unit.cut_name(cut), whole.clone()?, &lengths, &choices)
        };
        let loops = TileLoops(wholes.iter().enumerate().map(along).collect());
        if !finer.is_empty() {
            workspace.note(describe(unit, own, finer));
        }
        loops
    }

    /// Some guesses, and that a call takes the unit's own tiles.
    pub fn likely(&self, guess: &Guess) -> Guess {
        let symbols = self.0.iter().flatten().filter_map(|one| Some((one.steps.as_symbol()?, &one.choices[0])));
        symbols.fold(guess.clone(), |guess, (symbol, own)| guess.assuming(&[symbol], guess.value(own) as i64))
    }

    /// Each counter with its number of values, in the order of the last member's loops.
    pub fn counters(&self, unit: &Unit) -> Vec<(Symbol, Size)> {
        let last = unit.last();
        let depth = |cut: usize| last.order.iter().position(|axis| *axis == last.reaches[cut].axis);
        let loops = (0..self.0.len()).sorted_by_key(|&cut| depth(cut)).filter_map(|cut| self.0[cut].as_ref());
        loops.map(|one| (one.counter, one.count.clone())).collect()
    }

    /// What a job does in the current tile.
    pub fn part_of(&self, job: &Job, reaches: &[Reach], guess: &Guess) -> Job {
        let mut job = job.clone();
        // A guard goes by the unit's own tile around the current one, so that a range is the same for any workers.
        let mut around = job.spans.clone();
        for (reach, tile_loop) in reaches.iter().zip(&self.0) {
            let (Some(tile_loop), Some(own)) = (tile_loop, &mut job.spans[reach.axis]) else { continue };
            if job.skip.is_some() {
                around[reach.axis] = Some(tile_loop.own_tile());
            }
            *own = tile_loop.part(reach, own);
            job.extents[reach.axis] = job.extents[reach.axis].min(guess.value(&own.most));
        }
        fix_chunk(&mut job);
        if let Some(skip) = &job.skip {
            job.spans[skip.axis] = job.spans[skip.axis].as_ref().map(|span| skip.narrow(span, &around));
        }
        job
    }
}

/// The range that the tiles along a cut cover.
fn whole_range(unit: &Unit, cut: usize) -> Option<Span> {
    let spans = unit.exactly_on(cut).filter_map(|(member, axis)| member.job.spans[axis].clone());
    spans.reduce(|a, b| if a == b { a } else { Span::new(0.into(), a.len.at_least(b.len)) })
}

/// The lengths that tiles may have, for `explain`.
fn describe(unit: &Unit, own: &Tiling, finer: &[Finer]) -> String {
    let varies = |cut: &usize| finer.iter().any(|tiling| tiling.lengths[*cut] != own.lengths[*cut]);
    let cuts = (0..own.lengths.len()).filter(varies).collect_vec();
    let shape = |lengths: &[f64]| cuts.iter().map(|&cut| lengths[cut]).join(" x ");
    let each = |tiling: &Finer| match tiling.when {
        When::Above(workers) => format!("{} above {workers} workers", shape(&tiling.lengths)),
        When::TooFew => format!("{} if those are too few", shape(&tiling.lengths)),
    };
    let name = &unit.tensors.views[&unit.last().job.stage.outputs[0].tensor].name;
    let axes = cuts.iter().map(|&cut| unit.cut_name(cut)).join(" x ");
    format!("a tile of {name} has {axes} = {}, or {}", shape(&own.lengths), finer.iter().map(each).join(", "))
}

impl TileLoop {
    /// The loop for the lengths of some tilings, unless none cuts the range. `choices` say which a call takes.
    fn new(
        workspace: &mut Workspace,
        name: &str,
        whole: Span,
        lengths: &[Option<i64>],
        choices: &[Size],
    ) -> Option<TileLoop> {
        // Tiles that start on multiples of a constant keep their addresses in panels simple.
        let step = lengths.iter().flatten().copied().reduce(gcd)?;
        let steps = |length: &Option<i64>| match length {
            Some(length) => Size::constant(length / step),
            None => whole.len.ceil_div(step).at_least(1),
        };
        let all = lengths.iter().map(steps).collect_vec();
        let count = |steps: &Size| whole.len.ceil_div(steps * step).at_least(0);
        let (steps, count) = if all.iter().all_equal() {
            (all[0].clone(), count(&all[0]))
        } else {
            let steps = workspace.define(format!("{name}_steps"), workers::chosen(&all, choices).at_least(1));
            (steps.clone(), workspace.define(format!("{name}_tiles"), count(&steps)))
        };
        let counter = workspace.local(format!("{name}_tile"));
        let choices = all.into_iter().unique().collect();
        Some(TileLoop { counter, whole, step, steps, choices, count, is_whole_at_first: lengths[0].is_none() })
    }

    /// The current tile.
    fn tile(&self) -> Span {
        let widths = self.choices.iter().map(|steps| steps * self.step).collect_vec();
        let tile = self.whole.tile_among(&self.counter.into(), &(&self.steps * self.step), &widths);
        if self.is_whole_at_first { Span { most: self.whole.most.clone(), ..tile } } else { tile }
    }

    /// The one of the unit's own tiles that the current tile starts in.
    fn own_tile(&self) -> Span {
        let number = match self.choices.len() {
            _ if self.is_whole_at_first => return self.whole.clone(),
            1 => self.counter.into(),
            _ => (&self.steps * self.counter).floor_div(&self.choices[0]),
        };
        self.whole.tile(&number, &self.choices[0] * self.step)
    }

    /// The part of a member's axis that the current tile needs.
    fn part(&self, reach: &Reach, own: &Span) -> Span {
        let tile = self.tile();
        if reach.is_identity() && *own == self.whole {
            return tile;
        }
        let first = |span: &Span| (&span.lo * reach.scale + &reach.before).floor_div(reach.divisor);
        let end = |span: &Span| ((&span.lo + &span.len - 1) * reach.scale + &reach.after).floor_div(reach.divisor) + 1;
        let starts_inside = first(&self.whole).is_nonnegative(&[]);
        let ends_inside = (&own.len - end(&self.whole)).is_nonnegative(&[]);
        let lo = if starts_inside { first(&tile) } else { first(&tile).at_least(0) };
        let len = if ends_inside { end(&tile) } else { end(&tile).at_most(&own.len) } - &lo;
        let spread = (&tile.most - 1) * reach.scale + &reach.after - &reach.before;
        let most = (spread.ceil_div(reach.divisor) + 1).at_most(&own.len);
        // Tiles that start at different remainders have parts whose lengths never become level.
        let is_even = |steps: &i64| (steps * self.step * reach.scale) % reach.divisor == 0;
        let lengths = self.choices.iter().map(|steps| self.lengths(&len, steps.as_constant().filter(is_even)?));
        let lengths = lengths.collect::<Option<Vec<_>>>().map(|all| all.into_iter().flatten().unique().collect());
        Span { lengths, lo, len, most }
    }

    /// The values of a length that rises, stays level and falls as the counter runs, in tiles of some steps.
    fn lengths(&self, len: &Size, steps: i64) -> Option<Vec<i64>> {
        /// So many tiles at each end are looked at. It must be level by then.
        const ENDS: i64 = 6;
        let count = self.whole.len.ceil_div(steps * self.step).as_constant()?.max(0);
        (!len.any_symbol(|symbol| symbol != self.counter && Some(symbol) != self.steps.as_symbol())).then_some(())?;
        let at = |tile: i64| len.evaluate(&|symbol| if symbol == self.counter { tile } else { steps });
        let is_level = count <= 2 * ENDS || {
            let middle = at(ENDS - 1)?;
            middle > 0 && at(ENDS - 2)? == middle && at(count - ENDS)? == middle
        };
        let tiles = (0..count.min(ENDS)).chain((count - ENDS).max(0)..count);
        let all: Vec<i64> = tiles.map(at).collect::<Option<_>>()?;
        is_level.then(|| all.into_iter().filter(|len| *len > 0).collect())
    }
}

/// A tile holds one chunk, so the span that depends on the chunk is the same for the whole tile.
fn fix_chunk(job: &mut Job) {
    let Some(Some(chunks)) = job.spans.first().filter(|_| job.chunked) else { return };
    let chunk = chunks.lo.clone();
    for span in job.spans.iter_mut().flatten() {
        span.lo = span.lo.replace(Symbol::Axis(0), &chunk);
        span.len = span.len.replace(Symbol::Axis(0), &chunk);
    }
}
