"""A case as an ahead-of-time object, called through ctypes."""

import ctypes
import re
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from .case import Arrays, Case

HERE = Path(__file__).resolve().parent
ALIGNMENT = 64
DLPACK_CPU = 1
DLPACK_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


class Context(ctypes.Structure):
    _fields_ = (
        ("workspace", ctypes.c_void_p),
        ("workspace_bytes", ctypes.c_size_t),
        ("parallel_for", ctypes.c_void_p),
        ("pool", ctypes.c_void_p),
        ("workers", ctypes.c_int64),
        ("error", ctypes.c_void_p),
    )


def aligned_bytes(count: int) -> np.ndarray:
    room = np.zeros(count + ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % ALIGNMENT :][:count]


def aligned(array: np.ndarray) -> np.ndarray:
    copy = aligned_bytes(array.nbytes).view(array.dtype).reshape(array.shape)
    np.copyto(copy, array)
    return copy


def describe(array: np.ndarray) -> Any:
    extents = (ctypes.c_int64 * array.ndim)(*array.shape)
    code, shape = DLPACK_CODES[array.dtype.kind], ctypes.addressof(extents)
    tensor = DLTensor(array.ctypes.data, DLPACK_CPU, 0, array.ndim, code, 8 * array.itemsize, 1, shape)
    tensor.extents = extents
    return ctypes.pointer(tensor)


def by_value(array: np.ndarray) -> Any:
    return np.ctypeslib.as_ctypes_type(array.dtype)(array.item())


def load_library(*sources: Path, folder: Path) -> ctypes.CDLL:
    library = folder / f"{sources[0].stem}.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-I{HERE}", *sources, "-lm", "-o", library], check=True)
    return ctypes.CDLL(str(library))


def stopwatch(header: Path) -> str:
    """The C text of a function that calls the kernel of a header and times it, so that Python's time is left out."""
    types = re.findall(r"\nint kernel\((.*)\);", header.read_text())[0].split(", ")
    params = ", ".join(f"{type_name} p{number}" for number, type_name in enumerate(types))
    arguments = ", ".join(f"p{number}" for number in range(len(types)))
    return f"""#include "clock.h"
        #include "{header.name}"
        int timed(double *microseconds, {params}) {{
            double started = now();
            int status = kernel({arguments});
            *microseconds = now() - started;
            return status;
        }}"""


class Object:
    """Built for this CPU, with the sizes of the case or with every size dynamic."""

    def __init__(self, tcomp: str, case: Case, folder: Path, dynamic: bool) -> None:
        def invoke(action: str, *options: str | Path) -> str:
            return subprocess.check_output([tcomp, action, case.program, "--entry", case.last_def, *options], text=True)

        inputs = case.inputs() | {name: np.array(value, np.int64) for name, value in case.spec.sizes.items()}
        np.savez(folder / "in.npz", allow_pickle=False, **inputs)
        given: list[str | Path] = ["--in", folder / "in.npz", *(["--dynamic", "all"] if dynamic else [])]
        invoke("run", *given, "--out", folder / "out.npz")
        signature, setting = invoke("explain", *given).splitlines()[:2]
        sizes = [f"--size={name}={value}" for name, value in re.findall(r"(\w+) = (\d+)", setting)]
        invoke("build", "--isa", "native", "--symbol", "kernel", "--out-dir", folder, *sizes)
        (folder / "timed.c").write_text(stopwatch(next(folder.glob("*.h"))))
        self.library = load_library(folder / "timed.c", *folder.glob("*.o"), folder=folder)

        self.expected: Arrays = dict(np.load(folder / "out.npz"))
        self.results = {name: aligned(array) for name, array in self.expected.items()}
        names = re.findall(r"(\w+)(?=[,)])", re.sub(r"(?<=\w)\([^()]*\)(?= \w)", "", signature.partition(" ->")[0]))
        self.inputs = [aligned(np.asarray(inputs[name])) for name in names]
        self.params = [describe(array) if array.ndim else by_value(array) for array in self.inputs]
        self.arguments = [*self.params, *map(describe, self.results.values())]

    def lend_workspace(self, context: Context) -> np.ndarray:
        """Gives a context a workspace, which lasts as long as the array that is returned."""
        count, shapes = ctypes.c_size_t(), [None] * len(self.results)
        require(self.library.kernel_shapes(*self.params, *shapes, ctypes.byref(count), ctypes.byref(context)))
        workspace = aligned_bytes(count.value)
        context.workspace, context.workspace_bytes = workspace.ctypes.data, count.value
        return workspace

    def time(self, context: Context) -> float:
        """The microseconds of one call."""
        microseconds = ctypes.c_double()
        require(self.library.timed(ctypes.byref(microseconds), *self.arguments, ctypes.byref(context)))
        return microseconds.value

    def clear_results(self) -> None:
        for array in self.results.values():
            array.fill(0)

    def has_the_bits_of_the_jit(self) -> bool:
        return all(array.tobytes() == self.expected[name].tobytes() for name, array in self.results.items())


def require(status: int) -> None:
    if status:
        raise RuntimeError(f"a call of the object failed with status {status}")
