"""The stated limits of size and nesting. Past them, compiling would take many minutes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import CodeType

from s2sad.errors import LimitError
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.values import is_outside
from s2sad.ir import builder as b

_MOST_STEPS = 500_000  # names, operators, calls and statements
_DEEPEST = {"calls": 120, "loops": 50, "branches": 200}


def _require_size(steps: int, what: str) -> None:
    if steps > _MOST_STEPS:
        hint = "keep the coefficients of repeated lines in arrays, and loop over those"
        raise LimitError(f"{what} has more than {_MOST_STEPS:,} steps", b.cursor.loc, hint)


def check_length(code: CodeType) -> None:
    """Refuse a function that is too long by itself, before any time is spent on it."""
    if len(code.co_code) > _MOST_STEPS:
        opcodes = code.co_code[::2]
        _require_size(len(opcodes) - opcodes.count(0), f"`{code.co_name}`")  # 0 is for padding


def count_step(cx: Context) -> None:
    cx.steps += 1
    for trial in cx.trials:
        if cx.steps > trial.last_step and (trial.is_strict or not any(map(is_outside, cx.store))):
            cx.give_up(trial)
    _require_size(cx.steps, "with its helpers inlined and its loops unrolled, this function")


@contextlib.contextmanager
def deeper(cx: Context, kind: str) -> Iterator[None]:
    depths = cx.depths
    if depths[kind] == _DEEPEST[kind]:
        raise LimitError(f"{kind} are nested more than {_DEEPEST[kind]} deep", b.cursor.loc)
    depths[kind] += 1
    try:
        yield
    finally:
        depths[kind] -= 1
