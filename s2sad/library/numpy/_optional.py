"""Overlays that are used only where a derivative needs them."""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar

from s2sad import introspection
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.registry import implements, native, takes_objects
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.syntax import reading
from s2sad.frontend.syntax.functions import call_overlay

_Overlay = TypeVar("_Overlay")


def named(original: Any) -> Any:
    """A function is itself, and a string is a name within SciPy."""
    return pkgutil.resolve_name(f"scipy.{original}") if isinstance(original, str) else original


def lower_or_leave(overlay: Any, real: Any, cx: Context, args: Args, keywords: Keywords) -> Any:
    def lower() -> PyValue:
        try:
            introspection.signature(overlay).bind(*args, **keywords)
        except TypeError as error:
            refuse(f"these arguments of `{real.__name__}` are not supported: {error}")
        return call_overlay(cx, overlay, args, keywords)

    site = reading.call_site(cx, real)
    # An interpolator is worth compiling in a loop, or in a function that a solver's loop calls.
    if (cx.is_repeating or cx.is_quiet) and real.__name__ == "__call__":
        cx.facts.must_read.add(site)
    return reading.read_or_call(cx, real, site, real, args, keywords, lower)


def when_needed(*originals: Any) -> Callable[[_Overlay], _Overlay]:
    """The library itself is called on constants, so the overlay is free to refuse an option."""

    def call(overlay: Any, name: Any, cx: Context, /, *args: Any, **keywords: Any) -> Any:
        return lower_or_leave(overlay, named(name), cx, args, keywords)

    def register(overlay: _Overlay) -> _Overlay:
        for name in originals:
            own = native(functools.partial(call, overlay, name))
            implements(f"scipy.{name}" if isinstance(name, str) else name)(takes_objects(own))
        return overlay

    return register
