//! Kernels from the Tensor Comprehensions paper.

use anyhow::Result;
use candle_core::Tensor;
use ndarray::{Array1, Array2, ArrayRef2, Zip};
use rayon::current_num_threads;

use crate::contest::Contest;
use crate::product::{PRODUCTS, Product};

/// The sizes are the batch, and the rows and columns of both matrices.
pub fn tbmm(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let [batch, n, m] = sizes.try_into()?;
    let (p, q) = (contest.input("P", (batch, n, m))?, contest.input("Q", (batch, n, m))?);
    for (peer, product) in PRODUCTS {
        let (p, q) = (p.clone(), q.clone());
        contest.enter(peer, (batch, n, n), move |y| {
            let matrices = Zip::from(y.outer_iter_mut()).and(p.outer_iter()).and(q.outer_iter());
            matrices.par_for_each(|mut y, p, q| product(&mut y, &p, &q.t(), 1));
        });
    }
    contest.enter_einsum("bnm,bkm->bnk", [p.into_dyn(), q.into_dyn()])?;
    contest.enter_candle(["P", "Q"], |[p, q]| p.matmul(&q.t()?))
}

/// The sizes are the batch, and the widths of the input and of the three layers.
pub fn mlp3(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let [batch, n, o, p, q] = sizes.try_into()?;
    let x = contest.input("X", (batch, n))?;
    let mut layer = |w, b, shape: (usize, usize)| anyhow::Ok((contest.input(w, shape)?, contest.input(b, shape.0)?));
    let layers = [layer("W1", "B1", (o, n))?, layer("W2", "B2", (p, o))?, layer("W3", "B3", (q, p))?];
    for (peer, product) in PRODUCTS {
        let (x, layers) = (x.clone(), layers.clone());
        let (mut first, mut second) = (Array2::zeros((batch, o)), Array2::zeros((batch, p)));
        contest.enter(peer, (batch, q), move |y| {
            dense(product, &mut first, &x, &layers[0]);
            dense(product, &mut second, &first, &layers[1]);
            dense(product, y, &second, &layers[2]);
        });
    }
    contest.enter_candle(["X", "W1", "B1", "W2", "B2", "W3", "B3"], |[x, w1, b1, w2, b2, w3, b3]| {
        let dense = |x: &Tensor, w: &Tensor, b| x.matmul(&w.t()?)?.broadcast_add(b)?.relu();
        dense(&dense(&dense(x, w1, b1)?, w2, b2)?, w3, b3)
    })
}

fn dense(product: Product, y: &mut ArrayRef2<f32>, x: &ArrayRef2<f32>, (weight, bias): &(Array2<f32>, Array1<f32>)) {
    product(y, x, &weight.t(), current_num_threads());
    Zip::from(y).and_broadcast(bias).for_each(|y, bias| *y = (*y + bias).max(0.0));
}

/// The sizes are the batch, and the sides of the cubes that go in and come out.
pub fn kronecker3(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let [batch, n, d] = sizes.try_into()?;
    let x = contest.input("X", (batch, n, n, n))?;
    let factors = [contest.input("W0", (d, n))?, contest.input("W1", (d, n))?, contest.input("W2", (d, n))?];
    for (peer, product) in PRODUCTS {
        let (x, [w0, w1, w2]) = (x.to_shape((batch, n, n * n))?.into_owned(), factors.clone());
        // Contracts the first axis of a cube and puts the new axis last, so that three steps restore the order.
        let step = move |cube: &ArrayRef2<f32>, factor: &Array2<f32>| {
            let mut turned = Array2::zeros((cube.ncols(), d));
            product(&mut turned, &cube.t(), &factor.t(), 1);
            turned.into_shape_with_order((n, cube.ncols() * d / n)).expect("the array is dense")
        };
        contest.enter(peer, (batch, d * d, d), move |y| {
            Zip::from(y.outer_iter_mut()).and(x.outer_iter()).par_for_each(|mut y, x| {
                product(&mut y, &step(&step(&x, &w0), &w1).t(), &w2.t(), 1);
            });
        });
    }
    let [w0, w1, w2] = factors.map(Array2::into_dyn);
    contest.enter_einsum("mijk,ai,bj,ck->mabc", [x.into_dyn(), w0, w1, w2])?;
    contest.enter_candle(["X", "W0", "W1", "W2"], move |[x, w0, w1, w2]| {
        let last = x.reshape(((), n))?.matmul(&w2.t()?)?.reshape(((), n, d))?;
        let middle = w1.broadcast_left(batch * n)?.matmul(&last)?.reshape((batch, n, d * d))?;
        w0.broadcast_left(batch)?.matmul(&middle)
    })
}
