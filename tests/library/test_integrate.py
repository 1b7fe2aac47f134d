"""SciPy's integrals and differential equations, against solutions that are known in closed form."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import s2sad
from tests.support.checks import assert_gradient_is_right

P = np.array([1.5, 0.7, 2.0])
T = np.linspace(0.0, 1.5, 4)


def grad(f):
    return s2sad.grad(f, backend="numpy")


def spring(t, y, w):
    return [y[1], -w * w * y[0]]


def swing(p):
    return p[1] * np.cos(p[0] * p[2])


def at_the_end(method, **options):
    def solved(p):
        found = integrate.solve_ivp(spring, (0, p[2]), [p[1], 0], method, args=(p[0],), **options)
        return found.y[0, -1]

    return solved


def densely(p):
    found = integrate.solve_ivp(
        spring, (0, 3), [p[1], 0], dense_output=True, args=(p[0],), rtol=1e-7
    )
    return found.sol(p[2])[0]


def backwards(p):
    times = p[2] - np.array([0.5, 1.0]) * p[2]
    found = integrate.solve_ivp(spring, (p[2], -1), [p[1], 0], t_eval=times, args=[p[0]], rtol=1e-7)
    return found.y[0, 1]


def until_it_lands(p):
    def ground(t, y):
        return y[0] - p[1]

    ground.terminal, ground.direction = True, -1
    found = integrate.solve_ivp(lambda t, y: [y[1], -p[0]], (0, 9), [p[2], 0], events=[ground])
    return found.t[-1] + found.t_events[0][0] + found.y_events[0][0, 1]


def landing(p):
    return (2 - p[0]) * np.sqrt(2 * (p[2] - p[1]) / p[0])


def at_rest(p):
    found = integrate.solve_ivp(lambda t, y: (p[0] - 1.5) * math.sin(20 * t), (0, 2), [0.0])
    return found.y[0, -1]


def stiffly(p):
    def rates(y, t):
        return [-1e5 * (y[0] - p[1] * y[1]), -p[0] * y[1]]

    return integrate.odeint(rates, [0, 1], [0, p[2]], rtol=1e-7, atol=1e-9)[1, 0]


def with_a_kink(p):
    def rates(t, y):
        return p[0] * (y[0] - 1) + p[1] if y[0] > 1 else p[1]

    return integrate.solve_ivp(rates, (0, p[2]), [0.5], rtol=1e-7).y[0, -1]


SOLVED = {
    "RK45": (at_the_end("RK45", rtol=1e-7), swing),
    "Radau": (at_the_end("Radau", rtol=1e-6), swing),
    "LSODA": (at_the_end("LSODA", rtol=1e-7), swing),
    "dense": (densely, swing),
    "backwards": (backwards, swing),
    "event": (until_it_lands, landing),
    "at_rest": (at_rest, lambda p: p[0] * (1 - np.cos(40)) / 20),
    "stiff": (stiffly, lambda p: p[1] * np.exp(-p[0] * p[2]) / (1 - p[0] / 1e5)),
    "kink": (with_a_kink, lambda p: 1 + p[1] / p[0] * np.expm1(p[0] * (p[2] - 0.5 / p[1]))),
    "quad": (
        lambda p: integrate.quad(lambda x, k: math.exp(-k * x), p[1], np.inf, args=p[0])[0],
        lambda p: np.exp(-p[0] * p[1]) / p[0],
    ),
    "singular_end": (
        lambda p: integrate.quad(lambda x: x * x / math.sqrt(p[0] ** 2 - x * x), 0, p[0])[0],
        lambda p: np.pi / 4 * p[0] ** 2,
    ),
    "points": (
        lambda p: integrate.quad(lambda x: x if x < p[1] else p[0], 0, p[2], points=[p[1]])[0],
        lambda p: p[1] ** 2 / 2 + p[0] * (p[2] - p[1]),
    ),
}


def some(names, *usual):
    return [pytest.param(x, marks=() if x in usual else pytest.mark.exhaustive) for x in names]


@pytest.mark.parametrize("name", some(SOLVED, "backwards", "event", "at_rest", "stiff", "points"))
@pytest.mark.one_in(2)
def test_the_value_is_scipys_and_the_slope_is_the_solutions(name):
    solved, exact = SOLVED[name]
    value, slope = s2sad.value_and_grad(solved, backend="numpy")(P)
    assert_allclose(value, solved(P), rtol=1e-11, atol=1e-14)
    assert_allclose(slope, grad(exact)(P), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", some(["RK45", "Radau", "quad"], "RK45"))
def test_second_order(name):
    found, wanted = (s2sad.hvp(f, backend="numpy")(P, P[::-1].copy()) for f in SOLVED[name])
    assert_allclose(found, wanted, rtol=1e-3)


@pytest.mark.exhaustive
def test_the_compiled_default_takes_scipys_steps():
    def solved(w):
        found = integrate.solve_ivp(spring, (0, 5), [1, 0], args=(w,), max_step=0.6)
        return found.y[0, -1], (found.t, found.nfev, found.success)

    slope, (times, count, is_solved) = s2sad.grad(solved, has_aux=True, backend="numba")(1.5)
    assert_allclose(times, solved(1.5)[1][0], rtol=1e-8)
    assert (count, is_solved) == solved(1.5)[1][1:]
    assert_allclose(slope, -5 * np.sin(7.5), rtol=1e-3)


def test_a_failed_solve_is_reported_and_has_no_slope():
    def attempt(a, is_careful):
        found = integrate.solve_ivp(lambda t, y: a * y * y, (0, 1), [1.0])
        return found.y[0, -1] if found.success or not is_careful else 3 * a

    slope = grad(attempt)
    assert np.isnan(slope(2.0, False)) and slope(2.0, True) == 3
    assert_allclose(slope(0.5, True), 4, rtol=1e-3)


REFUSED = {
    "jump at a time": lambda a: integrate.odeint(lambda y, t: 1.0 if t < a else -y, 0, T)[-1, 0],
    "jumps at a place": lambda a: integrate.quad(lambda x: 1.0 if x < a else 0.0, 0, 1)[0],
    "weight": lambda a: integrate.quad(lambda x: a, 0, 1, weight="cauchy", wvar=0.5)[0],
}


@pytest.mark.one_in(2)
@pytest.mark.parametrize("reason", REFUSED)
def test_refusals_name_the_line(reason):
    with pytest.raises(s2sad.UnsupportedError, match=f"test_integrate.py:.*{reason}"):
        grad(REFUSED[reason])(0.7)


def several(a):
    plane = integrate.dblquad(lambda y, x: math.exp(a * x * y), 0, 1, 0, lambda x: a * x)[0]
    box = integrate.nquad(lambda x, k: x**k, [(0, a)], args=(a,))[0]
    return plane + box + integrate.quad_vec(lambda x: np.sin(a * x * T), 0, a)[0][1]


def solid(a):
    return integrate.tplquad(
        lambda z, y, x: z * z, 0, a, 0, lambda x: x, 0, lambda x, y: x + a * y
    )[0]


@pytest.mark.exhaustive
@pytest.mark.parametrize("f", [several, solid])
def test_integrals_of_more_dimensions(f):
    slope = s2sad.grad(f, backend="numba" if f is solid else "numpy")(0.7)
    assert_allclose(slope, (f(0.70001) - f(0.69999)) / 2e-5, rtol=1e-7)


def test_rules_for_samples():
    def total(p):
        x = p[0] * np.linspace(0.0, 1.0, 9) ** 2
        y = np.sin(p[1:, None] * x)
        whole = integrate.romb(y, p[0]) + integrate.simpson(y[:, 1:], x=x[1:])
        return whole.sum() + integrate.cumulative_trapezoid(y, x).sum()

    assert_gradient_is_right(grad(total), total, (P,))
