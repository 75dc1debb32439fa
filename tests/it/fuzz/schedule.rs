//! Damaged schedule files.

use itertools::Itertools;
use ndarray::Array2;
use tcomp::{Error, Isa, Options, Program, Tuning};

use super::mutate;
use crate::seeds::for_each_seed;

#[test]
fn files_are_refused_or_harmless() {
    let source = "def matmul(float(M, K) A, float(K, N) B) -> (C) { C(m, n) +=! A(m, k) * B(k, n) }";
    let kernel = Program::parse(source).unwrap().kernel_with("matmul", &Options::new().isa(Isa::Portable)).unwrap();
    let saved = include_str!("../../data/matmul-1.schedule").lines().filter(|line| !line.starts_with("cpu")).join("\n");
    let words =
        ["\n", " ", "=", "#", "3", "9", "64", "m", "k", "stage 1", " pack=true", " block=5", " tile.n=7", "5x9"];
    let a = Array2::from_shape_fn((64, 64), |(i, j)| ((i * 7 + j) % 5) as f32);
    let expected = a.dot(&a);
    for_each_seed(300, 0.02, |rng| {
        let text = mutate(rng, &saved, &words);
        let has_place = |error: &Error| assert!(error.to_string().starts_with("error: f:"), "{error}");
        let Ok(tuning) = Tuning::parse("f", &text).inspect_err(has_place) else { return false };
        assert_eq!(Tuning::parse("f", &tuning.to_string()).as_ref(), Ok(&tuning), "{text}");
        let Ok(tuned) = kernel.tuned(tuning) else { return false };
        assert_eq!(tuned.run::<Array2<f32>>((&a, &a)).unwrap(), expected, "{text}");
        true
    });
}
