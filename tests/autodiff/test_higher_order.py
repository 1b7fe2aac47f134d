"""Second derivatives of the corner cases: each mode over reverse mode, against differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from tests.cases import corners
from tests.generated.interpreted import interpret_kernels
from tests.support.case import Case

CASES = [case for case in corners.CASES if case.rtol < 1e-4]


def check_curvature(case, backend):
    first, *rest = case.args
    along = np.random.default_rng(0).uniform(0.5, 1.0, np.shape(first))[()]
    slope = s2sad.grad(case.fn, backend="numpy")

    def slope_along(x, *others):
        return np.sum(slope(x, *others) * along)

    ahead, behind = (slope(first + step * along, *rest) for step in (1e-6, -1e-6))
    wanted = (ahead - behind) / 2e-6
    forward = s2sad.jvp(slope, case.args, (along, *[None] * len(rest)), backend=backend)[1]
    reverse = s2sad.grad(slope_along, backend=backend)(*case.args)
    assert_allclose(forward, wanted, rtol=1e-5, atol=1e-6)
    assert_allclose(reverse, forward, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.one_in(2)
def test_on_numpy(case):
    check_curvature(case, "numpy")


@pytest.mark.parametrize("case", CASES[::4], ids=lambda case: case.name)
@pytest.mark.one_in(2)
def test_numba_source_as_python(case, monkeypatch):
    interpret_kernels(monkeypatch.setattr)
    check_curvature(case, "numba")


def test_levels_are_not_confused():
    def outer(x):
        return x * s2sad.grad(lambda y: x * y + y * y)(x)

    assert s2sad.grad(outer, backend="numpy")(2.0) == 12.0


def test_stop_gradient_by_name():
    def f(x):
        return x * s2sad.stop_gradient(x * x, only=["inner"])

    inner = s2sad.grad(f, name="inner", backend="numpy")
    assert inner(3.0) == 9.0
    assert s2sad.grad(f, name="outer", backend="numpy")(3.0) == 27.0
    assert s2sad.grad(inner, name="outer", backend="numpy")(3.0) == 6.0


def test_zero_wins_without_losing_curvature():
    def f(x):
        return np.sum(np.where(x > -1, x * x * np.exp(x), np.log(x + 5)))

    x = np.array([0.0, -2.0])
    assert_allclose(s2sad.grad(s2sad.grad(f), backend="numpy")(x), [2.0, -1 / 9])


def test_a_nested_derivative_prints_once(capsys):
    def noisy(x):
        print("at", x)
        return x**3

    def f(x):
        out, pullback = s2sad.vjp(noisy, x)
        return out + pullback(x)[0] + pullback(1.0)[0]

    assert s2sad.grad(f, backend="numpy")(2.0) == 12.0 + 36.0 + 12.0
    assert capsys.readouterr().out == "at 2.0\n"


def test_zero_wins_at_second_order():
    y = np.array([1.0, np.nan, 2.0])
    slope = s2sad.grad(lambda a: np.nansum((a * y) ** 3))
    assert s2sad.grad(slope, backend="numpy")(0.7) == pytest.approx(6 * 0.7 * 9)
    assert s2sad.jvp(slope, (0.7,), (1.0,), backend="numpy")[1] == pytest.approx(6 * 0.7 * 9)


def test_loop_stays_before_its_reverse_when_a_branch_is_merged(monkeypatch):
    def swapped(w, x):
        k = 0
        while k < 3:
            k += 1
            x[-1], w[k] = w[k], x[-1]
        unused = x if k == 0 else w.copy()
        unused *= 0.9
        return np.sum(np.sin(x)) + np.sum(w)

    interpret_kernels(monkeypatch.setattr)
    check_curvature(Case(swapped, (np.linspace(0.3, 1.2, 4), np.linspace(1.0, 2.0, 4))), "numba")
