"""Runs a generator to its end before its items are used, where nobody could tell.

Only one generator can drive a loop, so those that are zipped with it must become lists. That gives
Python's result if the generator changes nothing that others see, its earlier items included, and
the loop changes nothing that the generator reads.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NoReturn

from s2sad.frontend import containers, control, generators, iteration
from s2sad.frontend import values as v
from s2sad.frontend.inputs import is_prelude
from s2sad.frontend.provenance import allocates, is_definite, memory_of
from s2sad.frontend.state import Store, refuse, trace
from s2sad.ir import builder as b
from s2sad.ir.aliases import written
from s2sad.ir.nodes import Block, Op, Value, Var, next_serial
from s2sad.primitives import lists


def _with_callees(ops: Sequence[Op]) -> Iterator[Op]:
    for op in Block(ops=list(ops)).walk():
        yield op
        yield from op.callee.all_ops() if op.name == "call" else ()


def _is_unfinished_call(op: Op) -> bool:
    """What a recursive call does is not known until all of its function has been lowered."""
    return op.name == "call" and any(
        each.is_open and each.function is op.callee for each in trace().instances
    )


def _foreign_targets(ops: Sequence[Op], pauses: set[Op]) -> Iterator[Value]:
    """What `ops` write or draw from, unless they made it and have not handed it over."""
    own: set[Value] = set()
    for op in _with_callees(ops):
        for pause in pauses.intersection(op.walk() if op.is_loop else [op]):
            for array in map(memory_of, pause.args):
                own = own - {array} if is_definite(array) else set()
        if op not in pauses:
            targets = op.args[:1] if op.name == "draw" else written(op)
            yield from (array for array in map(memory_of, targets) if array not in own)
            own.update(op.results if allocates(op) else ())


def _is_shared(slot: Hashable, mark: int) -> bool:
    """Whether others may see a slot. Iterators keep their own state in slots too."""
    if isinstance(slot, tuple) and isinstance(scope := slot[0], v.Scope):
        return scope.serial < mark and not is_prelude(scope.owner.target)
    return not (isinstance(slot, v.Ref) and slot.cls is object)


def refuse_beside(what: str) -> NoReturn:
    refuse(
        f"this generator cannot run in step with {what}, and running it first might give another "
        "result: it may be endless, change something, or read something that the loop changes",
        "if the order does not matter, make it a list first",
    )


def _emitted_from_here() -> Callable[[], list[Op]]:
    block = b.cursor.scope.block
    first = len(block.ops)
    return lambda: block.ops[first:]


class Lookahead:
    """`objection` is called, and must not return, as soon as running ahead might show."""

    def __init__(self, generator: Any, objection: Callable[[], NoReturn]) -> None:
        if generators.may_be_endless(generator):
            objection()
        current, self._objection = trace(), objection
        before, mark, emitted = dict(current.store), next_serial(), _emitted_from_here()
        self._handed: Store = {}  # the lists and objects among the items, with their contents
        self._pauses: set[Op] = set()
        with self._watching() as reads:
            self.items = containers.new_list([])
            iteration.for_each(generator, lambda item: self._keep(item()))
            self._require_unchanged(self._handed)
            changed = control.changed_slots(before, current.store, mark)
            if any(_is_shared(slot, mark) for slot in changed) or self._acts(emitted()):
                objection()
        self._variables = {
            slot: current.read(slot)
            for slot in reads
            if slot is not self.items and _is_shared(slot, mark)
        }
        self._memory = self._arrays_read(emitted(), mark)

    @contextlib.contextmanager
    def _watching(self) -> Iterator[Store]:
        current, block = trace(), b.cursor.scope.block
        outer, reads = current.reads, Store()
        current.reads = reads
        try:
            yield reads
        finally:
            current.reads = outer
            if outer is not None:
                outer.update(reads | outer)
            for inner in block.blocks():
                inner.ops[:] = [op for op in inner.ops if op not in self._pauses]

    def _keep(self, item: Any) -> None:
        self._require_unchanged(self._handed)
        parts = list(containers.parts_of(item))
        if any(isinstance(part, v.Closure | v.Iterator) for part in parts):
            self._objection()  # it would see the generator's variables as they were at the end
        self._handed |= {part: trace().read(part) for part in parts if isinstance(part, v.Ref)}
        containers.append(self.items, item)
        # A list of fixed length emits nothing, so this marks the place for the time being.
        pause = Op(lists.push, [x for x in parts if isinstance(x, Var) and not x.type.is_scalar])
        self._pauses.add(pause)
        b.append(pause)

    def _acts(self, ops: Sequence[Op]) -> bool:
        return bool(list(_foreign_targets(ops, self._pauses))) or any(
            op.name in ("opaque", "print") or _is_unfinished_call(op) for op in _with_callees(ops)
        )

    def _arrays_read(self, ops: Sequence[Op], mark: int) -> set[Value]:
        """One that the generator chose from others is left out, since those others count."""
        used = [x for block in Block(ops=list(ops)).blocks() for x in block.results]
        used += (arg for op in _with_callees(ops) for arg in op.args)
        roots = {memory_of(x) for x in used if x.type.in_memory} - {
            getattr(self.items, "records", None)
        }
        return {x for x in roots if isinstance(x, Var) and (x.serial < mark or is_definite(x))}

    def _require_unchanged(self, contents: Store) -> None:
        store = trace().store
        if not all(v.same(store.get(slot, value), value) for slot, value in contents.items()):
            self._objection()

    def after_trip(self) -> None:
        self._require_unchanged(self._variables)

    def after_loop(self, ops: Sequence[Op]) -> None:
        targets = {x for x in _foreign_targets(ops, set()) if x.type.in_memory}
        is_vague = not all(map(is_definite, (*targets, *self._memory)))
        is_vague |= any(x.type.is_list for x in self._memory)  # it may hold any array
        may_meet = targets & self._memory or (is_vague and targets)
        if self._memory and (may_meet or any(map(_is_unfinished_call, _with_callees(ops)))):
            self._objection()


def loop_over(
    aheads: Sequence[Lookahead],
    lower: Callable[[Callable[[Any], None]], None],
    trip: Callable[[Any], None],
) -> None:
    """`lower(trip)`, which must not disturb the generators that have run ahead."""

    def watched_trip(item: Any) -> None:
        trip(item)
        for ahead in aheads:
            ahead.after_trip()

    emitted = _emitted_from_here()
    lower(watched_trip)
    for ahead in aheads:
        ahead.after_loop(emitted())
