"""A product with a Kronecker product of three matrices, one factor at a time."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

M, D, N = 256, 16, 32
CASE = Spec("paper", flops=2 * M * N * D * (N * N + N * D + D * D))


def inputs(r: Random) -> Arrays:
    return {"W0": r.normal(D, N), "W1": r.normal(D, N), "W2": r.normal(D, N), "X": r.normal(M, N, N, N)}


def reference(xp: Lib, v: Tensors) -> Result:
    t2 = (v.X.reshape(-1, N) @ v.W2.T).reshape(-1, N, D)
    return (v.W0 @ (v.W1 @ t2).reshape(M, N, D * D)).reshape(M, D, D, D)


def torch(t: Lib, v: Tensors) -> Result:
    t2 = t.ops.mkldnn._linear_pointwise(v.X.view(-1, N), v.W2, None, "none", [], "").view(-1, N, D)
    t1 = t.bmm(v.W1.expand(M * N, D, N), t2).view(M, N, D * D)
    t.bmm(v.W0.expand(M, D, N), t1, out=v.Y.view(M, D, D * D))


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    x, y, z, m, n = hl.Var(), hl.Var(), hl.Var(), hl.Var(), hl.RDom([(0, N)])
    W2t, T2, T1, T0, Y = (hl.Func() for _ in range(5))
    W2t[x, y] = v.W2[y, x]
    T2[x, y, z, m] += v.X[n.x, y, z, m] * W2t[x, n.x]
    T1[x, y, z, m] += T2[x, n.x, z, m] * v.W1[n.x, y]
    T0[x, y, z, m] += T1[x, y, n.x, m] * v.W0[n.x, z]
    Y[x, y, z, m] = T0[x, y, z, m]
    if by_hand:
        inner = hl.Var()
        W2t.compute_root()
        Y.bound(x, 0, D).bound(y, 0, D).bound(z, 0, D).vectorize(x).unroll(y).parallel(m, 8)
        stored1 = T1.in_().compute_at(Y, m).vectorize(x).unroll(y)
        stored2 = T2.in_().compute_at(stored1, z).split(y, y, inner, 16).vectorize(x).unroll(inner)
        for sums, user, loop in ((T0, Y, z), (T1, stored1, z), (T2, stored2, y)):
            sums.compute_at(user, loop).vectorize(x).unroll(y).update().reorder(x, y, n.x).vectorize(x).unroll(y)
    return Y


numpy = jax = reference
halide_hand = halide_adams = pipeline
