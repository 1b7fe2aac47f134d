"""Finds the forms of values, joins them where paths meet, and moves values in and out of them.

Numbers of different types join to a mixed number, containers of one shape part by part, and
anything else to a union.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from s2sad.frontend.core import mixed_numbers, number_types
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.forms import (
    NOTHING,
    UNSETTLED,
    Boxed,
    Branching,
    Fixed,
    Form,
    Leaf,
    Union,
    subforms,
)
from s2sad.frontend.core.mixed_numbers import MixedVar
from s2sad.frontend.core.number_types import Option, Options
from s2sad.frontend.core.values import PyValue, Store
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Const, Value, Var
from s2sad.primitives.functions import where

_MOST_OPTIONS, _DEEPEST = 8, 40
EVERYTHING = -math.inf  # a mark before which nothing was made


class Describer:
    """Finds forms. What was made after `mark` will be out of reach, so cannot be fixed."""

    def __init__(self, cx: Context, store: Store, mark: float, extra: PyValue = None) -> None:
        self.cx, self.store, self.mark, self.extra = cx, store, mark, extra
        self.erases, self.keeps_starts = mark == EVERYTHING, False

    @functools.cached_property
    def _names(self) -> Counter[v.Ref]:
        found = [self.extra, *self.cx.operands, *self.store.values()]
        for value in found:
            found += v.inner_values(value)
        return Counter(value for value in found if isinstance(value, v.Ref))

    def __call__(self, value: PyValue, depth: int = 0) -> Form:
        if depth > _DEEPEST:
            return UNSETTLED
        if isinstance(value, Var):
            return leaf_for(value) if value.serial > self.mark else Fixed(value)
        if self.erases and isinstance(value, v.NUMBERS) and not isinstance(value, bool):
            is_kept = self.keeps_starts and type(value) in (int, float) and value in (0, 1)
            return Leaf(types.type_of(value), (Option.of(Const(value)),) if is_kept else ())
        if isinstance(value, v.Choice):
            return join_all(self.cx, (self(option, depth + 1) for option in value.options.values()))
        if isinstance(value, v.Ref):
            return self._object(value, depth)
        if (parts := v.split(value)) is not None:
            return Branching(parts[0], tuple(self(part, depth + 1) for part in parts[1]))
        return Fixed(value)

    def _object(self, ref: v.Ref, depth: int) -> Form:
        is_frozen = getattr(getattr(ref.cls, "__dataclass_params__", None), "frozen", False)
        is_alone = not self.erases and ref.origin is None and self._names[ref] <= 1
        is_local = self.erases or (ref.origin is None and ref.serial > self.mark)
        if not (is_local or is_alone or is_frozen):
            return Fixed(ref)
        if is_local and not (is_alone or is_frozen):
            holders = (slot for slot, value in self.store.items() if value is ref)
            if sum(isinstance(slot, v.OutsideSlot) for slot in holders) > 1:
                self.cx.stored_twice.add((ref.cls, ref.site))
        inner = self(self.cx.contents(ref, self.store), depth + 1)
        boxed = Boxed(ref.kind_of_copy, ref.cls, inner, ref.is_copy or not is_alone, ref.site)
        return boxed if is_local else Fixed(ref, boxed)


def erased(cx: Context, value: PyValue, keeps_starts: bool = False) -> Form:
    """The form of `value` with every number, array and object's contents left open.

    With `keeps_starts`, 0 and 1 are remembered: they mix with floats at no cost.
    """
    describe = Describer(cx, cx.store, EVERYTHING)
    describe.keeps_starts = keeps_starts
    return describe(value)


def leaves_of(cx: Context, value: PyValue) -> list[Value]:
    """Every number and array in `value`."""
    return flatten(cx, value, erased(cx, value), cx.store)


def leaf_for(value: Value) -> Leaf:
    return Leaf(value.type, value.alternatives if isinstance(value, MixedVar) else ())


def _options(form: Form) -> Options:
    if isinstance(form, Leaf):
        return form.options or (Option(form.type),)
    if isinstance(form, Fixed) and isinstance(form.value, (Var, *v.NUMBERS)):
        return mixed_numbers.options_of(b.as_value(form.value))
    return ()


def _common_leaf(cx: Context, options: Options) -> Leaf | None:
    first, *others = kinds = number_types.types_in(options)
    if not others:
        return Leaf(first)
    if all(of.is_scalar for of in kinds) and not cx.in_kernel:  # Numba unifies those
        carrier = number_types.carrier_for(options)
        return Leaf(carrier, options) if carrier else None
    common = types.join(first, others[0]) if len(others) == 1 else None
    return Leaf(common) if common else None


def _unify(cx: Context, first: Form, second: Form) -> Form | None:
    """One form for both, if there is one that needs no selector."""
    if first == second and not isinstance(first, Branching | Boxed):
        return first
    left, right = _options(first), _options(second)
    if left and right:
        return _common_leaf(cx, number_types.gathered((*left, *right)))
    first, second = (f.contents or f if isinstance(f, Fixed) else f for f in (first, second))
    if isinstance(first, Branching) and isinstance(second, Branching) and first.tag == second.tag:
        pairs = zip(first.parts, second.parts, strict=True)
        return Branching(first.tag, tuple(join(cx, *pair) for pair in pairs))
    if isinstance(first, Boxed) and isinstance(second, Boxed) and first.cls is second.cls:
        inner, is_copy = _unify(cx, first.contents, second.contents), first.is_copy | second.is_copy
        return inner and dataclasses.replace(first, contents=inner, is_copy=is_copy)
    return None


def join(cx: Context, first: Form, second: Form) -> Form:
    if NOTHING in (first, second):
        return second if first == NOTHING else first
    if UNSETTLED in (first, second):
        return UNSETTLED
    options = list(first.options if isinstance(first, Union) else [first])
    for new in second.options if isinstance(second, Union) else [second]:
        for position, old in enumerate(options):
            if (unified := _unify(cx, old, new)) is not None:
                options[position] = unified
                break
        else:
            options.append(new)
    if len(options) > _MOST_OPTIONS and not all(isinstance(option, Fixed) for option in options):
        return UNSETTLED
    return options[0] if len(options) == 1 else Union(tuple(options))


def join_all(cx: Context, forms: Iterable[Form]) -> Form:
    joined: Form = NOTHING
    for form in forms:
        joined = join(cx, joined, form)
    return joined


def _has_selector(cx: Context, form: Form) -> bool:
    is_tagged = isinstance(form, Leaf) and mixed_numbers.is_tagged(cx, form.options)
    return is_tagged or isinstance(form, Union)


def _slots(cx: Context, form: Form) -> Iterator[tuple[Form, types.Type | None]]:
    """Each IR value's part of `form`, and its type. A selector or a tag has none."""
    for part in subforms(form):
        if isinstance(part, Leaf):
            yield part, part.type
        if _has_selector(cx, part):
            yield part, None


