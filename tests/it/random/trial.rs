//! One random way to compile a def and call it: instruction set, machine, fusion, dynamic sizes, schedule,
//! constants, strides and threads.

use std::fmt;

use fastrand::Rng;
use itertools::{Itertools, izip};
use tcomp::{ErrorKind, Isa, Kernel, Machine, Operand, Options, Program, Role, Signature, Stop, Tensor, Tuning};

use super::data::{self, Argument, Buffer, Layout};
use crate::allocations::{Guard, guarded};

/// The results, and then the `inout` tensors.
pub type Outcome = tcomp::Result<Vec<Tensor>>;

pub struct Trial {
    options: Options,
    /// The `stage` lines of a schedule file.
    advice: Option<String>,
    /// One for each parameter and result.
    layouts: Vec<Layout>,
    /// For each parameter, whether it is bound as a constant.
    bound: Vec<bool>,
    threads: usize,
}

pub fn available_isas() -> Vec<Isa> {
    let isas = [Isa::Portable, Isa::Avx2, Isa::Avx512];
    isas.into_iter().filter(|&isa| tcomp::internals::base::Target::host(Some(isa)).is_ok()).collect()
}

fn operands(signature: &Signature) -> impl Iterator<Item = &Operand> {
    signature.params().iter().chain(signature.results())
}

/// A `stage` line that makes about half of the decisions, sensibly or not.
pub fn random_advice(stage: usize, indices: &[&str], rng: &mut Rng) -> String {
    let length = |rng: &mut Rng| rng.choice([1, 2, 3, 5, 8, 16, 24, 100, u32::MAX]).unwrap();
    let mut words = vec![
        format!("together={}", rng.bool()),
        format!("pack={}", rng.bool()),
        format!("vector={}", rng.choice(indices.iter().chain(&["-"]).collect_vec()).unwrap()),
        format!("registers={}x{}", rng.u8(1..5), rng.u8(1..9)),
        format!("block={}", length(rng)),
    ];
    words.extend(indices.iter().map(|index| format!("tile.{index}={}", length(rng))));
    format!("stage {stage} {}\n", words.iter().filter(|_| rng.bool()).join(" "))
}

/// What the interpreter makes of some arguments.
pub fn interpret(program: &Program, signature: &Signature, arguments: &[Argument]) -> Outcome {
    let kernel = program.kernel_with(signature.name(), &Options::new().interpret(true))?;
    let layouts = operands(signature).map(|operand| Layout::row_major(operand.rank())).collect_vec();
    call(&kernel, &arguments.iter().collect_vec(), &layouts.iter().collect_vec(), None)
}

impl Trial {
    /// A random way. With some names of `indices`, it may have a random schedule.
    pub fn random(rng: &mut Rng, signature: &Signature, indices: &[&str]) -> Trial {
        let isas = available_isas();
        let isa = if rng.bool() { isas[isas.len() - 1] } else { *rng.choice(&isas).unwrap() };
        let options = Options::new().isa(isa).fuse(rng.u8(..5) > 0);
        let options = match rng.u8(..8) {
            0 | 1 => options.all_dynamic(),
            2 => options.dynamic(signature.sizes().iter().filter(|_| rng.bool())),
            _ => options,
        };
        let advised = !indices.is_empty() && rng.u8(..3) == 0;
        let advice = advised.then(|| (0..8).map(|stage| random_advice(stage, indices, rng)).join(""));
        let irregular = rng.bool();
        let layout = |rank| if irregular && rng.bool() { Layout::random(rng, rank) } else { Layout::row_major(rank) };
        let layouts = operands(signature).map(Operand::rank).map(layout).collect();
        let binds = !advised && rng.u8(..6) == 0;
        let bound = signature.params().iter().map(|param| binds && param.role() == Role::Input && rng.bool()).collect();
        let threads = if rng.u8(..8) == 0 { rng.usize(6..=64) } else { rng.usize(2..6) };
        // Otherwise it is planned for this machine's cores.
        let options =
            if rng.bool() { options.machine(*rng.choice(Machine::ALL).unwrap()).threads(threads) } else { options };
        Trial { options, advice, layouts, bound, threads }
    }

