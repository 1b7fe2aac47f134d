"""Turns generated source into modules, reusing machine code from earlier processes."""

from __future__ import annotations

import contextlib
import gc
import hashlib
import io
import linecache
import sys
from pathlib import Path
from types import ModuleType

from s2sad.driver.cache.store import KEY_LENGTH, Entry, cache_dir

_SOURCE_FILE = "generated.py"
_compiled: dict[str, ModuleType] = {}


def load_plain(source: str, given: dict[str, object] | None = None) -> ModuleType:
    """A fresh module that runs `source` among `given`. Tracebacks and `pdb` show its lines."""
    key = _digest(source)
    module = ModuleType(f"s2sad_plain_{key}")
    vars(module).update(given or {})
    _run(source, module, _nameless_file(key))
    return module


def load_compiled(source: str) -> ModuleType:
    """The module for `source`. What it compiles at import with `cache=True` is kept on disk."""
    if module := _compiled.get(source):
        return module
    from s2sad.driver.cache import numba_cache  # importing Numba takes half a second

    with numba_cache.compiler_lock:
        if source not in _compiled:
            _compiled[source] = _load_or_build(source, _digest(numba_cache.toolchain() + source))
        return _compiled[source]


def _load_or_build(source: str, key: str) -> ModuleType:
    entry = Entry(cache_dir(), key)
    if entry.is_intact():
        entry.mark_used()
        # It compiled once, so a failure is the entry's fault; any other recurs in the rebuild.
        with contextlib.suppress(Exception):
            return _import(source, key, entry, entry.path)
        entry.discard()
    gc.collect()  # what our own passes have left makes room for Numba's
    with contextlib.suppress(OSError), entry.drafting() as draft:
        (draft / _SOURCE_FILE).write_bytes(source.encode())
        return _import(source, key, entry, draft)
    return _import(source, key, entry, None)  # the disk is full, or the cache cannot be used


def _import(source: str, key: str, entry: Entry, machine_code: Path | None) -> ModuleType:
    from s2sad.driver.cache import numba_cache

    # Cached code finds its module again by this name.
    name = f"s2sad_compiled_{key}"
    module = sys.modules[name] = ModuleType(name)
    try:
        with numba_cache.caching_in(machine_code, module):
            file = str(entry.path / _SOURCE_FILE) if machine_code else _nameless_file(key)
            _run(source, module, file)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _run(source: str, module: ModuleType, file: str) -> None:
    module.__file__ = file
    # With no time stamp, `linecache` keeps the lines whatever becomes of the file.
    lines = io.StringIO(source, newline=None).readlines()
    linecache.cache[file] = (len(source), None, lines, file)
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))


def _nameless_file(key: str) -> str:
    return f"<s2sad generated {key[:12]}>"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:KEY_LENGTH]
