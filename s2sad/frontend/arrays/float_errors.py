"""Where NumPy's floating-point errors would be seen, a run that may meet one is refused.

The checks are put among the operations after lowering, so that they cover every overlay.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from s2sad.frontend.core import control, variation
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import ensure
from s2sad.frontend.core.failures import PathEnded, refuse, refuse_unless
from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Const, Op, Value, next_serial
from s2sad.ir.types import FLOAT, INT, Type
from s2sad.primitives import arrays, effects, reductions
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.routines import Routine

ERRORS = frozenset({"divide", "over", "invalid"})
_MAY_WRAP = (f.add, f.subtract, f.multiply, f.negative, f.absolute)
HINT = "test the operands with `if`, or the result with np.isfinite"


class Modes(dict[Op, dict[str, str]]):
    """What the innermost `np.errstate` that names an error says of it, for each operation."""


def _is_at_pole(op: Op) -> Value:
    """For an infinite result of finite operands: whether that is no overflow."""
    tests = [x.eq(0) for x in op.args]
    return f.logical_or(tests[0], tests[1] if tests[1:] else f.absolute(op.args[0]).eq(1))


def _suspects(op: Op, errors: frozenset[str]) -> Iterator[Value]:
    """Masks of the entries that may have met one of `errors`."""
    prim = op.prim
    if not isinstance(prim, Elementwise):  # which operand gave which entry is not known
        is_arithmetic = isinstance(prim, Routine) or prim.family is Family.PRODUCT
        made: Sequence[Value] = op.results if is_arithmetic else []
        if prim is reductions.total or op.attrs.get("add"):
            is_entry = prim.accesses_entry
            made = op.results or [arrays.load(op.args[0], *op.args[2:]) if is_entry else op.args[0]]
        yield from (~f.isfinite(x) for x in made if x.type.is_inexact)
    elif op.result.type.is_inexact and not (prim.selects or prim.is_relabelling(op)):
        # A constant that is not finite may itself be an error, which has been folded.
        given = [x for x in op.args if x.type.is_inexact and not isinstance(x, Const)]
        if "invalid" in errors:
            yield functools.reduce(f.logical_and, (~f.isnan(x) for x in given), f.isnan(op.result))
        if kinds := errors - {"invalid"}:
            tests = [f.isinf(op.result), *map(f.isfinite, given)]
            if len(kinds) == 1:
                tests.append(_is_at_pole(op) if "divide" in kinds else ~_is_at_pole(op))
            yield functools.reduce(f.logical_and, tests)
    elif op.result.type.kind in "iu" and not op.result.type.weak:
        if prim.family is Family.WHOLE_DIVISION:
            yield op.args[1].eq(0)
        elif (prim in _MAY_WRAP and op.result.type.is_scalar) or (
            prim is f.cast and op.args[0].type.kind == "f"
        ):
            wide = [b.convert(x, Type(FLOAT.dtype)) for x in op.args]
            exact = wide[0] if prim is f.cast else prim(*wide)
            yield ~(f.absolute(exact - op.result) < 1 + f.absolute(exact) * 1e-12)


def _with_checks(cx: Context, ops: list[Op], raised: Callable[[Op], frozenset[str]]) -> list[Op]:
    checked = []
    for op in ops:
        for block in op.blocks:
            block.ops = _with_checks(cx, block.ops, raised)
        with b.detached(op.loc) as checks:
            errors = raised(op)
            if errors and (op.is_call or op.prim is effects.opaque):
                callees = (x.node for x in cx.outlined if op.is_call and x.function is op.callee)
                ensure(cx.facts.inlined, *(x for x in callees if not op.callee.is_recursive()))
                refuse("NumPy's floating-point errors cannot be raised inside this call", HINT)
            for mask in _suspects(op, errors) if errors else ():
                if axes := tuple(range(mask.type.rank)):
                    mask = reductions.total(b.convert(mask, Type(INT.dtype)), axes=axes) > 0
                reason = "NumPy may report a floating-point error here, which a derivative cannot"
                refuse_unless(~mask, reason, HINT)
        checked += [op, *checks.ops]
    return checked


def _forget_results() -> None:
    """What was computed before is computed again, so that it is checked."""
    scope: b.Scope | None = b.cursor.scope
    while scope is not None:
        for key, found in list(scope.known.items()):
            if any(x.type.is_inexact for x in found):
                del scope.known[key]
        scope = scope.parent


def require_readable(cx: Context) -> None:
    """A helper that is given only constants is better left to the host, which can raise."""
    if not variation.may_vary(cx, *cx.frame.arguments.values()):
        refuse("NumPy's floating-point errors cannot be raised in a derivative", HINT)
    _forget_results()


@contextlib.contextmanager
def checking(cx: Context, raised: Callable[[dict[str, str]], frozenset[str]]) -> Iterator[None]:
    """Check what is lowered inside. `raised` is given the modes that inner contexts have set."""
    block, modes = b.cursor.scope.block, cx.notes(Modes)
    before, mark = dict(cx.store), next_serial()
    first, has_ended = len(block.ops), False
    try:
        yield
    except PathEnded:
        has_ended = True
    if raised({}):
        stored = tuple(cx.store[x] for x in control.changed_slots(cx, before, cx.store, mark))
        if any(isinstance(x, np.inexact) and not np.isfinite(x) for x in cx.parts_of(stored)):
            refuse("NumPy may report a floating-point error in these constants", HINT)
        block.ops[first:] = _with_checks(cx, block.ops[first:], lambda x: raised(modes.get(x, {})))
    if has_ended:
        raise PathEnded
