"""A padded 3x3 convolution with stride 2, channels first, on an image whose sides are prime."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, C, F, H, W = 3, 40, 72, 53, 61
ROWS, COLUMNS = (H + 1) // 2, (W + 1) // 2
CASE = Spec("dense", flops=18 * N * F * C * ROWS * COLUMNS, suite="awkward", ext="declaration, pad")


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(N, C, H, W), "Wt": r.normal(F, C, 3, 3, scale=0.05)}


def reference(np: Lib, v: Tensors) -> Result:
    padded = np.pad(v.X, ((0, 0), (0, 0), (1, 1), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))[:, :, ::2, ::2]
    return np.einsum("nchwyx,fcyx->nfhw", windows, v.Wt, optimize=True)


def torch(t: Lib, v: Tensors) -> Result:
    return t.conv2d(v.X, v.Wt, stride=2, padding=1)


def torch_channels_last(t: Lib, v: Tensors) -> Result:
    return v.Y.copy_(t.conv2d(v.X.contiguous(memory_format=t.channels_last), v.Wt, stride=2, padding=1))


onnx = "Y = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(X, Wt)"
