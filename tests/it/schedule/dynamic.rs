//! What is done for fixed sizes is done when they are not known.

use tcomp::ndarray::{Array1, Array2};
use tcomp::{Isa, Machine, Options, Program, Stage};

use super::{MATMUL, case, check};
use crate::corpus::{Case, assert_close};

fn kernel(case: &Case) -> tcomp::Kernel {
    Program::parse(&case.source).unwrap().kernel_with("f", &Options::new().all_dynamic()).unwrap()
}

/// Checks the answer at each of some sizes, and gives the loops for all sizes.
fn loops(sizes: &[&str], source: &str) -> String {
    sizes.iter().for_each(|sizes| check(sizes, source, |_| true));
    let case = case(sizes[0], source);
    let text = case.call(&kernel(&case)).unwrap().explain().unwrap().to_string();
    text[text.find("loops:").unwrap()..text.find("stored whole").unwrap()].to_owned()
}

fn assembly_for_any_size(source: &str) -> String {
    let kernel = Program::parse(source).unwrap().kernel_with("f", &Options::new().isa(Isa::Avx2)).unwrap();
    kernel.call().emit(Stage::Asm).unwrap()
}

#[test]
fn each_tile_packs_its_own_image_where_a_shared_one_would_save_little() {
    let source = "def f(float(C, T) X, float(C, K) W) -> (Y) {
        Y(i) +=! pad(X(c, i / 256 - q), 0) * W(c, 256 * q + i % 256) where q in 0:K / 256, i in 0:256 * (T - 1) + K }";
    check("C=5, T=7, K=512", source, |_| true);
    for isa in [Isa::Avx2, Isa::Avx512] {
        let options = Options::new().isa(isa).machine(Machine::ZEN5).all_dynamic();
        let kernel = Program::parse(source).unwrap().kernel_with("f", &options).unwrap();
        let text = kernel.call().explain().unwrap().to_string();
        assert!(text.contains("stored whole: none") && text.contains("X (packed)"), "{text}");
    }
}

#[test]
fn an_axis_that_subscripts_take_apart_runs_as_two() {
    let sizes = ["C=3, H=17, W=19", "C=2, H=1, W=32", "C=0, H=2, W=3", "C=2, H=0, W=3"];
    for body in [
        "Y(p) = A(p / (H * W), p % (H * W) / W, p % W) + p where p in 0:C * H * W",
        "Y(h, d) = A(d / W, h, d % W) where d in 0:C * W",
        "Y(c, y, x) = A(c, y / W, x / H) where y in 0:H * W, x in 0:W * H",
        "Y(p) +=! A(c, p / W, p % W) * A(c, p % H, 0) where p in 0:H * W",
    ] {
        let text = loops(&sizes, &format!("def f(float(C, H, W) A) -> (Y) {{ {body} }}"));
        assert!(text.contains("_within") && !text.contains("checks subscripts"), "{text}");
    }
}

#[test]
fn a_reshape_is_a_copy() {
    let source = "def f(float(H, W) A) -> (Y) { Y(p) = A(p / W, p % W) where p in 1:H * W - 1 }";
    let text = loops(&["H=5, W=7"], &source.replace("(Y)", "(float(H * W) Y)"));
    assert!(text.contains("lanes at a time") && !text.contains("checks subscripts"), "{text}");
}

#[test]
fn a_wide_periodic_window_reads_vectors() {
    let source = "def f(float(N) A, float(K) B) -> (Y) { Y(i) +=! A((i + k - 5) % N) * B(k) where i in 0:N }";
    let text = loops(&["N=99, K=11", "N=3, K=40", "N=1, K=9", "N=0, K=2"], source);
    assert!(text.lines().any(|line| line.contains("for i ") && line.contains("lanes at a time")), "{text}");
}

#[test]
fn a_roll_by_any_amount_is_cut_where_it_wraps() {
    for sign in ["+", "-"] {
        let source = format!("def f(float(N) A, size S) -> (Y) {{ Y(i) = A((i {sign} S) % N) where i in 0:N }}");
        let text = loops(&["N=99, S=40", "N=35, S=1000", "N=8, S=0", "N=1, S=3", "N=0, S=2"], &source);
        assert_eq!(text.matches("lanes at a time").count(), 2, "{text}");
    }
}

