"""The structure of a value, for carrying it out of a branch, round a loop or through a call.

A form says what is fixed and which IR values make up the rest. Forms join where paths meet;
numbers of different types join to a blend (see `blends`). Values of unrelated kinds join to a
union, and are told apart at run time by a selector.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from s2sad.frontend import blends
from s2sad.frontend.state import Store, trace
from s2sad.frontend.values import (
    NEVER,
    NUMBERS,
    Choice,
    Closure,
    Compound,
    External,
    GrowingList,
    Listed,
    Poison,
    Ref,
    Scope,
    Table,
    known,
    same,
)
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Const, Value, Var
from s2sad.primitives.functions import where

_MOST_OPTIONS, _DEEPEST = 8, 40
EVERYTHING = -math.inf  # a mark before which nothing was made
UNSTABLE = Poison(
    "this value changes its structure from one path or trip to the next",
    "keep a tuple's length and a dict's keys fixed, or collect values in a list or an array",
)


@dataclass(frozen=True, eq=False)
class Fixed:
    value: Any
    # For an object that has no other name: the form to use if it meets a different object.
    contents: Form | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and same(self.value, other.value)

    def __hash__(self) -> int:
        return 0


@dataclass(frozen=True)
class Leaf:
    type: types.Type
    options: blends.Options = ()  # of a blend, whose carrier has the `type`; or one constant


@dataclass(frozen=True)
class Branching:
    """A container. `tag` and the parts are all it takes to assemble one."""

    tag: Hashable
    parts: tuple[Form, ...]


@dataclass(frozen=True)
class Boxed:
    """A mutable object, carried by its contents."""

    cls: type
    contents: Form
    is_copy: bool
    site: Hashable = dataclasses.field(compare=False)


@dataclass(frozen=True)
class Union:
    options: tuple[Form, ...]


Form = Fixed | Leaf | Branching | Boxed | Union
NOTHING = Fixed(NEVER)


def split(value: Any) -> tuple[Any, tuple[Any, ...]] | None:
    if isinstance(value, tuple):
        return (type(value), len(value)), value
    if isinstance(value, dict):
        return (dict, tuple(value)), tuple(value.values())
    if isinstance(value, slice):
        return (slice, None), (value.start, value.stop, value.step)
    if isinstance(value, Compound):
        identity: Any = value.site if isinstance(value, GrowingList) else None
        identity = (value.node, value.scope) if isinstance(value, Closure) else identity
        identity = value.kind if isinstance(value, Table) else identity
        identity = value.row if isinstance(value, Listed) else identity
        return (type(value), identity), tuple(
            getattr(value, f.name) for f in dataclasses.fields(value)
        )
    return None


def assemble(tag: Any, parts: Iterable[Any]) -> Any:
    cls, detail = tag
    if cls is dict:
        return dict(zip(detail, parts, strict=True))
    return tuple.__new__(cls, parts) if issubclass(cls, tuple) else cls(*parts)


def contents(ref: Ref, store: Store) -> Any:
    return store[ref] if ref in store else trace().base[ref]


class Describer:
    """Finds forms. What was made after `mark` will be out of reach, so cannot be fixed."""

    def __init__(self, store: Store, mark: float, extra: Any = None) -> None:
        self.store, self.mark, self.extra = store, mark, extra
        self.erases, self.keeps_starts = mark == EVERYTHING, False

    @functools.cached_property
    def _names(self) -> Counter[Ref]:
        counts: Counter[Ref] = Counter()
        waiting = [self.extra, *trace().operands, *self.store.values()]
        while waiting:
            value = waiting.pop()
            if isinstance(value, Ref):
                counts[value] += 1
            elif isinstance(value, Choice):
                waiting += value.options.values()
            elif parts := split(value):
                waiting += parts[1]
        return counts

    def __call__(self, value: Any, depth: int = 0) -> Form:
        if depth > _DEEPEST:
            return Fixed(UNSTABLE)
        if isinstance(value, Var):
            return leaf_for(value) if value.serial > self.mark else Fixed(value)
        if self.erases and isinstance(value, NUMBERS) and not isinstance(value, bool):
            is_kept = self.keeps_starts and type(value) in (int, float) and value in (0, 1)
            return Leaf(types.type_of(value), blends.options_of(Const(value)) if is_kept else ())
        if isinstance(value, Choice):
            return functools.reduce(
                join, (self(option, depth + 1) for option in value.options.values())
            )
        if isinstance(value, Ref):
            return self._object(value, depth)
        if (parts := split(value)) is not None:
            return Branching(parts[0], tuple(self(part, depth + 1) for part in parts[1]))
        return Fixed(value)

    def _object(self, ref: Ref, depth: int) -> Form:
        is_frozen = getattr(getattr(ref.cls, "__dataclass_params__", None), "frozen", False)
        is_alone = not self.erases and ref.origin is None and self._names[ref] <= 1
        is_local = self.erases or (ref.origin is None and ref.serial > self.mark)
        if not (is_local or is_alone or is_frozen):
            return Fixed(ref)
        if is_local and not (is_alone or is_frozen):
            holders = trace().holders
            if sum(self.store.get(slot) is ref for slot in holders) > 1:
                trace().inputs.stored_twice.add((ref.cls, ref.site))
        inner = self(contents(ref, self.store), depth + 1)
        boxed = Boxed(ref.cls, inner, ref.is_copy or not is_alone, ref.site)
        return boxed if is_local else Fixed(ref, boxed)


def erased(value: Any) -> Form:
    """The form of `value` with every number, array and object's contents left open."""
    return Describer(trace().store, EVERYTHING)(value)


