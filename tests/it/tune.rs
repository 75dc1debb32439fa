//! The autotuner and its files.

use std::ops::ControlFlow;
use std::time::Duration;

use itertools::Itertools;
use ndarray::Array2;
use tcomp::{ErrorKind, Isa, Kernel, Options, Program, Tuner, Tuning};

use crate::corpus::{self, assert_close};
use crate::random::trial::random_advice;
use crate::seeds::for_each_seed;

const MATMUL: &str = "def matmul(float(M, K) A, float(K, N) B) -> (C) { C(m, n) +=! A(m, k) * B(k, n) }";
/// What version 1 holds. This file must never be edited: every release reads it.
const SAVED: &str = include_str!("../data/matmul-1.schedule");

fn portable(source: &str) -> Kernel {
    Program::parse(source).unwrap().kernel_with("matmul", &Options::new().isa(Isa::Portable)).unwrap()
}

/// The saved file, for any CPU.
fn saved() -> String {
    SAVED.lines().filter(|line| !line.starts_with("cpu")).join("\n")
}

fn explain(kernel: &Kernel, size: usize) -> String {
    let a = Array2::<f32>::zeros((size, size));
    kernel.call().arg("A", &a).unwrap().arg("B", &a).unwrap().explain().unwrap()
}

#[test]
fn a_file_of_version_1_still_applies() {
    assert_eq!(Tuning::parse("saved", SAVED).unwrap().to_string().lines().collect_vec(), SAVED.lines().collect_vec());
    let windows = format!("\u{feff}# a note\n{}\n", saved()).replace('\n', "\r\n");
    let reformatted = portable(&format!("# a comment\r\n{}", MATMUL.replace('{', "{\r\n")));
    let tuned = reformatted.tuned(Tuning::parse("saved", &windows).unwrap()).unwrap();
    assert!(explain(&tuned, 64).contains("1 x 4 lanes at a time"), "{}", explain(&tuned, 64));
    assert_ne!(explain(&tuned, 64), explain(&reformatted, 64));
    assert_eq!(explain(&tuned, 32), explain(&reformatted, 32));
}

#[test]
fn a_wrong_file_says_why() {
    let refusal = |source: &str, text: &str| {
        let error = Tuning::parse("f", text).and_then(|tuning| portable(source).tuned(tuning)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Schedule);
        error.to_string()
    };
    let edits = [
        ("schedule 1", "schedule 2", "f:1: this schedule has version 2"),
        ("tcomp", "other", "f:1: this is not a schedule"),
        ("\nend", "", "corrupt: it has no `end` line"),
        ("registers=1x3", "registers=0x3", "f:5: the schedule is corrupt: `0` is not a positive number"),
        ("isa portable", "isa avx512", "another CPU: it was tuned for avx512, not portable"),
        ("isa portable", "cpu Z80\nisa portable", "another CPU: it was tuned on `Z80`"),
        ("def matmul", "def softmax", "another program: it was tuned for `softmax`"),
    ];
    for (old, new, words) in edits {
        let message = refusal(MATMUL, &saved().replace(old, new));
        assert!(message.contains(words), "{message}");
    }
    assert!(refusal(&MATMUL.replace('*', "+"), &saved()).contains("has changed since it was tuned"));
}

#[test]
fn a_search_can_be_stopped_and_its_file_round_trips() {
    let a = Array2::from_shape_fn((48, 48), |(i, j)| ((i * 7 + j) % 5) as f32);
    let whole = Program::parse(MATMUL).unwrap().kernel("matmul").unwrap();
    let (bound, mut last) = (whole.bind([("B", &a)]).unwrap(), None);
    let tuner = Tuner::new(Duration::MAX).on_progress(|progress| {
        last = Some(*progress);
        if progress.tried < 8 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let tuning = tuner.tune(&bound, &a).unwrap();
    let last = last.unwrap();
    assert_eq!((last.tried, last.rejected, last.speedup > 1.0), (8, 0, !tuning.is_default()));

    let folder = tempfile::tempdir().unwrap();
    tuning.save(folder.path().join("f")).unwrap();
    let loaded = Tuning::load(folder.path().join("f")).unwrap();
    assert_eq!(loaded, tuning);
    let tuned = whole.tuned(loaded).unwrap().bind([("B", &a)]).unwrap();
    assert_eq!(tuned.call().arg("A", &a).unwrap().tuning_mismatch(), Ok(None));
    assert_eq!(tuned.run::<Array2<f32>>(&a).unwrap(), a.dot(&a));
}

#[test]
fn any_advice_gives_the_interpreters_results() {
    let cases = corpus::cases();
    for_each_seed(120, 0.5, |rng| {
        let case = rng.choice(&cases).unwrap();
        let (expected, func) = (case.run(&Options::new().interpret(true)).unwrap(), case.lowered());
        let stages = func.stages();
        let indices = stages.iter().flat_map(|stage| &stage.axes).map(|axis| &axis.name[..]).unique().collect_vec();
        let options = if rng.u8(..3) == 0 { Options::new().all_dynamic() } else { Options::new() };
        let kernel = Program::parse(&case.source).unwrap().kernel_with(&case.name, &options).unwrap();
        let advice = (0..stages.len()).map(|stage| random_advice(stage, &indices, rng)).join("");
        let text = untuned_file(case, &kernel).replace("\nend\n", &format!("\n{advice}end\n"));
        let tuned = kernel.tuned(Tuning::parse("f", &text).unwrap()).unwrap();
        let found = case.run_kernel(&tuned, case.inputs(&tuned).unwrap());
        assert_close(&found.unwrap_or_else(|error| panic!("{text}{error}")), &expected, &text);
        let [before, after] = [&kernel, &tuned].map(|kernel| case.call(kernel).unwrap().explain().unwrap());
        before != after
    });
}

/// The file that a search with no time writes.
fn untuned_file(case: &corpus::Case, kernel: &Kernel) -> String {
    let inputs = case.inputs(kernel).unwrap();
    let view = |param: &tcomp::Operand| {
        let input = inputs.iter().find(|(other, _)| *other == param);
        input.map_or_else(|| (&case.sizes[param.name()]).into(), |(_, tensor)| tensor.view())
    };
    let arguments = kernel.signature().params().iter().map(view).collect_vec();
    Tuner::new(Duration::ZERO).tune(kernel, arguments).unwrap().to_string()
}
