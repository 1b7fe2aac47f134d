"""Lists and dicts. A list has a fixed length until it is found to grow on only some paths."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend import (
    arithmetic,
    calls,
    control,
    demands,
    dicts,
    entry_types,
    forms,
    handlers,
    histories,
    iterables,
    iteration,
    objects,
    outside,
    subscripts,
    tables,
    texts,
)
from s2sad.frontend import values as v
from s2sad.frontend.registry import method, native, takes_choices
from s2sad.frontend.state import Restart, computed, fail, here, refuse, require, trace
from s2sad.ir import builder as b
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Value, Var
from s2sad.ir.types import WEAK, Type, promote
from s2sad.primitives import arrays, effects, lists

_LONGEST_FIXED = 256


def new_list(items: Sequence[Any]) -> Any:
    current = trace()
    site = here("list")
    if site not in current.facts.growing:
        ref = v.Ref(list, site)
        current.inputs.loops_around[site] = len(current.loops)
        current.store[ref] = tuple(items)
        return ref
    records = lists.new(fields=tuple(forms.leaf_types(current.facts.growing[site])) or (WEAK["b"],))
    assert isinstance(records, Var)
    made = v.GrowingList(records, site)
    for item in items:
        append(made, item)
    return made


def fix_length(site: Any) -> None:
    """Start again and unroll the loops that fill the list from `site`, unless that was tried."""
    current = trace()
    if site in current.facts.growing and site not in current.inputs.uses.fixed_lists:
        current.inputs.uses.fixed_lists.add(site)
        del current.facts.growing[site]
        _forget_lists_holding(site)
        raise Restart


def _unroll_loops_filling(target: v.Ref) -> None:
    current = trace()
    if not isinstance(target.site, v.Site) or target.site not in current.inputs.uses.fixed_lists:
        return
    for site, trips in current.loops[current.inputs.loops_around.get(target.site, 0) :]:
        try:
            is_short = trips is not None and demands.static(trips) <= _LONGEST_FIXED
        except UnsupportedError:  # it may follow the length of another list
            for other in list(current.facts.growing):
                fix_length(other)
            return
        if is_short:
            current.facts.unrolled.add(site)
            raise Restart


def new_dict(items: dict[Any, Any], cls: type = dict, site: Any = None) -> v.Ref:
    ref = v.Ref(cls, site if isinstance(site, v.Factory) else None)
    current, place = trace(), here("dict")
    current.inputs.made_at[ref], current.inputs.loops_around[place] = place, len(current.loops)
    late = current.inputs.uses.late_keys.get(place) or ()
    current.store[ref] = items | {key: v.UNDEFINED for key in late if key not in items}
    return ref


def entries(ref: v.Ref) -> dict[Any, Any]:
    """A dict's or an instance's contents by key. Those first set in a loop may be UNDEFINED."""
    found: dict[Any, Any] = control.usable(trace().read(ref))
    return found


def if_present(value: Any, present: Callable[[Any], Any], missing: Callable[[], Any]) -> Any:
    if may_be_missing(value) and value is not v.UNDEFINED:
        return control.dispatch(lambda option: if_present(option, present, missing), value)
    return missing() if value is v.UNDEFINED else present(value)


def may_be_missing(value: Any) -> bool:
    options = value.options.values() if isinstance(value, v.Choice) else (value,)
    return any(option is v.UNDEFINED for option in options)


def put(ref: v.Ref, key: Any, value: Any) -> None:
    current, contents = trace(), entries(ref)
    place, late = current.inputs.made_at.get(ref), current.inputs.uses.late_keys
    is_late = place is not None and len(current.loops) > current.inputs.loops_around[place]
    if is_late and key not in contents and (keys := late.get(place, ())) is not None:
        late[place] = (*keys, key)  # so that the loop finds the same keys on every trip
        raise Restart
    replace(ref, contents | {key: value})


def is_list(value: Any) -> bool:
    return isinstance(value, v.Ref) and value.cls is list


def is_dict(value: Any) -> bool:
    return isinstance(value, v.Ref) and issubclass(value.cls, dict)


def is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | v.GrowingList | v.Listed) or is_list(value)


def held(ref: v.Ref) -> Any:
    contents = trace().read(ref)
    if contents is v.UNREAD:
        histories.note_reading(ref)
    inputs = trace().inputs
    if inputs.uses.late_keys.get(inputs.made_at.get(ref)):  # which keys there are matters after all
        inputs.uses.late_keys[inputs.made_at[ref]] = None
        raise Restart
    if isinstance(contents, dict) and any(map(may_be_missing, contents.values())):
        contents = forms.UNSTABLE
    return control.usable(contents)


def replace(ref: Any, contents: Any) -> None:
    if not isinstance(ref, v.Ref):
        make_editable(ref)
    if ref.is_copy:
        fix_length(trace().inputs.listed_in.get(ref))
        refuse(
            "this object is changed, but has several names that cannot be kept in step",
            "make a new one instead of changing it",
        )
    trace().store[ref] = contents


def make_editable(sequence: Any) -> NoReturn:
    """Start again with this list's items held one by one, if that can be done."""
    current = trace()
    if isinstance(sequence, v.GrowingList):
        fix_length(sequence.site)
    elif isinstance(sequence, v.Listed):
        array = root(sequence.array)
        while array in current.inputs.aliases:
            array = root(current.sources[array][0])
        origin = current.inputs.origins.get(array) if isinstance(array, Var) else None
        if origin is not None and origin.key not in current.facts.static:
            current.facts.static.add(origin.key)
            raise Restart
    refuse("a list whose length is only known at run time cannot be changed so", "use an array")


