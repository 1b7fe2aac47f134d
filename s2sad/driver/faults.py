"""Tells s2sad's own faults from the user's errors, and finds the line that brought one out."""

from __future__ import annotations

import contextlib
import sys
import traceback
from collections.abc import Iterator
from types import FrameType

from s2sad.errors import InternalError, Location, S2sadError, is_users, noted_place
from s2sad.ir.nodes import Op

_NOT_FAULTS = (S2sadError, Warning, MemoryError, ModuleNotFoundError)
_LOWERING = ("s2sad.frontend.", "s2sad.library.")
_WE_USE = frozenset({*sys.stdlib_module_names, "s2sad", "gast", "numpy", "scipy", "numba"})
_HINT = "please report it, with this traceback and the function"


def fault(error: BaseException, loc: Location | None) -> InternalError:
    first = str(error).strip().partition("\n")[0]
    return InternalError(f"this is a fault in s2sad: {type(error).__name__}: {first}", loc, _HINT)


@contextlib.contextmanager
def reported(loc: Location | None) -> Iterator[None]:
    """For the compiler's work on the function at `loc`."""
    try:
        yield
    except _NOT_FAULTS:
        raise
    except Exception as error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        if is_users(error) or _has_run_users_code(frames):
            raise
        raise fault(error, _at_work(frames) or noted_place(error) or loc) from error


def _has_run_users_code(frames: list[FrameType]) -> bool:
    """The front end may, by looking at an object: its `__array__`, `__eq__` or `__len__`."""
    ours = ""
    for name in (str(frame.f_globals.get("__name__")) for frame in frames):
        if name.startswith("s2sad."):
            ours = name
        elif name.partition(".")[0] not in _WE_USE and ours.startswith(_LOWERING):
            return True
    return False


def _at_work(frames: list[FrameType]) -> Location | None:
    """The line of the innermost operation that a pass had in hand."""
    ops = (frame.f_locals.get("op") for frame in reversed(frames))
    return next((op.loc for op in ops if isinstance(op, Op) and op.loc), None)
