"""Deep recursion follows Python's limit, and wide call trees are not inlined."""

import math
import statistics
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from s2sad import grad
from tests.generated.interpreted import interpret_kernels
from tests.support.checks import assert_gradient_is_right
from tests.support.modules import imported
from tests.support.processes import run_python


def descend(a, depth):
    if depth == 0:
        return a
    return descend(a, depth - 1) * 0.5 + math.sin(a)


def assert_follows_the_limit(derivative):
    """The margin of 60 covers the frames of the caller and of the call itself."""
    for limit in (1000, 100_000, 1000):
        sys.setrecursionlimit(limit)
        descend(0.5, limit - 60)
        assert derivative(0.5, limit - 60) == pytest.approx(2 * math.cos(0.5))
        for depth in (2 * limit, -1):
            with pytest.raises(RecursionError):
                derivative(0.5, depth)


def recurse_on_the_main_thread(backend):
    assert_follows_the_limit(grad(descend, backend=backend))


def recurse_in_a_thread(backend):
    """512 KB is the stack a thread gets on macOS; plain Python recurses on it regardless."""
    derivative = grad(descend, backend=backend)
    derivative(0.5, 3)
    for stack in (0, 512 * 1024):
        threading.stack_size(stack)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(assert_follows_the_limit, derivative).result()


@pytest.mark.parametrize("scenario", [recurse_on_the_main_thread, recurse_in_a_thread])
def test_depth_follows_the_recursion_limit(scenario, backend):
    """In a new interpreter, since the way to fail is to overflow the native stack."""
    name = scenario.__name__
    assert run_python("-c", f"from {__name__} import *; {name}('{backend}'); print('ok')") == "ok"


@pytest.mark.exhaustive
def test_call_tree_too_large_to_inline(backend, tmp_path, monkeypatch):
    """Thirty calls run; inlining every call site would make 2**30 copies."""
    interpret_kernels(monkeypatch.setattr)
    lines = ["import numpy as np", "def level30(a, path):", "    return a * a"]
    for level in reversed(range(30)):
        lines += [
            f"def level{level}(a, path):",
            "    if path % 2 == 0:",
            f"        return level{level + 1}(a + 0.05 * np.sin(a), path // 2)",
            f"    return 1.01 * level{level + 1}(0.97 * a, path // 2)",
        ]
    with imported("\n".join(lines) + "\n", tmp_path / "call_tree.py") as tree:
        derivative = grad(tree.level0, backend=backend)
        for path in (0, 2**30 - 1, 123_456_789):
            assert_gradient_is_right(derivative, tree.level0, (0.5, path))


def ends_in_a_library(a, depth):
    if depth == 0:
        return statistics.NormalDist().inv_cdf(0.9)
    return a * ends_in_a_library(a, depth - 1)


def ends_in_an_error(a, depth):
    if depth == 0:
        raise ValueError("the bottom")
    return a * ends_in_an_error(a, depth - 1)


def never_ends(a, depth):
    return a * never_ends(a, depth - 1)


def test_the_only_way_out_may_be_an_outside_call():
    found = grad(ends_in_a_library, backend="numpy")(2.0, 3)
    assert found == pytest.approx(3 * 2.0**2 * statistics.NormalDist().inv_cdf(0.9))


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize(
    ("function", "error"), [(ends_in_an_error, ValueError), (never_ends, RecursionError)]
)
def test_recursion_that_never_returns_raises_what_python_does(function, error, backend):
    with pytest.raises(error):
        grad(function, backend=backend)(2.0, 3)


def absorb(a, b, depth):
    if depth:
        absorb(a, b, depth - 1)
    else:
        a += np.sin(b) * b


def test_a_call_may_write_what_it_reads_under_another_name():
    def function(x, depth):
        u = x * x
        absorb(u[::-1], u, depth)
        return np.sum(u * x)

    derivative = grad(function, backend="numpy")
    assert_gradient_is_right(derivative, function, (np.array([0.3, 0.5, 0.9]), 1))
