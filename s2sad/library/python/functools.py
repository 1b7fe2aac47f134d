"""The `functools` module."""

import functools
from typing import Any

from s2sad.frontend import calls, control, iteration, subscripts
from s2sad.frontend import values as v
from s2sad.frontend.registry import implements, native, takes_choices


@implements(functools.reduce)
@native
def reduce(function: Any, iterable: Any, /, *initial: Any) -> Any:
    def step(so_far: Any, item: Any) -> Any:
        if isinstance(so_far, v.Choice):
            return control.dispatch(step, so_far, item)
        return (item if so_far is None else calls.call(function, [so_far[0], item]),)

    last = iteration.fold(iterable, initial or None, lambda so_far, item: step(so_far, item()))
    return subscripts.read(last, 0)


@implements(functools.partial)
@takes_choices
@native
def partial(function: Any, /, *args: Any, **keywords: Any) -> v.Partial:
    return v.Partial(function, args, tuple(keywords.items()))


@native
def unchanged(function: Any) -> Any:
    return function


@implements(functools.wraps)
@native
def wraps(_: Any) -> Any:
    return unchanged
