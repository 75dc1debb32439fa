//! Dense linear algebra: what the libraries are made for.

use anyhow::Result;
use ndarray::{Array2, Array5, ArrayRef3, Zip, s};
use rayon::current_num_threads;

use crate::contest::Contest;
use crate::product::PRODUCTS;

/// The size is the side of the matrices.
pub fn matmul(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let [n] = sizes.try_into()?;
    let (a, b) = (contest.input("A", (n, n))?, contest.input("B", (n, n))?);
    for (peer, product) in PRODUCTS {
        let (a, b) = (a.clone(), b.clone());
        contest.enter(peer, (n, n), move |y| product(y, &a, &b, current_num_threads()));
    }
    contest.enter_einsum("mk,kn->mn", [a.into_dyn(), b.into_dyn()])?;
    contest.enter_candle(["A", "B"], |[a, b]| a.matmul(b))
}

/// The size is the side of the matrix.
pub fn matvec(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let [n] = sizes.try_into()?;
    let (a, x) = (contest.input("A", (n, n))?, contest.input("X", n)?);
    for (peer, product) in PRODUCTS {
        let (a, x) = (a.clone(), x.to_shape((n, 1))?.into_owned());
        contest.enter(peer, (n, 1), move |y| product(y, &a, &x, current_num_threads()));
    }
    contest.enter_einsum("mk,k->m", [a.clone().into_dyn(), x.clone().into_dyn()])?;
    contest.enter("ndarray", n, move |y| Zip::from(y).and(a.rows()).par_for_each(|y, row| *y = row.dot(&x)));
    contest.enter_candle(["A", "X"], |[a, x]| a.matmul(&x.unsqueeze(1)?))
}

/// The sizes are the batch, the channels in and out, and the side of an image.
pub fn conv3x3(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let [batch, channels, side] = sizes.try_into()?;
    let x = contest.input("X", (batch, channels, side, side))?;
    let filter =
        contest.input("Filter", (channels, channels, 3, 3))?.into_shape_with_order((channels, 9 * channels))?;
    let bias = contest.input("Bias", channels)?;
    for (peer, product) in PRODUCTS {
        let (x, filter, bias) = (x.clone(), filter.clone(), bias.clone());
        contest.enter(peer, (batch, channels, side * side), move |y| {
            let threads = current_num_threads().div_ceil(batch);
            Zip::from(y.outer_iter_mut()).and(x.outer_iter()).par_for_each(|mut y, image| {
                product(&mut y, &filter, &windows(&image), threads);
                Zip::from(y.rows_mut()).and(&bias).for_each(|mut row, bias| row.mapv_inplace(|v| (v + bias).max(0.0)));
            });
        });
    }
    contest.enter_candle(["X", "Filter", "Bias"], |[x, filter, bias]| {
        x.conv2d(filter, 1, 1, 1, 1)?.broadcast_add(&bias.reshape(((), 1, 1))?)?.relu()
    })
}

/// A matrix whose columns are the padded 3 by 3 windows of a square image.
fn windows(image: &ArrayRef3<f32>) -> Array2<f32> {
    let (channels, side, _) = image.dim();
    let mut windows = Array5::zeros((channels, 3, 3, side, side));
    // For each tap, the pixels that have it, and the pixels that they read.
    let taps = [(1..side, 0..side - 1), (0..side, 0..side), (0..side - 1, 1..side)];
    for (i, (rows, source_rows)) in taps.iter().enumerate() {
        for (j, (columns, source_columns)) in taps.iter().enumerate() {
            let source = image.slice(s![.., source_rows.clone(), source_columns.clone()]);
            windows.slice_mut(s![.., i, j, rows.clone(), columns.clone()]).assign(&source);
        }
    }
    windows.into_shape_with_order((9 * channels, side * side)).expect("the array is dense")
}
