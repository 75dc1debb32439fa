//! Moving data between lanes.

use super::Builder;
use crate::base::Arch;
use crate::loops::{Def, Lane, Op, Pattern, Type, Value};

/// Most instructions move lanes only within blocks of this many bytes.
pub(super) const BLOCK_BYTES: usize = 16;
const BLOCK_WORDS: usize = BLOCK_BYTES / 4;

/// The type of one block of a vector.
fn block_type(ty: Type) -> Type {
    Type::new(ty.lane, ty.bytes().min(BLOCK_BYTES) / ty.lane.bytes())
}

impl Builder<'_> {
    /// A scalar in each of some lanes.
    pub fn splat(&mut self, scalar: Value, lanes: usize) -> Value {
        let ty = Type::new(self.ty(scalar).lane, lanes);
        match self.as_constant(scalar) {
            _ if lanes == 1 => scalar,
            Some(bits) => self.bits(ty, bits),
            None => self.op(Op::Splat, ty, &[scalar]),
        }
    }

    /// One lane of a value.
    pub fn extract(&mut self, value: Value, lane: usize) -> Value {
        let ty = self.ty(value);
        if ty.lanes == 1 { value } else { self.op(Op::Extract(lane as u8), Type::new(ty.lane, 1), &[value]) }
    }

    /// The integers `0, step, 2 * step, ..`.
    pub fn ramp(&mut self, ty: Type, step: i64) -> Value {
        self.ramp_from(ty, 0, step)
    }

    /// The integers `first, first + step, ..`.
    pub fn ramp_from(&mut self, ty: Type, first: i64, step: i64) -> Value {
        let bits = |lane: u8| step.wrapping_mul(lane.into()).wrapping_add(first) as u64 & ty.lane.ones();
        if ty.lanes == 1 {
            self.bits(ty, bits(0))
        } else {
            self.define(ty, Def::Lanes((0..ty.lanes).map(bits).collect()))
        }
    }

    /// A vector whose first lanes are some scalars, and whose others are zero.
    pub fn assemble(&mut self, ty: Type, scalars: &[Value]) -> Value {
        if ty.bytes() <= BLOCK_BYTES {
            let zero = self.bits(ty, 0);
            let insert = |vector, (lane, &scalar)| self.op(Op::Insert(lane as u8), ty, &[vector, scalar]);
            return scalars.iter().enumerate().fold(zero, insert);
        }
        let half = Type::new(ty.lane, usize::from(ty.lanes) / 2);
        let (low, high) = scalars.split_at(scalars.len().min(half.lanes.into()));
        let [low, high] = [low, high].map(|scalars| self.assemble(half, scalars));
        self.join(low, high)
    }

    /// The lanes of one vector and then those of another of the same type, which is at least a block wide.
    pub(super) fn join(&mut self, low: Value, high: Value) -> Value {
        let half = self.ty(low);
        let (ty, words) = (Type::new(half.lane, 2 * usize::from(half.lanes)), half.bytes() / 4);
        let sources = (0..words).chain(Pattern::WORDS..Pattern::WORDS + words);
        self.shuffle_words(ty, low, high, Pattern::new(sources.map(Some)))
    }

    /// The same for a power of two of vectors.
    pub(super) fn join_all(&mut self, mut parts: Vec<Value>) -> Value {
        while parts.len() > 1 {
            parts = parts.chunks(2).map(|pair| self.join(pair[0], pair[1])).collect();
        }
        parts[0]
    }

    /// A vector with one lane for each pick, of which there are a power of two and at least 2. A pick counts through
    /// the lanes of `a` and then those of `b`; with none, the lane holds anything. The two are vectors of one type, of
    /// 32-bit or 64-bit lanes that are not masks.
    pub fn shuffle(&mut self, a: Value, b: Value, picks: impl IntoIterator<Item = Option<usize>>) -> Value {
        let from = self.ty(a);
        let (lanes, words) = (usize::from(from.lanes), from.lane.bytes() / 4);
        let source = |pick: usize, word| pick / lanes * Pattern::WORDS + pick % lanes * words + word;
        let sources: Vec<_> =
            picks.into_iter().flat_map(|pick| (0..words).map(move |word| Some(source(pick?, word)))).collect();
        self.shuffle_words(Type::new(from.lane, sources.len() / words), a, b, Pattern::new(sources))
    }

    /// Transposes a matrix whose rows are vectors of one type, of 32-bit or 64-bit lanes: lane `j` of result `i` is
    /// lane `i` of row `j`. With fewer rows than lanes, the other lanes of the results hold anything.
    pub fn transpose(&mut self, rows: &[Value]) -> Vec<Value> {
        let ty = self.ty(rows[0]);
        let (lanes, block) = (usize::from(ty.lanes), usize::from(block_type(ty).lanes));
        let side = if rows.len() <= block { block } else { lanes };
        let mut rows: Vec<Option<Value>> = (0..side).map(|row| rows.get(row).copied()).collect();
        // Each round sends the even units of a pair of rows to the first and the odd ones to the second. The units are
        // the lanes of each block, and then whole blocks.
        for distance in (0..side.ilog2()).map(|round| 1 << round) {
            let (unit, group) = if distance < block { (1, block) } else { (block, lanes) };
            for first in (0..side).filter(|row| row & distance == 0) {
                let (Some(a), b) = (rows[first], rows[first + distance]) else { continue };
                for parity in 0..2 {
                    let pick = |lane: usize| {
                        let along = (2 * (lane % group / unit) + parity) * unit + lane % unit;
                        let within = lane / group * group + along % group;
                        if along < group { Some(within) } else { b.map(|_| lanes + within) }
                    };
                    rows[first + parity * distance] = Some(self.shuffle(a, b.unwrap_or(a), (0..lanes).map(pick)));
                }
            }
        }
        // If the rows were that few, each block now holds a whole result.
        let to_front = |(first, row): (usize, Value)| {
            self.shuffle(row, row, (0..lanes).map(|lane| (lane < side).then_some(first + lane)))
        };
        itertools::iproduct!((0..lanes).step_by(side), rows.into_iter().flatten()).map(to_front).collect()
    }

    /// Transposes rows of one block of words each: lane `j` of result `i` is word `i` of row `j`. There are a power of
    /// two of them, and enough to fill a block.
    pub fn transpose_blocks(&mut self, rows: &[Value]) -> [Value; BLOCK_WORDS] {
        let [a, b, c, d] = std::array::from_fn(|first| {
            let parts = rows.iter().copied().skip(first).step_by(BLOCK_WORDS).collect();
            self.join_all(parts)
        });
        // In each block, the even or the odd words of one vector and then those of another.
        let mut unzip = |first: Value, second: Value| {
            [0, 1].map(|parity| {
                let within = |lane: usize| lane / BLOCK_WORDS * BLOCK_WORDS + lane % 2 * 2 + parity;
                let pick = |lane: usize| Some(within(lane) + lane % BLOCK_WORDS / 2 * rows.len());
                self.shuffle(first, second, (0..rows.len()).map(pick))
            })
        };
        let ([even_ab, odd_ab], [even_cd, odd_cd]) = (unzip(a, b), unzip(c, d));
        let ([zeroth, second], [first, third]) = (unzip(even_ab, even_cd), unzip(odd_ab, odd_cd));
        [zeroth, first, second, third]
    }

    /// The `ty.bytes()` of a vector that start at a word, or as many of them as it has.
    pub(super) fn words_from(&mut self, ty: Type, vector: Value, start: usize) -> Value {
        let sources = (start..self.ty(vector).bytes() / 4).take(ty.bytes().div_ceil(4));
        self.shuffle_words(ty, vector, vector, Pattern::new(sources.map(Some)))
    }

    /// A shuffle. One that reads a single vector has it as both operands, and picks from the first.
    fn shuffle_words(&mut self, ty: Type, a: Value, b: Value, pattern: Pattern) -> Value {
        let reads = |operand| pattern.picks().any(|(_, source)| source / Pattern::WORDS == operand);
        if a == b || !reads(0) || !reads(1) {
            let (only, pattern) = (if reads(0) { a } else { b }, pattern.map(|source| Some(source % Pattern::WORDS)));
            if self.ty(only) == ty && pattern.follows(|word| word) {
                return only;
            }
            return self.native(Op::Shuffle(pattern), ty, &[only, only]);
        }
        let operand = |word| pattern.source(word).map(|source| source / Pattern::WORDS);
        let is_mixed = |word| operand(word).zip(operand(word + 1)).is_some_and(|(first, second)| first != second);
        if self.is_portable() && self.target.arch == Arch::X86_64 && (is_mixed(0) || is_mixed(2)) {
            // SSE2 fills each half of a result from one operand.
            let spread = |word| Pattern::new([pattern.source(word), None, pattern.source(word + 1), None]);
            let [low, high] = [0, 2].map(|word| self.shuffle_words(Type::new(Lane::I32, 4), a, b, spread(word)));
            return self.shuffle_words(
                ty,
                low,
                high,
                Pattern::new([0, 2, Pattern::WORDS, Pattern::WORDS + 2].map(Some)),
            );
        }
        self.native(Op::Shuffle(pattern), ty, &[a, b])
    }

    /// The value of an extraction or an insertion, or `None` if the target has it: back ends reach single lanes
    /// only in the first block.
    pub(super) fn expand_lane_move(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        let (vector, ty) = (operands[0], self.ty(operands[0]));
        let block = block_type(ty);
        match op {
            Op::Extract(lane) if lane >= block.lanes => {
                let part = self.words_from(block, vector, usize::from(lane / block.lanes) * BLOCK_WORDS);
                Some(self.extract(part, (lane % block.lanes).into()))
            }
            Op::Insert(_) if ty.lanes == 1 => Some(operands[1]),
            Op::Insert(lane) if ty != block => {
                let number = usize::from(lane / block.lanes);
                let part = self.words_from(block, vector, number * BLOCK_WORDS);
                let part = self.op(Op::Insert(lane % block.lanes), block, &[part, operands[1]]);
                let source =
                    |word| if word / BLOCK_WORDS == number { Pattern::WORDS + word % BLOCK_WORDS } else { word };
                Some(self.shuffle_words(ty, vector, part, Pattern::new((0..ty.bytes() / 4).map(source).map(Some))))
            }
            _ => None,
        }
    }
}
