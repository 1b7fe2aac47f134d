"""Arranges innermost loops so that LLVM can use vector instructions for their arithmetic.

Sums are marked as free to reorder, and elementary functions give way to ours. Where a recurrence
or a scattered access would hold back costly arithmetic, the loop runs in strips, and each strip
in up to three stages: what must come before in order, the arithmetic, and what must come after.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.lowering import costs
from s2sad.optimize import accumulators
from s2sad.primitives import arrays, functions, writes
from s2sad.primitives.elementwise import Elementwise

_BEFORE, _VECTOR, _AFTER = range(3)
_STRIP = 128
_FEWEST_CYCLES = 3 * costs.DIVISION


def _is_costly(op: Op) -> bool:
    has_form = isinstance(op.prim, Elementwise) and (op.prim.in_vectors or op.prim.divides)
    return has_form and op.result.type.kind == "f"


class _Stages:
    """The stage of each operation and carried value of a loop without inner blocks."""

    def __init__(self, loop: Op, aliases: Aliases, reordered: set[int]) -> None:
        self.loop, self.index = loop, loop.index
        self.local = set(loop.body.defined())
        self.of: dict[Op | Value, int] = defaultdict(int)
        self.serial: set[Op | Value] = {p for k, p in enumerate(loop.carried) if k not in reordered}
        self.serial.update(op for op in loop.body.ops if not self._has_vector_form(op))
        self.follows: dict[Op | Value, list[Op | Value]] = defaultdict(list)
        self.changing: set[Op] = set()  # accesses to memory that the loop writes
        self._order(aliases)
        self.of.update({op: _VECTOR for op in loop.body.ops if _is_costly(op)})
        nodes: list[Op | Value] = [*loop.body.ops, *loop.carried]
        rising = True
        while rising:
            rising = False
            for node in nodes:
                stage = max(self.of[other] for other in (node, *self.follows[node]))
                stage = _AFTER if stage == _VECTOR and node in self.serial else stage
                rising |= stage != self.of[node]
                self.of[node] = stage

    def _step(self, position: Value) -> int | None:
        """How far `position` moves each time, if that is 0 or 1, or is so when it matters."""
        terms = b.affine(position)[0]
        step = terms.pop(self.index, 0)
        for var in self.local.intersection(terms):
            product = var.op.args if var.op and var.op.prim is functions.multiply else []
            flags = [v for v in product if v not in self.local and v.bounds == (0, 1)]
            if not flags or self.index not in product or terms[var] != 1:
                return None
            step += 1  # an axis that is rarely broadcast; LLVM makes a version for that
        return step if step in (0, 1) else None

    def _has_vector_form(self, op: Op) -> bool:
        if op.prim.accesses_entry:
            step = self._step(op.args[-1])
            return step == 1 or (step == 0 and op.prim is arrays.load)
        is_scalar_only = op.family in (Family.WHOLE_DIVISION, Family.POWER)
        if is_scalar_only or not isinstance(op.prim, Elementwise):
            return False
        return op.prim.is_cheap(op) or _is_costly(op)

    def _order(self, aliases: Aliases) -> None:
        loop, follows = self.loop, self.follows
        for param, update in zip(loop.carried, loop.body.results, strict=True):
            follows[param] += self._makers([update])
        by_memory: dict[object, list[Op]] = defaultdict(list)
        checks: list[Op] = []
        for op in loop.body.ops:
            follows[op] += self._makers(op.args)
            if op.prim.effect or op.prim.writes or op.prim.reads(op) or op in self.serial:
                follows[op] += checks[-1:]
            checks += [op] if op.prim.effect else []
            for value in (v for v in op.args if v.type.in_memory):
                by_memory[aliases.of(value)].append(op)
        for ops in by_memory.values():
            if not any(op.prim.writes for op in ops):
                continue
            self.changing.update(ops)
            for earlier, later in zip(ops, ops[1:], strict=False):
                follows[later].append(earlier)
            places = {(op.args[0], op.args[-1]) for op in ops}
            same = len(places) == 1 and all(op.prim.accesses_entry for op in ops)
            is_own = same and self._step(ops[0].args[-1]) == 1
            if loop.mark != "lanes":
                # They stay in one stage; only an entry that is the iteration's own allows vectors.
                follows[ops[0]].append(ops[-1])
                self.serial.update(() if is_own else ops)

    def _makers(self, values: Sequence[Value]) -> list[Op | Value]:
        own = (v for v in values if isinstance(v, Var) and v in self.local)
        return [v.op or v for v in own]

    @property
    def is_plain(self) -> bool:
        """Whether the loop can be vectorised as it stands."""
        return not self.serial

    @property
    def gain(self) -> float:
        ops = [op for op in self.loop.body.ops if self.of[op] == _VECTOR]
        return sum(costs.of_arithmetic(op) + 0.75 * (op.prim is functions.chain) for op in ops)


class _Splitter:
    """Writes the stages of one strip. What one needs from another is recomputed, or handed over."""

    def __init__(self, stages: _Stages) -> None:
        self.stages, self.loop = stages, stages.loop
        self.work: list[set[Op]] = [set(), set(), set()]
        self.handed: dict[Var, Value] = {}
        self.taken: list[list[Var]] = [[], [], []]
        for stage in (_AFTER, _VECTOR, _BEFORE):
            self._collect(stage)

    def _stage_of(self, var: Var) -> int:
        return self.stages.of[var.op or var]

    def _positions(self, stage: int) -> list[int]:
        return [k for k, p in enumerate(self.loop.carried) if self.stages.of[p] == stage]

    def _can_repeat(self, var: Var, stage: int) -> bool:
        op, stages = var.op, self.stages
        if op is None or op in stages.changing or stages.of[op] != _BEFORE:
            return False
        is_cheap = isinstance(op.prim, Elementwise) and op.prim.is_cheap(op)
        is_simple = is_cheap or op.prim is arrays.load
        return is_simple and (stage != _VECTOR or op not in stages.serial)

    def _collect(self, stage: int) -> None:
        body, stages = self.loop.body, self.stages
        roots = [
            op for op in body.ops if op.prim.effect or op.prim.writes if stages.of[op] == stage
        ]
        self.work[stage].update(roots)
        waiting = [arg for op in roots for arg in op.args]
        waiting += (body.results[k] for k in self._positions(stage))
        waiting += (var for var in self.handed if self._stage_of(var) == stage)
        while waiting:
            var = waiting.pop()
            if not isinstance(var, Var) or var not in stages.local or var is stages.index:
                continue
            if self._stage_of(var) == stage or self._can_repeat(var, stage):
                if var.op is not None and var.op not in self.work[stage]:
                    self.work[stage].add(var.op)
                    waiting += var.op.args
            elif var not in self.taken[stage]:
                self.taken[stage].append(var)
                if var not in self.handed:
                    buffer = arrays.allocate(_STRIP, dtype=var.type.dtype, zeroed=False)
                    self.handed[var] = b.named(buffer, f"{var.name or 'value'}_strip")

    def strip(self, start: Value, stop: Value, state: list[Value]) -> list[Value]:
        state = list(state)
        for stage in (_BEFORE, _VECTOR, _AFTER):
            positions = self._positions(stage)

            def iteration(index: Value, carried: list[Value], stage: int = stage) -> list[Value]:
                return self._iteration(stage, index, index - start, carried)

            if self.work[stage] or positions:
                backwards = self.loop.attrs["reverse"] and stage != _VECTOR
                name = self.stages.index.name
                inits = [state[k] for k in positions]
                finals = b.for_range(start, stop, inits, iteration, name, backwards)
                for position, final in zip(positions, finals, strict=True):
                    state[position] = final
        return state

    def _iteration(
        self, stage: int, index: Value, place: Value, carried: list[Value]
    ) -> list[Value]:
        loop, positions = self.loop, self._positions(stage)
        values: dict[Value, Value] = {self.stages.index: index}
        for position, var in zip(positions, carried, strict=True):
            values[loop.carried[position]] = b.named(var, loop.carried[position].name)
        for var in self.taken[stage]:
            entry = b.convert(arrays.load(self.handed[var], place), var.type)
            values[var] = b.named(entry, var.name)
        for op in filter(self.work[stage].__contains__, loop.body.ops):
            attrs = _as_ours(op) if stage == _VECTOR else op.attrs
            with b.located(op.loc):
                made = b.emit(op.prim, [values.get(arg, arg) for arg in op.args], attrs)
            for old, new in zip(op.results, made, strict=True):
                values[old] = b.named(new, old.name)
        for var, buffer in self.handed.items():
            if self._stage_of(var) == stage:
                writes.store(buffer, values[var], place, add=False)
        return [values.get(loop.body.results[k], loop.body.results[k]) for k in positions]


def _as_ours(op: Op, in_vectors: bool = True) -> dict[str, object]:
    """The attributes of `op`, which ask for the runtime's version if that is the quicker."""
    prim = op.prim
    is_quicker = (
        isinstance(prim, Elementwise) and prim.in_vectors and (in_vectors or prim.beats_libm)
    )
    return {**op.attrs, "vector": True} if is_quicker and _is_costly(op) else op.attrs


