"""The host's path through the real numba-cuda. `make gpu-stand-in` runs all CUDA tests so."""

import gc
import importlib.util
import platform

import numpy as np
import pytest
from numba import cuda
from numpy.testing import assert_allclose

import s2sad
from tests.cuda import stand_in
from tests.support.processes import run_python

X = np.linspace(0.1, 1.0, 300)


@pytest.fixture
def memory(pytestconfig):
    if not pytestconfig.getoption("stand_in"):
        pytest.skip("it runs with --stand-in")
    return stand_in.memory


def relax(u, steps):
    for _ in range(steps):
        u = np.sin(u)
    return u


@pytest.mark.skipif(importlib.util.find_spec("numba_cuda") is None, reason="needs the `cuda` extra")
@pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="it knows one ABI"
)
def test_a_slice_runs_on_it():
    chosen = "block_reduction or on_the_stand_in"
    assert "5 passed" in run_python("-m", "pytest", "--stand-in", "tests/cuda", "-k", chosen)


def test_results_outlive_later_calls_and_never_wait_on_the_stand_in(memory):
    slope, stream = s2sad.grad(relax, backend="cuda"), cuda.stream()
    given = cuda.to_device(X, stream=stream)
    waits = stand_in.counts["waits"]
    first = slope(given, 20)
    for steps in range(3):
        slope(given, steps)
    assert stand_in.counts["waits"] == waits
    del given, stream
    gc.collect()
    assert_allclose(first.copy_to_host(), s2sad.grad(relax, backend="numpy")(X, 20))


def test_spare_buffers_give_way_on_the_stand_in(memory, monkeypatch):
    slope, large = s2sad.grad(relax, backend="cuda"), np.ones(2**17)
    slope(large, 8)
    gc.collect()
    monkeypatch.setattr(memory, "capacity", memory.used + 2**19)
    assert_allclose(slope(np.ones(2**17 + 1), 2), np.cos(1) * np.cos(np.sin(1)))
    with pytest.raises(MemoryError):
        slope(large, 50)


def test_little_is_kept_between_calls_on_the_stand_in(memory):
    module = {}
    exec(s2sad.grad(relax).source(X, 3, backend="cuda"), module)
    module["spare_buffers"].clear()
    gc.collect()
    cuda.current_context().memory_manager.deallocations.clear()
    module["MOST_SPARE"], before = 3 * X.nbytes, memory.used
    for _ in range(2):  # the first compiles, which holds on to arrays until they are collected
        module["grad_relax"](X, 40)
        gc.collect()
    assert 0 < memory.used - before <= 6 * X.nbytes


def test_kernels_come_from_the_disk_on_the_stand_in(memory, monkeypatch):
    from numba.cuda import dispatcher

    wanted = s2sad.grad(relax, backend="cuda")(X, 3)
    monkeypatch.delattr(dispatcher, "compile_cuda")
    assert_allclose(s2sad.grad(relax, backend="cuda")(X, 3), wanted)
