//! Every fitted number of the scheduler, with its reason.
//!
//! These came from timing kernels, and hold for all machines. What a maker's manual says is in
//! [`Machine`](crate::base::Machine), and a limit that only bounds the compiler's own work stands beside that work.
//! Costs are in cycles, or in instructions where they say so. A share is a fraction of 1.

// Instructions: what one node or access costs (`cost/work.rs`).

/// The share of the lesser of arithmetic and loads that does not hide behind the greater.
pub const UNHIDDEN: f64 = 0.08;
/// A store takes the place of this many loads.
pub const STORE: f64 = 2.0;
/// A float division blocks the divider for about this many instructions.
pub const FLOAT_DIVISION: f64 = 8.0;
/// An integer division by a constant is a widening multiplication and shifts.
pub const DIVISION_BY_CONSTANT: f64 = 4.0;
/// Any other goes through the scalar divider, lane by lane.
pub const DIVISION_PER_LANE: f64 = 20.0;
/// A float minimum or maximum of two variables needs a second instruction to pass NaN on.
pub const FLOAT_EXTREME: f64 = 2.0;
/// An integer multiplication takes an instruction for so many bytes of its type.
pub const PRODUCT_BYTES: f64 = 2.0;
/// A broadcast of a narrow element widens it and then spreads it.
pub const NARROW_BROADCAST: f64 = 2.0;
/// The instructions to move one lane, or one strided load, into its place in a vector.
pub const INSERT: f64 = 1.5;
/// The loads for one lane of a gather: its index, and its element.
pub const GATHER_LOADS: f64 = 2.0;
/// The instructions, and the loads, for one lane of a gather whose subscript is clamped or checked.
pub const CHECKED_GATHER: f64 = 3.0;
/// What an access of one lane costs, in accesses, if its neighbours share its cache line.
pub const LANE_IN_SHARED_LINE: f64 = 1.2;
/// And if it waits for a line of its own.
pub const LANE_IN_OWN_LINE: f64 = 2.5;
/// And if it writes a line of its own in a tensor that is too large for the cache.
pub const LANE_IN_FAR_LINE: f64 = 12.0;
/// The shuffles for each vector that is taken from, or put into, interleaved channels.
pub const CHANNEL_SHUFFLES: f64 = 3.0;
/// What a store of a transposed tile costs, in loads: its rows lie in different lines.
pub const TRANSPOSED_STORE: f64 = 2.5;
/// The instructions, and the loads, that a vector at a border spends on its checks.
pub const BORDER_CHECK: f64 = 2.0;
/// The instructions to fold one term into an `argmin` or `argmax`.
pub const INDEX_FOLD: f64 = 6.0;
/// The instructions to merge two accumulators of a minimum or maximum, NaN included.
pub const EXTREME_MERGE: f64 = 3.0;
/// The same for an `argmin` or `argmax`, which also breaks ties.
pub const INDEX_MERGE: f64 = 12.0;
/// A built-in weighs as much as this many other nodes, where only the heaviest nest is sought.
pub const BUILTIN_WEIGHT: usize = 16;

// Accesses whose distances are not known (`job/access.rs`).

/// A dynamic stride is taken to be at least this many elements, since it is seldom the innermost.
pub const LEAST_DYNAMIC_STRIDE: f64 = 16.0;
/// An irregular step is taken to move this many bytes: to another page.
pub const IRREGULAR_STEP_BYTES: f64 = 4096.0;
/// The say in the order of loops of an access with fewer axes than another. It is the likelier to be in cache.
pub const SMALL_ACCESS_WEIGHT: f64 = 0.25;
/// The say of a write, beside 1 for a read. It breaks ties, since a line that is written is also read.
pub const WRITE_WEIGHT: f64 = 1.1;

// Lengths that are not known.

