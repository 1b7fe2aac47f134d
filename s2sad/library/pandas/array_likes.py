"""Which things from outside can be read as arrays. Programs run these tests again at each call."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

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


def reading_of(thing: Any) -> tuple[str | None, bool]:
    """Its `dtype_for`, and whether pandas would mark a new gap in it with NaN, as in the array."""
    dtype = dtype_for(thing)
    if dtype is None or not is_labelled(thing):
        return dtype, True
    dtypes = set(thing.dtypes) if thing.ndim == 2 else {thing.dtype}
    is_numpys = all(isinstance(own, np.dtype) for own in dtypes)
    are_alike = len(dtypes) == 1 or all(own.kind == "f" or own == np.int64 for own in dtypes)
    return dtype, is_numpys and are_alike


def is_key(thing: Any) -> bool:
    """Whether `groupby` takes it to hold a key for each row."""
    pandas = sys.modules["pandas"]
    is_column = isinstance(thing, pandas.Series | pandas.Index | pandas.Categorical | np.ndarray)
    return is_column and thing.ndim == 1 and not isinstance(thing, pandas.MultiIndex)


class Grouping(NamedTuple):
    codes: Any  # the group of each row, or -1
    keys: Any  # an Index

    @classmethod
    def of(cls, key: Any, is_sorted: bool, is_observed: bool) -> Grouping:
        pandas = sys.modules["pandas"]
        if is_observed or not isinstance(key.dtype, pandas.CategoricalDtype):
            codes, keys = pandas.factorize(key, sort=is_sorted)
            return cls(codes, pandas.Index(keys))
        keys = pandas.CategoricalIndex(key.dtype.categories, dtype=key.dtype)
        return cls(pandas.Categorical(key).codes, keys)
