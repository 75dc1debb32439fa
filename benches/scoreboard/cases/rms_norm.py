"""RMS normalisation of rows of prime length."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, D = 389, 2053
CASE = Spec("fused", flops=4 * N * D, suite="awkward")


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(N, D), "Gain": r.normal(D)}


def reference(xp: Lib, v: Tensors) -> Result:
    return v.X / xp.sqrt((v.X * v.X).mean(1, keepdims=True) + 1e-6) * v.Gain


def numba(X: ndarray, Gain: ndarray, Y: ndarray) -> None:
    for n in prange(N):
        squares = np.float32(0)
        for d in range(D):
            squares += X[n, d] * X[n, d]
        scale = np.float32(1 / np.sqrt(squares / D + 1e-6))
        for d in range(D):
            Y[n, d] = X[n, d] * scale * Gain[d]


onnx = "Y = RMSNormalization<epsilon = 1e-6>(X, Gain)"