/// How likely an axis of unknown length is to be short.
pub const CHANCE_OF_SHORT: f64 = 0.25;
/// How long it then is: a round number, as of channels.
pub const SHORT: f64 = 16.0;
/// Or an awkward one, if windows slide along it.
pub const SHORT_SLIDE: f64 = 12.0;
/// An axis that is guessed to be longer than this is not expected to be short.
pub const LONGEST_DOUBTED: f64 = 8.0 * SHORT;
/// A contraction's tile may be this many times as wide as such an axis is guessed to be.
pub const MORE_THAN_GUESSED: f64 = 2.0;
/// But it has no more vectors than this, since each smaller number may need code of its own.
pub const MOST_OPEN_VECTORS: f64 = 4.0;
/// How likely a long axis is to leave something over from tiles of a power of two. Round lengths do not.
pub const CHANCE_OF_LEFTOVERS: f64 = 0.5;
/// The share of a vector that is empty at the end of each row, if windows slide along it.
pub const EMPTY_LANES: f64 = 0.5;
/// What each point of a tile loses in each such row, if its vectors lie along its terms: the last is part empty.
pub const SHORT_ROW_CYCLES: f64 = 2.0;
/// To start a sum along a row of an image, for each copy of the accumulators, since leftover terms go one by one.
pub const IMAGE_ROW_CYCLES: f64 = 16.0;
/// A reduction of unknown length may have only this many terms, and then its epilogue counts for more.
pub const SHORT_REDUCTION: f64 = 128.0;
/// But never more than this many times as much.
pub const MOST_EPILOGUE_WEIGHT: f64 = 8.0;

// Register tiles (`cost/nest/mod.rs`, `search/registers.rs`).

/// Entering and leaving a loop.
pub const LOOP_CYCLES: f64 = 4.0;
/// A loop of up to this many passes is unrolled whole.
pub const UNROLLED_PASSES: f64 = 4.0;
/// What is then left of its cost.
pub const UNROLLED_LOOP_CYCLES: f64 = 0.5;
/// Counting one pass of a reduction loop.
pub const PASS_CYCLES: f64 = 0.15;
/// Testing whether a tile lies in the interior.
pub const INTERIOR_TEST_CYCLES: f64 = 2.0;
/// Peeling leaves at least this share of a nest's cycles, whose estimate makes little of its borders.
pub const LEAST_AFTER_PEELING: f64 = 0.9;
/// Stepping to the next tile of a map.
pub const MAP_TILE_CYCLES: f64 = 0.4;
/// Stepping to the next tile of a reduction.
pub const REDUCTION_TILE_CYCLES: f64 = 2.0;
/// The share of the lesser of a pass's work and its latency that does not hide behind the greater.
pub const UNHIDDEN_LATENCY: f64 = 0.15;
/// The share that each copy of the accumulators adds, so that of two equal tiles the smaller wins.
pub const PER_COPY: f64 = 0.002;
/// The most instructions in an unrolled loop body: more would not stay in the cache of decoded ones.
pub const BODY_BUDGET: f64 = 260.0;
/// Two chains of built-ins may have this many between them, since one alone mostly waits. Two normal draws fit.
pub const PAIR_BUDGET: f64 = 1000.0;
/// The most instructions for a map with several rows, which needs them all to transpose or to share loads.
pub const ROWS_BUDGET: f64 = 4.0 * BODY_BUDGET;
/// And for a map with one row, which gains little by unrolling.
pub const ROW_BUDGET: f64 = BODY_BUDGET / 2.0;
/// An epilogue of more instructions than this, over the whole tile, gets a loop of its own.
pub const EPILOGUE_BUDGET: f64 = 170.0;
/// So does a scalar one of more instructions than this at each point, since that loop has vectors.
pub const SCALAR_EPILOGUE_BUDGET: f64 = 20.0;
/// But only with this many points to fill them.
pub const LEAST_EPILOGUE_POINTS: f64 = 8.0;
/// An epilogue that gains vectors that way fills about one lane in so many.
pub const DETACHED_LANE_WASTE: f64 = 2.0;
/// The most registers that one point's term needs for values in passing.
pub const MOST_TEMPORARIES: f64 = 4.0;
/// The registers that a column of a tile needs to transpose a run of words and unpack them.
pub const RUN_REGISTERS: usize = 6;
/// Copies of accumulators fill the pipes. With 32 registers, this many times as many ride out waits for loads too.
pub const SPARE_COPIES: f64 = 1.5;
/// A term of more instructions than this is a chain, which keeps the pipes busy only beside others.
pub const LONG_CHAIN: f64 = 8.0;
/// The share that a lone chain loses.
pub const CHAIN_STALL: f64 = 0.3;
/// More chains than this do not fit in the processor's window at once.
pub const CHAINS_IN_FLIGHT: f64 = 4.0;
/// Rows along an axis that a group shares multiply the temporaries that a tile holds.
pub const SHARED_ROWS: f64 = 1.15;
/// That is avoided if a job has this many points along axes of its own.
pub const ENOUGH_OWN_POINTS: f64 = 64.0;
/// Rows whose ranges differ go through their common terms together, if they are likely to have this many.
pub const SHORTEST_SLOPE: f64 = 32.0;
/// A later, and so larger, register tile must take at most this share of the best one's time.
pub const MARGIN: f64 = 0.995;
/// The most rows of a transposed tile: more would not fit in registers.
pub const MOST_TRANSPOSED_ROWS: usize = 16;

