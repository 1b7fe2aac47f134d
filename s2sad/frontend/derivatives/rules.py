"""The user's own say in a derivative: custom rules, hooks on cotangents, and stop_gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from s2sad.autodiff.seeds import SeedFollower
from s2sad.errors import UnsupportedError
from s2sad.frontend.core import (
    attributes,
    control,
    mixed_numbers,
    operations,
)
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Decorated
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import revise
from s2sad.frontend.core.failures import PathEnded, fail, refuse
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.values import PyValue, Store
from s2sad.frontend.derivatives.trees import (
    all_widened,
    map_leaves,
    outputs_in,
    seeds_for,
    with_outputs,
    zero_like,
)
from s2sad.frontend.objects.lists import GrowingList, List
from s2sad.frontend.syntax.functions import UserFunction, WithSource
from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory
from s2sad.ir.closures import close_over
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Block, Derivation, Function, Value, Var, next_serial
from s2sad.ir.rewriter import clone
from s2sad.ir.templates import Template
from s2sad.ir.types import INT, Type
from s2sad.markers import replacement_for
from s2sad.primitives import arrays, effects, extents, reductions
from s2sad.primitives.custom import custom
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.functions import absolute

_ROLE = "a function with a custom rule"


def stopped(
    cx: Context, tree: PyValue, only: tuple[str, ...] | None = None, **attrs: Any
) -> PyValue:
    def stop(leaf: PyValue) -> PyValue:
        if isinstance(leaf, v.Choice):
            return control.by_cases(cx, lambda option: stopped(cx, option, only, **attrs), leaf)
        if isinstance(leaf, GrowingList):
            refuse("a list that grows is not supported here", "apply this to each item")
        if mixed_numbers.is_mixed(leaf):
            carrier = b.as_value(stop(mixed_numbers.carrier_of(leaf)))
            return mixed_numbers.mixed(carrier, leaf.alternatives, leaf.tag)
        is_float = isinstance(leaf, Var) and leaf.type.is_inexact
        return effects.stop_gradient(leaf, only=only, **attrs) if is_float else leaf

    return map_leaves(cx, stop, tree)


class _Rule:
    """The direction that the user has written, and the other, which is its transpose."""

    def __init__(
        self, cx: Context, written: Function, kind: str, outputs: int, inputs: int
    ) -> None:
        self.written, self.kind, self.outputs, self.inputs = written, kind, outputs, inputs
        self.seeds = inputs if kind == "jvp" else outputs
        self.expand, self.loc = cx.expand, b.cursor.loc

    def __str__(self) -> str:
        return self.written.name

    @functools.cached_property
    def is_linear(self) -> bool:
        if any(op.prim is effects.show for op in self.written.all_ops()) or self.writes():
            return False
        try:
            return bool(self._transposed)
        except UnsupportedError:
            return False

    def writes(self) -> list[int]:
        """The positions, among the operands, of the captured arrays that the rule writes."""
        memory, operands = Memory(self.written), self.written.params[self.seeds :]
        captured = range(self.outputs + self.inputs, len(operands))
        return [k for k in captured if any(op.prim.writes for op in memory.of(operands[k]).writes)]

    def forward(self) -> Function | None:
        return (
            None if self.kind == "hook" else self._own if self.kind == "jvp" else self._transposed
        )

    def reverse(self) -> Function:
        return self._transposed if self.kind == "jvp" else self._own

    def _derived(self, mode: str) -> Function:
        """The rule works on copies of its own arguments."""
        private = tuple(range(self.seeds + self.outputs + self.inputs))
        results = tuple(range(len(self.written.result_types)))
        derivation = Derivation(mode, private[: self.seeds], results, private)
        return self.expand(self.written, derivation)[0]

    @functools.cached_property
    def _own(self) -> Function:
        return self._derived("primal")

    @functools.cached_property
    def _transposed(self) -> Function:
        count, written = self.seeds, self.written
        mode, other = ("reverse", "vjp") if self.kind == "jvp" else ("forward", "jvp")
        refusal = UnsupportedError(
            f"{mode} mode must transpose this function's rule, which is not linear NumPy code",
            self.loc,
            f"give the function a custom_{other}",
        )
        try:
            derived = self._derived("reverse")
        except UnsupportedError:
            raise refusal from None
        if _looks_at(derived, count) or _has_steps(written, count):
            raise refusal
        seeds = [param.clone() for param in derived.params[len(written.params) :]]
        operands = [param.clone() for param in written.params[count:]]
        models = operands[self.outputs :] if self.kind == "jvp" else operands
        function = Function(
            f"{written.name}_transposed",
            Block([*seeds, *operands]),
            derived.result_types[-count:],
            self.loc,
        )
        with b.function_body(function), b.located(self.loc):
            results = b.call(derived, [*map(zero_like, models[:count]), *operands, *seeds])
            for at_zero in results[:-count]:  # a transpose would drop a constant term
                message = refusal.for_a_check()
                effects.require(_is_zero_or_nan(at_zero), UnsupportedError, message)
            function.body.results = results[-count:]
        return function


def _is_zero_or_nan(value: Value) -> Value:
    others = absolute(value) > 0
    if not value.type.rank:
        return ~(arrays.load(others) if others.type.is_array else others)
    axes = tuple(range(value.type.rank))
    return reductions.total(b.convert(others, Type(INT.dtype)), axes=axes).eq(0)


def _has_steps(function: Function, count: int) -> bool:
    """Whether the first parameters are rounded or the like, which a transpose shows as zero."""
    taint = SeedFollower(function, function.params[:count])
    return any(
        taint.is_marked(arg) and position not in op.prim.differentiable(op)
        for op in function.all_ops()
        if isinstance(op.prim, Elementwise) and op.result.type.kind != "b"
        for position, arg in enumerate(op.args)
    )


def _looks_at(function: Function, count: int) -> bool:
    """Whether the last results depend on the first parameters; not so if a rule is linear."""
    bare = clone(function)
    del bare.body.results[:-count], bare.result_types[:-count]
    for block in bare.all_blocks():
        block.ops = [op for op in block.ops if not op.prim.effect]
    remove_dead_code(bare)
    used = {arg for op in bare.body.walk() if op.prim is not extents.dim for arg in op.args}
    used.update(value for block in bare.body.blocks() for value in block.results)
    return not used.isdisjoint(bare.params[:count])


def _lower_rule(
    cx: Context,
    rule: PyValue,
    given: Sequence[Value],
    body: Callable[[list[Value]], list[Value]],
    gives: Sequence[Value],
) -> tuple[Function, list[Var]]:
    """A function of values like those `given`, and then of what it captures, which is returned."""
    before, mark = cx.store, next_serial()
    name = getattr(getattr(rule, "target", None), "__name__", "rule").strip("<>")
    params = [Var(x.type.with_layout("C"), x.name) for x in given]
    function = Function(
        name, Block(list(params)), [x.type.with_layout("C") for x in gives], b.cursor.loc
    )
    # As in a loop, what the rule appends to a list outside is handed over at once.
    apart = cx.setting(store=dict(before), outlined=[], loops=[(cx.here("rule"), None)])
    deeper = cx.setting(
        open_rules=cx.open_rules + 1, behind_rules=cx.behind_rules + 1, replacing=()
    )
    with apart, deeper, b.function_body(function), cx.within("rule"):
        try:
            function.body.results = body(list(params))
            _require_no_change(cx, rule, before, mark)
        except PathEnded:
            function.body.results = list(map(b.placeholder, function.result_types))
    free = close_over(function)[function]
    renamed = [var.clone() for var in free]
    function.body.substitute(dict(zip(free, renamed, strict=True)))
    function.params.extend(renamed)
    return function, free


def _require_no_change(cx: Context, rule: PyValue, before: Store, mark: int) -> None:
    """A rule runs long after its place in the program, so only Python itself can keep its state."""
    if control.changed_outside(cx, before, mark):
        refusal = UnsupportedError(
            "this rule changes a variable or an object outside itself",
            b.cursor.loc,
            "write into an array instead",
        )
        _leave_to_python(cx, rule, refusal)


def _leave_to_python(cx: Context, function: PyValue, refusal: UnsupportedError) -> NoReturn:
    """Start again, to call `function` as it is; or refuse, if that cannot be or has been tried."""
    unreadable = cx.facts.unreadable
    site = function.call_site(cx) if isinstance(function, UserFunction) else None
    if site is None or site in unreadable or refusal in unreadable.values():
        raise refusal
    revise(unreadable, site, refusal)


def _call_somehow(
    cx: Context, function: PyValue, args: Args, keywords: Keywords | None = None
) -> PyValue:
    """Neither a rule nor its function need be code that s2sad can read."""
    try:
        return operations.call(cx, function, args, keywords)
    except UnsupportedError as refusal:
        _leave_to_python(cx, function, refusal)


def _attach(
    cx: Context, rule: PyValue, kind: str, out: PyValue, args: tuple[PyValue, ...]
) -> PyValue:
    outputs, inputs = outputs_in(cx, out, _ROLE), outputs_in(cx, args, _ROLE)
    if not outputs:
        return out
    if not any(isinstance(x, Var) for x in inputs):
        return stopped(cx, out, ())  # a copy, as in a plain call
    seeds, gives = (inputs, outputs) if kind == "jvp" else (outputs, inputs)

    def body(params: list[Value]) -> list[Value]:
        linear, rest = params[: len(seeds)], params[len(seeds) :]
        own_out = with_outputs(cx, out, rest, keep_others=True)
        own_args = with_outputs(cx, args, rest[len(outputs) :], keep_others=True)
        if kind == "jvp":
            found = _call_somehow(cx, rule, [with_outputs(cx, args, linear), own_out, *own_args])
            return seeds_for(cx, own_out, _given(found), "tangent")
        cotangent = with_outputs(cx, out, linear)
        if kind == "hook":
            return seeds_for(cx, own_out, _given(_call_somehow(cx, rule, [cotangent])), "cotangent")
        found = _call_somehow(cx, rule, [cotangent, own_out, *own_args])
        found = found.held(cx) if isinstance(found, List) else found
        if not isinstance(found, tuple) or len(found) != len(args):
            fail(TypeError(f"backward must return a tuple of {len(args)}, one for each argument"))
        return seeds_for(cx, own_args, found, "cotangent")

    function, free = _lower_rule(cx, rule, [*seeds, *outputs, *inputs], body, gives)
    attrs = {"rule": _Rule(cx, function, kind, len(outputs), len(inputs))}
    return with_outputs(
        cx, out, b.emit(custom, [*outputs, *inputs, *free], attrs), keep_others=True
    )


def _given(derivative: PyValue) -> PyValue:
    if derivative is None:
        fail(TypeError("this hook or rule returns None, not a derivative"))
    return derivative


def _is_needed(cx: Context) -> bool:
    """A rule may use its own function. Each derivative that is open can go one rule deeper."""
    return 0 < len(cx.primals) >= cx.open_rules


def with_hook(cx: Context, value: PyValue, hook: PyValue) -> PyValue:
    def attach(own: PyValue) -> PyValue:
        return _attach(cx, hook, "hook", own, (own,)) if _is_needed(cx) else stopped(cx, own, ())

    return control.by_cases(cx, attach, value)


@dataclass(frozen=True, eq=False)
class WithRule(Decorated):
    rule: PyValue
    kind: str  # "vjp" or "jvp"

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        return control.by_cases(cx, lambda *own: self._call(cx, own, keywords), *args)

    def _call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        function, loc = self.function, b.cursor.loc
        if isinstance(function, Replaced) and function.original in cx.replacing:
            function = function.function
        if not _is_needed(cx):
            return stopped(cx, operations.call(cx, function, args, keywords), ())
        if isinstance(function, WithSource):
            args = function.positionally(cx, args, keywords)
        given, names = tuple(args), self.parameter_names(cx)[: len(args)]
        others = {name: value for name, value in keywords.items() if name not in names}
        written = UnsupportedError(f"{_ROLE} writes into its argument", loc, "copy it first")
        constants = stopped(cx, given, unwritten=written)
        for ref in cx.objects_in(constants):
            ref.is_copy = True
        with cx.setting(behind_rules=cx.behind_rules + 1):
            out = all_widened(cx, _call_somehow(cx, function, constants, others))
        reason = f"{_ROLE} uses a differentiated value that is not among its arguments"
        captures = UnsupportedError(reason, loc, "pass that value by position")
        for value in outputs_in(cx, out, _ROLE):
            if isinstance(value, Var):
                effects.keep_constant(value, refusal=captures)
        return _attach(cx, self.rule, self.kind, out, given)


@dataclass(frozen=True, eq=False)
class Replaced(Decorated):
    """A function for which the user has registered an implementation."""

    original: Any

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        if self.original in cx.replacing:
            return operations.call(cx, self.function, args, keywords)
        implementation: Any = replacement_for(self.original)
        taken = cx.take(implementation, cx.inputs.root(implementation, "{}", "implementation"))
        with cx.setting(replacing=(*cx.replacing, self.original)):
            return operations.call(cx, taken, args, keywords)

    def attribute(self, cx: Context, name: str) -> PyValue:
        return attributes.get(cx, self.function, name, v.UNDEFINED)

    def export(self, exporter: Exporter) -> Template:
        return exporter(self.function)
