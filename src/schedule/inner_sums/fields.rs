//! Unpacks four bit fields at once, each into a byte of one word.
//!
//! ```text
//! before:  W(0) >> 4, W(1) >> 4, W(2) >> 4, W(3) >> 4
//! after:   (W(0) | W(1) << 8 | W(2) << 16 | W(3) << 24) >> 4 & 0x0F0F0F0F
//! ```
//! `job/words.rs` later reads the four bytes as one word, if they lie side by side.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use crate::base::ScalarType::I32;
use crate::base::{Place, Size};
use crate::schedule::bits::{self, Bit, Bits, ZERO};
use crate::schedule::job::dots::side_by_side;
use crate::schedule::stages::add_cast;
use crate::tc::bounds::Values;
use crate::tc::{Binary, Body, ExprId, Load, Node, Subscript, TABLE_BYTES, TensorId};

/// The bits of a byte, lowest first. None is unknown.
pub type Byte = [Bit; 8];

/// A byte of an element: the read, and which byte.
type Source = (ExprId, usize);

/// How a byte is made of its sources. Bytes with one recipe can be unpacked together.
#[derive(PartialEq)]
pub struct Recipe {
    /// The bits that are set, or inverted, at the end.
    flips: u8,
    /// One for each source.
    parts: Vec<Part>,
}

/// What a byte takes from one source.
#[derive(PartialEq)]
struct Part {
    /// Each distance by which bits move up, and the mask of where they arrive.
    moves: Vec<(i32, u8)>,
    /// If the source is an entry of a table: which table, its entries' subscripts, and the recipe of the index.
    table: Option<(TensorId, Vec<Vec<Subscript>>, Recipe)>,
}

/// The bit fields of a body.
pub struct Fields {
    values: Vec<Values>,
    bits: Vec<Bits>,
}

impl Fields {
    /// Those of a body, given the values that each node may have.
    pub fn new(body: &Body, values: Vec<Values>) -> Fields {
        Fields { bits: bits::of_nodes(body, &values), values }
    }

    /// An int32 node as an unsigned byte and a number to add to that, if it is made of bit fields.
    pub fn byte(&self, body: &Body, id: ExprId) -> Option<(Byte, i64)> {
        self.as_it_is(id).or_else(|| {
            let (rest, added) = match body[id].node {
                Node::Binary(Binary::Add, a, b) if let Some(first) = body.integer(a) => (b, first),
                Node::Binary(Binary::Add, a, b) => (a, body.integer(b)?),
                Node::Binary(Binary::Sub, a, b) => (a, -body.integer(b)?),
                _ => return None,
            };
            self.as_it_is(rest).map(|(byte, offset)| (byte, offset + added as i64))
        })
    }

    fn as_it_is(&self, id: ExprId) -> Option<(Byte, i64)> {
        let bits = self.bits[id.index()];
        let sign = bits[31];
        let width = bits.iter().rposition(|bit| *bit != sign).map_or(0, |last| last + 1);
        let mut byte = [ZERO; 8];
        byte.get_mut(..width)?.copy_from_slice(&bits[..width]);
        let mut offset = 0;
        if sign != ZERO {
            // Inverting the sign of a signed field adds half of its range.
            *byte.get_mut(width)? = sign.inverted();
            offset = -1 << width;
        }
        (!byte.contains(&Bit::Unknown)).then_some((byte, offset))
    }

    /// The recipe of a byte.
    pub fn recipe(&self, body: &Body, byte: &Byte) -> Recipe {
        let is_flipped = |bit: &Bit| matches!(bit, Bit::Fixed(true) | Bit::Read { is_inverted: true, .. });
        let part = |source: Source| {
            let mut moves: Vec<(i32, u8)> = Vec::new();
            for (to, bit) in byte.iter().enumerate() {
                let Some((_, from)) = origin(bit).filter(|(own, _)| *own == source) else { continue };
                let distance = to as i32 - from as i32;
                match moves.iter_mut().find(|(other, _)| *other == distance) {
                    Some((_, mask)) => *mask |= 1 << to,
                    None => moves.push((distance, 1 << to)),
                }
            }
            let table = self.table(body, source.0);
            Part { moves, table: table.map(|(table, entries, index)| (table, entries, self.recipe(body, &index))) }
        };
        Recipe {
            flips: byte.iter().positions(is_flipped).map(|at| 1 << at).sum(),
            parts: sources(byte).into_iter().map(part).collect(),
        }
    }

