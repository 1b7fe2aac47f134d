"""Code that is run as it is, and changes what the function reads: right, or refused."""

import itertools

import numpy as np
import pytest

import s2sad


class Model:
    def __init__(self):
        self.rate, self.calls, self.batch = 1.0, 0, np.ones(2)

    def hurry(self, factor):
        with np.errstate(over="call", call=max):
            self.rate *= factor

    def load(self):
        with np.errstate(over="call", call=max):
            self.batch += 1.0

    def look(self):
        with np.errstate(over="call", call=max):
            return self.batch[0]


def rate_is_only_set(x, model):
    model.hurry(2.0)
    model.rate = 3.0
    return x


def batch_is_loaded_first(x, model):
    model.load()
    y = np.sum(x * model.batch)
    return y * model.look()


def batch_is_written_and_looked_at(x, model):
    total = 0.0
    for _ in range(3):
        model.batch += 1.0
        total += x * model.look()
    return total


@pytest.mark.parametrize(
    "f", [rate_is_only_set, batch_is_loaded_first, batch_is_written_and_looked_at]
)
def test_harmless_changes(f):
    slope, ours, plain = s2sad.grad(f, backend="numpy"), Model(), Model()
    for _ in range(3):
        assert slope(1.0, ours) == f(1.0, plain)


def rate_changes_and_changes_back(x, model):
    first = model.rate
    model.hurry(2.0)
    y = x * model.rate
    model.hurry(0.5)
    return y * first


def rate_changes_in_a_loop(x, model):
    for _ in range(3):
        x = x * model.rate
        model.hurry(2.0)
    model.calls += 1
    return x


def batch_changes_after_it_is_read(x, model):
    y = np.sum(x * x * model.batch)
    model.load()
    return y


def written_batch_changes(x, model):
    model.batch *= 2.0
    return batch_changes_after_it_is_read(x, model)


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (rate_changes_and_changes_back, "changed a global or an attribute"),
        (rate_changes_in_a_loop, "changed a global or an attribute"),
        (batch_changes_after_it_is_read, "wrote into `model_batch`"),
        (written_batch_changes, "wrote into `model_batch`"),
    ],
)
def test_refusals(f, reason):
    slope = s2sad.grad(f, backend="numpy")
    for _ in range(2):
        with pytest.raises(s2sad.UnsupportedError, match=reason) as caught:
            slope(1.0, Model())
        assert caught.value.location.text.strip() in ("model.load()", "model.hurry(2.0)")


def test_a_function_with_a_rule_must_give_the_same_when_it_is_run_again():
    def scaled(x):
        with np.errstate(over="call", call=max):
            return x * next(factors)

    ruled = s2sad.custom_vjp(scaled, lambda g, y, x: (g * y / x,))

    def f(x):
        for _ in s2sad.checkpointed(range(4)):
            x = ruled(x)
        return x

    factors = itertools.repeat(2.0)
    assert s2sad.grad(f, backend="numpy")(1.0) == 16.0
    factors = itertools.count(1.0)
    with pytest.raises(s2sad.UnsupportedError, match="gives another result"):
        s2sad.grad(f, backend="numpy")(1.0)


def test_one_array_under_two_names_may_be_read_by_the_host_but_not_written():
    def f(x, first, second, use):
        use(first)
        return x * second[0]

    slope, table = s2sad.grad(f, backend="numpy"), np.array([2.0, 1.0])
    assert slope(1.0, table, table, np.array2string) == 2.0
    with pytest.raises(s2sad.UnsupportedError, match="share memory"):
        slope(1.0, table, table, np.ndarray.sort)
