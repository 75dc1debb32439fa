//! The cycles of some nests that run tile by tile, for given lengths of a tile.
//!
//! Small tiles recompute halos, repack operands and reread inputs. Large ones overflow caches and leave workers idle.

use crate::base::{AxisSet, Machine};
use crate::schedule::fitted;

/// An axis that tiles may cut.
#[derive(Clone)]
pub struct Cut {
    /// Its likely length.
    pub extent: f64,
    /// A tile's length is a multiple of this.
    pub multiple: f64,
    /// Whether that length is only a guess.
    pub guessed: bool,
    /// How likely a guessed length is to be 1.
    pub chance_of_one: f64,
    /// A tile's length, if that is not the search's to choose.
    pub fixed: Option<f64>,
    /// A length that a tile's must divide.
    pub divides: Option<f64>,
}

/// An amount that a tile has some part of.
#[derive(Clone, Default)]
pub struct Amount {
    /// The amount with no tiling.
    pub whole: f64,
    /// The cuts that divide it.
    pub cuts: AxisSet,
    /// For some cuts, the steps that a tile has beyond its own.
    pub halos: Vec<(usize, f64)>,
    /// A cut along which tiles follow the edge of a triangle, and skip what is beyond it.
    pub diagonal: Option<usize>,
}

/// Bytes that each tile reads or writes outside its own buffers.
#[derive(Clone)]
pub struct Traffic {
    /// How many.
    pub bytes: Amount,
    /// The bytes of an element.
    pub element: f64,
    /// The axes along which they are consecutive, innermost first: each with its length and the cut that shortens it.
    pub run: Vec<(f64, Option<usize>)>,
    /// The share of the wait that is not hidden behind arithmetic.
    pub exposed: f64,
}

/// An operand that is packed: in each tile that needs it, or once for all.
#[derive(Clone)]
pub struct Packing {
    /// The cycles to do it.
    pub cycles: Amount,
    /// Its size.
    pub bytes: Amount,
    /// The share of its part that a tile holds at a time, if the reduction has blocks.
    pub held: f64,
    /// Whether once for all is allowed.
    pub shareable: bool,
    /// Whether it is even done once for all calls.
    pub kept: bool,
}

/// Everything that the size of tiles affects.
#[derive(Clone, Default)]
pub struct Footprint {
    /// The axes.
    pub cuts: Vec<Cut>,
    /// The cycles of each nest.
    pub compute: Vec<Amount>,
    /// What moves to and from the tiles.
    pub traffic: Vec<Traffic>,
    /// Bytes that a tile writes or reads, and then reads again.
    pub held: Vec<Amount>,
    /// Bytes that a nest sweeps again and again, with that nest's position in `compute`.
    pub swept: Vec<(Amount, usize)>,
    /// The packed operands of all the nests, in order.
    pub packings: Vec<Packing>,
    /// Whether threads may share the tiles.
    pub threaded: bool,
}

/// Some lengths of a tile, and what they cost.
#[derive(Clone)]
pub struct Tiling {
    /// A tile's length along each cut.
    pub lengths: Vec<f64>,
    /// For each packing, whether it is done once for all tiles.
    pub shared: Vec<bool>,
    /// How many tiles there are.
    pub count: f64,
    /// The cycles of all the tiles.
    pub cycles: f64,
    /// The same, raised for workers that would be idle.
    pub score: f64,
    /// The cycles of a whole tile.
    each: f64,
    /// The share of that by which workers finish apart.
    straggling: f64,
}

impl Tiling {
    /// The cycles until some workers have done all the tiles.
    pub fn time_on(&self, workers: f64) -> f64 {
        (rounds(self.count, self.cycles / self.each, workers) + self.straggling) * self.each
    }
}

/// How many whole tiles the busiest worker does. Some tiles are short, so all of them add up to only `whole_tiles`.
fn rounds(count: f64, whole_tiles: f64, workers: f64) -> f64 {
    (count / workers).ceil().min(whole_tiles / workers + 1.0)
}

