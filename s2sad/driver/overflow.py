"""Under "auto", a call in which a Python integer outgrows 64 bits is made again, uncompiled.

What the compiled run has done must then be undone, and noting that costs time on every call.
So a program with effects is first examined for whether its integers can grow that far.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict

from s2sad.frontend.program import Program
from s2sad.ir.aliases import flows
from s2sad.ir.nodes import Const, Function, Value
from s2sad.ir.types import GENERATOR, INT
from s2sad.primitives import effects
from s2sad.primitives import functions as f

_INPUT_LIMITS = (2**31, 2**20)
_USUAL = 2.0**15  # for a length, a loop's index, or an integer that is made from data
_ITERATIONS = 100  # enough for whatever grows by a factor
_SLOW_GROWTH = 1.1  # in one iteration: counters and sums soon fall below it
_KEEP_SIZE = (f.negative, f.absolute, f.floor_divide, f.right_shift)
_OURS = re.compile(r"64.bit|too (big|large) to convert")  # the second is Numba's, for an argument


def is_of_compiled_integer(error: BaseException) -> bool:
    return isinstance(error, OverflowError) and bool(_OURS.search(str(error)))


def has_effects(program: Program) -> bool:
    """Whether a run that fails may have left a trace. Other state is set only at the end."""
    draws = any(param.type == GENERATOR for param in program.entry.params)
    prints = any(op.prim is effects.show for op in program.entry.all_ops())
    return draws or prints or bool(program.interface.shared)


def safe_inputs(entry: Function) -> int | None:
    """A size of integer inputs, if there is one, below which no overflow is to be expected."""
    return next((limit for limit in _INPUT_LIMITS if not _may_overflow(entry, limit)), None)


def _combined(prim: object, first: float, second: float) -> float:
    if prim is f.power:
        return math.inf if second * math.log2(max(first, 1)) > 63 else float(first**second)
    return first * second if prim is f.multiply and first and second else first + second


def _may_overflow(entry: Function, limit: int) -> bool:
    """Follows the sizes of the integers through some iterations of every loop."""
    sizes: dict[object, float] = defaultdict(float, dict.fromkeys(entry.params, limit))

    def size(value: Value) -> float:
        if isinstance(value, Const):
            return min(abs(value.value), 2.0**64) if value.type == INT else 0.0
        return min(sizes[value] or _USUAL, max(map(abs, value.bounds)), 2.0**64)

    ops = [op for op in entry.all_ops() if any(x.type == INT for x in (*op.args, *op.results))]
    for _ in range(_ITERATIONS):
        before = dict(sizes)
        for op in ops:
            grown: list[tuple[object, float]] = [(x.target, size(x.source)) for x in flows(op)]
            given = [size(arg) for arg in op.args]
            if op.prim is effects.overflows:
                if _combined(effects.overflows.operation(op), *given) >= 2**63:
                    return True
            elif op.prim in (f.add, f.subtract, f.multiply, f.power):
                grown = [(op.result, _combined(op.prim, *given))]
            elif op.prim in (f.where, f.maximum, f.minimum):
                grown = [(op.result, max(given[-2:]))]
            elif op.prim in _KEEP_SIZE or op.prim is f.remainder:
                grown = [(op.result, given[op.prim is f.remainder])]
            for held in (x for x in op.prim.record(op) if x.type == INT):
                grown += [(held, sizes["lists"]) if op.results else ("lists", size(held))]
            sizes.update((target, max(sizes[target], new)) for target, new in grown)
        if all(new <= _SLOW_GROWTH * before.get(key, 0) for key, new in sizes.items()):
            break
    return False
