"""The first call learns what outside code returns, and must yet be like any other call."""

import collections
import fractions
import itertools
import math
import random
import statistics
import types

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import s2sad

world = types.SimpleNamespace()


def reset():
    world.ticks, world.queue = itertools.count(1), collections.deque([2.0, 3.0, 5.0, 7.0] * 4)
    world.rng = np.random.default_rng(0)
    np.random.seed(0)
    random.seed(0)


def traces():
    return (
        next(world.ticks),
        len(world.queue),
        world.rng.random(),
        np.random.rand(),
        random.random(),
    )


def margin():
    z = stats.norm.ppf(0.975)
    with np.errstate(over="call", call=max):
        return 10 * z


def noisy():
    print("before")
    found = next(world.ticks) + world.rng.normal() + world.queue.popleft() + random.random()
    print("after")
    with np.errstate(over="call", call=max):
        return found * np.random.rand()


def drawn_array():
    a = np.random.rand(3)
    total = a[0] + a @ a

    class Box:
        value = total

    return Box.value


def around_noisy():
    first = next(world.ticks) * noisy()
    try:
        return first + next(world.ticks)
    finally:
        print("done")


def guarded():
    try:
        return math.sqrt(next(world.ticks))
    except ValueError:
        return 0.0


def unreadable_for_one_type():
    table = stats.norm.ppf(np.array([[0.6, 0.7], [0.8, 0.9]]))
    scale = math.comb(len(table) + round(table[0, 0]), 1)
    if isinstance(table, np.ndarray) and table.ndim == 2:
        with np.errstate(over="call", call=max):
            return scale * table.sum()
    return 1.0


def after(helper):
    def f(x):
        print("start")
        total = x * next(world.ticks)
        for _ in range(2):
            total = total * helper() + x * stats.norm.ppf(0.8) * world.queue.popleft()
            print("iteration")
        return total

    return f


def tries_later(x):
    y = x * guarded() * next(world.ticks)
    try:
        return 1.0 / (1.0 / y)
    except ZeroDivisionError:
        return 0.0


def call_becomes_constant(x, axis=1):
    first = special.comb(5, axis) * next(world.ticks)
    second = special.comb(5, len(world.queue) % 3 + 2)
    return x * first * second * np.sum(np.ones((2, 3)), axis=axis)[0]


FRAME = pd.DataFrame({"a": [1.0, 2.0]})


def table_proves_an_object(x):
    first = len(FRAME) * next(world.ticks)
    return x * first * FRAME.rank().shape[0] * next(world.ticks)


def _hidden_square(x):
    with np.errstate(over="call", call=max):
        return x * x


def _hidden_slope(tangents, out, x):
    return tangents[0] * 2 * math.fsum(stats.norm.ppf([0.5]) + x)


square = s2sad.custom_jvp(_hidden_square, _hidden_slope)


def rule_comes_between(x):
    y = square(3.0 * x)
    z = square(x + 1.0) * next(world.ticks)
    return (y + z) * next(world.ticks)


HELPERS = [margin, noisy, drawn_array, around_noisy, guarded, unreadable_for_one_type]
FUNCTIONS = {helper.__name__: after(helper) for helper in HELPERS} | {
    f.__name__: f
    for f in (tries_later, call_becomes_constant, table_proves_an_object, rule_comes_between)
}


def by_reverse(f):
    return s2sad.value_and_grad(f, backend="numpy")


def by_forward(f):
    return lambda x: s2sad.jvp(f, (x,), (1.0,), backend="numpy")


def by_pullback(f):
    def both(x):
        value, pullback = s2sad.vjp(f, x, backend="numpy")
        return value, *pullback(1.0)

    return both


@pytest.mark.one_in(2)
@pytest.mark.parametrize("mode", [by_reverse, by_forward, by_pullback])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_first_call_is_plain_pythons(name, mode, capsys):
    def observed(f, x):
        reset()
        return f(x), traces(), capsys.readouterr().out

    f = FUNCTIONS[name]
    value, *effects = observed(f, 1.5)
    slope = observed(f, 2.0)[0] - observed(f, 1.0)[0]  # exact for a quadratic
    derivative = mode(f)
    for _ in range(2):
        found, *own_effects = observed(derivative, 1.5)
        assert found == pytest.approx((value, slope), rel=1e-12)
        assert own_effects == effects


def test_an_effect_that_would_happen_twice_is_refused():
    def helper():
        table = np.random.rand(2, 2)
        if isinstance(table, np.ndarray) and table.ndim == 2:
            with np.errstate(over="call", call=max):
                return table.sum()
        return 1.0

    with pytest.raises(s2sad.UnsupportedError, match="would have it again") as caught:
        s2sad.grad(lambda x: x * helper(), backend="numpy")(1.0)
    assert "np.random.rand" in caught.value.location.text


def test_an_unreadable_helper_that_only_a_later_call_reaches():
    def quantile():
        z = statistics.NormalDist().inv_cdf(float(fractions.Fraction(3, 5)))
        with np.errstate(over="call", call=max):
            return z

    slope = s2sad.grad(lambda x: x * quantile() if x < 0 else x, backend="numpy")
    assert (slope(1.0), slope(-1.0)) == (1.0, quantile())
