"""Transposed matrix product at the TC benchmarks' smallest size."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

M, N, K = 128, 256, 32
CASE = Spec("paper", flops=2 * M * N * K)


def inputs(r: Random) -> Arrays:
    return {"A": r.normal(M, K), "B": r.normal(N, K)}


def reference(xp: Lib, v: Tensors) -> Result:
    return v.A @ v.B.T


def numpy(np: Lib, v: Tensors) -> Result:
    return np.matmul(v.A, v.B.T, out=v.C)


def torch(t: Lib, v: Tensors) -> Result:
    return t.mm(v.A, v.B.T, out=v.C)


def torch_onednn(t: Lib, v: Tensors) -> Result:
    return t.ops.mkldnn._linear_pointwise(v.A, v.B, None, "none", [], "")


jax = reference
onnx = "C = Gemm<transB = 1>(A, B)"
