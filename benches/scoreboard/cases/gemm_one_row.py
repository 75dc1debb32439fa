"""A matrix product with one row, as when a model decodes a single token."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, K = 3001, 1021
CASE = Spec("dense", flops=2 * N * K, suite="awkward")


def inputs(r: Random) -> Arrays:
    return {"A": r.normal(1, K), "B": r.normal(K, N)}


def reference(xp: Lib, v: Tensors) -> Result:
    return v.A @ v.B


def numpy(np: Lib, v: Tensors) -> Result:
    return np.matmul(v.A, v.B, out=v.C)


def torch(t: Lib, v: Tensors) -> Result:
    return t.mm(v.A, v.B, out=v.C)


onnx = "C = MatMul(A, B)"
