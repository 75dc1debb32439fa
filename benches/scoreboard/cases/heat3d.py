"""Ten explicit steps of the 3-D heat equation, with the boundary held fixed."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, STEPS = 128, 10
CASE = Spec("custom", flops=8 * STEPS * (N - 2) ** 3, ext="for, size", sizes={"Steps": STEPS})


def inputs(r: Random) -> Arrays:
    return {"Start": r.uniform(N, N, N)}


def interior(u: Result) -> Result:
    low, mid, high = slice(0, -2), slice(1, -1), slice(2, None)
    around = sum(u[side, mid, mid] + u[mid, side, mid] + u[mid, mid, side] for side in (low, high))
    return 0.4 * u[mid, mid, mid] + 0.1 * around


def reference(np: Lib, v: Tensors) -> Result:
    u = v.Start.copy()
    for _ in range(STEPS):
        u[1:-1, 1:-1, 1:-1] = interior(u)
    return u


def jax(jnp: Lib, v: Tensors) -> Result:
    from jax.lax import fori_loop

    return fori_loop(0, STEPS, lambda _, u: u.at[1:-1, 1:-1, 1:-1].set(interior(u)), v.Start)


def halide_hand(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    k, j, i = hl.Var(), hl.Var(), hl.Var()
    u = hl.BoundaryConditions.repeat_edge(v.Start)
    inside = (k > 0) & (k < N - 1) & (j > 0) & (j < N - 1) & (i > 0) & (i < N - 1)
    for _ in range(STEPS):
        around = sum(u[k + s, j, i] + u[k, j + s, i] + u[k, j, i + s] for s in (-1, 1))
        u, before = hl.Func(), u
        updated = hl.f32(0.4) * before[k, j, i] + hl.f32(0.1) * around
        u[k, j, i] = hl.select(inside, hl.likely(updated), before[k, j, i])
        u.compute_root().vectorize(k, 16).parallel(i, 8)
    return u


def numba(Start: ndarray, U: ndarray) -> None:
    other = np.empty_like(Start)
    for t in range(STEPS):
        old, new = (Start if t == 0 else U, other) if t % 2 == 0 else (other, U)
        for i in prange(N):
            for j in range(N):
                if 0 < i < N - 1 and 0 < j < N - 1:
                    for k in range(N - 2):
                        around = old[i - 1, j, k + 1] + old[i + 1, j, k + 1] + old[i, j - 1, k + 1]
                        around += old[i, j + 1, k + 1] + old[i, j, k] + old[i, j, k + 2]
                        new[i, j, k + 1] = np.float32(0.4) * old[i, j, k + 1] + np.float32(0.1) * around
                    new[i, j, 0], new[i, j, N - 1] = old[i, j, 0], old[i, j, N - 1]
                elif t < 2:
                    new[i, j] = old[i, j]
