"""The `functools` module."""

import functools
from typing import Any

from s2sad.frontend.core import control, iteration, operations
from s2sad.frontend.core.callables import Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, native, takes_choices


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
