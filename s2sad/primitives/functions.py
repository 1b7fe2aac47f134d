"""The table of element-wise functions. A rule takes (result, *operands)."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Value, constant
from s2sad.ir.types import FLOAT
from s2sad.primitives import arrays
from s2sad.primitives.elementwise import (
    Cast,
    Difference,
    Elementwise,
    Formula,
    Guarded,
    LoweredPower,
    Over,
    Partial,
    Power,
    Product,
    Quotient,
    Rule,
    Where,
    is_negative,
    number,
)

_LN2, _LN10 = math.log(2.0), math.log(10.0)


def _same(*_: Value) -> Partial:
    return 1.0


def _negated(*_: Value) -> Partial:
    return operator.neg


def _first(y: Value, p: Value, q: Value) -> Partial:
    return p


def _second(y: Value, p: Value, q: Value) -> Partial:
    return q


def _kept_if(condition: Value) -> Partial:
    return lambda g: where(condition, g, 0.0)


def _kept_unless(condition: Value) -> Partial:
    return lambda g: where(condition, 0.0, g)


def _share(y: Value, holds: Value, yields: Value) -> Partial:
    """An operand's part in an extreme. It both holds and yields in a tie, and neither at a NaN."""
    whole, half, none, unknown = (number(part, y) for part in (1.0, 0.5, 0.0, math.nan))
    part = where(holds, where(yields, half, whole), where(yields, none, unknown))
    return lambda g: chain(g, part)


def _share_past_nan(wins: Value, own: Value, other: Value) -> Partial:
    return lambda g: where(wins | isnan(other), g, where(own.eq(other), 0.5 * g, 0.0))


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
    return chain(y, log(b.convert(base, y.type) if y.type.kind == "c" else base))


def _angle_slope(leg: Value, other: Value, length: Value) -> Value:
    return ratio(cosine(leg, other, length), length)


def _inverse(root: Callable[[Value], Value], forward_slope: Callable[[Value], Value]) -> Rule:
    """The slope of an arc, as one over a `root`. Only a complex result tells the side of a cut."""

    def rule(y: Value, x: Value) -> Partial:
        if x.type.kind != "c":
            return Over(root(x))
        return Over(where(one_less_square(x).eq(0), 0.0, forward_slope(y)))

    return rule


def _arcsinh_slope(y: Value, x: Value) -> Partial:
    return Over(cosh(y) if x.type.kind == "c" else hypot(1.0, x))


_sum = partial(Elementwise, family=Family.SUM, cheap=True)
_extreme = partial(Elementwise, family=Family.EXTREME, cheap=True, selects=True)
_magnitude = partial(Elementwise, family=Family.MAGNITUDE, cheap=True, selects=True)
_rounding = partial(Elementwise, family=Family.ROUNDING, cheap=True)
_equality = partial(Elementwise, family=Family.EQUALITY)
_ordering = partial(Elementwise, family=Family.ORDERING)
_logic = partial(Elementwise, family=Family.LOGIC)
_bitwise = partial(Elementwise, family=Family.BITWISE)


def _in_math(ufunc: np.ufunc, *rules: Rule | None, **options: Any) -> Elementwise:
    """A function that CUDA's `math` has too."""
    name = options.get("name", ufunc.__name__)
    return Elementwise(ufunc, *rules, device=name.replace("arc", "a"), **options)


_entire = partial(_in_math, is_entire=True)

add = _sum(np.add, _same, _same, signs=(1, 1), operator="_0 + _1")
subtract = Difference(
    np.subtract, _same, _negated, family=Family.SUM, signs=(1, -1), cheap=True, operator="_0 - _1"
)
multiply = Product(
    np.multiply, _second, _first, family=Family.PRODUCT, cheap=True, operator="_0 * _1"
)
divide = Quotient(
    np.divide,
    lambda y, p, q: Over(q),
    lambda y, p, q: (Over(q), -y),
    cheap=True,
    divides=True,
    pole=1,
    operator="_0 / _1",
)
negative = _sum(np.negative, _negated, signs=(-1,), operator="-_0")
positive = _sum(np.positive, _same, signs=(1,))
power = Power(
    np.power,
    _base_slope,
    _exponent_slope,
    family=Family.POWER,
    operator="_0 ** _1",
    device="pow",
    pole=0,
)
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
    family=Family.PRODUCT,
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


