//! Times a model for `compare.py`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use ndarray::ArrayD;
use safetensors::SafeTensors;
use tcomp::{ScalarType, Tensor};
use tcomp_models::store::Store;
use tcomp_models::{minilm, resnet};

#[derive(Clone, Copy, ValueEnum)]
enum Model {
    Minilm,
    Resnet18,
}

/// Print, as JSON, a model's output, the time from its source to that output, and the median time of later calls
#[derive(Parser)]
struct Cli {
    model: Model,
    /// The model's name on the Hugging Face Hub, or its folder
    weights: String,
    /// A .safetensors file whose `input` holds int32 tokens, or images with their channels last
    input: PathBuf,
    /// How long to measure
    seconds: f64,
}

fn run(cli: Cli) -> Result<()> {
    let store = Store::new(&cli.weights)?;
    let (constants, compile, element): (_, fn(_) -> _, _) = match cli.model {
        Model::Minilm => (minilm::constants(&store)?, minilm::kernel, ScalarType::I32),
        Model::Resnet18 => (resnet::constants(&store)?, resnet::kernel, ScalarType::F32),
    };
    let file = std::fs::read(&cli.input).with_context(|| format!("cannot read {}", cli.input.display()))?;
    let stored = SafeTensors::deserialize(&file)?.tensor("input")?;
    let input = Tensor::zeros(element, stored.shape())?.read_from(&mut stored.data(), false)?;

    let started = Instant::now();
    let kernel = compile(constants)?;
    let mut output: ArrayD<f32> = kernel.run(&input)?;
    let first_ms = started.elapsed().as_secs_f64() * 1e3;

    let (started, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || started.elapsed().as_secs_f64() < cli.seconds {
        let called = Instant::now();
        kernel.run_into(&input, &mut output)?;
        times.push(called.elapsed());
    }
    times.sort();
    let median_ms = times[times.len() / 2].as_secs_f64() * 1e3;
    println!("{}", serde_json::json!({ "first_ms": first_ms, "median_ms": median_ms, "output": output.as_slice() }));
    Ok(())
}

fn main() -> ExitCode {
    tcomp_models::exit(run(Cli::parse()))
}
