"""SciPy's roots, minima and fits, against solutions that are known in closed form."""

import dataclasses
import math
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import s2sad

P = np.array([2.0, 0.7])
T = np.linspace(0.0, 1.0, 5)
Y = np.array([0.3, 0.5, 1.4, 1.2, 2.1])
DESIGN = np.column_stack([np.ones(5), T])


def grad(f):
    return s2sad.grad(f, backend="numpy")


def cube(x, p):
    return p[1] * x**3 - p[0]


def cube_root(p):
    return (p[0] / p[1]) ** (1 / 3)


def system(x, p):
    return [x[0] * x[1] - p[0], x[0] - p[1] * x[1]]


def system_root(p):
    return np.sqrt(p[0] * p[1])


def bowl(x, p):
    return np.exp(x[0]) - p[0] * x[0] + (x[1] - p[1] * x[0]) ** 2


def bowl_bottom(p):
    return p[1] * np.log(p[0])


def line(t, a, b):
    return a + b * t


def fitted_slope(p):
    return np.linalg.solve(DESIGN.T @ DESIGN, DESIGN.T @ (p[0] * Y ** p[1]))[1]


def fitted_spread(p):
    data = p[0] * Y ** p[1]
    misfit = data - DESIGN @ np.linalg.solve(DESIGN.T @ DESIGN, DESIGN.T @ data)
    return np.linalg.inv(DESIGN.T @ DESIGN)[1, 1] * np.sum(misfit**2) / 3


def misfit(w, p):
    return line(T, *w) - p[0] * Y ** p[1]


@dataclasses.dataclass
class Reactor:
    feed: float
    rate: float

    def balance(self, x):
        return self.rate * x**3 - self.feed


STATE = types.SimpleNamespace(feed=0.0)


def through_state(p):
    STATE.feed = p[0]
    return optimize.brentq(lambda x: p[1] * x**3 - STATE.feed, 0, 9)


def least_of_a_bowl(p):
    return p[0] - p[0] * np.log(p[0])


def held_by_a_moving_bound(p):
    return optimize.minimize(bowl, [0, 0], (p,), bounds=[(None, p[1] / 2), (-9, 9)], tol=1e-12).x[1]


SOLVED = {
    "brentq": (lambda p: optimize.brentq(cube, 0, 9, args=(p,)), cube_root),
    "method": (lambda p: optimize.toms748(Reactor(*p).balance, 0, 9), cube_root),
    "state": (through_state, cube_root),
    "report": (lambda p: optimize.bisect(cube, 0, 9, (p,), full_output=True)[1].root, cube_root),
    "at_its_root": (lambda p: optimize.newton(cube, cube_root(P), args=(p,)), cube_root),
    "array": (lambda p: optimize.newton(lambda x: cube(x / (1 + T), p), 2 + T)[0], cube_root),
    "root_scalar": (lambda p: optimize.root_scalar(cube, (p,), bracket=[0, 9]).root, cube_root),
    "fsolve": (lambda p: optimize.fsolve(system, [1, 1], args=p)[0], system_root),
    "root": (lambda p: optimize.root(system, [1, 1], (p,), "lm")["x"][0], system_root),
    "fixed_point": (lambda p: optimize.fixed_point(lambda x: x - cube(x, p) / 5, 1.0), cube_root),
    "minimize": (lambda p: optimize.minimize(bowl, [0, 0], (p,)).x[1], bowl_bottom),
    "least": (lambda p: optimize.minimize(bowl, [1, 1], (p,), "Nelder-Mead").fun, least_of_a_bowl),
    "bound": (held_by_a_moving_bound, lambda p: p[1] ** 2 / 2),
    "scalar": (
        lambda p: optimize.minimize_scalar(lambda x: math.exp(x / p[1]) - p[0] * x / p[1]).x,
        bowl_bottom,
    ),
    "scalar_bound": (
        lambda p: optimize.minimize_scalar(lambda x: (x + p[1]) ** 2, bounds=(p[0], 9)).fun,
        lambda p: np.sum(p) ** 2,
    ),
    "least_squares": (
        lambda p: optimize.least_squares(misfit, [0, 0], args=(p,)).x[1],
        fitted_slope,
    ),
    "leastsq": (lambda p: optimize.leastsq(misfit, [0, 0], p)[0][1], fitted_slope),
    "curve_fit": (lambda p: optimize.curve_fit(line, T, p[0] * Y ** p[1])[0][1], fitted_slope),
    "covariance": (lambda p: optimize.curve_fit(line, T, p[0] * Y ** p[1])[1][1, 1], fitted_spread),
    "nnls": (
        lambda p: optimize.nnls(DESIGN, p[0] * T - p[1])[0][1],
        lambda p: T @ (p[0] * T - p[1]) / (T @ T),
    ),
}


@pytest.mark.parametrize("name", SOLVED)
@pytest.mark.one_in(2)
def test_the_value_is_scipys_and_the_slope_is_the_solutions(name):
    solved, exact = SOLVED[name]
    value, slope = s2sad.value_and_grad(solved, backend="numpy")(P)
    assert value == solved(P)
    assert_allclose(slope, grad(exact)(P), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["brentq", "fsolve", "bound"])
def test_second_order(name):
    found, wanted = (s2sad.hessian(f, backend="numpy")(P) for f in SOLVED[name])
    assert_allclose(found, wanted, rtol=1e-6, atol=1e-7)


def test_third_order():
    def root(a):
        return optimize.newton(lambda x: math.exp(x) - a, 1.0)

    assert_allclose(grad(s2sad.grad(s2sad.grad(root)))(2.0), 0.25)


