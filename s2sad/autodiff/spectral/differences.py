"""Divided differences (f(a) - f(b)) / (a - b) of a function that the user's code spells out.

    f = sqrt(w)    ->    slope = 0.5 / sqrt(w)
                         noise = eps * abs(f)
                         (f[i] - f[j]) / (w[i] - w[j]), or (slope[i] + slope[j]) / 2

Where a and b are so close that rounding is all that is left of the quotient, the mean of the two
slopes takes its place. A running error bound on f tells when, whatever the units (Higham,
"Accuracy and Stability of Numerical Algorithms", SIAM, 2002).
"""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass

import numpy as np

from s2sad.autodiff.forward import conform
from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value
from s2sad.ir.types import Type
from s2sad.primitives import arrays
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.functions import absolute, where

_REAL = Type(np.dtype(np.float64))
_MARGIN = 8.0  # over the bound on rounding


@dataclass(frozen=True)
class Sampled:
    """A function at each value of a spectrum, with its slope there and a bound on its rounding."""

    value: Value
    slope: Value
    noise: Value

    def map(self, change: Callable[[Value], Value]) -> Sampled:
        return Sampled(change(self.value), change(self.slope), change(self.noise))


class Sampler:
    """Follows the `functions` of the values `source` back to them.

    `frozen` gives what stands for a value in the program being written. `along` gives the axis that
    counts the values in one of the `functions`.
    """

    def __init__(
        self,
        source: Value,
        functions: Container[Value],
        frozen: Callable[[Value], Value],
        along: Callable[[Value], int],
    ) -> None:
        self.source, self.functions, self.frozen, self.along = source, functions, frozen, along
        self._found: dict[Value, Sampled] = {}

    def sampled(self, old: Value) -> Sampled:
        if old not in self._found:
            self._found[old] = self._sample(old)
        return self._found[old]

    def spanning(self, old: Value, length: Value) -> Sampled:
        """For an axis of this `length`. One value that is stretched to it is a constant."""
        found = self.sampled(old)
        spans = b.dims(found.value)[self.along(old)].eq(length)
        return Sampled(found.value, where(spans, found.slope, 0.0), found.noise)

    def _sample(self, old: Value) -> Sampled:
        assert old.op is not None
        value = self.frozen(old)
        zero = arrays.broadcast(np.float64(0), *b.dims(value))
        if old is self.source or not old.type.is_inexact:
            return Sampled(value, zero + float(old is self.source), zero)
        again = Op(old.op.prim, list(map(self.frozen, old.op.args)), old.op.attrs)
        again.results = [value]  # type: ignore[list-item]
        slope, noise = zero, zero
        if isinstance(again.prim, Elementwise):
            noise = float(np.finfo(old.type.dtype).eps) * size(value)
        for position in again.prim.differentiable(again):
            operand = old.op.args[position]
            if operand in self.functions and operand.type.is_inexact:
                inner = self.sampled(operand)
                spreads = again.prim in (arrays.broadcast, arrays.stretched)
                if spreads or isinstance(again.prim, Elementwise):
                    inner = self.spanning(operand, b.dims(value)[self.along(old)])
                slope = slope + _passed(again, position, inner.slope)
                noise = noise + size(_passed(again, position, inner.noise))
        return Sampled(value, slope, noise)


def _passed(op: Op, position: int, change: Value) -> Value:
    given = conform(change, op.args[position], own=op.prim is arrays.reshape)
    tangents = [given if k == position else None for k in range(len(op.args))]
    return conform(op.prim.tangent(op, tangents, True)[0], op.result, own=False)


def size(value: Value) -> Value:
    if value.type.kind == "c":
        return absolute(b.convert(value, _REAL)) + absolute(b.convert(1j * value, _REAL))
    return absolute(b.convert(value, _REAL))


def pairs(rows: Value) -> tuple[Value, Value]:
    return arrays.expand(rows, [2]), arrays.expand(rows, [1])


def quotients(rises: Value, gaps: Value, left_out: Value) -> Value:
    return where(left_out, 0.0, rises / where(left_out, 1.0, gaps))


def divided_differences(f: Sampled, values: Value, scale: Value, epsilon: float) -> Value:
    """Of each pair of `values`. Each argument has a row for each matrix."""
    (a, c), (f_a, f_c), (slope_a, slope_c) = pairs(values), pairs(f.value), pairs(f.slope)
    gaps, rises, mean = a - c, f_a - f_c, 0.5 * slope_a + 0.5 * slope_c
    noise = _MARGIN * (arrays.expand(f.noise, [2]) + arrays.expand(f.noise, [1]))
    # The mean must also be right for a further derivative, so not merely equal by chance.
    reach = epsilon ** (1 / 3)
    is_close = absolute(gaps) <= reach * arrays.expand(scale, [2])
    is_straight = size(slope_a - slope_c) < reach * size(mean)
    is_lost = noise >= epsilon**0.6 * size(rises)
    agrees = size(rises - mean * gaps) <= noise
    by_slopes = (gaps.eq(0) & rises.eq(0)) | (agrees & is_lost & (is_close | is_straight))
    return where(by_slopes, mean, quotients(rises, gaps, by_slopes))
