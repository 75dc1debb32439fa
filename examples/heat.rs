//! Simulates heat that spreads from a ring through a plate with a slotted wall, and draws the temperature.
//!
//! Run it with `cargo run --release --example heat [OUT.png]`.

mod pictures;

use ndarray::{Array2, Array3};
use tcomp::Program;

const SOURCE: &str = "
# Heat flows between two cells at the rate of the one that conducts worse. The edges stay cold.
def flow(float from, float to, float a, float b) -> (heat) { heat = min(a, b) * (from - to) }

def simulate(inout float(H, W) U, float(H, W) Rate, float(H, W) Heater, size Steps) -> () {
    for t in 0:Steps {
        U(y, x) = max(Heater(y, x), u
                + flow(U(y - 1, x), u, Rate(y - 1, x), rate) + flow(U(y + 1, x), u, Rate(y + 1, x), rate)
                + flow(U(y, x - 1), u, Rate(y, x - 1), rate) + flow(U(y, x + 1), u, Rate(y, x + 1), rate))
            where y in 1:H - 1, x in 1:W - 1, u = U(y, x), rate = Rate(y, x)
    }
}

# From black through red and yellow to white.
def paint(float(H, W) U) -> (Picture) {
    Picture(y, x, c) = uint8(255 * clamp(3 * sqrt(U(y, x)) - c, 0, 1)) where c in 0:3
}";

const SHAPE: (usize, usize) = (240, 360);
const STEPS: usize = 20_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).unwrap_or("heat.png".into());
    let program = Program::parse(SOURCE)?;

    let in_wall = |y: usize, x: usize| (180..188).contains(&x) && !(25..35).contains(&(y % 60));
    let in_ring = |y: usize, x: usize| (20.0..24.0).contains(&(y as f32 - 120.0).hypot(x as f32 - 120.0));
    let rate = Array2::from_shape_fn(SHAPE, |(y, x)| if in_wall(y, x) { 0.0f32 } else { 0.24 });
    let heater = Array2::from_shape_fn(SHAPE, |(y, x)| f32::from(in_ring(y, x)));
    let mut plate = Array2::<f32>::zeros(SHAPE);

    let started = std::time::Instant::now();
    program.kernel("simulate")?.run::<()>((&mut plate, &rate, &heater, STEPS))?;
    println!("compiled and ran {STEPS} steps in {:.2?}", started.elapsed());

    let picture: Array3<u8> = program.kernel("paint")?.run(&plate)?;
    pictures::write(&path, &picture)
}
