//! Generic defs, slices and imports, as a caller meets them. The conformance cases have what they compute.

use std::fs;

use itertools::Itertools;
use ndarray::{Array1, Array2, Array3, ArrayD, array};
use tcomp::{ErrorKind, Options, Program, ScalarType, Tensor};
use tempfile::TempDir;

use crate::corpus::Case;

const TOTAL: &str = "def total<T>(T(B..., N) X) -> (S) { S(b...) +=! X(b..., n) }";

fn refusal(source: &str) -> String {
    Program::parse(source).unwrap_err().to_string()
}

#[test]
fn a_generic_kernel_serves_each_type_and_rank() {
    for options in [Options::new(), Options::new().all_dynamic(), Options::new().interpret(true)] {
        let total = Program::parse(TOTAL).unwrap().kernel_with("total", &options).unwrap();
        assert!(total.signature().is_generic());
        for _ in 0..2 {
            assert_eq!(total.run::<f32>(&array![1f32, 2.0]).unwrap(), 3.0);
            assert_eq!(total.run::<Array1<i64>>(&array![[1i64, 2], [3, 4]]).unwrap(), array![3, 7]);
        }
        let cube = Array3::<f64>::ones((2, 3, 4));
        assert_eq!(total.call().arg("X", &cube).unwrap().shape("S").unwrap(), [2, 3]);
        assert_eq!(total.bind([("X", &cube)]).unwrap().run::<Array2<f64>>(()).unwrap().sum(), 24.0);
        assert_eq!(total.run::<Tensor>(1f32).unwrap_err().kind(), ErrorKind::Shape);
        assert!(total.run::<Tensor>(&ArrayD::<f32>::ones(vec![1; 40])).unwrap_err().to_string().contains("limit"));
    }
}

#[test]
fn options_say_what_no_argument_does() {
    let program =
        Program::parse("def ramp<T>(size N) -> (T(N) Y) { Y(i) = T(i) }  def one() -> (y) { y = 1 }").unwrap();
    assert!(program.kernel("ramp").unwrap().run::<Tensor>(2).unwrap_err().to_string().contains("`T`"));
    let as_bytes = Options::new().element_type("T", ScalarType::U8);
    assert_eq!(program.kernel_with("ramp", &as_bytes).unwrap().run::<Array1<u8>>(2).unwrap(), array![0, 1]);
    assert_eq!(program.kernel_with("one", &as_bytes).unwrap_err().kind(), ErrorKind::Argument);
    assert_eq!(program.kernel_with("ramp", &as_bytes.pack_rank("B", 1)).unwrap_err().kind(), ErrorKind::Argument);
    let huge = Options::new().element_type("T", ScalarType::U8).pack_rank("B", usize::MAX);
    assert!(Program::parse(TOTAL).unwrap().kernel_with("total", &huge).unwrap_err().to_string().contains("limit"));
}

#[test]
fn an_error_in_a_generic_def_shows_the_calls_that_led_there() {
    let source = "def low_bit<T>(T(N) X) -> (Y) { Y(i) = X(i) & 1 }
def twice<U>(U(N) X) -> (Y) { Y = low_bit(low_bit(X)) }
def f(int32(N) I, float(N) A) -> (Good, Bad) {
    Good = twice(I)
    Bad = twice(A)
}";
    insta::assert_snapshot!(refusal(source));
}

#[test]
fn runaway_generics_and_constants_are_refused() {
    let growing = "def g(float(B...) X) -> (Y) { T(b..., k) = X(b...) where k in 0:1  Y = g(T) }";
    assert!(refusal(&format!("{growing} def f(float x) -> (Y) {{ Y = g(x) }}")).contains("recursive"));

    let link = |n: usize| format!("def g{n}<T>(T(N) X) -> (Y) {{ Y = g{}(X) }}\n", n + 1);
    let ends = "def g999<T>(T(N) X) -> (Y) { Y(i) = X(i) }  def f(float(N) X) -> (Y) { Y = g0(X) }";
    assert!(refusal(&((0..999).map(link).join("") + ends)).contains("nest more than"));

    // Each level calls the next with its types rotated, and with each of two new ones: 2^20 combinations.
    let types = (0..20).map(|n| format!("T{n}")).join(", ");
    let params = (0..20).map(|n| format!("T{n} x{n}")).join(", ");
    let rest = (1..20).map(|n| format!("x{n}")).join(", ");
    let head = |n: usize| format!("def g{n}<{types}>({params}) -> (y)");
    let fork = |n| format!("{} {{ y = g{1}({rest}, 1) + g{1}({rest}, 1.0) }}\n", head(n), n + 1);
    let ends = format!("{} {{ y = 1 }}  def f(float x) -> (y) {{ y = g0({}) }}", head(20), ["x"; 20].join(", "));
    assert!(refusal(&((0..20).map(fork).join("") + &ends)).contains("too many combinations"));

    let doubling = (1..60).map(|n| format!("const c{n} = c{0} + c{0}\n", n - 1)).join("");
    assert!(refusal(&format!("const c0 = 1\n{doubling}")).contains("too large"));
    assert!(refusal("const a = b  const b = a").contains("depends on itself"));
}

/// A folder of some files, and what comes of opening the first.
fn open(files: &[(&str, &str)]) -> (TempDir, tcomp::Result<Program>) {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("lib")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let program = Program::open(folder.path().join(files[0].0));
    (folder, program)
}

