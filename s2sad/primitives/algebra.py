"""Identities and integer bounds of the element-wise functions.

No rewrite here changes a rounded result; the builder checks types and shapes. `-0.0 + 0.0` is 0.0,
so a zero term stays until the simplifier has seen that no operation reads the sign of the sum.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import UNBOUNDED, Bounds, Const, Value, constant
from s2sad.ir.types import FLOAT, INT, WEAK, Type
from s2sad.primitives import functions as f


def _is(value: Value, number: float) -> bool:
    return isinstance(value, Const) and bool(value.value == number)


def _negation_of(value: Value) -> Value | None:
    op = value.made_by(f.negative, pure=True)
    return op.args[0] if op and value.type.kind in "fc" else None


def _collapsed(first: Value, second: Value, sign_of_second: int) -> Value | None:
    """A sum of integers whose terms cancel or whose constants merge."""
    if not first.type == second.type == INT:
        return None
    (left, shift), (right, more) = b.affine(first), b.affine(second)
    terms = {var: left.get(var, 0) + sign_of_second * right.get(var, 0) for var in left | right}
    terms = {var: factor for var, factor in terms.items() if factor}
    shift += sign_of_second * more
    if not terms:
        return Const(shift)
    (var, factor), *others = terms.items()
    if others or factor != 1 or (var is first and isinstance(second, Const) and more > 0):
        return None
    return var + shift if shift > 0 else var - -shift if shift else var


def _rejoined(first: Value, second: Value) -> Value | None:
    """The value that a selection has split into these two parts."""
    kept, rest = first.made_by(f.where, pure=True), second.made_by(f.where, pure=True)
    if not (kept and rest and kept.args[0] is rest.args[0]):
        return None
    for side, other in ((1, 2), (2, 1)):
        is_split = _is(kept.args[other], 0) and _is(rest.args[side], 0)
        if is_split and kept.args[side].key == rest.args[other].key:
            return kept.args[side]
    return None


def _has_no_negative_zero(value: Value) -> bool:
    if cast := value.made_by(f.cast):
        return not cast.args[0].type.is_inexact
    if op := value.made_by(f.multiply, f.power, pure=True):
        is_square = op.args[0] is op.args[1] if op.prim is f.multiply else _is(op.args[1], 2)
        return not value.type.is_inexact or (is_square and value.type.kind == "f")
    is_size = value.made_by(f.absolute, f.square, f.exp, pure=True) and value.type.kind == "f"
    return bool(is_size) or not value.type.is_inexact


def _simplify_add(first: Value, second: Value) -> Value | None:
    if _is(first, 0) or _is(second, 0):
        other = second if _is(first, 0) else first
        return other if b.cursor.ignores_zero_sign or _has_no_negative_zero(other) else None
    if first is second and first.type.is_inexact:
        return 2.0 * first
    if (inner := _negation_of(second)) is not None:
        return first - inner
    if (inner := _negation_of(first)) is not None:
        return second - inner
    return _rejoined(first, second) or _collapsed(first, second, 1)


def _simplify_subtract(first: Value, second: Value) -> Value | None:
    if _is(second, 0):
        keeps_sign = b.cursor.ignores_zero_sign or not np.signbit(np.real(constant(second)))
        return first if keeps_sign else None
    if (inner := _negation_of(second)) is not None:
        return first + inner
    return _collapsed(first, second, -1)


def _is_power_of_two(number: Any) -> bool:
    return isinstance(number, int | float) and abs(math.frexp(number)[0]) == 0.5


def _simplify_multiply(first: Value, second: Value) -> Value | None:
    if isinstance(second, Const):
        return second * first
    if (inner := _negation_of(second)) is not None:
        return -(first * inner) if constant(first) is None else -first * inner
    if (inner := _negation_of(first)) is not None:
        return -(inner * second)
    if not isinstance(first, Const):
        return None
    if _is(first, 1):
        return second
    if _is(first, -1) and second.type.is_inexact:
        return -second
    if _is(first, 0) and second.type == INT:
        return first
    product, element = second.made_by(f.multiply, pure=True), second.type.element
    if product is None or not (second.type.is_inexact or second.type.weak):
        return None  # NumPy's integers may wrap round
    inner, rest = product.args
    if not constant(inner) or rest.type.element != element:
        return None
    factors = [constant(factor) for factor in (first, inner)]
    keeps_type = first.type.weak or first.type == element
    if not (keeps_type and (inner.type.weak or inner.type == element == Type(FLOAT.dtype))):
        return None
    if any(map(_is_power_of_two, factors)) and 1e-30 < abs(math.prod(map(complex, factors))) < 1e30:
        return b.convert(first, WEAK[first.type.kind]) * inner * rest
    return None


def _simplify_chain(first: Value, second: Value) -> Value | None:
    for fixed, other in ((first, second), (second, first)):
        if isinstance(fixed, Const) and np.isfinite(complex(fixed.value)):
            return fixed if _is(fixed, 0) else fixed * other
    return None


def _simplify_where(condition: Value, first: Value, second: Value) -> Value | None:
    if isinstance(condition, Const):
        return first if condition.value else second
    if first.key == second.key:
        return first
    if first.type.kind == second.type.kind == "b" and _is(second, 0):
        return condition & first
    if first.type.kind == second.type.kind == "b" and _is(first, 1):
        return condition | second
    if first.type.kind == second.type.kind == "b" and _is(first, 0) and _is(second, 1):
        return ~condition
    opposite = condition.made_by(f.logical_not, pure=True)
    if opposite and _is_bool(opposite.args[0]):
        return f.where(opposite.args[0], second, first)
    return None


def _is_bool(value: Value) -> bool:
    return value.type.kind == "b"


def _outcome_at_equality(test: Value, other: Value, kind: Any) -> Any:
    """What the comparison `other` gives where `test`, of this `kind`, finds an integer's value."""
    pinned, compared = test.made_by(kind, pure=True), other.op
    if not (pinned and compared and compared.family is Family.ORDERING and test.type == other.type):
        return None
    integer, number = pinned.args
    sides = [constant(number if arg is integer else arg) for arg in compared.args]
    if integer.type != INT or None in sides:
        return None
    return constant(b.emit(compared.prim, sides)[0])