def erased_but_starts(value: Any) -> Form:
    """As `erased`, but 0 and 1 are remembered: they blend with floats at no cost."""
    describe = Describer(trace().store, EVERYTHING)
    describe.keeps_starts = True
    return describe(value)


def leaf_for(value: Value) -> Leaf:
    blend = blends.blend_of(value)
    return Leaf(value.type, blend.options if blend else ())


def _options(form: Form) -> blends.Options:
    if isinstance(form, Leaf):
        return form.options or (blends.Option(form.type),)
    is_operand = isinstance(form, Fixed) and isinstance(form.value, (Var, *NUMBERS))
    return (
        blends.options_of(b.as_value(form.value)) if isinstance(form, Fixed) and is_operand else ()
    )


def _common_leaf(options: blends.Options) -> Leaf | None:
    first, *others = kinds = blends.types_in(options)
    if not others:
        return Leaf(first)
    if all(of.is_scalar for of in kinds) and not trace().in_kernel:  # Numba unifies those
        carrier = blends.carrier_for(options)
        return Leaf(carrier, options) if carrier else None
    common = types.join(first, others[0]) if len(others) == 1 else None
    return Leaf(common) if common else None


def _blend(first: Form, second: Form) -> Form | None:
    """One form for both, if there is one that needs no selector."""
    if first == second and not isinstance(first, Branching | Boxed):
        return first
    left, right = _options(first), _options(second)
    if left and right:
        return _common_leaf(blends.gathered((*left, *right)))
    first, second = (f.contents or f if isinstance(f, Fixed) else f for f in (first, second))
    if isinstance(first, Branching) and isinstance(second, Branching) and first.tag == second.tag:
        return Branching(first.tag, tuple(map(join, first.parts, second.parts)))
    if isinstance(first, Boxed) and isinstance(second, Boxed) and first.cls is second.cls:
        inner = _blend(first.contents, second.contents)
        return inner and Boxed(first.cls, inner, first.is_copy or second.is_copy, first.site)
    return None


def join(first: Form, second: Form) -> Form:
    if NOTHING in (first, second):
        return second if first == NOTHING else first
    if Fixed(UNSTABLE) in (first, second):
        return Fixed(UNSTABLE)
    options = list(first.options if isinstance(first, Union) else [first])
    for new in second.options if isinstance(second, Union) else [second]:
        for position, old in enumerate(options):
            if (blended := _blend(old, new)) is not None:
                options[position] = blended
                break
        else:
            options.append(new)
    if len(options) > _MOST_OPTIONS and not all(isinstance(option, Fixed) for option in options):
        return Fixed(UNSTABLE)
    return options[0] if len(options) == 1 else Union(tuple(options))


def subforms(form: Form) -> Iterator[Form]:
    """`form` and all within it, in the order of their leaves."""
    yield form
    match form:
        case Branching(_, parts) | Union(parts):
            for part in parts:
                yield from subforms(part)
        case Boxed(_, inner):
            yield from subforms(inner)


def leaf_types(form: Form) -> list[types.Type]:
    return [types.INT if of is None else of for _, of in _slots(form)]


def tag_places(form: Form) -> list[bool]:
    """For each leaf, whether it is the tag of a blend."""
    return [isinstance(part, Leaf) and of is None for part, of in _slots(form)]


def _slots(form: Form) -> Iterator[tuple[Form, types.Type | None]]:
    """Each IR value's part of `form`, and its type. A selector or a tag has none."""
    for part in subforms(form):
        if isinstance(part, Leaf):
            yield part, part.type
        if _has_selector(part):
            yield part, None


def _has_selector(form: Form) -> bool:
    return isinstance(form, Union) or (isinstance(form, Leaf) and blends.is_tagged(form.options))


