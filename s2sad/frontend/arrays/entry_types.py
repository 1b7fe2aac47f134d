"""The dtype that NumPy finds for a sequence of mixed numbers, which only the run may know."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from s2sad.frontend.core import control, forms, iteration, joins, mixed_numbers
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.kinds import is_sequence
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.types import DType, Type


def _in_form(cx: Context, form: forms.Form) -> Iterator[set[DType]]:
    match form:
        case forms.Leaf(of, options) if of.kind != "O":
            yield {option.type.dtype for option in options} or {of.dtype}
        case forms.Union(options):
            yield {dtype for option in options for own in _in_form(cx, option) for dtype in own}
        case forms.Boxed(contents=contents):
            yield from _in_form(cx, contents)
        case forms.Branching((_, v.Site() as site)):  # a list that grows
            yield from _in_form(cx, cx.facts.growing[site])
        case forms.Branching(_, parts):
            for part in parts:
                yield from _in_form(cx, part)


def dtypes(cx: Context, sequence: PyValue) -> list[set[DType]]:
    """For each entry, or for all those of a list that grows, the dtypes that it may have."""
    return list(_in_form(cx, joins.erased(cx, sequence))) if is_sequence(sequence) else []


def widest(cx: Context, sequence: PyValue) -> DType | None:
    """A dtype that holds the entries on every path. None if no path has a dtype of its own."""
    found = dtypes(cx, sequence)
    return np.result_type(*set().union(*found)) if any(len(own) > 1 for own in found) else None


def is_numbers_of_open_dtype(cx: Context, sequence: PyValue) -> bool:
    """Whether this is a flat sequence of numbers, whose dtype as an array only the run may know."""
    if widest(cx, sequence) is None:
        return False
    if isinstance(sequence, v.Compound) and isinstance(sequence.variant, v.Site):
        return isinstance(cx.facts.growing[sequence.variant], forms.Leaf)
    return all(v.is_number(x) for item in iteration.items(cx, sequence) for x in v.options_of(item))


def widened(cx: Context, value: PyValue) -> PyValue:
    """A Choice of arrays that differ only in dtype, as one array. Any other value is as it was."""
    if not isinstance(value, v.Choice) or not all(map(v.is_numeric, value.options.values())):
        return value
    kinds = [b.as_value(option).type for option in value.options.values()]
    if len({of.ndim for of in kinds}) > 1:
        return value
    common = Type(np.result_type(*(of.dtype for of in kinds)))

    def converted(option: PyValue) -> PyValue:
        return v.known(b.convert(b.as_value(mixed_numbers.carrier_of(option)), common))

    return control.by_cases(cx, converted, value)
