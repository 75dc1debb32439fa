"""Softmax down the columns of a row-major matrix."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, D = 509, 1531
CASE = Spec("fused", flops=5 * N * D, suite="awkward")


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(N, D, scale=2)}


def reference(xp: Lib, v: Tensors) -> Result:
    e = xp.exp(v.X - v.X.max(0))
    return e / e.sum(0)


def torch(t: Lib, v: Tensors) -> Result:
    return t.softmax(v.X, 0, out=v.Y)


def halide_hand(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    """Takes a strip of 128 columns at a time, so that its exponentials stay in cache."""
    d, n, strip, rows = hl.Var(), hl.Var(), hl.Var(), hl.RDom([(0, N)])
    top, e, total, scale, Y = (hl.Func() for _ in range(5))
    top[d] = hl.f32(float("-inf"))
    top[d] = hl.max(top[d], v.X[d, rows.x])
    e[d, n] = hl.exp(v.X[d, n] - top[d])
    total[d] += e[d, rows.x]
    scale[d] = 1 / total[d]
    Y[d, n] = e[d, n] * scale[d]
    Y.split(d, strip, d, 128).reorder(d, n, strip).vectorize(d, 16).parallel(strip)
    for stage in (top, e, total, scale):
        stage.compute_at(Y, strip).vectorize(d, 16)
    for stage in (top, total):
        stage.update().reorder(d, rows.x).vectorize(d, 16)
    return Y


onnx = "Y = Softmax<axis = 0>(X)"
