"""Print gast trees as readable source, with comments, blank lines and docstrings."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

import gast

from s2sad.emit.expression_printer import ExpressionPrinter
from s2sad.emit.quoting import comment_line, docstring_literal, without_encoding_declaration
from s2sad.gast_conversion import gast_to_ast

_LINE_LENGTH = 100
_INDENT = "    "


def unparse(node: gast.AST) -> str:
    """The source of a module (ending in a newline), a statement or an expression.

    Infinite and NaN constants print as `np.inf` and `np.nan`, so the module must import NumPy.
    `match` statements, which astunparse predates, are not supported.
    """
    printer = _StatementPrinter()
    printer.dispatch(gast_to_ast(node))
    text = printer.f.getvalue()
    return text + "\n" if text and isinstance(node, gast.Module) else text


def comment(text: str) -> gast.stmt:
    """A statement that prints as `# text`, on one line whatever `text` holds."""
    return _layout_statement(_Comment(comment_line(text)))


def blank_line() -> gast.stmt:
    """A gap between two statements. Repeats collapse, and a block never starts or ends with one."""
    return _layout_statement(_BlankLine())


def verbatim(text: str) -> gast.stmt:
    """Ready source for the top level of a module, set apart as a `def` is."""
    return _layout_statement(_Verbatim(text.strip("\n")))


@dataclass(frozen=True)
class _Comment:
    line: str


@dataclass(frozen=True)
class _BlankLine:
    pass


@dataclass(frozen=True)
class _Verbatim:
    text: str


def _layout_statement(layout: _Comment | _BlankLine | _Verbatim) -> gast.stmt:
    # The translation to `ast` drops node types that it does not know, but copies any constant.
    return gast.Expr(gast.Constant(layout, None))


def _constant_of(statement: ast.stmt) -> object:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
        return statement.value.value
    return None


def _is_code(statement: ast.stmt) -> bool:
    return not isinstance(_constant_of(statement), _Comment | _BlankLine)


def _is_definition(statement: ast.stmt) -> bool:
    is_verbatim = isinstance(_constant_of(statement), _Verbatim)
    return is_verbatim or isinstance(statement, ast.FunctionDef | ast.ClassDef)


class _StatementPrinter(ExpressionPrinter):
    def __init__(self) -> None:
        super().__init__()
        self.future_imports: list[str] = []
        self._indent = 0
        self._lines_started = 0
        self._blank_lines_owed = 0

    def fill(self, text: str = "") -> None:
        if self._lines_started:
            self.write("\n" * (1 + self._blank_lines_owed))
        self.write(_INDENT * self._indent + text)
        self._lines_started += 1
        self._blank_lines_owed = 0

    def dispatch(self, tree: ast.AST | list[ast.stmt]) -> None:
        if isinstance(tree, list):
            self._block(tree)
        else:
            super().dispatch(tree)

    def _block(self, body: Sequence[ast.stmt]) -> None:
        lines_before = self._lines_started
        gap = 1 if self._indent else 2
        gap_positions = _definition_boundaries(body)
        for position, statement in enumerate(body):
            if position in gap_positions:
                self._blank_lines_owed = gap
            if self._lines_started == lines_before:
                self._blank_lines_owed = 0
            self.dispatch(statement)
        self._blank_lines_owed = 0
        if self._indent and not any(map(_is_code, body)):
            self.fill("pass")

    def _Module(self, node: ast.Module) -> None:
        self._block(node.body)

    def _Expr(self, node: ast.Expr) -> None:
        match _constant_of(node):
            case _Comment(line):
                self.fill(line if self._lines_started > 1 else without_encoding_declaration(line))
            case _BlankLine():
                self._blank_lines_owed = max(self._blank_lines_owed, 1)
            case _Verbatim(text):
                self.fill(text)
            case str(text):
                self.fill(docstring_literal(text, _INDENT * self._indent))
            case _:
                super()._Expr(node)

    def _Assign(self, node: ast.Assign) -> None:
        self.fill()
        for target in node.targets:
            self.bare_tuple(target)
            self.write(" = ")
        self.bare_tuple(node.value)

    def _Return(self, node: ast.Return) -> None:
        self.fill("return")
        if node.value is not None:
            self.write(" ")
            self.bare_tuple(node.value)

    def _If(self, node: ast.If) -> None:
        keyword = "if"
        while True:
            self._clause(f"{keyword} {self.printed(node.test)}", node.body)
            code = list(filter(_is_code, node.orelse))
            if len(code) != 1 or code[0] is not node.orelse[-1] or not isinstance(code[0], ast.If):
                break
            for remark in node.orelse[:-1]:
                self.dispatch(remark)
            keyword, node = "elif", code[0]
        if node.orelse:
            self._clause("else", node.orelse)

    def _For(self, node: ast.For) -> None:
        self.fill("for ")
        self.bare_tuple(node.target)
        self.write(f" in {self.printed(node.iter)}")
        self._indented(node.body)
        if node.orelse:
            self._clause("else", node.orelse)

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        self._decorators(node)
        parameters = self._parameters(node.args)
        opening = f"def {node.name}("
        closing = f") -> {self.printed(node.returns)}" if node.returns else ")"
        header = opening + ", ".join(parameters) + closing
        indent = _INDENT * self._indent
        if parameters and len(f"{indent}{header}:") > _LINE_LENGTH:
            rows = [opening, *(f"{_INDENT}{parameter}," for parameter in parameters), closing]
            header = f"\n{indent}".join(rows)
        self._clause(header, node.body)

    def _ClassDef(self, node: ast.ClassDef) -> None:
        self._decorators(node)
        bases = ", ".join(map(self.printed, [*node.bases, *node.keywords]))
        self._clause(f"class {node.name}" + (bases and f"({bases})"), node.body)

    def _decorators(self, node: ast.FunctionDef | ast.ClassDef) -> None:
        for decorator in node.decorator_list:
            self.fill(f"@{self.printed(decorator)}")

    def _parameters(self, node: ast.arguments) -> list[str]:
        positional = [*node.posonlyargs, *node.args]
        defaults = [*[None] * (len(positional) - len(node.defaults)), *node.defaults]
        parameters = list(map(self._parameter, positional, defaults))
        if node.posonlyargs:
            parameters.insert(len(node.posonlyargs), "/")
        if node.vararg or node.kwonlyargs:
            parameters.append("*" + (self.printed(node.vararg) if node.vararg else ""))
        parameters += map(self._parameter, node.kwonlyargs, node.kw_defaults)
        if node.kwarg:
            parameters.append("**" + self.printed(node.kwarg))
        return parameters

    def _parameter(self, name: ast.arg, default: ast.expr | None) -> str:
        if default is None:
            return self.printed(name)
        return self.printed(name) + (" = " if name.annotation else "=") + self.printed(default)

    def _clause(self, header: str, body: Sequence[ast.stmt]) -> None:
        self.fill(header)
        self._indented(body)

    def _indented(self, body: Sequence[ast.stmt]) -> None:
        self.enter()
        self._block(body)
        self.leave()


def _definition_boundaries(body: Sequence[ast.stmt]) -> set[int]:
    """The positions just before and after each definition; comments above one stay with it."""
    boundaries = set()
    for position, statement in enumerate(body):
        if _is_definition(statement):
            start = position
            while start and isinstance(_constant_of(body[start - 1]), _Comment):
                start -= 1
            boundaries |= {start, position + 1}
    return boundaries
