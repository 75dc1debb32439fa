//! Loads and stores of pixels: a few channels that alternate in memory, and are a vector each in registers.

use super::Builder;
use super::lanes::BLOCK_BYTES;
use crate::base::ScalarType;
use crate::loops::{Access, Def, Lane, Op, Part, Type, Value};
use crate::schedule::plan::MAX_CHANNELS;

impl Builder<'_> {
    /// Whether pixels of so many elements can be moved to and from vectors of a type.
    pub fn has_channels(&self, ty: Type, element: ScalarType, channels: usize) -> bool {
        let pixel = channels * element.bytes();
        let fits = match element.bytes() {
            4.. => ty.bytes() >= BLOCK_BYTES,
            _ => {
                !element.is_float()
                    && pixel <= 4
                    && pixel * usize::from(ty.lanes) >= BLOCK_BYTES
                    && self.has_byte_picks()
            }
        };
        fits && (2..=MAX_CHANNELS).contains(&channels) && element != ScalarType::Bool && ty.lane.bytes() >= 4
    }

    /// One channel of a pixel for each lane. It reads the whole pixels, so that the channels share their loads.
    pub fn load_channel(&mut self, ty: Type, first: Access, channel: usize, channels: usize) -> Value {
        if first.element.bytes() < 4 {
            return self.load_small_channel(ty, first, channel, channels);
        }
        let lanes = usize::from(ty.lanes);
        let load = |at: usize| {
            let address = self.advance(first.address, (at * ty.bytes()) as i64);
            self.load(ty, Access { address, ..first })
        };
        let mut vectors: Vec<Value> = (0..channels).map(load).collect();
        if channels == 3 {
            // The elements of a channel all lie in different lanes.
            let source = |lane: usize| (0..3).position(|at| (at * lanes + lane) % 3 == channel);
            let collected = self.blend(&vectors, source);
            return self.shuffle(collected, collected, (0..lanes).map(|lane| Some((3 * lane + channel) % lanes)));
        }
        for bit in 0..channels.ilog2() {
            vectors = vectors.chunks(2).map(|pair| self.unzip(pair[0], pair[1], channel >> bit & 1)).collect();
        }
        vectors[0]
    }

    /// Writes a whole pixel for each lane.
    pub fn store_channels(&mut self, channels: &[Value], first: Access) {
        if first.element.bytes() < 4 {
            return self.store_small_channels(channels, first);
        }
        let ty = self.ty(channels[0]);
        let lanes = usize::from(ty.lanes);
        let vectors = match *channels {
            [a, b] => self.zip(a, b).into(),
            [a, b, c, d] => {
                let (even, odd) = (self.zip(a, c), self.zip(b, d));
                [self.zip(even[0], odd[0]), self.zip(even[1], odd[1])].concat()
            }
            _ => {
                let spread = |(channel, &value): (usize, &Value)| {
                    let source = |lane: usize| (0..lanes).find(|own| (3 * own + channel) % lanes == lane);
                    self.shuffle(value, value, (0..lanes).map(source))
                };
                let spread: Vec<Value> = channels.iter().enumerate().map(spread).collect();
                (0..3).map(|at| self.blend(&spread, |lane| Some((at * lanes + lane) % 3))).collect()
            }
        };
        for (at, vector) in vectors.into_iter().enumerate() {
            let address = self.advance(first.address, (at * ty.bytes()) as i64);
            self.store(vector, Access { address, ..first });
        }
    }

    /// Each lane from the vector that `source` gives for it.
    fn blend(&mut self, vectors: &[Value], source: impl Fn(usize) -> Option<usize>) -> Value {
        let lanes = usize::from(self.ty(vectors[0]).lanes);
        (1..vectors.len()).fold(vectors[0], |all, at| {
            let pick = |lane| Some(if source(lane) == Some(at) { lanes + lane } else { lane });
            self.shuffle(all, vectors[at], (0..lanes).map(pick))
        })
    }

    /// The lanes of `a` and `b` in turn: first within each block, where that is quick, and then block by block.
    fn zip(&mut self, a: Value, b: Value) -> [Value; 2] {
        let (lanes, block) = self.lanes_and_block(a);
        let [low, high] = [0, block / 2].map(|half| {
            let pick = |lane: usize| Some(lane % 2 * lanes + lane / block * block + half + lane % block / 2);
            self.shuffle(a, b, (0..lanes).map(pick))
        });
        [0, lanes].map(|start| {
            let pick = |at: usize| Some(at / block % 2 * lanes + at / block / 2 * block + at % block);
            self.shuffle(low, high, (start..start + lanes).map(pick))
        })
    }

    /// The even or the odd lanes of `a` and then `b`.
    fn unzip(&mut self, a: Value, b: Value, parity: usize) -> Value {
        let (lanes, block) = self.lanes_and_block(a);
        let half = block / 2;
        let within = |lane: usize| lane % block / half * lanes + lane / block * block + lane % half * 2 + parity;
        let mixed = self.shuffle(a, b, (0..lanes).map(|lane| Some(within(lane))));
        self.shuffle(mixed, mixed, (0..lanes).map(|lane| (0..lanes).find(|&at| within(at) == 2 * lane + parity)))
    }

    fn lanes_and_block(&self, vector: Value) -> (usize, usize) {
        let ty = self.ty(vector);
        (ty.lanes.into(), BLOCK_BYTES / ty.lane.bytes())
    }

    /// Each block is loaded with its own four pixels, and one pick of bytes moves a channel to the tops of its lanes.
    fn load_small_channel(&mut self, ty: Type, first: Access, channel: usize, channels: usize) -> Value {
        let (size, bytes) = (first.element.bytes(), Type::new(Lane::I8, ty.bytes()));
        let (pixel, signed) = (size * channels, first.element.is_signed());
        let start = |block: usize| (4 * block * pixel).min(usize::from(ty.lanes) * pixel - BLOCK_BYTES);
        let load = |block: usize| {
            let address = self.advance(first.address, start(block) as i64);
            self.load(Type::new(Lane::I32, 4), Access { address, element: ScalarType::I32, part: Part::All })
        };
        let blocks = (0..ty.bytes() / BLOCK_BYTES).map(load).collect();
        let pixels = self.join_all(blocks);
        let lowest = if signed { 4 - size } else { 0 };
        let pick = |byte: usize| {
            let within = (byte % 4).checked_sub(lowest).filter(|within| *within < size)?;
            Some(byte / 4 * pixel + channel * size + within - start(byte / BLOCK_BYTES))
        };
        let picks = self.byte_picks(bytes, pick);
        let picked = self.op(Op::PickBytes, ty, &[pixels, picks]);
        self.picked.insert(picked, (pixels, (0..ty.bytes()).map(pick).collect()));
        self.apply_bits(Op::Shr, picked, 8 * lowest as u64)
    }

    /// Channels of `size` bytes, side by side in each lane. If all come from the same pixels, one pick does that.
    fn pixels(&mut self, channels: &[Value], size: usize) -> Value {
        let ty = self.ty(channels[0]);
        let picked: Option<Vec<_>> = channels.iter().map(|channel| self.picked.get(channel).cloned()).collect();
        if let Some(picked) = picked.filter(|all| all.iter().all(|(source, _)| *source == all[0].0)) {
            let pick = |byte: usize| picked.get(byte % 4 / size)?.1[byte / 4 * 4 + byte % size];
            let picks = self.byte_picks(Type::new(Lane::I8, ty.bytes()), pick);
            return self.op(Op::PickBytes, ty, &[picked[0].0, picks]);
        }
        let mut pixels = self.bits(ty, 0);
        for (at, &channel) in channels.iter().enumerate() {
            let low = self.apply_bits(Op::And, channel, (1 << (8 * size)) - 1);
            let placed = self.apply_bits(Op::Shl, low, (8 * size * at) as u64);
            pixels = self.apply(Op::Or, &[placed, pixels]);
        }
        pixels
    }

    fn store_small_channels(&mut self, channels: &[Value], first: Access) {
        let (ty, size) = (self.ty(channels[0]), first.element.bytes());
        let pixels = self.pixels(channels, size);
        let words = Access { element: ScalarType::I32, ..first };
        match size * channels.len() {
            2 => self.store(pixels, Access { element: ScalarType::U16, ..first }),
            4 => self.store(pixels, words),
            _ => {
                let pick = |byte: usize| Some(byte % BLOCK_BYTES).filter(|at| *at < 12).map(|at| at + at / 3);
                let picks = self.byte_picks(Type::new(Lane::I8, ty.bytes()), pick);
                let packed = self.op(Op::PickBytes, ty, &[pixels, picks]);
                let blocks = ty.bytes() / BLOCK_BYTES;
                for block in 0..blocks {
                    // All but the last may write a word too many, which the next replaces.
                    let part = if block + 1 < blocks { Part::All } else { Part::First(3) };
                    let value = self.words_from(Type::new(Lane::I32, 4), packed, 4 * block);
                    let address = self.advance(first.address, 12 * block as i64);
                    self.store(value, Access { address, part, ..words });
                }
            }
        }
    }

    /// The second operand of [`Op::PickBytes`]. A byte with no pick becomes zero.
    pub(super) fn byte_picks(&mut self, ty: Type, pick: impl Fn(usize) -> Option<usize>) -> Value {
        const ZERO: u64 = 0x80;
        self.define(ty, Def::Lanes((0..ty.bytes()).map(|byte| pick(byte).map_or(ZERO, |at| at as u64)).collect()))
    }
}
