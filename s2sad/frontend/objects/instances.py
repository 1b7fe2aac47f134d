"""Instances of classes whose methods are lowered: the user's, and overlays."""

from __future__ import annotations

import dataclasses
import inspect
import operator
import types
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from s2sad.frontend.core import attributes, control, demands, host, iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Partial, parameter_names
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import fail, refuse
from s2sad.frontend.core.kinds import Args, Indexable, Keywords, Kind, is_foreign
from s2sad.frontend.core.registry import native
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.objects import members
from s2sad.frontend.objects.mutable import Identified, Keyed
from s2sad.frontend.objects.state import StateSlot
from s2sad.frontend.objects.tuples import Tuple
from s2sad.frontend.source.packages import is_overlay
from s2sad.ir.templates import Invoke, Literal, Template

_COMPARISONS = ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")


class WithMethods(Kind):
    """Python's data model: each operation is first offered to the special method for it."""

    def own_attribute(self, cx: Context, name: str) -> PyValue:
        """One that it holds itself, or UNDEFINED."""
        raise NotImplementedError

    def hold_attribute(self, cx: Context, name: str, value: PyValue) -> None:
        super().set_attribute(cx, name, value, plainly=True)

    def special(self, cx: Context, name: str) -> PyValue:
        member = members.find(self.python_type(), name)
        if member.value is v.UNDEFINED or member.value is None or not member.has_source:
            return None
        if name in _COMPARISONS and member.is_generated:
            return Partial(_compare_fields, (getattr(operator, name), self.value))
        return member.bound(cx, self.value, self.python_type())

    def _offer(self, cx: Context, name: str, *args: PyValue) -> PyValue:
        hook = self.special(cx, f"__{name}__")
        return operations.call(cx, hook, args) if hook else NotImplemented

    def attribute(self, cx: Context, name: str) -> PyValue:
        cls = self.python_type()
        if members.is_overridden(cls, "__getattribute__"):
            refuse(f"{cls.__name__} defines __getattribute__, which is not supported")
        member = members.find(cls, name)
        is_hidden = member.is_data_descriptor and hasattr(member.value, "__get__")
        own = v.UNDEFINED if is_hidden else self.own_attribute(cx, name)
        return control.if_present(cx, own, lambda x: x, lambda: self._inherited(cx, member))

    def _inherited(self, cx: Context, member: members.Member) -> PyValue:
        if member.value is v.UNDEFINED or inspect.ismemberdescriptor(member.value):
            fallback = self.special(cx, "__getattr__")
            return operations.call(cx, fallback, [member.name]) if fallback else v.UNDEFINED
        if member.name == "_fields":
            return member.value
        if not member.has_source:
            return host.call(cx, getattr, [self.value, member.name])
        return member.bound(cx, self.value, self.python_type())

    def has_setter(self, name: str) -> bool:
        cls = self.python_type()
        is_hooked = members.is_overridden(cls, "__setattr__")
        return is_hooked or members.find(cls, name).is_data_descriptor

    def set_attribute(self, cx: Context, name: str, value: PyValue, plainly: bool) -> None:
        cls = self.python_type()
        member = members.find(cls, name)
        if not plainly and getattr(getattr(cls, "__dataclass_params__", None), "frozen", False):
            fail(dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}"))
        if not plainly and (hook := self.special(cx, "__setattr__")):
            operations.call(cx, hook, [name, value])
        elif isinstance(member.value, property):
            if member.value.fset is None:
                fail(AttributeError(f"property '{name}' of '{cls.__name__}' object has no setter"))
            operations.call(cx, member.taken(cx, "fset"), [self.value, value])
        elif member.is_data_descriptor:
            setter = member.descriptor_method(cx, "__set__") or member.refuse()
            operations.call(cx, setter, [self.value, value])
        else:
            self.hold_attribute(cx, name, value)

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        if hook := self.special(cx, "__call__"):
            return operations.call(cx, hook, args, keywords)
        return super().call(cx, args, keywords)

    def parameter_names(self, cx: Context) -> list[str]:
        delegate = getattr(self.python_type().__call__, "__delegates_to__", None)
        return parameter_names(cx, self.special(cx, delegate or "__call__"))

    def item(self, cx: Context, index: PyValue) -> PyValue:
        hook = self.special(cx, "__getitem__")
        return operations.call(cx, hook, [index]) if hook else super().item(cx, index)

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        if self._offer(cx, "setitem", index, value) is NotImplemented:
            super().set_item(cx, index, value)

    def length(self, cx: Context) -> PyValue:
        found = self._offer(cx, "len")
        return super().length(cx) if found is NotImplemented else found

    def contains(self, cx: Context, item: PyValue) -> PyValue:
        found = self._offer(cx, "contains", item)
        return found if found is NotImplemented else operations.truth(cx, found)

    def mapping(self, cx: Context) -> dict[Any, PyValue]:
        if not (keys := self.special(cx, "keys")):
            return super().mapping(cx)
        found = iteration.items(cx, operations.call(cx, keys))
        return {operations.key_of(cx, key): operations.item(cx, self.value, key) for key in found}

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        return self._offer(cx, f"i{name}", operand)

    def unary(self, cx: Context, name: str) -> PyValue:
        found = self._offer(cx, name)
        return super().unary(cx, name) if found is NotImplemented else found

    def truth(self, cx: Context) -> PyValue:
        found = self._offer(cx, "bool")
        return super().truth(cx) if found is NotImplemented else operations.truth(cx, found)

    def opened(self, cx: Context) -> PyValue:
        found = self._offer(cx, "iter")
        return self.value if found is NotImplemented else found

    def indexable(self, cx: Context) -> Indexable:
        if (started := self.opened(cx)) is not self.value:
            return iteration.indexable(cx, started)
        if self.special(cx, "__next__"):
            refuse(
                "an iterator with its own `__next__` is not supported", "write it as a generator"
            )
        if self.is_sequence or not self.special(cx, "__getitem__"):
            return super().indexable(cx)
        count = demands.static(cx, self.length(cx), "this length")
        return Indexable(count, lambda k: self.item(cx, k), count)


