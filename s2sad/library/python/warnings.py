"""`warnings`. Like `print`, a warning is given once and in order, and may show any value."""

import warnings
from typing import Any

from s2sad.frontend.core import catching, host
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import Need, ensure
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Body, Kind, Unwanted
from s2sad.frontend.core.registry import implements, native, takes_choices, takes_objects
from s2sad.ir import builder as b
from s2sad.runtime.common.side_effects import warn_at


@implements(warnings.warn)
@takes_choices
@takes_objects
@native
def warn(cx: Context, message: Any, category: Any = None, stacklevel: Any = 1) -> None:
    if cx.catches_warnings:
        ensure(cx.facts.needs, Need.HOST_FILTERS)
    if b.cursor.loc is None or not isinstance(stacklevel, int):
        refuse("the line that this warning is about is not known")
    place = list(b.cursor.loc.stack())[: max(stacklevel, 1)][-1]
    module = cx.frame.scope.owner.target.__globals__.get("__name__", "")
    given = [place.file, place.line, module, message, category]
    if catching.current():  # a filter may make it an exception
        host.call(cx, warn_at, Unwanted(given))
    else:
        host.report(cx, warn_at, given)


class _Quiet(Kind):
    """`catch_warnings` around code that gives none, as a derivative's arithmetic does not."""

    def python_type(self) -> type:
        return warnings.catch_warnings

    def manage(self, cx: Context, body: Body) -> bool:
        calls = len(cx.host_calls)
        with cx.setting(catches_warnings=True):
            body(None)
        if len(cx.host_calls) > calls:
            ensure(cx.facts.needs, Need.HOST_FILTERS)
        return True


def _require_quiet(cx: Context, action: Any, category: Any) -> None:
    """NumPy's warnings are not given, so none can be raised or recorded."""
    is_numpys = not isinstance(category, type) or issubclass(RuntimeWarning, category)
    if action == "error" and is_numpys:
        refuse("a derivative does not give NumPy's warnings, so cannot make them errors")


@implements(warnings.catch_warnings)
@native
def catch_warnings(cx: Context, **keywords: Any) -> Any:
    _require_quiet(cx, keywords.get("action"), keywords.get("category"))
    if keywords.get("record"):
        refuse("a derivative does not give NumPy's warnings, so cannot record them")
    if Need.HOST_FILTERS in cx.facts.needs:
        return host.call(cx, warnings.catch_warnings, [], keywords, gives="object")
    return _Quiet()


def _define_filter(original: Any, category_at: int) -> None:
    @implements(original)
    @native
    def set_filter(cx: Context, action: Any, *args: Any, **keywords: Any) -> None:
        category = args[category_at] if args[category_at:] else keywords.get("category")
        if cx.catches_warnings or catching.current():
            _require_quiet(cx, action, category)
        if not cx.catches_warnings:
            host.call(cx, original, Unwanted([action, *args]), keywords)


_define_filter(warnings.simplefilter, 0)
_define_filter(warnings.filterwarnings, 1)
