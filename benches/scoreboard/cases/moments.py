"""Mean and variance of long rows, from the first two moments. Too large for any cache."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, K = 1024, 36864
CASE = Spec("paper", flops=3 * N * K)


def inputs(r: Random) -> Arrays:
    return {"X": r.uniform(N, K, low=-1, high=2)}


def reference(xp: Lib, v: Tensors) -> Result:
    mean = v.X.mean(1)
    return mean, (v.X * v.X).mean(1) - mean * mean


def torch(t: Lib, v: Tensors) -> Result:
    mean = v.X.mean(1)
    return mean, t.linalg.vector_norm(v.X, dim=1) ** 2 / K - mean * mean


def numba(X: ndarray, Mean: ndarray, Var: ndarray) -> None:
    for n in prange(N):
        total = squares = np.float32(0)
        for k in range(K):
            total += X[n, k]
            squares += X[n, k] * X[n, k]
        Mean[n] = total / K
        Var[n] = squares / K - Mean[n] * Mean[n]


jax = inductor = reference
