"""`np.fft`, over one primitive: the transform along an axis."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import integer, integers, primitive, static
from s2sad.library.numpy._arguments import checked_count, one_axis
from s2sad.library.numpy._axes import along, with_length
from s2sad.primitives import fourier


def fitted(a: Any, n: Any, axis: Any) -> Any:
    """Cut or padded with zeros to length `n`."""
    padded = np.zeros(with_length(a.shape, axis, n), a.dtype)
    shared = along(axis, slice(min(n, a.shape[axis])))
    padded[shared] = a[shared]
    return padded


def checked_points(n: Any) -> Any:
    if integer(n) < 1:
        raise ValueError("Invalid number of FFT data points specified.")
    return integer(n)


def _define_along_axis(kind: str) -> None:
    @implements(getattr(np.fft, kind))
    def transform(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
        if norm not in (None, "backward", "ortho", "forward"):
            raise ValueError('norm should be "backward", "ortho" or "forward"')
        a, from_real, to_real = np.asarray(a), kind in fourier.FROM_REAL, kind in fourier.TO_REAL
        if from_real and a.dtype.kind == "c":
            raise TypeError("the input must be real")
        given, whole = a.dtype, np.result_type(a.dtype, 1j)
        a, axis = (
            np.asarray(a, np.finfo(whole).dtype if from_real else whole),
            one_axis(axis, a.ndim),
        )
        usual = 2 * (a.shape[axis] - 1) if to_real else a.shape[axis]
        count = checked_points(usual if n is None else n)
        if n is not None:
            a = fitted(a, count // 2 + 1 if to_real else count, axis)
        length = count // 2 + 1 if from_real else count
        found = primitive(fourier.transform, a, count, length, kind=kind, axis=axis, norm=norm)
        return found.astype(given) if to_real and given == np.float16 else found


for _kind in ("fft", "ifft", *fourier.FROM_REAL, *fourier.TO_REAL):
    _define_along_axis(_kind)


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


def _define_over_axes(original: Any, usual_axes: Any, of_last: Any, of_others: Any) -> None:
    @implements(original)
    def transform(a: Any, s: Any = None, axes: Any = usual_axes, norm: Any = None) -> Any:
        a = np.asarray(a)
        steps = [(of_others, n, axis) for n, axis in _steps(a, s, axes)]
        if of_last is not of_others:
            steps[-1] = (of_last, *steps[-1][1:])
        # Real values can only come in at the first step, or out at the last.
        for function, n, axis in steps if of_last is np.fft.irfft else steps[::-1]:
            a = function(a, n, axis, norm)
        return a


for _over_all, _over_two, *_parts in (
    (np.fft.fftn, np.fft.fft2, np.fft.fft, np.fft.fft),
    (np.fft.ifftn, np.fft.ifft2, np.fft.ifft, np.fft.ifft),
    (np.fft.rfftn, np.fft.rfft2, np.fft.rfft, np.fft.fft),
    (np.fft.irfftn, np.fft.irfft2, np.fft.irfft, np.fft.ifft),
):
    _define_over_axes(_over_all, None, *_parts)
    _define_over_axes(_over_two, (-2, -1), *_parts)


def _define_shift(original: Any, direction: int) -> None:
    @implements(original, f"scipy.fft.{original.__name__}")
    def shift(x: Any, axes: Any = None) -> Any:
        x = np.asarray(x)
        axes = range(x.ndim) if axes is None else integers(static(axes, "these axes"))
        for given in axes:  # one that is named twice turns twice
            axis = one_axis(given, x.ndim)
            n = x.shape[axis]
            x = x[along(axis, (np.arange(n) - direction * (n // 2)) % max(n, 1))]
        return x if axes else x.copy()


_define_shift(np.fft.fftshift, 1)
_define_shift(np.fft.ifftshift, -1)


def _window(n: Any) -> Any:
    if not isinstance(n, (int, np.integer)):
        raise ValueError("n should be an integer")
    return n


@implements(np.fft.fftfreq, "scipy.fft.fftfreq")
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    cycles = np.arange(checked_count(_window(n)))
    return np.where(2 * cycles < n, cycles, cycles - n) * (1.0 / (n * d))


@implements(np.fft.rfftfreq, "scipy.fft.rfftfreq")
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    return np.arange(_window(n) // 2 + 1) * (1.0 / (n * d))