// Waits for memory in a register tile (`cost/nest/stalls.rs`).

/// Rows this many bytes apart use few of a cache's sets, and defeat its prefetcher.
pub const FAR_BYTES: f64 = 512.0;
/// Rows that are a multiple of this many bytes apart meet in the same few sets.
pub const ALIASING_BYTES: i64 = 1024;
/// Rows this many bytes apart are streams of their own to the prefetcher.
pub const STREAM_BYTES: f64 = 2048.0;
/// The share of a tile's time that each further stream adds.
pub const PER_STREAM: f64 = 0.06;
/// The share that each further vector adds, if its lanes are rows. On a Zen 5, two take 1.2 to 1.4 times as long.
pub const PER_VECTOR_OF_ROWS: f64 = 0.3;
/// The share that a number of rows adds if it is no power of two, since the other nests of a tile must fit it.
pub const ODD_ROWS: f64 = 0.15;
/// This many streams keep memory busiest.
pub const BEST_STREAMS: f64 = 4.0;
/// The share of a tile's time that is left with that many.
pub const BEST_STREAMING: f64 = 0.7;
/// A tensor this many times as large as the caches hold is sure to come from memory.
pub const SURELY_UNCACHED: f64 = 2.0;
/// The wait for each vector that is loaded: vectors come from further away than broadcast elements do.
pub const VECTOR_WAIT: f64 = 0.04;
/// The wait for each broadcast that reaches a new cache line at every term.
pub const STRIDED_BROADCAST_WAIT: f64 = 0.4;
/// The wait for a vector from the second-level cache, when nothing asks for it ahead.
pub const L2_WAIT: f64 = 0.5;
/// An operand is read again, and so worth sharing among rows, if it serves this many points.
pub const REREAD_POINTS: f64 = 4.0;
/// What each load that the rows of a plain filter share saves besides its slot: such a filter mostly waits.
pub const SHARED_LOAD_SAVING: f64 = 0.25;
/// The loads' worth that a vector of output waits for its line, if the prefetcher follows it.
pub const PREFETCHED_WAIT: f64 = 1.5;
/// And if it does not.
pub const MISSED_WAIT: f64 = 6.0;
/// The prefetcher follows this many rows of output.
pub const PREFETCHED_ROWS: usize = 4;
/// And only if a tile writes this share of a line in each.
pub const PREFETCHED_LINE_SHARE: f64 = 0.75;
/// With more rows than this, a tile runs short of address registers and of the cache's ways.
pub const MANY_ROWS: usize = 8;
/// How much longer it then takes.
pub const MANY_ROWS_SLOWDOWN: f64 = 1.03;
/// And if the rows do meet in one set, or each needs a register.
pub const CONFLICT_SLOWDOWN: f64 = 1.25;
/// The next panel of constants is asked for during this many register tiles of rows, which use this one.
pub const PANEL_PREFETCH_PASSES: i64 = 3;
/// None of it is if a tile has more rows than this.
pub const PREFETCHED_PANEL_ROWS: i64 = 128;
/// What the next tile will pack is asked for during this many register tiles of rows, which memory can keep up with.
pub const PREFETCH_PASSES: i64 = 8;
/// A stream from memory is asked for this far ahead: what one core reads while a request is on its way, and some more.
pub const PREFETCH_BYTES: i64 = 4096;
/// Each of several rows that are read side by side is asked for this far ahead.
pub const ROW_PREFETCH_BYTES: i64 = 2048;
/// What is fetched for the next tile from one tensor fills at most this share of the second-level cache.
pub const NEXT_TILE_SHARE: f64 = 0.3;
/// A register tile asks for at most this many of its lines: more would wait for each other.
pub const LONGEST_BURST: f64 = 48.0;

