"""A family of distributions, and one of them with its parameters given: a frozen one."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from s2sad.frontend.core import host, operations, registry
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Function, Pairs
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import ensure
from s2sad.frontend.core.failures import computed, refuse
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.registry import implements, imports, native, takes_objects
from s2sad.frontend.core.unknowns import Foreign
from s2sad.frontend.guards.inputs import Origin
from s2sad.library.scipy._solving import scipys
from s2sad.library.scipy._varied import overlaid, unless_constant
from s2sad.primitives import arrays

_FOLLOW_THE_PARAMETERS = ("rvs", "stats")  # the methods whose own arguments do


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    # The overlay of each method, which takes its arguments as it does when it is not frozen.
    method: Callable[[str], Any]
    methods: tuple[str, ...]
    parameters: tuple[str, ...]
    example: tuple[Any, ...]  # parameters with which it can be frozen
    held_as: tuple[str, ...] = ()  # the attributes with the parameters, if not `args` and `kwds`

    @functools.cached_property
    def original(self) -> Any:
        return scipys.run(None, f"stats.{self.name}")  # type: ignore[arg-type]

    @functools.cached_property
    def frozen_type(self) -> type:
        return type(self.original(*self.example))


_FAMILIES: dict[str, Family] = {}


@dataclass(frozen=True, eq=False)
class Frozen(Foreign, v.Compound):
    """What has no overlay is the host's, which is given the object from outside, or a new one."""

    family: Family
    args: tuple[Any, ...]
    keywords: Pairs
    source: v.External | None = None
    site: Any = None

    @property
    def variant(self) -> Any:
        return self.family, self.source, self.site

    def python_type(self) -> type:
        return self.family.frozen_type

    def parameters(self, cx: Context) -> tuple[Args, Keywords]:
        if self.source is None:
            return self.args, dict(self.keywords)
        held = functools.partial(cx.take_attribute, self.source.target, self.source.origin)
        if self.family.held_as:
            return [held(name) for name in self.family.held_as], {}
        return operations.call(cx, tuple, [held("args")]), cx.kind_of(held("kwds")).mapping(cx)

    def attribute(self, cx: Context, name: str) -> Any:
        if name in self.family.methods and hasattr(self.python_type(), name):
            return _Method(self, name)
        if self.source is None and name in ("args", "kwds") and not self.family.held_as:
            return self.args if name == "args" else cx.adopt(dict(self.keywords))
        if name.startswith("set_"):
            self._leave_to_host(cx)
        return super().attribute(cx, name)

    def call(self, cx: Context, args: Args, keywords: Keywords) -> Any:
        if "__call__" in self.family.methods:
            return _Method(self, "__call__").call(cx, args, keywords)
        return super().call(cx, args, keywords)

    def _leave_to_host(self, cx: Context) -> None:
        if self.source is None:
            ensure(cx.facts.left_to_host, self.site)
            refuse("changing this distribution is not supported", "make a new one")

    def set_attribute(self, cx: Context, name: str, value: Any, plainly: bool) -> None:
        self._leave_to_host(cx)
        super().set_attribute(cx, name, value, plainly)

    def is_identical(self, cx: Context, other: Any) -> Any:
        return other is self or super().is_identical(cx, other)

    def export(self, exporter: Exporter) -> Any:
        if self.source is None:
            return exporter.call(self.family.original, self.args, self.keywords)
        return exporter(exporter.cx.inputs.as_object(self.source.origin, self.source.target))


@dataclass(frozen=True, eq=False)
class _Method(v.Compound, Function):
    owner: Frozen
    name: str

    def call(self, cx: Context, args: Args, keywords: Keywords) -> Any:
        def lower() -> Any:
            signature = inspect.signature(getattr(self.owner.python_type(), self.name))
            _, *own = computed(signature.bind, None, *args, **keywords).arguments.items()
            given, named = self.owner.parameters(cx)
            if self.name in _FOLLOW_THE_PARAMETERS:
                given = given[:2] if self.owner.family.held_as else given  # which `size` follows
                named = {key: x for key, x in named.items() if key != "allow_singular"} | dict(own)
            else:
                given = [*(value for _, value in own), *given]
            return operations.call(cx, self.owner.family.method(self.name), given, named)

        return unless_constant(cx, self.owner, args, keywords, lower, self.name)

    def export(self, exporter: Exporter) -> Any:
        return exporter.call(getattr, (self.owner, self.name))


def define(family: Family) -> None:
    _FAMILIES[family.name] = family

    @implements(f"scipy.stats.{family.name}")
    @native
    def freeze(cx: Context, /, *args: Any, **keywords: Any) -> Any:
        site, rest = cx.here("frozen"), family.parameters[len(args) :]
        is_plain = len(args) <= len(family.parameters) and keywords.keys() <= set(rest)
        if not is_plain or site in cx.facts.left_to_host:
            return host.call(cx, family.original, args, keywords)

        def kept(x: Any) -> Any:  # such a family works from its parameters at once
            return arrays.copy(x) if family.held_as and v.is_array(x) else x

        named = tuple((name, kept(x)) for name, x in keywords.items())
        return Frozen(family, tuple(map(kept, args)), named, site=site)

    def member(name: str, cx: Context, /, *args: Any, **keywords: Any) -> Any:
        return overlaid(cx, getattr(family.original, name), family.method(name), args, keywords)

    registry.MEMBERS[freeze] = {
        name: takes_objects(native(functools.partial(member, name))) for name in family.methods
    }


def _family_of(thing: Any) -> Family | None:
    if not type(thing).__module__.startswith("scipy.stats."):
        return None
    dist = getattr(thing, "dist", None)
    family = _FAMILIES.get(getattr(dist, "name", type(thing).__name__.removesuffix("_frozen")))
    if family is None or type(thing) is not family.frozen_type:
        return None
    return family if dist is None or type(dist) is type(family.original) else None


@imports(lambda thing: _family_of(thing) is not None)
def _take(cx: Context, thing: Any, origin: Origin) -> Frozen:
    family = _family_of(thing)
    assert family is not None
    cx.inputs.test(origin, f"{cx.inputs.refer(_family_of)}({{}}) is {cx.inputs.refer(family)}")
    return Frozen(family, (), (), v.External(thing, origin))
