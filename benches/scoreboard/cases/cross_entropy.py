"""The cross-entropy loss of each row of logits against its label."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, C = 256, 8192
CASE = Spec("fused", flops=4 * N * C)


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(N, C, scale=2), "Label": r.integers(N, high=C)}


def reference(xp: Lib, v: Tensors) -> Result:
    top = xp.amax(v.X, 1)
    return xp.log(xp.exp(v.X - top[:, None]).sum(1)) + top - v.X[xp.arange(N), v.Label]


def torch(t: Lib, v: Tensors) -> Result:
    return t.nn.functional.cross_entropy(v.X, v.Label.long(), reduction="none")


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    lane, n, block, lanes = hl.Var(), hl.Var(), hl.RDom([(0, C // 64)]), hl.RDom([(0, 64)])
    tops, top, totals, Loss = (hl.Func() for _ in range(4))
    tops[lane, n] = hl.maximum(v.X[64 * block.x + lane, n])
    top[n] = hl.maximum(tops[lanes.x, n])
    totals[lane, n] = hl.sum(hl.exp(v.X[64 * block.x + lane, n] - top[n]))
    Loss[n] = hl.log(hl.sum(totals[lanes.x, n])) + top[n] - v.X[hl.clamp(v.Label[n], 0, C - 1), n]
    Loss.parallel(n, 16)
    top.compute_at(Loss, n)
    tops.compute_at(Loss, n).vectorize(lane)
    totals.compute_at(Loss, n).vectorize(lane)
    return Loss


jax = inductor = reference
halide_hand = pipeline
onnx = 'Loss = SoftmaxCrossEntropyLoss<reduction = "none">(X, Label)'
