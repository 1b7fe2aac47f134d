"""The table of element-wise functions, and their algebra. A rule takes (result, *operands)."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import UNBOUNDED, Bounds, Const, Value, constant, pure_producer
from s2sad.ir.types import FLOAT, INT
from s2sad.primitives.elementwise import (
    Cast,
    Elementwise,
    LoweredPower,
    Over,
    Partial,
    Power,
    Where,
)

_LN2, _LN10 = math.log(2.0), math.log(10.0)


def _same(*_: Value) -> Partial:
    return 1.0


def _negated(*_: Value) -> Partial:
    return operator.neg


def _kept_if(condition: Value) -> Partial:
    return lambda g: where(condition, g, 0.0)


def _kept_unless(condition: Value) -> Partial:
    return lambda g: where(condition, 0.0, g)


def _share(wins: Value, ties: Value) -> Partial:
    return lambda g: where(wins, g, where(ties, 0.5 * g, 0.0))


def _base_slope(_: Value, base: Value, exponent: Value) -> Partial:
    fixed = constant(exponent)
    if fixed is None:
        return chain(exponent, base ** (exponent - 1))
    if fixed == 2:
        return 2.0 * base
    return None if fixed == 0 else exponent * base ** (exponent - 1)


def _exponent_slope(y: Value, base: Value, _: Value) -> Partial:
    return chain(y, log(base))


def _quotient_slope(y: Value, _: Value, divisor: Value) -> Partial:
    return -(y / divisor)


def _angle_slope(leg: Value, first: Value, second: Value) -> Partial:
    length = hypot(first, second)
    return chain(chain(leg, 1.0 / length), 1.0 / length)


def _log_sum_slope(power: Elementwise, y: Value, x: Value, other: Value) -> Partial:
    return where(x.eq(other) & isinf(x), 0.5, power(x - y))


def _tanh_slope(y: Value, _: Value) -> Partial:
    return 1.0 - y * y


add = Elementwise(np.add, _same, _same, cheap=True)
subtract = Elementwise(np.subtract, _same, _negated, cheap=True)
multiply = Elementwise(np.multiply, lambda y, p, q: q, lambda y, p, q: p, cheap=True)
divide = Elementwise(np.divide, lambda y, p, q: Over(q), _quotient_slope, cheap=True)
negative = Elementwise(np.negative, _negated, cheap=True)
power = Power(np.power, _base_slope, _exponent_slope)
lowered_power = LoweredPower(
    np.power,
    lambda y, x, p, _: _base_slope(y, x, p),
    lambda y, x, p, _: _exponent_slope(y, x, p),
    None,
    name="lowered_power",
    path="lowered_power",
)
chain = Elementwise(
    np.multiply,
    *multiply.rules,
    name="chain",
    path="chain",
    cheap=True,
    selects=True,
    overflows=True,
)
# An addition that may be reordered with others of its chain, so that a sum can be vectorised.
accumulate = Elementwise(np.add, name="accumulate", path="accumulate", cheap=True)
# The same for the extremes of floats.
running_max = Elementwise(np.maximum, name="running_max", path="running_max", cheap=True)
running_min = Elementwise(np.minimum, name="running_min", path="running_min", cheap=True)
where = Where(
    np.add,
    None,
    lambda y, c, p, q: _kept_if(c),
    lambda y, c, p, q: _kept_unless(c),
    name="where",
    path="np.where",
    compiled="select",
    cheap=True,
    selects=True,
)
cast = Cast(np.positive, _same, name="cast", cheap=True)
conjugate: Elementwise = Elementwise(np.conjugate, lambda y, z: lambda g: conjugate(g), cheap=True)

floor_divide = Elementwise(np.floor_divide)
remainder = Elementwise(np.remainder, _same, lambda y, p, q: -(p // q))
fmod = Elementwise(np.fmod, _same, lambda y, p, q: -rint((p - y) / q))
absolute = Elementwise(np.absolute, lambda y, x: sign(x), cheap=True, selects=True)
copysign = Elementwise(np.copysign, lambda y, p, q: sign(p) * sign(y), None, cheap=True)
maximum = Elementwise(
    np.maximum,
    lambda y, p, q: _share(p > q, p.eq(q)),
    lambda y, p, q: _share(q > p, p.eq(q)),
    cheap=True,
    selects=True,
)
minimum = Elementwise(
    np.minimum,
    lambda y, p, q: _share(p < q, p.eq(q)),
    lambda y, p, q: _share(q < p, p.eq(q)),
    cheap=True,
    selects=True,
)

sqrt = Elementwise(np.sqrt, lambda y, x: Over(2.0 * y), singular=True)
cbrt = Elementwise(np.cbrt, lambda y, x: Over(3.0 * y * y), singular=True)
hypot = Elementwise(
    np.hypot, lambda y, p, q: chain(p, 1.0 / y), lambda y, p, q: chain(q, 1.0 / y), overflows=True
)
exp = Elementwise(np.exp, lambda y, x: y, overflows=True)
exp2 = Elementwise(np.exp2, lambda y, x: _LN2 * y, overflows=True)
expm1 = Elementwise(np.expm1, lambda y, x: exp(x), overflows=True)
log = Elementwise(np.log, lambda y, x: Over(x))
log2 = Elementwise(np.log2, lambda y, x: Over(_LN2 * x))
log10 = Elementwise(np.log10, lambda y, x: Over(_LN10 * x))
log1p = Elementwise(np.log1p, lambda y, x: Over(1.0 + x))
logaddexp = Elementwise(
    np.logaddexp,
    lambda y, p, q: _log_sum_slope(exp, y, p, q),
    lambda y, p, q: _log_sum_slope(exp, y, q, p),
    selects=True,
)
logaddexp2 = Elementwise(
    np.logaddexp2,
    lambda y, p, q: _log_sum_slope(exp2, y, p, q),
    lambda y, p, q: _log_sum_slope(exp2, y, q, p),
    selects=True,
)

sin = Elementwise(np.sin, lambda y, x: cos(x))
cos: Elementwise = Elementwise(np.cos, lambda y, x: -sin(x))
tan = Elementwise(np.tan, lambda y, x: 1.0 + y * y)
arcsin = Elementwise(np.arcsin, lambda y, x: Over(sqrt((1.0 - x) * (1.0 + x))), singular=True)
arccos = Elementwise(np.arccos, lambda y, x: Over(-sqrt((1.0 - x) * (1.0 + x))), singular=True)
arctan = Elementwise(np.arctan, lambda y, x: Over(1.0 + x * x))
arctan2 = Elementwise(
    np.arctan2, lambda y, p, q: _angle_slope(q, p, q), lambda y, p, q: _angle_slope(-p, p, q)
)
sinh = Elementwise(np.sinh, lambda y, x: cosh(x), overflows=True)
cosh: Elementwise = Elementwise(np.cosh, lambda y, x: sinh(x), overflows=True)
tanh = Elementwise(np.tanh, _tanh_slope)
arcsinh = Elementwise(np.arcsinh, lambda y, x: Over(cosh(y)))
arccosh = Elementwise(np.arccosh, lambda y, x: Over(sinh(y)), singular=True)
arctanh = Elementwise(np.arctanh, lambda y, x: Over((1.0 - x) * (1.0 + x)))

_ERF_SCALE = 2.0 / math.sqrt(math.pi)
erf = Elementwise(
    np.sin,
    lambda y, x: _ERF_SCALE * exp(-(x * x)),
    name="erf",
    path="scipy.special.erf",
    compiled="math.erf",
)
erfc = Elementwise(
    np.sin,
    lambda y, x: -_ERF_SCALE * exp(-(x * x)),
    name="erfc",
    path="scipy.special.erfc",
    compiled="math.erfc",
)

# Steps, comparisons and logic have no slope.
sign: Elementwise = Elementwise(np.sign, cheap=True)
rint: Elementwise = Elementwise(np.rint, cheap=True)
floor, ceil, trunc = (Elementwise(f, cheap=True) for f in (np.floor, np.ceil, np.trunc))
isnan, isinf, isfinite, signbit = map(Elementwise, (np.isnan, np.isinf, np.isfinite, np.signbit))
less, less_equal, equal, not_equal, greater, greater_equal = map(
    Elementwise, (np.less, np.less_equal, np.equal, np.not_equal, np.greater, np.greater_equal)
)
logical_and, logical_or, logical_xor, logical_not = map(
    Elementwise, (np.logical_and, np.logical_or, np.logical_xor, np.logical_not)
)
bitwise_and, bitwise_or, bitwise_xor, invert, left_shift, right_shift = map(
    Elementwise,
    (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.left_shift, np.right_shift),
)
gcd, lcm = Elementwise(np.gcd), Elementwise(np.lcm)


# Algebra. No rewrite here changes a rounded result; the builder checks types and shapes.


def _is(value: Value, number: float) -> bool:
    return isinstance(value, Const) and bool(value.value == number)


def _negation_of(value: Value) -> Value | None:
    op = pure_producer(value, "negative")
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
    kept, rest = pure_producer(first, "where"), pure_producer(second, "where")
    if not (kept and rest and kept.args[0] is rest.args[0]):
        return None
    for side, other in ((1, 2), (2, 1)):
        is_split = _is(kept.args[other], 0) and _is(rest.args[side], 0)
        if is_split and kept.args[side].key == rest.args[other].key:
            return kept.args[side]
    return None


def _simplify_add(first: Value, second: Value) -> Value | None:
    if _is(first, 0) or _is(second, 0):
        return second if _is(first, 0) else first
    if first is second and first.type.is_inexact:
        return 2.0 * first
    if (inner := _negation_of(second)) is not None:
        return first - inner
    if (inner := _negation_of(first)) is not None:
        return second - inner
    return _rejoined(first, second) or _collapsed(first, second, 1)


def _simplify_subtract(first: Value, second: Value) -> Value | None:
    if _is(second, 0):
        return first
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
    product = pure_producer(second, "multiply")
    keeps_type = first.type.weak or first.type == second.type.element
    if product and keeps_type and product.args[1].type.element == second.type.element:
        factor = constant(product.args[0])
        exact = _is_power_of_two(factor) or _is_power_of_two(first.value)
        merged = (
            np.asarray(first.value).item() * factor if product.args[0].type.weak and factor else 0
        )
        if exact and 1e-30 < abs(merged) < 1e30:
            return b.as_value(merged) * product.args[1]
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
    opposite = pure_producer(condition, "logical_not")
    return (
        where(opposite.args[0], second, first) if opposite and _is_bool(opposite.args[0]) else None
    )


def _is_bool(value: Value) -> bool:
    return value.type.kind == "b"


def _simplify_logic(neutral: bool) -> Callable[[Value, Value], Value | None]:
    def simplify(first: Value, second: Value) -> Value | None:
        for fixed, other in ((first, second), (second, first)):
            if isinstance(fixed, Const) and _is_bool(other):
                return other if bool(fixed.value) == neutral else Const(not neutral)
        return first if first is second and _is_bool(first) else None

    return simplify


def _simplify_not(value: Value) -> Value | None:
    if (inner := pure_producer(value, "logical_not")) and _is_bool(inner.args[0]):
        return inner.args[0]
    for name, opposite in (("equal", not_equal), ("not_equal", equal)):
        if inner := pure_producer(value, name):
            return opposite(*inner.args)
    return None


def difference_bounds(first: Value, second: Value) -> Bounds:
    """What is known of `first - second`, for integers."""
    if not first.type == second.type == INT:
        return UNBOUNDED
    (left, shift), (right, more) = b.affine(first), b.affine(second)
    if left == right:
        return shift - more, shift - more
    return first.bounds[0] - second.bounds[1], first.bounds[1] - second.bounds[0]


def _simplify_comparison(holds: Callable[[float, float], bool]) -> Callable[..., Value | None]:
    def simplify(first: Value, second: Value) -> Value | None:
        low, high = difference_bounds(first, second)
        verdicts = {holds(d, 0) for d in (low, high, min(max(0, low), high))}
        return Const(verdicts.pop()) if len(verdicts) == 1 else None

    return simplify


def _simplify_extreme(larger: bool) -> Callable[[Value, Value], Value | None]:
    def simplify(first: Value, second: Value) -> Value | None:
        low, high = difference_bounds(first, second)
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


add.simplify, subtract.simplify = _simplify_add, _simplify_subtract
multiply.simplify, chain.simplify = _simplify_multiply, _simplify_chain
divide.simplify = lambda p, q: p if _is(q, 1) and p.type.is_inexact else None
floor_divide.simplify = lambda p, q: p if _is(q, 1) and p.type == q.type == INT else None
negative.simplify, power.simplify = _negation_of, _simplify_power
where.simplify, logical_not.simplify = _simplify_where, _simplify_not
logical_and.simplify, logical_or.simplify = _simplify_logic(True), _simplify_logic(False)
maximum.simplify, minimum.simplify = _simplify_extreme(True), _simplify_extreme(False)
for _comparison, _holds in (
    (less, operator.lt),
    (less_equal, operator.le),
    (equal, operator.eq),
    (not_equal, operator.ne),
    (greater, operator.gt),
    (greater_equal, operator.ge),
):
    _comparison.simplify = _simplify_comparison(_holds)
    _comparison.on_integers = _holds

chain.evaluate = lambda p, q: p * q if p and q else 0
where.evaluate = lambda condition, p, q: p if condition else q
add.on_integers, subtract.on_integers = operator.add, operator.sub
multiply.on_integers, power.on_integers = operator.mul, _small_power
floor_divide.on_integers, remainder.on_integers = operator.floordiv, operator.mod

add.on_bounds = lambda p, q: (p[0] + q[0], p[1] + q[1])
subtract.on_bounds = lambda p, q: (p[0] - q[1], p[1] - q[0])
negative.on_bounds = lambda p: (-p[1], -p[0])
absolute.on_bounds = lambda p: (0, max(-p[0], p[1]))
multiply.on_bounds, floor_divide.on_bounds = _product_bounds, _quotient_bounds
remainder.on_bounds = lambda p, q: (0, q[1] - 1) if q[0] >= 0 else UNBOUNDED
maximum.on_bounds = lambda p, q: (max(p[0], q[0]), max(p[1], q[1]))
minimum.on_bounds = lambda p, q: (min(p[0], q[0]), min(p[1], q[1]))
where.on_bounds = lambda c, p, q: (min(p[0], q[0]), max(p[1], q[1]))
