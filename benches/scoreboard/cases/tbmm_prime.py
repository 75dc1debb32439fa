"""The paper's transposed batched matrix product, in double, at prime sizes."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

B, N, M, K = 307, 19, 43, 23
CASE = Spec("paper", flops=2 * B * N * M * K, suite="awkward", tolerance=1e-13, peak=0.5)


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(B, N, M, dtype=float), "Y": r.normal(B, K, M, dtype=float)}


def reference(xp: Lib, v: Tensors) -> Result:
    return v.X @ v.Y.mT


def torch(t: Lib, v: Tensors) -> Result:
    return t.bmm(v.X, v.Y.mT, out=v.Z)


def halide_hand(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    """Transposes one matrix of Y at a time, then sums tiles of 4 by 12 in registers."""
    k, n, m, b, ki, ni = (hl.Var() for _ in range(6))
    depth, panel, total, Z = hl.RDom([(0, M)]), hl.Func(), hl.Func(), hl.Func()
    panel[k, m, b] = v.Y[m, k, b]
    total[k, n, b] += v.X[depth.x, n, b] * panel[k, depth.x, b]
    Z[k, n, b] = total[k, n, b]
    Z.tile(k, n, ki, ni, 12, 4).vectorize(ki, 4).unroll(ki).unroll(ni).parallel(b, 16)
    panel.compute_at(Z, b).unroll(k)
    total.compute_at(Z, k).vectorize(k, 4).unroll(k).unroll(n)
    total.update().reorder(k, n, depth.x).vectorize(k, 4).unroll(k).unroll(n)
    return Z


onnx = "Yt = Transpose<perm = [0, 2, 1]>(Y)  Z = MatMul(X, Yt)"
