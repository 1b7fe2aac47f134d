"""Under "auto", a call in which a Python integer outgrows 64 bits is made again, uncompiled.

What the compiled run has done must then be undone, and noting that costs time on every call.
So a program with effects is first examined for whether its integers can grow that far.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict

from s2sad.frontend.program import Program
from s2sad.ir.aliases import flows, list_entries
from s2sad.ir.nodes import Const, Function, Value
from s2sad.ir.types import GENERATOR, INT

_INPUT_LIMITS = (2**31, 2**20)
_USUAL = 2.0**15  # for a length, a loop's index, or an integer that is made from data
_ITERATIONS = 100  # enough for whatever grows by a factor
_SLOW_GROWTH = 1.1  # in one iteration: counters and sums soon fall below it
_KEEP_SIZE = ("negative", "absolute", "floor_divide", "right_shift")
_OURS = re.compile(r"64.bit|too (big|large) to convert")  # the second is Numba's, for an argument


def is_of_compiled_integer(error: BaseException) -> bool:
    return isinstance(error, OverflowError) and bool(_OURS.search(str(error)))


def has_effects(program: Program) -> bool:
    """Whether a run that fails may have left a trace. Other state is set only at the end."""
    draws = any(param.type == GENERATOR for param in program.entry.params)
    prints = any(op.name == "print" for op in program.entry.all_ops())
    return draws or prints or bool(program.interface.shared)


def safe_inputs(entry: Function) -> int | None:
    """A size of integer inputs, if there is one, below which no overflow is to be expected."""
    return next((limit for limit in _INPUT_LIMITS if not _may_overflow(entry, limit)), None)


def _combined(name: str, first: float, second: float) -> float:
    if name == "power":
        return math.inf if second * math.log2(max(first, 1)) > 63 else float(first**second)
    return first * second if name == "multiply" and first and second else first + second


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
            grown: list[tuple[object, float]] = [(f.target, size(f.source)) for f in flows(op)]
            given = [size(arg) for arg in op.args]
            if op.name == "overflows" and _combined(op.attrs["of"], *given) >= 2**63:
                return True
            if op.name in ("add", "subtract", "multiply", "power"):
                grown = [(op.result, _combined(op.name, *given))]
            elif op.name in ("where", "maximum", "minimum"):
                grown = [(op.result, max(given[-2:]))]
            elif op.name in _KEEP_SIZE or op.name == "remainder":
                grown = [(op.result, given[op.name == "remainder"])]
            for held in (x for x in list_entries(op) if x.type == INT):
                grown += [(held, sizes["lists"]) if op.results else ("lists", size(held))]
            sizes.update((target, max(sizes[target], new)) for target, new in grown)
        if all(new <= _SLOW_GROWTH * before.get(key, 0) for key, new in sizes.items()):
            break
    return False
