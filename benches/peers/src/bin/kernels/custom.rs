//! Kernels for which no library has an operator. The loops are ordered so that LLVM vectorises them.

use anyhow::Result;
use candle_core::Tensor;
use ndarray::parallel::prelude::*;
use ndarray::{Array2, ArrayRef2, ArrayView2, Axis, Zip, aview1, s};

use crate::contest::Contest;

/// The rows of a result that one task computes.
const STRIP: usize = 16;
/// The length of the innermost loops, which is fixed so that LLVM unrolls them.
const BLOCK: usize = 64;

/// The size is the side of the matrices, a multiple of 64.
pub fn min_plus(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let [n] = sizes.try_into()?;
    let (a, b) = (contest.input("A", (n, n))?, contest.input("B", (n, n))?);
    contest.enter("ndarray", (n, n), move |y| {
        let strips = y.axis_chunks_iter_mut(Axis(0), STRIP).into_par_iter();
        strips.zip(a.axis_chunks_iter(Axis(0), STRIP)).for_each(|(mut y, a)| {
            let columns = y.axis_chunks_iter_mut(Axis(1), BLOCK).zip(b.axis_chunks_iter(Axis(1), BLOCK));
            for (mut y, b) in columns {
                let panel: Vec<[f32; BLOCK]> = b.outer_iter().map(|row| block(row.as_slice())).collect();
                for (mut y, a) in y.outer_iter_mut().zip(a.outer_iter()) {
                    y.assign(&aview1(&least_sums(a.as_slice().expect("rows are dense"), &panel)));
                }
            }
        });
    });
    Ok(())
}

/// A row times a panel. When this is inlined, LLVM does not vectorise it.
#[inline(never)]
fn least_sums(row: &[f32], panel: &[[f32; BLOCK]]) -> [f32; BLOCK] {
    let mut least = [f32::INFINITY; BLOCK];
    for (a, b) in row.iter().zip(panel) {
        for (least, b) in least.iter_mut().zip(b) {
            *least = if *least < a + b { *least } else { a + b };
        }
    }
    least
}

fn block(row: Option<&[f32]>) -> [f32; BLOCK] {
    row.and_then(|row| row.try_into().ok()).expect("rows are dense, and hold whole blocks")
}

/// The size is the number of bodies, a multiple of 64.
pub fn nbody(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let [n] = sizes.try_into()?;
    let (place, mass) = (contest.input("Place", (n, 3))?, contest.input("Mass", n)?);
    contest.enter("ndarray", (n, 3), move |y| {
        let blocks = y.axis_chunks_iter_mut(Axis(0), BLOCK).into_par_iter();
        blocks.zip(place.axis_chunks_iter(Axis(0), BLOCK)).for_each(|(mut y, own)| {
            let own: [[f32; BLOCK]; 3] = std::array::from_fn(|c| std::array::from_fn(|i| own[(i, c)]));
            let mut sums = [[0.0; BLOCK]; 3];
            for (other, mass) in place.rows().into_iter().zip(&mass) {
                let other = [other[0], other[1], other[2]];
                for i in 0..BLOCK {
                    let gap = [0, 1, 2].map(|c| other[c] - own[c][i]);
                    let squared = gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2] + 0.01;
                    let pull = mass / (squared * squared.sqrt());
                    (0..3).for_each(|c| sums[c][i] += pull * gap[c]);
                }
            }
            y.assign(&ArrayView2::from(&sums).t());
        });
    });
    contest.enter_candle(["Place", "Mass"], |[place, mass]| {
        let along = |c| {
            let column = place.narrow(1, c, 1)?.contiguous()?;
            column.t()?.broadcast_sub(&column)
        };
        let gaps = [along(0)?, along(1)?, along(2)?];
        let squared = (((gaps[0].sqr()? + gaps[1].sqr()?)? + gaps[2].sqr()?)? + 0.01)?;
        let pull = mass.broadcast_div(&(squared.sqrt()? * squared)?)?;
        let sum = |gap: &Tensor| (gap * &pull)?.sum(1);
        Tensor::stack(&[sum(&gaps[0])?, sum(&gaps[1])?, sum(&gaps[2])?], 1)
    })
}

/// The size is the side of the image.
pub fn harris(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let [n] = sizes.try_into()?;
    let image = contest.input("I", (n, n))?;
    contest.enter("ndarray", (n - 4, n - 4), move |y| {
        y.axis_chunks_iter_mut(Axis(0), STRIP).into_par_iter().enumerate().for_each(|(strip, y)| {
            let rows = image.slice(s![strip * STRIP..strip * STRIP + y.nrows() + 4, ..]);
            let (smooth, slope) = (|a: f32, b: f32, c: f32| a + 2.0 * b + c, |a: f32, _, c: f32| (c - a) * 0.125);
            let dx = filter(&filter(&rows, Axis(0), smooth), Axis(1), slope);
            let dy = filter(&filter(&rows, Axis(0), slope), Axis(1), smooth);
            let sum = |a, b, c| a + b + c;
            let [xx, yy, xy] =
                [&dx * &dx, &dy * &dy, &dx * &dy].map(|p| filter(&filter(&p, Axis(0), sum), Axis(1), sum));
            let sums = Zip::from(y).and(&xx).and(&yy).and(&xy);
            sums.for_each(|y, xx, yy, xy| *y = xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy));
        });
    });
    Ok(())
}

/// Combines each three neighbours along an axis.
fn filter(x: &ArrayRef2<f32>, axis: Axis, combine: impl Fn(f32, f32, f32) -> f32) -> Array2<f32> {
    let [a, b, c] = [0, 1, 2].map(|shift| x.slice_axis(axis, (shift..shift + x.len_of(axis) - 2).into()));
    Zip::from(a).and(b).and(c).map_collect(|&a, &b, &c| combine(a, b, c))
}