// Transpositions and copies (`job/staging.rs`, `copies/`).

/// A transposition that goes through a buffer has rows of this many bytes: enough for the prefetcher to start on.
pub const STAGED_BYTES: f64 = 512.0;
/// And this many of them, so that the buffer fits in the first-level cache.
pub const STAGED_ROWS: f64 = 64.0;
/// With fewer rows or columns than this, most lanes of its vectors would be idle.
pub const FEWEST_STAGED_ROWS: f64 = 16.0;
/// Filling the buffer may take this share of the cycles of the map without it, which leaves some for reading it back.
pub const STAGED_FILL_SHARE: f64 = 0.85;
/// A loop of this many steps gains by a transposed copy of what each reads across its rows.
pub const STEPS_THAT_REPAY_TURNING: f64 = 3.0;
/// Shorter rows than this are read as channels are, with no gather, and need no such copy.
pub const SHORTEST_TURNED: f64 = 8.0;
/// At most this share of each dimension may be copied and then not read.
pub const WIDEST_TURNED_BORDER: f64 = 0.25;
/// A step of a loop with fewer points than this gains less by running in place than it pays to set rows aside.
pub const LEAST_POINTS_IN_PLACE: f64 = 4096.0;
/// The same where threads may share the step: a column that is set aside comes from the caches of all of them.
pub const LEAST_SHARED_POINTS_IN_PLACE: f64 = 160_000.0;
/// What is set aside has at most this many elements for each that is written, so that its copy is cheap.
pub const LARGEST_SHARE_ASIDE: f64 = 1.0 / 16.0;

// Caches.

/// A tensor of more than this share of the second-level cache does not stay there beside the others.
pub const L2_SHARE: f64 = 0.5;
/// The share of the first-level cache that an operand may fill and still be found there by the next sweep.
pub const SWEPT_L1_SHARE: f64 = 0.6;
/// The share of a nest's time that is lost once it is twice that.
pub const SWEPT_L1_LOSS: f64 = 0.015;
/// The share of the second-level cache that what a tile reuses may fill.
pub const REUSED_L2_SHARE: f64 = 0.55;
/// The share of a nest's time that is lost once an operand is twice that.
pub const SWEPT_L2_LOSS: f64 = 0.25;
/// The share of the first-level cache that a tile's temporaries may fill.
pub const HELD_L1_SHARE: f64 = 0.5;
/// Temporaries go on getting dearer beyond the second level: once more for each multiple of it of this size.
pub const HELD_GROWTH: f64 = 16.0;
/// Up to so many times, which keeps huge tensors from hiding every other cost.
pub const MOST_HELD_GROWTH: f64 = 16.0;
/// The share of a packed operand, or of the running sums of blocks, that competes with temporaries for the cache.
pub const STREAMED_SHARE: f64 = 0.25;
/// Beyond the second level, starting a run of consecutive bytes costs as much as this many more.
pub const RUN_BYTES: f64 = 768.0;
/// No run costs more for each byte than one of this length.
pub const SHORTEST_RUN: f64 = 16.0;
/// A transposing read counts as having runs this many times as long: whole lines are enough for it.
pub const TRANSPOSED_RUNS: f64 = 8.0;
/// An element that serves this many terms comes from memory while arithmetic goes on.
pub const MUCH_REUSE: f64 = 16.0;
/// The share of the wait for such a read that still shows.
pub const EXPOSED_READ: f64 = 0.3;
/// And for the write of such a result.
pub const EXPOSED_WRITE: f64 = 0.6;
/// A temporary's rows are taken to be at most this long until its tile is known.
pub const LIKELY_TILE: f64 = 64.0;

// Packing (`cost/packing.rs`).

