"""pandas objects, and others with `__array__`, read as arrays for as long as that means the same.

A Series stays one through arithmetic, so that its sums skip NaN and its `std` divides by n - 1.
At any use that is not written here, lowering starts again with the object left to its own library.
"""

from __future__ import annotations

import dataclasses
import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from s2sad.frontend import (
    arithmetic,
    array_likes,
    calls,
    containers,
    control,
    demands,
    handlers,
    iterables,
    labels,
    objects,
    subscripts,
    texts,
)
from s2sad.frontend import values as v
from s2sad.frontend.registry import METHODS, native
from s2sad.frontend.state import Restart, computed, require, trace
from s2sad.ir import builder as b
from s2sad.ir.nodes import Var
from s2sad.ir.types import WEAK
from s2sad.primitives import arrays

_SKIPPING_NAN = ("sum", "prod", "mean", "min", "max", "std", "var", "median")
_REDUCTIONS = (*_SKIPPING_NAN, "any", "all")
_ENTRY_BY_ENTRY = ("abs", "astype", "clip", "copy", "round")
_ON_GAPS = ("dropna", "fillna", "isna", "notna")
_SAME_ON_EVERY_ARRAY = frozenset(
    {"T", "astype", "copy", "dot", "flatten", "max", "mean", "min", "ndim", "prod", "ravel"}
    | {"reshape", "shape", "sum"}
)
# NumPy hands these to the object's own method.
_SPELLED_AS = {"amin": "min", "amax": "max", "around": "round"}
_LEFT_TO_PANDAS = frozenset(
    {"argmax", "argmin", "argsort", "cumprod", "repeat", "squeeze", "swapaxes", "take"}
    | {"transpose", "copyto", "put", "place", "putmask", "shuffle"}
)


@dataclass(frozen=True, eq=False)
class ByPosition(v.Compound):
    """`table.iloc`."""

    table: v.Table


def has_table(*values: Any) -> bool:
    return any(isinstance(value, v.Table) for value in values)


def type_of(table: v.Table) -> type:
    if table.values is None:
        return type(table.source.target)
    cls: type = getattr(sys.modules["pandas"], "Series" if _rank(table) == 1 else "DataFrame")
    return cls


def leave_alone(table: v.Table) -> NoReturn:
    """Start again, with the object that `table` comes from as one that only the run knows."""
    trace().inputs.uses.left_alone[table.source.origin.key] = b.cursor.loc
    raise Restart


def _is_labelled(value: Any) -> bool:
    return isinstance(value, v.Table) and array_likes.is_labelled(value.source.target)


def _axes(table: v.Table) -> tuple[labels.Axis, ...]:
    names = ("index", "columns")[: table.source.target.ndim]
    return table.axes or tuple(labels.own_axis(table.source, name) for name in names)


def _rank(table: v.Table) -> int:
    return len(_axes(table))


def _values(table: v.Table) -> Var:
    if table.values is not None:
        return table.values
    return trace().inputs.converted_array(table.source) or leave_alone(table)


def as_array(value: Any, by_choice: bool = False) -> Any:
    """`value`, with no labels if it had any. `by_choice`: the user has asked to drop them."""
    if not isinstance(value, v.Table):
        return value
    if _is_labelled(value) and not by_choice:
        labels.note_rows(_axes(value)[0])
    # pandas' `+=` does not reach an array that was taken earlier.
    return _values(value) if value.values is None else arrays.copy(value.values)


def _like(table: v.Table, values: Any, axes: Sequence[labels.Axis]) -> Any:
    if not axes:
        return values
    if not v.is_array(values) or values.type.rank != len(axes):
        leave_alone(table)
    return v.Table(table.source, values, tuple(axes))


def _operand(value: Any) -> Any:
    return _values(value) if isinstance(value, v.Table) else value


def elementwise(function: Callable[..., Any], *args: Any) -> Any:
    """`function` of the arrays. A Series lies along the columns of a DataFrame, as in NumPy."""
    labelled = sorted(filter(_is_labelled, args), key=_rank, reverse=True)
    axes = _axes(labelled[0]) if labelled else ()
    for other in labelled[1:]:
        for mine, theirs in zip(axes[::-1], _axes(other)[::-1], strict=False):
            labels.require_agreement(mine, theirs)
    labels.note_rows(axes[0] if axes else None)
    result = function(*map(_operand, args))
    return _like(labelled[0], result, axes) if labelled else result


