"""Records what NumPy does, for the tests to compare with. Run it to rewrite the files beside it."""

from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).parent

# A specification, and the shape of each operand.
EINSUMS: list[tuple[str, list[tuple[int, ...]]]] = [
    ("", [()]),
    ("->", [()]),
    (",", [(), ()]),
    (",ij", [(), (2, 3)]),
    ("i", [(3,)]),
    ("i->", [(3,)]),
    ("ji", [(2, 3)]),
    ("ii", [(3, 3)]),
    ("ii->i", [(3, 3)]),
    ("iii->i", [(2, 2, 2)]),
    ("iji->ji", [(2, 3, 2)]),
    ("iijj", [(2, 2, 3, 3)]),
    ("aB", [(2, 3)]),
    ("zA,Ab", [(2, 3), (3, 4)]),
    (" i j , j k -> k i ", [(2, 3), (3, 4)]),
    ("i,i", [(4,), (4,)]),
    ("i,j", [(2,), (3,)]),
    ("i,j->", [(2,), (3,)]),
    ("i,i,i", [(3,), (3,), (3,)]),
    ("i,i,i->i", [(3,), (3,), (3,)]),
    ("ij,jk,kl", [(2, 3), (3, 4), (4, 2)]),
    ("ij,jk,ki", [(2, 3), (3, 4), (4, 2)]),
    ("ij,kl,m->m", [(2, 3), (3, 2), (2,)]),
    ("ab,bc,cd,de,ef,fg,gh,hi,ij,jk", [(2, 2)] * 10),
    ("...", [()]),
    ("...", [(2, 3)]),
    ("...->...", [(2, 3)]),
    ("i->...i", [(3,)]),
    ("...i->i", [(3,)]),
    ("i...", [(2, 3)]),
    ("i...->...", [(2, 3)]),
    ("i...i", [(2, 3, 2)]),
    ("...ii->...i", [(2, 3, 3)]),
    ("i...j->j...i", [(2, 3, 1, 2)]),
    ("...,...", [(2, 1), (3,)]),
    ("...ij,...jk", [(2, 1, 2, 3), (3, 3, 2)]),
    ("ij...,jk...->ik...", [(2, 3), (3, 2, 2)]),
    ("i,i->i", [(1,), (3,)]),
    ("i,i", [(3,), (1,)]),
    ("ij,jk", [(2, 1), (3, 2)]),
    ("ij,jk", [(1, 1), (1, 1)]),
    ("ii,i->i", [(1, 1), (3,)]),
    ("i->", [(0,)]),
    ("i,i->i", [(0,), (1,)]),
    ("ij,jk", [(2, 0), (0, 3)]),
    ("ij,jk,kl", [(0, 2), (2, 3), (3, 2)]),
    ("i", [(2, 3)]),
    ("ijk", [(2, 3)]),
    ("ij...k", [(2, 3)]),
    ("i,j", [(2,)]),
    ("i", [(2,), (2,)]),
    ("ii", [(2, 3)]),
    ("ii", [(1, 3)]),
    ("i,i", [(2,), (3,)]),
    ("i,i", [(0,), (3,)]),
    ("...,...", [(2,), (3,)]),
    ("i->ii", [(2,)]),
    ("i->j", [(2,)]),
    ("...i->i", [(2, 3)]),
    ("...->", [(1,)]),
    ("i..", [(2,)]),
    (". ..", [(2,)]),
    ("...i...", [(2,)]),
    ("i->....", [(2,)]),
    ("i1", [(2, 2)]),
    ("i-i", [(2,)]),
    ("i- >i", [(2,)]),
    ("i->i->i", [(2,)]),
    ("i->i,", [(2,)]),
]


def operand(number: int, shape: tuple[int, ...]) -> NDArray[np.int64]:
    return (np.arange(prod(shape)) * (number + 2) + 1).reshape(shape) % 7 - 3


def einsum_line(specification: str, shapes: list[tuple[int, ...]]) -> str:
    try:
        result = np.einsum(
            specification, *(operand(*pair) for pair in enumerate(shapes))
        )
        outcome = f"{list(result.shape)} {result.ravel().tolist()}"
    except ValueError:
        outcome = "error"
    return (
        f"{specification}|{';'.join(str(list(shape)) for shape in shapes)}|{outcome}\n"
    )


def main() -> None:
    (HERE / "einsum.txt").write_text("".join(einsum_line(*case) for case in EINSUMS))
    matrix = np.arange(6).reshape(2, 3)
    np.save(HERE / "matrix.npy", matrix.astype("<f4"))
    np.savez_compressed(
        HERE / "forms.npz",
        Fortran=np.asfortranarray(matrix.astype("<f4")),
        Big=matrix.astype(">i4"),
        Half=np.array([0.5, -2], "<f2"),
        Flags=np.array([0, 1, 2, 255], np.uint8).view(np.bool_),
        Empty=np.zeros((0, 3), "<f8"),
        scale=np.float32(2),
        R=np.uint8(2),
        Words=np.array(["not", "numbers"]),
    )


if __name__ == "__main__":
    main()
