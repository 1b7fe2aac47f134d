"""Runs a region's reverse inside the region itself, where no value has to be saved for it.

    for i: total += exp(x[i]); save it           for i:
    for i reversed:                        ->        e = exp(x[i]); total += e
        d_x[i] += restored * d_total                 d_x[i] += e * d_total

That is possible when the cotangents it needs do not depend on its results. A loop must also only
sum: then its reverse iterations may run in any order, so each can follow its own forward one. See
Hascoët, Fidanova and Held, "Adjoining independent computations" (2002).
"""

from __future__ import annotations

from collections import Counter

from s2sad.autodiff.residuals import Sweep
from s2sad.ir import builder as b
from s2sad.ir.footprints import Footprint, Footprints
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var, free_in
from s2sad.optimize import accumulators
from s2sad.primitives.functions import add

_MOST_TRIES = 48  # in one block, since each looks at much of that block


def merge_sweeps(entry: Function, sweeps: list[Sweep]) -> None:
    """The reverse sweep still refers to forward values as though they were in reach."""
    by_reverse = {sweep.reverse: sweep for sweep in sweeps}
    reverse_ops = [op for op in entry.body.walk() if op.blocks and op.body in by_reverse]
    passed: dict[Var, Value] = {}
    for op in reversed(reverse_ops):
        _drop_unchanged(op, passed)
    entry.body.substitute({var: _final(var, passed) for var in passed})
    _Merger(Footprints(entry), by_reverse).within(entry.body)


def localise_tapes(entry: Function, sweeps: list[Sweep], tapes: list[Value]) -> None:
    """A tape that only a merged loop uses is empty between iterations, so each gets its own."""
    uses = Counter(entry.body.operands())
    for sweep in reversed(sweeps):
        if sweep.is_merged and isinstance(sweep.owner, Op) and sweep.owner.is_loop:
            inside = Counter(sweep.forward.operands())
            own = [
                op
                for op in entry.body.ops
                if op.results and op.result in tapes and inside[op.result] == uses[op.result]
            ]
            entry.body.ops = [op for op in entry.body.ops if op not in own]
            sweep.forward.ops[:0] = own


def _final(value: Value, passed: dict[Var, Value]) -> Value:
    while isinstance(value, Var) and value in passed:
        value = passed[value]
    return value


def _drop_unchanged(op: Op, passed: dict[Var, Value]) -> None:
    """Take out the cotangents that merely pass through `op`, and note what they stand for."""
    ends = [[_final(v, passed) for v in block.results] for block in op.blocks]
    kept = []
    for k, result in enumerate(op.results):
        if op.is_loop and ends[0][k] is op.carried[k] and result.type.is_scalar:
            passed[result] = passed[op.carried[k]] = op.inits[k]
        elif not op.is_loop and ends[0][k].key == ends[1][k].key and result.type.is_scalar:
            passed[result] = ends[0][k]
        else:
            kept.append(k)
    if op.is_loop:
        op.args[2:] = [op.inits[k] for k in kept]
        op.body.params[1:] = [op.carried[k] for k in kept]
    for block in op.blocks:
        block.results = [block.results[k] for k in kept]
    op.results = [op.results[k] for k in kept]


class _Merger:
    def __init__(self, footprints: Footprints, by_reverse: dict[Block, Sweep]) -> None:
        self.footprints, self.by_reverse = footprints, by_reverse

    def within(self, block: Block) -> None:
        reverses = [op for op in block.ops if op.blocks and op.body in self.by_reverse]
        for reverse in reverses[:_MOST_TRIES]:
            forward = self.by_reverse[reverse.body].owner
            assert isinstance(forward, Op)
            if forward in block.ops and (not forward.is_loop or self._only_sums(forward, reverse)):
                self._try(block, forward, reverse)

    def _only_sums(self, forward: Op, reverse: Op) -> bool:
        touched = self.footprints.of(forward)
        outside = self.footprints.reachable([*forward.free_variables(), *forward.results])
        return (
            outside.isdisjoint(touched.writes | touched.adds)
            and forward.attrs.get("mark") != "checkpointed"
            and not self.footprints.of(reverse).is_seen
            and not any(var.type.in_memory for var in forward.results)
            and all(
                accumulators.additions(reverse, k) is not None for k in range(len(reverse.results))
            )
        )

    def _try(self, block: Block, forward: Op, reverse: Op) -> None:
        """Move `forward` down to `reverse`; what depends on it on the way goes after both."""
        first, last = block.ops.index(forward), block.ops.index(reverse)
        moving, own = Footprint(), self.footprints.of(forward)
        late: set[Value] = set()  # results of the operations that go after
        above: list[Op] = []
        below: list[Op] = []
        inside = free_in(*reverse.blocks)
        for op in block.ops[first + 1 : last]:
            touched, used = self.footprints.of(op), op.free_variables()
            depends = any(v in late or v.op is forward for v in used) or self._waits(op, below)
            # A check may guard what follows it by the lengths of axes alone.
            is_guarded = moving.can_fail and (touched.reads or touched.adds or touched.writes)
            if depends or is_guarded or touched.conflicts(moving) or touched.conflicts(own):
                below.append(op)
                late.update(op.results)
                moving.include(touched)
            else:
                above.append(op)
        if any(v in late or v.op is forward for v in inside):
            return
        if moving.conflicts(self.footprints.of(reverse)):
            return
        with b.detached(reverse.loc) as totals:
            self._join(forward, reverse)
        block.ops[first : last + 1] = [*above, forward, *below, *totals.ops]
        self.footprints.forget(forward)
        for inner in [forward.body] if forward.is_loop else forward.blocks:
            self.within(inner)

    def _waits(self, op: Op, earlier: list[Op]) -> bool:
        """Whether a tape will tie `op` to one of `earlier`. No footprint shows tapes yet."""
        if op.blocks and op.body in self.by_reverse and self.by_reverse[op.body].owner in earlier:
            return True
        return self.footprints.of(op).calls and any(self.footprints.of(x).calls for x in earlier)

    def _join(self, forward: Op, reverse: Op) -> None:
        for mine, theirs in zip(forward.blocks[::-1], reverse.blocks[::-1], strict=False):
            self.by_reverse[theirs].is_merged = True
            mine.ops += theirs.ops
            mine.results += theirs.results
        if not forward.is_loop:
            for var in reverse.results:
                var.op = forward
                forward.results.append(var)
            return
        forward.body.params += reverse.carried
        # Each sum starts from zero, so that the loop need not wait for what it is added to.
        for init, total in zip(reverse.inits, reverse.results, strict=True):
            if isinstance(init, Const):
                forward.args.append(init)
                forward.results.append(total)
                total.op = forward
            else:
                forward.args.append(b.placeholder(total.type))
                share = forward.add_result(total.type, total.name)
                total.op = Op(add, [init, share], results=[total], loc=b.cursor.loc)
                b.append(total.op)
