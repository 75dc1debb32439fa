//! Runs that need a release build and some gigabytes: the language's limits, vast tensors, and leaks. Linux only.
//!
//! A plain `cargo test` leaves them out. They measure the memory of the process, so they take turns.

#![cfg(target_os = "linux")]

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use itertools::Itertools;
use ndarray::{Array1, Array2, array};
use tcomp::{Options, Program};

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The bytes of the process that are in memory, and the number of its mappings.
fn footprint() -> [usize; 2] {
    let read = |file| std::fs::read_to_string(format!("/proc/self/{file}")).unwrap();
    let pages: usize = read("statm").split(' ').nth(1).unwrap().parse().unwrap();
    [pages * region::page::size(), read("maps").lines().count()]
}

/// Checks that the last nine tenths of 10,000 steps keep nothing: a leak of 250 bytes a step would show.
fn assert_flat(mut step: impl FnMut(usize)) {
    let _turn = take_turn();
    (0..1000).for_each(&mut step);
    let before = footprint();
    (1000..10_000).for_each(&mut step);
    let after = footprint();
    println!("bytes and mappings: {before:?}, and then {after:?}");
    assert!(after[0] < before[0] + (2 << 20) && after[1] < before[1] + 50);
}

const ROWS: &str = "def f(float(M, N) X) -> (Y) { Y(i) +=! X(i, j) }";

#[test]
fn dropping_a_kernel_frees_all_of_it() {
    assert_flat(|_| {
        let kernel = Program::parse(ROWS).unwrap().kernel("f").unwrap();
        assert_eq!(kernel.run::<Array1<f32>>(&array![[1.0f32, 2.0]]).unwrap(), array![3.0]);
    });
}

#[test]
fn a_kernel_keeps_only_its_latest_shapes() {
    for options in [Options::new(), Options::new().all_dynamic()] {
        let kernel = Program::parse(ROWS).unwrap().kernel_with("f", &options).unwrap();
        assert_flat(|step| {
            let (rows, columns) = (1 + step / 100, 1 + step % 100);
            let sums: Array1<f32> = kernel.run(&Array2::<f32>::ones((rows, columns))).unwrap();
            assert_eq!(sums, Array1::from_elem(rows, columns as f32));
        });
    }
}

#[test]
fn a_tensor_may_have_more_elements_than_int32_counts() {
    let _turn = take_turn();
    let source = "def f(uint8(M, N) X, int32(K) Row, int32(K) Column) -> (Y, Rows, Columns, Picked, total) {
        Y(i, j) = X(i, j) ^ 1    Rows(i) +=! X(i, j)    Columns(j) max=! X(i, j)
        Picked(k) = X(Row(k), Column(k))    total +=! int64(X(i, j) ^ 1) }";
    let (rows, columns) = (33_000, 66_001);
    let mut x = Array2::<u8>::zeros((rows, columns));
    x[[rows - 1, columns - 1]] = 6;
    let picks = [rows, columns].map(|extent| Array1::from_elem(20, extent as i32 - 1));
    for options in [Options::new(), Options::new().all_dynamic()] {
        let kernel = Program::parse(source).unwrap().kernel_with("f", &options).unwrap();
        let (y, by_row, by_column, picked, total): (Array2<u8>, Array1<i32>, Array1<u8>, Array1<u8>, i64) =
            kernel.run((&x, &picks[0], &picks[1])).unwrap();
        assert_eq!((y[[0, 0]], y[[rows - 1, columns - 2]], y[[rows - 1, columns - 1]]), (1, 1, 7));
        assert_eq!((by_row.sum(), by_row[rows - 1], by_column.sum(), by_column[columns - 1]), (6, 6, 6, 6));
        assert_eq!((picked, total), (Array1::from_elem(20, 6), (rows * columns + 6) as i64));
    }
}

/// Runs `f` with at most 4 GiB and so many seconds of processor time. It gives the error, if there is one.
fn run_capped(source: &str, seconds: u32) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, source).unwrap();
    let script = format!("ulimit -v 4194304 -t {seconds} && exec \"$@\"");
    let mut command = Command::new("bash");
    command.args(["-c", &script, "-", env!("CARGO_BIN_EXE_tcomp"), "run", "--entry=f", "--random", "--threads=2"]);
    let output = command.arg(file.path()).output().unwrap();
    let said: String = String::from_utf8_lossy(&output.stderr).chars().take(2000).collect();
    assert!(matches!(output.status.code(), Some(0 | 1)) && !said.contains("a bug"), "{}: {said}", output.status);
    (!output.status.success()).then_some(said)
}

#[test]
fn each_limit_can_be_reached_and_is_then_refused_quickly() {
    let _turn = take_turn();
    let def = |body: String| format!("def f(float(2) A) -> (Y) {{ {body} }}");
    let indices = |count: usize| (0..count).map(|number| format!("i{number}"));
    let nested = |open: &'static str, close: &'static str| {
        move |depth| def(format!("x = A(0)  Y = {}x{}", open.repeat(depth), close.repeat(depth)))
    };
    let limits: [(usize, &dyn Fn(usize) -> String); 10] = [
        (16 << 20, &|bytes| def(format!("Y = A(0){}", " ".repeat(bytes - def("Y = A(0)".into()).len())))),
        (256, &nested("(", ")")),
        (256, &nested("sin(", ")")),
        (256, &nested("- ", "")),
        (256, &nested("x > 0 ? x : ", "")),
        (100_000, &|count| def(format!("Y(i) = A(i) {}", "Y(i) += 1\n".repeat(count - 1)))),
        (2048, &|depth| {
            def(format!(
                "Y = 0 {} Y += 1 {}",
                indices(depth).map(|t| format!("for {t} in 0:1 {{")).join(""),
                "}".repeat(depth)
            ))
        }),
        (32, &|rank| {
            def(format!(
                "Y({}) = A(0) where {}",
                indices(rank).join(", "),
                indices(rank).map(|i| i + " in 0:1").join(", ")
            ))
        }),
        (64, &|count| {
            def(format!(
                "Y +=! A({}) where {}",
                indices(count).join(" + "),
                indices(count).map(|i| i + " in 0:1").join(", ")
            ))
        }),
        ((1 << 31) - 1, &|extent| def(format!("T(i) = uint8(i) where i in 0:{extent}  Y = T(5)"))),
    ];
    for (limit, source) in limits {
        assert_eq!(run_capped(&source(limit), 60), None, "at {limit}");
        assert!(run_capped(&source(limit + 1), 5).is_some(), "past {limit}");
    }

    let flat = def(format!("Y = {}", (0..5000).map(|term| format!("A(0) * {term}")).join(" + ")));
    assert_eq!(run_capped(&flat, 60), None);
    let doubling =
        (0..40).map(|level| format!("def g{}(float(2) A) -> (Y) {{ T = g{level}(A)  Y = g{level}(T) }}\n", level + 1));
    let calls =
        format!("def g0(float(2) A) -> (Y) {{ Y(i) = A(i) + 1 }}\n{}{}", doubling.format(""), def("Y = g40(A)".into()));
    let vast = |extent: u64| def(format!("Y(i, j, k) = A(0) where i in 0:{extent}, j in 0:{extent}, k in 0:{extent}"));
    for (source, words) in [(calls, "statements"), (vast(2000), "cannot allocate"), (vast(2_000_000_000), "overflow")] {
        let said = run_capped(&source, 5).unwrap_or_default();
        assert!(said.contains(words), "{said}");
    }
}
