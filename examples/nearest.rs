//! Finds the nearest of many points to each of a few, without ever storing the distances between them.
//!
//! Run it with `cargo run --release --example nearest`.

use ndarray::{Array1, Array2, s};
use tcomp::{Options, Program};

const SOURCE: &str = "
def nearest(float(Q, D) Queries, float(N, D) Points) -> (Which, Distance) {
    Squared(q, n) +=! gap * gap where gap = Queries(q, d) - Points(n, d)
    Which(q) argmin=! Squared(q, n)
    Least(q) min=! Squared(q, n)
    Distance(q) = sqrt(Least(q))
}";

fn main() -> tcomp::Result<()> {
    // With `Q` dynamic, one compilation serves any number of queries.
    let nearest = Program::parse(SOURCE)?.kernel_with("nearest", &Options::new().dynamic(["Q"]))?;
    println!("{}", nearest.signature());

    let mut rng = fastrand::Rng::with_seed(1);
    let points = Array2::from_shape_simple_fn((10_000, 32), || rng.f32());
    for step in [2500, 1000] {
        let queries = &points.slice(s![..;step, ..]) + 0.01;
        let (which, distance): (Array1<i32>, Array1<f32>) = nearest.run((&queries, &points))?;
        println!("points {which} at distances {distance:.3}");
    }
    Ok(())
}
