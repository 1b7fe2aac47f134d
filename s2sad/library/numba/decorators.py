"""Numba's decorators and `prange`, as they appear in the code that is differentiated."""

import dataclasses
from typing import Any

from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Function
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, native
from s2sad.frontend.objects.ranges import Range
from s2sad.library.python.builtins.iteration import make_range
from s2sad.library.python.functools import unchanged


@implements("numba.prange")
@native
def make_parallel_range(cx: Context, *limits: Any) -> Range:
    return dataclasses.replace(make_range.run(cx, *limits), mark="prange")


@implements("numba.njit", "numba.jit")
@native
def compiled(cx: Context, function: Any = None, /, **_: Any) -> Any:
    is_function = isinstance(function, Function | v.External)
    return function if is_function else unchanged
