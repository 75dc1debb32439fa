//! Tiles, slices and the parts of a scatter follow the number of workers, and the bits of a result do not.
//!
//! Sums of the usual inputs are exact in any order, so the terms here pass through a built-in.

use ndarray::Array3;
use rayon::ThreadPoolBuilder;
use tcomp::internals::base::{Size, Symbol};
use tcomp::internals::schedule::Schedule;
use tcomp::internals::schedule::plan::{Step, WORKERS};
use tcomp::{Isa, Machine, Options, Program, Tensor, f16};

use super::{ATTENTION, MATMUL, case, check, says, scheduled};
use crate::corpus::Case;

/// The tasks of the last parallel loop, in a call with some workers. Any dynamic size is `size`.
fn tasks(schedule: &Schedule, workers: i64, size: i64) -> i64 {
    fn value(schedule: &Schedule, of: &Size, [workers, size]: [i64; 2]) -> i64 {
        let symbol = |symbol| match symbol {
            WORKERS => workers,
            Symbol::Size(_) => size,
            _ => value(schedule, &schedule.definitions[&symbol], [workers, size]),
        };
        of.evaluate(&symbol).unwrap()
    }
    fn last(schedule: &Schedule, steps: &[Step], call: [i64; 2]) -> i64 {
        let of_step = |step: &Step| match step {
            Step::Tiles { counters, .. } => counters.iter().map(|(_, count)| value(schedule, count, call)).product(),
            Step::Repeat { body, .. } => last(schedule, body, call),
            _ => 1,
        };
        steps.last().map_or(1, of_step)
    }
    last(schedule, &schedule.steps, [workers, size])
}

#[track_caller]
fn assert_same_bits(case: &Case) {
    for options in [Options::new(), Options::new().all_dynamic()] {
        let alone = case.run(&options.clone().threads(1)).unwrap();
        for workers in [7, 40] {
            let pool = ThreadPoolBuilder::new().num_threads(workers).build().unwrap();
            let shared = pool.install(|| case.run(&options.clone().threads(workers)).unwrap());
            let is_same = shared.values().map(Tensor::bytes).eq(alone.values().map(Tensor::bytes));
            assert!(is_same, "on {workers} workers with {options:?}:\n{}", case.source);
        }
    }
}

/// Checks that more workers get more tasks, and the same bits.
#[track_caller]
fn follows_workers(sizes: &str, source: &str) {
    let case = case(sizes, source);
    let schedule = scheduled(&case, Isa::Avx2);
    assert!(tasks(&schedule, 40, 0) > tasks(&schedule, 2, 0), "{schedule}");
    assert_same_bits(&case);
}

#[test]
fn a_product_has_tiles_for_any_number_of_workers() {
    let fixed = scheduled(&case("M=1024, K=1024, N=1024", MATMUL), Isa::Avx2);
    for workers in [2, 6, 16, 48, 128] {
        assert!((workers..=16 * workers).contains(&tasks(&fixed, workers, 0)), "{workers}:\n{fixed}");
    }
    follows_workers("M=301, K=257, N=203", &MATMUL.replace("A(m, k) *", "sin(A(m, k)) *"));
}

#[test]
fn dynamic_sizes_get_finer_tiles_only_if_they_are_too_few() {
    let dynamic = scheduled(&case("", MATMUL), Isa::Avx2);
    assert!(tasks(&dynamic, 64, 400) >= 64, "{dynamic}");
    assert_eq!(tasks(&dynamic, 64, 100_000), tasks(&dynamic, 1, 100_000));
}

#[test]
fn a_guard_leaves_the_same_range_in_any_tiles() {
    for guard in ["j <= i", "j >= i", "j <= i && j > i - 90"] {
        let case = case("T=500, D=24", &ATTENTION.replace("j <= i", guard));
        assert_same_bits(&case);
    }
    follows_workers("T=500, D=24", &ATTENTION.replace("j <= i", "j >= i"));
}

#[test]
fn sloping_ranges_and_halos_keep_their_bits() {
    let triangle = "def f(float(N, N) A, float(N) X) -> (Y) { Y(i) +=! A(i, j) * sin(X(j)) where j in i:N }";
    assert_same_bits(&case("N=1501", triangle));
    let blur = "def f(float(H, W) I) -> (O) {
        V(y, x) +=! exp(pad(I(y + u - 2, x), 0)) where u in 0:5, y in 0:H    O(y, x) +=! V(y + u, x + u) where u in 0:3 }";
    assert_same_bits(&case("H=301, W=703", blur));
}

#[test]
fn a_scatter_of_rows_is_parted_by_its_destination() {
    let source =
        "# integers: 0..900\ndef f(int32(N) At, float(N, D) X) -> (Y) { float(900, D) Y  Y(At(n), d) += sin(X(n, d)) }";
    follows_workers("N=5000, D=70", source);
    check("N=900, D=70", source, says("in this part"));
    let stray = case("N=5000, D=70", &source.replace("0..900", "-1..901"));
    let pool = ThreadPoolBuilder::new().num_threads(7).build().unwrap();
    assert_eq!(pool.install(|| stray.run(&Options::new().threads(7))).unwrap_err().kind(), tcomp::ErrorKind::Index);
}

