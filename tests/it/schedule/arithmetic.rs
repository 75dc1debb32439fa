//! Narrow lanes, values that stay in registers, and the choice of units.

use tcomp::ndarray::{Array1, array};
use tcomp::{Isa, Program};

use super::{any_nest, assembly, case, check};

fn bytes_wide(bytes: usize) -> impl Fn(&tcomp::internals::schedule::Schedule) -> bool {
    any_nest(move |nest| nest.narrow == Some(bytes))
}

#[test]
fn bytes_are_compared_and_chosen_in_their_own_lanes() {
    let values = ["a < b ? a : b ^ 5", "a >= 7 && b != a || s", "a == b ? s : !(a <= 0)", "min(a, ~b)", "bool(a)"];
    for (ty, value) in itertools::iproduct!(["int8", "uint8"], values) {
        let source = format!(
            "# integers: -128..128\ndef f({ty}(N) A, {ty}(N) B, bool s) -> (Y) {{
                Y(i) = {value} where a = A(i), b = B(i) }}"
        );
        check("N=200", &source, bytes_wide(1));
    }
    check("N=200", "def f(bool(N) A, bool(N) B) -> (Y) { Y(i) = A(i) && !B(i) }", bytes_wide(1));
}

#[test]
fn small_integers_are_divided_by_constants_in_16_bits() {
    let values = ["uint8(U(i) * U(i) / 255)", "int8(S(i) / 7)", "int16(S(i) * 100 % 10)", "S(i) < U(i)"];
    for value in values {
        let source = format!("# integers: -128..128\ndef f(uint8(N) U, int8(N) S) -> (Y) {{ Y(i) = {value} }}");
        check("N=200", &source, bytes_wide(2));
    }
}

#[test]
fn a_scan_keeps_its_last_result_in_a_register() {
    let source = "def f(float(N) A) -> (Y) { float(N) Y    for t in 0:N { Y(t) = pad(Y(t - 1), 0) + A(t) } }";
    check("N=37", source, |_| true);
    let text = assembly(&case("N=37", source), Isa::Avx2);
    let last_steps = text[..text.find("jl ").unwrap()].lines().rev().take(5);
    assert_eq!(
        last_steps.filter(|line| line.ends_with(']') && line.contains("xmm")).count(),
        1,
        "only A is read:\n{text}"
    );
}

#[test]
fn only_the_last_write_is_taken_from_a_register() {
    let bodies = [
        "s = 0.0    for t in 0:N { s = 0.5 * s + A(t)    Y(t) = s    s = s - 1 }",
        "for t in 1:N { Y(t) = Y(t - 1) + A(t)    Y(t) = Y(t) - Y(t - 1) * 0.5 }",
        "for t in 1:N { Y(t) = Y(t - 1) + A(t)    Y(N - t) = A(t) }",
        "for t in 2:N { Y(t) = Y(t - 1) - Y(t - 2) + A(t) }",
    ];
    for body in bodies {
        check("N=21", &format!("def f(float(N) A) -> (Y) {{ float(N) Y    {body} }}"), |_| true);
    }
}

#[test]
fn terms_that_only_add_use_the_multipliers_too() {
    let source = "def f(float(N, N) A, float(N, N) B) -> (C) { C(m, n) min=! A(m, k) + B(k, n) }";
    check("N=48", source, |_| true);
    let text = assembly(&case("N=48", source), Isa::Avx2);
    assert!(text.contains("vfmadd") && text.contains("vaddps"), "{text}");
}

#[test]
fn sums_of_several_rows_are_folded_together() {
    let source = "def f(float(M, K) A, float(N, K) B) -> (C) { C(m, n) +=! A(m, k) * B(n, k) }";
    check("M=2, N=4, K=64", source, any_nest(|nest| nest.tile.vector == Some(2)));
    assert!(assembly(&case("M=2, N=4, K=64", source), Isa::Avx2).contains("vblendps"));
}

#[test]
fn the_rows_of_a_filter_share_what_they_read() {
    let source = "def f(float(N, N) X, float(K, K) W) -> (Y) { Y(y, x) +=! X(y + u, x + v) * W(u, v) }";
    check("N=70, K=5", source, any_nest(|nest| nest.tile.unroll[0] > 2 && nest.order[3] == 2));
}

