"""Arrays of objects or strings, which the IR cannot hold.

Many are only made and stored, so one is not made until it is found to be used. Lowering then starts
again, and the host makes it. It may only be read: a rerun is given the same array, not a new one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from s2sad.frontend.core import host
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import learn
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.unknowns import Foreign
from s2sad.frontend.core.values import PyValue
from s2sad.ir.templates import Template


def _refuse_writing() -> NoReturn:
    refuse("an array of objects or strings cannot be written", "use a list")


@dataclass(frozen=True, eq=False)
class Placeholder(Foreign, v.Compound):
    site: v.Site
    cls: type
    made: PyValue = None

    @property
    def variant(self) -> v.Site:
        return self.site

    def python_type(self) -> type:
        return self.cls

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        _refuse_writing()

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        return _refuse_writing() if target is self else super().in_place(cx, name, target, operand)

    def export(self, exporter: Exporter) -> Template:
        if self.made is None:
            learn(exporter.cx.facts.static, self.site)
        # The caller may write what it is given.
        return (
            exporter.call(np.copy, [self.made, "K", True])
            if exporter.is_result
            else exporter(self.made)
        )

    def override_call(
        self, cx: Context, original: Any, overlay: Any, args: Args, keywords: Keywords
    ) -> PyValue:
        is_numpys = str(getattr(original, "__module__", "")).startswith(("numpy", "scipy"))
        if is_numpys or isinstance(original, np.ufunc):
            return host.call(cx, original, args, keywords)
        return NotImplemented


def deferred(cx: Context, make: Callable[[], PyValue], cls: type = np.ndarray) -> Placeholder:
    site = cx.here("array of objects")
    made = make() if site in cx.facts.static else None
    if v.is_host_object(made):
        host.call(cx, made, [False], method="setflags")
    return Placeholder(site, cls, made)
