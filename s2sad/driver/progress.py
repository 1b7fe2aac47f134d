"""Tells a person at a terminal why a first call is taking so long."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

from s2sad.errors import Location

_PATIENCE = 2.0  # seconds


def _is_watched() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is no stream, or it is closed
        return False


@contextlib.contextmanager
def announced_if_slow(loc: Location | None) -> Iterator[None]:
    if not _is_watched():
        yield
        return
    subject = f"{loc.function} ({loc})" if loc else "a derivative"
    message = f"s2sad: compiling {subject}; later calls will not wait for this\n"
    timer = threading.Timer(_PATIENCE, sys.stderr.write, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()  # no thread is left for a fork to find
