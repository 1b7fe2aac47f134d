"""Applying a function to the entries or the lanes of an array: `vectorize`, `piecewise`..."""

import functools
import math
from typing import Any

import numpy as np

from s2sad.frontend.core.callables import Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, imports
from s2sad.frontend.guards.inputs import Origin
from s2sad.library.intrinsics import integers, refuse, static
from s2sad.library.numpy._arguments import one_axis
from s2sad.library.numpy._memory import entries, regrouped
from s2sad.library.numpy.indexing import ndindex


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
    pyfunc: Any = None,
    otypes: Any = None,
    doc: Any = None,
    excluded: Any = None,
    *,
    signature: Any = None,
) -> Any:
    if pyfunc is None:  # a decorator with options
        return functools.partial(vectorize, otypes=otypes, excluded=excluded, signature=signature)
    return functools.partial(vectorized, pyfunc, otypes, signature, excluded)


@imports(lambda thing: isinstance(thing, np.vectorize))
def _take_vectorized(cx: Context, thing: Any, origin: Origin) -> Partial:
    otypes = cx.inputs.pin(origin, thing).otypes and tuple(thing.otypes)
    options = otypes, thing.signature, frozenset(thing.excluded)
    return Partial(vectorized, (cx.take_attribute(thing, origin, "pyfunc"), *options))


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


@implements(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **keywords: Any) -> Any:
    x = np.asarray(x)
    is_single = np.ndim(condlist) == 0 or (np.ndim(condlist[0]) == 0 and x.ndim > 0)
    masks = [condlist] if is_single else [condlist[k] for k in range(static(len(condlist)))]
    masks = [np.asarray(mask, bool) for mask in masks]
    if len(funclist) == len(masks) + 1:
        masks.append(~np.any(masks, axis=0))
    elif len(funclist) != len(masks):
        raise ValueError("piecewise needs one function for each condition, and at most one more")
    y = np.zeros_like(x)
    for k in range(len(masks)):
        # The new axis lets a mask select from an array that has none.
        mask, piece = np.asarray(masks[k])[None], funclist[k]
        if not callable(piece):
            y[None][mask] = piece
        elif mask.any():
            y[None][mask] = piece(x[None][mask], *args, **keywords)
    return y
