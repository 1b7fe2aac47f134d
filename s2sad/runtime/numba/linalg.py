"""Linear algebra for Numba source, on C-contiguous stacks of float64 or complex128 matrices.

LAPACK is called directly: Numba's own `np.linalg` takes seconds to compile, and it raises.
"""

import math
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic


def fortran_routine(library: str, real: str, paired: str = "") -> Any:
    """A routine of SciPy's "blas" or "lapack", or its complex `paired` one, by default its z form.

    It takes a tuple, where a tuple inside is for the complex routine only, and returns `info`.
    """
    names, word = (real, paired or f"z{real[1:]}"), ir.IntType(32)
    for name in names:
        # An address in the machine code would keep it out of the disk cache; a symbol does not.
        address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
        binding.add_symbol(f"s2sad_{name}", address)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kinds, pointers = signature.args[0], []
        is_complex = any(getattr(kind, "dtype", None) == types.complex128 for kind in kinds)
        symbol, given = f"s2sad_{names[is_complex]}", []
        for kind, value in zip(kinds, cgutils.unpack_tuple(builder, args[0]), strict=True):
            if not isinstance(kind, types.BaseTuple):
                given.append((kind, value))
            elif is_complex:
                given += zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        for kind, value in given:
            if isinstance(kind, types.Array):
                pointers.append(context.make_array(kind)(context, builder, value).data)
            else:
                is_wide = isinstance(kind, types.Integer) and kind.bitwidth > 32
                number = builder.trunc(value, word) if is_wide else value
                pointers.append(cgutils.alloca_once_value(builder, number))
        info = cgutils.alloca_once_value(builder, word(0))
        pointers += [info] if library == "lapack" else []
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        routine = cgutils.get_or_insert_function(builder.module, prototype, symbol)
        builder.call(routine, [builder.bitcast(p, cgutils.voidptr_t) for p in pointers])
        return builder.load(info)

    return intrinsic(lambda typer, arguments: (types.int32(arguments), generate))


dtrsm = fortran_routine("blas", "dtrsm")
dgetrf = fortran_routine("lapack", "dgetrf")
dgetrs = fortran_routine("lapack", "dgetrs")
dpotrf = fortran_routine("lapack", "dpotrf")
dsyevd = fortran_routine("lapack", "dsyevd", "zheevd")
dsyevr = fortran_routine("lapack", "dsyevr", "zheevr")
dgesdd = fortran_routine("lapack", "dgesdd")
dgeqrf = fortran_routine("lapack", "dgeqrf")
dorgqr = fortran_routine("lapack", "dorgqr", "zungqr")

OPTION_A = np.uint8(ord("A"))
OPTION_L = np.uint8(ord("L"))
OPTION_N = np.uint8(ord("N"))
OPTION_R = np.uint8(ord("R"))
OPTION_S = np.uint8(ord("S"))
OPTION_T = np.uint8(ord("T"))
OPTION_U = np.uint8(ord("U"))
OPTION_V = np.uint8(ord("V"))


@njit
def transposed_matrices(a: Any) -> Any:
    """Converts to Fortran's order, and back."""
    flipped = np.empty((a.shape[0], a.shape[2], a.shape[1]), a.dtype)
    for k in range(a.shape[0]):
        for i in range(a.shape[1]):
            for j in range(a.shape[2]):
                flipped[k, j, i] = a[k, i, j]
    return flipped


@njit
def resized_matrices(a: Any, rows: int, columns: int) -> Any:
    """The top left corner of each matrix, or each matrix padded with zeros."""
    resized = np.empty((a.shape[0], rows, columns), a.dtype)
    for k in range(a.shape[0]):
        for i in range(rows):
            for j in range(columns):
                resized[k, i, j] = a[k, i, j] if i < a.shape[1] and j < a.shape[2] else 0.0
    return resized


