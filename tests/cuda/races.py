"""Finds the races that the simulator would pass, by noting which threads touch each entry."""

import collections
import sys
import threading

import numpy as np
from numba import cuda


def watch(monkeypatch):
    """Returns a list that gets the name of each kernel in which a plain write is contested."""
    array_type, kernel_type = cuda.devicearray.FakeCUDAArray, type(cuda.jit(watch))
    kinds, threads, raced = collections.defaultdict(set), collections.defaultdict(set), []

    def noting(kind, access):
        def noted(array, index, *value):
            thread = threading.current_thread()
            if hasattr(thread, "blockIdx") and isinstance(index, int | np.integer):
                entry = id(array._ary), int(index)
                caller = sys._getframe(2).f_code.co_qualname
                kinds[entry].add("atomic" if caller.startswith("FakeCUDAAtomic") else kind)
                threads[entry].add(thread)
            return access(array, index, *value)

        return noted

    def launch(kernel, *args, run=kernel_type.__call__):
        if kernel._device:
            return run(kernel, *args)
        kinds.clear()
        threads.clear()
        run(kernel, *args)
        is_flat = all(np.ndim(getattr(arg, "_ary", 0)) <= 1 for arg in args)
        contested = (kinds[entry] for entry in kinds if len(threads[entry]) > 1)
        if is_flat and any("write" in found for found in contested):
            raced.append(kernel.fn.__name__)

    monkeypatch.setattr(array_type, "__getitem__", noting("read", array_type.__getitem__))
    monkeypatch.setattr(array_type, "__setitem__", noting("write", array_type.__setitem__))
    monkeypatch.setattr(kernel_type, "__call__", launch)
    return raced
