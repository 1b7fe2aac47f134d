"""Loops: lowers the body until the forms of the variables that it changes have settled."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass

from s2sad.frontend.core import control, forms, frames, joins, loop_tags
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import learn
from s2sad.frontend.core.failures import PathEnded, refuse
from s2sad.frontend.core.forms import Form
from s2sad.frontend.core.joins import Describer
from s2sad.frontend.core.kinds import Body, Lazy
from s2sad.frontend.core.limits import deeper
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Value, Var, next_serial
from s2sad.ir.segments import SegmentedLoop

_MOST_ATTEMPTS = 24

Carried = dict[Hashable, Form]


@dataclass
class _Attempt:
    params: list[Var]
    test: Block
    body: b.Scope
    entered: v.Store
    always_raises: bool


class Loop:
    """`body` is given the index, or None in a `while`, whose `test` gives the condition."""

    def __init__(
        self,
        cx: Context,
        body: Body,
        limits: tuple[Value, Value, int] | None = None,
        test: Lazy | None = None,
        length: PyValue = None,
    ) -> None:
        self.cx, self.body, self.limits, self.test, self.length = cx, body, limits, test, length
        self.site, self.scope = cx.here("loop"), cx.frame.scope
        self.before, self.mark = cx.store, next_serial()
        self._describe_entry = Describer(cx, self.before, self.mark)

    @property
    def can_unroll(self) -> bool:
        return isinstance(self.length, int) and self.length <= control.LONGEST_UNROLLED

    def lower(self, mark: str | None = None, snapshots: Value | None = None) -> None:
        """A "checkpointed" loop is cut into segments, to be reversed from `snapshots` states."""
        cx = self.cx
        for trial in cx.trials:  # the user's own loops are worth compiling
            trial.last_step = trial.last_step if trial.is_strict else math.inf
        with cx.setting(loops=[*cx.loops, (self.site, self.length)]):
            carried, attempt = self._settle()
        cx.loop_forms[self.site] = {
            slot[1]: form
            for slot, form in carried.items()
            if isinstance(slot, tuple) and slot[0] is self.scope and forms.is_portable(form)
        }
        finals = iter(self._emit(carried, attempt, mark, snapshots))
        cx.store = dict(self.before)
        for slot, form in carried.items():
            cx.store[slot] = joins.unflatten(cx, form, finals)

    def _settle(self) -> tuple[Carried, _Attempt]:
        cx, steps = self.cx, self.cx.steps
        # Starting from an earlier visit's forms keeps nested loops from taking exponential time.
        carried: Carried = {
            (self.scope, name): joins.join(cx, self._entry_form((self.scope, name)), form)
            for name, form in cx.loop_forms.get(self.site, {}).items()
        }
        for _ in range(_MOST_ATTEMPTS):
            cx.steps = steps
            attempt = self._attempt(carried)
            if attempt.always_raises or (widened := self._widened(carried, attempt)) == carried:
                return carried, attempt
            carried = widened
            if self.can_unroll and any(map(_is_unsettled, carried.values())):
                break
        if self.can_unroll:
            learn(cx.facts.unrolled, self.site)
        refuse("the types of this loop's variables never settle", forms.UNSTABLE.hint)

    def _initial(self, slot: Hashable) -> PyValue:
        return control.lookup(self.cx, self.before, slot, self.mark)

    def _entry_form(self, slot: Hashable) -> Form:
        return self._describe_entry(self._initial(slot))

    def _attempt(self, carried: Carried) -> _Attempt:
        cx, params = self.cx, []
        cx.store = dict(self.before)
        for slot, form in carried.items():
            own = joins.variables_for(cx, form, control.slot_name(cx, slot))
            cx.store[slot] = joins.unflatten(cx, form, iter(own))
            control.name_after(cx, slot, cx.store[slot])
            cx.sources.update({var: [self._initial(slot), self] for var in own})
            params += own
        entered = dict(cx.store)
        cx.store.update(frames.cleared_flags(self.scope))
        with b.nested() as test:
            try:
                test.results = [b.as_value(self.test())] if self.test else []
            except PathEnded:
                test.results = [Const(False)]
        index = [b.loop_index(*self.limits)] if self.limits else []
        cx.sources.update({var: [self] for var in index})
        with b.nested([*index, *params]), deeper(cx, "loops"), cx.holding():
            try:
                self.body(index[0] if index else None)
            except PathEnded:
                return _Attempt(params, test, b.cursor.scope, entered, always_raises=True)
            cx.store[self.scope, "$skip"] = False
            return _Attempt(params, test, b.cursor.scope, entered, always_raises=False)

    def _widened(self, carried: Carried, attempt: _Attempt) -> Carried:
        cx, after, widened = self.cx, self.cx.store, dict(carried)
        describe = Describer(cx, after, self.mark)
        for slot in (*carried, *control.changed_slots(cx, attempt.entered, after, self.mark)):
            if control.is_inner_variable(slot, self.mark):
                continue
            update = describe(after[slot])
            scopes = (x for x in forms.fixed_values(update) if isinstance(x, v.Scope))
            if any(scope.serial > self.mark for scope in scopes):
                update = forms.UNSETTLED
            so_far = carried.get(slot) or self._entry_form(slot)
            samples = [(self._initial(slot), self.before), (after[slot], after)]
            widened[slot] = control.join_slot(cx, slot, so_far, update, samples)
        return widened

    def _levels(self, mark: str | None) -> int:
        """Of segments: as the driver has chosen for this line, or as the user has asked."""
        cx, place = self.cx, str(self.site.loc)
        is_outermost = all(str(site.loc) != place for site, _ in cx.loops)
        levels = (is_outermost and cx.checkpoints.get(place)) or int(mark == "checkpointed")
        cx.checkpointed.update({place: levels} if levels else {})
        return levels

    def _emit(
        self, carried: Carried, attempt: _Attempt, mark: str | None, snapshots: Value | None
    ) -> list[Value]:
        cx, body, until = self.cx, attempt.body.block, None
        inits: list[Value] = []
        for slot, form in carried.items():
            if slot == (self.scope, "$stop") and isinstance(form, forms.Leaf):
                until = len(inits)
            inits += joins.flatten(cx, self._initial(slot), form, self.before)
            if not attempt.always_raises:
                with b.at(attempt.body):
                    body.results += joins.flatten(cx, cx.store[slot], form, cx.store)
        if attempt.always_raises:
            body.results = list(attempt.params)
        if self.limits and (levels := self._levels(mark)):
            finals = SegmentedLoop(self.limits, body, until).emit(inits, snapshots, levels)
        elif self.limits:
            start, stop, step = self.limits
            finals = b.finish_for(start, stop, inits, body, step, until=until, mark=mark)
        else:
            finals = b.finish_while(inits, attempt.test, body, until)
        loop = b.cursor.scope.block.ops[-1]
        for watcher in cx.loop_watchers:
            watcher(loop)
        if not self.limits or until is not None or levels:
            return finals
        are_tags = enumerate(x for form in carried.values() for x in joins.tag_places(cx, form))
        return [loop_tags.after(loop, k) if is_tag else finals[k] for k, is_tag in are_tags]


def _is_unsettled(form: Form) -> bool:
    """Whether it has no structure, or is a container of several lengths."""
    options = form.options if isinstance(form, forms.Union) else ()
    containers = sum(isinstance(option, forms.Branching | forms.Boxed) for option in options)
    return form == forms.UNSETTLED or containers > 1
