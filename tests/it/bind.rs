//! Kernels with constant inputs.

use std::sync::{Arc, Barrier};

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayD, array};
use tcomp::{Constant, ErrorKind, Kernel, Options, Program, Role, ScalarType, Stage, Tensor, View};

use crate::allocations;
use crate::corpus::{self, Case, assert_close};

const LAYER: &str = "def layer(float(B, K) X, float(N, K) W) -> (Y) { Y(b, n) +=! X(b, k) * W(n, k) }";

fn kernel(source: &str, options: &Options) -> Kernel {
    let program = Program::parse(source).unwrap();
    program.kernel_with(program.signatures().last().unwrap().name(), options).unwrap()
}

/// Small integers, so that every sum is exact.
fn matrix(rows: usize, columns: usize) -> Array2<f32> {
    let mut random = fastrand::Rng::with_seed((rows * columns) as u64);
    Array2::from_shape_simple_fn((rows, columns), || random.i8(-3..=3).into())
}

fn fused(kernel: &Kernel) -> String {
    kernel.call().emit(Stage::Fused { generic: false }).unwrap()
}

/// Binds the chosen parameters of a case, and compares a first and a second call with the interpreter.
/// Returns whether anything is packed in the first call only.
fn check(case: &Case, options: &Options, mut is_bound: impl FnMut(&str) -> bool) -> bool {
    let expected = case.run(&Options::new().interpret(true)).unwrap();
    let whole = kernel(&case.source, options);
    let inputs = case.inputs(&whole).unwrap();
    let chosen = inputs.iter().filter(|(param, _)| param.role() == Role::Input && is_bound(param.name()));
    let constants = chosen.map(|(param, tensor)| (param.name(), tensor)).collect_vec();
    let context = format!("{} with {:?} bound", case.name, constants.iter().map(|(name, _)| name).collect_vec());
    let bound = whole.bind(constants).unwrap_or_else(|error| panic!("{context}: {error}"));
    for _ in 0..2 {
        let found = case.run_kernel(&bound, case.inputs(&whole).unwrap());
        assert_close(&found.unwrap_or_else(|error| panic!("{context}: {error}")), &expected, &context);
    }
    case.call(&bound).unwrap().explain().unwrap().contains("first_call")
}

#[test]
fn the_corpus_agrees_whichever_inputs_are_bound() {
    let mut random = fastrand::Rng::with_seed(7);
    for case in corpus::cases() {
        check(&case, &Options::new(), |_| true);
        check(&case, &Options::new(), |_| random.bool());
        check(&case, &Options::new().all_dynamic(), |_| random.bool());
    }
}

#[test]
fn weights_are_packed_once() {
    let sources = [
        "# sizes: B=13, K=70, N=37
        def transposed(float(B, K) X, float(N, K) W) -> (Y) { Y(b, n) +=! X(b, k) * W(n, k) }",
        "# sizes: B=20, K=600, N=50
        def plain(float(B, K) X, float(K, N) W) -> (Y) { Y(b, n) +=! X(b, k) * W(k, n) }",
        "# sizes: B=2, H=7, C=9, F=35
        def convolution(float(B, H, H, C) X, float(F, C, 3, 3) W) -> (Y) {
            float(B, H, H, F) Y
            Y(b, y, x, f) +=! pad(X(b, y + r - 1, x + s - 1, c), 0) * W(f, c, r, s)
        }",
        "# sizes: B=9, N=24, T=3
        def recurrent(float(B, N) X, float(N, N) W, size T) -> (Y) {
            Y(b, n) = X(b, n)
            for t in 0:T {
                Z(b, n) +=! Y(b, k) * W(n, k)
                Y(b, n) = Z(B - 1 - b, n) / 4
            }
        }",
        "# sizes: B=8, K=40, N=33
        def halves(float(B, K) X, float16(N, K) W) -> (Y) { Y(b, n) +=! X(b, k) * W(n, k) }",
    ];
    for case in sources.map(Case::new) {
        let is_packed_once = |options: Options| check(&case, &options, |name| name == "W");
        assert!(is_packed_once(Options::new()), "{}", case.name);
        // With few channels, vectors may lie along an unknown batch, and the weights are then read where they are.
        let others = [Options::new().all_dynamic(), Options::new().isa(tcomp::Isa::Portable)].map(is_packed_once);
        assert!(others == [true; 2] || case.name == "convolution", "{}: {others:?}", case.name);
    }
}

