"""Softmax over many rows that are shorter than two vectors."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, D = 30011, 13
CASE = Spec("fused", flops=5 * N * D, suite="awkward")


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(N, D, scale=2)}


def reference(xp: Lib, v: Tensors) -> Result:
    e = xp.exp(v.X - v.X.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def torch(t: Lib, v: Tensors) -> Result:
    return t.softmax(v.X, 1, out=v.Y)


def halide_hand(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    """Takes 16 rows at a time, one to a lane."""
    d, n, lane, block = (hl.Var() for _ in range(4))
    row = hl.RDom([(0, D)])
    x, top, e, scale, scaled, Y = (hl.Func() for _ in range(6))
    x[n, d] = v.X[d, n]
    top[n] = hl.maximum(x[n, row.x])
    e[n, d] = hl.exp(x[n, d] - top[n])
    scale[n] = 1 / hl.sum(e[n, row.x])
    scaled[n, d] = e[n, d] * scale[n]
    Y[d, n] = scaled[n, d]
    Y.bound(d, 0, D).split(n, block, lane, 16).unroll(d).parallel(block, 64)
    for stage in (x, top, e, scale, scaled):
        stage.compute_at(Y, block).vectorize(n, 16)
    return Y


onnx = "Y = Softmax(X)"
