//! Damaged TC source and IR of whole defs.

use std::fs;
use std::time::{Duration, Instant};

use fastrand::Rng;
use itertools::Itertools;
use tcomp::{Error, ErrorKind, Kernel, Operand, Program, Role, ScalarType, Signature, Stage, Stop, Tensor};

use super::mutate;
use crate::corpus::{self, Case};
use crate::random::data::{self, Argument, Values};
use crate::random::trial::{self, Outcome, Trial};
use crate::seeds::for_each_seed;

/// A def with a number beyond this may take long to run, so it is only compiled.
const LARGEST_NUMBER: u64 = 300;
/// Damage can make a loop endless, so a def is stopped after this long.
const PATIENCE: Duration = Duration::from_secs(3);

#[rustfmt::skip]
const WORDS: [&str; 44] = [
    "min", "max", "clamp", "abs", "pad", "exp", "sqrt", "floor", "size", "for", "inout", "exists", "argmin", "inf",
    "bool", "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64", "half", "bfloat16", "float", "double",
    "0", "1", "2", "3", "7", "-", "+", "*", "/", "%", " << ", " + 1", " - 1", " / 2", " % 3", " * 2", "!", ", i",
];

#[rustfmt::skip]
const IR_WORDS: [&str; 22] = [
    "i1", "i8", "i32", "i64", "ui8", "f16", "f32", "f64", "index", "addi", "subi", "muli", "floordiv", "mod", "min",
    "max", "0", "1", "2", "-", " + 1", " - 1",
];

fn assert_has_place(error: &Error, file: &str, text: &str) {
    let has_place = error.to_string().contains(&format!("{file}:"));
    assert!(error.kind() == ErrorKind::Program && has_place, "{error}\n{text}");
}

/// Random arguments, for small random sizes. There are none if those do not suit, or if a tensor would be large.
fn arguments(rng: &mut Rng, kernel: &Kernel) -> Option<Vec<Argument>> {
    let signature = kernel.signature();
    let mut size = || match rng.u8(..8) {
        0 => rng.i64(20..150),
        1 | 2 => rng.i64(0..20),
        _ => rng.i64(1..7),
    };
    let mut sizes = signature.sizes().iter().map(|name| (name, size()));
    let call = sizes.try_fold(kernel.call(), |call, (name, value)| call.size(name, value)).ok()?;
    let points: f64 = signature.sizes().iter().filter_map(|name| call.size_of(name)).map(|size| size as f64).product();
    (points < 1e5).then_some(())?;
    let is_small = |shape: &Vec<usize>| shape.iter().map(|&extent| extent.max(1) as f64).product::<f64>() < 1e5;
    let shape = |operand: &Operand| call.shape(operand.name()).ok().filter(is_small);
    signature.results().iter().try_for_each(|result| shape(result).map(drop))?;
    let argument = |param: &Operand| {
        let values = match call.size_of(param.name()).filter(|_| !param.is_tensor()) {
            Some(size) => Values::Between(size, size),
            None if param.element().is_float() => Values::Quarters,
            None if param.element() == ScalarType::Bool => Values::Between(0, 1),
            None => {
                if rng.bool() {
                    Values::Between(0, 2)
                } else if param.element().bytes() <= 2 {
                    Values::Any
                } else {
                    Values::Between(0, 9)
                }
            }
        };
        Some(Argument::random(rng, param.element(), shape(param)?, values, param.role() == Role::Inout))
    };
    signature.params().iter().map(argument).collect()
}

fn has_large_number(text: &str) -> bool {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    numbers.any(|digits| digits.parse().ok().is_none_or(|number: u64| number > LARGEST_NUMBER))
}

/// Compiles a def with every size dynamic, and runs nothing.
fn compile(kernel: &Kernel, text: &str) {
    if let Err(error) = kernel.call().emit(Stage::Asm) {
        assert_ne!(error.kind(), ErrorKind::Internal, "{error}\n{text}");
    }
}

/// The share of the largest output by which any may be off.
const TOLERANCE: f64 = 1e-3;

/// Whether two lists of outputs agree, floats to some share of the largest.
fn agree(expected: &[Tensor], found: &[Tensor], share: f64) -> bool {
    let tolerance = |tensor: &Tensor| share * data::largest(tensor).max(1.0);
    expected.iter().zip(found).all(|(expected, found)| data::difference(expected, found, tolerance(expected)).is_none())
}

/// Whether changing the last digits of the float arguments changes the outputs, so that rounding may too.
fn is_sensitive(program: &Program, signature: &Signature, arguments: &[Argument], expected: &[Tensor]) -> bool {
    // The last bit of a short float is a large change, so it must have a large effect.
    let share = if arguments.iter().any(Argument::is_coarse) { 0.1 } else { TOLERANCE };
    (0..8).any(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let nudged = arguments.iter().map(|argument| argument.nudged(rng)).collect_vec();
        !trial::interpret(program, signature, &nudged).is_ok_and(|found| agree(expected, &found, share))
    })
}

fn within(time: Duration, run: impl FnOnce() -> Outcome) -> Outcome {
    Stop::at(Instant::now() + time).unwrap().watch(run)
}