/// Starting to pack.
pub const PACKING_CYCLES: f64 = 100.0;
/// A copy runs this many times as long as its instructions would, since it waits for both of its ends.
pub const PACKING_SLOWDOWN: f64 = 1.5;
/// The shuffles for each vector at each level of a transposition.
pub const TRANSPOSE_SHUFFLES: f64 = 1.2;
/// The rows of a usual register tile, which share each vector of an operand.
pub const USUAL_ROWS: f64 = 5.0;
/// Its vectors, which share each broadcast.
pub const USUAL_VECTORS: f64 = 2.0;
/// The vectors of each row that lie in tiles at its two borders.
pub const BORDER_VECTORS: f64 = 6.0;
/// Those that are left of them when a filter's clamped rows are peeled: one at each end.
pub const PEELED_VECTORS: f64 = 2.0;
/// The instructions to mask such a vector, or to clamp one lane of it.
pub const BORDER_MASK: f64 = 4.0;
/// The instructions to choose a whole vector at a border that runs along it.
pub const BORDER_CHOICE: f64 = 0.5;
/// An operand that is cheap to read where it is, but has a long stride, is packed if it is used this many times.
pub const REUSE_FOR_LOCALITY: f64 = 24.0;
/// One whose lines a tile reads only in part is packed if it is used this many times.
pub const REUSE_FOR_WHOLE_LINES: f64 = 8.0 * REUSE_FOR_LOCALITY;
/// A tile reads rows of more vectors than this in parts.
pub const WIDE_ROW_VECTORS: f64 = 4.0;
/// Writing a shared copy moves its bytes this many times: its lines are first taken back from their last readers.
pub const SHARED_WRITE: f64 = 2.0;
/// And this many times more for as much as those hold in their first-level caches.
pub const SHARED_WRITE_L1: f64 = 4.0;
/// A shared copy of an image must save this share of a tile's time. Windows take a few elements from each of its rows,
/// which no prefetcher follows, and a line that another chiplet wrote takes some 200 ns to come.
pub const SHARED_IMAGE_MARGIN: f64 = 0.02;
/// Reading a packed operand hides so well that it seems this many times as fast as the second-level cache.
pub const PACKED_NEAR_GAIN: f64 = 4.0;
/// Or as what lies beyond.
pub const PACKED_FAR_GAIN: f64 = 2.0;
/// Integers are packed for dot products if each serves this many points.
pub const REUSE_FOR_DOTS: f64 = 4.0;
/// A short sum is written out as dot products if its weights have enough rows to fill most of a vector.
pub const LEAST_WEIGHT_ROWS: i64 = 8;
/// Its inputs are the factor with fewer rows. A dynamic number of rows counts as this: a batch, not a layer's width.
pub const LIKELY_INPUT_ROWS: i64 = 32;
/// No operand is packed if that takes this many bytes, as a table of all pairs would.
pub const VAST_PACK_BYTES: f64 = (1 << 26) as f64;
/// Unless they are at most this many times those of its sources, as the windows of an image or widened nibbles are.
pub const MOST_PACK_GROWTH: f64 = 64.0;
/// A packed constant of this many bytes is kept even if it is wider than its sources: it stays in cache either way.
pub const SMALL_KEPT_BYTES: f64 = 256.0 * 1024.0;
/// A kernel with more bytes of constants keeps no larger pack. They come from memory, which hides most packing.
pub const MOST_KEPT: f64 = (128 << 20) as f64;
/// The same for packs of integers and of narrow floats.
pub const MOST_KEPT_NARROW: f64 = (8 << 20) as f64;
/// The fewest elements in a slice of a constant for which a packed copy is kept. Padding would dwarf a smaller one.
pub const SMALLEST_KEPT_SLICE: f64 = 1024.0;
/// A byte is summed by itself, to allow dots of four, if it serves this many points. That takes as long as 8 of them.
pub const REUSE_FOR_SHIFT: f64 = 32.0;

// Blocks of a reduction (`search/blocking.rs`).

/// The second-level cache holds this many blocks of one panel, beside the rows that meet them.
pub const PANELS_IN_L2: f64 = 7.0;
/// The rows that a sum down columns reads at a time: about as many streams as the prefetcher follows.
pub const STREAMED_ROWS: f64 = 8.0;

// Tiles and threads (`cost/tiles.rs`, `search/tiles.rs`).