/// Prices tiles of some lengths.
pub fn price(footprint: &Footprint, lengths: Vec<f64>, machine: &Machine) -> Tiling {
    let tile = Tile { footprint, lengths: &lengths, machine };
    let pieces = footprint.cuts.iter().zip(&lengths).map(|(cut, length)| cut.extent / length);
    let count: f64 = pieces.clone().map(f64::ceil).product();
    // The last tile along an axis may be short, so they add up to fewer whole ones.
    let whole_tiles: f64 = pieces.product();

    let is_partial = footprint.cuts.iter().zip(&lengths).any(|(cut, length)| *length < cut.multiple.min(cut.extent));
    let slowdown = if is_partial { fitted::HALF_TILE_SLOWDOWN } else { 1.0 };
    let mut each: f64 = footprint.compute.iter().map(|cycles| slowdown * tile.part(cycles) + fitted::NEST_CYCLES).sum();
    each += footprint.traffic.iter().map(|traffic| tile.moving(traffic)).sum::<f64>();
    each += footprint.swept.iter().map(|(bytes, nest)| tile.sweeping(bytes, &footprint.compute[*nest])).sum::<f64>();
    let mut held: f64 = footprint.held.iter().map(|bytes| tile.part(bytes)).sum();
    let mut once = 0.0;
    let mut shared = Vec::new();
    for packing in &footprint.packings {
        let for_all = if packing.kept { 0.0 } else { tile.packing_for_all(packing) };
        let reading = tile.reading_shared(packing);
        let for_one = tile.part(&packing.cycles);
        let margin = if packing.bytes.halos.is_empty() { 0.0 } else { fitted::SHARED_IMAGE_MARGIN * each };
        let saves = for_all + count * reading < whole_tiles * (for_one - margin);
        let is_shared = packing.kept || packing.shareable && saves;
        shared.push(is_shared);
        if is_shared {
            once += for_all;
            each += reading;
        } else {
            each += for_one;
            held += fitted::STREAMED_SHARE * packing.held * tile.part(&packing.bytes);
        }
    }
    each += tile.holding(held);

    let cycles = each * whole_tiles + once;
    let with_idle = |(team, weight): (f64, f64)| weight * rounds(count, whole_tiles, team) * team * each;
    let score = match footprint.threaded {
        true if cycles > fitted::PARALLEL_CYCLES => {
            fitted::TEAMS.into_iter().map(with_idle).sum::<f64>() + fitted::STRAGGLING * each + once
        }
        true => cycles * fitted::IDLE_PARTNER,
        false => cycles,
    };
    let score = score + cycles * tile.risk(cycles);
    let is_uneven = footprint.compute.iter().any(|cycles| cycles.diagonal.is_some());
    let straggling = if is_uneven { fitted::UNEVEN_STRAGGLING } else { fitted::STRAGGLING };
    Tiling { lengths, shared, count, cycles, score, each, straggling }
}

/// How far some bytes overflow some room: from 0 when they fit, to 1 when they are twice as many.
fn overflow(bytes: f64, room: f64) -> f64 {
    (bytes / room - 1.0).clamp(0.0, 1.0)
}

/// One whole tile.
struct Tile<'a> {
    footprint: &'a Footprint,
    lengths: &'a [f64],
    machine: &'a Machine,
}

