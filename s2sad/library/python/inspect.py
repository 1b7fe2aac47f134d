"""`inspect`, by which decorators find out which argument is which."""

import inspect
from typing import Any

from s2sad import introspection
from s2sad.frontend.core import host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, fail
from s2sad.frontend.core.kinds import is_sequence
from s2sad.frontend.core.registry import attribute, implements, method, native
from s2sad.frontend.objects.dicts import Dict
from s2sad.frontend.syntax.functions import UserFunction


@implements(inspect.signature)
@native
def signature(cx: Context, function: Any, /) -> Any:
    if isinstance(function, UserFunction):
        cx.inputs.pin(function.origin, function.target)
        return introspection.signature(function.target)
    if v.is_static(function):
        return computed(introspection.signature, function)
    return host.call(cx, inspect.signature, [function])


@attribute(inspect.Signature, "parameters")
@native
def parameters(cx: Context, own: inspect.Signature) -> Any:
    return Dict.new(cx, dict(own.parameters))


class BoundArguments:
    stands_for = inspect.BoundArguments

    def __init__(self, signature: Any, arguments: Any) -> None:
        self.signature, self.arguments = signature, arguments

    def apply_defaults(self) -> None:
        given, self.arguments = self.arguments, {}
        for name, parameter in self.signature.parameters.items():
            if name in given:
                self.arguments[name] = given[name]
            elif parameter.default is not parameter.empty:
                self.arguments[name] = parameter.default
            elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                self.arguments[name] = () if parameter.kind is parameter.VAR_POSITIONAL else {}

    @property
    def args(self) -> Any:
        return _passed(self.signature, self.arguments)[0]

    @property
    def kwargs(self) -> Any:
        return _passed(self.signature, self.arguments)[1]


@native
def _passed(cx: Context, own: inspect.Signature, arguments: Dict) -> Any:
    rest = [name for name, p in own.parameters.items() if p.kind is p.VAR_KEYWORD]
    held = {k: x.held(cx) if k in rest else x for k, x in arguments.held(cx).items()}
    bound = inspect.BoundArguments(own, held)
    return bound.args, Dict.new(cx, bound.kwargs)


def _define_binding(name: str) -> None:
    @method(inspect.Signature, name)
    @native
    def bind(cx: Context, own: inspect.Signature, /, *args: Any, **keywords: Any) -> Any:
        given = computed(getattr(own, name), *args, **keywords).arguments
        held = {key: Dict.new(cx, x) if type(x) is dict else x for key, x in given.items()}
        return operations.call(cx, BoundArguments, [own, Dict.new(cx, held)])


_define_binding("bind")
_define_binding("bind_partial")


@implements(inspect.getattr_static)
@native
def getattr_static(cx: Context, thing: Any, name: Any, /, *default: Any) -> Any:
    if not v.is_numeric(thing) and not is_sequence(thing):
        return host.call(cx, inspect.getattr_static, [thing, name, *default])
    owners = (vars(cls) for cls in cx.type_of(thing).__mro__)
    found = [own[name] for own in owners if operations.key_of(cx, name) in own]
    return [*found, *default][0] if found or default else fail(AttributeError(name))
