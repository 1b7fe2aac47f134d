"""The `operator` module."""

import operator
from typing import Any

from s2sad.frontend.core import operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, native


def _define(name: str, lower: Any) -> None:
    @implements(getattr(operator, name))
    @native
    def apply(cx: Context, *operands: Any) -> Any:
        return lower(cx, name, *operands)


_COMPARISONS = ("lt", "le", "eq", "ne", "gt", "ge")
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", *_COMPARISONS):
    _define(_name, operations.binary)
_define("neg", operations.unary)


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
