//! A schedule, as plain data.
//!
//! Addresses, bounds and tile positions are all [`Size`] expressions. Pointers and loop counters are `Symbol::Local`s.

use std::ops::RangeInclusive;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Decision;
use super::sort::Sorting;
use crate::base::size::{Atom, Interval};
use crate::base::{AxisSet, Part, ScalarType, Size, Symbol, Target};
use crate::tc::{Assert, Guess, Stage, TensorId};

/// The address of the workspace.
pub const SHARED: Symbol = Symbol::Local(0);
/// The address of the current worker's part of the workspace.
pub const SCRATCH: Symbol = Symbol::Local(1);
/// How many workers the call has. Nothing that changes a bit of a result may use it.
pub const WORKERS: Symbol = Symbol::Local(2);
/// Numbers from here on are for whoever builds loops.
pub const FIRST_FREE_LOCAL: u32 = 1 << 30;

/// The terms in a block of a float sum. At worst they lose 2^-20 of their sum in float, much as in NumPy's blocks.
const TERMS_PER_BLOCK: i64 = 32;
/// The same where operands are reused, as in a matrix product, or where data gives the ranges. There the
/// instructions set the pace, not the memory.
const TERMS_PER_CONTRACTION_BLOCK: i64 = 1024;

/// A window of up to this many terms is unrolled, and the rows of a tile share what it reads.
pub const MAX_TAPS: i64 = 9;

/// Up to this many elements that alternate in memory are moved to and from vectors as the channels of a pixel.
pub const MAX_CHANNELS: usize = 4;

/// The address of a tensor parameter or result, by its position among the kernel's arguments.
pub fn argument(position: usize) -> Symbol {
    Symbol::Local(3 + position as u32)
}

/// The kinds of symbols that the scheduler makes. Each has a range of numbers, so no pass needs another's count.
#[derive(Clone, Copy)]
pub(super) enum Numbered {
    /// The address of a temporary, by its buffer.
    Temporary = 1,
    /// The counter and the length of the slices of a sequential loop, by its step.
    Slice = 2,
    /// Any other counter or address, in the order that they are emitted.
    Emitted = 3,
}

impl Numbered {
    const RANGE: u32 = FIRST_FREE_LOCAL / 4;

    /// The symbol of this kind with some number.
    pub fn symbol(self, number: usize) -> Symbol {
        Symbol::Local(self as u32 * Numbered::RANGE + number as u32)
    }

    /// The number of a symbol, if it is of this kind.
    pub fn number_of(self, symbol: Symbol) -> Option<usize> {
        let Symbol::Local(local) = symbol else { return None };
        (local / Numbered::RANGE == self as u32).then_some((local % Numbered::RANGE) as usize)
    }
}

/// How a function runs: its loops, and the place of each tensor in memory.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// What runs, in order.
    pub steps: Vec<Step>,
    /// How many addresses the arguments start with.
    pub addresses: usize,
    /// The sizes and strides that follow them.
    pub symbols: Vec<Symbol>,
    /// The workspace that all workers share.
    pub shared_bytes: Size,
    /// The workspace that each worker needs besides.
    pub worker_bytes: Size,
    /// The addresses and offsets of buffers, which the entry computes.
    pub definitions: FxHashMap<Symbol, Size>,
    /// The memory that calls keep packed constants in. If there is any, its address follows those of the tensors, and
    /// then comes a number that is 1 until a call has succeeded with that memory, and 0 afterwards.
    pub kept_bytes: i64,
    /// What was decided for each stage or group.
    pub decisions: Vec<Decision>,
    /// The user's names for sizes and loop variables, and ours for tiles.
    pub names: FxHashMap<Symbol, String>,
    /// Each temporary that is stored whole, with its shape.
    pub stored: Vec<(String, Vec<Size>)>,
    /// Each temporary that is stored a tile at a time, with the tile's shape.
    pub tiled: Vec<(String, Vec<Size>)>,
    /// What `explain` says of how threads share the work.
    pub notes: Vec<String>,
    /// Schedules that a call runs in place of this one, for some values of some sizes. Their ranges do not overlap.
    pub variants: Vec<Variant>,
}

