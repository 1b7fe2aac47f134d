"""Attributes, cells and globals outside the program. A new value is stored as the call ends."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field
from typing import Any

from s2sad.errors import UnsupportedError
from s2sad.frontend.core import control, joins
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import is_local_function
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.templates import Display, Invoke, Literal, Template
from s2sad.primitives import effects
from s2sad.runtime.common.side_effects import store_any


@dataclass
class _Holders:
    """For each slot that is set: what holds it, and the function whose cell it is."""

    of: dict[StateSlot, tuple[Any, v.External | None]] = field(default_factory=dict)


@dataclass(frozen=True)
class StateSlot(v.OutsideSlot):
    holder_id: int
    name: str

    def set(
        self,
        cx: Context,
        value: PyValue,
        holder: Any,
        function: v.External | None = None,
        is_global: bool = False,
    ) -> None:
        """`holder` is an External, or a real cell or namespace."""
        cx.notes(_Holders).of[self] = holder, function
        for leaf in joins.leaves_of(cx, value) if is_global else ():
            reason = f"the global `{self.name}` is given a differentiated value here"
            hint = "return it instead, with has_aux=True"
            effects.keep_constant(leaf, refusal=UnsupportedError(reason, b.cursor.loc, hint))
        if is_local_function(value):
            refuse("a function made here cannot be stored outside")
        # Outside, it would be a plain array.
        if cx.new_parameters and not cx.new_parameters.isdisjoint(joins.leaves_of(cx, value)):
            refuse("a parameter made here cannot be stored outside", "make it in `__init__`")
        cx.store[self] = value

    def meanwhile(self, exporter: Exporter) -> Template | None:
        value = exporter.cx.store[self]
        if v.may_be_missing(value) or any(exporter.cx.objects_in(value)):
            return None
        update = self.write_back(exporter)
        assert isinstance(update, Invoke)
        return Display(tuple, (update.callee, *update.args))

    def write_back(self, exporter: Exporter) -> Template:
        cx = exporter.cx
        (holder, function), value = cx.notes(_Holders).of[self], cx.store[self]
        if function is not None:
            cx.inputs.pin(function.origin, function.target)
        is_external = isinstance(holder, v.External)
        target = exporter(holder) if is_external else Literal(holder)
        setter: Any = operator.setitem if isinstance(holder, dict) else setattr
        if is_external and holder.has_setter(self.name):
            setter = object.__setattr__  # the class's own has been lowered, and has had its say
        if not v.may_be_missing(value):
            return Invoke(Literal(setter), (target, Literal(self.name), exporter(value)))
        values = control.if_present(cx, value, lambda new: (new,), tuple)
        arguments = Literal(setter), target, Literal(self.name), exporter(values)
        return Invoke(Literal(store_any), arguments)
