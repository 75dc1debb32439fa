//! Image classes from `resnet18.tc`.

use anyhow::{Result, ensure};
use tcomp::{Kernel, Program};

use crate::store::Store;
use crate::weights::{self, Constants, Weights};

/// The model on the Hugging Face Hub.
pub const NAME: &str = "timm/resnet18.a1_in1k";

/// Each convolution: how the def's parameters for it end, its name in the file, and that of its batch norm.
fn convolutions() -> Vec<[String; 3]> {
    let mut all = vec![["0", "conv1", "bn1"].map(String::from)];
    for stage in 1..=4 {
        for (block, number, letter) in [(0, 1, 'a'), (0, 2, 'b'), (1, 1, 'a'), (1, 2, 'b')] {
            let module = |kind| format!("layer{stage}.{block}.{kind}{number}");
            all.push([format!("{stage}{block}{letter}"), module("conv"), module("bn")]);
        }
        if stage > 1 {
            let module = |number| format!("layer{stage}.0.downsample.{number}");
            all.push([format!("{stage}s"), module(0), module(1)]);
        }
    }
    all
}

/// Reads every parameter of the def but the images.
pub fn constants(store: &Store) -> Result<Constants> {
    ensure!(store.config()?["architecture"] == "resnet18", "config.json does not describe timm's resnet18");
    let file = store.read(weights::FILE)?;
    let weights = Weights::parse(&file)?;
    let mut constants = vec![("Weight".into(), weights.get("fc.weight")?), ("Bias".into(), weights.get("fc.bias")?)];
    for [suffix, convolution, norm] in convolutions() {
        let rows = ["weight", "bias", "running_mean", "running_var"].map(|row| format!("{norm}.{row}"));
        constants.push((format!("F{suffix}"), weights.get(&format!("{convolution}.weight"))?));
        constants.push((format!("N{suffix}"), weights.stack(&rows)?));
    }
    Ok(constants)
}

/// The kernel from images, with their channels last, to their logits.
pub fn kernel(constants: Constants) -> tcomp::Result<Kernel> {
    Program::parse_named("resnet18.tc", include_str!("../resnet18.tc"))?.kernel("resnet18")?.bind(constants)
}
