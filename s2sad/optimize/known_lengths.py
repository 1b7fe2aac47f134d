"""For compiled code: learns the lengths of short axes from the checks that a block makes anyway.

`camera[0:3]` has three entries if `camera[10]` follows, since a shorter camera is an error. The
checks that say so move to the start of the block, and the slice can then be held in numbers.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.families import Family
from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Axis, Block, Const, Extent, Function, Op, Sliced, Value, Var, constant
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import INT
from s2sad.primitives import arrays, effects, extents

LONGEST_SHORT = 16


class LengthChecks:
    """The checks that every run of a block makes on one axis, before it has any visible effect."""

    def __init__(self, block: Block, axis: Axis, footprints: Footprints) -> None:
        self.axis, self.local = axis, {var for op in block.ops for var in op.results}
        self._steps: dict[Value, bool | None] = {}
        self.checks: list[Op] = []
        for op in block.ops:
            if footprints.of(op).is_seen or any(inner.prim is effects.fail for inner in op.walk()):
                break
            if op.family is Family.CHECK:
                involved = [self._involves_axis(arg) for arg in op.args]
                if any(involved) and None not in involved:
                    self.checks.append(op)

    def _involves_axis(self, value: Value) -> bool | None:
        """None for a value that cannot be had at the start of the block."""
        if value not in self._steps:
            op = value.op
            involves = None if value in self.local else False
            if op is not None and op.prim is extents.dim and op.args[0] not in self.local:
                involves = Axis(op.args[0], op.attrs["axis"]) == self.axis  # type: ignore[arg-type]
            elif op is not None and _is_on_integers(op):
                parts = [self._involves_axis(arg) for arg in op.args]
                involves = None if None in parts else any(parts)
            self._steps[value] = involves
        return self._steps[value]

    def operands(self, check: Op, length: Value | None = None) -> list[Value]:
        """Those of `check`, worked out here; with `length` for that of the axis."""

        def again(value: Value) -> Value:
            op = value.op
            if op is None or not (self._steps[value] or value in self.local):
                return value
            if op.prim is extents.dim:
                is_replaced = length is not None and self._steps[value]
                return length if length and is_replaced else b.emit(op.prim, op.args, op.attrs)[0]
            return b.emit(op.prim, list(map(again, op.args)), op.attrs)[0]

        return list(map(again, check.args))

    def repeated(self) -> list[Op]:
        """The checks, as operations for the start of the block."""
        with b.detached() as block:
            for check in self.checks:
                with b.located(check.loc):
                    b.emit(check.prim, self.operands(check), check.attrs)
        return block.ops

    def _fails(self, check: Op, length: Value) -> bool:
        first, *rest = self.operands(check, length)
        if check.prim is effects.check_index:
            first = (first < rest[0]) & (first >= -rest[0]) if first.type == INT else Const(True)
        return isinstance(first, Const) and not first.value

    def possible(self) -> list[int]:
        """The short lengths that may pass. The next number stands for all longer ones."""
        longer = Var(INT)
        longer.bounds = LONGEST_SHORT + 1, extents.LONGEST
        lengths = [*map(Const, range(LONGEST_SHORT + 1)), longer]
        with b.detached():
            fails = [any(self._fails(check, n) for check in self.checks) for n in lengths]
        return [k for k, is_ruled_out in enumerate(fails) if not is_ruled_out]


def _is_on_integers(op: Op) -> bool:
    typed = (v.type for v in (*op.args, *op.results) if v.key != Const(None).key)
    numbers = all(of.is_scalar and of.kind in "bi" for of in typed)
    return numbers and not op.blocks and op.prim.can_speculate(op)


def _axis_behind(extent: Extent) -> Axis | None:
    whole = extent.whole if isinstance(extent, Sliced) else extent
    return whole if isinstance(whole, Axis) else None


def _settled(extent: Extent, possible: list[int]) -> int | None:
    """The length of a vector, if it is the same for every possible length of the axis behind it."""
    axis = _axis_behind(extent)
    if possible[-1:] == [LONGEST_SHORT + 1]:
        if not isinstance(extent, Sliced) or constant(b.as_value(extent.step)) != 1:
            return None
        ends = (extent.start or 0, extent.stop)
        if not all(isinstance(end, int) and 0 <= end <= LONGEST_SHORT for end in ends):
            return None
    found = {shapes.substitute(extent, lambda a, n=n: n if a == axis else None) for n in possible}  # type: ignore[misc]
    length = found.pop() if len(found) == 1 else None
    return length if isinstance(length, int) and 0 < length <= LONGEST_SHORT else None


class _Restater(Rewriter):
    def __init__(self, entry: Function) -> None:
        super().__init__()
        self.lengths: dict[Op, int] = {}
        footprints = Footprints(entry)
        for function in entry.reachable():
            for block in [function.body, *(op.body for op in function.body.walk() if op.is_loop)]:
                block.ops[:0] = list(self._learn(block, footprints))

    def _learn(self, block: Block, footprints: Footprints) -> Iterator[Op]:
        vectors: dict[Axis, list[Op]] = {}
        for op in block.walk():
            is_open = op.prim is arrays.view and op.result.type.rank == 1 and op not in self.lengths
            if is_open and (axis := _axis_behind(op.result.shape[0])):
                vectors.setdefault(axis, []).append(op)
        for axis, views in vectors.items():
            checks = LengthChecks(block, axis, footprints)
            possible = checks.possible() if checks.checks else []
            found = {op: n for op in views if (n := _settled(op.result.shape[0], possible))}
            self.lengths.update(found)
            yield from checks.repeated() if found else ()

    def rewrite(self, op: Op) -> Sequence[Value]:
        results = super().rewrite(op)
        return [arrays.reshape(results[0], self.lengths[op])] if op in self.lengths else results


def learn_lengths(entry: Function) -> Function:
    restater = _Restater(entry)
    return restater.run(entry) if restater.lengths else entry
