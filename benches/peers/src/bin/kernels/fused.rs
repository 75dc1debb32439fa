//! Chains of steps that gain from running in one pass.

use anyhow::Result;
use candle_core::{Device, Tensor};
use candle_nn::ops::{layer_norm, softmax_last_dim};
use ndarray::{Array2, ArrayRef1, Axis, Zip, s};

use crate::contest::Contest;
use crate::product::PRODUCTS;

/// How many queries attend at a time. Each such block skips the keys that come after it.
const QUERIES: usize = 64;

fn softmax_in_place(row: &mut ArrayRef1<f32>, scale: f32) {
    let top = row.fold(f32::NEG_INFINITY, |top, &value| top.max(value));
    row.mapv_inplace(|value| ((value - top) * scale).exp());
    *row *= row.sum().recip();
}

/// The sizes are the rows and columns.
pub fn softmax(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let shape: [usize; 2] = sizes.try_into()?;
    let x = contest.input("X", shape)?;
    contest.enter("ndarray", shape, move |y| {
        Zip::from(y.rows_mut()).and(x.rows()).par_for_each(|mut y, x| {
            y.assign(&x);
            softmax_in_place(&mut y, 1.0);
        });
    });
    contest.enter_candle(["X"], |[x]| softmax_last_dim(x))
}

/// The sizes are the rows and columns.
pub fn layernorm_residual(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let shape @ [_, width]: [usize; 2] = sizes.try_into()?;
    let (x, skip) = (contest.input("X", shape)?, contest.input("Skip", shape)?);
    let (gain, bias) = (contest.input("Gain", width)?, contest.input("Bias", width)?);
    contest.enter("ndarray", shape, move |y| {
        Zip::from(y.rows_mut()).and(x.rows()).and(skip.rows()).par_for_each(|mut y, x, skip| {
            Zip::from(&mut y).and(x).and(skip).for_each(|y, x, skip| *y = x + skip);
            y -= y.sum() / width as f32;
            let scale = (y.dot(&y) / width as f32 + 1e-5).sqrt().recip();
            Zip::from(y).and(&gain).and(&bias).for_each(|y, gain, bias| *y = *y * scale * gain + bias);
        });
    });
    contest
        .enter_candle(["X", "Skip", "Gain", "Bias"], |[x, skip, gain, bias]| layer_norm(&(x + skip)?, gain, bias, 1e-5))
}

/// The sizes are the heads, the tokens and the features of a head.
pub fn attention_causal(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let shape @ [_, tokens, width]: [usize; 3] = sizes.try_into()?;
    let inputs = [contest.input("Q", shape)?, contest.input("K", shape)?, contest.input("V", shape)?];
    let scale = (width as f32).sqrt().recip();
    for (peer, product) in PRODUCTS {
        let [q, k, v] = inputs.clone();
        contest.enter(peer, shape, move |y| {
            let heads = Zip::from(y.outer_iter_mut()).and(q.outer_iter()).and(k.outer_iter()).and(v.outer_iter());
            heads.par_for_each(|mut y, q, k, v| {
                let blocks = y.axis_chunks_iter_mut(Axis(0), QUERIES).zip(q.axis_chunks_iter(Axis(0), QUERIES));
                for (first, (mut y, q)) in (0..).step_by(QUERIES).zip(blocks) {
                    let seen = first + q.nrows();
                    let mut scores = Array2::zeros((q.nrows(), seen));
                    product(&mut scores, &q, &k.slice(s![..seen, ..]).t(), 1);
                    for (token, row) in (first..).zip(scores.rows_mut()) {
                        let (mut past, mut future) = row.split_at(Axis(0), token + 1);
                        softmax_in_place(&mut past, scale);
                        future.fill(0.0);
                    }
                    product(&mut y, &scores, &v.slice(s![..seen, ..]), 1);
                }
            });
        });
    }
    let mask = (0..tokens * tokens).map(|at| if at % tokens <= at / tokens { 0.0 } else { f32::NEG_INFINITY });
    let mask = Tensor::from_iter(mask, &Device::Cpu)?.reshape((tokens, tokens))?;
    contest.enter_candle(["Q", "K", "V"], move |[q, k, v]| {
        softmax_last_dim(&(q * f64::from(scale))?.matmul(&k.t()?)?.broadcast_add(&mask)?)?.matmul(v)
    })
}
