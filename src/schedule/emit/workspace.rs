//! Lays out the workspace: the buffers that all workers share, those of each worker, and those kept between calls.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::size::Interval;
use crate::base::{Size, Symbol};
use crate::schedule::buffers::{Buffers, Lifetimes, padded};
use crate::schedule::fitted::FEW_ROWS;
use crate::schedule::job::operands::Slices;
use crate::schedule::plan::{Numbered, SCRATCH, SHARED, Schedule, Span, Step, View, argument};
use crate::tc::Func;

/// After this many different unknown sizes, further ones are rounded up. Buffers of one size can take turns, and the
/// expression for the total stays small.
const MAX_EXACT_SIZES: usize = 12;
/// But up to this many stay exact if rounding would waste much, as it would for the square root of a loop's steps.
const MAX_AWKWARD_SIZES: usize = 48;
/// That is to take this many times the room,
const WASTEFUL: i64 = 8;
/// when every size is this.
const TRIAL_SIZE: i64 = 4096;

/// A buffer that all workers share.
struct SharedBuffer {
    name: String,
    shape: Vec<Size>,
    bytes: Size,
    /// The sizes that count few rows whenever it is used.
    few: Vec<Symbol>,
}

/// The memory and the symbols of a kernel whose steps are being emitted.
pub struct Workspace<'a> {
    func: &'a Func,
    buffers: &'a Buffers<'a>,
    /// The shared buffers, by address.
    shared: FxHashMap<Symbol, SharedBuffer>,
    /// When each is in use.
    lifetimes: Lifetimes<Symbol>,
    /// The ranges of the loops around the current step. A buffer is large enough for any of their passes.
    loops: Vec<(Symbol, Interval)>,
    /// The sizes that count few rows whenever the current step runs.
    few: Vec<Symbol>,
    exact_sizes: FxHashSet<Size>,
    /// The bytes of a worker's memory that the current tile has taken.
    scratch_used: Size,
    locals: usize,
    schedule: Schedule,
}

/// Some bytes, but no more than they can be while some sizes count few rows.
fn with_few(bytes: &Size, sizes: &[Symbol]) -> Size {
    sizes.iter().fold(bytes.clone(), |bytes, &size| bytes.replace(size, &Size::from(size).at_most(FEW_ROWS)))
}

/// Whether some bytes are likely to be far more than those that are needed.
fn is_wasteful(taken: &Size, needed: &Size) -> bool {
    let [taken, needed] = [taken, needed].map(|bytes| bytes.evaluate(&|_| TRIAL_SIZE));
    needed.is_some_and(|needed| taken.is_none_or(|taken| taken / WASTEFUL > needed))
}

