"""Puts an expression into the few words of a name."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from s2sad.errors import Location
from s2sad.ir.nodes import Op
from s2sad.primitives.functions import add

_LONGEST = 26
# What goes between the operands' names, and the word for the result.
_OPERATORS = {
    ast.Add: ("plus", "sum"),
    ast.Sub: ("minus", "difference"),
    ast.Mult: ("times", "product"),
    ast.MatMult: ("dot", "product"),
    ast.Div: ("over", "ratio"),
    ast.FloorDiv: ("over", "quotient"),
    ast.Mod: ("mod", "remainder"),
    ast.Pow: ("to_the", "power"),
    ast.Eq: ("is", "test"),
    ast.NotEq: ("is_not", "test"),
    ast.Lt: ("below", "test"),
    ast.LtE: ("at_most", "test"),
    ast.Gt: ("above", "test"),
    ast.GtE: ("at_least", "test"),
    **dict.fromkeys([ast.And, ast.BitAnd], ("and", "mask")),
    **dict.fromkeys([ast.Or, ast.BitOr], ("or", "mask")),
}
_VAGUE = {
    "value",
    "choice",
    "entry",
    "part",
    "items",
    "array",
    *(noun for _, noun in _OPERATORS.values()),
}
_RESULT = re.compile(f"_({'|'.join(sorted(_VAGUE))})(_\\d+)?$")
_ASSIGNMENT = re.compile(r"\s*(?:\w+\.)*_*([^\W\d]\w*)(\[.*\]|(?:, \w+)*) *[-+*/@%]*=(?!=) *")
_END = re.compile(r"\s*(#.*)?", re.DOTALL)
_LISTS = ast.List | ast.ListComp | ast.GeneratorExp
_FACTORS: dict[object, str] = {2: "twice", 0.5: "half", -1: "minus"}
_SPELLED_AS_CALLS = {
    **dict.fromkeys(["chain", "multiply"], ast.Mult),
    **dict.fromkeys(["chain_matmul", "wide_matmul"], ast.MatMult),
    **{"divide": ast.Div, "power": ast.Pow, "add": ast.Add, "subtract": ast.Sub},
}
_CONVERSIONS = re.compile(r"(float|int|complex|bool)\d*|astype|as\w*array|sum_to|broadcast_to|full")
_NOUNS = {
    "where": "choice",
    "arange": "indexes",
    "stretch": "length",
    "reshape": "reshaped",
    "empty": "array",
}


@dataclass(frozen=True)
class Span:
    """A part of one of the user's lines."""

    text: str
    function: str
    start: int
    end: int

    @staticmethod
    def of(place: Location) -> Span:
        return Span(place.text, place.function, place.column, place.end_column)

    def is_within(self, other: Span) -> bool:
        return self.text == other.text and other.start <= self.start and self.end <= other.end

    def names(self) -> list[str]:
        assigned = _ASSIGNMENT.match(self.text)
        is_all = assigned and self.start <= assigned.end() and _END.fullmatch(self.text, self.end)
        if assigned and is_all and not assigned[2]:
            return [assigned[1]]
        try:
            return descriptions(ast.parse(self.text[self.start : self.end], mode="eval").body, self)
        except (SyntaxError, ValueError, RecursionError):  # it goes on to another line
            return []


def written_expression(own: Span | None, users: Sequence[Op], is_derivative: bool) -> Span | None:
    """The user's expression whose value, or whose derivative, comes from `own` and goes to `users`.

    A value goes on into a larger expression, and so does a tangent. A cotangent goes the other way,
    into the reverse of the expression that it belongs to.
    """
    spans = [(op, Span.of(op.loc)) for op in users if op.loc]
    if own and any(own.is_within(span) and span != own for _, span in spans):
        return own
    if not is_derivative:
        return None if any(span == own for _, span in spans) else own
    later = [span for op, span in spans if span != own and op.prim is not add and op.results]
    later = [span for span in later if span.text == later[-1].text]
    if not later:
        return None
    return replace(later[0], start=min(x.start for x in later), end=max(x.end for x in later))


def descriptions(node: ast.expr, span: Span | None) -> list[str]:
    """Names for the value of `node`, the most telling first."""
    is_call, node = isinstance(node, ast.Call), _bare(node)
    if is_call and isinstance(node, ast.Constant) and node.value in (0, 1):
        return ["ones" if node.value else "zeros"]
    if isinstance(node, ast.Name) and node.id.isidentifier():
        return [f"current_{node.id}"]
    noun, operands = _noun(node), list(dict.fromkeys(_variables(node)))
    is_function = isinstance(node, ast.Call) and noun not in (*_NOUNS.values(), "max", "min")
    assigned = span and _ASSIGNMENT.match(span.text)
    of_operands = [f"{operand}_{noun}" for operand in operands[:3] if not _RESULT.search(operand)]
    names = [
        short_name(node) if operands else None,
        f"{noun}_{operands[-1]}" if is_function and 0 < len(operands) <= 2 else None,
        *(of_operands if len(operands) == 1 else ()),
        f"{assigned[1]}_{noun}" if assigned else None,
        noun if noun not in _VAGUE else None,
        *of_operands,
        span and f"{span.function.rpartition('.')[2].strip('_')}_{noun}",
    ]
    return [x for x in names if x and len(x) <= _LONGEST and x.isidentifier()] or [noun]


