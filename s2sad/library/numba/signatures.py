"""A Numba function that was given signatures converts the numbers that it takes and returns."""

from __future__ import annotations

from operator import add, mod, sub
from typing import Any

import numpy as np

from s2sad.frontend.core import control, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Partial, parameter_names
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.registry import imports, native
from s2sad.frontend.guards.inputs import Origin
from s2sad.ir import builder as b
from s2sad.ir.types import Type

# A dtype for a number, a tuple for a tuple, and None for anything else.
Declared = Any
Signature = tuple[tuple[str, ...], Declared, Declared]  # names, arguments, result


def _declared(kind: Any) -> Declared:
    if type(kind).__name__ in ("Integer", "Float", "Boolean"):
        return np.dtype(kind.name)
    return tuple(map(_declared, kind.types)) if "Tuple" in type(kind).__name__ else None


class _Converting(Partial):
    def parameter_names(self, cx: Context) -> list[str]:
        return parameter_names(cx, self.args[0])


@imports(lambda thing: type(thing).__module__.startswith("numba") and hasattr(thing, "py_func"))
def _take(cx: Context, dispatcher: Any, origin: Origin) -> Any:
    function = cx.take_attribute(dispatcher, origin, "py_func")
    if getattr(dispatcher, "_can_compile", True):
        return function
    cx.inputs.pin(origin, dispatcher)
    code = dispatcher.py_func.__code__
    signatures = tuple(
        (
            code.co_varnames[: len(own.args)],
            tuple(map(_declared, own.args)),
            _declared(own.return_type),
        )
        for own in (compiled.signature for compiled in dispatcher.overloads.values())
    )
    return _Converting(call, (function, signatures))


def _has(value: Any, dtype: Declared) -> bool:
    if isinstance(value, tuple) and isinstance(dtype, tuple):
        return all(map(_has, value, dtype))
    is_scalar = v.is_numeric(value) and b.as_value(value).type.is_scalar
    return dtype is None or not is_scalar or b.as_value(value).type.dtype == dtype


def _converted(cx: Context, value: Any, dtype: Declared) -> Any:
    if isinstance(value, v.Choice):
        return control.by_cases(cx, lambda option: _converted(cx, option, dtype), value)
    if _has(value, dtype):
        return value
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(
            _converted(cx, *x) for x in zip(value, dtype, strict=False)
        )
    if dtype.kind in "iu" and dtype.itemsize < 8:  # it wraps, where a cast of Python's would raise
        least, shifted = np.iinfo(dtype).min, operations.call(cx, int, [value])
        for step, by in ((sub, least), (mod, 256**dtype.itemsize), (add, least)):
            shifted = operations.call(cx, step, [shifted, by])
        return shifted
    cut = b.convert(b.as_value(value), Type(dtype))
    # Numba computes with 64 bits from here on, and gives Python its own numbers.
    is_kept = dtype == np.uint64 or (dtype == np.float32 and cx.on_device)
    return (
        cut if is_kept else operations.call(cx, {"f": float, "b": bool}.get(dtype.kind, int), [cut])
    )


def _is_exact(dtype: Declared) -> bool:
    """Whether converting to it may do more than round."""
    if isinstance(dtype, tuple):
        return any(map(_is_exact, dtype))
    return dtype is not None and dtype.kind != "f"


@native
def call(
    cx: Context, function: Any, signatures: tuple[Signature, ...], /, *args: Any, **keywords: Any
) -> Any:
    names = signatures[0][0]
    given = {**dict(zip(names, args, strict=False)), **keywords}

    def fits(signature: Signature) -> bool:
        return all(_has(given.get(name), of) for name, of in zip(*signature[:2], strict=True))

    # Arrays are not told apart here, so several may fit. They must then agree.
    options = {signature[1:] for signature in [*filter(fits, signatures)] or signatures}
    if len(options) > 1:
        takes, gives = zip(*options, strict=True)
        if any(
            len(set(column)) > 1 and _is_exact(column)
            for column in [*zip(*takes, strict=True), gives]
        ):
            reason = "it is not clear which of this Numba function's signatures applies"
            refuse(reason, "convert the arguments to the types of one of them")
        return operations.call(cx, function, args, keywords)
    ((taken, returned),) = options
    types = dict(zip(names, taken, strict=True))
    args = (
        *(_converted(cx, *pair) for pair in zip(args, taken, strict=False)),
        *args[len(taken) :],
    )
    keywords = {name: _converted(cx, value, types.get(name)) for name, value in keywords.items()}
    return _converted(cx, operations.call(cx, function, args, keywords), returned)
