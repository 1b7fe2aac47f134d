"""Lowers one call of a transformed function to a whole program, with the means to call it."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import itertools
import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from s2sad.emit.interface import Input, Interface, Path
from s2sad.emit.module import spelled
from s2sad.emit.syntax import as_name
from s2sad.errors import LimitError, Location, S2sadError
from s2sad.frontend import (
    containers,
    control,
    derivatives,
    histories,
    names,
    objects,
    outside,
    sharing,
    transforms,
)
from s2sad.frontend import values as v
from s2sad.frontend.handlers import TryRefusal
from s2sad.frontend.inputs import Inputs, Uses
from s2sad.frontend.source import FunctionSource
from s2sad.frontend.state import Expander, Facts, Frame, PathEnded, Restart, Trace, trace, tracing
from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.closures import close_over
from s2sad.ir.nodes import Block, Function, Var
from s2sad.ir.templates import Hole, Invoke, Literal, Template
from s2sad.markers import Request
from s2sad.runtime.common.side_effects import extend_history, refill, store_any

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
    # The helpers that are to be run as they are, each with the reason why it cannot be read.
    unread: dict[v.Site, S2sadError] = dataclasses.field(default_factory=dict)


@dataclass
class Program:
    entry: Function
    interface: Interface
    inputs: Inputs
    hidden: dict[str, v.Origin]  # the keyword arguments that carry captured values
    outside_calls: list[v.Site]
    unread: dict[v.Site, S2sadError]  # as in `Call`
    pullback: Program | None = None


def lower(call: Call, expand: Expander, facts: Facts, guess: Any, on_device: bool) -> Program:
    uses = Uses()
    if call.request.params:
        uses.watched = {id(array): array for array in call.request.params.arrays}
    for _ in range(_MOST_RESTARTS):
        with (
            tracing(Trace(facts, Inputs(uses), expand, guess, on_device, call.request.is_kernel)),
            b.located(call.loc),
            b.immutable(False),
        ):
            try:
                return _Attempt(call).program()
            except Restart:
                continue
            except TryRefusal as refusal:
                uses.enters_try = True
                facts.opaque = {site: x for site, x in call.unread.items() if x is not refusal}
    raise LimitError(
        f"the types in this function do not settle in {_MOST_RESTARTS} attempts", call.loc
    )


class _Attempt:
    def __init__(self, call: Call) -> None:
        self.call, self.inputs = call, trace().inputs
        self.is_flat = call.request.kind == "vjp"  # so that a pullback can keep each input
        self.hidden: dict[str, v.Origin] = {}
        self.examples: dict[str, Any] = {}
        self._paths: dict[Hashable, Path] = {}

    def _arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """Each argument as (value, origin), by position and by keyword."""
        inputs, positional = self.inputs, []
        named: dict[str, Any] = {}
        for name, parameter in self.call.signature.parameters.items():
            value = self.call.arguments[name]
            origin = v.Origin(("argument", name), name, name, is_argument=True)
            if parameter.kind is Parameter.VAR_POSITIONAL:
                inputs.test(origin, f"len({{}}) == {len(value)}")
                positional += [
                    (item, inputs.child(origin, "item", k)) for k, item in enumerate(value)
                ]
            elif parameter.kind is Parameter.VAR_KEYWORD:
                inputs.test(origin, f"tuple({{}}) == {inputs.refer(tuple(value))}")
                named |= {
                    key: (item, inputs.child(origin, "item", key)) for key, item in value.items()
                }
            elif parameter.kind is Parameter.KEYWORD_ONLY:
                named[name] = value, origin
            else:
                positional.append((value, origin))
        return positional, named

    def _take_arguments(self, function: Any) -> tuple[list[Any], dict[str, Any]]:
        positional, named = self._arguments()
        varied: set[int | str] = set()
        derived = v.Derived(function, self.call.request)
        known_names = [origin.name for _, origin in positional]
        if all(origin.parent for _, origin in positional):  # a wrapper's, which are all `*args`
            known_names = derivatives.parameter_names(function) or known_names
        while isinstance(derived, v.Derived):
            argnums = None if derived.request.kind == "jit" else derived.request.argnums
            varied.update(
                derivatives.chosen_arguments(argnums, known_names, len(positional), named)
            )
            derived = derived.function

        def take(place: int | str, value: Any, origin: v.Origin) -> Any:
            taken = self.inputs.take(value, origin, varied=place in varied)
            is_state = origin.name in self.call.omitted and place not in varied
            return v.Default(taken) if is_state else taken

        args = [take(k, *given) for k, given in enumerate(positional)]
        return args, {key: take(key, *given) for key, given in named.items()}

    def program(self) -> Program:
        call, inputs, current = self.call, self.inputs, trace()
        entry = Function(call.name, loc=call.loc)
        owner = v.External(lower, inputs.root(None, "{}", "none"))
        scope = v.Scope(frozenset(), None, owner, FunctionSource(None, "", ()))
        current.frames.append(Frame(scope, call.name, None, is_prelude=True))
        current.store.update(control.flags(scope))
        function = inputs.take(call.function, inputs.root(call.function, "{}", "function"))
        args, keywords = self._take_arguments(function)
        derived, primal, result = v.Derived(function, call.request), None, None
        with b.function_body(entry):
            try:
                if self.is_flat:
                    primal = derivatives.lower_primal(derived, args, keywords)
                    prefix = list(entry.body.ops)
                    result = primal.run("primal")[0]
                else:
                    result = transforms.call(derived, args, keywords)
            except PathEnded:
                primal = None
            interface = self._export(entry, result, with_updates=True)
        pullback = self._pullback(primal, prefix) if primal else None
        program = self._finish(entry, interface, [])
        program.pullback = pullback and self._finish(*pullback)
        return program

    def _pullback(
        self, primal: derivatives.Primal, prefix: list[Any]
    ) -> tuple[Function, Interface, list[Var]]:
        entry = Function(f"pullback_{self.call.name}", Block(ops=prefix), loc=self.call.loc)
        seeds = [
            Var(primal.function.result_types[k].with_layout("C"), "d_result")
            for k in primal.outputs
        ]
        with b.function_body(entry):
            gradients = primal.gradients(primal.run("reverse", seeds, again=True)[1])
            return entry, self._export(entry, gradients, with_updates=False), seeds

    def _export(self, entry: Function, result: Any, with_updates: bool) -> Interface:
        passed: list[Path] = []

        def object_hole(var: Var) -> Hole | None:
            origin = self.inputs.origins.get(var)
            if origin is None or not (var.type.is_object or (var.type.is_array and keeps_arrays)):
                return None
            passed.append(
                self._path(origin, next(p.example for p in self.inputs.parameters if p.var is var))
            )
            return Hole(-len(passed))

        def is_callers(ref: v.Ref) -> bool:
            """Whether a container from outside is returned or stored as itself."""
            is_argument = ref.origin is not None and ref.origin.is_argument
            return keeps_arrays or not (is_argument or self.is_flat)

        exporter, store = outside.Exporter(hole=object_hole, is_itself=is_callers), trace().store
        keeps_arrays = self.call.request.kind == "jit"
        exporter.keeps_order = keeps_arrays and not trace().on_device
        template = exporter(result)
        exporter.keeps_order = False
        keeps_arrays, first_stored = True, len(exporter.operands)  # state may go on sharing them
        slots = [slot for slot in store if with_updates and _is_state(slot)]
        repeated = sharing.repeated_containers(tuple(store[slot] for slot in slots))
        exporter.made_once = dict.fromkeys(repeated)
        updates = [self._update(slot, exporter) for slot in slots]
        relinked = sharing.relinking(entry, exporter, first_stored, with_result=not self.is_flat)
        entry.body.results = exporter.operands
        entry.result_types = [value.type for value in exporter.operands]
        return Interface(
            entry.name,
            self.call.summary,
            [],
            [],
            template,
            updates=list(filter(None, updates)),
            replacements=[*relinked, *exporter.replacements],
            passed=passed,
        )

    def _update(self, slot: Hashable, exporter: outside.Exporter) -> Template | None:
        """The call that gives outside state its new value, if `slot` is such state."""
        current = trace()
        if (
            isinstance(slot, v.Ref)
            and slot.origin is not None
            and not isinstance(current.store[slot], v.Poison)
        ):
            target = exporter(self.inputs.as_object(slot.origin, None))
            return Invoke(Literal(refill), (target, exporter.contents(slot)))
        if isinstance(slot, histories.Tail) and slot.history.origin is not None:
            target = exporter(self.inputs.as_object(slot.history.origin, None))
            return Invoke(Literal(extend_history), (target, exporter(current.store[slot])))
        if not isinstance(slot, names.StateSlot):
            return None
        (holder, function), value = current.holders[slot], current.store[slot]
        if function is not None:
            self.inputs.pin(function.origin, function.target)
        target = exporter(holder) if isinstance(holder, v.External) else Literal(holder)
        setter: Any = operator.setitem if isinstance(holder, dict) else setattr
        if isinstance(holder, v.External) and objects.has_setter(holder, slot.name):
            setter = object.__setattr__  # the class's own has been lowered, and has had its say
        if not containers.may_be_missing(value):
            return Invoke(Literal(setter), (target, Literal(slot.name), exporter(value)))
        values = containers.if_present(value, lambda new: (new,), tuple)
        arguments = Literal(setter), target, Literal(slot.name), exporter(values)
        return Invoke(Literal(store_any), arguments)

    def _path(self, origin: v.Origin, example: Any) -> Path:
        """The generated function fetches an argument's parts, and is passed captured values."""
        if (direct := self._direct_path(origin)) is not None:
            return direct
        if origin.key not in self._paths:
            name = stem = as_name(origin.name)
            taken = {*self.hidden, *self.call.signature.parameters, "cotangents"}
            while name in taken:
                name = f"{stem}_{len(taken)}" if name == stem else f"_{name}"
            self.hidden[name], self.examples[name] = origin, example
            self._paths[origin.key] = Path(name)
        return self._paths[origin.key]

    def _direct_path(self, origin: v.Origin) -> Path | None:
        if self.is_flat or not origin.is_argument:
            return None
        if origin.parent is None:
            return Path(origin.name)
        above = self._direct_path(origin.parent)
        return above.step(*origin.step) if above and origin.step else None

    def _finish(self, entry: Function, interface: Interface, seeds: Sequence[Var]) -> Program:
        current, parameters = trace(), self.inputs.parameters
        entry.body.params = [*(parameter.var for parameter in parameters), *seeds]
        close_over(entry)
        self.inputs.test_distinctness()
        unread = (x for slot, x in current.base.items() if slot not in current.ever_read)
        self.inputs.unread = {x for x in unread if isinstance(x, Var)}
        inputs = [Input(self._path(p.origin, p.example), p.convert) for p in parameters]
        inputs += [Input(Path("cotangents").step("item", k)) for k in range(len(seeds))]
        aliases = Aliases(entry)
        shared = [k for k, var in enumerate(entry.params) if aliases.is_written(var)]
        exclusive = [k for k, var in enumerate(entry.params) if var in current.exclusive]
        hidden = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=_shown(self.examples[name]))
            for name in self.hidden
        ]
        hidden += (
            [Parameter("cotangents", Parameter.KEYWORD_ONLY)]
            if entry.name != self.call.name
            else []
        )
        own = [] if self.is_flat else self.call.signature.parameters.values()
        interface = dataclasses.replace(
            interface,
            parameters=[*own, *hidden],
            inputs=inputs,
            fixed=[
                (path, value)
                for origin, value in self.inputs.fixed
                if (path := self._direct_path(origin))
            ],
            written=[] if seeds else sorted({*shared, *exclusive}),
            shared=shared,
            copied=[k for k in _read_at_once(entry) if k not in exclusive],
        )
        return Program(
            entry, interface, self.inputs, self.hidden, current.outside_calls, current.facts.opaque
        )


def _is_state(slot: Hashable) -> bool:
    is_container = isinstance(slot, v.Ref) and slot.origin is not None
    return is_container or isinstance(slot, histories.Tail | names.StateSlot)


def _read_at_once(entry: Function) -> list[int]:
    """The parameters that are only read, before the first write, branch, loop or call."""
    ops = entry.body.ops
    calm = list(
        itertools.takewhile(
            lambda op: not (op.blocks or op.prim.writes or op.name in ("call", "opaque")), ops
        )
    )
    later = set(Block([], ops[len(calm) :], entry.body.results).operands())
    later.update(op.args[0] for op in calm if op.prim.is_view(op) or op.prim.may_alias(op))
    return [k for k, param in enumerate(entry.params) if param not in later]


def _shown(example: Any) -> Any:
    """A default for the source. It is a copy, so as not to keep a larger array alive."""
    is_shown = example is not None and spelled(example) is not None
    return copy.deepcopy(example) if is_shown else Parameter.empty