#[test]
fn a_box_of_any_radius_is_separated() {
    let source = "def f(float(H, W) A, size R) -> (Y) {
        Y(y, x) +=! pad(A(y + u, x + v), 0) where u in -R:R + 1, v in 1 - R:R, y in 0:H, x in 0:W }";
    let text = loops(&["H=9, W=35, R=3", "H=4, W=5, R=9", "H=4, W=5, R=0", "H=3, W=0, R=2"], source);
    assert!(text.contains("Y_partial"), "{text}");
}

#[test]
fn windows_with_unknown_steps_leave_work_for_threads() {
    for body in [
        "Y(c, i) +=! A(c, i + S * k) * B(c, k) where i in 0:N - S * K",
        "Y(c, i) +=! A(c, S * i + k) * B(c, k) where i in 0:(N - K) / S",
    ] {
        let source = format!("def f(float(C, N) A, float(C, K) B, size S) -> (Y) {{ {body} }}");
        let text = loops(&["C=3, N=99, K=5, S=2"], &source);
        assert!(text.contains("in parallel") && !text.contains("chunk"), "{text}");
    }
}

#[test]
fn a_transposed_operand_is_packed_by_shuffles() {
    let source = "def f(float(M, K) A, float(N, K) B) -> (C) { C(m, n) +=! A(m, k) * B(n, k) }";
    loops(&["M=9, K=37, N=53"], source);
    assert!(assembly_for_any_size(source).contains("vperm2f128"));
}

#[test]
fn huge_shifts_and_steps_inside_a_remainder_are_right() {
    for body in [
        "Y(i) = A((i + 2305843009213693952) % N) where i in 0:N",
        "Y(i) = A((i + S * S) % N) where i in 0:N",
        "Y(i) +=! A((i + S * S + k) % N) where i in 0:N, k in 0:K",
        "Y(i) +=! A((i + S * S * k) % N) where i in 0:N, k in 0:K",
        "Y(i) +=! float((i + S * S * k) % N) where i in 0:N, k in 0:K",
        "float(N) Y  Y((i + S * S * k) % N) += A(i) where k in 0:K",
    ] {
        let case = case("N=77, S=1000000000, K=7", &format!("def f(float(N) A, size S, size K) -> (Y) {{ {body} }}"));
        let expected = case.run(&Options::new().interpret(true)).unwrap();
        for dynamic in [&[][..], &["N"], &["K"], &["N", "K"], &["S"]] {
            assert_close(&case.run(&Options::new().dynamic(dynamic.iter().copied())).unwrap(), &expected, body);
        }
    }
}

#[test]
fn a_window_with_no_points_needs_no_temporary() {
    let source = "def f(float(H, W) A, size R, size Q) -> (Y) {
        Y(y, x) +=! pad(A(y + u, x + v), 0) where u in 0:R, v in 0:Q, y in 0:H, x in 0:W }";
    check("H=0, W=9, R=3, Q=2147483647", source, |_| true);
}

#[test]
fn a_product_with_few_rows_packs_nothing() {
    for b in ["B(k, n)", "B(n, k)"] {
        let source = format!("def f(float(M, K) A, float(K, K) B) -> (C) {{ C(m, n) +=! A(m, k) * {b} }}");
        let text = loops(&["M=1, K=37", "M=0, K=9", "M=12, K=35", "M=13, K=35"], &source);
        let (few, many) = text.split_once("for many").unwrap();
        assert!(few.contains("for few") && !few.contains("(packed)") && many.contains("(packed)"), "{text}");
    }
}

#[test]
fn threads_share_the_heads_of_one_token_that_attends_to_a_cache() {
    let source = "def f(float(T, 3, 3, 64) Q, half(3, 2048, 64) K, half(3, 2048, 64) V, size Past) -> (O, Most) {
        Dot(g, t, q, s) +=! Q(t, g, q, e) * K(g, s, e) where s in 0:Past + T
        S(g, t, q, s) = s <= Past + t ? Dot(g, t, q, s) : -inf    Top(g, t, q) max=! S(g, t, q, s)
        E(g, t, q, s) = exp(S(g, t, q, s) - Top(g, t, q))    Z(g, t, q) +=! E(g, t, q, s)
        O(t, g, q, e) +=! E(g, t, q, s) * V(g, s, e) / Z(g, t, q) where s in 0:Past + T
        Most(t) max=! O(t, g, q, e) }";
    let text = loops(&["T=2, Past=17"], source);
    let (few, _) = text.split_once("for many").unwrap();
    assert!(few.contains("g_tile") && !few.contains("(packed)"), "{text}");
}

