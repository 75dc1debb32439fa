//! Turns a picture into a cartoon: a bilateral filter removes noise but keeps edges, which are then inked.
//!
//! Run it with `cargo run --release --example filter [OUT.png [IN.png]]`. It writes the picture beside its cartoon.
//! With no input, it draws a noisy one.

mod pictures;

use ndarray::{Array3, Axis, concatenate};
use tcomp::Program;

const SOURCE: &str = "
# Each pixel becomes a mean of the neighbours that are near it, both in place and in colour.
def bilateral(float(H, W, 3) I, size R, float spread) -> (Smooth) {
    Wide(y, x, c) = I(clamp(y - R, 0, H - 1), clamp(x - R, 0, W - 1), c) where y in 0:H + 2 * R, x in 0:W + 2 * R
    Unlike(y, x, i, j) +=! gap * gap where gap = Wide(y + i, x + j, c) - I(y, x, c), i in 0:2 * R + 1, j in 0:2 * R + 1
    Weight(y, x, i, j) = exp(-Unlike(y, x, i, j) / (spread * spread) - far)
        where far = float((i - R) * (i - R) + (j - R) * (j - R)) / (R * R)
    Total(y, x) +=! Weight(y, x, i, j)
    Smooth(y, x, c) +=! Weight(y, x, i, j) * Wide(y + i, x + j, c) / Total(y, x) where y in 0:H, x in 0:W
}

def cartoon(uint8(H, W, 3) Picture) -> (Cartoon) {
    Levels(y, x, c) = Picture(y, x, c) / 255.0
    Smooth = bilateral(Levels, 5, 0.25)
    Slope(y, x) +=! hypot(
        Smooth(min(y + 1, H - 1), x, c) - Smooth(max(y - 1, 0), x, c),
        Smooth(y, min(x + 1, W - 1), c) - Smooth(y, max(x - 1, 0), c))
    Cartoon(y, x, c) = uint8(255 * Smooth(y, x, c) * clamp(2 - 4 * Slope(y, x), 0, 1)) where y in 0:H, x in 0:W
}";

/// Three discs of the primary colours that overlap, under noise.
fn discs() -> Array3<u8> {
    let centres = [(110.0, 150.0), (185.0, 105.0), (185.0, 195.0)];
    let mut rng = fastrand::Rng::with_seed(1);
    Array3::from_shape_fn((300, 300, 3), |(y, x, colour)| {
        let inside = (y as f32 - centres[colour].0).hypot(x as f32 - centres[colour].1) < 80.0;
        rng.u8(..50) + if inside { 200 } else { 50 }
    })
}

fn read(path: &str) -> Result<Array3<u8>, Box<dyn std::error::Error>> {
    let mut decoder = png::Decoder::new(std::io::BufReader::new(std::fs::File::open(path)?));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or("the picture is too large")?];
    let frame = reader.next_frame(&mut bytes)?;
    let samples = frame.color_type.samples();
    Ok(Array3::from_shape_fn((frame.height as usize, frame.width as usize, 3), |(y, x, colour)| {
        bytes[y * frame.line_size + x * samples + if samples < 3 { 0 } else { colour }]
    }))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let output = arguments.next().unwrap_or("cartoon.png".into());
    let picture = match arguments.next() {
        Some(path) => read(&path).map_err(|cause| format!("cannot read {path}: {cause}"))?,
        None => discs(),
    };
    let cartoon: Array3<u8> = Program::parse(SOURCE)?.kernel("cartoon")?.run(&picture)?;
    pictures::write(&output, &concatenate![Axis(1), picture, cartoon])
}