def _in_strips(stages: _Stages) -> list[Value]:
    loop, splitter = stages.loop, _Splitter(stages)
    start, stop = loop.limits
    if loop.mark == "lanes":  # never longer than a strip
        return splitter.strip(start, stop, loop.inits)

    def strip(number: Value, state: list[Value]) -> list[Value]:
        first = b.named(start + number * _STRIP, "first")
        return splitter.strip(first, functions.minimum(first + _STRIP, stop), state)

    count = (stop - start + (_STRIP - 1)) // _STRIP
    return b.for_range(0, count, loop.inits, strip, "strip", loop.attrs["reverse"])


def _reorder_sums(loop: Op, decisive: set[Value]) -> set[int]:
    reordered = set()
    for position in range(len(loop.carried)):
        if accumulators.running_extreme(loop, position):
            reordered.add(position)
        elif accumulators.can_reorder(loop, position, decisive):
            reordered.add(position)
            for op in accumulators.additions(loop, position) or ():
                if op.result.type.kind == "f" and op.prim is not functions.accumulate:
                    _as_accumulation(op, loop.body)
    return reordered


def _as_accumulation(op: Op, block: Block) -> None:
    if op.prim is functions.subtract:
        with b.detached(op.loc) as negation:
            op.args[1] = -op.args[1]
        block.ops[block.ops.index(op) : block.ops.index(op)] = negation.ops
    op.prim = functions.accumulate


