"""How much memory the values saved for a reverse pass may take.

The driver gives this `memory_limit` to generated modules, in place of the exported one.
"""

import functools
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

if sys.platform == "linux":
    import resource


def _first_match(pattern: str, file: Path) -> str:
    try:
        return str(re.findall(pattern, file.read_text(), re.MULTILINE)[0])
    except (OSError, ValueError, IndexError):
        return ""


def _left_by_control_groups(root: Path) -> Iterator[int]:
    for mount, limit in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):  # v2, v1
        own = Path(_first_match(rf"^\d+:{mount}:/(.*)", root / "proc/self/cgroup"))
        for group in (own, *own.parents):  # a batch system limits the job, above its tasks
            folder = root / "sys/fs/cgroup" / mount / group
            if (most := int(_first_match(r"^\d+", folder / limit) or 2**62)) < 2**60:
                used = _first_match(r"^(?:anon|total_rss) (\d+)", folder / "memory.stat")
                yield most - int(used or 0)


def _left_by_resource_limits() -> Iterator[int]:
    """Those of `ulimit -v` and `-d`, which only Linux enforces."""
    if sys.platform == "linux":
        used = psutil.Process().memory_info()
        for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            if (most := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield int(0.9 * (most - taken))  # a tape's room counts before it is used


def free_memory(root: Path = Path("/")) -> int:
    """The least that the machine or any limit leaves this process."""
    limited = [*_left_by_control_groups(root), *_left_by_resource_limits()]
    return max(min([int(psutil.virtual_memory().available), *limited]), 1024)


@functools.lru_cache(maxsize=1)
def _default_limit(second: int, address_space: object) -> int:
    """It is slow to find, so it stands until one of the arguments changes."""
    return int(0.8 * free_memory())


def memory_limit() -> int:
    given = os.environ.get("S2SAD_MEMORY_LIMIT")
    if not given:
        address_space = resource.getrlimit(resource.RLIMIT_AS) if sys.platform == "linux" else None
        return _default_limit(int(time.monotonic()), address_space)
    try:
        return int(min(float(given), 2**62))
    except ValueError:
        raise ValueError(f"S2SAD_MEMORY_LIMIT must be a number of bytes, not {given!r}") from None
