"""Turns generated source into modules, reusing machine code from earlier processes."""

from __future__ import annotations

import contextlib
import dis
import io
import linecache
import pickle
import sys
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

from s2sad.driver.cache.store import Entry, digest
from s2sad.emit import support

_SOURCE_FILE, _MACHINE_CODE = "generated.py", "machine_code.pickle"
_compiled: dict[str, ModuleType] = {}


def load_plain(source: str, given: dict[str, Any] | None = None, kernels: str = "") -> ModuleType:
    """A fresh module that runs `source` among `given`. Tracebacks and `pdb` show its lines.

    It may call the `kernel` that `kernels` defines, and then also use that one's helpers.
    """
    key = digest(source)
    module = ModuleType(f"s2sad_plain_{key}")
    code = _code(source, module, key)
    if kernels:
        vars(module).update(_helpers_of(code), kernel=load_compiled(kernels).kernel)
    vars(module).update(given or {})
    exec(code, vars(module))
    return module


def load_compiled(source: str) -> ModuleType:
    """The module for `source`, which uses `njit` and the runtime's helpers without importing them.

    The machine code of its functions that have a signature is kept on disk.
    """
    if module := _compiled.get(source):
        return module
    from s2sad.driver.cache import numba_cache  # importing Numba takes half a second

    with numba_cache.compiler_lock:
        if source not in _compiled:
            _compiled[source] = _load_or_build(source, digest(numba_cache.toolchain() + source))
        return _compiled[source]


def _load_or_build(source: str, key: str) -> ModuleType:
    entry = Entry(key)
    if files := entry.read():
        # It compiled once, so a failure is the entry's fault; any other recurs in the rebuild.
        with contextlib.suppress(Exception):
            return _import(source, key, pickle.loads(files[_MACHINE_CODE]))
        entry.discard()
    machine_code: dict[str, bytes] = {}
    module = _import(source, key, machine_code)
    entry.write({_SOURCE_FILE: source.encode(), _MACHINE_CODE: pickle.dumps(machine_code)})
    return module


def _import(source: str, key: str, machine_code: dict[str, bytes]) -> ModuleType:
    from s2sad.driver.cache import numba_cache

    # Cached code finds its module again by this name.
    name = f"s2sad_compiled_{key}"
    module = sys.modules[name] = ModuleType(name)
    try:
        code = _code(source, module, key)
        vars(module).update(_helpers_of(code), njit=numba_cache.njit_with(machine_code))
        exec(code, vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _code(source: str, module: ModuleType, key: str) -> CodeType:
    file = module.__file__ = f"<s2sad generated {key[:12]}>"
    # With no time stamp, `linecache` keeps the lines.
    lines = io.StringIO(source, newline=None).readlines()
    linecache.cache[file] = (len(source), None, lines, file)
    return compile(source, file, "exec", dont_inherit=True)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _helpers_of(code: CodeType) -> dict[str, Any]:
    """Those of Numba source that the module `code` names, and does not define."""
    own = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_NAME"}
    return support.imported("numba", set(_names(code)) - own)
