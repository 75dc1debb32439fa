//! Each thing that the scheduler does is done where it should be, for every instruction set, and gives the right answer.

mod arithmetic;
mod copies;
mod dynamic;
mod iterations;
mod machines;
mod normalise;
mod quantised;
mod ragged;
mod subscripts;
mod workers;

use tcomp::internals::base::{Arch, Size, Target};
use tcomp::internals::fuse::fuse;
use tcomp::internals::loops;
use tcomp::internals::schedule::plan::{Nest, Step};
use tcomp::internals::schedule::{Hints, Schedule, schedule};
use tcomp::internals::tc::Node;
use tcomp::{Isa, Options, Program, Stage};

use crate::corpus::{Case, assert_close};

const ISAS: [Isa; 3] = [Isa::Portable, Isa::Avx2, Isa::Avx512];

fn target(isa: Isa) -> Target {
    Target { fma: true, ..Target::new(Arch::X86_64, isa) }
}

fn scheduled(case: &Case, isa: Isa) -> Schedule {
    let mut func = case.specialised();
    func.narrow_sums();
    let (func, _) = fuse(func, None).unwrap();
    let params = func.params.iter().filter_map(|param| param.tensor());
    let row_major = |tensor| {
        let shape: &[Size] = &func.tensors[tensor].shape;
        (1..=shape.len()).map(|after| shape[after..].iter().cloned().product()).collect()
    };
    let strides: Vec<Vec<Size>> = params.chain(func.results.iter().map(|(_, tensor)| *tensor)).map(row_major).collect();
    schedule(func, &strides, &target(isa), &Hints::default(), loops::math::price)
}

fn nests(steps: &[Step]) -> Vec<&Nest> {
    steps.iter().flat_map(Step::nests).collect()
}

fn assembly(case: &Case, isa: Isa) -> String {
    let kernel = Program::parse(&case.source).unwrap().kernel_with(&case.name, &Options::new().isa(isa)).unwrap();
    case.call(&kernel).unwrap().emit(Stage::Asm).unwrap()
}

fn case(sizes: &str, source: &str) -> Case {
    Case::new(&format!("# sizes: {sizes}\n{source}"))
}

/// Checks that a schedule has some property on every instruction set.
#[track_caller]
fn assert_fires(case: &Case, fired: impl Fn(&Schedule) -> bool) {
    for isa in ISAS {
        let schedule = scheduled(case, isa);
        assert!(fired(&schedule), "for {isa:?}:\n{schedule}");
    }
}

/// The same, and that the kernel agrees with the interpreter wherever it can run, at fixed and dynamic sizes.
#[track_caller]
fn check(sizes: &str, source: &str, fired: impl Fn(&Schedule) -> bool) {
    let case = case(sizes, source);
    assert_fires(&case, fired);
    let expected = case.run(&Options::new().interpret(true)).unwrap();
    for isa in ISAS.into_iter().filter(|isa| Target::host(Some(*isa)).is_ok()) {
        assert_close(&case.run(&Options::new().isa(isa)).unwrap(), &expected, &format!("{source} for {isa:?}"));
    }
    assert_close(&case.run(&Options::new().all_dynamic()).unwrap(), &expected, source);
}

fn any_nest(test: impl Fn(&Nest) -> bool) -> impl Fn(&Schedule) -> bool {
    move |schedule| nests(&schedule.steps).into_iter().any(&test)
}

fn says(text: &'static str) -> impl Fn(&Schedule) -> bool {
    move |schedule| schedule.to_string().contains(text)
}

fn stores_nothing_whole(schedule: &Schedule) -> bool {
    schedule.stored.iter().all(|(name, _)| name.ends_with("(packed)"))
}

fn workspace(schedule: &Schedule) -> i64 {
    (&schedule.shared_bytes + &schedule.worker_bytes).as_constant().unwrap()
}

const MATMUL: &str = "def f(float(M, K) A, float(K, N) B) -> (C) { C(m, n) +=! A(m, k) * B(k, n) }";
const ATTENTION: &str = "def f(float(T, D) Q, float(T, D) K, float(T, D) V) -> (O) {
    Dot(i, j) +=! Q(i, d) * K(j, d)    S(i, j) = j <= i ? Dot(i, j) * rsqrt(D) : -inf    Mx(i) max=! S(i, j)
    E(i, j) = exp(S(i, j) - Mx(i))    Z(i) +=! E(i, j)    O(i, d) +=! E(i, j) / Z(i) * V(j, d) }";