#[test]
fn chunks_and_copies_grow_in_number_with_the_input() {
    let chunks = |sizes: &str, source: &str| {
        let schedule = scheduled(&case(sizes, source), Isa::Avx2);
        let text = schedule.to_string();
        let (_, rest) = text.split_once("chunk_tile in 0:").unwrap();
        rest.split([',', '\n']).next().unwrap().parse::<u32>().unwrap()
    };
    assert!(chunks("N=30000000", "def f(float(N) A) -> (s) { s +=! A(i) }") >= 256);
    assert!(chunks("N=9, M=3000000", "def f(float(N, M) A) -> (s) { s +=! A(i, j) }") >= 256);
    assert!(chunks("N=30000000", "def f(uint8(N) A) -> (H) { int32(256) H  H(A(i)) += 1 }") >= 256);
}

#[test]
fn the_slices_of_a_loop_follow_the_workers() {
    let scan =
        "def f(float(T, B) X) -> (Y) { float(T, B) Y  for t in 0:T { Y(t, b) = pad(Y(t - 1, b), 0) + X(t, b) } }";
    follows_workers("T=40, B=5003", scan);
    let cell = "def f(inout float(B, D) H, float(D, D) W) -> () {
        for t in 0:3 { S(b, i) +=! H(b, k) * W(i, k)    H(b, i) = tanh(S(b, i)) } }";
    follows_workers("B=203, D=41", cell);
}

#[test]
fn a_sweep_of_a_part_of_the_rows_is_sliced() {
    let sweep =
        |body: &str| format!("def f(inout double(N, N) Q, double(N, N) P) -> () {{ for j in 1:N {{ {body} }} }}");
    for body in [
        "Q(i, j) = P(i - 1, j) * (Q(i, j - 1) + 1) where i in 1:N - 1",
        "Q(i + 2, j) = P(i, j) * (Q(i + 2, j - 1) + 1) where i in 0:N - 3",
        "Q(i, j) = P(i, j) + Q(i, j - 1) where i in 5:N    Q(i, j) = Q(i, j) / 2 where i in 0:N - 7",
    ] {
        check("N=45", &sweep(body), says("i_slice"));
    }
    check("N=45", &sweep("Q(i, j) = Q(i - 1, j - 1) / 2 where i in 1:N"), says("mixes the elements of Q along i"));
}

#[test]
fn short_rows_of_bytes_are_not_given_narrow_lanes() {
    let source = "def f(uint8(H, W) I) -> (O) { O(y, x) = uint8(abs(I(y, x + 1) - I(y, x))) }";
    check("H=1, W=7", source, |schedule| !says("-bit lanes")(schedule));
    check("H=3, W=200", source, says("-bit lanes"));
}

/// With a filter that is broadcast along `k`, the sum takes vectors of four taps, and the copy that packs `A` wider ones.
#[test]
fn a_pack_that_threads_fill_in_wide_vectors_keeps_its_short_rows_apart() {
    let source = "def f(half(N, K, I) A, half(J, K, R) B) -> (Y) {
        Y(n, i, j) +=! pad(A(n, k, 3 * i + r - 1), 0) * B(j, k, r) where i in 0:I }";
    let program = Program::parse(source).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut quarters = |shape| Array3::from_shape_simple_fn(shape, || f16::from_f32(f32::from(rng.i8(-8..=8)) / 4.0));
    let (a, filter) = (quarters((1, 639, 3)), quarters((36, 1, 4)));
    let run = |options: Options| -> Array3<f32> {
        program.kernel_with("f", &options).unwrap().run((&a, filter.broadcast((36, 639, 4)).unwrap())).unwrap()
    };
    let (expected, pool) =
        (run(Options::new().interpret(true)), ThreadPoolBuilder::new().num_threads(3).build().unwrap());
    for &machine in Machine::ALL {
        let options = Options::new().threads(3).machine(machine).dynamic(["N"]).fuse(false);
        assert_eq!(pool.install(|| run(options)), expected, "{machine:?}");
    }
}

#[test]
fn a_transposed_convolution_of_one_image_has_tiles_of_its_rows() {
    let source = "def f(float(C, H, W) X, float(C, F, 4, 4) K) -> (Y) {
        float(F, 2 * H + 2, 2 * W + 2) Full
        Full(f, 2 * y + r, 2 * x + s) += X(c, y, x) * K(c, f, r, s)
        Y(f, y, x) = tanh(Full(f, y + 1, x + 1) / 9) where y in 0:2 * H, x in 0:2 * W }";
    let case = case("C=64, F=16, H=32, W=32", source);
    let schedule = scheduled(&case, Isa::Avx512);
    assert!(tasks(&schedule, 16, 0) >= 8 && super::stores_nothing_whole(&schedule), "{schedule}");
    assert_same_bits(&case);
}

#[test]
fn a_batch_of_transposed_convolutions_is_cut_by_images_before_rows() {
    let source = "def f(float(N, O, H, W) G, float(O, C, 3, 3) K) -> (Y) {
        float(N, C, 2 * H + 1, 2 * W + 1) Full
        Full(n, c, 2 * y + r, 2 * x + s) += G(n, o, y, x) * K(o, c, r, s)
        Y(n, c, y, x) = Full(n, c, y + 1, x + 1) }";
    let schedule = scheduled(&case("N=32, O=64, C=64, H=16, W=16", source), Isa::Avx512);
    assert!(says("n_tile in 0:32")(&schedule), "{schedule}");
}
