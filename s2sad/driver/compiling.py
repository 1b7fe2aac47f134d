"""What holds while the compiler runs: a lock, room to recurse, and a note if it takes long."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from s2sad.driver import faults
from s2sad.driver.collecting import few_collections
from s2sad.errors import LimitError, Location

_PATIENCE = 2.0  # seconds
_COMPILER_DEPTH = 20_000

lock = threading.RLock()

# A fork waits for these, or the child would inherit locks that nobody releases. They are in the
# order in which compiling takes them: in any other, a fork could wait for ever.
held_across_forks: list[Any] = [lock]


def _acquire() -> None:
    for held in held_across_forks:
        held.acquire()


def _release() -> None:
    for held in reversed(held_across_forks):
        held.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_acquire, after_in_parent=_release, after_in_child=_release)


@contextlib.contextmanager
def compiling(loc: Location | None) -> Iterator[None]:
    """For any work on the function at `loc`."""
    with lock, _announced_if_slow(loc), faults.reported(loc), few_collections():
        depth = sys.getrecursionlimit()
        sys.setrecursionlimit(max(depth, _COMPILER_DEPTH))
        try:
            yield
        except (RecursionError, SyntaxError) as error:
            if isinstance(error, SyntaxError) and "too many" not in str(error):
                raise
            reason = "this function is nested more deeply than Python can follow"
            raise LimitError(reason, loc, "break up its longest expressions") from None
        finally:
            sys.setrecursionlimit(depth)


@contextlib.contextmanager
def _announced_if_slow(loc: Location | None) -> Iterator[None]:
    subject = f"{loc.function} ({loc})" if loc else "a derivative"
    message = f"s2sad: compiling {subject}; later calls will not wait for this\n"
    with contextlib.ExitStack() as afterwards:
        with contextlib.suppress(AttributeError, ValueError):  # there is no stream, or it is closed
            if sys.stderr.isatty():
                timer = threading.Timer(_PATIENCE, sys.stderr.write, [message])
                timer.start()
                afterwards.callback(timer.join)  # no thread is left for a fork to find
                afterwards.callback(timer.cancel)
        yield
