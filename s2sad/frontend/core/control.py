"""Branches: lowers each path with its own store, and merges what differs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from s2sad.errors import S2sadError, UnsupportedError
from s2sad.frontend.core import forms, joins, mixed_numbers
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import ensure, learn, revise
from s2sad.frontend.core.failures import PathEnded, fail, refuse, usable
from s2sad.frontend.core.forms import Form
from s2sad.frontend.core.joins import Describer
from s2sad.frontend.core.kinds import Lazy, is_sequence
from s2sad.frontend.core.limits import deeper
from s2sad.frontend.core.number_types import types_in
from s2sad.frontend.core.values import PyValue, Store
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Value, Var, next_serial
from s2sad.primitives import effects
from s2sad.runtime.common.outside_calls import Unexplored

LONGEST_UNROLLED, _LONGEST_UNROLLED_FOR_LISTS = 1000, 8
LONGEST_CHAIN = 12  # of branches inside one another, where they could be halved instead
_SPOKEN_NAMES = {"$value": "result", "$stop": "done", "$skip": "skip", "$returned": "returned"}

Samples = Iterable[tuple[PyValue, Store]]


def slot_name(cx: Context, slot: Hashable) -> str | None:
    """What the user calls a variable, an attribute or a key."""
    name = slot[-1] if isinstance(slot, tuple) and slot else getattr(slot, "name", slot)
    name = _SPOKEN_NAMES.get(name, name.strip("$")) if isinstance(name, str) else ""
    return name if name.isidentifier() and not cx.frame.is_overlay else None


def name_after(cx: Context, slot: Hashable, value: PyValue) -> None:
    """Give that name to the variables that hold `value`, if they have none."""
    if isinstance(value, dict):
        for key, part in value.items():
            name_after(cx, key, part)
    elif (name := slot_name(cx, slot)) and isinstance(value, Var):
        b.named(value, name)
    elif name and isinstance(value, v.Choice):
        b.named(value.selector, f"{name}_kind")
        for option in value.options.values():
            name_after(cx, name, option)
    elif isinstance(value, v.Compound) and is_sequence(value):
        name_after(cx, name, next(iter(v.inner_values(value))))


def is_inner_variable(slot: Hashable, mark: int) -> bool:
    return isinstance(slot, tuple) and isinstance(slot[0], v.Scope) and slot[0].serial > mark


def _is_inner_object(slot: Hashable, mark: int) -> bool:
    return isinstance(slot, v.Ref) and slot.origin is None and slot.serial > mark


def lookup(cx: Context, store: Store, slot: Hashable, mark: int) -> PyValue:
    if slot in store:
        return store[slot]
    return cx.base.get(slot, v.NEVER if is_inner_variable(slot, mark) else v.UNDEFINED)


def changed_slots(cx: Context, before: Store, after: Store, mark: int) -> list[Hashable]:
    return [
        slot
        for slot, value in after.items()
        if before.get(slot, v.NEVER) is not value
        and not _is_inner_object(slot, mark)
        and not v.same(lookup(cx, before, slot, mark), value)
    ]


def changed_outside(cx: Context, before: Store, mark: int) -> list[Hashable]:
    """The slots that a function has changed, apart from its own variables."""
    changed = changed_slots(cx, before, cx.store, mark)
    return [slot for slot in changed if not isinstance(slot, tuple) or slot in before]


def join_slot(cx: Context, slot: Hashable, first: Form, second: Form, samples: Samples) -> Form:
    """The join for one slot. A list whose length differs must become one that can grow."""
    form = joins.join(cx, first, second)
    if isinstance(slot, v.Ref) and isinstance(form, forms.Union):
        return let_grow(cx, slot, samples) if slot.cls is list else forms.UNSETTLED
    return form


def let_grow(cx: Context, ref: v.Ref, samples: Samples) -> NoReturn:
    if ref.origin is not None or not isinstance(ref.site, v.Site):
        refuse("a list from outside changes its length here", "copy it first, with list(...)")
    entry = joins.join_all(
        cx, (Describer(cx, store, joins.EVERYTHING)(x) for items, store in samples for x in items)
    )
    is_varied = any(isinstance(part, forms.Union) for part in forms.subforms(entry))
    is_uniform = forms.is_portable(entry) and not is_varied
    longest = _LONGEST_UNROLLED_FOR_LISTS if is_uniform else LONGEST_UNROLLED
    match cx.loops:
        case [(site, int(length))] if length <= longest:
            learn(cx.facts.unrolled, site)
    revise(cx.facts.growing, ref.site, forms.NOTHING)


@dataclass
class _Path:
    scope: b.Scope
    store: Store
    value: PyValue


End = tuple[Store, PyValue]  # of a path: its store, and its value


@dataclass
class Merge:
    """The forms in which the value and the slots are carried out of several paths."""

    cx: Context
    kept: Store  # what they have in common
    forms: dict[Hashable, Form]  # None is the key of the value
    mark: int

    @staticmethod
    def of(cx: Context, ends: Sequence[End], slots: Iterable[Hashable], mark: int) -> Merge:
        kept = {slot: x for slot, x in ends[0][0].items() if not _is_inner_object(slot, mark)}
        merge = Merge(cx, kept, {}, mark)
        describers = [Describer(cx, store, mark, value) for store, value in ends]
        for slot in dict.fromkeys([None, *slots]):
            samples = [(merge._held(end, slot), end[0]) for end in ends]
            found = (each(x) for each, (x, _) in zip(describers, samples, strict=True))
            merge.forms[slot] = next(found)
            for form in found:
                merge.forms[slot] = join_slot(cx, slot, merge.forms[slot], form, samples)
        return merge

    @staticmethod
    def since(cx: Context, before: Store, ends: Sequence[End], mark: int) -> Merge:
        slots = (slot for store, _ in ends for slot in changed_slots(cx, before, store, mark))
        return Merge.of(cx, ends or [(before, None)], slots, mark)

    @property
    def is_lossy(self) -> bool:
        """Whether some later use could be refused, which would not be on one path alone."""
        parts = (part for form in self.forms.values() for part in forms.subforms(form))
        return any(
            isinstance(part, forms.Union)
            or part == forms.UNSETTLED
            or getattr(part, "is_copy", False)
            for part in parts
        )

    def _held(self, end: End, slot: Hashable) -> PyValue:
        return end[1] if slot is None else lookup(self.cx, end[0], slot, self.mark)

    def leaves(self, end: End) -> list[Value]:
        pairs = ((self._held(end, slot), form) for slot, form in self.forms.items())
        return [leaf for pair in pairs for leaf in joins.flatten(self.cx, *pair, end[0])]

    def receive(self, leaves: Iterable[Value]) -> PyValue:
        cx, remaining = self.cx, iter(leaves)
        cx.store = self.kept
        for slot, form in self.forms.items():
            cx.store[slot] = joins.unflatten(cx, form, remaining)
            name_after(cx, slot, cx.store[slot])
        return cx.store.pop(None)


def leave_unexplored(cx: Context, refusal: S2sadError) -> None:
    """Start again without the innermost branch of a package's that no run has taken, if any."""
    if cx.unreached and not any(trial.is_strict for trial in cx.trials):
        revise(cx.facts.unexplored, cx.unreached[-1], refusal)


