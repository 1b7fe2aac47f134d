"""The rules that packages ship. Each entry point is named for the module that it serves."""

import functools
import importlib.metadata
import sys


@functools.cache
def _unloaded() -> list[importlib.metadata.EntryPoint]:
    return list(importlib.metadata.entry_points(group="s2sad.rules"))


def load() -> None:
    for entry in [entry for entry in _unloaded() if entry.name in sys.modules]:
        if callable(loaded := entry.load()):
            loaded()
        _unloaded().remove(entry)
