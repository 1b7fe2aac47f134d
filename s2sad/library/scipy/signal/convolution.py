"""Convolutions and correlations on any number of axes, and the analytic signal."""

from typing import Any

import numpy as np

from s2sad.library.numpy._arguments import converted, inexact, one_axis, some_axes
from s2sad.library.numpy._axes import on_axis
from s2sad.library.numpy._optional import when_needed
from s2sad.library.scipy._sampling import slid

_BOUNDARIES = {"fill": "constant", "pad": "constant", "wrap": "wrap", "circular": "wrap"}
_BOUNDARIES |= {"symm": "symmetric", "symmetric": "symmetric"}
_LONGEST_DIRECT = 1024  # entries of the smaller operand, past which a transform is quicker


def _operands(first: Any, second: Any, mode: Any) -> Any:
    a, b = np.asarray(first), np.asarray(second)
    if mode not in ("full", "same", "valid"):
        raise ValueError("Acceptable mode flags are 'valid', 'same', or 'full'.")
    if a.ndim != b.ndim:
        raise ValueError("the inputs should have the same dimensionality")
    dtype = np.promote_types(a.dtype, b.dtype)
    return converted(a, dtype), converted(b, dtype)


def _is_second_larger(a: Any, b: Any, axes: Any, ignored: int = -1) -> Any:
    """For the mode "valid". An axis on which either has the `ignored` length does not count."""
    grows = shrinks = False
    for k in axes:
        counts = (a.shape[k] != ignored) & (b.shape[k] != ignored)
        grows |= counts & (b.shape[k] > a.shape[k])
        shrinks |= counts & (b.shape[k] < a.shape[k])
    if grows and shrinks:
        raise ValueError("For 'valid' mode, one must be at least as large as the other")
    return grows


def _direct(a: Any, b: Any, mode: str, lead: int = 0, /, **padding: Any) -> Any:
    """With a `lead` of 1, the centre of an even kernel is the later of its middle entries."""
    if mode == "valid":
        if _is_second_larger(a, b, tuple(range(a.ndim))):
            a, b = b, a
        return slid(a, np.flip(b))
    before = [n - 1 if mode == "full" else (n - lead) // 2 for n in b.shape]
    after = [n - 1 if mode == "full" else (n - 1 + lead) // 2 for n in b.shape]
    widths = tuple(zip(before, after, strict=True))
    return slid(np.pad(a, widths, padding.pop("how", "constant"), **padding), np.flip(b))


def _smooth_length(n: Any) -> Any:
    """At least `n`, and with no prime factor over 7."""
    unit = 1
    while 8 * unit < n:
        unit *= 2
    return -(-n // unit) * unit


@when_needed("signal.fftconvolve", "signal.oaconvolve")
def fftconvolve(in1: Any, in2: Any, mode: Any = "full", axes: Any = None) -> Any:
    a, b = _operands(inexact(in1), inexact(in2), mode)
    if a.ndim == 0:
        return a * b
    axes = some_axes(axes, a.ndim)
    if mode == "valid":
        _is_second_larger(a, b, axes, 1)
    lengths = tuple([_smooth_length(a.shape[k] + b.shape[k] - 1) for k in axes])
    there, back = (np.fft.fftn, np.fft.ifftn) if a.dtype.kind == "c" else _REAL_TRANSFORMS
    whole, window = back(there(a, lengths, axes) * there(b, lengths, axes), lengths, axes), []
    for k in tuple(range(a.ndim)):
        m, n = a.shape[k], b.shape[k]
        full = m + n - 1 if k in axes else whole.shape[k]
        count = m if mode == "same" else abs(m - n) + 1 if mode == "valid" and k in axes else full
        window.append(slice((full - count) // 2, (full - count) // 2 + count))
    return whole[tuple(window)].copy()


_REAL_TRANSFORMS: Any = np.fft.rfftn, np.fft.irfftn


@when_needed("signal.convolve")
def convolve(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    if method not in ("auto", "direct", "fft"):
        raise ValueError("Acceptable method flags are 'auto', 'direct', or 'fft'.")
    a, b = _operands(in1, in2, mode)
    if a.ndim == 0:
        return a * b
    may_transform = a.dtype.kind in "fc" and method != "direct"
    if may_transform and (method == "fft" or min(a.size, b.size) > _LONGEST_DIRECT):
        return fftconvolve(a, b, mode)
    return _direct(a, b, mode)


@when_needed("signal.correlate")
def correlate(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    return convolve(in1, np.flip(np.asarray(in2)).conj(), mode, method)


def _define_planar(name: str, is_correlation: bool) -> None:
    @when_needed(name)
    def planar(
        in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0
    ) -> Any:
        a, b = _operands(in1, in2, mode)
        if a.ndim != 2 or boundary not in _BOUNDARIES:
            raise ValueError("expected two matrices, and a boundary of 'fill', 'wrap' or 'symm'")
        how, b = _BOUNDARIES[boundary], np.flip(b).conj() if is_correlation else b
        fill = {"constant_values": fillvalue} if how == "constant" else {}
        return _direct(a, b, mode, int(is_correlation), how=how, **fill)


_define_planar("signal.convolve2d", False)
_define_planar("signal.correlate2d", True)


@when_needed("signal.hilbert")
def hilbert(x: Any, N: Any = None, axis: Any = -1) -> Any:
    x = np.asarray(x)
    axis = one_axis(axis, x.ndim)
    n = x.shape[axis] if N is None else N
    if x.dtype.kind == "c" or n <= 0:
        raise ValueError("x must be real, and N must be positive.")
    spectrum, k = np.fft.fft(x, n, axis), np.arange(n)
    gain = (1 + np.sign(k) * np.sign(n - 2 * k)).astype(spectrum.real.dtype)
    return np.fft.ifft(spectrum * on_axis(gain, axis, x.ndim), axis=axis)
