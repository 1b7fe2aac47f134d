"""`np.fft`, over one primitive: the unscaled complex transform along an axis."""

import math
from typing import Any

import numpy as np

from s2sad.frontend.registry import implements
from s2sad.library.intrinsics import integer, integers, primitive, static
from s2sad.library.numpy._arguments import one_axis
from s2sad.library.numpy._axes import along
from s2sad.primitives import fourier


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


@implements(np.fft.fft)
def fft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _transform(a, n, axis, norm, False)


@implements(np.fft.ifft)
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
    dtype = np.result_type(a.real.dtype, 1.0)
    a = np.asarray(a, np.result_type(a.dtype, 1j))
    axis = one_axis(axis, a.ndim)
    count = _points(2 * (a.shape[axis] - 1) if n is None else n)
    half = _fitted(a, count, axis)
    # Each frequency but zero and the highest stands for its mirror image as well.
    half[along(axis, slice(1, (count + 1) // 2))] *= 2
    half[along(axis, slice(count // 2 + 1, None))] = 0
    return np.asarray(_transform(half, None, axis, norm, inverse).real, dtype)


@implements(np.fft.rfft)
def rfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _from_real(a, n, axis, norm, False)


@implements(np.fft.irfft)
def irfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _to_real(a, n, axis, norm, True)


@implements(np.fft.hfft)
def hfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _to_real(a, n, axis, norm, False)


@implements(np.fft.ihfft)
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


@implements(np.fft.fftn)
def fftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    a = np.asarray(a)
    return _in_turn(fft, a, _steps(a, s, axes)[::-1], norm)


@implements(np.fft.ifftn)
def ifftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    a = np.asarray(a)
    return _in_turn(ifft, a, _steps(a, s, axes)[::-1], norm)


@implements(np.fft.rfftn)
def rfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    a = np.asarray(a)
    steps = _steps(a, s, axes)
    return _in_turn(fft, _in_turn(rfft, a, [steps[-1]], norm), steps[-2::-1], norm)


@implements(np.fft.irfftn)
def irfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    a = np.asarray(a)
    steps = _steps(a, s, axes)
    return _in_turn(irfft, _in_turn(ifft, a, steps[:-1], norm), [steps[-1]], norm)


@implements(np.fft.fft2)
def fft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return fftn(a, s, axes, norm)


@implements(np.fft.ifft2)
def ifft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return ifftn(a, s, axes, norm)


@implements(np.fft.rfft2)
def rfft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return rfftn(a, s, axes, norm)


@implements(np.fft.irfft2)
def irfft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return irfftn(a, s, axes, norm)


def _rotated(x: Any, axes: Any, direction: Any) -> Any:
    x = np.asarray(x)
    axes = range(x.ndim) if axes is None else integers(static(axes, "these axes"))
    for given in axes:  # one that is named twice turns twice
        axis = one_axis(given, x.ndim)
        n = x.shape[axis]
        x = x[along(axis, (np.arange(n) - direction * (n // 2)) % max(n, 1))]
    return x if axes else x.copy()


@implements(np.fft.fftshift, "scipy.fft.fftshift")
def fftshift(x: Any, axes: Any = None) -> Any:
    return _rotated(x, axes, 1)


@implements(np.fft.ifftshift, "scipy.fft.ifftshift")
def ifftshift(x: Any, axes: Any = None) -> Any:
    return _rotated(x, axes, -1)


def _window(n: Any) -> Any:
    if not isinstance(n, (int, np.integer)):
        raise ValueError("n should be an integer")
    return n


@implements(np.fft.fftfreq, "scipy.fft.fftfreq")
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    if _window(n) < 0:
        raise ValueError("negative dimensions are not allowed")
    cycles = np.arange(n)
    return np.where(2 * cycles < n, cycles, cycles - n) * (1.0 / (n * d))


@implements(np.fft.rfftfreq, "scipy.fft.rfftfreq")
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    return np.arange(_window(n) // 2 + 1) * (1.0 / (n * d))
