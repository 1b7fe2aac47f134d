"""Short, exact expressions for constants that have many digits: `0.1 / 6`, `2 * np.pi`.

Folding records how it came by each float. The record goes by the identity of the Python object,
which survives while the front end holds it as a plain number, and which no other program shares.
A constant that was worked out elsewhere is looked for among simple multiples of well-known ones.
"""

from __future__ import annotations

import ast
import math
import operator
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

_MOST_DIGITS, _LONGEST_TEXT, _LARGEST_DENOMINATOR = 12, 32, 1000
_MOST_FOLDS, _DEEPEST = 20_000, 5
PYTHON_FORMS: dict[Any, str] = {
    operator.add: "_0 + _1",
    operator.sub: "_0 - _1",
    operator.mul: "_0 * _1",
    operator.truediv: "_0 / _1",
    operator.pow: "_0 ** _1",
    operator.neg: "-_0",
}
_WELL_KNOWN = ("np.pi", "np.e", "math.log(2)", "math.log(10)", "math.sqrt(np.pi)")

# Each holds on to its result, so that the identity cannot pass to another object.
_folds: OrderedDict[int, tuple[float, str, Sequence[Any]]] = OrderedDict()


def record_fold(result: Any, form: str | None, operands: Sequence[Any]) -> None:
    """`result` is the expression `form`, with `operands` for `_0` and `_1`."""
    if form and isinstance(result, float) and all(isinstance(x, int | float) for x in operands):
        unchanged = [operand for operand in operands if result and operand == result]  # not -0.0
        _folds[id(result)] = (
            (result, "_0", unchanged[:1]) if unchanged else (result, form, operands)
        )
        if len(_folds) > _MOST_FOLDS:
            _folds.popitem(last=False)


def recorded_fold(result: Any) -> tuple[str, Sequence[Any]]:
    """The form and the operands that gave `result`; both are empty if it was not folded."""
    return _folds.get(id(result), (result, "", ()))[1:]


def short_spelling(number: Any) -> str | None:
    """An expression that gives exactly `number`, if that is a long float and one is known.

    For a float64 it gives Python's own float, as the digits would.
    """
    if isinstance(number, np.float32) and _is_long(number):
        return f"np.float32({number!s})" if np.float32(float(str(number))) == number else None
    return _spelling(number, _DEEPEST) if isinstance(number, float) else None


def _is_long(number: Any) -> bool:
    mantissa = repr(abs(float(number))).partition("e")[0]
    return len(mantissa.replace(".", "").strip("0")) > _MOST_DIGITS


def _value_of(text: str) -> Any:
    try:
        return eval(text, {"np": np, "math": math})
    except (ArithmeticError, ValueError):
        return None


def _spelling(number: float, depth: int) -> str | None:
    if not _is_long(number):
        return None
    sign = "-" if number < 0 else ""
    guesses = (sign + guess for guess in _guesses(abs(float(number))))
    folded, guessed = (
        next((t for t in texts if len(t) <= _LONGEST_TEXT and _value_of(t) == number), None)
        for texts in (_as_folded(number, depth), guesses)
    )
    # The user's own form is worth a few characters more.
    return guessed if guessed and (not folded or len(folded) > 2 * len(guessed)) else folded


def _as_folded(number: float, depth: int) -> Iterator[str]:
    if id(number) not in _folds or depth < 1:
        return
    _, text, operands = _folds[id(number)]
    for position, operand in enumerate(operands):
        if not -1e300 < operand < 1e300:
            return
        spelled = _spelling(operand, depth - 1) if isinstance(operand, float) else None
        if spelled and text == "-_0":  # the sign of a product can go on its first factor
            yield spelled[1:] if spelled.startswith("-") else f"-{spelled}"
        text = text.replace(f"_{position}", f"({spelled or operand})")
    yield ast.unparse(ast.parse(text))


def _multiples(size: float) -> Iterator[str]:
    """A fraction near `size`, alone, times each well-known constant, and over each."""

    def fraction(of: float) -> tuple[int, int]:
        return Fraction(of).limit_denominator(_LARGEST_DENOMINATOR).as_integer_ratio()

    above, below = fraction(size)
    if 0 < above < 10 * _LARGEST_DENOMINATOR:
        yield f"{above} / {below}".removesuffix(" / 1")
    for name in _WELL_KNOWN:
        above, below = fraction(size / _value_of(name))
        if 0 < above < _LARGEST_DENOMINATOR:
            yield f"{above} * {name} / {below}".removeprefix("1 * ").removesuffix(" / 1")
        above, below = fraction(size * _value_of(name))
        if 0 < above < _LARGEST_DENOMINATOR:
            yield f"{above} / {name}" if below == 1 else f"{above} / ({below} * {name})"


def _guesses(size: float) -> Iterator[str]:
    mantissa, exponent = math.frexp(size)
    if mantissa == 0.5:
        yield f"2.0 ** {exponent - 1}"
    if 1e-4 < size < 1e4:
        yield from _multiples(size)
        yield from (f"math.sqrt({text})" for text in _multiples(size * size))
        yield from (f"1 / math.sqrt({text})" for text in _multiples(size**-2))
