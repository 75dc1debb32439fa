//! The `tc` dialect as text: round trips, MLIR's own tool, and what the verifier refuses.

use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use itertools::Itertools;
use tcomp::fuse::{fuse, passes, run_pass};
use tcomp::ir::{self, Form};
use tcomp::tc::Func;
use tcomp::tc::dialect::{context, from_ir, to_ir};

use crate::corpus::{Case, cases};

fn text(func: &Func, form: Form) -> String {
    ir::print(&to_ir(func), form)
}

fn read(text: &str) -> ir::Result<Vec<Func>> {
    from_ir(&ir::parse(&context(), text)?)
}

/// A def before fusion with symbolic sizes, and after it with symbolic and with known ones.
fn versions(case: &Case) -> [Func; 3] {
    [case.lowered(), fuse(case.lowered(), None).unwrap().0, fuse(case.specialised(), None).unwrap().0]
}

#[test]
fn printing_what_was_parsed_changes_nothing() {
    for func in cases().iter().flat_map(versions) {
        let [custom, generic] = [Form::Custom, Form::Generic].map(|form| {
            let printed = text(&func, form);
            let module = ir::parse(&context(), &printed).unwrap_or_else(|error| panic!("{error}\n{printed}"));
            assert_eq!(ir::print(&module, form), printed);
            text(&from_ir(&module).unwrap()[0], Form::Custom)
        });
        assert!(custom == generic && !custom.contains("\"tc.comprehension\""), "{custom}");
        assert_eq!(text(&read(&custom).unwrap()[0], Form::Custom), custom);
    }
}

/// What `mlir-opt` prints for some IR, if it is installed.
fn reprint(text: &str) -> Option<String> {
    let mut command = Command::new(std::env::var_os("MLIR_OPT").unwrap_or("mlir-opt-22".into()));
    command.args(["--allow-unregistered-dialect", "--split-input-file"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = match command.spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            // Written to the stream itself, which the test harness does not capture.
            writeln!(std::io::stderr(), "skipped: mlir-opt-22 is not installed, and MLIR_OPT names no other").unwrap();
            return None;
        }
        other => other.unwrap(),
    };
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    Some(String::from_utf8(output.stdout).unwrap())
}

#[test]
fn mlir_opt_accepts_the_generic_form_and_its_reprint_means_the_same() {
    let texts = cases().iter().flat_map(versions).map(|func| text(&func, Form::Generic)).collect_vec();
    let Some(reprints) = reprint(&texts.join("// -----\n")) else { return };
    for (ours, theirs) in texts.iter().zip_eq(reprints.split("// -----\n")) {
        let [ours, theirs] = [ours, theirs].map(|ir| text(&read(ir).unwrap()[0], Form::Custom));
        assert_eq!(ours, theirs);
    }
}

const ROWS: &str = "def rows(float(N, K) X, int32(N) End, inout float(N) Y, size Steps) -> () {
    for t in 0:Steps { Y(i) += X(i, k) * pad(Y(End(i)), t) where i in 0:N, k in 1:End(i) }
}";

#[test]
fn the_custom_form_names_what_the_source_named() {
    insta::assert_snapshot!(text(&Case::new(ROWS).lowered(), Form::Custom));
}

#[test]
fn edits_that_break_a_rule_are_refused_with_the_reason() {
    let original = text(&Case::new(ROWS).lowered(), Form::Custom);
    for (old, new, reason) in [
        ("tc.version = 1", "tc.version = 2", "version 2"),
        ("%X[i, k]", "%X[i]", "`X` has 2 dimensions"),
        ("%X[i, k]", "%X[i, j]", "`j` is no size"),
        ("%End[i] : i32", "%End[i] : i64", "cannot give int64"),
        ("%End[i]", "%End[k]", "only earlier indices"),
        ("\"Y\"[i]", "\"Y\"[i / 2]", "must be a scatter"),
        ("\"Y\"[i]", "\"Y\"[i + k]", "where it has no value"),
        ("[0, N]", "[0, i]", "where it has no value"),
        ("base %Y.2", "base %X", "must keep its element type and its shape"),
        ("(%End, %X,", "(%End,", "not an operand"),
        ("#tc.sizes<N, K>", "#tc.sizes<N, 2 * K + M>", "`M` is no size"),
        ("\"add\"", "\"argmin\"", "cannot give float"),
    ] {
        assert!(original.contains(old), "{old}\n{original}");
        let error = read(&original.replace(old, new)).expect_err(new);
        assert!(error.message.contains(reason) && error.place.line > 0, "{new}: {error}");
    }
}

#[test]
fn every_pass_leaves_valid_ir() {
    for (case, pass) in cases().iter().zip(passes().collect_vec().into_iter().cycle()) {
        let mut module = to_ir(&case.lowered());
        run_pass(pass, &mut module).unwrap();
        ir::verify(&module).unwrap();
        assert_eq!(from_ir(&module).unwrap()[0].name, case.name);
    }
}
