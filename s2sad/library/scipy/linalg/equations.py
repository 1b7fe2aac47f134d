"""The Sylvester, Lyapunov and Riccati equations."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, refuse
from s2sad.library.numpy._arguments import inexact, refuse_unless, with_rank
from s2sad.library.numpy._optional import when_needed
from s2sad.library.numpy.linalg._corrections import array_like, corrected, on_constants
from s2sad.library.numpy.linalg._stacks import adjoint, square_matrices
from s2sad.library.scipy._solving import scipys
from s2sad.library.scipy.linalg._schur import Sylvester

_SINGULAR = "this equation has no unique solution, so that has no derivative"


def _matrix(a: Any) -> Any:
    a = with_rank(inexact(np.asarray_chkfinite(a)), 2)
    if a.ndim > 2:
        refuse("matrix equations are supported one at a time", "loop over the stack")
    return a


def _square(a: Any) -> Any:
    return square_matrices(_matrix(a), ValueError)


def _continuous(a: Any, b: Any = None) -> Any:
    equation = Sylvester(a, b)
    refuse_unless(equation.is_regular(), _SINGULAR)
    return equation.solve


def _discrete(a: Any) -> Any:
    """What solves `a @ x @ a.H - x = c`. Cayley's transform makes the equation continuous."""
    a, one = fixed(a), np.eye(len(a))
    inverse = np.linalg.inv(a + one)
    solve = _continuous(one - 2 * inverse)
    return lambda c: solve(2 * inverse @ c @ adjoint(inverse))


def _linear(solve: Any, left_side: Any, q: Any, *coefficients: Any) -> Any:
    if q.shape != (len(coefficients[0]), len(coefficients[-1])):
        raise ValueError("the shapes of the matrices do not match")
    dtype, x = np.result_type(q, *coefficients), solve(fixed(q))
    found = (x if dtype.kind == "c" else x.real).astype(dtype)
    return corrected(found, lambda x: solve(left_side(x) - q))


@when_needed("linalg.solve_sylvester")
def solve_sylvester(a: Any, b: Any, q: Any) -> Any:
    a, b = _square(a), _square(b)
    return _linear(_continuous(a, b), lambda x: a @ x + x @ b, _matrix(q), a, b)


@when_needed("linalg.solve_continuous_lyapunov")
def solve_continuous_lyapunov(a: Any, q: Any) -> Any:
    a = _square(a)
    return _linear(_continuous(a), lambda x: a @ x + x @ adjoint(a), _square(q), a)


@when_needed("linalg.solve_discrete_lyapunov")
def solve_discrete_lyapunov(a: Any, q: Any, method: Any = None) -> Any:
    if method is not None and method.lower() not in ("direct", "bilinear"):
        raise ValueError("the method must be 'direct' or 'bilinear'")
    a = _square(a)
    return _linear(_discrete(a), lambda x: a @ x @ adjoint(a) - x, -_square(q), a)


def _define_riccati(name: str, is_discrete: bool) -> None:
    @when_needed(name)
    def solve(
        a: Any, b: Any, q: Any, r: Any, e: Any = None, s: Any = None, balanced: Any = True
    ) -> Any:
        a, b, q, r = _matrix(a), _matrix(b), _matrix(q), _matrix(r)
        likely = array_like(a, np.result_type(a, b, q, r, np.float64))
        found = on_constants(likely, scipys(name), a, b, q, r, e, s, balanced)
        # SciPy takes only Hermitian weights, so a change to one counts for its Hermitian part.
        q, r = (q + adjoint(q)) / 2, (r + adjoint(r)) / 2
        cross = 0.0 if s is None else _matrix(s)
        if e is not None:  # the same equation for the state e @ x
            inverse = np.linalg.inv(_matrix(e))
            a, q = a @ inverse, adjoint(inverse) @ q @ inverse
            cross = 0.0 if s is None else adjoint(inverse) @ cross

        def coupling_and_gain(x: Any) -> Any:
            coupling = (adjoint(a) @ x if is_discrete else x) @ b + cross
            weight = r + adjoint(b) @ x @ b if is_discrete else r
            return coupling, np.linalg.solve(weight, adjoint(coupling))

        def step(x: Any) -> Any:
            coupling, gain = coupling_and_gain(x)
            free = adjoint(a) @ x @ a - x if is_discrete else adjoint(a) @ x + x @ a
            return linearised(free - coupling @ gain + q)

        closed_loop = adjoint(a - b @ coupling_and_gain(found)[1])
        linearised = _discrete(closed_loop) if is_discrete else _continuous(closed_loop)
        return corrected(found, step)


_define_riccati("linalg.solve_continuous_are", False)
_define_riccati("linalg.solve_discrete_are", True)
