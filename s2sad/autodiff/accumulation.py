"""Decides in what type, and in whose memory, cotangents accumulate over the iterations of a loop.

    for t in range(n):                  d_w = zeros(w.shape, float64)
        h = tanh(w * h)          ->     for t in reversed(range(n)):
    # w and h are float32                   d_w += ...; d_h = ...   # d_h stays float32

A narrow float stops growing after some millions of terms, and drifts long before (Higham, "The
accuracy of floating point summation", 1993). So a cotangent that may get a term on every iteration
is a double. An array that a loop keeps overwriting is its state, and needs no more digits.
"""

from __future__ import annotations

from collections.abc import Iterator

from s2sad.autodiff.activity import Activity
from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.aliases import AliasClass, root
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Function, Op, Value, Var, constant
from s2sad.ir.primitive import IF, Primitive
from s2sad.ir.shapes import is_small
from s2sad.ir.types import Type, list_of
from s2sad.optimize import accumulators
from s2sad.optimize.accesses import traced
from s2sad.primitives import arrays, lists
from s2sad.primitives.device import thread_index
from s2sad.primitives.functions import add, subtract, where

_LINEAR = (add, subtract, where)


def is_short(loop: Op) -> bool:
    ends = list(map(constant, loop.limits))
    return bool(ends) and None not in ends and abs(ends[1] - ends[0]) <= sums.FEW_TERMS


def _reads_own_entry(op: Op) -> bool:
    """Whether `op` loads at an index that tells the threads of a grid apart."""
    for index in op.args[1:] if op.prim is arrays.load else ():
        terms = b.affine(index)[0]
        asked = [made.attrs["of"] for var in terms if (made := var.made_by(thread_index))]
        if "grid" in asked or ("threadIdx" in asked and len(terms) > 1):
            return True
    return False


def returns_cotangent(function: Function, param: Var, activity: Activity) -> bool:
    """Whether the adjoint of `function` does, for `param`, in place of adding to its shadow."""
    if param.type.is_scalar:
        return True
    if not function.is_helper or activity.memory.is_shared(param):
        return False

    def uses_whole(op: Op) -> bool:
        if op.is_call:
            params = (p for arg, p in zip(op.args, op.callee.params, strict=True) if arg is param)
            return any(returns_cotangent(op.callee, p, activity) for p in params)
        if op.prim is arrays.view:
            return all(entry is None or arrays.is_whole(entry) for entry in arrays.subscripts(op))
        return op.prim not in (arrays.load, arrays.take) and op.family is not Family.LENGTH

    users = (op for op in function.body.walk() if param in op.args)
    return is_small(param) or any(map(uses_whole, users))


def pass_through(loop: Op, position: int, through: tuple[Primitive, ...] = ()) -> set[Value]:
    """The values by which a carried one may become its own update, with both of those.

    The way may lead through the sides of branches, inner loops, and the operations `through`.
    """
    sources: dict[Value, list[Value]] = {loop.carried[position]: []}
    _follow(loop.body, through, sources)
    found: set[Value] = set()
    waiting = [loop.body.results[position]]
    while waiting:
        if (value := waiting.pop()) in sources and value not in found:
            found.add(value)
            waiting += sources[value]
    return found


def _follow(
    block: Block, through: tuple[Primitive, ...], sources: dict[Value, list[Value]]
) -> None:
    for op in block.ops:
        given: list[list[Value]] = [op.args] if op.prim in through else []
        if op.is_loop:
            given = [
                [init] if init in sources and pass_through(op, k, through) else []
                for k, init in enumerate(op.inits)
            ]
        elif op.blocks:
            for side in op.blocks:
                _follow(side, through, sources)
            given = list(map(list, zip(*(side.results for side in op.blocks), strict=True)))
        for result, options in zip(op.results, given, strict=False):
            if any(value in sources and value.type.rank == result.type.rank for value in options):
                sources[result] = options


