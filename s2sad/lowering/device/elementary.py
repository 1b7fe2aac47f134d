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


class _Reducer(Simplifier):
    def rewrite(self, op: Op) -> Sequence[Value]:
        if not isinstance(op.prim, Elementwise) or op.prim is f.cast:
            return super().rewrite(op)
        *dtypes, _ = op.prim.dtypes(op)
        formula = (_ON_FLOATS if dtypes[0].kind == "f" else _ON_INTEGERS).get(op.prim)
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
