"""What the front end must recognise of the public interface, without importing it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

MISS = object()  # what a compiled function returns for a call that it was not compiled for
MODES = ("auto", "forward", "reverse")
Argnums = int | str | tuple[int | str, ...] | None
_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_trainable(array: Any) -> bool:
    return bool(getattr(array, "requires_grad", True))


class Params:
    """The arrays given as `params`, which count by identity."""

    def __init__(self, arrays: Iterable[Any]) -> None:
        if isinstance(arrays, np.ndarray) or not isinstance(arrays, Iterable):
            raise TypeError("params must be a list of arrays, such as module.parameters()")
        self.arrays = tuple(arrays)
        # Where they have been seen, for `frontend.derivatives.parameters`.
        self.routes: list[tuple[Any, Any, list[Hashable]]] = []
        self.places: dict[Hashable, Any] = {}
        for array in self.arrays:
            if not isinstance(array, np.ndarray):
                raise TypeError(f"params must hold arrays, not {type(array).__name__}")
            if array.dtype.kind not in "fc" and is_trainable(array):
                raise TypeError(f"params must hold arrays of floats, not of {array.dtype}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Params) and [*map(id, self.arrays)] == [*map(id, other.arrays)]

    def __hash__(self) -> int:
        return hash(tuple(map(id, self.arrays)))


@dataclass(frozen=True)
class AxesByName:
    """Axes for the parts of a dict or a dataclass. Those for a sequence are a tuple."""

    items: tuple[tuple[Any, Any], ...]


@dataclass(frozen=True)
class Batching:
    in_axes: Any
    out_axes: Any
    bound: int = 0  # leading arguments, such as `self`, that `in_axes` does not count


@dataclass(frozen=True)
class Request:
    """A transform of a function, with its options.

    kind        called as                       returns
    "grad"      f's arguments                   the gradient
    "value_and_grad"                            (value, gradient)
    "jit"                                       f's result
    "vmap"      those, with an axis more        likewise
    "vjp"                                       (result, pullback)
    "jvp"       those, and `tangents=`          (result, its tangent)
    "jacobian"  f's arguments                   for each leaf of the result, one for each input
    "hessian"                                   the Jacobian of the gradient
    "hvp"       with a direction after argnums  the derivative of the gradient along it

    The steps of a sparse Jacobian see all inputs, and all outputs, as one vector each:

    "pattern"   f's arguments                   the graph of `autodiff.sparsity`, and the sizes
    "path"      likewise                        what that graph follows from
    "columns"   those, and a matrix `tangents=` the Jacobian times that, for each output
    "rows"      likewise                        the transposed Jacobian times that
    """

    kind: str
    argnums: Argnums = 0
    has_aux: bool = False
    name: str | None = None
    tangents: str = "tangents"  # the keyword, which is longer if f has a parameter of this name
    params: Params | None = None
    mode: str = "auto"  # of a Jacobian
    is_repeat: bool = False  # another run of the same call has its effects, and its forward sweep
    is_kernel: bool = False  # the function is the body of the user's CUDA kernel
    batching: Batching | None = None

    @property
    def is_plain(self) -> bool:
        """Whether it takes no derivative, so that the function works on the caller's own arrays."""
        return self.kind in ("jit", "vmap")

    @property
    def seed_keyword(self) -> str | None:
        return self.tangents if self.kind in ("jvp", "columns", "rows") else None

    def for_method(self) -> Request:
        """The same request for a function whose first argument is `self`, which is not counted."""

        def shifted(argnum: int | str) -> int | str:
            return argnum + 1 if isinstance(argnum, int) and argnum >= 0 else argnum

        argnums = self.argnums
        if argnums is not None:
            argnums = (
                tuple(map(shifted, argnums)) if isinstance(argnums, tuple) else shifted(argnums)
            )
        batching = self.batching and replace(self.batching, bound=self.batching.bound + 1)
        return replace(self, argnums=argnums, batching=batching)


class Transformed:
    """The base of derivative objects."""

    function: Callable[..., Any]
    request: Request


class Ruled:
    """The base of functions that have the user's own derivative: a "vjp" or a "jvp" `rule`."""

    function: Callable[..., Any]
    rule: Callable[..., Any]
    kind: str


# What `register` has been given, and a token that changes with it.
REPLACEMENTS: dict[Any, Callable[..., Any]] = {}
REPLACEMENTS_VERSION = [object()]


def replacement_for(thing: Any) -> Callable[..., Any] | None:
    is_candidate = REPLACEMENTS and callable(thing) and isinstance(thing, Hashable)
    return REPLACEMENTS.get(thing) if is_candidate else None


# Public functions that the front end lowers itself when differentiated code calls them.
INTRINSICS: set[Callable[..., Any]] = set()


def intrinsic(function: _Function) -> _Function:
    INTRINSICS.add(function)
    return function
