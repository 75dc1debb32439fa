//! Damaged text of each kind that users write. It is refused with a place, or else goes on to be compiled and run.

mod einsum;
#[cfg(feature = "cli")]
mod files;
mod kernels;
mod mlir;
mod schedule;

use fastrand::Rng;
use itertools::Itertools;

const ODDITIES: [&str; 16] = [
    "é",
    "\0",
    "\\",
    "\"",
    "-",
    "0",
    "1",
    "0x",
    "2147483647",
    "4294967295",
    "9223372036854775807",
    "99999999999999999999",
    "1.e999",
    "//",
    "\r",
    "#-}",
];

/// Words, and single other characters.
fn tokens(text: &str) -> Vec<&str> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let chunks = text.as_bytes().chunk_by(|a, b| in_word(a) && in_word(b));
    chunks.map(|chunk| str::from_utf8(chunk).unwrap()).collect()
}

/// What sort of token this is. One that takes the place of another of its sort tends to get past the parser.
fn sort(token: &str) -> Option<u8> {
    match token.chars().next()? {
        '0'..='9' => Some(0),
        '+' | '-' | '*' | '/' | '%' | '&' | '|' | '^' => Some(1),
        'A'..='Z' => Some(2),
        'a'..='z' => Some(if token.len() == 1 { 3 } else { 4 }),
        _ => None,
    }
}

/// A text with a few random changes. `extra` holds more tokens to draw from.
fn mutate(rng: &mut Rng, text: &str, extra: &[&str]) -> String {
    let original = tokens(text);
    let mut tokens = original.clone();
    for _ in 0..rng.usize(1..4) {
        let Some(at) = rng.choice(0..tokens.len()) else { break };
        let (from, until) = (rng.usize(..original.len()), (at + rng.usize(1..12)).min(tokens.len()));
        match rng.u8(..12) {
            0 => drop(tokens.drain(at..until)),
            1 => drop(tokens.splice(at..at, original[from..].iter().take(rng.usize(1..12)).copied())),
            2 => tokens.insert(at, rng.choice(ODDITIES).unwrap()),
            3 => tokens[at] = original[from],
            4 => tokens.insert(at, rng.choice(extra).unwrap_or(&"")),
            choice => {
                let Some(at) = tokens[at..].iter().position(|token| sort(token).is_some()).map(|on| at + on) else {
                    continue;
                };
                let pool = if choice < 8 {
                    &original[..]
                } else if choice < 11 {
                    extra
                } else {
                    &ODDITIES
                };
                let alike = pool.iter().filter(|token| sort(token) == sort(tokens[at])).collect_vec();
                tokens[at] = rng.choice(alike).unwrap_or(&tokens[at]);
            }
        }
    }
    tokens.concat()
}
