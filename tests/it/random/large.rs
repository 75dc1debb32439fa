//! Random natural kernels in random layouts, large enough for tiles, packing, chunks and threads. Their sums are exact.

use fastrand::Rng;
use itertools::Itertools;

use super::assert_agrees;
use crate::seeds::for_each_seed;

/// The points of a kernel: enough for many tiles, and few enough for the interpreter.
const POINTS: std::ops::Range<usize> = 30_000..300_000;

/// The dimensions of `A`, `B` and `Y`, and a body. Subscripts in brackets are permuted as their tensor is.
type Family = ([&'static str; 3], &'static str);

const FAMILIES: &[Family] = &[
    (["I, K", "K, J", "I, J"], "Y[i, j] +=! A[i, k] * B[k, j]"),
    (["N, I, K", "N, K, J", "N, I, J"], "T(n, i, j) +=! A[n, i, k] * B[n, k, j]  Y[n, i, j] = max(T(n, i, j), 1)"),
    (["I, K, N", "K, N, J", "I, J"], "Y[i, j] += A[i, k, n] * B[k, n, j]"),
    (["I, K", "K, J", "I, J"], "Y[i, j] +=! A[i, k] * B[k, j] * A[i, k] * B[k, 0]"),
    (["I, J", "I", "I, J"], "for t in 0:R + 2 { Y[i, j] = max(Y[i, j], A[i, j] / 2) - B[i] }"),
    (["I, J", "I, J", "I, J"], "Y[i, j] = float(int32(64 * A[i, j]) / (abs(int32(4 * B[i, j])) + 1))"),
    (["N, I, J", "I, J", "N, I, J"], "Y[n, i, j] += float(int32(4 * A[n, i, j]) % (abs(int32(B[i, j])) + 2))"),
    (
        ["I, J", "J", "I, J"],
        "Y[i, j] = A[i, j]  for t in 0:min(2, min(I, J)) { Y[i, j] = min(Y[i, j], Y[i, t] + Y[t, j]) + B[j] }",
    ),
    (["I, K", "K, J", "I, J"], "Y[i, j] min=! A[i, k] + B[k, j]"),
    (["I, K", "K, J", "I, J"], "Y[i, j] +=! k <= i ? A[i, k] * B[k, j] : 0"),
    (["I, K", "K, J", "I, J"], "Y[i, j] +=! A[i, k] * B[k, j] where k in i / 2:min(i + R, K)"),
    (["I, J", "J", "I, J"], "Q(i) +=! A[i, j] * B[j]  C(j) max=! A[i, j]  Y[i, j] = Q(i) - C(j)"),
    (["N, I, J", "J", "N, I, J"], "T(n, i) max=! A[n, i, j]  Y[n, i, j] = (A[n, i, j] - T(n, i)) * B[j]"),
    (["I, J", "I", "I, J"], "Y[i, j] = A[i, j]  Y[i, j] += B[i] where j in 1:J - R"),
    (["I, J", "J", "I, J"], "for t in 1:J { Y[i, t] = Y[i, t - 1] + A[i, t] * B[t] }"),
    (["I, J", "I", "K, J"], "Y[(int32(4 * B[i]) % 7 + 5 * i) % K, j] += A[i, j]"),
    (["N, K, @ * I + R", "J, K, R", "N, J, I"], "Y[n, j, i] +=! A[n, k, @ * i + r] * B[j, k, r] where i in 0:I"),
    (["N, K, I", "J, K, R", "N, J, I"], "Y[n, j, i] +=! pad(A[n, k, @ * i + r - 1], 0) * B[j, k, r] where i in 0:I"),
    (["N, K, @ * I + R", "N, J, I", "J, K, R"], "Y[j, k, r] +=! A[n, k, @ * i + r] * B[n, j, i] where r in 0:R"),
    (["N, J, I", "J, K, R", "N, K, @ * I + R"], "Y[n, k, @ * i + r] += A[n, j, i] * B[j, k, r]"),
    (["N, K, I", "K, R", "N, K, @ * I + R"], "Y[n, k, @ * i + r] += A[n, k, i] * B[k, r]"),
    (
        ["I, J", "R", "I, J"],
        "Y[i, j] = A[i, j]  for t in 0:R + 4 { Y[i, j] = max(Y[i - 1, j], Y[i, j + 1]) - B[0] where i in 1:I, j in 0:J - 1 }",
    ),
];

/// Puts the subscripts in the brackets after a name in an order, and in parentheses.
fn permuted(text: &str, name: char, order: &[usize]) -> String {
    let opening = format!("{name}[");
    let Some(start) = text.rfind(&opening) else { return text.to_owned() };
    let (before, rest) = (&text[..start], &text[start + opening.len()..]);
    let (inside, after) = rest.split_once(']').unwrap();
    let subscripts = inside.split(", ").collect_vec();
    let subscripts = order.iter().map(|&at| subscripts[at]).join(", ");
    permuted(&format!("{before}{name}({subscripts}){after}"), name, order)
}

/// Lengths of any magnitude, whose product is among the [`POINTS`].
fn lengths(rng: &mut Rng, names: &[&str]) -> Vec<usize> {
    let mut length = |name: &str| if name == "R" { rng.usize(1..6) } else { (11.0 * rng.f64()).exp2() as usize };
    let mut draws = std::iter::repeat_with(|| names.iter().map(|name| length(name)).collect_vec());
    draws.find(|lengths| POINTS.contains(&lengths.iter().product())).unwrap()
}

fn program(rng: &mut Rng) -> String {
    let ([a, b, y], body) = rng.choice(FAMILIES).unwrap();
    let has_integers = !body.contains("int32") && rng.usize(..4) == 0;
    let (stored, computed) = match has_integers {
        true => (rng.choice(["int8", "uint8", "int16"]).unwrap(), "int32"),
        false => rng.choice([("float", "float"), ("float", "float"), ("double", "double"), ("half", "float")]).unwrap(),
    };
    let whole = format!("{a} {b} {y} {body}");
    let names = ["N", "I", "J", "K", "R"].into_iter().filter(|name| whole.contains(name)).collect_vec();
    let sizes = names.iter().zip(lengths(rng, &names)).map(|(name, length)| format!("{name}={length}")).join(", ");
    let is_given = |name: &&&str| a.split(", ").chain(b.split(", ")).any(|dimension| dimension == **name);
    let others = names.iter().filter(|name| !is_given(name)).map(|name| format!(", size {name}")).join("");

    // The innermost brackets go first, and the shapes are written as if they were subscripts.
    let mut source = format!("def f(A[{a}] $A, B[{b}] $B{others}) -> (Y) {{ Y[{y}] $Y  {body} }}");
    for (name, shape, ty) in [('B', b, stored), ('A', a, stored), ('Y', y, computed)] {
        let mut order = (0..shape.split(", ").count()).collect_vec();
        if rng.usize(..3) == 0 {
            rng.shuffle(&mut order);
        }
        source = permuted(&source, name, &order).replacen(&format!("{name}("), &format!("{ty}("), 1);
    }
    format!("# sizes: {sizes}\n{}", source.replace('$', "").replace('@', &rng.usize(1..4).to_string()))
}

#[test]
fn large_kernels_agree_with_the_interpreter() {
    for_each_seed(20, 1.0, |rng| {
        let source = program(rng);
        assert_agrees(rng, &source, &["n", "i", "j", "k", "r"])
    });
}
