"""Models of SciPy's objects, such as splines and rotations.

A model is a class whose methods stand for those of some of SciPy's. It is never instantiated:
`self` is a `Modelled`, which holds the fields. An object of the host's becomes one when a method
that the model has is given a differentiated value, or is called in a loop.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from s2sad.frontend.core import attributes, host, operations, registry
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Pairs, Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Args, Indexable, Keywords, Kind
from s2sad.frontend.core.registry import imports, native, takes_objects
from s2sad.frontend.core.results import Results
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.syntax.functions import call_overlay
from s2sad.ir.templates import Invoke, Literal, Template
from s2sad.library.numpy._optional import lower_or_leave, named

_Overlay = TypeVar("_Overlay")
_MODELS: dict[str, Any] = {}
_MUTATORS = ("extend", "set_smoothing_factor")


def models(*names: str) -> Callable[[_Overlay], _Overlay]:
    """The class has `fields_of(real)`, and `maker`: what makes a real object from the fields.

    That is a method of the real class, or else None for the class. It takes the public fields.
    """

    def register(model: _Overlay) -> _Overlay:
        _MODELS.update(dict.fromkeys(names, model))
        return model

    return register


def _model_of(cls: type) -> Any:
    for name, model in _MODELS.items() if str(cls.__module__).startswith("scipy.") else ():
        home, _, own = f"scipy.{name}".rpartition(".")
        if getattr(sys.modules.get(home), own, None) is cls:
            return model
    return None


@dataclass(frozen=True, eq=False)
class Modelled(v.Compound, Kind):
    cls: type
    fields: Pairs

    @property
    def variant(self) -> Any:
        return self.cls, tuple(name for name, _ in self.fields)

    def python_type(self) -> type:
        return self.cls

    def overlaid_types(self, name: str) -> None:
        return None

    def attribute(self, cx: Context, name: str) -> PyValue:
        fields = dict(self.fields) | {"__class__": self.cls}
        if name in fields:
            return fields[name]
        member = getattr(_model_of(self.cls), name, None)
        if isinstance(member, property):
            return operations.call(cx, member.fget, [self])
        if inspect.isfunction(member):
            return Partial(member, (self,))
        if name in _MUTATORS:
            refuse(f"changing a {self.cls.__name__} is not supported", "make a new one")
        if callable(getattr(self.cls, name, None)):
            return Partial(attributes.host_method, (self, name))
        return host.call(cx, getattr, [self, name]) if hasattr(self.cls, name) else v.UNDEFINED

    def special(self, cx: Context, name: str) -> PyValue:
        member = getattr(_model_of(self.cls), name, None)
        return Partial(member, (self,)) if inspect.isfunction(member) else None

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        hook = self.special(cx, "__call__")
        return operations.call(cx, hook, args, keywords) if hook else super().call(cx, (), {})

    def item(self, cx: Context, index: PyValue) -> PyValue:
        hook = self.special(cx, "__getitem__")
        return operations.call(cx, hook, [index]) if hook else super().item(cx, index)

    def override_binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        hook = left is self and self.special(cx, f"__{name}__")
        return operations.call(cx, hook, [right]) if hook else NotImplemented

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        refuse(f"changing a {self.cls.__name__} is not supported", "make a new one")

    def length(self, cx: Context) -> PyValue:
        hook = self.special(cx, "__len__")
        return operations.call(cx, hook) if hook else super().length(cx)

    def truth(self, cx: Context) -> PyValue:
        return True

    def indexable(self, cx: Context) -> Indexable:
        return Indexable(self.length(cx), functools.partial(self.item, cx))

    def export(self, exporter: Exporter) -> Template:
        name = _model_of(self.cls).maker
        maker: Template = Literal(self.cls)
        if name is not None:
            maker = Invoke(Literal(getattr), (maker, Literal(name)))
        public = tuple((key.rstrip("_"), exporter(x)) for key, x in self.fields if key[0] != "_")
        return Invoke(maker, (), public)


@native
def made(cx: Context, like: Any, /, **fields: Any) -> Any:
    """An object of the class that is named, or of the class of another."""
    return Modelled(named(like) if isinstance(like, str) else like.cls, tuple(fields.items()))


@dataclass(frozen=True, eq=False)
class _Real(v.Compound, Kind):
    """For `fields_of`. The attributes of an object from outside are inputs of the program."""

    owner: PyValue

    def overlaid_types(self, name: str) -> None:
        return None

    def attribute(self, cx: Context, name: str) -> PyValue:
        if callable(getattr(cx.type_of(self.owner), name, None)):
            return Partial(attributes.host_method, (self.owner, name))
        if (example := cx.inputs.example(self.owner)) is not None:
            return cx.take_attribute(example, cx.inputs.origins[self.owner], name)
        return host.call(cx, getattr, [self.owner, name])


@takes_objects
@native
def opened(cx: Context, thing: Any) -> Any:
    """One of the host's objects as its model, if it has one. Anything else is as it is."""
    if not v.is_host_object(thing) or not (model := _model_of(cls := cx.type_of(thing))):
        return thing
    cx.notes(Results).retries.get(thing, lambda: None)()  # it is better made here, if it can be
    fields = call_overlay(cx, model.fields_of, [_Real(thing)], {})
    return Modelled(cls, tuple(cx.kind_of(fields).mapping(cx).items()))


@native
def is_a(cx: Context, thing: Any, name: str) -> bool:
    return issubclass(cx.type_of(thing), named(name))


def _host_method(cls: type, name: str) -> Any:
    real, own = getattr(cls, name, None), getattr(_model_of(cls), name, None)
    if not (inspect.isfunction(real) and inspect.isfunction(own)):
        return None

    return _calling(real, name)


@functools.cache
def _calling(real: Any, name: str) -> Any:
    def overlay(owner: Any, /, *args: Any, **keywords: Any) -> Any:
        return getattr(opened(owner), name)(*args, **keywords)

    return native(lambda cx, /, *args, **given: lower_or_leave(overlay, real, cx, args, given))


registry.HOST_METHODS.append(_host_method)


@imports(lambda thing: _model_of(type(thing)))
def _take(cx: Context, thing: Any, origin: Origin) -> PyValue:
    """Though it can be called, it is no library function: another of its class will do."""
    return cx.inputs.as_object(origin, thing)


@imports(
    lambda x: inspect.ismethod(x) and _host_method(type(x.__self__), getattr(x, "__name__", ""))
)
def _take_method(cx: Context, thing: Any, origin: Origin) -> PyValue:
    cx.take_attribute(thing, origin, "__func__")  # for its guard
    return attributes.get(cx, cx.take_attribute(thing, origin, "__self__"), thing.__name__)
