"""Overlays that stand in only where a differentiated value may reach a call."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from s2sad.errors import UnsupportedError
from s2sad.frontend.calls import signature_of
from s2sad.frontend.core import host, variation
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import ensure
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.kinds import Args, Keywords, Lazy
from s2sad.frontend.core.registry import implements, native
from s2sad.frontend.syntax.functions import call_overlay
from s2sad.ir import builder as b


def unless_constant(
    cx: Context, callee: Any, args: Args, keywords: Keywords, lower: Lazy, method: str | None = None
) -> Any:
    """SciPy itself makes a call on constants, whatever its options."""
    site = cx.here("varied", method)
    given = callee, *args, *keywords.values()
    if not cx.has_host or site in cx.facts.must_read or variation.may_vary(cx, *given):
        return lower()
    retry = functools.partial(ensure, cx.facts.must_read, site)
    return host.call(cx, callee, args, keywords, method, retry=retry)


def overlaid(cx: Context, original: Any, overlay: Any, args: Args, keywords: Keywords) -> Any:
    """An option that `overlay` lacks is refused by name."""

    def lower() -> Any:
        try:
            signature_of(overlay).bind(*args, **keywords)
        except TypeError as error:
            reason = f"`{original.__name__}` has no derivative with these arguments: {error}"
            refusal = UnsupportedError(reason, b.cursor.loc)
            return host.call(cx, original, args, keywords, refusal=refusal)
        if isinstance(overlay, native):
            return overlay.run(cx, *args, **keywords)
        return call_overlay(cx, overlay, args, keywords)

    return unless_constant(cx, original, args, keywords, lower)


def when_varied(name: str) -> Callable[[Any], Any]:
    module, _, own = name.partition(".")

    def register(overlay: Any) -> Any:
        @implements(f"scipy.{name}")
        @native
        def call(cx: Context, /, *args: Any, **keywords: Any) -> Any:
            original = getattr(sys.modules[f"scipy.{module}"], own)
            if module == "special" and v.is_static((*args, *keywords.values())):
                return cx.adopt(computed(original, *args, **keywords))
            return overlaid(cx, original, overlay, args, keywords)

        return overlay

    return register