/// A schedule of the same function, with the same arguments, for some values of some dynamic sizes.
#[derive(Clone, Debug)]
pub struct Variant {
    /// The sizes.
    pub sizes: Vec<Symbol>,
    /// The values that each may have.
    pub values: RangeInclusive<i64>,
    /// The schedule, which has no variants.
    pub schedule: Schedule,
}

impl Variant {
    /// A size that is at least 0 in a call that it is for.
    pub fn condition(&self) -> Size {
        let sides = |size: Size| [&size - *self.values.start(), -size + *self.values.end()];
        Size::least(self.sizes.iter().copied().map(Size::from).flat_map(sides))
    }
}

impl Schedule {
    /// Whether any loop may run on several threads.
    pub fn is_parallel(&self) -> bool {
        self.steps.iter().any(Step::is_parallel) || self.variants.iter().any(|variant| variant.schedule.is_parallel())
    }

    /// Its own nests, in order.
    pub fn nests(&self) -> Vec<&Nest> {
        self.steps.iter().flat_map(Step::nests).collect()
    }

    /// A size that is at least 0 in a call that runs its own steps, and no variant.
    pub fn own_condition(&self) -> Size {
        -Size::greatest(self.variants.iter().map(Variant::condition).chain([(-1).into()])) - 1
    }

    /// Enough of some memory for whichever schedule a call runs, given how much each needs.
    pub fn enough(&self, bytes: impl Fn(&Schedule) -> &Size) -> Size {
        let if_it_runs = |variant: &Variant| {
            // At a value far beyond its own, what it needs might overflow. So might a multiple of a condition, which
            // the maximum below would take if the outer clamp were the lower one.
            let runs = (variant.condition() + 1).at_least(0).at_most(1);
            let bounded = |size| variant.sizes.contains(&size).then(|| Size::from(size).at_most(*variant.values.end()));
            runs * bytes(&variant.schedule).substitute(&bounded)
        };
        self.variants.iter().map(if_it_runs).fold(bytes(self).clone(), |most, bytes| most.at_least(bytes))
    }
}

/// A part of a schedule.
#[derive(Clone, Debug)]
pub enum Step {
    /// A check on sizes.
    Assert(Assert),
    /// A loop whose passes run in order.
    Repeat {
        /// The variable.
        symbol: Symbol,
        /// Its values.
        span: Span,
        /// The address of a bool that ends the loop if it is false before a pass.
        condition: Option<Size>,
        /// One pass.
        body: Vec<Step>,
    },
    /// Loops whose passes are independent.
    Tiles {
        /// Each counter, outermost first, with its number of values, which is not negative.
        counters: Vec<(Symbol, Size)>,
        /// They go to several threads if this is positive.
        parallel: Size,
        /// One tile.
        body: Vec<Step>,
    },
    /// Gives a symbol, for the rest of a tile, the int64 that is in memory now.
    Read {
        /// The symbol.
        symbol: Symbol,
        /// Where the number is.
        address: Size,
    },
    /// One stage over a box of points.
    Nest(Box<Nest>),
    /// The sort of one row, or a part of that work.
    Sort(Box<Sorting>),
}

impl Step {
    /// The nest, if it is one.
    pub(super) fn as_nest(&self) -> Option<&Nest> {
        if let Step::Nest(nest) = self { Some(&**nest) } else { None }
    }

    /// The same, to change it.
    pub(super) fn as_nest_mut(&mut self) -> Option<&mut Nest> {
        if let Step::Nest(nest) = self { Some(&mut **nest) } else { None }
    }

    /// The nests in it, in order.
    pub fn nests(&self) -> Vec<&Nest> {
        match self {
            Step::Nest(nest) => vec![nest],
            Step::Repeat { body, .. } | Step::Tiles { body, .. } => body.iter().flat_map(Step::nests).collect(),
            Step::Assert(_) | Step::Read { .. } | Step::Sort(_) => Vec::new(),
        }
    }

    /// Whether any loop in it may run on several threads.
    pub fn is_parallel(&self) -> bool {
        match self {
            Step::Tiles { parallel, .. } => parallel.as_constant().is_none_or(|excess| excess > 0),
            Step::Repeat { body, .. } => body.iter().any(Step::is_parallel),
            Step::Assert(_) | Step::Read { .. } | Step::Nest(_) | Step::Sort(_) => false,
        }
    }
}

