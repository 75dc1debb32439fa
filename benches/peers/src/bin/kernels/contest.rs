//! Checks and times the entries for one kernel at one size.

use std::collections::HashMap;
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::{Device, Tensor, safetensors};
use ndarray::{Array, ArrayD, Dimension, IntoDimension};
use ndarray_einsum::{ArrayLike, OptimizationMethod, einsum_path};
use rayon::ThreadPoolBuilder;
use tcomp_peers::median_time;

/// The libraries, in the order of the table.
pub const PEERS: [&str; 5] = ["ndarray", "faer", "gemm", "ndarray-einsum", "candle"];

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels.tc");
const ROUNDS: usize = 3;
const ROUND_SECONDS: f64 = 0.05;
/// An entry that is this many times slower than the best one sits out the later rounds.
const HOPELESS: f64 = 3.0;
/// How far answers may differ, relative to an element's magnitude plus the root mean square of all.
const TOLERANCE: f32 = 1e-4;

/// One library's way to compute a kernel.
struct Entry {
    peer: &'static str,
    answer: Vec<f32>,
    call: Box<dyn FnMut() + Send>,
}

/// A kernel's inputs, and the entries that use them.
pub struct Contest {
    def: &'static str,
    random: fastrand::Rng,
    inputs: HashMap<&'static str, Tensor>,
    entries: Vec<Entry>,
}

impl Contest {
    pub fn new(def: &'static str) -> Contest {
        Contest { def, random: fastrand::Rng::with_seed(1), inputs: HashMap::new(), entries: Vec::new() }
    }

    /// Makes up the argument of a parameter, with values in [-1, 1).
    pub fn input<S: IntoDimension>(&mut self, name: &'static str, shape: S) -> Result<Array<f32, S::Dim>> {
        let array = Array::from_shape_simple_fn(shape, || 2.0 * self.random.f32() - 1.0);
        self.inputs.insert(name, Tensor::from_iter(array.iter().copied(), &Device::Cpu)?.reshape(array.shape())?);
        Ok(array)
    }

    /// Enters a function that fills in a result of this shape.
    pub fn enter<S: IntoDimension<Dim: Dimension + 'static>>(
        &mut self,
        peer: &'static str,
        shape: S,
        mut fill: impl FnMut(&mut Array<f32, S::Dim>) + Send + 'static,
    ) {
        let mut result = Array::from_elem(shape, f32::NAN);
        fill(&mut result);
        let answer = result.iter().copied().collect();
        self.entries.push(Entry { peer, answer, call: Box::new(move || fill(black_box(&mut result))) });
    }

    /// Enters a function of the inputs of these names, as candle's tensors.
    pub fn enter_candle<const N: usize>(
        &mut self,
        names: [&str; N],
        compute: impl Fn(&[Tensor; N]) -> candle_core::Result<Tensor> + Send + 'static,
    ) -> Result<()> {
        let inputs = names.map(|name| self.inputs[name].clone());
        let answer = compute(&inputs)?.flatten_all()?.to_vec1()?;
        self.entries.push(Entry { peer: "candle", answer, call: Box::new(move || drop(black_box(compute(&inputs)))) });
        Ok(())
    }

    /// Enters a contraction, whose order is planned before the clock starts.
    pub fn enter_einsum<const N: usize>(&mut self, notation: &str, operands: [ArrayD<f32>; N]) -> Result<()> {
        fn borrow<const N: usize>(operands: &[ArrayD<f32>; N]) -> [&dyn ArrayLike<f32>; N] {
            operands.each_ref().map(|operand| operand as _)
        }
        let path =
            einsum_path(notation, &borrow(&operands), OptimizationMethod::Naive).map_err(|text| anyhow!(text))?;
        let answer = path.contract_operands(&borrow(&operands)).iter().copied().collect();
        // A path cannot be sent to another thread, but its order can.
        let order = path.contraction_order;
        let call = move || {
            drop(black_box(ndarray_einsum::EinsumPath::from_path(&order).contract_operands(&borrow(&operands))))
        };
        self.entries.push(Entry { peer: "ndarray-einsum", answer, call: Box::new(call) });
        Ok(())
    }

    /// Checks every answer against tcomp's. Returns tcomp's time, and that of each peer that has an entry.
    pub fn hold(mut self, tcomp: &Path) -> Result<(f64, [Option<f64>; PEERS.len()])> {
        let folder = tempfile::tempdir()?;
        let [inputs, result] = ["in", "out"].map(|name| format!("{}/{name}.safetensors", folder.path().display()));
        safetensors::save(&self.inputs, &inputs)?;
        let threads = rayon::current_num_threads();
        let common = [SOURCE, "--entry", self.def, "--in", &inputs, "--threads", &threads.to_string()];
        let run = |arguments: &[&str]| output(Command::new(tcomp).args(arguments).args(common));

        run(&["run", "--out", &result])?;
        let ours = safetensors::load(&result, &Device::Cpu)?["Y"].flatten_all()?.to_vec1()?;
        for entry in &self.entries {
            ensure!(agree(&ours, &entry.answer), "tcomp and {} give different answers", entry.peer);
        }

        // Each entry runs inside a pool of all the threads, and inside a pool of one, which suits small sizes.
        let pool = |threads| ThreadPoolBuilder::new().num_threads(threads).build();
        let pools = [pool(threads)?, pool(1)?];
        let mut our_time = f64::INFINITY;
        let mut times = vec![[Vec::new(), Vec::new()]; self.entries.len()];
        for _ in 0..ROUNDS {
            let report = run(&["bench", "--json", "--seconds", &ROUND_SECONDS.to_string()])?;
            let report: serde_json::Value = serde_json::from_slice(&report)?;
            our_time = our_time.min(report["median_us"].as_f64().context("tcomp bench gave no time")? / 1e6);
            let best = times.iter().flatten().flatten().copied().fold(f64::INFINITY, f64::min);
            for (entry, times) in self.entries.iter_mut().zip(&mut times) {
                for (pool, times) in pools.iter().zip(times) {
                    if times.first().is_none_or(|&first| first < HOPELESS * best) {
                        times.push(pool.install(|| median_time(ROUND_SECONDS, &mut entry.call)));
                    }
                }
            }
        }
        let best_of = |peer| {
            let entered = self.entries.iter().zip(&times).filter(|(entry, _)| entry.peer == peer);
            entered.flat_map(|(_, times)| times.concat()).reduce(f64::min)
        };
        Ok((our_time, PEERS.map(best_of)))
    }
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed");
    Ok(output.stdout)
}

fn agree(ours: &[f32], theirs: &[f32]) -> bool {
    let typical = (theirs.iter().map(|value| value * value).sum::<f32>() / theirs.len() as f32).sqrt();
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= TOLERANCE * (b.abs() + typical);
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_close)
}