#[test]
fn any_contraction_gets_a_register_tile() {
    let tiled = || any_nest(|nest| nest.tile.lanes > 1 && nest.tile.unroll.iter().product::<usize>() >= 8);
    check("M=37, K=53, N=71", MATMUL, tiled());
    check("M=37, K=53, N=71", &MATMUL.replace("+=! A(m, k) *", "min=! A(m, k) +"), tiled());
}

#[test]
fn an_operand_that_is_costly_or_lies_badly_is_packed_in_panels() {
    let source = "def f(float(M, K) A, float(N, K) B) -> (C) { C(m, n) +=! A(m, k) * tanh(B(n, k)) }";
    check("M=67, K=5, N=131", source, says("(packed)"));
    assert_fires(
        &case("M=512, K=512, N=512", MATMUL),
        any_nest(|nest| nest.views.values().any(|view| view.panel.is_some())),
    );
}

#[test]
fn a_small_matmul_packs_nothing_and_stays_on_one_thread() {
    check("M=16, K=16, N=16", MATMUL, |schedule| workspace(schedule) == 0 && !schedule.is_parallel());
}

#[test]
fn a_deep_contraction_is_cut_into_blocks() {
    let source =
        "def f(double(M, K) A, double(K, N) B) -> (C) { C(m, n) +=! A(m, k) * B(k, n)  C(m, n) = max(C(m, n), 0) }";
    assert_fires(&case("M=256, K=8192, N=256", source), says("k_block"));
    check("N=300, C=1030", "def f(float(N, C) X) -> (S) { S(c) max=! X(n, c) }", says("n_block"));
}

#[test]
fn a_long_reduction_with_few_results_is_shared_among_threads() {
    let source = "def f(float(N) A) -> (s, at) { s +=! A(i)  at argmax=! A(i) }";
    check("N=200003", source, |schedule| says("chunk_tile")(schedule) && schedule.is_parallel());
}

#[test]
fn a_histogram_is_made_in_private_copies() {
    let source = "# integers: 0..200\ndef f(uint8(N) A) -> (H) { int32(256) H  H(A(i)) += 1 }";
    check("N=150001", source, |schedule| says("chunk_tile")(schedule) && !says("checks")(schedule));
}

#[test]
fn short_rows_run_together_as_one() {
    let source = "def f(float(N, 3) X) -> (Y) { Y(n, c) = 2 * X(n, c) }";
    check("N=101", source, any_nest(|nest| nest.spans.iter().flatten().any(|span| span.len == 303.into())));
}

#[test]
fn a_transpose_is_done_in_registers() {
    let source = "def f(float(M, N) X) -> (Y) { Y(n, m) = X(m, n) }";
    check(
        "M=67, N=45",
        source,
        any_nest(|nest| nest.tile.lanes > 1 && (0..2).all(|axis| nest.tile.width(axis) >= nest.tile.lanes)),
    );
}

#[test]
fn a_transpose_of_round_sizes_goes_through_a_buffer() {
    let source = "def f(float(M, N) X, float(N) B) -> (Y) { Y(n, m) = X(m, n) + exp(B(n)) }";
    check("M=256, N=768", source, says("X (transposed)"));
    assert_fires(&case("M=1040, N=1040", source), |schedule| !says("X (transposed)")(schedule));
}

#[test]
fn a_transposed_map_that_is_too_long_to_unroll_goes_through_a_buffer() {
    let source = "def f(float(M, N) X, float(N, M) W) -> (Y) {
        Y(n, m) = pow(x, w) + pow(w, x) * sin(x) where x = abs(X(m, n)), w = abs(W(n, m)) }";
    check("M=67, N=150", source, says("X (transposed)"));
    assert_fires(&case("M=67, N=3", source), |schedule| !says("X (transposed)")(schedule));
}

