"""Branches and loops: lowers each path with its own store, and merges what differs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from s2sad.frontend import forms, identity, loop_tags
from s2sad.frontend.forms import Describer, Form
from s2sad.frontend.limits import deeper
from s2sad.frontend.state import PathEnded, Restart, Store, here, holding, refuse, trace, within
from s2sad.frontend.values import NEVER, UNDEFINED, Choice, Poison, Ref, Scope, Site, same
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Value, Var, next_serial
from s2sad.primitives import effects
from s2sad.primitives.functions import maximum, minimum

_MOST_ATTEMPTS = 24
_LONGEST_UNROLLED, _LONGEST_UNROLLED_FOR_LISTS = 1000, 8
_SPOKEN_NAMES = {"$value": "result", "$stop": "done", "$skip": "skip", "$returned": "returned"}


def slot_name(slot: Hashable) -> str | None:
    name = slot[-1] if isinstance(slot, tuple) else None
    return _SPOKEN_NAMES.get(name, name.strip("$")) if isinstance(name, str) else None


def _is_local(slot: Hashable, mark: int) -> bool:
    return isinstance(slot, Ref) and slot.origin is None and slot.serial > mark


def _lookup(store: Store, slot: Hashable, mark: int) -> Any:
    if slot in store:
        return store[slot]
    born_inside = isinstance(slot, tuple) and isinstance(slot[0], Scope) and slot[0].serial > mark
    return trace().base.get(slot, NEVER if born_inside else UNDEFINED)


def changed_slots(before: Store, after: Store, mark: int) -> list[Hashable]:
    return [
        slot
        for slot, value in after.items()
        if before.get(slot, NEVER) is not value
        and not _is_local(slot, mark)
        and not same(_lookup(before, slot, mark), value)
    ]


def _joined(
    slot: Hashable, first: Form, second: Form, samples: Iterable[tuple[Any, Store]]
) -> Form:
    """The join for one slot. A list whose length differs must become one that can grow."""
    form = forms.join(first, second)
    if isinstance(slot, Ref) and isinstance(form, forms.Union):
        if slot.cls is not list:
            return forms.Fixed(forms.UNSTABLE)
        _let_grow(slot, samples)
    return form


def _let_grow(ref: Ref, samples: Iterable[tuple[Any, Store]]) -> None:
    current = trace()
    if ref.origin is not None or not isinstance(ref.site, Site):
        refuse("a list from outside changes its length here", "copy it first, with list(...)")
    entry: Form = forms.NOTHING
    for items, store in samples:
        for item in items:
            entry = forms.join(entry, Describer(store, forms.EVERYTHING)(item))
    is_uniform = forms.is_portable(entry) and not any(
        isinstance(f, forms.Union) for f in forms.subforms(entry)
    )
    for site, length in reversed(current.loops):
        longest = _LONGEST_UNROLLED_FOR_LISTS if is_uniform else _LONGEST_UNROLLED
        if isinstance(length, int) and length <= longest and len(current.loops) == 1:
            current.facts.unrolled.add(site)
            raise Restart
    current.facts.growing[ref.site] = forms.NOTHING
    raise Restart


@dataclass
class _Path:
    scope: b.Scope
    store: Store
    value: Any


def branch(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """Lower both sides, and return the merge of what they return."""
    condition = b.known(b.as_value(condition))
    if isinstance(condition, Const):
        return then() if condition.value else otherwise()
    current, mark = trace(), next_serial()
    before, blocks, paths = current.store, [], []
    for truth, lower in ((True, then), (False, otherwise)):
        current.store = dict(before)
        with b.nested() as block, deeper("branches"), holding():
            b.assume(condition, truth)
            try:
                value = lower()
                paths.append(_Path(b.cursor.scope, current.store, value))
            except PathEnded:
                pass
        blocks.append(block)
    if len(paths) == 2:
        return _merge(condition, paths, mark)
    # A side that always raises needs no merge: the other simply carries on after it.
    rest = paths[0].scope.block.ops if paths else []
    for path in paths:
        path.scope.block.ops, current.store = [], path.store
        b.cursor.scope.known.update(path.scope.known)
    _fail_on_one_side(condition, blocks)
    b.cursor.scope.block.ops += rest
    if not paths:
        raise PathEnded
    return paths[0].value


def _fail_on_one_side(condition: Value, blocks: Sequence[Block]) -> None:
    """The prelude's `if ...: raise ...` is a check like any other."""
    ops = [op for block in blocks for op in block.ops]
    if trace().frame.is_prelude and [(op.name, op.args) for op in ops] == [("raise", [])]:
        with b.at(b.Scope(b.cursor.scope.block)), b.located(ops[0].loc):
            effects.check(~condition if blocks[0].ops else condition, native=None, **ops[0].attrs)
    else:
        b.finish_if(condition, *blocks)