#[test]
fn the_schedule_for_few_rows_takes_no_room_from_many() {
    let source = "def f(float(M, D) A, float(N, D) B) -> (Y) {
        S(m, n) +=! abs(A(m, d) - B(n, d))    Least(m) min=! S(m, n)    Y(m) +=! S(m, n) - Least(m) }";
    assert!(loops(&["M=2, N=50, D=9", "M=40, N=50, D=9"], source).contains("for few"));
    let (kernel, points) = (kernel(&case("M=1, N=1, D=1", source)), Array2::<f32>::zeros((20_000, 2)));
    let footprint = kernel.prepare((&points, &points), &mut Array1::<f32>::zeros(20_000)).unwrap();
    assert!(footprint.workspace_bytes / footprint.threads < 20_000 * 1_000, "{footprint:?}");
}

#[test]
fn a_short_row_is_stored_without_a_mask() {
    for ty in ["float", "double", "uint8", "half"] {
        let source = format!("def f({ty}(N, K) A, {ty}(N) B) -> (Y) {{ Y(n, k) = {ty}(A(n, k) * 0.5 + B(n)) }}");
        let sizes = [1, 2, 3, 5, 6, 7].map(|k| format!("N=5, K={k}"));
        loops(&sizes.each_ref().map(String::as_str), &source);
        let text = assembly_for_any_size(&source);
        assert!(!text.contains("vmaskmovps [") && !text.contains("vmaskmovpd ["), "{text}");
    }
}

#[test]
fn huge_numbers_that_do_not_overflow_are_exact() {
    for body in [
        "Y(i) = A(i * 31 % 2305843009213693951 % N)",
        "Y(i) = A(i * 65537 % 35184372088839 % N)",
        "Y(i) = A(i % 2305843009213693952)",
        "Y(i) = A((i + S % 17) % 4294967295 % N)",
        "Y(i) = A(min(i, 9223372036854775807))",
        "Y(i) = A(clamp(i + 2305843009213693952, 0, N - 1))",
        "Y(i) +=! j > i - S ? A(j) : 0",
        "Y(i) +=! S - j >= i && -S < i - j ? A(j) : 0",
    ] {
        let source = format!("def f(float(N) A, size S) -> (Y) {{ {body} where i in 0:N }}");
        check(&format!("N=19, S={}", i64::MAX), &source, |_| true);
        check("N=19, S=3", &source, |_| true);
    }
    let band = "def f(float(N) A, size S) -> (Y) { Y(i) +=! j <= S && j - i < S ? A(j) : 0 where i in 0:N }";
    for (length, far) in itertools::iproduct!([2, 19, 40], [0, i64::MAX]) {
        check(&format!("N={length}, S={far}"), band, |_| true);
    }
    let ragged = "def f(float(N) A, int64(M) At) -> (Y) {
        Y(i) +=! k < N - 2 ? A(2 * k + 1) * (k - 5) : 1 where k in At(i):At(i + 1) + 3, i in 0:M - 1 }";
    check("N=19, M=9", ragged, |_| true);
}

#[test]
fn a_checked_subscript_that_overflows_is_an_error() {
    for body in [
        "Y(i) = A(min(i * S * S, N - 1)) where i in 0:4",
        "Y(i) = pad(A(min(i * S * S, N - 1)), 7) where i in 0:4",
        "Y(i) = pad(A(i * (S + 1) * (S + 1)), 7) where i in 0:N",
        "float(N) Y  Y(min(i * S * S, N - 1)) += 1 where i in 0:4",
        "float(N) Y  for k in 0:9 { Y(i) += A(clamp(2 * S * (S + 2) + 1 - i - k, 0, N - 1)) where i in 0:N }",
    ] {
        let case = case("N=40, S=2147483647", &format!("def f(float(N) A, size S) -> (Y) {{\n{body} }}"));
        let error = case.run(&Options::new().all_dynamic()).unwrap_err().to_string();
        assert!(error.contains("overflows") && error.contains(":3:"), "{error}");
    }
}

