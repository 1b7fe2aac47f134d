"""The dtype that NumPy finds for a sequence with blends in it, which only the run may know."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from s2sad.frontend import (
    arithmetic,
    blend_uses,
    blends,
    containers,
    control,
    derivatives,
    forms,
    iteration,
)
from s2sad.frontend import values as v
from s2sad.frontend.state import trace
from s2sad.ir import builder as b
from s2sad.ir.types import DType, Type


def _in_form(form: forms.Form) -> Iterator[set[DType]]:
    match form:
        case forms.Leaf(of, options) if of.kind != "O":
            yield {option.type.dtype for option in options} or {of.dtype}
        case forms.Union(options):
            yield {dtype for option in options for own in _in_form(option) for dtype in own}
        case forms.Boxed(_, contents):
            yield from _in_form(contents)
        case forms.Branching((v.GrowingList, v.Site() as site)):
            yield from _in_form(trace().facts.growing[site])
        case forms.Branching(_, parts):
            for part in parts:
                yield from _in_form(part)


def _dtypes(sequence: Any) -> list[set[DType]]:
    """For each entry, or for all those of a list that grows, the dtypes that it may have."""
    return list(_in_form(forms.erased(sequence))) if containers.is_sequence(sequence) else []


def widest(sequence: Any) -> DType | None:
    """A dtype that holds the entries on every path. None if no path has a dtype of its own."""
    found = _dtypes(sequence)
    return np.result_type(*set().union(*found)) if any(len(own) > 1 for own in found) else None


def is_numbers_of_open_dtype(sequence: Any) -> bool:
    """Whether this is a flat sequence of numbers, whose dtype as an array only the run may know."""
    if widest(sequence) is None:
        return False
    if isinstance(sequence, v.GrowingList):
        form = trace().facts.growing[sequence.site]
        return isinstance(form, forms.Leaf)
    items = iteration.items(sequence)
    kinds = (x.options.values() if isinstance(x, v.Choice) else [x] for x in items)
    return all(v.is_number(option) for own in kinds for option in own)


def _zero(item: Any, narrowest: DType) -> Any:
    """A zero of the dtype that `item` has as an array."""
    if isinstance(item, v.Choice):
        return control.dispatch(lambda option: _zero(option, narrowest), item)
    if not containers.is_sequence(item):
        return blend_uses.answer(lambda own: arithmetic.operand(own).type.dtype.type(0), item)
    is_empty = b.as_value(containers.length(item)).eq(0)
    start = control.branch(is_empty, np.float64, narrowest.type)
    return iteration.fold(
        item,
        start,
        lambda so_far, entry: arithmetic.binary("add", so_far, _zero(entry(), narrowest)),
    )


def chosen(sequence: Any) -> Any:
    """The dtype, or a Choice of them, for a sequence that has a `widest`."""
    found, common = _dtypes(sequence), widest(sequence)
    if {common} in found and not isinstance(sequence, v.GrowingList):
        return common
    kinds = set().union(*found)
    fitting = (own for own in kinds if all(np.promote_types(own, x) == x for x in kinds))
    zero = _zero(sequence, next(fitting, np.dtype(bool)))
    return blend_uses.answer(lambda own: b.as_value(own).type.dtype, zero)


def widened(value: Any) -> Any:
    """A Choice of arrays that differ only in dtype, as one array. Any other value is as it was."""
    options = list(value.options.values()) if isinstance(value, v.Choice) else []
    if not options or not all(map(v.is_numeric, options)):
        return value
    kinds = [b.as_value(option).type for option in options]
    if len({of.ndim for of in kinds}) > 1:
        return value
    common = Type(np.result_type(*(of.dtype for of in kinds)))

    def converted(option: Any) -> Any:
        if isinstance(option, v.Choice):
            return control.dispatch(converted, option)
        return v.known(b.convert(b.as_value(blends.carrier_of(option)), common))

    return converted(value)


def all_widened(tree: Any) -> Any:
    is_needed = control.has_choice(*containers.parts_of(tree))
    return derivatives.map_leaves(widened, tree, opens_tables=False) if is_needed else tree
