"""Compiled code that calls back into the interpreter."""

import collections
import datetime
import functools
import gc
import io
import json
import math
import re
import statistics
import time
import weakref

import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from numpy.testing import assert_allclose

import s2sad
from tests.support.checks import assert_gradient_is_right, unless_refused
from tests.support.oracle import slope


def test_values_of_every_kind_go_there_and_back():
    table = np.arange(6.0).reshape(2, 3)
    table.flags.writeable = False

    def f(x):
        total, day = 0.0, datetime.date(2020, 2, 27)
        for k in range(len(x)):
            day += datetime.timedelta(1)
            scratch = np.arange(4, dtype=np.float32)
            np.random.shuffle(scratch[::2])
            weight = scipy.linalg.hankel(table[::-1, k])[0, 1] + scratch[0] + np.random.randn()
            total += x[k] ** 2 * weight * day.day
        return total, day

    x, derivative = (
        np.array([1.0, 2.0, 3.0]),
        s2sad.value_and_grad(f, has_aux=True, backend="numba"),
    )
    for seed in (0, 1):
        wanted = []
        for unit in (x, *np.eye(3)):
            np.random.seed(seed)
            wanted.append(f(unit))
        after = np.random.rand()
        np.random.seed(seed)
        (value, day), gradient = derivative(x)
        assert (day, np.random.rand()) == (wanted[0][1], after)
        assert_allclose([value, *gradient / (2 * x)], [total for total, _ in wanted])


def test_a_loop_over_the_hosts_iterator_takes_no_more_than_python_does(backend):
    def f(x, source):
        for k, rate in enumerate(source):
            if rate > 3:
                break
            x = x * (rate + k)
        else:
            x = -x
        return x

    derivative, source = s2sad.grad(f, backend=backend), iter([2.0, 3.0, 5.0, 1.0, 2.0])
    assert (derivative(1.0, source), derivative(1.0, source)) == (8.0, -3.0)


class Broken(Exception):
    pass


def test_an_exception_arrives_as_itself_and_nothing_leaks():
    error, seen = Broken("as itself"), []

    def sensor(array, k):
        class Unreadable:
            pass

        seen.append(weakref.ref(array.base))
        if k == 2:
            raise error
        return 1.0

    def f(x, n):
        for k in range(n):
            x = x * x * sensor(np.ones(3 + k)[1:], k)
        return x

    derivative = s2sad.grad(f, backend="numba")
    assert derivative(1.0, 2) == 4.0
    with pytest.raises(Broken) as caught:
        derivative(1.0, 5)
    assert caught.value is error and error.__context__ is None
    del caught
    error.__traceback__ = None
    gc.collect()
    assert [ref() for ref in seen] == [None] * 5


def test_an_array_that_the_host_keeps_is_not_used_again():
    kept = collections.deque()

    def f(x, n):
        for k in range(n):
            kept.append(np.full(3, k * 1.0) + 1)
            x = x * x
        return x

    derivative = s2sad.grad(f, backend="numba")
    assert [derivative(1.0, 3), derivative(1.0, 3)] == [8.0, 8.0]
    assert [array[0] for array in kept] == [1, 2, 3] * 2


def test_the_host_and_the_program_share_a_generator():
    def f(x, rng):
        return x * rng.normal(x) * scipy.stats.t.rvs(3, random_state=rng) * rng.random()

    derivative, ours, plain = (
        s2sad.value_and_grad(f, backend="numpy"),
        *map(np.random.default_rng, (1, 1)),
    )
    for _ in range(2):
        assert_allclose(derivative(2.0, ours)[0], f(2.0, plain))


def test_a_constant_lookup_in_a_loop_is_made_once():
    gain = functools.cache(lambda name: len(name) / 4)

    def f(x, n):
        for _ in range(n):
            x = x * gain("ab")
        return x

    derivative = s2sad.grad(f, backend="numpy")
    assert (derivative(1.0, 0), gain.cache_info().misses) == (1.0, 0)
    assert (derivative(1.0, 10), gain.cache_info().hits) == (0.5**10, 0)


