//! Mutated text either gets an error with a place, or prints to a fixpoint. Mutated patterns never panic.

use fastrand::Rng;
use itertools::Itertools;
use tcomp::ir::{self, Context};
use tcomp::rewrite::{Matcher, Natives, Pattern};

use super::{SAMPLES, assert_fixpoint, case_count, parse};

const ODDITIES: [&str; 12] =
    ["é", "\0", "\\", "\"", "-", "0", "0x", "99999999999999999999", "1.e999", "//", "\r", "#-}"];

/// Words, and single other characters.
fn tokens(text: &str) -> Vec<&str> {
    let chunks = text.as_bytes().chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric());
    chunks.map(|chunk| str::from_utf8(chunk).unwrap()).collect()
}

fn mutate(random: &mut Rng, original: &[&str]) -> String {
    let mut tokens = original.to_vec();
    for _ in 0..random.usize(1..3) {
        let (at, from) = (random.usize(..tokens.len()), random.usize(..original.len()));
        let (until, stretch) =
            ((at + random.usize(1..12)).min(tokens.len()), original[from..].iter().take(random.usize(1..12)));
        let is_digit = |token: &str| token.starts_with(|c: char| c.is_ascii_digit());
        match random.u8(..6) {
            0 => drop(tokens.drain(at..until)),
            1 => drop(tokens.splice(at..at, stretch.copied())),
            2 => tokens.insert(at, random.choice(ODDITIES).unwrap()),
            3 => tokens[at] = original[from],
            // Changing a number, which is often a value's name, tends to get past the parser.
            _ => {
                let digits = tokens.iter().positions(|token| is_digit(token)).collect_vec();
                tokens[*random.choice(&digits).unwrap()] = tokens[*random.choice(&digits).unwrap()];
            }
        }
    }
    tokens.concat()
}

#[test]
fn mutated_text() {
    let generic = SAMPLES.map(|sample| ir::print(&parse(sample), ir::Form::Generic));
    let seeds = SAMPLES.into_iter().chain(generic.iter().map(String::as_str)).map(tokens).collect_vec();
    let (cases, mut accepted) = (case_count(2_000), 0);
    for seed in 0..cases {
        let text = mutate(&mut Rng::with_seed(seed), &seeds[seed as usize % seeds.len()]);
        match ir::parse(&Context::new(), &text) {
            Ok(module) => {
                assert_fixpoint(&module);
                accepted += 1;
            }
            Err(error) => assert!(error.place.line > 0 && error.place.column > 0, "seed {seed}: {error}"),
        }
    }
    assert!(accepted > cases / 20, "only {accepted} cases were valid");
}

#[test]
fn mutated_patterns() {
    let pattern = tokens(
        r#"pdl.pattern : benefit(1) {
          %0 = type %1 = types %2 = operand : %0 %3 = operands %4 = attribute %5 = operand
          %6 = operation "x.a"(%2, %3 : !pdl.value, !pdl.range<value>) {"k" = %4} -> (%1 : !pdl.range<type>)
          %7 = result 0 of %6 %8 = results 1 of %6 -> !pdl.range<value>
          %9 = operation "x.b"(%7, %5 : !pdl.value, !pdl.value) -> (%0 : !pdl.type)
          rewrite %6 {
            %10 = operation "x.c"(%8, %5 : !pdl.range<value>, !pdl.value) {"k" = %4}
            %11 = result 0 of %9
            replace %9 with %10
          }
        }"#,
    );
    let input = parse(
        r#"%0 = "x.z"() : () -> i1
           %1:2 = "x.a"(%0, %0) {k} : (i1, i1) -> (i1, i8)
           %2 = "x.b"(%1#0, %0) : (i1, i1) -> i1
           "x.z"(%2) : (i1) -> ()"#,
    );
    let mut fired = 0;
    for seed in 0..case_count(2_000) {
        let patterns = Pattern::parse_all(&Context::new(), "p.mlir", &mutate(&mut Rng::with_seed(seed), &pattern));
        let Ok(matcher) = patterns.and_then(|patterns| Matcher::new(patterns, &Natives::new())) else { continue };
        let mut module = input.clone();
        if let Ok(firings) = matcher.rewrite(&mut module, &mut ()) {
            assert_fixpoint(&module);
            fired += firings.len();
        }
    }
    assert!(fired > 0);
}
