"""Expressions as a person would write them: astunparse, with only the brackets that matter."""

from __future__ import annotations

import ast
import io
import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from astunparse import Unparser

from s2sad.emit.quoting import escaped, string_literal

Binding = IntEnum(
    "Binding",
    "CONDITIONAL OR AND NOT COMPARE BIT_OR BIT_XOR BIT_AND SHIFT SUM TERM SIGN POWER ATOM",
)

_BINDINGS: dict[type, Binding] = {
    ast.IfExp: Binding.CONDITIONAL,
    ast.Or: Binding.OR,
    ast.And: Binding.AND,
    ast.Not: Binding.NOT,
    ast.Compare: Binding.COMPARE,
    ast.BitOr: Binding.BIT_OR,
    ast.BitXor: Binding.BIT_XOR,
    ast.BitAnd: Binding.BIT_AND,
    **dict.fromkeys([ast.LShift, ast.RShift], Binding.SHIFT),
    **dict.fromkeys([ast.Add, ast.Sub], Binding.SUM),
    **dict.fromkeys([ast.Mult, ast.MatMult, ast.Div, ast.FloorDiv, ast.Mod], Binding.TERM),
    **dict.fromkeys([ast.UAdd, ast.USub, ast.Invert], Binding.SIGN),
    ast.Pow: Binding.POWER,
}


def _binding(node: ast.AST) -> Binding:
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.UnaryOp(op=op):
            return _BINDINGS[type(op)]
        case ast.Constant(value=int() | float() as number) if _number(number).startswith("-"):
            return Binding.SIGN
    return _BINDINGS.get(type(node), Binding.ATOM)


def _number(value: float) -> str:
    if isinstance(value, int):
        return repr(value if isinstance(value, bool) else int(value))
    return repr(float(value)).replace("inf", "np.inf").replace("nan", "np.nan")


def _complex(value: complex) -> str:
    is_literal = repr(float(value.real)) == "0.0" and 0.0 < value.imag < math.inf
    if is_literal:
        return repr(complex(value))
    return f"complex({_number(value.real)}, {_number(value.imag)})"


