"""Rebuilds a program, which folds constants and shares subexpressions, and tidies its structure."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory, flows
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Block, Bounds, Function, Op, Value, Var, constant
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import INT
from s2sad.primitives.elementwise import Elementwise


class Simplifier(Rewriter):
    def __init__(self, entry: Function) -> None:
        super().__init__()
        self.memory = Memory(entry)
        ops = list(entry.all_ops())
        self.call_sites = Counter(op.callee for op in ops if op.is_call)
        self.signed = _read_for_a_sign(ops, self.memory)

    def is_immutable(self, op: Op) -> bool:
        return not any(map(self.memory.is_written, (*op.args, *op.results)))

    def rewrite(self, op: Op) -> Sequence[Value]:
        is_only_call = op.is_call and self.call_sites[op.callee] == 1 and not op.callee.is_helper
        if is_only_call and "summed" not in op.attrs and not op.callee.is_recursive():
            return self.inline(op.callee.body, self.get_all(op.args))
        if op.is_loop:
            return self._loop(op)
        is_signed = self.signed and not self.signed.isdisjoint(map(self.memory.node, op.results))
        with b.immutable(not op.blocks and self.is_immutable(op), ignores_zero_sign=not is_signed):
            return super().rewrite(op)

    def _loop(self, op: Op) -> Sequence[Value]:
        if op.is_for:
            start, stop = self.get_all(op.limits)
            runs = start < stop if op.step > 0 else start > stop
            if constant(runs) is False:
                return self.get_all(op.inits)
        fixed = _unchanging(op)
        moving = [k for k in range(len(op.results)) if k not in fixed]
        inits = self.get_all(op.inits)
        self.bind([op.carried[k] for k in fixed], [inits[k] for k in fixed])
        results = dict(zip(moving, self.loop(_only(op, moving)), strict=True))
        return [results.get(k, init) for k, init in enumerate(inits)]

    def carried_bounds(self, param: Var, init: Value, update: Value) -> Bounds:
        """A counter that only rises by small steps stays above its start, and cannot overflow."""
        if param.type == INT and math.isfinite(init.bounds[0]) and _rises(update, param):
            return init.bounds[0], init.bounds[1] + 2**60
        return param.bounds


def simplify(entry: Function) -> Function:
    return Simplifier(entry).run(entry)


def _read_for_a_sign(ops: list[Op], memory: Memory) -> set[Hashable]:
    """The floats on which an operation depends that tells -0.0 from 0.0."""
    steps = [(op, op.prim) for op in ops if isinstance(op.prim, Elementwise)]
    read = [memory.node(arg) for op, prim in steps for arg in prim.signed_operands(op)]
    sources: dict[Hashable, list[Value]] = defaultdict(list)
    makers: dict[Hashable, list[Op]] = defaultdict(list)
    for op in ops if read else ():
        for flow in flows(op):
            sources[memory.node(flow.target)].append(flow.source)
        for target in () if op.is_region else (*op.results, *op.prim.written(op)):
            if target.type.kind not in "biu":
                makers[memory.node(target)].append(op)

    def passing_on(node: Hashable) -> Iterator[Hashable]:
        if isinstance(node, Op):
            yield from (memory.node(arg) for arg in node.args if isinstance(arg, Var))
        yield from map(memory.node, sources[node])
        for op in makers[node]:
            if not (isinstance(op.prim, Elementwise) and op.prim.hides_sign(op)):
                yield op

    return reached(read, passing_on)


def _unchanging(loop: Op) -> set[int]:
    rows = enumerate(zip(loop.inits, loop.carried, loop.body.results, strict=True))
    found = {k for k, (init, param, update) in rows if update.key in (param, init.key)}
    return found - {loop.until}


def _only(loop: Op, kept: list[int]) -> Op:
    """`loop` with some of its carried values."""
    params = loop.indexes + [loop.carried[k] for k in kept]
    body = Block(params, loop.body.ops, [loop.body.results[k] for k in kept])
    until = loop.until
    attrs = loop.attrs | {"until": None if until is None else kept.index(until)}
    args = loop.limits + [loop.inits[k] for k in kept]
    return Op(loop.prim, args, attrs, blocks=[*loop.blocks[:-1], body])


def _rises(value: Value, param: Var, depth: int = 4) -> bool:
    terms, step = b.affine(value)
    if list(terms.values()) != [1] or not 0 <= step <= 1024:
        return False
    (base,) = terms
    sides = base.options if depth else ()
    return base is param or (bool(sides) and all(_rises(v, param, depth - 1) for v in sides))
