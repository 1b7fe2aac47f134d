"""In NumPy source a helper stays a function, with one adjoint, and its derivatives stay right."""

import ast
import math
import traceback

import numpy as np
import pytest

import s2sad
from tests.support.case import Case
from tests.support.checks import assert_case_is_right
from tests.support.oracle import slope

rng = np.random.default_rng(0)


def rates(y, p):
    prey, hunters = y
    return np.array([prey * (p[0] - p[1] * hunters), hunters * (p[3] * prey - p[2])])


def midpoint(y, p, dt):
    return y + dt * rates(y + dt / 2 * rates(y, p), p)


def integrated(p, y):
    for _ in range(3):
        y = midpoint(midpoint(y, p, 0.1), p, 0.3)
    return np.sum(y**2)


def checkpointed(p, y):
    for _ in s2sad.checkpointed(range(5)):
        y = midpoint(y, p, 0.1)
    return np.sum(midpoint(y, p, 0.1) ** 2)


def layer(x, w, b):
    return np.tanh(x @ w + b)


def network(weights, x):
    for w, b in weights:
        x = layer(x, w, b)
    return np.sum(x)


def scaled(x, w):
    return np.sin(x) * w


def broadcast_in_one_call(x, w):
    return np.sum(scaled(x, x * x)) + np.sum(scaled(x[:1], w)) + np.sum(scaled(x, w[:1]))


def passive_call(x, w):
    return np.sum(scaled(x, w) * scaled(w, w))


def relax(u, rate):
    u[1:] += rate * np.sin(u[:-1])


def written_arguments(x, w):
    u, v = x * w, x + w
    relax(u, 0.5)
    relax(v, x[0])
    relax(u[::-1], 0.25)
    return np.sum(u * v)


def absorb(a, b):
    a += np.sin(b) * b


def one_memory_twice(x, w):
    u = x * w
    absorb(u[::-1], u)
    return np.sum(u * w)


def argument_written_later(x, w):
    u = x * w
    first = scaled(u, w)
    u *= x
    return np.sum(first * scaled(u, w))


def slope_of(u):
    return np.roll(u, 1) - np.concatenate([u[1:], np.pad(u[:0], (0, 1))]) * u


def stepped_in_place(x, w):
    u = x * w
    for _ in range(3):
        u += 0.1 * slope_of(u + 0.1 * slope_of(u))
    return np.sum(u * u)


def result_written_later(x, w):
    first, second = scaled(x, w), scaled(w, x)
    first[0] = second[1]
    second *= first
    return np.sum(first * second)


def results_in_a_list(x, w):
    rows = [x]
    for _ in range(len(x)):
        rows.append(scaled(rows[-1], w))
    return np.sum(np.array(rows) ** 2)


def tail(u, w):
    u += np.sin(w)
    return u[1:]


def returned_view(x, w):
    u = x * w
    tail(u, x)[0] = 3.0 * x[2]
    return np.sum(u * u)


def settle(x, rate):
    while np.sum(x) > 0.3:
        x = x * rate * np.cos(x)
    return x


def loops_inside(x, w):
    total = 0.0
    for k in range(len(w)):
        total += np.sum(settle(x + k, 0.5 * w[k]) * settle(w, 0.4))
    return total


class Spring:
    def __init__(self, stiffness, length):
        self.stiffness, self.length, self.work = stiffness, length, 0.0

    def pull(self, x):
        force = self.stiffness * math.sin(x - self.length)
        self.work = self.work + force * x
        return force


def objects(x, w):
    soft, hard = Spring(2.0, 0.3), Spring(7.0, 0.6)
    return soft.pull(x[0]) * hard.pull(x[1]) + soft.pull(x[2]) + soft.work * hard.work


def size(x):
    return np.sqrt(np.sum(x * x))


def squared(r):
    return 3.0 * r * r + 1.0


def cancelled_root(x):
    return squared(size(x)) + np.sum(x)


def guarded_root(x, w):
    return np.sqrt(x) * w


def left_out(x, w):
    return np.sum(np.where(x > 0, guarded_root(x, w), 0.0)) + np.sum(guarded_root(w, x))


VECTORS = rng.random(3), rng.random(3)
ODE = rng.random(4), rng.random(2)
WEIGHTS = [(rng.random((m, n)), rng.random(n)) for m, n in ((3, 4), (4, 4), (4, 2))]
PROGRAMS = {  # each with the functions that its adjoint must define
    integrated: (ODE, {"midpoint", "midpoint_adjoint", "rates", "rates_adjoint"}),
    checkpointed: (ODE, {"midpoint", "midpoint_adjoint", "rates", "rates_adjoint"}),
    network: ((WEIGHTS, rng.random((5, 3))), {"layer_forward", "layer_adjoint"}),
    broadcast_in_one_call: (VECTORS, {"scaled", "scaled_adjoint"}),
    passive_call: (VECTORS, {"scaled", "scaled_adjoint"}),
    written_arguments: (VECTORS, {"relax_forward", "relax_adjoint"}),
    argument_written_later: (VECTORS, {"scaled", "scaled_adjoint"}),
    result_written_later: (VECTORS, {"scaled", "scaled_adjoint"}),
    results_in_a_list: (VECTORS, {"scaled", "scaled_adjoint"}),
    stepped_in_place: (VECTORS, {"slope_of_forward", "slope_of_adjoint"}),
    one_memory_twice: (VECTORS, {"absorb_forward", "absorb_adjoint"}),
    returned_view: (VECTORS, set()),
    loops_inside: (VECTORS, {"settle_forward", "settle_adjoint"}),
    objects: (VECTORS, {"spring_pull", "spring_pull_adjoint"}),
}


