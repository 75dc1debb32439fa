"""The histogram of an 8-bit image."""

import numpy as np
from numba import get_num_threads, prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

H, W = 1080, 1920
CASE = Spec("custom", flops=H * W, ext="declaration, scatter")


def inputs(r: Random) -> Arrays:
    return {"I": (r.normal(H, W, scale=40) + 128).clip(0, 255).astype("uint8")}


def reference(np: Lib, v: Tensors) -> Result:
    return np.bincount(v.I.ravel(), minlength=256).astype(np.int32)


def torch(t: Lib, v: Tensors) -> Result:
    return t.bincount(v.I.view(-1), minlength=256).int()


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    level, strip, at, strips = hl.Var(), hl.Var(), hl.RDom([(0, W), (0, H // 8)]), hl.RDom([(0, 8)])
    partial, Count = hl.Func(), hl.Func()
    partial[level, strip] = 0
    partial[hl.i32(v.I[at.x, strip * (H // 8) + at.y]), strip] += 1
    Count[level] = hl.sum(partial[level, strips.x])
    partial.compute_root().vectorize(level, 16).update().unroll(at.x, 8).parallel(strip)
    return Count.vectorize(level, 16)


def numba(I: ndarray, Count: ndarray) -> None:
    parts = get_num_threads()
    counts = np.empty((parts, 256), np.int32)
    for p in prange(parts):
        mine = np.zeros(256, np.int32)
        for y in range(p * H // parts, (p + 1) * H // parts):
            for x in range(W):
                mine[I[y, x]] += 1
        counts[p] = mine
    for level in range(256):
        Count[level] = sum(counts[:, level])


numpy = reference
halide_hand = pipeline
