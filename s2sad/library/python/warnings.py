"""`warnings`. Like `print`, a warning is given once and in order, and may show any value."""

import warnings
from typing import Any

from s2sad.frontend.core import host
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.registry import implements, native, takes_choices, takes_objects
from s2sad.ir import builder as b
from s2sad.runtime.common.side_effects import warn_at


@implements(warnings.warn)
@takes_choices
@takes_objects
@native
def warn(cx: Context, message: Any, category: Any = None, stacklevel: Any = 1) -> None:
    if cx.catches_warnings:
        refuse("a warning cannot be given inside warnings.catch_warnings()")
    if b.cursor.loc is None or not isinstance(stacklevel, int):
        refuse("the line that this warning is about is not known")
    place = list(b.cursor.loc.stack())[: max(stacklevel, 1)][-1]
    module = cx.frame.scope.owner.target.__globals__.get("__name__", "")
    host.report(cx, warn_at, [place.file, place.line, module, message, category])


def _define_filter(original: Any) -> None:
    @implements(original)
    @native
    def set_filter(cx: Context, action: Any, *args: Any, **keywords: Any) -> None:
        """Derivatives give no warnings about their arithmetic, so there is nothing to ignore."""
        if not cx.catches_warnings:
            host.call(cx, original, [action, *args], keywords)
        elif action != "ignore":
            refuse("inside warnings.catch_warnings(), warnings can only be ignored")


_define_filter(warnings.simplefilter)
_define_filter(warnings.filterwarnings)
