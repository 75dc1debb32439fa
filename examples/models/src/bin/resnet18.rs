//! Prints what a picture shows.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use ndarray::Array2;
use tcomp_models::picture::Preparation;
use tcomp_models::resnet;
use tcomp_models::store::Store;

/// Print the five likeliest ImageNet classes of a picture, by ResNet-18
#[derive(Parser)]
struct Cli {
    /// Print a JSON list of all the logits instead
    #[arg(long)]
    json: bool,

    /// A name on the Hugging Face Hub, or a folder with config.json and model.safetensors
    #[arg(long, value_name = "NAME|FOLDER", default_value = resnet::NAME)]
    model: String,

    /// A model whose config.json names the classes in `id2label`, as timm's does not. Only that file is read
    #[arg(long, value_name = "NAME|FOLDER", default_value = "microsoft/resnet-50")]
    labels: String,

    /// A JPEG or PNG file
    image: PathBuf,
}

/// The name of each class.
fn labels(source: &str, classes: usize) -> Result<Vec<String>> {
    let config = Store::new(source)?.config()?;
    let names = (0..classes).map(|class| config["id2label"][class.to_string()].as_str().map(String::from));
    names.collect::<Option<_>>().with_context(|| format!("config.json of {source} does not name {classes} classes"))
}

fn run(cli: Cli) -> Result<()> {
    let store = Store::new(&cli.model)?;
    let images = Preparation::from_config(&store.config()?)?.read(&cli.image)?;
    let logits: Array2<f32> = resnet::kernel(resnet::constants(&store)?)?.run(&images)?;
    let logits = logits.row(0);
    let mut out = stdout().lock();
    if cli.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&logits.to_vec())?)?);
    }

    let names = labels(&cli.labels, logits.len()).unwrap_or_else(|error| {
        eprintln!("warning: the classes have only their numbers: {error:#}");
        vec![String::new(); logits.len()]
    });
    let mut classes: Vec<usize> = (0..logits.len()).collect();
    classes.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
    for &class in classes.iter().take(5) {
        let percent = 100.0 / (&logits - logits[class]).exp().sum();
        writeln!(out, "{percent:5.1}%  {class:3}  {}", names[class])?;
    }
    Ok(())
}

fn main() -> ExitCode {
    tcomp_models::exit(run(Cli::parse()))
}
