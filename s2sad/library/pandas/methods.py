"""The methods of a Series or a DataFrame, and NumPy's functions of one."""

from __future__ import annotations

import functools
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad import introspection
from s2sad.errors import UnsupportedError
from s2sad.frontend.core import attributes, demands, host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Function, Pairs, Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import computed, usable
from s2sad.frontend.core.kinds import Args, Keywords, Unwanted, is_text
from s2sad.frontend.core.registry import METHODS, implements, native
from s2sad.frontend.core.unknowns import Foreign
from s2sad.frontend.core.values import PyValue
from s2sad.ir.nodes import Var
from s2sad.library.pandas import array_likes, columns, groups, labels, windows
from s2sad.library.pandas import table as tables
from s2sad.primitives import arrays

_ON_ARRAYS = columns.ENTRY_BY_ENTRY | columns.DOWN_THE_ROWS | columns.REDUCTIONS
_ON_ARRAYS |= columns.OF_TWO_SERIES
_MAKE_GAPS = ("where", "mask", "shift", "diff", "pct_change")
ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_OPERATORS = {name: name for name in (*ARITHMETIC, *operations.MIRRORED)} | {"dot": "matmul"}
_STATISTICS = ("sum", "mean", "var", "std", "min", "max", "count")
_SYNONYMS = {"isnull": "isna", "notnull": "notna", "product": "prod", "subtract": "sub"}
_SYNONYMS |= {"multiply": "mul", "div": "truediv", "divide": "truediv", "rdiv": "rtruediv"}
# NumPy hands these to the object's own method.
_SPELLED_AS = {"amin": "min", "amax": "max", "around": "round"}
_AS_OPERATORS = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv"}
_AS_OPERATORS |= {"floor_divide": "floordiv", "remainder": "mod", "power": "pow"}
_HANDED_OVER = ("sum", "prod", "mean", "min", "max", "std", "var", "any", "all")
_LEFT_TO_PANDAS = frozenset(
    {"argmax", "argmin", "argsort", "repeat", "squeeze", "swapaxes", "take"}
    | {"transpose", "copyto", "put", "place", "putmask", "shuffle"}
)


def bound(table: tables.Table, name: str) -> Partial | None:
    if name == "to_numpy":
        return Partial(_to_numpy, (table,))
    name = _SYNONYMS.get(name, name)
    if name in _OPERATORS or (name[0] == "r" and name[1:] in ARITHMETIC):
        return Partial(_method, (table, _operator, name))
    lower = _computed_on_arrays if name in _ON_ARRAYS else _OTHERS.get(name)
    is_there = lower is not None and hasattr(table.python_type(), name)
    return Partial(_method, (table, lower, name)) if is_there else None


@native
def _to_numpy(cx: Context, table: tables.Table, dtype: Any = None, copy: Any = False) -> PyValue:
    options = {"copy": demands.static(cx, copy) or None}
    return operations.call(cx, np.asarray, [table.as_array(cx, by_choice=True), dtype], options)


@native
def _method(
    cx: Context, table: tables.Table, lower: Any, name: str, /, *args: Any, **keywords: Any
) -> PyValue:
    """`lower` is given the arguments by pandas' names, without those that have their defaults."""
    signature = introspection.signature(getattr(table.python_type(), name))
    options = computed(signature.bind, table, *args, **keywords).arguments
    options |= options.pop("kwargs", {})
    defaults = {key: own.default for key, own in signature.parameters.items()}
    del options["self"]
    return lower(
        cx, table, name, {k: x for k, x in options.items() if not v.same(x, defaults.get(k))}
    )


def _require_known(
    cx: Context, table: tables.Table, name: str, options: Keywords, known: Any
) -> None:
    """`known` has the names of the supported options, or is a function that takes them."""
    known = introspection.signature(known).parameters if callable(known) else known
    for option in options:
        if option not in known:
            table.leave_alone(cx, f"the option `{option}` of `{name}`")


def _checked(cx: Context, table: tables.Table, name: str, result: PyValue) -> PyValue:
    if any(option is NotImplemented for option in v.options_of(result)):
        table.leave_alone(cx, f"`{name}` with these types")
    return result


def _aligned(cx: Context, table: tables.Table, name: str, option: str, given: PyValue) -> PyValue:
    """An argument as a number or a plain array."""
    if option in ("cond", "other") and isinstance(given, Function):
        given = operations.call(cx, given, [table])
    if tables.is_labelled(given) and given.rank == table.rank:
        for pair in zip(table.axes(cx), given.axes(cx), strict=True):
            labels.require_agreement(cx, *pair)
        return given.values(cx)
    is_plain = v.is_static(given) and not (isinstance(given, tuple) or name == "between")
    is_numeric = v.is_number(given) or (v.is_array(given) and name != "fillna")
    if name in columns.OF_TWO_SERIES and option == "other":
        is_plain = is_numeric = False
    if not (is_plain or is_numeric or (option == "inclusive" and is_text(given))):
        table.leave_alone(cx, f"this `{option}` of `{name}`")
    return given


