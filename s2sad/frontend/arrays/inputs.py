"""Numbers and arrays from outside, as parameters of the program."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from s2sad.frontend.arrays.placeholders import deferred
from s2sad.frontend.core import host
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.guards import reach
from s2sad.frontend.guards.inputs import Origin
from s2sad.ir import types
from s2sad.ir.nodes import Var
from s2sad.markers import is_trainable
from s2sad.primitives import arrays
from s2sad.primitives.functions import cast
from s2sad.runtime.cuda.foreign_arrays import is_on_device, outline

_LARGEST_PACKED = 16
_HARMLESS_OVERRIDES = frozenset(
    {"__module__", "__doc__", "__dict__", "__weakref__", "__new__", "__init__", "__repr__"}
    | {"__str__", "__array_finalize__", "__reduce__", "__reduce_ex__", "__setstate__"}
    | {"__copy__", "__deepcopy__"}
)


def _is_plain_array(thing: Any) -> bool:
    if not isinstance(thing, np.ndarray) or thing.dtype.kind not in "biufc":
        return False
    added = type(thing).__mro__[: type(thing).__mro__.index(np.ndarray)]
    added = tuple(c for c in added if c is not np.memmap and not c.__module__.startswith("s2sad."))
    overrides = {name for cls in added for name in vars(cls) if hasattr(np.ndarray, name)}
    return overrides <= _HARMLESS_OVERRIDES


def _type_on_device(thing: Any) -> types.Type | None:
    return types.type_of(outline(thing)) if is_on_device(thing) else None


def take(cx: Context, thing: Any, origin: Origin, varied: bool) -> Var | None:
    """None if it is neither a number nor a plain array."""
    inputs = cx.inputs
    if isinstance(thing, np.ndarray) and id(thing) in inputs.watched:
        return watched(cx, inputs.pin(origin, thing), origin.name)
    if isinstance(thing, np.ndarray) and inputs.watched:
        if inputs.trainable.overlaps(thing):
            refuse(
                f"`{origin.name}` is another array on the memory of one of `params`",
                "make the view where it is used, or store a copy if it is to be a constant",
            )
        inputs.test(origin, f"not {inputs.refer(inputs.trainable.overlaps)}({{}})")
    is_numeric = isinstance(thing, v.NUMBERS) or _is_plain_array(thing) or is_on_device(thing)
    return _parameter(cx, thing, origin, varied) if is_numeric else None


def watched(cx: Context, array: Any, name: str | None = None) -> Var:
    """The one variable for an array in `params`. The first path to it gives it its name."""
    inputs = cx.inputs

    def make() -> Var:
        if not _is_plain_array(array):
            refuse(f"a {type(array).__name__} cannot be one of `params`", "use a plain array")
        origin = inputs.root(array, "{}", "parameter")
        inputs.test(origin, f"{inputs.refer(is_trainable)}({{}}) is {is_trainable(array)}")
        others = [other for other in inputs.watched.values() if other is not array]
        if is_trainable(array) and reach.Region(others).overlaps(array):
            refuse("two of `params` share memory", "list the whole array, and slice it inside")
        return _parameter(cx, array, origin, varied=False)

    var = inputs.once(("watched", id(array)), make)
    if name and name.isidentifier() and inputs.origins[var].name == "parameter":
        var.name = inputs.origins[var].name = name
    return var


def _parameter(cx: Context, thing: Any, origin: Origin, varied: bool) -> Var:
    inputs = cx.inputs
    own = of = _type_on_device(thing) or types.type_of(thing)
    inputs.test_type(origin, thing)
    if is_on_device(thing):
        inputs.test(origin, f"{inputs.refer(_type_on_device)}({{}}) == {inputs.refer(own)}")
        if own.kind not in "biufc":
            refuse(f"arrays of {own.dtype} are not supported")
    elif own.is_array:
        inputs.test(origin, f"{{}}.dtype == {inputs.refer(own.dtype)} and {{}}.ndim == {own.ndim}")
        other_layout = f"layout_of({{}}) == {types.layout_of(thing)!r}"
        inputs.test(origin, "{}.flags.c_contiguous" if own.layout == "C" else other_layout)
        of = dataclasses.replace(own, dtype=own.dtype.newbyteorder("="))
    promoted = varied and own.kind in "iu" and origin.key not in cx.facts.integers
    if promoted:
        of = dataclasses.replace(of, dtype=types.FLOAT.dtype)
    elif own.kind in "iu":
        inputs.varied.discard(origin.key)
    exact = type(thing) in (int, float, complex, np.ndarray) or isinstance(thing, np.generic)
    var = inputs.parameter(of, origin, thing, convert=of != own or not exact)
    if promoted:
        inputs.converted[var] = origin
    for axis in range(own.rank):
        if (*origin.key, axis) in cx.facts.static:
            length = inputs.child(inputs.child(origin, "attr", "shape"), "item", axis)
            fixed = inputs.fix(length, thing.shape[axis])
            var.shape = (*var.shape[:axis], fixed, *var.shape[axis + 1 :])
    return var


def constant(cx: Context, array: Any) -> v.PyValue:
    """An array that was computed while lowering. Each use has a copy, which it may write."""
    if array.dtype.kind not in "biufc" or type(array) is not np.ndarray:

        def copy() -> v.PyValue:
            kept = cx.inputs.as_object(cx.inputs.root(array, "{}", "constant"), array)
            return host.call(cx, kept, ["K"], method="copy")

        return deferred(cx, copy, type(array))
    if 0 < array.size <= _LARGEST_PACKED and array.flags.c_contiguous:
        return arrays.pack(*array.ravel().tolist(), shape=array.shape, dtype=array.dtype)
    cx.inputs.constants.add(id(array))
    given = cx.inputs.parameter(
        types.type_of(array), cx.inputs.root(array, "{}", "constant"), array
    )
    return cast(given, to=given.type.element) if array.ndim else arrays.copy(given)
