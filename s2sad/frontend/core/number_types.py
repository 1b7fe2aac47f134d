"""The types that one number may have on different paths, and a type that holds them all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Const, Value
from s2sad.ir.types import Type

EXACT_IN_FLOAT = 2**53


@dataclass(frozen=True)
class Option:
    """A type that a number may have, with its value if that is then a constant."""

    type: Type
    constant: Const | None = field(default=None, compare=False)
    spelling: str = ""

    @staticmethod
    def of(value: Value) -> Option:
        if isinstance(value, Const):
            return Option(value.type, value, repr(value))
        return Option(value.type)

    @property
    def is_zero(self) -> bool:
        return self.constant is not None and bool(self.constant.value == 0)

    @property
    def is_long(self) -> bool:
        """Whether it may be an integer with more digits than a float holds."""
        return self.constant is None and self.type.kind in "iu" and self.type.dtype.itemsize == 8


Options = tuple[Option, ...]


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
