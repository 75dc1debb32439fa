"""A matrix plus the transpose of another."""

from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

M, N = 1024, 1200
CASE = Spec("fused", flops=M * N)


def inputs(r: Random) -> Arrays:
    return {"A": r.normal(M, N), "B": r.normal(N, M)}


def reference(xp: Lib, v: Tensors) -> Result:
    return v.A + v.B.T


def torch(t: Lib, v: Tensors) -> Result:
    return t.add(v.A, v.B.T, out=v.C)


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    n, m, ni, mi = (hl.Var() for _ in range(4))
    block, turned, C = hl.Func(), hl.Func(), hl.Func()
    block[m, n] = v.B[m, n]
    turned[n, m] = block[m, n]
    C[n, m] = v.A[n, m] + turned[n, m]
    if by_hand:
        C.tile(n, m, ni, mi, 16, 16).vectorize(ni).unroll(mi).parallel(m, 4)
        block.compute_at(C, n).vectorize(m).unroll(n)
        turned.compute_at(C, n).vectorize(n).unroll(m)
    return C


def numba(A: ndarray, B: ndarray, C: ndarray) -> None:
    for tile in prange(M // 16):
        for start in range(0, N, 16):
            for m in range(16 * tile, 16 * tile + 16):
                for n in range(start, start + 16):
                    C[m, n] = A[m, n] + B[n, m]


jax = inductor = reference
halide_hand = halide_adams = pipeline
onnx = "Bt = Transpose(B)  C = Add(A, Bt)"
