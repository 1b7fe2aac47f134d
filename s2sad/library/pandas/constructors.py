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


def _by_name(cx: Context, data: PyValue, columns: PyValue) -> dict[Any, PyValue]:
    """The columns of a DataFrame; none if they are given in another way."""
    if columns is None:
        return data.held(cx) if isinstance(data, Dict) else {}
    names = operations.as_plain(cx, columns)
    if not (isinstance(names, list | tuple) and v.is_array(data) and data.type.rank in (1, 2)):
        return {}
    if not all(type(name) is str for name in names) or len(set(names)) < len(names):
        return {}
    matrix = data if data.type.rank == 2 else arrays.expand(data, [1])
    require(b.dims(matrix)[1].eq(len(names)), ValueError, "each column must have one name")
    return {name: operations.item(cx, matrix, (slice(None), k)) for k, name in enumerate(names)}


def _table(cx: Context, cls: Any, key: Any, options: dict[str, PyValue]) -> PyValue:
    data, index, is_frame = options["data"], options.get("index"), cls.__name__ == "DataFrame"
    named = _by_name(cx, data, options.get("columns")) if is_frame else {"": data}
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
        copy, axes = operations.call(cx, np.column_stack, [tuple(columns)]), [rows, names]
    else:
        copy, axes = arrays.copy(columns[0]), [rows]
    if array_likes.is_old_pandas():  # which keeps the array that it is given
        for_view.run(cx, copy, columns[0] if is_labelled(data) else data)
    return Table(copy, source, tuple(axes))


def _define(name: str) -> None:
    @implements(f"pandas.{name}")
    @takes_objects
    @native
    def construct(cx: Context, /, *args: Any, **keywords: Any) -> PyValue:
        cls, key = getattr(sys.modules["pandas"], name), (cx.here("table"),)
        known = {"index", "name" if name == "Series" else "columns"}
        given = dict(zip(("data", "index"), args, strict=False)) | keywords
        is_simple = len(given) == len(args) + len(keywords) and given.keys() - known == {"data"}
        is_wanted = is_simple and key not in cx.facts.left_alone
        made = _table(cx, cls, key, given) if is_wanted else None
        return made or host.call(cx, cls, args, keywords)


_define("Series")
_define("DataFrame")
