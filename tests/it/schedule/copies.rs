//! What is copied before a stage reads it.

use tcomp::{Isa, Options};

use super::{assert_fires, case, check, says, scheduled, workspace};
use crate::corpus::assert_close;

#[test]
fn an_update_sets_aside_the_row_and_the_column_that_it_reads() {
    let source = |update: &str| format!("def f(inout float(N, N) D) -> () {{ for k in 0:2 {{ D(i, j) = {update} }} }}");
    let paths = source("min(D(i, j), D(i, k) + D(k, j))");
    check("N=401", &paths, |schedule| says("D (aside)")(schedule) && workspace(schedule) < 4 * 401 * 10);
    let sets_nothing_aside = |schedule: &_| !says("D (aside)")(schedule);
    assert_fires(&case("N=40", &paths), sets_nothing_aside);
    assert_fires(&case("N=401", &source("D(j, i) + D(k, j)")), sets_nothing_aside);
    assert_fires(&case("N=401", &source("D(i, j) - D(i, k) * D(k, j) where i in 2:N, j in 2:N")), sets_nothing_aside);
}

#[test]
fn a_row_that_no_point_reads_may_be_out_of_bounds() {
    let source = "def f(inout float(N, N) D, size P, size K) -> () {
        for t in 0:2 { D(i, j) = D(i, j) + D(K, j) where i in 0:P } }";
    let options = Options::new().all_dynamic().threads(1);
    let [untouched, skipped] = ["K=0", "K=1000000000"].map(|row| case(&format!("N=99, P=0, {row}"), source));
    assert_close(&skipped.run(&options).unwrap(), &untouched.run(&options).unwrap(), source);
}

#[test]
fn a_loop_turns_what_every_step_reads_across_its_rows() {
    let source = |steps: usize, read: &str| {
        format!(
            "def f(float(N, N) A, inout float(N, N) Y) -> () {{ for t in 0:{steps} {{ Y(i, j) = Y(i, j) / 2 + {read} }} }}"
        )
    };
    check("N=45", &source(5, "A(j, i)"), says("A (turned)"));
    for (steps, read) in [(2, "A(j, i)"), (5, "A(i, j)"), (5, "A(j, t)"), (5, "Y(j, i)")] {
        assert_fires(&case("N=45", &source(steps, read)), |schedule| !says("(turned)")(schedule));
    }
}

#[test]
fn copies_are_shared_and_hold_little_that_is_not_read() {
    let room = |params: &str, body: &str| {
        let case = case("N=500", &format!("def f(float(N, N) A, {params}) -> () {{ {body} }}"));
        workspace(&scheduled(&case, Isa::Avx2)) / (4 * 500 * 500)
    };
    let corner = "while Y(0, 0) < 3 { Y(i, j) += A(j, i) where i in 0:16, j in 0:16 }";
    assert_eq!(room("inout float(16, 16) Y", corner), 0);
    let both = "for t in 0:5 { Y(i, j) += A(j, i)  Z(i, j) *= A(j, i) + Y(N - 1 - i, j) }";
    assert_eq!(room("inout float(N, N) Y, inout float(N, N) Z", both), 1);
    let window = "for t in 0:4 { D(i, j) +=! D(i + a, j) * D(i, j + a) where i in 0:N - 40, j in 0:N - 40, a in 0:40 }";
    assert_eq!(room("inout float(N, N) D", window), 1);
}

#[test]
fn a_scatter_of_rows_turns_an_input_that_holds_them_as_columns() {
    let source = "def f(half(D, N) X, int32(N) At) -> (float(9, D) Y) { Y(At(n) % 9, d) +=! X(d, n) }";
    check("N=300, D=21", source, says("X (turned)"));
    assert_fires(&case("N=300, D=3", source), |schedule| !says("(turned)")(schedule));
}