def _merge(condition: Value, paths: Sequence[_Path], mark: int) -> Any:
    first, second = paths
    slots = [
        *changed_slots(first.store, second.store, mark),
        *changed_slots(second.store, first.store, mark),
    ]
    describers = [Describer(path.store, mark, path.value) for path in paths]
    merged: dict[Hashable, Form] = {}
    for slot in dict.fromkeys([None, *slots]):
        values = [path.value if slot is None else _lookup(path.store, slot, mark) for path in paths]
        left, right = (describe(value) for describe, value in zip(describers, values, strict=True))
        merged[slot] = _joined(
            slot, left, right, zip(values, (first.store, second.store), strict=True)
        )
        for path, value in zip(paths, values, strict=True):
            with b.at(path.scope) as block:
                block.results += forms.flatten(value, merged[slot], path.store)
    leaves = iter(b.finish_if(condition, first.scope.block, second.scope.block))
    store = trace().store = {
        slot: v for slot, v in first.store.items() if not _is_local(slot, mark)
    }
    for slot, form in merged.items():
        store[slot] = forms.unflatten(form, leaves)
        if isinstance(store[slot], Var) and not trace().frame.is_prelude:
            b.named(store[slot], slot_name(slot))
    return store.pop(None)


def usable(value: Any) -> Any:
    if isinstance(value, Poison):
        refuse(value.reason, value.hint)
    return value


