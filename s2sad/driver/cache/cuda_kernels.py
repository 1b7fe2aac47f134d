"""Keeps compiled CUDA kernels in our cache. numba-cuda's own is only for functions in files."""

from __future__ import annotations

import importlib.metadata
import pickle
from typing import Any

from numba import cuda
from numba.cuda import serialize, utils
from numba.cuda.core.caching import NullCache
from numba.cuda.cudadrv import driver, nvvm
from numba.cuda.dispatcher import CUDADispatcher, _Kernel

from s2sad.driver.cache.numba_cache import toolchain
from s2sad.driver.cache.store import Entry, digest

_KERNEL_FILE = "kernel.pickle"


class _KernelCache(NullCache):  # type: ignore[misc]
    def __init__(self, key: str) -> None:
        self._key = key

    def _entry(self, signature: Any) -> Entry:
        """The device is the one that is current at the launch."""
        device = cuda.current_context().device
        about = self._key, str(signature), device.name, device.compute_capability
        return Entry(digest(repr(about)))

    def load_overload(self, signature: Any, _: Any) -> Any:
        files = self._entry(signature).read()
        with utils.numba_target_override():
            return _Kernel._rebuild(**pickle.loads(files[_KERNEL_FILE])) if files else None

    def save_overload(self, signature: Any, kernel: Any) -> None:
        self._entry(signature).write({_KERNEL_FILE: serialize.dumps(kernel._reduce_states())})


def keep_on_disk(namespace: dict[str, Any], source: str) -> None:
    """The kernels of the generated module that `source` has filled `namespace` with."""
    versions = importlib.metadata.version("numba-cuda"), nvvm.NVVM().get_version()
    key = digest(repr((toolchain(), versions, driver.get_version(), source)))
    for name, kernel in namespace.items():
        if isinstance(kernel, CUDADispatcher):
            kernel._cache = _KernelCache(f"{key} {name}")
