//! Prints how alike some texts are, or their embeddings.

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tcomp_models::minilm::{self, MiniLm};
use tcomp_models::store::Store;

/// Print the cosine similarity of each pair of texts, by MiniLM
#[derive(Parser)]
struct Cli {
    /// Print a JSON list with the embedding of each text instead
    #[arg(long)]
    json: bool,

    /// A name on the Hugging Face Hub, or a folder with config.json, tokenizer.json and model.safetensors
    #[arg(long, value_name = "NAME|FOLDER", default_value = minilm::NAME)]
    model: String,

    /// The texts. Each is cut after 256 tokens
    #[arg(required = true, value_name = "TEXT")]
    texts: Vec<String>,
}

fn run(cli: Cli) -> Result<()> {
    let model = MiniLm::load(&Store::new(&cli.model)?)?;
    let embeddings = cli.texts.iter().map(|text| model.embed(text)).collect::<Result<Vec<_>>>()?;
    let mut out = stdout().lock();
    if cli.json {
        let lists: Vec<_> = embeddings.iter().map(|embedding| embedding.to_vec()).collect();
        return Ok(writeln!(out, "{}", serde_json::to_string(&lists)?)?);
    }
    for (text, embedding) in cli.texts.iter().zip(&embeddings) {
        for other in &embeddings {
            write!(out, "{:6.3} ", embedding.dot(other))?;
        }
        writeln!(out, " {text}")?;
    }
    Ok(())
}

fn main() -> ExitCode {
    tcomp_models::exit(run(Cli::parse()))
}
