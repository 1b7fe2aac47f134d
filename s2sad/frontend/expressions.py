"""Expressions."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gast

from s2sad.errors import note_place
from s2sad.frontend import (
    arithmetic,
    calls,
    chains,
    comprehensions,
    containers,
    control,
    iteration,
    limits,
    names,
    objects,
    subscripts,
    texts,
)
from s2sad.frontend.state import fail, holding, refuse, trace
from s2sad.frontend.values import Closure, Scope, known
from s2sad.ir import builder as b

OPERATORS = {
    gast.Add: "add",
    gast.Sub: "sub",
    gast.Mult: "mul",
    gast.Div: "truediv",
    gast.FloorDiv: "floordiv",
    gast.Mod: "mod",
    gast.Pow: "pow",
    gast.MatMult: "matmul",
    gast.BitAnd: "and",
    gast.BitOr: "or",
    gast.BitXor: "xor",
    gast.LShift: "lshift",
    gast.RShift: "rshift",
    gast.Lt: "lt",
    gast.LtE: "le",
    gast.Eq: "eq",
    gast.NotEq: "ne",
    gast.Gt: "gt",
    gast.GtE: "ge",
    gast.USub: "neg",
    gast.UAdd: "pos",
    gast.Invert: "invert",
}


@contextlib.contextmanager
def at(node: Any) -> Iterator[None]:
    """Attribute what is emitted to `node`; in the prelude, to the user's line that called it."""
    frame = trace().frame
    saved = frame.position, b.cursor.loc
    if getattr(node, "lineno", None) is not None:
        span = node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
        frame.position = type(node).__name__, *span
        if not frame.is_prelude:
            b.cursor.loc = frame.scope.source.location(node, frame.name, frame.call)
            limits.count_step()
    try:
        yield
    except Exception as error:
        note_place(error, b.cursor.loc)
        raise
    finally:
        frame.position, b.cursor.loc = saved


def evaluate(node: Any) -> Any:
    if isinstance(node, gast.Constant):
        return node.value
    with at(node), holding():
        lower = _EXPRESSIONS.get(type(node))
        if lower is None:
            refuse(f"`{type(node).__name__.lower()}` expressions are not supported")
        value = lower(node)
    trace().operands.append(value)
    return value


def condition(node: Any) -> Any:
    """The truth of an expression, as a bool or a boolean variable."""
    with at(node), holding():
        if isinstance(node, gast.BoolOp):
            return _short_circuit(node, node.values, condition)
        if isinstance(node, gast.UnaryOp) and isinstance(node.op, gast.Not):
            return negation(condition(node.operand))
        return arithmetic.truth(evaluate(node))


def negation(truth: Any) -> Any:
    return known(b.convert(~b.as_value(truth), b.as_value(True).type))


def conditional(node: Any, lower: Callable[[Any], Any]) -> Any:
    """An `if`, as a statement or as an expression."""
    if links := chains.links(node):
        step = functools.partial
        arms = [(step(condition, link.test), step(lower, link.body)) for link in links]
        return chains.first_of(arms, step(lower, links[-1].orelse))
    holds = condition(node.test)
    return control.branch(holds, lambda: lower(node.body), lambda: lower(node.orelse))


def _short_circuit(node: Any, operands: Sequence[Any], lower: Callable[[Any], Any]) -> Any:
    if len(operands) == 1:
        return lower(operands[0])
    split = len(operands) // 2 if len(operands) > chains.LONGEST else 1
    first = _short_circuit(node, operands[:split], lower)
    is_and = isinstance(node.op, gast.And)
    sides = [
        lambda: _short_circuit(node, operands[split:], lower),
        lambda: not is_and if lower is condition else first,
    ]
    return control.branch(arithmetic.truth(first), *(sides if is_and else sides[::-1]))


def _binary(node: Any) -> Any:
    # A long sum leans left, and is walked without recursion.
    chain = [node]
    while isinstance(chain[-1].left, gast.BinOp):
        chain.append(chain[-1].left)
    value = evaluate(chain[-1].left)
    for link in reversed(chain):
        right = evaluate(link.right)
        with at(link):
            value = arithmetic.binary(OPERATORS[type(link.op)], value, right)
    return value


def _unary(node: Any) -> Any:
    if isinstance(node.op, gast.Not):
        return condition(node)
    return arithmetic.unary(OPERATORS[type(node.op)], evaluate(node.operand))


