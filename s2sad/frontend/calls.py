"""Calls: decides what kind of thing is being called, and hands over."""

from __future__ import annotations

import enum
import types
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend import (
    arithmetic,
    blend_uses,
    containers,
    control,
    entry_types,
    functions,
    generators,
    instances,
    models,
    objects,
    outside,
    rules,
    tables,
    transforms,
)
from s2sad.frontend import values as v
from s2sad.frontend.inputs import is_prelude
from s2sad.frontend.libraries import is_library, numpy_type
from s2sad.frontend.registry import NATIVE, TAKE_CHOICES, TAKE_OBJECTS, stand_in
from s2sad.frontend.state import Restart, computed, fail, here, refuse, trace
from s2sad.ir import builder as b
from s2sad.ir.nodes import next_serial
from s2sad.ir.types import type_of
from s2sad.markers import INTRINSICS
from s2sad.primitives import arrays

_REFLECTION = (eval, exec, globals, locals, vars, compile)
_PURE_MODULES = ("math", "cmath", "_operator", "operator", "numpy", "scipy.special")
_IMPURE_NAMES = (
    "load",
    "save",
    "fromfile",
    "fromregex",
    "genfromtxt",
    "memmap",
    "set",
    "get",
    "show",
    "info",
)
_PURE_BUILTINS = (
    chr,
    ord,
    hex,
    bin,
    oct,
    format,
    sorted,
    frozenset,
    issubclass,
    callable,
    divmod,
    round,
    pow,
)
_IMMUTABLE = (str, bytes, tuple, frozenset, np.dtype, *v.NUMBERS)


def call(function: Any, args: Sequence[Any] = (), keywords: Mapping[str, Any] | None = None) -> Any:
    keywords = dict(keywords or {})
    if isinstance(function, v.Choice):
        return control.dispatch(lambda option: call(option, args, keywords), function)
    if isinstance(function, v.Partial):
        return call(function.function, [*function.args, *args], dict(function.keywords) | keywords)
    if isinstance(function, v.Derived):
        return transforms.call(function, args, keywords)
    if isinstance(function, v.WithRule):
        return rules.call(function, args, keywords)
    if generators.is_generator(function):
        return generators.start(function, args, keywords)
    if isinstance(function, v.Closure):
        return _call_with_source(function, args, keywords)
    if isinstance(function, v.External) and isinstance(function.target, types.FunctionType):
        return _call_users_function(function, args, keywords)
    if isinstance(function, v.External | v.Ref):
        return call(
            objects.special(function, "__call__") or _not_callable(function), args, keywords
        )
    if v.is_object(function) or isinstance(function, v.Table):
        return outside.call(function, args, keywords)
    if not v.is_static(function) or not callable(function):
        _not_callable(function)
    return _call_known(function, list(args), keywords)


def _not_callable(function: Any) -> Any:
    fail(TypeError(f"'{objects.type_of_value(function).__name__}' object is not callable"))


