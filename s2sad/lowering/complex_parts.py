"""Writes the arithmetic of complex numbers on their two parts, in a program without arrays.

    w = exp(z)    ->    e = exp(z.real);  w = complex(e * cos(z.imag), e * sin(z.imag))

All that is done for floats then serves them too: shared subexpressions, reordered sums, vector
instructions. A pair is put together again only for memory, a call, a branch, or a function that
has no formula here, for which compiled code calls the library's own.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.templates import Display, Field, Hole, Invoke, Literal, Text
from s2sad.ir.types import Type
from s2sad.primitives import functions as f
from s2sad.primitives.complex_numbers import from_parts, imaginary, part_type
from s2sad.primitives.elementwise import Elementwise, number
from s2sad.primitives.functions import absolute, copysign, isinf, isnan, where

Pair = tuple[Value, Value]


def _parts(z: Value, of: Type) -> Pair:
    """Those of `z` as a number of the complex type `of`."""
    if z.type.kind != "c":
        x, y = z, b.as_value(0.0)
    elif isinstance(z, Const):
        x, y = Const(z.value.real), Const(z.value.imag)
    elif made := z.made_by(from_parts):
        x, y = made.args
    else:
        x, y = b.convert(z, part_type(z.type)), imaginary(z)
    return b.convert(x, part_type(of)), b.convert(y, part_type(of))


def _product(p: Pair, q: Pair, times: Elementwise = f.multiply) -> Pair:
    return times(p[0], q[0]) - times(p[1], q[1]), times(p[0], q[1]) + times(p[1], q[0])


def _quotient(p: Pair, q: Pair) -> Pair:
    """Smith's method (CACM, 1962), which NumPy uses: no square can leave the range."""
    (x, y), (u, v), one = p, q, number(1.0, q[0])
    is_zero, is_flat = u.eq(0) & v.eq(0), absolute(u) >= absolute(v)
    slope = where(is_flat, v, u) / where(is_flat, u, v)
    along, across = where(is_flat, one, slope), where(is_flat, slope, one)
    scale = 1.0 / where(is_zero, 0.0, u * along + v * across)
    return (
        where(is_zero, x, x * along + y * across) * scale,
        where(is_zero, y, y * along - x * across) * scale,
    )


def _in_range(x: Value) -> Pair:
    """An exponent whose power does not overflow, and the factor that this leaves out."""
    limit = math.floor(math.log(np.finfo(x.type.dtype).max))
    is_large, shift = x > limit, limit - 20.0
    return where(is_large, x - shift, x), where(is_large, number(math.exp(shift), x), 1.0)


def _unless_lost(turn: Value, is_idle: Value) -> Value:
    """The sine or cosine of an angle that is not finite is NaN, but some sizes need no angle."""
    return where(is_idle & isnan(turn), 1.0, turn)


def _exp(z: Pair) -> Pair:
    (x, y), (exponent, rest) = z, _in_range(z[0])
    size = f.exp(exponent)
    real = size * _unless_lost(f.cos(y), isinf(x)) * rest
    return real, where(y.eq(0), y, size * _unless_lost(f.sin(y), x.eq(-math.inf)) * rest)


def _hyperbolic(x: Value) -> tuple[Value, Value, Value]:
    """Its sinh and cosh, both over the third result."""
    exponent, rest = _in_range(absolute(x))
    rise = f.expm1(exponent)
    decay = 1.0 / (rise + 1.0)
    return copysign(0.5 * rise * (1.0 + decay), x), 0.5 * (rise + 1.0 + decay), rest


def _sinh(z: Pair) -> Pair:
    (x, y), (odd, even, rest) = z, _hyperbolic(z[0])
    real = odd * _unless_lost(f.cos(y), isinf(x) | x.eq(0)) * rest
    return real, where(y.eq(0), y, even * f.sin(y) * rest)


def _cosh(z: Pair) -> Pair:
    (x, y), (odd, even, rest) = z, _hyperbolic(z[0])
    turned = odd * _unless_lost(f.sin(y), x.eq(0)) * rest
    real = even * _unless_lost(f.cos(y), isinf(x)) * rest
    return real, where(y.eq(0), y * copysign(number(1.0, x), x), turned)


def _sin(z: Pair) -> Pair:
    real, imag = _sinh((-z[1], z[0]))
    return imag, -real


def _on_each(prim: Elementwise, *pairs: Pair) -> tuple[Value, ...]:
    return tuple(map(prim, *pairs))