def conjugated(value: Value) -> Value:
    if value.type.kind != "c":
        return value
    return arrays.copy(conjugate(arrays.load(value))) if value.type.ndim == 0 else conjugate(value)


floor_divide = Guarded(np.floor_divide, family=Family.WHOLE_DIVISION, operator="_0 // _1", pole=1)
remainder = Guarded(
    np.remainder, _same, lambda y, p, q: -(p // q), family=Family.WHOLE_DIVISION, operator="_0 % _1"
)
fmod = _in_math(np.fmod, _same, lambda y, p, q: -rint((p - y) / q), family=Family.WHOLE_DIVISION)
absolute = _magnitude(np.absolute, lambda y, x: sign(x), operator="abs(_0)")
copysign = _in_math(
    np.copysign,
    lambda y, p, q: sign(p) * sign(y),
    None,
    family=Family.SIGN,
    cheap=True,
    reads_zero_sign=True,
)
maximum = _extreme(
    np.maximum, lambda y, p, q: _share(y, p >= q, p <= q), lambda y, p, q: _share(y, p <= q, p >= q)
)
minimum = _extreme(
    np.minimum, lambda y, p, q: _share(y, p <= q, p >= q), lambda y, p, q: _share(y, p >= q, p <= q)
)

sqrt = _in_math(
    np.sqrt, lambda y, x: Over(2.0 * y), divides=True, family=Family.ROOT, singular=True
)
cbrt = Elementwise(np.cbrt, lambda y, x: Over(3.0 * y * y), family=Family.ROOT, singular=True)
hypot = _in_math(
    np.hypot,
    lambda y, p, q: cosine(p, q, y),
    lambda y, p, q: cosine(q, p, y),
    family=Family.ROOT,
    overflows=True,
    in_vectors=True,
    beats_libm=True,
)
exp = _entire(np.exp, lambda y, x: y, overflows=True, in_vectors=True)
exp2 = _in_math(np.exp2, lambda y, x: _LN2 * y, overflows=True)
expm1 = _in_math(np.expm1, lambda y, x: exp(x), overflows=True, in_vectors=True, beats_libm=True)
log = _in_math(np.log, lambda y, x: Over(x), in_vectors=True)
log2 = _in_math(np.log2, lambda y, x: Over(_LN2 * x))
log10 = _in_math(np.log10, lambda y, x: Over(_LN10 * x))
log1p = _in_math(np.log1p, lambda y, x: Over(1.0 + x), in_vectors=True, beats_libm=True)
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

sin = _entire(np.sin, lambda y, x: cos(x), in_vectors=True)
cos: Elementwise = _entire(np.cos, lambda y, x: -sin(x), is_even=True, in_vectors=True)
tan = _in_math(np.tan, lambda y, x: 1.0 + y * y)
arcsin = _in_math(
    np.arcsin, _inverse(lambda x: sqrt(one_less_square(x)), cos), family=Family.ROOT, singular=True
)
arccos = _in_math(
    np.arccos,
    _inverse(lambda x: -sqrt(one_less_square(x)), lambda y: -sin(y)),
    family=Family.ROOT,
    singular=True,
)
arctan = _in_math(np.arctan, lambda y, x: lorentzian(x))
arctan2 = _in_math(
    np.arctan2,
    lambda y, p, q: _angle_slope(q, p, hypot(p, q)),
    lambda y, p, q: -_angle_slope(p, q, hypot(p, q)),
    reads_zero_sign=True,
)
sinh = _entire(np.sinh, lambda y, x: cosh(x), overflows=True, in_vectors=True)
cosh: Elementwise = _entire(
    np.cosh, lambda y, x: sinh(x), overflows=True, is_even=True, in_vectors=True
)
tanh: Elementwise = _in_math(
    np.tanh, lambda y, x: sech_squared(x), in_vectors=True, beats_libm=True
)
arcsinh = _in_math(np.arcsinh, _arcsinh_slope)
arccosh = _in_math(
    np.arccosh,
    _inverse(lambda x: sqrt(x - 1.0) * sqrt(x + 1.0), sinh),
    family=Family.ROOT,
    singular=True,
)
arctanh = _in_math(np.arctanh, lambda y, x: Over(one_less_square(x)))

square = Elementwise(np.square, lambda y, x: 2.0 * x, cheap=True)
reciprocal = Elementwise(np.reciprocal, lambda y, x: (Over(x), -y), cheap=True, pole=0)
fabs = _magnitude(np.fabs, *absolute.rules)
float_power = Elementwise(
    np.float_power, *power.rules, compiled="math.pow", family=Family.POWER, singular=True, pole=0
)
fmax = _extreme(
    np.fmax,
    lambda y, p, q: _share_past_nan(p > q, p, q),
    lambda y, p, q: _share_past_nan(q > p, q, p),
)
fmin = _extreme(
    np.fmin,
    lambda y, p, q: _share_past_nan(p < q, p, q),
    lambda y, p, q: _share_past_nan(q < p, q, p),
)
heaviside = Elementwise(
    np.heaviside,
    None,
    lambda y, x, at_zero: lambda g: where(x.eq(0), g, 0.0),
    compiled="heaviside",
    cheap=True,
    selects=True,
)
deg2rad, radians = (
    Elementwise(ufunc, lambda y, x: math.pi / 180.0, cheap=True)
    for ufunc in (np.deg2rad, np.radians)
)
rad2deg, degrees = (
    Elementwise(ufunc, lambda y, x: 180.0 / math.pi, cheap=True)
    for ufunc in (np.rad2deg, np.degrees)
)
ldexp: Elementwise = Elementwise(np.ldexp, lambda y, x, k: lambda g: ldexp(g, k), None, cheap=True)
nextafter = _in_math(np.nextafter, lambda y, x, towards: 1.0, None)
spacing = Elementwise(np.spacing)

_ERF_SCALE = 2.0 / math.sqrt(math.pi)
erf = _in_math(
    np.sin,
    lambda y, x: _ERF_SCALE * exp(-(x * x)),
    name="erf",
    path="scipy.special.erf",
    compiled="math.erf",
)
erfc = _in_math(
    np.sin,
    lambda y, x: -_ERF_SCALE * exp(-(x * x)),
    name="erfc",
    path="scipy.special.erfc",
    compiled="math.erfc",
)

# Steps, comparisons and logic have no slope.
sign: Elementwise = Elementwise(np.sign, family=Family.SIGN, cheap=True)
rint: Elementwise = _rounding(np.rint)
floor, ceil, trunc = (_rounding(f, device=f.__name__) for f in (np.floor, np.ceil, np.trunc))
isnan, isinf, isfinite = map(_in_math, (np.isnan, np.isinf, np.isfinite))
signbit = Elementwise(np.signbit, reads_zero_sign=True)
equal = _equality(np.equal, operator="_0 == _1")
not_equal = _equality(np.not_equal, operator="_0 != _1")
less = _ordering(np.less, operator="_0 < _1")
less_equal = _ordering(np.less_equal, operator="_0 <= _1")
greater = _ordering(np.greater, operator="_0 > _1")
greater_equal = _ordering(np.greater_equal, operator="_0 >= _1")
logical_and, logical_or, logical_xor, logical_not = map(
    _logic, (np.logical_and, np.logical_or, np.logical_xor, np.logical_not)
)
bitwise_and = _bitwise(np.bitwise_and, operator="_0 & _1")
bitwise_or = _bitwise(np.bitwise_or, operator="_0 | _1")
bitwise_xor = _bitwise(np.bitwise_xor, operator="_0 ^ _1")
invert = _bitwise(np.invert)
left_shift = Guarded(np.left_shift, family=Family.BITWISE, operator="_0 << _1")
right_shift = Guarded(np.right_shift, family=Family.BITWISE, operator="_0 >> _1")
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