#[test]
fn the_gradient_of_a_filter_packs_an_image_once_for_all_taps() {
    let source = "def f(float(N, C, H, W) X, float(N, O, H, W) G) -> (float(O, C, 3, 3) K) {
        K(o, c, r, s) +=! pad(X(n, c, y + r - 1, x + s - 1), 0) * G(n, o, y, x) }";
    let stores_no_image = |schedule: &Schedule| schedule.stored.iter().all(|(name, _)| name == "K");
    let has_all_taps = |nest: &Nest| nest.spans[3..5].iter().flatten().all(|span| span.most == 3.into());
    let sums_all_taps = any_nest(|nest| nest.stage.axes.len() == 8 && has_all_taps(nest));
    assert_fires(&case("N=32, C=64, O=64, H=32, W=32", source), |all| sums_all_taps(all) && stores_no_image(all));
    check("N=3, C=5, O=7, H=13, W=14", source, any_nest(|nest| nest.windows.is_empty() && nest.tile.lanes > 1));
}

#[test]
fn a_padded_image_is_transposed_as_it_is_packed() {
    let source = "def f(float(C, H, W) X, float(O, H, W) G) -> (float(O, C, 3, 1) K) {
        K(o, c, r, s) +=! pad(X(c, y + r - 1, x + s), 0) * G(o, y, x) }";
    let transposes = |nest: &Nest| {
        let rank = nest.stage.axes.len();
        nest.views[&nest.stage.outputs[0].tensor].panel.is_some() && nest.tile.vector != Some(rank - 1)
    };
    check("C=32, O=24, H=2, W=30", source, any_nest(transposes));
}

#[test]
fn a_contraction_fetches_the_next_tile_of_what_comes_from_memory() {
    let source = "def f(float(B, M, K) X, float(B, K, N) W) -> (Y) { Y(b, m, n) +=! X(b, m, k) * W(b, k, n) }";
    let fetches = any_nest(|nest| !nest.next_tile.is_empty());
    assert_fires(&case("B=8000, M=32, K=32, N=32", source), &fetches);
    assert_fires(&case("B=80, M=32, K=32, N=32", source), |schedule| !fetches(schedule));
}

#[test]
fn passes_along_and_down_long_rows_take_turns_block_by_block() {
    let source = "def f(float(M, N) A, float(N) P) -> (Q, S) { Q(i) +=! A(i, j) * P(j)  S(j) +=! Q(i) * A(i, j) }";
    let takes_turns = |step: &Step| match step {
        Step::Tiles { body, .. } => matches!(&body[..], [Step::Repeat { body, .. }] if body.len() == 2),
        _ => false,
    };
    check("M=259, N=2100", source, |schedule| schedule.steps.iter().any(takes_turns));
}

#[test]
fn a_mask_becomes_a_range_where_that_is_quicker() {
    for mask in ["j <= i", "j > i - 40 && j < i + 3"] {
        let source =
            format!("def f(float(N, N) L, float(N, E) X) -> (Y) {{ Y(i, e) +=! ({mask} ? L(i, j) : 0) * X(j, e) }}");
        check("N=101, E=32", &source, says("a range that varies"));
    }
}

#[test]
fn a_vast_result_is_streamed_at_any_alignment() {
    let source = "def f(float(N) X, size M) -> (Y) { Y(i, j) = X(j) + i where i in 0:M }";
    let (rows, columns) = (2100, 3001);
    let kernel =
        Program::parse(source).unwrap().kernel_with("f", &Options::new().machine(tcomp::Machine::ZEN3)).unwrap();
    let text = case(&format!("M={rows}, N={columns}"), source).call(&kernel).unwrap().emit(Stage::Loops).unwrap();
    assert_eq!(text.contains("stream "), kernel.isa() != Isa::Portable);
    let x = tcomp::ndarray::Array1::from_shape_fn(columns, |column| column as f32);
    let y: tcomp::ndarray::Array2<f32> = kernel.run((&x, rows as i64)).unwrap();
    assert!(y.as_slice().unwrap().iter().enumerate().all(|(at, y)| *y == (at / columns + at % columns) as f32));
}

#[test]
fn softmax_keeps_a_few_rows() {
    let source = include_str!("../../../examples/softmax.tc");
    check("N=101, D=301", source, stores_nothing_whole);
    assert_fires(&case("N=8192, D=1024", source), any_nest(|nest| !nest.prefetches.is_empty()));
}

