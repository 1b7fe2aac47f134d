"""Integer powers keep all their bits, and the pool of buffers hands out only live memory."""

import gc
import importlib.util
import weakref

import numpy as np
import pytest
from numba import config, cuda
from numpy.testing import assert_array_equal

import s2sad
from s2sad.runtime.cuda import device


def powers(bases, exponents):
    return bases**exponents


@pytest.mark.filterwarnings("ignore:overflow")  # from the simulator
@pytest.mark.parametrize("target", ["numba", "cuda"])
def test_integer_powers_are_numpys(target):
    cases = [
        np.array([[3, -7, 3, -1, 0, 5], [39, 21, 70001, 2**53 + 1, 0, 30]], np.int64),
        np.array([[3, 2**63 + 1, 3], [40, 3, 2**63 + 1]], np.uint64),
        np.array([[3, -2], [5, 7]], np.int8),
    ]
    compiled = s2sad.jit(lambda cases: [powers(a[0], a[1]) for a in cases], backend=target)
    for found, case in zip(compiled(tuple(cases)), cases, strict=True):
        assert_array_equal(found, powers(*case), strict=True)


@pytest.mark.exhaustive
@pytest.mark.skipif(importlib.util.find_spec("numba_cuda") is None, reason="needs the `cuda` extra")
def test_an_integer_power_has_no_float64_in_its_kernel():
    ptx = s2sad.jit(powers).ptx(np.ones(2, int), np.ones(2, int))
    assert ".entry" in ptx and "mul.lo.s64" in ptx and ".f64" not in ptx


@pytest.mark.skipif(not config.ENABLE_CUDASIM, reason="it replaces the allocator")
def test_a_buffer_that_dies_in_a_cycle_is_pooled_alive(monkeypatch):
    allocated = set()

    class Memory:
        """Freed by a finaliser, as the driver's is."""

        def __init__(self, size, dtype):
            self.size, self.dtype = size, dtype
            allocated.add(id(self))
            weakref.finalize(self, allocated.remove, id(self))

    monkeypatch.setattr(cuda, "device_array", Memory)
    monkeypatch.setattr(device, "spare_buffers", {})
    call = device.Device([])
    cycle = [call.empty(8, np.float32)]  # as a traceback's frames hold one
    first = id(cycle[0].data)
    cycle.append(cycle)
    del cycle
    gc.collect()
    again = call.empty(8, np.float32)
    assert id(again.data) == first and allocated == {first}
    del again, call
    assert not allocated
