"""`np.poly1d` and the series of `np.polynomial`. Calls are compiled, and the rest is the host's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.frontend.core import host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Args, Keywords, is_sequence
from s2sad.frontend.core.registry import implements, imports, native
from s2sad.frontend.core.unknowns import Foreign
from s2sad.frontend.guards.inputs import Origin
from s2sad.library.numpy._arguments import inexact, operand, with_rank

_SERIES = ("Polynomial", "Chebyshev", "Legendre", "Hermite", "HermiteE", "Laguerre")
_CLASSES = (np.poly1d, *(getattr(np.polynomial, name) for name in _SERIES))
_PARTS = ("coef", "domain", "window")


def _mapped(evaluate: Any, c: Any, domain: Any, window: Any, x: Any) -> Any:
    scale = (window[1] - window[0]) / (domain[1] - domain[0])
    return evaluate(window[0] + scale * (operand(x) - domain[0]), c)


@dataclass(frozen=True, eq=False)
class _Polynomial(Foreign, v.Compound):
    cls: Any
    parts: tuple[Any, ...]  # the arguments of `cls`, if it is made here
    source: v.External | None = None

    @property
    def variant(self) -> Any:
        return self.cls, self.source

    def python_type(self) -> Any:
        return self.cls

    def _arrays(self, cx: Context) -> Any:
        if (source := self.source) is None:
            return self.parts
        names = _PARTS[:1] if self.cls is np.poly1d else _PARTS
        return [cx.take_attribute(source.target, source.origin, name) for name in names]

    def call(self, cx: Context, args: Args, keywords: Keywords) -> Any:
        if keywords or len(args) != 1 or not v.is_numeric(args[0]):
            return super().call(cx, args, keywords)
        if self.cls is np.poly1d:
            return operations.call(cx, np.polyval, [*self._arrays(cx), *args])
        return operations.call(cx, _mapped, [self.cls._val, *self._arrays(cx), *args])

    def attribute(self, cx: Context, name: str) -> Any:
        is_held = name in _PARTS and self.cls is not np.poly1d
        return self._arrays(cx)[_PARTS.index(name)] if is_held else super().attribute(cx, name)

    def set_item(self, cx: Context, index: Any, value: Any) -> None:
        refuse("changing a polynomial is not supported", "make a new one")

    def set_attribute(self, cx: Context, name: str, value: Any, plainly: bool) -> None:
        self.set_item(cx, name, value)

    def override_call(
        self, cx: Context, original: Any, overlay: Any, args: Args, keywords: Keywords
    ) -> Any:
        if original is np.polyval and self.cls is np.poly1d and args[0] is self:
            return self.call(cx, args[1:], keywords)
        if not str(getattr(original, "__module__", "")).startswith(("numpy", "scipy", "copy")):
            return NotImplemented
        return host.call(cx, original, args, keywords)

    def export(self, exporter: Exporter) -> Any:
        if self.source is None:
            return exporter.call(self.cls, self.parts)
        return exporter(exporter.cx.inputs.as_object(self.source.origin, self.source.target))


@imports(lambda thing: type(thing) in _CLASSES)
def _take(cx: Context, thing: Any, origin: Origin) -> _Polynomial:
    return _Polynomial(type(thing), (), v.External(thing, origin))


def _vector(c: Any, is_copied: bool) -> Any:
    c = with_rank(c, 1)
    if c.ndim > 1 or len(c) == 0:
        raise ValueError("a polynomial needs a vector of coefficients")
    return inexact(c).copy() if is_copied else c


def _define(cls: Any) -> None:
    @implements(cls)
    @native
    def make(cx: Context, coef: Any, /, *more: Any, **named: Any) -> Any:
        names = () if cls is np.poly1d else _PARTS[1:]
        if names and named.get("symbol") == "x":  # the default, which `fit` passes on
            del named["symbol"]
        is_plain = v.is_numeric(coef) or is_sequence(coef)
        if not is_plain or len(more) > len(names) or named.keys() - names[len(more) :]:
            return host.call(cx, cls, [coef, *more], named)
        given = dict(zip(names, more, strict=False)) | named
        ends = [cx.adopt(getattr(cls, x)) if given.get(x) is None else given[x] for x in names]
        parts = (operations.call(cx, _vector, [part, bool(names)]) for part in (coef, *ends))
        return _Polynomial(cls, tuple(parts))


for _cls in _CLASSES:
    _define(_cls)
