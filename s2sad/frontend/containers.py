"""Lists and dicts. A list has a fixed length until it is found to grow on only some paths."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.frontend import arithmetic, calls, control, demands, forms, iteration, objects, outside
from s2sad.frontend import values as v
from s2sad.frontend.registry import method, native
from s2sad.frontend.state import Restart, computed, fail, here, refuse, require, trace
from s2sad.ir import builder as b
from s2sad.ir.nodes import Value, Var
from s2sad.ir.types import WEAK
from s2sad.primitives import arrays, effects, lists


def new_list(items: Sequence[Any]) -> Any:
    current = trace()
    site = here("list")
    if site not in current.facts.growing:
        ref = v.Ref(list, site)
        current.store[ref] = tuple(items)
        return ref
    records = lists.new(fields=tuple(forms.leaf_types(current.facts.growing[site])) or (WEAK["b"],))
    assert isinstance(records, Var)
    made = v.GrowingList(records, site)
    for item in items:
        append(made, item)
    return made


def new_dict(items: dict[Any, Any], cls: type = dict) -> v.Ref:
    ref = v.Ref(cls)
    trace().store[ref] = dict(items)
    return ref


def is_list(value: Any) -> bool:
    return isinstance(value, v.Ref) and value.cls is list


def is_dict(value: Any) -> bool:
    return isinstance(value, v.Ref) and issubclass(value.cls, dict)


def is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | v.GrowingList | v.Listed) or is_list(value)


def held(ref: v.Ref) -> Any:
    return control.usable(trace().read(ref))


def replace(ref: Any, contents: Any) -> None:
    if not isinstance(ref, v.Ref):
        refuse("this list cannot be changed in this way", "use an array")
    if ref.is_copy:
        refuse(
            "this object is changed, but has had several names across a branch, a loop or a recursive call",
            "make a new one instead of changing it",
        )
    trace().store[ref] = contents


def mapping(value: Any) -> dict[Any, Any]:
    if not is_dict(value):
        fail(TypeError(f"'{objects.type_of_value(value).__name__}' object is not a mapping"))
    contents: dict[Any, Any] = held(value)
    return contents


def as_plain(value: Any) -> Any:
    """A real Python value equal to `value`, or NEVER if only the run knows it."""
    if isinstance(value, tuple) or is_list(value):
        items = [as_plain(item) for item in (value if isinstance(value, tuple) else held(value))]
        if any(item is v.NEVER for item in items):
            return v.NEVER
        return tuple.__new__(type(value), items) if isinstance(value, tuple) else items
    if isinstance(value, v.Range) and v.is_static((value.start, value.stop, value.step)):
        return range(value.start, value.stop, value.step)
    return value if v.is_static(value) else v.NEVER


def length(value: Any) -> Any:
    if isinstance(value, v.GrowingList):
        return lists.length(value.records)
    if isinstance(value, v.Listed):
        return v.known(b.dims(value.array)[0])
    if isinstance(value, v.Range):
        return iteration.range_length(value)
    if v.is_array(value) and value.type.rank:
        return v.known(b.dims(value)[0])
    if is_list(value) or is_dict(value):
        return len(held(value))
    if isinstance(value, v.Ref | v.External) and (measure := objects.special(value, "__len__")):
        return calls.call(measure)
    if isinstance(value, tuple) or v.is_static(value):
        return computed(len, value)
    fail(TypeError(f"object of type '{objects.type_of_value(value).__name__}' has no len()"))


def _record(target: v.GrowingList, item: Any) -> list[Value]:
    current = trace()
    known_form = current.facts.growing[target.site]
    form = forms.join(known_form, forms.erased(item))
    if not forms.is_portable(form) or forms.Fixed(forms.UNSTABLE) in forms.subforms(form):
        refuse("a list that grows in a loop can hold only numbers, arrays and containers of them")
    if form != known_form:
        current.facts.growing[target.site] = form
        raise Restart
    return forms.flatten(item, form, current.store) or [b.as_value(False)]


def _from_record(source: v.GrowingList, record: Sequence[Value]) -> Any:
    form = trace().facts.growing[source.site]
    if form == forms.NOTHING:
        fail(IndexError("list index out of range"))
    return forms.unflatten(form, iter(record))


def entry(source: v.GrowingList | v.Listed, position: Any) -> Any:
    """The item at a position that is in range."""
    if isinstance(source, v.Listed):
        return b.convert(arrays.load(source.array, position), WEAK[source.array.type.kind])
    return _from_record(source, b.emit(lists.get, [source.records, position]))


def set_entry(target: v.GrowingList, position: Any, item: Any) -> None:
    lists.put(target.records, position, *_record(target, item))


def checked_position(sequence: Any, index: Any) -> Any:
    position = demands.integer(index, TypeError("list indices must be integers or slices"))
    effects.check_index(position, length(sequence), native=None)
    return position


def stacked(source: v.GrowingList) -> Any:
    """The entries of a list as one array."""
    if not isinstance(trace().facts.growing[source.site], forms.Leaf | forms.Fixed):
        refuse("a list that grows in a loop can be returned only if it holds numbers or arrays")
    return calls.call(np.array, [source])


def entry_model(source: v.GrowingList) -> Value:
    """An empty array with the dtype and rank that the entries would have as one array."""
    form, rank = trace().facts.growing[source.site], 1
    while isinstance(form, forms.Boxed | forms.Branching):
        rank += isinstance(form, forms.Branching)
        form = (
            form.contents
            if isinstance(form, forms.Boxed)
            else functools.reduce(forms.join, form.parts, forms.NOTHING)
        )
    if isinstance(form, forms.Union):
        refuse("the entries of this list differ in kind, so they cannot become one array")
    of = (
        form.type
        if isinstance(form, forms.Leaf)
        else WEAK["b" if isinstance(form.value, bool) else "f"]
    )
    return arrays.allocate(*[0] * (rank + of.rank), dtype=of.dtype, zeroed=False)


def contains(container: Any, item: Any) -> Any:
    if control.has_choice(container, item):
        return control.dispatch(contains, container, item)
    if v.is_static(container) and v.is_static(item):
        return computed(lambda: item in container)
    if v.is_object(container):
        return outside.call(container, [item], method="__contains__")
    if isinstance(container, v.Ref | v.External) and (
        test := objects.special(container, "__contains__")
    ):
        return arithmetic.truth(calls.call(test, [item]))
    if v.is_array(container):
        return calls.call(np.any, [arithmetic.binary("eq", container, item)])

    def step(found: Any, candidate: Any) -> Any:
        equal = arithmetic.truth(arithmetic.binary("eq", candidate(), item))
        return arithmetic.truth(v.known(b.as_value(found) | equal))

    return iteration.fold(container, False, step)


@method(list, "append")
@native
def append(target: Any, item: Any) -> None:
    if isinstance(target, v.GrowingList):
        lists.push(target.records, *_record(target, item))
    else:
        replace(target, (*held(target), item) if isinstance(target, v.Ref) else None)


@method(list, "extend")
@native
def extend(target: Any, more: Any) -> None:
    iteration.for_each(
        tuple(held(more)) if is_list(more) else more, lambda item: append(target, item())
    )


@method(list, "pop")
@native
def pop(target: Any, index: Any = -1) -> Any:
    if isinstance(target, v.GrowingList):
        if demands.static(index, "the position to pop") != -1:
            refuse("a list that grows in a loop can only be popped at its end")
        require(lists.length(target.records) > 0, IndexError, "pop from empty list")
        return _from_record(target, b.emit(lists.pop, [target.records]))
    return _edit(target, list.pop, demands.static(index, "the position to pop"))


def _edit(target: Any, change: Any, *args: Any) -> Any:
    """Apply a real list's or dict's method to a copy of the contents."""
    contents = held(target) if isinstance(target, v.Ref) else ()
    edited = dict(contents) if isinstance(contents, dict) else list(contents)
    replace(target, contents)
    result = computed(change, edited, *args)
    replace(target, edited if isinstance(edited, dict) else tuple(edited))
    return result


@method(list, "insert")
@native
def insert(target: Any, index: Any, item: Any) -> None:
    _edit(target, list.insert, demands.static(index, "the position to insert at"), item)


@method(list, "reverse")
@native
def reverse(target: Any) -> None:
    _edit(target, list.reverse)


@method(list, "copy")
@native
def copy_list(source: Any) -> Any:
    return iteration.to_list(source)


@method(dict, "copy")
@native
def copy_dict(source: v.Ref) -> Any:
    return new_dict(held(source), source.cls)


@method(dict, "keys")
@native
def keys(source: v.Ref) -> Any:
    return tuple(held(source))


@method(dict, "values")
@native
def values(source: v.Ref) -> Any:
    return tuple(held(source).values())


@method(dict, "items")
@native
def pairs(source: v.Ref) -> Any:
    return tuple(held(source).items())


@method(dict, "get")
@native
def lookup(source: v.Ref, key: Any, default: Any = None) -> Any:
    return find(source, key, lambda: default)


def find(source: v.Ref, key: Any, missing: Any) -> Any:
    """The value at `key`, which may be a number that only the run knows, or else `missing()`."""
    contents = held(source)
    if not isinstance(key, Var):
        key = demands.static(key, "a dict's key")
        return contents[key] if computed(contents.__contains__, key) else missing()

    def search(candidates: list[Any]) -> Any:
        if not candidates:
            return missing()
        return control.branch(
            key.eq(candidates[0]), lambda: contents[candidates[0]], lambda: search(candidates[1:])
        )

    return search([candidate for candidate in contents if v.is_number(candidate)])


@method(dict, "pop")
@native
def pop_key(target: v.Ref, key: Any, *default: Any) -> Any:
    return _edit(target, dict.pop, demands.static(key, "a dict's key"), *default)


@method(dict, "setdefault")
@native
def set_default(target: v.Ref, key: Any, default: Any = None) -> Any:
    return _edit(target, dict.setdefault, demands.static(key, "a dict's key"), default)


@method(dict, "update")
@native
def update(target: v.Ref, other: Any = (), /, **more: Any) -> None:
    if is_dict(other):
        new = held(other)
    else:
        couples = (iteration.unpack(pair, 2, None) for pair in iteration.items(other))
        new = {demands.static(key, "a dict's key"): value for key, value in couples}
    replace(target, held(target) | new | more)


for _function in (append, insert, lookup):
    _function.takes_choices = True  # type: ignore[attr-defined]
