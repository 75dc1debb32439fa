//! Speeds up a kernel with a rewrite rule of one's own.
//!
//! Run it with `cargo run --release --example patterns`.

use std::time::{Duration, Instant};

use ndarray::{Array1, Array2};
use tcomp::{Options, Patterns, Program};

const POINTS: usize = 512;

fn main() -> tcomp::Result<()> {
    let program = Program::parse(include_str!("kernel_matrix.tc"))?;
    let patterns = Patterns::parse("merge_exp.mlir", include_str!("merge_exp.mlir"))?;
    let x = Array1::from_shape_fn(POINTS, |n| (n as f32).sin());
    let y = Array1::from_shape_fn(POINTS, |n| (n as f32).cos());

    let mut results = Vec::new();
    for (label, options) in [("as written", Options::new()), ("with merge_exp", Options::new().patterns(patterns))] {
        let kernel = program.kernel_with("kernel_matrix", &options.threads(1))?;
        let mut matrix: Array2<f32> = kernel.run((&x, &y))?;
        let mut best = Duration::MAX;
        for _ in 0..100 {
            let start = Instant::now();
            kernel.run_into((&x, &y), matrix.view_mut())?;
            best = best.min(start.elapsed());
        }
        println!("{label}: {best:.0?}");
        results.push(matrix);
    }
    let difference = (&results[0] - &results[1]).fold(0.0, |largest: f32, gap| largest.max(gap.abs()));
    println!("largest difference: {difference:e}");
    Ok(())
}