def is_portable(form: Form) -> bool:
    """Whether `form` means the same on another attempt at lowering."""
    fixed = (part.value for part in subforms(form) if isinstance(part, Fixed))
    return not any(isinstance(value, Var | Ref | Scope | External) for value in fixed)


def _placeholders(form: Form) -> list[Value]:
    return [
        b.placeholder(of)
        if of
        else Const(blends.code(part.options[0].type) if isinstance(part, Leaf) else 0)
        for part, of in _slots(form)
    ]


def flatten(value: Any, form: Form, store: Store) -> list[Value]:
    """The IR values that carry `value`, whose own form `form` includes."""
    if isinstance(form, Fixed):
        return []
    if value is NEVER:
        return _placeholders(form)
    if isinstance(form, Union):
        return _flatten_union(value, form, store)
    if isinstance(value, Choice):
        return _by_cases(value, lambda option: flatten(option, form, store))
    if isinstance(form, Leaf):
        carrier = b.convert(b.as_value(blends.carrier_of(value)), form.type)
        return [carrier, blends.tag_of(b.as_value(value))] if _has_selector(form) else [carrier]
    if isinstance(form, Boxed):
        return flatten(contents(value, store), form.contents, store)
    parts = split(value)
    assert parts is not None
    return [
        leaf
        for part, inner in zip(parts[1], form.parts, strict=True)
        for leaf in flatten(part, inner, store)
    ]


def _by_cases(choice: Choice, build: Callable[[Any], list[Value]]) -> list[Value]:
    (key, option), *others = choice.options.items()
    if not others:
        return build(option)
    rest = Choice(choice.selector, dict(others))
    return b.branch(choice.selector.eq(key), lambda: build(option), lambda: _by_cases(rest, build))


def _accepts(form: Form, value: Any, store: Store) -> bool:
    if isinstance(form, Fixed):
        return same(form.value, value)
    if isinstance(form, Leaf):
        return isinstance(value, (Var, *NUMBERS)) and _blend(form, Fixed(value)) == form
    if isinstance(form, Boxed):
        is_kind = isinstance(value, Ref) and value.cls is form.cls
        return is_kind and _accepts(form.contents, contents(value, store), store)
    return isinstance(form, Branching) and (split(value) or (None,))[0] == form.tag


def _flatten_union(value: Any, form: Union, store: Store) -> list[Value]:
    def position(option: Any) -> int:
        fitting = [
            k for k, candidate in enumerate(form.options) if _accepts(candidate, option, store)
        ]
        return min(fitting, key=lambda k: not isinstance(form.options[k], Fixed), default=0)

    choice = value if isinstance(value, Choice) else Choice(Const(0), {0: value})
    places = {key: position(option) for key, option in choice.options.items()}
    held = {places[key]: option for key, option in choice.options.items()}
    if len(held) < len(places) or any(isinstance(option, Choice) for option in held.values()):
        return _by_cases(choice, lambda option: flatten(option, form, store))
    selector = choice.selector
    if len(places) == 1 or any(key != place for key, place in places.items()):
        *earlier, (_, last) = places.items()
        selector = Const(last)
        for key, place in earlier:
            selector = where(choice.selector.eq(key), place, selector)
    leaves = (flatten(held.get(k, NEVER), option, store) for k, option in enumerate(form.options))
    return [selector, *(leaf for group in leaves for leaf in group)]


def unflatten(form: Form, leaves: Iterator[Value]) -> Any:
    """The inverse of `flatten`. New objects go into the current store."""
    match form:
        case Fixed(value):
            return value
        case Leaf(_, ()):
            return known(next(leaves))
        case Leaf(_, (only,)):
            next(leaves)
            return known(only.constant)
        case Leaf(_, kinds):
            return blends.blended(
                next(leaves), kinds, next(leaves) if _has_selector(form) else None
            )
        case Branching(tag, parts):
            return assemble(tag, [unflatten(part, leaves) for part in parts])
        case Boxed(cls, inner, is_copy, site):
            ref = Ref(cls, site, is_copy=is_copy)
            trace().store[ref] = unflatten(inner, leaves)
            return ref
    selector = next(leaves)
    options = {k: unflatten(option, leaves) for k, option in enumerate(form.options)}
    return options[selector.value] if isinstance(selector, Const) else Choice(selector, options)


def variables_for(form: Form, name: str | None = None) -> list[Var]:
    slots = list(_slots(form))
    found = [Var(of, name) if of else Var(types.INT, name and f"{name}_kind") for _, of in slots]
    for k, (part, of) in enumerate(slots):
        if of and isinstance(part, Leaf) and part.options:
            blends.declare(found[k], part.options, found[k + 1] if _has_selector(part) else None)
    return found