impl Tile<'_> {
    /// Its share of a cut.
    fn share(&self, cut: usize) -> f64 {
        self.lengths[cut] / self.footprint.cuts[cut].extent
    }

    /// Its part of an amount.
    fn part(&self, amount: &Amount) -> f64 {
        let with_halo = |cut: usize| {
            let halo: f64 = amount.halos.iter().filter(|(at, _)| *at == cut).map(|(_, halo)| halo).sum();
            (self.lengths[cut] + halo) / (self.footprint.cuts[cut].extent + halo)
        };
        // Of a triangle's square, tiles cover half, and half of each square on the diagonal besides.
        let covered = amount.diagonal.map_or(1.0, |cut| (1.0 + self.share(cut)) / 2.0);
        amount.cuts.iter().map(with_halo).product::<f64>() * amount.whole * covered
    }

    fn is_far(&self, bytes: &Amount) -> bool {
        bytes.whole > fitted::L2_SHARE * self.machine.l2_bytes
    }

    /// The wait for what it reads or writes outside its buffers.
    fn moving(&self, traffic: &Traffic) -> f64 {
        let Traffic { bytes, element, run, exposed } = traffic;
        let mut consecutive = *element;
        for (at, &(length, cut)) in run.iter().enumerate() {
            let share = cut.map_or(1.0, |cut| self.share(cut));
            // Along the last axis, the next tile goes on where this one ends.
            let goes_on = at + 1 == run.len() && bytes.cuts.len() == 1 && consecutive * length >= bytes.whole;
            consecutive *= if goes_on { length } else { length * share };
            if share < 1.0 {
                break;
            }
        }
        let (bandwidth, starting) = match self.is_far(bytes) {
            true => (self.machine.far_bandwidth, fitted::RUN_BYTES),
            false => (self.machine.l2_bandwidth, self.machine.line_bytes),
        };
        exposed * self.part(bytes) * (1.0 + starting / consecutive.max(fitted::SHORTEST_RUN)) / bandwidth
    }

    /// What a nest loses if an operand that it sweeps does not stay in cache.
    fn sweeping(&self, bytes: &Amount, compute: &Amount) -> f64 {
        let bytes = self.part(bytes);
        let beyond_l1 = overflow(bytes, fitted::SWEPT_L1_SHARE * self.machine.l1_bytes);
        let beyond_l2 = overflow(bytes, fitted::REUSED_L2_SHARE * self.machine.l2_bytes);
        self.part(compute) * (fitted::SWEPT_L1_LOSS * beyond_l1 + fitted::SWEPT_L2_LOSS * beyond_l2)
    }

    /// The wait for bytes that it comes back to. Beyond the second-level cache they go out and come in again.
    fn holding(&self, bytes: f64) -> f64 {
        let Machine { l1_bytes, l2_bytes, l2_bandwidth, far_bandwidth, .. } = *self.machine;
        let beyond_l1 = overflow(bytes, fitted::HELD_L1_SHARE * l1_bytes);
        let growth = (bytes / (fitted::HELD_GROWTH * l2_bytes)).min(fitted::MOST_HELD_GROWTH);
        let beyond_l2 = overflow(bytes, fitted::REUSED_L2_SHARE * l2_bytes) + growth;
        bytes * (beyond_l1 / l2_bandwidth + 2.0 * beyond_l2 / far_bandwidth)
    }

    /// Packing an operand once for all tiles, in a parallel loop of its own.
    fn packing_for_all(&self, packing: &Packing) -> f64 {
        let bytes = packing.bytes.whole;
        let moved = fitted::SHARED_WRITE * bytes + fitted::SHARED_WRITE_L1 * bytes.min(self.machine.l1_bytes);
        packing.cycles.whole + fitted::HAND_OFF_CYCLES + moved / self.machine.far_bandwidth
    }

    /// The wait for its part of such an operand.
    fn reading_shared(&self, packing: &Packing) -> f64 {
        let bandwidth = match self.is_far(&packing.bytes) {
            true => fitted::PACKED_FAR_GAIN * self.machine.far_bandwidth,
            false => fitted::PACKED_NEAR_GAIN * self.machine.l2_bandwidth,
        };
        self.part(&packing.bytes) / bandwidth
    }

    /// The share of time that is likely lost if guessed lengths turn out short, with work for two workers but few
    /// tiles. They may all be short, or any one of several may be 1.
    fn risk(&self, cycles: f64) -> f64 {
        let cuts = &self.footprint.cuts;
        let lost = |actual: &dyn Fn(usize) -> f64| {
            let extent = |at: usize| if cuts[at].guessed { cuts[at].extent.min(actual(at)) } else { cuts[at].extent };
            let work = (0..cuts.len()).map(|at| extent(at) / cuts[at].extent).product::<f64>() * cycles;
            let tiles: f64 = (0..cuts.len()).map(|at| (extent(at) / self.lengths[at]).ceil()).product();
            let matters = self.footprint.threaded && work > fitted::WORTH_A_PARTNER && work < cycles;
            if matters { (tiles / 2.0).ceil() * 2.0 / tiles - 1.0 } else { 0.0 }
        };
        let single = |one: usize| cuts[one].chance_of_one * lost(&|at| if at == one { 1.0 } else { f64::MAX });
        let all_short = fitted::CHANCE_OF_SHORT * lost(&|_| fitted::SHORT);
        (0..cuts.len()).filter(|_| cuts.len() > 1).map(single).fold(all_short, f64::max)
    }
}
