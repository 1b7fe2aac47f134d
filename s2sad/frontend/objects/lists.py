"""Lists. One has a fixed length until it is found to grow on only some paths."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend.arrays import entry_types
from s2sad.frontend.core import control, demands, forms, host, iteration, joins, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import learn
from s2sad.frontend.core.failures import computed, fail, refuse, refuse_unless, require
from s2sad.frontend.core.iteration import CHANGED_LENGTH
from s2sad.frontend.core.kinds import ASK_THE_HOST, Indexable, Lazy
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.objects.mutable import Mutable
from s2sad.frontend.objects.sequences import Indexed, Sequence
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Op, Value, Var
from s2sad.ir.templates import Template
from s2sad.ir.types import INT, WEAK, Type, promote
from s2sad.primitives import arrays, lists

_LONGEST_FIXED = 256


def new_list(cx: Context, items: Iterable[PyValue] = ()) -> AnyList:
    site = cx.here("list")
    if site not in cx.facts.growing:
        ref = List(list, site)
        cx.loop_depths[site], cx.store[ref] = len(cx.loops), tuple(items)
        return ref
    fields = tuple(joins.leaf_types(cx, cx.facts.growing[site])) or (WEAK["b"],)
    made = GrowingList(lists.new(fields=fields), site)
    for item in items:
        made.append(cx, item)
    return made


def to_list(cx: Context, iterable: PyValue) -> AnyList:
    result = new_list(cx)
    iteration.for_each(cx, iterable, lambda item: result.append(cx, item()))
    return result


def picked(cx: Context, sequence: Indexed, index: slice) -> AnyList:
    """A slice of something whose length only the run may know."""
    positions = operations.item(cx, arrays.arange(sequence.length(cx)), index)
    result, source = new_list(cx), sequence.indexable(cx)
    iteration.for_each(cx, positions, lambda k: result.append(cx, source.item(b.convert(k(), INT))))
    return result


def note_adding(cx: Context, origin: Origin | None) -> None:
    """Start again with the list from `origin` as one that is only added to, if it may be."""
    if origin is not None and origin.key not in cx.facts.append_only | cx.facts.read_lists:
        learn(cx.facts.append_only, origin.key)


class AnyList(Sequence):
    holds_items = True

    def python_type(self) -> type:
        return list

    def attribute(self, cx: Context, name: str) -> PyValue:
        found = super().attribute(cx, name)
        if found is ASK_THE_HOST and self.python_type() is list:
            refuse(f"the method `{name}` of a list is not supported")
        return found

    def editable(self, cx: Context) -> List:
        """Start again with the items held one by one, if they are not and can be."""
        refuse("a list whose length is only known at run time cannot be changed so", "use an array")

    def append(self, cx: Context, item: PyValue) -> None:
        self.editable(cx).append(cx, item)

    def extend(self, cx: Context, more: PyValue) -> None:
        if isinstance(more, GrowingList) and more.site == getattr(self, "site", None):
            more = to_list(cx, more)  # it may be this list itself
        more = more.held(cx) if isinstance(more, List) else more
        iteration.for_each(cx, more, lambda item: self.append(cx, item()))

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        self.editable(cx).set_item(cx, index, value)

    def joined(self, cx: Context, other: PyValue) -> PyValue:
        result = to_list(cx, self)
        result.extend(cx, other)
        return result

    def repeated(self, cx: Context, count: PyValue) -> PyValue:
        result, counted = new_list(cx), operations.call(cx, range, [count])
        iteration.for_each(cx, counted, lambda _: result.extend(cx, self))
        return result

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        if name == "add":
            self.extend(cx, operand)
        else:
            own, result = self.editable(cx), operations.binary(cx, name, target, operand)
            if not isinstance(result, AnyList):  # as for `[1.0] *= array`
                return result
            own.replace(cx, result.editable(cx).held(cx))
        return target

    def _export_copy(self, exporter: Exporter, entries: Var) -> Template:
        """For a host call that may change it, which is then checked not to have."""
        assert exporter.list_copies is not None
        exporter.list_copies.append((host.call(exporter.cx, list, [entries]), entries))
        return exporter(exporter.list_copies[-1][0])


class List(Mutable, AnyList):
    """Its contents are a tuple."""

    def editable(self, cx: Context) -> List:
        return self

    def like(self, cx: Context, contents: Any) -> AnyList:
        return new_list(cx, contents)

    def edit(self, cx: Context, change: Callable[..., Any], *args: Any) -> PyValue:
        """Apply a real list's method to a copy of the contents."""
        edited = list(self.held(cx))
        result = computed(change, edited, *args)
        self.replace(cx, tuple(edited))
        return result

    def append(self, cx: Context, item: PyValue) -> None:
        note_adding(cx, self.origin)
        if self.site in cx.facts.fixed_lists:
            self._unroll_loops_filling(cx)
        self.replace(cx, (*self.held(cx), item))

    def _unroll_loops_filling(self, cx: Context) -> None:
        for site, length in cx.loops[cx.loop_depths.get(self.site, 0) :]:
            try:
                is_short = length is not None and demands.static(cx, length) <= _LONGEST_FIXED
            except UnsupportedError:  # it may follow the length of another list
                for other in list(cx.facts.growing):
                    cx.facts.fix_length(other)
                return
            if is_short:
                learn(cx.facts.unrolled, site)

    def length(self, cx: Context) -> PyValue:
        return len(self.held(cx))

    def indexable(self, cx: Context) -> Indexable:
        count = len(self.held(cx))

        def require_same_length() -> None:
            if len(self.held(cx)) != count:
                refuse(CHANGED_LENGTH, "loop over a copy, or count with `while`")

        def current_item(k: int) -> PyValue:
            require_same_length()
            return self.held(cx)[k]

        return Indexable(count, current_item, count, finish=require_same_length)

    def sliced(self, cx: Context, index: slice) -> PyValue:
        items, known = self.held(cx), demands.static(cx, index, "a slice of a tuple or list")
        return new_list(cx, computed(operator.getitem, items, known))

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        if isinstance(index, slice):
            new = iteration.items(cx, value)  # which may change the list
            self.edit(cx, operator.setitem, demands.static(cx, index, "a slice of a list"), new)
            return
        items, position = self.held(cx), self.checked_position(cx, index)
        if isinstance(position, int):
            self.edit(cx, operator.setitem, position, value)
            return

        def updated(k: int, old: PyValue) -> PyValue:
            is_here = position.eq(k) | position.eq(k - len(items))
            return control.branch(cx, is_here, lambda: value, lambda: old)

        self.replace(cx, tuple(updated(k, old) for k, old in enumerate(items)))

    def as_plain(self, cx: Context) -> Any:
        items = operations.as_plain(cx, self.held(cx))
        return items if items is v.NEVER else list(items)

    def snapshot(self, cx: Context) -> PyValue:
        made = List(list)
        cx.store[made] = operations.snapshot(cx, self.held(cx))
        return made

    def rebuilt(self, exporter: Exporter) -> Template:
        return exporter.display(list, self.held(exporter.cx))


