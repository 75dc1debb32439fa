"""A matrix product in double, with sizes that no tile divides."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

M, N, K = 701, 839, 613
CASE = Spec("dense", flops=2 * M * N * K, tolerance=1e-13, peak=0.5)


def inputs(r: Random) -> Arrays:
    return {"A": r.normal(M, K, dtype=float), "B": r.normal(K, N, dtype=float)}


def reference(xp: Lib, v: Tensors) -> Result:
    return v.A @ v.B


def numpy(np: Lib, v: Tensors) -> Result:
    return np.matmul(v.A, v.B, out=v.C)


def torch(t: Lib, v: Tensors) -> Result:
    return t.mm(v.A, v.B, out=v.C)


jax = reference
onnx = "C = MatMul(A, B)"
