"""Predicates, and reductions of truth values."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements, method
from s2sad.library.intrinsics import fixed, host_call
from s2sad.library.numpy._arguments import numeric, operand
from s2sad.library.numpy._makers import has_objects


def _truth(a: Any) -> Any:
    a = numeric(a)
    return a if a.dtype.kind == "b" else a != 0


@method(np.ndarray, "any")
@implements(np.any)
def any_true(a: Any, axis: Any = None, *, keepdims: Any = False, where: Any = True) -> Any:
    return np.sum(_truth(a), axis, keepdims=keepdims, where=where) != 0


@method(np.ndarray, "all")
@implements(np.all)
def all_true(a: Any, axis: Any = None, *, keepdims: Any = False, where: Any = True) -> Any:
    return np.sum(~_truth(a), axis, keepdims=keepdims, where=where) == 0


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.sum(_truth(a), axis, keepdims=keepdims)


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    a, b = operand(a), 1.0 * operand(b)
    close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (fixed(a) == fixed(b))
    return close | np.isnan(a) & np.isnan(b) if equal_nan else close


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    if a1 is None or a2 is None:
        return a1 is a2
    a1, a2 = numeric(a1), numeric(a2)
    if a1.shape != a2.shape:
        return False
    return bool(np.all((a1 == a2) | np.isnan(a1) & np.isnan(a2) if equal_nan else a1 == a2))


@implements(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> Any:
    a1, a2 = numeric(a1), numeric(a2)
    fits = True
    for m, n in zip(a1.shape[::-1], a2.shape[::-1], strict=False):
        fits = fits & ((m == n) | (m == 1) | (n == 1))
    return fits and bool(np.all(a1 == a2))


@implements(np.isposinf)
def isposinf(x: Any) -> Any:
    return np.isinf(x) & ~np.signbit(x)


@implements(np.isneginf)
def isneginf(x: Any) -> Any:
    return np.isinf(x) & np.signbit(x)


@implements(np.iscomplexobj)
def iscomplexobj(x: Any) -> Any:
    return not has_objects(x) and numeric(x).dtype.kind == "c"


@implements(np.isrealobj)
def isrealobj(x: Any) -> Any:
    return not iscomplexobj(x)


@implements(np.iscomplex)
def iscomplex(x: Any) -> Any:
    return np.not_equal(numeric(x).imag, 0)


@implements(np.isreal)
def isreal(x: Any) -> Any:
    return np.equal(numeric(x).imag, 0)


@implements(np.real_if_close)
def real_if_close(a: Any, tol: Any = 100) -> Any:
    return host_call(np.real_if_close, a, tol) if iscomplexobj(a) else np.asarray(a)
