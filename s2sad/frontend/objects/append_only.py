"""Lists from outside that a function only adds to, such as a record of losses.

They are longer at each call, so their contents are not brought in. What is added is kept apart,
and handed over as the call ends. If the list proves to be read, it is taken like any other.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

from s2sad.frontend.core import control, host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import learn
from s2sad.frontend.core.failures import usable
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.objects.lists import List
from s2sad.ir.templates import Invoke, Literal, Template
from s2sad.runtime.common.side_effects import extend_history

_UNREAD = v.Poison(
    "a list from outside is both added to and read here", "read a copy of it instead"
)


@dataclass(frozen=True)
class _Tail(v.OutsideSlot):
    """The items that have been added."""

    origin: Origin

    def write_back(self, exporter: Exporter) -> Template:
        target = exporter(exporter.cx.inputs.as_object(self.origin))
        return Invoke(Literal(extend_history), (target, exporter(exporter.cx.store[self])))


class AppendOnlyList(List):
    origin: Origin

    @staticmethod
    def take(cx: Context, origin: Origin) -> AppendOnlyList:
        made = AppendOnlyList(list, origin=origin)
        cx.base.update({made: _UNREAD, _Tail(origin): ()})
        return made

    @property
    def kind_of_copy(self) -> type[v.Ref]:
        return List

    def _note_reading(self, cx: Context) -> NoReturn:
        cx.facts.append_only.discard(self.origin.key)
        learn(cx.facts.read_lists, self.origin.key)

    def held(self, cx: Context) -> Any:
        return super().held(cx) if self in cx.store else self._note_reading(cx)

    def replace(self, cx: Context, contents: Any) -> None:
        self._note_reading(cx)

    def append(self, cx: Context, item: PyValue) -> None:
        if self.origin.key in cx.facts.streamed:
            whole = cx.inputs.as_object(self.origin)
            host.report(cx, extend_history, [whole, (operations.snapshot(cx, item),)])
        elif cx.loops:  # no tail of fixed length will do, so each item is handed over at once
            learn(cx.facts.streamed, self.origin.key)
        else:
            longer = control.by_cases(cx, lambda tail: (*tail, item), self._tail(cx))
            cx.store[_Tail(self.origin)] = longer

    def _tail(self, cx: Context) -> PyValue:
        return usable(cx.read(_Tail(self.origin)))

    def length(self, cx: Context) -> PyValue:
        origin = self.origin
        measure = Origin((*origin.key, "length"), "len({})", f"{origin.name}_length", origin)
        if origin.key in cx.facts.streamed or measure.key in cx.facts.static:
            self._note_reading(cx)
        added = operations.length(cx, self._tail(cx))
        return operations.binary(cx, "add", cx.take(0, measure), added)
