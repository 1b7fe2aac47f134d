"""What lists, dicts and instances have in common: an identity, and contents in the store."""

from __future__ import annotations

from typing import Any, Self

from s2sad.frontend.core import forms
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import revise
from s2sad.frontend.core.failures import refuse, usable
from s2sad.frontend.core.kinds import Kind
from s2sad.frontend.core.values import PyValue
from s2sad.ir.templates import Invoke, Literal, Template
from s2sad.runtime.common.side_effects import refill


class Identified(Kind):
    """It is one real object, whether that lies outside or has been made here."""

    def identity(self, cx: Context) -> int:
        raise NotImplementedError

    def is_identical(self, cx: Context, other: PyValue) -> PyValue:
        if not isinstance(other, Identified):
            return NotImplemented
        if self is other or self.python_type() is not other.python_type():
            return self is other
        return self.identity(cx) == other.identity(cx)


class Mutable(v.Ref, Identified):
    always_unrolls = True

    def python_type(self) -> type:
        return self.cls

    def identity(self, cx: Context) -> int:
        if self.is_copy:
            cx.facts.fix_length(self.listed_in)
            refuse("which object this is has been lost track of", "compare positions or names")
        first = self.first_original()
        return next((key for key, ref in cx.inputs.containers.items() if ref is first), id(first))

    def held(self, cx: Context) -> Any:
        return usable(cx.read(self))

    def like(self, cx: Context, contents: Any) -> PyValue:
        """A new object of the same class."""
        raise NotImplementedError

    def replace(self, cx: Context, contents: Any) -> None:
        if self.is_copy:
            cx.facts.fix_length(self.listed_in)
            refuse(
                "this object is changed, but has several names that cannot be kept in step",
                "make a new one instead of changing it",
            )
        cx.store[self] = contents

    def rebuilt(self, exporter: Exporter) -> Template:
        raise NotImplementedError

    def export(self, exporter: Exporter) -> Template:
        return exporter.container(self, self.rebuilt)

    def write_back(self, exporter: Exporter) -> Template | None:
        """The call that gives the container outside its new contents."""
        if self.origin is None or isinstance(exporter.cx.store[self], v.Poison):
            return None
        target = exporter(exporter.cx.inputs.as_object(self.origin))
        return Invoke(Literal(refill), (target, exporter.contents(self, self.rebuilt)))


class Keyed(Mutable):
    """Its contents are a dict, whose keys are known while lowering."""

    made_at: v.Site | None = None

    @classmethod
    def new(cls, cx: Context, items: dict[Any, PyValue], of: type = dict, site: Any = None) -> Self:
        made = cls(of, site)
        made.made_at = cx.here("dict")
        cx.loop_depths[made.made_at] = len(cx.loops)
        late = cx.facts.late_keys.get(made.made_at) or ()
        cx.store[made] = items | {key: v.UNDEFINED for key in late if key not in items}
        return made

    def like(self, cx: Context, contents: Any) -> Self:
        return self.new(cx, contents, self.cls, self.site)

    def entries(self, cx: Context) -> dict[Any, PyValue]:
        """The contents, in which those that are first set in a loop may be UNDEFINED."""
        found: dict[Any, PyValue] = super().held(cx)
        return found

    def held(self, cx: Context) -> dict[Any, PyValue]:
        if cx.facts.late_keys.get(self.made_at):  # which keys there are matters after all
            revise(cx.facts.late_keys, self.made_at, None)
        contents = self.entries(cx)
        return usable(forms.UNSTABLE) if any(map(v.may_be_missing, contents.values())) else contents

    def put(self, cx: Context, key: Any, value: PyValue) -> None:
        contents, late = self.entries(cx), cx.facts.late_keys
        is_late = self.made_at is not None and len(cx.loops) > cx.loop_depths[self.made_at]
        if is_late and key not in contents and (keys := late.get(self.made_at, ())) is not None:
            revise(late, self.made_at, (*keys, key))  # so that each iteration has the same keys
        self.replace(cx, contents | {key: value})

    def rebuilt(self, exporter: Exporter) -> Template:
        held = self.held(exporter.cx)
        return exporter.display(self.cls, held.values(), held)
