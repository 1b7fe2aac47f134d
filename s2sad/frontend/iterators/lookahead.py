"""Runs a generator to its end before its items are used, where nobody could tell.

Only one generator can drive a loop, so those that are zipped with it must become lists. That gives
Python's result if the generator changes nothing that others see, its earlier items included, and
the loop changes nothing that the generator reads.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NoReturn

from s2sad.frontend.core import control, iteration
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Body
from s2sad.frontend.core.provenance import emitted_from_here, is_definite, memory_of
from s2sad.frontend.core.values import PyValue, Store
from s2sad.frontend.iterators.lazy import Iterator as LazyIterator
from s2sad.frontend.objects.lists import new_list
from s2sad.frontend.source.packages import is_overlay
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Op, Value, Var, next_serial
from s2sad.primitives import draws, effects, lists


def _with_callees(ops: Sequence[Op]) -> Iterator[Op]:
    for op in Block(ops=list(ops)).walk():
        yield op
        yield from op.callee.all_ops() if op.is_call else ()


def _has_unfinished_call(cx: Context, ops: Sequence[Op]) -> bool:
    """What a recursive call does is not known until all of its function has been lowered."""
    unfinished = {each.function for each in cx.outlined if each.is_open}
    return any(op.is_call and op.callee in unfinished for op in _with_callees(ops))


def _foreign_targets(cx: Context, ops: Sequence[Op], pauses: set[Op]) -> Iterator[Value]:
    """What `ops` write or draw from, unless they made it and have not handed it over."""
    own: set[Value] = set()
    for op in _with_callees(ops):
        for pause in pauses.intersection(op.walk() if op.is_loop else [op]):
            for array in (memory_of(cx, arg) for arg in pause.args):
                own = own - {array} if is_definite(cx, array) else set()
        if op not in pauses:
            targets = op.args[:1] if op.prim is draws.draw else op.prim.written(op)
            yield from {memory_of(cx, target) for target in targets} - own
            own.update(op.results if op.prim.allocates(op) else ())


def _is_shared(slot: Hashable, mark: int) -> bool:
    """Whether others may see a slot. Iterators keep their own state in slots too."""
    if isinstance(slot, tuple) and isinstance(scope := slot[0], v.Scope):
        return scope.serial < mark and not is_overlay(scope.owner.target)
    return not (isinstance(slot, v.Ref) and slot.cls is object)


def refuse_beside(what: str) -> NoReturn:
    refuse(
        f"this generator cannot run in step with {what}, and running it first might give another "
        "result: it may be endless, change something, or read something that the loop changes",
        "if the order does not matter, make it a list first",
    )


class Lookahead:
    """`objection` is called, and must not return, as soon as running ahead might show."""

    def __init__(self, cx: Context, generator: PyValue, objection: Callable[[], NoReturn]) -> None:
        if cx.kind_of(generator).may_be_endless(cx):
            objection()
        self.cx, self._objection = cx, objection
        before, mark, emitted = dict(cx.store), next_serial(), emitted_from_here()
        self._handed: Store = {}  # the lists and objects among the items, with their contents
        self._pauses: set[Op] = set()
        with self._watching() as reads:
            self.items = new_list(cx)
            iteration.for_each(cx, generator, lambda item: self._keep(item()))
            self._require_unchanged(self._handed)
            changed = control.changed_slots(cx, before, cx.store, mark)
            if any(_is_shared(slot, mark) for slot in changed) or self._acts(emitted()):
                objection()
        self._variables = {
            slot: cx.read(slot)
            for slot in reads
            if slot is not self.items and _is_shared(slot, mark)
        }
        self._memory = self._arrays_read(emitted(), mark)

    @contextlib.contextmanager
    def _watching(self) -> Iterator[Store]:
        block, outer, reads = b.cursor.scope.block, self.cx.reads, Store()
        try:
            with self.cx.setting(reads=reads):
                yield reads
        finally:
            if outer is not None:
                outer.update(reads | outer)
            for inner in block.blocks():
                inner.ops[:] = [op for op in inner.ops if op not in self._pauses]

    def _keep(self, item: PyValue) -> None:
        self._require_unchanged(self._handed)
        parts = list(self.cx.parts_of(item))
        if any(isinstance(part, v.Scope | LazyIterator) for part in parts):
            self._objection()  # it would see the generator's variables as they were at the end
        self._handed |= {part: self.cx.read(part) for part in parts if isinstance(part, v.Ref)}
        self.items.append(self.cx, item)
        # A list of fixed length emits nothing, so this marks the place for the time being.
        pause = Op(lists.push, [x for x in parts if isinstance(x, Var) and not x.type.is_scalar])
        self._pauses.add(pause)
        b.append(pause)

    def _acts(self, ops: Sequence[Op]) -> bool:
        is_seen = any(op.prim in (effects.opaque, effects.show) for op in _with_callees(ops))
        writes = bool(list(_foreign_targets(self.cx, ops, self._pauses)))
        return is_seen or writes or _has_unfinished_call(self.cx, ops)

    def _arrays_read(self, ops: Sequence[Op], mark: int) -> set[Value]:
        """One that the generator chose from others is left out, since those others count."""
        used = [x for block in Block(ops=list(ops)).blocks() for x in block.results]
        used += (arg for op in _with_callees(ops) for arg in op.args)
        roots = {memory_of(self.cx, x) for x in used if x.type.in_memory}
        others = (x for x in roots - {getattr(self.items, "records", None)} if isinstance(x, Var))
        return {x for x in others if x.serial < mark or is_definite(self.cx, x)}

    def _require_unchanged(self, contents: Store) -> None:
        store = self.cx.store
        if not all(v.same(store.get(slot, value), value) for slot, value in contents.items()):
            self._objection()

    def after_iteration(self) -> None:
        self._require_unchanged(self._variables)

    def after_loop(self, ops: Sequence[Op]) -> None:
        targets = {x for x in _foreign_targets(self.cx, ops, set()) if x.type.in_memory}
        is_vague = not all(is_definite(self.cx, x) for x in (*targets, *self._memory))
        is_vague |= any(x.type.is_list for x in self._memory)  # it may hold any array
        may_meet = targets & self._memory or (is_vague and targets)
        if self._memory and (may_meet or _has_unfinished_call(self.cx, ops)):
            self._objection()


def loop_over(aheads: Sequence[Lookahead], lower: Callable[[Body], None], body: Body) -> None:
    """`lower(body)`, which must not disturb the generators that have run ahead."""

    def watched_body(item: PyValue) -> None:
        body(item)
        for ahead in aheads:
            ahead.after_iteration()

    emitted = emitted_from_here()
    lower(watched_body)
    for ahead in aheads:
        ahead.after_loop(emitted())
