"""`scipy.fft`, over NumPy's transforms. Its permission to overwrite is never used."""

from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.frontend.registry import implements
from s2sad.library.intrinsics import integers, static
from s2sad.library.numpy._arguments import one_axis
from s2sad.library.numpy.fft import (
    fft,
    fft2,
    fftn,
    hfft,
    ifft,
    ifft2,
    ifftn,
    ihfft,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftn,
)


def _scipy_input(x: Any) -> Any:
    x = np.asarray(x)
    return x.astype(np.float32) if x.dtype == np.float16 else x


def _scipy_integers(values: Any) -> Any:
    if np.size(values) > 0 and np.asarray(values).dtype.kind not in "iub":
        raise ValueError("the shape and the axes must be integers, or sequences of them")
    return integers(values)


def _scipy_steps(x: Any, s: Any, axes: Any, name: str) -> Any:
    """The lengths and the axes, in a form that NumPy takes."""
    if isinstance(s, (tuple, list)) and any(n is None for n in s):
        raise ValueError("the shape must be an integer, or a sequence of them")
    s = None if s is None else _scipy_integers(s)
    if axes is None:
        axes = range(-(x.ndim if s is None else len(s)), 0)
    else:
        axes = _scipy_integers(static(axes, "these axes"))
    axes = [one_axis(axis, x.ndim) for axis in axes]
    if any(axes.count(axis) > 1 for axis in axes):
        raise ValueError("all axes must be unique")
    if not axes and "rfft" in name:
        raise ValueError("at least 1 axis must be transformed")
    if s is None and name.startswith("irfft"):
        last = x.shape[axes[-1]]
        s = (*[x.shape[axis] for axis in axes[:-1]], 1 if last == 1 else 2 * last - 2)
    return s, tuple(axes)


def _along_one_axis(function: Callable[..., Any]) -> None:
    @implements(f"scipy.fft.{function.__name__}")
    def transform(
        x: Any,
        n: Any = None,
        axis: Any = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
    ) -> Any:
        return function(_scipy_input(x), n, axis, norm)


def _along_axes(function: Callable[..., Any], usual_axes: Any) -> None:
    name = function.__name__

    @implements(f"scipy.fft.{name}")
    def transform(
        x: Any,
        s: Any = None,
        axes: Any = usual_axes,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
    ) -> Any:
        x = _scipy_input(x)
        return function(x, *_scipy_steps(x, s, axes, name), norm)


_function: Callable[..., Any]
for _function in (fft, ifft, rfft, irfft, hfft, ihfft):
    _along_one_axis(_function)
for _function in (fftn, ifftn, rfftn, irfftn):
    _along_axes(_function, None)
for _function in (fft2, ifft2, rfft2, irfft2):
    _along_axes(_function, (-2, -1))
