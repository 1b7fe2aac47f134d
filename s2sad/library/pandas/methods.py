"""The methods of a Series or a DataFrame, and NumPy's functions of one."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from s2sad.frontend.core import attributes, demands, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse_unless, usable
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.registry import METHODS, native
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.nodes import Var
from s2sad.library.pandas import array_likes, labels
from s2sad.library.pandas import table as tables

_REDUCTIONS = ("sum", "prod", "mean", "min", "max", "std", "var", "median", "any", "all", "cumsum")
_ENTRY_BY_ENTRY = ("abs", "astype", "clip", "copy", "round")
_ON_GAPS = ("dropna", "fillna", "isna", "notna")
# NumPy hands these to the object's own method.
_SPELLED_AS = {"amin": "min", "amax": "max", "around": "round"}
_LEFT_TO_PANDAS = frozenset(
    {"argmax", "argmin", "argsort", "cumprod", "repeat", "squeeze", "swapaxes", "take"}
    | {"transpose", "copyto", "put", "place", "putmask", "shuffle"}
)


def bound(table: tables.Table, name: str) -> Partial | None:
    if name == "to_numpy":
        return Partial(_to_numpy, (table,))
    is_known = name in (*_REDUCTIONS, *_ENTRY_BY_ENTRY, *_ON_GAPS, "dot", "pow")
    return Partial(_method, (table, name)) if is_known else None


@native
def _to_numpy(cx: Context, table: tables.Table, dtype: Any = None, copy: Any = False) -> PyValue:
    options = {"copy": demands.static(cx, copy) or None}
    return operations.call(cx, np.asarray, [table.as_array(cx, by_choice=True), dtype], options)


@native
def _method(cx: Context, table: tables.Table, name: str, /, *args: Any, **keywords: Any) -> PyValue:
    if name in _REDUCTIONS:
        options = {"axis": 0} | ({"ddof": 1} if name in ("std", "var") else {})
        return _reduce(cx, table, name, args, options | keywords)
    has_table = any(isinstance(arg, tables.Table) for arg in args)
    if keywords or len(args) > (2 if name == "clip" else 1) or has_table and name == "clip":
        table.leave_alone(cx)
    if name in _ON_GAPS:
        return _on_gaps(cx, table, name, *args)
    if name in ("dot", "pow") and len(args) == 1:
        return table.override_binary(cx, "matmul" if name == "dot" else name, table, args[0])
    if name in ("abs", "copy") and not args:
        return tables.elementwise(cx, lambda x: operations.call(cx, getattr(np, name), [x]), table)
    if name not in ("astype", "clip", "round"):
        table.leave_alone(cx)
    if name == "clip":
        ends = itertools.zip_longest(args, (-np.inf, np.inf))
        in_order = operations.call(cx, np.less_equal, [y if x is None else x for x, y in ends])
        reason = "pandas ignores a bound that is NaN, and sorts the two"
        refuse_unless(operations.call(cx, np.all, [in_order]), reason)
    return tables.elementwise(
        cx, lambda values: operations.call(cx, attributes.get(cx, values, name), args), table
    )


def _on_gaps(cx: Context, table: tables.Table, name: str, filling: PyValue = None) -> PyValue:
    is_usual = v.is_number(filling) if name == "fillna" else filling is None
    if not is_usual or (name == "dropna" and table.rank == 2):
        table.leave_alone(cx)
    gaps, values = operations.call(cx, np.isnan, [table]), table.values(cx)
    if name == "fillna":
        if values.type.kind != "f":
            return _method.run(cx, table, "copy")
        filling = b.convert(b.as_value(filling), values.type.element)
        filled = operations.call(cx, np.where, [gaps.array, filling, values])
        return table.like(cx, filled, table.axes(cx))
    present = operations.unary(cx, "invert", gaps)
    return gaps if name == "isna" else present if name == "notna" else table.item(cx, present)


def _reduce(cx: Context, table: tables.Table, name: str, args: Args, keywords: Keywords) -> PyValue:
    axis = demands.static(cx, args[0] if args else keywords["axis"], "this axis")
    axis = {"index": 0, "columns": 1}.get(axis, axis)
    options = {key: value for key, value in keywords.items() if key != "axis"}
    skips_nan = demands.static(cx, options.pop("skipna", True), "skipna")
    if len(args) > 1 or options.keys() - {"ddof"} or axis not in (None, *range(table.rank)):
        table.leave_alone(cx)
    if axis is None and table.rank == 2 and (name == "cumsum" or array_likes.is_old_pandas()):
        table.leave_alone(cx)
    values, axes = table.values(cx), table.axes(cx)
    labels.note_rows(cx, axes[0])
    if name in ("any", "all") and values.type.kind != "b":
        table.leave_alone(cx)
    prefix = "nan" if skips_nan and values.type.kind == "f" else ""
    result = operations.call(cx, getattr(np, prefix + name), [values, axis], options)
    if name != "cumsum":
        return table.like(cx, result, [] if axis is None else [*axes[:axis], *axes[axis + 1 :]])
    gaps = operations.call(cx, np.isnan, [values])
    result = operations.call(cx, np.where, [gaps, values, result]) if prefix else result
    return table.like(cx, result, axes)


def _works_on_arrays(function: Any, overlay: Any, args: Args) -> bool:
    """Python's builtins take a table as it is."""
    if function is overlay:
        return bool(args) and isinstance(args[0], Var) and overlay in METHODS.values()
    home = (getattr(function, "__module__", None) or "").split(".")[0]
    return _is_ufuncs(function) or home in ("numpy", "scipy")


def _is_ufuncs(function: Any) -> bool:
    """A ufunc, or a method of one."""
    return isinstance(getattr(function, "__self__", function), np.ufunc)


def call_function(cx: Context, function: Any, overlay: Any, args: Args, keywords: Keywords) -> Any:
    """A library's function, given at least one table."""
    if not _works_on_arrays(function, overlay, args):
        return NotImplemented
    own_name, given = getattr(function, "__name__", ""), [*args, *keywords.values()]
    name = _SPELLED_AS.get(own_name, own_name) if getattr(np, own_name, None) is function else None
    first = next(filter(tables.is_labelled, given), None)
    if isinstance(keywords.get("out"), tables.Table):
        keywords["out"].leave_alone(cx)
    if first and _is_ufuncs(function):
        if keywords or len(args) != getattr(function, "nin", None) or function.nout > 1:
            first.leave_alone(cx)
        if function is np.matmul:
            return tables.product(cx, *args)
        return tables.elementwise(cx, lambda *values: operations.call(cx, function, values), *args)
    if first and first is given[0]:
        if name in _LEFT_TO_PANDAS or (not args and name in _REDUCTIONS):
            first.leave_alone(cx)
        if name in _REDUCTIONS and name != "median":
            return _reduce(cx, first, name, args[1:], {"axis": None, **keywords})
        if name in ("clip", "round"):
            return _method.run(cx, first, name, *args[1:], **keywords)
    by_choice = name in ("array", "asarray", "asanyarray") and not cx.frame.is_overlay
    plain = [cx.kind_of(usable(value)).as_array(cx, by_choice) for value in given]
    named = dict(zip(keywords, plain[len(args) :], strict=True))
    return operations.call(cx, function, plain[: len(args)], named)
