"""A ring term of coupled-cluster theory: six indices, and no operand laid out as a matrix."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

V, O = 40, 20
CASE = Spec("dense", flops=2 * (V * O) ** 3, tolerance=1e-13, peak=0.5)


def inputs(r: Random) -> Arrays:
    return {"T": r.normal(V, V, O, O, dtype=float), "W": r.normal(O, V, V, O, dtype=float)}


def reference(xp: Lib, v: Tensors) -> Result:
    return xp.einsum("aeim,mbej->abij", v.T, v.W, optimize=True)


def numpy(np: Lib, v: Tensors) -> Result:
    np.copyto(v.R, np.tensordot(v.T, v.W, ((1, 3), (2, 0))).transpose(0, 2, 1, 3))


def torch(t: Lib, v: Tensors) -> Result:
    return v.R.copy_(t.einsum("aeim,mbej->abij", v.T, v.W))


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    j, i, b, a = (hl.Var() for _ in range(4))
    k, R = hl.RDom([(0, O), (0, V)]), hl.Func()
    R[j, i, b, a] += v.T[k.x, i, k.y, a] * v.W[j, k.y, b, k.x]
    return R


jax = reference
halide_adams = pipeline
