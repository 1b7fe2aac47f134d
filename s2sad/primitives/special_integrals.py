"""The rows of `special` for elliptic integrals, hypergeometric functions and what is left."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from s2sad.ir.nodes import Op, Value
from s2sad.ir.types import DType
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise, Formula, Over, Partial, Rule, number
from s2sad.primitives.functions import chain, cos, erf, exp, sin, sqrt, where
from s2sad.primitives.special import BY_NAME, HOLOMORPHIC, Numerical, Special, real

# For each function with several results, the rows of those.
OUTPUTS: dict[str, list[Special]] = {}


def _output(name: str, position: int, *rules: Rule) -> Special:
    row = Special(f"{name}_{position}", *rules, path=f"{name}_{position}")
    del BY_NAME[row.name]
    OUTPUTS.setdefault(name, []).append(row)
    return row


def _hypergeometric(name: str, above: int, below: int) -> Special:
    def rule(y: Value, *operands: Value) -> Partial:
        *given, z = *map(real, operands[:-1]), operands[-1]
        factor = functools.reduce(f.multiply, given[:above], 1.0 / given[-1] if below else -1.0)
        return chain(factor, row(*(x + 1.0 for x in given), z))

    count = above + 1
    row = Special(name, *[None] * count, rule, parameters=count, singular=True)
    return row


hyp0f1, hyp1f1, hyp2f1 = (_hypergeometric(f"hyp{count}f1", count, 1) for count in range(3))
hyperu = _hypergeometric("hyperu", 1, 0)


def _expn_slope(y: Value, n: Value, x: Value) -> Partial:
    return -where(n < 1, y + y / x, expn(where(n < 1, n, n - 1.0), x))


def _spence_slope(y: Value, z: Value) -> Partial:
    is_near, one = (z > 0.75) & (z < 1.25), number(1.0, z)
    far = where(is_near, 2.0, z)
    near = hyp2f1(one, one, 2.0 * one, where(is_near, 1.0 - z, 0.0))
    return where(is_near, -near, f.log(far) / (1.0 - far))


def _struve(name: str, sign: int) -> Special:
    def rule(y: Value, v: Value, x: Value) -> Partial:
        rest = (0.5 * x) ** v * rgamma(v + 1.5) / math.sqrt(math.pi)
        return 0.5 * (row(v - 1.0, x) + sign * row(v + 1.0, x) + rest)

    row = Special(name, None, rule, singular=True)
    return row


class _Lambert(Elementwise):
    """Of a complex number, a branch and a tolerance."""

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        return tuple(map(np.dtype, (np.complex128, np.int64, np.float64, np.complex128)))


expn: Special = Special("expn", None, _expn_slope, singular=True)
spence = Special("spence", _spence_slope, singular=True)
struve, modstruve = _struve("struve", -1), _struve("modstruve", 1)
wrightomega = Special("wrightomega", lambda y, x: y / (1.0 + y))
lambertw = _Lambert(
    np.add,
    lambda y, *_: exp(-y) / (1.0 + y),
    None,
    None,
    name="lambertw",
    path="scipy.special.lambertw",
    singular=True,
)
owens_t = Special(
    "owens_t",
    lambda y, h, a: exp(-0.5 * h * h) * erf(math.sqrt(0.5) * a * h) / -math.sqrt(8.0 * math.pi),
    lambda y, h, a: exp(-0.5 * h * h * (1.0 + a * a)) * f.lorentzian(a) / (2.0 * math.pi),
)
# These have only a value. Their overlays give them slopes.
rgamma, binom, poch = Special("rgamma"), Special("binom"), Special("poch")
HOLOMORPHIC.update((hyp0f1, hyp1f1, hyp2f1, wrightomega))

_ai: Special = _output("airy", 0, lambda y, x: _ai_slope(x))
_ai_slope: Special = _output("airy", 1, lambda y, x: x * _ai(x))
_bi: Special = _output("airy", 2, lambda y, x: _bi_slope(x))
_bi_slope: Special = _output("airy", 3, lambda y, x: x * _bi(x))
_output("sici", 0, lambda y, x: hyp0f1(number(1.5, x), -0.25 * x * x))  # sin(x) / x, also at 0
_output("sici", 1, lambda y, x: cos(x) / x)
_output("shichi", 0, lambda y, x: hyp0f1(number(1.5, x), 0.25 * x * x))
_output("shichi", 1, lambda y, x: f.cosh(x) / x)
_output("fresnel", 0, lambda y, x: sin(0.5 * math.pi * x * x))
_output("fresnel", 1, lambda y, x: cos(0.5 * math.pi * x * x))


# Elliptic integrals. Every slope is one of Carlson's integrals, which have no removable poles.


def _carlson(*shifts: Value, halves: Sequence[int]) -> Value:
    """The integral over t > 0 of a product of `(t + shift) ** (-half / 2)`."""
    if sorted(halves) == [1, 1, 3]:
        return elliprd(*(shifts[k] for k in sorted(range(3), key=halves.__getitem__))) / 1.5
    powers = (0.5 * half for half in (*halves, 0)[:4])
    return _carlson_integral(*powers, *(*shifts, shifts[0])[:4])


def _carlson_slope(k: int, y: Value, *shifts: Value, halves: Sequence[int]) -> Value:
    raised = tuple(half + 2 * (k == own) for own, half in enumerate(halves))
    return -0.5 * halves[k] * _CARLSON[len(halves)](*shifts, halves=raised)


def _symmetric(name: str, factor: float, *halves: int) -> Special:
    def rule(k: int) -> Rule:
        return lambda y, *shifts: factor * _carlson_slope(k, y, *shifts, halves=halves)

    return Special(name, *map(rule, range(len(halves))), singular=True)


def _complete(rest: Value, sines: int, roots: int) -> Value:
    """`_legendre` to a right angle. `rest` is 1 - m."""
    halves = (1, roots, 2 * sines + 2 - roots)
    return 0.5 * _CARLSON[3](number(0.0, rest), rest, number(1.0, rest), halves=halves)


def _delta(angle: Value, m: Value) -> Value:
    """Each form would lose a slope's or the value's digits where the other is used."""
    square = sin(angle) ** 2
    return sqrt(where(m < 0.5, 1.0 - m * square, cos(angle) ** 2 + (1.0 - m) * square))


def _legendre(angle: Value, m: Value, sines: int, roots: int) -> Value:
    """The integral of `sin ** (2 * sines) / delta ** roots`, from 0 to `angle`."""
    turns, halves = f.rint(angle / math.pi), (1, roots, 2 * sines + 2 - roots)
    sine = sin(angle - math.pi * turns)
    part = _carlson(cos(angle) ** 2, _delta(angle, m) ** 2, number(1.0, m), halves=halves)
    return 0.5 * sine ** (2 * sines + 1) * part + chain(2 * turns, _complete(1.0 - m, sines, roots))


_carlson_integral = Numerical("carlson_integral")
_CARLSON: dict[int, Formula] = {
    count: Formula(
        f"carlson_{count}",
        _carlson,
        *(functools.partial(_carlson_slope, k) for k in range(count)),
        wide=True,
        singular=True,
    )
    for count in (3, 4)
}
legendre: Formula = Formula(
    "legendre",
    _legendre,
    lambda y, angle, m, sines, roots: sin(angle) ** (2 * sines) / _delta(angle, m) ** roots,
    lambda y, angle, m, sines, roots: (
        0.5 * roots * legendre(angle, m, sines=sines + 1, roots=roots + 2)
    ),
    wide=True,
    singular=True,
)
elliprf = _symmetric("elliprf", 0.5, 1, 1, 1)
elliprd: Special = _symmetric("elliprd", 1.5, 1, 1, 3)
elliprj = _symmetric("elliprj", 1.5, 1, 1, 1, 2)
ellipk = Special("ellipk", lambda y, m: 0.5 * _complete(1.0 - m, 1, 3))
ellipkm1 = Special("ellipkm1", lambda y, rest: -0.5 * _complete(rest, 1, 3))
ellipe = Special("ellipe", lambda y, m: -0.5 * _complete(1.0 - m, 1, 1), singular=True)
ellipkinc = Special(
    "ellipkinc",
    lambda y, angle, m: Over(_delta(angle, m)),
    lambda y, angle, m: 0.5 * legendre(angle, m, sines=1, roots=3),
    singular=True,
)
ellipeinc = Special(
    "ellipeinc",
    lambda y, angle, m: _delta(angle, m),
    lambda y, angle, m: -0.5 * legendre(angle, m, sines=1, roots=1),
    singular=True,
)
# Jacobi's amplitude, which is the inverse of `ellipkinc`.
amplitude = _output(
    "ellipj",
    3,
    lambda y, u, m: _delta(y, m),
    lambda y, u, m: -0.5 * _delta(y, m) * legendre(y, m, sines=1, roots=3),
)
