//! Times MiniLM or ResNet-18 in candle, for `examples/models/compare.py`.
//!
//! `candle-models minilm|resnet18 FOLDER INPUT.safetensors SECONDS` prints the output and the median time, as JSON.

mod minilm;
mod resnet;

use std::hint::black_box;
use std::path::Path;

use anyhow::{Context, Result, bail};
use candle_core::{DType, Device, Module, safetensors};
use candle_nn::VarBuilder;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, folder, input, seconds] = &arguments[..] else {
        bail!("usage: candle-models minilm|resnet18 FOLDER INPUT.safetensors SECONDS")
    };
    let weights = safetensors::load(Path::new(folder).join("model.safetensors"), &Device::Cpu)?;
    let weights = VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu);
    let input = safetensors::load(input, &Device::Cpu)?.remove("input").context("the file has no `input`")?;
    let (model, input): (Box<dyn Module>, _) = match name.as_str() {
        "minilm" => (Box::new(minilm::load(&weights)?), input.to_dtype(DType::U32)?),
        "resnet18" => (Box::new(resnet::load(&weights)?), input.permute((0, 3, 1, 2))?.contiguous()?),
        _ => bail!("there is no model `{name}`"),
    };
    let output: Vec<f32> = model.forward(&input)?.flatten_all()?.to_vec1()?;
    let median = tcomp_peers::median_time(seconds.parse()?, || drop(black_box(model.forward(&input))));
    println!("{}", serde_json::json!({ "median_ms": median * 1e3, "output": output }));
    Ok(())
}