def _computed_on_arrays(cx: Context, table: tables.Table, name: str, options: Keywords) -> PyValue:
    function, is_reduction = _ON_ARRAYS[name], name in columns.REDUCTIONS
    axis = demands.static(cx, options.pop("axis", 0), "this axis")
    axis = {"index": 0, "columns": 1}.get(axis, axis) if table.rank == 2 or axis else 0
    is_old = array_likes.is_old_pandas()
    is_whole = axis is None and is_reduction and name not in ("count", "quantile") and not is_old
    is_across = axis == 1 and table.rank == 2 and (is_reduction or name in columns.DOWN_THE_ROWS)
    if not (axis == 0 or is_whole or is_across):
        table.leave_alone(cx, f"this `axis` of `{name}`")
    if name == "pct_change" and is_old and options.pop("fill_method", "pad") is not None:
        table.leave_alone(cx, "the option `fill_method` of `pct_change`")
    options.pop("numeric_only", None)  # a table that is read as an array holds nothing else
    _require_known(cx, table, name, options, function)
    options = {key: _aligned(cx, table, name, key, given) for key, given in options.items()}
    values, axes = table.values(cx), table.axes(cx)
    if name == "clip" and all(v.is_static(x) and (x is None or x != x) for x in options.values()):
        return table if table.array is not None else table.leave_alone(cx, "`clip` without bounds")
    if name in _MAKE_GAPS:
        table.note_new_gaps(cx)
    labels.note_rows(cx, axes[0])
    if is_whole or is_across:
        values = operations.call(cx, np.ravel if is_whole else np.transpose, [values])
    result = _checked(cx, table, name, operations.call(cx, function, [values], options))
    if is_reduction or name in columns.OF_TWO_SERIES:
        return table.like(cx, result, () if is_whole else axes[:1] if is_across else axes[1:])
    result = arrays.copy(operations.call(cx, np.transpose, [result])) if is_across else result
    return table.like(cx, result, axes)


def _operator(cx: Context, table: tables.Table, name: str, options: Keywords) -> PyValue:
    _require_known(cx, table, name, options, ("other", "axis"))
    axis, other = demands.static(cx, options.get("axis", 1), "this axis"), options["other"]
    if table.rank == 2 and axis in (0, "index") and attributes.get(cx, other, "ndim", 0) == 1:
        turned = _operator(cx, table.attribute(cx, "T"), name, {"other": other})
        return attributes.get(cx, turned, "T")
    if "axis" in options and table.rank == 1 or axis not in (1, "columns"):
        table.leave_alone(cx, f"this `axis` of `{name}`")
    if name in _OPERATORS:
        return table.override_binary(cx, _OPERATORS[name], table, other)
    return table.override_binary(cx, name[1:], other, table)


def _without_gaps(cx: Context, table: tables.Table, name: str, options: Keywords) -> PyValue:
    _require_known(cx, table, name, options, ("how",) if table.rank == 2 else ())
    if (how := options.get("how", "any")) not in ("any", "all"):
        table.leave_alone(cx, "this `how` of `dropna`")
    gaps = operations.call(cx, np.isnan, [table.values(cx)])
    gaps = operations.call(cx, getattr(np, how), [gaps, 1]) if table.rank == 2 else gaps
    return table.by_position(cx, operations.unary(cx, "invert", gaps))


def _head(cx: Context, table: tables.Table, name: str, options: Keywords) -> PyValue:
    return table.by_position(cx, slice(None, demands.integer(cx, options.get("n", 5))))


def _tail(cx: Context, table: tables.Table, name: str, options: Keywords) -> PyValue:
    count = demands.static(cx, options.get("n", 5), "the number of rows")
    return table.by_position(cx, slice(-count, None) if count else slice(0))


def _mapped(cx: Context, table: tables.Table, name: str, options: Keywords) -> PyValue:
    _require_known(cx, table, name, options, ("func", "arg"))
    function = options.get("func", options.get("arg"))
    if table.rank == 2 or operations.call(cx, callable, [function]) is not True:
        table.leave_alone(cx, f"`{name}` with anything but a function of a number")
    if isinstance(function, np.ufunc):
        return operations.call(cx, function, [table])
    try:
        result = operations.call(cx, columns.mapped, [table.values(cx), function])
    except UnsupportedError as error:
        table.leave_alone(cx, f"`{name}`, in which {error.reason},")
    return table.like(cx, result, table.axes(cx))