#[test]
fn the_next_panel_of_weights_is_asked_for_early_unless_all_stay_in_cache() {
    for (outputs, is_early) in [(96, false), (600, true)] {
        let (x, w) = (matrix(16, 70), matrix(outputs, 70));
        let layer = kernel(LAYER, &Options::new().machine(tcomp::Machine::SKYLAKE)).bind([("W", &w)]).unwrap();
        assert_eq!(layer.call().arg("X", &x).unwrap().emit(Stage::Loops).unwrap().contains("prefetch"), is_early);
        assert_eq!(layer.run::<Array2<f32>>(&x).unwrap(), x.dot(&w.t()));
    }
}

#[test]
fn weights_that_come_from_memory_are_asked_for_early_by_few_rows_and_by_many() {
    let source = "def layer(float(B, K) X, bfloat16(N, K) W) -> (Y) { Y(b, n) +=! X(b, k) * W(n, k) }";
    let row = Array1::from_shape_fn(500, |k| tcomp::bf16::from_f32((k % 7) as f32));
    let w = row.broadcast((4300, 500)).unwrap();
    let options = Options::new().machine(tcomp::Machine::SKYLAKE);
    let layer = kernel(source, &options).bind([("W", View::from(&w))]).unwrap();
    // With every instruction set, 36 rows are multiplied by panels of the weights, and not the other way round.
    for x in [1, 36].map(|batch| Array2::from_shape_fn((batch, 500), |(b, k)| ((b + k) % 5) as f32)) {
        assert!(layer.call().arg("X", &x).unwrap().emit(Stage::Loops).unwrap().contains("prefetch"));
        let expected = x.dot(&row.mapv(f32::from));
        assert!(layer.run::<Array2<f32>>(&x).unwrap().columns().into_iter().all(|column| column == expected));
    }
}

#[test]
fn a_first_call_with_an_empty_batch_still_packs() {
    let w = matrix(37, 70);
    let layer = kernel(LAYER, &Options::new().dynamic(["B"])).bind([("W", &w)]).unwrap();
    for x in [0, 1, 7, 300, 0].map(|batch| matrix(batch, 70)) {
        assert_eq!(layer.run::<Array2<f32>>(&x).unwrap(), x.dot(&w.t()));
    }
}

#[test]
fn first_calls_may_race() {
    let (x, w, start) = (matrix(40, 200), matrix(150, 200), Barrier::new(4));
    let layer = kernel(LAYER, &Options::new()).bind([("W", &w)]).unwrap();
    layer.prepare(&x, &mut Array2::<f32>::zeros((40, 150))).unwrap();
    let expected = x.dot(&w.t());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                start.wait();
                assert_eq!(layer.clone().run::<Array2<f32>>(&x).unwrap(), expected);
            });
        }
    });
}

#[test]
fn many_layers_share_code_and_warm_calls_do_not_allocate() {
    const DEPTH: usize = 140;
    let (x, w) = (matrix(6, 16), Array2::<f32>::eye(16));
    let params = (0..DEPTH).map(|n| format!("float(N, N) W{n}")).join(", ");
    let body = (0..DEPTH).map(|n| format!("H{}(b, n) +=! H{n}(b, k) * W{n}(n, k)", n + 1)).join("\n");
    let source = format!("def stack(float(B, N) H0, {params}) -> (H{DEPTH}) {{ {body} }}");
    let deep = kernel(&source, &Options::new().threads(1)).bind((0..DEPTH).map(|n| (format!("W{n}"), &w))).unwrap();
    let loops = deep.call().arg("H0", &x).unwrap().emit(Stage::Loops).unwrap();
    let functions = loops.lines().filter(|line| *line == "}").count();
    assert!((2..DEPTH / 20).contains(&functions), "{functions} functions");
    let mut y: Array2<f32> = deep.run(&x).unwrap();
    assert_eq!(allocations::during(|| deep.run_into(&x, &mut y).unwrap()), 0);
    assert_eq!(y, x);
}

