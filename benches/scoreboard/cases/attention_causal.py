"""Causal attention, masked as it is usually written."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

H, T, D = 8, 1024, 64
CASE = Spec("fused", flops=H * T * (T + 1) // 2 * (4 * D + 5), ext="inf")


def inputs(r: Random) -> Arrays:
    return {"Q": r.normal(H, T, D), "K": r.normal(H, T, D), "V": r.normal(H, T, D)}


def reference(xp: Lib, v: Tensors) -> Result:
    s = xp.where(xp.tri(T, dtype=bool), v.Q @ v.K.mT * D**-0.5, -xp.inf)
    e = xp.exp(s - s.max(2, keepdims=True))
    return e @ v.V / e.sum(2, keepdims=True)


def torch(t: Lib, v: Tensors) -> Result:
    return t.nn.functional.scaled_dot_product_attention(v.Q[None], v.K[None], v.V[None], is_causal=True)[0]


def halide_hand(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    """Takes 64 queries at a time, one to a lane, and visits only the keys that they can see."""
    i, j, b, h, d, row, inner = (hl.Var() for _ in range(7))
    queries, dot, s, top, e, total, sums, mixed, O = (hl.Func() for _ in range(9))
    depth, keys = hl.RDom([(0, D)]), hl.RDom([(0, T)])
    keys.where(keys.x < 64 * b + 64)
    queries[i, d, b, h] = v.Q[d, 64 * b + i, h] * D**-0.5
    dot[i, j, b, h] += queries[i, depth.x, b, h] * v.K[depth.x, j, h]
    s[i, j, b, h] = hl.select(j <= 64 * b + i, dot[i, j, b, h], hl.f32(-1e30))
    top[i, b, h] = hl.f32(-1e30)
    top[i, b, h] = hl.max(top[i, b, h], s[i, keys.x, b, h])
    e[i, j, b, h] = hl.exp(s[i, j, b, h] - top[i, b, h])
    total[i, b, h] += e[i, keys.x, b, h]
    sums[i, d, b, h] += e[i, keys.x, b, h] * v.V[d, keys.x, h]
    mixed[i, d, b, h] = sums[i, d, b, h] / total[i, b, h]
    O[d, row, h] = mixed[row % 64, d, row / 64, h]
    O.bound(row, 0, T).split(row, row, inner, 64).vectorize(d, 16).parallel(h)
    for stage in (queries, s, top, e, total, mixed):
        stage.compute_at(O, row).bound(i, 0, 64).vectorize(i)
    for stage in (top, total):
        stage.update().reorder(i, keys.x).vectorize(i)
    for tile, user, axis, k in ((dot, s, j, depth.x), (sums, mixed, d, keys.x)):
        user.split(axis, axis, inner, 4).unroll(inner)
        tile.compute_at(user, axis).vectorize(i).unroll(axis).update().reorder(i, axis, k).vectorize(i).unroll(axis)
    return O


jax = reference
onnx = """
    First = Constant<value_ints = [0]>()  Q4 = Unsqueeze(Q, First)  K4 = Unsqueeze(K, First)  V4 = Unsqueeze(V, First)
    O4 = Attention<is_causal = 1>(Q4, K4, V4)  O = Squeeze(O4, First)
"""
