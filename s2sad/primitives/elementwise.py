"""How an element-wise operation is typed, folded and differentiated. `functions` is the table.

Design note (zero wins). `chain(a, b)` is `a * b`, but 0 when either is 0, whatever the other
is. It is a primitive with a product's rule, so that higher derivatives stay right.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.constants import record_fold
from s2sad.ir.families import Family
from s2sad.ir.nodes import UNBOUNDED, Bounds, Const, Extent, Op, Value, Var, constant
from s2sad.ir.primitive import Adjoint, Primitive, Tangents
from s2sad.ir.shapes import Shape, broadcast_shapes, extent_of, sliced
from s2sad.ir.types import WEAK, DType, Layout, Type, array_or_scalar, promote
from s2sad.primitives import arrays


@dataclass(frozen=True)
class Over:
    """A partial derivative of `1 / divisor`, kept apart so that it is applied by dividing."""

    divisor: Value


# A factor, a divisor, a linear function of the incoming derivative, or nothing. A tuple is their
# product, applied one at a time where the product itself could leave the range of floats.
Partial = Value | float | Over | Callable[[Value], Value] | tuple[Value | Over, ...] | None
Rule = Callable[..., Partial]  # takes the result, then the operands

UFUNCS: dict[Any, Elementwise] = {}
_HUGE = 2**400


def fresh_layout(operands: Sequence[Value]) -> Layout:
    """The layout of an array that NumPy computes from `operands`."""
    layouts = {v.type.layout for v in operands if v.type.rank > 1}
    if layouts <= {"C", "R"}:
        return "C"
    rank = max(v.type.rank for v in operands)
    return "F" if layouts <= {"F", "G"} and all(v.type.rank in (0, rank) for v in operands) else "A"


def is_negative(value: Value) -> bool:
    """Whether `value` is a negative constant."""
    return isinstance(value, Const) and value.type.kind != "c" and bool(value.value < 0)


def number(value: float, like: Value) -> Value:
    """A constant that widens nothing, as Python's numbers do in `where` and in SciPy."""
    return b.convert(Const(value), like.type)


@functools.cache
def _resolve(ufunc: np.ufunc, types: tuple[Type, ...]) -> tuple[DType, ...]:
    python = {"i": int, "f": float, "c": complex}
    all_weak = all(t.weak for t in types)
    given: Any = [
        python.get(t.kind, t.dtype) if t.weak and not all_weak else t.dtype for t in types
    ]
    return tuple(ufunc.resolve_dtypes((*given, None)))


def _scaled(incoming: Value, partial: Partial, careful: bool) -> Value | None:
    if partial is None:
        return None
    if isinstance(partial, tuple):
        for part in partial:
            incoming = _scaled(incoming, part, careful) or incoming
        return incoming
    if callable(partial):
        return partial(incoming)
    factor = partial.divisor if isinstance(partial, Over) else b.as_value(partial)
    if isinstance(factor, Const) and factor.value != 0 and np.isfinite(complex(factor.value)):
        careful = False
    if isinstance(partial, Over):
        return b.apply("chain", incoming, 1.0 / factor) if careful else incoming / factor
    return b.apply("chain", incoming, factor) if careful else factor * incoming


