"""The user's own say in a derivative: custom rules, hooks on cotangents, and stop_gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from s2sad.autodiff.seeds import SeedFollower
from s2sad.errors import UnsupportedError
from s2sad.frontend import blends, calls, containers, control, entry_types, functions
from s2sad.frontend import values as v
from s2sad.frontend.derivatives import (
    map_leaves,
    outputs_in,
    parameter_names,
    seeds_for,
    with_outputs,
)
from s2sad.frontend.state import PathEnded, Restart, fail, here, refuse, trace, within
from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory
from s2sad.ir.closures import close_over
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Block, Derivation, Function, Value, Var, next_serial
from s2sad.ir.rewriter import clone
from s2sad.ir.types import INT, Type
from s2sad.primitives import arrays, effects
from s2sad.primitives.custom import custom
from s2sad.primitives.elementwise import Elementwise

_ROLE = "a function with a custom rule"


def stopped(tree: Any, only: tuple[str, ...] | None = None, **attrs: Any) -> Any:
    def stop(leaf: Any) -> Any:
        if isinstance(leaf, v.Choice):
            return control.dispatch(lambda option: stopped(option, only, **attrs), leaf)
        if isinstance(leaf, v.GrowingList):
            refuse("a list that grows is not supported here", "apply this to each item")
        if blend := blends.blend_of(leaf):
            return blends.blended(
                b.as_value(stop(blends.carrier_of(leaf))), blend.options, blend.tag
            )
        is_float = isinstance(leaf, Var) and leaf.type.is_inexact
        return effects.stop_gradient(leaf, only=only, **attrs) if is_float else leaf

    return map_leaves(stop, tree)


class _Rule:
    """The direction that the user has written, and the other, which is its transpose."""

    def __init__(self, written: Function, kind: str, outputs: int, inputs: int) -> None:
        self.written, self.kind, self.outputs, self.inputs = written, kind, outputs, inputs
        self.seeds = inputs if kind == "jvp" else outputs
        self.expand, self.loc = trace().expand, b.cursor.loc

    def __str__(self) -> str:
        return self.written.name

    @functools.cached_property
    def is_linear(self) -> bool:
        if any(op.name == "print" for op in self.written.all_ops()) or self.writes():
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
            zeros = [
                arrays.new_zeros_like(x) if x.type.is_array else b.placeholder(x.type)
                for x in models[:count]
            ]
            results = b.call(derived, [*zeros, *operands, *seeds])
            for at_zero in results[:-count]:  # a transpose would drop a constant term
                message = refusal.for_a_check()
                effects.require(_is_zero_or_nan(at_zero), UnsupportedError, message)
            function.body.results = results[-count:]
        return function


def _is_zero_or_nan(value: Value) -> Value:
    others = b.apply("absolute", value) > 0
    if not value.type.rank:
        return ~(arrays.load(others) if others.type.is_array else others)
    axes = tuple(range(value.type.rank))
    return b.apply("sum", b.convert(others, Type(INT.dtype)), axes=axes).eq(0)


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
    used = {arg for op in bare.body.walk() if op.name != "dim" for arg in op.args}
    used.update(value for block in bare.body.blocks() for value in block.results)
    return not used.isdisjoint(bare.params[:count])


def _lower_rule(
    rule: Any,
    given: Sequence[Value],
    body: Callable[[list[Value]], list[Value]],
    gives: Sequence[Value],
) -> tuple[Function, list[Var]]:
    """A function of values like those `given`, and then of what it captures, which is returned."""
    current, mark = trace(), next_serial()
    name = getattr(getattr(rule, "target", None), "__name__", "rule").strip("<>")
    params = [Var(x.type.with_layout("C"), getattr(x, "name", None)) for x in given]
    function = Function(
        name, Block(list(params)), [x.type.with_layout("C") for x in gives], b.cursor.loc
    )
    saved = current.store, current.instances, current.loops
    # As in a loop, what the rule appends to a list outside is handed over at once.
    current.store, current.instances, current.loops = dict(saved[0]), [], [(here("rule"), None)]
    current.open_rules += 1
    current.behind_rules += 1
    try:
        with b.function_body(function), within("rule"):
            try:
                function.body.results = body(list(params))
                _require_no_change(rule, saved[0], mark)
            except PathEnded:
                function.body.results = list(map(b.placeholder, function.result_types))
    finally:
        current.store, current.instances, current.loops = saved
        current.open_rules -= 1
        current.behind_rules -= 1
    free = close_over(function)[function]
    stand_ins = [var.clone() for var in free]
    function.body.substitute(dict(zip(free, stand_ins, strict=True)))
    function.params.extend(stand_ins)
    return function, free


def _require_no_change(rule: Any, before: dict[Any, Any], mark: int) -> None:
    """A rule runs long after its place in the program, so only Python itself can keep its state."""
    current = trace()
    changed = control.changed_slots(before, current.store, mark)
    if any(not isinstance(slot, tuple) or slot in before for slot in changed):
        refusal = UnsupportedError(
            "this rule changes a variable or an object outside itself",
            b.cursor.loc,
            "write into an array instead",
        )
        _leave_to_python(rule, refusal)


def _leave_to_python(function: Any, refusal: UnsupportedError) -> NoReturn:
    """Start again, to call `function` as it is; or refuse, if that cannot be or has been tried."""
    opaque = trace().facts.opaque
    code = getattr(getattr(function, "target", None), "__code__", None)
    if code is None or refusal in opaque.values() or (site := here("call", id(code))) in opaque:
        raise refusal
    opaque[site] = refusal
    raise Restart


def _call_somehow(
    function: Any, args: Sequence[Any], keywords: Mapping[str, Any] | None = None
) -> Any:
    """Neither a rule nor its function need be code that s2sad can read."""
    try:
        return calls.call(function, args, keywords)
    except UnsupportedError as refusal:
        _leave_to_python(function, refusal)


def _attach(rule: Any, kind: str, out: Any, args: tuple[Any, ...]) -> Any:
    outputs, inputs = outputs_in(out, _ROLE), outputs_in(args, _ROLE)
    if not outputs:
        return out
    if not any(isinstance(x, Var) for x in inputs):
        return stopped(out, ())  # a copy, as in a plain call
    seeds, gives = (inputs, outputs) if kind == "jvp" else (outputs, inputs)

    def body(params: list[Value]) -> list[Value]:
        linear, rest = params[: len(seeds)], params[len(seeds) :]
        own_out = with_outputs(out, rest, keep_others=True)
        own_args = with_outputs(args, rest[len(outputs) :], keep_others=True)
        if kind == "jvp":
            found = _call_somehow(rule, [with_outputs(args, linear), own_out, *own_args])
            return seeds_for(own_out, _given(found), "tangent")
        cotangent = with_outputs(out, linear)
        if kind == "hook":
            return seeds_for(own_out, _given(_call_somehow(rule, [cotangent])), "cotangent")
        found = _call_somehow(rule, [cotangent, own_out, *own_args])
        found = containers.held(found) if containers.is_list(found) else found
        if not isinstance(found, tuple) or len(found) != len(args):
            fail(TypeError(f"backward must return a tuple of {len(args)}, one for each argument"))
        return seeds_for(own_args, found, "cotangent")

    function, free = _lower_rule(rule, [*seeds, *outputs, *inputs], body, gives)
    attrs = {"rule": _Rule(function, kind, len(outputs), len(inputs))}
    return with_outputs(out, b.emit(custom, [*outputs, *inputs, *free], attrs), keep_others=True)


def _given(derivative: Any) -> Any:
    if derivative is None:
        fail(TypeError("this hook or rule returns None, not a derivative"))
    return derivative


def _is_needed() -> bool:
    """A rule may use its own function. Each derivative that is open can go one rule deeper."""
    return 0 < len(trace().primals) >= trace().open_rules


def with_hook(value: Any, hook: Any) -> Any:
    if isinstance(value, v.Choice):
        return control.dispatch(lambda option: with_hook(option, hook), value)
    return _attach(hook, "hook", value, (value,)) if _is_needed() else stopped(value, ())


def call(ruled: v.WithRule, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    if control.has_choice(*args):
        return control.dispatch(lambda *chosen: call(ruled, chosen, keywords), *args)
    if not _is_needed():
        return stopped(calls.call(ruled.function, args, keywords), ())
    current, loc = trace(), b.cursor.loc
    given = tuple(functions.positionally(ruled.function, args, keywords))
    names = parameter_names(ruled.function)[: len(given)]
    others = {name: value for name, value in keywords.items() if name not in names}
    written = UnsupportedError(f"{_ROLE} writes into its argument", loc, "copy it first")
    constants = stopped(given, unwritten=written)
    for ref in containers.objects_in(constants):
        ref.is_copy = True
    current.behind_rules += 1
    try:
        out = entry_types.all_widened(_call_somehow(ruled.function, constants, others))
    finally:
        current.behind_rules -= 1
    captures = UnsupportedError(
        f"{_ROLE} uses a differentiated value that is not among its arguments",
        loc,
        "pass that value by position",
    )
    for value in outputs_in(out, _ROLE):
        if isinstance(value, Var):
            effects.keep_constant(value, refusal=captures)
    return _attach(ruled.rule, ruled.kind, out, given)