def short_name(node: ast.expr, depth: int = 3) -> str | None:
    """One that says all of `node`, but for constant factors. Operators do not nest in it."""

    def filled(pattern: str, *parts: ast.expr) -> str | None:
        names = [short_name(part, depth - 1) if depth else None for part in parts]
        is_nested = len(parts) > 1 and any(_is_operation(_bare(part)) for part in parts)
        name, is_clear = pattern.format(*names), len(set(names)) == len(names) and not is_nested
        return name if all(names) and is_clear and len(name) <= _LONGEST else None

    match node := _bare(node):
        case ast.Name(id=name) | ast.Attribute(ast.Name(id="self" | "np"), name):
            return name if name.isidentifier() else None
        case ast.Constant(int() | float() as number) if 0 <= number < 1000 and number % 1 == 0:
            return str(int(number))
        case ast.Attribute(array, "T"):
            return filled("{}_transposed", array)
        case ast.Attribute(owner, name):
            return filled("{}_" + name, owner)
        case ast.Subscript(array, ast.Constant(int() as index)) if index >= -1:
            is_plain = re.fullmatch("[^tv]", short_name(array) or "")  # `t1` would say nothing
            return filled(
                "last_{}" if index < 0 else f"{{}}{'_at_' * (not is_plain)}{index}", array
            )
        case ast.Subscript(array, ast.Name() as index):
            return filled("{}_{}", array, index)
        case ast.Subscript(array, index):
            return filled("{}_" + _noun(node), array)
        case ast.UnaryOp(sign, operand):
            return filled("minus_{}" if isinstance(sign, ast.USub) else "not_{}", operand)
        case ast.BinOp(base, ast.Pow(), ast.Constant(2)):
            return filled("{}_squared", base)
        case ast.BinOp(ast.Constant(1), ast.Div(), divisor):
            return filled("inverse_{}", divisor)
        case ast.BinOp(ast.Constant(factor), ast.Mult(), scaled) | ast.BinOp(
            scaled, ast.Mult(), ast.Constant(factor)
        ):
            return filled(_FACTORS.get(factor, "scaled") + "_{}", scaled)
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            word = _OPERATORS.get(type(operator), ("with",))[0]
            return filled(f"{{}}_{word}_{{}}", left, right)
        case ast.Call(ast.Attribute(owner, _), []):
            return filled("{}_" + _noun(node), owner)
        case ast.Call(_, [operand]) if _noun(node) not in _NOUNS.values():
            return (
                None if isinstance(operand, ast.Constant) else filled(_noun(node) + "_{}", operand)
            )
    return None


def _is_operation(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp | ast.Compare | ast.BoolOp)


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", "result")).strip("_")


def _bare(node: ast.expr) -> ast.expr:
    """`node` less what only changes its type or its shape, and with operators as such."""
    match node:
        case ast.Call(ast.Attribute(array, "astype")) | ast.Call(ast.Name(id="reversed"), [array]):
            return _bare(array)
        case ast.Call(_, [first, *rest]) if _CONVERSIONS.fullmatch(name := _called(node)):
            return _bare(rest[0] if name == "full" and rest else first)
        case ast.Call(_, [left, right, *_]) if _called(node) in _SPELLED_AS_CALLS:
            return ast.BinOp(left, _SPELLED_AS_CALLS[_called(node)](), right)
        case ast.Subscript(array, index) if not re.search(
            r"[\w]", ast.unparse(index).replace("None", "")
        ):
            return node if ast.unparse(index) == "..." else _bare(array)
        case ast.Call(ast.Name(id="outside"), [_, callee, *args]):
            return ast.Call(callee, args, [])
        case ast.Call(ast.Name(id="expect"), [result, *_]):
            return ast.Attribute(result, "value", ast.Load())
    return node


def _noun(node: ast.expr) -> str:
    match node := _bare(node):
        case ast.BinOp(op=operator) | ast.BoolOp(op=operator) | ast.Compare(ops=[operator, *_]):
            return _OPERATORS.get(type(operator), ("", "bits"))[1]
        case ast.UnaryOp(operand=operand):
            return _noun(operand)
        case ast.Subscript(slice=index):
            is_part = any(isinstance(part, ast.Slice) for part in ast.walk(index))
            return "part" if is_part else "entry"
        case ast.Call():
            return _NOUNS.get(_called(node), _called(node))
    return (
        "choice"
        if isinstance(node, ast.IfExp)
        else "items"
        if isinstance(node, _LISTS)
        else "value"
    )


def _variables(node: ast.AST) -> list[str]:
    """Those that `node` mentions, from left to right."""
    if isinstance(node, ast.Name):
        return [node.id] if node.id.isidentifier() and node.id not in ("np", "self") else []
    parts = [] if isinstance(node, ast.ListComp) else list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call) and (node.args or isinstance(node.func, ast.Name)):
        parts = parts[getattr(node.func, "attr", "") != "reshape" :]
    return [name for part in parts for name in _variables(part)]
