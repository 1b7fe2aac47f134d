"""`pd.Series(...)` and `pd.DataFrame({...})` of arrays. Anything else is left to pandas."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from s2sad.frontend.core import host, operations, variation
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import require
from s2sad.frontend.core.kinds import is_sequence
from s2sad.frontend.core.registry import implements, native, takes_objects
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.objects.dicts import Dict
from s2sad.ir import builder as b
from s2sad.library.numpy._makers import holds_objects
from s2sad.library.numpy._memory import for_view
from s2sad.library.pandas import array_likes, labels
from s2sad.library.pandas.table import Table, is_labelled
from s2sad.primitives import arrays


@functools.cache
def _index(*names: str) -> Any:
    return sys.modules["pandas"].Index(names)


def _own_index(cx: Context, role: str, *names: str) -> v.External:
    def make() -> v.External:
        origin = cx.inputs.root(_index(*names), "{}", role)
        return v.External(_index(*names), Origin((*origin.key, role), origin.code, role))

    return cx.inputs.once(("index", role, *names), make)


def _given_index(cx: Context, index: PyValue) -> v.External | None:
    """Where it comes from, if it is an Index from outside."""
    if v.is_host_object(index) and index in cx.inputs.origins:
        source = v.External(cx.inputs.example(index), cx.inputs.origins[index])
    elif isinstance(index, Table) and index.array is None:
        source = index.source
    else:
        return None
    return source if isinstance(source.target, sys.modules["pandas"].Index) else None


def _column(cx: Context, data: PyValue) -> PyValue:
    """Its array, if it is one of numbers with one axis."""
    if is_labelled(data):
        data = data.values(cx)
    elif is_sequence(data) and not holds_objects(cx, data) and variation.may_vary(cx, data):
        data = operations.call(cx, np.asarray, [data])
    return data if v.is_array(data) and data.type.rank == 1 else None


def _rows(cx: Context, given: list[PyValue], columns: list[PyValue], index: Any) -> labels.Axis:
    axes: list[labels.Axis] = [x.axes(cx)[0] for x in given if is_labelled(x)]
    count = b.dims(columns[0])[0]
    lengths = [b.dims(column)[0] for column in columns]
    if index is not None:
        axes.insert(0, (index,))
        size = cx.take_attribute(index.target, index.origin, "size")
        lengths.append(b.as_value(size))
    for other in axes[1:]:
        labels.require_agreement(cx, axes[0], other)
    for length in lengths:
        require(length.eq(count), ValueError, "the columns and the index must have one length")
    if axes:
        return axes[0]
    return _own_index(cx, "keys"), labels.Keys(operations.call(cx, np.arange, [v.known(count)]))


def _table(cx: Context, cls: Any, key: Any, data: PyValue, index: PyValue = None) -> PyValue:
    is_frame = cls.__name__ == "DataFrame"
    if is_frame and not isinstance(data, Dict):
        return None
    named = data.held(cx) if is_frame else {"": data}
    given, varies = list(named.values()), variation.may_vary(cx, data)
    columns = [_column(cx, x) for x in given]
    is_plain = all(type(name) is str for name in named) and all(x is not None for x in columns)
    if not is_plain or len({x.type.dtype for x in columns}) != 1:
        return None
    outside = _given_index(cx, index)
    if not (varies if index is None else outside):
        return None
    if not varies:
        labels.note_optional(cx, key)
    origin = Origin(key, "None", cls.__name__)
    source = cx.inputs.once(key, lambda: v.External(cls(dtype=float), origin))
    rows = _rows(cx, given, columns, outside)
    if is_frame:
        names = (_own_index(cx, "columns", *named),)
        return Table(operations.call(cx, np.column_stack, [tuple(columns)]), source, (rows, names))
    copy = arrays.copy(columns[0])
    shares = array_likes.is_old_pandas() and not is_sequence(data)
    return Table(for_view.run(cx, copy, columns[0]) if shares else copy, source, (rows,))


def _define(name: str) -> None:
    @implements(f"pandas.{name}")
    @takes_objects
    @native
    def construct(cx: Context, /, *args: Any, **keywords: Any) -> PyValue:
        cls, key = getattr(sys.modules["pandas"], name), (cx.here("table"),)
        given = dict(zip(("data", "index"), args, strict=False)) | keywords
        is_simple = len(given) == len(args) + len(keywords) and given.keys() - {"index"} == {"data"}
        is_wanted = is_simple and key not in cx.facts.left_alone
        made = _table(cx, cls, key, **given) if is_wanted else None
        return made or host.call(cx, cls, args, keywords)


_define("Series")
_define("DataFrame")
