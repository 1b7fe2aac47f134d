"""What all kinds of function share, and calls that are not made yet."""

from __future__ import annotations

import functools
import types
from dataclasses import dataclass
from typing import Any

from s2sad.frontend.core import control, demands, host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Args, Keywords, Kind, Unwanted
from s2sad.frontend.core.values import PyValue
from s2sad.ir.templates import Template

Pairs = tuple[tuple[str, PyValue], ...]


class Function(Kind):
    def python_type(self) -> type:
        return types.FunctionType

    def is_local(self) -> bool:
        """Whether it was defined in the code being lowered, so that no real one exists."""
        return False

    def as_method(self) -> Function:
        """This function, where an instance will be its first argument."""
        return self

    def primal(self) -> PyValue:
        """If it is a derivative, of any order, the function that it is one of."""
        return self

    def export(self, exporter: Exporter) -> Template:
        refuse(
            f"{exporter.callee()} has no derivative that s2sad knows, and is given a function "
            "that is made here",
            "put this call in a function of its own, and give that a rule with s2sad.custom_vjp",
        )


def is_local_function(value: PyValue) -> bool:
    return isinstance(value, Function) and value.is_local()


def parameter_names(cx: Context, function: PyValue) -> list[str]:
    return cx.kind_of(function).parameter_names(cx)


@dataclass(frozen=True, eq=False)
class Decorated(v.Compound, Function):
    """A function that is made from another, and takes the same arguments."""

    function: PyValue

    def is_local(self) -> bool:
        return is_local_function(self.function)

    def parameter_names(self, cx: Context) -> list[str]:
        return parameter_names(cx, self.function)


@dataclass(frozen=True, eq=False)
class Partial(Decorated):
    """Also a bound method."""

    args: tuple[PyValue, ...]
    keywords: Pairs = ()

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        named = dict(self.keywords) | keywords
        given = (Unwanted if isinstance(args, Unwanted) else list)([*self.args, *args])
        return operations.call(cx, self.function, given, named)

    def parameter_names(self, cx: Context) -> list[str]:
        return super().parameter_names(cx)[len(self.args) :]

    def export(self, exporter: Exporter) -> Template:
        return exporter.call(functools.partial, (self.function, *self.args), self.keywords)


@dataclass(frozen=True, eq=False)
class Deferred(v.Compound, Kind):
    """An object, such as an exception, that is made only if it is raised or shown."""

    cls: type
    args: tuple[PyValue, ...]
    keywords: Pairs = ()

    def python_type(self) -> type:
        return self.cls if isinstance(self.cls, type) else BaseException

    def attribute(self, cx: Context, name: str) -> PyValue:
        is_there = hasattr(self.python_type(), name) or host.call(
            cx, hasattr, [self, name], gives="bool"
        )
        fetch = functools.partial(host.call, cx, getattr, [self, name])
        with cx.within("fetch"):
            return control.branch(cx, is_there, fetch, lambda: v.UNDEFINED)

    def as_key(self, cx: Context, role: str) -> Any:
        """Its message, for a test of that."""
        return demands.static(cx, host.call(cx, str, [self]), role)

    def export(self, exporter: Exporter) -> Template:
        return exporter.call(self.cls, self.args, self.keywords)
