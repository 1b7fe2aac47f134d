"""A derivative keeps nothing of a call's data, and still knows what that call looked like."""

import contextlib
import dataclasses
import gc
import weakref

import numpy as np
import pytest

import s2sad


@dataclasses.dataclass(frozen=True, slots=True)
class Batch:
    rows: np.ndarray


class Model:
    def __init__(self, weights):
        self.weights, self.unread, self.itself = weights, weights, self


def loss(x, parts, batch, model):
    return np.sum(x * parts["a"][0] * batch.rows * model.itself.weights)


def arguments(new):
    return new().T, {"a": [new()[:, ::2][:, :1]]}, Batch(new()), Model(new())


class Maker:
    def __init__(self):
        self.references = []

    def __call__(self):
        array = np.ones((5, 5))
        self.references.append(weakref.ref(array))
        return array

    def survivors(self):
        gc.collect()
        return sum(reference() is not None for reference in self.references)


def test_arguments_are_let_go():
    new, df = Maker(), s2sad.grad(loss, backend="numpy")
    wanted = df.source(*arguments(new))
    df(*arguments(new))
    assert new.survivors() == 0
    assert df.source() == wanted


def test_vjp_lets_go_with_its_pullback():
    new = Maker()
    _, pullback = s2sad.vjp(loss, *arguments(new), argnums=0, backend="numpy")
    assert np.array_equal(pullback(1.0)[0], np.ones((5, 5)))
    del pullback
    assert new.survivors() == 0


def test_a_captured_array_is_let_go_once_it_is_replaced():
    new = Maker()
    data = new()
    df = s2sad.grad(lambda a: a * np.sum(data), backend="numpy")
    assert df(1.0) == 25.0
    data = np.ones((2, 2))
    assert new.survivors() == 0 and df(1.0) == 4.0


def test_a_failed_call_keeps_nothing_for_the_collector(backend):
    new, df = Maker(), s2sad.grad(lambda x, i: x[i, i], backend=backend)
    df(np.ones((5, 5)), 0)
    gc.disable()
    try:
        with contextlib.suppress(IndexError):
            df(new(), 7)
            pytest.fail("the index is out of bounds")
        assert new.references[0]() is None
    finally:
        gc.enable()