#[test]
fn a_sum_of_bytes_runs_in_32_bits_when_it_is_too_short_to_wrap() {
    let source = "def f(int8(M, K) A, int8(K, N) B) -> (C) { C(m, n) +=! A(m, k) * B(k, n) }";
    let text = loops(&["M=33, K=67, N=41", "M=1, K=140000, N=2"], source);
    assert!(text.contains("for short") && text.contains("for long"), "{text}");
    let assembly = assembly_for_any_size(source);
    assert!(assembly.contains("vpmaddwd") || assembly.contains("vpdp"));

    let in_a_loop = "def f(uint8(T, N) A) -> (S) { S(n) = 0 where n in 0:N  for t in 0:T { S(n) += A(t, n) } }";
    for (source, sizes) in [(source, "M=33, K=67, N=41"), (in_a_loop, "T=100, N=40")] {
        let case = case(sizes, source);
        let fixed = Program::parse(source).unwrap().kernel("f").unwrap();
        let text = case.call(&fixed).unwrap().emit(Stage::Ir { generic: false }).unwrap();
        assert!(!text.contains("i64 ") && !text.contains("narrow"), "{text}");
    }
}

#[test]
fn short_rows_have_loops_of_their_own() {
    let source = "def f(float(N, D) X) -> (Y, S) { S(n) +=! X(n, d) * X(n, d)    Y(n, d) = X(n, d) / (S(n) + 1) }";
    let kernel = kernel(&case("", source));
    let text = kernel.call().explain().unwrap();
    assert!(kernel.isa() == Isa::Portable || text.contains("other loops run if D is 1, 2, 3, 4, 5 to "), "{text}");
    for length in [0, 1, 2, 3, 4, 5, 8, 9, 16, 17, 31, 32, 33] {
        let case = case(&format!("N=301, D={length}"), source);
        let found = case.run_kernel(&kernel, case.inputs(&kernel).unwrap()).unwrap();
        assert_close(&found, &case.run(&Options::new().interpret(true)).unwrap(), &format!("D={length}"));
    }
    for source in [super::MATMUL, "def f(float(N, D) X) -> (Y) { Y(n, d) = 2 * X(n, d) }"] {
        assert!(!self::kernel(&case("", source)).call().explain().unwrap().contains("other loops"), "{source}");
    }
}

#[test]
fn a_period_need_not_divide_the_length() {
    for period in ["S", "16", "2"] {
        let source = format!(
            "def f(float(C, T) X, float(C, K) W, size S) -> (Y) {{
                Y(i) +=! pad(X(c, i / {period} - q), 0) * W(c, {period} * q + i % {period})
                    where q in 0:K / {period}, i in 0:{period} * (T - 1) + K }}"
        );
        let text = loops(&["C=3, T=5, K=37, S=7", "C=2, T=1, K=3, S=5"], &source);
        assert!(text.contains("i_within"), "{text}");
    }
}

#[test]
fn the_usual_filters_get_schedules_of_their_own() {
    let dense = "Y(f, y, x) +=! X(c, y + r, x + s) * K(f, c, r, s)";
    let depthwise = "Y(c, y, x) +=! X(c, y + r, x + s) * K(0, c, r, s)";
    for (body, sides) in [(dense, "3"), (depthwise, "3, 5")] {
        let source = format!("def f(float(C, H, W) X, float(F, C, R, S) K) -> (Y) {{ {body} }}");
        let sizes = ["R=3, S=3", "R=5, S=5", "R=3, S=5", "R=4, S=3", "R=0, S=3"];
        let cases = sizes.map(|taps| case(&format!("C=2, H=9, W=29, F=17, {taps}"), &source));
        for isa in [Isa::Avx2, Isa::Avx512] {
            let options = Options::new().isa(isa).all_dynamic();
            let kernel = Program::parse(&source).unwrap().kernel_with("f", &options).unwrap();
            let text = cases[0].call(&kernel).unwrap().explain().unwrap().to_string();
            assert!(text.contains(&format!("other loops run if R = S is {sides}\n")), "{text}");
        }
        assert_all_agree(&cases, &Options::new().all_dynamic());
    }
}

