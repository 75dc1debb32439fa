"""A square matrix product, where BLAS is at its best."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N = 1024
CASE = Spec("dense", flops=2 * N**3)


def inputs(r: Random) -> Arrays:
    return {"A": r.normal(N, N), "B": r.normal(N, N)}


def reference(xp: Lib, v: Tensors) -> Result:
    return v.A @ v.B


def numpy(np: Lib, v: Tensors) -> Result:
    return np.matmul(v.A, v.B, out=v.C)


def torch(t: Lib, v: Tensors) -> Result:
    return t.mm(v.A, v.B, out=v.C)


def torch_onednn(t: Lib, v: Tensors) -> Result:
    return t.ops.mkldnn._linear_pointwise(v.A, v.B.T, None, "none", [], "")


jax = reference
onnx = "C = MatMul(A, B)"
