"""Calls of derivatives. The user's own call of one is lowered exactly as a nested one is."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from s2sad import introspection
from s2sad.frontend.core import (
    demands,
    iteration,
    operations,
)
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Decorated, Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import computed, fail, refuse, require
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.registry import native, takes_choices
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.derivatives import batches, jacobians, parameters, rules
from s2sad.frontend.derivatives.primal import Primal, lower_primal
from s2sad.frontend.derivatives.trees import (
    is_output,
    map_leaves,
    outputs_in,
    seed_for,
    seeds_for,
)
from s2sad.frontend.iterators.checkpointed import Checkpointed
from s2sad.ir.nodes import Value, Var
from s2sad.ir.templates import Template
from s2sad.markers import MODES, Batching, Request


@dataclass(frozen=True, eq=False)
class Derived(Decorated):
    request: Request

    def as_method(self) -> Derived:
        return Derived(self.function, self.request.for_method())

    def primal(self) -> PyValue:
        return self.function.primal() if isinstance(self.function, Derived) else self.function

    def export(self, exporter: Exporter) -> Template:
        is_same = self.request.kind == "jit" and exporter.lends_functions
        return exporter(self.function) if is_same else super().export(exporter)

    def attribute(self, cx: Context, name: str) -> PyValue:
        return self.function if name == "primal" else super().attribute(cx, name)

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        request, kind = self.request, self.request.kind
        if request.is_plain:
            with cx.setting(primals=[*cx.primals, getattr(self.function, "target", None)]):
                if request.batching:
                    return batches.mapped(cx, self.function, request.batching, args, keywords)
                return operations.call(cx, self.function, args, keywords)
        if kind in ("hessian", "hvp"):
            return self._second_order(cx, args, keywords)
        seeds = keywords.pop(request.seed_keyword) if request.seed_keyword else None
        primal = lower_primal(cx, self.function, request, args, keywords)
        if kind == "jvp":
            return _push_forward(cx, primal, seeds)
        if kind == "vjp":
            value, saved = primal.run_and_keep()
            return value, Partial(_pull_back, (saved, value))
        if kind == "jacobian":
            return jacobians.dense(primal)
        if kind in ("pattern", "path", "columns", "rows"):
            return jacobians.sparse_step(primal, seeds)
        if jacobians.has_complex_result(primal):
            refuse(
                "a gradient needs a real result, and this one is complex",
                "return its `.real`, `.imag` or `abs`, or use vjp, jvp or jacobian",
            )
        value, leaves = primal.run("gradient")
        gradient = primal.gradients(leaves)
        if kind == "value_and_grad":
            return value, gradient
        return (gradient, value[1]) if request.has_aux else gradient

    def _second_order(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        request = self.request
        gradient = Derived(self.function, dataclasses.replace(request, kind="grad"))
        if request.kind == "hessian":
            outer = dataclasses.replace(request, kind="jacobian", mode="forward")
            return Derived(gradient, outer).call(cx, args, keywords)
        assert isinstance(request.argnums, int)
        others = list(args)
        if len(others) <= request.argnums + 1:
            message = "a Hessian-vector product takes the point and the direction by position"
            fail(TypeError(message))
        direction = others.pop(request.argnums + 1)
        primal = lower_primal(cx, gradient, Request("jvp", (request.argnums,)), others, keywords)
        return _push_forward(cx, primal, (direction,))[1]


def _push_forward(cx: Context, primal: Primal, tangents: PyValue) -> PyValue:
    seeds: dict[Var, Value] = {}
    operands = dict(zip(primal.wrt, primal.args, strict=False))

    def gather(leaf: PyValue, tangent: PyValue) -> None:
        if isinstance(leaf, Var) and leaf in operands:
            seeds[leaf] = seed_for(cx, operands[leaf], tangent, "tangent")

    map_leaves(cx, gather, tuple(primal.chosen), tangents)
    value, leaves = primal.run("forward", [seeds[param] for param in primal.wrt])
    remaining = iter(leaves)

    def tangent(leaf: PyValue) -> PyValue:
        if isinstance(leaf, v.Choice):
            options = {key: map_leaves(cx, tangent, x) for key, x in leaf.options.items()}
            return v.Choice(leaf.selector, options)
        return next(remaining) if is_output(leaf) else None

    return value, map_leaves(cx, tangent, value)


@takes_choices
@native
def _pull_back(cx: Context, primal: Primal, value: PyValue, cotangent: PyValue) -> PyValue:
    outputs_in(cx, value, "the result of a nested vjp")
    seeds = seeds_for(cx, value, cotangent, "cotangent")
    return primal.gradients(primal.run("reverse", seeds, again=True)[1])


def intrinsic(cx: Context, function: Callable[..., Any], args: Args, keywords: Keywords) -> PyValue:
    """A call of `grad` or one of its relatives, inside a function that is being lowered."""
    bound = computed(introspection.signature(function).bind, *args, **keywords)
    bound.apply_defaults()
    given, kind = bound.arguments, function.__name__
    if kind == "stop_gradient":
        only = None if given["only"] is None else demands.static(cx, given["only"], "`only`")
        only = (only,) if isinstance(only, str) else only
        return rules.stopped(cx, given["x"], only)
    if kind == "on_gradient":
        return rules.with_hook(cx, given["x"], given["hook"])
    if kind == "checkpointed":
        return Checkpointed.new(cx, *(iteration.opened(cx, x) for x in given.values()))
    if kind in ("custom_vjp", "custom_jvp"):
        return rules.WithRule(given["f"], given.get("backward") or given["tangent"], kind[-3:])
    if given["f"] is None:
        return Partial(function, (), tuple(keywords.items()))
    if kind == "vmap":
        axes = (batches.axes_in(cx, given[key]) for key in ("in_axes", "out_axes"))
        return Derived(given["f"], Request(kind, None, batching=Batching(*axes)))
    if kind == "jvp":
        primals, tangents = (iteration.items(cx, given[key]) for key in ("primals", "tangents"))
        require(
            len(primals) == len(tangents), ValueError, "there must be one tangent for each primal"
        )
        moving = tuple(k for k, tangent in enumerate(tangents) if tangent is not None)
        derived = Derived(given["f"], Request("jvp", moving))
        return derived.call(cx, primals, {"tangents": tuple(tangents[k] for k in moving)})
    argnums = demands.static(cx, given.get("argnums"), "argnums")
    if kind == "vjp":
        argnums = tuple(range(len(given["args"]))) if argnums is ... else argnums
        each = argnums if isinstance(argnums, tuple) else (argnums,)
        request = Request("vjp", tuple(x if isinstance(x, str) else int(x) for x in each))
        return Derived(given["f"], request).call(cx, given["args"], {})
    if demands.static(cx, given.get("sparse", False), "sparse"):
        refuse("a sparse derivative cannot be made inside a derivative", "leave out sparse=True")
    if kind in ("jacobian", "hessian", "hvp"):
        mode = demands.static(cx, given.get("mode", "auto"), "mode")
        require(mode in MODES, ValueError, f"mode must be one of {MODES}")
        return Derived(given["f"], Request(kind, 0 if kind == "hvp" else argnums, mode=mode))
    has_aux = bool(demands.static(cx, given.get("has_aux", False), "has_aux"))
    params = parameters.named_by(cx, given.get("params"))
    return Derived(given["f"], Request(kind, argnums, has_aux, given.get("name"), params=params))