@dataclass(frozen=True, eq=False)
class _Gathered(Foreign, v.Compound):
    """A table's windows or groups. Its numbers are read only when a statistic is asked for."""

    table: tables.Table
    cls: type  # which computes them
    options: Pairs  # for `cls`
    rows: labels.Axis  # of the statistics

    @property
    def variant(self) -> Hashable:
        return (
            self.table.variant,
            self.cls,
            self.rows and (self.rows[0], len(self.rows)),
            tuple(dict(self.options)),
        )

    def python_type(self) -> type:
        return object

    def attribute(self, cx: Context, name: str) -> PyValue:
        is_known = name in _STATISTICS and hasattr(self.cls, name)
        if not (is_known or (name in ("transform", "agg") and self.cls is groups.Groups)):
            self.table.leave_alone(cx, f"`{name}` of its windows or groups")
        return Partial(_statistic, (self, name))

    def export(self, exporter: Exporter) -> Any:
        return exporter(self.table)


@native
def _statistic(cx: Context, parts: _Gathered, name: str, /, *args: Any, **options: Any) -> PyValue:
    table, is_spread = parts.table, name == "transform"
    if name not in _STATISTICS:
        if not (args and isinstance(args[0], str) and args[0] in _STATISTICS):
            table.leave_alone(cx, f"`{name}` with anything but the name of a statistic")
        name, args = args[0], args[1:]
    _require_known(cx, table, name, options, getattr(parts.cls, name))
    if len(args) > (name in ("var", "std")):
        table.leave_alone(cx, f"these arguments of `{name}`")
    computer = operations.call(cx, parts.cls, [table.values(cx)], dict(parts.options))
    result = operations.call(cx, attributes.get(cx, computer, name), args, options)
    if is_spread:
        result = operations.call(cx, attributes.get(cx, computer, "spread"), [result])
    axes = table.axes(cx)
    return table.like(
        cx, _checked(cx, table, name, result), axes if is_spread else (parts.rows, *axes[1:])
    )


def _windows(cx: Context, table: tables.Table, name: str, options: Keywords) -> PyValue:
    _require_known(cx, table, name, options, windows.WINDOWS[name])
    for option, given in options.items():
        if not (v.is_number(given) or given is None):
            table.leave_alone(cx, f"a `{option}` of `{name}` that is no number")
    if table.values(cx).type.kind == "c":
        table.leave_alone(cx, f"`{name}` of complex numbers")
    return _Gathered(table, windows.WINDOWS[name], tuple(options.items()), table.axes(cx)[0])


@dataclass(frozen=True, eq=False)
class _GroupedByColumn(Foreign, v.Compound):
    """`frame.groupby("name")`, which waits for its columns to be picked."""

    table: tables.Table
    options: Pairs

    @property
    def variant(self) -> Hashable:
        return self.table.variant, dict(self.options)["by"]

    def python_type(self) -> type:
        return object

    def item(self, cx: Context, index: PyValue) -> PyValue:
        if not tables.is_labelled(picked := self.table.item(cx, index)):
            self.table.leave_alone(cx, "`groupby` of these columns")
        return _groups(cx, picked, "groupby", dict(self.options))

    def attribute(self, cx: Context, name: str) -> PyValue:
        grouped = sys.modules["pandas.core.groupby"].DataFrameGroupBy
        if hasattr(grouped, name) or name not in self.table.source.target:
            self.table.leave_alone(cx, f"`{name}` of groups whose columns have not been picked")
        return self.item(cx, name)

    def export(self, exporter: Exporter) -> Any:
        return exporter(self.table)


def _groups(cx: Context, table: tables.Table, name: str, options: Keywords) -> PyValue:
    _require_known(cx, table, name, options, ("by", "sort", "observed", "group_keys"))
    key: PyValue = options.get("by")
    rows = table.axes(cx)[0]
    if is_text(key) and table.rank == 2:
        if table.array is None and operations.key_of(cx, key) not in table.source.target:
            table.leave_alone(cx, "`groupby` by a level of the index")
        return _GroupedByColumn(table, tuple((options | {"by": table.item(cx, key)}).items()))
    is_sorted = demands.static(cx, options.get("sort", True), "sort")
    is_observed = demands.static(cx, options.get("observed", not array_likes.is_old_pandas()))
    if tables.is_labelled(key):
        labels.require_agreement(cx, rows, key.axes(cx)[0])
    is_outside = isinstance(key, tables.Table) and key.array is None
    source = key.source if is_outside else None
    if v.is_host_object(key) and key in cx.inputs.origins:
        source = v.External(cx.inputs.example(key), cx.inputs.origins[key])
        if isinstance(source.target, sys.modules["pandas"].Series):
            labels.require_agreement(cx, rows, labels.own_axis(cx, source, "index"))
    if source and array_likes.is_key(source.target) and (is_sorted or is_observed):
        codes, count, rows = labels.groups_of(cx, source, is_sorted, is_observed)
    else:
        key = key.values(cx) if isinstance(key, tables.Table) else key
        if not (rows and is_sorted and v.is_array(key) and key.type.rank == 1):
            table.leave_alone(cx, "`groupby` by this key")
        codes, keys = operations.call(cx, groups.by_numbers, [key])
        count, rows = operations.length(cx, keys), (rows[0], labels.Keys(keys))
    if table.values(cx).type.kind == "c":
        table.leave_alone(cx, "`groupby` of complex numbers")
    table.note_new_gaps(cx)
    return _Gathered(table, groups.Groups, (("codes", codes), ("count", count)), rows)


