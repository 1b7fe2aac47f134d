"""Functions that have source: real ones, and those that lowered code defines."""

from __future__ import annotations

import functools
import inspect
from dataclasses import dataclass
from types import CodeType
from typing import Any

import gast

from s2sad import introspection
from s2sad.frontend.core import operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Function, Pairs
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Args, Keywords, Kind
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.objects.instances import ExternalObject
from s2sad.frontend.source.bindings import Node, nested_code, positional_names, yields
from s2sad.frontend.source.packages import is_installed, is_overlay
from s2sad.frontend.syntax import outlining, reading, variables
from s2sad.frontend.syntax.evaluation import evaluate, lowers
from s2sad.frontend.syntax.generators import Generator
from s2sad.frontend.syntax.inlining import Callee, bind, callee_of, source_of
from s2sad.ir.nodes import next_serial
from s2sad.ir.templates import Invoke, Literal, Template
from s2sad.runtime.common.solvers import local_function


class WithSource(Kind):
    def callee(self, cx: Context) -> Callee:
        raise NotImplementedError

    def positionally(self, cx: Context, args: Args, keywords: Keywords) -> list[PyValue]:
        """All the arguments of a call, defaults too, in the order of the parameters."""
        callee = self.callee(cx)
        bound, rest = bind(cx, callee, args, keywords), callee.node.args.vararg
        return [*map(bound.get, positional_names(callee.node)), *(bound[rest.id] if rest else ())]

    def lower_call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        """If not inlined it returns copies, which would miss a later change to an argument."""
        mark = next_serial()
        result = outlining.call(cx, self.callee(cx), args, keywords)
        returned = cx.objects_in(result) if cx.facts.outlined else ()
        if kinds := {ref.cls for ref in returned if ref.is_copy and ref.serial > mark}:
            for ref in cx.objects_in((*args, *keywords.values())):
                if ref.cls in kinds and not ref.is_copy:
                    ref.is_copy = True
                    cx.frozen.append(ref)
        return result


@dataclass(frozen=True, eq=False)
class Closure(v.Compound, Function, WithSource):
    node: Node
    scope: v.Scope
    defaults: tuple[PyValue, ...]
    keyword_defaults: Pairs
    site: v.Site | None = None  # of its definition

    @property
    def variant(self) -> tuple[Node, v.Scope]:
        return self.node, self.scope

    @property
    def _attributes(self) -> tuple[v.Scope, Any]:
        """The slot of those that have been set on it."""
        return self.scope, self.site

    def attribute(self, cx: Context, name: str) -> PyValue:
        held = self._held(cx)
        return held[name] if name in held else super().attribute(cx, name)

    def _held(self, cx: Context) -> dict[str, PyValue]:
        held = cx.read(self._attributes)
        if held is not v.UNDEFINED and not isinstance(held, dict):
            refuse("this function has other attributes on each path")
        return held if isinstance(held, dict) else {}

    def set_attribute(self, cx: Context, name: str, value: PyValue, plainly: bool) -> None:
        if self.site is None or name.startswith("__") or cx.is_repeating and not v.is_static(value):
            super().set_attribute(cx, name, value, plainly)
        cx.store[self._attributes] = self._held(cx) | {name: value}

    def export(self, exporter: Exporter) -> Template:
        owner = self.scope.owner
        is_possible = exporter.lends_functions and not is_overlay(owner.target)
        found = is_possible and nested_code(owner.target.__code__, self.node)
        if not found:
            return super().export(exporter)
        return exporter.without_cycle(self.variant, lambda _: self._rebuilt(exporter, *found))

    def _rebuilt(self, exporter: Exporter, path: tuple[int, ...], code: CodeType) -> Template:
        cx, cells = exporter.cx, {}
        for name in code.co_freevars:
            if scope := variables.scope_holding(self.scope, name):
                cells[name] = cx.read((scope, name))
        tables = cells, dict(self.keyword_defaults), self._held(cx)
        held = [{k: x for k, x in table.items() if x is not v.UNDEFINED} for table in tables]
        displays = (exporter.display(dict, table.values(), table) for table in held)
        owner = self.scope.owner
        holder = exporter(owner) if owner.target.__closure__ else Literal(owner.target)
        given = holder, Literal(path), exporter(self.defaults), *displays
        return Invoke(Literal(local_function), given)

    def is_local(self) -> bool:
        return True

    def parameter_names(self, cx: Context) -> list[str]:
        return positional_names(self.node)

    def callee(self, cx: Context) -> Callee:
        trailing = zip(positional_names(self.node)[::-1], self.defaults[::-1], strict=False)
        given = dict((*trailing, *self.keyword_defaults))
        defaults: Any = {name: functools.partial(given.get, name) for name in given}
        scope = self.scope
        return Callee(self.node, scope.source, scope.owner, scope, self.variant, defaults)

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        if yields(self.node):
            return Generator.new(cx, self, tuple(args), tuple(keywords.items()))
        return self.lower_call(cx, args, keywords)


class UserFunction(ExternalObject, WithSource):
    def parameter_names(self, cx: Context) -> list[str]:
        own = introspection.signature(self.target).parameters.values()
        return [p.name for p in own if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]

    def identity(self, cx: Context) -> int:
        return id(cx.inputs.pin(self.origin, self.target))

    def callee(self, cx: Context) -> Callee:
        return callee_of(cx, self)

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        if inspect.isgeneratorfunction(self.target):
            return self._as_closure(cx).call(cx, args, keywords)
        read = functools.partial(self.lower_call, cx, args, keywords)
        return reading.read_or_call(cx, self.target, self.call_site(cx), self, args, keywords, read)

    def call_site(self, cx: Context) -> v.Site:
        return reading.call_site(cx, self.target.__code__)

    def export(self, exporter: Exporter) -> Template:
        is_pinned = is_installed(self.target) and not self.target.__closure__
        return Literal(self.target) if is_pinned else super().export(exporter)

    def _as_closure(self, cx: Context) -> Closure:
        source, part = source_of(cx, self), functools.partial(cx.take_attribute, self.target)
        named, scope = part(self.origin, "__kwdefaults__"), v.Scope(frozenset(), None, self, source)
        defaults = part(self.origin, "__defaults__") or ()
        return Closure(source.node, scope, defaults, tuple(named.held(cx).items()) if named else ())


def call_overlay(cx: Context, overlay: Any, args: Args, keywords: Keywords) -> PyValue:
    owner = v.External(overlay, Origin((id(overlay),), "", overlay.__name__))
    return outlining.call(cx, callee_of(cx, owner), args, keywords)


@lowers(gast.Lambda)
def _closure(cx: Context, node: Node) -> Closure:
    spec, scope = node.args, cx.frame.scope.captured()
    defaults = tuple(evaluate(cx, default) for default in spec.defaults)
    named = zip(spec.kwonlyargs, spec.kw_defaults, strict=True)
    keyword_defaults = tuple((x.id, evaluate(cx, y)) for x, y in named if y)
    made = Closure(node, scope, defaults, keyword_defaults, cx.here("function"))
    if made._attributes in cx.store:
        cx.store[made._attributes] = {}
    return made


@lowers(gast.FunctionDef)
def _define(cx: Context, node: Node) -> None:
    decorators = [evaluate(cx, decorator) for decorator in node.decorator_list]
    function = _closure(cx, node)
    for decorator in reversed(decorators):
        function = operations.call(cx, decorator, [function])
    variables.store(cx, node.name, function)
