"""A stand-in for NVIDIA's driver, under the real numba-cuda.

Device arrays, views, streams, typing and launches are numba-cuda's own. Device memory is the
host's, and each kernel's NVVM IR runs on the CPU. All work is done at once, so this cannot show a
missing wait between streams. It needs Linux on x86-64, and a process without the simulator.
"""

import collections
import ctypes
import itertools
import os
import types

import numpy as np

from .kernels import Kernel
from .memory import Memory

memory = Memory()
counts = collections.Counter()  # of "launches", "waits", and the "bytes" that kernels are given
_CONTEXT, _FIRST_STREAM = 0x1000, 0x2000


class _Calls:
    """The driver's functions, as numba-cuda sees them once it has checked their status."""

    def __init__(self, binding):
        self.binding, self.contexts, self.streams = binding, [], set()
        self.handles = itertools.count(_FIRST_STREAM, 8)

    def require_stream(self, stream):
        assert int(stream) < _FIRST_STREAM or int(stream) in self.streams, "a destroyed stream"

    def _create_stream(self, _):
        self.streams.add(handle := next(self.handles))
        return self.binding.CUstream(handle)

    def _copy(self, target, source, size, stream=0, *, devices):
        self.require_stream(stream)
        for side in devices:
            memory.require(int((target, source)[side]), size)
        counts["waits"] += devices == (1,)
        ctypes.memmove(int(target), int(source), size)

    def _set(self, target, byte, size, stream=0):
        memory.require(int(target), size)
        ctypes.memset(int(target), byte, size)

    def _wait(self, stream=0):
        self.require_stream(stream)
        counts["waits"] += 1

    def _allocate(self, size):
        from numba.cuda.cudadrv.driver import CudaAPIError

        if size > memory.free_bytes:
            raise CudaAPIError(self.binding.CUresult.CUDA_ERROR_OUT_OF_MEMORY, "out of memory")
        return self.binding.CUdeviceptr(memory.allocate(size))

    def table(self):
        binding = self.binding
        copies = {
            f"cuMemcpy{way}{suffix}": lambda *args, devices=devices: self._copy(
                *args, devices=devices
            )
            for way, devices in (("HtoD", (0,)), ("DtoH", (1,)), ("DtoD", (0, 1)))
            for suffix in ("", "Async")
        }
        return copies | {
            "cuDeviceGetCount": lambda: 1,
            "cuDriverGetVersion": lambda: 13_000,
            "cuDeviceGetAttribute": lambda code, _: 1024 if "THREADS" in code.name else 132,
            "cuCtxGetCurrent": lambda: binding.CUcontext(_CONTEXT * bool(self.contexts)),
            "cuCtxGetDevice": lambda: 0,
            "cuCtxPushCurrent": self.contexts.append,
            "cuCtxPopCurrent": self.contexts.pop,
            "cuCtxSynchronize": self._wait,
            "cuStreamSynchronize": self._wait,
            "cuStreamCreate": self._create_stream,
            "cuStreamDestroy": lambda stream: self.streams.remove(int(stream)),
            "cuMemAlloc": self._allocate,
            "cuMemFree": lambda pointer: memory.free(int(pointer)),
            "cuMemGetInfo": lambda: (memory.free_bytes, memory.capacity),
            "cuMemGetAddressRange": lambda pointer: memory.block_of(int(pointer)),
            "cuPointerGetAttribute": lambda _, pointer: pointer,
            "cuMemsetD8": self._set,
            "cuMemsetD8Async": self._set,
        }


def _with_host_arrays_copied(wrap_arg, cuda):
    """numba-cuda leaves these copies to cuda.core, which calls the driver by itself."""

    def wrapped(value):
        def to_device(afterwards, stream):
            copy = cuda.to_device(value)
            afterwards.append(lambda: copy.copy_to_host(value))
            return wrap_arg(copy).to_device(afterwards, stream)

        is_on_host = isinstance(value, np.ndarray)
        return types.SimpleNamespace(to_device=to_device) if is_on_host else wrap_arg(value)

    return wrapped


def install():
    """Call it before anything else uses `numba.cuda`."""
    os.environ.update(NUMBA_ENABLE_CUDASIM="0", NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT="0")
    from numba import cuda
    from numba.cuda import codegen, dispatcher
    from numba.cuda.cudadrv import driver, nvvm

    calls = _Calls(driver.binding)
    vars(driver.driver).update(calls.table(), is_initialized=True, initialization_error=None)
    driver._logger = driver.make_logger()
    context = types.SimpleNamespace(handle=driver.binding.CUcontext(_CONTEXT))
    driver.ExperimentalDevice = lambda number: types.SimpleNamespace(
        **{"device_id": number, "compute_capability": (9, 0), "name": "stand-in", "uuid": "0"},
        context=context,
        set_current=lambda: calls.contexts.append(context.handle),
    )

    def loaded(library):
        if "on_the_cpu" not in vars(library):
            module = types.SimpleNamespace(initialized=True)
            kernel = Kernel(list(map(nvvm.llvm_replace, library.llvm_strs)), library._entry_name)
            library.on_the_cpu = types.SimpleNamespace(kernel=kernel, module=module)
        return library.on_the_cpu

    def launch(stream, config, kernel, *args):
        calls.require_stream(int(stream.handle) if stream else 0)
        given = {memory.block_of(pointer) for pointer in kernel.pointers_in(args)}
        kernel.run(config.grid, config.block, config.shmem_size, args)
        for start, _ in given:
            memory.check_edges(start)
        counts.update(launches=1, bytes=sum(size for _, size in given))

    codegen.CUDACodeLibrary.get_cufunc = loaded
    codegen.CUDACodeLibrary.get_asm_str = lambda *_, **__: ""  # `test_ptx` has NVVM itself
    dispatcher.launch, dispatcher.LaunchConfig = launch, types.SimpleNamespace
    dispatcher._to_core_stream = lambda stream: stream
    dispatcher.wrap_arg = _with_host_arrays_copied(dispatcher.wrap_arg, cuda)
    assert cuda.is_available()

    from s2sad.runtime.cuda import device

    device.MOST_BLOCKS = 3  # a full grid would take the CPU seconds