def dispatch(function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, lowered once for each option of the first argument that is a Choice."""
    position = next(k for k, arg in enumerate(args) if isinstance(arg, Choice))
    choice, current = args[position], trace()
    (key, option), *others = choice.options.items()

    def lower(value: Any, step: Hashable) -> Any:
        current.speculating += 1
        try:
            with within(step):
                return function(*args[:position], usable(value), *args[position + 1 :])
        finally:
            current.speculating -= 1

    if not others:
        return lower(option, key)
    rest = Choice(choice.selector, dict(others))
    return branch(choice.selector.eq(key), lambda: lower(option, key), lambda: lower(rest, None))


def has_choice(*values: Any) -> bool:
    return any(isinstance(value, Choice) for value in values)


class Loop:
    """Lowers the body until the forms of the variables that it changes have settled.

    `trip` is given the index, or None in a `while`, whose `test` gives the condition.
    """

    def __init__(
        self,
        trip: Callable[[Any], None],
        limits: tuple[Value, Value, int] | None = None,
        test: Callable[[], Any] | None = None,
        length: Any = None,
        mark: str | None = None,
    ) -> None:
        self.range_mark = mark
        self.trip, self.limits, self.test, self.length = trip, limits, test, length
        self.site, self.scope = here("loop"), trace().frame.scope
        self.before, self.mark = trace().store, next_serial()
        self.describe_entry = Describer(self.before, self.mark)

    def lower(self, snapshots: Value | None = None) -> None:
        """With `snapshots`, the loop is cut into that many segments, to be reversed one by one."""
        current, self.snapshots = trace(), snapshots
        # Starting from an earlier visit's forms keeps nested loops from taking exponential time.
        carried = {
            (self.scope, name): forms.join(
                self.describe_entry(self._initial((self.scope, name))), form
            )
            for name, form in current.loop_forms.get(self.site, {}).items()
        }
        current.loops.append((self.site, self.length))
        steps = current.steps
        try:
            for _ in range(_MOST_ATTEMPTS):
                current.steps = steps
                params, test, scope, ended = self._attempt(carried)
                settled = dict(carried) if ended else self._widened(carried)
                if settled == carried:
                    break
                carried = settled
                if any(
                    forms.Fixed(forms.UNSTABLE) == form or _has_many_lengths(form)
                    for form in carried.values()
                ):
                    self._unroll_instead()
            else:
                self._unroll_instead()
                refuse("the types of this loop's variables never settle", forms.UNSTABLE.hint)
        finally:
            current.loops.pop()
        current.loop_forms[self.site] = {
            slot[1]: form
            for slot, form in carried.items()
            if isinstance(slot, tuple) and slot[0] is self.scope and forms.is_portable(form)
        }
        self._finish(carried, params, test, scope, ended)

    def _initial(self, slot: Hashable) -> Any:
        return _lookup(self.before, slot, self.mark)

    def _unroll_instead(self) -> None:
        if isinstance(self.length, int) and self.length <= _LONGEST_UNROLLED:
            trace().facts.unrolled.add(self.site)
            raise Restart

    def _attempt(self, carried: dict[Any, Form]) -> tuple[list[Var], Block, b.Scope, bool]:
        current = trace()
        current.store = dict(self.before)
        params: list[Var] = []
        for slot, form in carried.items():
            own = forms.variables_for(form, None if current.frame.is_prelude else slot_name(slot))
            current.store[slot] = forms.unflatten(form, iter(own))
            current.sources.update({var: [self._initial(slot), self] for var in own})
            params += own
        self.entered = dict(current.store)
        current.store.update(flags(self.scope))
        with b.nested() as test:
            try:
                test.results = [b.as_value(self.test())] if self.test else []
            except PathEnded:
                test.results = [Const(False)]
        index = [b.loop_index(*self.limits)] if self.limits else []
        current.sources.update({var: [self] for var in index})
        with b.nested([*index, *params]), deeper("loops"), holding():
            try:
                self.trip(index[0] if index else None)
            except PathEnded:
                return params, test, b.cursor.scope, True
            current.store[self.scope, "$skip"] = False
            return params, test, b.cursor.scope, False

    def _widened(self, carried: dict[Any, Form]) -> dict[Any, Form]:
        after = trace().store
        describe = Describer(after, self.mark)
        widened = dict(carried)
        for slot in (*carried, *changed_slots(self.entered, after, self.mark)):
            if (
                isinstance(slot, tuple)
                and isinstance(slot[0], Scope)
                and slot[0].serial > self.mark
            ):
                continue
            update = describe(after[slot])
            if any(
                isinstance(f, forms.Fixed) and _is_inner_scope(f.value, self.mark)
                for f in forms.subforms(update)
            ):
                update = forms.Fixed(forms.UNSTABLE)
            so_far = carried.get(slot) or self.describe_entry(self._initial(slot))
            samples = [(self._initial(slot), self.before), (after[slot], after)]
            widened[slot] = _joined(slot, so_far, update, samples)
        return widened

    def _finish(
        self, carried: dict[Any, Form], params: list[Var], test: Block, scope: b.Scope, ended: bool
    ) -> None:
        current, until = trace(), None
        inits: list[Value] = []
        for slot, form in carried.items():
            if slot == (self.scope, "$stop") and isinstance(form, forms.Leaf):
                until = len(inits)
            inits += forms.flatten(self._initial(slot), form, self.before)
            with b.at(scope) as body:
                body.results += (
                    [] if ended else forms.flatten(current.store[slot], form, current.store)
                )
        if ended:
            scope.block.results = list(params)
        if self.limits and self.snapshots:
            finals = _in_segments(self.limits[1], self.snapshots, inits, scope.block, until)
        elif self.limits:
            start, stop, step = self.limits
            finals = b.finish_for(
                start, stop, inits, scope.block, step, until=until, mark=self.range_mark
            )
        else:
            finals = b.finish_while(inits, test, scope.block, until)
        loop = b.cursor.scope.block.ops[-1]
        identity.close_loop(loop)
        if self.limits and until is None and not self.snapshots:
            are_tags = enumerate(x for form in carried.values() for x in forms.tag_places(form))
            finals = [loop_tags.after(loop, k) if is_tag else finals[k] for k, is_tag in are_tags]
        current.store, leaves = dict(self.before), iter(finals)
        for slot, form in carried.items():
            current.store[slot] = forms.unflatten(form, leaves)


def _in_segments(
    trips: Value, most: Value, inits: list[Value], body: Block, until: int | None
) -> list[Value]:
    width = b.named(maximum((trips - 1) // most + 1, 1), "width")
    count = (trips - 1) // width + 1
    segment = b.loop_index(Const(0), count, 1, "segment")
    carried = [param.clone() for param in body.params[1:]]
    with b.nested([segment, *carried]) as outer:
        first = b.named(segment * width, "first")
        outer.results = b.finish_for(
            first, minimum(first + width, trips), carried, body, until=until
        )
    return b.finish_for(Const(0), count, inits, outer, until=until, mark="checkpointed")


def _is_inner_scope(value: Any, mark: int) -> bool:
    return isinstance(value, Scope) and value.serial > mark


def _has_many_lengths(form: Form) -> bool:
    options = form.options if isinstance(form, forms.Union) else ()
    return sum(isinstance(option, forms.Branching | forms.Boxed) for option in options) > 1


def flags(scope: Scope) -> Store:
    """How `break`, `continue` and `return` are tracked, as they stand when none has run.

    $skip: the rest of the block is not run. $stop: nor is the next trip. $returned: nor anything.
    """
    return {
        (scope, "$skip"): False,
        (scope, "$stop"): False,
        (scope, "$returned"): False,
        (scope, "$value"): NEVER,
    }


def unless(flag: str, lower: Callable[[], Any]) -> None:
    """Lower what follows, for the paths on which `flag` is not set."""
    current = trace()
    scope = current.frame.scope
    is_set = current.store[scope, flag]
    alike = [slot for slot in flags(scope) if current.store[slot] is is_set]
    certain: Store = {}

    def carry_on() -> None:
        current.store.update(flags(scope))
        lower()
        certain.update({slot: True for slot in alike if current.store[slot] is True})

    branch(is_set, forget_variables if (scope, "$returned") in alike else lambda: None, carry_on)
    if (scope, "$returned") in certain:
        certain[scope, "$stop"] = True
    # Set on both sides. What follows must not be lowered, as its variables may be forgotten.
    current.store.update(certain)


def forget_variables() -> None:
    """The function has returned on this path, so its variables need not join those of others."""
    current, scope = trace(), trace().frame.scope
    if not scope.is_captured:
        current.store.update({(scope, name): NEVER for name in sorted(scope.names)})


def check_growth(slot: Hashable, before: Store) -> None:
    """If `slot` is a list whose length has changed, start again with one that can grow."""
    after = trace().store
    if (
        isinstance(slot, Ref)
        and slot.cls is list
        and len(forms.contents(slot, before)) != len(after[slot])
    ):
        _let_grow(slot, [])