@dataclass(frozen=True, eq=False)
class GrowingList(v.Compound, AnyList):
    """A list whose length only the run knows. The form of its entries is on record for `site`."""

    records: Value
    site: v.Site
    counts_from_end = True

    @property
    def variant(self) -> v.Site:
        return self.site

    def entry_form(self, cx: Context) -> forms.Form:
        return cx.facts.growing[self.site]

    def with_fixed_length(self, cx: Context) -> PyValue:
        cx.facts.fix_length(self.site)
        return self

    def editable(self, cx: Context) -> List:
        cx.facts.fix_length(self.site)
        return super().editable(cx)

    def _record(self, cx: Context, item: PyValue) -> list[Value]:
        form = joins.join(cx, self.entry_form(cx), joins.erased(cx, item, keeps_starts=True))
        if not forms.is_settled(form):
            cx.facts.fix_length(self.site)
            refuse(
                "a list that grows in a loop can hold only numbers, arrays and containers of them"
            )
        if form != self.entry_form(cx):
            cx.facts.widen_entries(self.site, form)
        for ref in cx.objects_in(item):  # the list takes their contents, and would miss a change
            ref.is_copy, ref.listed_in = True, self.site
        return joins.flatten(cx, item, form, cx.store) or [b.as_value(False)]

    def _from_record(self, cx: Context, record: list[Value]) -> PyValue:
        if self.entry_form(cx) == forms.NOTHING:
            fail(IndexError("list index out of range"))
        item = joins.unflatten(cx, self.entry_form(cx), iter(record))
        for ref in cx.objects_in(item):
            ref.listed_in = self.site
        return item

    def _entry(self, cx: Context, position: PyValue) -> PyValue:
        return self._from_record(cx, b.emit(lists.get, [self.records, position]))

    def append(self, cx: Context, item: PyValue) -> None:
        lists.push(self.records, *self._record(cx, item))

    def pop_last(self, cx: Context) -> PyValue:
        require(self.length(cx) > 0, IndexError, "pop from empty list")
        return self._from_record(cx, b.emit(lists.pop, [self.records]))

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        if isinstance(index, slice):
            self.editable(cx)
        lists.put(self.records, self.checked_position(cx, index), *self._record(cx, value))

    def sliced(self, cx: Context, index: slice) -> PyValue:
        return picked(cx, self, index)

    def length(self, cx: Context) -> Value:
        return lists.length(self.records)

    def is_identical(self, cx: Context, other: PyValue) -> PyValue:
        if not isinstance(other, GrowingList):
            return NotImplemented
        if self.records is not other.records:
            refuse("`is` between lists that grow is not supported")
        return True

    def indexable(self, cx: Context) -> Indexable:
        return Indexable(self.length(cx), lambda k: self._entry(cx, k))

    def watched(self, cx: Context) -> Indexable:
        length = self.length(cx)

        def require_same_length() -> None:
            refuse_unless(self.length(cx).eq(length), CHANGED_LENGTH)

        def item(k: PyValue) -> PyValue:
            require_same_length()
            return self._entry(cx, k)

        return Indexable(length, item, finish=require_same_length)

    def after_loop(self, cx: Context, source: Indexable, ops: list[Op]) -> None:
        def may_resize(op: Op) -> bool:
            resizes = op.prim in (lists.push, lists.pop) and op.args[0].type == self.records.type
            return resizes or op.is_call

        if any(map(may_resize, Block(ops=ops).walk())):
            refuse_unless(self.length(cx).eq(source.length), CHANGED_LENGTH)

    def stacked(self, cx: Context) -> PyValue:
        """The entries as one array."""
        form = self.entry_form(cx)
        if not (_is_union_of_leaves(form) or isinstance(form, forms.Leaf | forms.Fixed)):
            cx.facts.fix_length(self.site)
            refuse("a list that grows in a loop can be returned only if it holds numbers or arrays")

        def check_shape(item: Lazy) -> None:
            entries = item(), self._entry(cx, 0)
            reason = "a list that grows in a loop can be returned only with arrays of one shape"
            for pair in zip(*(b.dims(entry_types.widened(cx, x)) for x in entries), strict=True):
                refuse_unless(pair[0].eq(pair[1]), reason)

        if any(of.is_array for of in self.records.type.fields or ()):
            iteration.for_each(cx, self, check_shape)
        return operations.call(cx, np.array, [self, entry_types.widest(cx, self)])

    def entry_model(self, cx: Context) -> Value:
        """An empty array with the dtype and rank that the entries would have as one array."""
        form, rank = self.entry_form(cx), 1
        while isinstance(form, forms.Boxed | forms.Branching):
            rank += isinstance(form, forms.Branching)
            parts = form.parts if isinstance(form, forms.Branching) else (form.contents,)
            match form:
                case forms.Branching((_, v.Site() as inner)):
                    parts = (cx.facts.growing[inner],)
            form = joins.join_all(cx, parts)
        kinds = joins.leaf_types(cx, form)[1:] if _is_union_of_leaves(form) else []
        if len({of.ndim for of in kinds}) == 1:
            form = forms.Leaf(Type(promote(*kinds), kinds[0].ndim))
        if isinstance(form, forms.Union):
            refuse("the entries of this list differ in kind, so they cannot become one array")
        if isinstance(form, forms.Fixed):
            form = forms.Leaf(WEAK["b" if isinstance(form.value, bool) else "f"])
        return arrays.allocate(*[0] * (rank + form.type.rank), dtype=form.type.dtype, zeroed=False)

    def export(self, exporter: Exporter) -> Template:
        entries = self.stacked(exporter.cx)
        is_watched = exporter.list_copies is not None
        return (
            self._export_copy(exporter, entries) if is_watched else exporter.call(list, [entries])
        )


def _is_union_of_leaves(form: forms.Form) -> bool:
    return isinstance(form, forms.Union) and all(isinstance(x, forms.Leaf) for x in form.options)
