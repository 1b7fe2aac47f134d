"""Spline interpolation of an image, by its entries and by the places that are asked for."""

import math
from typing import Any

import numpy as np

from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import native
from s2sad.library.intrinsics import fixed, refuse, static
from s2sad.library.numpy._arguments import converted, pick
from s2sad.library.numpy._optional import when_needed
from s2sad.library.scipy._sampling import b_splines, tensor_sum
from s2sad.library.scipy.ndimage._conventions import (
    along_axis,
    delivered,
    for_each,
    padded,
    padding,
    widened,
)

_MARGIN = 12  # SciPy adds this before it fits a spline, in the modes that have no symmetry
_REACH = 48  # past which the weights that fit a spline are lost in rounding


@native
def _fitting_weights(cx: Context, order: int) -> Any:
    """The filter whose convolution with the sampled B-spline is 1."""
    x = np.arange(-_REACH, _REACH + 1) + (order + 1) / 2
    terms = (
        (-1) ** k * math.comb(order + 1, k) * np.maximum(np.minimum(x, order + 1) - k, 0) ** order
        for k in range(order + 2)
    )
    spectrum = np.fft.fft(np.fft.ifftshift(sum(terms) / math.factorial(order)))
    return cx.adopt(np.fft.fftshift(np.fft.ifft(1 / spectrum).real))


def _symmetry(mode: str) -> str:
    """How the coefficients of the spline go on beyond the image."""
    if mode in ("reflect", "grid-mirror", "nearest"):
        return "reflect"
    return "grid-wrap" if mode == "grid-wrap" else "mirror"


def _folded(index: Any, n: Any, mode: str) -> Any:
    if mode in ("nearest", "grid-constant"):
        return np.minimum(np.maximum(index, 0), n - 1)
    if mode == "grid-wrap":
        return index % n
    is_doubled = _symmetry(mode) == "reflect"
    period = 2 * n if is_doubled else max(2 * n - 2, 1)
    return np.minimum(index % period, period - is_doubled - index % period)


def _taps(x: Any, n: Any, order: int, mode: str) -> Any:
    place = fixed(x)
    if mode == "wrap":  # the first entry and the last are at one place
        period = max(n - 1, 1)
        turns = np.floor(place / period)
        x = x - period * pick(place < 0, -np.floor(-place / period) - 1, turns * (place > n - 1))
    if order == 0 and mode in ("mirror", "reflect", "grid-mirror"):  # a tie goes up once folded
        edge = 0.0 if mode == "mirror" else 0.5
        period, span = max(2 * (n - 1) + 4 * edge, 1), n - 1 + 2 * edge
        x = np.minimum((place + edge) % period, 2 * span - (place + edge) % period) - edge
    start = np.floor(fixed(x) + (0.0 if order % 2 else 0.5))
    offset = x - start + (0.0 if order % 2 else 0.5)
    weights = b_splines([float(k) for k in tuple(range(1 - order, order + 1))], offset)
    first = np.nan_to_num(np.clip(start, -1e15, 1e15)).astype(np.int64) - order // 2
    if order == 1 and mode == "constant":  # the last entry takes the slope on its left
        is_last = (first == n - 1) & (n > 1)
        first, weights = first - is_last, b_splines([0.0, 1.0], offset + is_last)
    return [(_folded(first + k, n, mode), weight) for k, weight in enumerate(weights)]


def _resampled(image: Any, places: Any, order: Any, mode: Any, cval: Any, prefilter: Any) -> Any:
    order, table, margin = static(order, "the order of a spline"), widened(image), 0
    if not 0 <= order <= 5 or image.ndim == 0 or padding(mode) is None:
        raise RuntimeError("expected an image, and a spline order from 0 to 5")
    if static(prefilter) and order > 1:
        if mode in ("nearest", "grid-constant"):
            table, margin = padded(table, _MARGIN, mode, cval), _MARGIN
        for axis in tuple(range(image.ndim)):
            table = along_axis(table, _fitting_weights(order), axis, _symmetry(mode), 0.0)
    if mode == "grid-constant":
        table, margin = padded(table, 1, mode, cval), margin + 1
    places = [converted(x, np.float64) + margin for x in places]
    found = tensor_sum(table, [_taps(x, table.shape[k], order, mode) for k, x in enumerate(places)])
    for k, x in enumerate(places if mode == "constant" else ()):
        found = np.where((fixed(x) >= 0) & (fixed(x) <= table.shape[k] - 1), found, cval)
    return found


@when_needed("ndimage.map_coordinates")
def map_coordinates(
    input: Any,
    coordinates: Any,
    output: Any = None,
    order: Any = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
) -> Any:
    image, coordinates = np.asarray(input), np.asarray(coordinates)
    if coordinates.ndim < 2 or len(coordinates) != image.ndim:
        raise RuntimeError("invalid shape for coordinate array")
    places = [coordinates[k] for k in tuple(range(image.ndim))]
    return delivered(_resampled(image, places, order, mode, cval, prefilter), image, output)


def _grid(shape: Any) -> Any:
    return np.meshgrid(*[np.arange(n) for n in shape], indexing="ij")


@when_needed("ndimage.shift")
def shift(input: Any, shift: Any, *args: Any, **options: Any) -> Any:
    pairs = zip(_grid(np.shape(input)), for_each(shift, np.ndim(input)), strict=True)
    return map_coordinates(input, [x - by for x, by in pairs], *args, **options)


@when_needed("ndimage.zoom")
def zoom(input: Any, zoom: Any, *args: Any, grid_mode: Any = False, **options: Any) -> Any:
    if static(grid_mode):
        refuse("`grid_mode` is not supported", "use map_coordinates")
    old = np.shape(input)
    new = [round(n * fixed(by)) for n, by in zip(old, for_each(zoom, len(old)), strict=True)]
    places = [x * ((old[k] - 1) / max(new[k] - 1, 1)) for k, x in enumerate(_grid(new))]
    return map_coordinates(input, places, *args, **options)


@when_needed("ndimage.affine_transform")
def affine_transform(
    input: Any, matrix: Any, offset: Any = 0.0, output_shape: Any = None, *args: Any, **options: Any
) -> Any:
    matrix, rank = widened(matrix), np.ndim(input)
    matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
    shifts = np.array(for_each(offset, rank), np.float64)
    if matrix.shape[1] == rank + 1 and rank <= len(matrix) <= rank + 1:
        if np.any(fixed(matrix[rank:]) != np.eye(rank + 1)[rank]):
            raise ValueError("Expected homogeneous transformation matrix")
        shifts = matrix[:rank, rank].copy()
    elif matrix.shape != (rank, rank):
        raise RuntimeError("affine matrix has wrong shape")
    grid = _grid(np.shape(input) if output_shape is None else for_each(output_shape, rank))
    rows = tuple(range(rank))
    places = [sum([matrix[j, k] * grid[k] for k in rows], shifts[j]) for j in rows]
    return map_coordinates(input, places, *args, **options)
