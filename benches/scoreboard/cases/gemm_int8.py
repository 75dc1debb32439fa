"""An int8 matrix product with int32 sums."""

from board.case import Arrays, Lib, Random, Result, Spec, Tensors

M, N, K = 512, 1024, 1024
# An int8 dot-product instruction does four times the work of a float32 FMA.
CASE = Spec("dense", flops=2 * M * N * K, peak=4)


def inputs(r: Random) -> Arrays:
    return {
        "A": r.integers(M, K, low=-128, high=128, dtype="int8"),
        "B": r.integers(K, N, low=-128, high=128, dtype="int8"),
    }


def reference(np: Lib, v: Tensors) -> Result:
    return (v.A.astype(float) @ v.B.astype(float)).astype(np.int32)  # Exact: every sum is far below 2**53.


def torch(t: Lib, v: Tensors) -> Result:
    return t._int_mm(v.A, v.B, out=v.C)


def jax(jnp: Lib, v: Tensors) -> Result:
    return jnp.matmul(v.A, v.B, preferred_element_type=jnp.int32)


onnx = "C = MatMulInteger(A, B)"
