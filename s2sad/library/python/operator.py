"""The `operator` module."""

import operator
from typing import Any

import numpy as np

from s2sad.frontend.core import demands, iteration, operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail
from s2sad.frontend.core.registry import implements, native


def _define(name: str, lower: Any, prefix: str = "") -> None:
    @implements(operations.python_operator(prefix + name))
    @native
    def apply(cx: Context, *operands: Any) -> Any:
        return lower(cx, name, *operands)


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
for _name in (*_ARITHMETIC, "and", "or", "xor", "lshift", "rshift"):
    _define(_name, operations.binary)
    _define(_name, operations.in_place, "i")
for _name in operations.MIRRORED:
    _define(_name, operations.binary)
for _name in ("neg", "pos", "invert"):
    _define(_name, operations.unary)

implements(operator.getitem)(native(operations.item))
implements(operator.setitem)(native(operations.set_item))
implements(operator.is_)(native(operations.identical))
implements(operator.contains)(native(iteration.contains))


@implements(operator.index)
@native
def index(cx: Context, value: Any, /) -> Any:
    if hook := cx.kind_of(value).special(cx, "__index__"):
        return operations.call(cx, hook)
    if cx.type_of(value) is np.bool_:
        fail(TypeError("this cannot be interpreted as an integer"))
    return demands.integer(cx, value)


@implements(operator.not_)
def negation(value: Any, /) -> Any:
    return not value


@implements(operator.is_not)
def is_not(first: Any, second: Any, /) -> Any:
    return first is not second


@implements(operator.methodcaller)
def method_caller(name: Any, /, *args: Any, **keywords: Any) -> Any:
    return lambda owner: getattr(owner, name)(*args, **keywords)


@implements(operator.itemgetter)
def item_getter(key: Any, /, *more: Any) -> Any:
    return lambda source: tuple(source[k] for k in (key, *more)) if more else source[key]


def _follow(source: Any, path: Any) -> Any:
    for name in path.split("."):
        source = getattr(source, name)
    return source


@implements(operator.attrgetter)
def attribute_getter(path: Any, /, *more: Any) -> Any:
    def get(source: Any) -> Any:
        return tuple(_follow(source, p) for p in (path, *more)) if more else _follow(source, path)

    return get
