"""A mixed number's tag after a `for`, found without carrying it, which would keep threads out.

A total's tag is either left alone by an iteration, or set to one constant. So it is enough to
count the iterations that set it, and a count is a sum like any other.
"""

from __future__ import annotations

from collections.abc import Iterator

from s2sad.ir import builder as b
from s2sad.ir.nodes import Const, Op, Value, Var, constant
from s2sad.ir.types import INT
from s2sad.primitives.functions import where


def _origins(tag: Value) -> Iterator[Value]:
    """What `tag` is selected from."""
    found = [tag]
    for value in found:
        sides = value.options if isinstance(value, Var) else ()
        sides = tuple(op.args[1:]) if (op := value.made_by(where)) else sides
        found += (side for side in sides if side not in found)
        if not sides:
            yield value


def _is_set(tag: Value, before: Var, known: dict[Value, Value]) -> Value:
    """1 where `tag` is one of the constants among its origins, and 0 where it is `before`."""
    if tag is before or not isinstance(tag, Var) or tag.op is None:
        return Const(int(tag is not before))
    if tag.op.prim is where:
        return where(tag.op.args[0], *(_is_set(x, before, known) for x in tag.op.args[1:]))
    if tag not in known:
        for block, side in zip(tag.op.blocks, tag.options, strict=True):
            with b.at(b.Scope(block)):
                block.results.append(_is_set(side, before, known))
        known[tag] = tag.op.add_result(INT)
    return known[tag]


def after(loop: Op, position: int) -> Value:
    """The tag that `loop`, which has just been emitted, carries at `position`."""
    init, before, update = loop.inits[position], loop.carried[position], loop.body.results[position]
    new = {constant(origin) for origin in _origins(update) if origin is not before}
    if len(new) != 1 or None in new:
        return loop.results[position]
    if isinstance(update, Const):
        start, stop = loop.limits
        return where(start < stop if loop.attrs["step"] > 0 else start > stop, update, init)
    count = Var(INT, "changes")
    with b.at(b.Scope(loop.body)):
        loop.body.results.append(count + _is_set(update, before, {}))
    loop.args.append(Const(0))
    loop.body.params.append(count)
    return where(loop.add_result(INT, count.name) > 0, new.pop(), init)
