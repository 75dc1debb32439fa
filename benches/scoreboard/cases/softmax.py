"""Softmax over rows."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, D = 1024, 1024
CASE = Spec("fused", flops=5 * N * D)


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(N, D, scale=2)}


def reference(xp: Lib, v: Tensors) -> Result:
    e = xp.exp(v.X - xp.amax(v.X, 1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def torch(t: Lib, v: Tensors) -> Result:
    return t.softmax(v.X, 1, out=v.Y)


def halide_hand(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    d, n, block, lanes = hl.Var(), hl.Var(), hl.RDom([(0, D // 16)]), hl.RDom([(0, 16)])
    tops, top, e, totals, scale, Y = (hl.Func() for _ in range(6))
    tops[d, n] = hl.maximum(v.X[16 * block.x + d, n])
    top[n] = hl.maximum(tops[lanes.x, n])
    e[d, n] = hl.exp(v.X[d, n] - top[n])
    totals[d, n] = hl.sum(e[16 * block.x + d, n])
    scale[n] = 1 / hl.sum(totals[lanes.x, n])
    Y[d, n] = e[d, n] * scale[n]
    for stage in (tops, top, e, totals, scale):
        stage.compute_at(Y, n)
    for stage in (tops, e, totals, Y):
        stage.vectorize(d, 16)
    return Y.parallel(n, 32)


jax = inductor = reference
onnx = "Y = Softmax(X)"
