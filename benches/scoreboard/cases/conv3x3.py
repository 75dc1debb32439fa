"""A padded 3x3 convolution with bias and ReLU, channels first: ResNet's first stage."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, C, F, H = 4, 64, 64, 56
CASE = Spec("dense", flops=2 * N * F * H * H * (9 * C + 1), ext="pad")


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(N, C, H, H), "Wt": r.normal(F, C, 3, 3, scale=0.05), "Bias": r.normal(F)}


def reference(np: Lib, v: Tensors) -> Result:
    padded = np.pad(v.X, ((0, 0), (0, 0), (1, 1), (1, 1)))
    taps = (v.Wt[..., y, x] @ padded[..., y : y + H, x : x + H].reshape(N, C, -1) for y, x in np.ndindex(3, 3))
    return np.maximum(sum(taps) + v.Bias[:, None], 0).reshape(N, F, H, H)


def torch(t: Lib, v: Tensors) -> Result:
    return t.conv2d(v.X, v.Wt, v.Bias, padding=1).relu_()


def torch_onednn(t: Lib, v: Tensors) -> Result:
    x = v.X.contiguous(memory_format=t.channels_last)
    return v.Y.copy_(t.ops.mkldnn._convolution_pointwise(x, v.Wt, v.Bias, [1, 1], [1, 1], [1, 1], 1, "relu", [], ""))


def jax(jnp: Lib, v: Tensors) -> Result:
    from jax.lax import conv

    return jnp.maximum(conv(v.X, v.Wt, (1, 1), "SAME") + v.Bias[:, None, None], 0)


onnx = "S = Conv<pads = [1, 1, 1, 1]>(X, Wt, Bias)  Y = Relu(S)"
