//! Guards, wraps, reshapes, channels and gathers.

use tcomp::internals::schedule::Schedule;
use tcomp::internals::schedule::plan::Nest;
use tcomp::{Isa, Options};

use super::{any_nest, assembly, assert_fires, case, check, nests, says};
use crate::corpus::assert_close;

#[test]
fn a_concatenation_is_cut_into_plain_copies() {
    let source = "def f(float(H, M) A, float(H, N) B) -> (Y) {
        Y(i, j) = j < M ? A(i, j) : B(i, j - M) where j in 0:M + N }";
    for sizes in ["H=3, M=37, N=50", "H=3, M=100, N=1"] {
        check(sizes, source, |schedule| nests(&schedule.steps).len() == 2 && !says("checks")(schedule));
    }
}

#[test]
fn a_roll_is_cut_where_it_wraps() {
    let source = "def f(float(H, W) A) -> (Y) {
        Y(i, j) = A((i + H / 2) % H, (j + W / 3) % W) where i in 0:H, j in 0:W }";
    check("H=35, W=67", source, |schedule| nests(&schedule.steps).len() == 4);
}

#[test]
fn the_pieces_of_a_temporary_leave_each_other_alone() {
    let source = "def f(float(H, M) A, float(H, N) B) -> (Y) {
        T(i, j) = j < M ? exp(A(i, j)) : exp(B(i, j - M)) where j in 0:M + N
        Z(i) +=! T(i, j)    Y(i, j) = T(i, j) / Z(i) }";
    check("H=40, M=19, N=21", source, |schedule| nests(&schedule.steps).len() >= 4);
}

#[test]
fn a_reshape_reads_consecutive_elements() {
    let source = "def f(float(C, H, W) A) -> (Y) { Y(p) = A(p / (H * W), p / W % H, p % W) where p in 0:C * H * W }";
    let is_linear = any_nest(|nest| {
        nest.stage.loads().all(|(_, load)| load.subscripts[2].exact().is_some_and(|size| size.as_symbol().is_some()))
    });
    check("C=3, H=5, W=7", source, is_linear);
}

#[test]
fn channels_are_moved_as_whole_pixels() {
    for ty in ["uint8", "int8", "int16", "float", "double"] {
        for channels in 2..=4 {
            let last = channels - 1;
            let source = format!(
                "# integers: -100..100\ndef f({ty}(N, {channels}) A, {ty}({channels}, N) B) -> (Pixels, Planes) {{
                    Pixels(i, c) = max(B(c, i), A(i, {last} - c))    Planes(c, i) = A(i, c) + B(c, i) }}"
            );
            check("N=75", &source, |_| true);
        }
    }
    let planes = case("N=1024", "def f(uint8(3, N) A) -> (Y) { Y(i, c) = A(c, i) }");
    assert_eq!(assembly(&planes, Isa::Avx2).matches("vpextrb").count(), 0);
}

#[test]
fn channels_that_are_written_one_by_one_take_one_pass() {
    let source = "def f(float(N) A) -> (Y, Z) {
        float(N, 3) Y    Y(i, 0) = A(i)    Y(i, 1) = 2 * A(i)    Y(i, 2) = -A(i)
        float(2 * N) Z    Z(2 * i) = A(i)    Z(2 * i + 1) = 1 - A(i) }";
    check("N=45", source, |schedule| nests(&schedule.steps).len() == 2);
}

#[test]
fn what_is_replaced_unread_is_not_filled() {
    let parts = "def f(float(H, N) A) -> (Y) { float(H, 2 * N) Y    Y(i, j) = A(i, j)    Y(i, N + j) = -A(i, j) }";
    check("H=3, N=19", parts, |schedule| nests(&schedule.steps).len() == 2);
    let gap = parts.replace("2 * N)", "2 * N + 5)").replace("N + j", "N + 2 + j");
    check("H=3, N=19", &gap, |schedule| nests(&schedule.steps).len() == 3);
    let ahead = "def f(float(N) A) -> (Y) { float(N) Y    for t in 0:N { Y(t) = pad(Y(t + 1), 1) + A(t) } }";
    check("N=19", ahead, |schedule| nests(&schedule.steps).len() == 2);
    check("N=19", &ahead.replace("t + 1", "t - 1"), |schedule| nests(&schedule.steps).len() == 1);
}