_ON_EACH = (f.add, f.subtract, f.negative, f.positive, f.accumulate, f.rint)
_FORMULAS: dict[Any, Callable[..., Any]] = {
    **{prim: functools.partial(_on_each, prim) for prim in _ON_EACH},
    f.multiply: _product,
    f.chain: functools.partial(_product, times=f.chain),
    f.square: lambda z: _product(z, z),
    f.divide: _quotient,
    f.conjugate: lambda z: (z[0], -z[1]),
    f.where: lambda condition, p, q: _on_each(where, (condition, condition), p, q),
    f.exp: _exp,
    f.sinh: _sinh,
    f.cosh: _cosh,
    f.sin: _sin,
    f.cos: lambda z: _cosh((-z[1], z[0])),
    imaginary: lambda z: z[1],
    absolute: lambda z: f.hypot(*z),
    f.equal: lambda p, q: p[0].eq(q[0]) & p[1].eq(q[1]),
    f.not_equal: lambda p, q: p[0].ne(q[0]) | p[1].ne(q[1]),
    isnan: lambda z: isnan(z[0]) | isnan(z[1]),
    isinf: lambda z: isinf(z[0]) | isinf(z[1]),
    f.isfinite: lambda z: f.isfinite(z[0]) & f.isfinite(z[1]),
}


def _is_complex(value: Value) -> bool:
    return value.type.kind == "c" and value.type.is_scalar


def _cast(z: Value, to: Type) -> Value | Pair:
    x, y = _parts(z, to if to.kind == "c" else z.type)
    return (x, y) if to.kind == "c" else x.ne(0) | y.ne(0) if to.kind == "b" else x


def _with_parts_shown(check: Op, args: list[Value]) -> list[Value]:
    """The report of a failure has room only for floats."""
    holes = {}
    for position, z in enumerate(list(args)):
        if _is_complex(z):
            holes[Hole(position)] = Invoke(Literal(complex), (Hole(position), Hole(len(args))))
            args[position], imag = _parts(z, z.type)
            args.append(imag)

    def filled(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(filled, part))
        if isinstance(part, Invoke | Text | Field | Display):
            return type(part)(*map(filled, vars(part).values()))
        return holes.get(part, part) if isinstance(part, Hole) else part

    return b.emit(check.prim, args, {**check.attrs, "error": filled(check.attrs["error"])})


class _Splitter(Rewriter):
    def rewrite(self, op: Op) -> Sequence[Value]:
        prim = op.prim
        if "error" in op.attrs and any(map(_is_complex, op.args)):
            return _with_parts_shown(op, self.get_all(op.args))
        is_known = prim is f.cast or prim in _FORMULAS
        if not is_known or not any(map(_is_complex, (*op.args, op.result))):
            return super().rewrite(op)
        assert isinstance(prim, Elementwise)
        args, wanted = self.get_all(op.args), op.result.type
        if prim is f.cast:
            found = _cast(args[0], wanted)
        else:
            rows = zip(args, prim.dtypes(op), strict=False)
            found = _FORMULAS[prim](*(_parts(z, Type(t)) if t.kind == "c" else z for z, t in rows))
        if isinstance(found, Value):
            return [b.convert(found, wanted)]
        name, part = op.result.name, part_type(wanted)
        named = map(b.named, found, (name and f"{name}_real", name and f"{name}_imag"))
        return [from_parts(*(b.convert(x, part) for x in named))]

    def loop(self, op: Op) -> list[Value]:
        """Restates it over parts in the old program's terms, and then copies that as usual."""
        if not any(map(_is_complex, op.carried)):
            return super().loop(op)

        def apart(values: Sequence[Value]) -> list[Value]:
            return [x for z in values for x in (_parts(z, z.type) if _is_complex(z) else [z])]

        def joined(flat: Sequence[Value]) -> list[Value]:
            rest = iter(flat)
            return [
                from_parts(next(rest), next(rest)) if _is_complex(z) else next(rest)
                for z in op.carried
            ]

        groups = [
            [Var(part_type(z.type), z.name) for _ in range(2)] if _is_complex(z) else [z]
            for z in op.carried
        ]
        params = [var for group in groups for var in group]
        with b.detached() as joining:
            joined(params)
        for joiner, old in zip(joining.ops, filter(_is_complex, op.carried), strict=True):
            joiner.results = [old]
        with b.detached() as parting:
            updates = apart(op.body.results)
        body = Block(op.indexes + params, [*joining.ops, *op.body.ops, *parting.ops], updates)
        tests = [Block([], [*joining.ops, *test.ops], test.results) for test in op.blocks[:-1]]
        attrs = {**op.attrs, "until": op.until and sum(map(len, groups[: op.until]))}
        args = [*op.limits, *apart(self.get_all(op.inits))]
        return joined(super().loop(Op(op.prim, args, attrs, blocks=[*tests, body])))


def split_complex_numbers(entry: Function) -> Function:
    values = (value for op in entry.all_ops() for value in (*op.args, *op.results))
    return _Splitter().run(entry) if any(map(_is_complex, values)) else entry
