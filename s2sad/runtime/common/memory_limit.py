"""Stops a loop that saves too much, in few enough lines to stand beside any adjoint.

Exported source thus has a limit only if one is set. The driver puts in a `memory_limit` that looks
at the free memory, which takes a library that exported source may not import.
"""

import os
import sys
from typing import Any


def memory_limit() -> int:
    return int(min(float(os.environ.get("S2SAD_MEMORY_LIMIT") or 2**62), 2**62))


def too_much_saved(loop: str) -> MemoryError:
    problem = f"the loop at {loop} saves more than {memory_limit():,} bytes for the reverse pass"
    return MemoryError(
        f"{problem}; a `for` over a bound can be checkpointed, or raise S2SAD_MEMORY_LIMIT"
    )


def bytes_in(value: Any) -> int:
    if isinstance(value, tuple):
        return 64 + sum(map(bytes_in, value))
    is_shared = sys.getrefcount(value if getattr(value, "base", None) is None else value.base) > 16
    return 32 if is_shared or not getattr(value, "ndim", 0) else 128 + int(value.nbytes)


def check_memory(loop: str, *tapes: list[Any]) -> None:
    """Stop a loop whose tapes outgrow the limit, taking every record to be like the last."""
    is_due = (count := sum(map(len, tapes))) < 256 or count // len(tapes) % 32 == 0
    if is_due and sum(len(tape) * bytes_in(tape[-1]) for tape in tapes if tape) > memory_limit():
        raise too_much_saved(loop)