def _simplify_logic(neutral: bool) -> Callable[[Value, Value], Value | None]:
    def simplify(first: Value, second: Value) -> Value | None:
        for fixed, other in ((first, second), (second, first)):
            if isinstance(fixed, Const) and _is_bool(other):
                return other if bool(fixed.value) == neutral else Const(not neutral)
            outcome = _outcome_at_equality(fixed, other, f.equal if neutral else f.not_equal)
            if outcome is not None:  # as in `n == 0 and n <= 0`
                return fixed if outcome == neutral else Const(not neutral)
        return first if first is second and _is_bool(first) else None

    return simplify


def _simplify_not(value: Value) -> Value | None:
    if (inner := value.made_by(f.logical_not, pure=True)) and _is_bool(inner.args[0]):
        return inner.args[0]
    for test, opposite in ((f.equal, f.not_equal), (f.not_equal, f.equal)):
        if inner := value.made_by(test, pure=True):
            return opposite(*inner.args)
    return None


def _difference_bounds(first: Value, second: Value) -> Bounds:
    """What is known of `first - second`, for integers."""
    if not first.type == second.type == INT:
        return UNBOUNDED
    (left, shift), (right, more) = b.affine(first), b.affine(second)
    if left == right:
        return shift - more, shift - more
    return first.bounds[0] - second.bounds[1], first.bounds[1] - second.bounds[0]