#[test]
fn a_chain_of_layers_stays_in_cache() {
    let source = "def f(float(B, D) X, float(H, D) U, float(D, H) V) -> (Y) {
        S(b, h) +=! X(b, d) * U(h, d)    G(b, h) = erf(S(b, h))    Y(b, d) +=! G(b, h) * V(d, h) }";
    check("B=99, D=19, H=67", source, stores_nothing_whole);
    assert_fires(&case("B=512, D=256, H=1024", source), stores_nothing_whole);
}

#[test]
fn causal_attention_skips_masked_tiles() {
    let shrinks =
        |nest: &Nest| nest.spans[nest.stage.parallel_rank()..].iter().flatten().any(|span| span.lengths.is_none());
    check("T=149, D=9", ATTENTION, any_nest(shrinks));
    check("T=149, D=9", &ATTENTION.replace("j <= i", "j >= i"), any_nest(shrinks));
    let has_both_ends = |nest: &Nest| {
        let mut spans = nest.spans[nest.stage.parallel_rank()..].iter().flatten();
        spans.any(|span| [span.lo.clone(), &span.lo + &span.len].iter().all(|end| end.as_constant().is_none()))
    };
    for band in ["j <= i && j > i - 20", "abs(i - j) <= 9", "!(j > i + 3 || j < i - 30)"] {
        check("T=149, D=9", &ATTENTION.replace("j <= i", band), any_nest(shrinks));
        assert_fires(&case("T=999, D=9", &ATTENTION.replace("j <= i", band)), any_nest(has_both_ends));
    }
}

#[test]
fn a_scaled_factor_of_a_contraction_is_scaled_once() {
    check("T=149, D=9", ATTENTION, any_nest(|nest| nest.is_regrouped));
}

#[test]
fn workspace_grows_no_faster_than_the_input() {
    let n_body = "def f(float(T, D) P) -> (A) {
        R(i, j) +=! (P(j, c) - P(i, c)) * (P(j, c) - P(i, c))    A(i, c) +=! rsqrt(R(i, j) + 1) * (P(j, c) - P(i, c)) }";
    let k_means =
        "def f(float(T, D) X, float(T, D) C) -> (L) { S(n, k) +=! fabs(X(n, d) - C(k, d))  L(n) argmin=! S(n, k) }";
    for (source, width) in [(ATTENTION, 64), (n_body, 3), (k_means, 16)] {
        for length in [1_000, 10_000, 100_000] {
            assert_fires(&case(&format!("T={length}, D={width}"), source), |schedule| {
                workspace(schedule) < 2_000 * length
            });
        }
    }
}

#[test]
fn stencils_run_in_overlapping_tiles_and_narrow_lanes() {
    let source = "# integers: 0..256\ndef f(uint8(H, W) I) -> (O) {
        V(y, x) = I(y, x) + 4 * I(y + 1, x) + 6 * I(y + 2, x) + 4 * I(y + 3, x) + I(y + 4, x)
        O(y, x) = uint8((V(y, x) + 4 * V(y, x + 1) + 6 * V(y, x + 2) + 4 * V(y, x + 3) + V(y, x + 4) + 128) / 256) }";
    check("H=131, W=203", source, |schedule| {
        stores_nothing_whole(schedule) && any_nest(|nest| nest.narrow.is_some())(schedule)
    });
}

#[test]
fn small_integers_are_multiplied_in_pairs() {
    let source = format!("# integers: -128..128\n{}", MATMUL.replace("float", "int8"));
    check("M=33, K=67, N=41", &source, any_nest(|nest| nest.stage.dot_kind().is_some()));
    let blocks = "def f(int8(M, 64) A, int8(N, 2, 32) B) -> (C) { C(m, n, b) +=! A(m, 32 * b + j) * B(n, b, j) }";
    check("M=9, N=21", blocks, any_nest(|nest| nest.stage.dot_kind().is_some()));
}

#[test]
fn a_padded_convolution_has_no_checks_in_its_inner_loops() {
    let source = "def f(float(C, H, W) X, float(F, C, 3, 3) K) -> (float(F, H, W) Y) {
        Y(f, y, x) +=! pad(X(c, y + r - 1, x + s - 1), 0) * K(f, c, r, s) }";
    let unchecked = |nest: &Nest| nest.stage.loads().all(|(_, load)| load.unproved == 0);
    check("C=5, H=11, W=19, F=33", source, any_nest(|nest| !nest.stage.reductions.is_empty() && unchecked(nest)));
}