def leave_lossy_unexplored(cx: Context, refusal: S2sadError) -> None:
    """The same for those whose sides differ in kind, so that only the sides that are run merge."""
    settings = (_settings_behind(cx, condition) for condition in cx.lossy_branches.values())
    ensure(cx.facts.static, *(key for keys in settings for key in keys))
    if sites := set(cx.lossy_branches) - cx.facts.runs.reached:
        cx.facts.unexplored.update(dict.fromkeys(sites, refusal))
        revise(cx.facts.unexplored, sites.pop(), refusal)


def stub(cx: Context, message: str, *sites: v.Site) -> NoReturn:
    """End this path. A run that comes here has reached the branches around it, and `sites`."""
    cx.stubs.append((*cx.unreached, *sites))
    fail(Unexplored(message, len(cx.stubs) - 1))


def _side(cx: Context, detail: Hashable, inside: bool = True) -> v.Site:
    return cx.here("branch", detail, cx.depths["branches"] - inside)


def unless_refused(cx: Context, lower: Lazy, detail: Hashable) -> PyValue:
    """Packages have branches for inputs that never come, which need not hold up a derivative."""
    if (site := _side(cx, detail)) in cx.facts.runs.reached:
        return lower()
    if refusal := cx.facts.unexplored.get(site):
        cx.has_doubts = True
        stub(cx, str(refusal), site)
    with cx.setting(unreached=(*cx.unreached, site)):
        try:
            return lower()
        except UnsupportedError as error:
            leave_unexplored(cx, error)
            raise