/// Checks a program's last def against the interpreter, with advice for any `indices`. Says whether both could run it.
fn assert_agrees(rng: &mut Rng, program: &Program, source: &str, indices: &[&str]) -> bool {
    let Some(signature) = program.signatures().last() else { return false };
    let kernel = program.kernel(signature.name()).unwrap();
    let Some(arguments) = arguments(rng, &kernel).filter(|_| !has_large_number(source)) else {
        compile(&kernel, source);
        return false;
    };
    let trial = Trial::random(rng, signature, indices);
    let expected = within(PATIENCE, || trial::interpret(program, signature, &arguments));
    // A def that the interpreter finishes must end when compiled, however busy the machine is.
    let patience = if expected.is_ok() { 100 * PATIENCE } else { PATIENCE };
    let found = within(patience, || trial.run(program, source, signature.name(), &arguments));
    // A program may fail in what no result needs, or not.
    let Ok(expected) = expected else { return false };
    let found = found.unwrap_or_else(|error| panic!("{error}\n{trial}{source}"));
    // A sum may be regrouped, which moves infinities and NaN.
    let is_finite = expected.iter().all(|tensor| data::largest(tensor) < 1e30);
    let is_right =
        !is_finite || agree(&expected, &found, TOLERANCE) || is_sensitive(program, signature, &arguments, &expected);
    assert!(is_right, "{expected:?}\n{found:?}\n{trial}{source}");
    true
}

#[test]
fn source_is_refused_or_agrees_with_the_interpreter() {
    let without_comments = |case: &Case| case.source.lines().map(|line| line.split('#').next().unwrap()).join("\n");
    let sources = corpus::cases().iter().map(without_comments).collect_vec();
    for_each_seed(500, 0.03, |rng| {
        let source = rng.choice(&sources).map(|source| mutate(rng, source, &WORDS)).unwrap();
        let parsed = Program::parse_named("f.tc", &source);
        let Ok(program) = parsed.inspect_err(|error| assert_has_place(error, "f.tc", &source)) else { return false };
        assert_agrees(rng, &program, &source, &["i", "j", "k", "n", "m", "d"])
    });
}

/// Generic defs and constants in files that import each other. The last is the one to open.
const LIBRARY: [(&str, &str); 3] = [
    (
        "a.tc",
        "const K = 3  const scale = 0.5 * K
        def total<T>(T(B..., N) X) -> (S) { S(b...) +=! X(b..., n) }
        def convert<T, U>(T(B...) X) -> (U(B...) Y) { Y(b...) = U(X(b...)) }
        def twice<T>(T x) -> (y) { y = x + x }",
    ),
    (
        "b.tc",
        "import \"a.tc\"
        def centred<T>(T(B..., N) X) -> (Y) { S = total(X)  Y(b..., n) = X(b..., n) * N - twice(S(b...)) }
        def bump<T>(inout T(B...) X, T by) -> () { X(b...) += by }",
    ),
    (
        "f.tc",
        "import \"a.tc\"  import \"b.tc\"
        def f(float(M, N, K) X, inout int32(M, N) C) -> (Y, Z) {
            Y = centred(total(X))  for m in 0:M { bump(C(m), K) }  S = total(centred(C))  Z(m) = scale * S(m)
        }",
    ),
];

#[test]
fn imports_and_generics_are_refused_or_agree_with_the_interpreter() {
    let folder = tempfile::tempdir().unwrap();
    let words =
        [&WORDS[..], &["...", "<T>", "import", "const", "a", "b", "f", "T", "U", "B", "total", "centred"]].concat();
    for_each_seed(200, 0.03, |rng| {
        let (damaged, mut all) = (rng.usize(..LIBRARY.len()), String::new());
        for (number, (name, text)) in LIBRARY.into_iter().enumerate() {
            let text = if number == damaged { mutate(rng, text, &words) } else { text.to_owned() };
            fs::write(folder.path().join(name), &text).unwrap();
            all += &format!("{name}: {text}\n");
        }
        let opened = Program::open(folder.path().join("f.tc"));
        opened
            .inspect_err(|error| assert_has_place(error, ".tc", &all))
            .is_ok_and(|it| assert_agrees(rng, &it, &all, &[]))
    });
}

#[test]
fn ir_is_refused_or_stays_within_its_tensors() {
    let print = |case: &Case| {
        let kernel = Program::parse(&case.source).unwrap().kernel(&case.name).unwrap();
        let stages = [Stage::Ir { generic: false }, Stage::Ir { generic: true }, Stage::Fused { generic: false }];
        stages.map(|stage| kernel.call().emit(stage).unwrap())
    };
    let texts = corpus::cases().iter().flat_map(print).collect_vec();
    for_each_seed(500, 0.02, |rng| {
        let text = rng.choice(&texts).map(|text| mutate(rng, text, &IR_WORDS)).unwrap();
        let parsed = Program::parse_ir("f.mlir", &text);
        let Ok(program) = parsed.inspect_err(|error| assert_has_place(error, "f.mlir", &text)) else { return false };
        let Some(signature) = program.signatures().last() else { return false };
        let kernel = program.kernel(signature.name()).unwrap();
        let Some(arguments) = arguments(rng, &kernel).filter(|_| !has_large_number(&text)) else {
            compile(&kernel, &text);
            return false;
        };
        let trial = Trial::random(rng, signature, &[]);
        within(PATIENCE, || trial.run(&program, &text, signature.name(), &arguments)).is_ok()
    });
}
