//! Kernels for which no library has an operator. The loops are ordered so that LLVM vectorises them.

use anyhow::Result;
use candle_core::Tensor;
use ndarray::parallel::prelude::*;
use ndarray::{Array2, ArrayRef2, ArrayView2, Axis, Zip, s};

use crate::contest::Contest;

/// The rows of a result that one task computes.
const STRIP: usize = 16;
/// The bodies whose acceleration one task computes.
const BODIES: usize = 64;

/// The size is the side of the matrices.
pub fn min_plus(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let [n] = sizes.try_into()?;
    let (a, b) = (contest.input("A", (n, n))?, contest.input("B", (n, n))?);
    contest.enter("ndarray", (n, n), move |y| {
        let least = |a: f32, b: f32| if a < b { a } else { b };
        Zip::from(y.rows_mut()).and(a.rows()).par_for_each(|mut y, a| {
            y.fill(f32::INFINITY);
            for k in (0..n).step_by(4) {
                let [a0, a1, a2, a3] = [a[k], a[k + 1], a[k + 2], a[k + 3]];
                let rows = Zip::from(&mut y).and(b.row(k)).and(b.row(k + 1)).and(b.row(k + 2)).and(b.row(k + 3));
                rows.for_each(|y, b0, b1, b2, b3| {
                    *y = least(*y, least(least(a0 + b0, a1 + b1), least(a2 + b2, a3 + b3)))
                });
            }
        });
    });
    Ok(())
}

/// The size is the number of bodies, a multiple of 64.
pub fn nbody(contest: &mut Contest, sizes: &[usize]) -> Result<()> {
    let [n] = sizes.try_into()?;
    let (place, mass) = (contest.input("Place", (n, 3))?, contest.input("Mass", n)?);
    contest.enter("ndarray", (n, 3), move |y| {
        let blocks = y.axis_chunks_iter_mut(Axis(0), BODIES).into_par_iter();
        blocks.zip(place.axis_chunks_iter(Axis(0), BODIES)).for_each(|(mut y, own)| {
            let own: [[f32; BODIES]; 3] = std::array::from_fn(|c| std::array::from_fn(|i| own[(i, c)]));
            let mut sums = [[0.0; BODIES]; 3];
            for (other, mass) in place.rows().into_iter().zip(&mass) {
                let other = [other[0], other[1], other[2]];
                for i in 0..BODIES {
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
