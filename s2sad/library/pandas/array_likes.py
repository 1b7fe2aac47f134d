"""Which things from outside can be read as arrays. Programs run these tests again at each call."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from s2sad.frontend.source.packages import is_library, is_plain_object

# An object with one of these has a meaning that its array lacks: names, units or gaps.
_MORE_THAN_AN_ARRAY = ("dims", "columns", "units", "unit", "mask", "null_count")


def is_labelled(thing: Any) -> bool:
    """Whether `thing` is a Series or a DataFrame. A subclass may mean anything."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and type(thing) in (pandas.Series, pandas.DataFrame)


def is_convertible(thing: Any) -> bool:
    if isinstance(thing, np.ndarray | np.generic) or not hasattr(type(thing), "__array__"):
        return False
    if type(thing).__module__.split(".")[0] == "pandas":
        return is_labelled(thing) or isinstance(thing, sys.modules["pandas"].Index)
    is_function = callable(thing) and is_library(type(thing))
    is_more = is_function or is_plain_object(thing)  # whose `__array__` is lowered instead
    return not (is_more or any(hasattr(thing, name) for name in _MORE_THAN_AN_ARRAY))


def is_old_pandas() -> bool:
    """Before version 3, `axis=None` and slices of a float index meant something else."""
    return int(sys.modules["pandas"].__version__.split(".")[0]) < 3


def dtype_for(thing: Any) -> str | None:
    """The dtype in which to read `thing`, if it holds only numbers."""
    if not is_labelled(thing):
        found = np.asarray(thing).dtype
        return found.name if found.kind in "biufc" else None
    dtypes = set(thing.dtypes) if thing.ndim == 2 else {thing.dtype}
    plain = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    if not plain or not all(isinstance(x, np.dtype) and x.kind in "biufc" for x in plain):
        return None
    # pd.NA compares and combines unlike the NaN that it would become.
    is_nullable = not all(isinstance(dtype, np.dtype) for dtype in dtypes)
    return None if is_nullable and thing.isna().any(axis=None) else np.result_type(*plain).name


def is_made_at_each_fetch(thing: Any, step: tuple[str, Any] | None) -> bool:
    """Whether `thing` is a column or a converted array, whose identity says nothing."""
    return step is not None and (step[0] == "array" or is_labelled(thing))


def are_equal(first: Any, second: Any) -> bool:
    """Of two arrays, or two of pandas' objects."""
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second, equal_nan=True)
    return bool(first.equals(second))


def counts_from_zero(index: Any) -> bool:
    """Whether each label is its position."""
    return bool(
        index.dtype.kind == "i" and index.equals(sys.modules["pandas"].RangeIndex(len(index)))
    )
