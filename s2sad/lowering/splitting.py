"""Cuts functions into parts, where they are too deep for Python or too large for Numba."""

from __future__ import annotations

from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Function, Op, Value, free_in
from s2sad.ir.primitive import CALL
from s2sad.primitives import effects

_MOST_BRANCHES, _BRANCHES_IN_A_PART = 120, 30  # Numba's time grows with their square
_DEEPEST_LOOP, _DEEPEST_BLOCK = 18, 60  # Python allows 20 and 100


def _branches(op: Op) -> int:
    exits = sum(o.family is Family.CHECK or o.prim is effects.poll for o in op.walk())
    return exits + sum(o.is_loop + bool(o.blocks) for o in op.walk())


def _as_call(ops: list[Op], later: set[Value], name: str) -> Op:
    """Moves `ops` into a function. The call's results are those of theirs that are used `later`."""
    body = Block(ops=ops)
    given = free_in(body)
    outputs = [var for op in ops for var in op.results if var in later]
    inner = {var: var.clone() for var in (*given, *outputs)}
    for op in ops:
        op.results = [inner.get(var, var) for var in op.results]
        for var in op.results:
            var.op = op
    body.substitute(dict(inner))
    body.params, body.results = [inner[var] for var in given], [inner[var] for var in outputs]
    function = Function(name, body, [var.type for var in outputs], ops[0].loc)
    call = Op(CALL, list(given), {"function": function}, outputs, loc=ops[0].loc)
    for var in outputs:
        var.op = call
    return call


def _split(block: Block, stem: str) -> None:
    later: set[Value] = set(block.results)
    done: list[Op] = []
    part: list[Op] = []
    weight = 0
    for op in reversed(block.ops):
        if _branches(op) > _MOST_BRANCHES:
            for inner in op.blocks[op.is_while :]:
                _split(inner, stem)
        part.append(op)
        weight += _branches(op)
        if weight >= _BRANCHES_IN_A_PART:
            done.append(_as_call(part[::-1], later, f"{stem}_part"))
            later.update(done[-1].args)
            part, weight = [], 0
    block.ops = [*part[::-1], *done[::-1]]


def _split_deep(block: Block, stem: str, loops: int, depth: int) -> None:
    for position, op in enumerate(block.ops):
        if op.blocks and (depth == _DEEPEST_BLOCK or loops + op.is_loop > _DEEPEST_LOOP):
            block.ops[position] = _as_call([op], set(op.results), f"{stem}_inner")
            _split_deep(block.ops[position].callee.body, stem, 0, 0)
        else:
            for inner in op.blocks:
                _split_deep(inner, stem, loops + op.is_loop, depth + 1)


def split_deep_functions(entry: Function) -> None:
    for function in entry.reachable():
        _split_deep(function.body, function.name, 0, 0)


def split_large_functions(entry: Function) -> None:
    for function in entry.reachable():
        if sum(map(_branches, function.body.ops)) > _MOST_BRANCHES:
            _split(function.body, "kernel" if function is entry else function.name)