/// Checks the answers of one kernel to some cases.
fn assert_all_agree(cases: &[Case], options: &Options) {
    let kernel = Program::parse(&cases[0].source).unwrap().kernel_with("f", options).unwrap();
    for case in cases {
        let expected = case.run(&Options::new().interpret(true)).unwrap();
        assert_close(&case.run_kernel(&kernel, case.inputs(&kernel).unwrap()).unwrap(), &expected, &case.source);
    }
}

#[test]
fn what_whole_tiles_leave_over_goes_in_smaller_ones() {
    let source = "def f(float(M, K) A, float(K, N) B) -> (Y) { Y(m, n) +=! A(m, k) * B(k, n) }";
    let cases: Vec<Case> = (13..29).map(|m| case(&format!("M={m}, K=3, N={}", 9 * m - 110), source)).collect();
    assert_all_agree(&cases, &Options::new().all_dynamic());
    let assembly = assembly_for_any_size(source);
    let products: Vec<usize> = assembly.split("  j").map(|run| run.matches("vfmadd").count()).collect();
    assert!([12, 6, 1].iter().all(|count| products.contains(count)), "{products:?}");
}

#[test]
fn a_scatter_has_private_copies_only_in_calls_where_its_table_is_small() {
    let source = "def f(float(N, D) X, int32(N) At, size V) -> (float(V, D) Y) { Y(At(n) % V, d) +=! X(n, d) }";
    let cases = ["N=9000, D=9, V=5", "N=300, D=9, V=2000", "N=0, D=9, V=3"].map(|sizes| case(sizes, source));
    assert_all_agree(&cases, &Options::new().all_dynamic());
    let kernel = kernel(&cases[0]);
    let [small, large] = [(9000, 5), (300, 2000)].map(|(rows, table)| {
        let (x, at) = (Array2::<f32>::zeros((rows, 9)), Array1::<i32>::zeros(rows));
        kernel.prepare((&x, &at, table), &mut Array2::<f32>::zeros((table, 9))).unwrap().workspace_bytes
    });
    assert!(small >= 2 * 4 * 9 * 5 && large < 4 * 9 * 2000, "{small} and {large}");
}

#[test]
fn the_taps_of_a_filters_gradient_are_taken_to_be_few() {
    let source = "def f(float(N, C, H, W) X, float(N, O, P, Q) G) -> (D) {
        D(o, c, r, s) +=! X(n, c, y + r, x + s) * G(n, o, y, x) }";
    let text = loops(&["N=3, C=5, H=9, W=12, O=17, P=7, Q=10", "N=2, C=1, H=9, W=9, O=2, P=2, Q=1"], source);
    let mut of_taps = text.lines().filter(|line| line.contains("for r ") || line.contains("for s "));
    assert!(text.contains("chunk_tile") && of_taps.clone().count() > 1, "{text}");
    assert!(of_taps.all(|line| !line.contains("12 at a time")), "{text}");
}

#[test]
fn a_convolution_has_a_tile_for_few_channels() {
    let source =
        "def f(float(C, H, W) X, float(F, C, 3, 3) K) -> (Y) { Y(f, y, x) +=! X(c, y + r, x + s) * K(f, c, r, s) }";
    let sizes = ["C=3, F=16, H=4, W=14", "C=2, F=17, H=3, W=9", "C=2, F=5, H=3, W=5", "C=2, F=50, H=3, W=13"];
    loops(&sizes, source);
    let options = Options::new().isa(Isa::Avx512).machine(tcomp::Machine::SKYLAKE);
    let kernel = Program::parse(source).unwrap().kernel_with("f", &options).unwrap();
    let text = kernel.call().explain().unwrap().to_string();
    assert!(text.contains("two taps at a time, if F fits in one vector"), "{text}");
}

#[test]
fn any_number_of_rows_may_be_left_over() {
    let kernel = kernel(&case("M=1, K=5, N=40", MATMUL));
    for rows in 0..30 {
        let case = case(&format!("M={rows}, K=5, N=40"), MATMUL);
        let found = case.run_kernel(&kernel, case.inputs(&kernel).unwrap()).unwrap();
        assert_close(&found, &case.run(&Options::new().interpret(true)).unwrap(), &format!("{rows} rows"));
    }
}
