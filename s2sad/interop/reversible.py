"""A function and its pullbacks, as the reverse mode of another library needs them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.markers import Request
from s2sad.transforms.api import Function, vjp
from s2sad.transforms.base import check_backend
from s2sad.transforms.derivative import Derivative
from s2sad.transforms.signatures import check_callable
from s2sad.transforms.trees import Path, leaves

Positions = tuple[int, ...]


# The compiler reads the functions that these two make, as it reads the user's own.
def _by_position(f: Function, names: tuple[str, ...]) -> Function:
    def positional(*args: Any) -> Any:
        keywords = {name: args[k - len(names)] for k, name in enumerate(names)}
        return f(*args[: len(args) - len(names)], **keywords)

    return positional


def _pulled_back(f: Function, argnums: Positions) -> Function:
    def pullback(cotangent: Any, _outputs: Any, *args: Any) -> Any:
        return vjp(f, *args, argnums=argnums)[1](cotangent)

    return pullback


class Reversible:
    """Keeps what it has compiled, for each choice of arguments to differentiate."""

    def __init__(self, function: Function, backend: str) -> None:
        check_callable(function)
        check_backend(backend)
        self.function, self.backend = function, backend
        self._derivative = cache(lambda k: Derivative(function, Request("vjp", k), backend))
        self._relative = cache(lambda adapt, option: Reversible(adapt(function, option), backend))

    def vjp(self, args: tuple[Any, ...], argnums: Positions) -> tuple[Any, Function]:
        return self._derivative(argnums)._vjp(args)

    def taking(self, keywords: Iterable[str]) -> Reversible:
        """The same, with these keyword arguments after the positional ones."""
        names = tuple(keywords)
        return self._relative(_by_position, names) if names else self

    def backward(self, argnums: Positions) -> Reversible:
        """From a cotangent, the outputs and the arguments to the gradients; differentiable too."""
        return self._relative(_pulled_back, argnums)

    def __reduce__(self) -> Any:
        return Reversible, (self.function, self.backend)


def is_numeric(leaf: Any) -> bool:
    return isinstance(leaf, int | float | complex | np.number | np.bool_ | np.ndarray)


def numbers_in(tree: Any) -> dict[Path, Any]:
    return {path: leaf for path, leaf in leaves(tree).items() if is_numeric(leaf)}


def holders_of(paths: Iterable[Path]) -> Positions:
    """The arguments in which these leaves of the tuple of arguments lie."""
    return tuple(sorted({int(path[0].strip("[]")) for path in paths}))


def by_path(gradients: Iterable[Any], argnums: Positions) -> dict[Path, Any]:
    """The leaves of a pullback's result, under their paths in the tuple of arguments."""
    return leaves(dict(zip(argnums, gradients, strict=True)))


def plain(array: Any) -> Any:
    """An array as NumPy code expects it: with no axes, a number."""
    array = np.asarray(array)
    return array if array.ndim else array[()]


def are_equal(first: Mapping[Path, Any], second: Mapping[Path, Any]) -> bool:
    return all(
        np.array_equal(array, np.asarray(second[path], array.dtype), equal_nan=True)
        for path, array in first.items()
    )


def unrepeatable() -> UnsupportedError:
    reason = "this derivative runs the function again, which gave another result the second time"
    hint = "pass random numbers, and anything that changes between calls, as arguments"
    return UnsupportedError(reason, hint=hint)
