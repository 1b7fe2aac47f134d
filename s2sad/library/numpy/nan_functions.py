"""Reductions and scans that leave NaN out. What they leave out has derivative 0."""

from typing import Any

import numpy as np

from s2sad.frontend.registry import implements
from s2sad.library.numpy._arguments import numeric
from s2sad.library.numpy.searching import pick
from s2sad.library.numpy.statistics import root_of_variance


def _filled(a: Any, neutral: Any) -> Any:
    a = numeric(a)
    return pick(np.isnan(a), neutral, a) if a.dtype.kind in "fc" else a


def _present(a: Any, where: Any) -> Any:
    return ~np.isnan(a) if where is True else ~np.isnan(a) & where


@implements(np.nansum)
def nansum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return np.sum(_filled(a, 0), axis, dtype, keepdims=keepdims, initial=initial, where=where)


@implements(np.nanprod)
def nanprod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = 1,
    where: Any = True,
) -> Any:
    return np.prod(_filled(a, 1), axis, dtype, keepdims=keepdims, initial=initial, where=where)


@implements(np.nancumsum)
def nancumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.cumsum(_filled(a, 0), axis, dtype)


@implements(np.nancumprod)
def nancumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.cumprod(_filled(a, 1), axis, dtype)


@implements(np.nanmean)
def nanmean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True
) -> Any:
    return np.mean(a, axis, dtype, keepdims=keepdims, where=_present(a, where))


@implements(np.nanvar)
def nanvar(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: Any = False,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    ddof, present = ddof if correction is None else correction, _present(a, where)
    variance = np.var(
        _filled(a, 0), axis, dtype, ddof=ddof, keepdims=keepdims, where=present, mean=mean
    )
    if numeric(a).dtype.kind not in "fc":
        return variance
    return pick(np.sum(present, axis, keepdims=keepdims) > ddof, variance, np.nan)


@implements(np.nanstd)
def nanstd(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: Any = False,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    return root_of_variance(
        nanvar(
            a,
            axis,
            dtype,
            ddof=ddof,
            keepdims=keepdims,
            where=where,
            mean=mean,
            correction=correction,
        )
    )


def _define_extreme(original: Any, extreme: Any, neutral: float) -> None:
    @implements(original)
    def nan_extreme(a: Any, axis: Any = None, *, keepdims: Any = False, initial: Any = None) -> Any:
        found = extreme(_filled(a, neutral), axis, keepdims=keepdims, initial=initial)
        if initial is not None or found.dtype.kind != "f":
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
