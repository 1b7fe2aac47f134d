"""Functions that have source: real ones, and those that lowered code defines."""

from __future__ import annotations

import functools
import inspect
from dataclasses import dataclass
from typing import Any

import gast

from s2sad import introspection
from s2sad.frontend.core import operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Function, Pairs
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.kinds import Args, Keywords, Kind
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.objects.instances import ExternalObject
from s2sad.frontend.source.bindings import Node, positional_names, yields
from s2sad.frontend.source.packages import is_installed
from s2sad.frontend.syntax import outlining, reading, variables
from s2sad.frontend.syntax.evaluation import evaluate, lowers
from s2sad.frontend.syntax.generators import Generator
from s2sad.frontend.syntax.inlining import Callee, bind, callee_of, source_of
from s2sad.ir.nodes import next_serial
from s2sad.ir.templates import Literal, Template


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

    @property
    def variant(self) -> tuple[Node, v.Scope]:
        return self.node, self.scope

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
    return Closure(node, scope, defaults, tuple((x.id, evaluate(cx, y)) for x, y in named if y))


@lowers(gast.FunctionDef)
def _define(cx: Context, node: Node) -> None:
    decorators = [evaluate(cx, decorator) for decorator in node.decorator_list]
    function = _closure(cx, node)
    for decorator in reversed(decorators):
        function = operations.call(cx, decorator, [function])
    variables.store(cx, node.name, function)
