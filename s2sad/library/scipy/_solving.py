"""What the overlays of solvers ask of the compiler.

SciPy finds a solution, with every value as a constant. The overlay then gives that a slope, by
calling the same functions again in the program, without their effects.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.autodiff.activity import Activity
from s2sad.errors import UnsupportedError
from s2sad.frontend.core import control, failures, host, operations, provenance, variation
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import ensure
from s2sad.frontend.core.registry import implements, native, takes_objects
from s2sad.frontend.derivatives.jacobians import by_columns
from s2sad.frontend.derivatives.primal import Primal, lower_primal
from s2sad.frontend.derivatives.transforms import Derived
from s2sad.frontend.syntax.functions import call_overlay
from s2sad.ir import builder as b
from s2sad.ir.aliases import root
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Block, Derivation, Op, Var, next_serial
from s2sad.ir.rewriter import clone
from s2sad.library.intrinsics import fixed, orders, primitive
from s2sad.markers import Request
from s2sad.primitives import draws, effects, extents
from s2sad.primitives.custom import without_rule
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.exact_points import with_slope_of
from s2sad.primitives.functions import chain

VECTOR, MATRIX = ("array", "float64", 1), ("array", "float64", 2)
_GOLDEN = 0.6180339887498949


@native
def scipys(cx: Context, name: str) -> Any:
    module, _, own = f"scipy.{name}".rpartition(".")
    return getattr(sys.modules[module], own)


def _may_vary(cx: Context, given: dict[str, Any]) -> bool:
    exporter = Exporter(cx)
    exporter.lends_functions = True
    try:
        exporter(tuple(given.values()))
    except UnsupportedError:
        return True
    state = (x for slot, x in cx.store.items() if v.is_outside(slot))
    return bool(cx.inputs.watched) or variation.may_vary(cx, *exporter.operands, *state)


def _is_in_a_constant_helper(cx: Context) -> bool:
    helpers = [frame for frame in cx.frames if not (frame.is_overlay or frame.scope.parent)][1:]
    given = (frame.arguments.values() for frame in helpers)
    return any(not orders.run(cx) or not variation.may_vary(cx, *own) for own in given)


@native
def _run(cx: Context, name: str, pairs: Any, likely: Any = None, *through: Any) -> Any:
    """Call the solver, or else the helper `through` with it and any further arguments."""
    parts = [*through[:1], scipys.run(cx, name), *through[1:]]
    return host.solve(cx, parts[0], parts[1:], dict(pairs), likely)


def solver(*names: str) -> Callable[[Any], Any]:
    """The overlay gets a function that makes the call, and then the arguments, all by keyword."""

    def register(overlay: Any) -> Any:
        for name in names:
            own = native(functools.partial(_call_solver, name, overlay))
            implements(f"scipy.{name}")(takes_objects(own))
        return overlay

    return register


def _call_solver(name: str, overlay: Any, cx: Context, /, *args: Any, **keywords: Any) -> Any:
    real, site, given = scipys.run(cx, name), cx.here("solver"), dict[str, Any]()
    signature = inspect.signature(real)
    for key, value in failures.computed(signature.bind, *args, **keywords).arguments.items():
        is_many = signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD
        given.update(value if is_many else {key: value})
    is_behind_rule = cx.behind_rules and not cx.is_quiet and _is_in_a_constant_helper(cx)
    is_constant = is_behind_rule or not orders.run(cx) or not _may_vary(cx, given)
    if cx.has_host and is_constant and site not in cx.facts.must_read:
        retry = functools.partial(ensure, cx.facts.must_read, site)
        if _is_in_a_constant_helper(cx):  # given a local function, this leaves it all to Python
            return host.call(cx, real, args, keywords, retry=retry)
        return host.solve(cx, real, (), given, retry=retry)
    return call_overlay(cx, overlay, [Partial(_run, (name, tuple(given.items())))], given)


@native
def field(cx: Context, result: Any, name: str, likely: Any) -> Any:
    return host.fetch(cx, result, name, likely)


@native
def refuse_unless(cx: Context, condition: Any, reason: str, hint: str | None = None) -> None:
    failures.refuse_unless(operations.truth(cx, condition), reason, hint)


def following(value: Any, source: Any) -> Any:
    """`value`, with the derivatives of `source`, which is close to it."""
    if isinstance(value, np.ndarray):
        own = np.reshape(source, value.shape).astype(value.dtype)
        return primitive(with_slope_of, value, own).copy()
    return primitive(with_slope_of, value, type(value)(np.sum(source)))


def if_solved(value: Any, is_solved: Any) -> Any:
    """For `following`. After a failure its slope is NaN, wherever it is used."""
    factor = np.where(is_solved, 1.0, np.nan) + np.zeros_like(value)
    return primitive(chain, value * np.ones_like(factor), factor)


@native
def without_slope(cx: Context, value: Any, source: Any, name: str, formula: Any = None) -> Any:
    """A derivative of `value` is refused. Or else only then is `formula()` lowered, to give it."""
    site = cx.here("slope", name)
    if formula is not None and site in cx.facts.must_read:
        return call_overlay(cx, following, [value, operations.call(cx, formula)], {})
    if not (isinstance(value, Var) and value.type.is_inexact):
        return value
    hint = "compute it from the solution, or pass it through stop_gradient"
    refusal = UnsupportedError(f"the solver's `{name}` has no derivative", b.cursor.loc, hint)
    if formula is not None:
        cx.retries[refusal] = functools.partial(ensure, cx.facts.must_read, site)
    return without_rule(value, source, refusal=refusal)


@native
def quietly(cx: Context, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call a function whose effects have been had."""
    before, mark, emitted = dict(cx.store), next_serial(), provenance.emitted_from_here()
    with cx.setting(is_quiet=True, behind_rules=cx.behind_rules + 1):
        result = operations.call(cx, function, args, keywords)
    for slot in control.changed_outside(cx, before, mark):
        cx.store.pop(slot)
        cx.store.update({slot: before[slot]} if slot in before else {})
    for op in Block(ops=emitted()).walk():
        if op.prim is draws.draw:
            failures.refuse(
                "a function that a solver calls draws random numbers", "draw them first"
            )
        written = map(root, op.prim.written(op) if op.prim.writes else ())
        if any(isinstance(x, Var) and x.serial < mark and x not in args for x in written):
            _refuse_change()
    return result


