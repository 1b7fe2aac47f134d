"""Calls of derivatives. The user's own call of one is lowered exactly as a nested one is."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from s2sad.frontend import (
    calls,
    demands,
    functions,
    iterables,
    iteration,
    jacobians,
    parameters,
    rules,
)
from s2sad.frontend import values as v
from s2sad.frontend.derivatives import (
    Primal,
    is_output,
    lower_primal,
    map_leaves,
    outputs_in,
    seed_for,
    seeds_for,
)
from s2sad.frontend.registry import native, takes_choices
from s2sad.frontend.state import computed, fail, refuse, require, trace
from s2sad.ir.nodes import Value, Var
from s2sad.markers import MODES, Request


def call(derived: v.Derived, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    kind, keywords = derived.request.kind, dict(keywords)
    if kind == "jit":
        trace().primals.append(getattr(derived.function, "target", None))
        try:
            return calls.call(derived.function, args, keywords)
        finally:
            trace().primals.pop()
    if kind in ("hessian", "hvp"):
        return _second_order(derived, args, keywords)
    seeds = keywords.pop(keyword) if (keyword := derived.request.seed_keyword) else None
    primal = lower_primal(derived, args, keywords)
    if kind == "jvp":
        return _push_forward(primal, seeds)
    if kind == "vjp":
        saved, value = primal.kept(), primal.run("primal")[0]
        return value, v.Partial(_pull_back, (saved, value))
    if kind == "jacobian":
        return jacobians.dense(primal)
    if kind in ("pattern", "columns", "rows"):
        return jacobians.sparse_step(primal, seeds)
    value, leaves = primal.run("gradient")
    gradient = primal.gradients(leaves)
    if kind == "value_and_grad":
        return value, gradient
    return (gradient, value[1]) if derived.request.has_aux else gradient


def _second_order(derived: v.Derived, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    request = derived.request
    gradient = v.Derived(derived.function, dataclasses.replace(request, kind="grad"))
    if request.kind == "hessian":
        outer = dataclasses.replace(request, kind="jacobian", mode="forward")
        return call(v.Derived(gradient, outer), args, keywords)
    assert isinstance(request.argnums, int)
    others = list(args)
    if len(others) <= request.argnums + 1:
        fail(TypeError("a Hessian-vector product takes the point and the direction by position"))
    direction = others.pop(request.argnums + 1)
    primal = lower_primal(v.Derived(gradient, Request("jvp", (request.argnums,))), others, keywords)
    return _push_forward(primal, (direction,))[1]


def _push_forward(primal: Primal, tangents: Any) -> Any:
    seeds: dict[Var, Value] = {}
    operands = dict(zip(primal.wrt, primal.args, strict=False))

    def gather(leaf: Any, tangent: Any) -> None:
        if isinstance(leaf, Var) and leaf in operands:
            seeds[leaf] = seed_for(operands[leaf], tangent, "tangent")

    map_leaves(gather, tuple(primal.chosen), tangents)
    value, leaves = primal.run("forward", [seeds[param] for param in primal.wrt])
    remaining = iter(leaves)

    def tangent(leaf: Any) -> Any:
        if isinstance(leaf, v.Choice):
            return v.Choice(
                leaf.selector, {key: map_leaves(tangent, x) for key, x in leaf.options.items()}
            )
        return next(remaining) if is_output(leaf) else None

    return value, map_leaves(tangent, value)


@takes_choices
@native
def _pull_back(primal: Primal, value: Any, cotangent: Any) -> Any:
    if not primal.is_repeatable:
        refuse(
            "a nested vjp of a function that calls outside code is not supported", "use grad or jvp"
        )
    outputs_in(value, "the result of a nested vjp")
    seeds = seeds_for(value, cotangent, "cotangent")
    return primal.gradients(primal.run("reverse", seeds, again=True)[1])


def intrinsic(
    function: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """A call of `grad` or one of its relatives, inside a function that is being lowered."""
    bound = computed(functions.signature_of(function).bind, *args, **keywords)
    bound.apply_defaults()
    given, kind = bound.arguments, function.__name__
    if kind == "stop_gradient":
        only = None if given["only"] is None else demands.static(given["only"], "`only`")
        only = (only,) if isinstance(only, str) else only
        return rules.stopped(given["x"], only)
    if kind == "on_gradient":
        return rules.with_hook(given["x"], given["hook"])
    if kind == "checkpointed":
        return iterables.iterator("checkpointed", *map(iterables.opened, given.values()))
    if kind in ("custom_vjp", "custom_jvp"):
        return v.WithRule(given["f"], given.get("backward") or given["tangent"], kind[-3:])
    if given["f"] is None:
        return v.Partial(function, (), tuple(keywords.items()))
    if kind == "jvp":
        primals, tangents = (iteration.items(given[key]) for key in ("primals", "tangents"))
        require(
            len(primals) == len(tangents), ValueError, "there must be one tangent for each primal"
        )
        moving = tuple(k for k, tangent in enumerate(tangents) if tangent is not None)
        derived = v.Derived(given["f"], Request("jvp", moving))
        return call(derived, primals, {"tangents": tuple(tangents[k] for k in moving)})
    argnums = demands.static(given.get("argnums"), "argnums")
    if kind == "vjp":
        argnums = tuple(range(len(given["args"]))) if argnums is ... else argnums
        each = argnums if isinstance(argnums, tuple) else (argnums,)
        request = Request("vjp", tuple(x if isinstance(x, str) else int(x) for x in each))
        return call(v.Derived(given["f"], request), given["args"], {})
    if demands.static(given.get("sparse", False), "sparse"):
        refuse("a sparse derivative cannot be made inside a derivative", "leave out sparse=True")
    if kind in ("jacobian", "hessian", "hvp"):
        mode = demands.static(given.get("mode", "auto"), "mode")
        require(mode in MODES, ValueError, f"mode must be one of {MODES}")
        return v.Derived(given["f"], Request(kind, 0 if kind == "hvp" else argnums, mode=mode))
    has_aux = bool(demands.static(given.get("has_aux", False), "has_aux"))
    params = parameters.named_by(given.get("params"))
    return v.Derived(given["f"], Request(kind, argnums, has_aux, given.get("name"), params=params))
