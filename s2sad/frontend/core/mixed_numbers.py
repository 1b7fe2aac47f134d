"""Numbers whose type depends on the path: `0` before a loop, and a NumPy float after an iteration.

A mixed number is held in one variable, its carrier, whose type can hold every option. Most uses
cannot tell the options apart. The first that can restarts the lowering with a tag beside every
carrier, which says at run time which type it has; tags that nothing reads are dead code.
"""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import Need, learn
from s2sad.frontend.core.failures import refuse_unless
from s2sad.frontend.core.number_types import (
    EXACT_IN_FLOAT,
    Option,
    Options,
    carrier_for,
    code,
    gathered,
    types_in,
)
from s2sad.frontend.core.values import Choice, PyValue, known
from s2sad.ir import builder as b
from s2sad.ir.nodes import Const, Op, Value, Var
from s2sad.ir.types import Type
from s2sad.primitives import functions as f


class MixedVar(Var):
    """The carrier of a mixed number. To every later pass it is a variable like any other."""

    __slots__ = ("alternatives", "tag")

    def __init__(self, of: Type, name: str | None, options: Options, tag: Value | None) -> None:
        super().__init__(of, name)
        self.alternatives, self.tag = options, tag


def is_mixed(*values: PyValue) -> bool:
    """Whether any of them is."""
    return any(isinstance(value, MixedVar) for value in values)


def is_tagged(cx: Context, options: Options) -> bool:
    return Need.TYPE_TAGS in cx.facts.needs and len(types_in(options)) > 1


def options_of(value: Value) -> Options:
    return value.alternatives if isinstance(value, MixedVar) else (Option.of(value),)


def _renamed(value: Value, var: Var) -> Var:
    """Define `var` as `value`. No fold may do this, since it would give `value` itself."""
    var.op, var.bounds = Op(f.cast, [value], {"to": value.type}, [var]), value.bounds
    var.op.loc = b.cursor.loc
    b.append(var.op)
    return var


def carrier_of(value: PyValue) -> PyValue:
    """`value` as a plain number, which nothing that is computed from it can be mistaken for."""
    if not isinstance(value, MixedVar):
        return value
    return known(value.op.args[0]) if value.op else _renamed(value, Var(value.type))


def mixed(carrier: Value, options: Options, tag: Value | None) -> PyValue:
    kinds = types_in(options)
    if isinstance(tag, Const):
        kinds = [of for of in kinds if code(of) == tag.value]
    if len(kinds) == 1:
        return known(b.convert(carrier, kinds[0]))
    if isinstance(carrier, MixedVar):
        return carrier
    return _renamed(carrier, MixedVar(carrier.type, None, options, tag))


def tag_of(cx: Context, value: Value) -> Value:
    if not isinstance(value, MixedVar):
        return Const(code(value.type))
    return learn(cx.facts.needs, Need.TYPE_TAGS) if value.tag is None else value.tag


def has_type(cx: Context, value: Value, among: Sequence[Type]) -> Value:
    """Whether `value` has one of these types, on the path that is taken."""
    kinds = types_in(options_of(value))
    if len(wanted := [of for of in kinds if of in among]) == len(kinds):
        return Const(True)
    found: Value = Const(False)
    for of in wanted:
        found = found | tag_of(cx, value).eq(code(of))
    return found


def may_lose_digits(value: PyValue) -> bool:
    is_float = isinstance(value, MixedVar) and value.type.is_inexact
    return is_float and any(option.is_long for option in value.alternatives)


def exact(cx: Context, value: PyValue, needs_digits: bool = True) -> PyValue:
    """A mixed number as a Choice of its types. Any other value is as it was."""
    if not isinstance(value, MixedVar):
        return value
    tag, carrier = tag_of(cx, value), b.as_value(carrier_of(value))
    if needs_digits and may_lose_digits(value):
        long = [option.type for option in value.alternatives if option.is_long]
        refuse_unless(
            ~has_type(cx, value, long) | (f.absolute(carrier) < float(EXACT_IN_FLOAT)),
            "this integer is a float on another path, and has more digits than a float holds",
            "give it one type on every path, with int(...) or float(...)",
        )
    kinds = types_in(value.alternatives)
    return Choice(tag, {code(of): _as(cx, of, value, carrier) for of in kinds})


def _as(cx: Context, of: Type, value: MixedVar, carrier: Value) -> PyValue:
    only, *others = (option for option in value.alternatives if option.type == of)
    if only.constant is not None and not others and not only.is_zero:  # a zero may stand for NaN
        return known(only.constant)  # so that what uses it folds, or leaves the loop
    if of.kind in "iu" and of.dtype != carrier.type.dtype:  # on another path it may not fit
        carrier = f.where(has_type(cx, value, [of]), carrier, b.placeholder(carrier.type))
    return known(b.convert(carrier, of))


def select(cx: Context, condition: PyValue, first: Value, second: Value) -> PyValue:
    """`first if condition else second` with no branch, or None if no type holds both."""
    options = gathered((*options_of(first), *options_of(second)))
    if (common := carrier_for(options)) is None:
        return None
    condition = carrier_of(condition)
    sides = (b.convert(b.as_value(carrier_of(side)), common) for side in (first, second))
    chosen = b.convert(f.where(condition, *sides), common)
    tags = (tag_of(cx, side) for side in (first, second))
    return mixed(chosen, options, f.where(condition, *tags) if is_tagged(cx, options) else None)