#[test]
fn constant_statements_leave_the_kernel_but_fills_and_broadcasts_stay() {
    let source = "def f(float(N) X, float(N) V) -> (Y, S) {
        S(i) = sqrt(V(i))
        Outer(i, j) = S(i) * S(j)
        Y(i) +=! Outer(i, j) * X(j)
    }";
    let bound = kernel(source, &Options::new().fuse(false)).bind([("V", &array![1.0f32, 4.0, 9.0])]).unwrap();
    assert!(!fused(&bound).contains("sqrt"), "{}", fused(&bound));
    assert!(bound.call().explain().unwrap().contains("Outer over"));
    let (y, s): (Array1<f32>, Array1<f32>) = bound.run(&array![1.0f32, 1.0, 1.0]).unwrap();
    assert_eq!((y, s), (array![6.0, 12.0, 18.0], array![1.0, 2.0, 3.0]));
}

#[test]
fn binding_copies_and_can_be_repeated() {
    let source = "def f(float(N) X, float scale, size R) -> (Y) { Y(r, i) = scale * X(i) where r in 0:R }";
    for options in [Options::new(), Options::new().interpret(true), Options::new().all_dynamic()] {
        let mut x = array![1.0f32, 2.0];
        let first = kernel(source, &options).bind([("X", &x)]).unwrap();
        x.fill(0.0);
        assert_eq!(first.signature().to_string(), "def f(float scale, size R) -> (float(R, N) Y)");
        let second = first.bind([("R", Tensor::copy_of(&View::from(&2)).unwrap())]).unwrap();
        assert_eq!(first.run::<Array2<f32>>((2.0f32, 1)).unwrap(), array![[2.0, 4.0]]);
        assert_eq!(second.run::<Array2<f32>>(3.0f32).unwrap(), array![[3.0, 6.0], [3.0, 6.0]]);
        assert_eq!(second.bind([("scale", &1.0f32)]).unwrap().run::<Array2<f32>>(()).unwrap().sum(), 6.0);
    }
}

#[test]
fn an_error_in_a_constant_statement_keeps_its_message() {
    let source = "def f(float(N) T, int32(M) I, float(M) X) -> (Y) { G(m) = T(I(m)) \n Y(m) = G(m) * X(m) }";
    let (whole, table, indices) = (kernel(source, &Options::new()), array![1.0f32, 2.0], array![0, 5]);
    let expected = whole.run::<Array1<f32>>((&table, &indices, &table)).unwrap_err();
    assert_eq!(whole.bind([("T", View::from(&table)), ("I", View::from(&indices))]).unwrap_err(), expected);
}

#[test]
fn wrong_bindings_are_refused() {
    let (layer, w) = (kernel(LAYER, &Options::new()), matrix(3, 4));
    let refusal = |kernel: &Kernel, name: &str| kernel.bind([(name, &w)]).unwrap_err().to_string();
    let bound = layer.bind([("W", &w)]).unwrap();
    assert!(refusal(&layer, "V").contains("no parameter or result `V`"));
    assert!(refusal(&layer, "Y").contains("cannot be bound"));
    assert!(refusal(&bound, "W").contains("bound twice"));
    assert_eq!(layer.bind([("W", &w.mapv(f64::from))]).unwrap_err().kind(), ErrorKind::Type);
    let error = bound.run::<ArrayD<f32>>(&matrix(2, 5)).unwrap_err();
    assert_eq!(error.to_string(), "error: the size `K` is 4 in the bound inputs, but 5 in dimension 1 of `X`");
}