def _product(left: Any, right: Any) -> Any:
    first, second = (arithmetic.operand(_operand(side)) for side in (left, right))
    before, after = (
        _axes(side) if _is_labelled(side) else (None,) * array.type.rank
        for side, array in ((left, first), (right, second))
    )
    if _is_labelled(left) and _is_labelled(right):
        labels.require_agreement(before[-1], after[0])
    labels.note_rows(before[0] if before else None)
    result = calls.call(np.matmul, [first, second])
    frames = [side for side in (left, right) if _is_labelled(side) and _rank(side) == 2]
    return _like(frames[0], result, (*before[:-1], *after[1:])) if frames else result


def binary(name: str, left: Any, right: Any) -> Any:
    for side in (left, right):
        if side is None or v.is_object(side) or texts.is_text(side):
            leave_alone(left if isinstance(left, v.Table) else right)
    if name == "matmul":
        return _product(left, right)
    if name in ("floordiv", "mod") and (_is_labelled(left) or _is_labelled(right)):
        dividend, divisor = (arithmetic.operand(_operand(side)) for side in (left, right))
        if not (dividend.type.is_inexact or divisor.type.is_inexact):
            reason = "pandas gives floats where an integer is divided by zero"
            handlers.refuse_unless(calls.call(np.all, [v.known(divisor)]), reason)
    return elementwise(lambda *sides: arithmetic.binary(name, *sides), left, right)


def in_place(name: str, target: Any, value: Any) -> Any:
    if v.is_array(target):  # it is written, and the name then means a pandas object
        result = elementwise(lambda *sides: arithmetic.in_place(name, *sides), target, value)
        is_table = isinstance(result, v.Table)
        return dataclasses.replace(result, values=arrays.copy(target)) if is_table else result
    result = arithmetic.binary(name, target, value)
    if not isinstance(target, v.Table):
        return result
    old = target.values
    if old is None or (old.type.dtype, _rank(target)) != (result.values.type.dtype, _rank(result)):
        leave_alone(target)
    arithmetic.write_result(old, result.values)
    return target


def length(table: v.Table) -> Any:
    return subscripts.read(attribute(table, "shape"), 0)


def indexable(table: v.Table) -> iterables.Indexable:
    if _is_labelled(table) and _rank(table) == 2:
        leave_alone(table)
    values = as_array(table)
    source = iterables.indexable(values)
    if not _is_labelled(table):
        return source
    return dataclasses.replace(
        source, item=lambda k: b.convert(source.item(k), WEAK[values.type.kind])
    )


def _part(table: v.Table, kind: str, key: Any) -> Any:
    """Part of an object from outside, which need not hold numbers throughout."""
    inputs, source = trace().inputs, table.source
    origin = inputs.child(source.origin, kind, key)
    if kind == "attr":
        return inputs.take(getattr(source.target, key), origin)
    found = computed(source.target.__getitem__, list(key) if kind == "columns" else key)
    part = inputs.take(found, origin)
    if _is_labelled(part) and _rank(table) == 2:  # its rows are known to be the frame's
        return dataclasses.replace(part, axes=(_axes(table)[0], *_axes(part)[1:]))
    return part


def _by_position(table: v.Table, index: Any) -> Any:
    picks = list(index) if type(index) is tuple else [index]
    if len(picks) > _rank(table) or any(x is None or x is ... or has_table(x) for x in picks):
        leave_alone(table)
    if sum(not (v.is_number(x) or isinstance(x, slice)) for x in picks) > 1:
        leave_alone(table)  # NumPy would pair the two lists
    labels.note_rows(_axes(table)[0])
    picks += [slice(None)] * (_rank(table) - len(picks))
    axes = [
        axis if _is_whole(pick) else (*axis, pick) if axis else leave_alone(table)
        for axis, pick in zip(_axes(table), picks, strict=True)
        if not v.is_number(pick)
    ]
    found = subscripts.read(_values(table), tuple(picks))
    return _like(table, arrays.copy(found) if axes else found, axes)


def _is_whole(pick: Any) -> bool:
    return isinstance(pick, slice) and all(x is None for x in (pick.start, pick.stop, pick.step))


def _own_labels(table: v.Table, axis: int) -> v.External:
    """The labels of an axis from which nothing has been picked."""
    found = _axes(table)[axis]
    own: v.External = found[0] if found and len(found) == 1 else leave_alone(table)
    return own