/// The values `lo..lo + len`. None if `len` is not positive.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// The first value.
    pub lo: Size,
    /// How many.
    pub len: Size,
    /// Every positive value that `len` can have, if they are known.
    pub lengths: Option<Vec<i64>>,
    /// A bound on `len` that is the same for every tile.
    pub most: Size,
}

impl Span {
    /// The values `lo..lo + len`.
    pub fn new(lo: Size, len: Size) -> Span {
        Span { lengths: len.as_constant().map(|len| vec![len.max(0)]), most: len.clone(), lo, len }
    }

    /// The values `lo..end`, which are a part of these and so keep their bound.
    pub(super) fn part(&self, lo: Size, end: Size) -> Span {
        Span { most: self.most.clone(), ..Span::new(lo.clone(), end - lo) }
    }

    /// The part of it that lies in a range.
    pub(super) fn within(&self, range: &Interval) -> Span {
        self.part(self.lo.at_least(&range.first), (&self.lo + &self.len).at_most(&range.last + 1))
    }

    /// One of the pieces of some width that this is cut into.
    pub fn tile(&self, number: &Size, width: impl Into<Size>) -> Span {
        let width = width.into();
        let lengths = self.tile_lengths(&width);
        let start = number * &width;
        let len = match (&self.len.as_constant(), lengths.as_deref()) {
            (Some(_), Some(&[only])) => only.into(),
            _ => (&self.len - &start).at_most(&width),
        };
        Span { lo: start + &self.lo, len, lengths, most: self.most.at_most(width) }
    }

    /// The same for a width that a call chooses among some `widths`, of which the first is the greatest.
    pub fn tile_among(&self, number: &Size, width: &Size, widths: &[Size]) -> Span {
        let each = widths.iter().map(|width| self.tile_lengths(width));
        let lengths = each.collect::<Option<Vec<_>>>().map(|all| all.into_iter().flatten().unique().collect());
        Span { lengths, most: self.most.at_most(&widths[0]), ..self.tile(number, width) }
    }

    fn tile_lengths(&self, width: &Size) -> Option<Vec<i64>> {
        let width = width.as_constant()?;
        let pieces = self.lengths.as_ref()?.iter().flat_map(|len| [width.min(*len), len % width]);
        Some(pieces.filter(|len| *len > 0).unique().collect())
    }

    /// The values, unless there are none.
    pub fn interval(&self) -> Interval {
        Interval::up_to(&self.lo, &(&self.lo + &self.len))
    }

    /// Whether it is a part of a chunk, and so not known until the chunk is.
    pub fn follows_chunk(&self) -> bool {
        self.lo.has_axes() || self.len.has_axes()
    }

    /// Whether every length that it can have is known to be a multiple of some width.
    pub fn is_in_multiples_of(&self, width: usize) -> bool {
        self.lengths.as_ref().is_some_and(|all| all.iter().all(|len| len % width as i64 == 0))
    }

    /// A length that it never exceeds, if one is known: the greatest, if all its lengths are.
    pub fn longest(&self) -> Option<i64> {
        match (&self.lengths, self.most.as_atom()) {
            (Some(lengths), _) => Some(lengths.iter().copied().max().unwrap_or(0)),
            (None, Some(Atom::Min(limits))) => limits.iter().find_map(Size::as_constant),
            (None, _) => self.most.as_constant(),
        }
        .map(|most| most.max(0))
    }
}

/// Where the elements of a tensor, or of one tile of it, lie in memory.
#[derive(Clone, Debug)]
pub struct View {
    /// The name, for errors.
    pub name: String,
    /// The element type.
    pub element: ScalarType,
    /// The extents that subscripts are checked against.
    pub shape: Vec<Size>,
    /// See [`Tensor::batch_rank`](crate::tc::Tensor::batch_rank).
    pub batch_rank: usize,
    /// The address of the element at `origin`.
    pub base: Size,
    /// The subscripts of the first element held.
    pub origin: Vec<Size>,
    /// The distance, in elements, between neighbours in each dimension.
    pub strides: Vec<Size>,
    /// Set if one dimension is cut into panels.
    pub panel: Option<Panel>,
    /// Whether a whole vector of consecutive elements may be read wherever its first lane may.
    pub slack: bool,
    /// Rows are padded to a multiple of this many elements, so a vector of no more lanes may be written whole too.
    pub padded_lanes: usize,
    /// Whether the elements are the same in every call.
    pub constant: bool,
    /// Set if each element is this part of a complex number, and so lies beside the other part.
    pub part: Option<Part>,
}

