"""Loading and running the compiler makes many objects, and most of them last."""

import contextlib
import gc
from collections.abc import Iterator

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


@contextlib.contextmanager
def few_collections() -> Iterator[None]:
    usual = gc.get_threshold()
    if usual[0]:
        gc.set_threshold(max(usual[0], _OBJECTS_BETWEEN_COLLECTIONS), 10, 1000)
    try:
        yield
    finally:
        if usual[0] < _OBJECTS_BETWEEN_COLLECTIONS:  # else it may be another thread's
            gc.set_threshold(*usual)
