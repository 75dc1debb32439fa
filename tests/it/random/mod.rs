//! Random programs, compiled in each way at random shapes and strides, against the interpreter.
//!
//! `TCOMP_RANDOM=5000` tries that many programs, and `TCOMP_RANDOM=5000@70` starts at seed 70.

pub mod data;
mod expr;
mod magnitude;
mod program;
mod statements;
mod windows;

use std::fmt::Write;

use fastrand::Rng;
use tcomp::{ErrorKind, Isa, Kernel, Options, Program, Tensor};

use data::{Buffer, Layout};
use program::Case;

const DEFAULT_PROGRAMS: u64 = 40;

fn seeds() -> std::ops::Range<u64> {
    let Ok(setting) = std::env::var("TCOMP_RANDOM") else { return 0..DEFAULT_PROGRAMS };
    let (count, first) = setting.split_once('@').unwrap_or((&setting, "0"));
    let [count, first] =
        [count, first].map(|number| number.parse::<u64>().expect("TCOMP_RANDOM is COUNT or COUNT@SEED"));
    first..first + count
}

/// Runs a case with a layout for each parameter and result. It gives the results, and then the `inout` tensors.
fn run(case: &Case, kernel: &Kernel, layouts: &[Layout]) -> tcomp::Result<Vec<Tensor>> {
    let (for_params, for_results) = layouts.split_at(case.params.len());
    let mut params: Vec<Buffer> =
        case.params.iter().zip(for_params).map(|(param, layout)| param.buffer(layout)).collect();
    let mut lent: Vec<_> = params.iter_mut().map(Buffer::lend).collect();
    let shapes = kernel.result_shapes(data::views(&mut lent))?;
    let mut results: Vec<Buffer> = itertools::izip!(kernel.signature().results(), shapes, for_results)
        .map(|(result, shape, layout)| Buffer::dirty(result.element(), &shape, layout))
        .collect();
    kernel
        .run_into(data::views(&mut lent), data::views(&mut results.iter_mut().map(Buffer::lend).collect::<Vec<_>>()))?;
    drop(lent);
    let inouts = params.iter_mut().filter(|buffer| buffer.is_writable());
    Ok(results.iter_mut().chain(inouts).map(Buffer::contents).collect())
}

/// How an outcome differs from the interpreter's, if it does.
fn difference(
    case: &Case,
    expected: &tcomp::Result<Vec<Tensor>>,
    found: &tcomp::Result<Vec<Tensor>>,
) -> Option<String> {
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

/// Tries one program in every way. It says whether the program gives values, or describes the first disagreement.
fn try_seed(seed: u64, isas: &[Isa]) -> Result<bool, String> {
    let mut rng = Rng::with_seed(seed);
    let case = Case::random(&mut rng);
    let program = Program::parse(&case.source).map_err(|error| format!("{}\n{error}", case.source))?;
    let kernel = |options: &Options| program.kernel_with("f", options).unwrap();
    let interpreter = kernel(&Options::new().interpret(true));
    let signature = interpreter.signature();
    let operands = || signature.params().iter().chain(signature.results());
    let expected =
        run(&case, &interpreter, &operands().map(|operand| Layout::row_major(operand.rank())).collect::<Vec<_>>());

    let ways = isas.iter().flat_map(|&isa| [(isa, true, false), (isa, rng.bool(), true), (isa, false, false)]);
    for (isa, fuse, dynamic) in ways.collect::<Vec<_>>() {
        let options = Options::new().isa(isa).fuse(fuse);
        let irregular = rng.bool();
        let layout =
            |rank| if irregular && rng.bool() { Layout::random(&mut rng, rank) } else { Layout::row_major(rank) };
        let layouts: Vec<Layout> = operands().map(tcomp::Operand::rank).map(layout).collect();
        let found = run(&case, &kernel(&if dynamic { options.all_dynamic() } else { options }), &layouts);
        if let Some(difference) = difference(&case, &expected, &found) {
            let mut report = format!("{difference}\nwith {isa:?}, fuse {fuse}, dynamic {dynamic}, {}\n", case.sizes);
            for (operand, layout) in
                operands().zip(&layouts).filter(|(operand, layout)| **layout != Layout::row_major(operand.rank()))
            {
                writeln!(report, "{}: {layout:?}", operand.name()).unwrap();
            }
            return Err(report + &case.source);
        }
    }
    Ok(expected.is_ok())
}

fn available_isas() -> Vec<Isa> {
    let program = Program::parse("def f() -> (y) { y = 1 }").unwrap();
    let lacks = |isa| {
        let outcome = program.kernel_with("f", &Options::new().isa(isa)).and_then(|kernel| kernel.run::<i32>(()));
        outcome.is_err_and(|error| error.kind() == ErrorKind::Unsupported)
    };
    [Isa::Portable, Isa::Avx2, Isa::Avx512].into_iter().filter(|&isa| !lacks(isa)).collect()
}

#[test]
fn compiled_programs_agree_with_the_interpreter() {
    let (isas, mut failed, mut with_values) = (available_isas(), Vec::new(), 0);
    for seed in seeds() {
        // Printed first, so that `--nocapture` names the seed of a crash.
        println!("seed {seed}");
        match try_seed(seed, &isas) {
            Ok(gives_values) => with_values += usize::from(gives_values),
            Err(report) => {
                println!("FAILED seed {seed}: {report}");
                failed.push(seed);
            }
        }
    }
    assert_eq!(failed, [0; 0], "these seeds failed");
    assert!(with_values >= seeds().count() * 2 / 3, "only {with_values} programs gave values to compare");
}