#[test]
fn a_clamped_window_reads_a_copy_with_borders() {
    let source = "def f(float(H, W) X) -> (float(H, W) Y) {
        Y(y, x) +=! X(clamp(y + u - 2, 0, H - 1), clamp(x + v - 2, 0, W - 1)) where u in 0:5, v in 0:5 }";
    check("H=23, W=77", source, says("X (packed)"));
}

#[test]
fn a_stencil_in_a_loop_takes_turns_with_one_spare_buffer() {
    let source = "def f(inout float(N) U, size T) -> () { for t in 0:T { U(i) = 0.5 * (U(i - 1) + U(i + 1)) } }";
    let one_nest_a_step = |schedule: &Schedule| {
        schedule.steps.iter().any(|step| matches!(step, Step::Repeat { body, .. } if nests(body).len() == 1))
    };
    check("N=99, T=5", source, one_nest_a_step);
    check("N=99, T=4", source, one_nest_a_step);
}

#[test]
fn threads_meet_once_in_a_scan() {
    let source =
        "def f(float(B, T) X) -> (Y) { float(B, T) Y  for t in 0:T { Y(b, t) = pad(Y(b, t - 1), 0) + X(b, t) } }";
    let loop_inside =
        |step: &Step| matches!(step, Step::Tiles { body, .. } if matches!(body[..], [Step::Repeat { .. }]));
    check("B=67, T=301", source, |schedule| schedule.steps.iter().any(|step| loop_inside(step) && step.is_parallel()));
}

#[test]
fn an_iteration_at_each_pixel_takes_whole_rows() {
    let source =
        "def f(float(H, W) A) -> (Z) { Z(y, x) = A(y, x)  for t in 0:3 { Z(y, x) = Z(y, x) * Z(y, x) + A(y, x) } }";
    check("H=20, W=300", source, says("y_slice"));
}

#[test]
fn buffers_are_reused_and_equal_layers_share_code() {
    let layers: String =
        (0..20).map(|at| format!("T{}(i) = T{at}(N - 1 - i) + T{at}((i + 7) % N) * T{at}(i / 2)\n", at + 1)).collect();
    let case = case("N=1000", &format!("def f(float(N) T0) -> (T20) {{ {layers} }}"));
    assert_fires(&case, |schedule| workspace(schedule) < 3 * 4200);
    assert!(loops::build(&scheduled(&case, Isa::Avx2), &target(Isa::Avx2)).0.leaves.len() <= 2);
}

#[test]
fn a_long_sum_of_floats_loses_little() {
    let source = "def f(size N) -> (s, C) { s +=! 0.1 + 0 * i where i in 0:N  C(j) +=! 0.1 + 0 * (i + j) where i in 0:N, j in 0:3 }";
    for options in [Options::new(), Options::new().all_dynamic()] {
        let sums = case("N=50000000", source).run(&options).unwrap();
        let all = sums.values().flat_map(|tensor| tensor.as_array::<f32>().unwrap().to_owned());
        all.for_each(|sum| assert!((f64::from(sum) / 5e6 - 1.0).abs() < 2e-5, "{sum}"));
    }
}

#[test]
fn a_row_of_padding_is_not_read_from_outside_the_tensor() {
    let source =
        "def f(float(H, W) X) -> (float(H, W) Y) { Y(y, x) = pad(X(y - 1, x), 0) + pad(X(y + 1, x), 2) + X(y, x) }";
    let redirections = |width: usize| {
        let schedule = scheduled(&case(&format!("H=3, W={width}"), source), Isa::Avx2);
        loops::build(&schedule, &target(Isa::Avx2)).0.to_string().matches("i64 = select").count()
    };
    assert!(redirections(512) > redirections(128));
    check("H=3, W=512", source, stores_nothing_whole);
}

#[test]
fn attention_between_products_stores_no_scores() {
    let source = "def f(float(T, 64) X, float(64, 64) W, float(2048, 64) U) -> (Y) {
        Q(i, o) +=! X(i, d) * W(d, o)    E(i, j) +=! Q(i, d) * X(j, d)    Z(i) +=! exp(E(i, j))
        O(i, d) +=! exp(E(i, j)) / Z(i) * X(j, d)    Y(i, o) +=! O(i, d) * U(o, d) }";
    assert_fires(&case("T=4000", source), |schedule| schedule.stored.iter().all(|(name, _)| name != "E"));
}

