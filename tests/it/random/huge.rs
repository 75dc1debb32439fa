//! Random subscripts and comparisons with huge numbers in them.

use fastrand::Rng;

use super::{assert_agrees, outcomes};
use crate::seeds::for_each_seed;

/// A number that is within one of a power of two, of up to some bits.
fn number(rng: &mut Rng, bits: u32) -> i64 {
    let power = rng.choice([1, 16, 31, 32, 33, 40, 45, 60, 61, 62, 63]).unwrap().min(bits);
    ((1i128 << power) + i128::from(rng.i8(-1..=1))).min(i64::MAX.into()) as i64
}

/// An expression in which each huge number, `S` among them, is multiplied by a small one at most. `square` adds `S * S`.
fn index(rng: &mut Rng, bits: u32, square: bool) -> String {
    let [a, b] = [(); 2].map(|()| match rng.usize(..8) {
        0 if square => "S * S".to_owned(),
        0..4 => "S".to_owned(),
        _ => number(rng, bits).to_string(),
    });
    let sign = rng.choice(["+", "-"]).unwrap();
    let inner = [
        format!("i {sign} {a}"),
        format!("k {sign} i * {a}"),
        format!("i {sign} k * {a}"),
        format!("(i {sign} {a}) / {b} + k"),
        format!("(i * {a} + k) % {b}"),
        format!("{a} - i - k"),
    ];
    let inner = rng.choice(inner).unwrap();
    let outer = [format!("({inner}) % N"), format!("clamp({inner}, 0, N - 1)"), format!("min({inner}, N - 1)"), inner];
    rng.choice(outer).unwrap()
}

fn program(rng: &mut Rng, bits: u32, square: bool) -> String {
    let (at, other) = (index(rng, bits, square), index(rng, bits, square));
    let statements = [
        format!("Y(i) +=! A({at}) where k in 0:K,"),
        format!("Y(i) +=! pad(A({at}), 3) where k in 0:K,"),
        format!("Y(k, i) = pad(A({at}), 3) + pad(B(k, {other}), 1) where k in 0:K,"),
        format!("Y(k, i) = {at} < {other} ? A(i) : 1 where k in 0:K,"),
        format!("Y(i) +=! {at} > k ? B(k, i) : 0 where k in 0:K,"),
        format!("float(N) Y  Y({at}) += B(k, i) where k in 0:K,"),
        format!("T(k, i) = pad(A({at}), 1) where k in 0:K, i in 0:N\nY(k, i) = pad(T(k, {other}), 2) where k in 0:K,"),
        format!("float(N) Y  for k in 0:K {{ Y(i) += pad(A({at}), 1) where"),
    ];
    let (statement, sizes) = (rng.choice(statements).unwrap(), [rng.usize(1..70), rng.usize(1..20)]);
    format!(
        "# sizes: N={}, K={}, S={}\ndef f(float(N) A, float(K, N) B, size S) -> (Y) {{\n{statement} i in 0:N {} }}",
        sizes[0],
        sizes[1],
        number(rng, bits),
        if statement.contains("for k") { "}" } else { "" },
    )
}

#[test]
fn huge_subscripts_that_fit_agree_with_the_interpreter() {
    for_each_seed(30, 0.5, |rng| {
        let source = program(rng, 45, false);
        assert_agrees(rng, &source, &["i", "k"])
    });
}

#[test]
fn huge_subscripts_that_overflow_stay_within_their_tensors() {
    for_each_seed(30, 0.2, |rng| {
        let source = program(rng, 63, true);
        tcomp::Program::parse(&source).is_ok() && outcomes(rng, &source, &["i", "k"]).1.is_ok()
    });
}