impl<'a> Workspace<'a> {
    /// With nothing in it.
    pub fn new(func: &'a Func, buffers: &'a Buffers) -> Workspace<'a> {
        Workspace {
            func,
            buffers,
            shared: FxHashMap::default(),
            lifetimes: Lifetimes::new(),
            loops: Vec::new(),
            few: Vec::new(),
            exact_sizes: FxHashSet::default(),
            scratch_used: 0.into(),
            locals: 0,
            schedule: Schedule { addresses: buffers.strides.len(), ..Schedule::default() },
        }
    }

    /// A new symbol, with a name for `explain`.
    pub fn local(&mut self, name: String) -> Symbol {
        let symbol = Numbered::Emitted.symbol(self.locals);
        self.locals += 1;
        self.name(symbol, name);
        symbol
    }

    /// A new symbol for a value that the kernel's entry computes.
    pub fn define(&mut self, name: String, value: Size) -> Size {
        let symbol = self.local(name);
        self.schedule.definitions.insert(symbol, value);
        symbol.into()
    }

    /// Has the entry compute a symbol that exists already.
    pub fn define_as(&mut self, symbol: Symbol, name: String, value: Size) {
        self.name(symbol, name);
        self.schedule.definitions.insert(symbol, value);
    }

    /// Adds a line to what `explain` says of threads.
    pub fn note(&mut self, note: String) {
        self.schedule.notes.push(note);
    }

    /// Names a symbol for `explain`.
    pub fn name(&mut self, symbol: Symbol, name: String) {
        self.schedule.names.insert(symbol, name);
    }

    /// Moves on to the next step that the workers do together.
    pub fn next_step(&mut self) {
        self.lifetimes.tick();
    }

    /// Opens a sequential loop.
    pub fn enter_loop(&mut self, step: Symbol, span: &Span) {
        self.loops.push((step, span.interval()));
        self.lifetimes.enter();
    }

    /// Closes it. With `whole`, every buffer that it used lives from its start to its end.
    pub fn leave_loop(&mut self, whole: bool) {
        self.lifetimes.leave(whole);
        self.loops.pop();
    }

    /// Emits steps that run only while some sizes count few rows.
    pub fn with_few_rows<T>(&mut self, sizes: &[Symbol], emit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.few.len();
        self.few.extend(sizes);
        let emitted = emit(self);
        self.few.truncate(outer);
        emitted
    }

    /// Records that the current step uses a view's buffer. A temporary that no step uses takes no room.
    pub fn uses(&mut self, view: &View) {
        view.base.for_each_symbol(|address| {
            if !self.shared.contains_key(&address)
                && let Some((view, elements)) = self.buffers.temporary(self.func, address)
            {
                self.name(address, view.name.clone());
                self.add_shared(address, &view, &elements);
            }
            if let Some(buffer) = self.shared.get_mut(&address) {
                buffer.few.retain(|size| self.few.contains(size));
                self.lifetimes.touch(address);
            }
        });
    }

    /// The address of a new buffer that all workers share.
    pub fn shared_buffer(&mut self, view: &View, elements: &Size) -> Size {
        let address = self.local(view.name.clone());
        self.add_shared(address, view, elements);
        address.into()
    }

    fn add_shared(&mut self, address: Symbol, view: &View, elements: &Size) {
        let bytes = self.enough_for(&view.bytes(elements));
        let buffer = SharedBuffer { name: view.name.clone(), shape: view.shape.clone(), bytes, few: self.few.clone() };
        self.shared.insert(address, buffer);
    }

    /// The address of a new buffer, of a known size, that lasts from call to call. Each slice has its own.
    pub fn kept_buffer(&mut self, view: &View, elements: &Size, slices: Option<&Slices>) -> Size {
        let tensors = self.buffers.strides.len();
        let address = self.define(view.name.clone(), Size::from(argument(tensors)) + self.schedule.kept_bytes);
        let bytes = padded(&view.bytes(elements)).as_constant().unwrap_or(i64::MAX);
        let all_bytes = bytes.saturating_mul(slices.map_or(1, |slices| slices.count));
        self.schedule.kept_bytes = self.schedule.kept_bytes.saturating_add(all_bytes);
        self.schedule.addresses = tensors + 2;
        address + slices.map_or(0.into(), |slices| (Size::from(slices.step) - slices.first) * bytes)
    }

    /// Makes some steps run before all others, for each slice, and only until the buffers that last have been filled.
    pub fn only_at_first(&mut self, mut body: Vec<Step>, slices: Option<&Slices>) {
        if let Some(slices) = slices {
            body = vec![Step::Repeat { symbol: slices.step, span: slices.span(), condition: None, body }];
        }
        let unfilled = argument(self.buffers.strides.len() + 1);
        self.name(unfilled, "first_call".to_owned());
        let symbol = self.local("once".to_owned());
        let span = Span::new(0.into(), unfilled.into());
        self.schedule.steps.push(Step::Repeat { symbol, span, condition: None, body });
    }

    /// The address of a new buffer, for one tile, in the current worker's memory.
    pub fn scratch_buffer(&mut self, view: &View, extents: &[Size], elements: &Size) -> Size {
        self.schedule.tiled.push((view.name.clone(), extents.to_vec()));
        self.scratch_bytes(&view.bytes(elements))
    }

    /// The address of some more bytes of the current worker's memory.
    pub fn scratch_bytes(&mut self, bytes: &Size) -> Size {
        let offset = self.scratch_used.clone();
        self.scratch_used = with_few(&self.enough_for(bytes), &self.few) + &offset;
        let offset = if offset.as_constant().is_some() { offset } else { self.define("offset".to_owned(), offset) };
        offset + SCRATCH
    }

    /// Frees the current worker's buffers.
    pub fn release_scratch(&mut self) {
        self.schedule.worker_bytes = self.schedule.worker_bytes.at_least(std::mem::take(&mut self.scratch_used));
    }

    /// The room for some bytes, in any pass of the loops around.
    fn enough_for(&mut self, bytes: &Size) -> Size {
        let most = bytes.interval(&self.loops).last;
        if most.as_constant().is_none() && !self.exact_sizes.contains(&most) {
            let known = self.exact_sizes.len();
            let rounded = (known >= MAX_EXACT_SIZES).then(|| most.magnitude()).flatten();
            if let Some(rounded) = rounded.filter(|rounded| known >= MAX_AWKWARD_SIZES || !is_wasteful(rounded, &most))
            {
                return padded(&rounded);
            }
            self.exact_sizes.insert(most.clone());
        }
        padded(&most.at_least(0))
    }

    /// Gives each shared buffer a block that nothing else has while it lives.
    pub fn finish(mut self) -> Schedule {
        let used = self
            .shared
            .into_iter()
            .filter_map(|(address, buffer)| Some((self.lifetimes.of(address)?, address, buffer)));
        let mut buffers: Vec<_> = used.collect();
        buffers.sort_by_key(|(lifetime, address, _)| (*lifetime, *address));
        // Each block's offset and size.
        let mut blocks: Vec<(Size, Size)> = Vec::new();
        // The blocks in use, by the last time that they are; and the others, by size, with its constant term apart.
        let mut busy: BTreeSet<(usize, usize)> = BTreeSet::new();
        let mut free: FxHashMap<Size, BTreeSet<(i64, usize)>> = FxHashMap::default();
        for ((first, last), address, buffer) in buffers {
            let bytes = with_few(&buffer.bytes, &buffer.few);
            for (_, at) in busy.extract_if(..(first, 0), |_| true) {
                let size = &blocks[at].1;
                free.entry(size.without_offset()).or_default().insert((size.offset(), at));
            }
            let alike = free.get_mut(&bytes.without_offset());
            let best = alike.and_then(|alike| alike.extract_if((bytes.offset(), 0).., |_| true).next());
            let at = best.map(|(_, at)| at).unwrap_or_else(|| {
                let offset = self.schedule.shared_bytes.clone();
                self.schedule.shared_bytes = &offset + &bytes;
                blocks.push((offset, bytes));
                blocks.len() - 1
            });
            busy.insert((last, at));
            self.schedule.definitions.insert(address, &blocks[at].0 + SHARED);
            self.schedule.stored.push((buffer.name, buffer.shape));
        }
        self.schedule
    }
}
