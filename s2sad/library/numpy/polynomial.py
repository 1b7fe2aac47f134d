"""Polynomials as arrays of coefficients. `np.poly*` put the highest power first."""

from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import host_call, static
from s2sad.library.numpy._arguments import inexact, numeric, operand, with_rank


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = np.asarray(p), numeric(x)
    y = np.zeros_like(x, np.promote_types(x.dtype, p.dtype))[()]
    for coefficient in p:
        y = y * x + coefficient
    return y


def _padded(p: Any, length: Any) -> Any:
    padded = np.zeros(length, p.dtype)
    padded[length - len(p) :] = p
    return padded


def _define_termwise(original: Any, combine: Any) -> None:
    @implements(original)
    def termwise(a1: Any, a2: Any) -> Any:
        a1, a2 = with_rank(a1, 1), with_rank(a2, 1)
        length = max(len(a1), len(a2))
        return combine(_padded(a1, length), _padded(a2, length))


_define_termwise(np.polyadd, np.add)
_define_termwise(np.polysub, np.subtract)


def _without_leading_zeros(p: Any) -> Any:
    p, start = with_rank(p, 1), 0
    while start < len(p) - 1 and p[start] == 0:
        start += 1
    return p[start:]


@implements(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    return np.convolve(_without_leading_zeros(a1), _without_leading_zeros(a2))


@implements(np.polyder)
def polyder(p: Any, m: Any = 1) -> Any:
    p, m = np.asarray(p), static(int(m), "the order of a derivative")
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@implements(np.polyint)
def polyint(p: Any, m: Any = 1, k: Any = None) -> Any:
    p, m = np.asarray(p), static(int(m), "the order of an integral")
    constants = with_rank(0.0 if k is None else k, 1)
    if m < 0:
        raise ValueError("Order of integral must be positive (see polyder)")
    if len(constants) != 1 and len(constants) < m:
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    for step in range(m):
        constant = constants[min(step, len(constants) - 1)]
        p = np.concatenate((p / np.arange(len(p), 0, -1), [constant]))
    return p


@implements(np.polyfit)
def polyfit(x: Any, y: Any, deg: Any, rcond: Any = None, *, w: Any = None) -> Any:
    x, y = inexact(x), inexact(y)
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or y.ndim not in (1, 2) or len(x) != len(y) or len(x) == 0:
        raise TypeError("expected a vector x that is not empty, and a row of y for each entry")
    powers, down = np.vander(x, int(deg) + 1), (slice(None),) + (None,) * (y.ndim - 1)
    if w is not None:
        powers, y = powers * inexact(w)[:, None], y * inexact(w)[down]
    sizes = np.linalg.norm(powers, axis=0)  # columns of one size are better conditioned
    cutoff = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    return np.linalg.lstsq(powers / sizes, y, cutoff)[0] / sizes[down]


@implements(np.poly)
def from_roots(seq_of_zeros: Any) -> Any:
    roots = with_rank(seq_of_zeros, 1)
    if roots.ndim != 1 or roots.dtype.kind == "c":
        return host_call(np.poly, roots)
    if len(roots) == 0:
        raise UnsupportedError("np.poly of no roots is a number and not an array")
    p = np.zeros(len(roots) + 1, inexact(roots).dtype)
    p[0] = 1
    for root in roots:
        p[1:] -= root * p[:-1]
    return p


# The series of `numpy.polynomial` put the lowest degree first.


def _series(x: Any, c: Any, tensor: Any) -> Any:
    """The points, and coefficients whose rows broadcast with them."""
    x, c = operand(x), inexact(with_rank(c, 1))
    return x, c[(..., *(None,) * np.ndim(x))] if tensor and c.ndim > 1 else c


def _define_series(name: str, recurrence: Any) -> None:
    """`recurrence(k)` gives the a, b and g of `P[k + 1] = (a * x + b) * P[k] - g * P[k - 1]`."""

    @implements(f"numpy.polynomial.{name}")
    def evaluate(x: Any, c: Any, tensor: Any = True) -> Any:
        x, c = _series(x, c, tensor)
        # Clenshaw's algorithm.
        total = c[-1] + x * 0
        before = total * 0
        for k in range(len(c) - 2, -1, -1):
            a, b, _ = recurrence(k)
            total, before = c[k] + (a * x + b) * total - recurrence(k + 1)[2] * before, total
        return total


@implements("numpy.polynomial.polynomial.polyval")
def power_series(x: Any, c: Any, tensor: Any = True) -> Any:
    x, c = _series(x, c, tensor)
    total = c[-1] + x * 0
    for k in range(len(c) - 2, -1, -1):
        total = c[k] + total * x
    return total


_define_series("chebyshev.chebval", lambda k: (2 if k else 1, 0, 1))
_define_series("legendre.legval", lambda k: ((2 * k + 1) / (k + 1), 0, k / (k + 1)))
_define_series("hermite.hermval", lambda k: (2, 0, 2 * k))
_define_series("hermite_e.hermeval", lambda k: (1, 0, k))
_define_series("laguerre.lagval", lambda k: (-1 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1)))