#[test]
fn the_rows_of_a_triangle_go_together() {
    for range in ["0:i + 1", "i:N", "2 * i - N:i + 2", "N - i:N"] {
        let source = format!(
            "def f(float(N, N) A, float(N, N) B) -> (C) {{
                C(i, j) +=! pad(A(i, k), 0) * pad(B(k, j), 1) where i in 0:N, j in 0:N, k in {range} }}"
        );
        check("N=83", &source, any_nest(|nest| nest.tile.unroll[0] > 1));
    }
}

#[test]
fn extremes_of_small_integers_are_found_in_their_own_lanes() {
    let types = [("bool", 1), ("int8", 1), ("uint8", 1), ("int16", 2), ("uint16", 2)];
    for ((ty, bytes), pick, left) in itertools::iproduct!(types, ["min", "max"], ["i", "j"]) {
        let source = format!("# integers: -999..999\ndef f({ty}(M, N) A) -> (Y) {{ Y({left}) {pick}=! A(i, j) }}");
        check("M=9, N=203", &source, bytes_wide(bytes));
        for short in ["M=3, N=0", "M=0, N=99", "M=2, N=15", "M=2, N=33"] {
            check(short, &source, |_| true);
        }
    }
    let last_differs = "def f(uint8(M, N) A, bool(N) B) -> (Y) { Y(i) min=! A(i, j) < 99 || B(j) }";
    check("M=40, N=131", &format!("# integers: 0..100\n{last_differs}"), bytes_wide(1));
}

#[test]
fn values_that_fit_a_narrow_type_are_not_narrowed_again() {
    let absent = [
        ("def f(bfloat16(N) A) -> (Y) { Y(i) = bfloat16(A(i)) }", "vpaddd"),
        ("def f(uint8(N, 3) A) -> (Y) { Y(i, c) = A(i, 2 - c) }", "vpand"),
        ("def f(bool(N, N) A) -> (Y) { Y(i) +=! A(i, j) }", "vpcmpeqd"),
    ];
    for (source, instruction) in absent {
        check("N=77", source, |_| true);
        let text = assembly(&case("N=256", source), Isa::Avx2);
        assert!(!text.contains(instruction), "{text}");
    }
}

#[test]
fn the_root_of_a_sum_that_cannot_be_small_needs_no_check() {
    let source = |least: &str| {
        format!("def f(float(N) A, float(N) B) -> (Y) {{ Y(i) = rsqrt(A(i) * A(i) + B(i) * B(i) + {least}) }}")
    };
    for (least, is_checked) in [("0.01", false), ("1e-40", true), ("-1.0", true), ("B(i)", true)] {
        check("N=77", &source(least), |_| true);
        assert_eq!(assembly(&case("N=64", &source(least)), Isa::Avx2).contains("vsqrtps"), is_checked, "{least}");
    }
    let (a, b) = (array![0.0, 3.0, 1e19, 1e30, f32::NEG_INFINITY, f32::NAN], Array1::<f32>::zeros(6));
    let y: Array1<f32> = Program::parse(&source("0.25")).unwrap().kernel("f").unwrap().run((&a, &b)).unwrap();
    for (a, y) in a.iter().zip(y) {
        let expected = 1.0 / (a * a + 0.25).sqrt();
        assert!((y - expected).abs() <= 3e-7 * expected || y.is_nan() && a.is_nan(), "{a} gives {y}");
    }
}

#[test]
fn a_short_vector_of_products_masks_its_factors_and_not_its_sums() {
    let source = |term: &str| format!("def f(float(M, K) A, float(M, K) B) -> (Y) {{ Y(m) +=! {term} }}");
    for term in ["A(m, k) * B(m, k)", "exp(A(m, k)) * (B(m, k) + 1)", "1 / (abs(A(m, k)) + 1) * log(abs(B(m, k)) + 2)"]
    {
        check("M=3, K=45", &source(term), |_| true);
    }
    for isa in [Isa::Avx2, Isa::Avx512] {
        let code = assembly(&case("M=1, K=45", &source("A(m, k) * B(m, k)")), isa);
        assert!(code.contains("vfmadd") && !code.contains("blend"), "{code}");
    }
}