#[test]
fn a_gather_reads_its_list_of_indices() {
    let source = "# integers: 0..9\ndef f(float(M) A, int32(N) At) -> (Y) { Y(i) = exp(A(At(i))) }";
    check("M=9, N=64", source, |_| true);
    assert!(!assembly(&case("M=9, N=64", source), Isa::Avx2).contains("vgather"));
}

#[test]
fn a_large_transpose_uses_whole_lines() {
    let source = "def f(float(M, N) A) -> (Y) { Y(j, i) = A(i, j) }";
    check("M=300, N=270", source, any_nest(|nest| nest.tile.unroll.contains(&16)));
}

#[test]
fn the_interior_of_a_grid_is_written_in_aligned_vectors() {
    let source = "def f(float(H, W) A) -> (Y) {
        float(H, W) Y    Y(i, j) = A(i, j - 1) + A(i, j + 1) where i in 0:H, j in 1:W - 1 }";
    check("H=3, W=160", source, |_| true);
    let text = assembly(&case("H=3, W=160", source), Isa::Avx2);
    assert!(text.contains("+0x20], ymm") && !text.contains("+0x24], ymm"), "{text}");
}

#[test]
fn the_ends_of_clamped_rows_are_computed_apart() {
    let source = "def f(float(H, W) X) -> (Y) {
        Y(y, x) = X(y, max(x - 2, 0)) + X(min(y + 1, H - 1), min(x + 3, W - 1))
            where y in 0:H, x in 0:W }";
    check("H=5, W=300", source, |schedule| nests(&schedule.steps).len() == 3);
}

#[test]
fn an_enlargement_reads_each_element_once() {
    let source = "def f(float(N) A) -> (Y) { Y(i) = A(i / 2) }";
    check("N=37", source, |_| true);
    assert!(!assembly(&case("N=64", source), Isa::Avx2).contains("vinsertps"));
}

#[test]
fn the_lanes_suit_every_piece() {
    let source = "def f(float(M, K) A, uint64(N) At) -> (Y) { Y(i) = i < K ? A(At(i), i) : 1 where i in 0:N }";
    check("M=4, K=20, N=100", source, |schedule| nests(&schedule.steps).len() == 2);
}

#[test]
fn a_buffer_that_only_a_loop_fills_is_not_lent_within_that_loop() {
    let source = "def f(float(N, M) X) -> (Y) {
        float(N, M) T
        for t in 0:M {
            A(i, j) = X(i, j) * t    s max=! A(i, j) * A(N - 1 - i, j)
            T(i, t) = pad(T(i, t - 1), 0) + X(i, t) * s
        }
        Y(i) +=! T(i, j) }";
    let case = case("N=40, M=12", source);
    let expected = case.run(&Options::new().interpret(true)).unwrap();
    for fuse in [false, true] {
        assert_close(&case.run(&Options::new().fuse(fuse)).unwrap(), &expected, source);
    }
}

#[test]
fn a_guarded_stencil_is_cut_into_its_frame_and_its_inside() {
    let stencil = "X(i - 1, j) + X(i + 1, j) + X(i, j - 1) + X(i, j + 1)";
    let values = [
        format!("i > 0 && i < M - 1 && j > 0 && j < N - 1 ? {stencil} : X(i, j)"),
        format!("i == 0 || i == M - 1 || j == 0 || j == N - 1 ? 7 : {stencil}"),
    ];
    for value in values {
        let source = format!("def f(float(M, N) X) -> (Y) {{ Y(i, j) = {value} where i in 0:M, j in 0:N }}");
        let is_unchecked = |nest: &&Nest| nest.stage.loads().all(|(_, load)| load.unproved == 0);
        check("M=61, N=83", &source, |schedule| nests(&schedule.steps).into_iter().filter(is_unchecked).count() == 5);
        ["M=1, N=5000", "M=2, N=3000"].into_iter().for_each(|sizes| check(sizes, &source, |_| true));
    }
}

