"""Registers each distribution on the line, and binds the arguments of its methods."""

import functools
import inspect
from typing import Any

import numpy as np

from s2sad.frontend.core import iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.registry import native, takes_objects
from s2sad.frontend.syntax.functions import call_overlay
from s2sad.library.scipy.special._rows import double
from s2sad.library.scipy.stats import _frozen, _methods, bounded, discrete, on_the_line, positive
from s2sad.library.scipy.stats._law import LAWS

_TABLES = (bounded, discrete, on_the_line, positive)  # which define their laws on import
# Each method with the name of its first argument, if it has one of its own.
_SHARED = dict.fromkeys(["mean", "var", "std", "median", "entropy", "support", "stats", "rvs"], "")
_SHARED |= {"ppf": "q", "isf": "q", "interval": "confidence", "moment": "order"}
_TAILS = ("cdf", "logcdf", "sf", "logsf")
_CONTINUOUS = _SHARED | dict.fromkeys(["pdf", "logpdf", *_TAILS], "x") | {"nnlf": ""}
_DISCRETE = _SHARED | dict.fromkeys(["pmf", "logpmf", *_TAILS], "k")
_OPTIONS: dict[str, Any] = {"stats": {"moments": "mv"}, "rvs": {"size": None, "random_state": None}}


def _as_double(cx: Context, value: Any) -> Any:
    return double.run(
        cx, value if v.is_numeric(value) else operations.call(cx, np.asarray, [value])
    )


def given(cx: Context, name: str, shapes: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    *own, loc, scale = (_as_double(cx, x) for x in (*shapes, loc, scale))
    return _methods.Given(name, LAWS[name], tuple(own), loc, scale)


def _placing(name: str) -> dict[str, float]:
    return {"loc": 0.0} if LAWS[name].is_discrete else {"loc": 0.0, "scale": 1.0}


def _call(name: str, method: str, cx: Context, /, *args: Any, **keywords: Any) -> Any:
    law, placing, options = LAWS[name], _placing(name), _OPTIONS.get(method, {})
    first, shapes = (_DISCRETE if law.is_discrete else _CONTINUOUS)[method], law.shapes.split()
    required = dict.fromkeys([*first.split(), *shapes], inspect.Parameter.empty)
    signature = inspect.Signature(
        [
            inspect.Parameter(key, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default)
            for key, default in (required | placing | options).items()
        ]
    )
    bound = computed(signature.bind, *args, **keywords)
    bound.apply_defaults()
    named = bound.arguments
    d = given(cx, name, [named[key] for key in shapes], *(named[key] for key in placing))
    own = [named[key] for key in (*first.split(), *options)]
    if first and method != "moment":
        own[0] = _as_double(cx, own[0])
    return call_overlay(cx, getattr(_methods, method.replace("pmf", "pdf")), [d, *own], {})


def _negative_likelihood(name: str, cx: Context, /, theta: Any, x: Any) -> Any:
    count = len(LAWS[name].shapes.split())
    *shapes, loc, scale = iteration.unpack(cx, theta, count + 2)
    return call_overlay(cx, _methods.nnlf, [given(cx, name, shapes, loc, scale), x], {})


@functools.cache
def _method(name: str, method: str) -> Any:
    if method == "nnlf":
        return native(functools.partial(_negative_likelihood, name))
    return takes_objects(native(functools.partial(_call, name, method)))


for _name, _law in LAWS.items():
    _shapes = _law.shapes.split()
    _frozen.define(
        _frozen.Family(
            _name,
            functools.partial(_method, _name),
            tuple(_DISCRETE if _law.is_discrete else _CONTINUOUS),
            (*_shapes, *_placing(_name)),
            (1.0,) * len(_shapes),
        )
    )
