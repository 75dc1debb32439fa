"""Softened gravitational accelerations between all pairs of bodies."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N = 4096
CASE = Spec("custom", flops=19 * N * N, tolerance=1e-4)


def inputs(r: Random) -> Arrays:
    return {"Pos": r.normal(N, 3), "Mass": r.uniform(N)}


def reference(xp: Lib, v: Tensors) -> Result:
    deltas = [v.Pos[:, c] - v.Pos[:, c, None] for c in range(3)]
    r2 = sum(delta * delta for delta in deltas) + 0.01
    pull = v.Mass / (r2 * xp.sqrt(r2))
    return xp.stack([(pull * delta).sum(1) for delta in deltas], 1)


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    i, c, j = hl.Var(), hl.Var(), hl.RDom([(0, N)])
    columns, sums, Acc = hl.Func(), hl.Func(), hl.Func()
    columns[i, c] = v.Pos[c, i]
    deltas = [columns[j.x, axis] - columns[i, axis] for axis in range(3)]
    r2 = sum(delta * delta for delta in deltas) + hl.f32(0.01)
    sums[i] = (hl.f32(0),) * 3
    sums[i] = tuple(sums[i][axis] + v.Mass[j.x] / (r2 * hl.sqrt(r2)) * deltas[axis] for axis in range(3))
    Acc[c, i] = hl.mux(c, [sums[i][axis] for axis in range(3)])
    if by_hand:
        lanes = hl.Var()
        columns.compute_root()
        Acc.bound(c, 0, 3).unroll(c).split(i, i, lanes, 32).vectorize(lanes).parallel(i, 4)
        sums.compute_at(Acc, i).vectorize(i).update().vectorize(i)
    return Acc


def numba(Pos: ndarray, Mass: ndarray, Acc: ndarray) -> None:
    x, y, z = Pos[:, 0].copy(), Pos[:, 1].copy(), Pos[:, 2].copy()
    for i in prange(N):
        ax = ay = az = np.float32(0)
        for j in range(N):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            inv = np.float32(1) / np.sqrt(dx * dx + dy * dy + dz * dz + np.float32(0.01))
            pull = Mass[j] * inv * inv * inv
            ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
        Acc[i, 0], Acc[i, 1], Acc[i, 2] = ax, ay, az


jax = inductor = reference
halide_hand = halide_adams = pipeline
