"""Saves what Numba has compiled, and loads it again.

Numba's own cache first loads all that its compiler knows, which takes far longer than the code.
"""

from __future__ import annotations

import contextlib
import pickle
import platform
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import config, serialize
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

from s2sad.driver.cache.installation import own_stamp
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
    versions = [own_stamp(), sys.version, np.__version__, numba.__version__, llvmlite.__version__]
    cpu = [sys.platform, platform.machine(), llvmlite.binding.get_host_cpu_name()]
    with contextlib.suppress(RuntimeError):  # not every platform lists them
        cpu.append(llvmlite.binding.get_host_cpu_features().flatten())
    settings = [repr(getattr(config, name, None)) for name in _CODE_GENERATION_SETTINGS]
    return "\n".join([*versions, *cpu, *settings])


def njit_with(machine_code: dict[str, bytes]) -> Callable[..., Any]:
    """Numba's `njit`. A function with a signature is taken from `machine_code`, or added to it."""

    def decorate(function: FunctionType, signature: str | None, options: dict[str, Any]) -> Any:
        dispatcher = numba.njit(function, pipeline_class=_pipeline, **options)
        if signature is None or is_switched_off():
            return dispatcher
        if saved := machine_code.get(function.__name__):
            _restore(dispatcher, saved)
        else:
            dispatcher.compile(signature)
            (result,) = dispatcher.overloads.values()
            machine_code[function.__name__] = serialize.dumps(result._reduce())
        dispatcher.disable_compile()
        return dispatcher

    def njit(first: Any = None, cache: bool = False, **options: Any) -> Any:
        if callable(first):
            return decorate(first, None, options)
        return lambda function: decorate(function, first, options)

    return njit


def _pipeline(*args: Any) -> Any:
    from s2sad.driver.jit.passes import Pipeline  # which cached code does without

    return Pipeline(*args)


def _restore(dispatcher: Any, saved: bytes) -> None:
    context = dispatcher.targetctx
    rtsys.initialize(context)
    result = CompileResult._rebuild(context, *pickle.loads(saved))
    context.insert_user_function(result.entry_point, result.fndesc, [result.library])
    dispatcher.add_overload(result)
