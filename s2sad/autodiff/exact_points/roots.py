"""Gives a root that is raised back to a whole power the slope of what was under it.

    r = sqrt(s)                 r = sqrt(s)
    y = (r / width) ** 2   ->   y = with_slope_of((r / width) ** 2, s / width / width)

An absolute value is the root of a square, and `hypot` that of two. Fischer, "Special problems in
automatic differentiation" (1991), shows such compositions, which are smooth where a part is not.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

from s2sad.autodiff.exact_points.analysis import Analysis, is_square, keeps_entries, moves_entries
from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Const, Function, Op, Value, Var, constant
from s2sad.ir.rewriter import Rewriter
from s2sad.primitives import arrays, reductions
from s2sad.primitives import functions as f
from s2sad.primitives.exact_points import with_slope_of

_FIXED_ROOTS = (f.sqrt, f.cbrt, f.hypot)


@dataclasses.dataclass(frozen=True)
class _Monomial:
    """`scale * root ** count`, where `root ** degree` is the radicand.

    With `has_legs`, the radicand is the sum of the squares of `parts`; else it is the one part.
    """

    parts: tuple[Value, ...]
    degree: float
    has_legs: bool = False
    is_signed: bool = False  # a negative radicand makes NaN
    scale: Value = dataclasses.field(default_factory=lambda: Const(1.0), compare=False)
    count: float = dataclasses.field(default=1, compare=False)

    def power(self, exponent: float) -> Value | _Monomial | None:
        times = self.count * exponent / self.degree
        if times < 0.5 or not math.isclose(times, round(times), rel_tol=1e-14):
            if exponent == 2 and times < 1:
                return self.times(self)
            return None
        if self.has_legs:
            return self._product(self.scale, self.scale) ** round(times)
        return self.scale**exponent * self._radicand() ** round(times)

    def times(self, other: _Monomial) -> Value | _Monomial | None:
        count = self.count + other.count
        if math.isclose(count, self.degree, rel_tol=1e-14):
            return self._product(self.scale, other.scale)
        return dataclasses.replace(self, scale=self.scale * other.scale, count=count)

    def _product(self, first: Value, second: Value) -> Value:
        if self.has_legs:  # scaled first, since a leg's square may be out of range
            return functools.reduce(f.add, [(first * leg) * (second * leg) for leg in self.parts])
        return first * (second * self._radicand())

    def _radicand(self) -> Value:
        (radicand,) = self.parts
        if not self.is_signed:
            return radicand
        return radicand * b.convert(f.where(radicand < 0, math.nan, 1.0), radicand.type)


class _Folder(Rewriter):
    def __init__(self, analysis: Analysis, roots: Sequence[Op]) -> None:
        super().__init__()
        self.analysis, self.roots = analysis, set(roots)
        self.monomials: dict[Value, _Monomial] = {}

    def rewrite(self, op: Op) -> Sequence[Value]:
        results = super().rewrite(op)
        is_involved = op in self.roots or any(arg in self.monomials for arg in op.args)
        if not is_involved or len(results) != 1 or op.blocks or op.result.type.kind != "f":
            return results
        with b.immutable(), b.one_step():
            found = self._start(op) if op in self.roots else self._follow(op)
        if isinstance(found, Value):
            return [with_slope_of(results[0], b.convert(found, results[0].type))]
        if found is not None and not self.analysis.memory.is_written(op.result):
            self.monomials[op.result] = found
        return results

    def _kept(self, value: Value) -> Value:
        """`value` as it is now, for use later."""
        if not self.analysis.memory.is_written(value):
            return self.get(value)
        with b.immutable(False):
            return arrays.copy(self.get(value))

    def _start(self, op: Op) -> _Monomial | None:
        if op.prim is f.hypot or op.family is Family.MAGNITUDE:
            legs: list[Value] = []
            for arg in op.args:
                inner = self.monomials.get(arg)
                if inner and inner.has_legs:
                    legs += (inner.scale * leg for leg in inner.parts)
                else:
                    legs.append(b.convert(self._kept(arg), op.result.type))
            return _Monomial(tuple(legs), 2, has_legs=True)
        radicand = b.convert(self._kept(op.args[0]), op.result.type)
        if op.prim is f.cbrt:
            return _Monomial((radicand,), 3)
        degree = 2 if op.prim is f.sqrt else 1 / constant(op.args[1])
        return _Monomial((radicand,), degree, is_signed=not self.analysis.has_flat_radicand(op))

    def _follow(self, op: Op) -> Value | _Monomial | None:
        first, second = map(self.monomials.get, (op.args[0], op.args[-1]))
        if op.prim in (f.multiply, reductions.matmul) and first and first == second:
            product = first.times(second)
            if op.prim is f.multiply:
                return product
            if isinstance(product, Value) and not op.result.type.rank:
                return reductions.total(_stretched(product, self.get(op.args[0])), axes=(0,))
        elif op.prim is f.multiply:
            own, other = (first, op.args[1]) if first else (second, op.args[0])
            return own and dataclasses.replace(own, scale=own.scale * self._kept(other))
        elif first is None:
            return None
        elif op.prim is f.divide and second is None:
            return dataclasses.replace(first, scale=first.scale / self._kept(op.args[1]))
        elif op.prim is f.negative:
            return dataclasses.replace(first, scale=-first.scale)
        elif op.prim is f.square or _is_fixed_power(op):
            return first.power(2 if op.prim is f.square else constant(op.args[1]))
        elif moves_entries(op):
            rest = [self._kept(arg) for arg in op.args[1:]]
            whole = self.get(op.args[0])
            return _mapped(
                first, lambda x: b.emit(op.prim, [_stretched(x, whole), *rest], op.attrs)[0]
            )
        return first if keeps_entries(op) else None


def _stretched(value: Value, like: Value) -> Value:
    return value if value.shape == like.shape else arrays.broadcast(value, *b.dims(like))


def _mapped(monomial: _Monomial, rearrange: Callable[[Value], Value]) -> _Monomial:
    *parts, scale = (
        rearrange(x) if isinstance(x, Var) and x.type.is_array else x
        for x in (*monomial.parts, monomial.scale)
    )
    return dataclasses.replace(monomial, parts=tuple(parts), scale=scale)


def fold_powers(analysis: Analysis) -> Function | None:
    roots = [op for op in analysis.roots if op.prim in _FIXED_ROOTS or _is_fixed_power(op)]
    if analysis.is_nested:
        roots += (op for group in analysis.kinks for op in group if op.family is Family.MAGNITUDE)
    else:  # zero wins, which is right for the first derivative of a norm; `hypot` is dear, though
        roots = [op for op in roots if op.prim is f.hypot or not analysis.has_flat_radicand(op)]
    is_raised = any(
        count > 1 or is_square(user) for op in roots for user, count in analysis.downstream(op)
    )
    return _Folder(analysis, roots).run(analysis.program) if is_raised else None


def _is_fixed_power(op: Op) -> bool:
    return op.family is Family.POWER and isinstance(op.args[1], Const)