@native
def aloud(cx: Context, function: Any, /, *args: Any) -> Any:
    """Call it with its effects, on constants. What it kept of those would lack its slopes."""
    before, mark = dict(cx.store), next_serial()
    result = operations.call(cx, function, args)
    for slot in control.changed_outside(cx, before, mark):
        held = (x for x in cx.parts_of(cx.store[slot]) if isinstance(x, Var))
        if any(x.type.is_inexact or x.type.is_list for x in held):
            _refuse_change()
    return result


def _refuse_change() -> None:
    reason = "a function that this solver calls changes a variable or an object outside itself"
    failures.refuse(reason, "work that out from the solution afterwards")


@native
def derivative(cx: Context, function: Any, kind: str) -> Any:
    return Derived(function, Request(kind, mode="forward"))


def generic(like: Any) -> Any:
    """Positive weights with no pattern, in the shape of `like`."""
    return np.reshape(0.5 + (np.arange(1, np.size(like) + 1) * _GOLDEN) % 1.0, np.shape(like))


def direction(value: Any, salt: Any = 0) -> Any:
    """A change of `value` in proportion to its size, which no symmetry is likely to cancel."""
    size = np.abs(fixed(value))
    size = np.where(np.isfinite(size), size, 0.0)
    typical = np.max(size, initial=0.0)
    weights = np.where(size > 0, size, typical if typical > 0 else 1.0) * generic(value)
    found = (weights * (0.7 + salt * _GOLDEN % 0.6)).astype(np.result_type(value))
    return found if isinstance(value, np.ndarray) else type(value)(found[()])


