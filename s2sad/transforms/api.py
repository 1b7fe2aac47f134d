"""The transforms. Each may also be called inside a function that is being differentiated."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from types import BuiltinMethodType, MethodType
from typing import Any, TypedDict, Unpack, overload

from s2sad.markers import MODES, Argnums, Batching, Params, Request, intrinsic
from s2sad.transforms.derivative import Derivative
from s2sad.transforms.signatures import as_tuple, normal_argnums, normal_axes, unused_keyword
from s2sad.transforms.sparse import SparseDerivative

Function = Callable[..., Any]
Decorator = Callable[[Function], Derivative]


class _Options(TypedDict, total=False):
    has_aux: bool
    params: Iterable[Any] | None
    name: str | None
    backend: str


def _derive(f: Function | None, request: Request, backend: str, sparse: bool = False) -> Any:
    make = SparseDerivative if sparse else Derivative
    decorate = functools.partial(make, request=request, backend=backend)
    return decorate if f is None else decorate(f)


def _gradient(
    kind: str, argnums: Any, has_aux: bool, params: Iterable[Any] | None, name: str | None
) -> Request:
    chosen = None if params is None else Params(params)
    return Request(kind, normal_argnums(argnums), has_aux, name, params=chosen)


@overload
def grad(f: Function, argnums: Argnums = 0, **_: Unpack[_Options]) -> Derivative: ...
@overload
def grad(f: None = None, argnums: Argnums = 0, **_: Unpack[_Options]) -> Decorator: ...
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
def value_and_grad(f: Function, argnums: Argnums = 0, **_: Unpack[_Options]) -> Derivative: ...
@overload
def value_and_grad(f: None = None, argnums: Argnums = 0, **_: Unpack[_Options]) -> Decorator: ...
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


@intrinsic
def vmap(
    f: Function | None = None, in_axes: Any = 0, out_axes: Any = 0, *, backend: str = "auto"
) -> Any:
    """`f` for each example along an axis of its arguments, with the results stacked.

    `in_axes` is an axis, None for what all examples share, or a tuple with one of those for each
    argument. `out_axes` places the examples in the result. Either may mirror containers.
    """
    batching = Batching(normal_axes(in_axes), normal_axes(out_axes))
    return _derive(f, Request("vmap", None, batching=batching), backend)


@intrinsic
def jacobian(
    f: Function | None = None,
    argnums: Argnums = 0,
    *,
    mode: str = "auto",
    sparse: bool = False,
    backend: str = "auto",
) -> Any:
    """The Jacobian of `f`, of shape `out.shape + arg.shape`, from one sweep.

    `mode` is "forward", "reverse", or "auto" to choose by the sizes. With `sparse`, the result
    is a `scipy.sparse.csr_array` of shape `(out.size, arg.size)`.
    """
    if mode not in MODES:
        raise ValueError(f"mode must be one of {', '.join(map(repr, MODES))}, not {mode!r}")
    return _derive(f, Request("jacobian", normal_argnums(argnums), mode=mode), backend, sparse)


@intrinsic
def hessian(
    f: Function | None = None, argnums: Argnums = 0, *, sparse: bool = False, backend: str = "auto"
) -> Any:
    """The Hessian of `f`, or of the sum of its entries, of shape `arg.shape + arg.shape`."""
    return _derive(f, Request("hessian", normal_argnums(argnums)), backend, sparse)


@intrinsic
def hvp(f: Function | None = None, *, backend: str = "auto") -> Any:
    """`h(x, v, *rest)`: the Hessian of `f(x, *rest)` times `v`, as SciPy's `hessp` wants it."""
    return _derive(f, Request("hvp", 0), backend)


@dataclass(frozen=True)
class _ByIdentity:
    """A function as a key. Callable objects may compare equal and yet compute different things."""

    f: Function = field(compare=False)
    identity: Hashable


@functools.lru_cache(maxsize=32)
def _remembered(function: _ByIdentity, request: Request, backend: str) -> Derivative:
    return Derivative(function.f, request, backend)


def _reused(f: Function, request: Request, backend: str) -> Derivative:
    """`vjp` and `jvp` are given the function anew each time, and should not compile it anew."""
    # A method is made anew at each fetch, and compares its instance by identity.
    identity = f if isinstance(f, MethodType | BuiltinMethodType) else id(f)
    return _remembered(_ByIdentity(f, identity), request, backend)


@intrinsic
def vjp(
    f: Function, *args: Any, argnums: Any = ..., backend: str = "auto"
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`(f(*args), pullback)`. `pullback(cotangent)` gives a tuple, with an entry per argnum."""
    argnums = tuple(range(len(args))) if argnums is ... else normal_argnums(argnums)
    request = Request("vjp", argnums if isinstance(argnums, tuple) else (argnums,))
    return _reused(f, request, backend)._vjp(args)


def forward_derivative(f: Function, argnums: Argnums, backend: str = "auto") -> Derivative:
    """What `jvp` calls: it takes the arguments of `f`, and a tuple `tangents` by keyword."""
    request = Request("jvp", as_tuple(argnums), tangents=unused_keyword(f))
    return _reused(f, request, backend)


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
