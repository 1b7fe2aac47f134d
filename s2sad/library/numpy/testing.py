"""`np.testing`'s assertions. They give nothing back, so they may see differentiated values."""

import importlib
from typing import Any

from s2sad.frontend.core import host
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, native
from s2sad.frontend.derivatives import rules


def _define(name: str) -> None:
    @implements(f"numpy.testing.{name}")
    @native
    def check(cx: Context, /, *args: Any, **keywords: Any) -> None:
        original = getattr(importlib.import_module("numpy.testing"), name)
        named = {key: rules.stopped(cx, given) for key, given in keywords.items()}
        host.call(cx, original, rules.stopped(cx, args), named)


for _kind in ("", "allclose", "almost_equal", "approx_equal", "equal"):
    _define(f"assert_{_kind}")
for _kind in ("almost_equal", "equal", "less"):
    _define(f"assert_array_{_kind}")
