"""What is stored in state in several places, or is also an argument, stays one thing there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from s2sad.frontend import containers, control, forms, outside
from s2sad.frontend import values as v
from s2sad.frontend.state import Store, refuse, trace
from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases, root
from s2sad.ir.nodes import Const, Function, Value, Var
from s2sad.ir.templates import Display, Hole, Invoke, Literal, Template
from s2sad.optimize.places import Place, Places
from s2sad.primitives import effects
from s2sad.runtime.common.stored_views import sharing
from s2sad.runtime.cuda.foreign_arrays import is_on_device


def _given_for(value: Any) -> Any:
    """What a derivative's parameter or its own container stands for."""
    current = trace()
    while isinstance(value, Var | v.Ref):
        if value in current.inputs.aliases:
            value = current.sources[value][0]
        elif value in current.inputs.copies:
            value = current.inputs.copies[value]
        else:
            break
    return value


class Storing:
    """For a `function` that has been lowered, and works on copies of the `private` arrays."""

    def __init__(self, function: Function, private: Iterable[Value] = ()) -> None:
        self.function, self.aliases = function, Aliases(function)
        self.copied = set(filter(self.aliases.is_written, private))

    def site_of(self, array: Value) -> int:
        sites = trace().inputs.array_sites
        key = (array,) if array in self.copied else _given_for(array)
        return sites.setdefault(key, len(sites) + 1)

    def places(self, stored: Sequence[Value], returned: Sequence[Value]) -> dict[Value, Place]:
        """Of those arrays that may share memory with a stored one, or are stored and not new."""
        known, own = trace().inputs.places, self.function.body.all_defined()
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

    def __init__(self, function: Function, before: Store, mark: int, passed: set[Value]) -> None:
        store = trace().store

        def changed() -> Store:
            slots = control.changed_slots(before, store, mark)
            return {x: store[x] for x in slots if not isinstance(x, tuple) or x in before}

        self.stored, self.kept = changed(), set[Value]()
        if not self.stored:
            return
        self._storing = Storing(function, (*function.params, *passed))
        seen = set[v.Ref]()
        store.update((slot, self._with_arguments(x, seen)) for slot, x in self.stored.items())
        repeated = repeated_containers(tuple(changed().values()))
        made = [ref for ref in repeated if ref.origin is None and ref.serial > mark]
        for ref in made:
            ref.serial = mark  # so it keeps its identity, like one that was made before
        self.stored = changed() | {ref: store[ref] for ref in made}
        origins, held = trace().inputs.origins, containers.parts_of(tuple(self.stored.values()))
        # Arrays from outside that are stored, and stay themselves.
        self.kept = {x for x in _arrays_in(held) if x in origins and x not in passed}

    def places(self, returned: list[Value], stored: list[Value]) -> tuple[Any, ...]:
        """For the positions among these results of those that may share: (position, place)."""
        if not _arrays_in(stored):
            return ()
        found = self._storing.places(_arrays_in(stored), _arrays_in(returned))
        results = enumerate((*returned, *stored))
        return tuple((k, _plain(found[x])) for k, x in results if x in found)

    def _with_arguments(self, value: Any, seen: set[v.Ref]) -> Any:
        """`value`, with the caller's own containers for the copies of them that are unchanged."""
        if isinstance(value, v.Ref):
            if self._is_intact(value, original := _given_for(value)):
                return original
            if value not in seen and value in trace().store:
                seen.add(value)
                trace().store[value] = self._with_arguments(trace().store[value], seen)
        elif isinstance(value, v.Choice):
            options = {k: self._with_arguments(x, seen) for k, x in value.options.items()}
            if any(options[k] is not x for k, x in value.options.items()):
                return v.Choice(value.selector, options)
        elif isinstance(value, tuple | dict) and (parts := forms.split(value)):
            items = [self._with_arguments(part, seen) for part in parts[1]]
            if any(new is not old for new, old in zip(items, parts[1], strict=True)):
                return forms.assemble(parts[0], items)
        return value

    def _is_intact(self, copy: Any, original: Any) -> bool:
        if isinstance(copy, v.Ref):
            is_copy = copy is not original and _given_for(copy) is original
            contents = (trace().read(ref) for ref in (copy, original))
            return is_copy and self._is_intact(next(contents), next(contents))
        if (parts := forms.split(copy)) and (others := forms.split(original)):
            pairs = zip(parts[1], others[1], strict=False)
            return parts[0] == others[0] and all(self._is_intact(*pair) for pair in pairs)
        is_written = v.is_array(copy) and copy in self._storing.copied
        return not is_written and v.same(_given_for(copy), original)