def read(table: v.Table | ByPosition, index: Any) -> Any:
    if isinstance(table, ByPosition):
        return _by_position(table.table, index)
    if not _is_labelled(table):
        return subscripts.read(_values(table), index)
    if _is_labelled(index) and _rank(index) == 1 and _values(index).type.kind == "b":
        labels.require_agreement(_axes(table)[0], _axes(index)[0])
        index = _values(index)
    if v.is_array(index) and (index.type.kind, index.type.rank) == ("b", 1):
        return _by_position(table, index)
    if isinstance(index, slice):
        _require_sliced_by_position(table)
        ends = (index.start, index.stop, index.step)
        is_positional = all(end is None or v.is_integer(end) for end in ends)
        return _by_position(table, index) if is_positional else leave_alone(table)
    if v.is_integer(index) and _rank(table) == 1:
        return _by_counted_label(table, index)
    return _by_name(table, index)


def _require_sliced_by_position(table: v.Table) -> None:
    if _is_old_pandas():
        rows = (_axes(table)[0] or leave_alone(table))[0]
        if rows.target.dtype.kind == "f":
            leave_alone(table)
        trace().inputs.test(rows.origin, '{}.dtype.kind != "f"')


def _by_counted_label(table: v.Table, label: Any) -> Any:
    rows, inputs = _own_labels(table, 0), trace().inputs
    if not array_likes.counts_from_zero(rows.target):
        leave_alone(table)
    inputs.test(rows.origin, f"{inputs.refer(array_likes.counts_from_zero)}({{}})")
    position = b.as_value(demands.integer(label))
    require((position >= 0) & (position < length(table)), KeyError, "{}", position)
    return _by_position(table, v.known(position))


def _by_name(table: v.Table, index: Any) -> Any:
    is_list = containers.is_list(index)
    names = containers.held(index) if is_list else (index,)
    if not all(texts.is_text(name) or v.is_integer(name) for name in names):
        leave_alone(table)
    keys = containers.key_of(names, "a column's name")
    if table.values is None:
        return _part(table, "columns", keys) if is_list else _part(table, "item", keys[0])
    own, inputs = _own_labels(table, -1), trace().inputs
    position = None if is_list else computed(own.target.get_loc, keys[0])
    if not isinstance(position, int):
        leave_alone(table)
    inputs.test(own.origin, f"{{}}.get_loc({inputs.refer(keys[0])}) == {position}")
    return _by_position(table, (slice(None), position)[-_rank(table) :])


def attribute(table: v.Table, name: str) -> Any:
    target = table.source.target
    if name == "to_numpy" and hasattr(target, name):
        return v.Partial(_to_numpy, (table,))
    if name == "values" and hasattr(target, "to_numpy"):
        return as_array(table, by_choice=True)
    if not _is_labelled(table):
        is_shared = name in _SAME_ON_EVERY_ARRAY and hasattr(target, name)
        return objects.attribute(_values(table), name) if is_shared else leave_alone(table)
    if table.values is None:
        is_frame = _rank(table) == 2
        if name == "index" or (is_frame and name in ("shape", "columns")):
            return _part(table, "attr", name)
        if not hasattr(type(target), name) and name in target:
            return _part(table, "item", name)
    if name in ("shape", "size", "ndim") or (name == "dtype" and _rank(table) == 1):
        return objects.attribute(_values(table), name)
    if name == "iloc":
        return ByPosition(table)
    if name == "T":
        return _like(
            table, arrays.copy(calls.call(np.transpose, [_values(table)])), _axes(table)[::-1]
        )
    if name in (*_REDUCTIONS, *_ENTRY_BY_ENTRY, *_ON_GAPS, "cumsum", "dot", "pow"):
        return v.Partial(_method, (table, name))
    leave_alone(table)


@native
def _to_numpy(table: v.Table, dtype: Any = None, copy: Any = False) -> Any:
    options = {"copy": demands.static(copy) or None}
    return calls.call(np.asarray, [as_array(table, by_choice=True), dtype], options)


def _is_old_pandas() -> bool:
    """Before version 3, `axis=None` and slices of a float index meant something else."""
    return int(sys.modules["pandas"].__version__.split(".")[0]) < 3


