"""A matrix product over the (min, +) semiring: one step of all-pairs shortest paths."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N = 512
CASE = Spec("custom", flops=2 * N**3)


def inputs(r: Random) -> Arrays:
    return {"A": r.uniform(N, N), "B": r.uniform(N, N)}


def reference(np: Lib, v: Tensors) -> Result:
    return np.stack([(row[:, None] + v.B).min(0) for row in v.A])


def formula(xp: Lib, v: Tensors) -> Result:
    return xp.amin(v.A[:, :, None] + v.B, 1)


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    n, m, k, least, C = hl.Var(), hl.Var(), hl.RDom([(0, N)]), hl.Func(), hl.Func()
    least[n, m] = hl.f32(float("inf"))
    least[n, m] = hl.min(least[n, m], v.A[k.x, m] + v.B[n, k.x])
    C[n, m] = least[n, m]
    if by_hand:
        ni, mi = hl.Var(), hl.Var()
        C.tile(n, m, ni, mi, 64, 4).reorder(ni, mi, m, n).vectorize(ni).unroll(mi).parallel(n)
        least.compute_at(C, m).vectorize(n).unroll(m).update().reorder(n, m, k.x).vectorize(n).unroll(m)
        panel = v.B.in_()
        panel.compute_at(C, n).vectorize(panel.args()[0])
    return C


def numba(A: ndarray, B: ndarray, C: ndarray) -> None:
    for m in prange(N):
        row = np.full(N, np.float32(3e38))
        for k in range(N):
            for n in range(N):
                row[n] = min(row[n], A[m, k] + B[k, n])
        C[m] = row


jax = inductor = formula
halide_hand = halide_adams = pipeline
