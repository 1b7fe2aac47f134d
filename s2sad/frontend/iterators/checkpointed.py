"""`s2sad.checkpointed`: the loop over it is cut into segments."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass

from s2sad.frontend.core import demands, iteration
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import require
from s2sad.frontend.core.kinds import Body, Indexable
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.iterators import lookahead
from s2sad.frontend.iterators.lazy import Adapter
from s2sad.ir import builder as b
from s2sad.primitives.functions import maximum


@dataclass(frozen=True, eq=False)
class Checkpointed(Adapter):
    snapshots: PyValue

    def spend(self, cx: Context) -> None:
        """It can be looped over as often as its source can."""

    def by_position(self, cx: Context) -> Indexable:
        source, snapshots = iteration.indexable(cx, self.source), self.snapshots
        source = dataclasses.replace(source, mark="checkpointed")
        if snapshots is None:
            return source
        snapshots = b.as_value(demands.integer(cx, snapshots))
        require(snapshots > 0, ValueError, "snapshots must be at least 1, not {}", snapshots)
        return dataclasses.replace(source, snapshots=maximum(snapshots, 1))

    def run(self, cx: Context, body: Body, small_unrolls: bool) -> None:
        """The segments depend on the number of items, so a generator runs first."""
        ahead = lookahead.Lookahead(cx, self.source, lambda: lookahead.refuse_beside("checkpoints"))
        listed = Checkpointed.new(cx, ahead.items, self.snapshots)
        lookahead.loop_over([ahead], functools.partial(iteration.repeat, cx, listed), body)
