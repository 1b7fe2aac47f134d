"""Jacobians, Hessians, and the product of a Hessian with a vector."""

from __future__ import annotations

from typing import Any

from s2sad.markers import MODES, Argnums, Request, intrinsic
from s2sad.transforms.api import Function, normal_argnums
from s2sad.transforms.derivative import Derivative
from s2sad.transforms.sparse import SparseDerivative


def _derive(f: Function | None, request: Request, sparse: bool, backend: str) -> Any:
    make = SparseDerivative if sparse else Derivative
    if f is None:
        return lambda function: make(function, request, backend)
    return make(f, request, backend)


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
    return _derive(f, Request("jacobian", normal_argnums(argnums), mode=mode), sparse, backend)


@intrinsic
def hessian(
    f: Function | None = None, argnums: Argnums = 0, *, sparse: bool = False, backend: str = "auto"
) -> Any:
    """The Hessian of `f`, or of the sum of its entries, of shape `arg.shape + arg.shape`."""
    return _derive(f, Request("hessian", normal_argnums(argnums)), sparse, backend)


@intrinsic
def hvp(f: Function | None = None, *, backend: str = "auto") -> Any:
    """`h(x, v, *rest)`: the Hessian of `f(x, *rest)` times `v`, as SciPy's `hessp` wants it."""
    return _derive(f, Request("hvp", 0), False, backend)
