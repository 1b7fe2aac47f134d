"""The cosine and sine transforms of `scipy.fft`, each as a Fourier transform of twice the length.

Every type is `y[k] = 2 * sum(x[j] * wave(pi * (j + a) * (k + b) / m))`, in which an entry at either
end of the period counts half.
"""

import math
from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import refuse, static
from s2sad.library.numpy._arguments import one_axis
from s2sad.library.numpy.fft import checked_points, fitted
from s2sad.library.scipy.fft.fourier import read_steps


def _sums(x: Any, a: Any, b: Any, m: Any, is_sine: Any, is_orthogonal: Any) -> Any:
    """Along the last axis of a real array, without the factor 2."""
    steps, at_end = np.arange(x.shape[-1]), math.sqrt(0.5) if is_orthogonal else 0.5
    x = x * np.where((steps + a) % m == 0, at_end, 1.0)
    spectrum = np.fft.fft(x * np.exp(-1j * (np.pi * b / m * steps)), 2 * m)[..., : len(steps)]
    turned = spectrum * np.exp(-1j * (np.pi * a / m * (steps + b)))
    sums = -turned.imag if is_sine else turned.real
    return sums * np.where((steps + b) % m == 0, at_end, 1.0) if is_orthogonal else sums


def _define(name: str) -> None:
    is_inverse, is_sine = name.startswith("i"), name.endswith("st")

    @implements(f"scipy.fft.{name}")
    def transform(
        x: Any,
        type: Any = 2,
        n: Any = None,
        axis: Any = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> Any:
        x, type = np.asarray(x), static(type, "the type of a transform")
        if type not in (1, 2, 3, 4) or norm not in (None, "backward", "ortho", "forward"):
            raise ValueError('the type is 1 to 4, and the norm "backward", "ortho" or "forward"')
        axis, dtype = one_axis(axis, x.ndim), np.result_type(np.result_type(x, 1.0), np.float32)
        count = checked_points(x.shape[axis] if n is None else n)
        x = np.moveaxis(x if n is None else fitted(x, count, axis), axis, -1)
        a, b = [0.5 if type in own else float(is_sine) for own in ((2, 4), (3, 4))]
        m = count if type > 1 else count + 1 if is_sine else count - 1
        if m == 0:
            raise RuntimeError("a cosine transform of type 1 needs two points")
        if orthogonalize is not None and dtype.kind == "c":
            refuse("`orthogonalize` is for real input here", "transform each part by itself")
        is_orthogonal = norm == "ortho" if orthogonalize is None else static(orthogonalize)
        form = (*((b, a) if is_inverse else (a, b)), m, is_sine, is_orthogonal)
        sums = _sums(x.real, *form)
        sums = sums + 1j * _sums(x.imag, *form) if dtype.kind == "c" else sums
        power = 0.5 if norm == "ortho" else float(is_inverse != (norm == "forward"))
        return np.moveaxis(2.0 / (2.0 * m) ** power * sums, -1, axis).astype(dtype, order="C")

    @implements(f"scipy.fft.{name}n")
    def over_axes(
        x: Any,
        type: Any = 2,
        s: Any = None,
        axes: Any = None,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> Any:
        x = np.asarray(x)
        s, axes = read_steps(x, s, axes, name)
        if s is not None and len(s) != len(axes):
            raise ValueError("the shape and the axes must have the same length")
        for k, axis in enumerate(axes):
            n = None if s is None else x.shape[axis] if s[k] == -1 else s[k]
            x = transform(x, type, n, axis, norm, orthogonalize=orthogonalize)
        return x


for _name in ("dct", "idct", "dst", "idst"):
    _define(_name)
