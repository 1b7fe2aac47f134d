"""`try` and `with`, against plain Python: values, slopes, and effects in their order."""

import contextlib
import io
import math
import threading
import types
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad

log = io.StringIO()
TABLE = np.array([1.0, 2.0, 3.0])
SETTINGS = types.SimpleNamespace(scale=1.0)


def falls_back(x):
    try:
        return math.sqrt(x)
    except ValueError:
        return -3 * x


def keeps_what_was_done_before(x):
    y, a = x, np.zeros(2)
    try:
        y, a[0] = y * y, x**3
        y += math.log(x)
        a[1] = y
    except (KeyError, ValueError) as error:
        print(type(error).__name__, file=log)
        y *= 2
    else:
        y *= 5
    finally:
        print("done", file=log)
    return y + a.sum()


def leaves_nested_loops(x):
    total = 0.0
    try:
        for i in range(6):
            for j in range(2):
                total += x * x * TABLE[int(i * abs(x)) + j]
    except IndexError:
        total *= x
    return total


def skips_the_iterations_that_raise(x):
    total = 0.0
    for k in range(4):
        try:
            total += math.log(x + k)
        except ValueError:
            continue
        finally:
            total *= 1.5
        total += x
    return total


class TooSmall(ValueError):
    pass


def checked(x):
    if x < 0:
        raise TooSmall(f"{x:.0f} is too small")
    return x * x


def raises_again(x):
    try:
        try:
            return checked(x)
        except TooSmall as error:
            print(error, file=log)
            raise
    except ValueError:
        return x**3


def finally_overrides(x):
    try:
        return math.sqrt(x)
    finally:
        if x < 1:
            return 7 * x  # noqa: B012