/// A dimension cut into pieces of one register tile's width, each of which lies together in memory.
#[derive(Clone, Debug)]
pub struct Panel {
    /// The dimension.
    pub dimension: usize,
    /// The elements of it in each panel.
    pub width: i64,
    /// The distance, in elements, between panels.
    pub stride: Size,
}

impl View {
    /// The bytes of its elements, at the likely sizes.
    pub fn likely_bytes(&self, guess: &Guess) -> f64 {
        guess.elements(&self.shape) * self.element.bytes() as f64
    }

    /// The bytes of some elements.
    pub fn bytes(&self, elements: &Size) -> Size {
        elements * self.element.bytes() as i64
    }

    /// Whether a load of some type from this reads words: see [`Node::Load`](crate::tc::Node::Load).
    pub fn is_read_in_words(&self, ty: ScalarType) -> bool {
        ty == ScalarType::I32 && self.element != ty
    }

    /// The address of an element.
    pub fn address(&self, subscripts: impl IntoIterator<Item = Size>) -> Size {
        let offset = |(dimension, subscript): (usize, Size)| {
            let at = subscript - &self.origin[dimension];
            match self.panel.as_ref().filter(|panel| panel.dimension == dimension) {
                Some(panel) => at.floor_div(panel.width) * &panel.stride + at.floor_rem(panel.width),
                None => at * &self.strides[dimension],
            }
        };
        subscripts.into_iter().enumerate().map(offset).sum::<Size>() * self.element.bytes() as i64 + &self.base
    }
}

/// The views of the tensors that a stage reads and writes.
pub type Views = FxHashMap<TensorId, View>;

/// The points that the innermost loop body computes at once, in registers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RegisterTile {
    /// The axis along which vectors lie.
    pub vector: Option<usize>,
    /// The lanes of a vector: 1 with no vector axis.
    pub lanes: usize,
    /// For each axis, how many vectors or points side by side.
    pub unroll: Vec<usize>,
}

impl RegisterTile {
    /// Whether, beside its accumulators, it can keep an operand for each row and each column in registers.
    pub fn has_room_for_rows(&self, target: &Target) -> bool {
        self.unroll.iter().product::<usize>() + self.unroll.iter().filter(|count| **count > 1).sum::<usize>()
            < target.vector_registers()
    }

    /// The points that it covers along an axis.
    pub fn width(&self, axis: usize) -> usize {
        self.unroll[axis] * if self.vector == Some(axis) { self.lanes } else { 1 }
    }
}

/// The counts of the smaller tiles that take what a tile of some count leaves of a dynamic length.
pub fn halves(count: usize) -> impl Iterator<Item = usize> + Clone {
    std::iter::successors(Some(count / 2), |count| Some(count / 2)).take_while(|count| *count > 0)
}

/// The most rows that such a tile computes again, sooner than leave more than the next smaller one takes.
pub fn spare_rows(count: usize) -> usize {
    count - count / 2 - 1
}

/// One stage over a box of points.
#[derive(Clone, Debug)]
pub struct Nest {
    /// What is computed. Every output is written in place.
    pub stage: Stage,
    /// Where its tensors are.
    pub views: Views,
    /// The range of each axis. With none, the stage's own bounds are computed as it runs.
    pub spans: Vec<Option<Span>>,
    /// It does nothing unless these are all positive.
    pub when: Vec<Size>,
    /// The loops, outermost first: parallel axes, then reduction axes.
    pub order: Vec<usize>,
    /// The innermost body.
    pub tile: RegisterTile,
    /// Whether its one term, `a * b * by` or `a * b / by`, stands for the program's `a * by * b` or `a / by * b`.
    pub is_regrouped: bool,
    /// Set if it has a sum of floats that may be long.
    pub sums: Option<Sums>,
    /// Addresses, in terms of the axes, that a later nest or tile will touch. Each is consecutive along the vector.
    pub prefetches: Vec<Size>,
    /// Addresses, in terms of the axes, that run through the next panel of weights as this one is used, each with the
    /// bytes that it moves for each term.
    pub next_panels: Vec<(Size, i64)>,
    /// What it fetches for the next tile.
    pub next_tile: Vec<NextTile>,
    /// Whether its first output is so large that it had better be written past the caches.
    pub streams: bool,
    /// The reduction axes that are sliding windows.
    pub windows: AxisSet,
    /// Set if it is a scatter that writes only one part of its destination.
    pub part: Option<ScatterPart>,
    /// Set if integers are computed in lanes of so few bytes, which hold all the bits that matter. Such lanes have no
    /// masks: a parallel vector axis has whole vectors, and a reduced one has at least one, which may overlap.
    pub narrow: Option<usize>,
    /// Set if it has a second register tile, for when this length of its vector axis fits in one vector.
    pub channels: Option<Size>,
    /// A reduction down the columns of the rows that this one reduces along.
    pub companion: Option<Box<Companion>>,
}