def test_a_result_may_decide_an_axis_or_a_mode():
    settings = collections.ChainMap({"axis": 0, "mode": "sin"})

    def f(x):
        return getattr(np, settings["mode"])(np.sum(x, axis=settings["axis"]))[0]

    derivative, x = s2sad.grad(f, backend="numpy"), np.zeros((2, 2))
    assert_allclose(derivative(x), [[1, 0], [1, 0]])
    settings.update(axis=1, mode="exp")
    assert_allclose(derivative(x + 1), [[math.e**2] * 2, [0, 0]])


def test_a_call_may_return_another_kind_of_thing_each_time(backend):
    readings = collections.ChainMap({0: 2.0, 2: 3, 3: np.ones(2)})

    def f(x, n):
        for k in range(n):
            found = readings.get(k)
            if found is not None:
                x = x * np.sum(found)
        return x

    derivative = s2sad.grad(f, backend=backend)
    assert (derivative(1.0, 6), derivative(1.0, 6), derivative(1.0, 2)) == (12.0, 12.0, 2.0)


def test_the_host_may_be_shown_a_differentiated_value():
    def f(x, file):
        for k in range(2):
            x = x * x
            file.write(f"{k}: {x[0]}\n")
            np.savetxt(file, x, "%g")
        return np.sum(x) + 0 * time.perf_counter()

    file = io.StringIO()
    assert_allclose(s2sad.grad(f, backend="numpy")(np.array([2.0]), file), [32.0])
    assert file.getvalue() == "0: 4.0\n4\n1: 16.0\n16\n"


def through_a_file(x, file):
    np.savetxt(file, x)
    file.seek(0)
    return np.sum(np.loadtxt(file) * x)


def through_the_next_iteration(x, file):
    queue = collections.UserDict(last=1.0)
    for _ in range(2):
        x = x * queue.get("last")
        queue.update(last=x[0])
    return np.sum(x)


def shuffled(x, file):
    np.random.default_rng(3).shuffle(x)
    return x[0]


@pytest.mark.parametrize("f", [through_a_file, through_the_next_iteration, shuffled])
def test_what_the_host_is_shown_never_comes_back_as_a_constant(f):
    x = np.arange(1.0, 6.0)
    with unless_refused("differentiated"):
        found = s2sad.grad(f, backend="numpy")(x, io.StringIO())
        assert_allclose(found, slope(lambda x: f(x.copy(), io.StringIO()), x), 1e-6)


class Metres:
    def __new__(cls, length):
        made = super().__new__(cls)
        made.length = length
        return made


@functools.singledispatch
def squared(value):
    return value


@squared.register
def _(value: np.ndarray):
    return value**2


def parses_a_formula(x):
    terms = re.findall(r"([A-Z])(\d)", "H2O1")
    return sum(x[0] ** int(count) * {"H": 1.0, "O": 16.0}[name] for name, count in terms)


def reads_settings(x):
    weights = json.loads('{"k": [1.5, 2.5, 3]}')["k"]
    return np.sum(weights * x**2) + np.dot(weights, x)


def draws_the_old_way(x):
    np.random.seed(2)
    return np.random.normal(x[0], x[1]) * np.sum(np.random.RandomState(0).uniform(x, 9.0) ** 2)


@pytest.mark.parametrize(
    "f",
    [
        parses_a_formula,
        reads_settings,
        draws_the_old_way,
        lambda x: np.sum(Metres(x).length ** 3),
        lambda x: np.sum(squared(x)) + squared(x[0]),
    ],
)
def test_idioms_around_the_arithmetic(f):
    assert_gradient_is_right(s2sad.grad(f, backend="numpy"), f, (np.array([0.5, 2.0, 1.25]),))


def _unreadable_mean(_):
    mean = statistics.harmonic_mean([0.5, 2.0])
    with np.errstate(over="call", call=max):
        return mean


def _unreadable_median(_):
    median = statistics.median([0.3, 0.2, 0.9])
    with np.errstate(over="call", call=max):
        return median


def test_an_entry_is_updated_by_a_number_or_by_what_the_host_gives():
    def twice(k):
        return _unreadable_median(k) + _unreadable_median(k)

    def lift(m, _):
        m[0] += max(0.92, _unreadable_mean(1))

    def raised(m, s):
        m[1] += s
        lift(m[:], twice(1))
        return np.sum(m**2)

    found = s2sad.grad(raised, 1, backend="numpy")(np.ones(2), 0.5)
    assert found == 3.0
