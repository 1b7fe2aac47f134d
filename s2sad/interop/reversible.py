"""A function and its pullbacks, as the reverse mode of another library needs them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.interop import adapters
from s2sad.markers import Request
from s2sad.transforms.derivative import Derivative, check_backend
from s2sad.transforms.trees import Path, leaves, map_leaves

Positions = tuple[int, ...]


class Reversible:
    """Keeps what it has compiled, for each choice of arguments to differentiate."""

    def __init__(self, function: Callable[..., Any], backend: str) -> None:
        if not callable(function):
            raise TypeError(f"expected a function, got {type(function).__name__}")
        check_backend(backend)
        self.function, self.backend = function, backend
        self._derivatives: dict[Positions, Derivative] = {}
        self._relatives: dict[Any, Reversible] = {}

    def vjp(self, args: tuple[Any, ...], argnums: Positions) -> tuple[Any, Callable[[Any], Any]]:
        from s2sad.transforms.pullback import Pullback

        if argnums not in self._derivatives:
            request = Request("vjp", argnums)
            self._derivatives[argnums] = Derivative(self.function, request, self.backend)
        outcome = self._derivatives[argnums].run(args, {})
        return outcome.result, Pullback(outcome)

    def _relative(self, adapt: Callable[..., Any], option: Any) -> Reversible:
        if (adapt, option) not in self._relatives:
            made = Reversible(adapt(self.function, option), self.backend)
            self._relatives[adapt, option] = made
        return self._relatives[adapt, option]

    def taking(self, keywords: Iterable[str]) -> Reversible:
        """The same, with these keyword arguments after the positional ones."""
        names = tuple(keywords)
        return self._relative(adapters.by_position, names) if names else self

    def backward(self, argnums: Positions) -> Reversible:
        """The function from a cotangent, the outputs and the arguments to the gradients."""
        return self._relative(adapters.pulled_back, argnums)

    def __reduce__(self) -> Any:
        return Reversible, (self.function, self.backend)


def is_numeric(leaf: Any) -> bool:
    return isinstance(leaf, int | float | complex | np.number | np.bool_ | np.ndarray)


def numbers_in(tree: Any) -> dict[Path, Any]:
    return {path: leaf for path, leaf in leaves(tree).items() if is_numeric(leaf)}


def replaced(tree: Any, new: Mapping[Path, Any]) -> Any:
    return map_leaves(lambda path, leaf: new.get(path, leaf), tree)


def only(tree: Any, kept: Mapping[Path, Any]) -> Any:
    """A tree like `tree`, with None for every leaf but those in `kept`."""
    return map_leaves(lambda path, _: kept.get(path), tree)


def holders_of(paths: Iterable[Path]) -> Positions:
    """The arguments in which these leaves of the tuple of arguments lie."""
    return tuple(sorted({int(path[0].strip("[]")) for path in paths}))


def by_path(gradients: Iterable[Any], argnums: Positions) -> dict[Path, Any]:
    """The leaves of a pullback's result, under their paths in the tuple of arguments."""
    return leaves(dict(zip(argnums, gradients, strict=True)))


def plain(array: Any) -> Any:
    """A real array as NumPy code expects it: with no axes, a number."""
    array = np.asarray(array)
    if array.dtype.kind == "c":  # the libraries disagree on what its gradient is
        reason = "complex numbers cannot be passed between s2sad and another library"
        raise UnsupportedError(reason, hint="pass the real and imaginary parts")
    return array if array.ndim else array[()]


def are_equal(first: Mapping[Path, Any], second: Mapping[Path, Any]) -> bool:
    return all(
        np.array_equal(array, np.asarray(second[path], array.dtype), equal_nan=True)
        for path, array in first.items()
    )


def unrepeatable() -> UnsupportedError:
    return UnsupportedError(
        "this derivative runs the function again, which gave another result the second time",
        hint="pass random numbers, and anything that changes between calls, as arguments",
    )
