"""Dense systems, decompositions and the exponential."""

import math
import sys
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from s2sad.errors import UnsupportedError
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.registry import implements, native
from s2sad.library.intrinsics import fixed, host_call, primitive, refuse, static
from s2sad.library.numpy._arguments import refuse_unless
from s2sad.library.numpy._optional import when_needed
from s2sad.library.numpy.linalg._stacks import (
    adjoint,
    identities,
    mirrored,
    solution,
    square_layers,
    square_matrices,
    unstacked,
)
from s2sad.library.numpy.linalg.decompositions import eigenpairs
from s2sad.library.numpy.linalg.solving import solved
from s2sad.primitives import decompositions, functions, linalg

# Taylor's series of exp(a) - 1 to this degree is exact in double precision up to this norm. Unlike
# a Padé approximant it needs no pivoting, which would mix large entries into small ones.
_SERIES = (0.0, *(1 / math.factorial(k) for k in range(1, 21)))
_REACH = 1.3


@native
def _original(cx: Context, name: str) -> Any:
    return getattr(sys.modules["scipy.linalg"], name)


@native
def _result_type(cx: Context, name: str, *operands: Any) -> Any:
    """SciPy's promotion differs from one function to the next, so the function is asked."""
    return computed(
        _original.run(cx, name), *(np.eye(2, dtype=x.type.dtype) for x in operands)
    ).dtype


def _promoted(name: str, a: Any) -> Any:
    return np.asarray(a, _result_type(name, a))


def _checked(a: Any, check_finite: Any) -> Any:
    return np.asarray_chkfinite(a) if check_finite else np.asarray(a)


def _square(a: Any, check_finite: Any) -> Any:
    a = _checked(a, check_finite)
    if a.ndim < 2:
        refuse("this takes a matrix here, not a number or a vector", "use np.atleast_2d")
    return square_matrices(a, ValueError)


def _solution(solver: Any, a: Any, b: Any, dtype: Any) -> Any:
    if b.ndim == 0:
        refuse("the right-hand side is a vector or a matrix here", "use np.atleast_1d")
    return solution(solver, a, b, dtype)


def _substituted(a: Any, b: Any, lower: Any, trans: Any = 0, unit: Any = False) -> Any:
    """Of layers. `trans` is LAPACK's: 1 for the transpose, 2 for the conjugate transpose."""
    a = a.conj() if trans == 2 else a
    return primitive(
        linalg.triangular_solve, a, b, lower=bool(lower), transposed=trans > 0, unit=bool(unit)
    )


def _by_cholesky(factor: Any, b: Any, lower: Any) -> Any:
    half = _substituted(factor, b, lower, 0 if lower else 2)
    return _substituted(factor, half, lower, 2 if lower else 0)


def _trans_code(trans: Any) -> Any:
    trans = static(trans, "`trans`")
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError("trans must be one of 0, 1, 2, 'N', 'T' and 'C'")
    return "NTC".index(trans) if isinstance(trans, str) else trans


@implements("scipy.linalg.solve_triangular")
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    a, b = _square(a, check_finite), _checked(b, check_finite)
    form = static(lower), _trans_code(trans), static(unit_diagonal)
    steps = np.arange(a.shape[-1])
    if not unit_diagonal and b.size > 0 and np.sum(a[..., steps, steps] == 0) > 0:
        raise LinAlgError("singular matrix: there is a zero on the diagonal")
    dtype = _result_type("solve_triangular", a, b)
    return _solution(lambda a, b: _substituted(a, b, *form), a, b, dtype)


