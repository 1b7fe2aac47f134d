"""Numbers whose type depends on the path: `0` before a loop, and a NumPy float after a trip.

Such a blend is held in one variable, its carrier, whose type can hold every option. Most uses
cannot tell the options apart. The first that can restarts the lowering with a tag beside every
carrier, which says at run time which type it has; tags that nothing reads are dead code.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend.state import Restart, require, trace
from s2sad.frontend.values import Choice, known
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Const, Op, Value, Var
from s2sad.ir.types import Type
from s2sad.primitives import functions as f

EXACT_IN_FLOAT = 2**53


@dataclass(frozen=True)
class Option:
    """A type that a number may have, with its value if that is then a constant."""

    type: Type
    constant: Const | None = field(default=None, compare=False)
    spelling: str = ""

    @staticmethod
    def of(value: Value) -> Option:
        is_fixed = isinstance(value, Const)
        return Option(value.type, value, repr(value)) if is_fixed else Option(value.type)  # type: ignore[arg-type]

    @property
    def is_zero(self) -> bool:
        return self.constant is not None and bool(self.constant.value == 0)


Options = tuple[Option, ...]


@dataclass(frozen=True)
class Blend:
    options: Options
    tag: Value | None


def gathered(options: Iterable[Option], most_constants: int = 2) -> Options:
    """In a fixed order. Constants give way to their type if it has many, so that loops settle."""
    found = set(options)
    counts = Counter(option.type for option in found)
    vague = {of for of in counts if Option(of) in found or counts[of] > most_constants}
    kept = {Option(option.type) if option.type in vague else option for option in found}
    return tuple(sorted(kept, key=lambda option: (code(option.type), option.spelling)))


def types_in(options: Options) -> list[Type]:
    return list(dict.fromkeys(option.type for option in options))


def code(of: Type) -> int:
    """The tag of a number that has this type."""
    return "bifc".index(of.kind) if of.weak else 4 + np.dtype(of.dtype.name).num


def _holds(carrier: Type, option: Option) -> bool:
    if option.type == carrier:
        return True
    if option.constant is None:
        if option.type == types.INT and carrier.kind in "iu":  # Python's have no limit
            return False
        return bool(np.can_cast(option.type.dtype, carrier.dtype))
    number = option.constant.value
    number = number if option.type.weak else number.item()
    if isinstance(number, int) and carrier.is_inexact and abs(number) >= EXACT_IN_FLOAT:
        return False
    held = (
        b.convert(option.constant, carrier) if abs(number) < 2**63 or carrier.is_inexact else None
    )
    return isinstance(held, Const) and (np.asarray(held.value).item() == number or number != number)


def carrier_for(options: Options) -> Type | None:
    """A type that holds every option, except for integers too long for a float64."""
    kinds = types_in(options)
    if len(kinds) == 1:
        return kinds[0]
    common = types.promote(*kinds)
    narrowest = [] if all(of.weak for of in kinds) else [types.scalar(common)]
    candidates = (*narrowest, types.WEAK[common.kind])
    return next((of for of in candidates if all(_holds(of, x) for x in options)), None)


def is_tagged(options: Options) -> bool:
    return trace().facts.tags_blends and len(types_in(options)) > 1


def blend_of(value: Any) -> Blend | None:
    return trace().blends.get(value) if isinstance(value, Var) else None


def options_of(value: Value) -> Options:
    return blend.options if (blend := blend_of(value)) else (Option.of(value),)


def _renamed(value: Value) -> Var:
    """Another variable with the same value. No fold may do this, since it would give `value`."""
    op = Op(f.cast, [value], {"to": value.type}, loc=b.cursor.loc)
    op.add_result(value.type).bounds = value.bounds
    b.append(op)
    return op.result


def carrier_of(value: Any) -> Any:
    """`value` as a plain number, which nothing that is computed from it can be mistaken for."""
    if blend_of(value) is None:
        return value
    return known(value.op.args[0]) if value.op else _renamed(value)


def declare(parameter: Var, options: Options, tag: Var | None) -> None:
    trace().blends[parameter] = Blend(options, tag)


def blended(carrier: Value, options: Options, tag: Value | None) -> Any:
    kinds = types_in(options)
    if isinstance(tag, Const):
        kinds = [of for of in kinds if code(of) == tag.value]
    if len(kinds) == 1:
        return known(b.convert(carrier, kinds[0]))
    if blend_of(carrier):
        return carrier
    marked = _renamed(carrier)
    trace().blends[marked] = Blend(options, tag)
    return marked


def tag_of(value: Value) -> Value:
    if (blend := blend_of(value)) is None:
        return Const(code(value.type))
    if blend.tag is None:
        trace().facts.tags_blends = True
        raise Restart
    return blend.tag


def has_type(value: Value, among: Sequence[Type]) -> Value:
    """Whether `value` has one of these types, on the path that is taken."""
    kinds = types_in(options_of(value))
    if len(wanted := [of for of in kinds if of in among]) == len(kinds):
        return Const(True)
    found: Value = Const(False)
    for of in wanted:
        found = found | tag_of(value).eq(code(of))
    return found


def _is_long(option: Option) -> bool:
    return option.constant is None and option.type.kind in "iu" and option.type.dtype.itemsize == 8


def may_lose_digits(value: Any) -> bool:
    blend = blend_of(value)
    return blend is not None and value.type.is_inexact and any(map(_is_long, blend.options))


def exact(value: Any, needs_digits: bool = False) -> Any:
    """A blend as a Choice of its types. Any other value is as it was."""
    if (blend := blend_of(value)) is None:
        return value
    tag, carrier = tag_of(value), b.as_value(carrier_of(value))
    if needs_digits and may_lose_digits(value):
        long = [option.type for option in blend.options if _is_long(option)]
        refusal = UnsupportedError(
            "this integer is a float on another path, and has more digits than a float holds",
            b.cursor.loc,
            "give it one type on every path, with int(...) or float(...)",
        )
        is_whole = ~has_type(value, long) | (f.absolute(carrier) < float(EXACT_IN_FLOAT))
        require(is_whole, UnsupportedError, refusal.for_a_check())
    return Choice(tag, {code(of): _as(of, value, carrier) for of in types_in(blend.options)})


def as_result(value: Any) -> Any:
    """What the caller is given: the carrier, unless it would hide a narrower type of NumPy's."""
    options = blend.options if (blend := blend_of(value)) else ()
    is_hidden = any(
        not x.type.weak and x.type.is_inexact and x.type.dtype != value.type.dtype for x in options
    )
    return exact(value) if is_hidden or may_lose_digits(value) else value


def _as(of: Type, value: Var, carrier: Value) -> Any:
    only, *others = (option for option in options_of(value) if option.type == of)
    if only.constant is not None and not others and not only.is_zero:  # a zero may stand for NaN
        return known(only.constant)  # so that what uses it folds, or leaves the loop
    if of.kind in "iu" and of.dtype != carrier.type.dtype:  # on another path it may not fit
        carrier = f.where(has_type(value, [of]), carrier, b.placeholder(carrier.type))
    return known(b.convert(carrier, of))


def select(condition: Any, first: Value, second: Value) -> Any:
    """`first if condition else second` with no branch, or None if no type holds both."""
    options = gathered((*options_of(first), *options_of(second)))
    if (common := carrier_for(options)) is None:
        return None
    condition = carrier_of(condition)
    sides = (b.convert(b.as_value(carrier_of(side)), common) for side in (first, second))
    chosen = b.convert(f.where(condition, *sides), common)
    tag = f.where(condition, tag_of(first), tag_of(second)) if is_tagged(options) else None
    return blended(chosen, options, tag)
