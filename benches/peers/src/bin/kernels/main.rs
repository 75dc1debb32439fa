//! Times tcomp beside ndarray, faer, gemm, ndarray-einsum and candle, and prints a Markdown table.
//!
//! `cargo run --release --bin kernels -- TCOMP [KERNEL]...`, where `TCOMP` is the `tcomp` program.

mod contest;
mod custom;
mod dense;
mod fused;
mod paper;
mod product;

use std::path::Path;

use anyhow::{Context, Result, ensure};

use contest::{Contest, PEERS};

/// Gives a contest its inputs and its entries, for some sizes.
type Enter = fn(&mut Contest, &[usize]) -> Result<()>;

/// Each def of `kernels.tc`, with its small and its large sizes.
const KERNELS: [(&str, Enter, [&[usize]; 2]); 12] = [
    ("matmul", dense::matmul, [&[64], &[1024]]),
    ("matvec", dense::matvec, [&[256], &[4096]]),
    ("conv3x3", dense::conv3x3, [&[1, 16, 16], &[4, 64, 56]]),
    ("tbmm", paper::tbmm, [&[16, 26, 72], &[500, 26, 72]]),
    ("mlp3", paper::mlp3, [&[16, 128, 64, 32, 2], &[128, 1024, 512, 256, 32]]),
    ("kronecker3", paper::kronecker3, [&[8, 8, 16], &[256, 16, 32]]),
    ("softmax", fused::softmax, [&[32, 256], &[1024, 4096]]),
    ("layernorm_residual", fused::layernorm_residual, [&[32, 256], &[4096, 1024]]),
    ("attention_causal", fused::attention_causal, [&[4, 64, 32], &[8, 512, 64]]),
    ("min_plus", custom::min_plus, [&[64], &[512]]),
    ("nbody", custom::nbody, [&[128], &[4096]]),
    ("harris", custom::harris, [&[68], &[2052]]),
];

fn microseconds(seconds: f64) -> String {
    let decimals = usize::from(seconds < 1e-4);
    format!("{:.decimals$}", seconds * 1e6)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (tcomp, chosen) = arguments.split_first().context("usage: kernels TCOMP [KERNEL]...")?;
    for name in chosen {
        ensure!(KERNELS.iter().any(|(known, ..)| known == name), "there is no kernel `{name}`");
    }
    println!("| Kernel | Sizes | tcomp | {} | Best / tcomp |", PEERS.join(" | "));
    println!("|---|---|{}", "--:|".repeat(PEERS.len() + 2));
    let mut ratios = Vec::new();
    for (name, enter, both_sizes) in KERNELS {
        for sizes in both_sizes.into_iter().filter(|_| chosen.is_empty() || chosen.iter().any(|one| one == name)) {
            let mut contest = Contest::new(name);
            enter(&mut contest, sizes)?;
            let (ours, theirs) = contest.hold(Path::new(tcomp)).with_context(|| format!("in {name} at {sizes:?}"))?;
            let ratio = theirs.into_iter().flatten().fold(f64::INFINITY, f64::min) / ours;
            let cells = theirs.map(|time| time.map(microseconds).unwrap_or_default()).join(" | ");
            let sizes = sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
            println!("| {name} | {sizes} | {} | {cells} | {ratio:.2} |", microseconds(ours));
            ratios.push(ratio);
        }
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("\nTimes are in µs, on {} threads. Geometric mean: {mean:.2}.", rayon::current_num_threads());
    Ok(())
}
