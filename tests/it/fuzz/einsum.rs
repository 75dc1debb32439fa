//! Damaged einsum specifications, on operands of any shapes.

use itertools::Itertools;
use ndarray::ArrayD;
use tcomp::{ErrorKind, einsum};

use super::mutate;
use crate::seeds::for_each_seed;

#[test]
fn specifications_are_refused_or_count_their_terms() {
    let lines = include_str!("../../data/einsum.txt").lines();
    let specifications = lines.filter_map(|line| line.split('|').next()).filter(|text| !text.is_empty()).collect_vec();
    for_each_seed(300, 0.05, |rng| {
        let specification = rng.choice(&specifications).unwrap();
        let relabel = |c: char| if c.is_alphabetic() { rng.choice(['i', 'j', 'k', 'Z']).unwrap() } else { c };
        let letters: String = specification.chars().map(relabel).collect();
        let text = mutate(rng, &letters, &["...", "->", ",", ",i", ",ij", " ", ".", "ijk", "a", "ii"]);
        let extent = rng.usize(..4);
        let operand = |term: &str| {
            let rank = term.matches(char::is_alphabetic).count() + rng.usize(..3) * usize::from(term.contains('.'));
            let shape = (0..rank.min(7)).map(|_| if rng.u8(..12) == 0 { rng.usize(..3) } else { extent });
            ArrayD::<i64>::ones(shape.collect_vec())
        };
        let operands = text.split("->").next().unwrap().split(',').map(operand).collect_vec();
        let result = einsum::<ArrayD<i64>>(&text, operands.iter().collect_vec());
        match &result {
            // With operands of ones, every element is the number of its terms.
            Ok(result) => assert!(result.iter().all_equal(), "{text}: {result}"),
            Err(error) => assert_ne!(error.kind(), ErrorKind::Internal, "{text}: {error}"),
        }
        result.is_ok()
    });
}
