"""How much memory the values saved for a reverse pass may take."""

import functools
import os
import re
import time
from pathlib import Path


def first_match(pattern: str, file: Path) -> str:
    try:
        return str(re.findall(pattern, file.read_text(), re.MULTILINE)[0])
    except (OSError, ValueError, IndexError):
        return ""


@functools.lru_cache(maxsize=1)
def free_memory(second: int, root: Path = Path("/")) -> int:
    """What the system and this process's control groups leave, looked up once in each `second`."""
    left = [1024 * int(first_match(r"^MemAvailable: +(\d+)", root / "proc/meminfo") or 2**40)]
    if hasattr(os, "sysconf"):
        left.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for mount, limit in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):  # v2, v1
        own = Path(first_match(rf"^\d+:{mount}:/(.*)", root / "proc/self/cgroup"))
        for group in (own, *own.parents):  # a batch system limits the job, above its tasks
            folder = root / "sys/fs/cgroup" / mount / group
            if (most := int(first_match(r"^\d+", folder / limit) or 2**62)) < 2**60:
                used = first_match(r"^(?:anon|total_rss) (\d+)", folder / "memory.stat")
                left.append(max(most - int(used or 0), 1024))
    return min(left)


def memory_limit() -> int:
    given = os.environ.get("S2SAD_MEMORY_LIMIT")
    if not given:
        return int(0.8 * free_memory(int(time.monotonic())))
    try:
        return int(min(float(given), 2**62))
    except ValueError:
        raise ValueError(f"S2SAD_MEMORY_LIMIT must be a number of bytes, not {given!r}") from None