def catches_the_hosts(x):
    try:
        count = math.factorial(int(s2sad.stop_gradient(x) // 1))
    except ValueError as error:
        print(len(error.args), file=log)
        count = -1
    return count * x


def adds_jitter_until_it_factors(x):
    a, jitter = np.array([[x, 1.0], [1.0, 2.0]]), 0.25
    while True:
        try:
            return np.linalg.cholesky(a).sum()
        except np.linalg.LinAlgError:
            a, jitter = a + jitter * np.eye(2), jitter * 4


class Swallowing:
    def __enter__(self):
        print("in", file=log)
        return 2.0

    def __exit__(self, kind, error, trace):
        print("out", kind and kind.__name__, file=log)
        return kind is ValueError


def in_a_manager(x):
    with Swallowing() as factor, contextlib.nullcontext(x) as y:
        y = y * factor
        y = math.sqrt(y)
    return y


@contextlib.contextmanager
def scaled(scale):
    before, SETTINGS.scale = SETTINGS.scale, scale
    try:
        yield scale
    finally:
        SETTINGS.scale = before
        print("restored", file=log)


def in_a_generator(x):
    with contextlib.suppress(ValueError), scaled(3.0):
        return math.sqrt(x) * SETTINGS.scale
    return x * SETTINGS.scale


def steps():
    try:
        yield from (1.0, 2.0)
    except ValueError:
        print("not the generator's", file=log)


def raises_in_a_generators_loop(x):
    total = x
    try:
        for step in steps():
            total += math.sqrt(x + step)
    except ValueError:
        total *= 2
    return total


def hides_a_warning(x):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.warn("unseen", stacklevel=1)
    return x * x


COMPILED = [keeps_what_was_done_before, leaves_nested_loops, adds_jitter_until_it_factors]
OTHERS = [
    falls_back,
    skips_the_iterations_that_raise,
    raises_again,
    finally_overrides,
    catches_the_hosts,
    in_a_manager,
    in_a_generator,
    raises_in_a_generators_loop,
    hides_a_warning,
]


def observed(f, x):
    log.seek(0), log.truncate()
    return f(x), log.getvalue()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("f", "backend"), [*((f, "numba") for f in COMPILED), *((f, "numpy") for f in OTHERS)]
)
def test_both_paths_are_pythons(f, backend):
    derivative = s2sad.value_and_grad(f, backend=backend)
    for x in (2.3, -1.3, 0.3, -1.3):
        value, written = observed(f, x)
        found, found_written = observed(derivative, x)
        assert_allclose(found, (value, (f(x + 1e-6) - f(x - 1e-6)) / 2e-6), 1e-6)
        assert found_written == written


def test_a_handler_has_second_and_forward_derivatives():
    second = s2sad.grad(s2sad.grad(raises_again), backend="numpy")
    assert (second(2.0), second(-2.0)) == (2.0, -12.0)
    assert s2sad.jvp(falls_back, (-1.0,), (2.0,), backend="numpy") == (3.0, -6.0)
    assert s2sad.vjp(falls_back, -1.0, backend="numpy")[1](2.0) == (-6.0,)


def test_exported_source_has_the_handler():
    namespace = {}
    exec(s2sad.grad(falls_back).source(4.0), namespace)
    assert (namespace["grad_falls_back"](4.0), namespace["grad_falls_back"](-4.0)) == (0.25, -3.0)


def test_an_exception_passes_through_a_clean_up():
    def f(x):
        try:
            return math.log(x)
        finally:
            print("done", file=log)

    slope = s2sad.grad(f, backend="numpy")
    for _ in range(2):
        with pytest.raises(ValueError, match="domain|positive"):
            observed(slope, -1.0)
        assert log.getvalue() == "done\n"


def test_a_lock_is_released_after_an_error_or_a_refusal():
    lock = threading.Lock()

    def f(x):
        with lock:
            return math.log(x) if lock.locked() else x

    def refused(x):
        with lock:
            return x * lock.locked() * eval("x")

    slope = s2sad.grad(f, backend="numpy")
    assert slope(2.0) == 0.5
    for call in (lambda: slope(-1.0), lambda: s2sad.grad(refused, backend="numpy")(1.0)):
        with pytest.raises((ValueError, s2sad.UnsupportedError)):
            call()
        assert not lock.locked()


def test_what_a_recursion_raises_is_refused_and_not_lost():
    def descend(x, n):
        return descend(x - 1, n - 1) if n else math.log(x)

    def f(x, n):
        try:
            return descend(x, n)
        except ValueError:
            return x

    slope = s2sad.grad(f, backend="numpy")
    assert slope(4.0, 2) == 0.5
    with pytest.raises(s2sad.UnsupportedError, match="inside a recursion"):
        slope(1.0, 2)


INDEFINITE, LOST = np.array([[1.0, 2.0], [2.0, 1.0]]), np.full((3, 3), np.nan)
FAILING = {
    "cholesky": lambda x: np.linalg.cholesky(x * INDEFINITE),
    "eigh": lambda x: np.linalg.eigh(x + LOST)[1],
    "eigh_function": lambda x: (v := np.linalg.eigh(x * LOST)[1]) @ v.T,
    "svd": lambda x: np.linalg.svd(x * LOST)[1],
    "inv": lambda x: np.linalg.inv(x * np.ones((2, 2))),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FAILING)
def test_a_failed_factorisation_adds_nothing_to_a_derivative(name):
    def f(x):
        try:
            found = FAILING[name](x)
        except np.linalg.LinAlgError:
            return x**3
        return np.sum(found**2)

    slope = s2sad.grad(f, backend="numpy")
    assert s2sad.jvp(f, (2.0,), (1.0,), backend="numpy") == (8.0, 12.0)
    assert slope(2.0) == 12.0
    if name in ("cholesky", "eigh"):
        assert s2sad.jvp(slope, (2.0,), (1.0,), backend="numpy") == (12.0, 12.0)
        assert name == "eigh" or s2sad.grad(slope, backend="numpy")(2.0) == 12.0
