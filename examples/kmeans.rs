//! Clusters points by k-means: an `argmin` assigns them, and two scatters move the centres, in place.
//!
//! Run it with `cargo run --release --example kmeans`.

use ndarray::{Array2, array, s};
use tcomp::Program;

const SOURCE: &str = "
def step(float(N, D) Points, inout float(K, D) Centres, inout int32(N) Cluster) -> (Moved) {
    Distance(n, k) +=! gap * gap where gap = Points(n, d) - Centres(k, d)
    Nearest(n) argmin=! Distance(n, k)
    Moved +=! Nearest(n) != Cluster(n)
    Cluster(n) = Nearest(n)

    float(K, D) Sum
    int32(K) Count
    Sum(Nearest(n), d) += Points(n, d)
    Count(Nearest(n)) += 1
    Centres(k, d) = Count(k) > 0 ? Sum(k, d) / Count(k) : Centres(k, d)
}";

const POINTS: usize = 100_000;

fn main() -> tcomp::Result<()> {
    let step = Program::parse(SOURCE)?.kernel("step")?;

    let truth = array![[0.0f32, 0.0], [3.0, 0.0], [0.0, 3.0], [3.0, 3.0]];
    let mut rng = fastrand::Rng::with_seed(1);
    let points = Array2::from_shape_fn((POINTS, 2), |(n, d)| truth[(n % 4, d)] + 2.0 * (rng.f32() - rng.f32()));

    let mut centres = points.slice(s![..4, ..]).to_owned();
    let mut cluster = ndarray::Array1::from_elem(POINTS, -1);
    for round in 1..=100 {
        let moved: i32 = step.run((&points, &mut centres, &mut cluster))?;
        println!("round {round}: {moved} points changed cluster");
        if moved == 0 {
            break;
        }
    }
    println!("centres found:\n{centres:.2}\ntrue centres:\n{truth:.2}");
    Ok(())
}
