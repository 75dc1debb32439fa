//! Complex numbers through each interface. The conformance cases have what they compute.

use ndarray::{Array1, Array2, array, s};
use tcomp::{Complex, Options, Program, Stage, einsum};

type C64 = Complex<f32>;

const PRODUCT: &str = "def f(complex64(M, K) A, complex64(K, N) B) -> (C) { C(m, n) +=! conj(A(m, k)) * B(k, n) }";

fn matrix(rows: usize, columns: usize) -> Array2<C64> {
    Array2::from_shape_fn((rows, columns), |(i, j)| {
        Complex::new((i * 3 + j) as f32 % 5.0, (i + j * 2) as f32 % 7.0 - 3.0)
    })
}

#[test]
fn einsum_takes_any_strides_and_conjugates_nothing() {
    let (a, b) = (matrix(20, 30), matrix(40, 30));
    let b = b.slice(s![..;-2, ..]);
    assert_eq!(einsum::<Array2<C64>>("ij,kj,kl", (&a, b, &a)).unwrap(), a.dot(&b.t()).dot(&a));
}

#[test]
fn a_product_is_four_fused_sums_in_vectors_and_its_bound_operand_is_packed_once() {
    let (a, b) = (matrix(60, 70), matrix(70, 80));
    let kernel = Program::parse(PRODUCT).unwrap().kernel("f").unwrap().bind([("B", &b)]).unwrap();
    assert_eq!(kernel.run::<Array2<C64>>(&a).unwrap(), a.mapv(|z| z.conj()).dot(&b));
    let call = kernel.call().arg("A", &a).unwrap();
    let explained = call.explain().unwrap();
    assert!(explained.contains("first_call") && explained.contains("lanes at a time"), "{explained}");

    let mut func = crate::corpus::Case::new(PRODUCT).lowered();
    func.split_into_planes();
    assert_eq!(func.stages()[0].reductions.iter().filter(|sum| sum.contract).count(), 4);
}

#[test]
fn complex_maps_fuse_into_one() {
    let source = "def f(complex64(N) Z) -> (Y) { T(i) = exp(Z(i))  U(i) = T(i) * Z(i)  Y(i) = abs(U(i) / T(i)) }";
    let fused =
        Program::parse(source).unwrap().kernel("f").unwrap().call().emit(Stage::Fused { generic: false }).unwrap();
    assert_eq!((fused.matches("tc.comprehension").count(), fused.matches("complex.exp").count()), (1, 1), "{fused}");
}

/// A kernel in IR that stores `%y`, which some operations compute from the element `%z`.
fn of_ir(operations: &str, result: &str) -> tcomp::Result<tcomp::Kernel> {
    let text = format!(
        r#"func.func @f(%Z: tensor<2xcomplex<f32>> {{tc.name = "Z"}}) -> (tensor<2x{result}> {{tc.name = "Y"}})
            attributes {{tc.sizes = [], tc.version = 1}} {{
          %Y = tc.comprehension(%Z) parallel(i in [0, 2]) {{
            %z = tc.load %Z[i] : complex<f32>
            %c = complex.constant [3.0 : f32, 4.0 : f32] : complex<f32>
            {operations}
            tc.store %y into "Y"[i]
          }} -> tensor<2x{result}>
          return %Y : tensor<2x{result}>
        }}"#
    );
    Program::parse_ir("f.mlir", &text)?.kernel_with("f", &Options::new())
}

#[test]
fn the_operations_of_mlir_are_read() {
    let z = array![Complex::new(3f32, 4.0), Complex::new(-2.0, 0.0)];
    let floats = |operation| of_ir(operation, "f32").unwrap().run::<Array1<f32>>(&z).unwrap();
    assert_eq!(floats("%y = complex.abs %z : complex<f32>"), array![5.0, 2.0]);
    assert_eq!(floats("%y = complex.angle %z : complex<f32>")[1], std::f32::consts::PI);
    assert_eq!(floats("%w = complex.conj %c : complex<f32>  %y = complex.im %w : complex<f32>"), array![-4.0, -4.0]);
    let bools = |operation| of_ir(operation, "i1").unwrap().run::<Array1<bool>>(&z).unwrap();
    assert_eq!(bools("%y = complex.eq %z, %c : complex<f32>"), array![true, false]);
    assert_eq!(bools("%y = complex.neq %z, %c : complex<f32>"), array![false, true]);
    for function in [r#""min"(%z, %c)"#, r#""floor"(%z)"#, r#""cast"(%z)"#, r#""real"(%z)"#, r#""complex"(%z, %c)"#] {
        let error = of_ir(&format!("%y = tc.apply {function} : complex<f32>"), "complex<f32>").unwrap_err();
        assert!(error.to_string().contains("cannot give complex64"), "{error}");
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_command_line_reads_prints_and_saves_them() {
    let folder =
        crate::cli::Folder::new("def f(complex64 z) -> (Y) { Y(i) = z * (i == 0 ? 1 : 1e20j) where i in 0:2 }");
    assert_eq!(folder.gives("run f.tc --in z=1.5-2j"), "complex64(2) Y =\n[1.5-2j, 2e20+1.5e20j]\n");
    folder.write("g.tc", "def g(complex64(N) Y) -> (s) { s = Y(0) }");
    for file in ["y.npz", "y.safetensors"] {
        folder.gives(&format!("run f.tc --in z=-1j --out {file}"));
        assert!(folder.gives(&format!("run g.tc --in {file}")).ends_with("0-1j\n"));
    }
    assert!(folder.gives("run g.tc --random --size N=3").ends_with("j\n"));
}

#[cfg(feature = "cli")]
#[test]
fn the_command_line_keeps_the_sign_of_each_part() {
    let folder = crate::cli::Folder::new("def f(complex128 z) -> (y) { y = z }");
    let spellings = [
        ("-4-0j", "-4-0j"),
        ("-4+0j", "-4+0j"),
        ("-0-0j", "-0-0j"),
        ("2j-0", "-0+2j"),
        ("-25e-2-5E-1j", "-0.25-0.5j"),
        ("1+-2j", "1-2j"),
        ("1-j", "1-1j"),
        ("-inf-infj", "-inf-infj"),
    ];
    for (given, printed) in spellings {
        let output = folder.gives(&format!("run f.tc --in z={given}"));
        assert_eq!(output.split_whitespace().last(), Some(printed), "{given}");
    }
}
