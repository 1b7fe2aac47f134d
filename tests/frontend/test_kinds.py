"""Each kind of value answers as Python does. The oracle is the plain function."""

import enum
import pathlib
import typing

import numpy as np
import pytest

import s2sad

LONG_TUPLE = tuple(float(k) for k in range(40))
PATH = pathlib.Path("abc")


class Axis(enum.IntEnum):
    ROW = 0
    COLUMN = 1

    def twice(self):
        return 2 * self.value


class Swapped(typing.NamedTuple):
    first: float
    second: float

    def __iter__(self):
        return iter((self.second, self.first))

    def __contains__(self, item):
        return True

    def __call__(self, z):
        return self.first * z


class CodedError(Exception):
    def __init__(self, code):
        self.code = code


class Multiples:
    def __init__(self, x):
        self.x = x

    def __len__(self):
        return 3

    def __getitem__(self, k):
        return self.x * range(3)[k]

    def __delitem__(self, k):
        self.x = self.x * self.x

    def __rmul__(self, other):
        return Multiples(self.x * other)


def named_tuple_with_its_own_iteration(x):
    a, b = Swapped(x, x * x)
    return a + 10 * b


def named_tuple_that_is_called_and_searched(x):
    return Swapped(x, 2.0)(x) * (5 in Swapped(x, x))


def attributes_of_an_exception(x):
    return x * getattr(CodedError(3), "code", 1) * getattr(CodedError(3), "absent", 2)


def long_tuple_joined(x):
    return sum(LONG_TUPLE + (x,)) * x


def long_tuple_repeated(x):
    twice = LONG_TUPLE * 2
    return len(twice) * x * isinstance(twice, tuple)


def substring_from_the_host(x):
    return x * len(PATH.name) * (PATH.name in "xxabc")


def members_of_an_enum(x):
    return x * Axis.COLUMN.twice() + np.array([x, x * x])[Axis.COLUMN] * sum(Axis)


def instance_with_items(x):
    items = Multiples(x)
    del items[0]
    return sum(items) * (3 * items)[1]


def sequences_beside_arrays(x):
    return np.sum([x, x] * np.ones(2)) + np.sum(np.ones(2) + (x, x * x)) + sum([x] * np.int64(3))


def operators_of_dicts(x):
    table = {"a": x}
    table |= {"b": x * x}
    shared = len(table.keys() & {"a"})
    return sum((table | {"c": 1.0}).values()) * (table == {"a": x, "b": x * x}) * shared


@pytest.mark.parametrize(
    "function",
    [
        named_tuple_with_its_own_iteration,
        named_tuple_that_is_called_and_searched,
        attributes_of_an_exception,
        long_tuple_joined,
        long_tuple_repeated,
        substring_from_the_host,
        members_of_an_enum,
        instance_with_items,
        sequences_beside_arrays,
        operators_of_dicts,
    ],
)
def test_value_and_slope(function):
    value, slope = s2sad.value_and_grad(function, backend="numpy")(1.3)
    assert value == pytest.approx(function(1.3))
    assert slope == pytest.approx((function(1.3 + 1e-6) - function(1.3 - 1e-6)) / 2e-6)


def subscript_of_none(x):
    best = None
    return x * len(best[0])


def reversed_generator(x):
    return sum(reversed(k * x for k in range(3) if k))


@pytest.mark.parametrize("function", [subscript_of_none, reversed_generator])
def test_type_errors_are_pythons(function):
    with pytest.raises(TypeError) as plain:
        function(1.0)
    with pytest.raises(TypeError, match=str(plain.value)):
        s2sad.grad(function, backend="numpy")(1.0)


def test_a_list_from_outside_that_is_cleared_between_appends():
    record = [9.0]

    def function(x):
        record.append(1.0)
        record.clear()
        record.append(2.0)
        return x * x * len(record)

    assert s2sad.grad(function, backend="numpy")(1.5) == 3.0
    assert record == [2.0]


def test_keywords_that_depend_on_the_path_are_refused():
    def function(x):
        options = {"a": x} if x > 0 else {"b": x}
        return (lambda a=0.0, b=0.0: a * a + b)(**options)

    with pytest.raises(s2sad.UnsupportedError, match="depends on the path"):
        s2sad.grad(function, backend="numpy")(1.5)
