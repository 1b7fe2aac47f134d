"""The `functools` module."""

import functools
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.frontend.core import control, host, iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Decorated, Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import require
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.registry import implements, imports, native, takes_choices
from s2sad.frontend.guards.inputs import Origin

_DISPATCHER_CODE = functools.singledispatch(iter).__code__  # type: ignore[attr-defined]


@implements(functools.reduce)
@native
def reduce(cx: Context, function: Any, iterable: Any, /, *initial: Any) -> Any:
    def step(so_far: Any, item: Any) -> Any:
        def combined(own: Any) -> Any:
            return (value if own is None else operations.call(cx, function, [own[0], value]),)

        value = item()
        return control.by_cases(cx, combined, so_far)

    return operations.item(cx, iteration.fold(cx, iterable, initial or None, step), 0)


@implements(functools.partial)
@takes_choices
@native
def partial(cx: Context, function: Any, /, *args: Any, **keywords: Any) -> Partial:
    return Partial(function, args, tuple(keywords.items()))


@native
def unchanged(cx: Context, function: Any) -> Any:
    return function


@implements(functools.wraps)
@native
def wraps(cx: Context, _: Any) -> Any:
    return unchanged


@dataclass(frozen=True, eq=False)
class _Dispatching(Decorated):
    """A `singledispatch` function."""

    real: Any

    def call(self, cx: Context, args: Args, keywords: Keywords) -> Any:
        def chosen(first: Any) -> Any:
            if v.is_host_object(first) and cx.type_of(first) is np.object_:
                return host.call(cx, self.real, args, keywords)
            cls, inputs = cx.type_of(first), cx.inputs
            code = f"{inputs.refer(self.real.dispatch)}({inputs.refer(cls)})"
            origin = Origin((id(self.real), cls), code, "dispatched")
            function = cx.take(self.real.dispatch(cls), origin)
            return operations.call(cx, function, [first, *args[1:]], keywords)

        require(len(args) > 0, TypeError, "a generic function takes a positional argument")
        return control.by_cases(cx, lambda own: control.by_types(cx, chosen, own), args[0])


@imports(lambda thing: inspect.isfunction(thing) and thing.__code__ is _DISPATCHER_CODE)
def _take_dispatching(cx: Context, function: Any, origin: Origin) -> Any:
    cx.inputs.pin(origin, function)
    return _Dispatching(cx.take_attribute(function, origin, "__wrapped__"), function)
