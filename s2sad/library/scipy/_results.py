"""What a solver returns: SciPy's own object, some of whose fields have slopes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from s2sad.frontend.core import host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Pairs
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import fail, refuse
from s2sad.frontend.core.kinds import Args, Keywords, Kind
from s2sad.frontend.core.registry import native, takes_choices
from s2sad.frontend.core.values import PyValue
from s2sad.ir.templates import Template
from s2sad.library.scipy._solving import scipys, without_slope
from s2sad.runtime.common.solvers import with_fields

_COUNTS = ("status", "nfev", "njev", "nhev", "nlu", "nit", "iterations", "function_calls")
_LIKELY = dict.fromkeys(_COUNTS, "int") | {"success": "bool", "converged": "bool"}
_WORDS = ("message", "flag", "method")


@dataclass(frozen=True, eq=False)
class Result(v.Compound, Kind):
    cls: type
    original: PyValue  # None if SciPy has not been called, and `fields` is all
    fields: Pairs
    solution: PyValue  # what any other float of the original depends on

    @property
    def variant(self) -> Any:
        return self.cls, tuple(name for name, _ in self.fields)

    def python_type(self) -> type:
        return self.cls

    def overlaid_types(self, name: str) -> None:
        return None

    def attribute(self, cx: Context, name: str) -> PyValue:
        fields = dict(self.fields)
        if name in fields or self.original is None:
            return fields.get(name, v.UNDEFINED)
        found = host.fetch(cx, self.original, name, _LIKELY.get(name))
        if name not in _WORDS and (v.is_host_object(found) or isinstance(found, tuple)):
            refuse(f"the solver's `{name}` has no derivative", "compute it from the solution")
        return without_slope.run(cx, found, self.solution, name)

    def item(self, cx: Context, index: PyValue) -> PyValue:
        found = self.attribute(cx, key := operations.key_of(cx, index))
        return fail(KeyError(key)) if found is v.UNDEFINED else found

    def truth(self, cx: Context) -> PyValue:
        return True

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        if function := dict(self.fields).get("__call__"):
            return operations.call(cx, function, args, keywords)
        return super().call(cx, args, keywords)

    def export(self, exporter: Exporter) -> Template:
        if self.original is None:
            return exporter.call(self.cls, (), self.fields)
        return exporter.call(with_fields, [self.original], {"solution": self.solution})


@takes_choices
@native
def result(cx: Context, name: str, original: Any, solution: Any, /, **fields: Any) -> Any:
    return Result(scipys.run(cx, name), original, tuple(fields.items()), solution)