def branch(cx: Context, condition: PyValue, then: Lazy, otherwise: Lazy = lambda: None) -> PyValue:
    """Lower both sides, and return the merge of what they return."""
    condition = b.known(b.as_value(condition))
    if isinstance(condition, Const):
        return then() if condition.value else otherwise()
    before, mark, blocks, paths = cx.store, next_serial(), [], []
    frozen_before, frozen_by_then = len(cx.frozen), list[v.Ref]()
    for truth, lower in ((True, then), (False, otherwise)):
        cx.store, frozen_by_then = dict(before), cx.frozen[frozen_before:]
        for ref in frozen_by_then:
            ref.is_copy = False
        with b.nested() as block, deeper(cx, "branches"), cx.holding():
            b.assume(condition, truth)
            try:
                value = unless_refused(cx, lower, truth) if cx.is_in_a_package else lower()
                paths.append(_Path(b.cursor.scope, cx.store, value))
            except PathEnded:
                pass
        blocks.append(block)
    for ref in frozen_by_then:
        ref.is_copy = True
    if len(paths) == 2:
        return _merge(cx, condition, paths, mark)
    # A side that always raises needs no merge: the other simply carries on after it.
    rest = paths[0].scope.block.ops if paths else []
    for path in paths:
        path.scope.block.ops, cx.store = [], path.store
        b.cursor.scope.known.update(path.scope.known)
    _fail_on_one_side(cx, condition, blocks)
    b.cursor.scope.block.ops += rest
    if not paths:
        raise PathEnded
    return paths[0].value


def _fail_on_one_side(cx: Context, condition: Value, blocks: Sequence[Block]) -> None:
    """An overlay's `if ...: raise ...` is a check like any other."""
    ops = [op for block in blocks for op in block.ops]
    if cx.frame.is_overlay and [(op.prim, op.args) for op in ops] == [(effects.fail, [])]:
        with b.at(b.Scope(b.cursor.scope.block)), b.located(ops[0].loc):
            effects.check(~condition if blocks[0].ops else condition, native=None, **ops[0].attrs)
    else:
        b.finish_if(condition, *blocks)


def _give_the_same_attributes(cx: Context, slot: Hashable, stores: Sequence[Store]) -> None:
    """An instance may gain some on one path only. Unlike a dict's keys, they have no order."""
    if isinstance(slot, v.Ref) and not issubclass(slot.cls, dict):
        held: list[Any] = [store.get(slot, cx.base.get(slot)) for store in stores]
        if all(isinstance(x, dict) for x in held) and held[0].keys() != held[1].keys():
            names = dict.fromkeys([*held[0], *held[1]], v.UNDEFINED)
            for store, own in zip(stores, held, strict=True):
                store[slot] = names | own


def _differs_in_length(cx: Context, slot: Hashable, stores: Sequence[Store], mark: int) -> bool:
    held = [lookup(cx, store, slot, mark) for store in stores] if isinstance(slot, v.Ref) else []
    return len({len(x) for x in held if isinstance(x, tuple | dict)}) > 1


