"""What a call of a library's function, or of a class, means.

The first of these that applies: what the user has registered; an overlay; its value, if it is pure
and its arguments are known; its own source, as `syntax.reading` decides; a host call.
"""

from __future__ import annotations

import enum
import functools
import inspect
import types
from typing import Any

import numpy as np

from s2sad import introspection
from s2sad.errors import UnsupportedError
from s2sad.frontend.arrays import entry_types, mixed_arithmetic
from s2sad.frontend.arrays.elementwise import write_result
from s2sad.frontend.core import (
    attributes,
    control,
    exposure,
    host,
    iteration,
    mixed_numbers,
    operations,
    variation,
)
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Deferred, Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, refuse
from s2sad.frontend.core.kinds import Args, Indexable, Keywords, Kind, Unwanted
from s2sad.frontend.core.registry import TAKE_CHOICES, TAKE_OBJECTS, Overlay, native, overlay_of
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.derivatives.rules import Replaced
from s2sad.frontend.derivatives.transforms import intrinsic
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.objects import classes, members
from s2sad.frontend.objects.constants import Constant
from s2sad.frontend.objects.instances import ExternalObject
from s2sad.frontend.source.packages import (
    is_installed,
    is_library,
    is_lowered,
    is_overlay,
    is_transparent,
)
from s2sad.frontend.syntax import reading
from s2sad.frontend.syntax.functions import UserFunction, call_overlay
from s2sad.ir import builder as b
from s2sad.markers import INTRINSICS, replacement_for
from s2sad.primitives.elementwise import UFUNCS

_REFLECTION = (eval, exec, globals, locals, vars, compile)
_PURE_MODULES = (
    "math.",
    "cmath.",
    "_operator.",
    "operator.",
    "numpy.",
    "scipy.special.",
    "scipy.constants.",
)
_IMPURE_NAMES = ("load", "save", "fromfile", "fromregex", "genfromtxt", "memmap")
_IMPURE_VERBS = ("set", "get", "show", "info")
_PURE_BUILTINS = (chr, ord, hex, bin, oct, format, sorted, frozenset, issubclass, callable)
_PURE_ARITHMETIC = (divmod, round, pow)
_ONLY_WRAP: Any = (
    type(functools.cache(len)),
    type(np.sum),
)  # each means what its `__wrapped__` does
_IMMUTABLE = (str, bytes, tuple, frozenset, np.dtype, *v.NUMBERS)
# Their first argument is a shape, or they are what makes it an array.
_TAKE_SHAPES = (np.zeros, np.ones, np.empty, np.full, np.indices, np.broadcast_shapes)
_KEEP_SEQUENCES = (*_TAKE_SHAPES, np.array, np.asarray, np.asanyarray)


