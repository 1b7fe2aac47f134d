"""Calls from Numba source back into the interpreter.

Each run has a list, `held`: None, the objects that it was given, the functions that make its host
calls, and then each object that those return. Compiled code knows an object by its position there.

An exception that crossed the kernel would leak its arrays. So it too is put on that list, the
kernel fails as it would for a check, and the wrapper raises it again.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, sigutils
from numba.extending import intrinsic

from s2sad.runtime.numba.llvm import call_c


def handle_for(held: list[Any], thing: Any) -> int:
    held.append(thing)
    return len(held) - 1


def raise_from_host(held: list[Any]) -> None:
    error = held.pop()
    context = error.__context__
    try:
        raise error
    finally:
        error.__context__, error = context, None


def as_object(python: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        dtype = python.unserialize(python.serialize_object(np.dtype(kind.dtype.name)))
        made = python.nrt_adapt_ndarray_to_python(kind, value, dtype)
        python.decref(dtype)
        return made
    return python.from_native_value(kind, value)


def hold_exception(builder: Any, python: Any, held: Any) -> None:
    parts = [cgutils.alloca_once(builder, python.pyobj) for _ in range(3)]
    call_c(builder, "PyErr_Fetch", ir.VoidType(), *parts)
    call_c(builder, "PyErr_NormalizeException", ir.VoidType(), *parts)
    kind, error, trace = map(builder.load, parts)
    with builder.if_then(cgutils.is_not_null(builder, trace)):
        call_c(builder, "PyException_SetTraceback", ir.IntType(32), error, trace)
    python.list_append(held, error)
    for part in (kind, error, trace):
        python.decref(part)


@intrinsic(prefer_literal=True)
def call_host(typer: Any, held: Any, position: Any, args: Any, gives: Any) -> Any:
    """Whether held[position](held, *args) has raised, and its results, of the types `gives`."""
    args = types.Tuple([types.unliteral(kind) for kind in args])
    kinds = sigutils.normalize_signature(gives.literal_value)[0]
    result = types.Tuple([types.boolean, *kinds])

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        python = context.get_python_api(builder)
        slots = [
            cgutils.alloca_once_value(builder, context.get_constant_null(kind)) for kind in kinds
        ]
        state, objects = python.gil_ensure(), builder.inttoptr(given[0], python.pyobj)
        pairs = zip(args, cgutils.unpack_tuple(builder, given[2]), strict=True)
        boxes = [as_object(python, *pair) for pair in pairs]
        function = python.list_getitem(objects, given[1])
        returned = python.call_function_objargs(function, [objects, *boxes])
        for box in boxes:
            python.decref(box)
        for k, (kind, slot) in enumerate(zip(kinds, slots, strict=True)):
            with builder.if_then(builder.not_(python.c_api_error()), likely=True):
                item = python.tuple_getitem(returned, k)
                builder.store(python.to_native_value(kind, item).value, slot)
        python.decref(returned)
        has_raised = python.c_api_error()
        with cgutils.if_unlikely(builder, has_raised):
            hold_exception(builder, python, objects)
        python.gil_release(state)
        return context.make_tuple(builder, result, [has_raised, *map(builder.load, slots)])

    return result(types.int64, types.int64, args, gives), generate
