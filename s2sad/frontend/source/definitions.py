"""Find the syntax tree of a function, starting from its code object."""

from __future__ import annotations

import contextlib
import inspect
import linecache
import tokenize
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

import gast

from s2sad.errors import Location
from s2sad.frontend.source.mangling import mangle_private_names
from s2sad.frontend.source.recompile import find_definition
from s2sad.gast_conversion import ast_to_gast

_READ_ERRORS = (OSError, ImportError, SyntaxError, ValueError)


class SourceUnavailable(Exception):
    """There is no source for a code object, or what there is no longer matches it."""


@dataclass(frozen=True)
class FunctionSource:
    """A `def` or `lambda`, and all the lines of its file without their line ends.

    Only the parameters and the body are proved to be those of the code object. The node's own
    defaults, annotations and decorators belong to the code around it: ask the function for them.
    """

    node: gast.FunctionDef | gast.Lambda
    file: str
    lines: Sequence[str]

    def location(self, node: gast.AST, function: str, caller: Location | None) -> Location:
        """Where `node` is, clipped to its first line; with no position, where the function is."""
        if getattr(node, "lineno", None) is None:
            node = self.node
        text = self.lines[node.lineno - 1]
        start = _characters(text, node.col_offset)
        on_one_line = getattr(node, "end_lineno", None) == node.lineno
        end = _characters(text, node.end_col_offset) if on_one_line else len(text.rstrip())
        return Location(self.file, node.lineno, start, end, text, function, caller)


def _characters(line: str, byte_offset: int) -> int:
    if line.isascii():
        return byte_offset
    return len(line.encode()[:byte_offset].decode(errors="ignore"))


# By identity: code objects from different files can compare equal.
_sources: dict[int, FunctionSource] = {}


def function_source(code: CodeType, module_globals: dict[str, Any] | None = None) -> FunctionSource:
    """The source that compiles to `code`. `module_globals` leads to loaders, such as a zip's."""
    source = _sources.get(id(code))
    if source is None:
        source = _sources.setdefault(id(code), _find(code, module_globals or {}))
        weakref.finalize(code, _sources.pop, id(code), None)
    return source


def _find(code: CodeType, module_globals: dict[str, Any]) -> FunctionSource:
    name, file = code.co_qualname, code.co_filename
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise SourceUnavailable(f"{name} is an `async def`, whose source cannot be used")
    found_text = False
    for raw_text in filter(None, _candidate_texts(code, module_globals)):
        found_text = True
        text = raw_text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        if definition := find_definition(text, code):
            node = ast_to_gast(definition.node)
            mangle_private_names(node, definition.class_name)
            # Not `splitlines`, which also breaks at form feeds and Unicode separators.
            return FunctionSource(node, file, tuple(text.split("\n")))
    if found_text:
        raise SourceUnavailable(
            f"the source of {name} does not match the code that is running: "
            f"{file} has been edited since it was imported"
        )
    raise SourceUnavailable(f"no source is available for {name}, which was defined in {file}")


def _candidate_texts(code: CodeType, module_globals: dict[str, Any]) -> Iterator[str]:
    """Texts that may hold the definition. A stale or unrelated one is harmless: it is checked."""
    file = code.co_filename
    is_placeholder = file.startswith("<") and file.endswith(">")
    if not is_placeholder:
        yield _read(file)
    # Notebooks and doctests, and a file as it was when a traceback last showed it.
    yield "".join(linecache.getlines(file))
    if lines_typed_at_the_prompt := getattr(linecache, "_getlines_from_code", None):
        yield "".join(lines_typed_at_the_prompt(code))
    if not is_placeholder:
        yield _ask_the_loader(module_globals)
    elif file.startswith("<frozen "):
        yield _read(module_globals.get("__file__") or "")


def _read(file: str) -> str:
    with contextlib.suppress(*_READ_ERRORS), tokenize.open(file) as stream:
        return stream.read()
    return ""


def _ask_the_loader(module_globals: dict[str, Any]) -> str:
    spec = module_globals.get("__spec__")
    if spec is not None and hasattr(spec.loader, "get_source"):
        with contextlib.suppress(*_READ_ERRORS):
            return spec.loader.get_source(spec.name) or ""
    # Cached bytecode remembers the old path of a folder that has been moved.
    return _read(module_globals.get("__file__") or "")
