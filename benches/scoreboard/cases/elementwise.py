"""A chain of elementwise steps that broadcast along rows and columns."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

M, N = 1024, 1000
CASE = Spec("fused", flops=9 * M * N)


def inputs(r: Random) -> Arrays:
    return {"X": r.normal(M, N), "Z": r.normal(M, N), "Row": r.normal(M), "Scale": r.normal(N), "Shift": r.normal(N)}


def reference(xp: Lib, v: Tensors) -> Result:
    c = xp.clip(xp.tanh(v.X * v.Scale + v.Shift) * v.Row[:, None] + v.Z, 0, None)
    return c * c + 0.5 * v.X


def torch(t: Lib, v: Tensors) -> Result:
    t.addcmul(v.Shift, v.X, v.Scale, out=v.Y).tanh_()
    return t.addcmul(v.Z, v.Y, v.Row[:, None], out=v.Y).relu_().square_().add_(v.X, alpha=0.5)


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    n, m, Y = hl.Var(), hl.Var(), hl.Func()
    # Halide vectorises exp but not tanh.
    tanh = 1 - 2 / (hl.exp(2 * (v.X[n, m] * v.Scale[n] + v.Shift[n])) + 1)
    c = hl.max(tanh * v.Row[m] + v.Z[n, m], 0)
    Y[n, m] = c * c + 0.5 * v.X[n, m]
    return Y.vectorize(n, 32).parallel(m, 32)


jax = inductor = reference
halide_hand = pipeline
