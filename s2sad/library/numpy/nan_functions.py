"""Reductions and scans that leave NaN out. What they leave out has derivative 0."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.numpy._arguments import numeric, pick
from s2sad.library.numpy.statistics import root_of_variance


def _filled(a: Any, neutral: Any) -> Any:
    a = numeric(a)
    return pick(np.isnan(a), neutral, a) if a.dtype.kind in "fc" else a


def _present(a: Any, where: Any) -> Any:
    return ~np.isnan(a) if where is True else ~np.isnan(a) & where


def _define_filled(original: Any, plain: Any, neutral: int) -> None:
    @implements(original)
    def without_nan(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
        return plain(_filled(a, neutral), axis, dtype, **options)


_define_filled(np.nansum, np.sum, 0)
_define_filled(np.nanprod, np.prod, 1)
_define_filled(np.nancumsum, np.cumsum, 0)
_define_filled(np.nancumprod, np.cumprod, 1)


@implements(np.nanmean)
def nanmean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True
) -> Any:
    return np.mean(a, axis, dtype, keepdims=keepdims, where=_present(a, where))


@implements(np.nanvar)
def nanvar(
    a: Any, axis: Any = None, dtype: Any = None, *, where: Any = True, **options: Any
) -> Any:
    present, correction = _present(a, where), options.get("correction")
    variance = np.var(_filled(a, 0), axis, dtype, where=present, **options)
    if numeric(a).dtype.kind not in "fc":
        return variance
    count = np.sum(present, axis, keepdims=options.get("keepdims", False))
    ddof = options.get("ddof", 0) if correction is None else correction
    return pick(count > ddof, variance, np.nan)


@implements(np.nanstd)
def nanstd(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return root_of_variance(np.nanvar(a, axis, dtype, **options))


def _define_extreme(original: Any, extreme: Any, neutral: float) -> None:
    @implements(original)
    def nan_extreme(a: Any, axis: Any = None, *, keepdims: Any = False, **options: Any) -> Any:
        found = extreme(_filled(a, neutral), axis, keepdims=keepdims, **options)
        if options.get("initial") is not None or found.dtype.kind != "f":
            return found
        return pick(np.all(np.isnan(a), axis, keepdims=keepdims), np.nan, found)


def _define_place(original: Any, place: Any, neutral: float) -> None:
    @implements(original)
    def nan_place(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        if np.any(np.all(np.isnan(a), axis)):
            raise ValueError("All-NaN slice encountered")
        return place(_filled(a, neutral), axis, keepdims=keepdims)


_define_extreme(np.nanmax, np.max, -np.inf)
_define_extreme(np.nanmin, np.min, np.inf)
_define_place(np.nanargmax, np.argmax, -np.inf)
_define_place(np.nanargmin, np.argmin, np.inf)
