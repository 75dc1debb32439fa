//! The built-ins on integers.

use crate::base::{Builtin, PHILOX_MULTIPLIERS, PHILOX_ROUNDS, PHILOX_STEPS};
use crate::loops::{Builder, Lane, Op, Value};

/// Evaluates a built-in on integers at one point.
pub fn evaluate(builder: &mut Builder, builtin: Builtin, arguments: &[Value]) -> Value {
    match Builtin::PHILOX.iter().position(|&word| word == builtin) {
        Some(word) => in_wide_lanes(builder, arguments, |builder, arguments| philox(builder, arguments)[word]),
        None => popcount(builder, arguments[0]),
    }
}

/// Adds the bits of each pair, then of each four, and so on.
fn popcount(builder: &mut Builder, value: Value) -> Value {
    let (bits, mut counts) = (8 * builder.ty(value).lane.bytes() as u64, value);
    for width in (0..bits.ilog2()).map(|level| 1u64 << level) {
        let low_halves = u64::MAX / ((1 << width) + 1);
        let mut high = builder.apply_bits(Op::UnsignedShr, counts, width);
        // From fields of four bits on, a sum cannot overflow its field, and from eight on no later sum can.
        if width < 4 {
            [counts, high] = [counts, high].map(|fields| builder.apply_bits(Op::And, fields, low_halves));
        }
        counts = builder.apply(Op::Add, &[counts, high]);
        if width == 4 {
            counts = builder.apply_bits(Op::And, counts, low_halves);
        }
    }
    builder.apply_bits(Op::And, counts, 0xff)
}

/// Philox4x32, of a key of two words and a counter of four. Each is the low half of a 64-bit lane, whose high half may
/// hold anything: so one multiplication gives both halves of a product, and no lane need move.
fn philox(builder: &mut Builder, arguments: &[Value]) -> [Value; 4] {
    let (mut key, mut words) = ([0, 1].map(|at| arguments[at]), [2, 3, 4, 5].map(|at| arguments[at]));
    for _ in 0..PHILOX_ROUNDS {
        let products =
            [0, 1].map(|pair| builder.apply_bits(Op::MulHalves, words[2 * pair], PHILOX_MULTIPLIERS[pair].into()));
        for pair in 0..2 {
            let high = builder.apply_bits(Op::UnsignedShr, products[1 - pair], 32);
            let keyed = builder.apply(Op::Xor, &[words[2 * pair + 1], key[pair]]);
            (words[2 * pair], words[2 * pair + 1]) = (builder.apply(Op::Xor, &[high, keyed]), products[1 - pair]);
            key[pair] = builder.apply_bits(Op::Add, key[pair], PHILOX_STEPS[pair].into());
        }
    }
    words
}

/// Applies a function of the low halves of 64-bit lanes to 32-bit ones: to the even and the odd apart, if they fill a
/// register.
fn in_wide_lanes(
    builder: &mut Builder,
    arguments: &[Value],
    function: impl Fn(&mut Builder, &[Value]) -> Value,
) -> Value {
    let ty = builder.ty(arguments[0]);
    if ty.bytes() < builder.target().vector_bytes() {
        let wide: Vec<Value> = arguments
            .iter()
            .map(|&argument| builder.op(Op::UnsignedConvert, ty.with(Lane::I64), &[argument]))
            .collect();
        let result = function(builder, &wide);
        return builder.convert(result, Lane::I32);
    }
    let even: Vec<Value> = arguments.iter().map(|&argument| builder.bitcast(argument, Lane::I64)).collect();
    let odd: Vec<Value> = even.iter().map(|&pairs| builder.apply_bits(Op::UnsignedShr, pairs, 32)).collect();
    let [even, odd] = [even, odd].map(|half| {
        let result = function(builder, &half);
        builder.bitcast(result, Lane::I32)
    });
    let lanes = usize::from(ty.lanes);
    builder.shuffle(even, odd, (0..lanes).map(|lane| Some((lane & !1) + lane % 2 * lanes)))
}
