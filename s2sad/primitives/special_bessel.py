"""The rows of `special` for Bessel's functions, by order and argument, and their relatives."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.nodes import Value, constant
from s2sad.primitives import functions as f
from s2sad.primitives import series
from s2sad.primitives.elementwise import Formula, Partial, Rule, number
from s2sad.primitives.functions import chain, exp, where
from s2sad.primitives.special import HOLOMORPHIC, Numerical, Special, derivatives, real

_BESSEL_TAIL = 30.0
# Each family's kind for the runtime, the sign of the x in its factor exp(x), and the weights of
# orders v - 1 and v + 1 in its slope.
_FAMILIES = {
    "jv": (0, 0, 0.5, -0.5),
    "yv": (1, 0, 0.5, -0.5),
    "iv": (2, 1, 0.5, 0.5),
    "kv": (3, -1, -0.5, -0.5),
    "ive": (2, 0, 0.5, 0.5),
    "kve": (3, 0, -0.5, -0.5),
}


def _family(name: str, by_argument: Rule, **options: Any) -> Special:
    def order_slope(y: Value, v: Value, x: Value) -> Partial:
        if x.type.kind == "c":
            reason = f"`{name}` has no derivative by its order at a complex number that s2sad knows"
            raise UnsupportedError(reason, b.cursor.loc, "pass stop_gradient(...) for the order")
        return by_order(v, x, family=name, order=1)

    return Special(name, order_slope, by_argument, parameters=1, **options)


def _member(family: Special, v: Value, x: Value) -> Value:
    """A modified Bessel function of order 0 or 1 has a routine of its own, which is quicker."""
    fixed = constant(v)
    if fixed not in (-1, 0, 1) or family not in _OWN_ROUTINES or x.type.kind == "c":
        return family(real(v), x)
    return _OWN_ROUTINES[family][bool(fixed)](x)


def _neighbours(family: Special, v: Value, x: Value, second_sign: int) -> Value:
    """Half the sum or difference of the Bessel functions of the next lower and higher orders."""
    return 0.5 * _member(family, v - 1, x) + 0.5 * second_sign * _member(family, v + 1, x)


jv: Special = _family("jv", lambda y, v, x: _neighbours(jv, v, x, -1), singular=True)
yv: Special = _family("yv", lambda y, v, x: _neighbours(yv, v, x, -1))
iv: Special = _family("iv", lambda y, v, x: _neighbours(iv, v, x, 1), singular=True)
kv: Special = _family("kv", lambda y, v, x: -_neighbours(kv, v, x, 1))
hankel1: Special = Special(
    "hankel1", None, lambda y, v, z: _neighbours(hankel1, v, z, -1), parameters=1
)
hankel2: Special = Special(
    "hankel2", None, lambda y, v, z: _neighbours(hankel2, v, z, -1), parameters=1
)
ive = _family("ive", lambda y, v, x: ive_slope(v, x, order=1), singular=True)
kve = _family("kve", lambda y, v, x: kve_slope(v, x, order=1))
# The slopes of order 1 avoid dividing by x, which may be 0.
j0: Special = Special("j0", lambda y, x: -j1(x), is_even=True)
j1: Special = Special("j1", lambda y, x: 0.5 * (j0(x) - jv(number(2.0, x), x)))
y0: Special = Special("y0", lambda y, x: -y1(x))
y1: Special = Special("y1", lambda y, x: y0(x) - y / x)
i0: Special = Special("i0", lambda y, x: i1(x), overflows=True, is_even=True)
i1: Special = Special("i1", lambda y, x: _neighbours(iv, number(1.0, x), x, 1), overflows=True)
k0: Special = Special("k0", lambda y, x: -k1(x))
k1: Special = Special("k1", lambda y, x: -k0(x) - y / x)
i0e = Special("i0e", lambda y, x: ive_slope(0.0, x, order=1))
i1e = Special("i1e", lambda y, x: ive_slope(1.0, x, order=1))
k0e = Special("k0e", lambda y, x: kve_slope(0.0, x, order=1))
k1e = Special("k1e", lambda y, x: kve_slope(1.0, x, order=1))
HOLOMORPHIC.update((jv, yv, iv, kv, hankel1, hankel2))
_OWN_ROUTINES = {iv: (i0, i1), kv: (k0, k1), ive: (i0e, i1e), kve: (k0e, k1e)}


def _bessel_slope(family: Special, sense: int, v: Value, x: Value, order: int) -> Value:
    """A derivative of `exp(-sense * x)` times I (if `sense` is 1) or K (if it is -1)."""
    side, size = (f.sign(x), f.absolute(x)) if sense > 0 else (1.0, x)
    row = [_member(family, v + k, x) for k in range(-order, order + 1)]
    while len(row) > 1:
        triples = zip(row, row[1:], row[2:], strict=False)
        row = [sense * (0.5 * (low + high) - side * own) for low, own, high in triples]
    start = _BESSEL_TAIL + v * v
    is_far = size > start
    tail = series.scaled_bessel(v, where(is_far, size, start), sense, order)
    if sense > 0:  # only whole orders reach negative arguments
        tail = where(x < 0, where(((v + order) % 2).eq(0), tail, -tail), tail)
    return where(is_far, math.pi ** (-0.5 * sense) / math.sqrt(2.0) * tail, row[0])


def _by_order(v: Value, x: Value, family: str, order: int) -> Value:
    kind, growth, *_ = _FAMILIES[family]
    scaled = _order_slope(float(kind), float(order), v, x)
    return chain(scaled, exp(growth * x)) if growth else scaled


def _raised(member: Callable[[Value], Value], family: str, v: Value, count: int) -> Value:
    """A derivative by the argument, from the orders around. That holds for slopes by order too."""
    *_, lower, higher = _FAMILIES[family]
    own = {"ive": -1.0, "kve": 1.0}.get(family)
    row = [member(v + k) for k in range(-count, count + 1)]
    while len(row) > 1:
        sums = [lower * low + higher * high for low, high in zip(row, row[2:], strict=False)]
        row = [x + own * y for x, y in zip(sums, row[1:], strict=False)] if own else sums
    return row[0]


def _scaled_slope(family: Special, sense: int) -> Formula:
    def order_slope(y: Value, v: Value, x: Value, order: int) -> Partial:
        return _raised(lambda w: by_order(w, x, family=family.name, order=1), family.name, v, order)

    value = functools.partial(_bessel_slope, family, sense)
    return derivatives(f"{family.name}_slope", value, order_slope)


_order_slope = Numerical("bessel_order_slope")
ive_slope: Formula = _scaled_slope(ive, 1)
kve_slope: Formula = _scaled_slope(kve, -1)
by_order: Formula = Formula(
    "by_order",
    _by_order,
    lambda y, v, x, family, order: by_order(v, x, family=family, order=order + 1),
    lambda y, v, x, **attrs: _raised(lambda w: by_order(w, x, **attrs), attrs["family"], v, 1),
    wide=True,
    singular=True,
)
