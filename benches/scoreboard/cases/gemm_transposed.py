"""A transposed matrix times a matrix, in double, at prime sizes."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

M, N, K = 211, 331, 1009
CASE = Spec("dense", flops=2 * M * N * K, suite="awkward", tolerance=1e-13, peak=0.5)


def inputs(r: Random) -> Arrays:
    return {"A": r.normal(K, M, dtype=float), "B": r.normal(K, N, dtype=float)}


def reference(xp: Lib, v: Tensors) -> Result:
    return v.A.T @ v.B


def numpy(np: Lib, v: Tensors) -> Result:
    return np.matmul(v.A.T, v.B, out=v.C)


def torch(t: Lib, v: Tensors) -> Result:
    return t.mm(v.A.T, v.B, out=v.C)


onnx = "C = Gemm<transA = 1>(A, B)"
