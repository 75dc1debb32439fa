"""Grouped 3x3 convolution with a bias, unpadded."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

N, G, C, F, H = 32, 32, 16, 16, 14
P = H - 2
CASE = Spec("paper", flops=N * G * F * P * P * (2 * C * 9 + 1))


def inputs(r: Random) -> Arrays:
    return {"I": r.normal(N, G, C, H, H), "Wt": r.normal(G, F, C, 3, 3), "Bias": r.normal(G, F)}


def reference(np: Lib, v: Tensors) -> Result:
    taps = (v.Wt[..., y, x] @ v.I[..., y : y + P, x : x + P].reshape(N, G, C, -1) for y, x in np.ndindex(3, 3))
    total: Result = sum(taps)
    return total.reshape(N, G, F, P, P) + v.Bias[..., None, None]


def torch(t: Lib, v: Tensors) -> Result:
    return t.conv2d(v.I.flatten(1, 2), v.Wt.flatten(0, 1), v.Bias.flatten(), groups=G).view(N, G, F, P, P)


def jax(jnp: Lib, v: Tensors) -> Result:
    from jax.lax import conv_general_dilated

    image, weights = v.I.reshape(N, -1, H, H), v.Wt.reshape(-1, C, 3, 3)
    sums = conv_general_dilated(image, weights, (1, 1), "VALID", feature_group_count=G)
    return sums.reshape(N, G, F, P, P) + v.Bias[..., None, None]


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    w, h, f, g, n = (hl.Var() for _ in range(5))
    k, sums, O = hl.RDom([(0, 3), (0, 3), (0, C)]), hl.Func(), hl.Func()
    sums[w, h, f, g, n] = v.Bias[f, g]
    sums[w, h, f, g, n] += v.I[w + k.x, h + k.y, k.z, g, n] * v.Wt[k.x, k.y, k.z, f, g]
    O[w, h, f, g, n] = sums[w, h, f, g, n]
    if by_hand:
        O.bound(w, 0, P).bound(f, 0, F).reorder(w, f, h, n, g).vectorize(w).unroll(f).parallel(g)
        sums.compute_at(O, h).reorder_storage(f, w, h, g, n).vectorize(f).unroll(w)
        sums.update().reorder(f, w, k.x, k.y, k.z).vectorize(f).unroll(w).unroll(k.x)
        packed = v.Wt.in_()
        x, y, c, filters, group = packed.args()
        packed.compute_at(O, g).reorder_storage(filters, x, y, c, group)
    return O


halide_hand = halide_adams = pipeline
