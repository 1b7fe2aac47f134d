"""The transforms. Each may also be called inside a function that is being differentiated."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from types import BuiltinMethodType, MethodType
from typing import Any, overload

from s2sad.markers import Argnums, Params, Request, intrinsic
from s2sad.transforms.derivative import Derivative
from s2sad.transforms.signatures import unused_keyword

Function = Callable[..., Any]
Decorator = Callable[[Function], Derivative]


def _derive(f: Function | None, request: Request, backend: str) -> Any:
    if f is None:
        return lambda function: Derivative(function, request, backend)
    return Derivative(f, request, backend)


def normal_argnums(argnums: Any) -> Any:
    return tuple(argnums) if isinstance(argnums, list | range) else argnums


def _gradient(
    kind: str, argnums: Any, has_aux: bool, params: Iterable[Any] | None, name: str | None
) -> Request:
    chosen = None if params is None else Params(params)
    return Request(kind, normal_argnums(argnums), has_aux, name, params=chosen)


@overload
def grad(
    f: Function,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    params: Iterable[Any] | None = None,
    name: str | None = None,
    backend: str = "auto",
) -> Derivative: ...
@overload
def grad(
    f: None = None,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    params: Iterable[Any] | None = None,
    name: str | None = None,
    backend: str = "auto",
) -> Decorator: ...
@intrinsic
def grad(
    f: Function | None = None,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    params: Iterable[Any] | None = None,
    name: str | None = None,
    backend: str = "auto",
) -> Any:
    """The gradient of `f`, or of the sum of its entries if it is not a number.

    `argnums` is a position, a parameter's name, or a tuple of them, which gives a tuple.
    With `has_aux`, `f` returns `(value, aux)` and the derivative gives `(gradient, aux)`.
    `params` lists arrays that `f` reaches by itself, such as a module's parameters. The gradient
    is then `(by the arguments, by each of params)`, or only the latter if `argnums` is None.
    `name` lets `stop_gradient` single this derivative out. Also works as `@grad` and `@grad(...)`.
    """
    return _derive(f, _gradient("grad", argnums, has_aux, params, name), backend)


@overload
def value_and_grad(
    f: Function,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    params: Iterable[Any] | None = None,
    name: str | None = None,
    backend: str = "auto",
) -> Derivative: ...
@overload
def value_and_grad(
    f: None = None,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    params: Iterable[Any] | None = None,
    name: str | None = None,
    backend: str = "auto",
) -> Decorator: ...
@intrinsic
def value_and_grad(
    f: Function | None = None,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    params: Iterable[Any] | None = None,
    name: str | None = None,
    backend: str = "auto",
) -> Any:
    """As `grad`, but the derivative gives `(value, gradient)`, or `((value, aux), gradient)`."""
    return _derive(f, _gradient("value_and_grad", argnums, has_aux, params, name), backend)


@overload
def jit(f: Function, *, backend: str = "auto") -> Derivative: ...
@overload
def jit(f: None = None, *, backend: str = "auto") -> Decorator: ...
@intrinsic
def jit(f: Function | None = None, *, backend: str = "auto") -> Any:
    """`f` itself, through the same compiler. It writes into its arguments as `f` does."""
    return _derive(f, Request("jit", None), backend)


class _ByIdentity:
    """A function as a key. Callable objects may compare equal and yet compute different things."""

    def __init__(self, f: Function) -> None:
        self.f = f
        # A method is made anew at each fetch, and compares its instance by identity.
        self._key = f if isinstance(f, MethodType | BuiltinMethodType) else id(f)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


@functools.lru_cache(maxsize=32)
def _remembered(function: _ByIdentity, request: Request, backend: str) -> Derivative:
    return Derivative(function.f, request, backend)


def _reused(f: Function, request: Request, backend: str) -> Derivative:
    """`vjp` and `jvp` are given the function anew each time, and should not compile it anew."""
    return _remembered(_ByIdentity(f), request, backend)


@intrinsic
def vjp(
    f: Function, *args: Any, argnums: Any = ..., backend: str = "auto"
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`(f(*args), pullback)`. `pullback(cotangent)` gives a tuple, with an entry per argnum."""
    from s2sad.transforms.pullback import Pullback

    argnums = tuple(range(len(args))) if argnums is ... else normal_argnums(argnums)
    request = Request("vjp", argnums if isinstance(argnums, tuple) else (argnums,))
    outcome = _reused(f, request, backend).run(args, {})
    return outcome.result, Pullback(outcome)


def forward_derivative(f: Function, argnums: Argnums, backend: str = "auto") -> Derivative:
    """What `jvp` calls: it takes the arguments of `f`, and a tuple `tangents` by keyword."""
    argnums = argnums if isinstance(argnums, tuple) or argnums is None else (argnums,)
    return _reused(f, Request("jvp", argnums, tangents=unused_keyword(f)), backend)


@intrinsic
def jvp(
    f: Function, primals: Sequence[Any], tangents: Sequence[Any], *, backend: str = "auto"
) -> tuple[Any, Any]:
    """`f(*primals)` and its derivative along `tangents`, in which None means constant."""
    if not all(isinstance(group, tuple | list) for group in (primals, tangents)):
        raise TypeError("primals and tangents must be tuples, with an entry for each argument")
    if len(primals) != len(tangents):
        raise ValueError(f"there are {len(primals)} primals but {len(tangents)} tangents")
    moving = tuple(k for k, tangent in enumerate(tangents) if tangent is not None)
    derivative = forward_derivative(f, moving, backend)
    given = {derivative.request.tangents: tuple(tangents[k] for k in moving)}
    result: tuple[Any, Any] = derivative(*primals, **given)
    return result
