//! Random programs that enlarge images: transposed convolutions, and reads of temporaries at quotients.

use fastrand::Rng;

use super::assert_agrees;
use crate::seeds::for_each_seed;

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// A transposed convolution. Its result may start with values, and its filter may hold an infinity.
fn transposed(rng: &mut Rng) -> String {
    let ty = pick(rng, &["float", "float", "double"]);
    let [down, across] = [(); 2].map(|()| pick(rng, &["1", "1", "1", "2", "3"]));
    let [top, left] = [(); 2].map(|()| rng.usize(..2));
    let start = pick(rng, &["", "", "K(0, 0, 0, 0) = inf", "Y(n, c, y, x) = n - c + y * x"]);
    let channel = pick(rng, &["c", "c", "C - 1 - c"]);
    let term =
        pick(rng, &["G(n, o, y, x) * K(o, c, r, s)", "K(o, c, r, s) * G(n, o, y, x)", "G(n, 0, y, x) * K(0, c, r, s)"]);
    let after = pick(rng, &["Z(c, y) +=! Y(n, c, y, x)", "Z(n, c, y, x) = Y(n, c, y + 1, x) + 1"]);
    let [n, o, c, h, w, r, s] = [0..4, 1..5, 1..36, 1..12, 1..20, 1..5, 1..5].map(|range| rng.usize(range));
    format!(
        "# sizes: N={n}, O={o}, C={c}, H={h}, W={w}, R={r}, S={s}\n\
         def f({ty}(N, O, H, W) G, inout {ty}(O, C, R, S) K) -> (Z) {{\n\
         {ty}(N, C, {down} * H + R, {across} * W + S) Y\n{start}\n\
         Y(n, {channel}, {down} * y + r + {top}, {across} * x + s + {left}) += {term}\n{after} }}"
    )
}

/// A subscript that moves more slowly than `index`, or faster.
fn scaled(rng: &mut Rng, index: &str, tap: &str) -> String {
    let (by, offset) = (rng.choice([2, 2, 3, 4, 7]).unwrap(), rng.i32(-3..3));
    match rng.usize(..6) {
        0 => format!("({index} + {offset}) / {by} - {tap}"),
        1 => format!("({index} + {tap} + {offset}) / {by}"),
        2 => format!("(3 * {index} + {tap}) / {by} + {offset}"),
        3 => format!("2 * {index} + {tap} + {offset}"),
        4 => format!("{index} - {tap}"),
        _ => format!("{index} / {by} + {tap}"),
    }
}

/// Stages that each sum a window of the one before, at another scale.
fn pyramid(rng: &mut Rng) -> String {
    let stages = [("A", "B"), ("B", "C"), ("C", "Y")].map(|(from, to)| {
        let (row, column) = (scaled(rng, "y", "u"), scaled(rng, "x", "v"));
        let height = pick(rng, &["H", "2 * H", "3 * H + 1"]);
        let phase = pick(rng, &["", "", " + pad(A(y % 2, x / 2), 1)"]);
        format!(
            "{to}(y, x) +=! pad({from}({row}, {column}), 0) * K(u, v){phase} where y in 0:{height}, x in 0:W, u in 0:2, v in 0:2"
        )
    });
    let (h, w) = (rng.usize(1..24), rng.usize(1..70));
    format!(
        "# sizes: H={h}, W={w}\n\
         def f(int32(H, W) X, int32(2, 2) K) -> (Y) {{ A(y, x) +=! X(y, x) * K(u, v)\n{} }}",
        stages.join("\n")
    )
}

#[test]
fn enlargements_agree_with_the_interpreter() {
    for_each_seed(24, 1.0, |rng| {
        let source = if rng.bool() { transposed(rng) } else { pyramid(rng) };
        assert_agrees(rng, &source, &["n", "c", "y", "x"])
    });
}
