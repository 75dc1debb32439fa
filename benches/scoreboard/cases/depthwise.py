"""A padded depthwise 3x3 convolution, channels last."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, H, C = 4, 56, 128
CASE = Spec("dense", flops=18 * N * H * H * C, ext="pad")


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(N, H, H, C), "Wt": r.normal(3, 3, C)}


def reference(xp: Lib, v: Tensors) -> Result:
    padded = xp.pad(v.X, ((0, 0), (1, 1), (1, 1), (0, 0)))
    return sum(padded[:, y : y + H, x : x + H] * v.Wt[y, x] for y in range(3) for x in range(3))


def torch(t: Lib, v: Tensors) -> Result:
    return t.conv2d(v.X.permute(0, 3, 1, 2), v.Wt.permute(2, 0, 1)[:, None], padding=1, groups=C).permute(0, 2, 3, 1)


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    c, w, h, n, Y = hl.Var(), hl.Var(), hl.Var(), hl.Var(), hl.Func()
    padded = hl.BoundaryConditions.constant_exterior(v.X, 0.0, [(hl.Expr(), hl.Expr()), (0, H), (0, H)])
    Y[c, w, h, n] = sum(padded[c, w + x - 1, h + y - 1, n] * v.Wt[c, x, y] for y in range(3) for x in range(3))
    if by_hand:
        Y.vectorize(c, 16).fuse(h, n, h).parallel(h, 14)
    return Y


jax = reference
halide_hand = halide_adams = halide_mullapudi = pipeline
