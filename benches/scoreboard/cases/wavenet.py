"""One WaveNet layer: a gated causal convolution at dilation 32, then residual and skip projections."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

R, C, S, T, DILATION = 32, 32, 256, 4000, 32
CASE = Spec("paper", flops=2 * T * C * (5 * R + S))


def inputs(r: Random) -> Arrays:
    shapes = {
        "Wf": (C, R, 2),
        "Bf": (C,),
        "Wg": (C, R, 2),
        "Bg": (C,),
        "Wr": (R, C),
        "Br": (R,),
        "Ws": (S, C),
        "Bs": (S,),
    }
    return {"X": r.normal(1, R, T)} | {name: r.normal(*shape, scale=0.15) for name, shape in shapes.items()}


def reference(xp: Lib, v: Tensors) -> Result:
    x = v.X[0]
    past = xp.concatenate([xp.zeros_like(x[:, :DILATION]), x[:, :-DILATION]], axis=1)
    weights = xp.concatenate([v.Wf, v.Wg]).mT.reshape(2 * C, 2 * R)
    both = weights @ xp.concatenate([past, x])
    z = xp.tanh(both[:C] + v.Bf[:, None]) / (1 + xp.exp(-(both[C:] + v.Bg[:, None])))
    return v.X + v.Wr @ z + v.Br[:, None], (v.Ws @ z + v.Bs[:, None])[None]


def torch(t: Lib, v: Tensors) -> Result:
    x, weights = v.X[0], t.cat([v.Wf, v.Wg]).permute(2, 0, 1).contiguous()
    both = t.addmm(t.cat([v.Bf, v.Bg])[:, None], weights[1], x)
    both[:, DILATION:].addmm_(weights[0], x[:, :-DILATION])
    z = both[:C].tanh_().mul_(both[C:].sigmoid_())
    t.add(x, v.Br[:, None], out=v.Res[0]).addmm_(v.Wr, z)
    t.addmm(v.Bs[:, None], v.Ws, z, out=v.Skip[0])


numpy = jax = inductor = reference
onnx = f"""
    F = Conv<dilations = [{DILATION}], pads = [{DILATION}, 0]>(X, Wf, Bf)
    G = Conv<dilations = [{DILATION}], pads = [{DILATION}, 0]>(X, Wg, Bg)
    Ft = Tanh(F)  Gs = Sigmoid(G)  Z = Mul(Ft, Gs)  Last = Constant<value_ints = [2]>()
    Wr3 = Unsqueeze(Wr, Last)  P = Conv(Z, Wr3, Br)  Res = Add(P, X)
    Ws3 = Unsqueeze(Ws, Last)  Skip = Conv(Z, Ws3, Bs)
"""