@njit
def identity_matrices(like: Any, rows: int, columns: int) -> Any:
    ones = np.empty((len(like), rows, columns), like.dtype)
    for k in range(len(like)):
        for i in range(rows):
            for j in range(columns):
                ones[k, i, j] = i == j
    return ones


@njit
def lu_factors(a: Any) -> Any:
    """The transposes of LAPACK's packed factors, its pivots from 1, and whether U is regular."""
    count, n, _ = a.shape
    factors, pivots, regular = transposed_matrices(a), np.empty((count, n), np.int32), True
    for k in range(count if n else 0):
        regular &= dgetrf((n, n, factors[k], n, pivots[k])) == 0
    return factors, pivots, regular


@njit
def lu_solution(factors: Any, pivots: Any, b: Any, transposed: bool) -> Any:
    count, n, width = b.shape
    x, form = transposed_matrices(b), OPTION_T if transposed else OPTION_N
    for k in range(count if n else 0):
        dgetrs((form, n, width, factors[k], n, pivots[k], x[k], n))
    return transposed_matrices(x)


@njit
def triangular_solution(a: Any, b: Any, lower: bool, transposed: bool, unit: bool) -> Any:
    count, n, width = b.shape
    x = resized_matrices(b, n, width)
    # Fortran sees every matrix transposed, so it solves from the right, with the other triangle.
    half, form = OPTION_U if lower else OPTION_L, OPTION_T if transposed else OPTION_N
    diagonal, one = OPTION_U if unit else OPTION_N, a.dtype.type(1)
    for k in range(count if b.size else 0):
        dtrsm((OPTION_R, half, form, diagonal, width, n, one, a[k], n, x[k], width))
    return x


@njit
def lu_slogdet(factors: Any, pivots: Any) -> Any:
    count, n = pivots.shape
    signs, logarithms = np.empty(count, factors.dtype), np.empty(count)
    for k in range(count):
        signs[k], logarithms[k] = 1.0, 0.0
        for i in range(n):
            pivot, size = factors[k, i, i], abs(factors[k, i, i])
            is_sized = 0 < size < math.inf
            phase = pivot / size if is_sized else -1.0 if pivot.real < 0 else 1.0 * (size != 0)
            signs[k] *= phase if pivots[k, i] == i + 1 or size == 0 else -phase
            logarithms[k] += math.log(size)
    return signs, logarithms


@njit
def lu_determinants(factors: Any, pivots: Any) -> Any:
    determinants, logarithms = lu_slogdet(factors, pivots)
    for k in range(determinants.size):
        determinants[k] *= math.exp(logarithms[k])
    return determinants


@njit
def lu_cofactors(factors: Any, pivots: Any) -> Any:
    """Those of U are grown a row at a time without dividing, so a zero pivot does no harm."""
    count, n = pivots.shape
    of_upper, lower_alone = identity_matrices(factors, n, n), identity_matrices(factors, n, n)
    for k in range(count):
        minor = factors.dtype.type(1)
        for i in range(n):
            minor = minor if pivots[k, i] == i + 1 else -minor
        for row in range(n):
            for i in range(row):
                lower_alone[k, i, row] = factors[k, i, row]
                above, pivot = factors[k, row, i], factors[k, row, row]
                for j in range(i + 1):
                    of_upper[k, row, j] -= above * of_upper[k, i, j]
                    of_upper[k, i, j] *= pivot
            of_upper[k, row, row] = minor
            minor *= factors[k, row, row]
    return lu_solution(lower_alone, pivots, of_upper, np.bool_(True))


@njit
def cholesky_factors(a: Any) -> Any:
    count, n, _ = a.shape
    lower, definite = np.empty(a.shape, a.dtype), True
    for k in range(count if n else 0):
        for i in range(n):
            for j in range(n):
                lower[k, i, j] = a[k, i, j] if j <= i else 0.0
        definite &= dpotrf((OPTION_U, n, lower[k], n)) == 0
    return lower, definite


