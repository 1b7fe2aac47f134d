"""The kinds of which lowering knows least: those that the host defines, and undecided ones."""

from __future__ import annotations

import operator
from typing import Any, NoReturn

from s2sad.frontend.core import demands, host
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import refuse, usable
from s2sad.frontend.core.kinds import Args, Indexable, Keywords, Kind, Unwanted, Wrapper
from s2sad.frontend.core.operations import python_operator
from s2sad.frontend.core.values import PyValue
from s2sad.ir.templates import Invoke, Literal, Template


class Foreign(Kind):
    """Whatever is done with it is a host call."""

    is_foreign = True

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        return host.call(cx, self.value, args, keywords)

    def overlaid_types(self, name: str) -> None:
        return None

    def attribute(self, cx: Context, name: str) -> PyValue:
        return host.call(cx, getattr, [self.value, name])

    def set_attribute(self, cx: Context, name: str, value: PyValue, plainly: bool) -> None:
        host.call(cx, setattr, Unwanted([self.value, name, value]))

    def delete_attribute(self, cx: Context, name: str) -> None:
        host.call(cx, delattr, Unwanted([self.value, name]))

    def item(self, cx: Context, index: PyValue) -> PyValue:
        return host.call(cx, operator.getitem, [self.value, index])

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        host.call(cx, operator.setitem, Unwanted([self.value, index, value]))

    def length(self, cx: Context) -> PyValue:
        return host.call(cx, len, [self.value], gives="int")

    def contains(self, cx: Context, item: PyValue) -> PyValue:
        return host.call(cx, operator.contains, [self.value, item], gives="bool")

    def override_binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        return host.call(cx, python_operator(name), [left, right])

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        return host.call(cx, python_operator(f"i{name}"), [target, operand])

    def unary(self, cx: Context, name: str) -> PyValue:
        return host.call(cx, python_operator(name), [self.value])

    def truth(self, cx: Context) -> PyValue:
        return host.call(cx, bool, [self.value], gives="bool")

    def is_identical(self, cx: Context, other: PyValue) -> PyValue:
        return other is not None and host.call(cx, operator.is_, [self.value, other], gives="bool")

    def indexable(self, cx: Context) -> Indexable:
        self._refuse_loop()


class Undecided(Wrapper):
    """A Choice where its cases are not lowered one by one, or a value that cannot be used."""

    def python_type(self) -> NoReturn:
        usable(self.value)
        refuse("the type of this value depends on the path", "give it one type on every path")

    def indexable(self, cx: Context) -> Indexable:
        self._refuse_loop()

    def as_key(self, cx: Context, role: str) -> Any:
        return demands.static(cx, usable(self.value), role)

    def as_result(self, cx: Context) -> PyValue:
        return usable(self.value)

    def export(self, exporter: Exporter) -> Template:
        if not isinstance(choice := self.value, v.Choice):
            return Literal(choice)
        options = exporter.display(dict, choice.options.values(), choice.options)
        return Invoke(Literal(operator.getitem), (options, exporter(v.known(choice.selector))))
