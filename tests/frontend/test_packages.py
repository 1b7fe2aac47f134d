"""Installed packages: what is read, what is left to the interpreter, and `register`."""

import importlib
import importlib.metadata
import math
import pathlib
import statistics
import sys

import numpy as np
import pytest
import scipy.optimize
import scipy.special
from numpy.testing import assert_allclose

import s2sad
from s2sad import markers
from s2sad.driver import shipped_rules
from tests.support.checks import assert_gradient_is_right

sys.path.append(str(pathlib.Path(__file__).parents[1] / "support" / "site-packages"))
ducts = importlib.import_module("ducts")
X = np.array([0.5, 2.0, 1.25])
PUMP = ducts.Pump(3.0)


@pytest.fixture(autouse=True)
def no_rules_are_left(monkeypatch):
    yield
    markers.REPLACEMENTS.clear()


def grad(f):
    return s2sad.grad(f, backend="numpy")


@pytest.mark.parametrize(
    "f",
    [
        lambda x: ducts.pressure_drop(x),
        lambda x: ducts.area(x[0]) * ducts.area(2.0),
        lambda x: ducts.Pump(2.0).head(x[0]),
        lambda x: ducts.Pump(x[1]).head(x[0]) * x[2],
        lambda x: PUMP.head(x[0]) * PUMP.gain,
        lambda x: scipy.optimize.rosen(x),
    ],
)
def test_a_package_is_differentiated_as_it_stands(f):
    assert_gradient_is_right(grad(f), f, (X,))


def test_validation_runs_once_for_each_call(backend):
    slope = s2sad.grad(ducts.pressure_drop, backend=backend)
    for _ in range(2):
        ducts.CALLS.clear()
        assert_allclose(slope(X), 2 * X * (1 + 7e-5))
        assert ducts.CALLS == ["SI"]


def test_an_object_that_the_host_changes_stays_with_the_host():
    gauge = ducts.Gauge()

    def f(x):
        for _ in range(3):
            gauge.tick()
            x = x * gauge.count
        return x

    slope = grad(f)
    assert (slope(1.0), slope(1.0), gauge.count) == (6.0, 120.0, 6)


def test_a_branch_is_refused_only_by_a_call_that_takes_it(backend):
    slope = s2sad.grad(lambda x: ducts.friction(x), backend=backend)
    assert slope(4.0) == -4.0
    with pytest.raises(s2sad.UnsupportedError, match="c_double"):
        slope(-4.0)
    assert slope(8.0) == -1.0


def losses(x):
    return ducts.head_loss(x) + x


def test_a_refusal_starts_at_the_users_line_and_offers_a_rule():
    with pytest.raises(s2sad.UnsupportedError) as caught:
        grad(losses)(4.0)
    text = str(caught.value)
    assert text.startswith(
        f"test_packages.py:{losses.__code__.co_firstlineno + 1}: `ctypes.c_double`"
    )
    assert text.index("ducts.head_loss(x)") < text.index("ducts.py")
    assert "s2sad.register(" in text and "def backward(cotangent, out, " in text


def test_a_solver_is_not_read_and_not_called_a_constant():
    def root(a):
        return scipy.optimize.brute(np.subtract, [(0, 2)], args=(a,))

    with pytest.raises(s2sad.UnsupportedError, match="`scipy.optimize.brute`") as caught:
        grad(root)(2.0)
    assert "stop_gradient" not in str(caught.value)


def test_a_rule_reaches_inside_a_package(backend):
    root = ducts._compiled_root
    s2sad.register(root, s2sad.custom_vjp(root, lambda g, out, x: (0.5 * g / out,)))
    slope = s2sad.grad(losses, backend=backend)
    assert slope(4.0) == 1.5
    assert_allclose(grad(slope)(4.0), -1 / 16)


def test_an_earlier_derivative_sees_each_registration():
    slope = grad(lambda x: math.sin(x) + ducts.area(x))
    assert_allclose(slope(1.0), math.cos(1) + math.pi / 2)

    @s2sad.register(math.sin)
    def twice(x):
        return 2 * math.sin(x)

    s2sad.register(ducts.area, lambda d: d)
    assert_allclose(slope(1.0), 2 * math.cos(1) + 1)
    assert twice(0.0) == 0.0


def test_methods_classes_and_ufuncs_can_be_registered():
    s2sad.register(ducts.Pump.head, lambda pump, flow: pump.gain * flow)
    s2sad.register(statistics.NormalDist, lambda mu: mu * mu)
    s2sad.register(scipy.special.airy, lambda x: (x, 0, 0, 0))
    slope = grad(lambda x: PUMP.head(x) + statistics.NormalDist(x) + scipy.special.airy(x)[0])
    assert slope(5.0) == 3 + 10 + 1


def test_a_package_ships_rules_by_entry_point(tmp_path, monkeypatch):
    (info := tmp_path / "duct_rules-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: duct_rules\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[s2sad.rules]\nducts = duct_rules\nunused = missing\n")
    rule = "import numpy, ducts, s2sad\ns2sad.register(ducts._compiled_root, numpy.sqrt)\n"
    (tmp_path / "duct_rules.py").write_text(rule)
    monkeypatch.syspath_prepend(tmp_path)
    shipped_rules._unloaded.cache_clear()
    try:
        assert grad(losses)(4.0) == 1.5
    finally:
        shipped_rules._unloaded.cache_clear()
