"""Lowers one call of a transformed function to a whole program, with the means to call it."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field
from typing import Any

from s2sad.emit.interface import Interface
from s2sad.errors import LimitError, Location, S2sadError
from s2sad.frontend.core import frames
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import parameter_names
from s2sad.frontend.core.context import Context, Expander, Frame
from s2sad.frontend.core.facts import Facts, Line, Need, Restart, ensure
from s2sad.frontend.core.failures import PathEnded
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.results import untyped_calls
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.derivatives.lengths import fix_short_axes
from s2sad.frontend.derivatives.primal import Primal, chosen_arguments, lower_primal
from s2sad.frontend.derivatives.transforms import Derived
from s2sad.frontend.guards.inputs import Inputs, Origin
from s2sad.frontend.importing import Lowering
from s2sad.frontend.interface import InterfaceBuilder
from s2sad.frontend.source.definitions import FunctionSource
from s2sad.frontend.syntax.inlining import Default
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.ir.templates import Display, Hole
from s2sad.markers import REPLACEMENTS_VERSION, Request

Parameter = inspect.Parameter
_MOST_RESTARTS = 400


@dataclass(frozen=True)
class Call:
    """A call to be lowered. `arguments` has a value for every parameter of `signature`."""

    function: Any
    request: Request
    signature: inspect.Signature
    arguments: dict[str, Any]
    name: str
    summary: str
    loc: Location | None
    omitted: frozenset[str] = frozenset()  # those that have a default which can be changed
    has_host: bool = True  # see `Context`, for these three
    foresees: bool = False
    may_scout: bool = False
    is_for_numba: bool = False
    keeps_residuals: bool = False  # which a GPU cannot
    checkpoints: dict[str, int] = field(default_factory=dict)


@dataclass
class Program:
    entry: Function
    interface: Interface
    inputs: Inputs
    facts: Facts
    hidden: dict[str, Origin]  # the keyword arguments that carry captured values
    host_calls: list[v.Site]
    stubs: list[tuple[v.Site, ...]]  # see `Context`, for these three
    guarded: dict[Line, tuple[type, ...]]
    uncatchable: dict[Line, list[tuple[tuple[type, ...], S2sadError]]]
    expected: dict[Line, list[type]]  # the exceptions that it is written for
    has_doubts: bool
    has_derivatives: bool
    checkpointed: dict[str, int]
    pullback: Program | None = None

    def untyped_calls(self) -> list[v.Site]:
        """The host calls that have never been made."""
        entries = [self.entry, *([self.pullback.entry] if self.pullback else [])]
        return [self.host_calls[k] for entry in entries for k in untyped_calls(entry)]


def lower(call: Call, expand: Expander, facts: Facts, guess: Any, on_device: bool) -> Program:
    if call.request.params:
        facts.watched = {id(array): array for array in call.request.params.arrays}
    for _ in range(_MOST_RESTARTS):
        inputs = Inputs(facts.watched, holds_generators=Need.HOST_DRAWS not in facts.needs)
        request = call.request
        setting = on_device, request.is_kernel, call.has_host, call.foresees, request.is_plain
        cx = Lowering(
            facts, inputs, expand, guess, *setting, call.may_scout, is_for_numba=call.is_for_numba
        )
        cx.checkpoints = call.checkpoints
        try:
            with b.located(call.loc), b.immutable(False):
                return _attempt(cx, call)
        except Restart:
            continue
    reason = f"the types in this function do not settle in {_MOST_RESTARTS} attempts"
    raise LimitError(reason, call.loc)


def _attempt(cx: Context, call: Call) -> Program:
    inputs, entry = cx.inputs, Function(call.name, loc=call.loc)
    builder = InterfaceBuilder(cx, call.signature, call.request.kind, call.summary)
    owner = v.External(lower, inputs.root(None, "{}", "none"))
    scope = v.Scope(frozenset(), None, owner, FunctionSource(None, "", ()))
    cx.frames.append(Frame(scope, call.name, None, is_overlay=True))
    cx.store.update(frames.cleared_flags(scope))
    inputs.pin(inputs.root(REPLACEMENTS_VERSION, "{}[0]", "rules"), REPLACEMENTS_VERSION[0])
    function = cx.take(call.function, inputs.root(call.function, "{}", "function"))
    derived, primal, result = Derived(function, call.request), None, None
    residuals: list[Value] = []
    args, keywords = _take_arguments(cx, call, derived)
    with b.function_body(entry):
        try:
            if call.request.kind == "vjp":
                primal = lower_primal(cx, function, call.request, args, keywords)
                prefix = list(entry.body.ops)
                can_cut = call.keeps_residuals and not call.request.is_repeat
                cut = primal.run_forward_sweep() if can_cut else None
                result, residuals, backward = cut or (primal.run("primal")[0], [], None)
            else:
                result = derived.call(cx, args, keywords)
        except PathEnded:
            primal = None
        interface = builder.outputs(entry, result, with_updates=True)
    if primal:
        first = len(entry.result_types)
        entry.body.results += residuals
        entry.result_types += [value.type for value in residuals]
        kept = Display(tuple, tuple(map(Hole, range(first, len(entry.result_types)))))
        interface.result = Display(tuple, (interface.result, kept))

    if call.request.is_plain:
        fix_short_axes(cx, entry, [])
    if inputs.shares_a_generator():
        ensure(cx.facts.needs, Need.HOST_DRAWS)
    surprises = cx.host_calls, cx.stubs, cx.guarded, cx.uncatchable, dict(cx.facts.runs.raised)

    def finished(entry: Function, interface: Interface, seeds: list[Var] | None) -> Program:
        interface = builder.complete(entry, interface, seeds)
        return Program(
            entry,
            interface,
            inputs,
            cx.facts,
            builder.hidden,
            *surprises,
            cx.has_doubts,
            cx.has_derivatives,
            cx.checkpointed,
        )

    pullback = primal and _pullback(builder, call, primal, prefix, backward)
    program = finished(entry, interface, None)
    program.pullback = finished(*pullback) if pullback else None
    return program


def _pullback(
    builder: InterfaceBuilder,
    call: Call,
    primal: Primal,
    prefix: list[Op],
    backward: Function | None,
) -> tuple[Function, Interface, list[Var]]:
    """It takes the residuals before the cotangents. With no `backward`, it runs both sweeps."""
    entry = Function(f"pullback_{call.name}", Block(ops=prefix), loc=call.loc)
    types = (primal.function.result_types[k] for k in primal.outputs)
    seeds = [Var(of.with_layout("C"), "d_result") for of in types]
    with b.function_body(entry):
        if backward:
            seeds = [param.clone() for param in backward.params[len(primal.args) :]]
            leaves = b.call(backward, [*primal.args, *seeds])
        else:
            leaves = primal.run("reverse", seeds, again=True)[1]
        gradients = primal.gradients(leaves)
        return entry, builder.outputs(entry, gradients, with_updates=False), seeds


def _arguments(inputs: Inputs, call: Call) -> tuple[list[Any], dict[str, Any]]:
    """Each argument as (value, origin), by position and by keyword."""
    positional = []
    named: dict[str, Any] = {}
    for name, parameter in call.signature.parameters.items():
        value = call.arguments[name]
        origin = Origin(("argument", name), name, name, is_argument=True)
        if parameter.kind is Parameter.VAR_POSITIONAL:
            inputs.test(origin, f"len({{}}) == {len(value)}")
            positional += [(item, inputs.child(origin, "item", k)) for k, item in enumerate(value)]
        elif parameter.kind is Parameter.VAR_KEYWORD:
            inputs.test(origin, f"tuple({{}}) == {inputs.refer(tuple(value))}")
            named |= {key: (item, inputs.child(origin, "item", key)) for key, item in value.items()}
        elif parameter.kind is Parameter.KEYWORD_ONLY:
            named[name] = value, origin
        else:
            positional.append((value, origin))
    return positional, named


def _take_arguments(cx: Context, call: Call, derived: Derived) -> tuple[Args, Keywords]:
    positional, named = _arguments(cx.inputs, call)
    varied: set[int | str] = set()
    known_names = [origin.name for _, origin in positional]
    if all(origin.parent for _, origin in positional):  # a wrapper's, which are all `*args`
        known_names = parameter_names(cx, derived) or known_names
    while isinstance(derived, Derived):
        argnums = None if derived.request.is_plain else derived.request.argnums
        varied.update(chosen_arguments(argnums, known_names, len(positional), named))
        derived = derived.function

    def take(place: int | str, value: Any, origin: Origin) -> PyValue:
        taken = cx.take(value, origin, varied=place in varied)
        return Default(taken) if origin.name in call.omitted and place not in varied else taken

    args = [take(k, *given) for k, given in enumerate(positional)]
    return args, {key: take(key, *given) for key, given in named.items()}
