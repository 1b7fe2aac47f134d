"""Signal handlers run while compiled loops do, and what they raise stops the call cleanly."""

import contextlib
import math
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from llvmlite import binding

import s2sad

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")

FOREVER = 10**15


@contextlib.contextmanager
def ticking(handler):
    usual = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


def assert_stops(call):
    """The first ticks do not raise, and so must not stop it."""
    ticks = []

    def handler(*_):
        ticks.append(None)
        if len(ticks) == 3:
            raise KeyboardInterrupt("from the handler")

    with ticking(handler), pytest.raises(KeyboardInterrupt, match="from the handler"):
        call()


def fibonacci(a, n):
    return a if n < 2 else fibonacci(a, n - 1) + fibonacci(a, n - 2)


def every_kind(a, waits, terms, steps, depth):
    t = 0.5
    while waits != 0:
        t = math.cos(t)
        waits -= 1
    total = 0.0
    for i in range(terms, 0, -3):
        total += 1.0 / (i + 1.0)
    y = np.full(1000 + depth, 0.5)
    for _ in range(steps):
        y = y * y + 0.1
    return a * (t + total + np.sum(y) + fibonacci(1.0, depth))


every_slope = s2sad.grad(every_kind, backend="numba")


@pytest.mark.parametrize(
    "lengths",
    [(-1, 0, 0, 0), (0, FOREVER, 0, 0), (0, 0, FOREVER, 0), (0, 0, 0, 90)],
    ids=["while", "vectorised sum", "arrays", "recursion"],
)
def test_each_kind_of_loop_stops(lengths):
    assert every_slope(2.0, 5, 50, 5, 5) == pytest.approx(every_kind(1.0, 5, 50, 5, 5))
    assert_stops(lambda: every_slope(2.0, *lengths))


def test_a_sum_in_chunks_loses_no_term():
    for terms in (10**7, 10**7 + 1, 10**7 + 2):
        wanted = every_kind(1.0, 0, 0, 0, 0) + np.sum(1.0 / (np.arange(terms, 0, -3) + 1.0))
        assert every_slope(2.0, 0, terms, 0, 0) == pytest.approx(wanted, rel=1e-12)


def test_compiled_function_runs_without_the_gil():
    slope = every_slope.compile(2.0, 5, 50, 5, 5)

    @numba.njit(nogil=True)
    def call(waits):
        return slope(2.0, waits, 0, 0, 0)

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(call, [3_000_000] * 2))
    assert found == pytest.approx([every_kind(1.0, 200, 0, 0, 0)] * 2)


def wander(a, waits, prints):
    while waits != 0:
        if prints:
            print(end="")
        a, waits = math.sin(a) + 1.0, waits - 1
    return a


def bytes_on_tapes():
    return vars(binding)["s2sad_tape_account"][0]


@pytest.mark.parametrize("prints", [0, 1])
def test_tapes_are_freed(prints):
    slope = s2sad.grad(wander, backend="numba")
    assert slope(2.0, 0, prints) == 1.0
    before = bytes_on_tapes()
    assert_stops(lambda: slope(2.0, -1, prints))
    assert bytes_on_tapes() == before


def test_other_threads_get_their_turn():
    """Without that, this thread would wake only as the other starts and ends."""
    every_slope(2.0, 5, 50, 5, 5)
    worker, wakes = threading.Thread(target=every_slope, args=(2.0, 20_000_000, 0, 0, 0)), 0
    worker.start()
    while worker.is_alive():
        worker.join(0.001)
        wakes += 1
    assert wakes > 4


def uneven(a, waits):
    total = 0.0
    for i in numba.prange(len(waits)):
        n, t = waits[i], 0.5
        while n != 0:
            t = math.cos(t)
            n -= 1
        total += t
    return a * total


@pytest.mark.parametrize("endless", [slice(None), slice(-1, None)], ids=["all", "the last"])
def test_threads_stop(endless, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 4)
    slope, waits = s2sad.grad(uneven, backend="numba"), np.ones(100_000, int)
    assert slope(2.0, waits) == pytest.approx(uneven(1.0, waits))
    waits[endless] = -1
    assert_stops(lambda: slope(2.0, waits))
