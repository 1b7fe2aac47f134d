"""For compiled code: a second version of a loop, for when its state is a small array.

An integrator's state has the length of an argument, which is unknown, but each step replaces
it with `np.array([...])` of a few numbers. If the argument has that length too, which a test
before the loop decides, the state is small on every iteration and can be held in numbers.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory
from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Axis, Block, Extent, Function, Op, Value
from s2sad.ir.rewriter import Rewriter
from s2sad.optimize.known_lengths import LONGEST_SHORT, LengthChecks
from s2sad.primitives import arrays

_MOST_OPS = 1500


def _fixed_lengths(extent: Extent, depth: int = 4) -> Iterator[int]:
    if isinstance(extent, int):
        yield extent
    elif isinstance(extent, Axis) and depth:
        for option in extent.array.options:
            yield from _fixed_lengths(option.shape[extent.axis], depth - 1)


class _Versioner(Rewriter):
    def __init__(self, entry: Function) -> None:
        super().__init__()
        self.memory, self.footprints = Memory(entry), Footprints(entry)
        self.is_inside = False  # versions do not nest, which would multiply the code

    def _small_lengths(self, loop: Op) -> dict[int, int]:
        """For each carried vector that some iterations give a small fixed length, that length."""
        found = {}
        for k, (init, update) in enumerate(zip(loop.inits, loop.body.results, strict=True)):
            is_open = init.type.rank == 1 and not isinstance(init.shape[0], int)
            if is_open and not self.memory.is_written(loop.carried[k]):
                lengths = set(_fixed_lengths(update.shape[0]))
                if len(lengths) == 1 and 1 < max(lengths) <= LONGEST_SHORT:
                    found[k] = lengths.pop()
        return found

    def _for_other_lengths(self, loop: Op, lengths: dict[int, int]) -> Op:
        """`loop`, cut down to its checks if the first iteration is sure to fail one."""
        failing: list[Op] = []
        for k, length in lengths.items():
            checks = LengthChecks(loop.body, Axis(loop.carried[k], 0), self.footprints)
            if checks.possible() != [length]:
                return loop
            failing += checks.repeated()
        body = Block(loop.body.params, failing, list(loop.carried))
        return Op(loop.prim, loop.args, loop.attrs, blocks=[*loop.blocks[:-1], body])

    def rewrite(self, op: Op) -> Sequence[Value]:
        lengths = self._small_lengths(op) if op.is_loop and not self.is_inside else {}
        if not lengths or len(list(op.walk())) > _MOST_OPS:
            return super().rewrite(op)
        inits, fits = self.get_all(op.inits), b.as_value(True)
        for k, length in lengths.items():
            fits = fits & b.dims(inits[k])[0].eq(length)

        def small() -> list[Value]:
            sized = [
                arrays.reshape(init, lengths[k]) if k in lengths else op.inits[k]
                for k, init in enumerate(inits)
            ]
            return self.loop(Op(op.prim, [*op.limits, *sized], op.attrs, blocks=op.blocks))

        self.is_inside = True
        results = b.branch(fits, small, lambda: self.loop(self._for_other_lengths(op, lengths)))
        self.is_inside = False
        return results


def version_small_loops(entry: Function) -> Function:
    return _Versioner(entry).run(entry)
