"""Branches: lowers each path with its own store, and merges what differs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from s2sad.frontend.core import forms, joins, mixed_numbers
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import learn, revise
from s2sad.frontend.core.failures import PathEnded, refuse, usable
from s2sad.frontend.core.forms import Form
from s2sad.frontend.core.joins import Describer
from s2sad.frontend.core.kinds import Lazy, is_sequence
from s2sad.frontend.core.limits import deeper
from s2sad.frontend.core.number_types import types_in
from s2sad.frontend.core.values import PyValue, Store
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Value, Var, next_serial
from s2sad.primitives import effects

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


def branch(cx: Context, condition: PyValue, then: Lazy, otherwise: Lazy = lambda: None) -> PyValue:
    """Lower both sides, and return the merge of what they return."""
    condition = b.known(b.as_value(condition))
    if isinstance(condition, Const):
        return then() if condition.value else otherwise()
    before, mark, blocks, paths = cx.store, next_serial(), [], []
    for truth, lower in ((True, then), (False, otherwise)):
        cx.store = dict(before)
        with b.nested() as block, deeper(cx, "branches"), cx.holding():
            b.assume(condition, truth)
            try:
                value = lower()
                paths.append(_Path(b.cursor.scope, cx.store, value))
            except PathEnded:
                pass
        blocks.append(block)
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


def _merge(cx: Context, condition: Value, paths: Sequence[_Path], mark: int) -> PyValue:
    first, second = paths
    stores = first.store, second.store
    slots = [*changed_slots(cx, *stores, mark), *changed_slots(cx, second.store, first.store, mark)]
    describers = [Describer(cx, path.store, mark, path.value) for path in paths]
    merged: dict[Hashable, Form] = {}
    for slot in dict.fromkeys([None, *slots]):
        values = [x.value if slot is None else lookup(cx, x.store, slot, mark) for x in paths]
        left, right = (describe(value) for describe, value in zip(describers, values, strict=True))
        merged[slot] = join_slot(cx, slot, left, right, zip(values, stores, strict=True))
        for path, value in zip(paths, values, strict=True):
            with b.at(path.scope) as block:
                block.results += joins.flatten(cx, value, merged[slot], path.store)
    leaves = iter(b.finish_if(condition, first.scope.block, second.scope.block))
    cx.store = {slot: x for slot, x in first.store.items() if not _is_inner_object(slot, mark)}
    for slot, form in merged.items():
        cx.store[slot] = joins.unflatten(cx, form, leaves)
        name_after(cx, slot, cx.store[slot])
    return cx.store.pop(None)


def _first_or_rest(cx: Context, choice: v.Choice, lower: Callable[[PyValue], PyValue]) -> PyValue:
    """`lower` of the first option, or else of a Choice of the others."""
    (key, option), *others = choice.options.items()

    def case(value: PyValue, step: Hashable) -> PyValue:
        with cx.setting(is_speculating=True, path=(*cx.path, step)):
            return lower(usable(value))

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
