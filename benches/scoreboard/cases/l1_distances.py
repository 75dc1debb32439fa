"""The L1 distance between every row of one matrix and every row of another."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

M, N, K = 401, 557, 97
CASE = Spec("custom", flops=3 * M * N * K, suite="awkward")


def inputs(r: Random) -> Arrays:
    return {"A": r.normal(M, K), "B": r.normal(N, K)}


def reference(np: Lib, v: Tensors) -> Result:
    return np.stack([np.abs(row - v.B).sum(1) for row in v.A])


def halide_hand(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    """Transposes a panel of B, then sums tiles of four rows by two vectors in registers."""
    n, m, k, ni, mi = (hl.Var() for _ in range(5))
    depth, panel, total, C = hl.RDom([(0, K)]), hl.Func(), hl.Func(), hl.Func()
    width = 2 * hl.get_host_target().natural_vector_size(hl.Float(32))
    panel[n, k] = v.B[k, n]
    total[n, m] += hl.abs(v.A[depth.x, m] - panel[n, depth.x])
    C[n, m] = total[n, m]
    C.tile(n, m, ni, mi, width, 4).reorder(ni, mi, m, n).vectorize(ni).unroll(mi).parallel(n)
    panel.compute_at(C, n).vectorize(n)
    total.compute_at(C, m).vectorize(n).unroll(m).update().reorder(n, m, depth.x).vectorize(n).unroll(m)
    return C


def numba(A: ndarray, B: ndarray, C: ndarray) -> None:
    for m in prange(M):
        for n in range(N):
            total = np.float32(0)
            for k in range(K):
                total += abs(A[m, k] - B[n, k])
            C[m, n] = total
