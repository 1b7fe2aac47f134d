"""Modules and optimizers, under the compiler and as plain Python."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad import nn, optim

X = np.random.default_rng(0).normal(size=(6, 3))


def by_parameters(f, net, backend="numpy"):
    return s2sad.value_and_grad(f, None, params=net.parameters(), backend=backend)


def perceptron():
    nn.seed(0)
    return nn.Sequential(nn.Linear(3, 4, dtype=float), np.tanh, nn.Linear(4, 1, dtype=float))


def slope_along_ones(f, net):
    values = []
    for step in (1e-6, -2e-6, 1e-6):
        for parameter in net.parameters():
            parameter += step
        values.append(f())
    return (values[0] - values[1]) / 2e-6


def test_parameters_are_listed_once_and_in_order():
    net, inner = nn.Module(), nn.Linear(2, 3)
    net.first = nn.Parameter([1.0], requires_grad=False)
    net.parts = {"a": [inner, inner], "parent": net}
    net.tied, net.view, net.result = inner.bias, inner.weight.T, inner(np.ones(2))
    net.first, net.scratch = net.first.astype(np.float32), np.zeros_like(inner.bias)
    assert [*map(id, net.parameters())] == [*map(id, (net.first, inner.weight, inner.bias))]
    assert len(net.trainable_parameters()) == 2 and inner.weight.dtype == np.float32
    assert not net.eval().parts["a"][0].training
    assert net.requires_grad_(False).trainable_parameters() == []


def test_a_pickled_derivative_brings_its_module():
    net = perceptron()
    net[0].bias.requires_grad = False
    df = by_parameters(net, net)
    for got, want in zip(pickle.loads(pickle.dumps(df))(X)[1], df(input=X)[1], strict=True):
        assert_allclose(got, want)
    assert not df(X)[1][1].any() and df(X)[1][0].all()


def test_a_loss_may_list_parameters_and_make_modules():
    net = perceptron()

    def loss():
        head = nn.Sequential(nn.Linear(1, 2, rng=np.random.default_rng(1)), nn.Sigmoid())
        decayed = [p for p in net.parameters() if isinstance(p, nn.Parameter) and p.requires_grad]
        return np.sum(head(net(X))) + sum(np.sum(p * p) for p in decayed)

    value, gradients = by_parameters(loss, net)()
    assert value == pytest.approx(loss())
    assert sum(map(np.sum, gradients)) == pytest.approx(slope_along_ones(loss, net))


def test_a_parameter_cannot_be_made_for_later_calls():
    class Lazy(nn.Module):
        def forward(self, x):
            self.layer = nn.Linear(3, 1)
            return self.layer(x)

    with pytest.raises(s2sad.UnsupportedError, match="cannot be stored outside"):
        s2sad.grad(Lazy(), backend="numpy")(X)


def test_state_changes_as_in_a_plain_call():
    net = nn.Sequential(
        nn.BatchNorm1d(3, momentum=None), nn.Dropout(0.3, rng=np.random.default_rng(0))
    )
    replica, df = copy.deepcopy(net), by_parameters(net, net)
    for k, mode in enumerate((True, True, False)):
        net.train(mode)
        assert_allclose(df(X + k)[0], replica.train(mode)(X + k))
    assert_allclose(net[0].running_mean, X.mean(0) + 0.5, rtol=1e-5)
    assert_allclose(net[0].running_var, X.var(0, ddof=1), rtol=1e-5)


def test_compiled_network_serves_new_sizes():
    nn.seed(0)
    net = nn.Sequential(nn.Conv1d(2, 3, 2, stride=2, dtype=float), nn.ReLU())
    df = by_parameters(net, net, "numba")
    for shape in ((2, 2, 6), (1, 2, 9), (3, 2, 2), (0, 2, 4)):
        x = np.random.default_rng(1).normal(size=shape)
        value, gradients = df(x)
        assert_allclose(value, net(x))
        want = slope_along_ones(lambda x=x: net(x).sum(), net)
        assert sum(map(np.sum, gradients)) == pytest.approx(want)
    assert len(df._specialiser.latest) == 1
    with pytest.raises(ValueError, match=r"\(1, 5, 4\).*\(3, 2, 2\)"):
        df(np.ones((1, 5, 4)))


def test_optimizers_by_their_formulas():
    p, frozen = nn.Parameter([1.0]), nn.Parameter([1.0], requires_grad=False)
    sgd = optim.SGD([p, frozen], 0.1, momentum=0.5)
    for _ in range(2):
        sgd.step([np.array([2.0])] * 2)
    assert_allclose([p, frozen], [[1 - 0.2 - 0.3], [1]])
    optim.Adam([p], 0.1).step([np.array([-7.0])])
    assert_allclose(p, [0.6])
    with pytest.raises(ValueError, match=r"\(2,\).*\(1,\)"):
        sgd.step([np.ones(1), np.ones(2)])
    assert_allclose(p, [0.6])


def test_a_whole_step_can_be_compiled():
    def training(transform):
        net = perceptron()
        adam, df = optim.Adam(net.parameters(), 0.1), by_parameters(net, net)
        step = transform(lambda x: adam.step(df(x)[1]))
        for _ in range(3):
            step(X)
        return net(X)

    assert_allclose(training(lambda f: s2sad.jit(f, backend="numpy")), training(lambda f: f))
