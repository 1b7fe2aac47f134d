"""Turns jumps out of a block, from any depth of branches and loops, into structure.

if bad: exit(e)             if bad:
y = f(x)           ->           yield 0.0, True, e
yield y                     else:
                                yield f(x), False, None
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Op, Value, Var
from s2sad.ir.primitive import Primitive
from s2sad.ir.types import BOOL, Type

EXIT = Primitive("exit", effect=True)

_Fallback = Callable[[], Sequence[Value]]  # emits a block's own results, for when it is left early


@dataclass
class Exits:
    ops: Container[Op]
    types: Sequence[Type]  # of what each one carries out
    carried: Callable[[Op], list[Value]]  # emits that, in its place

    def resolve(self, block: Block) -> None:
        """`block` gains results: whether it has been left early, and what was carried out."""
        types = [value.type for value in block.results]
        self._resolve(block, lambda: list(map(b.placeholder, types)))

    def _holds_one(self, op: Op) -> bool:
        return any(inner in self.ops for inner in op.walk())

    def _resolve(self, block: Block, fallback: _Fallback) -> None:
        position = next((k for k, op in enumerate(block.ops) if self._holds_one(op)), None)
        if position is None:
            with b.extending(block):
                block.results = [*block.results, Const(False), *map(b.placeholder, self.types)]
            return
        op, rest = block.ops[position], Block([], block.ops[position + 1 :], block.results)
        del block.ops[position:]
        staying = [side for side in op.blocks if not (side.ops and side.ops[-1] in self.ops)]
        with b.extending(block, op.loc):
            if op.prim is EXIT:
                block.results = [*fallback(), Const(True), *self.carried(op)]
            elif op.is_if and len(staying) == 1 and not op.results:
                staying[0].ops, staying[0].results = staying[0].ops + rest.ops, rest.results
                for side in op.blocks:
                    self._resolve(side, fallback)
                block.results = b.finish_if(op.args[0], *op.blocks)
            else:
                has_left, *carried = self._branch(op) if op.is_if else self._loop(op)
                with b.nested() as leaving:
                    leaving.results = [*fallback(), Const(True), *carried]
                self._resolve(rest, fallback)
                block.results = b.finish_if(has_left, leaving, rest)

    def _branch(self, op: Op) -> list[Value]:
        types = [var.type for var in op.results]
        for side in op.blocks:
            self._resolve(side, lambda: list(map(b.placeholder, types)))
        b.append(op)
        return [op.add_result(of) for of in (BOOL, *self.types)]

    def _loop(self, op: Op) -> list[Value]:
        body, carried, until = op.body, op.carried, op.until
        self._resolve(body, lambda: carried)
        has_left = body.results[len(carried)]
        with b.extending(body):
            stops = has_left if until is None else has_left | body.results[until]
            body.results.append(b.convert(stops, BOOL))
        is_over = Const(False) if until is None else b.convert(op.inits[until], BOOL)
        op.args += [Const(False), *map(b.placeholder, self.types), is_over]
        body.params += [Var(of) for of in (BOOL, *self.types, BOOL)]
        op.amend(until=len(op.carried) - 1)
        b.append(op)
        return list[Value](op.add_result(of) for of in (BOOL, *self.types, BOOL))[:-1]