    /// Runs a def with every buffer against a guard page before it, on one thread, and then with the guard after it,
    /// on several. The two must give the same bits.
    pub fn run(&self, program: &Program, source: &str, name: &str, arguments: &[Argument]) -> Outcome {
        let mut kernel = program.kernel_with(name, &self.options)?;
        if let Some(advice) = &self.advice {
            kernel = advised(&kernel, source, arguments, advice)?;
        }
        let is_free = |position: &usize| self.bound.get(*position) != Some(&true);
        let layouts = (0..self.layouts.len()).filter(is_free).map(|at| &self.layouts[at]).collect_vec();
        let free = (0..arguments.len()).filter(is_free).map(|at| &arguments[at]).collect_vec();
        if self.bound.contains(&true) {
            let constants = izip!(kernel.signature().params(), arguments, &self.bound).filter(|(.., bound)| **bound);
            let constants = constants.map(|(param, argument, _)| (param.name(), argument.contents())).collect_vec();
            kernel = kernel.bind(constants.iter().map(|(name, tensor)| (*name, tensor)))?;
        }
        let stop = Stop::watched().unwrap_or_default();
        let [first, second] = [(Guard::Before, 1), (Guard::After, self.threads)].map(|(guard, threads)| {
            // A new thread has no workspace yet, so it allocates one that is guarded.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| stop.watch(|| call(&kernel, &free, &layouts, Some(guard))))
        });
        if second.as_ref().is_err_and(|error| error.kind() == ErrorKind::Stopped) {
            return second;
        }
        let bytes = |outcome: &Outcome| outcome.iter().flatten().flat_map(Tensor::bytes).copied().collect_vec();
        assert!(first.is_ok() == second.is_ok() && bytes(&first) == bytes(&second), "threads change\n{self}{source}");
        if let Err(error) = &first {
            assert_ne!(error.kind(), ErrorKind::Internal, "{error}\n{self}{source}");
        }
        first
    }
}

/// A kernel that follows some advice when it is given these arguments.
fn advised(kernel: &Kernel, source: &str, arguments: &[Argument], advice: &str) -> tcomp::Result<Kernel> {
    let (name, isa) = (kernel.signature().name(), kernel.isa());
    let fingerprint = tcomp::internals::syntax::fingerprint::of_def(source, name);
    let tuned = |setting: &str| {
        let text = format!("tcomp schedule 1\ndef {name} {fingerprint:x}\nisa {isa}\nwith {setting}\n{advice}end");
        kernel.tuned(Tuning::parse("advice", &text)?)
    };
    // A schedule for another setting is told which one this is.
    let (wrong, mut tensors) = (tuned("another")?, arguments.iter().map(Argument::contents).collect_vec());
    let mut given = kernel.signature().params().iter().zip(&mut tensors);
    let mismatch =
        given.try_fold(wrong.call(), |call, (param, tensor)| call.arg(param.name(), tensor))?.tuning_mismatch()?;
    tuned(mismatch.unwrap().rsplit('`').nth(1).unwrap())
}

fn call(kernel: &Kernel, arguments: &[&Argument], layouts: &[&Layout], guard: Option<Guard>) -> Outcome {
    let (for_params, for_results) = layouts.split_at(arguments.len());
    let mut params = arguments.iter().zip(for_params).map(|(param, layout)| param.buffer(layout, guard)).collect_vec();
    let mut lent = params.iter_mut().map(Buffer::lend).collect_vec();
    let shapes = kernel.result_shapes(data::views(&mut lent))?;
    let mut results: Vec<Buffer> = izip!(kernel.signature().results(), shapes, for_results)
        .map(|(result, shape, layout)| Buffer::dirty(result.element(), &shape, layout, guard))
        .collect();
    {
        let mut room = results.iter_mut().map(Buffer::lend).collect_vec();
        let (mut inputs, mut outputs) = (data::views(&mut lent), data::views(&mut room));
        kernel.prepare(&mut inputs[..], &mut outputs[..])?;
        guarded(guard, || kernel.run_into(&mut inputs[..], &mut outputs[..]))?;
    }
    drop(lent);
    let inouts = params.into_iter().filter(Buffer::is_writable);
    Ok(results.into_iter().chain(inouts).map(Buffer::into_contents).collect())
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}, on {} threads, binding {:?}", self.options, self.threads, self.bound)?;
        let mut irregular = self.layouts.iter().enumerate().filter(|(_, layout)| !layout.is_row_major());
        irregular.try_for_each(|(position, layout)| writeln!(f, "operand {position}: {layout:?}"))?;
        f.write_str(self.advice.as_deref().unwrap_or_default())
    }
}
