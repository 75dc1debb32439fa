"""The Harris corner response of a grey image."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

H, W = 1080, 1920
CASE = Spec("custom", flops=48 * H * W)


def inputs(r: Random) -> Arrays:
    return {"I": r.uniform(H, W)}


def reference(xp: Lib, v: Tensors) -> Result:
    across, down = v.I[:, 2:] - v.I[:, :-2], v.I[2:] - v.I[:-2]
    ix = (across[:-2] + 2 * across[1:-1] + across[2:]) * 0.125
    iy = (down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]) * 0.125
    xx, yy, xy = (
        sum(p[y : y + H - 4, x : x + W - 4] for y in range(3) for x in range(3)) for p in (ix * ix, iy * iy, ix * iy)
    )
    return xx * yy - xy * xy - 0.04 * (xx + yy) ** 2


def pipeline(hl: Lib, v: Tensors, by_hand: bool) -> Result:
    x, y, ix, iy, R = hl.Var(), hl.Var(), hl.Func(), hl.Func(), hl.Func()
    ix[x, y] = sum(w * (v.I[x + 2, y + i] - v.I[x, y + i]) for i, w in enumerate((1, 2, 1))) * 0.125
    iy[x, y] = sum(w * (v.I[x + i, y + 2] - v.I[x + i, y]) for i, w in enumerate((1, 2, 1))) * 0.125
    window = [(x + i, y + j) for j in range(3) for i in range(3)]
    xx, yy, xy = (sum(a[at] * b[at] for at in window) for a, b in ((ix, ix), (iy, iy), (ix, iy)))
    R[x, y] = xx * yy - xy * xy - hl.f32(0.04) * (xx + yy) * (xx + yy)
    if by_hand:
        strip = hl.Var()
        R.split(y, strip, y, 68).parallel(strip).vectorize(x, 16)
        for gradient in (ix, iy):
            gradient.store_at(R, strip).compute_at(R, y).align_storage(x, 16).vectorize(x, 16)
        ix.compute_with(iy, x)
    return R


jax = inductor = reference
halide_hand = halide_adams = halide_mullapudi = pipeline
