"""Which arithmetic can work on a mixed number's carrier, and which is lowered for each type."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad.frontend.core import mixed_numbers, number_types
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.control import by_types
from s2sad.frontend.core.failures import require
from s2sad.frontend.core.mixed_numbers import carrier_of, has_type, is_mixed, options_of
from s2sad.frontend.core.number_types import Option, code
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.families import Family
from s2sad.ir.nodes import Const, Op, Value, Var
from s2sad.ir.types import BOOL, INT, Type
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise

DIVISIONS = (f.divide, f.floor_divide, f.remainder)  # by zero, they raise on Python's numbers
_KEEP_BOOLS = (f.bitwise_and, f.bitwise_or, f.bitwise_xor)
_GROWING = (f.add, f.subtract, f.multiply, f.negative, f.absolute)  # may leave 64 bits
_MOST_CONSTANTS = 8

Outcomes = dict[tuple[Type, ...], list[Option]]  # by the types of the operands


class _Operation:
    """`prim` on mixed numbers. `python` is the operator that was written; a ufunc has none."""

    def __init__(
        self,
        cx: Context,
        prim: Elementwise,
        python: Callable[..., Any] | None,
        values: Sequence[Value],
    ) -> None:
        self.cx, self.prim, self.python, self.values = cx, prim, python, values
        self.carriers = tuple(value.type for value in values)

    def _is_pythons(self, given: Sequence[Type]) -> bool:
        return self.python is not None and all(of.weak for of in given)

    def _typed(self, given: Sequence[Type]) -> tuple[Sequence[types.DType], Type]:
        """The dtypes that it works in, and the type of its result."""
        if self._is_pythons(given) and self.prim not in _KEEP_BOOLS:
            given = [INT if of == BOOL else of for of in given]
        op = Op(self.prim, [Var(of) for of in given])
        dtypes = self.prim.dtypes(op)
        result = types.WEAK[dtypes[-1].kind] if self._is_pythons(given) else Type(dtypes[-1])
        return dtypes[:-1], result

    def _on_constants(self, constants: Sequence[Value]) -> Option | None:
        def evaluate(numbers: Sequence[Any]) -> Any:
            with np.errstate(all="ignore"):
                return (self.python or self.prim.ufunc)(*(v.known(number) for number in numbers))

        if self.prim in (f.power, f.left_shift) and not abs(v.known(constants[1])) < 1024:
            return None
        true = Const(evaluate(constants))
        carried = Const(evaluate(list(map(b.convert, constants, self.carriers))))
        first, second = (np.asarray(x.value).item() for x in (true, carried))
        if first != second and (first == first or second == second):
            return None
        is_unused_start = self.python is None and any(v.known(x) == 0 for x in constants)
        # The root of a float32 sum that starts at 0 stays float32, and so do arrays that meet it.
        return Option.of(carried if is_unused_start and true.type.is_inexact else true)

    def _outcome(self, options: Sequence[Option]) -> Option | None:
        """The result for operands of these options, if the carriers give the same number."""
        prim, given = self.prim, [option.type for option in options]
        (own, result), (carried, wide) = self._typed(given), self._typed(self.carriers)
        if any(of.is_array for of in given):
            return Option(wide) if (own, result) == (carried, wide) else None
        is_pythons = self._is_pythons(given)
        if prim in DIVISIONS and is_pythons and options[1].is_zero:
            return Option(wide)  # there is none: see `check_divisor`
        constants = [option.constant for option in options if option.constant is not None]
        if len(constants) == len(options):
            return self._on_constants(constants)
        has_other_rules = is_pythons != self._is_pythons(self.carriers)
        if has_other_rules and prim in DIVISIONS and not is_pythons:
            is_safe = options[1].constant is not None and not options[1].is_zero
            return Option(result) if is_safe and own == carried else None
        scaled = options if prim is f.multiply else options[:1] if prim is f.divide else ()
        if any(option.is_zero for option in scaled):
            return Option.of(b.placeholder(result))  # or NaN, which every float holds
        on_integers = all(dtype.kind in "biu" for dtype in own)
        if prim in (f.power, f.left_shift, f.right_shift) and (has_other_rules or on_integers):
            is_same = own == carried and not (is_pythons or has_other_rules)
            return Option(result) if is_same else None
        if own == carried:
            is_grown = prim in _GROWING and on_integers and has_other_rules
            return None if is_grown else Option(result)
        if self._may_keep_more_digits(own, carried):
            return Option(result)
        # A long integer is rounded in its carrier anyway, and a short one cannot cancel its digits.
        is_short = any(x.type.kind == "b" or _is_short(x.constant) for x in options)
        is_plain = prim.family in (Family.EQUALITY, Family.ORDERING) or (
            prim in _GROWING and result == INT
        )
        is_wide = all(dtype in (np.int64, np.float64) for dtype in carried)
        return Option(result) if on_integers and is_short and is_plain and is_wide else None

    def _may_keep_more_digits(
        self, own: Sequence[types.DType], carried: Sequence[types.DType]
    ) -> bool:
        """In a `for`, a smooth function of a float32 that may be a float64 is computed as one.

        Rounding it now and then would take a branch, and with it the loop's vector instructions.
        """
        is_narrower = set(own) == {np.dtype(np.float32)} and set(carried) == {types.FLOAT.dtype}
        is_smooth = any(self.prim.rules) and self.prim not in (f.remainder, f.fmod)
        loops = self.cx.loops
        return is_narrower and is_smooth and bool(loops) and loops[-1][1] is not None

    def outcomes(self) -> Outcomes:
        """Empty if the carriers will not do."""
        found: Outcomes = {}
        distinct = list(dict.fromkeys(self.values))
        for chosen in itertools.product(*map(options_of, distinct)):
            options = [chosen[distinct.index(value)] for value in self.values]
            try:
                outcome = self._outcome(options)
            except (ArithmeticError, TypeError, ValueError):
                outcome = None
            if outcome is None:
                return {}
            found.setdefault(tuple(option.type for option in options), []).append(outcome)
        return found

    def check_divisor(self) -> None:
        """Python's numbers raise where NumPy's carriers would give an infinity."""
        if self.prim not in DIVISIONS or not self.python or self._is_pythons(self.carriers):
            return
        dividends, divisors = ([x for x in options_of(y) if x.type.weak] for y in self.values)
        divisors = [x for x in divisors if x.constant is None or x.is_zero]
        if not (dividends and divisors):
            return
        dividend, divisor = self.values
        is_fine = b.as_value(carrier_of(divisor)).ne(0)
        if not (self.cx.in_kernel or (isinstance(is_fine, Const) and is_fine.value)):
            is_pythons = has_type(self.cx, dividend, [x.type for x in dividends])
            is_pythons &= has_type(self.cx, divisor, [x.type for x in divisors])
            is_zero = all(x.is_zero for x in options_of(divisor) if x.type.weak)
            is_fine = ~is_pythons if is_zero else is_fine | ~is_pythons
            require(is_fine, ZeroDivisionError, "division by zero")

    def tag(self, outcomes: Outcomes, count: int) -> Value:
        """By the types of the first `count` operands. A total that keeps its type keeps its tag,
        in the form that `loop_tags` can take out of a loop."""
        results = {given: outcome.type for given, (outcome, *_) in outcomes.items()}
        if len(set(results.values())) == 1:
            return Const(code(next(iter(results.values()))))
        if all(given[0] == result for given, result in results.items()):
            return mixed_numbers.tag_of(self.cx, self.values[0])
        groups: dict[Type, Outcomes] = {}
        for given, own in outcomes.items():
            groups.setdefault(given[count - 1], {})[given] = own
        (_, tag), *others = ((of, self.tag(group, count - 1)) for of, group in groups.items())
        for of, other in others:
            tag = f.where(has_type(self.cx, self.values[count - 1], [of]), other, tag)
        return tag


def _is_short(constant: Const | None) -> bool:
    return constant is not None and bool(abs(constant.value) < 2**16)


def apply(
    cx: Context,
    prim: Elementwise,
    python: Callable[..., Any] | None,
    lower: Callable[..., PyValue],
    *values: PyValue,
) -> PyValue:
    """`lower(*values)`, which applies `prim` to numbers and arrays, of which some may be mixed."""
    if not (is_mixed(*values) and all(map(v.is_numeric, values))):
        return by_types(cx, lower, *values)
    operation = _Operation(cx, prim, python, list(map(b.as_value, values)))
    outcomes = operation.outcomes()
    options = number_types.gathered(itertools.chain(*outcomes.values()), _MOST_CONSTANTS)
    is_settled = all(len({x.type for x in own}) == 1 for own in outcomes.values())
    if not (outcomes and is_settled and (carrier := number_types.carrier_for(options))):
        return by_types(cx, lower, *values)
    operation.check_divisor()
    result = lower(*map(carrier_of, values))
    if not v.is_number(result):
        return result
    tag = operation.tag(outcomes, len(values)) if mixed_numbers.is_tagged(cx, options) else None
    return mixed_numbers.mixed(b.convert(b.as_value(result), carrier), options, tag)


def for_numpy(cx: Context, lower: Callable[..., PyValue], values: Sequence[PyValue]) -> PyValue:
    """`lower(*values)`, which calls an array function."""
    if _decides_dtype(values):
        return by_types(cx, lower, *values)
    return lower(*map(carrier_of, values))


def _decides_dtype(values: Sequence[PyValue]) -> bool:
    """Whether the carriers might give a NumPy function of `values` the wrong dtype."""
    numbers = [b.as_value(value) for value in values if v.is_numeric(value)]
    for value in filter(is_mixed, numbers):
        others = [x.type for x in numbers if x.type.is_inexact and not is_mixed(x)]
        kinds = [value.type, *number_types.types_in(options_of(value))]
        # Some functions let a Python number give way, and some make an array of it first.
        for given in (kinds, [Type(of.dtype) for of in kinds]):
            if len({types.promote(of, *others) for of in given}) > 1:
                return True
    return False
