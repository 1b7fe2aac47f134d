"""A large dict from outside, such as a table of materials. Only the entries looked up are read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from s2sad.frontend.core import control, host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Deferred, Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import learn
from s2sad.frontend.core.kinds import Kind, is_text
from s2sad.frontend.core.registry import native
from s2sad.frontend.core.values import PyValue
from s2sad.ir.templates import Template

MOST_ENTRIES_READ = 48


class Lookup(v.External, Kind):
    def python_type(self) -> type:
        return dict

    def _read_whole(self, cx: Context, *_: Any) -> NoReturn:
        learn(cx.facts.opened, id(self.target))

    def find(self, cx: Context, key: PyValue) -> PyValue:
        if not (is_text(key) or v.is_static(key)):
            self._read_whole(cx)
        key, inputs = operations.key_of(cx, key), cx.inputs
        is_there = key in self.target
        inputs.test(self.origin, f"{inputs.refer(key)} {'in' if is_there else 'not in'} {{}}")
        origin = inputs.child(self.origin, "item", key)
        return cx.take(self.target[key], origin) if is_there else v.UNDEFINED

    def item(self, cx: Context, index: PyValue) -> PyValue:
        found = self.find(cx, index)
        return host.throw(cx, Deferred(KeyError, (index,))) if found is v.UNDEFINED else found

    def contains(self, cx: Context, item: PyValue) -> PyValue:
        return control.by_cases(cx, lambda own: self.find(cx, own) is not v.UNDEFINED, item)

    def overlaid_types(self, name: str) -> Sequence[type] | None:
        return None

    def attribute(self, cx: Context, name: str) -> PyValue:
        return Partial(_get, (self,)) if name == "get" else self._read_whole(cx)

    def export(self, exporter: Exporter) -> Template:
        return exporter(exporter.cx.inputs.as_object(self.origin))

    def is_identical(self, cx: Context, other: PyValue) -> PyValue:
        return other is not None and self._read_whole(cx)

    set_item = length = mapping = indexable = in_place = binary = _read_whole  # type: ignore[assignment]

    def override_call(self, cx: Context, original: Any, *_: Any) -> PyValue:
        return NotImplemented if original in (_get, isinstance) else self._read_whole(cx)


@native
def _get(cx: Context, table: Lookup, key: PyValue, default: PyValue = None, /) -> PyValue:
    found = table.find(cx, key)
    return default if found is v.UNDEFINED else found
