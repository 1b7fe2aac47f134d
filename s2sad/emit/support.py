"""Helpers whose source is copied into the generated modules that use them.

The files are read as text here, so that writing source needs no Numba. Only the definitions that
a module uses are parsed.
"""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from s2sad import runtime

# A definition comes after those that it needs on import. Of two with one name, the first counts.
_COMMON = """common/interface common/routines common/side_effects common/stored_views
    common/outside_calls common/borrowed_arrays common/solvers common/sparse common/spectra
    common/tables"""
_FILES = {
    "numpy": f"""{_COMMON} common/memory_limit numpy/arrays numpy/signals numpy/linalg
        numpy/sparse numpy/structured
        numpy/special common/special_slopes""",
    "numba": f"""{_COMMON} common/memory_limit numba/llvm numba/intrinsics numba/buffers numba/tapes
        numba/interrupts numba/threads numba/vector_math common/integers numba/routines
        numba/sorting
        numba/linalg numba/narrow_products numba/products numba/special numba/host_calls
        numba/complex_numbers numba/sparse numba/structured common/special_slopes
        numba/sparsity""",
    "cuda": f"""cuda/foreign_arrays common/integers cuda/kernel_helpers cuda/pair_sums
        cuda/simulator cuda/device common/memory_limit cuda/scratch cuda/products
        cuda/libraries {_COMMON} numpy/arrays numpy/linalg numpy/special common/special_slopes""",
}
# Its text is common, but each backend has its own `on_numbers` and `for_each_entry`.
_DECORATED_BY_BACKEND = "special_slopes"
_LEFT_OUT = "from s2sad", "from typing"
_FOR_CHECKERS = re.compile(r"  # (type|noqa):.*|(?<=\w): (list\[)?Any]?(?= = )")


# A line at the margin, with its decorators and all that is indented below it.
_STATEMENT = re.compile(
    r"^(?:@.*\n)*(?:(?:def|class) (\w+)|(\w+) = |import|from).*\n(?:[ )}\]].*\n|\n)*", re.MULTILINE
)


@dataclass(frozen=True)
class Helper:
    text: str
    home: str | None = None  # the module that defines it, unless it is an import

    @property
    def is_import(self) -> bool:
        return self.home is None

    @functools.cached_property
    def _node(self) -> ast.stmt:
        return ast.parse(self.text).body[0]

    @functools.cached_property
    def needs(self) -> set[str]:
        return {node.id for node in ast.walk(self._node) if isinstance(node, ast.Name)}

    @functools.cached_property
    def source(self) -> str:
        return _without_annotations(ast.parse(self.text).body[0], self.text.split("\n"))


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


def _imports(statement: str) -> Iterator[tuple[str, Helper]]:
    origin, _, names = statement.partition("#")[0].partition("import ")
    for alias in names.strip("()\n, ").split(",") if not origin.startswith(_LEFT_OUT) else ():
        yield alias.split()[-1].partition(".")[0], Helper(f"{origin}import {alias.strip()}")


@functools.cache
def helpers(backend: str) -> dict[str, Helper]:
    """Everything that a module for `backend` may use without defining it, by name."""
    found: dict[str, Helper] = {}
    for file in _FILES[backend].split():
        text = (Path(runtime.__file__).parent / f"{file}.py").read_text(encoding="utf-8")
        home = f"{runtime.__name__}.{file.replace('/', '.')}"
        for statement in _STATEMENT.finditer(text, text.index('"""', 3)):
            if name := statement[1] or statement[2]:
                found.setdefault(name, Helper(statement[0], home))
            else:
                found.update(_imports(statement[0]))
    for module in ("math", "sys", "collections", "scipy"):
        found.setdefault(module, Helper(f"import {module}"))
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


def paragraphs(needed: Sequence[Helper]) -> tuple[list[str], list[str]]:
    """The imports as one paragraph, if there are any, and the definitions."""
    imports = sorted((h.text for h in needed if h.is_import), key=lambda x: (x[0] == "f", x))
    return ["\n".join(imports)] if imports else [], [h.source for h in needed if not h.is_import]


def imported(backend: str, names: Iterable[str]) -> dict[str, Any]:
    """The helpers among `names` themselves, for code that runs here and so needs no copies."""
    return {name: _defined(backend, name) for name in names if name in helpers(backend)}


@functools.cache
def _defined(backend: str, name: str) -> Any:
    helper = helpers(backend)[name]
    scope: dict[str, Any] = {}
    if helper.home is None:
        exec(helper.text, scope)
    elif helper.home.endswith(_DECORATED_BY_BACKEND):
        scope.update(imported(backend, helper.needs - {name}))
        exec(helper.source, scope)
    else:
        exec(f"from {helper.home} import {name}", scope)
    return scope[name]
