"""`warnings`. Like `print`, a warning is given once and in order, and may show any value."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

from s2sad.frontend.arrays import float_errors
from s2sad.frontend.core import catching, demands, host
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import Need, ensure
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Body, Kind, Unwanted
from s2sad.frontend.core.registry import implements, native, takes_choices, takes_objects
from s2sad.frontend.objects.lists import new_list
from s2sad.ir import builder as b
from s2sad.runtime.common.side_effects import warn_at

_NOT_GIVEN = "a derivative does not give NumPy's warnings, so cannot raise or record them"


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


class _Open(list["_Quiet"]):
    """The contexts that lowering is inside."""


@dataclass(eq=False)
class _Quiet(Kind):
    """`catch_warnings` around code that gives none. If NumPy's would be seen, that is checked."""

    site: v.Site
    records: bool
    is_strict: bool

    def python_type(self) -> type:
        return warnings.catch_warnings

    def manage(self, cx: Context, body: Body) -> bool:
        calls = len(cx.host_calls)
        # Packages record warnings only to hide them, so the list counts once it is looked at.
        is_read = self.site in cx.facts.must_read
        unread = v.Poison("", retry=partial(ensure, cx.facts.must_read, self.site))
        if self.is_strict or is_read:
            self.make_strict(cx)
        cx.notes(_Open).append(self)
        try:
            with cx.setting(catches_warnings=True), float_errors.checking(cx, self._seen):
                body((new_list(cx) if is_read else unread) if self.records else None)
        finally:
            cx.notes(_Open).pop()
        if len(cx.host_calls) > calls:
            ensure(cx.facts.needs, Need.HOST_FILTERS)
        return True

    def make_strict(self, cx: Context) -> None:
        float_errors.require_readable(cx)
        self.is_strict = True

    def _seen(self, modes: dict[str, str]) -> frozenset[str]:
        errors = float_errors.ERRORS if self.is_strict else ()
        return frozenset(error for error in errors if modes.get(error) != "ignore")


def _raises_numpys(action: Any, category: Any) -> bool:
    is_numpys = not isinstance(category, type) or issubclass(RuntimeWarning, category)
    return is_numpys and action == "error"


@implements(warnings.catch_warnings)
@native
def catch_warnings(cx: Context, /, **keywords: Any) -> Any:
    is_strict = _raises_numpys(keywords.get("action"), keywords.get("category"))
    records = bool(demands.static(cx, keywords.get("record")))
    if Need.HOST_FILTERS not in cx.facts.needs:
        return _Quiet(cx.here("warnings"), records, is_strict)
    if is_strict or records:
        refuse(_NOT_GIVEN)
    return host.call(cx, warnings.catch_warnings, [], keywords, gives="object")


def _define_filter(original: Any, category_at: int) -> None:
    @implements(original)
    @native
    def set_filter(cx: Context, action: Any, *args: Any, **keywords: Any) -> None:
        category = args[category_at] if args[category_at:] else keywords.get("category")
        if _raises_numpys(action, category) and cx.catches_warnings:
            cx.notes(_Open)[-1].make_strict(cx)
        elif _raises_numpys(action, category) and catching.current():
            refuse(_NOT_GIVEN)
        if not cx.catches_warnings:
            host.call(cx, original, Unwanted([action, *args]), keywords)


_define_filter(warnings.simplefilter, 0)
_define_filter(warnings.filterwarnings, 1)
