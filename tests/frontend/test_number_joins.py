"""A number that has one type on one path and another on the next behaves as it does in Python."""

import itertools

import numpy as np
import pytest

import s2sad
from tests.support.case import Case
from tests.support.checks import assert_case_is_right

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

X, SINGLE = np.array([0.7, -1.3, 0.0]), np.array([0.3, -2.0], np.float32)
WHOLE, BYTES = np.array([3, 2**62, 0]), np.array([200], np.uint8)


def int_or_float(c, n):
    return 2 if c else 2.5


def pythons_or_numpys_float(c, n):
    return 0.0 if c else X[2]


def pythons_or_numpys_int(c, n):
    return 2**62 + n if c else WHOLE[1]


def wide_or_narrow_int(c, n):
    return 300 if c else BYTES[0]


def double_or_single(c, n):
    return 0.1 if c else SINGLE[0]


def bool_or_numpys(c, n):
    return c or X[0] > 0


def long_constant_or_float(c, n):
    return 2**60 + 1 if c else 0.5


def running_total(c, n):
    total = 0
    for i in range(n):
        total += X[i]
    return total


def total_of_some(c, n):
    total = 0
    for i in range(n):
        for j in range(i):
            if c:
                total += SINGLE[j]
    return total


def clamped(c, n):
    return max(0, min(1, X[n] * (2.0 if c else 1.0)))


def last_of_a_list(c, n):
    items = [1]
    for i in range(n):
        items.append(False if c else X[i])
    return items[-1]


def from_recursion(c, n):
    return (1 if c else 0.5) if n == 0 else from_recursion(c, n - 1) * 3


def classes(v):
    return isinstance(v, int), isinstance(v, (int, float)), type(v) is float, v is True


def matched(v):
    match v:
        case bool():
            return 0
        case int():
            return 1
        case np.generic():
            return 2
    return 3


def arithmetic(v):
    return float(v * 8), float(v + v), float((v + 1) % 7), matched(-(v * 1)), matched(v > 0)


def division(v):
    return float(1.0 / v)


def with_arrays(v):
    filled, listed = np.full(2, v), np.array([v, v])
    filled[0] = listed[0] = 0.5
    return (
        (SINGLE * v).itemsize,
        float(filled[0]),
        float(listed[0]),
        hasattr(v, "dtype"),
        np.sum([v, 1]).dtype.kind == "f",
    )


def as_an_index(v):
    return len(range(v % 3))


def shown(v):
    print(v, f"{v} {v:.1f}")


def outcome(function, args, capsys):
    try:
        return function(*args), capsys.readouterr().out
    except (ZeroDivisionError, TypeError) as error:
        return type(error)


SOURCES = [
    int_or_float,
    pythons_or_numpys_float,
    pythons_or_numpys_int,
    wide_or_narrow_int,
    double_or_single,
    bool_or_numpys,
    long_constant_or_float,
    running_total,
    total_of_some,
    clamped,
    last_of_a_list,
    from_recursion,
]
USES = [classes, matched, arithmetic, division, with_arrays, as_an_index, shown]


@pytest.mark.parametrize(
    ("source", "use", "on"),
    [
        *itertools.product(SOURCES, USES, ["numpy"]),
        (running_total, division, "numba"),
        (double_or_single, arithmetic, "numba"),
        (last_of_a_list, with_arrays, "numba"),
    ],
)
def test_use_sees_the_type_of_the_path_taken(source, use, on, capsys):
    def whole(c, n):
        return use(source(c, n))

    compiled = s2sad.jit(whole, backend=on)
    for args in itertools.product((False, True), range(3)):
        assert outcome(compiled, args, capsys) == outcome(whole, args, capsys), args


def scaled_by_type(x):
    scale = 2 if x[0] > 0 else 2.5 * x[1]
    return np.sum(x * scale) * (3.0 if isinstance(scale, int) else 7.0)


def mean_of_positives(x):
    total, count = 0, 0
    for entry in x:
        if entry > 0:
            total, count = total + entry * entry, count + 1
    return total / count


def rectified(x):
    return np.array([max(0, x[0]), max(0, x[1])]) * np.array([max(0, entry) for entry in x])[:2]


def rectified_alone(x):
    return np.array([max(0, entry) for entry in x])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("f", [scaled_by_type, mean_of_positives, rectified, rectified_alone])
def test_gradient_follows_a_blend(f, sign):
    assert_case_is_right(Case(f, (sign * X[:2],)), "numpy")


def test_result_keeps_single_precision():
    floored = s2sad.jit(lambda x: max(x[0], 0.1), backend="numpy")
    assert type(floored(SINGLE)) is np.float32
    assert floored(-SINGLE) == 0.1


def test_integer_is_refused_only_once_a_float_has_lost_its_digits():
    def last_digit(x, n):
        value = n if x > 0 else x
        return x * (value % 10)

    slope = s2sad.grad(last_digit, backend="numpy")
    assert slope(1.0, 2**52 + 1) == (2**52 + 1) % 10
    assert np.isfinite(slope(-1e30, 1))
    with pytest.raises(s2sad.UnsupportedError, match="more digits than a float holds") as caught:
        slope(1.0, 2**60 + 1)
    assert caught.value.location.line == last_digit.__code__.co_firstlineno + 2


def test_loop_over_clamped_singles_needs_no_tags():
    def entropy(p):
        total = 0.0
        for i in range(len(p)):
            total -= np.log(max(p[i], 1e-50))
        return float(total)

    compiled = s2sad.jit(entropy, backend="numpy")
    np.testing.assert_allclose(compiled(SINGLE), entropy(SINGLE), rtol=1e-7)
    assert "_kind" not in compiled.source(SINGLE)


def test_table_that_starts_at_zero_needs_no_tags():
    def best(x):
        table = [0] * (len(x) + 2)
        for i in range(len(x)):
            table[i + 2] = max(table[i + 1], table[i] + x[i])
        return table[-1] * table[-2]

    assert_case_is_right(Case(best, (X + 0.2,)), "numpy")
    assert "list[float64]" in s2sad.grad(best).ir(X)


def test_total_that_starts_at_zero_is_still_shared_by_threads():
    def mean(x):
        total = 0
        for entry in x:
            if entry > 0:
                total += np.sin(entry)
        assert isinstance(total, (int, float))
        return total / len(x)

    source = s2sad.jit(mean).source(X, backend="numba")
    assert "in_threads(" in source[source.index("def kernel") :]
