"""Points Numba's own cache at a folder of ours. All use of Numba's cache internals is here."""

from __future__ import annotations

import contextlib
import platform
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import caching, config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

from s2sad.driver.compiling import held_across_forks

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
held_across_forks.append(compiler_lock)


def is_switched_off() -> bool:
    """Kernels then cannot run at all, since their intrinsics are not Python."""
    config.reload_config()  # as Numba does before it compiles
    return bool(config.DISABLE_JIT)


def toolchain() -> str:
    """Everything besides the source that decides the machine code."""
    versions = [sys.version, np.__version__, numba.__version__, llvmlite.__version__]
    cpu = [sys.platform, platform.machine(), llvmlite.binding.get_host_cpu_name()]
    with contextlib.suppress(RuntimeError):  # not every platform lists them
        cpu.append(llvmlite.binding.get_host_cpu_features().flatten())
    settings = [repr(getattr(config, name, None)) for name in _CODE_GENERATION_SETTINGS]
    return "\n".join([*versions, *cpu, *settings])


_folder_of_module: dict[str, Any] = {}


@contextlib.contextmanager
def caching_in(folder: Path | None, module: ModuleType) -> Iterator[None]:
    """While the block runs `module`, its functions load from and save to `folder`, if any."""
    usual = Dispatcher.enable_caching

    def enable(dispatcher: Dispatcher) -> None:
        if dispatcher.py_func.__module__ not in _folder_of_module:  # of another thread's
            usual(dispatcher)
        elif folder is not None:
            # NUMBA_CACHE_LOCATOR_CLASSES would replace the list that has our locator.
            with _replaced(config, "CACHE_LOCATOR_CLASSES", ""):
                usual(dispatcher)

    _folder_of_module[module.__name__] = folder
    try:
        with _replaced(Dispatcher, "enable_caching", enable):
            yield
    finally:
        del _folder_of_module[module.__name__]
    # Whatever is compiled later must not read unchecked files, nor add to a finished entry.
    for value in vars(module).values():
        if isinstance(value, Dispatcher) and value.py_func.__globals__ is vars(module):
            value._cache.disable()


@contextlib.contextmanager
def _replaced(holder: object, name: str, value: object) -> Iterator[None]:
    """Hold `compiler_lock` for it."""
    usual = getattr(holder, name, None)
    setattr(holder, name, value)
    try:
        yield
    finally:
        setattr(holder, name, usual)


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