@njit
def real_room(a: Any, size: int) -> Any:
    """The further workspace that a complex routine needs, and its size."""
    return np.empty(size if a.itemsize > 8 else 0), size


@njit
def eigh_factors(a: Any, upper: bool) -> Any:
    count, n, _ = a.shape
    values, vectors, converged = np.empty((count, n)), transposed_matrices(a), True
    work, integers = np.empty(1 + 70 * n + 2 * n * n, a.dtype), np.empty(3 + 5 * n, np.int32)
    rooms = (work, work.size, real_room(a, work.size), integers, integers.size)
    for k in range(count if n else 0):
        problem = (OPTION_V, OPTION_U if upper else OPTION_L, n, vectors[k], n, values[k])
        converged &= dsyevd(problem + rooms) == 0
    return values, transposed_matrices(vectors), converged


@njit
def eigh_by_representations(a: Any, upper: bool) -> Any:
    """SciPy's choice of algorithm, which gives the vectors other signs than NumPy's."""
    count, n, _ = a.shape
    values, vectors, scratch = np.empty((count, n)), np.empty_like(a), transposed_matrices(a)
    work, integers = np.empty(70 * n, a.dtype), np.empty(10 * n, np.int32)
    rooms = (work, work.size, real_room(a, work.size), integers, integers.size)
    support, converged = np.empty(2 * n, np.int32), True
    for k in range(count if n else 0):
        problem = (OPTION_V, OPTION_A, OPTION_U if upper else OPTION_L, n, scratch[k], n)
        wanted = (0.0, 0.0, 1, n, 0.0, n, values[k], vectors[k], n, support)
        converged &= dsyevr(problem + wanted + rooms) == 0
    return values, transposed_matrices(vectors), converged


@njit
def svd_factors(a: Any, full: bool) -> Any:
    count, m, n = a.shape
    short = min(m, n)
    p, q = m if full else short, n if full else short
    u, vt = identity_matrices(a, p, m), identity_matrices(a, n, q)
    values, scratch, converged = np.empty((count, short)), transposed_matrices(a), True
    work = np.empty(4 * short * short + 200 * short + (64 if full else 1) * (m + n), a.dtype)
    reals = real_room(a, short * (5 * short + 2 * max(m, n) + 7))[0]
    rooms = (work, work.size, (reals,), np.empty(8 * short, np.int32))
    for k in range(count if short else 0):
        # LAPACK may never return from a matrix with an infinite entry. If it does, it gives NaN.
        is_lost = False
        for entry in a[k].ravel():
            is_lost |= math.isinf(entry.real) or math.isinf(entry.imag)
            converged &= entry == entry
        if is_lost or not converged:
            for factor in (u[k].ravel(), vt[k].ravel()):
                factor.fill(np.nan)
            values[k].fill(np.nan)
            continue
        problem = (OPTION_A if full else OPTION_S, m, n, scratch[k], m, values[k])
        converged &= dgesdd(problem + (u[k], m, vt[k], q) + rooms) == 0
    return transposed_matrices(u), values, transposed_matrices(vt), converged


@njit
def qr_factors(a: Any, full: bool) -> Any:
    count, m, n = a.shape
    short = min(m, n)
    p = m if full else short
    packed, scales = transposed_matrices(a), np.empty((count, short), a.dtype)
    r, work = np.empty((count, p, n), a.dtype), np.empty(64 * max(n, p) + 1, a.dtype)
    for k in range(count if m else 0):
        dgeqrf((m, n, packed[k], m, scales[k], work, work.size))
        for i in range(p):
            for j in range(n):
                r[k, i, j] = packed[k, j, i] if j >= i else 0.0
    q = resized_matrices(packed, p, m)
    for k in range(count if m else 0):
        dorgqr((m, p, short, q[k], m, scales[k], work, work.size))
    return transposed_matrices(q), r
