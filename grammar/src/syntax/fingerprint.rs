//! A hash of a def that files can hold. It must never change: saved schedules name their program by it.

use std::collections::BTreeMap;

use logos::Logos;

use super::token::{Brackets, Token};

/// The hash of the tokens of a def, and of every def and constant that it names, directly or not.
pub fn of_def(source: &str, name: &str) -> u64 {
    let mut unseen: BTreeMap<&str, Vec<&str>> =
        items(source).into_iter().filter_map(|words| Some((*words.first()?, words))).collect();
    let (mut words, mut read) = (vec![name], 0);
    while let Some(word) = words.get(read) {
        words.extend(unseen.remove(word).unwrap_or_default());
        read += 1;
    }
    of_words(words)
}

/// The tokens of each def, constant and import, after its keyword. So a def or a constant starts with its name.
fn items(source: &str) -> Vec<Vec<&str>> {
    let mut items: Vec<Vec<&str>> = Vec::new();
    let mut open = Brackets::default();
    let mut in_def = false;
    for (token, bytes) in Token::lexer(source).spanned() {
        if let Ok(token) = token {
            open.follow(token);
        }
        match token {
            Ok(Token::Def) => {
                in_def = true;
                items.push(Vec::new());
            }
            Ok(Token::Name("const" | "import")) if !in_def => items.push(Vec::new()),
            _ => {
                in_def &= open.braces > 0 || token != Ok(Token::CloseBrace);
                if let Some(words) = items.last_mut() {
                    words.push(&source[bytes]);
                }
            }
        }
    }
    items
}

/// The hash of a name and of IR text, but for its spacing and its lines of comment.
pub fn of_ir(text: &str, name: &str) -> u64 {
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with("//"));
    of_words([name].into_iter().chain(lines.flat_map(str::split_ascii_whitespace)))
}

/// 64-bit FNV-1a, of each word and a space.
fn of_words<'a>(words: impl IntoIterator<Item = &'a str>) -> u64 {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x0100_0000_01b3;
    let bytes = words.into_iter().flat_map(|word| word.bytes().chain([b' ']));
    bytes.fold(OFFSET_BASIS, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(PRIME))
}

#[test]
fn only_the_def_and_its_callees_count() {
    let hash = |callee: &str, rest: &str| {
        of_def(&format!("{rest}def g(float x) -> (y) {{ {callee} }} def f(float x) -> (y) {{ y = g(x) }}"), "f")
    };
    assert_eq!(hash("y = x", ""), hash("y=x # the same\r\n", "\u{feff}def h(float x) -> (y) { y = -x }\n"));
    assert_ne!(hash("y = x", ""), hash("y = -x", ""));
    assert_eq!(hash("y = c", "const c = 1 const d = 2 "), hash("y = c", "const c = 1 import \"more.tc\" "));
    assert_ne!(hash("y = c", "const c = 1 "), hash("y = c", "const c = 2 "));
}