def _simplify_comparison(holds: Callable[[float, float], bool]) -> Callable[..., Value | None]:
    def simplify(first: Value, second: Value) -> Value | None:
        choice = first.made_by(f.where) if first.type == second.type == INT else None
        if choice and all(isinstance(v, Const) for v in (*choice.args[1:], second)):
            sides = [holds(constant(side), constant(second)) for side in choice.args[1:]]
            return f.where(choice.args[0], *sides)
        low, high = _difference_bounds(first, second)
        answers = {holds(d, 0) for d in (low, high, min(max(0, low), high))}
        return Const(answers.pop()) if len(answers) == 1 else None

    return simplify


def _simplify_extreme(larger: bool) -> Callable[[Value, Value], Value | None]:
    def simplify(first: Value, second: Value) -> Value | None:
        low, high = _difference_bounds(first, second)
        if low >= 0 or high <= 0:
            return first if (low >= 0) == larger else second
        return None

    return simplify


def _simplify_power(base: Value, exponent: Value) -> Value | None:
    if _is(exponent, 0) and base.type.is_scalar:
        return Const(1.0 if exponent.type == FLOAT else 1)
    return base if _is(exponent, 1) else None


def _small_power(base: int, exponent: int) -> int:
    if not 0 <= exponent <= 4096:
        raise OverflowError
    result: int = base**exponent
    return result


def _product_bounds(first: Bounds, second: Bounds) -> Bounds:
    corners = [p * q if p and q else 0 for p in first for q in second]
    return min(corners), max(corners)


def _quotient_bounds(dividend: Bounds, divisor: Bounds) -> Bounds:
    return (min(dividend[0], 0), max(dividend[1], 0)) if divisor[0] > 0 else UNBOUNDED


f.add.simplify, f.subtract.simplify = _simplify_add, _simplify_subtract
f.multiply.simplify, f.chain.simplify = _simplify_multiply, _simplify_chain
f.divide.simplify = lambda p, q: p if _is(q, 1) and p.type.is_inexact else None
f.floor_divide.simplify = lambda p, q: p if _is(q, 1) and p.type == q.type == INT else None
f.negative.simplify, f.power.simplify = _negation_of, _simplify_power
f.positive.simplify = lambda p: p
f.where.simplify, f.logical_not.simplify = _simplify_where, _simplify_not
f.logical_and.simplify, f.logical_or.simplify = _simplify_logic(True), _simplify_logic(False)
f.maximum.simplify, f.minimum.simplify = _simplify_extreme(True), _simplify_extreme(False)
for _comparison, _holds in (
    (f.less, operator.lt),
    (f.less_equal, operator.le),
    (f.equal, operator.eq),
    (f.not_equal, operator.ne),
    (f.greater, operator.gt),
    (f.greater_equal, operator.ge),
):
    _comparison.simplify = _simplify_comparison(_holds)
    _comparison.on_integers = _holds

f.chain.evaluate = lambda p, q: p * q if p and q else 0
f.where.evaluate = lambda condition, p, q: p if condition else q
f.add.on_integers, f.subtract.on_integers = operator.add, operator.sub
f.multiply.on_integers, f.power.on_integers = operator.mul, _small_power
f.floor_divide.on_integers, f.remainder.on_integers = operator.floordiv, operator.mod

f.add.on_bounds = lambda p, q: (p[0] + q[0], p[1] + q[1])
f.subtract.on_bounds = lambda p, q: (p[0] - q[1], p[1] - q[0])
f.negative.on_bounds = lambda p: (-p[1], -p[0])
f.absolute.on_bounds = lambda p: (0, max(-p[0], p[1]))
f.multiply.on_bounds, f.floor_divide.on_bounds = _product_bounds, _quotient_bounds
f.remainder.on_bounds = lambda p, q: (0, q[1] - 1) if q[0] >= 0 else UNBOUNDED
f.maximum.on_bounds = lambda p, q: (max(p[0], q[0]), max(p[1], q[1]))
f.minimum.on_bounds = lambda p, q: (min(p[0], q[0]), min(p[1], q[1]))
f.where.on_bounds = lambda c, p, q: (min(p[0], q[0]), max(p[1], q[1]))
