"""Point Numba's own cache at a folder of ours. All use of Numba's cache internals is here."""

from __future__ import annotations

import contextlib
import platform
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType

import llvmlite.binding
import numba
import numpy as np
from numba.core import caching, config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

from s2sad.driver import locks

_CODE_GENERATION_SETTINGS = (
    "BOUNDSCHECK",
    "CPU_FEATURES",
    "CPU_NAME",
    "DEBUGINFO_DEFAULT",
    "DISABLE_JIT",
    "ENABLE_AVX",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
    "USING_SVML",
)

# Numba's own lock: with a second one, the two could be taken in either order.
compiler_lock = global_compiler_lock
locks.held_across_forks.append(compiler_lock)


def toolchain() -> str:
    """Everything besides the source that decides the machine code."""
    versions = [sys.version, np.__version__, numba.__version__, llvmlite.__version__]
    cpu = [sys.platform, platform.machine(), llvmlite.binding.get_host_cpu_name()]
    with contextlib.suppress(RuntimeError):  # not every platform lists them
        cpu.append(llvmlite.binding.get_host_cpu_features().flatten())
    settings = [repr(getattr(config, name, None)) for name in _CODE_GENERATION_SETTINGS]
    return "\n".join([*versions, *cpu, *settings])


_folder_of_module: dict[str, Path] = {}


@contextlib.contextmanager
def caching_in(folder: Path, module: ModuleType) -> Iterator[None]:
    """While the block runs `module`, its functions load from and save to `folder`."""
    _folder_of_module[module.__name__] = folder
    try:
        yield
    finally:
        del _folder_of_module[module.__name__]
    # Whatever is compiled later must not read unchecked files, nor add to a finished entry.
    for value in vars(module).values():
        if isinstance(value, Dispatcher) and value.py_func.__globals__ is vars(module):
            value._cache.disable()


@contextlib.contextmanager
def without_caching() -> Iterator[None]:
    """While the block runs, `cache=True` does nothing. Hold `compiler_lock` for it."""
    usual, Dispatcher.enable_caching = Dispatcher.enable_caching, lambda self: None
    try:
        yield
    finally:
        Dispatcher.enable_caching = usual


class _EntryLocator(caching._CacheLocator):  # type: ignore[misc]
    """Claims the functions of generated modules, ahead of `NUMBA_CACHE_DIR`."""

    def __init__(self, function: FunctionType, file: str) -> None:
        self._py_file = file
        self._function = function
        self._folder = _folder_of_module[function.__module__]

    @classmethod
    def from_function(cls, function: FunctionType, file: str) -> _EntryLocator | None:
        return cls(function, file) if function.__module__ in _folder_of_module else None

    def get_cache_path(self) -> str:
        return str(self._folder)

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def get_source_stamp(self) -> str:
        return self._function.__module__  # named by a hash of the source

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


caching.CacheImpl._locator_classes.insert(0, _EntryLocator)
