"""Parameters, and the modules that hold them."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from s2sad.hints import looked_up


class Parameter(np.ndarray[Any, Any]):
    """A copy of `array` that `Module.parameters` lists. Arithmetic on it gives plain arrays."""

    requires_grad = True
    # NumPy gives this class to views, to `zeros_like` and to more; those are not parameters.
    _is_listed = False

    def __new__(cls, array: Any, requires_grad: bool = True) -> Self:
        given = np.asarray(array)
        if requires_grad and given.dtype.kind not in "fc":
            raise TypeError(f"a trainable parameter must hold floats, not {given.dtype}")
        made = super().__new__(cls, given.shape, given.dtype)
        made[...], made.requires_grad, made._is_listed = given, requires_grad, True
        return made

    def __array_finalize__(self, source: Any) -> None:
        self.requires_grad = getattr(source, "requires_grad", True)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array is self:  # after `+=` and the like
            return self
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def _successor(self, made: Any) -> Any:
        if isinstance(made, Parameter):
            made._is_listed = self._is_listed
        return made

    def copy(self, order: Any = "C") -> Any:
        return self._successor(super().copy(order))

    def astype(self, *args: Any, **keywords: Any) -> Any:
        return self._successor(super().astype(*args, **keywords))

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def __reduce_ex__(self, protocol: Any) -> Any:
        plain = np.asarray(self)
        return (type(self), (plain, self.requires_grad)) if self._is_listed else plain.__reduce__()


def _walk(thing: Any, seen: set[int]) -> Iterator[Any]:
    if id(thing) not in seen and isinstance(thing, Parameter | Module | list | tuple | dict):
        seen.add(id(thing))
        yield thing
        held = vars(thing) if isinstance(thing, Module) else thing
        if not isinstance(held, Parameter):
            for part in held.values() if isinstance(held, dict) else held:
                yield from _walk(part, seen)


def _modules(root: Module) -> tuple[Module, ...]:
    return tuple(thing for thing in _walk(root, set()) if isinstance(thing, Module))


def _parameters(root: Module) -> tuple[Parameter, ...]:
    found = (thing for thing in _walk(root, set()) if isinstance(thing, Parameter))
    listed = tuple(p for p in found if p._is_listed)
    for parameter in listed:  # so that a derivative can tell when one has been replaced
        if "_listed_by" not in vars(parameter):
            vars(parameter)["_listed_by"] = weakref.WeakValueDictionary()
        vars(parameter)["_listed_by"].setdefault(id(root), root)
    return listed


def _trainable_parameters(root: Module) -> tuple[Parameter, ...]:
    return tuple(p for p in _parameters(root) if p.requires_grad)


class Module:
    """Calls `forward`. Its parts are its attributes, and their lists, tuples and dicts."""

    training = True
    forward: Callable[..., Any]

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self.forward(*args, **keywords)

    __call__.__delegates_to__ = "forward"  # type: ignore[attr-defined]

    def modules(self) -> list[Module]:
        """This module and all those inside it."""
        return list(looked_up(_modules, self))

    def parameters(self) -> list[Parameter]:
        """Every parameter once, frozen and nested ones too, in order of assignment."""
        return list(looked_up(_parameters, self))

    def trainable_parameters(self) -> list[Parameter]:
        return list(looked_up(_trainable_parameters, self))

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze every parameter, or thaw it."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def train(self, mode: bool = True) -> Self:
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)


class Sequential(Module):
    """Passes its input through each layer in turn. A layer may be any function."""

    def __init__(self, *layers: Callable[[Any], Any]) -> None:
        self.layers = list(layers)

    def forward(self, input: Any) -> Any:
        for layer in self.layers:
            input = layer(input)
        return input

    def append(self, layer: Callable[[Any], Any]) -> Self:
        self.layers.append(layer)
        return self

    def __getitem__(self, index: int | slice) -> Any:
        return Sequential(*self.layers[index]) if isinstance(index, slice) else self.layers[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)
