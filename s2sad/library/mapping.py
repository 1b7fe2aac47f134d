"""Visiting the entries or the lanes of an array, and applying a function to each."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from s2sad.frontend.registry import implements
from s2sad.library.indexing import coordinates
from s2sad.library.support import entries, integers, one_axis, refuse, regrouped, static


@implements(np.ndindex)
def ndindex(*shape: Any) -> Any:
    lengths = integers(shape[0] if len(shape) == 1 else shape)
    for length in lengths:
        if length < 0:
            raise ValueError("negative dimensions are not allowed")
    return map(functools.partial(coordinates, shape=lengths), range(math.prod(lengths)))


def _indexed_entry(a: Any, index: Any) -> Any:
    return index, a[index]


@implements(np.ndenumerate)
def ndenumerate(arr: Any) -> Any:
    a = np.asarray(arr)
    return map(functools.partial(_indexed_entry, a), ndindex(a.shape))


@implements(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **keywords: Any) -> Any:
    axis = one_axis(axis, np.ndim(arr))
    lanes = np.moveaxis(arr, axis, -1)
    others = lanes.shape[:-1]
    if math.prod(others) == 0:
        raise ValueError("cannot apply a function along an axis when another axis is empty")
    # Each result is copied at once, since the function may return the same array again.
    results = np.array([np.array(func1d(lanes[at], *args, **keywords)) for at in ndindex(others)])
    added = results.ndim - 1
    made = regrouped(results, others + results.shape[1:])
    return np.moveaxis(made, list(range(-added, 0)), list(range(axis, axis + added)))


@implements(np.apply_over_axes)
def apply_over_axes(func: Any, a: Any, axes: Any) -> Any:
    a = np.asarray(a)
    for given in integers(axes):
        axis = one_axis(given, a.ndim)
        result = func(a, axis)
        result = result if np.ndim(result) == a.ndim else np.expand_dims(result, axis)
        if result.ndim != a.ndim:
            raise ValueError("the function must keep the axis, or remove only that")
        a = result
    return a


@implements(np.vectorize)
def vectorize(
    pyfunc: Any, otypes: Any = None, doc: Any = None, excluded: Any = None, *, signature: Any = None
) -> Any:
    return functools.partial(vectorized, pyfunc, otypes, signature, excluded)


def vectorized(
    function: Any, otypes: Any, signature: Any, excluded: Any, /, *args: Any, **keywords: Any
) -> Any:
    if signature is not None:
        refuse("np.vectorize with a signature is not supported", "write the loop")
    given = dict(enumerate(args)) | keywords
    keys = [key for key in given if key not in static(excluded or ())]
    shape = np.broadcast_shapes(*[np.shape(given[key]) for key in keys])

    def apply(chosen: Any) -> Any:
        now = given | chosen
        return function(*[now[k] for k in range(len(args))], **{key: now[key] for key in keywords})

    def as_tuple(result: Any) -> Any:
        return result if isinstance(result, tuple) else (result,)

    if otypes is None:
        if math.prod(shape) == 0:
            raise ValueError("np.vectorize needs `otypes` for inputs of size 0")
        # NumPy makes this extra call too, to find the types of the results.
        sample = apply({key: entries(given[key])[0] for key in keys})
        otypes = [np.asarray(result).dtype for result in as_tuple(sample)]
    columns = {key: entries(np.full(shape, given[key])) for key in keys}
    made = [np.empty(math.prod(shape), dtype) for dtype in otypes]
    for k in range(math.prod(shape)):
        results = as_tuple(apply({key: columns[key][k].item() for key in keys}))
        for target, result in zip(made, results, strict=True):
            target[k] = result
    made = [regrouped(target, shape) for target in made]
    return made[0] if len(made) == 1 else tuple(made)