/// A nest that runs inside the innermost loop of another, its *host*, on the elements that each step has just read.
///
/// The host has one register tile of rows, and its vectors lie along its one reduction axis.
#[derive(Clone, Debug)]
pub struct Companion {
    /// The nest, over all that the host covers. Its vectors lie along the host's, and its last axis reduces the rows.
    pub nest: Nest,
    /// The host's axis for the rows.
    pub rows: usize,
}

/// Evenly spaced runs of bytes that the next tile will touch. Each register tile asks for one burst of their lines.
#[derive(Clone, Debug)]
pub struct NextTile {
    /// The address of the first run.
    pub start: Size,
    /// How many runs there are.
    pub runs: Size,
    /// The bytes from the start of one to that of the next.
    pub stride: Size,
    /// How many bursts make a run.
    pub bursts_in_run: Size,
    /// How many lines make a burst.
    pub lines: i64,
    /// How many bursts the earlier nests of the tile have asked for.
    pub bursts_before: Size,
}

/// One of the parts of a scatter's destination. A hash of one subscript says which part an element is in.
#[derive(Clone, Debug)]
pub struct ScatterPart {
    /// The dimension of that subscript.
    pub dimension: usize,
    /// How many loops, from the outermost, it needs.
    pub depth: usize,
    /// So many neighbouring values of it have one hash.
    pub run: i64,
    /// Which part.
    pub number: Size,
    /// How many there are.
    pub count: Size,
    /// The address of room for [`ScatterPart::LISTED`] indices.
    pub list: Size,
}

impl ScatterPart {
    /// A part finds its own points among so many at a time, whose list stays in the first-level cache.
    pub const LISTED: i64 = 512;
}

/// How long sums of floats are cut into blocks, and where the totals of the earlier blocks are kept.
#[derive(Clone, Debug)]
pub struct Sums {
    /// The most terms that an accumulator takes in one block.
    pub block: i64,
    /// The address of the totals of the outermost reduction loop. Those of each inner one follow.
    pub totals: Size,
    /// The bytes of one loop's totals.
    pub bytes: i64,
}

impl Nest {
    /// A nest with nothing more to it than its loops.
    pub fn plain(views: Views, stage: Stage, spans: Vec<Option<Span>>, order: Vec<usize>, tile: RegisterTile) -> Nest {
        Nest {
            stage,
            views,
            spans,
            order,
            tile,
            when: Vec::new(),
            is_regrouped: false,
            sums: None,
            prefetches: Vec::new(),
            next_panels: Vec::new(),
            next_tile: Vec::new(),
            streams: false,
            windows: AxisSet::EMPTY,
            part: None,
            narrow: None,
            channels: None,
            companion: None,
        }
    }

    /// See [`Sums::block`].
    pub fn terms_per_block(&self) -> i64 {
        let stage = &self.stage;
        let is_ragged = stage.axes.iter().any(|axis| axis.interval().is_none());
        let slides = (0..stage.axes.len()).any(|axis| !stage.slides_along(axis).is_empty());
        if stage.is_contraction() || slides || is_ragged { TERMS_PER_CONTRACTION_BLOCK } else { TERMS_PER_BLOCK }
    }

    /// The most passes, of the loops from some depth inwards, that add to one accumulator, if that is known.
    pub fn passes(&self, depth: usize) -> Option<i64> {
        self.order[depth..].iter().try_fold(1i64, |all, &axis| {
            let longest = self.spans[axis].as_ref()?.longest()?;
            Some(all.saturating_mul((longest as u64).div_ceil(self.tile.width(axis) as u64) as i64))
        })
    }
}
