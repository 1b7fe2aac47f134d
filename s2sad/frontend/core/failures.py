"""Ends a path: with the error that plain Python would raise there, or with a refusal."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from s2sad.errors import UnsupportedError
from s2sad.frontend.core.values import Poison, PyValue
from s2sad.ir import builder as b
from s2sad.ir import templates
from s2sad.ir.nodes import Const
from s2sad.primitives import effects


class PathEnded(Exception):  # noqa: N818
    """The path being lowered always raises; the `raise` has been emitted."""


def refuse(reason: str, hint: str | None = None) -> NoReturn:
    raise UnsupportedError(reason, b.cursor.loc, hint)


def refuse_unless(condition: PyValue, reason: str, hint: str | None = None) -> None:
    """A refusal that only the run can decide on."""
    require(condition, UnsupportedError, UnsupportedError(reason, b.cursor.loc, hint).for_a_check())


def usable(value: PyValue) -> PyValue:
    if isinstance(value, Poison):
        if value.retry:
            value.retry()
        refuse(value.reason, value.hint)
    return value


def fail(error: Exception) -> NoReturn:
    """Plain Python raises `error` here, so this path does."""
    plain = all(isinstance(arg, str | int | float | None) for arg in error.args)
    kind = next(cls for cls in type(error).__mro__ if not cls.__name__.startswith(("_", "UFunc")))
    args = tuple(map(templates.Literal, error.args if plain else (str(error),)))
    effects.fail(error=templates.Invoke(templates.Literal(kind), args))
    raise PathEnded


def require(
    condition: PyValue,
    kind: type[Exception],
    message: str,
    *values: PyValue,
    native: str | None = None,
) -> None:
    condition = b.known(b.as_value(condition))
    if isinstance(condition, Const) and not condition.value:
        effects.fail(*values, error=templates.error(kind, message))
        raise PathEnded
    effects.require(condition, kind, message, *values, native=native)


def computed(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Call `function` now, on plain values; if it raises, so does the path."""
    try:
        return function(*args, **keywords)
    except Exception as error:
        fail(error)
