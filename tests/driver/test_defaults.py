"""A function's defaults and code are read at each call, as Python reads them."""

import collections
import copy
import dataclasses
import functools

import numpy as np
import pytest

import s2sad


def scaled():
    def f(x, a=2.0, b=3.0, *, c=5.0):
        return a * b * c * x

    return f


def as_instance(f):
    class Model:
        def __call__(self, x):
            return f(x)

    return Model()


def as_wrapper(f):
    return functools.wraps(f)(lambda *args, **keywords: f(*args, **keywords))


def as_helper(f):
    return lambda x: f(x)


def with_rule(f):
    return s2sad.custom_vjp(f, lambda g, out, x, *rest: (g * out / x, *[None for _ in rest]))


def jitted(f):
    return s2sad.jit(f, backend="numpy")


def other_code(x, b=0.0, *, c=0.0):
    return (b - c) * x


CHANGES = [
    lambda f: setattr(f, "__defaults__", (7.0, 11.0)),
    lambda f: f.__kwdefaults__.update(c=13.0),
    lambda f: setattr(f, "__kwdefaults__", {"c": 17}),
    lambda f: setattr(f, "__defaults__", (1.0, 19.0, 23.0)),
    lambda f: setattr(f, "__code__", other_code.__code__),
    lambda f: setattr(f, "__defaults__", (29.0,)),
]


@pytest.mark.parametrize(
    "dress",
    [lambda f: f, functools.partial, as_instance, as_wrapper, as_helper, with_rule, jitted],
)
def test_changes_are_seen_at_the_next_call(dress):
    f = scaled()
    dressed = dress(f)
    slope = s2sad.grad(dressed, backend="numpy")
    for change in [id, *CHANGES]:
        change(f)
        assert slope(1.0) == f(1.0)
        assert s2sad.vjp(dressed, 1.0, backend="numpy")[1](1.0) == (f(1.0),)
    f.__defaults__ = None
    with pytest.raises(TypeError, match="missing"):
        slope(1.0)
    f.__defaults__ = (31.0,)
    assert slope(1.0) == f(1.0)


def test_a_new_default_costs_no_compile(backend):
    f = scaled()
    slope = s2sad.grad(f, backend=backend)
    assert slope(1.0) == 30.0
    f.__defaults__ = (1.0, 1.0)
    assert (slope(1.0), slope(1.0, b=2.0)) == (5.0, 10.0)
    assert len(slope._specialiser.latest) == 1


def test_a_parameter_that_is_given_a_default_may_be_left_out():
    def f(x, k):
        return k * x

    slope = s2sad.grad(f, backend="numpy")
    assert slope(1.0, 2.0) == 2.0
    f.__defaults__ = (3.0,)
    assert slope(1.0) == 3.0


def test_the_defaults_of_methods_and_partials():
    class Spring:
        def energy(self, x, k=2.0):
            return k * x

        __call__ = energy

    fixed = functools.partial(Spring().energy, k=3.0)
    slopes = [s2sad.grad(f, backend="numpy") for f in (Spring().energy, Spring(), fixed)]
    assert [slope(1.0) for slope in slopes] == [2.0, 2.0, 3.0]
    Spring.energy.__defaults__, fixed.keywords["k"] = (5.0,), 7.0
    assert [slope(1.0) for slope in slopes] == [5.0, 5.0, 7.0]


def test_the_defaults_of_records():
    @dataclasses.dataclass
    class Options:
        rate: float = 2.0

    Pair = collections.namedtuple("Pair", "first second", defaults=(3.0,))

    def f(x):
        return x * Options().rate * Pair(1.0).second

    slope = s2sad.grad(f, backend="numpy")
    assert slope(1.0) == 6.0
    Options.__init__.__defaults__ = (5.0,)
    assert slope(1.0) == f(1.0) == 15.0
    Pair.__new__.__defaults__ = (7.0,)
    assert slope(1.0) == f(1.0) == 35.0


def counting():
    def f(x, calls=[0], total=np.zeros(1), *, seen={"last": 1.0}, log=[]):  # noqa: B006, B008
        calls[0] += 1
        total += 2.0
        seen["last"] *= 3.0
        log.append(1.0)
        return x * x * (calls[0] + total[0] + seen["last"] + len(log))

    return f


@pytest.mark.parametrize("dress", [lambda f: f, as_helper, as_wrapper])
@pytest.mark.parametrize("transform", [s2sad.grad, s2sad.hessian])
def test_a_mutable_default_is_state(dress, transform):
    plain, f = counting(), counting()
    derivative = transform(dress(f), backend="numpy")
    for _ in range(3):
        assert derivative(1.0) == 2 * plain(1.0)
        for function in (f, plain):
            function.__defaults__[0][0] += 10
            function.__defaults__[1][0] += 100.0


def test_what_is_given_in_place_of_a_mutable_default_is_not_changed():
    slope, given = s2sad.grad(counting(), backend="numpy"), [[0], np.zeros(1)]
    before = copy.deepcopy(given)
    slope(1.0), slope(1.0, *given)
    assert given == before


def test_a_wrapper_sees_the_arguments_as_they_are_given():
    def weighted(x, y, c=2.0):
        return x * y * c

    @functools.wraps(weighted)
    def f(*args, **keywords):
        keywords.setdefault("c", 5.0)
        return weighted(*args, **keywords) * len(args)

    for argnum in (1, "y"):
        slope = s2sad.grad(f, argnum, backend="numpy")
        assert slope(3.0, 1.0) == f(3.0, 1.0) and slope(3.0, y=1.0, c=7.0) == 21.0