def test_compiled_and_exported():
    def total(p):
        return sum(optimize.brentq(lambda x, k=k: cube(x / k, p), 0, 9) for k in range(1, 3))

    assert_allclose(s2sad.grad(total, backend="numba")(P), 3 * grad(cube_root)(P))
    namespace = {}
    exec(grad(through_closure).source(P), namespace)
    assert_allclose(namespace["grad_through_closure"](P), grad(system_root)(P))


def through_closure(p):
    return optimize.fsolve(lambda x: system(x, p), [1.0, 1.0])[0]


def test_a_failed_solve_is_reported_and_has_no_slope():
    def attempt(a, is_careful):
        found = optimize.root(lambda x: x**2 + a, [0.7])
        return found.x[0] if found.success or not is_careful else 3 * a

    slope = grad(attempt)
    assert np.isnan(slope(1.0, False)) and slope(1.0, True) == 3
    assert_allclose(slope(-4.0, True), -0.25)
    with pytest.raises(ValueError, match="different signs"):
        grad(lambda a: optimize.brentq(lambda x: x * x + a, 0, 1))(1.0)


def counts_its_calls(a):
    calls = []
    return optimize.brentq(lambda x: calls.append(1) or x - a, -1, 1) * len(calls)


REFUSED = {
    "singular": lambda a: optimize.newton(lambda x: (x - 1) ** 2 - a, 3.0, maxiter=200),
    "is singular": lambda a: optimize.fsolve(lambda x: [x[0] * x[1] - 1 - a] * 2, [1, 1])[0],
    "jumps": lambda a: optimize.brentq(lambda x: x - a + (1 if x > 0.3 else -1), -2, 2),
    "coupled": lambda a: optimize.newton(lambda x: x + 0.01 * x[::-1] - a - Y, T, maxiter=500)[0],
    "constraints": lambda a: (
        optimize.minimize(
            lambda x: x @ x, [1.0], constraints={"type": "eq", "fun": lambda x: x[0] - a}
        ).fun
    ),
    "hess_inv": lambda a: optimize.minimize(lambda x: (1 + a) * x @ x, [1.0]).hess_inv[0, 0],
    "changes a variable": counts_its_calls,
    "effect again": lambda a: optimize.brentq(lambda x: x - a + 1e-3 * np.random.rand(), -1, 1),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_refusals_name_the_line(reason):
    with pytest.raises(s2sad.UnsupportedError, match=f"test_optimize.py:.*{reason}"):
        grad(REFUSED[reason])(0.0)


def test_a_callback_prints_what_it_does_in_plain_python(capsys):
    def noisy(a):
        return optimize.brentq(lambda x: print(round(x, 3)) or x**3 - a, 0, 2)

    noisy(2.0)
    plain = capsys.readouterr().out
    grad(noisy)(2.0)
    assert capsys.readouterr().out == plain


def cubic(x, a):
    return x**3 + x - a


def parabola(x, a):
    return (x - a) ** 2


def bracketed(a):
    methods = optimize.bisect, optimize.brentq, optimize.brenth, optimize.ridder, optimize.toms748
    found = [method(cubic, 0, 2, (a,), xtol=1e-15) for method in methods]
    return (
        *found,
        optimize.root_scalar(cubic, a, bracket=(0, 2)).root,
        optimize.newton(cubic, 1, args=(a,)),
    )


def systems(a):
    methods = optimize.broyden1, optimize.broyden2, optimize.anderson, optimize.newton_krylov
    found = [method(lambda x: 2 * x - a, [1.0], f_tol=1e-13) for method in methods]
    found += [optimize.fsolve(cubic, 1, a, xtol=1e-13), optimize.root(cubic, 1, a, tol=1e-13).x]
    return *found, optimize.fixed_point(lambda x: a + x / 2, [1.0])


def minima(a):
    lines = [optimize.brent(parabola, (a,)), optimize.golden(parabola, (a,), tol=1e-13)]
    lines += [
        optimize.fminbound(parabola, 0, 2, (a,)),
        optimize.minimize_scalar(parabola, args=a).x,
    ]
    methods = optimize.fmin, optimize.fmin_powell, optimize.fmin_bfgs, optimize.fmin_cg
    found = [method(lambda x: parabola(x[0], a), [a], disp=False) for method in methods]
    return *lines, *found, optimize.minimize(lambda x: parabola(x[0], a), [a]).x


def fits(a):
    column = T[:, None]
    return (
        optimize.least_squares(lambda w: w * T - a, [1.0], "cs", method="lm").x,
        optimize.leastsq(lambda w: w * T - a, [1.0], Dfun=lambda w: column)[0],
        optimize.curve_fit(lambda t, w: w * t, T, a + T, jac=lambda t, w: column)[0],
        optimize.lsq_linear(column, a + T).x,
        optimize.nnls(column, a + T)[0],
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("f", [bracketed, systems, minima, fits])
def test_every_spelling(f):
    slopes = s2sad.jvp(f, (1.3,), (1.0,), backend="numpy")[1]
    for slope, above, below in zip(slopes, f(1.301), f(1.299), strict=True):
        assert_allclose(slope, (above - below) / 0.002, rtol=1e-3)


def root_and_calls(a):
    calls = []
    return optimize.brentq(lambda x: calls.append(x) or x**3 - a, 0, 2), len(calls)


def test_a_callback_may_do_anything_where_nothing_is_differentiated():
    def scaled(x):
        for a in T:
            x = x * root_and_calls(1 + a)[1]
        return x

    assert grad(scaled)(1.0) == scaled(1.0)
    root = s2sad.custom_vjp(lambda a: root_and_calls(a)[0], lambda g, y, a: (g / (3 * y * y),))
    assert_allclose(grad(lambda a: root(a))(1.0), 1 / 3)
