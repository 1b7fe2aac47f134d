"""Ways to control a derivative from inside the function. In a plain call they change no value."""

from __future__ import annotations

import functools
import operator
import types
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

import numpy as np

from s2sad.markers import REPLACEMENTS, REPLACEMENTS_VERSION, Ruled, intrinsic
from s2sad.transforms.pickling import name_in_module
from s2sad.transforms.signatures import check_callable
from s2sad.transforms.trees import map_leaves

_T = TypeVar("_T")


def _copied(tree: _T) -> _T:
    """Differentiated code works on a copy, so a plain call must too, in case either is written."""

    def copy(_: Any, leaf: Any) -> Any:
        return leaf.copy() if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "fc" else leaf

    copied: _T = map_leaves(copy, tree)
    return copied


@intrinsic
def stop_gradient(x: _T, only: Collection[str] | None = None) -> _T:
    """`x`, as a constant for every derivative, or for those whose `name` is in `only`."""
    return _copied(x)


@intrinsic
def on_gradient(x: _T, hook: Callable[[Any], Any]) -> _T:
    """`x`. In the reverse pass, its cotangent `g` becomes `hook(g)`."""
    return _copied(x)


@intrinsic
def checkpointed(iterable: Iterable[_T], snapshots: int | None = None) -> Iterable[_T]:
    """A loop over this is reversed from `snapshots` saved states, a segment at a time.

    The default is about the square root of the number of iterations.
    """
    if snapshots is not None and operator.index(snapshots) < 1:
        raise ValueError(f"snapshots must be at least 1, not {snapshots}")
    return iterable


class FunctionWithRule(Ruled):
    def __init__(self, function: Callable[..., Any], rule: Callable[..., Any], kind: str) -> None:
        check_callable(function)
        check_callable(rule)
        functools.update_wrapper(self, function, updated=())
        self.function, self.rule, self.kind = function, rule, kind

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return _copied(self.function(*args, **keywords))

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        return name_in_module(self) or (FunctionWithRule, (self.function, self.rule, self.kind))


@intrinsic
def custom_vjp(f: Callable[..., Any], backward: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, whose derivative is `backward(cotangent, out, *args)`: an entry or None for each."""
    return FunctionWithRule(f, backward, "vjp")


@intrinsic
def custom_jvp(f: Callable[..., Any], tangent: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, whose derivative is `tangent(tangents, out, *args)`, which is linear in `tangents`."""
    return FunctionWithRule(f, tangent, "jvp")


def register(function: Callable[..., Any], implementation: Callable[..., Any] | None = None) -> Any:
    """Wherever differentiated code calls `function`, compile `implementation` in its place.

    That is plain Python, or a `custom_vjp` or `custom_jvp`. Inside it, `function` is the original.
    With one argument, this is a decorator.
    """
    check_callable(function)

    def decorate(given: _T) -> _T:
        register(function, given)  # type: ignore[arg-type]
        return given

    if implementation is None:
        return decorate
    check_callable(implementation)
    REPLACEMENTS[function], REPLACEMENTS_VERSION[0] = implementation, object()
    return None