def leaf_types(cx: Context, form: Form) -> list[types.Type]:
    return [types.INT if of is None else of for _, of in _slots(cx, form)]


def tag_places(cx: Context, form: Form) -> list[bool]:
    """For each leaf, whether it is the tag of a mixed number."""
    return [isinstance(part, Leaf) and of is None for part, of in _slots(cx, form)]


def variables_for(cx: Context, form: Form, name: str | None = None) -> list[Var]:
    found: list[Var] = []
    for part in subforms(form):
        selectors = [Var(types.INT, name and f"{name}_kind")] if _has_selector(cx, part) else []
        if isinstance(part, Leaf) and part.options:
            found.append(MixedVar(part.type, name, part.options, next(iter(selectors), None)))
        elif isinstance(part, Leaf):
            found.append(Var(part.type, name))
        found += selectors
    return found


def _placeholder(part: Form, of: types.Type | None) -> Value:
    if of is not None:
        return b.placeholder(of)
    return Const(number_types.code(part.options[0].type) if isinstance(part, Leaf) else 0)


def flatten(cx: Context, value: PyValue, form: Form, store: Store) -> list[Value]:
    """The IR values that carry `value`, whose own form `form` includes."""
    if isinstance(form, Fixed):
        return []
    if value is v.NEVER:
        return [_placeholder(*slot) for slot in _slots(cx, form)]
    if isinstance(form, Union):
        return _flatten_union(cx, value, form, store)
    if isinstance(value, v.Choice):
        return _each_option(value, lambda option: flatten(cx, option, form, store))
    if isinstance(form, Leaf):
        carrier = b.convert(b.as_value(mixed_numbers.carrier_of(value)), form.type)
        tags = [mixed_numbers.tag_of(cx, b.as_value(value))] if _has_selector(cx, form) else []
        return [carrier, *tags]
    if isinstance(form, Boxed):
        return flatten(cx, cx.contents(value, store), form.contents, store)
    pairs = zip(v.inner_values(value), form.parts, strict=True)
    return [leaf for part, inner in pairs for leaf in flatten(cx, part, inner, store)]


