"""Brings forward values to the reverse sweep: by recomputing them, or by saving them.

    for i: x = x * x                     for i: saved.append(x); x = x * x
    for i reversed:                ->    for i reversed:
        d_x = 2 * x * d_x                    x = saved.pop(); d_x = 2 * x * d_x

Only what the reverse sweep reads is kept: see Hascoët, Naumann and Pascual, "'To be recorded'
analysis in reverse-mode automatic differentiation" (2005). A block that saves anything has a tape
of its own, and pushes one record each time it runs; its reverse pops that record as it starts.
Push and pop are each other's transpose, which is what lets the result be differentiated again.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from s2sad.autodiff.accumulation import pass_through
from s2sad.autodiff.min_cut import values_to_save
from s2sad.emit.readable.descriptions import Span
from s2sad.ir import builder as b
from s2sad.ir.aliases import AliasClass, Memory, root
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Function, Op, Value, Var, free_in
from s2sad.ir.shapes import is_small, variables_in
from s2sad.optimize import accumulators
from s2sad.optimize.outlining.lengths import state_shapes
from s2sad.primitives import arrays, extents, lists, writes
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.functions import maximum

_LAST = -1
_MOST_RETURNED = 4  # residuals of a helper; more read better on a tape


@dataclass(eq=False)
class Sweep:
    forward: Block
    reverse: Block
    owner: Op | Function
    parent: Sweep | None
    # Forward variables for which the reverse block has parameters of its own.
    in_reach: dict[Var, Value] = field(default_factory=dict)
    is_merged: bool = False  # the reverse now follows the forward, in the same block
    inner: list[Sweep] = field(default_factory=list)
    holds_replay: bool = False  # its reverse runs forward code again, on the arrays themselves
    sites: list[tuple[Op, Op]] = field(default_factory=list)  # of a callee, and of its adjoint

    def outwards(self) -> Iterator[Sweep]:
        """This sweep and those around it, up to one whose two halves share a block."""
        sweep: Sweep | None = self
        while sweep is not None:
            yield sweep
            sweep = None if sweep.is_merged else sweep.parent


def keep_residuals(
    entry: Function, sweeps: list[Sweep], memory: Memory, undone: set[AliasClass], compiled: bool
) -> list[Value]:
    """`sweeps` lists inner blocks before those around them. Returns the tapes."""
    alive = set(entry.all_blocks())
    shared: dict[Hashable, Value] = {}

    def turn(sweep: Sweep) -> float:
        """A helper goes before its callers, which must then keep what it needs of them."""
        while sweep.parent:
            sweep = sweep.parent
        return len(helper.reachable()) if (helper := _helper_of(sweep)) else math.inf

    for sweep in sorted(sweeps, key=turn):
        if sweep.reverse in alive and not sweep.is_merged:
            keeper = _HelperKeeper if _helper_of(sweep) else _Keeper
            with b.located(None):
                keeper(entry, sweep, memory, undone, compiled, shared).run()
    return list(shared.values())


def _helper_of(sweep: Sweep) -> Function | None:
    return sweep.owner if isinstance(sweep.owner, Function) and sweep.owner.is_helper else None


def _range_of(loop: Op) -> tuple[Value, Value]:
    """A range that holds every index of `loop`."""
    if loop.mark == "lanes":
        return b.as_value(0), b.as_value(int(loop.args[1].bounds[1]))
    return loop.args[0], loop.args[1]


class _Keeper:
    def __init__(
        self,
        entry: Function,
        sweep: Sweep,
        memory: Memory,
        undone: set[AliasClass],
        compiled: bool,
        tapes: dict[Hashable, Value],
    ) -> None:
        self.tapes, self.undone = tapes, undone
        self.entry, self.sweep, self.memory, self.compiled = entry, sweep, memory, compiled
        self.local = set(sweep.forward.defined()) - sweep.in_reach.keys()
        self.restored: dict[Var, Value] = dict(sweep.in_reach)
        *inner, outermost = sweep.outwards()
        self.regions = [s.owner for s in inner if isinstance(s.owner, Op)]
        self.top = outermost.forward
        is_plain = outermost.is_merged or outermost.owner is entry or _helper_of(outermost)
        self.in_callee = not is_plain
        self.saves: dict[int, list[Op]] = defaultdict(list)  # by how many operations precede them
        self.spares_iterations = False  # numbers, too, are left to the branches that need them

    def run(self) -> None:
        forward, reverse = self.sweep.forward, self.sweep.reverse
        self._measure_in_forward()
        saved = values_to_save(self._needed(reverse.operands()), self._inputs, self._cost)
        saved.sort(key=lambda var: var.serial)
        if not self.in_callee and any(region.is_loop for region in self.regions):
            self.spares_iterations = self._is_all_for_branches(saved)
            saved = self._leave_to_branches(self.sweep, saved)
        with b.detached() as prologue:
            if taped := self._for_tape(saved):
                tape = self._tape(self.sweep, taped)
                self._save(taped, lambda: lists.push(tape, *taped))
                self.restored.update(self._popped(tape, taped))
            wanted = self._ancestry(self._needed(reverse.operands()), self.restored)
            self._recompute(wanted, self.restored)
        ops, forward.ops = forward.ops, self.saves[0]
        for count, op in enumerate(ops, 1):
            forward.ops += [op, *self.saves.get(count, ())]
        forward.ops += self.saves[_LAST]
        reverse.ops[:0] = prologue.ops
        reverse.substitute(self.restored)

    def _for_tape(self, saved: list[Var]) -> list[Var]:
        """Keeps those of `saved` that can do without a tape, and returns the rest."""
        return [var for var in saved if not self._export(var) and not self._store(var)]

    def _cost(self, var: Var) -> int:
        """Relative bytes. An array's length is unknown, so it counts as many numbers.

        A reader would rather see a short array than its entries, and a name than a temporary.
        """
        is_long = var.type.is_list or (var.type.is_array and (self.compiled or not is_small(var)))
        size = (1 if var.type.kind == "b" else 8) * (50 << min(var.type.rank, 6) if is_long else 1)
        return size if self.compiled else 4 * size + (not var.name)

    def _needed(self, operands: Iterable[Value]) -> list[Var]:
        return [v for v in dict.fromkeys(operands) if isinstance(v, Var) and v in self.local]

    def _recompute(self, wanted: set[Var], restored: dict[Var, Value]) -> None:
        for op in self.sweep.forward.ops:
            if any(var in wanted and var not in restored for var in op.results):
                args = [restored.get(v, v) if isinstance(v, Var) else v for v in op.args]
                with b.located(op.loc), b.one_step():
                    again = (
                        b.call(op.callee, args) if op.is_call else b.emit(op.prim, args, op.attrs)
                    )
                for old, new in zip(op.results, again, strict=True):
                    restored.setdefault(old, b.named(new, old.name))

    def _is_all_for_branches(self, saved: list[Var]) -> bool:
        """Whether this is a recurrence that needs only conditions, outside its branches."""
        loop = self.regions[0]
        if not loop.is_loop or all(
            accumulators.additions(loop, k) for k in range(len(loop.carried))
        ):
            return False
        uses = Counter(self.sweep.reverse.operands())
        for side in self.sweep.inner:
            if isinstance(side.owner, Op) and side.owner.is_if and not side.is_merged:
                uses -= Counter(side.reverse.operands())
        needed = self._ancestry(self._needed(uses), saved)
        return all(var.type.kind == "b" for var in saved if var in needed)

    def _leave_to_branches(self, around: Sweep, saved: list[Var], ready: int = 0) -> list[Var]:
        """What only one side of a branch needs is saved when that side runs, which may be rarely.

        Numbers mostly stay, being quicker to save every time. Returns what is left of `saved`.
        """
        for side in around.inner:
            branch = side.owner
            assert isinstance(branch, Op)
            if not branch.is_if or side.is_merged or branch not in around.forward.ops:
                continue
            before = around.forward.ops.index(branch) if around is self.sweep else ready
            saved = self._leave_to_branches(side, saved, before)
            takes_numbers = self.spares_iterations or side in self.tapes
            if not takes_numbers and not any(var.type.in_memory for var in saved):
                continue
            inside = Counter(side.reverse.operands())
            elsewhere = Counter(self.sweep.reverse.operands()) - inside
            wanted = self._ancestry(self._needed(inside), saved)
            own = wanted - self._ancestry(self._needed(elsewhere), saved)
            left = [var for var in saved if var in own and self._ready.get(var, 0) <= before]
            # A restored array is right for recomputing from only as the reverse block starts.
            read = (v for var in own if var.op for v in var.op.prim.reads(var.op))
            can_wait = self.undone.isdisjoint(map(self.memory.of, read))
            has_tape = takes_numbers or any(var.type.in_memory for var in left)
            if left and has_tape and can_wait and side.reverse in self.sweep.reverse.blocks():
                tape = self._tape(object(), left)
                with b.detached() as saving:
                    lists.push(tape, *left)
                side.forward.ops[:0] = saving.ops
                with b.detached() as prologue:
                    restored = self._popped(tape, left)
                    self._recompute(own.difference(saved), restored)
                side.reverse.ops[:0] = prologue.ops
                side.reverse.substitute(restored)
                saved = [var for var in saved if var not in left]
        return saved

    def _measure_in_forward(self) -> None:
        """Take lengths in the forward block, so that no array is saved only for its shape."""
        for block in self.sweep.reverse.blocks():
            moved = [op for op in block.ops if op.prim is extents.dim and op.args[0] in self.local]
            block.ops = list(itertools.filterfalse(set(moved).__contains__, block.ops))
            self.sweep.forward.ops += moved
            self.local.update(op.result for op in moved)

    def _is_worth_repeating(self, op: Op) -> bool:
        return op.prim.is_cheap(op)

    def _inputs(self, var: Var) -> list[Var] | None:
        op = var.op
        if op is None or not self._is_worth_repeating(op):
            return None
        if self.memory.is_written(var) and not op.prim.is_view(op):
            return None  # made again, it would lack what was written into it
        read = op.prim.reads(op)
        if read and not self.memory.knows(op):
            return None  # a snapshot
        if any(self._is_lost(value, op) for value in read):
            return None
        return [arg for arg in op.args if isinstance(arg, Var) and arg in self.local]

    def _is_lost(self, array: Value, reader: Op) -> bool:
        """Whether `array` will not be as `reader` saw it, when the reverse block starts."""
        if self.memory.of(array) in self.undone:
            return self.memory.written_between(array, reader, self.sweep.forward)
        return self.memory.written_after(array, reader)

    def _ancestry(self, needed: list[Var], given: Container[Var]) -> set[Var]:
        """`needed`, and all that it is recomputed from, as far back as `given`."""
        wanted: set[Var] = set()
        waiting = list(needed)
        while waiting:
            if (var := waiting.pop()) not in wanted:
                wanted.add(var)
                waiting += () if var in given else self._inputs(var) or ()
        return wanted

    def _export(self, var: Var) -> bool:
        """A branch that runs at most once hands a number on as one more result."""
        once = not self.in_callee and all(r.is_if for r in self.regions)
        if not once or not var.type.is_scalar:
            return False
        owner = self.sweep.owner
        assert isinstance(owner, Op)
        for side in owner.blocks:
            side.results.append(var if side is self.sweep.forward else b.placeholder(var.type))
        self.restored[var] = owner.add_result(var.type, var.name)
        return True

    def _store(self, var: Var) -> bool:
        """Loops whose lengths are known beforehand save into one array, at their indexes."""
        loops = self.regions[::-1]
        plain = all(op.is_counted and op.step == 1 for op in loops)
        is_final = self._is_data(var)
        if (
            not self.compiled
            or not plain
            or self.in_callee
            or not (is_final or self._is_own(var))
            or (var.type.is_array and is_final and self._may_be_old(root(var)))
        ):
            return False
        top = self.top
        position = top.ops.index(loops[0])
        ranges = list(map(_range_of, loops))
        limits = [v for pair in ranges for v in pair if isinstance(v, Var)]
        if not self._varying.isdisjoint([*limits, *variables_in(var.shape)]):
            return False
        # What comes back must have the order of `var`, so Fortran order is saved transposed.
        shape = var.shape[::-1] if var.type.layout in "FG" else var.shape
        with b.detached(loops[0].loc) as setup:
            lengths = [*(stop - start for start, stop in ranges), *map(b.measure, shape)]
            lengths = [maximum(length, 0) for length in lengths]
            tape = arrays.allocate(*lengths, dtype=var.type.dtype, zeroed=False, saved=True)
            b.named(tape, f"saved_{var.name or 'value'}")
        top.ops[position:position] = setup.ops

        def index() -> list[Value]:
            return [op.index - start for op, (start, _) in zip(loops, ranges, strict=True)]

        if var.type.is_array:
            self._save(
                [var],
                lambda: writes.assign(
                    arrays.view(tape, index()), b.turned(var, var.type), add=False
                ),
                last=not is_final,
            )
            stored = arrays.reshape(arrays.view(tape, index()), *map(b.measure, shape))
            again = b.turned(stored, var.type)
        else:
            self._save([var], lambda: writes.store(tape, var, *index(), add=False))
            again = b.convert(arrays.load(tape, *index()), var.type)
        self.restored[var] = b.named(again, var.name)
        return True

    @functools.cached_property
    def _varying(self) -> set[Var]:
        return self.regions[-1].body.all_defined()

    @functools.cached_property
    def _ready(self) -> dict[Var, int]:
        return {var: k for k, op in enumerate(self.sweep.forward.ops, 1) for var in op.results}

    def _save(self, saved: list[Var], emit: Callable[[], object], last: bool = False) -> None:
        """Save as soon as the values exist; in a callee last, after the records of its calls."""
        with b.detached() as saving:
            emit()
        if last or self.in_callee:
            self.saves[_LAST] += saving.ops
        else:
            self.saves[max(self._ready.get(var, 0) for var in saved)][:0] = saving.ops

    def _is_data(self, var: Var) -> bool:
        """Whether a copy of `var` is as good as `var`, which it is not if `var` is written."""
        if not var.type.is_array:
            return var.type.is_scalar
        if not self.memory.knows(var):
            return var.op is not None and var.op.prim is arrays.copy  # a snapshot
        return not self.memory.is_written(var)

    def _is_own(self, var: Var) -> bool:
        """Whether `var` is an array that nothing can write once this block has run."""
        known = var.type.is_array and self.memory.knows(var) and not self.sweep.holds_replay
        return known and root(var) in self.local and not self.memory.of(var).is_aliased

    def _may_be_old(self, array: Value) -> bool:
        """Whether many iterations may see this same array, which a tape then holds only once."""
        if isinstance(array, Var) and array.op and array.op.is_if:
            position = array.op.results.index(array)
            options = [root(side.results[position]) for side in array.op.blocks]
            if any(v not in self._varying or self._may_be_old(v) for v in options):
                return True
        loops = (region for region in self.regions if region.is_loop)
        carried = ((op, k) for op in loops for k, v in enumerate(op.carried) if v.type.is_array)
        return any(array in pass_through(loop, position) for loop, position in carried)

    def _tape(self, owner: Hashable, saved: list[Var]) -> Value:
        # Callees push last and pop first, so those with records of one type can share a tape.
        fields = tuple(var.type for var in saved)
        can_share = self.in_callee and not any(of.in_memory for of in fields)
        key = fields if can_share else owner
        if key not in self.tapes:
            name = saved[0].name if len(saved) == 1 and not can_share else None
            with b.detached() as setup:
                self.tapes[key] = b.named(
                    lists.new(fields=fields, saved=True), f"saved_{name}" if name else "saved"
                )
            self.entry.body.ops[:0] = setup.ops
        return self.tapes[key]

    def _popped(self, tape: Value, saved: list[Var]) -> dict[Var, Value]:
        restored = {}
        for var, again in zip(saved, b.emit(lists.pop, [tape]), strict=True):
            b.named(again, var.name)
            known_shape = var.type.rank and self.local.isdisjoint(variables_in(var.shape))
            if self.compiled and known_shape and var.type.layout == "C":
                again = arrays.reshape(again, *b.dims(var))  # restates the shape, for fusion
            restored[var] = again
        return restored


def _is_light(op: Op) -> bool:
    """Whether `op` takes no more than a pass over its operands."""
    is_move = op.family in (Family.REDUCTION, Family.REARRANGEMENT)
    return is_move or isinstance(op.prim, Elementwise) or op.prim.is_cheap(op)


class _HelperKeeper(_Keeper):
    """A helper's adjoint is given the helper's arguments and results, and computes the rest again.

    What would be costly to compute again, the helper returns as further results.
    """

    def run(self) -> None:
        forward, helper = self.sweep.forward, self.sweep.owner
        assert isinstance(helper, Function)
        count = len(forward.results)
        self.local -= {v for v in forward.results if v.op and not v.op.prim.is_cheap(v.op)}
        self.local -= set(forward.params)
        super().run()
        self._pass_values(helper)
        if len(forward.results) > count or any(op.prim is lists.push for op in helper.all_ops()):
            for call, _ in self.sweep.sites if len(forward.results) > 1 else ():
                for result in call.results:
                    b.named(result, helper.name.rpartition("_")[2] + "_result")
            helper.summary = f"{helper.name} ({helper.loc}), keeping what its adjoint needs."
            helper.name = f"{helper.name.removesuffix('_forward')}_forward"

    def _is_worth_repeating(self, op: Op) -> bool:
        """Of calls, only the innermost are repeated: else the cost would grow with the depth."""
        if not op.is_call:
            return _is_light(op)
        return not any(map(self.memory.is_written, op.callee.params)) and all(
            _is_light(step)
            or step.is_if
            or step.prim.can_fail
            or step.prim in (arrays.allocate, writes.store, writes.assign)
            for step in op.callee.body.walk()
        )

    def _for_tape(self, saved: list[Var]) -> list[Var]:
        if len(saved) > _MOST_RETURNED:
            return saved
        self.local.difference_update(saved)
        return []

    def _pass_values(self, helper: Function) -> None:
        forward, reverse = self.sweep.forward, self.sweep.reverse
        defined, steps = forward.defined(), list(reverse.walk())
        measured = [op for op in steps if op.prim is extents.dim and op.args[0] in defined]
        uses = Counter(reverse.operands()) - Counter(op.args[0] for op in measured)
        at_hand = [*filter(uses.__contains__, defined), *reverse.params]
        axes = {n: (var, k) for var in reversed(at_hand) for k, n in enumerate(var.shape)}
        for op in measured:  # so that the caller keeps no array only for its shape
            found = axes.get(op.args[0].shape[op.attrs["axis"]])
            if found and op.args[0] not in uses:
                op.args, op.attrs = [found[0]], {"axis": found[1]}
        passed = {var: var.clone() for var in filter(set(free_in(reverse)).__contains__, defined)}
        for var in passed:
            # A result's type may say less of its layout than the adjoint relies on.
            if (var, var.type) in zip(forward.results, helper.result_types, strict=True):
                b.named(passed[var], "result")
            elif var not in forward.params:
                forward.results.append(var)
                helper.result_types.append(var.type)
                written = Span.of(var.op.loc).names() if var.op and var.op.loc else []
                b.named(passed[var], next(iter(written), "residual"))
                for call, _ in self.sweep.sites:
                    call.add_result(var.type, passed[var].name)
        types = [*(var.type for var in forward.params), *helper.result_types]
        ends = list(zip([*forward.params, *forward.results], types, strict=True))
        for call, adjoint_call in self.sweep.sites:
            adjoint_call.args[:0] = [
                [*call.args, *call.results][ends.index((v, v.type))] for v in passed
            ]
        like, reverse.params = [*passed, *reverse.params], [*passed.values(), *reverse.params]
        reverse.substitute(dict(passed))
        state_shapes(reverse, like)
        state_shapes(forward, forward.params)
