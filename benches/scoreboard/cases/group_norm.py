"""Group normalisation."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, G, D, H = 4, 32, 16, 12
CASE = Spec("paper", flops=7 * N * G * D * H * H)


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(N, G, D, H, H) + 1, "Gamma": r.normal(G, D), "Beta": r.normal(G, D)}


def reference(xp: Lib, v: Tensors) -> Result:
    centred = v.X - v.X.mean((2, 3, 4), keepdims=True)
    scale = 1 / xp.sqrt((centred * centred).mean((2, 3, 4), keepdims=True) + 1e-5)
    return centred * scale * v.Gamma[..., None, None] + v.Beta[..., None, None]


def torch(t: Lib, v: Tensors) -> Result:
    return t.group_norm(v.X.flatten(1, 2), G, v.Gamma.flatten(), v.Beta.flatten()).view_as(v.X)


def numba(X: ndarray, Gamma: ndarray, Beta: ndarray, Y: ndarray) -> None:
    size = D * H * H
    x, y = X.reshape(N * G, size), Y.reshape(N * G, size)
    for i in prange(N * G):
        mean = squares = np.float32(0)
        for j in range(size):
            mean += x[i, j]
        centre = mean / np.float32(size)
        for j in range(size):
            squares += (x[i, j] - centre) * (x[i, j] - centre)
        scale = np.float32(1 / np.sqrt(squares / size + 1e-5))
        for d in range(D):
            gain, bias = scale * Gamma[i % G, d], Beta[i % G, d]
            for j in range(H * H):
                y[i, d * H * H + j] = (x[i, d * H * H + j] - centre) * gain + bias


jax = inductor = reference
