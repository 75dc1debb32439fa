"""Two embedding lookups, each summed over a bag of rows."""

from numba import prange
from numpy import ndarray

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

E, D, B, L = 100_000, 64, 128, 50
CASE = Spec("paper", flops=2 * B * L * D, bytes=2 * 4 * B * (L * D + L + D))


def inputs(r: Random) -> Arrays:
    return {
        "Table1": r.normal(E, D),
        "Ids1": r.integers(B, L, high=E),
        "Table2": r.normal(E, D),
        "Ids2": r.integers(B, L, high=E),
    }


def reference(xp: Lib, v: Tensors) -> Result:
    return v.Table1[v.Ids1].sum(1), v.Table2[v.Ids2].sum(1)


def torch(t: Lib, v: Tensors) -> Result:
    bag = t.nn.functional.embedding_bag
    return bag(v.Ids1, v.Table1, mode="sum"), bag(v.Ids2, v.Table2, mode="sum")


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    d, b, l = hl.Var(), hl.Var(), hl.RDom([(0, L)])
    results = hl.Func(), hl.Func()
    for result, table, ids in zip(results, (v.Table1, v.Table2), (v.Ids1, v.Ids2)):
        result[d, b] = hl.sum(table[d, hl.clamp(ids[l.x, b], 0, E - 1)])
        result.vectorize(d, D).parallel(b, 32)
    return results


def numba(Table1: ndarray, Ids1: ndarray, Table2: ndarray, Ids2: ndarray, O1: ndarray, O2: ndarray) -> None:
    for b in prange(B):
        for d in range(D):
            O1[b, d] = O2[b, d] = 0
        for l in range(L):
            row1, row2 = Table1[Ids1[b, l]], Table2[Ids2[b, l]]
            for d in range(D):
                O1[b, d] += row1[d]
            for d in range(D):
                O2[b, d] += row2[d]


jax = inductor = reference
halide_hand = pipeline