def _arrays_in(values: Iterable[Any]) -> list[Value]:
    return list(filter(v.is_array, values))


def _held(value: Any) -> Iterator[v.Ref]:
    """The containers in `value` itself, and not those inside them."""
    if isinstance(value, v.Ref):
        yield value
    elif isinstance(value, v.Choice):
        yield from {ref: None for option in value.options.values() for ref in _held(option)}
    elif parts := forms.split(value):
        for part in parts[1]:
            yield from _held(part)


def repeated_containers(stored: Any) -> list[v.Ref]:
    """Those that `stored` holds in more than one place."""
    counts = Counter(_held(stored))
    for ref in containers.objects_in(stored):
        counts.update(_held(trace().read(ref)))
    kinds = Counter((ref.cls, ref.site) for ref in counts if ref.is_copy and ref.origin is None)
    if any(kinds[kind] > 1 for kind in trace().inputs.stored_twice):
        refuse(
            "one container is stored in two places, on only some paths",
            "store a copy in one of them, or store it after the branch or the loop",
        )
    return [ref for ref, count in counts.items() if count > 1]


def receive(results: Sequence[Value], places: Iterable[tuple[int, Any]]) -> None:
    """Take note of the places that a derivative has given for some of its `results`."""
    current, wholes = trace(), dict[Hashable, Value]()
    wholes.update((site, x) for x, site in current.inputs.array_sites.items() if isinstance(x, Var))
    for position, (*numbers, strides, trips) in places:
        place = Place.of(list(map(b.as_value, (*numbers, *strides, *trips))), len(strides))
        current.inputs.places[array := results[position]] = place
        if current.is_in_users_code and isinstance(place.site, Const):  # what follows has copies
            other = wholes.get(place.site.value)
            if other is None or other not in current.inputs.origins:
                other = wholes.setdefault((place.site.value,), array)
            if root(other) is not array:
                is_outermost = b.cursor.scope.parent is None and not current.is_repeating
                is_relinked = is_outermost and other in current.inputs.origins
                effects.copied_view(array, other, part=None, is_relinked=is_relinked)


def relinking(
    entry: Function, exporter: outside.Exporter, first_stored: int, with_result: bool
) -> list[tuple[tuple[int, ...], Template]]:
    """The step that replaces some of the program's arrays by ones that share as they should."""
    inputs, operands = trace().inputs, list(exporter.operands)
    if not (stored := _arrays_in(operands[first_stored:])):
        return []
    storing = Storing(entry)
    # A result is not for a later call to write into.
    with_result &= not any(storing.aliases.is_written(p.var) for p in inputs.parameters)
    places = storing.places(stored, _arrays_in(operands[:first_stored]) if with_result else [])
    chosen = [
        k for k, x in enumerate(operands) if x in places and (with_result or k >= first_stored)
    ]
    groups = [k for k in chosen if k >= first_stored], [k for k in chosen if k < first_stored]
    given = {
        inputs.array_sites[p.var]: exporter(p.var)
        for p in inputs.parameters
        if p.var in inputs.array_sites and _is_taken_as_it_is(p.example, p.var)
    }
    if len(chosen) < 2 and not (chosen and given):
        return []

    def member(k: int) -> Template:
        site, is_whole, offset, strides, trips = places[operands[k]]
        place = (site, *trips), is_whole, offset, strides
        return Display(tuple, (Hole(k), exporter(_plain(place))))

    arguments = [Display(list, tuple(map(member, group))) for group in groups]
    call = Invoke(
        Literal(sharing), (Display(dict, tuple(given.values()), tuple(given)), *arguments)
    )
    return [((*groups[0], *groups[1]), call)]


def _plain(numbers: Any) -> Any:
    return tuple(map(_plain, numbers)) if isinstance(numbers, tuple) else v.known(numbers)


def _is_taken_as_it_is(example: Any, var: Var) -> bool:
    return is_on_device(example) or (
        isinstance(example, np.ndarray) and example.dtype == var.type.dtype
    )
