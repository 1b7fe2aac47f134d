"""Operations that only programs for a GPU have. Their arrays are flat buffers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.ir.nodes import Bounds, Const, Function, Op, Value, constant
from s2sad.ir.primitive import Primitive
from s2sad.ir.shapes import Shape, extent_of
from s2sad.ir.types import BOOL, INT, DType, Type, array
from s2sad.primitives.effects import Effect
from s2sad.primitives.elementwise import Elementwise

AXES = "xyz"
_MOST_THREADS = 2**41


@dataclass(frozen=True)
class Scratch:
    """Memory of which each thread has a share: for a tape, a column for each field."""

    dtypes: tuple[DType, ...]
    is_counted_with: bool  # the counting pass reads it, and so needs it as well


@dataclass(frozen=True, eq=False)
class Launch:
    """The operands of a launch are its iterations, the kernel's arguments and each scratch's room.

    After its arguments the kernel takes each scratch's room and columns. A room of None is found
    by running `counter`, which takes a buffer for its findings first, and copies of `changed`.
    """

    kernel: Function
    kind: str  # a "grid" of threads to suit the loop, a "single" one, or as "given" by the user
    scratch: tuple[Scratch, ...] = ()
    counter: Function | None = None
    changed: tuple[int, ...] = ()
    shared: tuple[tuple[int, int], ...] = ()  # each shared array's argument position and size


def is_kernel(op: Op) -> bool:
    """Whether threads share the iterations of a `for`.

    The mark "launch" is on a loop over the threads of the user's own kernel. The axes that
    the kernel tells its threads apart by follow, as in "launch xy".
    """
    return str(op.attrs.get("mark")).startswith(("kernel", "launch"))


def launch_axes(op: Op) -> list[int] | None:
    kind, _, axes = str(op.attrs.get("mark")).partition(" ")
    return [AXES.index(axis) for axis in axes] if kind == "launch" else None


def no_kernel_for(op: Op, what: str) -> UnsupportedError:
    hint = 'move it out of the function, or use backend="numba"'
    return UnsupportedError(f"CUDA cannot run this line: {what}", op.loc, hint)


def has_atomics(dtype: Any) -> bool:
    """A complex number is added part by part."""
    return bool(dtype.kind == "c" or (dtype.kind in "iuf" and dtype.itemsize in (4, 8)))


class _Atomic(Primitive):
    """Joins a value to one entry, whatever other threads do.

    `how` is "add", "max", "min", or "pair" to add one pair to another.
    """

    writes = accesses_entry = True

    def is_redundant(self, op: Op) -> bool:
        return bool(op.attrs["how"] == "add" and constant(op.args[1]) == 0)


class OnPairs(Elementwise):
    """See `lowering.device.pairs`. `dtypes` are those of the operands, then of the result."""

    def __init__(self, name: str, *dtypes: type) -> None:
        super().__init__(np.add, name=name, path=f"on_host({name})", cheap=True)
        self._dtypes = tuple(map(np.dtype, dtypes))

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        return self._dtypes


class _ThreadIndex(Primitive):
    """CUDA's `grid`, `gridsize`, `threadIdx` or the like, as named by `of`, along `axis`."""

    cheap, gives = True, (INT,)

    def bounds(self, op: Op) -> Bounds:
        return 0, 1024 if op.attrs["of"] in ("threadIdx", "blockDim") else _MOST_THREADS


class _AreDistinct(Primitive):
    gives = (BOOL,)

    def reads(self, op: Op) -> list[Value]:
        return []

    def fold(self, op: Op) -> Value | None:
        return Const(False) if op.args[0] is op.args[1] else None


class _SharedArray(Effect):
    """Memory of the given `shape` and `dtype`, of which each block of threads has its own."""

    hands_on = host_only = True

    def infer(self, op: Op) -> Sequence[Type]:
        return [array(op.attrs["dtype"], len(op.attrs["shape"]))]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [op.attrs["shape"]]


class _Barrier(Effect):
    """All threads of a block wait for each other, and then see what they wrote to the operands."""

    def reads(self, op: Op) -> list[Value]:
        return []

    def written(self, op: Op) -> list[Value]:
        return [arg for arg in op.args if arg.type.in_memory]


class _StencilSum(Primitive):
    """A sum of copies of an array, each moved by its `shifts` and with zeros around it.

    A factor for each copy follows the array, and then the lengths of the result.
    """

    per_entry = takes_lengths = True

    def infer(self, op: Op) -> Sequence[Type]:
        return [array(op.args[0].type.dtype, op.args[0].type.rank)]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [tuple(map(extent_of, op.args[-op.args[0].type.rank :]))]


def has_barriers(function: Function) -> bool:
    return any(op.prim is barrier for op in function.all_ops())


class _Fetch(Effect):
    """A `load` by the host, which waits for the device."""

    def infer(self, op: Op) -> Sequence[Type]:
        return [op.args[0].type.element]


class _CallLibrary(Effect):
    """The routine `of`. It takes a buffer for each result, and each array with its lengths."""

    host_only = True

    def written(self, op: Op) -> list[Value]:
        return op.args[: len(op.attrs["of"].results)]


atomic = _Atomic("atomic")  # (buffer, value, position)
# As `atomic`, for all threads of a block at once. A neutral value and a shared buffer follow.
block_atomic = Effect("block_atomic")
to_pair = OnPairs("to_pair", np.float32, np.int64)
from_pair = OnPairs("from_pair", np.int64, np.float32)
add_pairs = OnPairs("add_pairs", np.int64, np.int64, np.int64)
thread_index = _ThreadIndex("thread_index")
are_distinct = _AreDistinct("are_distinct", host_only=True)
fetch, launch = _Fetch("fetch"), Effect("launch")
settle = Effect("settle")  # waits for the device, and raises what a kernel has reported
call_library = _CallLibrary("call_library")
has_cupy = Primitive("has_cupy", gives=(BOOL,), host_only=True)
stencil_sum = _StencilSum("stencil_sum")
leave = Effect("leave")  # ends the thread
shared_array, barrier = _SharedArray("shared_array"), _Barrier("barrier")