def defined(source):
    return {node.name for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}


@pytest.mark.parametrize("function", PROGRAMS)
def test_helpers_stay_functions_and_gradients_stay_right(function):
    args, helpers = PROGRAMS[function]
    assert helpers <= defined(s2sad.value_and_grad(function).source(*args))
    assert_case_is_right(Case(function, args), "numpy")


@pytest.mark.parametrize("function", [integrated, checkpointed, network, passive_call])
def test_each_helper_is_written_once(function):
    args, helpers = PROGRAMS[function]
    names = defined(s2sad.grad(function).source(*args))
    assert {name for name in names if name.startswith(tuple(helpers))} == helpers


def test_a_literal_argument_stays_a_parameter():
    source = s2sad.grad(integrated).source(*ODE)
    assert "def midpoint(y, p, dt)" in source and "dt / 2" in source


@pytest.mark.parametrize("function", [integrated, written_arguments, loops_inside])
def test_other_modes(function):
    (x, w), _ = PROGRAMS[function]
    expected = slope(function, x, w)
    for mode in ("forward", "reverse"):
        jacobian = s2sad.jacobian(function, mode=mode, backend="numpy")(x, w)
        np.testing.assert_allclose(jacobian, expected, rtol=1e-6)


def test_an_exact_point_is_resolved_across_helpers():
    np.testing.assert_array_equal(s2sad.grad(cancelled_root, backend="numpy")(np.zeros(2)), [1, 1])


def test_zero_wins_in_a_helper_that_only_one_call_masks():
    x, w = np.array([-1.0, 4.0]), np.array([1.0, 9.0])
    np.testing.assert_allclose(s2sad.grad(left_out, backend="numpy")(x, w), [1.0, 5.25])


def test_a_constant_argument_gets_no_tangent():
    def damped(x, scale):
        return x + np.exp(np.log(scale))

    def function(x, zero):
        return damped(x, x) + damped(x, zero)

    with np.errstate(all="ignore"):
        assert s2sad.jvp(function, (2.0, 0.0), (1.0, None), backend="numpy")[1] == 3.0


def test_a_traceback_shows_the_call_that_failed():
    def pick(x, k):
        return np.sin(x[k]) * x[0]

    def function(x, first, second):
        total = pick(x, first)
        return total + pick(x, second)

    with pytest.raises(IndexError) as caught:
        s2sad.grad(function, backend="numpy")(np.ones(2), 1, 5)
    lines = [frame.line for frame in traceback.extract_tb(caught.tb) if frame.filename == __file__]
    assert lines[1:] == ["return total + pick(x, second)", "return np.sin(x[k]) * x[0]"]


def test_results_of_one_helper_are_apart():
    def weighed(a, b):
        return np.sum(np.sin(a + b))

    first, second = s2sad.grad(lambda a, b: 2 * weighed(a, b), (0, 1), backend="numpy")(*VECTORS)
    assert not np.shares_memory(first, second)


def test_a_negated_zero_argument_keeps_its_sign():
    def signed(x, k):
        return np.copysign(np.sin(x) * x, -k) + np.cos(x)

    assert s2sad.value_and_grad(lambda x: signed(x, 0.0), backend="numpy")(1.0)[0] == signed(
        1.0, 0.0
    )


def test_calls_do_not_share_a_check_that_only_one_makes():
    def waves(x, check):
        if check == "long":
            assert len(x) > 2
        elif check == "short":
            assert len(x) < 2
        return np.sin(x) * np.cos(x)

    def on_one_path(x):
        return np.sum(waves(x, "short") if x[0] > 100 else 2 * waves(x, None))

    def with_both(x):
        return np.sum(waves(waves(x, "long"), "short"))

    x = np.arange(3.0)
    np.testing.assert_allclose(s2sad.grad(on_one_path, backend="numpy")(x), 2 * np.cos(2 * x))
    with pytest.raises(AssertionError):
        s2sad.grad(with_both, backend="numpy")(x)


def test_a_length_that_only_one_call_checks_is_not_given_to_the_others():
    def overwritten(x, w, m, s, n):
        m[0, 0], w[0] = w[0], m[0, 0]

        def step():
            _ = w[n % 2 : n % 2 + 3] / (1.5 + m)
            for _ in range(2):
                np.multiply(x[n % 3 : n % 3 + 2], s, out=m.T[0])

        step()
        step()
        return np.sum(m)

    x, m = np.arange(4.0), np.ones((2, 3))
    along = None, None, 0 * m, 1.0, None
    found = s2sad.jvp(overwritten, (x, x.copy(), m, 0.5, 4), along, backend="numpy")
    assert found == (5.5, 3.0)


def test_a_shadow_that_a_helper_returns_keeps_its_layout():
    def centred(g):
        g -= g[0, -1] ** 2
        return -g[0], g[:, :].T.reshape(-1, 2)

    def twice(m):
        _, first = centred(m[:, 1::2][:, ::-1])
        return np.sum(centred(first)[1])

    m = rng.normal(size=(3, 4))
    assert_case_is_right(Case(twice, (m,)), "numpy")