def key_of(value: Any, role: str = "a dict's key") -> Any:
    """`value` as the plain Python value that it hashes and compares as."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [key_of(item, role) for item in value])
    if texts.is_text(value):
        return texts.spelled_out(value)
    if isinstance(value, v.External):
        return trace().inputs.pin(value.origin, value.target)
    if isinstance(value, v.Ref | v.Compound):
        refuse(f"{role} must be a number, a string or a tuple of them")
    return demands.static(value, role)


def snapshot(value: Any) -> Any:
    """`value` as it is now, for showing later."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(snapshot, value))
    if is_list(value):
        made = v.Ref(list)
        trace().store[made] = snapshot(held(value))
        return made
    if is_dict(value):
        return new_dict({key: snapshot(item) for key, item in held(value).items()}, value.cls)
    return arrays.copy(value) if v.is_array(value) else value


def parts_of(value: Any) -> Iterator[Any]:
    """`value`, and all that it holds."""
    seen: set[v.Ref] = set()
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, v.Ref):
            if item in seen:
                continue
            seen.add(item)
            waiting.append(trace().read(item))
        elif isinstance(item, v.Choice):
            waiting += item.options.values()
        elif parts := forms.split(item):
            waiting += parts[1]
        yield item


def objects_in(value: Any) -> Iterator[v.Ref]:
    """Every list, dict and instance that `value` is or holds."""
    return (part for part in parts_of(value) if isinstance(part, v.Ref))


def mapping(value: Any) -> dict[Any, Any]:
    if isinstance(value, v.Ref | v.External) and (keys := objects.special(value, "keys")):
        return {
            key_of(key): subscripts.read(value, key) for key in iteration.items(calls.call(keys))
        }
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
    if isinstance(value, v.Table):
        return tables.length(value)
    if isinstance(value, v.Range):
        return iterables.range_length(value)
    if v.is_array(value) and value.type.rank:
        return v.known(b.dims(value)[0])
    if histories.is_history(value):
        return histories.length(value)
    if is_list(value) or is_dict(value):
        return len(held(value))
    if isinstance(value, v.View):
        return length(value.source)
    if isinstance(value, v.Ref | v.External | tuple) and (
        measure := objects.special(value, "__len__")
    ):
        return calls.call(measure)
    if isinstance(value, tuple) or v.is_static(value):
        return computed(len, value)
    fail(TypeError(f"object of type '{objects.type_of_value(value).__name__}' has no len()"))


def _forget_lists_holding(site: v.Site) -> None:
    """The type of the list from `site` has changed, and so has that of any list of such lists."""
    growing = trace().facts.growing
    for outer, form in growing.items():
        if outer != site and forms.Fixed(site) in forms.subforms(form):
            growing[outer] = forms.NOTHING
            _forget_lists_holding(outer)


def _record(target: v.GrowingList, item: Any) -> list[Value]:
    current = trace()
    known_form = current.facts.growing[target.site]
    form = forms.join(known_form, forms.erased_but_starts(item))
    if not forms.is_portable(form) or forms.Fixed(forms.UNSTABLE) in forms.subforms(form):
        fix_length(target.site)
        refuse("a list that grows in a loop can hold only numbers, arrays and containers of them")
    if form != known_form:
        current.facts.growing[target.site] = form
        _forget_lists_holding(target.site)
        raise Restart
    for ref in objects_in(item):  # the list takes their contents, and would miss a later change
        ref.is_copy, current.inputs.listed_in[ref] = True, target.site
    return forms.flatten(item, form, current.store) or [b.as_value(False)]


def _from_record(source: v.GrowingList, record: Sequence[Value]) -> Any:
    form = trace().facts.growing[source.site]
    if form == forms.NOTHING:
        fail(IndexError("list index out of range"))
    item = forms.unflatten(form, iter(record))
    trace().inputs.listed_in.update(dict.fromkeys(objects_in(item), source.site))
    return item