class LibraryFunction(Constant):
    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        function = self.value
        if not cx.frame.is_overlay and replacement_for(function) and function not in cx.replacing:
            return Replaced(function, function).call(cx, args, keywords)
        if any(function is builtin for builtin in _REFLECTION):
            return _reflect(cx, function, args)
        if isinstance(function, types.FunctionType) and function in INTRINSICS:
            return intrinsic(cx, function, args, keywords)
        is_ours = isinstance(function, native) or (
            is_overlay(function) and not inspect.isclass(function)
        )
        if overlay := function if is_ours else overlay_of(function):
            return _call_overlay(cx, function, overlay, args, keywords)
        return self._without_overlay(cx, args, keywords)

    def _without_overlay(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        return _compute_or_host(cx, self.value, args, keywords)


class Class(LibraryFunction):
    @property
    def always_unrolls(self) -> bool:  # type: ignore[override]
        return issubclass(self.value, enum.Enum)

    def _without_overlay(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        cls = self.value
        if issubclass(cls, BaseException):
            return Deferred(cls, tuple(args), tuple(keywords.items()))
        if issubclass(cls, enum.Enum):
            return computed(cls, *operations.key_of(cx, tuple(args)))
        if is_overlay(cls) or (issubclass(cls, tuple) and hasattr(cls, "_fields")):
            return classes.construct(cx, cls, args, keywords)
        if is_lowered(cls) and not _is_pure(cls):
            site = reading.call_site(cx, cls)
            construct = functools.partial(classes.construct, cx, cls, args, keywords, site)
            if is_installed(cls):
                return reading.read_or_call(cx, cls, site, cls, args, keywords, construct)
            return construct()
        return super()._without_overlay(cx, args, keywords)

    def attribute(self, cx: Context, name: str) -> PyValue:
        cls = self.value
        if is_library(cls) or issubclass(cls, enum.Enum) or name == "_fields":
            return super().attribute(cx, name)
        if name == "_make" and hasattr(cls, "_fields"):
            return Partial(_make_record, (cls,))
        member = members.find(cls, name)
        is_own = member.value is not v.UNDEFINED and member.has_source
        return member.bound(cx, None, cls) if is_own else super().attribute(cx, name)

    def indexable(self, cx: Context) -> Indexable:
        return Indexable.of(tuple(self.value)) if self.always_unrolls else super().indexable(cx)


@native
def _make_record(cx: Context, cls: type, items: PyValue) -> PyValue:
    return classes.construct(cx, cls, iteration.items(cx, items), {})


def _reflect(cx: Context, function: Any, args: Args) -> PyValue:
    if function is vars and len(args) == 1 and isinstance(args[0], v.Ref):
        return attributes.get(cx, args[0], "__dict__")
    # Among these, so that the enclosing helper is not run as it is, which would be no better.
    error = cx.facts.unreadable[cx.here("reflection")] = UnsupportedError(
        f"`{function.__name__}` hides which values are used",
        b.cursor.loc,
        "write the code out, and pass values by name",
    )
    raise error


@functools.cache
def signature_of(overlay: Overlay) -> inspect.Signature:
    if isinstance(overlay, native):
        return introspection.signature(types.MethodType(overlay.run, overlay))  # less the context
    return introspection.signature(overlay)


def _is_array_function(function: Any) -> bool:
    """Whether it types its numbers as NumPy does. Element-wise ones see to that themselves."""
    if isinstance(function, np.ufunc):
        return function not in UFUNCS
    return str(getattr(function, "__module__", None)).split(".")[0] in ("numpy", "scipy")


def _call_overlay(
    cx: Context, original: Any, overlay: Overlay, args: Args, keywords: Keywords
) -> PyValue:
    values = [*args, *keywords.values()]

    def with_values(*chosen: PyValue) -> PyValue:
        named = dict(zip(keywords, chosen[len(args) :], strict=True))
        return _call_overlay(cx, original, overlay, chosen[: len(args)], named)

    if v.has_choice(*values) and overlay not in TAKE_CHOICES:
        return control.by_cases(cx, with_values, *values)
    if _is_array_function(original):
        if mixed_numbers.is_mixed(*values):
            return mixed_arithmetic.for_numpy(cx, with_values, values)
        listed = [v.is_host_object(x) and cx.type_of(x) in (list, tuple) for x in values]
        if any(listed) and original not in _KEEP_SEQUENCES and variation.may_vary(cx, *values):
            pairs = zip(values, listed, strict=True)
            return with_values(
                *(cx.kind_of(x).with_fixed_length(cx) if own else x for x, own in pairs)
            )
        converts_first = args and original not in _KEEP_SEQUENCES
        if converts_first and entry_types.is_numbers_of_open_dtype(cx, args[0]):
            return with_values(operations.call(cx, np.asarray, args[:1]), *values[1:])
    for kind in (value for value in values if isinstance(value, Kind)):
        if (
            result := kind.override_call(cx, original, overlay, args, keywords)
        ) is not NotImplemented:
            return result
    signature, given = signature_of(overlay), dict(keywords)
    out = None if "out" in signature.parameters else given.pop("out", None)
    try:
        signature.bind(*args, **given)
    except TypeError as error:
        if original is overlay:
            refuse(f"these arguments are not supported: {error}")
        return _compute_or_host(cx, original, args, keywords)
    if (
        original is not overlay
        and any(map(v.is_host_object, values))
        and overlay not in TAKE_OBJECTS
    ):
        return host.call(cx, original, args, keywords)
    if isinstance(overlay, native):
        result = v.known(overlay.run(cx, *args, **given))
    else:
        result = v.known(call_overlay(cx, overlay, args, given))
    return result if out is None else write_result(cx, out, result)


def _is_pure(function: Any) -> bool:
    if isinstance(getattr(function, "__self__", None), _IMMUTABLE) or isinstance(
        function, np.ufunc
    ):
        return True
    if any(function is builtin for builtin in (*_PURE_BUILTINS, *_PURE_ARITHMETIC)):
        return True
    module, name = getattr(function, "__module__", None) or "", getattr(function, "__name__", "")
    is_impure = "random" in module or name.startswith((*_IMPURE_NAMES, *_IMPURE_VERBS))
    return f"{module}.".startswith(_PURE_MODULES) and not is_impure


def _read_or_host(cx: Context, function: Any, args: Args, keywords: Keywords) -> PyValue:
    def origin(thing: Any) -> Origin:
        return cx.inputs.root(thing, "{}", getattr(thing, "__name__", "instance"))

    source = function.__wrapped__ if isinstance(function, _ONLY_WRAP) else function
    is_cached = isinstance(function, _ONLY_WRAP[0])
    varies = variation.may_vary(cx, *args, *keywords.values())
    if inspect.isfunction(source) and (varies or not is_cached or not cx.has_host):
        own = UserFunction(source, origin(source))
        if inspect.isgeneratorfunction(source) and varies:
            return own.call(cx, args, keywords)
        if not inspect.isgeneratorfunction(source):
            read = functools.partial(own.lower_call, cx, args, keywords)
            return reading.read_or_call(
                cx, source, own.call_site(cx), function, args, keywords, read
            )
    # A library's callable object, or a method of one.
    owner, name = (
        (source.__self__, source.__name__) if inspect.ismethod(source) else (source, "__call__")
    )
    if varies and inspect.isclass(owner) and inspect.ismethod(source):
        return operations.call(cx, source.__func__, [owner, *args], keywords)
    if varies and not inspect.isclass(owner) and is_transparent(owner):
        method = attributes.get(cx, ExternalObject(owner, origin(owner)), name)
        return operations.call(cx, method, args, keywords)
    if is_cached or _is_pure(function):
        return _once_in_loops(cx, function, args, keywords)
    return host.call(cx, function, args, keywords)


def _once_in_loops(cx: Context, function: Any, args: Args, keywords: Keywords) -> PyValue:
    """A host call of a pure function. If no iteration can change it, only the first makes it."""
    given = cx.parts_of((*args, *keywords.values()))
    leaves = [x for x in given if type(x) is not tuple]
    is_steady = all(v.is_static(x) or (v.is_number(x) and x in cx.inputs.origins) for x in leaves)
    if not (cx.loops and is_steady) or cx.frame.is_overlay or isinstance(args, Unwanted):
        return host.call(cx, function, args, keywords)
    slot = (
        cx.frames[0].scope,
        (cx.here("once"), id(function), *(repr(x) if v.is_static(x) else x for x in leaves)),
    )

    def first_time() -> PyValue:
        result = host.call(cx, function, args, keywords)
        if v.is_number(result):
            cx.store[slot] = result
        return result

    return control.if_present(cx, cx.read(slot), lambda known: known, first_time)


def _compute_or_host(cx: Context, function: Any, args: Args, keywords: Keywords) -> PyValue:
    plain = operations.as_plain(cx, (*args, *keywords.values()))
    may_change = any(cx.objects_in(tuple(args))) and exposure.may_change_containers(function)
    is_remembered = isinstance(function, _ONLY_WRAP[0]) and cx.is_in_a_package
    if plain is not v.NEVER and not may_change and (is_remembered or _is_pure(function)):
        named = dict(zip(keywords, plain[len(args) :], strict=True))
        cx.inputs.note_classes_compared(plain if function is issubclass else ())
        with np.errstate(all="ignore"):
            result = computed(function, *plain[: len(args)], **named)
        if not is_remembered:
            return cx.adopt(result)
        return cx.take(result, cx.inputs.root(result, "{}", function.__name__))
    return _read_or_host(cx, function, args, keywords)
