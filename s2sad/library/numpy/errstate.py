"""`np.errstate`. A derivative gives no floating-point warnings, so has none to hide or to raise."""

from typing import Any

import numpy as np

from s2sad.frontend.core import demands
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Args, Body, Keywords, Kind
from s2sad.frontend.core.registry import implements, native


class _Quiet(Kind):
    def python_type(self) -> type:
        return np.errstate

    def manage(self, cx: Context, body: Body) -> bool:
        body(None)
        return True

    def call(self, cx: Context, args: Args, keywords: Keywords) -> Any:
        """As a decorator."""
        return args[0]


@implements(np.errstate)
@native
def errstate(cx: Context, **modes: Any) -> Any:
    if not {None, "ignore", "warn"}.issuperset(demands.static(cx, tuple(modes.values()), "a mode")):
        refuse("NumPy's floating-point errors cannot be raised in a derivative", "use np.isfinite")
    return _Quiet()
