//! MiniLM for one text, with candle's fused layer norm and softmax, and with no attention mask.

use candle_core::{Module, Result, Tensor};
use candle_nn::ops::softmax_last_dim;
use candle_nn::{Sequential, VarBuilder, embedding, func, layer_norm, linear, seq};

const WIDTH: usize = 384;
const HIDDEN: usize = 1536;
const HEADS: usize = 12;
const EPSILON: f64 = 1e-12;

/// The function from tokens to their embedding.
pub fn load(weights: &VarBuilder) -> Result<Sequential> {
    let tables = weights.pp("embeddings");
    let words = embedding(30522, WIDTH, tables.pp("word_embeddings"))?;
    let segment = tables.get((2, WIDTH), "token_type_embeddings.weight")?.get(0)?;
    let places = tables.get((512, WIDTH), "position_embeddings.weight")?.broadcast_add(&segment)?;
    let mut model = seq()
        .add_fn(move |tokens| words.forward(tokens)? + places.narrow(0, 0, tokens.dim(0)?)?)
        .add(layer_norm(WIDTH, EPSILON, tables.pp("LayerNorm"))?);
    for layer in 0..6 {
        model = model.add(encoder(&weights.pp(format!("encoder.layer.{layer}")))?);
    }
    Ok(model.add_fn(|x| {
        let pooled = x.sum(0)?;
        pooled.broadcast_div(&pooled.sqr()?.sum_all()?.sqrt()?)
    }))
}

fn encoder(weights: &VarBuilder) -> Result<impl Module + use<>> {
    let square = |name| linear(WIDTH, WIDTH, weights.pp("attention").pp(name));
    let (query, key, value) = (square("self.query")?, square("self.key")?, square("self.value")?);
    let mix = square("output.dense")?;
    let up = linear(WIDTH, HIDDEN, weights.pp("intermediate.dense"))?;
    let down = linear(HIDDEN, WIDTH, weights.pp("output.dense"))?;
    let first_norm = layer_norm(WIDTH, EPSILON, weights.pp("attention.output.LayerNorm"))?;
    let second_norm = layer_norm(WIDTH, EPSILON, weights.pp("output.LayerNorm"))?;
    Ok(func(move |x| {
        let heads = |x: Tensor| x.reshape(((), HEADS, WIDTH / HEADS))?.transpose(0, 1)?.contiguous();
        let queries = heads((x.apply(&query)? / ((WIDTH / HEADS) as f64).sqrt())?)?;
        let shares = softmax_last_dim(&queries.matmul(&heads(x.apply(&key)?)?.t()?)?)?;
        let mixed = shares.matmul(&heads(x.apply(&value)?)?)?.transpose(0, 1)?.reshape(((), WIDTH))?;
        let attended = (mixed.apply(&mix)? + x)?.apply(&first_norm)?;
        (attended.apply(&up)?.gelu_erf()?.apply(&down)? + attended)?.apply(&second_norm)
    }))
}
