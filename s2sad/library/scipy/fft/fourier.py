"""`scipy.fft`, over NumPy's transforms. It never overwrites.

The shifts and frequencies are NumPy's own functions, and are registered with those.
"""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import integers, static
from s2sad.library.numpy._arguments import one_axis


def _read_input(x: Any) -> Any:
    x = np.asarray(x)
    return x.astype(np.float32) if x.dtype == np.float16 else x


def _read_integers(values: Any) -> Any:
    if np.size(values) > 0 and np.asarray(values).dtype.kind not in "iub":
        raise ValueError("the shape and the axes must be integers, or sequences of them")
    return integers(values)


def read_steps(x: Any, s: Any, axes: Any, name: str) -> Any:
    """The lengths and the axes, in a form that NumPy takes."""
    if isinstance(s, (tuple, list)) and any(n is None for n in s):
        raise ValueError("the shape must be an integer, or a sequence of them")
    s = None if s is None else _read_integers(s)
    if axes is None:
        axes = range(-(x.ndim if s is None else len(s)), 0)
    else:
        axes = _read_integers(static(axes, "these axes"))
    axes = [one_axis(axis, x.ndim) for axis in axes]
    if any(axes.count(axis) > 1 for axis in axes):
        raise ValueError("all axes must be unique")
    if not axes and "rfft" in name:
        raise ValueError("at least 1 axis must be transformed")
    if s is None and name.startswith("irfft"):
        last = x.shape[axes[-1]]
        s = (*[x.shape[axis] for axis in axes[:-1]], 1 if last == 1 else 2 * last - 2)
    return s, tuple(axes)


def _define_along_axis(name: str) -> None:
    @implements(f"scipy.fft.{name}")
    def transform(
        x: Any,
        n: Any = None,
        axis: Any = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
    ) -> Any:
        return getattr(np.fft, name)(_read_input(x), n, axis, norm)


def _define_over_axes(name: str, usual_axes: Any) -> None:
    @implements(f"scipy.fft.{name}")
    def transform(
        x: Any,
        s: Any = None,
        axes: Any = usual_axes,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
    ) -> Any:
        x = _read_input(x)
        return getattr(np.fft, name)(x, *read_steps(x, s, axes, name), norm)


for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    _define_along_axis(_name)
for _name in ("fft", "ifft", "rfft", "irfft"):
    _define_over_axes(f"{_name}n", None)
    _define_over_axes(f"{_name}2", (-2, -1))
