"""A transformer's feed-forward block, with the exact GELU."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

B, D, H = 512, 256, 1024
CASE = Spec("fused", flops=B * (4 * D * H + 6 * H + D))


def inputs(r: Random) -> Arrays:
    return {
        "X": r.normal(B, D),
        "W1": r.normal(H, D, scale=D**-0.5),
        "B1": r.normal(H),
        "W2": r.normal(D, H, scale=H**-0.5),
        "B2": r.normal(D),
    }


def reference(np: Lib, v: Tensors) -> Result:
    from scipy.special import ndtr

    u = v.X @ v.W1.T + v.B1
    return (u * ndtr(u)) @ v.W2.T + v.B2


def torch(t: Lib, v: Tensors) -> Result:
    f = t.nn.functional
    return f.linear(f.gelu(f.linear(v.X, v.W1, v.B1)), v.W2, v.B2)


def torch_onednn(t: Lib, v: Tensors) -> Result:
    linear = t.ops.mkldnn._linear_pointwise
    return linear(linear(v.X, v.W1, v.B1, "gelu", [], "none"), v.W2, v.B2, "none", [], "")


def jax(jnp: Lib, v: Tensors) -> Result:
    from jax.nn import gelu

    return gelu(v.X @ v.W1.T + v.B1, approximate=False) @ v.W2.T + v.B2


inductor = torch
onnx = "S = Gemm<transB = 1>(X, W1, B1)  G = Gelu(S)  Y = Gemm<transB = 1>(G, W2, B2)"
