//! Sentence embeddings from `minilm.tc`.

use anyhow::{Context, Result, anyhow, ensure};
use ndarray::Array1;
use tcomp::{Kernel, Options, Program, Tensor, View};
use tokenizers::{EncodeOptions, Override, Tokenizer, TruncationParams};

use crate::store::Store;
use crate::weights::{self, Constants, Weights};

/// The model on the Hugging Face Hub.
pub const NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// Longer texts are cut here, as sentence-transformers cuts them for this model.
const MOST_TOKENS: usize = 256;
const LAYERS: u64 = 6;

/// Each layer's modules: the parameters that take their weights and their biases, and their names in the file.
const MODULES: [(&str, &str, &str); 8] = [
    ("Wq", "Bq", "attention.self.query"),
    ("Wk", "Bk", "attention.self.key"),
    ("Wv", "Bv", "attention.self.value"),
    ("Wo", "Bo", "attention.output.dense"),
    ("Gain1", "Bias1", "attention.output.LayerNorm"),
    ("Wup", "Bup", "intermediate.dense"),
    ("Wdown", "Bdown", "output.dense"),
    ("Gain2", "Bias2", "output.LayerNorm"),
];

const EMBEDDINGS: [(&str, &str); 5] = [
    ("Word", "word_embeddings.weight"),
    ("Place", "position_embeddings.weight"),
    ("Segment", "token_type_embeddings.weight"),
    ("Gain", "LayerNorm.weight"),
    ("Bias", "LayerNorm.bias"),
];

/// Reads every parameter of the def but the tokens.
pub fn constants(store: &Store) -> Result<Constants> {
    let config = store.config()?;
    let is_minilm = config["model_type"] == "bert" && config["num_hidden_layers"] == LAYERS;
    ensure!(is_minilm, "config.json does not describe a BERT of {LAYERS} layers");
    let heads = config["num_attention_heads"].as_i64().context("config.json has no num_attention_heads")?;

    let file = store.read(weights::FILE)?;
    let weights = Weights::parse(&file)?;
    let mut constants = vec![("H".into(), Tensor::copy_of(&View::from(&heads))?)];
    for (param, name) in EMBEDDINGS {
        constants.push((param.into(), weights.get(&format!("embeddings.{name}"))?));
    }
    for (weight, bias, module) in MODULES {
        for (param, part) in [(weight, "weight"), (bias, "bias")] {
            let names: Vec<_> = (0..LAYERS).map(|layer| format!("encoder.layer.{layer}.{module}.{part}")).collect();
            constants.push((param.into(), weights.stack(&names)?));
        }
    }
    Ok(constants)
}

/// The kernel from the tokens of one text to its embedding. One compilation serves every length.
pub fn kernel(constants: Constants) -> tcomp::Result<Kernel> {
    let program = Program::parse_named("minilm.tc", include_str!("../minilm.tc"))?;
    program.kernel_with("minilm", &Options::new().dynamic(["T"]))?.bind(constants)
}

/// The model with its tokenizer.
pub struct MiniLm {
    tokenizer: Tokenizer,
    kernel: Kernel,
}

impl MiniLm {
    /// Reads the model.
    pub fn load(store: &Store) -> Result<MiniLm> {
        let kernel = kernel(constants(store)?)?;
        let tokenizer = tokenizers::from_bytes(&store.read("tokenizer.json")?);
        Ok(MiniLm { tokenizer: tokenizer.map_err(|cause| anyhow!("tokenizer.json is damaged: {cause}"))?, kernel })
    }

    /// The embedding of a text, of length 1.
    pub fn embed(&self, text: &str) -> Result<Array1<f32>> {
        let mut options = EncodeOptions::default();
        options.padding = Override::Off;
        let mut truncation = TruncationParams::default();
        truncation.max_length = MOST_TOKENS;
        options.truncation = Override::With(truncation);
        let encodings = self.tokenizer.encode(text, &options).wait();
        let encodings = encodings.map_err(|cause| anyhow!("cannot split the text into tokens: {cause}"))?;
        let tokens: Array1<i32> = encodings[0].ids().iter().map(|id| id.cast_signed()).collect();
        Ok(self.kernel.run(&tokens)?)
    }
}
