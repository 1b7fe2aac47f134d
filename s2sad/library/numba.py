"""Numba's decorators and `prange`, as they appear in the code that is differentiated."""

import dataclasses
from typing import Any

from s2sad.frontend import values as v
from s2sad.frontend.registry import implements, native
from s2sad.library.python.builtins.iteration import make_range
from s2sad.library.python.functools import unchanged


@implements("numba.prange")
@native
def make_parallel_range(*limits: Any) -> v.Range:
    return dataclasses.replace(make_range(*limits), mark="prange")


@implements("numba.njit", "numba.jit")
@native
def compiled(function: Any = None, /, **_: Any) -> Any:
    is_function = isinstance(function, v.Closure | v.External | v.Derived)
    return function if is_function else unchanged