def _opened(cx: Context, function: Any, x: Any) -> Primal:
    """`function(x)`, as a function too of the differentiated values that it captures.

    It is given those as constants.
    """
    primal = lower_primal(cx, function, Request("jvp", (0,)), [x], {})
    params, count = primal.function.params, len(primal.wrt)

    def moves(value: Any) -> bool:
        is_open = cx.is_repeating and value.type.is_array and root(value) not in cx.inputs.origins
        is_float = value.type.is_inexact and not value.type.is_list
        return is_float and (is_open or variation.may_vary(cx, value))

    captured = [k for k in range(count, len(params)) if moves(primal.args[k])]
    order = list(dict.fromkeys([*range(count), *captured, *range(len(params))]))
    params[:] = [params[k] for k in order]
    args, wrt = [primal.args[k] for k in order], params[: count + len(captured)]
    args[: len(wrt)] = [effects.stop_gradient(x, only=None) for x in args[: len(wrt)]]
    return dataclasses.replace(primal, args=args, wrt=wrt)


@native
def linearised(cx: Context, function: Any, x: Any, change: Any = None) -> Any:
    """The value, and the Jacobian or else its product with `change`, as constants."""
    primal = _opened(cx, function, x)
    primal.wrt = primal.wrt[:1]
    if change is None:
        value, slopes = by_columns(primal, again=False)
    else:
        value, slopes = primal.run("forward", _as_parameters(primal, [change]))
    return tuple(effects.stop_gradient(own, only=None) for own in (value, slopes[0]))


def _directions(cx: Context, primal: Primal) -> list[Any]:
    captured = enumerate(primal.args[1 : len(primal.wrt)], 1)
    return [call_overlay(cx, direction, [x, k], {}) for k, x in captured]


def _as_parameters(primal: Primal, values: list[Any]) -> list[Any]:
    return [b.convert(b.as_value(x), of.type) for x, of in zip(values, primal.wrt, strict=True)]


@native
def with_tangent(cx: Context, function: Any, x: Any, change: Any) -> Any:
    """The value and its tangent, as `x` and everything captured move along their `direction`."""
    primal = _opened(cx, function, x)
    value, tangents = primal.run(
        "forward", _as_parameters(primal, [change, *_directions(cx, primal)])
    )
    return value, tangents[0]


@native
def nudged(cx: Context, function: Any, x: Any, step: float) -> Any:
    """`function(x)`, once everything captured has moved by `step` along its `direction`."""
    primal = _opened(cx, function, x)
    pairs = zip(primal.args[1:], _directions(cx, primal), strict=False)
    moved = _as_parameters(primal, [x, *(own + step * change for own, change in pairs)])
    return dataclasses.replace(primal, args=[*moved, *primal.args[len(moved) :]]).run("primal")[0]


@native
def may_jump(cx: Context, function: Any, x: Any) -> bool:
    """Whether the result depends on a comparison or a rounding of a differentiated value."""
    primal = _opened(cx, function, x)
    bare = clone(primal.function)
    for block in bare.all_blocks():
        block.ops = [op for op in block.ops if not (op.prim.can_fail or op.prim is effects.show)]
    remove_dead_code(bare)
    moving = Activity(bare, Derivation("forward", tuple(range(len(primal.wrt))), primal.outputs))

    def is_step(op: Op) -> bool:
        is_exact = (
            op.results and not op.is_region and not any(x.type.is_inexact for x in op.results)
        )
        flat = range(len(op.args) if is_exact or isinstance(op.prim, Elementwise) else 0)
        kept = () if is_exact else op.prim.differentiable(op)
        return any(moving.is_varied(op.args[k]) for k in flat if k not in kept)

    ops = (op for op in bare.all_ops() if op.prim not in (extents.dim, with_slope_of))
    return any(map(is_step, ops))


@native
def varies(cx: Context, *values: Any) -> bool:
    return cx.is_repeating or variation.may_vary(cx, *values)