def _settings_behind(cx: Context, condition: Value) -> list[Hashable]:
    """The keys of the integers from outside that decide it, if nothing else has a say."""
    found, keys = [condition], list[Hashable]()
    for value in (x for x in found if isinstance(x, Var)):
        if (
            value.type.is_scalar
            and value.op
            and not value.op.is_region
            and not value.op.prim.effect
        ):
            found += (arg for arg in value.op.args if arg not in found)
        elif value in cx.inputs.origins and value.type.is_scalar and not value.type.is_inexact:
            keys.append(cx.inputs.origins[value].key)
        else:
            return []
    return keys


def _merge(cx: Context, condition: Value, paths: Sequence[_Path], mark: int) -> PyValue:
    first, second = paths
    stores = first.store, second.store
    slots = [*changed_slots(cx, *stores, mark), *changed_slots(cx, second.store, first.store, mark)]
    for slot in slots:
        _give_the_same_attributes(cx, slot, stores)
    if cx.is_in_a_package and any(_differs_in_length(cx, slot, stores, mark) for slot in slots):
        ensure(cx.facts.static, *_settings_behind(cx, condition))
    merge = Merge.of(cx, [(path.store, path.value) for path in paths], slots, mark)
    if cx.is_in_a_package and merge.is_lossy:
        cx.lossy_branches.update({_side(cx, x, inside=False): condition for x in (True, False)})
    for path in paths:
        with b.at(path.scope) as block:
            block.results += merge.leaves((path.store, path.value))
    return merge.receive(b.finish_if(condition, first.scope.block, second.scope.block))


def _first_or_rest(cx: Context, choice: v.Choice, lower: Callable[[PyValue], PyValue]) -> PyValue:
    """`lower` of the first option, or else of a Choice of the others."""
    (key, option), *others = choice.options.items()

    def case(value: PyValue, step: Hashable) -> PyValue:
        with cx.setting(is_speculating=True, path=(*cx.path, step)):
            own = functools.partial(lower, usable(value))
            # A test for None has often ruled this case out already.
            return unless_refused(cx, own, "None") if value is None else own()

    if not others:
        return case(option, key)
    rest = v.Choice(choice.selector, dict(others))
    return branch(cx, choice.selector.eq(key), lambda: case(option, key), lambda: case(rest, None))


def by_cases(cx: Context, lower: Callable[..., PyValue], *values: PyValue) -> PyValue:
    """`lower(*values)`, once for each option of each Choice among them."""
    k = next((k for k, value in enumerate(values) if isinstance(value, v.Choice)), None)
    if k is None:
        return lower(*values)
    before, after = values[:k], values[k + 1 :]
    return _first_or_rest(cx, values[k], lambda own: by_cases(cx, lower, *before, own, *after))


def if_present(
    cx: Context, value: PyValue, present: Callable[[PyValue], PyValue], missing: Lazy
) -> PyValue:
    if isinstance(value, v.Choice) and v.may_be_missing(value):
        return _first_or_rest(cx, value, lambda option: if_present(cx, option, present, missing))
    return missing() if value is v.UNDEFINED else present(value)


def by_types(
    cx: Context, lower: Callable[..., PyValue], *values: PyValue, needs_digits: bool = True
) -> PyValue:
    """`lower(*values)`, once for each type that each mixed number among them may have."""
    distinct = list(dict.fromkeys(filter(mixed_numbers.is_mixed, values)))

    def chosen(*own: PyValue) -> PyValue:
        typed = dict(zip(distinct, own, strict=True))
        return lower(*(typed[x] if mixed_numbers.is_mixed(x) else x for x in values))

    return by_cases(cx, chosen, *(mixed_numbers.exact(cx, x, needs_digits) for x in distinct))


def ask_of_type(cx: Context, question: Callable[[PyValue], PyValue], value: PyValue) -> PyValue:
    """`question(value)`, where only the type of `value` counts."""
    if not mixed_numbers.is_mixed(value):
        return question(value)
    first, *others = (question(Var(of)) for of in types_in(value.alternatives))
    is_one = all(v.same(first, other) for other in others)
    return first if is_one else by_types(cx, question, value, needs_digits=False)
