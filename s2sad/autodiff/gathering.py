"""Decides in what type, and in whose memory, cotangents gather over the trips of a loop.

A narrow float stops growing after some millions of terms, and drifts long before. So a cotangent
that may get a term on every trip gathers in double precision. An array that a loop keeps
overwriting is its state, and the cotangent of that needs no more digits than it has itself.
"""

from __future__ import annotations

from collections.abc import Iterator

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.passing import passed_along
from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.aliases import AliasClass, root
from s2sad.ir.nodes import Op, Value, Var, constant, producer
from s2sad.ir.types import Type, list_of
from s2sad.optimize import accumulators
from s2sad.optimize.accesses import traced

_LINEAR = ("add", "subtract", "where")


def is_short(loop: Op) -> bool:
    ends = list(map(constant, loop.limits))
    return bool(ends) and None not in ends and abs(ends[1] - ends[0]) <= sums.FEW_TERMS


def _reads_own_entry(op: Op) -> bool:
    """Whether `op` loads at an index that tells the threads of a grid apart."""
    for index in op.args[1:] if op.name == "load" else ():
        terms = b.affine(index)[0]
        asked = [made.attrs["of"] for var in terms if (made := producer(var, "thread_index"))]
        if "grid" in asked or ("threadIdx" in asked and len(terms) > 1):
            return True
    return False


class Gathering:
    def __init__(self, activity: Activity) -> None:
        self.activity, self.memory = activity, activity.memory
        # Arrays that a trip may hand on as they are. Their shadows are handed back likewise.
        self.handed: set[Value] = set()
        self._wide: set[Value | AliasClass] = set()
        for op in activity.entry.all_ops():
            if op.is_loop and activity.is_busy(op):
                self._plan_carried(op)
                if not is_short(op):
                    self._wide.update(map(self.memory.of, self._read_often(op)))
                    self._wide.update(self._numbers_fetched(op))
            elif op.name == "call":  # a shadow that is passed must suit every caller
                passed = (v for v in (*op.args, *op.callee.params) if v.type.in_memory)
                self._wide.update(self.memory.reached_from(passed))
        if activity.derivation.in_place:
            self._plan_for_threads()

    def _plan_for_threads(self) -> None:
        """A kernel's threads are as trips of a loop. The shadow of a written array is given."""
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
                chain = passed_along(loop, position)
                groups = set(map(self.memory.of, (*chain, loop.results[position])))
                if chain and not any(group.writes or group.is_aliased for group in groups):
                    self.handed |= {*chain, loop.results[position]}
                    self._wide |= groups
            elif sums.is_narrow(param.type) and accumulators.additions(loop, position) is None:
                self._wide |= set() if is_short(loop) else passed_along(loop, position, _LINEAR)

    def _read_often(self, loop: Op) -> Iterator[Value]:
        """The arrays of which `loop` may read one entry on many trips."""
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
            for position, value in enumerate(op.results if op.name == "list_get" else ()):
                if value.type.is_scalar:
                    yield self.memory.field(op.args[0], position)

    def _is_from_outside(self, array: Value, local: set[Var]) -> bool:
        base = root(array)
        if base not in local:
            return True
        is_chosen = isinstance(base, Var) and base.op and base.op.name in ("if", "list_get")
        return bool(is_chosen) and not local.issuperset(self.memory.of(base).roots)

    def _repeats(self, array: Value, op: Op | None, loop: Op, local: set[Var]) -> bool:
        is_entry = op is not None and op.name == "load"
        given: list[Value | None] = [*op.args[1:]] if op and is_entry else [None] * array.type.rank
        varying = [local & b.affine(i)[0].keys() for i in traced(array, given, local)[1] if i]
        if loop.indexes and set(loop.indexes) in varying:
            return False
        if not self.memory.written_inside(array, loop):
            return True
        return is_entry and not any(var.below for each in varying for var in each)

    def type_of(self, value: Value) -> Type:
        """That of `value`, in the dtype that its cotangent gathers in."""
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
