"""The discrete Fourier transforms along one axis, by NumPy's names for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value
from s2sad.ir.shapes import extent_of
from s2sad.ir.types import Type
from s2sad.primitives import arrays, extents
from s2sad.primitives.complex_numbers import part_type
from s2sad.primitives.functions import where
from s2sad.primitives.routines import Routine

# The matrices are symmetric, and cotangents are not conjugated.
_TRANSPOSES = {"rfft": "hfft", "hfft": "rfft", "irfft": "ihfft", "ihfft": "irfft"}
FROM_REAL, TO_REAL = ("rfft", "ihfft"), ("irfft", "hfft")
_WORTH_THREADS = 2**15  # entries


def _signature(
    a: Value, n: Value, length: Value, kind: str, axis: int, **_: Any
) -> list[tuple[Any, Sequence[Any]]]:
    whole = Type(np.promote_types(a.type.dtype, np.complex64))
    shape = (*a.shape[:axis], extent_of(length), *a.shape[axis + 1 :])
    return [((part_type(whole) if kind in TO_REAL else whole).dtype, shape)]


def _transpose(cotangent: Value, operands: Sequence[Value], kind: str, **form: Any) -> Value:
    (a, n, _), axis = operands, form["axis"]

    def paired(half: Value, factor: float) -> Value:
        """Each frequency but zero and the highest stands for its mirror image as well."""
        k = arrays.arange(b.dims(half)[axis])
        factors = b.convert(where((k > 0) & (2 * k < n), factor, 1.0), part_type(half.type))
        return half * arrays.expand(factors, range(1, half.type.rank - axis))

    given = paired(cotangent, 0.5) if kind in FROM_REAL else cotangent
    found = transform(given, n, b.dims(a)[axis], kind=_TRANSPOSES.get(kind, kind), **form)
    return paired(found, 2.0) if kind in TO_REAL else found


# Takes an array that needs no padding, the number of points, and the length of the result.
transform: Routine = Routine(
    "fft",
    _signature,
    "",  # see `spelling`
    "",  # it is lowered to `transform_into`
    transpose=_transpose,
    needs_gil=True,
)
transform_into = Routine(
    "fft_into",
    lambda *_, **__: [],
    "",
    "fourier_into(_0, _1, (_2, _3, _4), ({forward}, {scale}, _5))",
    writes=True,
    needs_gil=True,
)


def spelling(op: Op) -> str:
    """In NumPy, without the arguments that have their usual values."""
    kind, axis, norm, rank = (
        op.attrs["kind"],
        op.attrs["axis"],
        op.attrs["norm"],
        op.result.type.rank,
    )
    options = ", _1" * (kind in TO_REAL) + f", axis={axis}" * (axis < rank - 1)
    call = f"np.fft.{kind}(_0{options}{f', norm={norm!r}' if norm else ''})"
    return call if rank == 1 else f"np.ascontiguousarray({call})"


def write_transform(
    op: Op, buffers: Sequence[Value], shape: Sequence[Value], threads: Value
) -> None:
    """Into the first buffer. `shape` has three lengths, with the number of points in the middle."""
    is_forward, norm = not op.attrs["kind"].startswith("i"), op.attrs["norm"]
    scale = 1 if norm == "ortho" else 2 * (is_forward == (norm == "forward"))
    workers = where(extents.product(shape) < _WORTH_THREADS, 1, threads)
    transform_into(*buffers, *shape, workers, forward=int(is_forward), scale=scale)
