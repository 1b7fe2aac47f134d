"""Gradients by `params`, against derivatives worked out on paper."""

import collections
import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad import UnsupportedError, nn

X = np.array([1.0, 4.0])


def grad(f, argnums=None, **options):
    return s2sad.grad(f, argnums, **{"backend": "numpy", **options})


class Freezable(np.ndarray):
    requires_grad = True


class Model:
    def __init__(self):
        self.a, self.b = np.array([2.0, 3.0]).view(Freezable), np.array([5.0, 7.0])

    def __call__(self, x):
        return np.sum(self.a * self.a * self.b * x)

    def decay(self, x):
        before = self.a * self.a * x
        self.a *= 0.5
        return np.sum(before + self.a * self.a)


GLOBAL = Model()


def global_loss(x):
    return GLOBAL(x)


def test_inputs_and_parameters_come_in_order():
    m, unused = Model(), np.ones((2, 2), np.float32)
    by_x, (by_b, by_unused, by_a, again) = grad(m, 0, params=[m.b, unused, m.a, m.b])(X)
    assert_allclose([by_x, by_a, by_b], [m.a**2 * m.b, 2 * m.a * m.b * X, m.a**2 * X])
    assert by_unused.dtype == np.float32 and by_unused.tolist() == [[0, 0], [0, 0]]
    assert_allclose(again, by_b)
    assert not np.shares_memory(again, by_b)


def test_tying_rebinding_freezing_and_new_values_are_seen():
    m = Model()
    a, b = m.a, m.b
    df = grad(m, params=[a, b])
    df(X)
    a += 1
    assert_allclose(df(X)[0], 2 * a * b * X)
    assert len(df._specialiser.latest) == 1
    m.b = a
    assert_allclose(df(X), [3 * a**2 * X, [0, 0]])
    m.b = b.copy()
    with pytest.raises(UnsupportedError, match=r"(?s)b` has replaced `params\[1\]`.*self\.b"):
        df(X)
    m.b = b
    a.requires_grad = False
    assert_allclose(df(X), [[0, 0], a**2 * X])


def replace_weight(net):
    net[0].weight = nn.Parameter(net[0].weight)


def step_out_of_place(net):
    net[0].weight = net[0].weight - 0.1


def replace_layer(net):
    net.layers[0] = nn.Linear(2, 3)


@pytest.mark.parametrize("replace", [replace_weight, step_out_of_place, replace_layer])
@pytest.mark.parametrize("when", ["before the derivative", "before a call", "between calls"])
def test_a_module_knows_which_parameter_it_has_lost(replace, when):
    net = nn.Sequential(nn.Linear(2, 1))
    params = net.parameters()
    if when == "before the derivative":
        replace(net)
    df = grad(lambda model, x: model(x), params=params)
    if when == "between calls":
        assert_allclose(df(net, X)[0], [X])
    if when != "before the derivative":
        replace(net)
    with pytest.raises(UnsupportedError, match=r"has replaced `params\[0\]`"):
        df(net, X)


def test_a_plain_array_that_is_replaced_is_refused():
    m = Model()
    m.optimizer = [m.b]
    df = grad(lambda x: m(x), params=[m.b])
    m.b = m.b * 2.0
    with pytest.raises(UnsupportedError, match="has replaced"):
        df(X)
    state = {"w": np.ones(2)}
    df = grad(lambda p: p["w"] @ X, params=[state["w"]])
    (by_w,) = df(state)
    with pytest.raises(UnsupportedError, match="has replaced"):
        df({"w": state["w"] - by_w})


def test_a_parameter_that_is_only_left_out_gets_zeros():
    first, second = Model(), Model()
    df = grad(lambda model, x: model(x), params=[first.b])
    assert_allclose([df(first, X)[0], df(second, X)[0]], [first.a**2 * X, [0, 0]])
    net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
    df = grad(net, params=net.parameters())
    del net.layers[1]
    assert [bool(part.any()) for part in df(X)] == [True, True, False, False]


def test_a_parameter_passed_as_an_argument_counts_there_too():
    m = Model()
    assert_allclose(grad(m, params=[m.a])(m.a)[0], 3 * m.a**2 * m.b)
    by_x, (by_a,) = grad(m, 0, params=[m.a])(m.a)
    assert_allclose([by_x, by_a], [m.a**2 * m.b, 3 * m.a**2 * m.b])


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_a_written_parameter_is_updated_once(backend):
    m = Model()
    start = m.a.copy()
    assert_allclose(grad(m.decay, params=[m.a], backend=backend)(X)[0], start * (2 * X + 0.5))
    assert_allclose(m.a, start / 2)


def test_a_stored_view_is_refused_whenever_it_appears():
    m = Model()
    m.b = m.b.view()
    df = grad(lambda x: m(x), params=[m.a])
    df(X)
    m.b = m.a[:]
    with pytest.raises(UnsupportedError, match=r"(?s)memory of one of `params`.*self\.b"):
        df(X)
    with pytest.raises(UnsupportedError, match="share memory"):
        grad(m, params=[m.a, m.b])(X)


def test_outside_code_may_not_reach_a_parameter():
    m = Model()
    queue = collections.deque([np.ones(2)])
    df = grad(lambda x: np.sum(queue[0] * m.a * x), params=[m.a])
    assert_allclose(df(X)[0], X)
    queue[0] = m.a
    with pytest.raises(UnsupportedError, match="can reach one of `params`"):
        df(X)

    def unlowerable():
        class Local:
            pass

        return float(GLOBAL.b.sum())

    with pytest.raises(UnsupportedError, match="a class cannot be defined here"):
        grad(lambda x: x * unlowerable(), params=[GLOBAL.b])(1.0)
    assert_allclose(grad(lambda: m.a * unlowerable(), params=[m.a])()[0], [12.0, 12.0])


def test_nested_derivatives():
    m = Model()
    inner = grad(m, params=[m.a])
    assert_allclose(grad(lambda x: inner(x)[0], 0)(X), 2 * m.a * m.b)
    penalty = grad(lambda x: s2sad.grad(m, None, params=[m.a])(x)[0], params=[m.a, m.b])
    assert_allclose(penalty(X), [2 * m.b * X, 2 * m.a * X])

    def through_a_view(x):
        flipped = m.a[::-1]
        return s2sad.grad(lambda: flipped * x, None, params=[m.a])()[0]

    with pytest.raises(UnsupportedError, match="may share memory"):
        grad(through_a_view, 0)(X)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda df: pickle.loads(pickle.dumps(df))])
def test_copies_keep_their_parameters(clone):
    m = Model()
    for f, owner in ((m, m), (global_loss, GLOBAL)):
        assert_allclose(clone(grad(f, params=[owner.b]))(X)[0], owner.a**2 * X)


@pytest.mark.parametrize("params", [np.ones(2), [1.0], [np.ones(2, int)], Model()])
def test_params_must_be_a_list_of_float_arrays(params):
    with pytest.raises(TypeError, match="params must"):
        grad(Model(), params=params)
