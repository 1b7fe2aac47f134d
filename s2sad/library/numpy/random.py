"""Seeded random generators. A draw is a constant; a location or a scale is differentiated.

Other distributions, and the draws of the legacy generators, are host calls.
"""

from typing import Any

import numpy as np

from s2sad.frontend.calls import signature_of
from s2sad.frontend.core import demands, host, operations, variation
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import require
from s2sad.frontend.core.registry import implements, method, native, takes_objects
from s2sad.ir import builder as b
from s2sad.ir.types import GENERATOR
from s2sad.library.numpy._arguments import new_lengths
from s2sad.primitives import arrays, draws, extents


@implements("numpy.random.default_rng")
@native
def default_rng(cx: Context, seed: Any = None) -> Any:
    if (
        not cx.inputs.holds_generators
        or not v.is_integer(seed)
        or b.as_value(seed).bounds[0] >= 2**63
    ):
        return host.call(cx, np.random.default_rng, [seed])
    require(b.as_value(seed) >= 0, ValueError, "expected non-negative integer")
    return draws.seeded(demands.integer(cx, seed))


@native
def _drawn(cx: Context, rng: Any, name: str, size: Any, *limits: Any) -> Any:
    if rng is None:
        return host.call(cx, getattr(np.random, name), [size])
    if rng.type != GENERATOR:
        return host.call(cx, rng, [*limits, size], method=name)
    if size is None:
        return draws.draw(rng, *limits, method=name, sized=False)
    lengths = new_lengths(cx, size)
    flat = draws.draw(rng, *limits, extents.product(lengths), method=name, sized=True)
    return arrays.reshape(flat, *lengths)


def _shape_for(size: Any, first: Any, second: Any) -> Any:
    shape = np.shape(np.add(first, second))
    if size is None:
        return shape if len(shape) else None
    np.broadcast_to(np.add(first, second), size)
    return size


def _parameter(value: Any) -> Any:
    return np.asarray(value, np.float64) if np.ndim(value) else float(value)


def _require_scale(scale: Any) -> None:
    if np.any(scale < 0):
        raise ValueError("scale < 0")


def _standard(name: str) -> Any:
    return lambda rng, size=None: _drawn(rng, name, size)


def _normal(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    loc, scale = _parameter(loc), _parameter(scale)
    _require_scale(scale)
    return loc + scale * _drawn(rng, "standard_normal", _shape_for(size, loc, scale))


def _lognormal(rng: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return _parameter(np.exp(_normal(rng, mean, sigma, size)))


def _uniform(rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    low, high = _parameter(low), _parameter(high)
    _require_scale(high - low)
    return low + (high - low) * _drawn(rng, "random", _shape_for(size, low, high))


def _exponential(rng: Any, scale: Any = 1.0, size: Any = None) -> Any:
    scale = _parameter(scale)
    _require_scale(scale)
    return scale * _drawn(rng, "standard_exponential", _shape_for(size, scale, scale))


@native
def _integers(cx: Context, rng: Any, low: Any, high: Any = None, size: Any = None) -> Any:
    low, high = (0, low) if high is None else (low, high)
    if not (v.is_integer(low) and v.is_integer(high)):
        return host.call(cx, rng, [low, high, size], method="integers")
    low, high = demands.integer(cx, low), demands.integer(cx, high)
    require(b.as_value(low) < high, ValueError, "low >= high")
    return _drawn.run(cx, rng, "integers", size, low, high)


def _define_method(name: str, function: Any) -> None:
    @method(np.random.Generator, name)
    @native
    def draw(cx: Context, rng: Any, /, *args: Any, **keywords: Any) -> Any:
        try:
            signature_of(function).bind(rng, *args, **keywords)
        except TypeError:
            return host.call(cx, rng, args, keywords, method=name)
        return operations.call(cx, function, [rng, *args], keywords)


for _name in ("random", "standard_normal", "standard_exponential"):
    _define_method(_name, _standard(_name))
_define_method("integers", _integers)
for _function in (_normal, _lognormal, _uniform, _exponential):
    _define_method(_function.__name__.lstrip("_"), _function)


def _define_legacy(name: str, function: Any) -> None:
    """They draw as the formulas here do, which are needed only for a differentiated parameter."""

    @method(np.random.RandomState, name)
    @native
    def draw(cx: Context, rng: Any, /, *args: Any, **keywords: Any) -> Any:
        if not variation.may_vary(cx, *args, *keywords.values()):
            return host.call(cx, rng, args, keywords, method=name)
        return operations.call(cx, function, [rng, *args], keywords)

    @implements(f"numpy.random.{name}")
    @takes_objects
    @native
    def draw_globally(cx: Context, /, *args: Any, **keywords: Any) -> Any:
        if not variation.may_vary(cx, *args, *keywords.values()):
            return host.call(cx, getattr(np.random, name), args, keywords)
        return operations.call(cx, function, [None, *args], keywords)


for _function in (_normal, _lognormal, _uniform, _exponential):
    _define_legacy(_function.__name__.lstrip("_"), _function)