/// Work of fewer cycles than this stays on the calling thread.
pub const PARALLEL_CYCLES: f64 = 12_000.0;
/// Handing out a parallel loop and waiting for it.
pub const HAND_OFF_CYCLES: f64 = 2_500.0;
/// A loop that is too small to hand out costs at most this share more for being a loop of its own.
pub const SMALL_LOOP_SHARE: f64 = 0.2;
/// Starting a nest in a tile.
pub const NEST_CYCLES: f64 = 30.0;
/// Numbers of workers, and the weight of each in a unit's own tiles. Larger teams get finer ones, so they count only
/// for what those cannot change: which stages share loops, and which packs are shared.
pub const TEAMS: [(f64, f64); 4] = [(2.0, 0.9), (4.0, 0.07), (16.0, 0.025), (64.0, 0.005)];
/// The share of one tile's time by which workers finish apart, even with equal shares.
pub const STRAGGLING: f64 = 0.1;
/// The same along the edge of a triangle, where the longest tile takes twice the mean.
pub const UNEVEN_STRAGGLING: f64 = 0.7;
/// Work that stays on one thread scores this many times its cycles, as a second worker would be idle.
pub const IDLE_PARTNER: f64 = 2.0;
/// If guessed lengths turn out short, an idle worker matters only with this much work left.
pub const WORTH_A_PARTNER: f64 = 4.0 * PARALLEL_CYCLES;
/// The search cuts an axis into this many times as many pieces, rounded up to an even number.
pub const CUT_GROWTH: f64 = 1.3;
/// It gives up once tiles are so small that they take this many times the best score.
pub const HOPELESS: f64 = 2.0;
/// Tiles are not made multiples of more than this to suit the register tiles of all their nests.
pub const LONGEST_MULTIPLE: usize = 96;
/// Nor so long that an axis has fewer than this many.
pub const FEWEST_MULTIPLES: usize = 4;
/// Not even for the first nest that has a register tile along it, if that takes less than this share of the time.
pub const MINOR_SHARE: f64 = 0.1;
/// A map has no say in that if it would take less than this share of the time with one lane in use.
pub const NEGLIGIBLE_SHARE: f64 = 0.03;

// Finer tiles for many workers (`search/workers.rs`).

/// The numbers of workers that tiles are chosen for. A call takes those for the next that is not less than its own.
pub const USUAL_TEAMS: [f64; 12] = [3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 24.0, 32.0, 48.0, 64.0, 96.0, 128.0];
/// A worker is planned for only if there are this many cycles for it: several times what it takes to reach.
pub const WORKER_CYCLES: f64 = 10_000.0;
/// With this many tiles for each worker, more cannot even out their loads.
pub const ENOUGH_TILES: f64 = 8.0;
/// Finer tiles must take at most this share of the time of those before, since each choice costs code.
pub const FINER_MARGIN: f64 = 0.95;
/// Half a register tile takes this many times as long for each point: it has too few accumulators to fill the pipes.
pub const HALF_TILE_SLOWDOWN: f64 = 1.4;
/// If sizes are dynamic, a call takes finer tiles until it has this many for each worker but one.
pub const TILES_PER_WORKER: i64 = 3;
/// Each of those tilings has this many times the tiles of the last.
pub const REFINEMENT: f64 = 3.0;
/// There are up to this many.
pub const MOST_REFINEMENTS: usize = 4;

// The parts of a scatter (`search/partition.rs`).

/// To read an index, hash it and test the hash.
pub const OWNER_TEST_CYCLES: f64 = 4.0;
/// Rows take this many times as long in a part, where they are not consecutive.
pub const PARTED_SLOWDOWN: f64 = 1.65;
/// A shorter loop would not repay the list of its points.
pub const SHORTEST_PARTED_LOOP: f64 = 32.0;
/// Parts must take at most this share of the time of one.
pub const PARTED_MARGIN: f64 = 0.9;
/// A part has runs of at least this many bytes: a page, within which the prefetcher would take lines from other parts.
pub const OWNED_BYTES: f64 = 4096.0;
/// With more parts than this, nearly all the time goes to tests.
pub const MOST_PARTS: i64 = 128;

// Groups (`search/groups.rs`).

