"""The host's side of one call on a GPU: its stream, its memory and its launches."""

import functools
import gc
import math
import sys
import weakref
from typing import Any

import numpy as np
from numba import config, cuda

from s2sad.runtime.cuda.foreign_arrays import interface_of, is_on_device, library_of, outline
from s2sad.runtime.cuda.kernel_helpers import BLOCK, SIMULATED, copy_entries, fill_entries
from s2sad.runtime.cuda.simulator import mend_simulator

MOST_BLOCKS = 2 if SIMULATED else 2048
ONE_THREAD = 1, 1
MOST_POOLS = 8
MOST_SPARE = 2**28  # bytes in all pools between calls, which other libraries cannot have
# By context and stream: what its last call has let go of. All generated modules share it.
spare_buffers = vars(cuda).setdefault("s2sad_spare_buffers", {})


class Buffer:
    """Flat device memory. It goes back to its `pool` when nothing refers to it any more."""

    def __init__(self, data: Any, owner: Any = None, pool: Any = None) -> None:
        self.data, self.owner = data, owner
        # This holds `data` from outside. Were the buffer collected as part of a cycle, `__del__`
        # would come after the finaliser that frees the memory.
        self.homing = None if pool is None else weakref.finalize(self, pool.append, data)

    def leave_pool(self) -> None:
        if self.homing is not None:
            self.homing.detach()

    def address(self) -> int:
        """In entries."""
        described = interface_of(self.data) or self.data.__array_interface__
        return int(described["data"][0] // self.data.dtype.itemsize)

    def __getitem__(self, part: slice) -> Any:
        self.leave_pool()
        return Buffer(self.data[part], None if self.owner is None else self.owner[part])


def as_numba_array(array: Any, shape: Any = None) -> Any:
    """Numba's view of a device array; in another `shape`, only of a contiguous one."""
    interface = interface_of(array)
    if interface is None:  # the simulator's
        return array if shape is None else array.reshape(shape)
    changes = {} if shape is None else {"shape": shape, "strides": None}
    return cuda.from_cuda_array_interface({**interface, **changes, "stream": None}, array, False)


def stream_of(array: Any) -> int:
    """The address of the stream on which the caller has queued its work on `array`."""
    name = library_of(array)
    if name == "torch":
        return int(sys.modules[name].cuda.current_stream(array.device).cuda_stream)
    if name == "cupy":
        return int(sys.modules[name].cuda.get_current_stream().ptr)
    return int((interface_of(array) or {}).get("stream") or 0)


def require_on_gpu(array: Any, current: int) -> None:
    """A kernel that read another GPU's memory would spoil the context for the whole process."""
    if name := library_of(array):
        own = array.device.index if name == "torch" else array.device.id
        if own != current:
            raise ValueError(
                f"an array is on GPU {own}, but Numba's current one is {current}; "
                f"move the array, or call this inside `with numba.cuda.gpus[{own}]:`"
            )


@functools.cache
def for_wide_blocks(kernel: Any, threads: int) -> Any:
    """An adjoint needs more registers than its kernel, and a block has only so many in all."""
    return cuda.jit(kernel.py_func, launch_bounds=threads)


class Device:
    """Results are of the library of the first array that is on the device already, if any is."""

    def __init__(self, arrays: Any, explain: Any = None, width: int = 0, grid: Any = None) -> None:
        if SIMULATED:
            mend_simulator()
        resident = [array for array in arrays if is_on_device(array)]
        self.context: Any = None if SIMULATED else cuda.current_context()
        for array in resident:
            require_on_gpu(array, 0 if SIMULATED else self.context.device.id)  # type: ignore[union-attr]
        streams = [stream_of(array) for array in resident] or [0]
        self.model: Any = resident[0] if resident and not grid else None
        self.given, self.address = grid and grid[:2], streams[0]
        if grid and grid[2] and not SIMULATED:
            self.address = int(grid[2].handle)
        self.stream: Any = cuda.external_stream(self.address) if self.address else 0
        if self.address and hasattr(self.model, "__cuda_ndarray__"):
            self.stream = resident[0].stream  # results are bound to it, and must keep it alive
        self.has_other_streams = bool(set(streams) - {0, self.address}) or len(set(streams)) > 1
        if self.has_other_streams:
            cuda.synchronize()
        self.place = id(self.context), self.address
        last: Any = spare_buffers.pop(self.place, (None, {}))
        self.spare = last[1]
        self.freed: Any = {}
        self.written: Any = []
        self.explain = explain
        self.failure = self.fill(self.empty(width, np.int64), 0) if width else None

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.address

    def empty(self, size: int, dtype: Any) -> Buffer:
        size, dtype, name = int(size), np.dtype(dtype), library_of(self.model)
        if name in ("torch", "cupy"):  # they have pools of their own
            library = sys.modules[name]
            kind = (
                {"dtype": getattr(library, dtype.name), "device": self.model.device}
                if name == "torch"
                else {"dtype": dtype}
            )
            self.give_back()  # what earlier calls with Numba's arrays have left
            owner = library.empty(size, **kind)
            return Buffer(as_numba_array(owner), owner)
        pool = self.freed.setdefault((size, dtype), [])
        if unused := pool or self.spare.get((size, dtype)):
            return Buffer(unused.pop(), pool=pool)
        if size * dtype.itemsize >= 2**20 and not self.has_room_for(size * dtype.itemsize):
            raise MemoryError(f"the device has no room for {size:,} entries of {dtype}")
        return Buffer(cuda.device_array(size, dtype), pool=pool)

    def has_room_for(self, size: int) -> bool:
        """If need be, after the spare buffers have been given back."""
        if size <= cuda.current_context().get_memory_info().free:
            return True
        gc.collect()  # the frames of a compilation may hold the arrays of its launch
        self.give_back()
        return bool(size <= cuda.current_context().get_memory_info().free)

    def give_back(self, keeping: int = 0) -> None:
        """Frees spare buffers, but for so many bytes of those that were used last."""
        earlier = [kept for _, kept in reversed(list(spare_buffers.values()))]
        pools = [pool for each in (self.freed, self.spare, *earlier) for pool in each.values()]
        count = sum(map(len, pools))
        for pool in filter(None, pools):
            size = max(pool[0].size * pool[0].dtype.itemsize, 1)
            del pool[keeping // size :]
            keeping -= len(pool) * size
        if self.context and sum(map(len, pools)) < count:
            self.context.memory_manager.deallocations.clear()  # Numba would put that off

    def fill(self, buffer: Buffer, value: Any) -> Buffer:
        self.launch(fill_entries, buffer.data.size, buffer, buffer.data.dtype.type(value))
        return buffer

    def copy(self, source: Any) -> Buffer:
        """A flat copy of one of Numba's arrays."""
        buffer = self.empty(source.size, source.dtype)
        self.launch(copy_entries, source.size, buffer, source)
        return buffer

    def receive(self, array: Any, dtype: Any, is_written: bool = False) -> Buffer:
        if is_written and not (outline(array).flags.writeable and outline(array).dtype == dtype):
            raise ValueError(
                f"an array is written, so it must be {np.dtype(dtype)}, and not read-only"
            )
        if not is_on_device(array):
            entries = np.ascontiguousarray(array, dtype).ravel()
            buffer = self.empty(entries.size, dtype)
            if entries.size:
                buffer.data.copy_to_device(entries, stream=self.stream)
        elif outline(array).flags.c_contiguous and outline(array).dtype == dtype:
            return Buffer(as_numba_array(array, (outline(array).size,)))
        else:
            buffer = self.empty(outline(array).size, dtype)
            self.launch(copy_entries, buffer.data.size, buffer, as_numba_array(array))
        self.written += [(array, buffer)] if is_written else []
        return buffer

    def blocks_for(self, iterations: Any) -> int:
        return (
            MOST_BLOCKS if iterations is None else min(max(-(-iterations // BLOCK), 1), MOST_BLOCKS)
        )

    def launch(self, kernel: Any, threads: Any, *args: Any) -> None:
        """`threads` is a number of iterations, None if that is not known, or (blocks, block)."""
        grid = threads if isinstance(threads, tuple) else (int(self.blocks_for(threads)), BLOCK)
        if not SIMULATED and grid is self.given and (width := math.prod(grid[1])) > BLOCK:
            kernel = for_wide_blocks(kernel, width)
        warns, config.CUDA_LOW_OCCUPANCY_WARNINGS = config.CUDA_LOW_OCCUPANCY_WARNINGS, 0
        try:
            configured = kernel[(*grid, self.stream)]
        finally:
            config.CUDA_LOW_OCCUPANCY_WARNINGS = warns
        configured(
            *(
                x.data if type(x) is Buffer else np.float64(x) if type(x) is float else x
                for x in args
            )
        )

    def to_host(self, data: Any) -> Any:
        entries = data.copy_to_host(stream=self.stream)
        if self.stream:
            self.stream.synchronize()
        return entries

    def settle(self) -> None:
        """Raises what a kernel has reported. If none can report anything, this does not wait."""
        if self.failure and (facts := self.to_host(self.failure.data))[0]:
            self.explain(*facts)

    def fetch(self, buffer: Buffer, position: int) -> Any:
        self.settle()
        return self.to_host(buffer.data[position : position + 1])[0]

    def finish(self) -> None:
        self.settle()
        for array, buffer in self.written:
            if is_on_device(array):
                self.launch(copy_entries, buffer.data.size, as_numba_array(array), buffer)
            else:
                array[...] = self.to_host(buffer.data).reshape(array.shape)
        if self.has_other_streams:  # work that the caller queues on them next must see ours
            cuda.synchronize()
        self.spare = {}
        self.give_back(keeping=MOST_SPARE)
        spare_buffers[self.place] = self.context, self.freed  # so that its id is not used again
        for place in list(spare_buffers)[:-MOST_POOLS]:
            spare_buffers.pop(place, None)

    def deliver(self, buffer: Buffer, shape: Any) -> Any:
        shape = (buffer.data.size,) if shape is None else tuple(map(int, shape))
        if self.model is None:
            return self.to_host(buffer.data).reshape(shape)
        if buffer.owner is not None:
            return buffer.owner.reshape(shape)
        buffer.leave_pool()
        return as_numba_array(buffer.data, shape).bind(self.stream)