class Elementwise(Primitive):
    """One row of the table: `rules` has each operand's partial derivative, for both modes.

    `ufunc` gives the types. It is also the function itself, unless `path` names another.
    `compiled` is the spelling under Numba where that differs.
    """

    operator: str | None = None  # Python's own spelling, in the operands `_0` and `_1`
    device: str | None = None  # its name in CUDA's `math`
    per_entry = True
    is_even = False
    is_entire = False  # is known to be holomorphic on the whole plane
    reads_zero_sign = False  # gives another finite result for -0.0 than for 0.0
    pole: int | None = None  # the operand at whose zero it may be infinite, with that zero's sign
    singular = False  # for `is_singular`
    overflows = False  # its slope may overflow where its value does not
    divides = False  # it costs what a division does
    in_vectors = False  # the runtime has a version of it for vector instructions
    beats_libm = False  # that version is the quicker even for one number at a time

    def __init__(
        self,
        ufunc: np.ufunc,
        *rules: Rule | None,
        name: str | None = None,
        path: str | None = None,
        compiled: str | None = None,
        **traits: Any,
    ) -> None:
        super().__init__(name or ufunc.__name__, **traits)
        self.ufunc, self.rules = ufunc, rules
        self.path = path or f"np.{ufunc.__name__}"
        self.compiled = compiled or self.path
        # The last digit of an operand can change the result by a whole step.
        self.jumps = self.family in (Family.ROUNDING, Family.WHOLE_DIVISION) or ufunc is np.sign
        self.simplify: Callable[..., Value | None] | None = None
        self.on_bounds: Callable[..., Bounds] | None = None
        self.evaluate: Callable[..., Any] | None = None if path else ufunc
        self.on_integers: Callable[..., Any] | None = None
        self._inferred: dict[tuple[Type, ...], Sequence[Type]] = {}
        if name is None:
            UFUNCS[ufunc] = self

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        """What each operand is converted to, then the result's dtype."""
        return _resolve(self.ufunc, tuple(arg.type.element for arg in op.args))

    def infer(self, op: Op) -> Sequence[Type]:
        types = tuple([arg.type for arg in op.args])
        if types not in self._inferred:
            self._inferred[types] = self._infer(op)
        return self._inferred[types]

    def _infer(self, op: Op) -> Sequence[Type]:
        dtype = self.dtypes(op)[-1]
        if all(arg.type.weak for arg in op.args):
            return [WEAK[dtype.kind]]
        rank = max(arg.type.rank for arg in op.args)
        return [array_or_scalar(dtype, rank, fresh_layout(op.args))]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [broadcast_shapes([arg.shape for arg in op.args])]

    def bounds(self, op: Op) -> Bounds:
        if self.on_bounds is None:
            return UNBOUNDED
        low, high = self.on_bounds(*(arg.bounds for arg in op.args))
        # Written so that NaN gives no bound, and neither does an integer too large for a float.
        return low if abs(low) < _HUGE else -math.inf, high if abs(high) < _HUGE else math.inf

    def is_cheap(self, op: Op) -> bool:
        return self.cheap or not op.result.type.is_inexact

    def can_speculate(self, op: Op) -> bool:
        pairs = (zip(arg.shape[::-1], op.result.shape[::-1], strict=False) for arg in op.args)
        return all(mine in (1, whole) for pair in pairs for mine, whole in pair)

    def is_singular(self, op: Op) -> bool:
        return self.singular

    def signed_operands(self, op: Op) -> Sequence[Value]:
        """Those in which the sign of a zero decides more than the sign of a zero result."""
        may_have_cut = op.result.type.kind == "c" and not (self.is_cheap(op) or self.is_entire)
        if self.reads_zero_sign or may_have_cut:
            return op.args
        is_fixed_power = op.family is Family.POWER and isinstance(op.args[1], Const)
        if self.pole is None or (is_fixed_power and not is_negative(op.args[1])):
            return ()
        return () if self.hides_sign(op) else [op.args[self.pole]]

    def hides_sign(self, op: Op) -> bool:
        """Whether it is known to give the same for -0.0 as for 0.0, as `x * x` and `x + 1` do."""
        given = {arg for arg in op.args if isinstance(arg, Var)}
        if len(given) != 1 or any(x.type.kind != "f" for x in (*given, op.result)):
            return False
        sides = ([Const(zero) if x in given else x for x in op.args] for zero in (0.0, -0.0))
        first, second = (self._fold_constants(replace(op, args=args)) for args in sides)
        return bool(first and second and first.key == second.key)

    def fold(self, op: Op) -> Value | None:
        if all(isinstance(arg, Const) for arg in op.args):
            return self._fold_constants(op)
        for position, arg in enumerate(op.args):
            if spread := arg.made_by(arrays.broadcast, pure=True):
                args = [*op.args[:position], spread.args[0], *op.args[position + 1 :]]
                narrow = b.emit(self, args, op.attrs)[0]
                if narrow.shape == op.result.shape:
                    return narrow
                return arrays.broadcast(narrow, *b.dims(op.result))
        is_exact = op.result.type.kind != "c" or self.selects  # -1 * z is not quite -z
        is_allowed = is_exact or b.cursor.ignores_zero_sign
        return self.simplify(*op.args) if self.simplify and is_allowed else None

    def _fold_constants(self, op: Op) -> Value | None:
        values = [constant(arg) for arg in op.args]
        try:
            if self.on_integers and all(type(value) is int for value in values):
                return Const(self.on_integers(*values))
            if self.evaluate is None:
                return None
            with np.errstate(all="ignore"):
                typed = [dtype.type(v) for dtype, v in zip(self.dtypes(op), values, strict=False)]
                result = op.result.type.dtype.type(self.evaluate(*typed))
        except (ArithmeticError, ValueError):
            return None
        folded = result.item() if op.result.type.weak else result
        record_fold(folded, self.python_form, values)
        return Const(folded)

    @property
    def python_form(self) -> str | None:
        """How it is written on Python's numbers, with `_0` and `_1` for the operands."""
        holes = ", ".join(f"_{position}" for position in range(self.ufunc.nin))
        return self.operator or (self.device and f"math.{self.device}({holes})")

    def differentiable(self, op: Op) -> Sequence[int]:
        return [position for position, rule in enumerate(self.rules) if rule is not None]

    def _partial(self, op: Op, position: int, primal: Callable[[Value], Value]) -> Partial:
        rule = self.rules[position]
        assert rule is not None
        operands = [primal(arg) for arg in op.args]
        if not self.cheap:  # a function of small integers would come out in half precision
            wanted = op.result.type
            operands = [v if v.type.weak else b.convert(v, Type(wanted.dtype)) for v in operands]
        return self._call(rule, op, primal(op.result), *operands)

    def _call(self, rule: Rule, op: Op, *values: Value) -> Partial:
        return rule(*values)

    def is_steep(self, op: Op) -> bool:
        return self.overflows or self.is_singular(op)

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        total: Value | None = None
        for position in self.differentiable(op):
            if (incoming := tangents[position]) is not None:
                partial = self._partial(op, position, lambda value: value)
                partial = partial[::-1] if isinstance(partial, tuple) else partial
                term = _scaled(incoming, partial, careful or self.is_steep(op))
                if term is not None:
                    total = term if total is None else total + term
        return [total]

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        careful = adjoint.needs_care(op)
        for position in self.differentiable(op):
            if adjoint.wants(op.args[position]):
                term = _scaled(cotangent, self._partial(op, position, adjoint.primal), careful)
                if term is not None:
                    adjoint.add(op.args[position], term, like=op.result)


