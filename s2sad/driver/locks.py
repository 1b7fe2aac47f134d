"""A fork waits for the compilers, or the child would inherit locks that nobody releases."""

from __future__ import annotations

import os
import threading
from typing import Any

compilation = threading.RLock()

# In the order in which compiling takes them. In any other, a fork could wait for ever.
held_across_forks: list[Any] = [compilation]


def _acquire() -> None:
    for lock in held_across_forks:
        lock.acquire()


def _release() -> None:
    for lock in reversed(held_across_forks):
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_acquire, after_in_parent=_release, after_in_child=_release)
