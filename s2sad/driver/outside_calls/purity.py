"""Whether a call into a library changes anything but the arrays that it is given."""

from __future__ import annotations

import inspect
import operator
import pickle
import zlib
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from s2sad.frontend.source.packages import is_installed

HOLD_NO_ARRAY = (np.ndarray, np.generic, int, float, complex, str, type, type(None))
_COMPUTE = (
    *("numpy", "scipy", "math", "cmath", "fractions", "statistics"),
    *("itertools", "_operator", "builtins"),
)
_ACT = ("save", "dump", "write", "tofile", "seed", "set", "open", "input", "print", "show")


def objects_among(things: Sequence[Any]) -> list[Any]:
    """Those that may have a state of their own."""
    found = []
    for thing in things:
        if type(thing) in (tuple, list, dict):
            found += objects_among(list(thing.values()) if type(thing) is dict else thing)
        elif (
            isinstance(thing, np.ndarray)
            and thing.dtype.kind not in "biufc"
            or not isinstance(thing, (*HOLD_NO_ARRAY, np.dtype, slice, range))
        ):
            found.append(thing)
    return found


def _only_computes(function: Any) -> bool:
    """By its module and its name. It may still change an object that it is given."""
    owner = function if inspect.isroutine(function) or inspect.isclass(function) else type(function)
    home = getattr(owner, "__module__", None) or type(getattr(owner, "__self__", None)).__module__
    name = getattr(function, "__name__", "")
    is_io = home.startswith("scipy.io") or name.startswith(_ACT)
    return home.partition(".")[0] in _COMPUTE and not is_io


def is_stateless(function: Any, given: Sequence[Any]) -> bool:
    """Whether this is a library's function of numbers and arrays alone."""
    is_plain = isinstance(function, np.ufunc) or inspect.isfunction(function)
    is_plain |= inspect.isbuiltin(function) and inspect.ismodule(function.__self__)
    return is_plain and _only_computes(function) and not objects_among(given)


def digest(given: Sequence[Any]) -> Hashable:
    """Equal for equal numbers and arrays."""

    def of(thing: Any) -> Any:
        if isinstance(thing, np.ndarray):
            return thing.shape, zlib.crc32(thing.tobytes())
        if type(thing) in (tuple, list):
            return digest(thing)
        return thing if isinstance(thing, HOLD_NO_ARRAY) and thing == thing else None

    return tuple(map(of, given))


def fingerprint(function: Any, given: Sequence[Any]) -> Hashable:
    """Of all the state that this call may change, or None if that cannot be told."""
    things = objects_among(given)
    if not all(is_installed(x if inspect.isroutine(x) else type(x)) for x in things):
        return None
    if function is getattr or function is operator.getitem:
        return ()
    if not _only_computes(function):
        return None
    buffers: list[pickle.PickleBuffer] = []
    try:
        state = function, things, np.random.get_state()
        written = pickle.dumps(state, protocol=5, buffer_callback=buffers.append)
    except Exception:  # an object that cannot be pickled may say so in any way
        return None
    return zlib.crc32(written), *(zlib.crc32(buffer.raw()) for buffer in buffers)
