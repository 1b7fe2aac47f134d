"""Helpers whose source is copied into the generated modules that use them.

The files here are read as text and never imported, so that writing source needs no Numba.
"""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import resources

# A definition comes after those that it needs on import. Of two with one name, the first counts.
_COMMON = """common/interface common/routines common/side_effects common/stored_views
    common/outside_calls common/borrowed_arrays common/solvers common/sparse common/spectra"""
_FILES = {
    "numpy": f"""{_COMMON} common/memory_limit numpy/arrays numpy/signals numpy/linalg
        numpy/sparse numpy/structured
        numpy/special common/special_slopes""",
    "numba": f"""{_COMMON} common/memory_limit numba/llvm numba/intrinsics numba/buffers numba/tapes
        numba/interrupts numba/threads numba/vector_math common/integers numba/routines
        numba/linalg numba/narrow_products numba/products numba/special numba/host_calls
        numba/complex_numbers numba/sparse numba/structured common/special_slopes""",
    "cuda": f"""cuda/foreign_arrays common/integers cuda/kernel_helpers cuda/pair_sums
        cuda/simulator cuda/device common/memory_limit cuda/scratch cuda/products {_COMMON}
        numpy/arrays numpy/special common/special_slopes""",
}
_FOR_CHECKERS = re.compile(r"  # (type|noqa):.*|(?<=\w): (list\[)?Any]?(?= = )")


@dataclass(frozen=True)
class Helper:
    source: str
    needs: frozenset[str]
    is_import: bool = False


def _bound_names(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else []
    return [target.id for target in targets if isinstance(target, ast.Name)]


def _without_annotations(node: ast.stmt, lines: list[str]) -> str:
    """The text of a definition, less the annotations, which name things it does not import."""
    for inner in reversed([n for n in ast.walk(node) if isinstance(n, ast.FunctionDef)]):
        inner.returns = None
        for arg in ast.walk(inner.args):
            if isinstance(arg, ast.arg):
                arg.annotation = None
        last = inner.lineno - 1
        while not lines[last].endswith(":"):
            lines[last], last = "\0", last + 1
        lines[last] = f"{' ' * inner.col_offset}def {inner.name}({ast.unparse(inner.args)}):"
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    kept = (_FOR_CHECKERS.sub("", line) for line in lines[first - 1 : node.end_lineno])
    return "\n".join(line for line in kept if line != "\0")


@functools.cache
def helpers(backend: str) -> dict[str, Helper]:
    """Everything that a module for `backend` may use without defining it, by name."""
    found: dict[str, Helper] = {}
    for file in _FILES[backend].split():
        text = resources.files("s2sad.runtime").joinpath(f"{file}.py").read_text(encoding="utf-8")
        lines = text.split("\n")
        for node in ast.parse(text).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                origin = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
                for alias in (
                    node.names if not origin.startswith(("from s2sad", "from typing")) else ()
                ):
                    statement = f"{origin}import {ast.unparse(alias)}"
                    name = alias.asname or alias.name.partition(".")[0]
                    found[name] = Helper(statement, frozenset(), True)
            for bound in (name for name in _bound_names(node) if name not in found):
                source = _without_annotations(node, lines)
                names = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
                found[bound] = Helper(source, frozenset(names))
    for module in ("math", "sys", "collections", "scipy"):
        found.setdefault(module, Helper(f"import {module}", frozenset(), True))
    return found


def required(backend: str, names: Iterable[str]) -> list[Helper]:
    """The helpers among `names` and those they need, in the order in which they are defined."""
    available = helpers(backend)
    wanted: set[str] = set()
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name in available and name not in wanted:
            wanted.add(name)
            waiting += available[name].needs
    return [helper for name, helper in available.items() if name in wanted]
