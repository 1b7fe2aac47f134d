"""For compiled code: checks on an index that moves in a straight line run once, before the loop."""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.primitives import effects, functions


def hoist_checks(entry: Function) -> None:
    aliases = Aliases(entry)
    visible = {aliases.of(param) for param in entry.params}

    def shows_progress(op: Op) -> bool:
        """Whether failing before `op` has run could be told from failing after."""
        if op.prim.writes:
            return aliases.of(op.args[0]) in visible
        return op.is_call or op.prim.acts or op.prim is effects.fail

    for block in reversed(entry.all_blocks()):
        ops, block.ops = block.ops, []
        for op in ops:
            if op.is_counted and not any(map(shows_progress, op.walk())):
                with b.extending(block, op.loc):
                    _Ends(op).hoist()
            block.ops.append(op)


class _Ends:
    """A check on something linear in the index holds throughout if it does at both ends."""

    def __init__(self, loop: Op) -> None:
        self.loop, self.index = loop, loop.index
        self.local = loop.body.all_defined()
        self._fixed: dict[Value, bool] = {}

    def is_fixed(self, value: Value) -> bool:
        op = value.op
        if value not in self.local or op is None:
            return value not in self.local
        if value not in self._fixed:
            can_move = value.type.is_scalar and op.prim.can_speculate(op) and not op.prim.reads(op)
            self._fixed[value] = can_move and all(map(self.is_fixed, op.args))
        return self._fixed[value]

    def is_straight(self, value: Value) -> bool:
        others = b.affine(value)[0].keys() - {self.index} if value.type.is_scalar else None
        return others is not None and all(map(self.is_fixed, others))

    def is_movable(self, op: Op) -> bool:
        if op.is_if:  # the checks that an inner loop has left before itself
            then, otherwise = op.blocks
            kept = [
                inner for inner in then.ops if inner.blocks or not inner.prim.can_speculate(inner)
            ]
            is_guard = bool(kept) and not op.results and not otherwise.ops
            return is_guard and self.is_fixed(op.args[0]) and all(map(self.is_movable, kept))
        if op.prim is effects.check_index:
            return self.is_straight(op.args[0]) and self.is_fixed(op.args[1])
        if op.prim is not effects.check:
            return False
        if all(map(self.is_fixed, op.args)):
            return True
        negated = op.args[0].made_by(functions.logical_not)
        test = negated and negated.args[0].made_by(effects.overflows)
        if not test or len(op.args) > 1:
            return False
        family = effects.overflows.operation(test).family
        is_scaled = family is Family.PRODUCT and any(map(self.is_fixed, test.args))
        is_linear = family is Family.SUM or is_scaled
        return is_linear and all(map(self.is_straight, test.args))

    def at(self, value: Value, iteration: Value) -> Value:
        if value not in self.local:
            return value
        assert isinstance(value, Var)
        if value is self.index:
            return iteration
        is_test = value.made_by(functions.logical_not, effects.overflows)
        if value.op and (is_test or self.is_fixed(value)):
            operands = [self.at(v, iteration) for v in value.op.args]
            return b.emit(value.op.prim, operands, value.op.attrs)[0]
        terms, offset = b.affine(value)
        parts = (factor * self.at(var, iteration) for var, factor in terms.items())
        return sum(parts, b.as_value(offset))

    def repeat(self, ops: list[Op], iterations: tuple[Value, Value]) -> None:
        for iteration in iterations:
            for op in ops:
                if op.family is Family.CHECK:
                    with b.located(op.loc):
                        b.emit(op.prim, [self.at(arg, iteration) for arg in op.args], op.attrs)
        for op in ops:
            if op.is_if:
                condition = self.at(op.args[0], iterations[0])
                with b.nested() as checks:
                    self.repeat(op.blocks[0].ops, iterations)
                b.finish_if(condition, checks, Block())

    def hoist(self) -> None:
        body = self.loop.body
        moved = dict.fromkeys(filter(self.is_movable, body.ops))
        if not moved:
            return
        body.ops = [op for op in body.ops if op not in moved]
        (start, stop), step = self.loop.limits, self.loop.step
        runs = start < stop if step > 0 else start > stop
        with b.nested() as checks:
            last = start + (stop - start - (1 if step > 0 else -1)) // step * step
            self.repeat(list(moved), (start, last))
        b.finish_if(runs, checks, Block())