#[test]
fn imports_are_relative_and_are_read_once() {
    let (_folder, program) = open(&[
        ("f.tc", "import \"lib/ops.tc\"  import \"gain.tc\"  def f(float x) -> (y) { y = scaled(x) + gain }"),
        ("lib/ops.tc", "\u{feff}import \"../gain.tc\"\r\ndef scaled(float x) -> (y) {\r\n y = gain * x }\r\n"),
        ("gain.tc", "const gain = 3"),
    ]);
    let program = program.unwrap();
    assert_eq!((program.files().count(), program.signatures().len()), (3, 1));
    assert_eq!(program.kernel("f").unwrap().run::<f32>(2f32).unwrap(), 9.0);
}

#[test]
fn bad_imports_are_refused_at_their_place() {
    let refused = |other: &str, words: [&str; 2]| {
        let main = "import \"g.tc\"\nconst k = 1\ndef f(float x) -> (y) { y = x }";
        let error = open(&[("f.tc", main), ("g.tc", other)]).1.unwrap_err().to_string();
        assert!(words.iter().all(|word| error.contains(word)), "{error}");
    };
    refused("import \"f.tc\"", ["cycle", "g.tc:1:8"]);
    refused("import \"none.tc\"", ["cannot read", "g.tc:1:8"]);
    refused("import \"lib\"", ["not a file", "g.tc:1:8"]);
    refused("def f() -> (y) { y = 1 }", ["defined twice", "g.tc:1:5"]);
    refused("\ndef g() -> (y) { y = k }", ["`k`", "g.tc:2:22"]);
    assert!(refusal("import \"Cargo.toml\"").contains("opens no file"));
}

#[test]
fn a_fault_in_an_imported_def_shows_its_file_and_its_call() {
    let (_folder, program) = open(&[
        ("f.tc", "import \"g.tc\"\ndef f(float(N) X, int32 k) -> (y) { y = pick(X, k) }"),
        ("g.tc", "def pick(float(N) X, int32 k) -> (y) { y = X(k) }"),
    ]);
    for interpret in [false, true] {
        let kernel = program.as_ref().unwrap().kernel_with("f", &Options::new().interpret(interpret)).unwrap();
        let error = kernel.run::<f32>((&array![1f32], 5)).unwrap_err().to_string();
        assert!(error.contains("g.tc:1:44") && error.contains("f.tc:2:41"), "{error}");
    }
}

#[test]
fn a_slice_is_not_copied() {
    let defs = "def add(inout float(M, N) A, float(M, N) B) -> () { A(i, j) += B(i, j) }
        def top(float(M, N) A) -> (y) { y max=! A(i, j) }
        def halves(inout float(M, N) A, float(M, N) B) -> () { add(A(:M / 2), B(M - M / 2:)) }";
    let bodies = [
        "add(X(1), W(2))",
        "add(X(0, :, 1:N), W(:, 3, 0:N - 1))",
        "for l in 0:L { add(X(l), W(L - 1 - l)) }",
        "for l in 0:L { add(X(l, 0:l), W(l, l:2 * l)) }",
        "for l in 0:L { halves(X(l, 2:), W(l, :L - 2)) }",
        "y = top(W(at))  X(0, 0, 0) = y",
    ];
    for body in bodies {
        let head = "def f(inout float(L, L, N) X, float(L, L, N) W, int32 at) -> ()";
        let source = format!("{defs}\n{head} {{ {body} }}");
        for options in [Options::new(), Options::new().fuse(false), Options::new().all_dynamic()] {
            let kernel = Program::parse(&source).unwrap().kernel_with("f", &options).unwrap();
            let (mut x, w) = (Array3::<f32>::zeros((40, 40, 1000)), Array3::<f32>::zeros((40, 40, 1000)));
            let bytes = kernel.prepare((&mut x, &w, 0), ()).unwrap().workspace_bytes;
            assert!(bytes < 40 * 1000, "{body} takes {bytes} bytes with {options:?}");
        }
    }
}

#[test]
fn bound_weights_are_packed_once_for_each_step_of_a_loop() {
    for range in ["0:L", "L - 1:-1:-1", "1:L"] {
        let case = Case::new(&format!(
            "# sizes: B=24, L=3, D=48
            def linear(float(B, I) X, float(O, I) W) -> (Y) {{ Y(b, o) +=! X(b, i) * W(o, i) }}
            def f(float(B, D) X, float(L, D, D) W) -> (Y) {{
                Y(b, d) = X(b, d)
                for l in {range} {{ Y = linear(Y, W(l)) }}
            }}"
        ));
        let kernel = Program::parse(&case.source).unwrap().kernel("f").unwrap();
        let bound = kernel.bind([("W", case.inputs(&kernel).unwrap().remove(1).1)]).unwrap();
        assert!(case.call(&bound).unwrap().explain().unwrap().contains("first_call"));
        let expected = case.run(&Options::new().interpret(true)).unwrap();
        for _ in 0..2 {
            let found = case.run_kernel(&bound, case.inputs(&kernel).unwrap()).unwrap();
            crate::corpus::assert_close(&found, &expected, range);
        }
    }
}

#[test]
fn a_call_in_a_size_is_not_taken_for_recursion() {
    for body in ["Y = x  for t in 0:g(3) { Y += 1 }", "size K = g(3)  Y = x", "float(g(3)) T  Y = x"] {
        let message = refusal(&format!("def f(float x) -> (Y) {{ {body} }} def g(int32 n) -> (y) {{ y = n }}"));
        assert!(message.contains("must be a size expression"), "{message}");
    }
}
