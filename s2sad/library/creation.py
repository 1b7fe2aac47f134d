"""Arrays made from scratch."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from s2sad.frontend.registry import implements
from s2sad.library.core_arrays import counting
from s2sad.library.support import integer, is_known

_LARGEST_PACKED = 16


@implements(np.arange)
def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    if stop is None:
        start, stop = 0, start
    step = 1 if step is None else step
    if np.result_type(start, stop, step).kind in "biu":
        if step == 0:
            raise ZeroDivisionError("division by zero")
        made = int(start) + int(step) * counting(len(range(start, stop, step)))
    else:
        count = max(math.ceil(float(stop - start) / float(step)), 0)
        made = np.float64(start) + np.float64((start + step) - start) * counting(count)
    return made if dtype is None else made.astype(dtype)


@implements(np.copy)
def copy(a: Any, order: Any = "K", subok: Any = False) -> Any:
    return np.array(a, order=order)


def _count(length: Any) -> Any:
    if integer(length) < 0:
        raise ValueError("a length or a number of samples cannot be negative")
    return integer(length)


@implements(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float, order: Any = "C") -> Any:  # noqa: N803
    rows, columns, k = _count(N), _count(N if M is None else M), integer(k)
    if is_known((rows, columns, k)) and 0 < rows * columns <= _LARGEST_PACKED:
        ones = [[j == i + k for j in range(columns)] for i in range(rows)]
        return np.array(ones, np.dtype(dtype), order=order)
    return (counting(rows)[:, None] + k == counting(columns)).astype(dtype, order)


@implements(np.identity)
def identity(n: Any, dtype: Any = None) -> Any:
    return eye(n, dtype=dtype)


@implements(np.tri)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:  # noqa: N803
    return (np.arange(N)[:, None] + k >= np.arange(N if M is None else M)).astype(dtype)


def _positions(num: Any, *ends: Any) -> Any:
    """0 to `num - 1` along a first axis, which stands before all those of `ends`."""
    return counting(_count(num))[(slice(None),) + (None,) * max([np.ndim(end) for end in ends])]


def _placed(samples: Any, dtype: Any, axis: Any) -> Any:
    return np.moveaxis(samples if dtype is None else samples.astype(dtype), 0, axis)


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    ends = [end if np.isscalar(end) else np.asarray(end) for end in (start, stop)]
    inexact = np.result_type(*ends, 1.0).type
    start, stop = inexact(ends[0]), inexact(ends[1])
    k, intervals = _positions(num, start, stop), integer(num) - 1 if endpoint else integer(num)
    step = (stop - start) / max(intervals, 1)
    samples = k.astype(inexact) * step + start
    if endpoint:
        samples = np.where(k == max(intervals, 1), stop, samples)
    if dtype is not None and np.dtype(dtype).kind in "iu":
        samples = np.floor(samples)
    samples = _placed(samples, dtype, axis)
    return (samples, step if intervals > 0 else step * np.nan) if retstep else samples


@implements(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    if np.ndim(base) > np.ndim(start):
        start = np.array(start, ndmin=np.ndim(base))
    return _placed(np.power(base, linspace(start, stop, num, endpoint)), dtype, axis)


@implements(np.geomspace)
def geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, dtype: Any = None, axis: Any = 0
) -> Any:
    start, stop = np.asarray(start), np.asarray(stop)
    inexact = np.result_type(start, stop, 1.0, np.dtype(dtype)).type
    start, stop = inexact(start), inexact(stop)
    if np.sum((start == 0) | (stop == 0)):
        raise ValueError("a geometric sequence cannot include zero")
    sign, k = np.sign(start), _positions(num, start, stop)
    samples = sign * logspace(np.log10(start / sign), np.log10(stop / sign), num, endpoint)
    if endpoint:
        samples = np.where(k == num - 1, stop, samples)
    return _placed(np.where(k == 0, start, samples), dtype, axis)


@implements(np.vander)
def vander(x: Any, N: Any = None, increasing: Any = False) -> Any:  # noqa: N803
    x = np.asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence")
    count = len(x) if N is None else N
    made = np.empty((len(x), count), np.result_type(x.dtype, int))
    power = np.ones(len(x), made.dtype)
    for k in range(count):
        if k:
            power = power * x
        made[:, k if increasing else count - 1 - k] = power
    return made


@implements(np.fromiter)
def fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    made = np.array(list(iter if count < 0 else itertools.islice(iter, count)), dtype)
    if count > len(made):
        raise ValueError("the iterator is too short")
    return made


@implements(np.ndarray)
def uninitialised(shape: Any, dtype: Any = None, *, order: Any = None) -> Any:
    return np.empty(shape, dtype, order)


def _across_window(count: Any) -> Any:
    """From -1 to 1; a single point is at 0."""
    return np.arange(1 - count, count, 2) / np.float64(max(count - 1, 1))


@implements(np.bartlett)
def bartlett(M: Any) -> Any:  # noqa: N803
    return 1 - np.abs(_across_window(M))


@implements(np.hanning)
def hanning(M: Any) -> Any:  # noqa: N803
    return 0.5 + 0.5 * np.cos(np.pi * _across_window(M))


@implements(np.hamming)
def hamming(M: Any) -> Any:  # noqa: N803
    return 0.54 + 0.46 * np.cos(np.pi * _across_window(M))


@implements(np.blackman)
def blackman(M: Any) -> Any:  # noqa: N803
    angle = np.pi * _across_window(M)
    return 0.42 + 0.5 * np.cos(angle) + 0.08 * np.cos(2 * angle)