@native
def _compare_fields(cx: Context, comparison: Any, first: PyValue, second: PyValue) -> PyValue:
    if (cls := cx.type_of(first)) is not cx.type_of(second):
        return NotImplemented
    if first is second and comparison is operator.eq:
        return True
    compared = [field.name for field in dataclasses.fields(cls) if field.compare]
    sides = [tuple(attributes.get(cx, side, name) for name in compared) for side in (first, second)]
    return operations.call(cx, comparison, sides)


class Instance(WithMethods, Keyed):
    """One that was made here, or a dataclass argument. Its contents are its attributes."""

    def overlaid_types(self, name: str) -> Sequence[type]:
        return (object,)

    def own_attribute(self, cx: Context, name: str) -> PyValue:
        return self.entries(cx).get(name, v.UNDEFINED)

    def hold_attribute(self, cx: Context, name: str, value: PyValue) -> None:
        self.put(cx, name, value)

    def delete_attribute(self, cx: Context, name: str) -> None:
        is_frozen = getattr(getattr(self.cls, "__dataclass_params__", None), "frozen", False)
        if is_frozen or self.has_setter(name) or self.special(cx, "__delattr__"):
            super().delete_attribute(cx, name)
        own = self.own_attribute(cx, name)
        control.if_present(cx, own, lambda _: None, lambda: fail(AttributeError(name)))
        self.replace(cx, {key: x for key, x in self.entries(cx).items() if key != name})

    def rebuilt(self, exporter: Exporter) -> Template:
        if is_overlay(self.cls):
            refuse("this cannot be handed to code outside", "convert it to a list or an array")
        if self.cls is not types.SimpleNamespace:
            return super().rebuilt(exporter)
        parts = tuple((name, exporter(x)) for name, x in self.held(exporter.cx).items())
        return Invoke(Literal(self.cls), (), parts)


class Record(WithMethods, Tuple):
    """A named tuple."""

    def overlaid_types(self, name: str) -> Sequence[type]:
        cls = self.python_type()
        is_own = members.is_overridden(cls, name) and not name.startswith("_")
        return () if is_own or name in self.value._fields else (tuple,)

    def own_attribute(self, cx: Context, name: str) -> PyValue:
        return dict(zip(self.value._fields, self.members, strict=True)).get(name, v.UNDEFINED)


class ExternalObject(v.External, WithMethods, Identified):
    """A module or an object from outside, read attribute by attribute."""

    def python_type(self) -> type:
        return type(self.target)

    def overlaid_types(self, name: str) -> Sequence[type]:
        return ()

    def _slot(self, cx: Context, name: str) -> StateSlot:
        # A module's attributes are the globals of its functions.
        target = self.target
        slot = StateSlot(id(vars(target) if inspect.ismodule(target) else target), name)
        if slot in cx.base:
            return slot
        is_slot = inspect.ismemberdescriptor(members.find(type(target), name).value)
        if name in getattr(target, "__dict__", ()) or (is_slot and hasattr(target, name)):
            cx.base[slot] = cx.take_attribute(target, self.origin, name)
        else:
            cx.inputs.test(self.origin, f"{name!r} not in getattr({{}}, '__dict__', ())")
            cx.base[slot] = v.UNDEFINED
        return slot

    def own_attribute(self, cx: Context, name: str) -> PyValue:
        found = cx.read(self._slot(cx, name))
        is_lazy = found is v.UNDEFINED and inspect.ismodule(self.target)
        if is_lazy and "__getattr__" in vars(self.target) and hasattr(self.target, name):
            return cx.take_attribute(self.target, self.origin, name)
        return found

    def hold_attribute(self, cx: Context, name: str, value: PyValue) -> None:
        self._slot(cx, name).set(cx, value, self, is_global=inspect.ismodule(self.target))

    def identity(self, cx: Context) -> int:
        return id(self.target)  # which of these objects are one is guarded as they are taken

    def is_identical(self, cx: Context, other: PyValue) -> PyValue:
        if isinstance(other, Identified) or is_foreign(other) or other is None:
            return super().is_identical(cx, other)
        return cx.inputs.pin(self.origin, self.target) is other

    def as_key(self, cx: Context, role: str) -> Any:
        return cx.inputs.pin(self.origin, self.target)

    def export(self, exporter: Exporter) -> Template:
        return exporter(exporter.cx.inputs.as_object(self.origin, self.target))


@dataclass(frozen=True, eq=False)
class Super(v.Compound, Kind):
    cls: type
    instance: PyValue

    def python_type(self) -> type:
        return super

    def overlaid_types(self, name: str) -> None:
        return None

    def attribute(self, cx: Context, name: str) -> PyValue:
        is_class = isinstance(self.instance, type)
        cls = self.instance if is_class else cx.type_of(self.instance)
        member = members.find(cls, name, after=self.cls)
        if member.owner is object and name in ("__init__", "__new__", "__setattr__"):
            own = {"__init__": _do_nothing, "__new__": object.__new__}
            return own.get(name) or Partial(object.__setattr__, (self.instance,))
        if member.value is v.UNDEFINED:
            return v.UNDEFINED
        return member.bound(cx, None if is_class else self.instance, cls, after=self.cls)


@native
def _do_nothing(cx: Context) -> None:
    return None