class Accumulation:
    def __init__(self, activity: Activity) -> None:
        self.activity, self.memory = activity, activity.memory
        # Arrays that an iteration may pass on as they are. Their shadows are passed back likewise.
        self.passed_through: set[Value] = set()
        self._wide: set[Value | AliasClass] = set()
        for op in activity.entry.all_ops():
            if op.is_loop and activity.is_active_op(op):
                self._plan_carried(op)
                if not is_short(op):
                    self._wide.update(map(self.memory.of, self._read_often(op)))
                    self._wide.update(self._numbers_fetched(op))
            elif op.is_call:  # a shadow that is passed must suit every caller
                for arg, param in zip(op.args, op.callee.params, strict=True):
                    if not returns_cotangent(op.callee, param, activity):
                        self._wide.update(self.memory.reached_from([arg, param]))
        if activity.derivation.in_place:
            self._plan_for_threads()

    def _plan_for_threads(self) -> None:
        """A kernel's threads are like iterations. The shadow of a written array is given."""
        entry = self.activity.entry
        for op in entry.body.walk():
            if not _reads_own_entry(op):
                shared = (v for v in op.prim.reads(op) if root(v) in entry.params)
                self._wide.update(map(self.memory.of, shared))
        given = [self.memory.of(param) for param in entry.params if param.type.is_array]
        self._wide -= {group for group in given if group.writes or group.is_aliased}
        if entry.callees():  # which may be passed one of those
            self._wide = {key for key in self._wide if isinstance(key, Value)}

    def _plan_carried(self, loop: Op) -> None:
        for position, param in enumerate(loop.carried):
            if not self.activity.is_active(param):
                continue
            if param.type.is_array:
                chain = pass_through(loop, position)
                groups = set(map(self.memory.of, (*chain, loop.results[position])))
                if chain and not any(group.writes or group.is_aliased for group in groups):
                    self.passed_through |= {*chain, loop.results[position]}
                    self._wide |= groups
            elif sums.is_narrow(param.type) and accumulators.additions(loop, position) is None:
                self._wide |= set() if is_short(loop) else pass_through(loop, position, _LINEAR)

    def _read_often(self, loop: Op) -> Iterator[Value]:
        """The arrays of which `loop` may read one entry on many iterations."""
        local = loop.body.all_defined()
        reads: list[tuple[Value, Op | None]] = [
            (value, None) for block in loop.body.blocks() for value in block.results
        ]
        reads += ((value, op) for op in loop.body.walk() for value in op.prim.reads(op))
        for array, op in reads:
            if not array.type.is_array or not sums.is_narrow(array.type):
                continue
            if self._is_from_outside(array, local) and self._repeats(array, op, loop, local):
                yield array

    def _numbers_fetched(self, loop: Op) -> Iterator[AliasClass]:
        for op in loop.body.walk():
            for position, value in enumerate(op.results if op.prim is lists.get else ()):
                if value.type.is_scalar:
                    yield self.memory.field(op.args[0], position)

    def _is_from_outside(self, array: Value, local: set[Var]) -> bool:
        base = root(array)
        if base not in local:
            return True
        is_chosen = base.made_by(IF, lists.get) is not None
        return is_chosen and not local.issuperset(self.memory.of(base).roots)

    def _repeats(self, array: Value, op: Op | None, loop: Op, local: set[Var]) -> bool:
        is_entry = op is not None and op.prim is arrays.load
        given: list[Value | None] = [*op.args[1:]] if op and is_entry else [None] * array.type.rank
        varying = [local & b.affine(i)[0].keys() for i in traced(array, given, local)[1] if i]
        if loop.indexes and set(loop.indexes) in varying:
            return False
        if not self.memory.written_inside(array, loop):
            return True
        return is_entry and not any(var.below for each in varying for var in each)

    def type_of(self, value: Value) -> Type:
        """That of `value`, in the dtype that its cotangent accumulates in."""
        if value.type.in_memory:
            return self._of_group(value.type, self.memory.of(value))
        return sums.widened(value.type) if value in self._wide else value.type

    def _of_group(self, of: Type, group: AliasClass) -> Type:
        if of.fields is None:
            return sums.widened(of) if group in self._wide else of
        fields = []
        for position, field in enumerate(of.fields):
            inner = self.memory.field_of(group, position)
            is_repeated = field.is_array and not any(map(self.activity.is_active, inner.roots))
            fields.append(field if is_repeated else self._of_group(field, inner))
        return list_of(fields)
