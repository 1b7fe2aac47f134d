"""How much memory the values saved for a reverse pass may take."""

import functools
import os
import time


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
