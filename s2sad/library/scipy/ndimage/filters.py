"""The linear filters."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, integer, static
from s2sad.library.numpy._arguments import one_axis, some_axes
from s2sad.library.numpy._optional import when_needed
from s2sad.library.scipy.ndimage._conventions import (
    along_axis,
    correlated,
    delivered,
    for_each,
    widened,
)


def _define_general(name: str, is_flipped: bool) -> None:
    @when_needed(f"ndimage.{name}")
    def whole(
        input: Any,
        weights: Any,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
        *,
        axes: Any = None,
    ) -> Any:
        image, weights = np.asarray(input), np.asarray(weights)
        axes = some_axes(axes, image.ndim)
        if weights.ndim != len(axes) or weights.size == 0:
            raise RuntimeError("filter weights array has incorrect shape.")
        given = dict(zip(axes, for_each(origin, len(axes)), strict=True))
        weights = weights[tuple([slice(None) if k in axes else None for k in range(image.ndim)])]
        origins = [given.get(k, 0) for k in range(image.ndim)]
        if is_flipped:
            origins = [weights.shape[k] % 2 - 1 - own for k, own in enumerate(origins)]
        weights = np.flip(weights) if is_flipped else weights.conj()
        return delivered(correlated(image, weights, origins, mode, cval), image, output, weights)

    @when_needed(f"ndimage.{name}1d")
    def along(
        input: Any,
        weights: Any,
        axis: Any = -1,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
    ) -> Any:
        return whole(input, weights, output, mode, cval, origin, axes=(axis,))


_define_general("correlate", False)
_define_general("convolve", True)


def _bell(sigma: Any, order: Any, truncate: Any, radius: Any) -> Any:
    """A derivative of the sampled Gaussian, as weights to correlate with."""
    order, is_sharp = static(order, "the order of a derivative"), fixed(sigma) <= 1e-15
    radius = int(fixed(truncate * sigma) + 0.5) if radius is None else integer(radius)
    if order < 0 or radius < 0:
        raise ValueError("the order and the radius cannot be negative")
    width, radius = (1.0, 0) if is_sharp else (float(sigma), radius)
    x = np.arange(-radius, radius + 1) / width
    bell, hermite, before = np.exp(-0.5 * x * x), np.ones_like(x), np.zeros_like(x)
    for k in tuple(range(order)):
        hermite, before = x * hermite - k * before, hermite
    return np.where(is_sharp, 1.0, bell / np.sum(bell) * hermite / width**order)


@when_needed("ndimage.gaussian_filter")
def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    found = image = np.asarray(input)
    axes = some_axes(axes, image.ndim)
    options = [for_each(option, len(axes)) for option in (sigma, order, mode, radius)]
    for axis, width, nu, how, reach in zip(axes, *options, strict=True):
        found = along_axis(found, _bell(width, nu, truncate, reach), axis, how, cval)
    return delivered(found, image, output)


@when_needed("ndimage.gaussian_filter1d")
def gaussian_filter1d(input: Any, sigma: Any, axis: Any = -1, *args: Any, **options: Any) -> Any:
    return gaussian_filter(input, sigma, *args, axes=(axis,), **options)


@when_needed("ndimage.uniform_filter")
def uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    found = image = np.asarray(input)
    axes = some_axes(axes, image.ndim)
    options = [for_each(option, len(axes)) for option in (size, mode, origin)]
    for axis, width, how, shift in zip(axes, *options, strict=True):
        count = max(int(width), 1)
        found = along_axis(found, np.full(count, 1 / count), axis, how, cval, shift * (count > 1))
    return delivered(found, image, output)


@when_needed("ndimage.uniform_filter1d")
def uniform_filter1d(input: Any, size: Any, axis: Any = -1, *args: Any, **options: Any) -> Any:
    if size < 1:
        raise RuntimeError("incorrect filter size")
    return uniform_filter(input, size, *args, axes=(axis,), **options)


def _define_edges(name: str, middle: float) -> None:
    @when_needed(name)
    def edges(
        input: Any, axis: Any = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0
    ) -> Any:
        image = np.asarray(input)
        axis, modes = one_axis(axis, image.ndim), for_each(mode, image.ndim)
        found = along_axis(image, (-1.0, 0.0, 1.0), axis, modes[axis], cval)
        for other in [k for k in range(image.ndim) if k != axis]:
            found = along_axis(found, (1.0, middle, 1.0), other, modes[other], cval)
        return delivered(found, image, output)


_define_edges("ndimage.sobel", 2.0)
_define_edges("ndimage.prewitt", 1.0)


@when_needed("ndimage.laplace")
def laplace(
    input: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, *, axes: Any = None
) -> Any:
    image = np.asarray(input)
    axes = some_axes(axes, image.ndim)
    pairs = zip(axes, for_each(mode, len(axes)), strict=True)
    terms = [along_axis(image, (1.0, -2.0, 1.0), axis, how, cval) for axis, how in pairs]
    return delivered(sum(terms[1:], terms[0]), image, output)


def _define_gaussian_sum(name: str, order: int) -> None:
    @when_needed(name)
    def total(
        input: Any,
        sigma: Any,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        *,
        truncate: Any = 4.0,
    ) -> Any:
        image, found = np.asarray(input), 0.0
        for axis, how in enumerate(for_each(mode, image.ndim)):
            orders = [order * (k == axis) for k in range(image.ndim)]
            term = gaussian_filter(widened(image), sigma, orders, None, how, cval, truncate)
            found = found + (term * term if order == 1 else term)
        return delivered(np.sqrt(found) if order == 1 else found, image, output)


_define_gaussian_sum("ndimage.gaussian_gradient_magnitude", 1)
_define_gaussian_sum("ndimage.gaussian_laplace", 2)
