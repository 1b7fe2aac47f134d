"""The table of element-wise functions. A rule takes (result, *operands)."""

from __future__ import annotations

import math
import operator

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import Value, constant
from s2sad.ir.types import FLOAT
from s2sad.primitives.elementwise import (
    Cast,
    Elementwise,
    Formula,
    LoweredPower,
    Over,
    Partial,
    Power,
    Quotient,
    Where,
    is_negative,
    number,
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


def _share(y: Value, holds: Value, yields: Value) -> Partial:
    """An operand's part in an extreme. It both holds and yields in a tie, and neither at a NaN."""
    whole, half, none, unknown = (number(part, y) for part in (1.0, 0.5, 0.0, math.nan))
    part = where(holds, where(yields, half, whole), where(yields, none, unknown))
    return lambda g: chain(g, part)


def _base_slope(y: Value, base: Value, exponent: Value) -> Partial:
    fixed = constant(exponent)
    if fixed is None:
        return chain(exponent, base ** (exponent - 1))
    if fixed == 2:
        return 2.0 * base
    if is_negative(exponent):
        return Over(base), exponent * y
    return None if fixed == 0 else exponent * base ** (exponent - 1)


def _exponent_slope(y: Value, base: Value, _: Value) -> Partial:
    return chain(y, log(base))


def _angle_slope(leg: Value, other: Value, length: Value) -> Value:
    return ratio(cosine(leg, other, length), length)


def _arcsinh_slope(y: Value, x: Value) -> Partial:
    return Over(cosh(y) if x.type.kind == "c" else hypot(1.0, x))


add = Elementwise(np.add, _same, _same, cheap=True)
subtract = Elementwise(np.subtract, _same, _negated, cheap=True)
multiply = Elementwise(np.multiply, lambda y, p, q: q, lambda y, p, q: p, cheap=True)
divide = Quotient(np.divide, lambda y, p, q: Over(q), lambda y, p, q: (Over(q), -y), cheap=True)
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
    lambda y, p, q: _share(y, p >= q, p <= q),
    lambda y, p, q: _share(y, p <= q, p >= q),
    cheap=True,
    selects=True,
)
minimum = Elementwise(
    np.minimum,
    lambda y, p, q: _share(y, p <= q, p >= q),
    lambda y, p, q: _share(y, p >= q, p <= q),
    cheap=True,
    selects=True,
)

sqrt = Elementwise(np.sqrt, lambda y, x: Over(2.0 * y), singular=True)
cbrt = Elementwise(np.cbrt, lambda y, x: Over(3.0 * y * y), singular=True)
hypot = Elementwise(
    np.hypot, lambda y, p, q: cosine(p, q, y), lambda y, p, q: cosine(q, p, y), overflows=True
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
    lambda y, p, q: logistic(lead(p, q), sense=1),
    lambda y, p, q: logistic(lead(p, q), sense=-1),
    selects=True,
)
logaddexp2 = Elementwise(
    np.logaddexp2,
    lambda y, p, q: logistic(_LN2 * lead(p, q), sense=1),
    lambda y, p, q: logistic(_LN2 * lead(p, q), sense=-1),
    selects=True,
)

sin = Elementwise(np.sin, lambda y, x: cos(x))
cos: Elementwise = Elementwise(np.cos, lambda y, x: -sin(x))
tan = Elementwise(np.tan, lambda y, x: 1.0 + y * y)
arcsin = Elementwise(np.arcsin, lambda y, x: Over(sqrt(one_less_square(x))), singular=True)
arccos = Elementwise(np.arccos, lambda y, x: Over(-sqrt(one_less_square(x))), singular=True)
arctan = Elementwise(np.arctan, lambda y, x: lorentzian(x))
arctan2 = Elementwise(
    np.arctan2,
    lambda y, p, q: _angle_slope(q, p, hypot(p, q)),
    lambda y, p, q: -_angle_slope(p, q, hypot(p, q)),
)
sinh = Elementwise(np.sinh, lambda y, x: cosh(x), overflows=True)
cosh: Elementwise = Elementwise(np.cosh, lambda y, x: sinh(x), overflows=True)
tanh: Elementwise = Elementwise(np.tanh, lambda y, x: sech_squared(x))
arcsinh = Elementwise(np.arcsinh, _arcsinh_slope)
arccosh = Elementwise(np.arccosh, lambda y, x: Over(sqrt(x - 1.0) * sqrt(x + 1.0)), singular=True)
arctanh = Elementwise(np.arctanh, lambda y, x: Over(one_less_square(x)))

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


# The slopes that the rules above are written with.


def _sech_squared(x: Value) -> Value:
    size = where(b.convert(x, FLOAT) < 0, -x, x) if x.type.kind == "c" else absolute(x)
    decay = b.named(exp(-2.0 * size), "decay")
    return 4.0 * decay / (1.0 + decay) ** 2


def _logistic(x: Value, sense: int) -> Value:
    """Of `sense * x`. The two senses share an exponential and a division."""
    odds = b.named(exp(-absolute(x)), "odds")
    larger = 1.0 / (1.0 + odds)
    return where(x > 0 if sense > 0 else x < 0, larger, odds * larger)


def _ratio(p: Value, q: Value) -> Value:
    return p / where(p.eq(0) & q.eq(0), 1.0, q)


def _cosine(leg: Value, _: Value, length: Value) -> Value:
    return where(isinf(leg), sign(leg), _ratio(leg, length))


def _cosine_along(_: Value, leg: Value, other: Value, length: Value) -> Partial:
    sine = where(length.eq(0), 1.0, cosine(other, leg, length))
    return sine / length * sine


def _cosine_across(y: Value, leg: Value, other: Value, length: Value) -> Partial:
    return -y * ratio(cosine(other, leg, length), length)


sech_squared: Formula = Formula("sech_squared", _sech_squared, lambda y, x: -2.0 * tanh(x) * y)
logistic: Formula = Formula(
    "logistic", _logistic, lambda y, x, sense: 0.25 * sense * sech_squared(0.5 * x)
)
# p - q, where equal infinities are a tie.
lead: Formula = Formula(
    "lead", lambda p, q: where(p.eq(q), 0.0, p - q), _same, _negated, cheap=True
)
# p / q, where 0 / 0 is 0.
ratio: Formula = Formula("ratio", _ratio, *divide.rules, cheap=True, selects=True, overflows=True)
# The operands are a leg, the other leg and their `hypot`, which is only there to save work.
cosine: Formula = Formula(
    "cosine", _cosine, _cosine_along, _cosine_across, None, cheap=True, selects=True, overflows=True
)
one_less_square: Formula = Formula(
    "one_less_square", lambda x: (1.0 - x) * (1.0 + x), lambda y, x: -2.0 * x, cheap=True
)
lorentzian: Formula = Formula(
    "lorentzian", lambda x: 1.0 / (1.0 + x * x), lambda y, x: -2.0 * chain(x, y) * y, cheap=True
)
