"""Turns a case's entry into a call without arguments, once per peer. Runs in that peer's process."""

import ctypes
import os
import sys
import time
from collections import namedtuple
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .case import Arrays, Result, as_tuple

Code: TypeAlias = Callable[..., Result]  # An entry; its arguments depend on the peer.
Call: TypeAlias = Callable[[], Result]
Built: TypeAlias = tuple[Call, float | None]  # The call, and the seconds spent compiling it.

T = TypeVar("T")

AUTOSCHEDULERS = {"halide_adams": "Adams2019", "halide_mullapudi": "Mullapudi2016"}


def threads() -> int:
    """Asks about the scoreboard's cores, since OpenMP may have pinned this thread to one of them."""
    return len(os.sched_getaffinity(os.getppid()))


def named(tensors: dict[str, Any], convert: Callable[[Any], Any] = lambda tensor: tensor) -> Any:
    return namedtuple("Tensors", tensors)(*map(convert, tensors.values()))


def timed(action: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def numpy(entry: str, code: Code, inputs: Arrays, outputs: Arrays) -> Built:
    tensors = named(inputs | outputs)
    return lambda: code(np, tensors), None


def torch(entry: str, code: Code, inputs: Arrays, outputs: Arrays) -> Built:
    import torch

    torch.set_grad_enabled(False)
    tensors = named(inputs | outputs, torch.from_numpy)
    return lambda: code(torch, tensors), None


def inductor(entry: str, code: Code, inputs: Arrays, outputs: Arrays) -> Built:
    import torch
    import torch._inductor.compile_fx
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    # Conda keeps PyTorch's vector maths in a library of its own, which generated code is not linked to.
    ctypes.CDLL(f"{sys.prefix}/lib/libsleef.so", ctypes.RTLD_GLOBAL)
    if not pick_vec_isa():
        raise RuntimeError("torch.compile found no vector instructions")
    torch.set_grad_enabled(False)
    torch.compiler.reset()
    tensors = named(inputs, torch.from_numpy)
    compiled = torch.compile(
        lambda v: [result.contiguous() for result in as_tuple(code(torch, v))],
        fullgraph=True,
        dynamic=False,
        options={
            "size_asserts": False,
            "cpp.enable_floating_point_contract_flag": "fast",
            "cpp.use_decompose_tanh": True,
        },
    )
    return lambda: compiled(tensors), timed(lambda: compiled(tensors))[1]


def jax(entry: str, code: Code, inputs: Arrays, outputs: Arrays) -> Built:
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_enable_x64", any(a.dtype == np.float64 for a in inputs.values()))
    tensors = named(inputs, jax.device_put)
    compiled, seconds = timed(lambda: jax.jit(lambda v: as_tuple(code(jax.numpy, v))).lower(tensors).compile())
    return lambda: [result.block_until_ready() for result in compiled(tensors)], seconds


def onnx(entry: str, code: str, inputs: Arrays, outputs: Arrays) -> Built:
    import onnx.parser
    import onnxruntime as ort

    def declare(arrays: Arrays) -> str:
        types = {"float32": "float", "float64": "double"}
        return ", ".join(f"{types.get(a.dtype.name, a.dtype)}{list(a.shape)} {n}" for n, a in arrays.items())

    header = '<ir_version: 11, opset_import: ["": 23, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(f"{header} main ({declare(inputs)}) => ({declare(outputs)}) {{ {code} }}")
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads()
    runner = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = runner.io_binding()
    for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
        for name, a in arrays.items():
            bind(name, "cpu", 0, a.dtype.type, a.shape, a.ctypes.data)
    return lambda: runner.run_with_iobinding(binding), None


def halide(entry: str, code: Code, inputs: Arrays, outputs: Arrays) -> Built:
    import halide as hl

    def fix_layout(parameter: Any, buffer: Any) -> None:
        parameter.set_host_alignment(64)
        for d in range(buffer.dimensions()):
            extent, stride = buffer.dim(d).extent(), buffer.dim(d).stride()
            parameter.dim(d).set_bounds(0, extent).set_stride(stride).set_estimate(0, extent)

    def build() -> Any:
        images = {name: hl.ImageParam(buffers[name].type(), a.ndim, name) for name, a in inputs.items()}
        results = as_tuple(code(hl, named(images), entry not in AUTOSCHEDULERS))
        for name, image in images.items():
            fix_layout(image, buffers[name])
        for (name, array), func in zip(outputs.items(), results, strict=True):
            fix_layout(func.output_buffer(), buffers[name])
            func.set_estimates([(0, extent) for extent in reversed(array.shape)])
        pipeline = hl.Pipeline(list(results))
        if scheduler := AUTOSCHEDULERS.get(entry):
            hl.load_plugin(f"{hl.install_dir()}/lib64/libautoschedule_{scheduler.lower()}.so")
            pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(scheduler, {"parallelism": str(threads())}))
        return pipeline.compile_to_callable(list(images.values()), target)

    target = hl.get_host_target()
    buffers = {name: hl.Buffer(a) for name, a in (inputs | outputs).items()}
    compiled, seconds = timed(build)
    arguments = tuple(buffers.values())
    return lambda: compiled(*arguments), seconds


def numba(entry: str, code: Code, inputs: Arrays, outputs: Arrays) -> Built:
    import numba

    arguments = tuple((inputs | outputs).values())
    compiled = numba.njit(parallel=True, fastmath=True, error_model="numpy")(code)
    _, seconds = timed(lambda: compiled.compile(tuple(map(numba.typeof, arguments))))
    return lambda: compiled(*arguments), seconds
