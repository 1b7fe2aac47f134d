"""A Numba function that was given signatures converts the numbers that it takes and returns."""

from __future__ import annotations

from operator import add, mod, sub
from typing import Any

import numpy as np

from s2sad.frontend import calls, control
from s2sad.frontend import values as v
from s2sad.frontend.registry import native
from s2sad.frontend.state import refuse, trace
from s2sad.ir import builder as b
from s2sad.ir.types import Type

# A dtype for a number, a tuple for a tuple, and None for anything else.
Declared = Any
Signature = tuple[tuple[str, ...], Declared, Declared]  # names, arguments, result


def _declared(kind: Any) -> Declared:
    if type(kind).__name__ in ("Integer", "Float", "Boolean"):
        return np.dtype(kind.name)
    return tuple(map(_declared, kind.types)) if "Tuple" in type(kind).__name__ else None


def with_signatures(dispatcher: Any, function: Any) -> Any:
    """`function` is the Python source of `dispatcher`, as the front end has taken it."""
    if getattr(dispatcher, "_can_compile", True):
        return function
    code = dispatcher.py_func.__code__
    signatures = tuple(
        (
            code.co_varnames[: len(own.args)],
            tuple(map(_declared, own.args)),
            _declared(own.return_type),
        )
        for own in (compiled.signature for compiled in dispatcher.overloads.values())
    )
    return v.Partial(call, (function, signatures))


def _has(value: Any, dtype: Declared) -> bool:
    if isinstance(value, tuple) and isinstance(dtype, tuple):
        return all(map(_has, value, dtype))
    is_scalar = v.is_numeric(value) and b.as_value(value).type.is_scalar
    return dtype is None or not is_scalar or b.as_value(value).type.dtype == dtype


def _converted(value: Any, dtype: Declared) -> Any:
    if isinstance(value, v.Choice):
        return control.dispatch(lambda option: _converted(option, dtype), value)
    if _has(value, dtype):
        return value
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_converted, value, dtype))
    if dtype.kind in "iu" and dtype.itemsize < 8:  # it wraps, where a cast of Python's would raise
        least, shifted = np.iinfo(dtype).min, calls.call(int, [value])
        for step, by in ((sub, least), (mod, 256**dtype.itemsize), (add, least)):
            shifted = calls.call(step, [shifted, by])
        return shifted
    cut = b.convert(b.as_value(value), Type(dtype))
    # Numba computes with 64 bits from here on, and gives Python its own numbers.
    is_kept = dtype == np.uint64 or (dtype == np.float32 and trace().on_device)
    return cut if is_kept else calls.call({"f": float, "b": bool}.get(dtype.kind, int), [cut])


def _is_exact(dtype: Declared) -> bool:
    """Whether converting to it may do more than round."""
    if isinstance(dtype, tuple):
        return any(map(_is_exact, dtype))
    return dtype is not None and dtype.kind != "f"


@native
def call(function: Any, signatures: tuple[Signature, ...], /, *args: Any, **keywords: Any) -> Any:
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
        return calls.call(function, args, keywords)
    ((taken, returned),) = options
    types = dict(zip(names, taken, strict=True))
    args = (*map(_converted, args, taken), *args[len(taken) :])
    keywords = {name: _converted(value, types.get(name)) for name, value in keywords.items()}
    return _converted(calls.call(function, args, keywords), returned)
