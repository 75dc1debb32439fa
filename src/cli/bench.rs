//! `tcomp bench`

use std::time::{Duration, Instant};

use clap::Args;

use super::failure::Outcome;
use super::{DefArgs, console};
use crate::{Error, Footprint, Role, Tensor};

/// The least time between two readings of the clock. Faster calls are timed in batches.
const SHORTEST_SAMPLE: Duration = Duration::from_micros(5);
/// However slow a call is, there are this many samples.
const FEWEST_SAMPLES: usize = 3;
/// However long the measurement is, there are about this many samples at most.
const MOST_SAMPLES: u32 = 1_000_000;

/// Compile a def, warm it up and time it
#[derive(Args)]
#[command(after_help = "\
Inputs that are not given are random. The times are those of whole `run_into` calls.

Example:
  tcomp bench examples/matmul.tc --size M=512,K=512,N=512 --threads 1")]
pub struct Bench {
    /// How long to measure
    #[arg(long, value_name = "S", default_value = "1", value_parser = parse_seconds)]
    seconds: Duration,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    def: DefArgs,
}

pub fn parse_seconds(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Bench {
    pub fn execute(self) -> Outcome {
        let source = self.def.source.read()?;
        let started = Instant::now();
        let program = source.parse()?;
        let kernel = self.def.source.kernel(&program, &self.def.compile.options()?);
        let checking = started.elapsed();
        super::program::print_warnings(&program);
        let threads = self.def.compile.start_threads()?;
        let kernel = self.def.inputs.bind(kernel?, true)?;

        let mut arguments = self.def.inputs.load(&kernel)?.complete(true)?;
        let mut arguments = arguments.views();
        let mut results: Vec<Tensor> = kernel.allocate_results(&mut arguments[..])?;
        let mut results: Vec<_> = results.iter_mut().map(Tensor::view_mut).collect();

        let started = Instant::now();
        let footprint = kernel.prepare(&mut arguments[..], &mut results[..])?;
        let compile_ms = (checking + started.elapsed()).as_secs_f64() * 1e3;

        let mut originals = Vec::new();
        for (position, (param, view)) in kernel.signature().params().iter().zip(&arguments).enumerate() {
            if param.role() == Role::Inout {
                let copy =
                    Tensor::copy_of(view).map_err(|cause| Error::no_memory(param.name(), view.shape(), cause))?;
                originals.push((position, copy));
            }
        }
        let Timing { median_us, min_us, runs } = Timing::measure(self.seconds, |calls| {
            // Calls that update their arguments must each start from the same values, so they are timed one by one.
            let (rounds, calls) = if originals.is_empty() { (1, calls) } else { (calls, 1) };
            let round = |_| {
                originals.iter().for_each(|(position, original)| _ = arguments[*position].assign(&original.view()));
                let started = Instant::now();
                (0..calls).try_for_each(|_| kernel.run_into(&mut arguments[..], &mut results[..]))?;
                Ok(started.elapsed())
            };
            (0..rounds).map(round).sum()
        })?;
        let (name, isa) = (kernel.signature().name(), kernel.isa().to_string());
        let Footprint { threads: used, workspace_bytes, stack_bytes } = footprint;
        if self.json {
            return console::print(serde_json::json!({
                "entry": name,
                "compile_ms": compile_ms,
                "median_us": median_us,
                "min_us": min_us,
                "runs": runs,
                "threads": threads,
                "threads_used": used,
                "isa": isa,
                "workspace_bytes": workspace_bytes,
                "stack_bytes": stack_bytes,
            }));
        }
        console::print(format_args!(
            "{name} on {isa}, with {used} of {threads} threads\n\
             compile    {compile_ms:.2} ms\n\
             median     {median_us:.3} us, of {runs} runs\n\
             fastest    {min_us:.3} us\n\
             workspace  {workspace_bytes} bytes\n\
             stack      {stack_bytes} bytes"
        ))
    }
}

/// The time of one call.
struct Timing {
    median_us: f64,
    min_us: f64,
    runs: u64,
}

impl Timing {
    /// Warms up for a tenth of `budget`, and then measures for all of it. `sample` times a number of calls.
    fn measure(budget: Duration, mut sample: impl FnMut(u64) -> crate::Result<Duration>) -> Outcome<Timing> {
        let (started, mut batch) = (Instant::now(), 1);
        sample(1)?;
        while started.elapsed() < budget / 10 {
            let before = Instant::now();
            sample(batch)?;
            if before.elapsed() < SHORTEST_SAMPLE.max(budget / MOST_SAMPLES) {
                batch *= 2;
            }
        }
        let (started, mut samples) = (Instant::now(), Vec::new());
        while samples.len() < FEWEST_SAMPLES || started.elapsed() < budget {
            samples.push(sample(batch)?);
        }
        samples.sort_unstable();
        let per_call = |sample: Duration| sample.as_secs_f64() * 1e6 / batch as f64;
        let runs = samples.len() as u64 * batch;
        Ok(Timing { median_us: per_call(samples[samples.len() / 2]), min_us: per_call(samples[0]), runs })
    }
}
