"""The draws of `np.random` whose slopes need the distributions of `stats`.

Those are many, so they are imported only once such a draw meets a differentiated value.
"""

import importlib
from typing import Any

import numpy as np

from s2sad.frontend.core import operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, method, native, takes_objects
from s2sad.library.scipy._varied import unless_constant

_ALSO_LEGACY = ("gamma", "beta")
_OTHERS = """standard_gamma chisquare standard_t f weibull pareto power rayleigh laplace logistic
    gumbel dirichlet multivariate_normal"""
NAMES = (*_ALSO_LEGACY, *_OTHERS.split())


def _define(name: str) -> None:
    def draw(cx: Context, rng: Any, /, *args: Any, **keywords: Any) -> Any:
        def lower() -> Any:
            overlay = importlib.import_module(f"{__package__}.stats.draws").OVERLAYS[name]
            return operations.call(cx, overlay, [rng, *args], keywords)

        callee, own = (getattr(np.random, name), None) if rng is None else (rng, name)
        return unless_constant(cx, callee, args, keywords, lower, own)

    method(np.random.Generator, name)(takes_objects(native(draw)))
    if name in _ALSO_LEGACY:
        method(np.random.RandomState, name)(takes_objects(native(draw)))
        globally = native(lambda cx, /, *args, **keywords: draw(cx, None, *args, **keywords))
        implements(f"numpy.random.{name}")(takes_objects(globally))


for _name in NAMES:
    _define(_name)