@implements("scipy.linalg.cholesky")
def cholesky(a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    a = _square(a, check_finite)
    return np.linalg.cholesky(_promoted("cholesky", a), upper=not static(lower))


@native
def _keeps_other_triangle(cx: Context) -> bool:
    """LAPACK leaves it as it was, and newer versions of SciPy then clear it."""
    return bool(_original.run(cx, "cho_factor")(np.eye(2) + 1)[0][1, 0])


@implements("scipy.linalg.cho_factor")
def cho_factor(
    a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> Any:
    factor = cholesky(a, lower, check_finite=check_finite)
    if not _keeps_other_triangle():
        return factor, lower
    return mirrored(factor, static(lower), lambda _: np.asarray(a, factor.dtype)), lower


@implements("scipy.linalg.cho_solve")
def cho_solve(c_and_lower: Any, b: Any, overwrite_b: Any = False, check_finite: Any = True) -> Any:
    factor, lower = c_and_lower
    factor, b, lower = _square(factor, check_finite), _checked(b, check_finite), static(lower)
    dtype = _result_type("solve_triangular", factor, b)
    return _solution(lambda a, b: _by_cholesky(a, b, lower), factor, b, dtype)


@implements("scipy.linalg.solve")
def solve(
    a: Any,
    b: Any,
    lower: Any = False,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    assume_a: Any = None,
    transposed: Any = False,
) -> Any:
    a, b, lower = _square(a, check_finite), _checked(b, check_finite), static(lower)
    dtype = _result_type("solve", a, b)
    if static(transposed) and dtype.kind == "c":
        raise NotImplementedError("a transposed system cannot be complex")
    if assume_a in ("pos", "positive definite"):
        factor = cholesky(a, lower, check_finite=False)
        return _solution(lambda a, b: _by_cholesky(a, b, lower), factor, b, dtype)
    if assume_a in ("lower triangular", "upper triangular"):
        lower = assume_a == "lower triangular"
        return solve_triangular(a, b, int(transposed), lower, check_finite=False)
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        a = mirrored(a, lower, np.matrix_transpose if assume_a.startswith("sym") else adjoint)
    elif assume_a not in (None, "gen", "general"):
        return host_call(_original("solve"), a, b, assume_a=assume_a, transposed=transposed)
    return _solution(solved, a.mT if transposed else a, b, dtype)


@implements("scipy.linalg.inv")
def inv(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.inv(_promoted("inv", _square(a, check_finite)))


@implements("scipy.linalg.det")
def det(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.det(_promoted("det", _square(a, check_finite)))


def _one_matrix(a: Any, check_finite: Any) -> Any:
    if np.ndim(a) != 2:
        refuse("LU factors are supported for one matrix at a time", "use np.linalg.solve")
    return _square(a, check_finite)


def _row_order(pivots: Any) -> Any:
    order = np.arange(len(pivots))
    for row in range(len(pivots)):
        order[row], order[pivots[row]] = order[pivots[row]], order[row]
    return order


@implements("scipy.linalg.lu_factor")
def lu_factor(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    a = np.asarray(a)
    if a.ndim == 2 and a.shape[0] != a.shape[1]:
        raise UnsupportedError("LU factors are supported for square matrices only")
    a = _one_matrix(a, check_finite)
    dtype = _result_type("cholesky", a)
    factors, pivots, _ = primitive(linalg.lu, square_layers(a, dtype))
    pivots = pivots[0] - 1
    reordered = square_layers(a[_row_order(pivots)], dtype)
    return unstacked(primitive(decompositions.packed_lu, reordered, factors), (), dtype), pivots


@when_needed("linalg.lu")
def lu(a: Any, permute_l: Any = False, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    if np.ndim(a) == 2:
        refuse_unless(len(a) == np.shape(a)[1], "LU factors are supported for square matrices only")
    packed, pivots = lu_factor(a, False, check_finite)
    one = np.eye(len(packed), dtype=packed.real.dtype)
    p, lower, upper = one[:, _row_order(pivots)], np.tril(packed, -1) + one, np.triu(packed)
    return (p @ lower, upper) if static(permute_l) else (p, lower, upper)


@implements("scipy.linalg.lu_solve")
def lu_solve(
    lu_and_piv: Any, b: Any, trans: Any = 0, overwrite_b: Any = False, check_finite: Any = True
) -> Any:
    packed, pivots = lu_and_piv
    packed, b, trans = _one_matrix(packed, False), _checked(b, check_finite), _trans_code(trans)
    order = _row_order(np.asarray(pivots))

    def substituted(a: Any, b: Any) -> Any:
        if trans == 0:
            return _substituted(a, _substituted(a, b[:, order], True, 0, True), False)
        x = np.empty(b.shape, b.dtype)
        x[:, order] = _substituted(a, _substituted(a, b, False, trans), True, trans, True)
        return x

    return _solution(substituted, packed, b, _result_type("solve_triangular", packed, b))


@implements("scipy.linalg.eigvalsh")
def eigvalsh(a: Any, b: Any = None, *, lower: Any = True, check_finite: Any = True) -> Any:
    return eigh(a, b, lower=lower, eigvals_only=True, check_finite=check_finite)


@implements("scipy.linalg.eigh")
def eigh(
    a: Any, b: Any = None, *, lower: Any = True, eigvals_only: Any = False, check_finite: Any = True
) -> Any:
    a, lower, eigvals_only = _square(a, check_finite), static(lower), static(eigvals_only)
    dtype = _result_type("cholesky", a)
    half: Any = "L" if lower else "U"
    if b is not None:
        factor = np.linalg.cholesky(mirrored(_square(b, check_finite), lower))
        a = solve_triangular(factor, mirrored(a, lower), 0, True, check_finite=False)
        a = solve_triangular(factor, adjoint(a), 0, True, check_finite=False)
        dtype = a.dtype
    if eigvals_only:
        return np.linalg.eigvalsh(np.asarray(a, dtype), half)
    if b is None:
        return eigenpairs(np.asarray(a, dtype), half, decompositions.scipy_eigh)
    values, vectors = np.linalg.eigh(a, half)
    return values, solve_triangular(factor, vectors, 2, True, check_finite=False)


@implements("scipy.linalg.svd")
def svd(
    a: Any,
    full_matrices: Any = True,
    compute_uv: Any = True,
    overwrite_a: Any = False,
    check_finite: Any = True,
) -> Any:
    a = _checked(a, check_finite)
    found = np.linalg.svd(_promoted("cholesky", a), full_matrices, compute_uv)
    return (*found,) if static(compute_uv) else found


@implements("scipy.linalg.svdvals")
def svdvals(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return svd(a, False, False, check_finite=check_finite)


@implements("scipy.linalg.qr")
def qr(a: Any, overwrite_a: Any = False, *, mode: Any = "full", check_finite: Any = True) -> Any:
    a = _checked(a, check_finite)
    if mode not in ("full", "economic", "r"):
        return host_call(_original("qr"), a, mode=mode)
    a = _promoted("cholesky", a)
    q, r = np.linalg.qr(a, "reduced" if mode == "economic" else "complete")
    return (r,) if mode == "r" else (q, r)


@implements("scipy.linalg.pinv")
def pinv(a: Any, *, rtol: Any = None, check_finite: Any = True) -> Any:
    a = _checked(a, check_finite)
    if rtol is not None and rtol < 0:
        raise ValueError("atol and rtol values must be positive.")
    return np.linalg.pinv(_promoted("cholesky", a), rtol=rtol)


def _exponential_less_one(a: Any) -> Any:
    """Of layers within `_REACH`, by Horner's rule in the fourth power."""
    second, one, series = a @ a, identities(a), np.array(_SERIES)
    third, fourth = second @ a, second @ second
    total = _SERIES[-1] * fourth
    for k in range(len(_SERIES) - 5, -1, -4):
        total = total + series[k] * one + series[k + 1] * a
        total = total + series[k + 2] * second + series[k + 3] * third
        if k > 0:
            total = fourth @ total
    return total


@implements("scipy.linalg.expm")
def expm(A: Any) -> Any:
    """By scaling and squaring, with the diagonal kept both as it is and less 1.

    Beside a fast rate, a slow one is scaled to almost nothing, and would be lost if added to 1.
    """
    if np.ndim(A) < 2 and np.size(A) != 1:
        raise LinAlgError("The input array must be at least two-dimensional")
    given = square_matrices(np.reshape(A, (1, 1)) if np.ndim(A) < 2 else A)
    dtype = _result_type("expm", given)
    a = square_layers(given, dtype)
    a = np.where(a == -np.inf, -1e100, a)  # a decay that is over at once
    size = np.max(np.sum(np.abs(a), 1), 1, initial=0.0)
    halvings = np.maximum(np.frexp(size / _REACH)[1], 0)[:, None]
    rest = _exponential_less_one(a * 0.5 ** halvings[:, None])
    on_diagonal = np.eye(a.shape[1], dtype=bool)
    excess, rest = np.sum(np.where(on_diagonal, rest, 0), 1), np.where(on_diagonal, 0, rest)
    diagonal = 1 + excess
    for step in range(np.max(halvings, initial=0)):
        paths = rest @ rest
        returns = np.sum(np.where(on_diagonal, paths, 0), 1)
        paths = paths + primitive(functions.chain, rest, diagonal[:, None] + diagonal[:, :, None])
        whole, less_one = diagonal * diagonal + returns, excess * (2 + excess) + returns
        is_near_one, is_due = np.abs(less_one) < 0.5, step < halvings
        rest = np.where(is_due[:, None] & ~on_diagonal, paths, rest)
        excess = np.where(is_due, np.where(is_near_one, less_one, whole - 1), excess)
        diagonal = np.where(is_due, np.where(is_near_one, 1 + less_one, whole), diagonal)
    return unstacked(np.where(on_diagonal, diagonal[:, None], rest), given.shape[:-2], dtype)


def _unit(a: Any) -> Any:
    """A power of two, in units of which the squares of the largest entries are in range."""
    largest = np.max(np.abs(fixed(a)), initial=0)
    usable = largest if 0 < largest < np.inf else largest.dtype.type(1)
    limit = 3 * np.finfo(a.dtype).maxexp // 4  # which leaves room for the derivatives
    return np.exp2(np.clip(np.floor(np.log2(usable)), -limit, limit))


@implements("scipy.linalg.norm")
def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: Any = False, check_finite: Any = True
) -> Any:
    a = _checked(a, check_finite)
    is_length = a.ndim == 1 and axis is None and static(ord, "the order of a norm") in (None, 2)
    if not is_length or static(keepdims) or a.dtype.char not in "fdFD":
        return np.linalg.norm(a, ord, axis, keepdims)
    unit = _unit(a)
    return float(unit * np.linalg.norm(a / unit))  # as SciPy's is