class Difference(Elementwise):
    def extent(self, op: Op) -> Extent | None:
        trimmed = constant(op.args[1]) or 0
        return sliced(extent_of(op.args[0]), trimmed, None, 1) if trimmed > 0 else None


class Product(Elementwise):
    def weights(self, op: Op) -> Sequence[Any]:
        left, right = map(constant, op.args)
        return (0, left) if left is not None else () if right is None else (right, 0)


class Guarded(Elementwise):
    """Undefined for some values of its second operand, which a check rules out."""

    def can_speculate(self, op: Op) -> bool:
        return bool(constant(op.args[1]))


class Quotient(Elementwise):
    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        """One division serves both operands, as it does in reverse."""
        above, below = tangents
        if below and (moved := _scaled(below, op.result, careful)):
            above = above - moved if above else -moved
        assert above is not None
        return [_scaled(above, Over(op.args[1]), careful)]


class Formula(Elementwise):
    """A slope that has rules of its own, because differentiating its `value` would lose digits.

    It gives way to `value` once nothing will be differentiated any more, so no backend needs a
    spelling for it, and `value` may have kinks and cases. With `wide`, that is worked out in
    float64. The operation's attributes reach `value` and the rules as keywords.
    """

    def __init__(
        self,
        name: str,
        value: Callable[..., Value],
        *rules: Rule | None,
        wide: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(np.add, *rules, name=name, path=name, **options)
        self._value, self._wide = value, wide

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        return (promote(*(arg.type for arg in op.args)),) * (len(op.args) + 1)

    def _call(self, rule: Rule, op: Op, *values: Value) -> Partial:
        return rule(*values, **op.attrs)

    def written_out(self, op: Op, operands: Sequence[Value]) -> Value:
        wanted = op.result.type
        working = Type(np.promote_types(wanted.dtype, np.float64) if self._wide else wanted.dtype)
        operands = [v if wanted.weak else b.convert(v, working) for v in operands]
        return b.convert(self._value(*operands, **op.attrs), wanted)


class Power(Elementwise):
    def _whole_exponent(self, op: Op) -> float | None:
        exponent = constant(op.args[1])
        is_whole = isinstance(exponent, int | float) and exponent % 1 == 0
        return exponent if is_whole else None

    def is_cheap(self, op: Op) -> bool:
        return abs(self._whole_exponent(op) or math.inf) <= 16

    def can_speculate(self, op: Op) -> bool:
        return (
            super().can_speculate(op) if op.result.type.is_inexact else bool(constant(op.args[1]))
        )

    def is_singular(self, op: Op) -> bool:
        return self._whole_exponent(op) is None

    def _partial(self, op: Op, position: int, primal: Callable[[Value], Value]) -> Partial:
        if position or not op.attrs.get("reuse") or is_negative(op.args[1]):
            return super()._partial(op, position, primal)
        base, exponent = (b.convert(primal(arg), op.result.type) for arg in op.args[:2])
        lowered = b.apply("lowered_power", base, exponent - 1, primal(op.result))
        return b.apply("chain", exponent, lowered)


class LoweredPower(Power):
    """`x ** p`, given `x ** (p + 1)`: one division, unless that would lose digits."""

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        return (op.args[0].type.dtype,) * 4


class Where(Elementwise):
    def dtypes(self, op: Op) -> tuple[DType, ...]:
        common = promote(op.args[1].type, op.args[2].type)
        return np.dtype(bool), common, common, common

    def infer(self, op: Op) -> Sequence[Type]:
        condition, first, second = (arg.type for arg in op.args)
        if condition.is_scalar and first.weak and second.weak:
            return [WEAK[self.dtypes(op)[-1].kind]]
        return super().infer(op)


class Cast(Elementwise):
    """Converts to the scalar type `to`. An array is copied; complex keeps its real part."""

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        return op.args[0].type.dtype, op.attrs["to"].dtype

    def infer(self, op: Op) -> Sequence[Type]:
        source, target = op.args[0].type, op.attrs["to"]
        layout = op.attrs.get("layout") or fresh_layout(op.args)
        return [array_or_scalar(target.dtype, source.rank, layout)] if source.rank else [target]

    def bounds(self, op: Op) -> Bounds:
        return (0, 1) if op.args[0].type.kind == "b" else op.args[0].bounds

    def is_relabelling(self, op: Op) -> bool:
        return op.result.type.is_scalar and op.args[0].type.dtype == op.result.type.dtype

    def can_speculate(self, op: Op) -> bool:
        return op.result.type.is_inexact or not op.args[0].type.is_inexact

    def fold(self, op: Op) -> Value | None:
        (source,), target = op.args, op.result.type
        if source.type == target:
            return source
        if isinstance(source, Const):
            value = source.value if target.kind in "cb" else source.value.real
            try:
                with np.errstate(all="ignore"):
                    converted = np.array(value).astype(target.dtype)[()]
            except OverflowError:
                return None
            folded = converted.item() if target.weak else converted
            record_fold(folded, "_0", [value])
            return Const(folded)
        inner = source.made_by(self, pure=True)
        if inner and inner.args[0].type.dtype == source.type.dtype:
            return b.convert(inner.args[0], target)
        return super().fold(op)
