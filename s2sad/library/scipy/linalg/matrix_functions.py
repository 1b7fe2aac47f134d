"""Roots, logarithms and powers of matrices. SciPy finds the value, which may be complex."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, orders, primitive, rolled
from s2sad.library.numpy._arguments import inexact, refuse_unless
from s2sad.library.numpy._optional import when_needed
from s2sad.library.numpy.linalg._corrections import (
    array_like,
    corrected,
    like,
    on_constants,
)
from s2sad.library.numpy.linalg._stacks import adjoint, layers, square_matrices, unstacked
from s2sad.library.scipy._solving import scipys
from s2sad.library.scipy.linalg._schur import Sylvester, schur
from s2sad.library.scipy.linalg.dense import expm
from s2sad.primitives import structured

_TERMS, _REACH = 12, 1 / 32  # the series of exp and log are exact to this degree, up to this norm


def _refuse_branch_points(values: Any, is_real: Any) -> None:
    """A real matrix keeps a simple eigenvalue on the cut. Any other would leave it, and jump."""
    sizes = np.abs(values)
    is_zero = ~(sizes > 1e-14 * np.max(sizes, 1, keepdims=True, initial=0.0))
    is_on_cut = (values.real < 0) & (np.abs(values.imag) <= 1e-7 * sizes)
    close = np.sum(np.abs(values[:, :, None] - values[:, None]) <= 1e-6 * sizes[:, None], 1)
    reason = "this function of a matrix has no derivative at an eigenvalue of 0, or on its cut"
    refuse_unless(not np.any(is_zero | is_on_cut & (close > int(is_real))), reason)


@when_needed("linalg.sqrtm")
def sqrtm(A: Any) -> Any:
    a = square_matrices(inexact(A))
    found = on_constants(array_like(a), scipys("linalg.sqrtm"), a)
    if not orders():
        return found
    equation = Sylvester(found, is_same=True)
    _refuse_branch_points(np.diagonal(equation.s, 0, 1, 2) ** 2, a.dtype.kind == "f")
    return corrected(found, lambda x: equation.solve(x @ x - a))


def _root(square: Any, known: Any) -> Any:
    """Of layers whose values are triangular."""
    return corrected(
        known, lambda x: primitive(structured.sylvester, x @ x - square, known.copy(), known.copy())
    )


def _logarithm(a: Any, found: Any) -> Any:
    """By inverse scaling and squaring, with the roots that belong to the logarithm `found`."""
    logarithm, basis = schur(found)
    _refuse_branch_points(np.exp(np.diagonal(logarithm, 0, 1, 2)), a.dtype.kind == "f")
    size = np.max(np.sum(np.abs(logarithm), 1), initial=0.0)
    count, one = max(int(np.frexp(size / _REACH)[1]), 0), np.eye(a.shape[-1], dtype=complex)
    small, power = logarithm * 0.5**count, one + np.zeros_like(logarithm)
    for k in rolled(0, _TERMS):
        power = one + small @ power / (_TERMS - k)
    roots = np.empty((count, *power.shape), complex)
    for k in range(count):
        roots[count - 1 - k], power = power, power @ power
    x = adjoint(basis) @ layers(a, np.complex128) @ basis
    for k in range(count):
        x = _root(x, roots[k].copy())
    excess, total = x - one, np.zeros_like(x)
    for k in rolled(0, _TERMS):
        total = excess @ (one / (_TERMS - k) - total)
    return unstacked(2.0**count * basis @ total @ adjoint(basis), a.shape[:-2], np.complex128)


@when_needed("linalg.logm")
def logm(A: Any) -> Any:
    a = square_matrices(inexact(A))
    found = on_constants(array_like(a), scipys("linalg.logm"), a)
    return like(found, _logarithm(a, found)) if orders() else found


@when_needed("linalg.fractional_matrix_power")
def fractional_matrix_power(A: Any, t: Any) -> Any:
    a = square_matrices(inexact(A))
    found = on_constants(array_like(a), scipys("linalg.fractional_matrix_power"), a, fixed(t))
    return like(found, expm(t * logm(a))) if orders() else found


@when_needed("linalg.polar")
def polar(a: Any, side: Any = "right") -> Any:
    if side not in ("right", "left"):
        raise ValueError("`side` must be either 'right' or 'left'")
    u, values, vt = np.linalg.svd(np.asarray_chkfinite(a), full_matrices=False)
    basis = adjoint(vt) if side == "right" else u
    return u @ vt, (basis * values[..., None, :]) @ adjoint(basis)
