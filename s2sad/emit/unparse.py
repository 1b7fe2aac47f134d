"""Print gast trees as readable source, with the user's lines as comments."""

from __future__ import annotations

import ast
import io
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import gast

from s2sad.emit.expression_printer import ExpressionPrinter
from s2sad.emit.quoting import comment_line, docstring_literal, without_encoding_declaration
from s2sad.emit.wrapping import INDENT, WIDTH, wrapped
from s2sad.errors import Location
from s2sad.gast_conversion import gast_to_ast


@dataclass(frozen=True)
class Source:
    text: str
    places: dict[int, Location | None]  # by line of `text`: the user's line, from there on

    def place_of(self, line: int) -> Location | None:
        return self.places.get(max((start for start in self.places if start <= line), default=0))


def print_source(node: gast.AST, for_reading: bool) -> Source:
    """A module (ending in a newline), a statement or an expression.

    Source `for_reading` has its long lines wrapped, and no quote above a line that repeats it.
    Infinite and NaN constants print as `np.inf` and `np.nan`, so the module must import NumPy.
    `match` statements, which astunparse predates, are not supported.
    """
    printer = _StatementPrinter(for_reading)
    printer.dispatch(gast_to_ast(node))
    printer.end_line()
    return Source("\n".join(printer.lines + [""] * isinstance(node, gast.Module)), printer.places)


def unparse(node: gast.AST) -> str:
    return print_source(node, for_reading=False).text


def quote(place: Location, gap: bool = False, is_shown: bool = True) -> gast.stmt:
    """Says which of the user's lines the next statements come from, in a comment if `is_shown`."""
    return _layout_statement(_Quote(place, gap, is_shown))


def verbatim(text: str) -> gast.stmt:
    """Ready source for the top level of a module, set apart as a `def` is."""
    return _layout_statement(_Verbatim(text.strip("\n")))


@dataclass(frozen=True)
class _Quote:
    place: Location
    gap: bool  # a blank line comes first, except at the start of a block
    is_shown: bool


@dataclass(frozen=True)
class _Verbatim:
    text: str


def _layout_statement(layout: _Quote | _Verbatim) -> gast.stmt:
    # The translation to `ast` drops node types that it does not know, but copies any constant.
    return gast.Expr(gast.Constant(layout, None))


def _constant_of(statement: ast.stmt) -> object:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
        return statement.value.value
    return None


def _is_code(statement: ast.stmt) -> bool:
    return not isinstance(_constant_of(statement), _Quote)


def _is_definition(statement: ast.stmt) -> bool:
    is_verbatim = isinstance(_constant_of(statement), _Verbatim)
    return is_verbatim or isinstance(statement, ast.FunctionDef | ast.ClassDef)


def _characters(code: str) -> list[str]:
    """The same for lines that differ only in spacing, brackets and the order of operands."""
    return sorted(c for c in code.partition("#")[0] if c not in " \t\n()")


class _StatementPrinter(ExpressionPrinter):
    def __init__(self, for_reading: bool) -> None:
        super().__init__()
        self.for_reading = for_reading
        self.future_imports: list[str] = []
        self.lines: list[str] = []
        self.places: dict[int, Location | None] = {}
        self._indent = 0
        self._quote: _Quote | None = None  # that of the line being written
        self._needs_gap = False  # whether the last line is anything but a `def` or the user's own

    def fill(self, text: str = "") -> None:
        self.end_line()
        self.write(INDENT * self._indent + text)

    def end_line(self, is_text: bool = False) -> None:
        if not (line := self.f.getvalue()):
            return
        self.f, code = io.StringIO(), line.lstrip()
        is_users = self._quote is not None and self._put_quote(self._quote, line)
        self._quote, self._needs_gap = None, not (is_users or code.startswith("def "))
        is_long = len(line) > WIDTH and (self.for_reading or code.startswith("def "))
        self.lines += wrapped(line) if is_long and not is_text else line.split("\n")

    def _put_quote(self, quoted: _Quote, line: str) -> bool:
        """Returns whether `line` is the user's own, and so needs no comment."""
        text, indent = quoted.place.text.strip(), line.removesuffix(line.lstrip())
        is_users = self.for_reading and _characters(text) == _characters(line)
        is_first = not self.lines or self.lines[-1].endswith(":")
        if quoted.gap and not is_first and (self._needs_gap or not is_users or line[-1] == ":"):
            self.lines.append("")
        self.places[len(self.lines) + 1] = quoted.place
        if quoted.is_shown and not is_users:
            rows = [indent + comment_line(text)]
            if self.for_reading and len(rows[0]) > WIDTH:
                rows = textwrap.wrap(rows[0], WIDTH, subsequent_indent=f"{indent}#     ")
            self.lines += rows if len(self.lines) > 1 else map(without_encoding_declaration, rows)
        return is_users and line[-1] != ":"

    def dispatch(self, tree: ast.AST | list[ast.stmt]) -> None:
        if isinstance(tree, list):
            self._block(tree)
        else:
            super().dispatch(tree)

    def _block(self, body: Sequence[ast.stmt]) -> None:
        for position, statement in enumerate(body):
            if position and any(map(_is_definition, body[position - 1 : position + 1])):
                self.end_line()
                self.lines += [""] * (1 if self._indent else 2)
                self.places[len(self.lines)] = None
            self.dispatch(statement)
        if self._indent and not any(map(_is_code, body)):
            self.fill("pass")

    def _Module(self, node: ast.Module) -> None:
        self._block(node.body)

    def _Expr(self, node: ast.Expr) -> None:
        match _constant_of(node):
            case _Quote() as quoted:
                self.end_line()
                self._quote = quoted
            case _Verbatim(text):
                self.fill(text)
                self.end_line(is_text=True)
            case str(text):
                self.fill(docstring_literal(text, INDENT * self._indent))
                self.end_line(is_text=True)
                self._needs_gap = False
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
        for decorator in node.decorator_list:
            self.fill(f"@{self.printed(decorator)}")
        result = f" -> {self.printed(node.returns)}" if node.returns else ""
        self._clause(f"def {node.name}({self.printed(node.args)}){result}", node.body)

    def _clause(self, header: str, body: Sequence[ast.stmt]) -> None:
        self.fill(header)
        self._indented(body)

    def _indented(self, body: Sequence[ast.stmt]) -> None:
        self.enter()
        self._block(body)
        self.leave()
