//! Random programs, compiled and called in random ways, against the interpreter.

mod complex;
mod control;
pub mod data;
mod expr;
mod extremes;
mod huge;
mod iterations;
mod large;
mod magnitude;
pub mod program;
mod resampling;
mod searches;
mod shapes;
mod slices;
mod statements;
pub mod trial;
mod windows;

use fastrand::Rng;
use tcomp::{ErrorKind, Program};

use crate::seeds::for_each_seed;
use data::{Argument, Values};
use program::Case;
use trial::{Outcome, Trial};

/// The names that generated programs give their indices.
const INDICES: [&str; 6] = ["i", "j", "k", "l", "u", "w"];

/// How an outcome differs from the interpreter's, if it does.
fn difference(case: &Case, expected: &Outcome, found: &Outcome) -> Option<String> {
    match (expected, found) {
        (Ok(expected), Ok(found)) => {
            itertools::izip!(&case.outputs, expected, found).find_map(|((name, tolerance), expected, found)| {
                Some(format!("`{name}`: {}", data::difference(expected, found, *tolerance)?))
            })
        }
        (Err(_), Err(error)) if matches!(error.kind(), ErrorKind::Shape | ErrorKind::Index | ErrorKind::Arithmetic) => {
            None
        }
        (_, Err(error)) => Some(error.to_string()),
        // What earlier statements compute may be needed by no result, and then need not fail.
        (Err(error), Ok(_)) => error
            .to_string()
            .contains(&format!(":{}:", case.last_line))
            .then(|| format!("it succeeded, but should give\n{error}")),
    }
}

/// What the interpreter and one random way make of a program that has a header of sizes.
fn outcomes(rng: &mut Rng, source: &str, indices: &[&str]) -> (Outcome, Outcome, Trial) {
    let (case, program) = (crate::corpus::Case::new(source), Program::parse(source).unwrap());
    let kernel = program.kernel("f").unwrap();
    let (call, signature) = (case.call(&kernel).unwrap(), kernel.signature());
    let argument = |param: &tcomp::Operand| match case.sizes.get(param.name()) {
        Some(&size) => Argument::random(rng, param.element(), Vec::new(), Values::Between(size, size), false),
        None => {
            let values = if param.element().is_float() { Values::Quarters } else { Values::Any };
            Argument::random(rng, param.element(), call.shape(param.name()).unwrap(), values, param.is_written())
        }
    };
    let arguments: Vec<Argument> = signature.params().iter().map(argument).collect();
    let trial = Trial::random(rng, signature, indices);
    println!("{trial}{source}");
    (trial::interpret(&program, signature, &arguments), trial.run(&program, source, "f", &arguments), trial)
}

/// Checks that they agree, for a program whose arithmetic is exact. Says whether it runs.
fn assert_agrees(rng: &mut Rng, source: &str, indices: &[&str]) -> bool {
    let (expected, found, trial) = outcomes(rng, source, indices);
    assert_eq!(found.is_ok(), expected.is_ok(), "{:?}\n{trial}{source}", found.err().or(expected.err()));
    for (expected, found) in expected.iter().flatten().zip(found.iter().flatten()) {
        assert_eq!(data::difference(expected, found, 0.0), None, "{trial}{source}");
    }
    expected.is_ok()
}

#[test]
fn compiled_programs_agree_with_the_interpreter() {
    for_each_seed(200, 0.66, |rng| {
        let case = Case::random(rng);
        let program = Program::parse(&case.source).unwrap_or_else(|error| panic!("{}\n{error}", case.source));
        let signature = program.signatures().last().unwrap();
        let (expected, trial) =
            (trial::interpret(&program, signature, &case.params), Trial::random(rng, signature, &INDICES));
        if let Some(difference) = difference(&case, &expected, &trial.run(&program, &case.source, "f", &case.params)) {
            panic!("{difference}\n{trial}{}\n{}", case.sizes, case.source);
        }
        expected.is_ok()
    });
}
