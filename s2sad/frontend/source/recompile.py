"""Prove that a text is the source of a code object, by compiling it again and comparing."""

from __future__ import annotations
import __future__

import ast
import dis
import functools
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from s2sad.frontend.source.mangling import walk_with_class

_FILENAME = "<s2sad source check>"
_PYTEST_REWRITER = "_pytest.assertion.rewrite"
_COMPILE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Definition:
    node: ast.FunctionDef | ast.Lambda
    class_name: str


def find_definition(text: str, code: CodeType) -> Definition | None:
    """The `def` or `lambda` in `text` that compiles to `code`, even if its lines have moved."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    try:
        file = _parsed(text, flags)
        for compiled in file.compilations(code):
            candidates = [other for other in compiled[code.co_qualname] if _same(other.code, code)]
            for other in sorted(candidates, key=lambda other: _distance(other.code, code)):
                if definition := file.definition_of(other):
                    return definition
    except _COMPILE_ERRORS:
        pass
    return None


@dataclass(frozen=True)
class _NestedCode:
    code: CodeType
    parent: CodeType


_CodeByName = defaultdict[str, list[_NestedCode]]


class _ParsedFile:
    def __init__(self, text: str, flags: int) -> None:
        self._text = text
        self._flags = flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        self._tree: ast.Module = self._compile(text, ast.PyCF_ONLY_AST)
        self._definitions: defaultdict[tuple[str, int], list[Definition]] = defaultdict(list)
        for node, class_name in walk_with_class(self._tree):
            if isinstance(node, ast.FunctionDef):
                first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
                self._definitions[node.name, first_line].append(Definition(node, class_name))
            elif isinstance(node, ast.Lambda):
                self._definitions["<lambda>", node.lineno].append(Definition(node, class_name))

    def compilations(self, code: CodeType) -> Iterator[_CodeByName]:
        """The file's code objects, in each of the ways that `code` may have been compiled."""
        yield self._as_a_module
        if _PYTEST_REWRITER in sys.modules and _has_rewritten_asserts(code):
            yield self._as_a_pytest_module
        else:
            yield self._as_a_notebook_cell

    def definition_of(self, nested: _NestedCode) -> Definition | None:
        on_the_line = self._definitions[nested.code.co_name, nested.code.co_firstlineno]
        if len(on_the_line) == 1:
            return on_the_line[0]
        # The instruction that loads a lambda's code has the lambda's own position.
        columns = {
            instruction.positions.col_offset
            for instruction in dis.get_instructions(nested.parent)
            if instruction.argval is nested.code and instruction.positions
        }
        return next((found for found in on_the_line if found.node.col_offset in columns), None)

    @functools.cached_property
    def _as_a_module(self) -> _CodeByName:
        return _nested_code([self._compile(self._text)])

    @functools.cached_property
    def _as_a_notebook_cell(self) -> _CodeByName:
        # Compiled apart from its `import np`, a call of `np.sin` gets other bytecode.
        return _nested_code([self._compile(ast.Module([part], [])) for part in self._tree.body])

    @functools.cached_property
    def _as_a_pytest_module(self) -> _CodeByName:
        # Repeating pytest's own rewrite keeps the comparison exact, inside asserts too.
        rewriter = sys.modules[_PYTEST_REWRITER]
        hooks = [hook for hook in sys.meta_path if type(hook).__module__ == _PYTEST_REWRITER]
        config = next((getattr(hook, "config", None) for hook in hooks), None)
        tree = self._compile(self._text, ast.PyCF_ONLY_AST)
        rewriter.rewrite_asserts(tree, self._text.encode(), _FILENAME, config)
        return _nested_code([self._compile(tree)])

    def _compile(self, source: str | ast.Module, flags: int = 0) -> Any:
        # The user saw any SyntaxWarning at import. `catch_warnings` is not thread-safe.
        warnings.filterwarnings("ignore", module=_FILENAME)
        return compile(source, _FILENAME, "exec", self._flags | flags, dont_inherit=True)


_parsed = functools.lru_cache(maxsize=32)(_ParsedFile)


def _children(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _nested_code(pending: list[CodeType]) -> _CodeByName:
    found: _CodeByName = defaultdict(list)
    while pending:
        parent = pending.pop()
        for child in _children(parent):
            found[child.co_qualname].append(_NestedCode(child, parent))
            pending.append(child)
    return found


def _has_rewritten_asserts(code: CodeType) -> bool:
    return "@pytest_ar" in code.co_names or any(map(_has_rewritten_asserts, _children(code)))


def _same(first: CodeType, second: CodeType) -> bool:
    return _meaning(first) == _meaning(second)


def _meaning(constant: object) -> object:
    """All that decides behaviour, and no positions. Tells 1 from 1.0, and 0.0 from -0.0."""
    match constant:
        case CodeType() as code:
            return (
                (code.co_code, code.co_exceptiontable, code.co_flags, _meaning(code.co_consts)),
                (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount),
                (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars),
            )
        case tuple() | frozenset():
            return type(constant)(map(_meaning, constant))
        case float() | complex():
            return type(constant), repr(constant)
    return type(constant), constant


def _distance(other: CodeType, code: CodeType) -> tuple[int, bool]:
    """Ranks definitions that mean the same, so that messages point at the right one."""
    moved_along_the_line = list(other.co_positions()) != list(code.co_positions())
    return abs(other.co_firstlineno - code.co_firstlineno), moved_along_the_line
