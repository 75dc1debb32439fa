"""A residual sum followed by layer normalisation."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, D = 1024, 768
CASE = Spec("fused", flops=8 * N * D)


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(N, D), "Skip": r.uniform(N, D), "Gamma": r.normal(D), "Beta": r.normal(D)}


def reference(xp: Lib, v: Tensors) -> Result:
    centred = v.X + v.Skip - (v.X + v.Skip).mean(1, keepdims=True)
    return centred * (1 / xp.sqrt((centred * centred).mean(1, keepdims=True) + 1e-5)) * v.Gamma + v.Beta


def torch(t: Lib, v: Tensors) -> Result:
    return t.layer_norm(t.add(v.X, v.Skip, out=v.Y), (D,), v.Gamma, v.Beta)


def numba(X: ndarray, Skip: ndarray, Gamma: ndarray, Beta: ndarray, Y: ndarray) -> None:
    for n in prange(N):
        total = squares = np.float32(0)
        for d in range(D):
            total += X[n, d] + Skip[n, d]
        mean = total / np.float32(D)
        for d in range(D):
            centred = X[n, d] + Skip[n, d] - mean
            Y[n, d] = centred
            squares += centred * centred
        scale = np.float32(1 / np.sqrt(squares / D + 1e-5))
        for d in range(D):
            Y[n, d] = Y[n, d] * scale * Gamma[d] + Beta[d]


jax = inductor = reference
onnx = "Y = com.microsoft.SkipLayerNormalization<epsilon = 1e-5>(X, Skip, Gamma, Beta)"
