"""Three small fully connected layers with ReLU; all three activations are results."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

B, N, O, P, Q = 128, 128, 64, 32, 2
CASE = Spec("paper", flops=2 * B * (N * O + O * P + P * Q + O + P + Q))


def inputs(r: Random) -> Arrays:
    return {
        "X": r.normal(B, N),
        "W1": r.normal(O, N, scale=0.1),
        "B1": r.normal(O),
        "W2": r.normal(P, O, scale=0.1),
        "B2": r.normal(P),
        "W3": r.normal(Q, P, scale=0.1),
        "B3": r.uniform(Q),
    }


def reference(xp: Lib, v: Tensors) -> Result:
    y1 = xp.maximum(v.X @ v.W1.T + v.B1, 0)
    y2 = xp.maximum(y1 @ v.W2.T + v.B2, 0)
    return y1, y2, xp.maximum(y2 @ v.W3.T + v.B3, 0)


def numpy(np: Lib, v: Tensors) -> Result:
    for x, w, b, y in ((v.X, v.W1, v.B1, v.Y1), (v.Y1, v.W2, v.B2, v.Y2), (v.Y2, v.W3, v.B3, v.Y3)):
        np.maximum(np.add(np.matmul(x, w.T, out=y), b, out=y), 0, out=y)


def torch(t: Lib, v: Tensors) -> Result:
    for x, w, b, y in ((v.X, v.W1, v.B1, v.Y1), (v.Y1, v.W2, v.B2, v.Y2), (v.Y2, v.W3, v.B3, v.Y3)):
        t.addmm(b, x, w.T, out=y).relu_()


jax = reference
onnx = """
    S1 = Gemm<transB = 1>(X, W1, B1)   Y1 = Relu(S1)
    S2 = Gemm<transB = 1>(Y1, W2, B2)  Y2 = Relu(S2)
    S3 = Gemm<transB = 1>(Y2, W3, B3)  Y3 = Relu(S3)
"""
