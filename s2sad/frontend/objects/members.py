"""The members of classes, found and bound by Python's rules."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import types
from dataclasses import dataclass
from typing import Any, NoReturn

from s2sad.frontend.core import attributes, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Function, Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.source.packages import is_installed, is_lowered, is_overlay

_WRITTEN_IN_PYTHON = (
    types.FunctionType,
    property,
    staticmethod,
    classmethod,
    type(functools.cache(len)),
)


@dataclass(frozen=True)
class Member:
    owner: type
    name: str
    value: Any  # UNDEFINED if no class has it

    @property
    def is_generated(self) -> bool:
        """Whether `dataclass` wrote this method, which then has no source."""
        file = getattr(getattr(self.value, "__code__", None), "co_filename", "")
        return dataclasses.is_dataclass(self.owner) and file.startswith("<string")

    @property
    def is_data_descriptor(self) -> bool:
        """Whether it has a say in reading and setting an attribute."""
        cls: type = type(self.value)
        return isinstance(self.value, property) or (hasattr(cls, "__set__") and is_lowered(cls))

    @property
    def has_source(self) -> bool:
        """Whether it is Python's, and not some compiled code's that only the host can run."""
        is_native = inspect.isroutine(self.value) or inspect.isdatadescriptor(self.value)
        cls: type = type(self.value)
        is_native &= not isinstance(self.value, _WRITTEN_IN_PYTHON) and not is_lowered(cls)
        return is_lowered(self.owner) and not (is_native and is_installed(self.owner))

    def taken(self, cx: Context, part: str | None = None) -> PyValue:
        """The member, or one of its attributes. An overlay's needs no guard."""
        if is_overlay(self.owner):
            return getattr(self.value, part) if part else self.value
        origin = cx.inputs.root(self.owner, f"{{}}.__dict__[{self.name!r}]", self.name)
        return cx.take_attribute(self.value, origin, part) if part else cx.take(self.value, origin)

    def bound(
        self, cx: Context, instance: PyValue, cls: type, after: type | None = None
    ) -> PyValue:
        """What it is when it is fetched from `instance`, or from the class if that is None."""
        member, order = self.value, cls.__mro__[cls.__mro__.index(after) + 1 if after else 0 :]
        passed = order[: order.index(self.owner)] if self.owner in order else ()
        cx.inputs.test_lacking(passed, self.name)
        if isinstance(member, staticmethod):
            return self.taken(cx, "__func__")
        if isinstance(member, classmethod):
            return Partial(self.taken(cx, "__func__"), (cls,))
        if isinstance(member, property) and instance is not None:
            return operations.call(cx, self.taken(cx, "fget"), [instance])
        if isinstance(member, functools.cached_property) and instance is not None:
            value = operations.call(cx, self.taken(cx, "func"), [instance])
            if not (isinstance(instance, v.Ref) and instance.is_copy):
                attributes.put(cx, instance, self.name, value, plainly=True)
            return value
        taken = self.taken(cx)
        if instance is None or not hasattr(member, "__get__"):
            return taken
        if getter := self.descriptor_method(cx, "__get__"):
            return operations.call(cx, getter, [instance, cls])
        if not callable(member):
            self.refuse()
        return Partial(taken.as_method() if isinstance(taken, Function) else taken, (instance,))

    def descriptor_method(self, cx: Context, name: str) -> PyValue:
        """That of a descriptor whose class is lowered; else None."""
        return cx.kind_of(self.taken(cx)).special(cx, name)

    def refuse(self) -> NoReturn:
        refuse(f"the descriptor `{self.name}` is not supported", "use a property")


def find(cls: type, name: str, after: type | None = None) -> Member:
    order = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    owner = next((base for base in order if name in vars(base)), cls)
    is_there = owner in order and name in vars(owner)
    return Member(owner, name, vars(owner)[name] if is_there else v.UNDEFINED)


def is_overridden(cls: type, name: str) -> bool:
    """Whether a member that every object has is one that is written in Python."""
    member = find(cls, name)
    return member.value is not v.UNDEFINED and member.has_source
