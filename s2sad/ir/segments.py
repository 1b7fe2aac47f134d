"""Cuts a loop into nested segments, which `autodiff.checkpoints` reverses one at a time.

One level of even segments runs each iteration twice. Each further level runs it once more, and
shortens the segments. Later segments are shorter, since the snapshots of earlier ones are still
held while they are reversed: this is the binomial schedule of Griewank (1992).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Value
from s2sad.ir.types import FLOAT, INT


@dataclass(frozen=True)
class SegmentedLoop:
    limits: tuple[Value, Value, int]
    body: Block
    until: int | None

    def emit(self, inits: list[Value], snapshots: Value | None, levels: int) -> list[Value]:
        """By default there are about as many snapshots as iterations in a segment."""
        start, stop, step = self.limits
        span = stop - start + (step - 1 if step > 0 else step + 1)
        count = b.named(b.apply("maximum", span // step, 0), "count")
        if snapshots is None:
            balanced = (math.factorial(levels) * b.convert(count, FLOAT)) ** (1 / (levels + 1))
            snapshots = b.convert(balanced, INT) + 1
        return self._level(Const(0), count, inits, snapshots, levels)

    def _level(
        self, first: Value, count: Value, inits: list[Value], snapshots: Value, levels: int
    ) -> list[Value]:
        if not levels:
            start, _, step = self.limits
            ends = start + first * step, start + (first + count) * step
            return b.finish_for(*ends, inits, self.body, step, until=self.until)
        segments = b.named(b.apply("minimum", snapshots, count), "segments")

        def iterations_in(last: Value) -> Value:
            """That many segments at the end."""
            share = count
            for k in range(levels):
                share = share * (last + k) // (segments + k)
            return share

        segment = b.loop_index(Const(0), segments, 1, "segment")
        carried = [param.clone() for param in self.body.params[1:]]
        with b.nested([segment, *carried]) as outer:
            ahead = b.named(segments - segment, "segments_left")
            left = b.named(iterations_in(ahead), "iterations_left")
            own = b.named(first + count - left, "first")
            width = b.named(left - iterations_in(ahead - 1), "width")
            outer.results = self._level(own, width, list(carried), ahead, levels - 1)
        return b.finish_for(Const(0), segments, inits, outer, until=self.until, mark="checkpointed")