def _compare(node: Any) -> Any:
    def link(left: Any, position: int) -> Any:
        right, kind = evaluate(node.comparators[position]), type(node.ops[position])
        if kind in OPERATORS:
            result = arithmetic.binary(OPERATORS[kind], left, right)
        else:
            test = objects.identical if kind in (gast.Is, gast.IsNot) else containers.contains
            result = test(right, left)
            result = negation(result) if kind in (gast.IsNot, gast.NotIn) else result
        if position + 1 == len(node.ops):
            return result
        return control.branch(
            arithmetic.truth(result), lambda: link(right, position + 1), lambda: False
        )

    return link(evaluate(node.left), 0)


def _items(nodes: Sequence[Any]) -> list[Any]:
    items: list[Any] = []
    for node in nodes:
        items += (
            iteration.items(evaluate(node.value))
            if isinstance(node, gast.Starred)
            else [evaluate(node)]
        )
    return items


def _pairs(
    keys: Sequence[Any], nodes: Sequence[Any], key_of: Callable[[Any], Any]
) -> list[tuple[Any, Any]]:
    pairs: list[tuple[Any, Any]] = []
    for key, node in zip(keys, nodes, strict=True):
        pairs += (
            containers.mapping(evaluate(node)).items()
            if key is None
            else [(key_of(key), evaluate(node))]
        )
    return pairs


def _call(node: Any) -> Any:
    with holding():  # from then on, the callee's parameters are their names
        if isinstance(node.func, gast.Attribute):
            function = objects.method_of(evaluate(node.func.value), node.func.attr)
        else:
            function = evaluate(node.func)
        if function is super and not node.args:
            return objects.super_proxy(
                names.load("__class__"), next(iter(trace().frame.args[1].values()))
            )
        kinds = [type(arg) for arg in (*node.args, *node.keywords)]
        if function is zip and kinds == [gast.Starred]:
            return iteration.columns(evaluate(node.args[0].value))
        args = _items(node.args)
        pairs = _pairs([k.arg for k in node.keywords], [k.value for k in node.keywords], str)
    if len(dict(pairs)) < len(pairs):
        fail(TypeError("got multiple values for a keyword argument"))
    return calls.call(function, args, dict(pairs))


def _dict(node: Any) -> Any:
    pairs = _pairs(node.keys, node.values, lambda key: containers.key_of(evaluate(key)))
    return containers.new_dict(dict(pairs))


def _named(node: Any) -> Any:
    value = evaluate(node.value)
    names.store(node.target.id, value)
    return value


def capture() -> Scope:
    """The current scope, kept alive for code that will run later."""
    scope = link = trace().frame.scope
    while link.parent is not None:
        link.is_captured, link = True, link.parent
    link.is_captured = True
    return scope


def closure(node: Any) -> Closure:
    spec = node.args
    keyword_defaults = zip(spec.kwonlyargs, spec.kw_defaults, strict=True)
    return Closure(
        node,
        capture(),
        tuple(map(evaluate, spec.defaults)),
        tuple((arg.id, evaluate(default)) for arg, default in keyword_defaults if default),
    )


def _formatted(node: Any) -> Any:
    def part(piece: Any) -> Any:
        if isinstance(piece, gast.Constant):
            return piece.value
        value = evaluate(piece.value)
        spec = texts.spelled_out(evaluate(piece.format_spec)) if piece.format_spec else ""
        return value, piece.conversion, spec

    return texts.formatted([part(piece) for piece in node.values])


_EXPRESSIONS: dict[type, Callable[[Any], Any]] = {
    gast.Name: lambda node: names.load(node.id),
    gast.BinOp: _binary,
    gast.UnaryOp: _unary,
    gast.BoolOp: lambda node: _short_circuit(node, node.values, evaluate),
    gast.Compare: _compare,
    gast.IfExp: lambda node: conditional(node, evaluate),
    gast.Call: _call,
    gast.Attribute: lambda node: objects.attribute(evaluate(node.value), node.attr),
    gast.Subscript: lambda node: subscripts.read(evaluate(node.value), evaluate(node.slice)),
    gast.Slice: lambda node: slice(
        *(part and evaluate(part) for part in (node.lower, node.upper, node.step))
    ),
    gast.Tuple: lambda node: tuple(_items(node.elts)),
    gast.List: lambda node: containers.new_list(_items(node.elts)),
    gast.Set: lambda node: frozenset(containers.key_of(tuple(_items(node.elts)), "a set's member")),
    gast.Dict: _dict,
    gast.NamedExpr: _named,
    gast.Lambda: closure,
    gast.JoinedStr: _formatted,
    gast.ListComp: lambda node: comprehensions.comprehension(node),
    gast.SetComp: lambda node: comprehensions.comprehension(node),
    gast.DictComp: lambda node: comprehensions.comprehension(node),
    gast.GeneratorExp: lambda node: comprehensions.generator(node),
}