#[test]
fn a_bound_shape_is_checked_against_sizes_that_come_later() {
    let source = "def f(float(N) X, float(N + 1) W) -> (Y) { Y(i) = X(i) * W(i + 1) }";
    let bound = kernel(source, &Options::new().all_dynamic()).bind([("W", &array![1.0f32, 2.0, 3.0])]).unwrap();
    assert_eq!(bound.run::<Array1<f32>>(&array![1.0f32, 1.0]).unwrap(), array![2.0, 3.0]);
    assert_eq!(bound.run::<Array1<f32>>(&Array1::<f32>::ones(9)).unwrap_err().kind(), ErrorKind::Shape);
}

#[test]
fn large_narrow_weights_stay_narrow() {
    let source = "def f(float(B, K) X, int8(N, K) W, float(N) S) -> (Y) { Y(b, n) +=! X(b, k) * (W(n, k) * S(n)) }";
    for (outputs, is_kept) in [(40, true), (700, false)] {
        let case = Case::new(&format!("# sizes: B=2, K=128, N={outputs}\n{source}"));
        assert_eq!(check(&case, &Options::new().dynamic(["B"]), |name| name != "X"), is_kept);
    }
}

#[test]
fn many_narrow_weights_get_no_second_copy() {
    // Bytes would not do: without VNNI their copy is wider than they are, and so is never kept.
    let source = "def f(int16(S, K) X, int16(N, K) W) -> (Y) { Y(s, n) +=! X(s, k) * W(n, k) }";
    for (outputs, is_kept) in [(1 << 10, true), (1 << 13, false)] {
        let weights = Tensor::zeros(ScalarType::I16, &[outputs, 1024]).unwrap();
        let bound = kernel(source, &Options::new()).bind([("W", weights)]).unwrap();
        assert_eq!(bound.call().size("S", 64).unwrap().explain().unwrap().contains("first_call"), is_kept);
    }
}

#[test]
fn an_owned_array_is_bound_whatever_its_strides() {
    let (layer, x) = (kernel(LAYER, &Options::new()), matrix(2, 6));
    let stepped = matrix(10, 6).slice_move(ndarray::s![..;-2, ..]);
    for w in [matrix(5, 6), matrix(6, 5).reversed_axes(), stepped] {
        let expected = x.dot(&w.t());
        assert_eq!(layer.bind([("W", w)]).unwrap().run::<Array2<f32>>(&x).unwrap(), expected);
    }
}

#[test]
fn bytes_are_shared_if_they_are_aligned_and_refused_if_too_few() {
    struct File(Tensor);
    impl AsRef<[u8]> for File {
        fn as_ref(&self) -> &[u8] {
            self.0.bytes()
        }
    }
    let (layer, x, w) = (kernel(LAYER, &Options::new()), matrix(2, 6), matrix(5, 6));
    for (offset, is_shared) in [(8, true), (3, false)] {
        let bytes = vec![0; offset].into_iter().chain(w.iter().flat_map(|one| one.to_ne_bytes())).collect_vec();
        let room = Tensor::zeros(ScalarType::U8, &[bytes.len()]).unwrap();
        let file = Arc::new(File(room.read_from(&mut &bytes[..], false).unwrap()));
        let part = |offset, shape: [usize; 2]| Constant::from_bytes(file.clone(), offset, ScalarType::F32, &shape);
        let bound = layer.bind([("W", part(offset, [5, 6]).unwrap())]).unwrap();
        assert_eq!(Arc::strong_count(&file) > 1, is_shared);
        assert_eq!(bound.run::<Array2<f32>>(&x).unwrap(), x.dot(&w.t()));
        for (offset, shape) in [(offset + 1, [5, 6]), (usize::MAX, [0, 6]), (0, [usize::MAX, 6])] {
            assert_eq!(part(offset, shape).unwrap_err().kind(), ErrorKind::Argument);
        }
    }
}