def _can_split(loop: Op, shown: set[object], aliases: Aliases) -> bool:
    """Stages reorder operations, which neither the caller nor the world may notice."""
    ops = loop.body.ops
    if loop.step != 1 or any(var.type.in_memory for var in loop.body.defined()):
        return False
    effects = [op for op in ops if op.prim.effect]
    is_shown = any(op.prim.writes and aliases.of(op.args[0]) in shown for op in ops)
    return all(op.family is Family.CHECK and not is_shown for op in effects)


def arrange_for_vectors(entry: Function) -> None:
    aliases, decisive = Aliases(entry), accumulators.decisive_values(entry)
    shown: set[object] = {aliases.of(param) for param in entry.params if param.type.in_memory}
    for function in entry.reachable():
        renamed: dict[Var, Value] = {}
        for block in list(function.body.blocks()):
            ops, block.ops = block.ops, []
            for op in ops:
                block.ops.append(op)
                for inner in op.body.walk() if op.is_loop else ():
                    inner.attrs = _as_ours(inner, in_vectors=False)
                is_innermost = op.is_for and not any(o.is_region for o in op.body.ops)
                if not is_innermost or op.until is not None:
                    continue
                stages = _Stages(op, aliases, _reorder_sums(op, decisive))
                if stages.is_plain:
                    for inner in op.body.ops:
                        inner.attrs = _as_ours(inner)
                elif stages.gain >= _FEWEST_CYCLES and _can_split(op, shown, aliases):
                    block.ops.pop()
                    with b.extending(block, op.loc):
                        renamed.update(zip(op.results, _in_strips(stages), strict=True))
        function.body.substitute(renamed)
