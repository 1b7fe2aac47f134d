"""What the CUDA backend needs from its surroundings, and PTX, which needs no GPU."""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from s2sad.emit.generate import Generated
from s2sad.errors import Location, UnsupportedError
from s2sad.runtime.cuda.foreign_arrays import outline

_INSTALL = "install s2sad with its `cuda` extra; in a clone, pip install '.[cuda]'"


def require_compiler(loc: Location | None) -> None:
    if importlib.util.find_spec("numba_cuda") is None:
        raise UnsupportedError("CUDA needs numba-cuda, which is not installed", loc, _INSTALL)
    if np.lib.NumpyVersion(np.__version__) >= "2.5.0.dev0":
        reason = f"numba-cuda needs a NumPy older than 2.5, and this is {np.__version__}"
        raise UnsupportedError(reason, loc, _INSTALL)


def require_numba_cuda(loc: Location | None) -> None:
    from numba import config

    if not config.ENABLE_CUDASIM:  # Numba has a simulator of its own
        require_compiler(loc)


def require_gpu(loc: Location | None) -> None:
    require_numba_cuda(loc)
    from numba import cuda

    if not cuda.is_available():
        cause = str(cuda.cuda_error() or "the driver lists no device").strip().splitlines()[0]
        hint = "source and PTX need none, and NUMBA_ENABLE_CUDASIM=1 runs small cases without one"
        raise UnsupportedError(f"CUDA finds no GPU that it can use ({cause})", loc, hint)


def copy_on_device(array: Any) -> Any:
    """A contiguous copy, in the same library."""
    from s2sad.runtime.cuda.device import Device

    device = Device([array])
    whole = device.receive(array, outline(array).dtype)
    return device.deliver(device.copy(whole.data), outline(array).shape)


def compile_ptx(modules: Sequence[Generated], cc: tuple[int, int]) -> list[list[str]]:
    """The PTX of each kernel of each module.

    Another process does it, since the simulator cannot, and the GPU has to be mocked.
    """
    require_compiler(modules[0].loc)
    request = {"cc": cc, "modules": [(module.main.text, module.launched) for module in modules]}
    done = subprocess.run(
        [sys.executable, "-P", str(Path(__file__).with_name("ptx_worker.py"))],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        env={**os.environ, "NUMBA_ENABLE_CUDASIM": "0", "NUMBA_DISABLE_JIT": "0"},
    )
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2]
        cause = done.stderr if os.environ.get("S2SAD_VERIFY") else last
        raise UnsupportedError(f"no PTX for sm_{cc[0]}{cc[1]}: {cause}", modules[0].loc)
    found: list[list[str]] = json.loads(done.stdout.splitlines()[-1])
    return found
