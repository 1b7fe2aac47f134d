"""A function with its derivatives and batches, as the transforms of another library need them."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.markers import Batching, Request
from s2sad.transforms.api import Function, jvp, vjp
from s2sad.transforms.base import check_backend
from s2sad.transforms.derivative import Derivative
from s2sad.transforms.signatures import check_callable, normal_axes
from s2sad.transforms.trees import Path, leaves, only

Positions = tuple[int, ...]


# The compiler reads the functions that these make, as it reads the user's own.
def _by_position(f: Function, names: tuple[str, ...]) -> Function:
    def positional(*args: Any) -> Any:
        keywords = {name: args[k - len(names)] for k, name in enumerate(names)}
        return f(*args[: len(args) - len(names)], **keywords)

    return positional


def _pulled_back(f: Function, argnums: Positions) -> Function:
    def pullback(cotangent: Any, _outputs: Any, *args: Any) -> Any:
        return vjp(f, *args, argnums=argnums)[1](cotangent)

    return pullback


def _pushed_forward(f: Function, _: None) -> Function:
    def pushforward(tangents: Any, _outputs: Any, *args: Any) -> Any:
        return jvp(f, args, tangents)[1]

    return pushforward


def _mapped(f: Function, in_axes: tuple[Any, ...]) -> Function:
    def example(*args: Any) -> Any:
        return jvp(f, args, [None for _ in args])[0]  # which writes only into copies of them

    return Derivative(example, Request("vmap", None, batching=Batching(in_axes, 0)), "auto")


class Reversible:
    """Keeps what it has compiled, for each choice of arguments to differentiate or to map over.

    A derivative of `source` takes its seeds, then the outputs of `source`, then its arguments.
    """

    def __init__(self, function: Function, backend: str, source: Reversible | None = None) -> None:
        check_callable(function)
        check_backend(backend)
        self.function, self.backend, self.source = function, backend, source
        self._derivatives: dict[Positions, Derivative] = {}  # the latest to be used comes last
        self._relatives: dict[Hashable, Reversible] = {}

    def vjp(self, args: tuple[Any, ...], argnums: Positions) -> tuple[Any, Function]:
        known = self._derivatives.pop(argnums, None)
        derivative = known or Derivative(self.function, Request("vjp", argnums), self.backend)
        self._derivatives[argnums] = derivative
        return derivative._vjp(args)

    def _relative(self, adapt: Any, option: Hashable, source: Reversible | None) -> Reversible:
        if (adapt, option) not in self._relatives:
            made = Reversible(adapt(self.function, option), self.backend, source)
            self._relatives[adapt, option] = made
        return self._relatives[adapt, option]

    def taking(self, keywords: Iterable[str]) -> Reversible:
        """The same, with these keyword arguments after the positional ones."""
        names = tuple(keywords)
        return self._relative(_by_position, names, None) if names else self

    def backward(self, argnums: Positions) -> Reversible:
        """Its seed is a cotangent, and it gives the gradients."""
        return self._relative(_pulled_back, argnums, self)

    def forward(self) -> Reversible:
        """Its seeds are `tangents_for` the arguments, and it gives the tangent of the result."""
        return self._relative(_pushed_forward, None, self)

    def batched(self, args: tuple[Any, ...], mapped: Collection[Path]) -> Reversible:
        """For when the leaves `mapped` of `args` have a first axis of examples."""
        axes = only(args, dict.fromkeys(mapped, 0))
        return self._along(tuple(normal_axes(x) if numbers_in(x) else None for x in axes))

    def _along(self, in_axes: tuple[Any, ...]) -> Reversible:
        source, own = self.source, in_axes[2:]
        if source and any(axes is not None for axes in own):
            source = source._along(own)
        return self._relative(_mapped, in_axes, source)

    def require_same_outputs(self, args: tuple[Any, ...], rounding: float) -> None:
        """Of the source, which runs again here. Each of its programs may round in its own way."""
        source = self.source
        if source is None:
            return
        for argnums in reversed(list(source._derivatives) or [()]):
            if are_equal(args[1], source.vjp(args[2:], argnums)[0], rounding):
                return
        reason = (
            "this derivative runs the function again, which gave another result the second time"
        )
        hint = "pass random numbers, and anything that changes between calls, as arguments"
        raise UnsupportedError(reason, hint=hint)

    def __reduce__(self) -> Any:
        return Reversible, (self.function, self.backend)


def is_numeric(leaf: Any) -> bool:
    return isinstance(leaf, int | float | complex | np.number | np.bool_ | np.ndarray)


def numbers_in(tree: Any) -> dict[Path, Any]:
    return {path: leaf for path, leaf in leaves(tree).items() if is_numeric(leaf)}


def holders_of(paths: Iterable[Path]) -> Positions:
    """The arguments in which these leaves of the tuple of arguments lie."""
    return tuple(sorted({int(path[0].strip("[]")) for path in paths}))


def tangents_for(args: tuple[Any, ...], moving: Mapping[Path, Any]) -> tuple[Any, ...]:
    """An argument in which nothing moves has None."""
    argnums = holders_of(moving)
    return tuple(x if k in argnums else None for k, x in enumerate(only(args, moving)))


def by_path(gradients: Iterable[Any], argnums: Positions) -> dict[Path, Any]:
    """The leaves of a pullback's result, under their paths in the tuple of arguments."""
    return leaves(dict(zip(argnums, gradients, strict=True)))


def plain(array: Any) -> Any:
    """An array as NumPy code expects it: with no axes, a number."""
    array = np.asarray(array)
    return array if array.ndim else array[()]


def are_equal(first: Any, second: Any, rounding: float) -> bool:
    """`first` has been through another library, whose floats may be narrower than NumPy's."""
    again = leaves(second)
    return all(
        np.allclose(array, np.asarray(again[path], np.asarray(array).dtype), rounding, 0, True)
        for path, array in numbers_in(first).items()
    )