_OTHERS = {"dropna": _without_gaps, "head": _head, "tail": _tail, "groupby": _groups}
_OTHERS |= {"apply": _mapped, "map": _mapped}
_OTHERS |= dict.fromkeys(windows.WINDOWS, _windows)


def _define_test_for_gaps(name: str) -> None:
    @implements(f"pandas.{name}")
    @native
    def test(cx: Context, obj: Any) -> PyValue:
        original = getattr(sys.modules["pandas"], name)
        if tables.is_labelled(obj):
            return _computed_on_arrays(cx, obj, name, {})
        if v.is_static(obj):
            return computed(original, obj)
        if not v.is_numeric(obj):
            return host.call(cx, original, [obj])
        found = operations.call(cx, columns.ENTRY_BY_ENTRY[name], [obj])
        return operations.call(cx, bool, [found]) if v.is_number(obj) else found


_define_test_for_gaps("isna")
_define_test_for_gaps("notna")


def _works_on_arrays(function: Any, overlay: Any, args: Args) -> bool:
    """Python's builtins take a table as it is."""
    if function is overlay:
        return bool(args) and isinstance(args[0], Var) and overlay in METHODS.values()
    home = (getattr(function, "__module__", None) or "").split(".")[0]
    return _is_ufuncs(function) or home in ("numpy", "scipy")


def _is_ufuncs(function: Any) -> bool:
    """A ufunc, or a method of one."""
    return isinstance(getattr(function, "__self__", function), np.ufunc)


def _handed_over(cx: Context, name: str, args: Args, keywords: Keywords) -> PyValue:
    """The method, with NumPy's names for its arguments and NumPy's defaults."""
    is_reduction = name in _HANDED_OVER
    names = {"clip": ("lower", "upper"), "round": ("decimals",)}.get(name, ("axis",))
    if len(args) > len(names) + 1:
        args[0].leave_alone(cx, f"these arguments of `{name}`")
    renamed = {"a_min": "lower", "a_max": "upper"}
    options = {"axis": None} if is_reduction else {}
    options |= {"ddof": 0} if name in ("std", "var") else {}  # type: ignore[dict-item]
    options |= dict(zip(names, args[1:], strict=False))
    options |= {renamed.get(key, key): given for key, given in keywords.items()}
    return _computed_on_arrays(cx, args[0], name, options)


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
        if len(args) != getattr(function, "nin", None) or function.nout > 1:
            first.leave_alone(cx)
        if keywords:
            is_written = isinstance(args, Unwanted) and v.is_array(keywords.get("out"))
            if not is_written or own_name in _AS_OPERATORS or function is np.matmul:
                first.leave_alone(cx)
            tables.elementwise(cx, lambda *_: first.values(cx), *args)  # for the labels
            return _on_arrays(cx, function, args, keywords, by_choice=False)
        if function is np.matmul:
            return tables.product(cx, *args)
        apply = functools.partial(operations.call, cx, function)
        sides = tables.as_operands(cx, _AS_OPERATORS.get(own_name, ""), *args)
        return tables.elementwise(cx, lambda *values: apply(values), *sides)
    if first and first is given[0]:
        is_handed_over = name in (*_HANDED_OVER, "cumsum", "cumprod", "clip", "round")
        if name in _LEFT_TO_PANDAS or (is_handed_over and not args):
            first.leave_alone(cx)
        if name and is_handed_over:
            return _handed_over(cx, name, args, keywords)
    by_choice = name in ("array", "asarray", "asanyarray") and not cx.frame.is_overlay
    return _on_arrays(cx, function, args, keywords, by_choice)


def _on_arrays(cx: Context, function: Any, args: Args, keywords: Keywords, by_choice: bool) -> Any:
    given = [*args, *keywords.values()]
    plain = [cx.kind_of(usable(value)).as_array(cx, by_choice) for value in given]
    named = dict(zip(keywords, plain[len(args) :], strict=True))
    return operations.call(cx, function, plain[: len(args)], named)
