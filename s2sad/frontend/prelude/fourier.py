"""`np.fft` and `scipy.fft`, over one primitive: the unscaled complex transform along an axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.frontend.prelude.support import along, integer, one_axis, primitive, some_axes, static
from s2sad.frontend.registry import implements
from s2sad.primitives import fourier


def _both(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return implements(getattr(np.fft, name), f"scipy.fft.{name}")


def _fitted(a: Any, n: Any, axis: Any) -> Any:
    """Cut or padded with zeros to length `n`."""
    fitted = np.zeros((*a.shape[:axis], n, *a.shape[axis + 1 :]), a.dtype)
    shared = along(axis, slice(min(n, a.shape[axis])))
    fitted[shared] = a[shared]
    return fitted


def _points(n: Any) -> Any:
    if integer(n) < 1:
        raise ValueError("Invalid number of FFT data points specified.")
    return integer(n)


def _transform(a: Any, n: Any, axis: Any, norm: Any, inverse: Any) -> Any:
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError('norm should be "backward", "ortho" or "forward"')
    a = np.asarray(a)
    a = np.asarray(a, np.result_type(a.dtype, 1j))
    axis = one_axis(axis, a.ndim)
    count = _points(a.shape[axis] if n is None else n)
    a = a if n is None else _fitted(a, count, axis)
    sums = primitive(fourier.transform, a, axis=axis, inverse=inverse)
    if norm == "ortho":
        return sums / math.sqrt(count)
    return sums / count if inverse != (norm == "forward") else sums


@_both("fft")
def fft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _transform(a, n, axis, norm, False)


@_both("ifft")
def ifft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _transform(a, n, axis, norm, True)


def _from_real(a: Any, n: Any, axis: Any, norm: Any, inverse: Any) -> Any:
    if np.asarray(a).dtype.kind == "c":
        raise TypeError("the input must be real")
    whole = _transform(a, n, axis, norm, inverse)
    axis = one_axis(axis, whole.ndim)
    return whole[along(axis, slice(whole.shape[axis] // 2 + 1))].copy()


def _to_real(a: Any, n: Any, axis: Any, norm: Any, inverse: Any) -> Any:
    a = np.asarray(a)
    a = np.asarray(a, np.result_type(a.dtype, 1j))
    axis = one_axis(axis, a.ndim)
    count = _points(2 * (a.shape[axis] - 1) if n is None else n)
    half = _fitted(a, count, axis)
    # Each frequency but zero and the highest stands for its mirror image as well.
    half[along(axis, slice(1, (count + 1) // 2))] *= 2
    half[along(axis, slice(count // 2 + 1, None))] = 0
    return _transform(half, None, axis, norm, inverse).real


@_both("rfft")
def rfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _from_real(a, n, axis, norm, False)


@_both("irfft")
def irfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _to_real(a, n, axis, norm, True)


@_both("hfft")
def hfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _to_real(a, n, axis, norm, False)


@_both("ihfft")
def ihfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _from_real(a, n, axis, norm, True)


def _steps(a: Any, s: Any, axes: Any) -> Any:
    """The length and the axis of each transform. None keeps the length."""
    if axes is None:
        axes = tuple(range(-(a.ndim if s is None else len(s)), 0))
    axes = static(axes, "these axes")
    if s is None:
        return [(None, axis) for axis in axes]
    if len(s) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    return [(a.shape[axis] if s[k] == -1 else s[k], axis) for k, axis in enumerate(axes)]


def _in_turn(function: Any, a: Any, steps: Any, norm: Any) -> Any:
    for n, axis in steps:
        a = function(a, n, axis, norm)
    return a


@_both("fftn")
def fftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    a = np.asarray(a)
    return _in_turn(fft, a, _steps(a, s, axes)[::-1], norm)


@_both("ifftn")
def ifftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    a = np.asarray(a)
    return _in_turn(ifft, a, _steps(a, s, axes)[::-1], norm)


@_both("rfftn")
def rfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    a = np.asarray(a)
    *others, last = _steps(a, s, axes)
    return _in_turn(fft, rfft(a, *last, norm), others[::-1], norm)


@_both("irfftn")
def irfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    a = np.asarray(a)
    *others, last = _steps(a, s, axes)
    return irfft(_in_turn(ifft, a, others, norm), *last, norm)


@_both("fft2")
def fft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return fftn(a, s, axes, norm)


@_both("ifft2")
def ifft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return ifftn(a, s, axes, norm)


@_both("rfft2")
def rfft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return rfftn(a, s, axes, norm)


@_both("irfft2")
def irfft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return irfftn(a, s, axes, norm)


def _rotated(x: Any, axes: Any, direction: Any) -> Any:
    x, axes = np.asarray(x), some_axes(axes, np.ndim(x))
    for axis in axes:
        n = x.shape[axis]
        x = x[along(axis, (np.arange(n) - direction * (n // 2)) % max(n, 1))]
    return x if axes else x.copy()


@_both("fftshift")
def fftshift(x: Any, axes: Any = None) -> Any:
    return _rotated(x, axes, 1)


@_both("ifftshift")
def ifftshift(x: Any, axes: Any = None) -> Any:
    return _rotated(x, axes, -1)


@_both("fftfreq")
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    cycles = np.arange(integer(n))
    return np.where(2 * cycles < n, cycles, cycles - n) * (1.0 / (n * d))


@_both("rfftfreq")
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    return np.arange(integer(n) // 2 + 1) * (1.0 / (n * d))
