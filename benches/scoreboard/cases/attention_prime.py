"""Attention without a mask, over a prime number of tokens."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

H, T, D = 6, 419, 40
CASE = Spec("fused", flops=H * T * T * (4 * D + 5), suite="awkward")


def inputs(r: Random) -> Arrays:
    return {"Q": r.normal(H, T, D), "K": r.normal(H, T, D), "V": r.normal(H, T, D)}


def reference(xp: Lib, v: Tensors) -> Result:
    s = v.Q @ v.K.mT * D**-0.5
    e = xp.exp(s - s.max(2, keepdims=True))
    return e @ v.V / e.sum(2, keepdims=True)


def torch(t: Lib, v: Tensors) -> Result:
    return t.nn.functional.scaled_dot_product_attention(v.Q[None], v.K[None], v.V[None])[0]


onnx = """
    First = Constant<value_ints = [0]>()  Q4 = Unsqueeze(Q, First)  K4 = Unsqueeze(K, First)  V4 = Unsqueeze(V, First)
    O4 = Attention(Q4, K4, V4)  O = Squeeze(O4, First)
"""