@native
def _method(table: v.Table, name: str, /, *args: Any, **keywords: Any) -> Any:
    if name in _REDUCTIONS or name == "cumsum":
        options = {"axis": 0} | ({"ddof": 1} if name in ("std", "var") else {})
        return _reduce(table, name, args, options | keywords)
    if keywords or len(args) > (2 if name == "clip" else 1) or has_table(*args) and name == "clip":
        leave_alone(table)
    if name in _ON_GAPS:
        return _on_gaps(table, name, *args)
    if name in ("dot", "pow") and len(args) == 1:
        return binary("matmul" if name == "dot" else name, table, args[0])
    if name in ("abs", "copy") and not args:
        return elementwise(lambda values: calls.call(getattr(np, name), [values]), table)
    if name not in ("astype", "clip", "round"):
        leave_alone(table)
    if name == "clip":
        low, high = (
            end if given is None else given
            for given, end in itertools.zip_longest(args, (-np.inf, np.inf))
        )
        are_usual = calls.call(np.all, [calls.call(np.less_equal, [low, high])])
        handlers.refuse_unless(are_usual, "pandas ignores a bound that is NaN, and sorts the two")
    return elementwise(lambda values: calls.call(objects.attribute(values, name), args), table)


def _on_gaps(table: v.Table, name: str, filling: Any = None) -> Any:
    is_usual = v.is_number(filling) if name == "fillna" else filling is None
    if not is_usual or (name == "dropna" and _rank(table) == 2):
        leave_alone(table)
    gaps, values = calls.call(np.isnan, [table]), _values(table)
    if name == "fillna":
        if values.type.kind != "f":
            return _method(table, "copy")
        filling = b.convert(b.as_value(filling), values.type.element)
        return _like(table, calls.call(np.where, [gaps.values, filling, values]), _axes(table))
    present = arithmetic.unary("invert", gaps)
    return gaps if name == "isna" else present if name == "notna" else read(table, present)


def _reduce(table: v.Table, name: str, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    axis = demands.static(args[0] if args else keywords["axis"], "this axis")
    axis, rank = {"index": 0, "columns": 1}.get(axis, axis), _rank(table)
    options = {key: value for key, value in keywords.items() if key != "axis"}
    skips_nan = demands.static(options.pop("skipna", True), "skipna")
    is_whole_frame = axis is None and rank == 2
    if len(args) > 1 or options.keys() - {"ddof"} or axis not in (None, *range(rank)):
        leave_alone(table)
    if is_whole_frame and (name == "cumsum" or _is_old_pandas()):
        leave_alone(table)
    values, axes = _values(table), _axes(table)
    labels.note_rows(axes[0])
    if name in ("any", "all") and values.type.kind != "b":
        leave_alone(table)
    prefix = "nan" if skips_nan and values.type.kind == "f" else ""
    result = calls.call(getattr(np, prefix + name), [values, axis], options)
    if name == "cumsum":
        gaps = calls.call(np.isnan, [values])
        return _like(
            table, calls.call(np.where, [gaps, values, result]) if prefix else result, axes
        )
    return _like(table, result, [] if axis is None else [*axes[:axis], *axes[axis + 1 :]])


def is_numpys(original: Any, stand_in: Any, args: Sequence[Any]) -> bool:
    """Whether a function works on arrays. Python's builtins take a table as it is."""
    if original is stand_in:
        return bool(args) and isinstance(args[0], Var) and stand_in in METHODS.values()
    home = (getattr(original, "__module__", None) or "").split(".")[0]
    is_ufunc = isinstance(getattr(original, "__self__", original), np.ufunc)
    return is_ufunc or home in ("numpy", "scipy")


def call(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """One of NumPy's or SciPy's functions, given at least one table."""
    name, given = getattr(function, "__name__", ""), [*args, *keywords.values()]
    name = _SPELLED_AS.get(name, name) if getattr(np, name, None) is function else None
    labelled = list(filter(_is_labelled, given))
    if has_table(keywords.get("out")):
        leave_alone(keywords["out"])
    if labelled and isinstance(getattr(function, "__self__", function), np.ufunc):
        if keywords or len(args) != getattr(function, "nin", None) or function.nout > 1:
            leave_alone(labelled[0])
        if function is np.matmul:
            return _product(*args)
        return elementwise(lambda *values: calls.call(function, values), *args)
    if labelled and labelled[0] is given[0]:
        if name in _LEFT_TO_PANDAS or (not args and name in (*_REDUCTIONS, "cumsum")):
            leave_alone(labelled[0])
        if name in (*_REDUCTIONS, "cumsum") and name != "median":
            return _reduce(args[0], name, args[1:], {"axis": None, **keywords})
        if name in ("clip", "round"):
            return _method(labelled[0], name, *args[1:], **keywords)
    by_choice = name in ("array", "asarray", "asanyarray") and not trace().frame.is_prelude
    plain = [as_array(control.usable(value), by_choice) for value in given]
    return calls.call(
        function, plain[: len(args)], dict(zip(keywords, plain[len(args) :], strict=True))
    )
