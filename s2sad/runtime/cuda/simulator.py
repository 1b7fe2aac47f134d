"""Makes Numba's CUDA simulator do what a GPU does, where our kernels depend on it."""

import importlib
import sys
from typing import Any


def mend_simulator() -> None:
    """Its threads each get a shared array of their own if they ask for it at the same moment."""
    memory = importlib.import_module("numba.cuda.simulator.kernelapi").FakeCUDAShared
    allocate = memory.array

    def one_for_all(self: Any, *args: Any, **keywords: Any) -> Any:
        alone, caller = memory(0), sys._getframe(1)
        vars(alone).update(vars(self), _allocations={})
        made = allocate(alone, *args, **keywords)
        return self._allocations.setdefault((caller.f_code, caller.f_lineno), made)

    if allocate.__name__ != one_for_all.__name__:
        memory.array = one_for_all
