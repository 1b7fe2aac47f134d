"""Read `--args`, `--at` and `--wrt`. Their text is parsed, never run."""

from __future__ import annotations

import ast
import contextlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad import introspection
from s2sad.cli.errors import UsageError

_PYTHON_EXAMPLES = {"float": 1.0, "int": 1, "bool": True, "complex": 1j}
_DTYPES = ["float64", "float32", "int64", "int32", "int16", "int8"]
_DTYPES += ["uint64", "uint32", "uint16", "uint8", "bool", "complex128", "complex64"]


def examples_of_types(text: str) -> tuple[Any, ...]:
    """A value for each type in a list such as `float64[:, :], int, (float, float32)`."""
    return tuple(map(_example, _items(text, "--args")))


def values(text: str) -> tuple[Any, ...]:
    """The literals in a list such as `[1.0, 2.0], 3`. Lists of numbers become arrays."""
    try:
        return tuple(_with_arrays(ast.literal_eval(item)) for item in _items(text, "--at"))
    except (ValueError, TypeError):
        raise UsageError(f'--at takes literals, as in "[1.0, 2.0], 3", not "{text}"') from None


def chosen_positions(text: str, function: Callable[..., Any]) -> int | tuple[int, ...]:
    """`argnums` for a list of parameters, each given by name or by position."""
    parameters = _signature(function).parameters.values()
    names = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL]
    position_of = {word: at for at, name in enumerate(names) for word in (name, str(at))}
    words = text.replace(",", " ").split()
    if not words or not position_of.keys() >= set(words):
        raise UsageError(f'--wrt takes some of {", ".join(names)}, not "{text}"')
    positions = tuple(dict.fromkeys(position_of[word] for word in words))
    return positions[0] if len(positions) == 1 else positions


def require_fit(function: Callable[..., Any], args: Sequence[Any], option: str) -> None:
    signature = _signature(function)
    try:
        signature.bind(*args)
    except TypeError as error:
        raise UsageError(f"{option} does not fit the parameters {signature}: {error}") from None


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return introspection.signature(function)
    except ValueError:
        raise UsageError(f"{function!r} is not a Python function") from None


def _items(text: str, option: str) -> list[ast.expr]:
    with contextlib.suppress(SyntaxError, ValueError):
        if isinstance(items := ast.parse(f"[{text}]", mode="eval").body, ast.List):
            return items.elts
    raise UsageError(f'{option} is not a comma-separated list: "{text}"')


def _example(node: ast.expr) -> Any:
    match node:
        case ast.Name(name) if name in _PYTHON_EXAMPLES:
            return _PYTHON_EXAMPLES[name]
        case ast.Name(name) if name in _DTYPES:
            return np.dtype(name).type(1)
        case ast.Constant(None):
            return None
        case ast.Tuple(items):
            return tuple(map(_example, items))
        case ast.List(items):
            return list(map(_example, items))
        case ast.Subscript(ast.Name(name), index) if name in (*_DTYPES, *_PYTHON_EXAMPLES):
            axes = list(map(ast.unparse, index.elts if isinstance(index, ast.Tuple) else [index]))
            if set(axes) <= {":", "::1"}:
                by_columns = axes[:1] == ["::1"] and axes[-1] == ":"
                return np.ones((2,) * len(axes), dtype=name, order="F" if by_columns else "C")
    raise UsageError(
        f"--args has the unknown type {ast.unparse(node)}; "
        "types read like float, int, bool, float32, float64[:] or int64[:, :]"
    )


def _with_arrays(value: Any) -> Any:
    if isinstance(value, list):
        with contextlib.suppress(ValueError):  # ragged
            if (array := np.array(value)).dtype.kind in "bif":
                return array
    if isinstance(value, list | tuple):
        return type(value)(map(_with_arrays, value))
    if isinstance(value, dict):
        return {key: _with_arrays(item) for key, item in value.items()}
    return value
