//! ResNet-18, with each batch norm folded into its convolution.

use candle_core::{Module, Result};
use candle_nn::{Conv2d, Conv2dConfig, Sequential, VarBuilder, batch_norm, conv2d_no_bias, func, linear, seq};

/// The function from images, with their channels first, to their logits.
pub fn load(weights: &VarBuilder) -> Result<Sequential> {
    let stem = convolution(weights, ["conv1", "bn1"], (3, 64), 7, 2)?;
    // After a ReLU, padding with zeros does not change a maximum.
    let mut model = seq()
        .add(stem)
        .add_fn(|x| x.relu()?.pad_with_zeros(2, 1, 1)?.pad_with_zeros(3, 1, 1)?.max_pool2d_with_stride(3, 2));
    for (stage, (before, width)) in (1..).zip([(64, 64), (64, 128), (128, 256), (256, 512)]) {
        let stage = weights.pp(format!("layer{stage}"));
        model = model.add(block(&stage.pp(0), before, width)?).add(block(&stage.pp(1), width, width)?);
    }
    Ok(model.add_fn(|x| x.flatten_from(2)?.mean(2)).add(linear(512, 1000, weights.pp("fc"))?))
}

fn block(weights: &VarBuilder, before: usize, width: usize) -> Result<impl Module + use<>> {
    let stride = width / before;
    let first = convolution(weights, ["conv1", "bn1"], (before, width), 3, stride)?;
    let second = convolution(weights, ["conv2", "bn2"], (width, width), 3, 1)?;
    let shrink = || convolution(&weights.pp("downsample"), ["0", "1"], (before, width), 1, stride);
    let shortcut = (stride > 1).then(shrink).transpose()?;
    Ok(func(move |x| (x.apply(&first)?.relu()?.apply(&second)? + x.apply(&shortcut.as_ref())?)?.relu()))
}

fn convolution(
    weights: &VarBuilder,
    [filter, norm]: [&str; 2],
    (inputs, outputs): (usize, usize),
    side: usize,
    stride: usize,
) -> Result<Conv2d> {
    let config = Conv2dConfig { padding: side / 2, stride, ..Default::default() };
    conv2d_no_bias(inputs, outputs, side, config, weights.pp(filter))?.absorb_bn(&batch_norm(
        outputs,
        1e-5,
        weights.pp(norm),
    )?)
}
