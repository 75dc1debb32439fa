"""Mean and variance of each column: the reduction runs across rows."""

import numpy as np
from numba import get_num_threads, prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, C = 4096, 768
CASE = Spec("fused", flops=4 * N * C)


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(N, C) + 1}


def reference(xp: Lib, v: Tensors) -> Result:
    mean = v.X.mean(0)
    return mean, ((v.X - mean) ** 2).mean(0)


def torch(t: Lib, v: Tensors) -> Result:
    return t.batch_norm_update_stats(v.X, None, None, 0.0)


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    c, block, n = hl.Var(), hl.Var(), hl.RDom([(0, N)])
    Mean, Var = hl.Func(), hl.Func()
    Mean[c] = hl.sum(v.X[c, n.x]) / N
    Var[c] = hl.sum((v.X[c, n.x] - Mean[c]) * (v.X[c, n.x] - Mean[c])) / N
    if by_hand:
        for result in (Mean, Var):
            result.compute_root().split(c, block, c, C // 2).vectorize(c).parallel(block)
    return Mean, Var


def numba(X: ndarray, Mean: ndarray, Var: ndarray) -> None:
    parts = get_num_threads()
    sums = np.empty((parts, C), np.float32)
    for p in prange(parts):
        mine = np.zeros(C, np.float32)
        for n in range(p * N // parts, (p + 1) * N // parts):
            for c in range(C):
                mine[c] += X[n, c]
        sums[p] = mine
    for c in range(C):
        Mean[c] = sum(sums[:, c]) / N
    for p in prange(parts):
        mine = np.zeros(C, np.float32)
        for n in range(p * N // parts, (p + 1) * N // parts):
            for c in range(C):
                mine[c] += (X[n, c] - Mean[c]) * (X[n, c] - Mean[c])
        sums[p] = mine
    for c in range(C):
        Var[c] = sum(sums[:, c]) / N


jax = inductor = reference
halide_hand = halide_adams = pipeline