def _call_with_source(function: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """A call that is not inlined returns copies, which would miss a later change to an argument."""
    mark = next_serial()
    result = functions.call(function, args, keywords)
    returned = containers.objects_in(result) if trace().facts.outlined else ()
    if kinds := {ref.cls for ref in returned if ref.is_copy and ref.serial > mark}:
        for ref in containers.objects_in((*args, *keywords.values())):
            ref.is_copy |= ref.cls in kinds
    return result


def _call_users_function(
    function: v.External, args: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    """A helper that cannot be lowered may still be run as it is, if it only sees constants."""
    current, site = trace(), here("call", id(function.target.__code__))
    if site in current.facts.opaque:
        try:
            return outside.call(function, args, keywords, refusal=current.facts.opaque[site])
        except UnsupportedError:
            raise current.facts.opaque[site] from None
    is_helper = any(not frame.is_prelude for frame in current.frames)
    try:
        return _call_with_source(function, args, keywords)
    except UnsupportedError as error:
        if not is_helper or error in current.facts.opaque.values():
            raise
        current.facts.opaque[site] = error
        raise Restart from None


def _call_known(function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    if any(function is builtin for builtin in _REFLECTION):
        if function is vars and len(args) == 1 and isinstance(args[0], v.Ref):
            return objects.attribute(args[0], "__dict__")
        # Among these, so that the enclosing helper is not run as it is, which would be no better.
        error = trace().facts.opaque[here("reflection")] = UnsupportedError(
            f"`{function.__name__}` hides which values are used",
            b.cursor.loc,
            "write the code out, and pass values by name",
        )
        raise error
    if isinstance(function, types.FunctionType) and function in INTRINSICS:
        return transforms.intrinsic(function, args, keywords)
    if (helper := models.stand_in(function)) is not None:
        return helper(*args, **keywords)
    is_ours = isinstance(function, types.FunctionType) and (
        function in NATIVE or is_prelude(function)
    )
    replacement = function if is_ours else stand_in(function) or arithmetic.ufunc_stand_in(function)
    if replacement is not None:
        return _call_stand_in(function, replacement, args, keywords)
    if isinstance(function, type) and issubclass(function, BaseException):
        return v.Deferred(function, tuple(args), tuple(keywords.items()))
    if isinstance(function, type) and issubclass(function, enum.Enum):
        return computed(function, *map(containers.key_of, args))
    if isinstance(function, type) and (not is_library(function) or objects.is_ours(function)):
        return instances.construct(function, args, keywords)
    return _call_unknown(function, args, keywords)


# Their first argument is a shape, or they are what makes it an array.
_KEEP_SEQUENCES = (
    np.zeros,
    np.ones,
    np.empty,
    np.full,
    np.indices,
    np.broadcast_shapes,
    np.array,
    np.asarray,
    np.asanyarray,
)


def _call_stand_in(original: Any, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    values = [*args, *keywords.values()]

    def with_values(*chosen: Any) -> Any:
        named = dict(zip(keywords, chosen[len(args) :], strict=True))
        return _call_stand_in(original, function, list(chosen[: len(args)]), named)

    if control.has_choice(*values) and function not in TAKE_CHOICES:
        return control.dispatch(with_values, *values)
    if blend_uses.has_blend(*values) and blend_uses.is_array_function(original):
        return blend_uses.for_numpy(with_values, values)
    is_numpys = args and original not in _KEEP_SEQUENCES and blend_uses.is_array_function(original)
    if is_numpys and entry_types.is_numbers_of_open_dtype(args[0]):
        return with_values(call(np.asarray, args[:1]), *values[1:])
    if tables.has_table(*values) and tables.is_numpys(original, function, args):
        return tables.call(original, args, keywords)
    signature, given = functions.signature_of(function), dict(keywords)
    out = None if "out" in signature.parameters else given.pop("out", None)
    try:
        signature.bind(*args, **given)
    except TypeError as error:
        if original is function:
            refuse(f"these arguments are not supported: {error}")
        return _call_unknown(original, args, keywords)
    if original is not function and any(map(v.is_object, values)) and function not in TAKE_OBJECTS:
        return outside.call(original, args, keywords)
    result = (
        function(*args, **given) if function in NATIVE else functions.call(function, args, given)
    )
    result = v.known(result)
    return result if out is None else arithmetic.write_result(out, result)


def _is_pure(function: Any) -> bool:
    owner = getattr(function, "__self__", None)
    if (
        isinstance(owner, _IMMUTABLE)
        or isinstance(function, np.ufunc)
        or any(function is f for f in _PURE_BUILTINS)
    ):
        return True
    module, name = getattr(function, "__module__", None) or "", getattr(function, "__name__", "")
    in_pure_module = any(module == pure or module.startswith(f"{pure}.") for pure in _PURE_MODULES)
    return in_pure_module and "random" not in module and not name.startswith(_IMPURE_NAMES)


def _call_unknown(function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    plain = [containers.as_plain(value) for value in (*args, *keywords.values())]
    is_known = all(value is not v.NEVER for value in plain)
    has_list = any(isinstance(part, v.Ref) for part in containers.parts_of(tuple(args)))
    may_change = has_list and outside.may_change_containers(function)
    if is_known and _is_pure(function) and not may_change:
        named = dict(zip(keywords, plain[len(args) :], strict=True))
        with np.errstate(all="ignore"):
            return adopt(computed(function, *plain[: len(args)], **named))
    return outside.call(function, args, keywords)


def adopt(value: Any) -> Any:
    """What a value that was computed while lowering is to the front end."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biufc" or type(value) is not np.ndarray:
            refuse(f"arrays of {value.dtype} are not supported")
        if value.size <= 16 and value.flags.c_contiguous and value.size:
            return arrays.pack(*value.ravel().tolist(), shape=value.shape, dtype=value.dtype)
        inputs = trace().inputs
        constant = inputs.parameter(type_of(value), inputs.root(value, "{}", "constant"), value)
        return (
            b.apply("cast", constant, to=constant.type.element)
            if value.ndim
            else arrays.copy(constant)
        )
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(adopt, value))
    if isinstance(value, list):
        return containers.new_list([adopt(item) for item in value])
    if isinstance(value, dict):
        return containers.new_dict({key: adopt(item) for key, item in value.items()})
    return (
        v.Range(value.start, value.stop, value.step)
        if isinstance(value, range)
        else numpy_type(value)
    )
