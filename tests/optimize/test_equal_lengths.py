"""NumPy source assumes that equal axes stay equal, and is never wrong when they do not."""

import numpy as np
import pytest

import s2sad
from tests.support.checks import assert_gradient_is_right
from tests.support.oracle import slope

rng = np.random.default_rng(0)
WEIGHTS = np.array([0.5, 1.5, 2.5])


def weighted(x, w):
    return np.mean(np.sin(x) * w)


def trimmed(x, w):
    return np.sum((x[1:] - x[:-1]) ** 2 * w)


def both_trimmed(x, w):
    return np.sum(np.sin(x[1:]) * w[:-1])


def sized_by_argument(x, n):
    return np.sum(np.sin(x) + np.ones(n))


def fixed(x, w):
    return np.sum(np.sin(x * np.array([1.0, 2.0, 3.0])) * w)


def nested_loops(x, w):
    for _ in range(2):
        for k in range(3):
            if k != 1:
                x = np.sin(x) * w
    return np.sum(x * x)


def written(x, w):
    out = np.zeros(len(w))
    out += np.sin(x)
    return np.sum(out * w)


def exported(derivative, *args):
    namespace = {}
    exec(derivative.source(*args), namespace)
    return namespace[derivative.__name__]


@pytest.mark.parametrize(
    ("function", "equal", "broadcast"),
    [
        (weighted, (3, 3), [(1, 3), (3, 1), (1, 1), (5, 5)]),
        (trimmed, (4, 3), [(2, 3), (4, 1), (6, 5)]),
        (both_trimmed, (4, 4), [(2, 4), (4, 2)]),
        (fixed, (3, 3), [(1, 3), (3, 1)]),
        (nested_loops, (3, 3), [(1, 3), (3, 1)]),
        (written, (3, 3), [(1, 3), (1, 1)]),
    ],
)
def test_a_later_call_may_broadcast(function, equal, broadcast):
    derivative = s2sad.grad(function, backend="numpy")
    first = tuple(map(rng.random, equal))
    source = derivative.source(*first)
    assert "sum_to" not in source and "stretch" not in source
    for lengths in (equal, *broadcast, equal):
        args = tuple(map(rng.random, lengths))
        assert_gradient_is_right(derivative, function, args)


def test_a_length_may_be_an_argument():
    derivative = s2sad.grad(sized_by_argument, backend="numpy")
    assert "sum_to" not in derivative.source(np.ones(3), 3)
    for length, n in ((3, 3), (1, 3), (3, 1)):
        assert_gradient_is_right(derivative, sized_by_argument, (rng.random(length), n))


def test_a_captured_array_may_change_its_length(monkeypatch):
    def function(x):
        return np.sum(np.sin(x) * WEIGHTS)

    derivative = s2sad.grad(function, backend="numpy")
    assert_gradient_is_right(derivative, function, (rng.random(3),))
    monkeypatch.setitem(globals(), "WEIGHTS", np.array([2.0]))
    assert_gradient_is_right(derivative, function, (rng.random(3),))


def test_unequal_lengths_still_raise_at_the_users_line():
    derivative = s2sad.grad(weighted, backend="numpy")
    derivative(np.ones(3), np.ones(3))
    with pytest.raises(ValueError, match="broadcast together") as caught:
        derivative(np.ones(3), np.ones(2))
    assert caught.traceback[-1].name == "weighted"


def test_effects_happen_once_when_the_assumption_fails(capsys):
    def noisy(x, w):
        print("once")
        return np.sum(x * w)

    derivative = s2sad.grad(noisy, backend="numpy")
    for length in (3, 1):
        derivative(np.ones(length), np.ones(3))
        assert capsys.readouterr().out == "once\n"


def test_an_exported_module_checks_what_it_assumed():
    function = exported(s2sad.grad(weighted), np.ones(3), np.ones(3))
    x, w = rng.random(5), rng.random(5)
    np.testing.assert_allclose(function(x, w), slope(weighted, x, w), rtol=1e-6)
    with pytest.raises(ValueError, match="shape of w matches"):
        function(x[:1], w)


def test_a_module_exported_for_a_broadcast_takes_any():
    function = exported(s2sad.grad(weighted), np.ones(1), np.ones(3))
    for lengths in ((1, 4), (4, 4), (4, 1)):
        args = tuple(map(rng.random, lengths))
        np.testing.assert_allclose(function(*args), slope(weighted, *args), rtol=1e-6)


def test_second_order_after_a_broadcast():
    hessian = s2sad.hessian(weighted, backend="numpy")
    for x, w in ((rng.random(3), rng.random(3)), (rng.random(1), rng.random(3))):
        weights = w if len(x) == len(w) else w.sum()
        np.testing.assert_allclose(hessian(x, w), np.diag(-np.sin(x) * weights / len(w)))
