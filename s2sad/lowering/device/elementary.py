"""Leaves only the arithmetic that CUDA has, with each narrowing of a float64 written out.

A conversion that is an operation of its own can then leave the kernel, and the float64 with it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from s2sad.ir import builder as b
from s2sad.ir.nodes import Function, Op, Value
from s2sad.ir.types import BOOL, FLOAT, Type
from s2sad.optimize.simplify import Simplifier
from s2sad.primitives import functions as f
from s2sad.primitives import special
from s2sad.primitives.complex_numbers import from_parts, imaginary, part_type
from s2sad.primitives.elementwise import Elementwise

_LN2 = math.log(2.0)


def _sign(x: Value) -> Value:
    above, below = (b.convert(side, x.type) for side in (x > 0, x < 0))
    return f.where(x.eq(x), above - below, x)


def _rint(x: Value) -> Value:
    low = f.floor(x)
    is_odd = (2.0 * f.floor(0.5 * low)).ne(low)
    return f.copysign(f.where((x - low > 0.5) | ((x - low).eq(0.5) & is_odd), low + 1.0, low), x)


def _cbrt(x: Value) -> Value:
    near = f.copysign(f.absolute(x) ** (1.0 / 3.0), x)
    return f.where(f.isfinite(x) & x.ne(0), near + (x / (near * near) - near) / 3.0, x)


def _logaddexp(p: Value, q: Value) -> Value:
    return f.where(p.eq(q), p + _LN2, f.maximum(p, q) + f.log1p(f.exp(-f.absolute(p - q))))


def _scaled_log(p: Value, log_q: Value) -> Value:
    return f.where(p.eq(0) & log_q.eq(log_q), 0.0, p * log_q)


def _logic(prim: Elementwise) -> Callable[..., Value]:
    return lambda *operands: prim(*(b.convert(x, BOOL) for x in operands))


_ANY_KIND: dict[Elementwise, Callable[..., Value]] = {
    f.accumulate: f.add,
    f.running_max: f.maximum,
    f.running_min: f.minimum,
    f.positive: lambda x: x,
    f.conjugate: lambda x: x,
    f.square: lambda x: x * x,
    f.sign: _sign,
    f.fmax: lambda p, q: f.where((p >= q) | q.ne(q), p, q),
    f.fmin: lambda p, q: f.where((p <= q) | q.ne(q), p, q),
    **{p: _logic(p) for p in (f.logical_and, f.logical_or, f.logical_xor, f.logical_not)},
}
_ON_FLOATS: dict[Elementwise, Callable[..., Value]] = {
    **_ANY_KIND,
    f.lowered_power: lambda x, p, _: x**p,
    f.float_power: f.power,
    f.reciprocal: lambda x: 1.0 / x,
    f.fabs: f.absolute,
    f.rint: _rint,
    f.cbrt: _cbrt,
    f.signbit: lambda x: f.copysign(1.0, x) < 0,
    f.heaviside: lambda x, at_zero: f.where(x.eq(0), at_zero, f.maximum(_sign(x), 0.0)),
    f.logaddexp: _logaddexp,
    f.logaddexp2: lambda p, q: _logaddexp(_LN2 * p, _LN2 * q) / _LN2,
    **dict.fromkeys((f.deg2rad, f.radians), lambda x: math.pi / 180.0 * x),
    **dict.fromkeys((f.rad2deg, f.degrees), lambda x: 180.0 / math.pi * x),
    special.expit: lambda x: 1.0 / (1.0 + f.exp(-x)),
    special.log_expit: lambda x: f.minimum(x, 0.0) - f.log1p(f.exp(-f.absolute(x))),
    special.logit: lambda p: f.log(p / (1.0 - p)),
    special.ndtr: lambda x: 0.5 * f.erfc(-math.sqrt(0.5) * x),
    special.xlogy: lambda p, q: _scaled_log(p, f.log(q)),
    special.xlog1py: lambda p, q: _scaled_log(p, f.log1p(q)),
}
_ON_INTEGERS: dict[Elementwise, Callable[..., Value]] = {
    **_ANY_KIND,
    **dict.fromkeys((f.floor, f.ceil, f.trunc), lambda x: x),
    **dict.fromkeys((f.isnan, f.isinf), lambda x: x.ne(x)),
    f.isfinite: lambda x: x.eq(x),
    f.fmod: lambda p, q: _sign(p) * (f.absolute(p) % f.absolute(q)),
}


def _complex_power(z: Value, w: Value) -> Value:
    at_zero = f.where(b.convert(w, part_type(w.type)) > 0, 0.0, complex(math.nan, math.nan))
    return f.where(w.eq(0), 1.0, f.where(z.eq(0), b.convert(at_zero, z.type), f.exp(w * f.log(z))))


def _complex_expm1(z: Value) -> Value:
    x, y = b.convert(z, part_type(z.type)), imaginary(z)
    half = f.sin(0.5 * y)
    return from_parts(f.expm1(x) * f.cos(y) - 2.0 * half * half, f.exp(x) * f.sin(y))


def _ordered(on_ties: Elementwise) -> Callable[[Value, Value], Value]:
    """NumPy orders complex numbers by their real parts first."""

    def comes_first(z: Value, w: Value) -> Value:
        x, u = (b.convert(each, part_type(each.type)) for each in (z, w))
        return f.where(x.eq(u), on_ties(imaginary(z), imaginary(w)), (x < u) & z.eq(z) & w.eq(w))

    return comes_first


_less, _at_most = _ordered(f.less), _ordered(f.less_equal)

# In terms of what `complex_parts` writes out, or of what `cmath` has.
_ON_COMPLEX: dict[Elementwise, Callable[..., Value]] = {
    **{p: _logic(p) for p in (f.logical_and, f.logical_or, f.logical_xor, f.logical_not)},
    **dict.fromkeys((f.power, f.float_power), _complex_power),
    f.lowered_power: lambda z, w, _: _complex_power(z, w),
    f.less: _less,
    f.less_equal: _at_most,
    f.greater: lambda z, w: _less(w, z),
    f.greater_equal: lambda z, w: _at_most(w, z),
    f.maximum: lambda z, w: f.where(_at_most(w, z) | z.ne(z), z, w),
    f.minimum: lambda z, w: f.where(_at_most(z, w) | z.ne(z), z, w),
    f.reciprocal: lambda z: 1.0 / z,
    f.sign: lambda z: f.where(z.eq(0), z, z / f.absolute(z)),
    f.exp2: lambda z: f.exp(_LN2 * z),
    f.expm1: _complex_expm1,
    f.log2: lambda z: f.log(z) / _LN2,
    f.log10: lambda z: f.log(z) / math.log(10.0),
    f.log1p: lambda z: f.log(1.0 + z),
}


class _Reducer(Simplifier):
    """Of complex numbers it makes what `complex_parts` can split, so it runs again after that."""

    def rewrite(self, op: Op) -> Sequence[Value]:
        if not isinstance(op.prim, Elementwise) or op.prim is f.cast:
            return super().rewrite(op)
        *dtypes, _ = op.prim.dtypes(op)
        formulas = {"f": _ON_FLOATS, "c": _ON_COMPLEX}.get(dtypes[0].kind, _ON_INTEGERS)
        formula = formulas.get(op.prim)
        operands = [
            b.convert(arg, Type(dtype))
            if dtype != arg.type.dtype and (formula or arg.type.dtype == FLOAT.dtype)
            else arg
            for arg, dtype in zip(self.get_all(op.args), dtypes, strict=True)
        ]
        result = formula(*operands) if formula else b.emit(op.prim, operands, op.attrs)[0]
        return [b.convert(result, op.result.type)]


def reduce_arithmetic(entry: Function) -> Function:
    return _Reducer(entry).run(entry)