def _each_option(choice: v.Choice, build: Callable[[PyValue], list[Value]]) -> list[Value]:
    (key, option), *others = choice.options.items()
    if not others:
        return build(option)
    rest, is_first = v.Choice(choice.selector, dict(others)), choice.selector.eq(key)
    return b.branch(is_first, lambda: build(option), lambda: _each_option(rest, build))


def _accepts(cx: Context, form: Form, value: PyValue, store: Store) -> bool:
    if isinstance(form, Fixed):
        return v.same(form.value, value)
    if isinstance(form, Leaf):
        return isinstance(value, (Var, *v.NUMBERS)) and _unify(cx, form, Fixed(value)) == form
    if isinstance(form, Boxed):
        is_kind = isinstance(value, v.Ref) and value.cls is form.cls
        return is_kind and _accepts(cx, form.contents, cx.contents(value, store), store)
    return isinstance(form, Branching) and (v.split(value) or (None,))[0] == form.tag


def _flatten_union(cx: Context, value: PyValue, form: Union, store: Store) -> list[Value]:
    def position(option: PyValue) -> int:
        fitting = [k for k, own in enumerate(form.options) if _accepts(cx, own, option, store)]
        return min(fitting, key=lambda k: not isinstance(form.options[k], Fixed), default=0)

    choice = value if isinstance(value, v.Choice) else v.Choice(Const(0), {0: value})
    places = {key: position(option) for key, option in choice.options.items()}
    held = {places[key]: option for key, option in choice.options.items()}
    if len(held) < len(places) or v.has_choice(*held.values()):
        return _each_option(choice, lambda option: flatten(cx, option, form, store))
    selector = choice.selector
    if len(places) == 1 or any(key != place for key, place in places.items()):
        *earlier, (_, last) = places.items()
        selector = Const(last)
        for key, place in earlier:
            selector = where(choice.selector.eq(key), place, selector)
    groups = (flatten(cx, held.get(k, v.NEVER), own, store) for k, own in enumerate(form.options))
    return [selector, *(leaf for group in groups for leaf in group)]


def unflatten(cx: Context, form: Form, leaves: Iterator[Value]) -> PyValue:
    """The inverse of `flatten`. New objects go into the current store."""
    match form:
        case Fixed(value):
            return value
        case Leaf(_, ()):
            return v.known(next(leaves))
        case Leaf(_, (only,)):
            next(leaves)
            return v.known(only.constant)
        case Leaf(_, kinds):
            carrier, tag = next(leaves), next(leaves) if _has_selector(cx, form) else None
            return mixed_numbers.mixed(carrier, kinds, tag)
        case Branching(shape, parts):
            return v.assemble(shape, [unflatten(cx, part, leaves) for part in parts])
        case Boxed(kind, cls, inner, is_copy, site):
            ref = kind(cls, site, is_copy=is_copy)
            cx.store[ref] = unflatten(cx, inner, leaves)
            return ref
    selector = next(leaves)
    options = {k: unflatten(cx, option, leaves) for k, option in enumerate(form.options)}
    return options[selector.value] if isinstance(selector, Const) else v.Choice(selector, options)