def entry(source: v.GrowingList | v.Listed, position: Any) -> Any:
    """The item at a position that is in range."""
    if isinstance(source, v.Listed) and source.row:
        return v.Listed(subscripts.read(source.array, position), source.row)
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
    form = trace().facts.growing[source.site]
    is_mixed = isinstance(form, forms.Union) and all(
        isinstance(x, forms.Leaf) for x in form.options
    )
    if not (is_mixed or isinstance(form, forms.Leaf | forms.Fixed)):
        fix_length(source.site)
        refuse("a list that grows in a loop can be returned only if it holds numbers or arrays")

    def check_shape(item: Callable[[], Any]) -> None:
        for own, first in zip(
            *(b.dims(entry_types.widened(x)) for x in (item(), entry(source, 0))), strict=True
        ):
            reason = "a list that grows in a loop can be returned only with arrays of one shape"
            handlers.refuse_unless(own.eq(first), reason)

    if any(of.is_array for of in source.records.type.fields or ()):
        iteration.for_each(source, check_shape)
    return calls.call(np.array, [source, entry_types.widest(source)])


def entry_model(source: v.GrowingList) -> Value:
    """An empty array with the dtype and rank that the entries would have as one array."""
    form, rank = trace().facts.growing[source.site], 1
    while isinstance(form, forms.Boxed | forms.Branching):
        rank += isinstance(form, forms.Branching)
        parts = form.parts if isinstance(form, forms.Branching) else (form.contents,)
        match form:
            case forms.Branching((v.GrowingList, v.Site() as inner)):
                parts = (trace().facts.growing[inner],)
        form = forms.NOTHING
        for part in parts:
            form = forms.join(form, part)
    if isinstance(form, forms.Union) and all(isinstance(x, forms.Leaf) for x in form.options):
        kinds = forms.leaf_types(form)[1:]
        if len({of.ndim for of in kinds}) == 1:
            form = forms.Leaf(Type(promote(*kinds), kinds[0].ndim))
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
    item = texts.spelled_out(item) if texts.is_text(item) else item
    if is_dict(container):
        return dicts.find(container, item, lambda: False, lambda _: True)
    if v.is_static(container) and v.is_static(item):
        return computed(lambda: item in container)
    if v.is_object(container) or isinstance(container, v.Table):
        return outside.call(container, [item], method="__contains__")
    if isinstance(container, v.Ref | v.External) and (
        test := objects.special(container, "__contains__")
    ):
        return arithmetic.truth(calls.call(test, [item]))
    if v.is_array(container):
        return calls.call(np.any, [arithmetic.binary("eq", container, item)])

    if isinstance(container := iterables.opened(container), v.Iterator):  # it stops at a match
        return calls.call(any, [iterables.iterator(map, v.Partial(_matches, (item,)), container)])

    def step(found: Any, candidate: Any) -> Any:
        return found is True or arithmetic.truth(
            v.known(b.as_value(found) | _matches(item, candidate()))
        )

    return iteration.fold(container, False, step)


@native
def _matches(item: Any, other: Any) -> Any:
    is_itself = other is item and not v.is_number(item)
    return is_itself or arithmetic.truth(arithmetic.binary("eq", other, item))


@method(list, "append")
@takes_choices
@native
def append(target: Any, item: Any) -> None:
    if isinstance(target, v.Choice):
        control.dispatch(append, target, item)
    elif isinstance(target, v.GrowingList):
        lists.push(target.records, *_record(target, item))
    elif not isinstance(target, v.Ref):
        histories.note_adding(target)
        make_editable(target)
    elif not histories.add(target, item):
        _unroll_loops_filling(target)
        replace(target, (*held(target), item))


@method(list, "extend")
@native
def extend(target: Any, more: Any) -> None:
    if isinstance(more, v.GrowingList) and more.site == getattr(target, "site", None):
        more = iteration.to_list(more)  # it may be the target itself
    iteration.for_each(
        tuple(held(more)) if is_list(more) else more, lambda item: append(target, item())
    )


def pop_last(target: v.GrowingList) -> Any:
    require(lists.length(target.records) > 0, IndexError, "pop from empty list")
    return _from_record(target, b.emit(lists.pop, [target.records]))


def edit(target: Any, change: Any, *args: Any) -> Any:
    """Apply a real list's or dict's method to a copy of the contents."""
    contents = held(target) if isinstance(target, v.Ref) else ()
    edited = dict(contents) if isinstance(contents, dict) else list(contents)
    replace(target, contents)
    result = computed(change, edited, *args)
    replace(target, edited if isinstance(edited, dict) else tuple(edited))
    return result


@method(list, "copy")
@native
def copy_list(source: Any) -> Any:
    return iteration.to_list(source)
