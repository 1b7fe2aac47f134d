"""What only a run can tell: floating-point errors, axes of length 1, and the host's objects."""

import collections
import decimal
import fractions
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tqdm import tqdm

import s2sad

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

X = np.array([0.5, 2.0, 1.25])


def check(f, *args, backend="numpy", derivative=None):
    value, gradient = (derivative or s2sad.value_and_grad(f, backend=backend))(*args)
    x, *rest = args
    slopes = [(f(x + h, *rest) - f(x - h, *rest)) / 2e-6 for h in 1e-6 * np.eye(len(x))]
    assert_allclose([value, *gradient], [f(*args), *slopes], rtol=1e-6, atol=1e-8)


def raising(compute):
    def f(x):
        with np.errstate(all="raise", under="ignore"):
            return np.sum(compute(x))

    return f


def as_errors(compute):
    def f(x):
        with warnings.catch_warnings(record=True):
            warnings.simplefilter("error")
            return np.sum(compute(x))

    return f


def added_in_a_loop(x):
    total = np.zeros(1)
    for entry in x:
        total[0] += entry * 2e307
    return total * 1e-307


def partly_quiet(x):
    with np.errstate(divide="ignore"):
        y = np.minimum(1 / np.floor(x), 5.0)
    return y * np.log(x)


@pytest.mark.parametrize("context", [raising, as_errors])
@pytest.mark.parametrize(
    ("compute", "bad"),
    [
        (lambda x: 1 / x, [1.0, 0.0]),
        (np.sqrt, [np.nan, -1.0]),
        (lambda x: np.exp(x[0]), [800.0]),
        (lambda x: x @ x, [1e200]),
        (lambda x: x, [1e308, 1e308]),
        (lambda x: x * (7 // (x > 0).astype(int)), [-1.0]),
        (lambda x: x * (x * 0.1).astype(int), [np.nan]),
        (added_in_a_loop, [8.0, 8.0]),
        (partly_quiet, [0.0]),
    ],
)
def test_an_error_that_numpy_would_raise_is_refused(context, compute, bad):
    f = context(compute)
    derivative = s2sad.value_and_grad(f, backend="numpy")
    check(f, X + 0.1, derivative=derivative)
    with pytest.raises((FloatingPointError, RuntimeWarning)):
        f(np.array(bad))
    with pytest.raises(s2sad.UnsupportedError, match=r"answers.py:\d+: NumPy may report"):
        derivative(np.array(bad))


def test_a_handler_is_never_passed_over(backend):
    def f(x):
        first = x[0]
        unchecked = 1 / first
        with np.errstate(divide="raise"):
            try:
                return 1 / first + np.minimum(unchecked, 1.0)
            except FloatingPointError:
                return x[1]

    derivative = s2sad.value_and_grad(f, backend=backend)
    check(f, X, derivative=derivative)
    with pytest.raises(s2sad.UnsupportedError, match="floating-point error"):
        derivative(X - 0.5)


def test_a_helper_of_constants_handles_its_own_errors():
    def inverse(n):
        try:
            with np.errstate(divide="raise"):
                return np.float64(1) / n
        except FloatingPointError:
            return 7.0

    check(lambda x, n: x.sum() * inverse(n), X, 0.0)


def test_recorded_warnings_count_only_if_they_are_read():
    def f(x, reads):
        with warnings.catch_warnings(record=True) as seen:
            y = np.minimum(1 / np.floor(x), 3.0) * x
        return y.sum() + (len(seen) if reads else 0)

    check(f, X + 0.1, False)
    check(f, X + 1.1, True)
    with pytest.raises(s2sad.UnsupportedError, match="floating-point error"):
        s2sad.grad(f, backend="numpy")(X, True)


def test_squeeze_follows_the_run(backend):
    def f(x):
        large = x[x > 1.0][None].squeeze()
        return np.sum(large**2) * (1 + large.ndim)

    derivative = s2sad.value_and_grad(f, backend=backend)
    for x in (X, X - 0.5) if backend == "numba" else (X, X - 0.5, X - 2, X):
        check(f, x, derivative=derivative)


def with_progress(x, data, more):
    total = 0.0
    for i in tqdm(range(len(x)), disable=True):
        total += x[i] ** 2
    for i, weight in enumerate(tqdm(data, disable=True)):
        total += weight * x[i]
    for weight, entry in zip(tqdm(more, disable=True), x, strict=False):
        total *= weight + entry
    return total


def test_loops_with_progress_bars_are_compiled(backend):
    check(with_progress, X, [0.5, -1.5], np.array([0.2, 0.4]), backend=backend)


def beside_objects(x, queue, number):
    total = sum(map(lambda k, entry: k * entry, queue, x))  # noqa: C417
    total += sum(x[k] * place for place, k in enumerate(sorted(queue, key=lambda k: x[k])))
    total += sum(k * entry for k, entry in zip(queue, x, strict=True)) * x[list(queue)[0]]
    is_exact = isinstance(number, int | fractions.Fraction) and type(number) is not int
    return total * (2 if is_exact else 3) * (1 + callable(number))


def test_builtins_take_the_hosts_objects_beside_differentiated_values():
    derivative = s2sad.value_and_grad(beside_objects, backend="numpy")
    keys = collections.UserDict({2: 0, 0: 0, 1: 0}).keys()
    for number in (fractions.Fraction(1, 2), decimal.Decimal(1)):
        check(beside_objects, X, keys, number, derivative=derivative)


def test_a_set_can_be_changed():
    def f(x):
        seen = alias = set(range(2))
        seen.add(5)
        seen.discard(0)
        seen |= {7}
        seen.update([2])
        return sum(x[k] ** 2 for k in range(3) if k in alias) * len(alias)

    check(f, X)
