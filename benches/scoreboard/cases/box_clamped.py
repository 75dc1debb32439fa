"""A 5x5 box filter that repeats the image's edges."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

H, W = 997, 1409
# Summing down and then across takes 8 additions a pixel, where the program as written takes 24.
CASE = Spec("custom", flops=8 * H * W, suite="awkward", ext="clamp, declaration")


def inputs(r: Random) -> Arrays:
    return {"X": r.uniform(H, W)}


def reference(np: Lib, v: Tensors) -> Result:
    padded = np.pad(v.X, 2, mode="edge")
    return sum(padded[y : y + H, x : x + W] for y, x in np.ndindex(5, 5))


def halide_hand(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    x, y, down, Y = hl.Var(), hl.Var(), hl.Func(), hl.Func()
    padded = hl.BoundaryConditions.repeat_edge(v.X)
    down[x, y] = sum(padded[x, y + i] for i in range(-2, 3))
    Y[x, y] = sum(down[x + i, y] for i in range(-2, 3))
    Y.vectorize(x, 16).parallel(y, 32)
    down.compute_at(Y, y).store_in(hl.MemoryType.Stack).vectorize(x, 16)
    return Y


def numba(X: ndarray, Y: ndarray) -> None:
    for y in prange(H):
        a, b, c, d, e = X[max(y - 2, 0)], X[max(y - 1, 0)], X[y], X[min(y + 1, H - 1)], X[min(y + 2, H - 1)]
        down = np.empty(W + 4, np.float32)
        for x in range(W):
            down[x + 2] = a[x] + b[x] + c[x] + d[x] + e[x]
        down[0] = down[1] = down[2]
        down[W + 3] = down[W + 2] = down[W + 1]
        for x in range(W):
            Y[y, x] = down[x] + down[x + 1] + down[x + 2] + down[x + 3] + down[x + 4]
