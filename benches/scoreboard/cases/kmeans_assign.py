"""The nearest centre of each point."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, K, D = 32768, 64, 16
CASE = Spec("custom", flops=N * K * (3 * D + 1), ext="argmin")


def inputs(r: Random) -> Arrays:
    centres = r.normal(K, D)  # Points cluster round them, so that rounding decides no label.
    return {"X": centres[r.integers(N, high=K)] + r.normal(N, D, scale=0.2), "C": centres}


def reference(xp: Lib, v: Tensors) -> Result:
    return ((v.C * v.C).sum(1) - 2 * (v.X @ v.C.T)).argmin(1).astype(xp.int32)


def torch(t: Lib, v: Tensors) -> Result:
    return t.addmm((v.C * v.C).sum(1), v.X, v.C.T, alpha=-2).argmin(1).int()


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    n, k, d, centres = hl.Var(), hl.Var(), hl.Var(), hl.RDom([(0, K)])
    points, dist, nearest, Label = (hl.Func() for _ in range(4))
    points[n, d] = v.X[d, n]
    dist[n, k] = sum((points[n, i] - v.C[i, k]) * (points[n, i] - v.C[i, k]) for i in range(D))
    nearest[n] = (0, hl.f32(float("inf")))
    label, least, here = nearest[n][0], nearest[n][1], dist[n, centres.x]
    nearest[n] = (hl.select(here < least, centres.x, label), hl.min(here, least))
    Label[n] = nearest[n][0]
    return Label


def numba(X: ndarray, C: ndarray, Label: ndarray) -> None:
    columns = C.T.copy()
    for block in prange(N // 256):
        dist = np.empty(K, np.float32)
        for n in range(256 * block, 256 * block + 256):
            for k in range(K):
                total = np.float32(0)
                for d in range(D):
                    total += (X[n, d] - columns[d, k]) * (X[n, d] - columns[d, k])
                dist[k] = total
            Label[n] = dist.argmin()


numpy = jax = reference
inductor = torch
halide_adams = halide_mullapudi = pipeline
