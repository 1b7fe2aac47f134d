"""What is stored in state in several places, or is also an argument, stays one thing there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2sad.frontend.core import (
    control,
    provenance,
)
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.values import PyValue, Store
from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases, root
from s2sad.ir.nodes import Const, Function, Value, Var
from s2sad.ir.templates import Display, Hole, Invoke, Literal, Template
from s2sad.optimize.places import Place, Places
from s2sad.primitives import effects
from s2sad.runtime.common.stored_views import sharing
from s2sad.runtime.cuda.foreign_arrays import is_on_device


@dataclass
class _Known:
    sites: dict[Hashable, int] = field(default_factory=dict)  # a number for each whole array
    places: dict[Value, Place] = field(default_factory=dict)  # of the results of derivatives


def _given_for(cx: Context, value: PyValue) -> PyValue:
    """What a derivative's parameter or its own container stands for."""
    return value.first_original() if isinstance(value, v.Ref) else provenance.given_for(cx, value)


class Storing:
    """For a `function` that has been lowered, and works on copies of the `private` arrays."""

    def __init__(self, cx: Context, function: Function, private: Iterable[Value] = ()) -> None:
        self.cx, self.function, self.aliases = cx, function, Aliases(function)
        self.copied = set(filter(self.aliases.is_written, private))

    def site_of(self, array: Value) -> int:
        sites = self.cx.notes(_Known).sites
        key = (array,) if array in self.copied else _given_for(self.cx, array)
        return sites.setdefault(key, len(sites) + 1)

    def places(self, stored: Sequence[Value], returned: Sequence[Value]) -> dict[Value, Place]:
        """Of those arrays that may share memory with a stored one, or are stored and not new."""
        known, own = self.cx.notes(_Known).places, self.function.body.all_defined()
        own.difference_update(self.function.params)
        counts = Counter(map(self.aliases.of, (*stored, *returned)))
        outer = {self.aliases.of(x) for x in self.function.body.operands() if x not in own}
        outer.update(self.aliases.of(x) for x in stored if x not in own)
        groups = {g for g in map(self.aliases.of, stored) if counts[g] > 1 or g in outer}
        places = Places(self.function, self.site_of, known)
        wanted = (x for x in (*stored, *returned) if x in known or self.aliases.of(x) in groups)
        return {x: places[x] for x in wanted}


class Changes:
    """What a function that is being differentiated has stored outside itself since `mark`."""

    def __init__(
        self, cx: Context, function: Function, before: Store, mark: int, passed: set[Value]
    ) -> None:
        self.cx, store = cx, cx.store

        def changed() -> Store:
            return {slot: store[slot] for slot in control.changed_outside(cx, before, mark)}

        self.stored, self.kept = changed(), set[Value]()
        if not self.stored:
            return
        self._storing = Storing(cx, function, (*function.params, *passed))
        seen = set[v.Ref]()
        store.update((slot, self._with_arguments(x, seen)) for slot, x in self.stored.items())
        repeated = repeated_containers(cx, tuple(changed().values()))
        made = [ref for ref in repeated if ref.origin is None and ref.serial > mark]
        for ref in made:
            ref.serial = mark  # so it keeps its identity, like one that was made before
        self.stored = changed() | {ref: store[ref] for ref in made}
        origins, held = cx.inputs.origins, cx.parts_of(tuple(self.stored.values()))
        # Arrays from outside that are stored, and stay themselves.
        self.kept = {x for x in _arrays_in(held) if x in origins and x not in passed}

    def places(self, returned: list[Value], stored: list[Value]) -> tuple[Any, ...]:
        """For the positions among these results of those that may share: (position, place)."""
        if not _arrays_in(stored):
            return ()
        found = self._storing.places(_arrays_in(stored), _arrays_in(returned))
        results = enumerate((*returned, *stored))
        return tuple((k, _plain(found[x])) for k, x in results if x in found)

    def _with_arguments(self, value: PyValue, seen: set[v.Ref]) -> PyValue:
        """`value`, with the caller's own containers for the copies of them that are unchanged."""
        cx = self.cx
        if isinstance(value, v.Ref):
            if self._is_intact(value, original := _given_for(cx, value)):
                return original
            if value not in seen and value in cx.store:
                seen.add(value)
                cx.store[value] = self._with_arguments(cx.store[value], seen)
        elif isinstance(value, v.Choice | tuple | dict):
            items = [self._with_arguments(part, seen) for part in v.inner_values(value)]
            return v.with_inner_values(value, items)
        return value

    def _is_intact(self, copy: PyValue, original: PyValue) -> bool:
        cx = self.cx
        if isinstance(copy, v.Ref):
            is_copy = copy is not original and _given_for(cx, copy) is original
            contents = (cx.read(ref) for ref in (copy, original))
            return is_copy and self._is_intact(next(contents), next(contents))
        if (parts := v.split(copy)) and (others := v.split(original)):
            pairs = zip(parts[1], others[1], strict=False)
            return parts[0] == others[0] and all(self._is_intact(*pair) for pair in pairs)
        is_written = v.is_array(copy) and copy in self._storing.copied
        return not is_written and v.same(_given_for(cx, copy), original)