#[test]
fn sums_of_rows_and_of_columns_share_one_pass() {
    let (rows, columns) = ("Q(i) +=! A(i, j) * P(j)", "S(j) +=! A(i, j) * R(i)");
    let source = |body: &str| format!("def f(float(M, N) A, float(N) P, float(M) R) -> (Q, S) {{ {body} }}");
    let is_one_pass = |schedule: &Schedule| {
        schedule
            .to_string()
            .split("in parallel")
            .any(|part| part.contains("chunk_tile") && part.contains("    Q\n") && part.contains("    S\n"))
    };
    let bodies =
        [format!("{rows} {columns}"), format!("{columns} {rows}"), format!("{rows} S(j) max=! A(i, j) * Q(i)")];
    for body in bodies {
        let case = case("M=1061, N=523", &source(&body));
        assert_fires(&case, is_one_pass);
        assert_close(&case.run(&Options::new()).unwrap(), &case.run(&Options::new().interpret(true)).unwrap(), &body);
    }
    let reversed = source(&format!("{rows} S(j) +=! A(i, j) * Q(M - 1 - i)"));
    assert_fires(&case("M=1061, N=523", &reversed), |schedule| !is_one_pass(schedule));
}

#[test]
fn chunks_keep_whole_vectors_of_a_row() {
    let source = "def f(float(C, H, W, N) X, float(C, P, Q, N) G) -> (D) {
        D(c, r, s) +=! X(c, y + r, x + s, n) * G(c, y, x, n) }";
    let has_long_vectors = |nest: &Nest| nest.stage.axes.len() == 7 && nest.tile.lanes >= 4;
    assert_fires(&case("C=18, H=23, W=20, P=21, Q=18, N=457", source), any_nest(has_long_vectors));
}

#[test]
fn the_patches_of_a_scatter_exist_a_tile_at_a_time() {
    let scatter = |n: &str, c: &str| format!("X({n}, {c}, 2 * y + r, 2 * x + s) += G(n, o, y, x) * K(o, c, r, s)");
    let bodies = [
        format!("float(N, C, 2 * H + 1, 2 * W + 1) X  {}", scatter("n", "c")),
        format!("float(N, 2 * C, 2 * H + 1, 2 * W + 1) X  {}", scatter("N - 1 - n", "C + c")),
        format!(
            "X(n, c, y, x) = G(n, 0, 0, 0) where c in 0:C, y in 0:40, x in 0:40  {} where n in 1:N",
            scatter("n", "c")
        ),
    ];
    let is_tiled = |schedule: &Schedule| schedule.tiled.iter().any(|(name, _)| name == "X_patches");
    for body in bodies {
        let source = format!("def f(float(N, O, H, W) G, float(O, C, 3, 3) K) -> (X) {{ {body} }}");
        assert_fires(&case("N=32, O=24, C=40, H=14, W=9", &source), is_tiled);
    }
}

#[test]
fn the_taps_of_a_scatter_run_on_one_image_at_a_time() {
    let source = "def f(int32(N, O, W) G, int32(O, C, 3) K) -> (int32(N, C, W + 2) X) {
        X(n, c, x + s) +=! G(n, o, x) * K(o, c, s) }";
    check("N=17, O=3, C=19, W=131", source, says("n_slice in 0:17"));
}

#[test]
fn a_table_of_all_triples_is_not_packed() {
    let source = "def f(float(N) U) -> (Y) { Y(i) max=! U(i) + U(l) * U(m) * U(n) }";
    assert_fires(&case("N=1000", source), |schedule| super::workspace(schedule) < 1 << 24);
}

