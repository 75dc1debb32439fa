"""A separable 5x5 binomial blur of an 8-bit image, rounded to nearest."""

import numpy as np
from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

H, W = 2160, 3840
TAPS = (1, 4, 6, 4, 1)
# Every sum fits in 16 bits, so a vector holds twice as many as it does floats.
CASE = Spec("custom", flops=16 * H * W, peak=2)


def inputs(r: Random) -> Arrays:
    return {"I": r.integers(H, W, high=256, dtype="uint8")}


def reference(xp: Lib, v: Tensors) -> Result:
    down: Result = sum(tap * v.I[i : i + H - 4].astype(xp.uint16) for i, tap in enumerate(TAPS))
    across: Result = sum(tap * down[:, i : i + W - 4] for i, tap in enumerate(TAPS))
    return ((across + 128) >> 8).astype(xp.uint8)


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    x, y, down, O = hl.Var(), hl.Var(), hl.Func(), hl.Func()
    down[x, y] = sum(tap * hl.u16(v.I[x, y + i]) for i, tap in enumerate(TAPS))
    O[x, y] = hl.u8((sum(tap * down[x + i, y] for i, tap in enumerate(TAPS)) + 128) >> 8)
    if by_hand:
        O.vectorize(x, 64).parallel(y, 64)
        down.compute_at(O, y).store_in(hl.MemoryType.Stack).vectorize(x, 64)
    return O


def numba(I: ndarray, O: ndarray) -> None:
    for y in prange(H - 4):
        down = np.empty(W, np.uint16)
        for x in range(W):
            down[x] = I[y, x] + 4 * I[y + 1, x] + 6 * I[y + 2, x] + 4 * I[y + 3, x] + I[y + 4, x]
        for x in range(W - 4):
            O[y, x] = np.uint16(down[x] + 4 * down[x + 1] + 6 * down[x + 2] + 4 * down[x + 3] + down[x + 4] + 128) >> 8


jax = reference
halide_hand = halide_adams = halide_mullapudi = pipeline
