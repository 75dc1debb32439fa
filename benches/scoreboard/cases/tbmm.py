"""Many small transposed matrix products."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

B, N, M, K = 500, 26, 72, 26
CASE = Spec("paper", flops=2 * B * N * M * K)


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(B, N, M), "Y": r.normal(B, K, M)}


def reference(xp: Lib, v: Tensors) -> Result:
    return v.X @ v.Y.mT


def numpy(np: Lib, v: Tensors) -> Result:
    return np.matmul(v.X, v.Y.mT, out=v.Z)


def torch(t: Lib, v: Tensors) -> Result:
    return t.bmm(v.X, v.Y.mT, out=v.Z)


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    k, n, b, m = hl.Var(), hl.Var(), hl.Var(), hl.RDom([(0, M)])
    Yt, dot, Z = hl.Func(), hl.Func(), hl.Func()
    Yt[k, n, b] = v.Y[n, hl.min(k, K - 1), b]
    dot[k, n, b] += v.X[m.x, n, b] * Yt[k, m.x, b]
    Z[k, n, b] = dot[k, n, b]
    if by_hand:
        ki, ni = hl.Var(), hl.Var()
        Z.tile(k, n, ki, ni, K, 13).vectorize(ki).unroll(ni).parallel(b, 10)
        Yt.compute_at(Z, b).store_in(hl.MemoryType.Stack).vectorize(n, 8).unroll(k, 8).reorder(k, n)
        dot.compute_at(Z, k).align_bounds(k, 32).vectorize(k).unroll(n)
        dot.update().reorder(k, n, m.x).vectorize(k).unroll(n)
    return Z


jax = reference
halide_hand = halide_adams = pipeline
onnx = "Z = com.microsoft.FusedMatMul<transB = 1>(X, Y)"