#[test]
fn every_other_element_is_stored_under_a_mask() {
    for (ty, step) in [("float", 2), ("int32", 3), ("double", 4)] {
        let source = format!("def f({ty}(N) X, inout {ty}({step} * N) Y) -> () {{ Y({step} * i + 1) += X(i) * X(i) }}");
        check("N=75", &source, |_| true);
        let text = assembly(&case("N=256", &source), Isa::Avx512);
        assert!(text.contains("{k") && !text.contains("vextract"), "{text}");
    }
}

#[test]
fn a_reduction_down_columns_from_memory_runs_inside_that_along_rows() {
    // Its caches are small, so a tensor that comes from memory is small too.
    let machine = tcomp::Machine::SKYLAKE;
    for (body, fires) in [
        ("Q(i) +=! A(i, j) * P(j)  S(j) +=! A(i, j) * R(i)", true),
        ("Q(i) max=! A(i, j)  S(j) +=! A(i, j)", true),
        // The sums along rows overflow before they are scaled, and so run again.
        ("Q(i) +=! abs(A(i, j)) * 1e308 / (1e8 + R(i))  S(j) +=! A(i, j) * A(i, j)", true),
        ("Q(i) +=! A(i, j) * P(j)  S(j) +=! A(i, j) * Q(i)", false),
    ] {
        let source = format!("def f(double(M, N) A, double(N) P, double(M) R) -> (Q, S) {{ {body} }}");
        let case = case("M=1061, N=1051", &source);
        let options = Options::new().machine(machine);
        let kernel = tcomp::Program::parse(&source).unwrap().kernel_with("f", &options).unwrap();
        let explained = case.call(&kernel).unwrap().explain().unwrap();
        assert_eq!(explained.contains("on the elements of each step"), fires, "{explained}");
        assert_close(&case.run(&options).unwrap(), &case.run(&Options::new().fuse(false)).unwrap(), body);
    }
}

#[test]
fn a_strided_read_takes_the_fewest_shuffles_and_no_gather_for_its_last_lanes() {
    let source = "def f(float(M, 2 * N) X, float(M, N) W) -> (Y) { Y(m) +=! X(m, 2 * n) * W(m, n) }";
    for length in [17, 18, 19, 32, 34] {
        let sizes = format!("M=9, N={length}");
        check(&sizes, source, |_| true);
        let text = assembly(&case(&sizes, source), Isa::Avx512);
        assert!(!text.contains("vgather"), "{text}");
    }
    let every_other = "def f(float(N) X) -> (Y) { Y(n) = X(2 * n) }";
    let text = assembly(&case("N=32", every_other), Isa::Avx512);
    assert_eq!(text.matches("vperm").count(), 1, "{text}");
}

#[test]
fn a_padded_read_with_a_short_stride_needs_no_gather() {
    for step in [2, 3] {
        let source =
            format!("def f(float(N) X) -> (Y) {{ Y(i) = pad(X({step} * i - 1), 5) where i in 0:N / {step} + 2 }}");
        check("N=61", &source, |_| true);
        for isa in [Isa::Avx2, Isa::Avx512] {
            let text = assembly(&case("N=61", &source), isa);
            assert!(!text.contains("vgather"), "{text}");
        }
    }
}

#[test]
fn short_rows_are_updated_in_place_with_no_masked_store() {
    for (ty, length) in [("float", 13), ("double", 23), ("uint8", 15), ("half", 7)] {
        let source = format!("def f(inout {ty}(N, D) A, {ty}(N) B) -> () {{ A(n, d) = max(A(n, d), B(n)) }}");
        let sizes = format!("N=40, D={length}");
        check(&sizes, &source, |_| true);
        let text = assembly(&case(&sizes, &source), Isa::Avx512);
        assert!(!text.contains("]{k"), "{text}");
    }
}

#[test]
fn a_filter_with_clamps_reads_long_rows_where_they_are() {
    let source = "def f(float(H, W) X) -> (float(H, W) Y) {
        Y(y, x) +=! X(clamp(y + u - 2, 0, H - 1), clamp(x + v - 2, 0, W - 1)) where u in 0:5, v in 0:5 }";
    assert_fires(&case("H=500, W=1301", source), |schedule| !says("(packed)")(schedule));
}
