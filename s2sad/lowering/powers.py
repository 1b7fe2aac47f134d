"""Multiplies out whole powers. Numba would compile a routine for them, and loops it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import Function, Op, Value, constant
from s2sad.optimize.simplify import Simplifier
from s2sad.primitives import functions


def _raised(base: Value, exponent: int) -> Value:
    if exponent == 1:
        return base
    half = _raised(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


class _Expander(Simplifier):
    def rewrite(self, op: Op) -> Sequence[Value]:
        exponent: Any = constant(op.args[1]) if op.prim is functions.power else None
        if isinstance(exponent, complex | np.complexfloating):
            exponent = None if exponent.imag else exponent.real
        if not exponent or exponent % 1 or abs(exponent) > 16 or op.result.type.kind == "b":
            return super().rewrite(op)
        whole = _raised(b.convert(self.get(op.args[0]), op.result.type), abs(int(exponent)))
        return [b.convert(1.0 / whole if exponent < 0 else whole, op.result.type)]


def expand_powers(entry: Function) -> Function:
    return _Expander(entry).run(entry)
