"""How much memory the values saved for a reverse pass may take."""

import functools
import os
import sys
import time
from typing import Any

import numpy as np


@functools.lru_cache(maxsize=1)
def free_memory(second: int) -> int:
    """What the system and the container leave free, looked up once in each `second`."""

    def number_in(path: str, after: str = "") -> int:
        try:
            with open(path) as file:
                return int(file.read().split(after or None)[bool(after)].split()[0])
        except (OSError, ValueError, IndexError):
            return 2**50

    used = number_in("/sys/fs/cgroup/memory.stat", "anon ") % 2**50
    free = min(
        1024 * number_in("/proc/meminfo", "MemAvailable:"),
        number_in("/sys/fs/cgroup/memory.max") - used,
    )
    if hasattr(os, "sysconf"):
        free = min(free, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return free


def memory_limit() -> int:
    given = os.environ.get("S2SAD_MEMORY_LIMIT")
    if not given:
        return int(0.8 * free_memory(int(time.monotonic())))
    try:
        return int(min(float(given), 2**62))
    except ValueError:
        raise ValueError(f"S2SAD_MEMORY_LIMIT must be a number of bytes, not {given!r}") from None


def too_much_saved(loop: str) -> MemoryError:
    return MemoryError(
        f"the loop at {loop} saves more than {memory_limit():,} bytes for the reverse pass; "
        "loop over checkpointed(range(...)) to save less, or raise S2SAD_MEMORY_LIMIT"
    )


def check_memory(loop: str, *tapes: list[Any]) -> None:
    """Every so often, judge the size of the tapes by their last records."""

    def size(value: Any) -> int:
        if isinstance(value, tuple):
            return sys.getsizeof(value) + sum(map(size, value))
        if not isinstance(value, np.ndarray):
            return sys.getsizeof(value)
        is_shared = sys.getrefcount(value if value.base is None else value.base) > 16
        return 128 + (0 if is_shared else value.nbytes)

    count = sum(map(len, tapes))
    is_due = count < 256 or count // len(tapes) % 32 == 0
    if is_due and sum(len(tape) * (8 + size(tape[-1])) for tape in tapes if tape) > memory_limit():
        raise too_much_saved(loop)