def _arrays_in(values: Iterable[PyValue]) -> list[Value]:
    return list(filter(v.is_array, values))


def _held(value: PyValue) -> Iterator[v.Ref]:
    """The containers in `value` itself, and not those inside them."""
    if isinstance(value, v.Ref):
        yield value
    elif isinstance(value, v.Choice):
        yield from {ref: None for option in value.options.values() for ref in _held(option)}
    else:
        for part in v.inner_values(value):
            yield from _held(part)


def repeated_containers(cx: Context, stored: PyValue) -> list[v.Ref]:
    """Those that `stored` holds in more than one place."""
    counts = Counter(_held(stored))
    for ref in cx.objects_in(stored):
        counts.update(_held(cx.read(ref)))
    kinds = Counter((ref.cls, ref.site) for ref in counts if ref.is_copy and ref.origin is None)
    if any(kinds[kind] > 1 for kind in cx.stored_twice):
        refuse(
            "one container is stored in two places, on only some paths",
            "store a copy in one of them, or store it after the branch or the loop",
        )
    return [ref for ref, count in counts.items() if count > 1]


def receive(cx: Context, results: Sequence[Value], places: Iterable[tuple[int, Any]]) -> None:
    """Take note of the places that a derivative has given for some of its `results`."""
    wholes = dict[Hashable, Value]()
    wholes.update((site, x) for x, site in cx.notes(_Known).sites.items() if isinstance(x, Var))
    for position, (*numbers, strides, iterations) in places:
        place = Place.of(list(map(b.as_value, (*numbers, *strides, *iterations))), len(strides))
        cx.notes(_Known).places[array := results[position]] = place
        if cx.is_in_users_code and isinstance(place.site, Const):  # what follows has copies
            other = wholes.get(place.site.value)
            if other is None or other not in cx.inputs.origins:
                other = wholes.setdefault((place.site.value,), array)
            if root(other) is not array:
                is_outermost = b.cursor.scope.parent is None and not cx.is_repeating
                is_relinked = is_outermost and other in cx.inputs.origins
                effects.copied_view(array, other, part=None, is_relinked=is_relinked)


def relinking(
    entry: Function, exporter: Exporter, first_stored: int, with_result: bool
) -> list[tuple[tuple[int, ...], Template]]:
    """The step that replaces some of the program's arrays by ones that share as they should."""
    cx, operands = exporter.cx, list(exporter.operands)
    inputs, sites = cx.inputs, cx.notes(_Known).sites
    if not (stored := _arrays_in(operands[first_stored:])):
        return []
    storing = Storing(cx, entry)
    # A result is not for a later call to write into.
    with_result &= not any(storing.aliases.is_written(p.var) for p in inputs.parameters)
    places = storing.places(stored, _arrays_in(operands[:first_stored]) if with_result else [])
    chosen = [
        k for k, x in enumerate(operands) if x in places and (with_result or k >= first_stored)
    ]
    groups = [k for k in chosen if k >= first_stored], [k for k in chosen if k < first_stored]
    given = {
        sites[p.var]: exporter(p.var)
        for p in inputs.parameters
        if p.var in sites and _is_taken_as_it_is(p.example, p.var)
    }
    if len(chosen) < 2 and not (chosen and given):
        return []

    def member(k: int) -> Template:
        site, is_whole, offset, strides, iterations = places[operands[k]]
        place = (site, *iterations), is_whole, offset, strides
        return Display(tuple, (Hole(k), exporter(_plain(place))))

    arguments = [Display(list, tuple(map(member, group))) for group in groups]
    call = Invoke(
        Literal(sharing), (Display(dict, tuple(given.values()), tuple(given)), *arguments)
    )
    return [((*groups[0], *groups[1]), call)]


def _plain(numbers: PyValue) -> PyValue:
    return tuple(map(_plain, numbers)) if isinstance(numbers, tuple) else v.known(numbers)


def _is_taken_as_it_is(example: Any, var: Var) -> bool:
    return is_on_device(example) or (
        isinstance(example, np.ndarray) and example.dtype == var.type.dtype
    )