/// Stages that run apart cost this many times their estimates, which assume that inputs are already near.
pub const APART: f64 = 1.2;
/// Or this many, if that stores a temporary which outgrows the tensors around it.
pub const APART_AND_OUTGROWING: f64 = 2.0;
/// To store this many elements between two units costs little, however few are stored elsewhere.
pub const SMALL_TEMPORARY: f64 = 65536.0;
/// A temporary outgrows them if it is this many times as large.
pub const OUTGROWING: f64 = 4.0;
/// One this many times the second-level cache is also fetched from memory before it is written.
pub const SPILLING: f64 = 4.0;
/// A shared axis shorter than this is not tried as the vector axis of a whole group.
pub const SHORTEST_SHARED_VECTOR: f64 = 4.0;

// Chunks (`chunks/`).

/// A chunk has at least this many points, so that it is worth a task.
pub const CHUNK_POINTS: f64 = 32768.0;
/// A long chunk is a multiple of this, and so of any register tile's width.
pub const CHUNK_MULTIPLE: i64 = 256;
/// A reduction is cut into this many chunks before they grow longer.
pub const FIRST_CHUNKS: i64 = 32;
/// Once each has this many points, they grow in number again.
pub const LONG_CHUNK_POINTS: f64 = 2.0 * CHUNK_POINTS;
/// But only with this many points for each result, so that to write and merge those costs little.
pub const POINTS_PER_PARTIAL: f64 = 128.0;
/// The most chunks of any stage: eight for each of the most workers that tiles are chosen for.
pub const MOST_CHUNKS: i64 = 1024;
/// To cut an inner axis for the sake of more chunks, each must keep runs of this many points.
pub const SHORTEST_CHUNK_RUN: f64 = 4096.0;
/// A chunk should keep this many points of each row that it cuts: a few vectors.
pub const SHORTEST_CHUNK_ROW: f64 = 64.0;
/// So few chunks that read no element twice, or that keep such rows, are better than many that do not.
pub const FEWEST_CHUNKS_APART: f64 = 8.0;
/// A scatter gets up to this many private copies of its tensor before its chunks grow longer.
pub const FIRST_COPIES: i64 = 8;
/// Each of those is filled and merged, so it must take this many points for each of its elements.
pub const POINTS_PER_COPIED_ELEMENT: f64 = 8.0;
/// A chunk that is reduced as soon as it is written has at least this many points. It costs no task of its own.
pub const FOLLOWING_POINTS: i64 = 2048;
/// With fewer such chunks than this, the stage that writes them would hardly be shared among threads.
pub const FEWEST_FOLLOWING_CHUNKS: f64 = 8.0;
/// There are at most this many: enough that each stays in cache, and few enough to merge on one thread.
pub const MOST_FOLLOWING_CHUNKS: i64 = 256;
/// A stage with more points than this for each term dwarfs the reduction, and is better in tiles of its own.
pub const HEAVIEST_FOLLOWED: f64 = 64.0;
/// Passes along the rows and down the columns of a tensor share chunks if it has this many elements: more than a
/// second-level cache holds.
pub const LEAST_ROW_PASS: f64 = (1 << 19) as f64;
/// Such a chunk has this many elements, which that cache does hold, unless its rows are long.
pub const ROW_PASS_POINTS: i64 = 1 << 15;
/// And a multiple of this many rows, since it leaves one row of partial results.
pub const ROW_PASS_ROWS: i64 = 32;
/// Where rows are both long and many, there are this many such chunks.
pub const ROW_PASS_CHUNKS: i64 = 64;
/// A filter's gradient with many results is cut if it reads this many elements for each.
pub const READS_PER_RESULT: f64 = 32.0;
/// Each of its chunks has this many times as many terms as another reduction's, since a term takes so little time.
pub const CONTRACTION_TERMS: i64 = 8;
/// A reduction is cut only if it is this many times as long as its results are many.
pub const TERMS_PER_RESULT: f64 = 4.0;
/// And only if they are fewer than this.
pub const FEW_RESULTS: f64 = 256.0;
/// Or than this, if they lie along rows that are read whole: threads would otherwise share every row.
pub const FEW_COLUMNS: f64 = 4096.0;
/// A group with fewer rows than this has too few tiles, though each row would stay in cache.
pub const FEW_GROUP_ROWS: f64 = 8.0;

