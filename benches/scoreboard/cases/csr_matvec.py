"""A sparse matrix in compressed rows times a vector."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, MEAN_ROW = 50_000, 24
CASE = Spec("custom", flops=2 * N * MEAN_ROW, ext="ragged range")


def inputs(r: Random) -> Arrays:
    cells = np.sort(r.rng.choice(N * N, N * MEAN_ROW, replace=False))
    starts = np.searchsorted(cells, N * np.arange(N + 1))
    return {
        "Ptr": starts.astype("int32"),
        "Col": (cells % N).astype("int32"),
        "Val": r.normal(len(cells)),
        "X": r.normal(N),
    }


def reference(np: Lib, v: Tensors) -> Result:
    return np.bincount(np.repeat(np.arange(N), np.diff(v.Ptr)), v.Val * v.X[v.Col], N)


def numpy_scipy(np: Lib, v: Tensors) -> Result:
    from scipy.sparse import csr_array

    return csr_array((v.Val, v.Col, v.Ptr), (N, N)) @ v.X


def torch(t: Lib, v: Tensors) -> Result:
    return t.mv(t.sparse_csr_tensor(v.Ptr, v.Col, v.Val, (N, N), check_invariants=False), v.X, out=v.Y)


def numba(Ptr: ndarray, Col: ndarray, Val: ndarray, X: ndarray, Y: ndarray) -> None:
    for i in prange(N):
        total = np.float32(0)
        for k in range(np.uint32(Ptr[i]), np.uint32(Ptr[i + 1])):  # Unsigned: no test for negative indices.
            total += Val[k] * X[np.uint32(Col[k])]
        Y[i] = total
