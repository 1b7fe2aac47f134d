"""What the functions that make an array share: `device`, `like`, and dtypes that are no numbers."""

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from s2sad import introspection
from s2sad.frontend.arrays.placeholders import deferred
from s2sad.frontend.core import forms, host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, fail, refuse
from s2sad.frontend.core.kinds import is_text
from s2sad.frontend.core.registry import implements, native
from s2sad.frontend.objects.lists import GrowingList, List

_Overlay = TypeVar("_Overlay", bound=Callable[..., Any])


def holds_objects(cx: Context, data: Any) -> bool:
    """Whether this is None or text, or a sequence that is sure to have some."""
    if isinstance(data, GrowingList):
        form = data.entry_form(cx)
        return isinstance(form, forms.Fixed) and holds_objects(cx, form.value)
    if isinstance(data, List | tuple):
        items = data.held(cx) if isinstance(data, List) else tuple.__iter__(data)
        return any(holds_objects(cx, item) for item in items)
    return data is None or is_text(data)


@native
def has_objects(cx: Context, *data: Any) -> bool:
    return holds_objects(cx, data)


def _is_given_objects(cx: Context, given: dict[str, Any]) -> bool:
    return any(
        holds_objects(cx, given[key]) for key in ("a", "object", "fill_value") & given.keys()
    )


def _by_the_host(cx: Context, original: Any, args: Any, keywords: Any) -> Any:
    for data in (*args, *keywords.values()):
        if isinstance(data, GrowingList) and holds_objects(cx, data.with_fixed_length(cx)):
            refuse("an array cannot be made of these objects, as only the run knows their number")
    return host.call(cx, original, args, keywords)


def _define(original: Any, overlay: Any) -> None:
    is_native = isinstance(overlay, native)
    signature = introspection.signature(types.MethodType(overlay.run, 0) if is_native else overlay)

    @implements(original)
    @native
    def make(cx: Context, /, *args: Any, device: Any = None, like: Any = None, **named: Any) -> Any:
        if device is not None and device != "cpu":
            fail(ValueError('Device not understood. Only "cpu" is allowed'))
        if not (like is None or v.is_array(like)):
            return host.call(cx, original, args, named | {"like": like})
        try:
            given = signature.bind(*args, **named).arguments
        except TypeError:
            return host.call(cx, original, args, named)
        dtype = given.get("dtype")
        is_odd = v.is_static(dtype) and computed(np.dtype, dtype).kind not in "biufc"
        if is_odd or _is_given_objects(cx, given):
            if cx.frame.is_overlay:
                refuse("an array of objects or strings is not supported here")
            by_the_host = functools.partial(_by_the_host, cx, original, args, named)
            return deferred(cx, by_the_host) if is_odd or dtype is None else by_the_host()
        if is_native:
            return overlay.run(cx, *args, **named)
        return operations.call(cx, overlay, args, named)


def makes_array(*originals: Any) -> Callable[[_Overlay], _Overlay]:
    """`implements`, for an overlay that need not know of these things."""

    def register(overlay: _Overlay) -> _Overlay:
        for original in originals:
            _define(original, overlay)
        return overlay

    return register