    /// If a read looks a bit field up in a small table of bytes: the table, its entries' subscripts, and the field.
    fn table(&self, body: &Body, id: ExprId) -> Option<(TensorId, Vec<Vec<Subscript>>, Byte)> {
        let load = body[id].node.as_load().filter(|_| body[id].ty.bytes() == 1)?;
        let (dimension, index) = load.subscripts.iter().enumerate().find_map(|(at, one)| Some((at, one.data()?)))?;
        let is_fixed = |(at, one): (usize, &Subscript)| at == dimension || one.exact().is_some_and(|at| !at.has_axes());
        let Values(least, greatest) = self.values[index.index()];
        let is_small = least == 0 && greatest < TABLE_BYTES as i128 && body[index].ty.bytes() <= 4;
        (is_small && load.subscripts.iter().enumerate().all(is_fixed)).then_some(())?;
        let (field, 0) = self.as_it_is(index)? else { return None };
        // The bounds pass went by the same values, so these entries exist.
        let entry = |number: usize| {
            let mut subscripts = load.subscripts.clone();
            subscripts[dimension] = Subscript::Exact(Size::constant((number as i64).min(greatest as i64)));
            subscripts
        };
        Some((load.tensor, (0..TABLE_BYTES).map(entry).collect(), field))
    }

    /// The first element that a byte is unpacked from.
    pub fn first_read(&self, body: &Body, byte: &Byte) -> Option<ExprId> {
        let (load, _) = *sources(byte).first()?;
        self.table(body, load).map_or(Some(load), |(_, _, index)| self.first_read(body, &index))
    }

    /// Adds an int32 that holds four bytes of one recipe, the first lowest.
    pub fn word(&self, body: &mut Body, bytes: [Byte; 4], place: Place) -> Option<ExprId> {
        let recipe = self.recipe(body, &bytes[0]);
        let apply = |body: &mut Body, op: Binary, value: ExprId, constant: i32| {
            let constant = body.add(Node::Const(i64::from(constant) as u64), I32, place);
            body.add(Node::Binary(op, value, constant), I32, place)
        };
        let in_each_byte = |bits: u8| i32::from_le_bytes([bits; 4]);
        let mut whole = None;
        for (number, part) in recipe.parts.iter().enumerate() {
            let source = self.source_word(body, bytes.map(|byte| sources(&byte)[number]), place)?;
            for &(distance, mask) in &part.moves {
                let mut moved = match distance {
                    0 => source,
                    1.. => apply(body, Binary::Shl, source, distance),
                    _ => apply(body, Binary::Shr, source, -distance),
                };
                if mask != u8::MAX {
                    moved = apply(body, Binary::And, moved, in_each_byte(mask));
                }
                whole = Some(whole.map_or(moved, |rest| body.add(Node::Binary(Binary::Or, rest, moved), I32, place)));
            }
        }
        if recipe.flips == 0 { whole } else { Some(apply(body, Binary::Xor, whole?, in_each_byte(recipe.flips))) }
    }

    /// Adds an int32 that holds four sources.
    fn source_word(&self, body: &mut Body, sources: [Source; 4], place: Place) -> Option<ExprId> {
        let (first, _) = sources[0];
        if let Some((tensor, entries, _)) = self.table(body, first) {
            let indices =
                sources.iter().map(|(load, _)| Some(self.table(body, *load)?.2)).collect::<Option<Vec<_>>>()?;
            let indices = self.word(body, indices.try_into().ok()?, place)?;
            let ty = body[first].ty;
            let read = |subscripts| body.add(Node::Load(Load::in_bounds(tensor, subscripts)), ty, place);
            let entries = entries.into_iter().map(read).collect_vec();
            let words = entries.chunks(4).map(|four| bytes_as_word(body, four, place)).collect::<Option<Vec<_>>>()?;
            return Some(body.add(Node::LookUp(words.try_into().ok()?, indices), I32, place));
        }
        if sources == [0, 1, 2, 3].map(|byte| (first, byte)) && body[first].ty.bytes() == 4 {
            return Some(add_cast(body, first, I32));
        }
        let loads = sources.map(|(load, _)| load);
        loads.iter().all(|&load| body[load].ty.bytes() == 1).then(|| bytes_as_word(body, &loads, place))?
    }
}

/// Adds an int32 that holds the low bytes of four integers, the first lowest.
pub fn bytes_as_word(body: &mut Body, bytes: &[ExprId], place: Place) -> Option<ExprId> {
    let wide = bytes.iter().map(|&byte| add_cast(body, byte, I32)).collect();
    side_by_side(body, wide, place)
}

/// The source of a bit, and its place there.
fn origin(bit: &Bit) -> Option<(Source, usize)> {
    if let Bit::Read { load, at, .. } = *bit { Some(((load, at / 8), at % 8)) } else { None }
}

/// The sources of a byte, from its lowest bit up.
fn sources(byte: &Byte) -> Vec<Source> {
    byte.iter().filter_map(origin).map(|(source, _)| source).unique().collect()
}