// Slices of a sequential loop (`search/slices.rs`).

/// The number of slices to aim for, when they are parts of rows. A call with more workers has more.
pub const SLICES: f64 = 8.0;
/// And when they are whole rows that share an operand, which each slice reads at every step.
pub const SLICES_WITH_REUSE: f64 = 4.0;
/// One row is a slice by itself if it uses each element of a shared operand this often, as an image does a filter.
pub const REUSE_WITHIN_A_ROW: f64 = 128.0;
/// But a slice has no more whole rows than this.
pub const MOST_SLICE_ROWS: f64 = 256.0;
/// A part of a row is a multiple of this many elements, and so of whole lines.
pub const SLICE_MULTIPLE: f64 = 64.0;
/// A loop that only streams rows takes this many elements of each if it can, so that they are prefetched.
pub const STREAMED_SLICE: f64 = 512.0;
/// It can if rows have this many.
pub const STREAMED_ROW: f64 = 1.5 * STREAMED_SLICE;
/// The most elements of a row in one slice, which then stays in the first-level cache.
pub const LONGEST_SLICE: f64 = 2048.0;
/// So many rows fill a register tile or a vector, and can stay in registers from step to step.
pub const SLICE_ROWS: f64 = 8.0;
/// A row with more points than this at each step is a slice by itself.
pub const BUSY_ROW: f64 = 64.0;
/// A step with this many points is better shared among threads than cut into very few slices.
pub const BUSY_STEP: f64 = 8.0 * PARALLEL_CYCLES;
/// A guard that moves with a loop narrows a range at least this long. A shorter one gains more by a constant length.
pub const SHORTEST_MOVING_GUARD: f64 = 128.0;
/// A step with this many points takes so long that it hardly matters how often the threads meet.
pub const VAST_STEP: f64 = (1 << 25) as f64;

// The second schedule, for few rows (`search/few_rows.rs`).

/// It serves up to this many rows: from there on, packing pays.
pub const FEW_ROWS: i64 = 12;
/// It is chosen as if each size that counts them were this.
pub const LIKELY_FEW_ROWS: i64 = 3;
/// But they are this likely to be just one, as when a model makes one token at a time.
pub const CHANCE_OF_ONE_ROW: f64 = 0.8;
/// Each row may use the operand this many times, as the heads of a group use their keys.
pub const MOST_FIXED_ROWS: i64 = 8;
/// A smaller operand costs little however it is read.
pub const LEAST_OPERAND: f64 = 8192.0;

// Rewrites that pay only on long axes (`normalise`, `job`).

/// A shorter period leaves no interior.
pub const SHORTEST_PERIOD: f64 = 16.0;
/// Nor does a subscript that runs through this many periods.
pub const MOST_PERIODS: f64 = 1.5;
/// A vector can shuffle its way through a constant divisor that is less than this.
pub const SHORTEST_DIGIT: i64 = 16;
/// An axis with fewer periods than this is not parted into whole ones and a rest.
pub const FEWEST_PERIODS: f64 = 2.0;
/// The least share of an axis that each side of a guard must have, for a map to be cut there.
pub const LEAST_PIECE: f64 = 0.1;
/// A map of fewer points is not cut into a frame and its inside, which would mostly add code.
pub const LEAST_FRAMED: f64 = 4096.0;
/// A shorter axis is not cut, since its pieces would not fill vectors.
pub const SHORTEST_CUT: f64 = 32.0;
/// Rows of fewer vectors than this do not have their ends peeled.
pub const SHORTEST_PEELED: f64 = 12.0;
/// Nor do rows whose middle is less than this share of them.
pub const LEAST_MIDDLE: f64 = 0.8;

// Sorts (`emit/sort.rs`).

/// The bytes of a chunk's items. Two such buffers stay in any second-level cache.
pub const SORTED_CHUNK_BYTES: i64 = 128 << 10;
/// A row of up to this many chunks is sorted by one thread.
pub const SHORT_ROW_CHUNKS: i64 = 2;
/// About how many elements a task has, if rows are shorter than that.
pub const SORTED_IN_A_TASK: f64 = 2048.0;
/// Roughly the cycles that an element takes to sort. It takes one to pass over.
pub const SORT_CYCLES: i64 = 8;
