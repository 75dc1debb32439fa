"""A matrix times a vector."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

M, K = 4096, 4096
CASE = Spec("dense", flops=2 * M * K)


def inputs(r: Random) -> Arrays:
    return {"A": r.normal(M, K), "X": r.normal(K)}


def reference(xp: Lib, v: Tensors) -> Result:
    return v.A @ v.X


def numpy(np: Lib, v: Tensors) -> Result:
    return np.matmul(v.A, v.X, out=v.Y)


def torch(t: Lib, v: Tensors) -> Result:
    return t.mv(v.A, v.X, out=v.Y)


def numba(A: ndarray, X: ndarray, Y: ndarray) -> None:
    for m in prange(M):
        total = np.float32(0)
        for k in range(K):
            total += A[m, k] * X[k]
        Y[m] = total


jax = reference
onnx = "Y = MatMul(A, X)"
