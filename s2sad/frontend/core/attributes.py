"""Attributes of any value: an overlay's if there is one, and else as the value answers."""

from __future__ import annotations

import io

from s2sad.frontend.core import control, host, operations, registry
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, fail, usable
from s2sad.frontend.core.kinds import ASK_THE_HOST, Args, Keywords, Kind, is_foreign, is_text
from s2sad.frontend.core.registry import native
from s2sad.frontend.core.values import PyValue

_REQUIRED = object()


def find(cx: Context, kind: Kind, name: str) -> PyValue:
    """UNDEFINED where there is none."""
    if (owners := kind.overlaid_types(name)) is None:
        return kind.attribute(cx, name)
    cls = kind.python_type()
    for owner in owners if hasattr(cls, name) else ():
        if (owner, name) in registry.ATTRIBUTES:
            return operations.call(cx, registry.ATTRIBUTES[owner, name], [kind.value])
        if (owner, name) in registry.METHODS:
            return Partial(registry.METHODS[owner, name], (kind.value,))
    found = cls if name == "__class__" else kind.attribute(cx, name)
    if found is not ASK_THE_HOST:
        return found
    if callable(getattr(cls, name)):
        return Partial(host_method, (kind.value, name))
    return host.call(cx, getattr, [kind.value, name])


def get(cx: Context, value: PyValue, name: str, default: PyValue = _REQUIRED) -> PyValue:
    computed(hasattr, None, name)  # raises unless it is a string

    def of(kind: Kind) -> PyValue:
        def missing() -> PyValue:
            cls = kind.python_type()
            if default is _REQUIRED:
                fail(AttributeError(f"'{cls.__name__}' object has no attribute '{name}'"))
            holder = kind.value if isinstance(kind.value, type) else cls
            cx.inputs.test_lacking(holder.__mro__, name)
            return default

        return control.if_present(cx, find(cx, kind, name), usable, missing)

    return operations.ask(cx, value, of)


def method(cx: Context, owner: PyValue, name: str) -> PyValue:
    """`owner.name`, when the next thing done with it is a call."""
    tables = (x for x in v.options_of(owner) if is_foreign(x) and not v.is_host_object(x))
    if isinstance(owner, v.Choice) and any(tables):  # their methods do not merge
        return Partial(method_by_cases, (owner, name))
    found = cx.kind_of(owner).method(cx, name)
    return get(cx, owner, name) if found is NotImplemented else found


def put(cx: Context, owner: PyValue, name: str, value: PyValue, plainly: bool = False) -> None:
    operations.ask(cx, owner, lambda kind: kind.set_attribute(cx, name, value, plainly))


@native
def method_by_cases(
    cx: Context, owner: PyValue, name: str, /, *args: PyValue, **keywords: PyValue
) -> PyValue:
    """Like any overlay, it is called once for each option of a Choice."""
    return operations.call(cx, method(cx, owner, name), args, keywords)


@native
def host_method(
    cx: Context, owner: PyValue, name: str, /, *args: PyValue, **keywords: PyValue
) -> PyValue:
    return call_on_host(cx, owner, name, args, keywords)


def call_on_host(cx: Context, owner: PyValue, name: str, args: Args, keywords: Keywords) -> PyValue:
    is_stream = isinstance(cx.inputs.example(owner), io.TextIOBase)
    if is_stream and name == "write" and len(args) == 1 and is_text(args[0]):
        host.report(cx, print, args, {"end": "", "file": owner})
        return v.Poison("the number of characters written is not known")
    return host.call(cx, owner, args, keywords, method=name)
