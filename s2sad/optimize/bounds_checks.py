"""For compiled code: checks on an index that moves in a straight line run once, before the loop."""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Function, Op, Value, Var, producer


def hoist_checks(entry: Function) -> None:
    aliases = Aliases(entry)
    visible = {aliases.of(param) for param in entry.params}

    def shows_progress(op: Op) -> bool:
        """Whether failing before `op` has run could be told from failing after."""
        if op.prim.writes:
            return aliases.of(op.args[0]) in visible
        return op.name in ("print", "opaque", "draw", "raise", "call")

    for block in [block for function in entry.reachable() for block in function.body.blocks()][
        ::-1
    ]:
        ops, block.ops = block.ops, []
        for op in ops:
            if (
                op.name == "for"
                and op.attrs["until"] is None
                and not any(map(shows_progress, op.walk()))
            ):
                with b.at(b.Scope(block)), b.located(op.loc):
                    _check_ends(op)
            block.ops.append(op)


def _check_ends(loop: Op) -> None:
    index, local = loop.body.params[0], set(loop.body.defined())

    def is_straight(value: Value) -> bool:
        return value.type.is_scalar and local.isdisjoint(b.affine(value)[0].keys() - {index})

    def is_movable(op: Op) -> bool:
        if op.name == "check_index":
            return is_straight(op.args[0]) and op.args[1] not in local
        if op.name != "check":
            return False
        if local.isdisjoint(op.args):
            return True
        negated = producer(op.args[0], "logical_not")
        test = negated and producer(negated.args[0], "overflows")
        if not test or test.attrs["of"] == "power" or len(op.args) > 1:
            return False
        is_linear = test.attrs["of"] != "multiply" or any(arg not in local for arg in test.args)
        return is_linear and all(map(is_straight, test.args))

    moved = list(filter(is_movable, loop.body.ops))
    if not moved:
        return
    loop.body.ops = [op for op in loop.body.ops if op not in moved]
    (start, stop), step = loop.args[:2], loop.attrs["step"]

    def at_trip(value: Value, trip: Value) -> Value:
        if value not in local:
            return value
        assert isinstance(value, Var)
        if value is index:
            return trip
        if value.op is not None and value.op.name in ("logical_not", "overflows"):
            return b.emit(value.op.prim, [at_trip(v, trip) for v in value.op.args], value.op.attrs)[
                0
            ]
        terms, offset = b.affine(value)
        return sum(
            (factor * at_trip(var, trip) for var, factor in terms.items()), b.as_value(offset)
        )

    runs = start < stop if step > 0 else start > stop
    with b.nested() as checks:
        last = start + (stop - start - (1 if step > 0 else -1)) // step * step
        for trip in (start, last):
            for op in moved:
                with b.located(op.loc):
                    b.emit(op.prim, [at_trip(arg, trip) for arg in op.args], op.attrs)
    b.finish_if(runs, checks, Block())