class ExpressionPrinter(Unparser):  # type: ignore[misc]
    """`dispatch` prints a node bare, and `operand` brackets one that binds too loosely."""

    def __init__(self, quote: str = '"') -> None:
        # The base constructor prints a tree at once, so it is not called.
        self.f = io.StringIO()
        self.quote = quote

    def printed(self, node: ast.AST, loosest: int = Binding.CONDITIONAL, quote: str = '"') -> str:
        printer = ExpressionPrinter(quote)
        printer.operand(node, loosest)
        return printer.f.getvalue()

    def operand(self, node: ast.AST, loosest: int) -> None:
        needs_brackets = _binding(node) < loosest
        self.write("(" * needs_brackets)
        self.dispatch(node)
        self.write(")" * needs_brackets)

    def operands(self, nodes: Sequence[ast.AST], separator: str, loosest: int) -> None:
        for position, node in enumerate(nodes):
            self.write(separator if position else "")
            self.operand(node, loosest)

    def bare_tuple(self, node: ast.AST) -> None:
        """Print `node` where a tuple needs no brackets."""
        if isinstance(node, ast.Tuple) and len(node.elts) > 1:
            self.operands(node.elts, ", ", Binding.CONDITIONAL)
        else:
            self.dispatch(node)

    def _BinOp(self, node: ast.BinOp) -> None:
        if isinstance(node.op, ast.Pow):
            self.operand(node.left, Binding.ATOM)
            self.write(" ** ")
            self.operand(node.right, Binding.SIGN)
            return
        # A loop, because a long sum nests to the left past the recursion limit.
        binding, chain = _binding(node), [node]
        while isinstance(left := chain[-1].left, ast.BinOp) and _binding(left) == binding:
            chain.append(left)
        self.operand(left, binding)
        for link in reversed(chain):
            self.write(f" {self.binop[type(link.op).__name__]} ")
            # `a + (b + c)` keeps its brackets: rounding depends on the order.
            self.operand(link.right, binding + 1)

    def _UnaryOp(self, node: ast.UnaryOp) -> None:
        self.write("not " if isinstance(node.op, ast.Not) else self.unop[type(node.op).__name__])
        self.operand(node.operand, _binding(node))

    def _BoolOp(self, node: ast.BoolOp) -> None:
        self.operands(node.values, f" {self.boolops[type(node.op)]} ", Binding.NOT)

    def _Compare(self, node: ast.Compare) -> None:
        self.operand(node.left, Binding.BIT_OR)
        for op, right in zip(node.ops, node.comparators, strict=True):
            self.write(f" {self.cmpops[type(op).__name__]} ")
            self.operand(right, Binding.BIT_OR)

    def _IfExp(self, node: ast.IfExp) -> None:
        self.operands([node.body, node.test], " if ", Binding.OR)
        self.write(" else ")
        self.dispatch(node.orelse)

    def _Attribute(self, node: ast.Attribute) -> None:
        if isinstance(node.value, ast.Constant) and type(node.value.value) is int:
            self.write(f"({node.value.value})")  # `1.real` would start a float
        else:
            self.operand(node.value, Binding.ATOM)
        self.write(f".{node.attr}")

    def _Call(self, node: ast.Call) -> None:
        self.operand(node.func, Binding.ATOM)
        arguments = [*node.args, *node.keywords]
        if len(arguments) == 1 and isinstance(arguments[0], ast.GeneratorExp):
            self.dispatch(arguments[0])
            return
        self.write("(")
        self.operands(arguments, ", ", Binding.CONDITIONAL)
        self.write(")")

    def _Subscript(self, node: ast.Subscript) -> None:
        self.operand(node.value, Binding.ATOM)
        self.write("[")
        if isinstance(node.slice, ast.Tuple) and len(node.slice.elts) == 1:
            self.dispatch(node.slice.elts[0])
            self.write(",")
        else:
            self.bare_tuple(node.slice)
        self.write("]")

    def _Starred(self, node: ast.Starred) -> None:
        self.write("*")
        self.operand(node.value, Binding.BIT_OR)

    def _Dict(self, node: ast.Dict) -> None:
        self.write("{")
        for position, (key, value) in enumerate(zip(node.keys, node.values, strict=True)):
            self.write(", " if position else "")
            if key is None:
                self.write("**")
                self.operand(value, Binding.BIT_OR)
            else:
                self.operands([key, value], ": ", Binding.CONDITIONAL)
        self.write("}")

    def _comprehension(self, node: ast.comprehension) -> None:
        self.write(" async for " if node.is_async else " for ")
        self.bare_tuple(node.target)
        self.write(" in ")
        self.operands([node.iter, *node.ifs], " if ", Binding.OR)

    def _Constant(self, node: ast.Constant) -> None:
        value: Any = node.value
        match value:
            case str():
                self.write(string_literal(value, self.quote))
            case int() | float():
                self.write(_number(value))
            case complex():
                self.write(_complex(value))
            case tuple():
                self.dispatch(ast.Tuple([ast.Constant(item) for item in value], ast.Load()))
            case None | bytes():
                self.write(repr(value))
            case _ if value is ...:
                self.write("...")
            case _:
                raise TypeError(f"{value!r} has no literal")

    def _JoinedStr(self, node: ast.JoinedStr) -> None:
        inside = self._f_string_inside(node.values) if self.quote == '"' else None
        if inside is None:
            self.dispatch(_as_format_call(node))
        else:
            self.write(f'f"{inside}"')

    def _f_string_inside(self, parts: Sequence[ast.expr], depth: int = 0) -> str | None:
        """None if Python 3.11 could not read it: fields hold no backslash and no outer quote."""
        pieces = []
        for part in parts:
            if isinstance(part, ast.FormattedValue):
                value = self.printed(part.value, Binding.OR, quote="'")
                spec = self._f_string_inside(_parts(part.format_spec), depth + 1)
                if spec is None or depth > 1 or set(value + spec) & set('\\"'):
                    return None
                gap = " " if value.startswith("{") else ""
                pieces.append("{" + gap + value + _conversion(part) + (spec and f":{spec}") + "}")
            elif depth and set(_text(part)) & set("{}"):
                return None
            else:
                pieces.append(escaped(_with_doubled_braces(_text(part))))
        return "".join(pieces)


def _as_format_call(node: ast.JoinedStr) -> ast.Call:
    template = ""
    arguments: list[ast.expr] = []
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            specs = [part.format_spec] if part.format_spec else []
            template += "{" + _conversion(part) + ":{}" * len(specs) + "}"
            arguments += [part.value, *specs]
        else:
            template += _with_doubled_braces(_text(part))
    return ast.Call(ast.Attribute(ast.Constant(template), "format", ast.Load()), arguments, [])


def _parts(spec: ast.expr | None) -> list[ast.expr]:
    if spec is None:
        return []
    return spec.values if isinstance(spec, ast.JoinedStr) else [spec]


def _text(part: ast.expr) -> str:
    if not (isinstance(part, ast.Constant) and isinstance(part.value, str)):
        raise TypeError(f"{ast.dump(part)} cannot be part of an f-string")
    return part.value


def _conversion(field: ast.FormattedValue) -> str:
    return "" if field.conversion in (-1, None) else f"!{chr(field.conversion)}"


def _with_doubled_braces(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