#[test]
fn a_cheap_last_step_does_not_widen_the_tiles() {
    let source = "def f(float(N, C) X) -> (L) {
        Mx(n) max=! X(n, c)    Z(n) +=! exp(X(n, c) - Mx(n))    L(n) = log(Z(n)) + Mx(n) }";
    assert_fires(&case("N=256, C=8192", source), stores_nothing_whole);
    check("N=37, C=4099", source, stores_nothing_whole);
}

#[test]
fn a_chain_of_contractions_holds_few_samples_at_once() {
    let source = "def f(float(D, N) U, float(D, N) V, float(M, N, N, N) X) -> (Y) {
        T(m, a, b, z) +=! X(m, a, b, c) * U(z, c)    Y(m, a, y, z) +=! T(m, a, b, z) * V(y, b) }";
    assert_fires(&case("M=256, N=32, D=16", source), |schedule| workspace(schedule) < 300_000);
}

#[test]
fn a_clamp_inside_a_window_stays_where_it_is() {
    for subscript in ["min(x, 30) + u", "max(x - 2, 0) + u", "x + min(u, 2)", "2 * min(x + u, 9)"] {
        let source = format!(
            "def f(float(H, 99) A, float(F, 9) W) -> (Y) {{ Y(f, y, x) +=! A(y, {subscript}) * W(f, u) where x in 0:50 }}"
        );
        check("H=3, F=11", &source, any_nest(|nest| nest.tile.vector.is_some()));
    }
}

#[test]
fn a_periodic_or_mirrored_border_leaves_an_interior() {
    let source = "def f(float(H, W) A, float(5) K) -> (float(H, W) B, float(H, W) C) {
        B(y, x) = A((y + 1) % H, x) + 2 * A(y, (x + 1) % W) + 4 * A(y, (x + W - 1) % W) + 8 * A(y, (-x) % W)
            + 16 * A(y, min(abs(x - 1), W - 1))
        C(y, x) +=! A(y, (x + u - 2) % W) * K(u) }";
    let straight = |nest: &Nest| {
        let mut subscripts =
            nest.stage.loads().flat_map(|(_, load)| tcomp::internals::tc::all_exact(&load.subscripts).unwrap());
        subscripts.all(|size| size.unclamped().is_some())
    };
    check("H=17, W=75", source, |schedule| nests(&schedule.steps).into_iter().all(straight));
    check("H=1, W=1", source, stores_nothing_whole);
    check("H=2, W=3", source, stores_nothing_whole);
}

#[test]
fn gradients_and_extremes_of_bytes_use_narrow_lanes() {
    let gradient = "def f(uint8(N) I) -> (O) { O(x) = uint8(min(255, abs(I(x + 2) - I(x)) + abs(255 * I(x + 1)))) }";
    check("N=99", gradient, any_nest(|nest| nest.narrow.is_some()));
    let dilation = "def f(uint8(H, W) I) -> (O) { O(y, x) max=! I(y + u, x + v) where u in 0:5, v in 0:5 }";
    check("H=9, W=99", dilation, any_nest(|nest| nest.narrow.is_some()));
}

#[test]
fn a_chunk_that_is_joined_with_another_axis_is_not_cut_into_tiles() {
    let source = "def f(inout int32(N, N, M) T, uint8(K) At, int32(K, L) X) -> (s) {
        s = 0    T(i, j, At(k)) += X(k, l) * T(i, j, k) where i in 0:N, j in 0:N }";
    check("N=5, M=4, K=4, L=3", source, |_| true);
}

#[test]
fn a_subscript_may_be_far_out_of_reach() {
    let source = "def f(float(N) A) -> (Y) { Y(i) = pad(A(i - 4611686018427387903), 2) + A(i) where i in 0:N }";
    check("N=19", source, |_| true);
}

#[test]
fn rows_share_an_operand_that_is_too_large_to_reread() {
    let source = "def f(float(M, 16, 32, 32) X, float(32, 16) W) -> (Y) { Y(m, a, b, c) +=! X(m, i, b, c) * W(a, i) }";
    assert_fires(&case("M=64", source), any_nest(|nest| nest.stage.axes.len() == 5 && nest.tile.unroll[1] > 1));
}
